"""A provider on the loopback address: it replies from a script, keeps a prefix cache and records
every request."""

import json
import re
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

from benchmarks.real_agents.cache import Block, PrefixCache, tokens
from benchmarks.real_agents.protocols import PROTOCOLS, Json, Protocol, Reply

# Words that the agents use only when they ask for a summary.
ASKS_FOR_SUMMARY = re.compile(
    "create a detailed summary|CONTEXT CHECKPOINT COMPACTION|anchored summary|context "
    "summarization assistant"
    "|<state_snapshot>|Create a handoff summary|MUST summarize the conversation above|Update the "
    "existing checkpoint"
)
# opencode 2 asks again unless it finds one of its headings.
SUMMARY = Reply("<summary>\n## Objective\n" + "The work so far went well. " * 400 + "</summary>")
DONE = Reply("Done.")
Scripted = Reply | Callable[[str], Reply]  # a reply may need an ID from the prompt


class Request(NamedTuple):
    """A row of the stand-in's own record."""

    id: str
    time: float
    model: str
    purpose: str  # chat, summary or other
    minutes: int  # the longest lifetime that it asked for
    prompt_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    cache_write_1h_tokens: int
    output_tokens: int


class StandIn:
    def __init__(self) -> None:
        self.script: deque[Scripted] = deque()  # the replies to the coming chat requests
        self.record: list[Request] = []
        self.last_prompt = ""  # of a chat request
        self._cache = PrefixCache()
        self._lock = threading.Lock()

    def forget(self) -> None:
        """Empty the cache, as a night does."""
        self._cache = PrefixCache()

    def _reply(self, body: Json, blocks: list[Block]) -> tuple[str, Reply]:
        if any(ASKS_FOR_SUMMARY.search(block.text) for block in (blocks[0], *blocks[-2:])):
            return "summary", SUMMARY
        if not body.get("tools") and "additional_tools" not in "".join(
            block.text for block in blocks[:2]
        ):
            return "other", DONE
        self.last_prompt = "".join(block.text for block in blocks)
        reply = self.script.popleft() if self.script else DONE
        return "chat", reply(self.last_prompt) if callable(reply) else reply

    def answer(self, protocol: Protocol, model: str, body: Json) -> tuple[str, list[Json]]:
        """The request's id, and the events of its reply."""
        name, now, blocks = uuid.uuid4().hex[:24], time.time(), list(protocol.blocks(body))
        with self._lock:
            purpose, reply = self._reply(body, blocks)
            usage = (self._cache.marked if protocol.has_markers else self._cache.automatic)(
                model, blocks, now
            )
            minutes = max(block.minutes for block in blocks)
            self.record.append(Request(name, now, model, purpose, minutes, *usage, reply.tokens))
        return name, list(protocol.events(name, model, reply, usage))


@contextmanager
def serving(stand_in: StandIn) -> Iterator[str]:
    """Serve on a free port, and give the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            *_, before, method = re.split("[/:]", urlsplit(self.path).path)
            if method == "count_tokens":
                count = sum(tokens(block.text) for block in PROTOCOLS["messages"].blocks(body))
                self.send("application/json", json.dumps({"input_tokens": count}))
            elif method in PROTOCOLS:
                name, events = stand_in.answer(PROTOCOLS[method], body.get("model", before), body)
                if method == "generateContent":
                    self.send("application/json", json.dumps(events[0]))
                else:
                    self.send("text/event-stream", "".join(map(_server_sent, events)), name)
            else:
                self.send_error(404)

        def send(self, kind: str, text: str, name: str = "") -> None:
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text.encode())))
            self.send_header("request-id", f"req_{name}")
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _server_sent(event: Json) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
