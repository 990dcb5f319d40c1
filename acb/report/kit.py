"""Write the Skills as zips for Operit."""

from pathlib import Path

from acb.folder import drafted
from acb.packing import SKILLS, Files, skill_files, zipped
from acb.settings import Settings, read_settings
from acb_gauge.errors import errors_in
from acb_gauge.thresholds import PATROL, write_patrol_limit, write_thresholds


def _with_settings(files: Files, settings: Settings) -> Files:
    if PATROL not in files:
        return files
    return files | {
        "SKILL.md": write_thresholds(files["SKILL.md"].decode(), settings).encode(),
        PATROL: write_patrol_limit(files[PATROL].decode(), int(settings.messages_low)).encode(),
    }


def write_skills(out: str | Path = "skill_zips", settings: Settings | None = None) -> list[Path]:
    """Write one zip per Skill into the folder `out`, for Operit to import, and give their paths.

    The hand-off thresholds are those of `settings`, by default those of acb.toml.
    """
    folder, settings = Path(out).expanduser(), settings or read_settings()
    with errors_in(settings.lang), drafted(folder) as draft:
        for skill in SKILLS:
            files = _with_settings(skill_files(skill), settings)
            (draft / f"{skill}.zip").write_bytes(zipped({f"{skill}/{name}": files[name] for name in files}))
    return [folder / f"{skill}.zip" for skill in SKILLS]
