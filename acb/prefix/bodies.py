"""A request body as the prompt that its provider builds from it.

The APIs are Chat Completions, Responses, Anthropic's and Gemini's two, as documented in December
2026.
"""

import json
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

from acb.providers import maker
from acb.skills import estimate_tokens

Body = dict[str, Any]
WRAPPERS = ("body", "request", "payload")  # where a capture keeps the body, beside its headers
MESSAGE_LISTS = ("messages", "input", "contents")
SYSTEM_FIELDS = ("system", "instructions", "system_instruction")
# The fields within these are judged one by one.
GROUPS = ("extra_body", "config", "generation_config", "prompt_cache_options")
MODEL_IN_URL = re.compile(r"/models?/([^/?]+?)(?::[a-zA-Z]|/invoke|/converse)")
# A name in capitals is a part of the prompt. Any other is a setting that breaks the prefix from
# there on.
ORDER = {
    "anthropic": "TOOLS speed SYSTEM tool_choice thinking output_config reasoning_effort MESSAGES",
    "deepseek": "reasoning_effort thinking SYSTEM tool_choice TOOLS response_format MESSAGES",
    "google": "SYSTEM TOOLS MESSAGES",  # an assumption: Google publishes no order
    "openai": (
        "reasoning reasoning_effort service_tier parallel_tool_calls text verbosity "
        "response_format TOOLS SYSTEM MESSAGES"
    ),
}
DEFAULTS: dict[str, Body] = {
    "anthropic": {"speed": "standard", "tool_choice": {"type": "auto"}},
    "deepseek": {"reasoning_effort": "high", "thinking": {"type": "enabled"}},
    "google": {},
    "openai": {"service_tier": "auto", "parallel_tool_calls": True},
}
# Fields that choose which cache is used. The first that a body has counts.
OWNERS = {
    "anthropic": (),
    "deepseek": ("user_id",),
    "google": ("cached_content",),
    "openai": ("prompt_cache_key", "user"),
}
# With one of these the provider holds the history, and the body has only the new messages.
HOLDS_HISTORY = ("conversation", "previous_response_id", "previous_interaction_id", "thread")
HARMLESS = {
    # How the reply is sampled
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "frequency_penalty",
    "presence_penalty",
    "logit_bias",
    "n",
    "candidate_count",
    "stop",
    "stop_sequences",
    "logprobs",
    "top_logprobs",
    "response_logprobs",
    # How long it may be
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "max_tool_calls",
    # How it is delivered
    "stream",
    "stream_options",
    "include",
    "store",
    "background",
    "timeout",
    "headers",
    "extra_headers",
    # Bookkeeping
    "metadata",
    "labels",
    "user",
    "safety_identifier",
    "diagnostics",
    "comparison_response_id",
    # How long the cache is kept
    "cache_control",
    "prompt_cache_retention",
    "ttl",
    "prewarm",
}
# Cache markers move on with every request, and are no part of the prompt.
MARKERS = ("cache_control", "prompt_cache_breakpoint", "cachePoint")
# In these, the order of the keys counts.
AS_WRITTEN = ("input", "arguments", "args", "response", "result", "output", "json", "tools")
TOOL_LIST = "additional_tools"  # the type of an item that adds tools
TEXT_TYPES = ("text", "input_text", "output_text")
ENCODED_FILE = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+|(?=[\w+]*/)[\w+/]{1000,}=*", re.A)
BILLING_HEADER = re.compile(r"x-anthropic-billing-header:.*\n?")


class Request(NamedTuple):
    provider: str  # whose order of the prompt applies
    model: str | None
    system: list[Any]
    tools: list[Body]
    messages: list[Body]
    messages_field: str
    fields: Body  # all the others, by their names in snake_case
    spelled: dict[str, str]  # each of those names as the body has it

    @property
    def maker(self) -> str | None:
        """A gateway may serve one maker's model through another's API."""
        return maker(self.model or "")


@lru_cache(maxsize=1024)
def snake(name: str) -> str:
    """Gemini takes `systemInstruction` and `system_instruction` alike."""
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", str(name)).lower()


def parsed(value: Any) -> Any:
    """The object or list that a string of JSON holds. Any other value comes back as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return json.loads(value)
    return value


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _is_messages(value: Any) -> bool:
    """A list of them, or one alone."""
    if isinstance(value, dict):
        return bool(value.keys() & {"role", "parts", "type"})
    return isinstance(value, list | str)


def _unwrapped(value: Any) -> Body | None:
    if not isinstance(value, dict):
        return None
    has_stored_prompt = isinstance(value.get("prompt"), dict) and "id" in value["prompt"]
    if has_stored_prompt or any(_is_messages(value.get(name)) for name in MESSAGE_LISTS):
        return value
    for name in WRAPPERS:
        if body := _unwrapped(parsed(value.get(name))):
            in_url = MODEL_IN_URL.search(str(value.get("url")))
            model = body.get("model") or value.get("model") or (in_url and in_url[1])
            return body | {"model": model}
    return None


def _fields(body: Body, group: str = "") -> dict[str, tuple[str, Any]]:
    """By its name in snake_case, each field's own spelling and value. A null is left out."""
    fields: dict[str, tuple[str, Any]] = {}
    for key, value in sorted(body.items(), key=lambda item: snake(item[0]) in GROUPS):
        if snake(key) in GROUPS and isinstance(value, dict):
            fields |= _fields(value, f"{group}{key}.")
        elif value is not None:
            fields[snake(key)] = f"{group}{key}", value
    return fields


def _provider(fields: Body) -> str:
    made_by = maker(str(fields.get("model", "")))
    if made_by in ("anthropic", "deepseek", "openai", "google"):
        return made_by
    if fields.keys() & {"contents", "system_instruction", "previous_interaction_id"}:
        return "google"
    has_schemas = any(
        isinstance(tool, dict) and "input_schema" in tool for tool in listed(fields.get("tools"))
    )
    return "anthropic" if "system" in fields or has_schemas else "openai"


def _each_tool(entries: list[Any]) -> list[Any]:
    """Gemini groups its functions in one entry."""
    tools = []
    for entry in entries:
        if isinstance(entry, dict):
            groups = [key for key in entry if snake(key) == "function_declarations"]
            tools += [function for key in groups for function in listed(entry[key])]
            entry = {key: value for key, value in entry.items() if key not in groups}
        tools += [entry] if entry else []
    return tools


def as_request(value: Any) -> Request | None:
    """None for anything but a request body, or a capture of one."""
    if (body := _unwrapped(value)) is None:
        return None
    found = _fields(body).items()
    fields = {name: item for name, (_, item) in found}
    spelled = {name: key for name, (key, _) in found}
    provider = _provider(fields)
    model = fields.pop("model", None) or fields.pop("model_id", None)
    field = next((name for name in MESSAGE_LISTS if name in fields), "input")
    said = listed(fields.pop(field, None))
    messages = [
        {"role": "user", "content": item} if isinstance(item, str) else item for item in said
    ]
    system = [block for name in SYSTEM_FIELDS for block in listed(fields.pop(name, None))]
    tools = _each_tool(listed(fields.pop("tools", None)) + listed(fields.pop("functions", None)))
    if not all(isinstance(item, dict) for item in messages + tools):
        return None
    return Request(provider, model and str(model), system, tools, messages, field, fields, spelled)


def _is_instruction(item: Body) -> bool:
    if "role" in item:
        return item["role"] in ("system", "developer")
    return item.get("type") == TOOL_LIST


def opening(request: Request) -> list[Body]:
    """The system messages and lists of tools that come before the conversation."""
    return list(takewhile(_is_instruction, request.messages))


def _tools_in(items: list[Body]) -> list[Body]:
    return [tool for item in items for tool in listed(item.get("tools")) if isinstance(tool, dict)]


def tool_name(tool: Body) -> str:
    """A provider's own tool has only a type or, at Gemini, a key."""
    inner = tool["function"] if isinstance(tool.get("function"), dict) else tool
    return str(inner.get("name") or tool.get("type") or next(iter(tool), ""))


class Section(NamedTuple):
    kind: str  # tools, system, message or setting
    name: str
    text: str


def _without(item: Body, *names: str) -> Body:
    return {key: value for key, value in item.items() if key not in names}


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def render(value: Any, deferred: Mapping[str, Body] = {}) -> str:
    """As text, in which a string and a list of one text block are alike."""
    if isinstance(value, list):
        return "\n".join(text for item in value if (text := render(item, deferred)))
    if not isinstance(value, dict):
        text = "" if value is None else str(value)
        return f"[file {zlib.crc32(text.encode())}]" if ENCODED_FILE.fullmatch(text) else text
    fields = {snake(key): item for key, item in _without(value, *MARKERS).items()}
    if fields.get("type") == "message" or "call_id" in fields:
        fields = _without(fields, "id", "status")  # the Responses API's own bookkeeping
    if fields.get("type") == "message":
        del fields["type"]
    if fields.get("type") == "tool_reference":  # the provider writes the deferred tool out here
        fields["tools"] = deferred.get(str(fields.get("tool_name")))
    texts = {}
    for key in sorted(fields, key=lambda key: (key != "role", key in ("content", "parts"), key)):
        item = fields[key]
        as_written = key in AS_WRITTEN and (isinstance(item, dict) or key == "tools" and item)
        if text := as_json(item) if as_written else render(item, deferred):
            texts[key] = text
    said = _without(texts, "type")
    is_plain_text = texts.get("type", "text") in TEXT_TYPES
    if is_plain_text and list(said) in (["text"], ["content"], ["parts"]):
        return str(*said.values())
    return "\n".join(f"{key}: {text}" for key, text in texts.items())


def offered(request: Request) -> list[Body]:
    """The tools as the prompt has them.

    Of a deferred tool, OpenAI shows the name and description, and the others nothing.
    """
    tool_lists = [item for item in opening(request) if item.get("type") == TOOL_LIST]
    shown = []
    for tool in request.tools + _tools_in(tool_lists):
        entry = _without(tool, "defer_loading", *MARKERS)
        if tool.get("type") == "namespace":
            entry["tools"] = [
                inner for inner in _tools_in([tool]) if not inner.get("defer_loading")
            ]
        if not tool.get("defer_loading"):
            shown.append(entry)
        elif request.provider == "openai":
            shown.append(
                {key: tool[key] for key in tool if key.endswith(("name", "label", "description"))}
            )
    return shown


def billing_header(request: Request) -> str | None:
    """Claude Code's ever-changing first system block, where Anthropic will strip it."""
    first = render(request.system[:1])
    return first if request.maker == "anthropic" and BILLING_HEADER.fullmatch(first) else None


def has_cache_markers(value: Any) -> bool:
    return any(f'"{marker}": {{' in as_json(value) for marker in MARKERS)


def cache_owner(request: Request) -> tuple[str, Any]:
    """The field that gives a request a cache of its own, and its value."""
    fields = request.fields
    metadata = fields.get("metadata")
    if request.provider == "deepseek" and isinstance(metadata, dict):
        fields = metadata | fields  # where Anthropic's API has the user id
    for name in OWNERS[request.provider]:
        if name in fields:
            return request.spelled.get(name, name), fields[name]
    return "", None


def holder(request: Request) -> str | None:
    """The field by which the provider holds the earlier messages."""
    for name in HOLDS_HISTORY:
        value = request.fields.get(name)
        is_new_thread = isinstance(value, dict) and value.get("type") == "create"
        if value and not is_new_thread:
            return name
    return None


def unknown_fields(request: Request) -> Body:
    """Those whose effect on the cache is not documented."""
    known = HARMLESS.union(HOLDS_HISTORY, OWNERS[request.provider], ORDER[request.provider].split())
    known.add("prompt")
    if request.maker == "openai":
        known.add("tool_choice")
    return _without(request.fields, *known)


def _system_sections(request: Request) -> list[Section]:
    blocks = request.system[1:] if billing_header(request) else request.system
    messages = [item for item in opening(request) if item.get("type") != TOOL_LIST]
    system = [
        _without(block, "role")
        if isinstance(block, dict) and block.get("role") != "developer"
        else block
        for block in blocks + messages
    ]
    stored_by_openai = listed(request.fields.get("prompt"))
    return [
        Section("system", "prompt", render(stored_by_openai)),
        Section("system", "system", render(system)),
    ]


def system_text(request: Request) -> str:
    return _system_sections(request)[-1].text


def _message_sections(request: Request) -> list[Section]:
    deferred = {
        tool_name(tool): _without(tool, *MARKERS)
        for tool in request.tools
        if tool.get("defer_loading")
    }
    drops_old_thinking = request.provider == "deepseek" and not offered(request)
    ignored = ["reasoning_content"] if drops_old_thinking else []
    first = len(opening(request))
    return [
        Section(
            "message",
            f"{request.messages_field}[{number}]",
            render(_without(message, *ignored), deferred),
        )
        for number, message in enumerate(request.messages[first:], first)
    ]


def _setting_section(request: Request, name: str) -> Section:
    value = request.fields.get(name, DEFAULTS[request.provider].get(name))
    if request.provider == "deepseek" and name == "tool_choice":
        # Only "none" matters there: it drops the tools.
        value = "none" if value in ("none", {"type": "none"}) else None
    text = json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)
    return Section("setting", name, text)


def sections(request: Request, *, with_messages: bool = True) -> list[Section]:
    """The prompt's parts, in the provider's order.

    Without messages also means without the system messages and tools that open their list.
    """
    if not with_messages:
        request = request._replace(messages=[])
    parts = {
        "TOOLS": [Section("tools", "tools", "\n".join(map(as_json, offered(request))))],
        "SYSTEM": _system_sections(request),
        "MESSAGES": _message_sections(request),
    }
    laid_out = []
    for name in ORDER[request.provider].split():
        laid_out += parts[name] if name in parts else [_setting_section(request, name)]
    return laid_out


def tokens(parts: list[Section]) -> int:
    return sum(estimate_tokens(part.text) for part in parts if part.kind != "setting")
