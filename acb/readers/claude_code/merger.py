"""Join the chains of all Claude Code logs in one history, with each request once."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from acb.readers.claude_code.shapes import (
    SIDE_CALLS,
    START,
    Chain,
    Log,
    Response,
    Summary,
    Text,
    Turn,
)
from acb.readers.history import Conversation, History
from acb.readers.row_types import Compaction, Request

SUMMARISER = "acompact-"  # how the id starts of the subagent that writes a summary
PURPOSES = {
    "message": "chat",
    "fallback_message": "chat",
    "advisor_message": "other",
    "compaction": "summary",
}
# A new chat's first prompt is smaller than this, and less than this share of it is read.
LONG_PROMPT = 100_000
NEARLY_ALL = 0.9


class Merger:
    """Adds the chains of all logs to one history."""

    def __init__(self, history: History, logs: Sequence[Log]) -> None:
        self.history = history
        self.reused_ids = _reused_ids(logs)
        self.requests: dict[object, Request] = {}  # the last chat request of each response
        self.seen: set[str | None] = set()  # lines, by uuid
        # Where each log's chat stood, by the uuid of its last line.
        self.ends: dict[str, Request | None] = {}
        self.folders: dict[str, str | None] = {}  # by session
        self.types = {agent: kind for log in logs for agent, kind in log.subagents.items() if kind}
        self.behind_gateway = {log.session for log in logs if log.gateway}

    def key(self, response: Response) -> object:
        if response.id in self.reused_ids:
            return response.id, response.logged, response.request.prompt_tokens
        return response.id

    def is_new(self, uuid: str | None) -> bool:
        new = uuid is None or uuid not in self.seen
        self.seen.add(uuid)
        return new

    def add_chain(self, log: Log, chain: Chain) -> None:
        # Only a session's main log names its route.
        if chain.agent and log.gateway is None and log.session in self.behind_gateway:
            for response in chain.responses():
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
        if is_continued:
            request = chain.responses()[0].request
            if request.first and _holds_history(request):
                request.events = "resume"
        if log.last_line and not chain.agent:
            self.ends[log.last_line] = chat.previous

    def conversation(self, log: Log, agent: str | None) -> Conversation:
        chat = self.history.conversation(agent or log.session)
        folder = self.folders.setdefault(log.session, log.folder)
        chat.facts |= {"subagent": bool(agent), "session_id": log.session, "folder": folder}
        chat.facts.setdefault("log", log.path)
        if agent:
            chat.facts["subagent_type"] = self.types.get(agent)
        elif title := log.custom_title or log.ai_title:
            chat.facts["title"] = title
        return chat

    def add_side_calls(self, log: Log, chain: Chain) -> None:
        for response in chain.responses():
            if self.key(response) not in self.requests:
                request = response.request
                if chain.agent != SIDE_CALLS:
                    request.purpose = "summary"
                request.set_carried({})
                served = self.conversation(log, request.for_conversation)
                self.requests[self.key(response)] = _add(served, response)

    def add_response(self, chat: Conversation, response: Response, log: Log, chain: Chain) -> None:
        key = self.key(response)
        if known := self.requests.get(key):
            self.repeat(chat, response, known, forked=log.forked or bool(chain.agent))
            return
        if response.rewound_to is not None:
            # Back at the start, the first request is the one with nearly the same prompt.
            from_there = chain.entries[max(response.rewound_to, START + 1) :]
            earlier = next(entry for entry in from_there if type(entry) is Response)
            chat.rolls_back(self.requests.get(self.key(earlier)))
        chat.events.update(response.events)
        chat.offers.attached += response.attached
        chat.offers.declared |= response.declared
        for command in response.commands:
            chat.uses("skill", command)
        self.requests[key] = _add(chat, response)

    def repeat(self, chat: Conversation, response: Response, known: Request, forked: bool) -> None:
        """Another log has counted this response, but perhaps before the response was whole."""
        copy = response.request
        copy_size = copy.total_tokens, copy.unlogged_output_tokens
        known_size = known.total_tokens, known.unlogged_output_tokens
        if copy_size > known_size and not response.calls:
            known.set_usage(copy.usage)
            known.unlogged_output_tokens = copy.unlogged_output_tokens
        owner = self.history.conversations[known.conversation_id or chat.id]
        if owner is chat:
            chat.continues(known)
        else:
            chat.continues(known, "fork" if forked or owner.previous is not known else "resume")


def _holds_history(first: Request) -> bool:
    """Whether a chat that names a line which we lack was resumed. The line may only be lost."""
    return (
        first.prompt_tokens > LONG_PROMPT
        or (first.cached_tokens or 0) > NEARLY_ALL * first.prompt_tokens
    )


def _reused_ids(logs: Iterable[Log]) -> set[str]:
    """The ids that stand for several responses.

    Such an id comes twice in one log, or in two logs with different times and prompts.
    """
    reused: set[str] = set()
    firsts: dict[str, Response] = {}
    for log in logs:
        reused |= log.reused_ids
        main_chains = [chain for chain in log.chains if not chain.agent]
        for chain in main_chains:
            for response in chain.responses():
                first = firsts.setdefault(response.id, response)
                other_prompt = first.request.prompt_tokens != response.request.prompt_tokens
                if other_prompt and first.logged != response.logged:
                    reused.add(response.id)
    return reused


def _add(chat: Conversation, response: Response) -> Request:
    """Add a response's requests, and return the one from which the chat goes on."""
    row = response.request
    if not response.calls:
        return chat.add(row)
    # The server made several calls. The response's own usage sums those of the chat, so it is no
    # prompt's size, and it leaves the other calls out.
    calls = [(PURPOSES[call.type], call) for call in response.calls if call.type in PURPOSES]
    has_chat_call = any(purpose == "chat" for purpose, _ in calls)
    last = row if has_chat_call else chat.add(row)
    # Only the first call carries anything new, and only it can have a stated cause.
    template = replace(row, reasoning_tokens=None)
    again = replace(template, stated_cause=None, stated_change=None, stated_detail=None)
    again.set_carried({})
    for purpose, call in calls:
        model = call.model or row.model
        usage = call.usage()
        if call.type == "fallback_message":
            chat.events.add("fallback")
        if purpose == "chat":
            last = replace(template, model=model)
            last.set_usage(usage)
            chat.add(last)
            template = again
        else:
            chat.request(row.time, model, usage, purpose, version=row.version, gateway=row.gateway)
        if purpose == "summary":
            chat.compaction(row.time, trigger="auto", tokens_before=usage.prompt)
    return last


def _add_text(chat: Conversation, text: Text) -> None:
    if text.opens_message:
        chat.message(text.time, text.sender)
    for piece in text.pieces:
        if piece.kind == "tool_call":
            chat.tool_call(piece.call_id, piece.tool, piece.size, target=piece.target)
        elif piece.kind == "tool_result":
            chat.tool_result(piece.call_id, piece.size, piece.failed)
        else:
            chat.part(piece.kind, piece.size)
