"""Keep the Chinese catalogues in step with the English in the code and the notebooks.

`make translations` adds each new sentence to its zh.po, drops those that are gone, and compiles
zh.mo, which is what runs. It names the sentences that still need their Chinese.
"""

import ast
import io
import json
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

ROOT = Path(__file__).resolve().parent.parent
GAUGE = "skills/conversation_handoff/scripts"
PRUNER = "skills/android_ui_automation/scripts"
CACHE_CHECK = "skills/cache_check/scripts"
# Each Skill is installed alone, so it has a catalogue of its own. These files say its sentences.
CATALOGUES = {
    "acb/words/zh.po": ["acb/**/*.py", "install.py", "notebooks/*.ipynb"],
    f"{GAUGE}/acb_gauge/zh.po": [f"{GAUGE}/**/*.py"],
    f"{PRUNER}/acb_prune/zh.po": [f"{PRUNER}/**/*.py"],
    f"{CACHE_CHECK}/zh.po": [f"{CACHE_CHECK}/*.py"],
}
SAYING = ("say", "phrase", "problem")  # their first argument is a sentence
# These keywords hold a sentence too: what `nb.say` says otherwise, and a notebook's figure's words.
IN_CODE = ("otherwise",)
IN_CELLS = ("otherwise", "title", "xlabel", "ylabel", "label", "count")
UNDATED = datetime(2026, 1, 1, tzinfo=UTC)  # so that the same sentences give the same file


def _written_out(argument: ast.expr) -> Iterator[str]:
    if isinstance(argument, ast.IfExp):
        yield from _written_out(argument.body)
        yield from _written_out(argument.orelse)
    elif isinstance(argument, ast.Constant) and isinstance(argument.value, str):
        yield argument.value


def _said_in_code(source: str, keywords: tuple[str, ...]) -> Iterator[str]:
    calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
        function = ast.unparse(call.func).rpartition(".")[2]
        if call.args and function in SAYING:
            yield from _written_out(call.args[0])
        for keyword in call.keywords:
            if keyword.arg in keywords:
                yield from _written_out(keyword.value)


def _said_in(file: Path) -> Iterator[str]:
    """A notebook's Markdown cell is translated whole."""
    text = file.read_text(encoding="utf-8")
    if file.suffix == ".py":
        yield from _said_in_code(text, IN_CODE)
        return
    for cell in json.loads(text)["cells"]:
        source = "".join(cell["source"])
        yield from _said_in_code(source, IN_CELLS) if cell["cell_type"] == "code" else [source]


def stored(name: str) -> dict[str, str]:
    """The Chinese that a catalogue holds, by its English."""
    with (ROOT / name).open("rb") as file:
        return {str(entry.id): str(entry.string) for entry in read_po(file) if entry.id}


def wanted(name: str, chinese: dict[str, str]) -> Catalog:
    """What a catalogue should hold: each sentence that is said today, and where."""
    catalogue = Catalog("zh", header_comment="", creation_date=UNDATED, fuzzy=False)
    for pattern in CATALOGUES[name]:
        for file in sorted(ROOT.glob(pattern)):
            place = file.relative_to(ROOT).as_posix()
            for english in filter(None, _said_in(file)):
                catalogue.add(english, chinese.get(english, ""), locations=[(place, 0)])
    for entry in catalogue:
        entry.flags.clear()  # Babel would take "5% of" for a printf format
    return catalogue


def compiled(catalogue: Catalog) -> bytes:
    file = io.BytesIO()
    write_mo(file, catalogue)
    return file.getvalue()


def update(name: str, chinese: dict[str, str]) -> list[str]:
    """Write the catalogue and its compiled form. Gives the sentences that have no Chinese."""
    catalogue = wanted(name, chinese)
    with (ROOT / name).open("wb") as file:
        write_po(file, catalogue, width=0, include_lineno=False)
    (ROOT / name).with_suffix(".mo").write_bytes(compiled(catalogue))
    return [str(entry.id) for entry in catalogue if entry.id and not entry.string]


if __name__ == "__main__":
    missing = [f"{name}: {text}" for name in CATALOGUES for text in update(name, stored(name))]
    sys.exit("\n".join(["These need their Chinese:", *missing]) if missing else 0)
