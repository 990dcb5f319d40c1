"""Pack the Skills for Operit, and the plugin for Claude Code and Codex.

install.py imports this on the phone, where there is only the standard library.
"""

import base64
import hashlib
import io
import re
import tomllib
import zipfile
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from acb.folder import drafted
from acb.places import FILES
from acb.skills import PATROL, errors_in, with_thresholds

if TYPE_CHECKING:
    from acb.settings import Settings

SKILLS = ("conversation_handoff", "android_ui_automation", "cache_check")
SKILL_SUFFIXES = (".md", ".py", ".json")
PLUGIN = "acb_plugin"  # the folder that `write_skills` writes beside the zips
WRITTEN = f"{PLUGIN}/.written"  # the digests of what it wrote there last
REPLACED = "replaced_skills"
PLUGIN_ROOT, MARKETPLACE = "skills/conversation_handoff/", ".claude-plugin/marketplace.json"
# Operit lists every file of a Skill in the prompt, so it gets none that only the plugin needs.
PLUGIN_ONLY = re.compile(
    r"\.|hooks/|skills/|scripts/(cache_guard|acb_gauge/(guard|status|store))\.py"
)
HIDDEN = re.compile(r"__pycache__$|\.(?!(claude|codex)-plugin$)")
Files = dict[str, bytes]  # by relative path


def _read(folder: Path, under: str = "", suffixes: Iterable[str] | None = None) -> Files:
    paths = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    return {
        under + path.as_posix(): (folder / path).read_bytes()
        for path in paths
        if not any(map(HIDDEN.match, path.parts)) and (suffixes is None or path.suffix in suffixes)
    }


def zipped(files: Mapping[str, bytes]) -> bytes:
    """The entries have no date, so the same files give the same zip."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, files[name], zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _record(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f'"{name}",sha256={digest},{len(content)}\n'


def _wheel() -> Files:
    """acb without the notebooks, as a wheel. A phone has no build tools, and an installed copy no
    source tree."""
    project = tomllib.loads((FILES / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    files = _read(Path(__file__).parent, "acb/") | _read(
        FILES / "data_samples", "acb_files/data_samples/"
    )
    files |= _read(FILES / "skills", "acb_files/skills/", SKILL_SUFFIXES)
    files |= {
        f"acb_files/{name}": (FILES / name).read_bytes()
        for name in ("pyproject.toml", "LICENSE", MARKETPLACE)
    }
    for package in FILES.glob("skills/*/scripts/acb_*"):
        files |= _read(package, f"{package.name}/", SKILL_SUFFIXES)
    fields = [
        "Metadata-Version: 2.1",
        *(f"{name.title()}: {project[name]}" for name in ("name", "version", "requires-python")),
        *(f"Requires-Dist: {needed}" for needed in project["dependencies"]),
    ]
    texts = {
        "METADATA": fields,
        "WHEEL": [
            "Wheel-Version: 1.0",
            "Generator: acb",
            "Root-Is-Purelib: true",
            "Tag: py3-none-any",
        ],
        "entry_points.txt": [
            "[console_scripts]",
            *(f"{name} = {call}" for name, call in project["scripts"].items()),
        ],
    }
    release = f"{project['name'].replace('-', '_')}-{project['version']}"
    files |= {
        f"{release}.dist-info/{name}": "\n".join([*lines, ""]).encode()
        for name, lines in texts.items()
    }
    record = f"{release}.dist-info/RECORD"
    files[record] = "".join(
        [*(_record(*file) for file in sorted(files.items())), f"{record},,\n"]
    ).encode()
    return {f"{release}-py3-none-any.whl": zipped(files)}


def _source(skill: str, settings: "Settings | None") -> Files:
    """A Skill's whole folder, with the thresholds of `settings` where there are any."""
    files = _read(FILES / "skills" / skill, suffixes=SKILL_SUFFIXES)
    files = {
        name: content.replace(b"\r\n", b"\n") for name, content in files.items()
    }  # git adds CR on Windows
    return (
        files | with_thresholds(files, settings, settings.lang)
        if settings and PATROL in files
        else files
    )


def skill_files(skill: str, settings: "Settings | None" = None) -> Files:
    """A Skill's folder as the phone should have it."""
    files = {
        name: content
        for name, content in _source(skill, settings).items()
        if not PLUGIN_ONLY.match(name)
    }
    return files | _wheel() if skill == "cache_check" else files


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _keep_changed(folder: Path, new: Files) -> None:
    """Move aside each file in the way that is not as it was written. An agent finds the new one by
    its name."""
    known = (
        (folder / WRITTEN).read_text(encoding="ascii", errors="replace")
        if (folder / WRITTEN).is_file()
        else ""
    )
    aside = next(
        place for number in count(1) if not (place := folder / REPLACED / str(number)).exists()
    )
    for name, content in new.items():
        if (
            (file := folder / name).is_file()
            and (held := file.read_bytes()) != content
            and _digest(held) not in known
        ):
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            file.rename(aside / name)


def write_skills(out: str | Path = "skill_zips", settings: "Settings | None" = None) -> list[Path]:
    """Write one zip per Skill into the folder `out`, for Operit to import, and give their paths.

    Beside them, `acb_plugin` is the folder that Claude Code and Codex install the plugin from. The
    thresholds are those of `settings`, by default those of acb.toml. A file that you changed is
    moved to `replaced_skills`.
    """
    from acb.settings import read_settings

    folder, settings = Path(out).expanduser(), settings or read_settings()
    plugin = {
        PLUGIN_ROOT + name: content
        for name, content in _source(SKILLS[0], settings).items()
        if name != PATROL
    }
    plugin[MARKETPLACE] = (FILES / MARKETPLACE).read_bytes()
    new = {f"{PLUGIN}/{name}": content for name, content in plugin.items()}
    with errors_in(settings.lang), drafted(folder):
        for skill in SKILLS:
            files = {
                f"{skill}/{name}": content for name, content in skill_files(skill, settings).items()
            }
            new[f"{skill}.zip"] = zipped(files)
        _keep_changed(folder, new)
        for name, content in (
            new | {WRITTEN: "\n".join(map(_digest, new.values())).encode()}
        ).items():
            with drafted((folder / name).parent) as draft:
                (draft / Path(name).name).write_bytes(content)
    return [folder / f"{skill}.zip" for skill in SKILLS]
