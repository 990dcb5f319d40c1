"""Lay a request body out in the order in which its provider builds the prompt."""

import json
import re
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from acb.providers import maker
from acb.readers.files import read_json
from acb_gauge.errors import InputError
from acb_gauge.tokens import estimate_tokens

Body = dict[str, Any]
MAX_MB = 64
ENCODED_FILE = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+|(?=[\w+]*/)[\w+/]{1000,}=*", re.A)
# A name in capitals is a part of the prompt. Any other is a setting that breaks the prefix from there on.
ORDER = {
    "anthropic": "TOOLS speed SYSTEM tool_choice thinking output_config reasoning_effort MESSAGES",
    "deepseek": "reasoning_effort thinking SYSTEM no_tools TOOLS response_format MESSAGES",
    "openai": "reasoning reasoning_effort service_tier parallel_tool_calls text verbosity response_format "
    "TOOLS SYSTEM MESSAGES",
}


class Section(NamedTuple):
    kind: str  # tools, system, message or setting
    name: str
    text: str


def as_body(value: Any) -> Body | None:
    """Also from a capture that wraps the body beside its headers, and with an SDK's extra_body merged in."""
    if isinstance(value, dict) and "messages" not in value and (inner := value.get("body") or value.get("request")):
        return as_body(json.loads(inner) if isinstance(inner, str) and inner.startswith("{") else inner)
    if not isinstance(value, dict) or not isinstance(value.get("messages", value.get("input")), list | str):
        return None
    return value | (value.get("extra_body") or {})


def read_body(source: str | Path | Body) -> Body:
    body = as_body(source if isinstance(source, dict) else read_json(Path(source), MAX_MB))
    if body is None or not all(isinstance(item, dict) for item in messages(body) + tools(body)):
        name = "This" if isinstance(source, dict) else Path(source).name
        raise InputError(
            f"{name} is not a request body: it has no list of messages. Pass the JSON sent to the provider."
        )
    return body


def body_files(folder: str | Path) -> list[Path]:
    """In the order of the numbers in their names: 2.json before 10.json."""
    files = (file for file in Path(folder).glob("*") if file.suffix.lower() == ".json")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(24), file.name))


def provider(body: Body) -> str:
    made_by = maker(str(body.get("model") or ""))
    if made_by in ORDER:
        return str(made_by)
    return "anthropic" if "system" in body or any("input_schema" in tool for tool in tools(body)) else "openai"


def messages(body: Body) -> list[Any]:
    found = body.get("messages", body.get("input"))
    return [{"role": "user", "content": found}] if isinstance(found, str) else list(found or [])


def tools(body: Body) -> list[Any]:
    return list(body.get("tools") or [])


def tool_name(tool: Body) -> str:
    return str(tool.get("function", tool).get("name") or tool.get("type"))


def _unmarked(item: Body) -> Body:
    """Cache markers move on with every request, and are no part of the prompt."""
    return {key: value for key, value in item.items() if key not in ("cache_control", "prompt_cache_breakpoint")}


def _render(value: Any) -> str:
    """A string and a list of one text block render alike."""
    if isinstance(value, list):
        return "\n".join(map(_render, value))
    if not isinstance(value, dict):
        text = "" if value is None else str(value)
        return f"[file {zlib.crc32(text.encode())}]" if ENCODED_FILE.fullmatch(text) else text
    fields = _unmarked(value)
    if fields.get("type") == "tool_use":  # its keys reach the prompt in the order given
        fields["input"] = json.dumps(fields.get("input"), ensure_ascii=False)
    if set(fields) == {"type", "text"}:
        return str(fields["text"])
    order = sorted(fields, key=lambda key: (key != "role", key == "content", key))
    return "\n".join(f"{key}: {text}" for key in order if (text := _render(fields[key])))


def has_cache_markers(body: Body) -> bool:
    return '"cache_control": {' in json.dumps(body)


def cache_owner(body: Body) -> Any:
    """The field that gives a request a cache of its own. Anthropic's user id does not."""
    if provider(body) == "deepseek":
        return body.get("user_id") or (body.get("metadata") or {}).get("user_id")
    return body.get("prompt_cache_key") if provider(body) == "openai" else None


def sections(body: Body) -> list[Section]:
    said, settings = messages(body), body
    if provider(body) == "deepseek":
        defaults = {"reasoning_effort": "high", "thinking": {"type": "enabled"}}
        settings = defaults | body | {"no_tools": body.get("tool_choice") == "none"}
        if not tools(body):  # DeepSeek then ignores old thinking
            said = [{key: value for key, value in message.items() if key != "reasoning_content"} for message in said]
    opening = next(
        (n for n, message in enumerate(said) if message.get("role") not in ("system", "developer")), len(said)
    )
    system = [body.get("system"), body.get("instructions"), *(message.get("content") for message in said[:opening])]
    parts = {
        "TOOLS": [
            Section("tools", "tools", "\n".join(json.dumps(_unmarked(t), ensure_ascii=False) for t in tools(body)))
        ],
        "SYSTEM": [Section("system", "system", _render([part for part in system if part]))],
        "MESSAGES": [Section("message", f"messages[{n}]", _render(said[n])) for n in range(opening, len(said))],
    }
    return [
        section
        for name in ORDER[provider(body)].split()
        for section in parts.get(
            name,
            [
                Section(
                    "setting", name.replace("no_tools", "tool_choice"), json.dumps(settings.get(name), sort_keys=True)
                )
            ],
        )
    ]


def tokens(parts: list[Section]) -> int:
    return sum(estimate_tokens(part.text) for part in parts if part.kind != "setting")
