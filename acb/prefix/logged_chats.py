"""Sort a log's bodies into chats. A body names none, so this goes by what it goes on from."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from acb.prefix.bodies import opening, render, system_text
from acb.prefix.operit_log import Logged, Turn

# A summary call sends the chat's own messages, and then one of these.
ASKS_FOR_SUMMARY = ("请按照要求总结对话内容", "Please summarize the conversation as instructed.")
TOOL_RESULT = re.compile(r"role: tool\b|<tool_result|type: (tool_result|function_call_output)")
SENTENCE_END = re.compile(r"[\n.,;:。，；：]")


class _Sent:
    """What a body has in common with others."""

    def __init__(self, body: Logged) -> None:
        self.request = body.request
        said = [render(one) for one in self.request.messages[len(opening(self.request)) :]]
        self.last = said[-1] if said else ""
        self.length = len(said)
        self.messages = Counter(map(hash, said))
        # A tool round may belong to another chat than the one whose turn has just begun.
        is_round = TOOL_RESULT.search(self.last) or "function_response: " in self.last
        self.turn = None if is_round else body.turn

    @cached_property
    def phrases(self) -> set[str]:
        return set(SENTENCE_END.split(re.sub(r"\d", "", system_text(self.request))))

    def likeness(self, other: "_Sent") -> float:
        """The share of the shorter system prompt that the other has too, numbers aside."""
        shorter = min(len("".join(one.phrases)) for one in (self, other))
        return len("".join(self.phrases & other.phrases)) / shorter if shorter else 1

    def is_same_job(self, other: "_Sent") -> bool:
        """A title's call repeats the chat's first message, under other instructions."""
        return bool(self.request.tools and other.request.tools) or self.likeness(other) >= 0.5


@dataclass
class Chat:
    last: _Sent
    turn: Turn | None = None
    bodies: list[Logged] = field(default_factory=list)

    @property
    def first_words(self) -> str:
        """The user's, in the oldest message that the log has."""
        asked = (one for one in self.bodies[0].request.messages if one.get("role") == "user")
        first = next(asked, {})
        return render(first.get("content") or first.get("parts"))

    def fit(self, sent: _Sent) -> float:
        """How surely the body goes on from this chat's last. 0 if it does not."""
        is_named = self.turn and sent.turn
        if self.turn and sent.turn and self.turn[1:] != sent.turn[1:]:
            return 0
        shared = (self.last.messages & sent.messages).total()
        goes_on = 2 * shared > self.last.length or (
            is_named and (shared > 0 or sent.length > self.last.length)
        )
        if not (goes_on and sent.is_same_job(self.last)):
            return 0
        return 1 + shared + sent.likeness(self.last)


def chats_in(bodies: list[Logged]) -> list[Chat]:
    """Those with two bodies or more. A side call stands alone, and a summary starts a chat anew."""
    chats: list[Chat] = []
    for body in bodies:
        sent = _Sent(body)
        if sent.last.endswith(ASKS_FOR_SUMMARY):
            continue
        fit, number = max(((chat.fit(sent), n) for n, chat in enumerate(chats)), default=(0, 0))
        if not fit:
            chats.append(Chat(sent))
        chat = chats[number if fit else -1]
        chat.last = sent
        chat.turn = sent.turn or chat.turn
        chat.bodies.append(body)
    return [chat for chat in chats if len(chat.bodies) > 1]
