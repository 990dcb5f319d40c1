"""The line that broke the cache, from Operit's log. It is for the screen alone, never a file."""

import pandas as pd

from acb.answer import Answer
from acb.prefix import log_words
from acb.prefix.log_changes import Change, Changes, changes_in
from acb.prefix.operit_log import find_log
from acb.present.text import Block, Bullets, Text
from acb.skills import InputError
from acb.words import phrase

# A clock at the very top of a card leaves nothing to read, as if caching were off.
CHANGED_PREFIX = ("prefix_changed", "caching_off")
SAME_REQUEST = pd.Timedelta(seconds=30)
NO_LOG = phrase(
    "The app's log would show a line that changes, but it cannot be read from here. Send two "
    "messages in that chat a minute apart, tap Menu > Toolbox > Log Viewer > Save logs to file, "
    "and ask again."
)


def _conversation(answer: Answer, change: Change) -> pd.Series | None:
    """By the id that the log gives, else the only one with requests at both of a step's times."""
    if change.chat.turn:
        ids = {change.chat.turn.chat_id}
    else:
        rows = answer.whole().requests.dropna(subset="conversation_id")
        first, second = (
            set(rows.conversation_id[(rows.time - body.time.astimezone()).abs() < SAME_REQUEST])
            for body in (change.steps[0].first, change.steps[0].second)
        )
        ids = first & second
    chats = answer.whole().conversations
    found = chats[chats.conversation_id.isin(ids)]
    return found.iloc[0] if len(found) == 1 else None


def _fact(chat: pd.Series | None, name: str) -> str | None:
    value = None if chat is None else chat.get(name)
    return value if isinstance(value, str) else None


def _moves_the_start(change: Change) -> bool:
    """An edited message or a switch of model is another cause, which the history itself shows."""
    step = change.last
    return step.found.cause == "timestamp" or step.part not in ("", "messages")


def _quote(answer: Answer, change: Change, chat: pd.Series | None) -> list[Block]:
    lang = answer.settings.lang
    where = answer.say(
        "The app's log shows what changed in {chat} ({count:,} of {pairs:,} requests, last at "
        "{time:%m-%d %H:%M}):",
        chat=log_words.chat_name(change, lang, _fact(chat, "title")),
        count=len(change.steps),
        pairs=len(change.chat.bodies) - 1,
        time=change.last.second.time,
    )
    mend = log_words.mend(change, lang, _fact(chat, "card"))
    return [Text(where), Bullets([*log_words.quoted(change.last, lang), mend])]


def _limits(answer: Answer, found: Changes) -> Text:
    lang = answer.settings.lang
    return Text("\n".join([*log_words.left_out(found, lang), answer.say(log_words.LIMITS)]))


def broken_line(answer: Answer, one_chat: bool = False) -> list[Block]:
    """What the app's log shows of a changed prefix, if the history has one.

    With `one_chat`, the answer is about one conversation, and no other's line is quoted.
    """
    causes = answer.diagnosis.cause
    if "operit" not in answer.verdicts or not causes.isin([*CHANGED_PREFIX, "unexplained"]).any():
        return []
    # Where little is lost, the user is not sent for a log.
    matters = causes.isin(CHANGED_PREFIX).any() and answer.verdicts["operit"].verdict != "fine"
    try:
        found = changes_in(log) if (log := find_log()) else None
    except (InputError, OSError):  # the app may delete it at any moment
        found = None
    if found is None:
        return [Text(answer.say(NO_LOG))] if matters else []
    for change in filter(_moves_the_start, found.changes):
        chat = _conversation(answer, change)
        if not one_chat or _fact(chat, "conversation_id") in set(answer.requests.conversation_id):
            return [*_quote(answer, change, chat), _limits(answer, found)]
    nothing = answer.say(
        "The app's log shows no line that changed. Requests compared: {pairs:,}.",
        pairs=len(found.steps),
    )
    return [Text(nothing), _limits(answer, found)] if matters else []
