"""Claude Code's session logs. Resumed and forked sessions repeat earlier lines, and each is counted
once."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from acb.readers.claude_code.lines import SIDE_CALLS, START, read_log
from acb.readers.claude_code.shapes import Chain, Log, Response, Summary, Text, Turn
from acb.readers.finding.workers import read_each
from acb.readers.history import Compaction, Conversation, History, Request, Skip, ToolOffered

SUMMARISER = "acompact-"  # how the id starts of the subagent that writes a summary
SIDE_CALLS_FILE = f"subagents/{SIDE_CALLS}/calls.jsonl.record"
PURPOSES = {
    "message": "chat",
    "fallback_message": "chat",
    "advisor_message": "other",
    "compaction": "summary",
}
UNSEEN_SHARE = 0.01  # a smaller gap to Claude Code's own total is not worth a note
COUNTED_TWICE = (
    (True, False),
    (False, True),
    (True, True),
)  # whether input_tokens holds the reads, and the writes
CACHE_BLOCK = 256  # a read can stop this far short of the prompt before it
SURE_READS = 3
NEARLY_ALL, LONG_PROMPT = (
    0.9,
    100_000,
)  # more than a new chat reads of its first prompt, and than that holds


@cache
def _shared(*names: str | None) -> tuple[str | None, ...]:
    """One copy of the names that every row repeats."""
    return names


class Merger:
    """Adds the chains of all logs to one history."""

    def __init__(self, history: History, logs: Sequence[Log]) -> None:
        self.history, self.reused_ids = history, _reused_ids(logs)
        self.requests: dict[object, Request] = {}  # the last chat request of each response
        self.seen: set[str | None] = set()  # lines, by uuid
        self.ends: dict[
            str, Request | None
        ] = {}  # where each log's chat stood, by the uuid of its last line
        self.folders: dict[str, str | None] = {}  # by session
        self.types = {agent: kind for log in logs for agent, kind in log.subagents.items() if kind}
        self.behind_gateway = {log.session for log in logs if log.gateway}

    def key(self, response: Response) -> object:
        reused = response.id in self.reused_ids
        return (
            (response.id, response.logged, response.request.prompt_tokens)
            if reused
            else response.id
        )

    def is_new(self, uuid: str | None) -> bool:
        new = uuid is None or uuid not in self.seen
        self.seen.add(uuid)
        return new

    def add_chain(self, log: Log, chain: Chain) -> None:
        # Only a session's main log names its route.
        if chain.agent and log.gateway is None and log.session in self.behind_gateway:
            for response in _responses(chain):
                response.request.gateway = True
        if chain.agent and chain.agent.startswith((SUMMARISER, SIDE_CALLS)):
            self.add_side_calls(log, chain)
        else:
            self.add_chat(log, chain)

    def add_chat(self, log: Log, chain: Chain) -> None:
        chat = self.conversation(log, chain.agent)
        is_continued = bool(log.goes_on_from) and not chain.agent and not chat.opened
        if is_continued and (before := self.ends.get(log.goes_on_from or "")):
            chat.continues(before, "resume")
        for entry in chain.entries:
            if type(entry) is Response:
                self.add_response(chat, entry, log, chain)
            elif type(entry) is Turn:
                chat.turn_id = entry.id
            elif type(entry) is Text and self.is_new(entry.uuid):
                _add_text(chat, entry)
            elif type(entry) is Summary and self.is_new(entry.uuid):
                chat.compaction(
                    entry.time, trigger=entry.trigger, tokens_before=entry.tokens_before
                )
            elif type(entry) is Summary:
                chat.summary = chat.summary or Compaction(chat.id, entry.time, "completed")
        if is_continued and (first := _responses(chain)[0].request).first and _holds_history(first):
            first.events = "resume"
        if log.last_line and not chain.agent:
            self.ends[log.last_line] = chat.previous

    def conversation(self, log: Log, agent: str | None) -> Conversation:
        chat = self.history.conversation(agent or log.session)
        folder = self.folders.setdefault(log.session, log.folder)
        chat.facts |= {"subagent": bool(agent), "session_id": log.session, "folder": folder}
        chat.facts.setdefault("log", Path(os.fsdecode(log.path)))
        if agent:
            chat.facts["subagent_type"] = self.types.get(agent)
        elif title := log.custom_title or log.ai_title:
            chat.facts["title"] = title
        return chat

    def add_side_calls(self, log: Log, chain: Chain) -> None:
        for response in _responses(chain):
            if self.key(response) not in self.requests:
                request = response.request
                request.purpose = request.purpose if chain.agent == SIDE_CALLS else "summary"
                request.set_carried({})
                self.requests[self.key(response)] = _add(
                    self.conversation(log, request.for_conversation), response
                )

    def add_response(self, chat: Conversation, response: Response, log: Log, chain: Chain) -> None:
        key = self.key(response)
        if known := self.requests.get(key):
            self.repeat(chat, response, known, forked=log.forked or bool(chain.agent))
            return
        if response.rewound_to is not None:
            # Back at the start, the first request is the one with nearly the same prompt.
            earlier = (
                e
                for e in chain.entries[max(response.rewound_to, START + 1) :]
                if type(e) is Response
            )
            chat.rolls_back(self.requests.get(self.key(next(earlier))))
        chat.events.update(response.events)
        if response.tools_offered:
            self.history.tools_offered += [
                ToolOffered(chat.id, chat.step, *tool) for tool in response.tools_offered.items()
            ]
        self.requests[key] = _add(chat, response)

    def repeat(self, chat: Conversation, response: Response, known: Request, forked: bool) -> None:
        """A response that another log has counted. That one may have been copied before the
        response was whole."""
        copy = response.request
        fuller = (copy.total_tokens, copy.unlogged_output_tokens) > (
            known.total_tokens,
            known.unlogged_output_tokens,
        )
        if fuller and not response.calls:
            known.set_usage(copy.usage)
            known.unlogged_output_tokens = copy.unlogged_output_tokens
        owner = self.history.conversations[known.conversation_id or chat.id]
        if owner is chat:
            chat.continues(known)
        else:
            chat.continues(known, "fork" if forked or owner.previous is not known else "resume")


def _holds_history(first: Request) -> bool:
    """A log can also name a line that it lacks because that line was lost."""
    return (
        first.prompt_tokens > LONG_PROMPT
        or (first.cached_tokens or 0) > NEARLY_ALL * first.prompt_tokens
    )


def _add(chat: Conversation, response: Response) -> Request:
    """Add a response's requests, and return the one from which the chat goes on."""
    row = response.request
    row.model, row.version, row.effort, row.speed, row.service_tier, row.region, row.tools = (
        _shared(  # type: ignore[assignment]
            row.model, row.version, row.effort, row.speed, row.service_tier, row.region, row.tools
        )
    )
    if not response.calls:
        return chat.add(row)
    # The top level sums the chat's calls, so it is no prompt's size, and it leaves the other calls
    # out.
    calls = [(PURPOSES[call.type], call) for call in response.calls if call.type in PURPOSES]
    last = row if any(purpose == "chat" for purpose, _ in calls) else chat.add(row)
    again = replace(
        row, reasoning_tokens=None, stated_cause=None, stated_change=None, stated_detail=None
    )
    again.set_carried({})
    first = replace(row, reasoning_tokens=None)
    for purpose, call in calls:
        if call.type == "fallback_message":
            chat.events.add("fallback")
        if purpose == "chat":
            last, first = replace(first, model=call.model or row.model), again
            last.set_usage(call.usage())
            chat.add(last)
        else:
            chat.request(
                row.time,
                call.model or row.model,
                call.usage(),
                purpose,
                version=row.version,
                gateway=row.gateway,
            )
        if purpose == "summary":
            chat.compaction(row.time, trigger="auto", tokens_before=call.usage().prompt)
    return last


def _add_text(chat: Conversation, text: Text) -> None:
    if text.opens_message:
        chat.message(text.time, text.sender)
    for piece in text.pieces:
        if piece.kind == "tool_call":
            chat.tool_call(piece.call_id, piece.tool, piece.size)
        elif piece.kind == "tool_result":
            chat.tool_result(piece.call_id, piece.size, piece.failed)
        else:
            chat.part(piece.kind, piece.size)


def _responses(chain: Chain) -> list[Response]:
    return [entry for entry in chain.entries if type(entry) is Response]


def _first_time(entries: Iterable[object]) -> float:
    return next((entry.logged for entry in entries if type(entry) is Response), 0)


def _originals_first(found: tuple[Log, Chain]) -> tuple[Any, ...]:
    """Main chats come before the side questions that replay them, and a subagent's own log before
    its progress lines.

    Of two logs that start alike, the original is the one that is not marked as a copy, or else that
    ends first.
    """
    log, chain = found
    began, ended = _first_time(chain.entries), _first_time(reversed(chain.entries))
    is_copy = log.forked or log.copied
    return (
        chain.in_progress_lines,
        bool(chain.agent),
        began,
        is_copy,
        ended,
        log.session,
        chain.agent or "",
    )


def _held(chain: Chain) -> set[tuple[str, float, int]]:
    return {
        (response.id, response.logged, response.request.total_tokens)
        for response in _responses(chain)
    }


def _without_early_copies(logs: Iterable[Log]) -> list[tuple[Log, Chain]]:
    """Each chain with its log. A log that was copied while it still grew adds nothing to the later
    copy."""
    copies = defaultdict(list)
    for log in logs:
        for chain in log.chains:
            if chain.entries:
                copies[log.session, chain.agent, chain.in_progress_lines].append((log, chain))
    kept = []
    for found in copies.values():
        fullest, *others = sorted(found, key=lambda pair: len(pair[1].entries), reverse=True)
        kept += [fullest, *(pair for pair in others if not _held(pair[1]) <= _held(fullest[1]))]
    return kept


def _reused_ids(logs: Iterable[Log]) -> set[str]:
    """The ids that stand for several responses: within one log, or with different times and prompts
    in two."""
    reused: set[str] = set()
    firsts: dict[str, Response] = {}
    for log in logs:
        reused |= log.reused_ids
        for chain in log.chains:
            for response in _responses(chain) if not chain.agent else ():
                first = firsts.setdefault(response.id, response)
                if (
                    first.logged != response.logged
                    and first.request.prompt_tokens != response.request.prompt_tokens
                ):
                    reused.add(response.id)
    return reused


def _note_what_is_absent(
    logs: Sequence[Log], chains: Sequence[tuple[Log, Chain]], history: History
) -> None:
    """Count the subagents that left no log, and the tokens that only Claude Code's own total
    shows."""
    logged = {chain.agent for _, chain in chains}
    absent: dict[str, Skip] = {}
    for (
        log,
        chain,
    ) in chains:  # a copy of a log names its subagents again, so the original comes first
        for agent in log.subagent_times.keys() - logged:
            absent.setdefault(
                agent,
                Skip(chain.agent or log.session, log.subagent_times[agent], "absent_subagents", 1),
            )
    history.skips += absent.values()
    # A copy's total may hold calls of the session that it was copied from.
    totals = {
        log.session: log.own_total
        for log in sorted(logs, key=lambda log: log.own_total)
        if log.own_total
    }
    totals |= {log.session: 0 for log in logs if log.forked or log.copied}
    seen: dict[str, dict[tuple[str, float], int]] = defaultdict(dict)
    for log, chain in chains:
        for response in _responses(chain) if totals.get(log.session) else ():
            prompts = sum(call.usage().prompt for call in response.calls or ())
            seen[log.session][response.id, response.logged] = max(
                prompts, response.request.prompt_tokens
            )
    for session, prompts_seen in seen.items():
        if (gap := totals[session] - sum(prompts_seen.values())) > UNSEEN_SHARE * totals[session]:
            ended = max(time for _, time in prompts_seen)
            history.skips.append(Skip(session, ended, "unlogged_tokens", gap))


def _twice(request: Request, reads: bool, writes: bool) -> int:
    """The tokens that the prompt counts twice, if `input_tokens` holds the reads or the writes as
    well."""
    return (request.cached_tokens or 0) * reads + (request.cache_write_tokens or 0) * writes


def _is_possible(requests: Sequence[Request], way: tuple[bool, bool]) -> bool:
    return all(_twice(row, *way) <= row.prompt_tokens - _twice(row, True, True) for row in requests)


def _telling_reads(requests: Sequence[Request], way: tuple[bool, bool]) -> int:
    """How many different reads are the size of the prompt before them only once that prompt is
    corrected."""
    reads = set()
    for before, row in pairwise(row for row in requests if row.purpose == "chat"):
        twice, reach = _twice(before, *way), CACHE_BLOCK + (before.output_tokens or 0)
        beyond = (row.cached_tokens or 0) - (before.prompt_tokens - twice)
        if row.previous_seq == before.seq and twice > 2 * reach and -CACHE_BLOCK <= beyond <= reach:
            reads.add(row.cached_tokens)
    return len(reads)


def _may_share_the_fault(requests: Sequence[Request], ways: Iterable[tuple[bool, bool]]) -> bool:
    """For a session with no telling read. A read that is the size of the prompt before it, as
    logged, clears it."""
    pairs = pairwise(row for row in requests if row.purpose == "chat")
    is_cleared = any(
        row.previous_seq == before.seq
        and _twice(before, True, True) > 2 * CACHE_BLOCK
        and abs((row.cached_tokens or 0) - before.prompt_tokens) <= CACHE_BLOCK
        for before, row in pairs
    )
    return not is_cleared and any(_twice(row, *way) for way in ways for row in requests)


def _correct_double_counts(history: History) -> None:
    """Some gateways count the cached or the written tokens in `input_tokens` too. Anthropic never
    does.

    The log does not name the gateway, so a session is corrected only where its own reads show the
    fault. One such read is enough once a longer session on the same model has proved it.
    """
    sessions = {name: chat.facts["session_id"] for name, chat in history.conversations.items()}
    groups = defaultdict(list)
    for row in history.requests:
        groups[row.model, sessions[row.conversation_id or ""]].append(row)
    votes = {
        group: Counter(
            {way: _telling_reads(rows, way) for way in COUNTED_TWICE if _is_possible(rows, way)}
        )
        for group, rows in groups.items()
    }
    proved = {
        (group[0], way)
        for group in votes
        for way, count in votes[group].most_common(1)
        if count >= SURE_READS
    }
    for (model, session), rows in groups.items():
        suspected = {
            way: count
            for way, count in votes[model, session].most_common()
            if (model, way) in proved
        }
        if way := next((way for way, count in suspected.items() if count), None):
            for row in rows:
                if _twice(row, *way):
                    history.skip(row, "counted_twice")
                row.prompt_tokens, row.gateway = row.prompt_tokens - _twice(row, *way), True
        elif any(votes[model, session].values()) or _may_share_the_fault(rows, suspected):
            for row in rows:
                history.skip(row, "maybe_counted_twice")


def read(files: Sequence[Path], history: History) -> None:
    beside = (
        path.with_suffix("") / SIDE_CALLS_FILE
        for path in files
        if not path.name.startswith("agent-")
    )
    logs = read_each(
        read_log, Log, list(dict.fromkeys([*files, *filter(os.path.isfile, beside)])), history
    )
    merger, chains = (
        Merger(history, logs),
        sorted(_without_early_copies(logs), key=_originals_first),
    )
    _note_what_is_absent(logs, chains, history)
    history.limits += [limit for log in logs for limit in log.limits]
    for log, chain in chains:
        merger.add_chain(log, chain)
        chain.entries.clear()  # to free them as the history grows
    _correct_double_counts(history)
