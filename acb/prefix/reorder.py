"""Put a prompt's stable part first, and prove that no line was lost."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from acb.prefix.bodies import parsed
from acb.prefix.saved import Prompt, read_prompt, speaking
from acb.prefix.volatile import volatile
from acb.words import problem, say

HEADING = re.compile(r"#{1,6} ")
FRONT_MATTER = re.compile(r"---\r?\n.*?\n---\r?\n", re.S)


class ChangedLines(list[str]):
    """A list that shows as a sentence and its lines."""

    def __init__(self, lines: Iterable[str] = (), lang: str = "en") -> None:
        super().__init__(lines)
        self.lang = lang

    def __repr__(self) -> str:
        heading = say(
            "{count:,} {count:line is/lines are} in only one of the two texts:"
            if self
            else "No line was lost or changed.",
            self.lang,
            count=len(self),
        )
        return "\n  ".join([heading, *self])


def _sections(lines: list[str]) -> list[list[str]]:
    """Split at headings, or at blank lines if there are none. A code block is never split."""
    has_headings = any(map(HEADING.match, lines))
    sections: list[list[str]] = [[]]
    in_code = False
    after_blank = False
    for line in lines:
        is_blank = not line.strip()
        starts_section = HEADING.match(line) if has_headings else after_blank and not is_blank
        if starts_section and not in_code:
            sections.append([])
        if line.lstrip().startswith("```"):
            in_code = not in_code
        sections[-1].append(line)
        after_blank = is_blank
    return sections


def _lines(prompt: str) -> list[str]:
    return prompt.removesuffix("\n").split("\n")


def changed_lines(
    before: str | Path, after: str | Path, *, lang: str | None = None
) -> ChangedLines:
    r"""List the lines that only one of two texts has.

    Parameters
    ----------
    before, after : str or Path
        Each is a Path, a string that names a file, or the text itself.
    lang : {"en", "zh"}, optional
        The language in which the result shows. By default, that of acb.toml.

    Returns
    -------
    list of str
        A repeated line counts each time. An empty list proves that only the order changed.

    Examples
    --------
    >>> acb.changed_lines("Be brief.\nBe kind.\n", "Be kind.\nBe brief.\n")
    No line was lost or changed.
    >>> list(acb.changed_lines("Be brief.\nBe kind.\n", "Be kind.\n"))
    ['Be brief.']
    """
    with speaking(lang) as lang:
        old = Counter(_lines(read_prompt(before)))
        new = Counter(_lines(read_prompt(after)))
    return ChangedLines(((old - new) + (new - old)).elements(), lang)


def stable_first(text: str | Path, *, lang: str | None = None) -> str:
    r"""Move a prompt's sections that hold times, dates or ids to its end.

    Parameters
    ----------
    text : str or Path
        A Path, a string that names a file, or the text itself. A file is left as it is.
    lang : {"en", "zh"}, optional
        The language of an error. By default, that of acb.toml.

    Returns
    -------
    str
        The same lines in their new order. Front matter stays on top.

    Examples
    --------
    >>> print(acb.stable_first("# Now\nIt is 09:30.\n# Rules\nBe brief.\n"))
    # Rules
    Be brief.
    # Now
    It is 09:30.
    """
    with speaking(lang):
        prompt = read_prompt(text)
        if parsed(prompt) is not prompt:
            raise problem(
                "Only plain text can be reordered. Save the system prompt as a text file, and "
                "pass that."
            )
    front_matter = FRONT_MATTER.match(prompt)
    head = front_matter[0] if front_matter else ""
    rest = prompt.removeprefix(head)
    sections = ["\n".join(section) for section in _sections(_lines(rest)) if section]
    sections.sort(key=lambda section: any(volatile(section)))
    ending = "\n" if rest.endswith("\n") else ""
    return Prompt(head + "\n".join(sections) + ending)
