"""Agents' logs, written line by line. Times are seconds after 2026-12-01 00:00 UTC."""

from tests.helpers import write_lines

MODEL = "claude-sonnet-4-5-20250929"


def stamp(second):
    return f"2026-12-01T00:{second // 60:02}:{second % 60:02}.000Z"


def usage(read, write, output=5, **more):
    counts = {
        "input_tokens": 0,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": write,
    }
    return counts | {"output_tokens": output} | more


class Session:
    """A Claude Code log. Each line names the one before it as its parent."""

    def __init__(self, name="s", **common):
        self.name, self.lines = name, []
        self.common = {
            "sessionId": name,
            "isSidechain": False,
            "cwd": "/home/me/shop",
            "version": "2.1.200",
        } | common

    def add(self, kind, second, **fields):
        parent = self.lines[-1]["uuid"] if self.lines else None
        own = {
            "parentUuid": parent,
            "uuid": f"{self.name}-{len(self.lines)}",
            "timestamp": stamp(second),
        }
        self.lines.append(own | self.common | {"type": kind} | fields)
        return self

    def user(self, second, content="go on", **fields):
        return self.add("user", second, message={"role": "user", "content": content}, **fields)

    def result(self, second):
        return self.user(second, [{"tool_use_id": "t", "type": "tool_result", "content": "ok"}])

    def answer(self, second, counts, key=None, tool=None, body=None, **fields):
        content = [
            {"type": "tool_use", "id": "t", "name": tool, "input": {}}
            if tool
            else {"type": "text", "text": "a"}
        ]
        message = {
            "id": key or f"{self.name}-m{second}",
            "model": MODEL,
            "usage": counts,
            "content": content,
        }
        return self.add("assistant", second, message=message | (body or {}), **fields)

    def write(self, folder, name=None):
        return write_lines(folder / f"{name or self.name}.jsonl", self.lines)


class Thread:
    """A Codex log."""

    def __init__(self, name, second=0, **meta):
        self.name, self.lines, self.total = name, [], (0, 0)
        meta = {
            "id": name,
            "cwd": "/home/me/shop",
            "cli_version": "0.145.0",
            "model_provider": "openai",
        } | meta
        self.add(second, "session_meta", **meta)

    def add(self, second, kind, **payload):
        self.lines.append({"timestamp": stamp(second), "type": kind, "payload": payload})
        return self

    def event(self, second, kind, **payload):
        return self.add(second, "event_msg", type=kind, **payload)

    def turn(self, second):
        self.add(
            second, "turn_context", turn_id=f"{self.name}{second}", model="gpt-5", effort="high"
        )
        return self.event(second, "user_message")

    def count(self, second, prompt, cached=0, **payload):
        self.total = self.total[0] + prompt, self.total[1] + cached
        last = {
            "input_tokens": prompt,
            "cached_input_tokens": cached,
            "output_tokens": 9,
            "reasoning_output_tokens": 4,
        }
        total = {"input_tokens": self.total[0], "cached_input_tokens": self.total[1]}
        return self.event(
            second,
            "token_count",
            info={"last_token_usage": last, "total_token_usage": total},
            **payload,
        )

    def record(self, second, key, prompt, cached=0):
        counts = {"input_tokens": prompt, "cached_input_tokens": cached, "output_tokens": 9}
        return self.add(second, "token_usage_record", response_id=key, usage=counts)

    def write(self, folder, name=None):
        return write_lines(folder / f"{name or 'rollout-' + self.name}.jsonl", self.lines)


def column(account, name):
    """A column of `requests`, with None where it is missing."""
    values = account.requests[name].astype(object)
    return values.where(values.notna(), None).tolist()
