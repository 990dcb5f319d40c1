"""Turn `sections` storage back into marked-up text, so that one scanner serves both."""

import json
from typing import Any


def _section_markup(section: dict[str, Any]) -> str:
    kind = section["type"].rsplit(".", 1)[-1].replace("_", "").lower()
    content = section.get("content") or ""
    name = section.get("name", "")
    if kind.endswith("thinking"):
        return f"<think>{content}</think>"
    if section.get("raw"):
        return str(section["raw"])
    if kind.endswith("toolcall"):
        params = "".join(
            f'<param name="{k}">{v}</param>' for k, v in (section.get("params") or {}).items()
        )
        return f'<tool name="{name}">{params}</tool>'
    if kind.endswith("toolresult"):
        status = section.get("status", "")
        return (
            f'<tool_result name="{name}" '
            f'status="{status}"><content>{content}</content></tool_result>'
        )
    return str(content)


def as_markup(sections: Any, search_text: str) -> str:
    """Where `sections` is unreadable, the app keeps the old markup in `search_text`."""
    try:
        if isinstance(sections, str):
            sections = json.loads(sections.removeprefix("operit-sections:1:"))
        if isinstance(sections, dict):
            sections = sections["sections"]
        return "".join(map(_section_markup, sections))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return search_text or ""
