"""The wire.jsonl of Kimi Code, and of Kimi CLI before it. Each agent of a session has one."""

from collections import defaultdict
from functools import partial
from hashlib import md5
from pathlib import Path

from msgspec import Struct

from acb.agents import version_number
from acb.agents.kimi import KIMI_CLI
from acb.readers.history import History
from acb.readers.json_files import json_lines
from acb.readers.log_fields import Row, as_text, with_cached
from acb.readers.odd_records import one_record, readable_records
from acb.readers.session_files import read_in_order, side_file
from acb.readers.sessions import Paid, Place, Session
from acb.readers.texts import text_of
from acb.text_files import readable
from acb.words import problem

NEWEST_PROTOCOL = (2,)  # lets in every 1.x, and a bare "2", but not 2.0
LOOP_EVENT = "context.append_loop_event"
EVENTS = {
    "turn.cancel": "interrupt",
    "turn.step.retrying": "api_error",
    "micro_compaction.apply": "microcompact",
}
RENAMED = {  # Kimi CLI's names, and Kimi Code's
    "TurnBegin": "context.append_message",
    "SteerInput": "context.append_message",
    "StepBegin": "step.begin",
    "StepInterrupted": "turn.cancel",
    "StatusUpdate": "usage.record",
    "ContentPart": "content.part",
    "ToolCall": "tool.call",
    "ToolResult": "tool.result",
    "CompactionEnd": "context.apply_compaction",
}
COUNTS = {
    "input_other": "inputOther",
    "input_cache_read": "inputCacheRead",
    "output": "output",
    "input_cache_creation": "inputCacheCreation",
}


class Known(Struct):
    """What a log's earlier lines said."""

    toolsets: dict[str, dict[str, str]] = {}  # by their hash
    turns: list[Place] = []  # where each began
    trigger: str | None = None  # of the summary under way


def _from_kimi_cli(message: Row, time: float, agent: str | None) -> Row:
    """The message as Kimi Code would log it."""
    kind = message["type"]
    data = message.get("payload") or {}
    tool = data.get("function") or {}
    used = data.get("token_usage")
    return {
        "type": RENAMED.get(kind),
        "time": time,
        "version": KIMI_CLI,
        "message": {
            "content": data.get("user_input"),
            "origin": {"kind": "user" if kind == "TurnBegin" else "steer"},
        },
        "usage": used and {new: used.get(old) for old, new in COUNTS.items()},
        # A parent logs its subagent's messages again, a moment later.
        "key": data.get("message_id") or agent,
        "part": data,
        "toolCallId": data.get("tool_call_id") or data.get("id"),
        "name": tool.get("name"),
        "args": tool.get("arguments"),
        "result": data.get("return_value"),
    }


def _unwrapped(line: Row, agent: str | None) -> tuple[str | None, Row]:
    """Whose line it is, and the event that it holds."""
    if "timestamp" in line and (message := line.get("message")):
        while message["type"] == "SubagentEvent":
            data = message["payload"]
            message = data["event"]
            agent = (
                data.get("agent_id")
                or data.get("parent_tool_call_id")
                or data.get("task_tool_call_id")
            )
        return agent, _from_kimi_cli(message, float(line["timestamp"]) * 1000, agent)
    if line.get("type") == LOOP_EVENT:
        return agent, line["event"] | {"time": line.get("time")}
    return agent, line


def _lines(path: Path, own_agent: str | None, history: History) -> dict[str | None, list[Row]]:
    """Each agent's lines. A request's usage, logged late, is put with the line that began it."""
    lines: dict[str | None, list[Row]] = defaultdict(list)
    began: dict[str | None, Row] = {}
    for stored, _ in json_lines(path, Row, history):
        version = str(stored.get("protocol_version"))
        if version_number(version) > NEWEST_PROTOCOL:
            raise problem(
                "{name} is in version {version} of {agent}'s log format, which this acb does not "
                "know. Upgrade acb.",
                name=path.name,
                agent="Kimi",
                version=version,
            )
        with one_record(history):
            agent, line = _unwrapped(stored, own_agent)
            lines[agent].append(line)
            if line.get("type") == "context.apply_compaction" and line.get("version") == KIMI_CLI:
                # Kimi CLI summarises after a step has begun, and logs no usage for that.
                line = {"type": "step.begin", "time": line["time"]}
                lines[agent].append(line)
                history.skipped["calls_without_usage"] += 1
            if line.get("type") in ("step.begin", "llm.request"):
                began[agent] = line
            elif line.get("type") == "usage.record" and line.get("usage"):
                is_apart = (
                    line.get("usageScope") == "session"
                    and began.get(agent, {}).get("kind") != "compaction"
                )
                opening = line if is_apart else began.pop(agent, line)
                opening["record"] = line
    return lines


def _request(session: Session, began: Row, record: Row) -> None:
    purpose = "other" if record.get("usageScope") == "session" else "chat"
    session.request(
        began.get("model") or record.get("model"),  # a record has only the user's alias for it
        with_cached(*map(record["usage"].get, COUNTS.values())),
        "summary" if began.get("kind") == "compaction" else purpose,
        key=record.get("key"),
        effort=began.get("thinkingEffort"),
        version=record.get("version"),
    )


def _read_line(session: Session, line: Row, known: Known) -> None:
    chat = session.chat
    kind = line.get("type")
    session.time = float(line.get("time") or session.time)
    if kind == "llm.request" and line.get("kind") != "compaction":
        system = str(line.get("systemPromptHash") or "")
        toolset = str(line.get("toolsHash") or "")
        session.prompt = session.prompt._replace(
            system=system, tools=known.toolsets.get(toolset, {}), toolset=toolset
        )
    if "record" in line:
        _request(session, line, line["record"])
    elif kind == "llm.tools_snapshot" and isinstance(line["tools"], list):
        known.toolsets[line["hash"]] = {tool["name"]: as_text(tool) for tool in line["tools"]}
    elif kind == "context.append_message" and line["message"].get("role", "user") == "user":
        origin = (line["message"].get("origin") or {}).get("kind", "user")
        if origin == "user":
            known.turns.append(session.place())
        session.asks(
            text_of(line["message"]),
            opens_turn=origin == "user" or not chat.turn_id,
            typed=origin in ("user", "steer"),
        )
    elif kind == "content.part":
        thought = line["part"].get("think")
        session.says("thinking" if thought else "reply", thought or text_of(line["part"]))
    elif kind == "tool.call":
        session.calls(line["toolCallId"], line["name"], line.get("args"))
    elif kind == "tool.result":
        result = line["result"]
        failed = bool(result.get("isError") or result.get("is_error"))
        session.gets(line["toolCallId"], text_of(result.get("output")), failed)
    elif kind == "full_compaction.begin":
        known.trigger = line.get("source")
    elif kind == "context.apply_compaction":
        session.summarised(text_of(line.get("summary")), known.trigger, line.get("tokensBefore"))
    elif kind == "context.undo" and (undone := known.turns[-line.get("count", 1) :]):
        session.goes_back(undone[0])
        del known.turns[-len(undone) :]
    elif kind == "context.clear":
        chat.starts_afresh()
    elif kind in EVENTS:
        chat.events.add(EVENTS[kind])
    elif kind in ("config.update", "profile.bind"):
        environment = line.get("environmentDisclosure") or line
        chat.facts["folder"] = chat.facts["folder"] or environment.get("cwd")
        if text := text_of(line.get("systemPrompt")):
            session.prompt = session.prompt._replace(system_text=text)
        if chat.facts["subagent"] and line.get("profileName"):
            chat.facts["subagent_type"] = line["profileName"]


def _hashed(work_dir: Row) -> tuple[str, str]:
    return md5(work_dir["path"].encode(), usedforsecurity=False).hexdigest(), work_dir["path"]


def _session_and_agent(path: Path) -> tuple[Path, str | None]:
    """The session's folder, and the subagent whose log this is.

    Kimi Code has a log in SESSION/agents/NAME/, and Kimi CLI in SESSION/ or
    SESSION/subagents/NAME/.
    """
    above = path.absolute().parent
    if above.parent.name in ("agents", "subagents"):
        return above.parent.parent, None if above.name == "main" else above.name
    if path.name == "wire.jsonl":
        return above, None
    return above / path.stem, None


def _read_log(path: Path, history: History, paid: Paid) -> None:
    folder, own_agent = _session_and_agent(path)
    name = readable(folder.name)
    state = side_file(folder / "state.json")
    title = state.get("custom_title") or state.get("title")
    # Kimi CLI keeps a project's sessions under the hash of its folder.
    listed = side_file(folder.parent.parent.parent / "kimi.json").get("work_dirs") or []
    by_hash = dict(readable_records(listed, _hashed, history))
    project = state.get("cwd") or state.get("workDir") or by_hash.get(folder.parent.name)
    for agent, lines in _lines(path, own_agent, history).items():
        if agent:
            session = Session(history, paid, f"{name}/{agent}", name, folder=project, log=path)
        else:
            session = Session(history, paid, name, title=title, folder=project, log=path)
        known = Known()
        for line in lines:
            with one_record(history):
                _read_line(session, line, known)


def _times_forked(path: Path) -> int:
    """Each fork adds such a line to those that it copies."""
    return path.read_bytes().count(b'"forked"')


read = partial(read_in_order, order=_times_forked, read=_read_log)
