"""Read one Claude Code log, line by line. No other file is needed, so many can be read at once."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from operator import length_hint
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

from acb.readers.claude_code.records import Records, Sent
from acb.readers.claude_code.shapes import (
    Block,
    Body,
    Chain,
    Counts,
    Detail,
    Line,
    Log,
    Piece,
    Response,
    Summary,
    Text,
    Turn,
)
from acb.readers.history import NOTICE, History, Limit, Request
from acb.readers.json_files import json_batches, one_record
from acb.readers.texts import is_notice, measure, text_of
from acb.skills import estimate_tokens

COMMAND = re.compile(r"<command-name>(/exit<)?")
TOOL_EVENTS = {"ToolSearch": "tool_search", "Skill": "skill"}
SYSTEM_EVENTS = {
    "api_error": "api_error",
    "microcompact_boundary": "microcompact",
    "model_fallback": "fallback",
    "model_refusal_fallback": "fallback",
}
HOOKS_THAT_ADD = ("SessionStart", "UserPromptSubmit")  # what these print goes into the prompt
TOOL_LISTS = ("deferred_tools_delta", "mcp_instructions_delta")
NO_REGION = ("", "not_available")
OPENING_CHARACTERS = 400  # a command, an interrupt or a task's status shows within these
START = -1  # the position before any response
SIDE_CALLS = "model-calls"  # the subagent under whose name calls outside the chat are logged
BOOKKEEPING = {
    "api-request",
    "api-request-shape",
    "api-request-blob",
    "api-request-route",
    "cost-state",
}
OWN_TOTAL = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
WAITS = ("TaskOutput", "BashOutput", "AgentOutputTool", "Sleep")
ONLY_SLEEPS = re.compile(rb'\{\s*"command":\s*"sleep [\d.]+[smh]?"')
FINISHED = re.compile(rb"<status>(?:completed|failed|killed)")
STARTS_SUBAGENT = ("Agent", "Task", "Skill")
OTHER_APIS = (
    "chatcmpl",
    "gen-",
    "resp_",
)  # how a response's id starts when a gateway has translated it
LIMIT = re.compile(
    r"hit your (?!fast).*?limit|(?:usage|5-hour|session|weekly) limit reached|out of extra usage",
    re.I,
)
WINDOW_MINUTES = {"session": 300, "5-hour": 300, "weekly": 10_080}
# From replies that real logs count in full. docs/findings.md gives the method.
CHARACTERS_PER_OUTPUT_TOKEN, TOKENS_PER_CALL = 3.2, 50
FIRST_COUNT = (
    10  # tokens. So small a count can be the first one even where the reply is marked as finished
)


def _reset_time(text: str, reached: datetime) -> float | None:
    """From "resets 4:50pm (Europe/Rome)", "resets Dec 30, 4pm (UTC)", or the older
    "reached|1753077600"."""
    from dateutil.parser import parse

    if seconds := re.search(r"\|(\d{10})", text):
        return int(seconds[1]) * 1000
    with suppress(ValueError, LookupError, OSError):
        when, zone = re.findall(r"resets? (?:at )?([\w ,:]+) \(([\w/+-]+)\)", text)[0]
        today = reached.astimezone(ZoneInfo(zone)).replace(minute=0, second=0, microsecond=0)
        # The text leaves out the day or the year: it is the next such time.
        times = (parse(when, default=today + timedelta(days=days)) for days in (0, 1, 365))
        return next(
            (time.timestamp() * 1000 for time in times if time > reached - timedelta(minutes=1)),
            None,
        )
    return None


def _piece(block: Block, own_kind: str, keep: bool) -> Piece | None:
    match block.type:
        case "text":
            return Piece(own_kind, measure(text_of(json.loads(bytes(block.text))), keep))
        case "thinking" | "redacted_thinking":
            return Piece("thinking", measure(text_of(json.loads(bytes(block.thinking))), keep))
        case "tool_use":
            arguments = json.dumps(json.loads(bytes(block.input)), ensure_ascii=False)
            return Piece("tool_call", measure(arguments, keep), block.id, block.name or "")
        case "tool_result":
            result = measure(text_of(json.loads(bytes(block.content))), keep, is_result=True)
            return Piece("tool_result", result, block.tool_use_id, failed=bool(block.is_error))
    return None


def _output_tokens(block: Block) -> int:
    """What the model spent on a block, by its stored text. Claude Code itself fills in the plan of
    ExitPlanMode."""
    stored = {"text": block.text, "thinking": block.thinking, "tool_use": block.input}.get(
        block.type or ""
    )
    if stored is None or block.name == "ExitPlanMode":
        return 0
    text = json.loads(bytes(stored))
    text = (
        text
        if isinstance(text, str)
        else json.dumps(text, ensure_ascii=False, separators=(",", ":"))
    )
    return estimate_tokens(text, CHARACTERS_PER_OUTPUT_TOKEN) + TOKENS_PER_CALL * (
        block.type == "tool_use"
    )


def _opening(block: Block) -> str:
    return bytes(block.text)[1:OPENING_CHARACTERS].decode(errors="ignore")


@cache
def _is_foreign(model: str | None) -> bool:
    """Bedrock may call a Claude model by the ARN of a profile."""
    return bool(model and "claude" not in model.lower() and not model.startswith("arn:"))


def _note_servers_reason(request: Request, reason: str) -> None:
    """A change that the records show stands. Where they show none, a gateway may still have made
    one."""
    if not request.stated_change:
        request.stated_cause = reason
        request.prefix_kept &= not reason.endswith("_changed")


class ChainReader:
    """Follows one chain's lines, and gathers what happens between one response and the next."""

    def __init__(self, chain: Chain, log: Log, records: Records, history: History) -> None:
        self.entries, self.log, self.records, self.history = chain.entries, log, records, history
        self.is_subagent = bool(chain.agent)
        self.version: str | None = None  # the latest that a line names
        self.written: list[Block] = []  # by the model, in the latest response
        self.is_finished = False  # whether a line of that response says why it stopped
        self.called: dict[str | None, str] = {}  # the tool, by the id of each answered call
        self.response: Response | None = None
        self.position = START  # of that response among the entries
        self.request_id: str | None = None
        self.counts: Counts | None = None
        self.ids: set[str] = set()
        self.follows: dict[
            str | None, int
        ] = {}  # for a line's uuid, the position of the last response before it
        self.tool_calls: dict[str | None, Block] = {}  # those that wait for their results
        self.early_results: dict[str | None, tuple[Line, Block]] = {}  # logged before their calls
        self.recorded: dict[int, Sent] = {}  # by the position of the response
        self.listed: str | None = None  # the shape whose tools were last noted
        self.start_step()

    def start_step(self) -> None:
        self.events: list[str] = []
        self.last_input: float = 0  # when the latest line since the response was written
        self.asked = self.summarised = (
            False  # whether one of those lines was the user's, and one a summary
        )
        self.rewound_to: int | None = None
        self.carried: dict[str | None, int] = {}
        self.only_waits = True

    def read(self, line: Line, when: datetime) -> None:
        body, time, self.version = (
            line.message,
            when.timestamp() * 1000,
            line.version or self.version,
        )
        if type(body) is not Body:
            self.read_note(line, time)
        elif body.model == "<synthetic>":  # no call was made
            self.events.append("api_error" if line.is_api_error_message else "resume")
            if LIMIT.search(
                text := text_of(json.loads(msgspec.json.encode(body.content)))[:OPENING_CHARACTERS]
            ):
                window = next(
                    (minutes for word, minutes in WINDOW_MINUTES.items() if word in text.lower()),
                    None,
                )
                self.log.limits.append(Limit("claude_code", window, time, _reset_time(text, when)))
        elif line.type == "assistant":
            self.read_answer(line, body, time)
        elif line.type == "user":
            self.read_input(line, body, time)

    def read_note(self, line: Line, time: float) -> None:
        if detail := line.attachment:
            self.read_detail(detail)
            self.read_attached(detail)
        elif line.subtype == "compact_boundary":
            facts = line.compact_metadata or {}
            self.entries.append(
                Summary(line.uuid, time, facts.get("trigger"), facts.get("preTokens"))
            )
            self.summarised, self.carried = True, {}
        elif line.subtype in SYSTEM_EVENTS:
            self.events.append(SYSTEM_EVENTS[line.subtype])
        elif line.subtype == "local_command":
            self.read_opening(bytes(line.content)[1:OPENING_CHARACTERS].decode(errors="ignore"))
        self.last_input = max(self.last_input, time)
        self.follow_parent(line)

    def follow_parent(self, line: Line) -> None:
        if line.parent_uuid and line.parent_uuid in self.follows:
            self.follows[line.uuid] = self.follows[line.parent_uuid]

    def read_detail(self, detail: Detail) -> None:
        if detail.type in TOOL_LISTS:
            self.events.append("tools_changed")
        elif detail.hook_name in ("SessionStart:resume", "SessionStart:startup"):
            self.events.append("resume")

    def read_attached(self, detail: Detail) -> None:
        """The user's words if they were typed while the model worked, else the agent's. Most hooks
        tell it nothing."""
        kind, hook = detail.type or "", detail.hook_name or ""
        is_sent = kind == "hook_additional_context" or (
            kind == "hook_success" and hook.startswith(HOOKS_THAT_ADD)
        )
        texts = (
            detail.prompt,
            detail.content,
            detail.snippet,
            detail.files,
            detail.added_lines,
            detail.added_blocks,
        )
        if (is_sent or not kind.startswith("hook_")) and (size := sum(map(len, texts))):
            self.carry(
                None if detail.command_mode == "prompt" and not self.is_subagent else NOTICE, size
            )

    def carry(self, author: str | None, size: int) -> None:
        self.carried[author] = self.carried.get(author, 0) + size

    def author(self, line: Line, opening: str) -> str | None:
        """Of a text on a user's line: a tool, `NOTICE` for the agent, or None for the user."""
        if type(line.source_tool) is str and line.source_tool in self.called:
            return self.called[line.source_tool]
        origin = line.origin.get("kind", "human") if isinstance(line.origin, dict) else "human"
        return (
            NOTICE
            if line.is_meta or origin != "human" or self.is_subagent or is_notice(opening)
            else None
        )

    def read_opening(self, text: str) -> None:
        if text.startswith("[Request interrupted"):
            self.events.append("interrupt")
        elif text.startswith("<command-") and (command := COMMAND.search(text)):
            self.events.append("resume" if command[1] else "skill")

    def read_input(self, line: Line, body: Body, time: float) -> None:
        if time > self.last_input:
            self.last_input = time
        blocks, results = body.content if type(body.content) is list else [], False
        for block in blocks:
            if block.type == "tool_result":
                results = True
                if call := self.tool_calls.pop(block.tool_use_id, None):
                    self.read_result(call, line, block)
                else:
                    self.early_results[block.tool_use_id or ""] = line, block
                    self.read_subagent(Block(), line)  # its call may be on a line that is lost
        if not results:
            self.read_opening(
                _opening(blocks[0]) if blocks else str(body.content)[:OPENING_CHARACTERS]
            )
            self.find_rewind(line)
            if not line.is_compact_summary and not line.is_meta:
                self.entries.append(Turn(line.uuid or str(time)))
                self.asked = True
        if type(body.content) is str and not line.is_compact_summary:
            self.carry(self.author(line, body.content), len(body.content.encode()))
        for block in blocks if not line.is_compact_summary else ():
            if block.type != "tool_result":
                self.carry(self.author(line, _opening(block)), len(block.text))
        if not self.history.usage_only:
            self.add_text(
                line,
                body,
                time,
                "tool" if results else "summary" if line.is_compact_summary else "user",
            )

    def read_result(self, call: Block, line: Line, result: Block) -> None:
        tool = self.called[call.id] = call.name or "unknown"
        self.carry(tool, len(result.content))
        is_wait = tool in WAITS or (tool == "Bash" and ONLY_SLEEPS.match(call.input))
        if not is_wait or FINISHED.search(result.content, 0, OPENING_CHARACTERS):
            self.only_waits = False
        if tool in STARTS_SUBAGENT:
            self.read_subagent(call, line)

    def read_subagent(self, call: Block, line: Line) -> None:
        ran, asked = (json.loads(bytes(raw)) for raw in (line.tool_use_result, call.input))
        if isinstance(ran, dict) and isinstance(agent := ran.get("agentId"), str):
            kind = ran.get("agentType") or (isinstance(asked, dict) and asked.get("subagent_type"))
            self.log.subagents[agent] = str(kind) if kind else self.log.subagents.get(agent)
            self.log.subagent_times.setdefault(agent, self.last_input)

    def find_rewind(self, line: Line) -> None:
        """After a rewind or an edit, the user's line names a parent from before the latest
        response."""
        is_repeat = line.uuid in self.follows
        follows = (
            self.follows.setdefault(line.parent_uuid, self.position)
            if line.parent_uuid
            else self.position
        )
        self.follows[line.uuid] = follows
        if follows != self.position and not is_repeat:
            self.rewound_to = follows

    def continues_response(self, response: Response, line: Line, key: str, counts: Counts) -> bool:
        """Each block of a response has a line, and tools' results can come between them."""
        if key != response.id or self.asked:
            return False
        if line.request_id and self.request_id:
            return line.request_id == self.request_id
        return not self.last_input or response.request.prompt_tokens in (0, counts.usage().prompt)

    def read_answer(self, line: Line, body: Body, time: float) -> None:
        opens = False
        if counts := body.usage:
            key, response = body.id or line.request_id or line.uuid or str(time), self.response
            if response is None or not self.continues_response(response, line, key, counts):
                response, opens = self.open_response(line, body, key, time, counts), True
            elif (
                counts != self.counts
                and (usage := counts.usage()).total >= response.request.total_tokens
            ):
                response.request.set_usage(usage)  # early lines can hold too small a usage
                self.read_counts(response, counts)
            if body.diagnostics and (reason := body.diagnostics.get("cache_miss_reason")):
                _note_servers_reason(response.request, str(reason.get("type") or "unavailable"))
            if body.context_management and body.context_management.get("applied_edits"):
                response.events.append("microcompact")
                response.request.prefix_kept = False
            if line.uuid is None or line.uuid not in self.follows:  # a line can be written twice
                self.written += body.content if type(body.content) is list else ()
            self.is_finished |= bool(body.stop_reason)
            self.follows[line.uuid] = self.position
        for block in body.content if type(body.content) is list else ():
            if block.id in self.early_results:
                self.read_result(block, *self.early_results.pop(block.id))
            elif block.type == "tool_use":
                self.tool_calls[block.id] = block
            if block.name in TOOL_EVENTS:
                self.events.append(TOOL_EVENTS[block.name])
        if not self.history.usage_only:
            self.add_text(line, body, time, "ai", opens)

    def close_response(self) -> None:
        """Some versions log a reply with the output count that it had as it began. Its text tells
        the rest."""
        written, is_finished = self.written, self.is_finished
        self.written, self.is_finished = [], False
        if self.response and not self.response.calls:
            request = self.response.request
            counted = request.output_tokens or 0
            if counted <= FIRST_COUNT or not is_finished:
                stored = sum(map(_output_tokens, written))
                request.unlogged_output_tokens = stored - counted if stored > 2 * counted else 0

    def open_response(
        self, line: Line, body: Body, key: str, time: float, counts: Counts
    ) -> Response:
        self.close_response()
        if key in self.ids:
            self.log.reused_ids.add(key)
        self.ids.add(key)
        # A response is logged block by block as each is finished. It was asked for at the line
        # before it.
        is_fresh = time > self.last_input > (self.response.logged if self.response else 0)
        request = Request(self.last_input if is_fresh else time, body.model, *counts.usage())
        request.version, request.effort = (
            self.version,
            None if line.effort is None else str(line.effort),
        )
        route = self.log.gateway
        request.gateway = (
            key.startswith(OTHER_APIS) or _is_foreign(body.model) if route is None else route
        )
        if self.carried:
            request.set_carried(self.carried)
            request.polling = bool(request.tools) and self.only_waits and not self.asked
        # A second window on the session can write a stray branch, which this response does not
        # answer.
        rewound_to = (
            self.rewound_to if self.follows.get(line.parent_uuid) == self.rewound_to else None
        )
        response = Response(key, time, request, self.events, rewound_to)
        self.read_counts(response, counts)
        if type(line.request_ref) is str and line.request_ref in self.records.requests:
            self.read_record(response, line.request_ref)
        self.response, self.request_id, self.position = response, line.request_id, len(self.entries)
        self.entries.append(response)
        self.start_step()
        return response

    def read_counts(self, response: Response, counts: Counts) -> None:
        request, self.counts = response.request, counts
        request.speed, request.service_tier = counts.speed, counts.service_tier
        request.region = None if counts.inference_geo in NO_REGION else counts.inference_geo
        if (
            counts.output_tokens_details
            and type(thought := counts.output_tokens_details.get("thinking_tokens")) is int
        ):
            request.reasoning_tokens = thought
        if counts.iterations and (
            len(counts.iterations) > 1 or counts.iterations[0].type != "message"
        ):
            response.calls = counts.iterations

    def read_record(self, response: Response, name: str) -> None:
        """What the request's own record says: when it was sent, with which tools, and what had
        changed."""
        record, request = self.records.requests[name], response.request
        request.time = record.timestamp.timestamp() * 1000 if record.timestamp else request.time
        sent = self.recorded[len(self.entries)] = Sent(record, request)
        if before := self.recorded.get(
            self.position if response.rewound_to is None else response.rewound_to
        ):
            self.records.explain(before, sent, self.summarised)
            if not record.base and not self.summarised:  # a new process lists all of its messages
                response.events.append("resume")
        if record.shape_hash != self.listed and not self.history.usage_only:
            self.listed, response.tools_offered = (
                record.shape_hash,
                self.records.tools_offered(record),
            )

    def add_text(
        self, line: Line, body: Body, time: float, sender: str, opens_message: bool = True
    ) -> None:
        def kind(opening: str) -> str:
            if sender in ("ai", "summary"):
                return "reply" if sender == "ai" else sender
            return "notice" if self.author(line, opening) else "user"

        keep = self.history.text
        if isinstance(body.content, list):
            pieces = [
                piece
                for block in body.content
                if (piece := _piece(block, kind(_opening(block)), keep))
            ]
        else:
            pieces = [Piece(kind(body.content or ""), measure(body.content or "", keep))]
        self.entries.append(Text(line.uuid, time, sender, opens_message, pieces))


class LogReader:
    """Hands each line to its chain."""

    def __init__(self, path: Path, history: History) -> None:
        self.log, self.records, self.history = Log(bytes(path)), Records(), history
        self.side_calls: dict[
            str | None, tuple[float, Any]
        ] = {}  # when and how each was sent, by uuid
        # Only old logs do not say in their lines whose they are.
        self.named_agent = (
            path.stem.removeprefix("agent-") if path.stem.startswith("agent-") else None
        )
        self.readers: dict[tuple[str | None, bool], ChainReader] = {}
        self.main = self.reader(None)

    def reader(self, agent: str | None, in_progress_lines: bool = False) -> ChainReader:
        if (agent, in_progress_lines) not in self.readers:
            self.log.chains.append(Chain(agent, in_progress_lines, []))
            self.readers[agent, in_progress_lines] = ChainReader(
                self.log.chains[-1], self.log, self.records, self.history
            )
        return self.readers[agent, in_progress_lines]

    def read(self, lines: Iterable[Line]) -> None:
        """This loop runs for every line of a gigabyte, so it calls as little as it can."""
        log = self.log
        for line in lines:
            if line.timestamp is None or not (
                line.uuid or line.message or line.subtype or line.data
            ):
                if line.type in BOOKKEEPING or line.custom_title or line.ai_title:
                    self.read_bookkeeping(line)
                continue
            if line.session_id != log.session or not log.folder or line.forked_from:
                self.read_origin(line)
            reader = self.main
            if line.is_sidechain or (self.named_agent and line.is_sidechain is None):
                reader = self.reader(
                    line.agent_id or self.named_agent or f"{log.session}-sidechain"
                )
            if line.agent_id == SIDE_CALLS:
                self.read_side_call(line, line.timestamp.timestamp() * 1000)
            elif type(detail := line.data) is not Detail:
                reader.read(line, line.timestamp)
            elif detail.hook_name:
                reader.read_detail(detail)
                reader.follow_parent(line)
            elif (
                detail.type == "agent_progress"
                and detail.agent_id
                and type(inner := detail.message) is Line
            ):
                inner.version = line.version
                self.reader(detail.agent_id, True).read(inner, inner.timestamp or line.timestamp)

    def read_bookkeeping(self, line: Line) -> None:
        """A line that is no part of the chat."""
        log = self.log
        if line.type == "api-request-route":
            log.gateway = line.provider in ("customEndpoint", "gateway")
        elif line.type.startswith("api-request"):
            self.records.read(line)
        elif line.type == "cost-state":
            with suppress(AttributeError, TypeError):
                log.own_total = sum(
                    used.get(name, 0) for used in line.model_usage.values() for name in OWN_TOTAL
                )
        else:
            log.custom_title, log.ai_title = (
                line.custom_title or log.custom_title,
                line.ai_title or log.ai_title,
            )

    def read_side_call(self, line: Line, time: float) -> None:
        """One line says what was sent, and a later one, its child, what came."""
        if (call := line.attachment) and call.sent:
            self.side_calls[line.uuid] = self.side_calls[None] = time, call.sent
        if not (call and call.came):
            return
        if not call.came.get("usage"):
            self.history.skipped["calls_without_usage"] += 1
            return
        started, sent = (
            self.side_calls.get(line.parent_uuid) or self.side_calls.get(None) or (time, {})
        )
        counts, source = msgspec.convert(call.came["usage"], Counts, strict=False), str(call.source)
        model = msgspec.convert(sent.get("model"), str | None)
        purpose = "summary" if "compact" in source else "title" if "title" in source else "other"
        request = Request(started, model, *counts.usage(), purpose=purpose, version=line.version)
        response = Response(str(call.came.get("requestId") or line.uuid or time), time, request)
        # It serves the chat whose messages it carries: the main one, or a subagent.
        carried = (run.get("agentId") for run in (sent.get("from") or {}).get("runs") or ())
        reader = self.reader(SIDE_CALLS)
        request.for_conversation = next(
            (agent and str(agent) for agent in carried if agent != SIDE_CALLS), None
        )
        reader.read_counts(response, counts)
        reader.entries.append(response)

    def read_origin(self, line: Line) -> None:
        log = self.log
        log.folder = log.folder or line.cwd
        log.forked = log.forked or bool(line.forked_from)
        if line.session_id and line.session_id != log.session:
            log.copied, log.session = bool(log.session), line.session_id


def _line_before(lines: list[Line]) -> str | None:
    """The uuid that a log's first reply leads back to, if it is not in the log. /clear names one,
    but keeps nothing."""
    first = next(
        (at for at, line in enumerate(lines) if line.type == "assistant" and not line.is_sidechain),
        None,
    )
    if first is None:
        return None
    wanted = lines[first].parent_uuid
    for line in reversed(lines[:first]):
        if type(line.message) is Body and "<command-name>/clear" in str(line.message.content):
            return None
        wanted = line.parent_uuid if line.uuid == wanted and wanted else wanted
    return wanted


def follow(path: Path, history: History) -> LogReader:
    reader = LogReader(path, history)
    with history.reading(path):
        for lines in json_batches(path, Line, history):
            log = reader.log
            log.goes_on_from = log.goes_on_from if reader.main.response else _line_before(lines)
            log.last_line = next(
                (line.uuid for line in reversed(lines) if line.uuid), log.last_line
            )
            rest = iter(lines)
            while length_hint(rest):  # after an odd line, go on from the next
                with one_record(history):
                    reader.read(rest)
    for chain_reader in reader.readers.values():
        with one_record(history):
            chain_reader.close_response()
    return reader


def read_log(path: Path, history: History) -> Log:
    reader = follow(path, history)
    log, agent = reader.log, reader.named_agent
    log.session = log.session or path.stem
    if agent:
        with suppress(OSError, ValueError, LookupError, TypeError):  # the type is only a label
            log.subagents[agent] = str(
                json.loads(path.with_suffix(".meta.json").read_bytes())["agentType"]
            )
    return log
