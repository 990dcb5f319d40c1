"""Where the user's data and settings, and the kit's own files, are."""

import os
from pathlib import Path

from acb_gauge.errors import InputError

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries skills/, data_samples/ and notebooks/ in acb_files/; a checkout has them beside the package.
FILES = _PACKAGE.with_name("acb_files") if _PACKAGE.with_name("acb_files").is_dir() else _PACKAGE.parent
SAMPLE = FILES / "data_samples" / "like_published.zip"
FAULTY_SAMPLE = FILES / "data_samples" / "planted_faults.zip"
SAMPLE_SCREENS = FILES / "data_samples" / "screens"


def home() -> Path:
    """The folder of acb.toml and my_data/: $ACB_HOME, else the nearest one upwards that has either."""
    if chosen := os.environ.get("ACB_HOME"):
        return Path(chosen)
    here = Path.cwd()
    return next((f for f in (here, *here.parents) if (f / "acb.toml").is_file() or (f / "my_data").is_dir()), here)


def own_data() -> tuple[Path, str] | None:
    """The user's history, and which setting named it."""
    dropped = home() / "my_data"
    if os.environ.get("ACB_DATA"):
        return Path(os.environ["ACB_DATA"]), "$ACB_DATA"
    if dropped.is_dir() and any(not file.name.startswith(".") for file in dropped.iterdir()):
        return dropped, "my_data/"
    if os.environ.get("OPERIT_BACKUP_DIR"):
        return Path(os.environ["OPERIT_BACKUP_DIR"]), "$OPERIT_BACKUP_DIR"
    return None


def no_data() -> InputError:
    """Suggest each agent's default folder that exists. Nothing in them is read."""
    defaults = {
        "Claude Code": ("CLAUDE_CONFIG_DIR", "~/.claude"),
        "Codex": ("CODEX_HOME", "~/.codex"),
        "OpenSquilla": ("OPENSQUILLA_STATE_DIR", "~/.opensquilla"),
        "QuorX": ("OH_HOME", os.path.join(os.environ.get("APPDATA", "~/.config"), "QuorX", "data-home")),
        "DeepSeek Harness": ("DSH_HOME", "~/.dsh"),
    }
    folders = {agent: Path(os.environ.get(name) or usual).expanduser() for agent, (name, usual) in defaults.items()}
    found = [f'  {agent}: acb check "{folder}"' for agent, folder in folders.items() if folder.is_dir()]
    advice = "No history given. Pass a path, drop a backup into my_data/, or try --sample."
    return InputError("\n".join([advice, *found]))
