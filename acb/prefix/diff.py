"""Where two consecutive requests first differ, and what that costs."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from acb.prefix import bodies
from acb.prefix.bodies import Request, Section, listed
from acb.prefix.breaks import BILLING_HEADER_REMEDY, KINDS, LATE_SYSTEM_WARNING
from acb.prefix.volatile import WEEKDAY, volatile
from acb.skills import estimate_tokens
from acb.words import phrase, say

EXCERPT = 40  # characters shown on each side of a break
AROUND = 200  # characters searched on each side for a clock or an id
SHORTEST_ID = 8
MOST_BROKEN_OBJECTS = 100  # each failed parse takes time in proportion to the whole text
ID_LABEL = re.compile(r"(?:(?<![A-Za-z])(?i:(?:[ug]u)?id|nonce|cch)|(?<=[a-z])I[Dd])\W{1,4}$")


@dataclass(frozen=True, repr=False)
class Diff:
    """The first break between two requests. `acb.diff` explains each attribute."""

    cause: str
    provider: str
    where: str | None
    before: str | None
    after: str | None
    tokens_lost: int
    remedy: str
    warnings: list[str]
    lang: str

    def __repr__(self) -> str:
        if self.cause == "none":
            return "\n".join([self.remedy, *self.warnings])
        heading = say(
            "Cannot tell whether the prefix holds: the requests differ in {where}."
            if self.cause == "unknown_field"
            else "First difference, in {provider}'s order: {where} ({cause}). "
            "About {tokens_lost:,} tokens after it are lost.",
            self.lang,
            provider=self.provider,
            where=self.where,
            cause=say(KINDS[self.cause].label, self.lang),
            tokens_lost=self.tokens_lost,
        )
        return "\n".join(
            [heading, f"  - {self.before!r}", f"  + {self.after!r}", self.remedy, *self.warnings]
        )


class Pair(NamedTuple):
    """Two consecutive requests by name, and their first difference."""

    first: str
    second: str
    found: Diff

    def __str__(self) -> str:
        return f"{self.first} -> {self.second}\n{self.found}"


def leading(pairs: Sequence[Pair]) -> Pair:
    """A known break, else a field whose effect is not known, else the first pair."""
    return min(
        pairs, key=lambda pair: (pair.found.cause == "none", pair.found.cause == "unknown_field")
    )


class Break(NamedTuple):
    """A difference, before it is put into words."""

    cause: str  # a key of KINDS
    where: str | None = None
    was: Any = None  # the whole section or field
    now: Any = None
    tokens_lost: int = 0
    remedy: str | None = None  # where it is not the cause's usual one

    def worded(self, provider: str, warnings: list[str], lang: str) -> Diff:
        before, after = excerpts(self.was, self.now) if self.where else (None, None)
        return Diff(
            cause=self.cause,
            provider=provider,
            where=self.where,
            before=before,
            after=after,
            tokens_lost=self.tokens_lost,
            remedy=say(self.remedy or KINDS[self.cause].remedy, lang),
            warnings=warnings,
            lang=lang,
        )


def _kind_at(text: str, at: int) -> str | None:
    """Whether the text at this place is a timestamp or a random id."""
    text = text[max(at - AROUND, 0) : at + AROUND]
    at = min(at, AROUND)
    finds = list(volatile(text))
    finds += [("date", found.start(), found[0]) for found in re.finditer(WEEKDAY, text, re.A)]
    kinds = {kind for kind, start, find in finds if start <= at <= start + len(find)}
    if kinds & {"date", "time"}:
        return "timestamp"
    if kinds & {"uuid", "random_id"}:
        return "random_id"
    words = re.finditer(r"[\w-]+", text, re.A)
    word = next((word for word in words if word.start() <= at <= word.end()), None)
    if not word:
        return None
    scrambled = len(word[0]) >= SHORTEST_ID and len(re.findall(r"\d[a-zA-Z]", word[0])) >= 2
    return "random_id" if scrambled or ID_LABEL.search(text, 0, word.start()) else None


def _keys_sorted(text: str) -> list[str]:
    """The text in pieces, with each JSON object in it written one way."""
    decoder = json.JSONDecoder()
    pieces = []
    start = 0
    broken = 0
    for brace in re.finditer(r'\{\s*"', text):
        if brace.start() >= start and broken < MOST_BROKEN_OBJECTS:
            try:
                value, end = decoder.raw_decode(text, brace.start())
            except ValueError:
                broken += 1
                continue
            pieces += [text[start : brace.start()], json.dumps(value, sort_keys=True)]
            start = end
    return [*pieces, text[start:]]


def _cause(old: Sequence[Section], new: Sequence[Section], at: int) -> str:
    """`old` and `new` start at the first section that differs, and `at` is where in it."""
    if old[0].kind == "setting":
        return "settings"
    was, now = old[0].text, new[0].text
    old_pieces = _keys_sorted(was)
    new_pieces = _keys_sorted(now)
    if old_pieces == new_pieces:
        return "key_order"
    kind = _kind_at(was, at)
    changed = kind if kind == _kind_at(now, at) else None
    if old[0].kind == "tools":
        same_tools = sorted(old_pieces) == sorted(new_pieces)
        return "tool_order" if same_tools else changed or "tools_changed"
    if old[0].kind == "system":
        return changed or "text_changed"
    # Later messages that moved up show that some were dropped, or replaced by a summary.
    old_texts = [part.text for part in old]
    new_texts = [part.text for part in new]
    kept = SequenceMatcher(None, old_texts, new_texts).find_longest_match()
    if len(new) < len(old) or kept.a > kept.b:
        return "history_dropped"
    return changed or "history_edited"


def shared_length(old: str, new: str) -> int:
    """The length of the start that two texts share, found by halving, since they can be long."""
    places = range(min(len(old), len(new)))
    return bisect_left(places, True, key=lambda at: old[: at + 1] != new[: at + 1])


def excerpts(was: Any, now: Any, width: int = EXCERPT) -> tuple[str, str]:
    """Two texts or values, around their first difference."""
    old, new = (value if isinstance(value, str) else bodies.as_json(value) for value in (was, now))
    at = shared_length(old, new)
    return old[max(at - width, 0) : at + width], new[max(at - width, 0) : at + width]


def _prompt_break(old: list[Section], new: list[Section], everything: int) -> Break | None:
    for index, (was, now) in enumerate(zip(old, new, strict=False)):
        grew = was.kind == "message" and was is old[-1] and now.text.startswith(was.text)
        if was.text == now.text or grew:
            continue
        at = 0 if was.kind == "setting" else shared_length(was.text, now.text)
        lost = max(everything - bodies.tokens(old[:index]) - estimate_tokens(was.text[:at]), 0)
        found = Break(_cause(old[index:], new[index:], at), was.name, was.text, now.text, lost)
        line_start = was.text.rfind("\n", 0, at) + 1
        if bodies.BILLING_HEADER.match(was.text, line_start):
            return found._replace(cause="random_id", remedy=BILLING_HEADER_REMEDY)
        return found
    return None


def _same_start(first: Request, second: Request) -> bool:
    """Whether both lists of messages start at one point of a conversation, and so can compare."""
    holder = bodies.holder(first)
    if holder != bodies.holder(second) or holder == "conversation":
        return False
    return holder is None or first.fields[holder] == second.fields[holder]


def _conversation(request: Request) -> Any:
    held = request.fields.get("conversation")
    return held.get("id") if isinstance(held, dict) else held


def _first_break(first: Request, second: Request) -> Break | None:
    with_messages = _same_start(first, second)
    old = bodies.sections(first, with_messages=with_messages)
    new = bodies.sections(second, with_messages=with_messages)
    everything = min(bodies.tokens(old), bodies.tokens(new))
    if first.model != second.model:
        return Break("model", "model", str(first.model), str(second.model), everything)
    if first.provider != second.provider:
        # With one model, only the bodies' shapes differ. Lay the second out as the first.
        return _first_break(first, second._replace(provider=first.provider))
    old_field, old_owner = bodies.cache_owner(first)
    new_field, new_owner = bodies.cache_owner(second)
    if old_owner != new_owner:
        return Break("user_id", new_field or old_field, old_owner, new_owner, everything)
    if found := _prompt_break(old, new, everything):
        return found
    if _conversation(first) != _conversation(second):
        return Break(
            "other_conversation", "conversation", _conversation(first), _conversation(second)
        )
    return None


def _doubts(first: Request, second: Request) -> list[Break]:
    """The differences whose effect is not known."""
    old = bodies.unknown_fields(first)
    new = bodies.unknown_fields(second)
    held = bodies.holder(first)
    if held and not bodies.holder(second):  # the history is now sent, and may not be the same
        old[held] = first.fields[held]
    spelled = first.spelled | second.spelled
    return [
        Break("unknown_field", spelled[name], old.get(name), new.get(name))
        for name in old | new
        if old.get(name) != new.get(name)
    ]


def _grew_in_place(first: Request, second: Request) -> bool:
    """Whether text was added inside the last message's last block, as opposed to after it."""
    if not _same_start(first, second) or not 0 < len(first.messages) <= len(second.messages):
        return False
    last = len(first.messages) - 1
    was = listed(first.messages[last].get("content"))
    now = listed(second.messages[last].get("content"))
    old, new = bodies.render(was), bodies.render(now)
    return len(was) == len(now) and old != new and new.startswith(old)


def first_difference(first: Request, second: Request) -> Break:
    """A known break, else a field whose effect is not known, else none."""
    return _first_break(first, second) or next(iter(_doubts(first, second)), Break("none"))


def _marker_warning(request: Request) -> str | None:
    """Claude caches only up to a marker, unless the request asks for automatic ones."""
    is_claude = request.provider == "anthropic" and request.maker in ("anthropic", None)
    if not is_claude or "cache_control" in request.fields:
        return None
    everywhere = [request.system, request.tools, request.messages, request.fields]
    if not bodies.has_cache_markers(everywhere):
        return phrase(
            "Warning: this Claude request has no cache markers (cache_control), "
            "so nothing is cached."
        )
    history = [message for message in request.messages if message.get("role") != "system"]
    if len(history) > 1 and not bodies.has_cache_markers(history):
        return phrase(
            "Warning: no message has a cache marker (cache_control), "
            "so the conversation itself is never cached."
        )
    return None


def _warnings(first: Request, second: Request, found: Break, lang: str) -> Iterator[str]:
    if not _same_start(first, second):
        yield say(
            "Warning: the provider holds this conversation's history ({field}), "
            "so its messages were not compared.",
            lang,
            field=bodies.holder(second) or bodies.holder(first),
        )
    if second.maker in ("anthropic", "openai") and _grew_in_place(first, second):
        yield say(
            "Warning: the last message grew in place. Claude, and GPT from 5.6 on, reuse only "
            "whole blocks or messages, so they miss all of it: add a new message instead.",
            lang,
        )
    if bodies.billing_header(second) not in (None, bodies.billing_header(first)):
        yield say(
            "Note: Claude Code's billing header changed. That is harmless at Anthropic, which "
            "strips it. If a gateway keeps it in the prompt, set CLAUDE_CODE_ATTRIBUTION_HEADER=0.",
            lang,
        )
    later = second.messages[len(bodies.opening(second)) :]
    if any(message.get("role") == "system" for message in later):
        yield say(LATE_SYSTEM_WARNING, lang)
    if warning := _marker_warning(second):
        yield say(warning, lang)
    others = [str(doubt.where) for doubt in _doubts(first, second) if doubt.where != found.where]
    if others:
        yield say(
            "Warning: the requests also differ in {fields}, "
            "whose effect on the cache is not known.",
            lang,
            fields=", ".join(others),
        )


def between(old: Request, new: Request, lang: str) -> Diff:
    found = first_difference(old, new)
    return found.worded(new.provider, list(_warnings(old, new, found, lang)), lang)
