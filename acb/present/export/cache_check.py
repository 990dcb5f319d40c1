"""What the cache_check Skill shows: the answer, one conversation, a card's faults or a share file.

The Skill's script runs this module in its private environment, and passes the arguments of `reply`
as JSON.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from acb.account import Account, description, snapshot_clause
from acb.answer import Answer
from acb.answer.share_content import HOLDS
from acb.answer.sharing import shared
from acb.places import FAULTY_SAMPLE
from acb.prefix.lint import lint
from acb.prefix.saved import read_prompt
from acb.present.export.phone_bill import bill_days, bill_lines, history_source, with_bill
from acb.present.export.share_writer import share as write_share
from acb.present.text import Block, Bullets, Text, check, did_it_work, money, notes, steps, why
from acb.present.text.broken_line import broken_line
from acb.present.text.clauses import listed
from acb.present.text.export_alone import costliest_models, latest_days
from acb.present.text.health import unstable_prefix
from acb.present.text.terminal import as_text
from acb.readers import load
from acb.settings import read_settings
from acb.skills import InputError, prepare_console, unreadable
from acb.skills.operit import source_line, use_time_zone
from acb.words import literal, phrase, problem, say

LINES = 47  # two screens, with the script's last line
LONGEST = 5900  # characters, which Operit returns whole
REFUSED = 3  # the exit status by which the script tells bad input from a crash
FINDS = 10  # of a card's faults are shown
TITLES = 10  # are offered where several match
AROUND = 30  # characters on each side of a find
LINE_BREAK = re.compile(r'\\n|"\s*:\s*"|"\s*[,}\]]')  # within a line of JSON
SHARE_FILE = "acb_numbers.zip"
FILES = {
    ".png": phrase("Picture:"),
    ".html": phrase("The whole report:"),
    ".md": phrase("Text for an issue:"),
}
EDIT_THE_CARD = phrase("In Operit: Menu > Settings > Character Card Editor > ⋮ on the card > Edit.")
GAP = Text("", "gap")
Groups = list[list[Block]]  # the most needed first


def fitted(groups: Groups, ending: str, columns: int) -> str:
    """The first group, each later one for which two screens have room, and then `ending`."""
    text = as_text(groups[0], columns)[: LONGEST - len(ending)]
    for group in filter(None, groups[1:]):
        longer = f"{text}\n\n{as_text(group, columns)}"
        if f"{longer}\n\n{ending}".count("\n") < LINES:
            text = longer
    return f"{text}\n\n{ending}".rstrip()


def _apart(blocks: list[Block]) -> list[Block]:
    """After an empty line, if they say anything."""
    return [GAP, *blocks] if as_text(blocks) else []


def _words_around(line: str, place: int) -> str:
    before = line[max(0, place - AROUND) : place]
    after = line[place : place + 2 * AROUND]
    return LINE_BREAK.split(before)[-1] + LINE_BREAK.split(after)[0]


def _card(card: str, lang: str) -> Groups:
    """Each find among the words around it, since the app's editor shows no line numbers."""
    text = read_prompt(card)
    lines = text.split("\n")
    finds = lint(text, lang=lang)
    by_words: dict[str, str] = {}
    for find in finds:
        words = _words_around(lines[find.line - 1], find.column - 1)
        said = say(
            "Line {line}, {kind}: {words}",
            lang,
            line=find.line,
            kind=finds.kind(find),
            words=literal(words),
        )
        by_words.setdefault(words, said)
    items = list(by_words.values())
    advice = finds.advice()
    if len(items) > FINDS:
        more = len(items) - FINDS
        advice = [
            say("And {count:,} more: mend these, then check again.", lang, count=more),
            *advice,
        ]
    if items:
        advice = [*advice, say(EDIT_THE_CARD, lang)]
    return [[Bullets(items[:FINDS]), Text("\n".join(advice))]]


def _number_of(account: Account, wanted: str) -> int:
    """The conversation with this number or short id, or else with this word in its title."""
    chats = account.conversations.query("requests > 0")
    word = wanted.strip().removeprefix("#")
    found = chats[(chats.number.astype(str) == word) | (chats.short_id == word)]
    if found.empty:
        found = chats[chats.title.str.contains(word, case=False, regex=False, na=False)]
    if found.empty:
        raise problem(
            "No conversation has the number or title {wanted}. One that is newer than the "
            "snapshot is not in it.",
            wanted=literal(wanted),
        )
    if len(found) > 1:
        latest = found.tail(TITLES).itertuples()
        raise problem(
            "Several titles hold {wanted}. Pass one number:{listed}",
            wanted=literal(wanted),
            listed="".join(f"\n#{chat.number} {literal(chat.title, AROUND)}" for chat in latest),
        )
    return int(found.number.iloc[0])


def _conversation(account: Account, wanted: str) -> Groups:
    one = Answer.of(account.where(conversation=_number_of(account, wanted)))
    about = [
        Text("\n".join([*table.rows[0][:2], *table.notes]))
        for table in money.conversation_table(one, 1, private=True)
    ]
    # The small print would repeat the snapshot's line.
    miss = [block for block in why.why_blocks(one, 1) if getattr(block, "style", "") != "note"]
    line = broken_line(one, one_chat=True)
    if line:  # it says where to look, so the general hint would only take room
        miss = [block for block in miss if block != Text(unstable_prefix(one))]
    return [[*about, *miss, *_apart(line)], [*money.spending_table(one, 4)]]


def _headline(answer: Answer) -> list[Block]:
    """Without the snapshot's time, which the first line has."""
    said = snapshot_clause(answer)
    return [
        Text(block.text.replace(said, ""), block.style) if isinstance(block, Text) else block
        for block in check.headline(answer, private=True)
    ]


def _whole(answer: Answer) -> Groups:
    verdict = [*_headline(answer), *notes.warning_blocks(answer, True)]
    step = steps.best_step_blocks(answer, private=True)
    groups: Groups = [verdict + _apart(step)]
    if answer.settings.fix_date:  # after a change, its result matters more than the next step
        groups = [[Text(did_it_work.fix_sentence(answer)), *verdict], step]
    if answer.is_export_alone:
        return [
            *groups,
            latest_days(answer, on_phone=True),
            costliest_models(answer, on_phone=True),
        ]
    return groups


def _with_spending(
    answer: Answer, groups: Groups, ending: str, columns: int, quotes: bool
) -> Groups:
    """Where the money went: a table if there is room, and else one sentence.

    If the answer `quotes` a changed line, the sentence too is shown only where it fits.
    """
    tables = money.spending_table(answer, 3)
    table: list[Block] = [*tables]
    rest: Groups = [bill_days(answer), [*money.conversation_table(answer, 1, True)]]
    if not table or as_text(table, columns) in fitted([*groups, table], ending, columns):
        return [*groups, table, *rest]
    parts = listed(answer, [f"{row[0]} {row[-1]}" for row in tables[0].rows[:2]])
    said: list[Block] = [
        Text(answer.say("{heading}: {parts}.", heading=tables[0].header[0], parts=parts))
    ]
    if quotes:
        return [*groups, said, *rest]
    first, *later = groups
    verdict_ends = [*first, GAP].index(GAP)
    return [first[:verdict_ends] + said + first[verdict_ends:], *later, *rest]


def _write_files(answer: Answer, folder: Path) -> str:
    """Write the picture, the page and the issue text, and say where they are."""
    from acb.present.export.report import replace_report  # only this needs matplotlib

    files = replace_report(shared(answer), folder, page=True, picture=True)
    paths = {file.suffix: str(file) for file in files}
    # A path stays whole on its line, since the model passes it on.
    lines = [f"{answer.say(name)}\n{paths[kind]}" for kind, name in FILES.items() if kind in paths]
    return "\n".join(lines)


def reply(
    columns: int,
    place: str | None = None,
    out: str | None = None,
    lang: str = "en",
    zone: str | None = None,
    sample: bool = False,
    card: str | None = None,
    conversation: str | None = None,
    share: bool = False,
    **given: Any,
) -> str:
    """The text to show. The whole answer also writes its files. `given` are settings."""
    if card is not None:
        return fitted(_card(card, lang), "", columns)
    if zone:
        use_time_zone(zone)
    changes = {name: value for name, value in given.items() if value}
    settings = read_settings().tweak(lang=lang, **changes)
    path = Path(place) if place else None
    source = history_source(FAULTY_SAMPLE if sample else path)
    account, bill_files = load(source.path, settings=settings), ""
    if not (sample or share or conversation):
        account, bill_files = with_bill(account, path)
    answer = Answer.of(account)
    folder = Path(out or "report").expanduser().absolute()
    # An export is no snapshot of the app.
    top: list[Block] = [] if answer.source == "export" else [Text(source_line(source, lang))]
    if share:
        if conversation is not None:
            answer = Answer.of(answer.where(conversation=_number_of(answer, conversation)))
        groups: Groups = [[*top, Text(description(answer)), Text(answer.say(HOLDS))]]
        file = write_share(answer, folder / SHARE_FILE)
        ending = "\n".join([answer.say("The file of numbers, which was sent nowhere:"), str(file)])
    elif conversation is None:
        groups = _whole(answer)
        line = [] if sample else broken_line(answer)
        groups[0] = [*top, *groups[0], *_apart(line), *_apart(bill_lines(answer, bill_files))]
        ending = _write_files(answer, folder)
        if not answer.is_export_alone:
            groups = _with_spending(answer, groups, ending, columns, bool(line))
    else:
        groups = _conversation(answer, conversation)
        groups[0] = top + groups[0]
        ending = ""
    return fitted(groups, ending, columns)


def main() -> int:
    prepare_console()
    question = json.loads(sys.argv[1])
    try:
        print(reply(**question))
        return 0
    except InputError as error:
        refusal = error
    except OSError as error:
        refusal = unreadable(error.filename or question.get("place"), error)
    message = refusal.messages[question.get("lang", "en")]
    print(fitted([[Text(message)]], "", question["columns"]))
    return REFUSED


if __name__ == "__main__":
    sys.exit(main())
