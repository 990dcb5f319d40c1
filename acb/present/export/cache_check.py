"""What the cache_check Skill shows: the answer with its picture and page, one conversation, or a
card's faults.

The Skill's script runs this module in its private environment, with the arguments of `reply` as
JSON.
"""

import gc
import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acb.answer import Answer
from acb.places import FAULTY_SAMPLE
from acb.present.text import Block, Bullets, Text
from acb.present.text.terminal import as_text
from acb.skills import InputError, prepare_console, unreadable
from acb.skills.operit import find_source, source_line, use_time_zone
from acb.words import literal, problem, say

if TYPE_CHECKING:
    from acb.account import Account

LINES = 47  # two screens, with the script's last line
LONGEST = 5900  # characters, which Operit returns whole
REFUSED = 3  # the script tells this from a crash
FINDS, AROUND = 10, 30  # a card's lines to show, and the characters on each side of a find
LINE_BREAK = re.compile(r'\\n|"\s*:\s*"|"\s*[,}\]]')  # within a line of JSON
Groups = list[list[Block]]  # the most needed first


def fitted(groups: Groups, ending: str, columns: int) -> str:
    """The first group, each later one for which two screens have room, and then `ending`."""
    text = as_text(groups[0], columns)[: LONGEST - len(ending)]
    for group in filter(None, groups[1:]):
        longer = f"{text}\n\n{as_text(group, columns)}"
        text = longer if f"{longer}\n\n{ending}".count("\n") < LINES else text
    return f"{text}\n\n{ending}".rstrip()


def _card(card: str, lang: str) -> Groups:
    """Each find within its own words, since the app's editor shows no line numbers."""
    from acb.prefix.lint import lint
    from acb.prefix.saved import read_prompt

    finds, lines, shown = (
        lint(text := read_prompt(card), lang=lang),
        text.split("\n"),
        dict[str, str](),
    )
    for find in finds:
        line, at = lines[find.line - 1], find.column - 1
        words = (
            LINE_BREAK.split(line[max(0, at - AROUND) : at])[-1]
            + LINE_BREAK.split(line[at : at + 2 * AROUND])[0]
        )
        shown.setdefault(
            words,
            say(
                "Line {line}, {kind}: {words}",
                lang,
                line=find.line,
                kind=finds.kind(find),
                words=literal(words),
            ),
        )
    more = [
        say("And {count:,} more: mend these, then check again.", lang, count=len(shown) - FINDS)
    ] * (len(shown) > FINDS)
    return [[Bullets([*shown.values()][:FINDS]), Text("\n".join(more + finds.advice()))]]


def _conversation(account: "Account", wanted: str) -> Groups:
    """By its number or short id, else by a word of its title."""
    from acb.present.text import money, why

    chats, word = account.conversations.query("requests > 0"), wanted.strip().removeprefix("#")
    found = chats[(chats.number.astype(str) == word) | (chats.short_id == word)]
    found = (
        found
        if len(found)
        else chats[chats.title.str.contains(word, case=False, regex=False, na=False)]
    )
    if len(found) != 1:
        listed = "".join(
            f"\n#{chat.number} {literal(chat.title, AROUND)}"
            for chat in found.tail(10).itertuples()
        )
        raise problem(
            "Several titles hold {wanted}. Pass one number:{listed}"
            if listed
            else (
                "No conversation has the number or title {wanted}. One that is newer than the "
                "snapshot is not in it."
            ),
            wanted=literal(wanted),
            listed=listed,
        )
    one = Answer.of(account.where(conversation=int(found.number.iloc[0])))
    about = [
        Text("\n".join([*table.rows[0][:2], *table.notes]))
        for table in money.conversation_table(one, 1, private=True)
    ]
    # The small print would repeat the snapshot's line.
    miss = [block for block in why.why_blocks(one, 1) if getattr(block, "style", "") != "note"]
    return [[*about, *miss], [*money.spending_table(one, 4)]]


def _whole(answer: "Answer") -> Groups:
    from acb.present.text import check, did_it_work, money, notes, steps

    fix = [Text(did_it_work.fix_sentence(answer))] if answer.settings.fix_date else []
    first = [*fix, *check.headline(answer, private=True), *notes.warning_blocks(answer, True)]
    step = steps.best_step_blocks(answer, private=True)
    # After a change, its result matters more than the next step.
    groups: Groups = [first, step] if fix else [first + step]
    return [
        *groups,
        [*money.conversation_table(answer, 1, True)],
        [*money.spending_table(answer, 3)],
    ]


def reply(
    columns: int,
    place: str | None = None,
    out: str | None = None,
    lang: str = "en",
    zone: str | None = None,
    sample: bool = False,
    card: str | None = None,
    conversation: str | None = None,
    **given: Any,
) -> str:
    """The text to show. The whole answer also writes the page and the picture. `given` are
    settings."""
    if card is not None:
        return fitted(_card(card, lang), "", columns)
    from acb.answer.sharing import shared
    from acb.present.export.report import replace_report
    from acb.readers import load
    from acb.settings import read_settings

    if zone:
        use_time_zone(zone)
    settings = read_settings().tweak(
        lang=lang, **{name: value for name, value in given.items() if value}
    )
    source = find_source(FAULTY_SAMPLE if sample else Path(place) if place else None)
    account = Answer.of(load(source.path, settings=settings))
    first, *rest = _whole(account) if conversation is None else _conversation(account, conversation)
    groups = [[Text(source_line(source, lang)), *first], *rest]
    if conversation is not None:
        return fitted(groups, "", columns)
    folder = Path(out or "report").expanduser().absolute()
    files = {
        file.suffix: file
        for file in replace_report(shared(account), folder, page=True, picture=True)
    }
    suffixes = {"picture": ".png", "page": ".html", "issue": ".md"}
    # A path stays whole on its line, since the model passes it on.
    ending = "\n".join(
        f"{say(f'phone.{what}', lang)}\n{files[suffix]}" for what, suffix in suffixes.items()
    )
    return fitted(groups, ending, columns)


def main() -> int:
    prepare_console()
    gc.disable()  # as for the acb command
    question = json.loads(sys.argv[1])
    try:
        print(reply(**question))
    except (InputError, OSError) as error:
        refusal = (
            unreadable(error.filename or question.get("place"), error)
            if isinstance(error, OSError)
            else error
        )
        print(
            fitted([[Text(refusal.messages[question.get("lang", "en")])]], "", question["columns"])
        )
        return REFUSED
    return 0


if __name__ == "__main__":
    sys.exit(main())
