"""Names that are safe to show and to share."""

import re
from typing import Any

# A path starts at a root, a home, a drive, a share or a dot, and may follow a gateway's prefix: openai//home/me/m.gguf
ROOT = r"file://|[A-Za-z]:[/\\]|~[\w.-]*[/\\]|\.{1,2}[/\\]|[/\\]"
FOLDERS = re.compile(rf"(?:^|(?<=[\s/:=(\"'])(?<!:/))(?:{ROOT})(?:(?:(?! -> ).)*[/\\])?")
WEIGHTS = re.compile(
    r"(?:^|(?<= -> ))(?:(?! -> ).)*[/\\](?=[^/\\]+\.(?:gguf|ggml|bin|safetensors|mnn|onnx|pt)\b)", re.I
)
# Hosts, and the parts of a cloud's resource name that say whose it is.
URL = re.compile(r"\b(?:https?|s3|gs)://\S*/")
AWS_ACCOUNT = re.compile(r"\barn:aws[\w-]*:[\w-]*:[\w-]*:\d*:(?:(?:inference-profile|foundation-model)/)?")
CLOUD_PROJECT = re.compile(r"\bprojects/[^/\s]+/locations/[^/\s]+/(?:publishers/[^/\s]+/models/)?")
OWN_ACCOUNT = re.compile(r"\baccounts/(?!fireworks/)[^/\s]+/")
FINE_TUNER = re.compile(r"(\bft:[^:\s]+):\S*")
TERMINAL_ESCAPE = re.compile(r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")  # the last two turn the text around


def printable(name: str) -> str:
    """Without what would drive a terminal, and without half an emoji, which no file can hold."""
    whole = name.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return CONTROL.sub(" ", TERMINAL_ESCAPE.sub("", whole)).strip()


def public_name(text: str) -> str:
    """A model's name, price key or stated change without folders, hosts and account numbers.

    What prices need stays: `eu.anthropic.claude-opus-4-6-v1` and `deepinfra/deepseek-ai/DeepSeek-V3` are unchanged.
    """
    text = re.sub(r"[/\\]+(?=$| -> )", "", text)  # a folder of weights is named by its last part
    for private in URL, AWS_ACCOUNT, CLOUD_PROJECT, OWN_ACCOUNT, FOLDERS, WEIGHTS:
        text = private.sub("", text)
    return FINE_TUNER.sub(r"\1", text)


def public_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """A price can be filed under a local model's path."""
    if "prices" not in settings:
        return settings
    return settings | {"prices": {public_name(name): price for name, price in settings["prices"].items()}}
