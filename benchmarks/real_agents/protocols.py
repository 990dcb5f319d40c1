"""Each provider's API, as far as the agents need it: how to read a prompt, and how to stream a
reply."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from benchmarks.real_agents.cache import Block, Usage, tokens

Json = dict[str, Any]


class Reply(NamedTuple):
    """What the scripted model says: some text, or a call of a tool."""

    text: str = ""
    tool: str = ""
    arguments: Json | str | None = None  # a script, for a tool that takes plain text

    @property
    def tokens(self) -> int:
        return tokens(self.text or json.dumps(self.arguments))


class Protocol(NamedTuple):
    blocks: Callable[[Json], Iterator[Block]]
    events: Callable[[str, str, Reply, Usage], Iterator[Json]]  # from the reply's id and the model
    has_markers: bool = False


def _block(piece: Json, role: str = "") -> Block:
    marker = piece.get("cache_control")
    content = {key: value for key, value in piece.items() if key != "cache_control"}
    minutes = 0 if marker is None else 60 if marker.get("ttl") == "1h" else 5
    return Block(role + json.dumps(content, ensure_ascii=False), minutes)


def _pieces(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _anthropic_blocks(body: Json) -> Iterator[Block]:
    yield from (_block(tool) for tool in body.get("tools", []) if not tool.get("defer_loading"))
    for piece in _pieces(body.get("system", [])):
        if not piece["text"].startswith(
            "x-anthropic-billing-header"
        ):  # Anthropic leaves it out of the prompt
            yield _block(piece)
    for message in body["messages"]:
        yield from (_block(piece, message["role"]) for piece in _pieces(message["content"]))


def _anthropic_events(name: str, model: str, reply: Reply, usage: Usage) -> Iterator[Json]:
    counts = {
        "input_tokens": usage.prompt - usage.cached - usage.written,
        "cache_read_input_tokens": usage.cached,
        "cache_creation_input_tokens": usage.written,
        "cache_creation": {
            "ephemeral_5m_input_tokens": usage.written - usage.written_1h,
            "ephemeral_1h_input_tokens": usage.written_1h,
        },
        "output_tokens": 1,
    }
    start: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": reply.text}
    if reply.tool:
        start = {"type": "tool_use", "id": f"toolu_{name}", "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    message = {
        "id": f"msg_{name}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
    }
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn", "stop_sequence": None}
    yield {"type": "message_start", "message": message | {"usage": counts}}
    yield {"type": "content_block_start", "index": 0, "content_block": start}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": reply.tokens}}
    yield {"type": "message_stop"}


def _openai_blocks(body: Json) -> Iterator[Block]:
    yield from map(_block, body.get("tools", []))
    yield Block(body.get("instructions", ""))
    for item in body["input"]:
        yield _block(
            {key: value for key, value in item.items() if key != "id"}
        )  # the model never sees an item's id


def _openai_events(name: str, model: str, reply: Reply, usage: Usage) -> Iterator[Json]:
    item: Json = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": reply.text}],
    }
    if reply.tool:
        arguments = json.dumps(reply.arguments)
        item = {
            "type": "function_call",
            "call_id": f"call_{name}",
            "arguments": arguments,
        }
        namespace, _, item["name"] = reply.tool.rpartition(".")
        if namespace:
            item["namespace"] = namespace
    if isinstance(reply.arguments, str):
        del item["arguments"]
        item |= {"type": "custom_tool_call", "input": reply.arguments}
    counts = {
        "input_tokens": usage.prompt,
        "input_tokens_details": {"cached_tokens": usage.cached},
        "output_tokens": reply.tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.prompt + reply.tokens,
    }
    item |= {"id": f"{'fc' if reply.tool else 'msg'}_{name}", "status": "completed"}
    response = {"id": f"resp_{name}", "model": model, "created_at": 0}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.added", "output_index": 0, "item": item}
    if reply.text:
        yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": reply.text}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": response | {"usage": counts}}


def _gemini_blocks(body: Json) -> Iterator[Block]:
    yield from map(_block, body.get("tools", []))
    yield _block(body.get("systemInstruction", {}))
    for message in body["contents"]:
        yield from (_block(part, message["role"]) for part in message["parts"])


def _gemini_events(name: str, model: str, reply: Reply, usage: Usage) -> Iterator[Json]:
    part = (
        {"functionCall": {"name": reply.tool, "args": reply.arguments}}
        if reply.tool
        else {"text": reply.text}
    )
    counts = {
        "promptTokenCount": usage.prompt,
        "cachedContentTokenCount": usage.cached,
        "candidatesTokenCount": reply.tokens,
        "totalTokenCount": usage.prompt + reply.tokens,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    yield {
        "responseId": name,
        "modelVersion": model,
        "candidates": [candidate],
        "usageMetadata": counts,
    }


GEMINI = Protocol(_gemini_blocks, _gemini_events)
# By how the request's path ends.
PROTOCOLS = {
    "messages": Protocol(_anthropic_blocks, _anthropic_events, has_markers=True),
    "responses": Protocol(_openai_blocks, _openai_events),
    "streamGenerateContent": GEMINI,
    "generateContent": GEMINI,
}
