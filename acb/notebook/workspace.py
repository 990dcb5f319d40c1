"""JupyterLab, started on the user's own folder."""

import gc
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from acb.places import DATA, settings_files
from acb.settings_file import FORMAT
from acb.words import say

WIDGET = "application/vnd.jupyter.widget-view+json"
PROGRESS_BAR = "Output()"  # the text of the widget that a long load leaves


def without_widgets(notebook: dict[str, Any], resources: Any = None) -> tuple[dict[str, Any], Any]:
    """Keep only a widget's text: it dies with its kernel, and would reopen as an error.

    nbconvert calls this too, with its `resources`.
    """
    for cell in notebook["cells"]:
        for output in cell.get("outputs", ()):
            data = output.get("data", {})
            was_widget = data.pop(WIDGET, None)
            if was_widget and "".join(data.get("text/plain", "")) == PROGRESS_BAR:
                data["text/plain"] = ""
    return notebook, resources


def before_saving(model: dict[str, Any], **_: Any) -> None:
    if model["type"] == "notebook" and model.get("content"):
        without_widgets(model["content"])


def prepare(home: Path, lang: str) -> None:
    """Make my_data/ and acb.toml, so that the file browser shows them."""
    (home / DATA).mkdir(exist_ok=True)
    file = settings_files()[-1]
    if not file.exists():
        heading = say(
            "# Your settings, for the notebooks and the commands alike. One a line, such as: "
            'currency = "CNY"\n# Delete a line to go back to its default.',
            lang,
        )
        file.write_text(f"{heading}\nformat = {FORMAT}\n", encoding="utf-8")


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
