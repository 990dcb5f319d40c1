"""Follow one chain of a Claude Code log: its main chat, or one subagent."""

import json
import re
from datetime import datetime
from functools import cache

import msgspec

from acb.readers.claude_code.attachments import hook_output, listed, memory_files, skill_called
from acb.readers.claude_code.content_blocks import (
    OPENING_CHARACTERS,
    opening_of,
    output_tokens,
    piece_of,
    tool_piece,
    value_of,
)
from acb.readers.claude_code.records import Records, Sent
from acb.readers.claude_code.shapes import (
    START,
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
from acb.readers.claude_code.usage_limits import limit_in
from acb.readers.history import History
from acb.readers.offers import Item
from acb.readers.row_types import NOTICE, Request
from acb.readers.texts import is_notice, measure, text_of

COMMAND = re.compile(r"<command-name>(/exit<)?")
TOOL_EVENTS = {"ToolSearch": "tool_search", "Skill": "skill"}
SYSTEM_EVENTS = {
    "api_error": "api_error",
    "microcompact_boundary": "microcompact",
    "model_fallback": "fallback",
    "model_refusal_fallback": "fallback",
}
HOOKS_THAT_ADD = ("SessionStart", "UserPromptSubmit")  # what these print goes into the prompt
TOOL_HOOKS = ("PreToolUse", "PostToolUse")
TOOL_LISTS = ("deferred_tools_delta", "mcp_instructions_delta")
NO_REGION = ("", "not_available")
WAITS = ("TaskOutput", "BashOutput", "AgentOutputTool", "Sleep")
ONLY_SLEEPS = re.compile(rb'\{\s*"command":\s*"sleep [\d.]+[smh]?"')
FINISHED = re.compile(rb"<status>(?:completed|failed|killed)")
STARTS_SUBAGENT = ("Agent", "Task", "Skill")
# How a response's id starts when a gateway has translated it.
OTHER_APIS = ("chatcmpl", "gen-", "resp_")
# So small an output count can be the one that a reply began with, even if it is marked as finished.
FIRST_COUNT = 10


@cache
def _is_foreign(model: str | None) -> bool:
    """Bedrock may call a Claude model by the ARN of a profile."""
    return bool(model and "claude" not in model.lower() and not model.startswith("arn:"))


def _note_servers_reason(request: Request, reason: str) -> None:
    """A change that the records show wins. Where they show none, a gateway may have made one."""
    if not request.stated_change:
        request.stated_cause = reason
        request.prefix_kept &= not reason.endswith("_changed")


class ChainReader:
    """Follows one chain's lines, and gathers what happens between one response and the next."""

    def __init__(self, chain: Chain, log: Log, records: Records, history: History) -> None:
        self.entries = chain.entries
        self.log = log
        self.records = records
        self.history = history
        self.is_subagent = bool(chain.agent)
        self.version: str | None = None  # the latest that a line names

        # The latest response.
        self.response: Response | None = None
        self.position = START  # among the entries
        self.request_id: str | None = None
        self.counts: Counts | None = None
        self.written: list[Block] = []  # by the model
        self.is_finished = False  # whether one of its lines says why it stopped

        # All responses so far.
        self.ids: set[str] = set()
        # For a line's uuid, the position of the last response before it.
        self.follows: dict[str | None, int] = {}
        self.recorded: dict[int, Sent] = {}  # by the position of the response
        self.listed: str | None = None  # the shape whose tools were last noted

        # Tool calls, by their ids.
        self.tool_calls: dict[str | None, Block] = {}  # those that wait for their results
        self.early_results: dict[str | None, tuple[Line, Block]] = {}  # logged before their calls
        self.called: dict[str | None, str] = {}  # the tool of each answered call
        self.start_step()

    def start_step(self) -> None:
        """These are about the lines since the latest response."""
        self.events: list[str] = []
        self.last_input: float = 0  # when the latest of them was written
        self.asked = False  # whether one was the user's
        self.summarised = False  # whether one was a summary
        self.rewound_to: int | None = None
        self.carried: dict[str | None, int] = {}
        self.only_waits = True
        self.attached: list[Item] = []
        self.declared: dict[str, list[Item]] = {}
        self.commands: list[str] = []

    def read(self, line: Line, when: datetime) -> None:
        body = line.message
        time = when.timestamp() * 1000
        self.version = line.version or self.version
        if type(body) is not Body:
            self.read_note(line, time)
        elif body.model == "<synthetic>":  # no call was made
            self.events.append("api_error" if line.is_api_error_message else "resume")
            text = text_of(json.loads(msgspec.json.encode(body.content)))
            if limit := limit_in(text[:OPENING_CHARACTERS], when):
                self.log.limits.append(limit)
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
            self.summarised = True
            self.carried = {}
            self.attached = []
        elif line.subtype in SYSTEM_EVENTS:
            self.events.append(SYSTEM_EVENTS[line.subtype])
        elif line.subtype == "local_command":
            self.read_opening(opening_of(line.content))
        self.last_input = max(self.last_input, time)
        self.follow_parent(line)

    def follow_parent(self, line: Line) -> None:
        if line.parent_uuid and line.parent_uuid in self.follows:
            self.follows[line.uuid] = self.follows[line.parent_uuid]

    def read_detail(self, detail: Detail) -> None:
        hook = detail.hook_name or ""
        if detail.type in TOOL_LISTS:
            self.events.append("tools_changed")
        elif hook in ("SessionStart:resume", "SessionStart:startup"):
            self.events.append("resume")
        elif detail.type == "hook_additional_context" and hook.startswith(TOOL_HOOKS):
            self.events.append("hook")

    def read_attached(self, detail: Detail) -> None:
        """Text that the agent attached, or that the user typed while the model worked."""
        kind = detail.type or ""
        hook = detail.hook_name or ""
        adds_output = kind == "hook_success" and hook.startswith(HOOKS_THAT_ADD)
        if kind.startswith("hook_") and kind != "hook_additional_context" and not adds_output:
            return  # most hooks tell the model nothing
        texts = (
            detail.prompt,
            detail.content,
            detail.snippet,
            detail.files,
            detail.added_lines,
            detail.added_blocks,
        )
        if size := sum(map(len, texts)):
            is_typed = detail.command_mode == "prompt" and not self.is_subagent
            self.carry(None if is_typed else NOTICE, size)
        if kind == "instructions":
            self.declared["memory"] = memory_files(detail)
        elif not kind.startswith("hook_"):
            self.attached += listed(detail)
        elif not self.response or hook.startswith("SessionStart"):
            self.attached += hook_output(detail)

    def carry(self, author: str | None, size: int) -> None:
        self.carried[author] = self.carried.get(author, 0) + size

    def author(self, line: Line, opening: str) -> str | None:
        """Of a text on a user's line: a tool, `NOTICE` for the agent, or None for the user."""
        if type(line.source_tool) is str and line.source_tool in self.called:
            return self.called[line.source_tool]
        origin = line.origin.get("kind", "human") if isinstance(line.origin, dict) else "human"
        if line.is_meta or origin != "human" or self.is_subagent or is_notice(opening):
            return NOTICE
        return None

    def read_opening(self, text: str) -> None:
        if text.startswith("[Request interrupted"):
            self.events.append("interrupt")
        elif text.startswith("<command-") and (command := COMMAND.search(text)):
            self.events.append("resume" if command[1] else "skill")
            self.commands += skill_called(text)

    def read_question(self, line: Line, body: Body, time: float) -> None:
        """A user's line that holds no tool's result."""
        if blocks := body.blocks():
            self.read_opening(opening_of(blocks[0].text))
        else:
            self.read_opening(str(body.content)[:OPENING_CHARACTERS])
        self.find_rewind(line)
        if not line.is_compact_summary and not line.is_meta:
            self.entries.append(Turn(line.uuid or str(time)))
            self.asked = True

    def read_input(self, line: Line, body: Body, time: float) -> None:
        self.last_input = max(self.last_input, time)
        sender = "summary" if line.is_compact_summary else "user"
        texts = []
        for block in body.blocks():
            if block.type != "tool_result":
                texts.append(block.text)
                continue
            sender = "tool"
            if call := self.tool_calls.pop(block.tool_use_id, None):
                self.read_result(call, line, block)
            else:
                self.early_results[block.tool_use_id or ""] = line, block
                self.read_subagent(Block(), line)  # its call may be on a line that is lost
        if sender != "tool":
            self.read_question(line, body, time)
        if not line.is_compact_summary:
            if type(body.content) is str:
                self.carry(self.author(line, body.content), len(body.content.encode()))
            for text in texts:
                self.carry(self.author(line, opening_of(text)), len(text))
        self.add_text(line, body, time, sender)

    def read_result(self, call: Block, line: Line, result: Block) -> None:
        tool = self.called[call.id] = call.name or "unknown"
        self.carry(tool, len(result.content))
        is_wait = tool in WAITS or (tool == "Bash" and ONLY_SLEEPS.match(call.input))
        if not is_wait or FINISHED.search(result.content, 0, OPENING_CHARACTERS):
            self.only_waits = False
        if tool in STARTS_SUBAGENT:
            self.read_subagent(call, line)

    def read_subagent(self, call: Block, line: Line) -> None:
        ran = value_of(line.tool_use_result)
        asked = value_of(call.input)
        agent = ran.get("agentId") if isinstance(ran, dict) else None
        if isinstance(agent, str):
            kind = ran.get("agentType") or (isinstance(asked, dict) and asked.get("subagent_type"))
            self.log.subagents[agent] = str(kind) if kind else self.log.subagents.get(agent)
            self.log.subagent_times.setdefault(agent, self.last_input)

    def find_rewind(self, line: Line) -> None:
        """After a rewind or an edit, the user's line has a parent before the latest response."""
        is_repeat = line.uuid in self.follows
        follows = self.position
        if line.parent_uuid:
            follows = self.follows.setdefault(line.parent_uuid, self.position)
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

    def read_usage(self, line: Line, body: Body, time: float, counts: Counts) -> None:
        """Open a response, or add to the latest."""
        key = body.id or line.request_id or line.uuid or str(time)
        response = self.response
        if response is None or not self.continues_response(response, line, key, counts):
            response = self.open_response(line, body, key, time, counts)
        elif counts != self.counts and counts.usage().total >= response.request.total_tokens:
            response.request.set_usage(counts.usage())  # early lines can hold too small a usage
            self.read_counts(response, counts)
        if body.diagnostics and (reason := body.diagnostics.get("cache_miss_reason")):
            _note_servers_reason(response.request, str(reason.get("type") or "unavailable"))
        if body.context_management and body.context_management.get("applied_edits"):
            response.events.append("microcompact")
            response.request.prefix_kept = False
        if line.uuid is None or line.uuid not in self.follows:  # a line can be written twice
            self.written += body.blocks()
        self.is_finished |= bool(body.stop_reason)
        self.follows[line.uuid] = self.position

    def read_answer(self, line: Line, body: Body, time: float) -> None:
        before = self.response
        if body.usage:
            self.read_usage(line, body, time, body.usage)
        for block in body.blocks():
            if block.id in self.early_results:
                self.read_result(block, *self.early_results.pop(block.id))
            elif block.type == "tool_use":
                self.tool_calls[block.id] = block
            if block.name in TOOL_EVENTS:
                self.events.append(TOOL_EVENTS[block.name])
        self.add_text(line, body, time, "ai", opens_message=self.response is not before)

    def close_response(self) -> None:
        """Some versions log a reply with the output count that it began with.

        The rest is then estimated from its text.
        """
        written = self.written
        is_finished = self.is_finished
        self.written = []
        self.is_finished = False
        if self.response and not self.response.calls:
            request = self.response.request
            counted = request.output_tokens or 0
            if counted <= FIRST_COUNT or not is_finished:
                stored = sum(map(output_tokens, written))
                request.unlogged_output_tokens = stored - counted if stored > 2 * counted else 0

    def new_request(self, line: Line, body: Body, key: str, time: float, counts: Counts) -> Request:
        # A response is logged block by block, as each is finished. It was asked for at the time of
        # the line before it.
        last_response = self.response.logged if self.response else 0
        sent_at = self.last_input if last_response < self.last_input < time else time
        request = Request(sent_at, body.model, *counts.usage(), version=self.version)
        request.request_id = line.request_id or body.id
        request.effort = None if line.effort is None else str(line.effort)
        if self.log.gateway is None:
            request.gateway = key.startswith(OTHER_APIS) or _is_foreign(body.model)
        else:
            request.gateway = self.log.gateway
        if self.carried:
            request.set_carried(self.carried)
            request.polling = bool(request.tools) and self.only_waits and not self.asked
        return request

    def open_response(
        self, line: Line, body: Body, key: str, time: float, counts: Counts
    ) -> Response:
        self.close_response()
        if key in self.ids:
            self.log.reused_ids.add(key)
        self.ids.add(key)
        response = Response(key, time, self.new_request(line, body, key, time, counts), self.events)
        response.attached = self.attached
        response.declared = self.declared
        response.commands = self.commands
        # A second window on the session can write a stray branch, which this does not answer.
        if self.follows.get(line.parent_uuid) == self.rewound_to:
            response.rewound_to = self.rewound_to
        self.read_counts(response, counts)
        if type(line.request_ref) is str and line.request_ref in self.records.requests:
            self.read_record(response, line.request_ref)
        self.response = response
        self.request_id = line.request_id
        self.position = len(self.entries)
        self.entries.append(response)
        self.start_step()
        return response

    def read_counts(self, response: Response, counts: Counts) -> None:
        self.counts = counts
        request = response.request
        request.speed = counts.speed
        request.service_tier = counts.service_tier
        request.region = None if counts.inference_geo in NO_REGION else counts.inference_geo
        thought = (counts.output_tokens_details or {}).get("thinking_tokens")
        if type(thought) is int:
            request.reasoning_tokens = thought
        calls = counts.iterations
        if calls and (len(calls) > 1 or calls[0].type != "message"):
            response.calls = calls

    def read_record(self, response: Response, name: str) -> None:
        """A request's own record says when it was sent, with which tools, and what had changed."""
        record = self.records.requests[name]
        if record.timestamp:
            response.request.time = record.timestamp.timestamp() * 1000
        sent = Sent(record, response.request)
        self.recorded[len(self.entries)] = sent
        follows = self.position if response.rewound_to is None else response.rewound_to
        if before := self.recorded.get(follows):
            self.records.explain(before, sent, self.summarised)
            if not record.base and not self.summarised:  # a new process lists all of its messages
                response.events.append("resume")
        if record.shape_hash != self.listed:
            self.listed = record.shape_hash
            response.declared |= self.records.declared(record)

    def add_text(
        self, line: Line, body: Body, time: float, sender: str, opens_message: bool = True
    ) -> None:
        def kind(opening: str) -> str:
            if sender == "ai":
                return "reply"
            if sender == "summary":
                return "summary"
            return "notice" if self.author(line, opening) else "user"

        keep = self.history.text
        blocks = body.blocks()
        if self.history.usage_only:
            pieces = [piece for one in blocks if (piece := tool_piece(one, line.cwd))]
        elif isinstance(body.content, list):
            read = (piece_of(one, kind(opening_of(one.text)), keep, line.cwd) for one in blocks)
            pieces = [piece for piece in read if piece]
        else:
            text = body.content or ""
            pieces = [Piece(kind(text), measure(text, keep))]
        if pieces or not self.history.usage_only:
            self.entries.append(Text(line.uuid, time, sender, opens_message, pieces))
