"""Names that are safe to show and to share."""

import re

# A path starts at a root, a home, a drive, a share or a dot, and may follow a gateway's prefix:
# openai//home/me/m.gguf
ROOT = r"file://|[A-Za-z]:[/\\]|~[\w.-]*[/\\]|\.{1,2}[/\\]|[/\\]"
PRIVATE = (
    r"\b(?:https?|s3|gs)://\S*/",  # a host
    # An account at AWS
    r"\barn:aws[\w-]*:[\w-]*:[\w-]*:\d*:(?:(?:inference-profile|foundation-model)/)?",
    r"\bprojects/[^/\s]+/locations/[^/\s]+/(?:publishers/[^/\s]+/models/)?",  # a project at Google
    r"\baccounts/(?!fireworks/)[^/\s]+/",  # an account at Fireworks
    rf"(?:^|(?<=[\s/:=(\"'])(?<!:/))(?:{ROOT})(?:(?:(?! -> ).)*[/\\])?",  # the folders of a path
    # The folders before a file of weights, whatever they start with.
    r"(?i)(?:^|(?<= -> ))(?:(?! -> "
    r").)*[/\\](?=[^/\\]+\.(?:gguf|ggml|bin|safetensors|mnn|onnx|pt)\b)",
)
FINE_TUNER = r"(\bft:[^:\s]+):\S*"
TERMINAL_ESCAPE = r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)"
CONTROL = "[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+"  # the last two turn the text around


def printable(name: str) -> str:
    """Without what would drive a terminal, and without half an emoji, which no file can hold."""
    whole = name.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return re.sub(CONTROL, " ", re.sub(TERMINAL_ESCAPE, "", whole)).strip()


def public_name(text: str) -> str:
    """A model's name, price key or stated change without folders, hosts and account numbers.

    What prices need stays: `eu.anthropic.claude-opus-4-6-v1` and
    `deepinfra/deepseek-ai/DeepSeek-V3` are unchanged.
    """
    text = re.sub(r"[/\\]+(?=$| -> )", "", text)  # a folder of weights is named by its last part
    for private in PRIVATE:
        text = re.sub(private, "", text)
    return re.sub(FINE_TUNER, r"\1", text)
