"""QuorX's home folder. Only its chats, traces and run logs are opened: the rest holds keys."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from acb.readers.history import Conversation, History
from acb.readers.json_files import json_lines, read_json
from acb.readers.log_fields import Row, milliseconds, number_or_zero
from acb.readers.odd_records import objects, one_record
from acb.readers.row_types import Usage
from acb.readers.session_files import latest_copies
from acb.readers.texts import text_of

STEPS = ("llm_start", "spend", "llm_done", "trimmed")
COMPACTED = ("compacted", "compacted_run")


class Gain(NamedTuple):
    """What one model's running totals have gained."""

    model: str
    calls: int
    prompt: int
    output: int
    read: int
    reported: int  # the input of those calls that reported a cache figure
    write: int
    cost: float


def _gain(model: str, now: Row, before: Row) -> Gain:
    names = "calls", "tokensIn", "tokensOut", "cacheRead", "cachedIn", "cacheWrite", "cost"
    return Gain(model, *((now.get(name) or 0) - (before.get(name) or 0) for name in names))


def _spend(
    chat: Conversation, time: float, now: Row, before: Row, purpose: str, **columns: Any
) -> None:
    """Add what the running totals have gained. Both are by model."""
    gains = [_gain(model, totals, before.get(model, {})) for model, totals in now.items()]
    for gain in sorted(gains, key=lambda gain: -gain.prompt):
        if gain.prompt <= 0:
            continue
        prompt = gain.reported or gain.prompt
        chat.request(
            time,
            gain.model,
            Usage(prompt, gain.read if gain.reported else None, gain.output, gain.write),
            purpose,
            grain="request" if gain.calls == 1 else "turn",
            calls=gain.calls or None,
            recorded_cost=gain.cost * prompt / gain.prompt or None,
            **columns,
        )
        if 0 < gain.reported < gain.prompt:  # the calls that reported no cache figure
            chat.request(
                time,
                gain.model,
                Usage(gain.prompt - gain.reported),
                "other",
                grain="turn",
                calls=None,
                recorded_cost=gain.cost * (1 - gain.reported / gain.prompt) or None,
            )
        purpose = "other"  # the main model sends the most; the rest are helpers


def _read_reply(
    chat: Conversation, time: float, events: list[Row], stats: Row, model: str | None
) -> list[Row]:
    """Count one run, and return its `llm_done` events."""
    events = [event for event in events if event.get("t") in STEPS + COMPACTED]
    spent: Row = {}
    started = None
    # By design, the next reply drops this one's tool history, and has a record of the work in its
    # system prompt.
    cause = "system_changed" if chat.previous and chat.previous.tools and not chat.summary else None
    for event, following in pairwise([*events, {}]):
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
                    purpose = "summary" if following.get("t") == "compacted" else "other"
                    _spend(chat, at, totals, spent, purpose)
                spent = totals
    # The reply's own sum holds whatever its events do not show.
    whole = stats.get("byModel") or {}
    if not whole and not spent:
        whole = {model: stats | {"calls": stats.get("llmCalls")}}
    _spend(chat, time, whole, spent, "other" if spent else "chat")
    return [event for event in events if event["t"] == "llm_done"]


def _events(home: Path, chat: str, run: str, saved: list[Row], history: History) -> list[Row]:
    # Ids come from the files, so they may name nothing outside these two folders.
    live = home / "data" / "runs" / f"{Path(run).name}.jsonl"
    trace = home / "data" / "traces" / Path(chat).name.strip(".") / f"{Path(run).name}.json"
    # Without its events, a reply still has its sum.
    with history.reading(live if live.is_file() else trace):
        if live.is_file():
            return [event for event, _ in json_lines(live, Row, history)]
        return objects(saved or (read_json(trace) if trace.is_file() else []), history)
    return []


def _read_text(
    chat: Conversation, messages: list[Row], steps: dict[str, list[Row]], thoughts: dict[str, str]
) -> None:
    for message, following in pairwise([*messages, {}]):
        with one_record(chat.history):
            is_reply = message.get("role") == "assistant"
            run = message.get("runId") or following.get("runId") or ""
            chat.enter_turn(run)
            is_copy = bool(run) and run not in steps
            chat.message(message.get("at"), "ai" if is_reply else "user", copied=is_copy)
            text = text_of(message.get("content"))
            if not is_reply:
                chat.part("user", text)
                continue
            if thoughts.get(run):
                chat.part("thinking", thoughts[run], 1)
            own_steps = steps.get(run, [])
            for later, step in enumerate(own_steps, 1):
                for tool in step.get("toolCalls") or []:
                    chat.tool_call(None, tool, "", later)
            chat.part("reply", text, len(own_steps) or 1)


def _read_chat(
    home: Path, saved: Row, history: History, counted: dict[str, Any], logged: dict[str, Row]
) -> None:
    chat = history.conversation(str(saved["id"]))
    agent = saved.get("agent") or {}
    chat.facts |= {"title": saved.get("title"), "session_id": chat.id, "log": home}
    layouts = (
        layout["messages"] for layout in saved.get("layouts", {}).values() if layout.get("messages")
    )
    messages = objects(agent.get("messages") or next(layouts, []), history)
    steps = {}
    thoughts = {}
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
    logs = [home / "logs" / "runs.1.jsonl", home / "logs" / "runs.jsonl"]
    rows = (row for path in logs if path.is_file() for row, _ in json_lines(path, Row, history))
    return {str(row["runId"]): row for row in rows if "runId" in row and "kind" not in row}


def _describe(path: Path) -> tuple[str, tuple[int, Path], Row]:
    """Of copies of one chat, the largest is the latest."""
    saved = read_json(path)
    return saved["id"], (path.stat().st_size, path), saved


def _read_orphan(home: Path, run: str, row: Row, history: History) -> None:
    """A reply whose chat, or whose message, has been deleted. The run log still has it."""
    chat = history.conversation(str(row.get("chatId") or run))
    time = milliseconds(row["ts"]) - (row.get("ms") or 0)
    if chat.previous and chat.previous.time > time:
        chat.continues(None)
    chat.turn_id = run
    chat.facts["session_id"] = chat.id if row.get("chatId") else None
    events = _events(home, chat.id, run, [], history)
    _read_reply(chat, time, events, row, row.get("model"))


def _age(saved: Row) -> tuple[float, str]:
    return number_or_zero(saved.get("created")), str(saved["id"])


def read(homes: Sequence[Path], history: History) -> None:
    counted: dict[str, Any] = {}  # each run's last request
    logged = {home: _logged_runs(home, history) for home in homes}
    files = [path for home in homes for path in sorted(home.glob("data/chats/*.json"))]
    chats = latest_copies(files, history, _describe)
    for path, saved in sorted(chats, key=lambda chat: _age(chat[1])):
        home = path.parents[2]
        with history.reading(path):
            _read_chat(home, saved, history, counted, logged[home])
    for home in homes:
        for run, row in logged[home].items():
            if run not in counted:
                with one_record(history):
                    _read_orphan(home, run, row, history)
                    counted[run] = None
