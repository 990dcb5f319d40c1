"""What the cache_check Skill shows: the usual answer, fitted to a phone, with its picture and its page.

The Skill's script runs this module in its private environment, with the arguments of `answer` as JSON.
"""

import gc
import json
import os
import sys
from pathlib import Path

from acb.places import FAULTY_SAMPLE
from acb.report.blocks import Block, Text
from acb.report.terminal import WIDEST, as_text
from acb.words import problem, say
from acb_gauge.errors import InputError, errors_in, prepare_console, unreadable
from acb_gauge.phone import OPERIT, find_source, source_line, use_time_zone

LONGEST = 5900  # characters, which leaves room for the script's last line
REFUSED = 3  # the script tells this from a crash
PICTURE = "cache_check.png"


def _size(text: str) -> int:
    """As Android counts, with a terminal's CR LF."""
    return len(text.encode("utf-16-le", "replace")) // 2 + text.count("\n")


def fitted(blocks: list[Block], ending: str, columns: int, lang: str) -> str:
    """The answer and then `ending`. If that is too long, the answer's last lines, which matter least, go."""
    lines, cut = as_text(blocks, columns).split("\n"), list[str]()
    while lines and _size("\n".join([*lines, *cut, "", ending])) > LONGEST:
        lines, cut = lines[:-1], [say("phone.cut", lang)]
    return "\n".join([*lines, *cut, "", ending])


def answer(
    columns: int,
    place: str | None = None,
    out: str | None = None,
    lang: str = "en",
    zone: str | None = None,
    since: str | None = None,
    sample: bool = False,
) -> str:
    """Write the page and the picture, and give the text to show."""
    from acb.account import once
    from acb.export.figures import made_by, write_figure
    from acb.export.ownership import ISSUE, PAGE
    from acb.export.report import write_report
    from acb.folder import drafted
    from acb.plots.overview import plot_causes
    from acb.readers import load
    from acb.report.answer import first_screen
    from acb.settings import read_settings

    if zone:
        use_time_zone(zone)
    own_folder = OPERIT / "cache_check" if OPERIT.is_dir() else None
    if own_folder:
        os.environ.setdefault("ACB_HOME", str(own_folder))  # so acb.toml is where a phone's editor can reach it
    settings = read_settings().tweak(lang=lang, **({"since": since} if since else {}))
    source = find_source(FAULTY_SAMPLE if sample else Path(place) if place else None)
    account = once(load(source.path, settings=settings))
    folder = Path(out or own_folder or "report").expanduser().absolute()
    if (picture := folder / PICTURE).exists() and not made_by(picture, "Matplotlib"):
        raise problem("figure_name_taken", place=picture)
    write_report(account, folder, page=True)
    with drafted(folder) as draft:
        write_figure(plot_causes(account), draft, picture.stem, ["png"])
    files = {"picture": PICTURE, "page": PAGE, "issue": ISSUE}
    # A path stays whole on its line, since the model passes it on.
    ending = "\n".join(f"{say(f'phone.{what}', lang)}\n{folder / name}" for what, name in files.items())
    blocks = [Text(source_line(source, lang)), *first_screen(account)]
    return fitted(blocks, ending, min(columns, WIDEST), lang)


def main() -> int:
    prepare_console()
    gc.disable()  # as for the acb command
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "agg"}
    question = json.loads(sys.argv[1])
    try:
        with errors_in(question.get("lang", "en")):
            try:
                print(answer(**question))
            except OSError as error:
                raise unreadable(error.filename or question.get("place"), error) from None
    except InputError as error:
        print(as_text([Text(str(error))], question["columns"])[:LONGEST])
        return REFUSED
    return 0


if __name__ == "__main__":
    sys.exit(main())
