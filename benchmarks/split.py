"""Check "what the prompts held" against the text that the public logs store, which is counted here
without acb.

Run `python -m benchmarks.split FOLDER`, where FOLDER holds the accounts' archives.
"""

import json
import re
import sys
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import pandas as pd

import acb
from acb.stats.context import Context

KINDS = ["output", "tool", "user", "notice"]
OPENS_WITH_MARKUP = re.compile(
    r"\s*(<(?!command-)[a-z]|\[Request|# AGENTS)"
)  # broader than acb's list of tags
ATTACHED = ("prompt", "content", "snippet", "files", "addedLines", "addedBlocks")
LABELS = {
    "type",
    "id",
    "name",
    "tool_use_id",
    "image_url",
    "source",
    "timestamp",
}  # no text for the model
Row = dict[str, Any]
Pieces = Iterator[
    tuple[Any, Any, str, Any]
]  # the chat, what a copy of the piece would keep, its kind, and its content


def text(content: Any) -> str:
    if isinstance(content, dict):
        return text([value for name, value in content.items() if name not in LABELS])
    return "".join(map(text, content)) if isinstance(content, list) else str(content or "")


def said(content: Any, by_agent: Any) -> str:
    return "notice" if by_agent or OPENS_WITH_MARKUP.match(text(content)) else "user"


def claude(lines: list[Row]) -> Pieces:
    for outer in lines:
        progress = outer.get("data") or {}
        line = progress["message"] if progress.get("type") == "agent_progress" else outer
        agent, key, attached = (
            progress.get("agentId") or line.get("agentId"),
            line.get("uuid"),
            line.get("attachment"),
        )
        if line.get("isCompactSummary") or str(agent).startswith("acompact"):
            continue
        if attached and (
            not attached["type"].startswith("hook_")
            or attached["type"] == "hook_additional_context"
        ):
            kind = "user" if attached.get("commandMode") == "prompt" else "notice"
            yield agent, key, kind, [attached.get(name) for name in ATTACHED]
        content = line["message"]["content"] if line.get("type") in ("user", "assistant") else []
        for at, block in enumerate(
            [{"type": "text", "text": content}] if isinstance(content, str) else content
        ):
            if line["type"] == "assistant":
                yield (
                    agent,
                    (key, at),
                    "output",
                    [block.get(name) for name in ("text", "thinking", "input")],
                )
            elif block["type"] == "tool_result" or line.get("sourceToolUseID"):
                yield agent, (key, at), "tool", block.get("content") or block.get("text")
            else:
                yield (
                    agent,
                    (key, at),
                    said(block.get("text"), agent or line.get("isMeta")),
                    block.get("text"),
                )


def codex(lines: list[Row]) -> Pieces:
    is_subagent = isinstance(lines[0]["payload"].get("source"), dict)
    began = datetime.fromisoformat(lines[0]["timestamp"])
    own_from = began + timedelta(
        seconds=2 if lines[0]["payload"].get("forked_from_id") else 0
    )  # after the replay
    for line in lines:
        item = line["payload"]
        if line["type"] != "response_item" or datetime.fromisoformat(line["timestamp"]) < own_from:
            continue
        if item.get("role") in ("user", "developer"):
            yield (
                None,
                None,
                said(item["content"], is_subagent or item["role"] == "developer"),
                item["content"],
            )
        elif item["type"].endswith("_output"):
            yield None, None, "tool", item.get("output")
        else:
            yield (
                None,
                None,
                "output",
                [item.get(name) for name in ("content", "summary", "arguments", "input")],
            )


def gemini(lines: list[Row]) -> Pieces:
    for message in lines[0]["messages"]:
        if message["type"] in ("user", "gemini"):
            kind = "user" if message["type"] == "user" else "output"
            yield None, None, kind, [message["content"], message.get("thoughts")]
        for call in message.get("toolCalls", []):
            yield None, None, "output", call["args"]
            yield None, None, "tool", call.get("result")


def kimi(lines: list[Row]) -> Pieces:
    for line in lines:
        event = line.get("event") or {}
        if line.get("type") == "context.append_message":
            is_typed = line["message"]["origin"]["kind"] == "user"
            yield None, None, "user" if is_typed else "notice", line["message"]["content"]
        elif event.get("type") in ("content.part", "tool.call"):
            yield None, None, "output", event.get("part") or event.get("args")
        elif event.get("type") == "tool.result":
            yield None, None, "tool", event["result"]


def opencode(lines: list[Row]) -> Pieces:
    for message in lines[0]["messages"]:
        for part in message["parts"] if message["info"].get("summary") is not True else ():
            if message["info"]["role"] == "user":
                by_agent = part.get("synthetic") or lines[0]["info"].get("parentID")
                yield None, None, said(part.get("text"), by_agent), part.get("text")
            elif part["type"] == "tool":
                yield None, None, "output", part["state"].get("input")
                yield None, None, "tool", part["state"].get("output") or part["state"].get("error")
            else:
                yield None, None, "output", part.get("text")


def pi(lines: list[Row]) -> Pieces:
    for message in (line["message"] for line in lines if line["type"] == "message"):
        kind = {"assistant": "output", "toolResult": "tool", "user": "user"}.get(
            message["role"], "notice"
        )
        blocks = message.get("content") or []
        yield (
            None,
            None,
            kind,
            [[block.get(name) for name in ("text", "thinking", "arguments")] for block in blocks],
        )


def whole_lines(path: Path) -> Iterator[Row]:
    for line in path.read_bytes().splitlines() if path.suffix == ".jsonl" else [path.read_bytes()]:
        with suppress(json.JSONDecodeError):  # a few were cut off
            yield json.loads(line)


def stored(folder: Path) -> pd.Series:
    """The characters of each kind that later prompts added: those from a chat's first reply to its
    last."""
    pieces = {read.__name__: read for read in (claude, codex, gemini, kimi, opencode, pi)}[
        folder.name.split("-")[0]
    ]
    sizes: Counter[str] = Counter()
    seen = set()
    for path in sorted([*folder.rglob("*.jsonl"), *folder.rglob("*.json")]):
        if path.name.endswith(".meta.json") or path.name == "session_index.jsonl":
            continue
        waiting: dict[Any, Counter[str]] = {}  # by chat, until a reply shows that it was sent
        for chat, key, kind, content in pieces(list(whole_lines(path))):
            if kind == "output":
                sizes += waiting.get(chat, Counter())
                waiting[chat] = Counter()
            if chat in waiting and (key is None or key not in seen):
                waiting[chat][kind] += len(text(content))
            seen.add(key)
    return pd.Series(sizes, dtype=float).reindex(KINDS, fill_value=0)


def distance(ours: pd.Series, theirs: pd.Series) -> float:
    """The points that would have to move to another kind for the two splits to be the same."""
    return float(50 * (ours / ours.sum() - theirs / theirs.sum()).abs().sum())


def compared(folder: Path) -> Row:
    """Each kind's share, by acb and by the text. Thinking that is billed and not stored counts only
    in acb's output."""
    account = acb.load(folder, settings=acb.Settings(), usage_only=True)
    ours, theirs = (
        Context.of(account).additions().groupby("kind").added.sum().reindex(KINDS, fill_value=0),
        stored(folder),
    )
    shares = {
        kind: f"{ours[kind] / ours.sum():.1%} / {theirs[kind] / theirs.sum():.1%}" for kind in KINDS
    }
    apart = {
        "off": distance(ours, theirs),
        "off without output": distance(ours.drop("output"), theirs.drop("output")),
    }
    return {"account": folder.name} | shares | apart


def main(archives: Path) -> None:
    rows = []
    for archive in sorted(archives.glob("*.tar.xz")):
        with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive) as packed:
            packed.extractall(
                folder := Path(scratch, archive.name.partition(".")[0]), filter="data"
            )
            rows.append(compared(folder))
    print(pd.DataFrame(rows).round(1).to_string(index=False))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
