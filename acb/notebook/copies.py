"""The user's own copies of the notebooks, in their language."""

import hashlib
import json
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from acb.folder import drafted
from acb.places import FILES

ORIGINALS = FILES / "notebooks"
# The code is the same in both languages, but for these parts of the settings cell.
CHINESE_SETTINGS = {
    "saved_settings()": 'saved_settings("zh")',
    'lang=saved.lang,  # try "zh"': 'lang="zh",  # try "en"',
    "# try ": "# 试试 ",
}
LINK = re.compile(r"(?<=\]\()\d\d_\w+\.ipynb")


class Copies(NamedTuple):
    files: list[Path]  # every notebook, in order
    new: list[Path]
    outdated: list[Path]  # kept, though made from an earlier version


def originals() -> list[Path]:
    return sorted(ORIGINALS.glob("*.ipynb"))


def digest(english: str) -> str:
    """The key of a passage in notebooks/zh.toml. It changes with the English, so no translation goes stale unseen."""
    return hashlib.sha256(english.encode()).hexdigest()[:8]


def translations() -> dict[str, str]:
    """Chinese prose, by the digest of its English."""
    return tomllib.loads((ORIGINALS / "zh.toml").read_text(encoding="utf-8"))


def _chinese(cell_type: str, source: str, prose: dict[str, str]) -> str:
    if cell_type == "markdown":
        return prose.get(digest(source), source).strip()
    for english, chinese in CHINESE_SETTINGS.items():
        source = source.replace(english, chinese)
    return source


def fresh_copy(original: Path, lang: str) -> dict[str, Any]:
    """Without outputs, so that the sample's results are never taken for the user's own."""
    notebook: dict[str, Any] = json.loads(original.read_text(encoding="utf-8"))
    version = digest(json.dumps([cell["source"] for cell in notebook["cells"]]))
    prose = translations()
    for cell in notebook["cells"]:
        if lang == "zh":
            cell["source"] = _chinese(cell["cell_type"], "".join(cell["source"]), prose).splitlines(keepends=True)
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
    notebook["metadata"]["acb"] = {"lang": lang, "version": version}
    return notebook


def _stamp(copy: Path) -> dict[str, str]:
    """The language and version of a copy. Those of the first release have neither, and are English."""
    try:
        return dict(json.loads(copy.read_text(encoding="utf-8"))["metadata"]["acb"])
    except (OSError, ValueError, LookupError, TypeError):
        return {"lang": "en", "version": ""}


def language_in(folder: Path) -> str:
    """The language of the copies that were last worked on."""
    copies = sorted(folder.glob(f"{originals()[0].stem}*.ipynb"), key=lambda copy: copy.stat().st_mtime)
    return _stamp(copies[-1])["lang"] if copies else "en"


def _name(original: Path, folder: Path, lang: str) -> str:
    taken = (folder / original.name).exists() and _stamp(folder / original.name)["lang"] != lang
    return f"{original.stem}.{lang}.ipynb" if taken else original.name


def copy_notebooks(folder: Path, lang: str = "en") -> Copies:
    """A notebook that is already there holds the user's work, and stays. Another language goes beside it."""
    names = {original.name: _name(original, folder, lang) for original in originals()}
    copies = Copies([folder / name for name in names.values()], [], [])
    with drafted(folder) as draft:
        for original, file in zip(originals(), copies.files, strict=True):
            notebook = fresh_copy(original, lang)
            if not file.exists():
                text = LINK.sub(lambda link: names[link[0]], json.dumps(notebook, ensure_ascii=False, indent=1))
                (draft / file.name).write_text(text, encoding="utf-8")
                copies.new.append(file)
            elif _stamp(file) != notebook["metadata"]["acb"]:
                copies.outdated.append(file)
    return copies
