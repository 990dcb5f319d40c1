"""What `acb study` prints."""

from collections.abc import Sequence
from pathlib import Path

from acb.present.labels import SKIPPED
from acb.present.text import Block, Bullets, Text
from acb.present.text.claims import StudyFindings
from acb.present.text.clauses import sentences
from acb.present.text.notes import PASSED_OVER, file_notes
from acb.studies import Study, left_out
from acb.words import literal, say


def study_blocks(
    people: Study, found: StudyFindings, real_names: dict[str, str], files: Sequence[Path]
) -> list[Block]:
    """The findings, what was left out, and where the files are. It is for the user's own screen."""
    lang = people.settings.lang
    size = say(
        "{accounts:,} {accounts:account/accounts} and {requests:,} {requests:request/requests}. "
        "The pooled intervals take accounts as the unit.",
        lang,
        accounts=len(people),
        requests=sum(account.requests.calls.fillna(1).sum() for account in people.values()),
    )
    claims = zip(found.table.claim, found.lines(), strict=True)
    blocks: list[Block] = [Text(size), Bullets([f"({claim}) {line}" for claim, line in claims])]
    blocks += [Text(note) for note in _reading_notes(people)]
    blocks += [Text(left_out(literal(name), why, lang)) for name, why in people.unread.items()]
    if real_names:
        key = [f"{neutral} = {literal(name)}" for neutral, name in real_names.items()]
        blocks += [Text(say("In the files, the accounts have these names:", lang)), Bullets(key)]
    wrote = say(
        "Wrote the tables and {count} {count:figure/figures} in {folder}.",
        lang,
        count=sum(file.suffix == ".png" for file in files),
        folder=literal(files[0].parent),
    )
    return [*blocks, Text(wrote)]


def _reading_notes(people: Study) -> list[str]:
    """What was left out of an account, or corrected in it."""
    notes = []
    for name, account in people.items():
        said = [account.say(SKIPPED[kind], count=count) for kind, count in account.skipped.items()]
        if account.files.passed_over.isin(list(PASSED_OVER)).any():
            said += file_notes(account, private=True)
        if said:
            notes.append(f"{literal(name)}: {sentences(account, *said)}")
    return notes
