"""Where the user works: their own copies of the notebooks, in their language, and JupyterLab on
them."""

import gc
import hashlib
import json
import os
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from acb.folder import drafted
from acb.places import DATA, FILES, settings_files
from acb.settings_file import FORMAT
from acb.words import say

ORIGINALS = FILES / "notebooks"
# The code is the same in both languages, but for these parts of the settings cell.
CHINESE_SETTINGS = {
    "saved_settings()": 'saved_settings("zh")',
    'lang=saved.lang,  # try "zh"': 'lang="zh",  # try "en"',
    "# try ": "# 试试 ",
}
LANGUAGE_NAMES = {"en": "English", "zh": "中文"}
LINK = re.compile(r"(?<=\]\()\d\d_\w+\.ipynb")
WIDGET = "application/vnd.jupyter.widget-view+json"
PROGRESS_BAR = "Output()"  # the text of the widget that a long load leaves


class Copies(NamedTuple):
    files: list[Path]  # every notebook, in order
    new: list[Path]
    outdated: list[Path]  # kept, though made from an earlier version


def originals() -> list[Path]:
    return sorted(ORIGINALS.glob("*.ipynb"))


def digest(english: str) -> str:
    """The key of a passage in notebooks/zh.toml. It changes with the English, so no translation
    goes stale unseen."""
    return hashlib.sha256(english.encode()).hexdigest()[:8]


def translations() -> dict[str, str]:
    """Chinese prose, by the digest of its English."""
    return tomllib.loads((ORIGINALS / "zh.toml").read_text(encoding="utf-8"))


def _chinese(source: str, prose: dict[str, str]) -> str:
    """Prose has a translation, and of the code only the settings cell changes."""
    for english, chinese in CHINESE_SETTINGS.items():
        source = source.replace(english, chinese)
    return prose.get(digest(source), source).strip()


def fresh_copy(original: Path, lang: str) -> dict[str, Any]:
    """Without outputs, so that the sample's results are never taken for the user's own."""
    notebook: dict[str, Any] = json.loads(original.read_text(encoding="utf-8"))
    version = digest(json.dumps([cell["source"] for cell in notebook["cells"]]))
    prose = translations()
    for cell in notebook["cells"]:
        if lang == "zh":
            cell["source"] = _chinese("".join(cell["source"]), prose).splitlines(keepends=True)
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
    notebook["metadata"]["acb"] = {"lang": lang, "version": version}
    return notebook


def _stamp(copy: Path) -> dict[str, str]:
    """The language and version of a copy. Those of the first release have neither, and are
    English."""
    try:
        return dict(json.loads(copy.read_text(encoding="utf-8"))["metadata"]["acb"])
    except (OSError, ValueError, LookupError, TypeError):
        return {"lang": "en", "version": ""}


def language_in(folder: Path) -> str:
    """The language of the copies that were last worked on."""
    copies = sorted(folder.glob("00_*start_here*.ipynb"), key=lambda copy: copy.stat().st_mtime)
    return _stamp(copies[-1])["lang"] if copies else "en"


def _name(original: Path, folder: Path, lang: str) -> str:
    """That of the copy in this language, else the first that is free.

    Beside another language's copy, the name says its own at the start, since the file list cuts off
    the end. Earlier releases said it at the end.
    """
    beside = original.name.replace("_", f"_{LANGUAGE_NAMES[lang]}_", 1)
    taken = [
        name
        for name in (original.name, beside, f"{original.stem}.{lang}.ipynb")
        if (folder / name).exists()
    ]
    ours = (name for name in taken if _stamp(folder / name)["lang"] == lang)
    return next(ours, beside if original.name in taken else original.name)


def copy_notebooks(folder: Path, lang: str = "en") -> Copies:
    """A notebook that is already there holds the user's work, and stays. Another language goes
    beside it."""
    names = {original.name: _name(original, folder, lang) for original in originals()}
    copies = Copies([folder / name for name in names.values()], [], [])
    with drafted(folder) as draft:
        for original, file in zip(originals(), copies.files, strict=True):
            notebook = fresh_copy(original, lang)
            if not file.exists():
                text = LINK.sub(
                    lambda link: names[link[0]], json.dumps(notebook, ensure_ascii=False, indent=1)
                )
                (draft / file.name).write_text(text, encoding="utf-8")
                copies.new.append(file)
            elif _stamp(file) != notebook["metadata"]["acb"]:
                copies.outdated.append(file)
    return copies


def without_widgets(notebook: dict[str, Any], resources: Any = None) -> tuple[dict[str, Any], Any]:
    """A widget dies with its kernel, and would reopen as an error. Its text stays. nbconvert can
    call this too."""
    for cell in notebook["cells"]:
        for data in (output.get("data", {}) for output in cell.get("outputs", ())):
            if data.pop(WIDGET, None) and "".join(data.get("text/plain", "")) == PROGRESS_BAR:
                data["text/plain"] = ""
    return notebook, resources


def before_saving(model: dict[str, Any], **_: Any) -> None:
    if model["type"] == "notebook" and model.get("content"):
        without_widgets(model["content"])


def prepare(home: Path, lang: str) -> None:
    """Make my_data/ and acb.toml, so that the file browser shows them."""
    (home / DATA).mkdir(exist_ok=True)
    if not (file := settings_files()[-1]).exists():
        file.write_text(
            f"{say('lab_command.starter', lang)}\nformat = {FORMAT}\n", encoding="utf-8"
        )


def serve(home: Path, first: Path, options: Sequence[str]) -> None:
    """Run until the user stops it. `options` are JupyterLab's own."""
    from jupyterlab.labapp import LabApp

    # Kernels run in my_notebooks/, and must find what a command run here would.
    os.environ["ACB_HOME"] = str(home)
    for name in filter(os.environ.get, ("ACB_DATA", "OPERIT_BACKUP_DIR")):
        os.environ[name] = str(Path(os.environ[name]).expanduser().absolute())
    # Undo what suits a short command: figures belong in the page, and a server must collect its
    # garbage.
    os.environ.pop("MPLBACKEND", None)
    gc.enable()
    ours = [
        "--allow-root",
        f"--ServerApp.root_dir={home}",
        f"--LabApp.default_url=/lab/tree/{quote(first.relative_to(home).as_posix())}",
        f"--FileContentsManager.pre_save_hook={__name__}.before_saving",
    ]
    arguments = [*(option for option in ours if option not in options), *options]
    LabApp.launch_instance(arguments)  # type: ignore[no-untyped-call]
