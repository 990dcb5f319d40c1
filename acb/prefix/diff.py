"""Where two consecutive requests first differ, and what that costs."""

import json
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple

from acb.prefix import bodies
from acb.prefix.bodies import Body, Request, Section, listed
from acb.prefix.lint import WEEKDAY, volatile
from acb.prefix.saved import read_request, speaking
from acb.skills import estimate_tokens
from acb.words import say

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
        named = vars(self) | {"cause": say(f"diff_cause.{self.cause}", self.lang)}
        heading = say(
            "Cannot tell whether the prefix holds: the requests differ in {where}."
            if self.cause == "unknown_field"
            else (
                "First difference, in {provider}'s order: {where} ({cause}). About "
                "{tokens_lost:,} tokens after it are lost."
            ),
            self.lang,
            **named,
        )
        return "\n".join(
            [heading, f"  - {self.before!r}", f"  + {self.after!r}", self.remedy, *self.warnings]
        )


class Break(NamedTuple):
    cause: str
    where: str | None = None
    was: Any = None  # the whole section or field
    now: Any = None
    tokens_lost: int = 0
    remedy: str | None = None  # where it is not the cause's usual one

    def worded(self, provider: str, warnings: list[str], lang: str) -> Diff:
        before, after = excerpts(self.was, self.now) if self.where else (None, None)
        remedy = say(f"diff.{self.remedy or self.cause}", lang)
        return Diff(
            self.cause,
            provider,
            self.where,
            before,
            after,
            self.tokens_lost,
            remedy,
            warnings,
            lang,
        )


def _kind_at(text: str, at: int) -> str | None:
    """Whether the text at this place is a timestamp or a random id."""
    text, at = text[max(at - AROUND, 0) : at + AROUND], min(at, AROUND)
    weekdays = (("date", found.start(), found[0]) for found in re.finditer(WEEKDAY, text, re.A))
    if kinds := {
        kind for kind, start, find in (*volatile(text), *weekdays) if 0 <= at - start <= len(find)
    } - {"template"}:
        return "timestamp" if kinds & {"date", "time"} else "random_id"
    word = next(
        (
            found
            for found in re.finditer(r"[\w-]+", text, re.A)
            if found.start() <= at <= found.end()
        ),
        None,
    )
    if not word:
        return None
    scrambled = len(word[0]) >= SHORTEST_ID and len(re.findall(r"\d[a-zA-Z]", word[0])) >= 2
    return "random_id" if scrambled or ID_LABEL.search(text, 0, word.start()) else None


def _keys_sorted(text: str) -> list[str]:
    """The text in pieces, with each JSON object in it written one way."""
    pieces, decoder, start, broken = [], json.JSONDecoder(), 0, 0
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
    if (pieces := _keys_sorted(was)) == (new_pieces := _keys_sorted(now)):
        return "key_order"
    changed = kind if (kind := _kind_at(was, at)) and kind == _kind_at(now, at) else None
    if old[0].kind == "tools":
        return "tool_order" if sorted(pieces) == sorted(new_pieces) else changed or "tools_changed"
    if old[0].kind == "system":
        return changed or "text_changed"
    # Later messages that moved up show that some were dropped, or replaced by a summary.
    kept = SequenceMatcher(
        None, [part.text for part in old], [part.text for part in new]
    ).find_longest_match()
    if len(new) < len(old) or kept.a > kept.b:
        return "history_dropped"
    return changed or "history_edited"


def _shared_length(old: str, new: str) -> int:
    """How long a start two texts share. Halving is far faster than a loop over their characters."""
    return bisect_left(
        range(min(len(old), len(new))), True, key=lambda at: old[: at + 1] != new[: at + 1]
    )


def excerpts(was: Any, now: Any, width: int = EXCERPT) -> tuple[str, str]:
    """Two texts or values, around their first difference."""
    old, new = (value if isinstance(value, str) else bodies.as_json(value) for value in (was, now))
    at = _shared_length(old, new)
    return old[max(at - width, 0) : at + width], new[max(at - width, 0) : at + width]


def _prompt_break(old: list[Section], new: list[Section], everything: int) -> Break | None:
    for index, (was, now) in enumerate(zip(old, new, strict=False)):
        grew = was.kind == "message" and was is old[-1] and now.text.startswith(was.text)
        if was.text == now.text or grew:
            continue
        at = 0 if was.kind == "setting" else _shared_length(was.text, now.text)
        lost = max(everything - bodies.tokens(old[:index]) - estimate_tokens(was.text[:at]), 0)
        found = Break(_cause(old[index:], new[index:], at), was.name, was.text, now.text, lost)
        in_header = bodies.BILLING_HEADER.match(was.text, was.text.rfind("\n", 0, at) + 1)
        return found._replace(cause="random_id", remedy="billing_header") if in_header else found
    return None


def _same_start(first: Request, second: Request) -> bool:
    """Whether both lists of messages start at the same point of a conversation, and so can be
    compared."""
    holders = [
        (name, request.fields[name]) if (name := bodies.holder(request)) else None
        for request in (first, second)
    ]
    return holders[0] == holders[1] and bodies.holder(second) != "conversation"


def _conversation(request: Request) -> Any:
    held = request.fields.get("conversation")
    return held.get("id") if isinstance(held, dict) else held


def _first_break(first: Request, second: Request) -> Break | None:
    old, new = (
        bodies.sections(request, with_messages=_same_start(first, second))
        for request in (first, second)
    )
    everything = min(bodies.tokens(old), bodies.tokens(new))
    if first.model != second.model:
        return Break("model", "model", str(first.model), str(second.model), everything)
    if (
        first.provider != second.provider
    ):  # only the shape tells, and the second must be laid out as the first
        return _first_break(first, second._replace(provider=first.provider))
    (old_field, old_owner), (new_field, new_owner) = (
        bodies.cache_owner(first),
        bodies.cache_owner(second),
    )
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
    old, new = bodies.unknown_fields(first), bodies.unknown_fields(second)
    if (held := bodies.holder(first)) and not bodies.holder(
        second
    ):  # the history is now sent, but as what?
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
    was, now = (
        listed(request.messages[len(first.messages) - 1].get("content"))
        for request in (first, second)
    )
    old, new = bodies.render(was), bodies.render(now)
    return len(was) == len(now) and old != new and new.startswith(old)


def first_difference(first: Request, second: Request) -> Break:
    """A known break, else a field whose effect is not known, else none."""
    return _first_break(first, second) or next(iter(_doubts(first, second)), Break("none"))


def _warnings(first: Request, second: Request, found: Break, lang: str) -> list[str]:
    later = second.messages[len(bodies.opening(second)) :]
    history = [message for message in second.messages if message.get("role") != "system"]
    is_claude = second.provider == "anthropic" and second.maker in ("anthropic", None)
    needs_markers = is_claude and "cache_control" not in second.fields
    has_markers = bodies.has_cache_markers(
        [second.system, second.tools, second.messages, second.fields]
    )
    others = [str(doubt.where) for doubt in _doubts(first, second) if doubt.where != found.where]
    applies = {
        "held_history": not _same_start(first, second),
        "grew_in_place": second.maker in ("anthropic", "openai") and _grew_in_place(first, second),
        "stripped_header": bodies.billing_header(second)
        not in (None, bodies.billing_header(first)),
        "late_system": any(message.get("role") == "system" for message in later),
        "no_markers": needs_markers and not has_markers,
        "early_markers": needs_markers
        and has_markers
        and len(history) > 1
        and not bodies.has_cache_markers(history),
        "also_differ": bool(others),
    }
    named = {"field": bodies.holder(second) or bodies.holder(first), "fields": ", ".join(others)}
    return [say(f"diff.{name}", lang, **named) for name in applies if applies[name]]


def diff(first: str | Path | Body, second: str | Path | Body, *, lang: str | None = None) -> Diff:
    """Where two consecutive request bodies first differ, in the order in which their provider
    builds the prompt.

    Each is a file, a dict or a string of JSON. `lang` is "en" or "zh"; without it, acb.toml decides. The result has:
    - `cause`: such as "timestamp" or "tools_changed"; "none" if the second only appends or samples otherwise, and
      "unknown_field" if they differ only in a field whose effect on the cache is not known.
    - `where`, `before`, `after`: the field, and a few characters around the difference. None with no break.
    - `tokens_lost`: an estimated floor of the tokens after the break that the second request could have reused.
    - `remedy`, `warnings`: a sentence, and a list of them. `provider`: whose order was used.
    """
    with speaking(lang) as lang:
        old, new = read_request(first), read_request(second)
        found = first_difference(old, new)
        return found.worded(new.provider, _warnings(old, new, found, lang), lang)
