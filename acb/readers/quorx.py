"""QuorX's home folder. Only its chats, traces and run logs are opened: the rest holds keys."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acb.readers.history import Conversation, History, Usage
from acb.readers.json_files import json_lines, objects, one_record, read_json
from acb.readers.sessions import Row, latest_copies, milliseconds, number_or_zero
from acb.readers.texts import text_of

COUNTERS = ("calls", "tokensIn", "tokensOut", "cacheRead", "cachedIn", "cacheWrite", "cost")
COMPACTED = ("compacted", "compacted_run")


def _spend(
    chat: Conversation, time: float, now: Row, before: Row, purpose: str, **columns: Any
) -> None:
    """Add what the running totals have gained. `cachedIn` is the input of the calls that reported a
    cache figure."""
    gains = {
        model: [
            (totals.get(name) or 0) - (before.get(model, {}).get(name) or 0) for name in COUNTERS
        ]
        for model, totals in now.items()
    }
    for model, gain in sorted(gains.items(), key=lambda pair: -pair[1][1]):
        calls, prompt, output, read, reported, write, cost = gain
        if prompt > 0:
            row = {"grain": "request" if calls == 1 else "turn", "calls": calls or None} | columns
            row["recorded_cost"] = cost * (reported or prompt) / prompt or None
            chat.request(
                time,
                model,
                Usage(reported or prompt, read if reported else None, output, write),
                purpose,
                **row,
            )
            if 0 < reported < prompt:
                chat.request(
                    time,
                    model,
                    Usage(prompt - reported),
                    "other",
                    grain="turn",
                    calls=None,
                    recorded_cost=cost * (1 - reported / prompt) or None,
                )
            purpose = "other"  # the main model sends the most; the rest are helpers


def _read_reply(
    chat: Conversation, time: float, events: list[Row], stats: Row, model: str | None
) -> list[Row]:
    """Count one run, and return its `llm_done` events."""
    events = [
        event
        for event in events
        if event.get("t") in ("llm_start", "spend", "llm_done", "trimmed", *COMPACTED)
    ]
    spent: Row = {}
    started = None
    # By design, the next reply drops this one's tool history, and has a record of the work in its
    # system prompt.
    cause = "system_changed" if chat.previous and chat.previous.tools and not chat.summary else None
    for event, following in zip(events, [*events[1:], {}], strict=False):
        with one_record(chat.history):
            at = time + (event.get("at") or 0)
            if event["t"] == "llm_start":
                started = at
            elif event["t"] == "trimmed":
                cause = "messages_changed"
                chat.events.add("microcompact")
            elif event["t"] in COMPACTED:
                chat.compaction(at, trigger="auto")
            elif event["t"] == "spend" and (totals := event.get("byModel")):
                if following.get("t") == "llm_done":
                    _spend(chat, started or at, totals, spent, "chat", stated_cause=cause)
                    cause = None
                    for tool in following.get("toolCalls") or []:
                        chat.carries(tool, 1)  # the results are not logged, so each counts alike
                else:
                    _spend(
                        chat,
                        at,
                        totals,
                        spent,
                        "summary" if following.get("t") == "compacted" else "other",
                    )
                spent = totals
    whole = stats.get("byModel") or (
        {} if spent else {model: stats | {"calls": stats.get("llmCalls")}}
    )
    _spend(chat, time, whole, spent, "other" if spent else "chat")
    return [event for event in events if event["t"] == "llm_done"]


def _events(home: Path, chat: str, run: str, saved: list[Row], history: History) -> list[Row]:
    # Ids come from the files, so they may name nothing outside these two folders.
    live = home / "data" / "runs" / f"{Path(run).name}.jsonl"
    trace = home / "data" / "traces" / Path(chat).name.strip(".") / f"{Path(run).name}.json"
    with history.reading(
        live if live.is_file() else trace
    ):  # without its events, a reply still has its sum
        if live.is_file():
            return [event for event, _ in json_lines(live, Row, history)]
        return objects(saved or (read_json(trace) if trace.is_file() else []), history)
    return []


def _read_text(
    chat: Conversation, messages: list[Row], steps: dict[str, list[Row]], thoughts: dict[str, str]
) -> None:
    for message, following in zip(messages, [*messages[1:], {}], strict=False):
        with one_record(chat.history):
            is_reply, run = (
                message.get("role") == "assistant",
                message.get("runId") or following.get("runId") or "",
            )
            chat.enter_turn(run)
            chat.message(
                message.get("at"),
                "ai" if is_reply else "user",
                copied=bool(run) and run not in steps,
            )
            if is_reply and thoughts.get(run):
                chat.part("thinking", thoughts[run], 1)
            for later, step in enumerate(steps.get(run, []) if is_reply else [], 1):
                for tool in step.get("toolCalls") or []:
                    chat.tool_call(None, tool, "", later)
            chat.part(
                "reply" if is_reply else "user",
                text_of(message.get("content")),
                is_reply * (len(steps.get(run, [])) or 1),
            )


def _read_chat(
    home: Path, saved: Row, history: History, counted: dict[str, Any], logged: dict[str, Row]
) -> None:
    chat, agent = history.conversation(str(saved["id"])), saved.get("agent") or {}
    chat.facts |= {"title": saved.get("title"), "session_id": chat.id, "log": home}
    layouts = (
        layout["messages"] for layout in saved.get("layouts", {}).values() if layout.get("messages")
    )
    messages = objects(agent.get("messages") or next(layouts, []), history)
    steps, thoughts = {}, {}
    for message in messages:
        if message.get("role") != "assistant":
            chat.carries(None, len(text_of(message)))
            continue
        with one_record(history):
            time = message.get("at") or saved["created"]
            run = chat.turn_id = message["runId"] = str(message.get("runId") or time)
            if run in counted:  # a duplicated chat keeps its run ids
                chat.continues(counted[run], "fork")
                continue
            events = _events(home, chat.id, run, message.get("trace") or [], history)
            model = logged.get(run, {}).get("model") or agent.get("setup", {}).get("model")
            steps[run] = _read_reply(
                chat, time, events, message.get("stats") or logged.get(run, {}), model
            )
            thoughts[run] = "".join(text_of(event) for event in events if event.get("t") == "think")
            counted[run] = chat.previous
    if not history.usage_only:
        _read_text(chat, messages, steps, thoughts)


def _logged_runs(home: Path, history: History) -> dict[str, Row]:
    logs = (
        path for name in ("runs.1.jsonl", "runs.jsonl") if (path := home / "logs" / name).is_file()
    )
    rows = (row for path in logs for row, _ in json_lines(path, Row, history))
    return {str(row["runId"]): row for row in rows if "runId" in row and "kind" not in row}


def _describe(path: Path) -> tuple[str, tuple[int, Path], Row]:
    """Of copies of one chat, the largest is the latest."""
    saved = read_json(path)
    return saved["id"], (path.stat().st_size, path), saved


def read(homes: Sequence[Path], history: History) -> None:
    counted: dict[str, Any] = {}
    logged = {home: _logged_runs(home, history) for home in homes}
    chats = latest_copies(
        [path for home in homes for path in sorted(home.glob("data/chats/*.json"))],
        history,
        _describe,
    )
    for path, saved in sorted(
        chats, key=lambda chat: (number_or_zero(chat[1].get("created")), str(chat[1]["id"]))
    ):
        with history.reading(path):
            _read_chat(path.parents[2], saved, history, counted, logged[path.parents[2]])
    for home in homes:
        for run, row in logged[home].items():  # replies whose chat, or message, has been deleted
            if run not in counted:
                with one_record(history):
                    chat = history.conversation(str(row.get("chatId") or run))
                    time = milliseconds(row["ts"]) - (row.get("ms") or 0)
                    if chat.previous and chat.previous.time > time:
                        chat.continues(None)
                    chat.turn_id, chat.facts["session_id"], counted[run] = (
                        run,
                        chat.id if row.get("chatId") else None,
                        None,
                    )
                    _read_reply(
                        chat, time, _events(home, chat.id, run, [], history), row, row.get("model")
                    )
