"""Where the user's data and settings, and the kit's own files, are."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries skills/, data_samples/ and notebooks/ in acb_files/; a checkout has them beside
# the package.
FILES = (
    _PACKAGE.with_name("acb_files") if _PACKAGE.with_name("acb_files").is_dir() else _PACKAGE.parent
)
SAMPLE = FILES / "data_samples" / "like_published.zip"
FAULTY_SAMPLE = FILES / "data_samples" / "planted_faults.zip"
SAMPLE_SCREENS = FILES / "data_samples" / "screens"
DATA, NOTEBOOKS, SETTINGS = "my_data", "my_notebooks", "acb.toml"


def home() -> Path:
    """The folder of acb.toml, my_data/ and my_notebooks/: $ACB_HOME, else the nearest one upwards
    that has them."""
    if chosen := os.environ.get("ACB_HOME"):
        return Path(chosen).expanduser()
    upwards = [Path.cwd(), *Path.cwd().parents]
    marked = [
        folder for folder in upwards if (folder / SETTINGS).is_file() or (folder / DATA).is_dir()
    ]
    with_notebooks = [folder for folder in upwards if (folder / NOTEBOOKS).is_dir()]
    found = (marked or with_notebooks or upwards)[0]
    # A my_data/ or acb.toml that was made inside JupyterLab belongs to the same kit as the commands
    # do.
    return found.parent if found.name == NOTEBOOKS else found


def settings_files() -> list[Path]:
    """Each acb.toml in use, or where the first will be. The last one wins, and is the one that is
    written."""
    files = [home() / NOTEBOOKS / SETTINGS, home() / SETTINGS]
    return [file for file in files if file.is_file()] or files[-1:]


def drop_folders() -> list[Path]:
    """Where the user puts files. JupyterLab's upload button fills whichever folder is open."""
    return [folder for folder in (home() / DATA, home() / NOTEBOOKS) if folder.is_dir()]


def uploaded(path: Path) -> Path:
    """The path itself, unless it is missing here and names something that the user uploaded."""
    if os.path.lexists(path):
        return path
    places = [folder / path for folder in drop_folders()]
    if path.parts[0] in (DATA, NOTEBOOKS):  # as JupyterLab's "Copy Path" gives it
        places.append(home() / path)
    return next(filter(os.path.exists, places), path)
