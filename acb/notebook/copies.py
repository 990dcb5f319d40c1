"""The user's own copies of the notebooks, in their language."""

import json
import re
import zlib
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from acb.folder import drafted
from acb.places import FILES
from acb.words import CATALOGUE

# The code is the same in both languages, but for these parts of the settings cell.
CHINESE_SETTINGS = {
    "saved_settings()": 'saved_settings("zh")',
    'lang="en",  # try "zh"': 'lang="zh",  # try "en"',
    "# try ": "# 试试 ",
}
LANGUAGE_NAMES = {"en": "English", "zh": "中文"}
LINK = re.compile(r"(?<=\]\()\d\d_\w+\.ipynb")


class Copies(NamedTuple):
    files: list[Path]  # every notebook, in order
    new: list[Path]
    set_aside: list[Path]  # the copies of an earlier version, under their new names
    in_the_way: list[Path]  # files with a notebook's name that are not marked as its copy


def originals() -> list[Path]:
    return sorted((FILES / "notebooks").glob("*.ipynb"))


def _in_chinese(cell: dict[str, Any]) -> str:
    source = "".join(cell["source"])
    if cell["cell_type"] == "markdown":
        return CATALOGUE.chinese.gettext(source)
    for english, translated in CHINESE_SETTINGS.items():
        source = source.replace(english, translated)
    return source


def fresh_copy(original: Path, lang: str) -> dict[str, Any]:
    """Without outputs, so that the sample's results are never taken for the user's own.

    Its stamp has the language, and a version that changes whenever the original's cells do.
    """
    notebook: dict[str, Any] = json.loads(original.read_text(encoding="utf-8"))
    sources = json.dumps([cell["source"] for cell in notebook["cells"]])
    notebook["metadata"]["acb"] = {"lang": lang, "version": f"{zlib.crc32(sources.encode()):08x}"}
    for cell in notebook["cells"]:
        if lang == "zh":
            cell["source"] = _in_chinese(cell).splitlines(keepends=True)
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
    return notebook


def _stamp(copy: Path) -> dict[str, str]:
    """Empty for a file that is not one of our copies."""
    try:
        return dict(json.loads(copy.read_text(encoding="utf-8"))["metadata"]["acb"])
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _language_of(copy: Path) -> str:
    return _stamp(copy).get("lang", "en")


def language_in(folder: Path) -> str:
    """The language of the copies that were last worked on."""
    copies = list(folder.glob("00_*start_here.ipynb"))
    return _language_of(max(copies, key=lambda copy: copy.stat().st_mtime)) if copies else "en"


def _place(original: Path, folder: Path, lang: str) -> Path:
    """Where the copy in this language is, or goes.

    Beside another language's copy, its name starts with its language, since JupyterLab's file list
    cuts off the end.
    """
    plain = folder / original.name
    beside = folder / original.name.replace("_", f"_{LANGUAGE_NAMES[lang]}_", 1)
    if plain.exists():
        return plain if _language_of(plain) == lang else beside
    return beside if beside.exists() else plain


def _set_aside(copy: Path) -> Path:
    """It stays in its folder, so that the paths that the user wrote in it still work."""
    aside = copy.with_name(f"old_{copy.name}")
    numbers = count(2)
    while aside.exists():
        aside = copy.with_name(f"old{next(numbers)}_{copy.name}")
    return copy.rename(aside)


def copy_notebooks(folder: Path, lang: str = "en") -> Copies:
    """Nothing is overwritten. A copy of an earlier version is renamed, to make way for the new."""
    places = {original.name: _place(original, folder, lang) for original in originals()}
    copies = Copies(list(places.values()), new=[], set_aside=[], in_the_way=[])
    with drafted(folder) as draft:
        for original in originals():
            file = places[original.name]
            notebook = fresh_copy(original, lang)
            if file.exists() and not _stamp(file):
                copies.in_the_way.append(file)
            elif _stamp(file) != notebook["metadata"]["acb"]:
                text = json.dumps(notebook, ensure_ascii=False, indent=1)
                text = LINK.sub(lambda link: places[link[0]].name, text)
                (draft / file.name).write_text(text, encoding="utf-8")
                copies.new.append(file)
        # Only now that all the new ones are written, so that a full disk moves nothing.
        copies.set_aside.extend(_set_aside(file) for file in copies.new if file.exists())
    return copies
