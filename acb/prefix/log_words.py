"""The changes in Operit's log, in words. They quote the prompt, so they are private."""

from dataclasses import dataclass, replace
from pathlib import Path

from acb.prefix.breaks import KINDS
from acb.prefix.diff import Diff, Pair, excerpts, leading
from acb.prefix.log_changes import Change, Changes, Step, changes_in
from acb.prefix.operit_log import LIMIT_MB
from acb.words import literal, phrase, plain, problem, say

NAME = 20  # characters of a chat's or a card's name
AROUND = 24  # characters on each side of a difference
# By `Step.part`.
MENDS = {
    "rules": phrase(
        "It is in the rule file at the root of the chat's workspace, such as AGENTS.md. Take it "
        "out, or keep it the same."
    ),
    "profile": phrase(
        "It is in your user profile. Under Menu > Settings > User Profile Settings, take it out, "
        "or keep it the same."
    ),
    "app": phrase(
        "It is in the part that the app and its plugins write. Under Menu > Packages, keep the "
        "same packages, Skills and plugins on within a chat."
    ),
    "tools": phrase(
        "Under Menu > Packages, keep the same packages, Skills and plugins on within a chat."
    ),
    "messages": phrase(
        "It is in an earlier message. If you did not edit that and use Extra Info Injection, turn "
        "on Menu > Toolbox > Extra Info Injection > Persist injected content."
    ),
}
LEFT_OUT = {
    "cut": phrase(
        "Operit cuts a Claude request short in its log, so {count:,} could not be compared. Try "
        "two short messages in a new chat with the same card."
    ),
    "broken": phrase(
        "Passed over as incomplete or mixed up in the log: {count:,} {count:request/requests}."
    ),
    "older": phrase("The log is large: its first {count:,} MB were not read, only the last {MB}."),
}
LIMITS = phrase(
    "The log starts anew with the app, and has only the number of tools. For a fresh one, send "
    "two messages in that chat a minute apart, then check again without closing the app."
)


def _card_mend(change: Change, card: str | None, lang: str) -> str:
    is_clock = change.last.found.cause in ("timestamp", "random_id")
    return say(
        "Take it out of {card} or its tags: Menu > Settings > Character Card Editor > ⋮ on the "
        "card > Edit. If it comes back, a workflow or plugin writes it."
        if is_clock
        else "Keep {card} and its tags the same within a chat: Menu > Settings > Character Card "
        "Editor > ⋮ on the card > Edit. If you did not change it, a workflow or plugin did.",
        lang,
        card=say("the card “{name}”", lang, name=literal(card, NAME))
        if card
        else say("this chat's card", lang),
    )


def mend(change: Change, lang: str, card: str | None = None) -> str:
    """Where it lies, and what to tap. The log's own word on the card outranks `card`."""
    step = change.last
    if step.part == "card":
        return _card_mend(change, change.chat.turn.card if change.chat.turn else card, lang)
    if step.part in MENDS and step.found.cause not in ("history_dropped", "key_order"):
        return say(MENDS[step.part], lang)
    return say(KINDS[step.found.cause].remedy, lang)


def chat_name(change: Change, lang: str, title: str | None = None) -> str:
    if title:
        return say("the chat “{title}”", lang, title=literal(title, NAME))
    words = literal(change.chat.first_words, NAME)
    return say("the chat that starts with “{words}”", lang, words=words)


def quoted(step: Step, lang: str) -> list[str]:
    """The line as it was, and as it became."""
    if step.part == "tools":
        was, now = (
            "".join(str(tool.get("tools", "")) for tool in body.request.tools) or "0"
            for body in (step.first, step.second)
        )
        return [say("The number of tools went from {was} to {now}.", lang, was=was, now=now)]
    was, now = (
        literal(line) or say("(an empty line)", lang)
        for line in excerpts(step.found.was, step.found.now, AROUND)
    )
    return [say("Before: {line}", lang, line=was), say("After: {line}", lang, line=now)]


def left_out(found: Changes, lang: str) -> list[str]:
    return [
        say(sentence, lang, count=found.left_out[kind], MB=LIMIT_MB)
        for kind, sentence in LEFT_OUT.items()
        if found.left_out[kind]
    ]


@dataclass(frozen=True, repr=False)
class LogDiff(Diff):
    """The last break of the costliest kind, with every pair that was compared."""

    main: Pair
    pairs: list[Pair]
    text: str

    def __repr__(self) -> str:
        return self.text


def _pair(step: Step, lang: str) -> Pair:
    first, second = (f"{body.time:%Y-%m-%d %H:%M:%S}" for body in (step.first, step.second))
    return Pair(first, second, step.found.worded(step.second.request.provider, [], lang))


def _mended(change: Change, lang: str) -> Pair:
    pair = _pair(change.last, lang)
    return pair._replace(found=replace(pair.found, remedy=plain(mend(change, lang))))


def _paragraph(change: Change, lang: str) -> str:
    heading = say(
        "In {chat}, {count:,} of {pairs:,} requests changed in this way. The last:",
        lang,
        chat=chat_name(change, lang),
        count=len(change.steps),
        pairs=len(change.chat.bodies) - 1,
    )
    return f"{plain(heading)}\n{_mended(change, lang)}"


def log_diff(path: Path, lang: str) -> LogDiff:
    found = changes_in(path)
    warnings = [*left_out(found, lang), say(LIMITS, lang)]
    if not found.steps:
        raise problem(
            "{name} holds no two requests of one chat that can be compared. {advice}",
            name=path.name,
            advice=" ".join(warnings),
        )
    total = say(
        "The log holds {bodies:,} requests. {pairs:,} can be compared with the one before in "
        "their chat, and {breaks:,} of those changed the prefix. {alone:,} "
        "{alone:stands/stand} alone: titles, summaries, other side calls, or a chat's only "
        "request.",
        lang,
        bodies=found.bodies,
        pairs=len(found.steps),
        breaks=sum(step.found.cause not in ("none", "unknown_field") for step in found.steps),
        alone=found.alone,
    )
    pairs = [_pair(step, lang) for step in found.steps]
    main = leading([*(_mended(change, lang) for change in found.changes), *pairs])
    paragraphs = [_paragraph(change, lang) for change in found.changes]
    text = "\n\n".join([*paragraphs, "\n".join([total, *warnings])])
    return LogDiff(
        **vars(replace(main.found, warnings=warnings)), main=main, pairs=pairs, text=text
    )
