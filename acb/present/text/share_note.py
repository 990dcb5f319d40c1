"""What is said of a share file that has just been written."""

from pathlib import Path

from acb.account import description
from acb.answer import Answer
from acb.answer.share_content import HOLDS
from acb.present.text import Block, Text, notes
from acb.readers.finding.recognising import may_be_history


def share_blocks(answer: Answer, file: Path) -> list[Block]:
    said = [description(answer), answer.say(HOLDS)]
    if part := notes.narrowed_sentence(answer, private=True):
        said.append(
            answer.say(
                "It has a part of the history {part}. A request whose predecessor is left out can "
                "get another cause there.",
                part=part,
            )
        )
    if answer.export:
        said.append(answer.say("The provider's export is not in the file."))
    said.append(answer.say("Nothing was sent. Whoever gets the file can run acb check on it."))
    if not may_be_history(file):
        said.append(answer.say("To be found in a folder, it needs a name such as numbers.zip."))
    said += notes.grave_warnings(answer, private=True)
    return [*map(Text, said), *notes.warning_blocks(answer, private=True)]
