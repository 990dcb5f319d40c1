"""Pack the Skills and the plugin for Operit, and the plugin for Claude Code and Codex.

install.py imports this on the phone, where there is only the standard library.
"""

import base64
import hashlib
import io
import json
import re
import tomllib
import zipfile
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acb.folder import drafted
from acb.places import FILES
from acb.providers import MAKERS, cache_rules, maker
from acb.skills import PATROL, Thresholds, errors_in, with_thresholds
from acb.skills.operit import ON_PHONE
from acb.words import say

if TYPE_CHECKING:
    from acb.settings import Settings

SKILLS = ("conversation_handoff", "android_ui_automation", "cache_check")
TEXT_SUFFIXES = (".md", ".py", ".js", ".json", ".sh", ".cmd")
TOOLPKG = "agent_cache_boost.toolpkg"  # the plugin for Operit
# A model of each maker that publishes its cache's lifetime. The last stands for all others.
FAMILIES = ("claude", "deepseek", "gpt-", "kimi", "")
PLUGIN = "acb_plugin"  # the folder that `write_skills` writes beside the zips
WRITTEN = f"{PLUGIN}/.written"  # the digests of what it wrote there last
REPLACED = "replaced_skills"
PLUGIN_ROOT = "skills/conversation_handoff"
MARKETPLACE = ".claude-plugin/marketplace.json"
# Operit lists every file of a Skill in the prompt, so it gets none that only the plugin needs.
PLUGIN_ONLY = re.compile(
    r"\.|hooks/|skills/|scripts/cache_guard\.py"
    r"|scripts/acb_gauge/(guard|prices|resending|status|store|unchecked)\."
)
NEVER_PACKED = re.compile(r"__pycache__$|.*\.po$|\.(?!(claude|codex)-plugin$)")
Files = dict[str, bytes]  # by relative path


def _read(folder: Path) -> Files:
    paths = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    return {
        path.as_posix(): (folder / path).read_bytes()
        for path in paths
        if not any(map(NEVER_PACKED.match, path.parts))
    }


def _read_skill(folder: Path) -> Files:
    files = {}
    for name, content in _read(folder).items():
        if name.endswith(".mo"):
            files[name] = content
        elif name.endswith(TEXT_SUFFIXES):
            files[name] = content.replace(b"\r\n", b"\n")  # git adds CR on Windows
    return files


def _under(folder: str, files: Files) -> Files:
    return {f"{folder}/{name}": content for name, content in files.items()}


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
    return f'"{name}",sha256={digest},{len(content)}'


def _as_file(*lines: str) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _project() -> Any:
    return tomllib.loads((FILES / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def _wheel_contents() -> Files:
    files = _under("acb", _read(Path(__file__).parent))
    files |= _under("acb_files/data_samples", _read(FILES / "data_samples"))
    files |= _under("acb_files/skills", _read_skill(FILES / "skills"))
    for name in "pyproject.toml", "LICENSE", MARKETPLACE:
        files[f"acb_files/{name}"] = (FILES / name).read_bytes()
    for package in FILES.glob("skills/*/scripts/acb_*"):
        files |= _under(package.name, _read_skill(package))
    return files


def _wheel() -> Files:
    """acb without the notebooks, as a wheel.

    It is made by hand, since a phone has no build tools, and an installed copy no source tree.
    """
    project = _project()
    release = f"{project['name'].replace('-', '_')}-{project['version']}"
    info = f"{release}.dist-info"
    files = _wheel_contents()
    files[f"{info}/METADATA"] = _as_file(
        "Metadata-Version: 2.1",
        f"Name: {project['name']}",
        f"Version: {project['version']}",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {needed}" for needed in project["dependencies"]),
    )
    files[f"{info}/WHEEL"] = _as_file(
        "Wheel-Version: 1.0", "Generator: acb", "Root-Is-Purelib: true", "Tag: py3-none-any"
    )
    scripts = [f"{name} = {call}" for name, call in project["scripts"].items()]
    files[f"{info}/entry_points.txt"] = _as_file("[console_scripts]", *scripts)
    records = [_record(name, files[name]) for name in sorted(files)]
    files[f"{info}/RECORD"] = _as_file(*records, f"{info}/RECORD,,")
    return {f"{release}-py3-none-any.whl": zipped(files)}


def _source(skill: str, settings: "Settings | None") -> Files:
    """A Skill's whole folder, with the thresholds of `settings` where there are any."""
    files = _read_skill(FILES / "skills" / skill)
    if settings and PATROL in files:
        files |= with_thresholds(files, settings, settings.lang)
    return files


def skill_files(skill: str, settings: "Settings | None" = None) -> Files:
    """A Skill's folder as the phone should have it."""
    whole = _source(skill, settings)
    files = {name: content for name, content in whole.items() if not PLUGIN_ONLY.match(name)}
    if skill == "cache_check":
        files |= _wheel()
    return files


def _plugin_files(settings: "Settings") -> Files:
    skill = _source("conversation_handoff", settings)
    del skill[PATROL]  # a workflow of Operit's
    return _under(PLUGIN_ROOT, skill) | {MARKETPLACE: (FILES / MARKETPLACE).read_bytes()}


def _reminder_sizes(thresholds: Thresholds) -> dict[str, int]:
    """Operit summarises long before the guard's defaults, so the gauge's rungs stand for them."""
    cold = "guard_tokens" if thresholds.is_set("guard_tokens") else "window_mid"
    long = "handoff_window" if thresholds.is_set("handoff_window") else "window_high"
    return {
        "coldTokens": max(int(getattr(thresholds, cold)), 1),
        "handoffTokens": max(int(getattr(thresholds, long)), 1),
    }


def _lifetime(family: str) -> dict[str, Any]:
    rules = cache_rules(family)
    return {
        "models": MAKERS.get(maker(family) or "", ""),
        "seconds": rules.lifetime,
        "withHourSwitch": rules.longer_lifetime if family == "claude" else rules.lifetime,
    }


def toolpkg(thresholds: Thresholds) -> bytes:
    """The plugin for Operit, as the file that the app imports."""
    files = _read_skill(FILES / "skills/operit_plugin")
    manifest = json.loads(files["manifest.json"]) | {"version": _project()["version"]}
    limits = {
        **_reminder_sizes(thresholds),
        "lifetimes": [_lifetime(family) for family in FAMILIES],
        "onPhone": sorted(ON_PHONE),
    }
    for name, content in ("manifest.json", manifest), ("limits.json", limits):
        files[name] = json.dumps(content, ensure_ascii=False, indent=2).encode()
    return zipped(files)


def how_to_import(file: Path, thresholds: Thresholds, lang: str) -> str:
    """Only the user can import a plugin. The lines fit the phone's terminal."""
    return say(
        "The plugin for Operit is this file:\n{file}\n"
        "Tap Menu > Packages > Plugins > +,\npick the file, and turn its switch on.\n"
        "Delete any older copy there first.\n"
        "It reminds you from {handoffTokens:,} tokens,\nor {coldTokens:,} if the cache is cold.",
        lang,
        file=file,
        **_reminder_sizes(thresholds),
    )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _keep_changed(folder: Path, new: Files) -> None:
    """Move aside each file in the way that is not as we wrote it.

    The new file cannot take another name, since that is how an agent finds it.
    """
    record = folder / WRITTEN
    known = record.read_text(encoding="ascii", errors="replace") if record.is_file() else ""
    places = (folder / REPLACED / str(number) for number in count(1))
    aside = next(place for place in places if not place.exists())
    for name, content in new.items():
        file = folder / name
        if not file.is_file():
            continue
        held = file.read_bytes()
        if held != content and _digest(held) not in known:
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            file.rename(aside / name)


def write_skills(out: str | Path = "skill_zips", settings: "Settings | None" = None) -> list[Path]:
    """Write the Skills as zips and the plugin for Operit, and the plugin for Claude Code and Codex.

    Parameters
    ----------
    out : str or Path
        The folder to write in. Operit's plugin is its `agent_cache_boost.toolpkg`, and the other
        its folder `acb_plugin`. A file there that you changed is first moved to `replaced_skills`.
    settings : Settings, optional
        Gives the hand-off thresholds, and the guard's language. By default, those of acb.toml.

    Returns
    -------
    list of Path
        One zip for each Skill.

    Examples
    --------
    >>> [file.name for file in acb.write_skills("skill_zips", acb.Settings(messages_low=60))]
    ['conversation_handoff.zip', 'android_ui_automation.zip', 'cache_check.zip']
    """
    from acb.settings import read_settings  # it needs more than the standard library

    folder = Path(out).expanduser()
    settings = settings or read_settings()
    new = _under(PLUGIN, _plugin_files(settings)) | {TOOLPKG: toolpkg(settings)}
    with errors_in(settings.lang), drafted(folder):
        for skill in SKILLS:
            new[f"{skill}.zip"] = zipped(_under(skill, skill_files(skill, settings)))
        _keep_changed(folder, new)
        new[WRITTEN] = "\n".join(map(_digest, new.values())).encode()
        for name, content in new.items():
            with drafted((folder / name).parent) as draft:
                (draft / Path(name).name).write_bytes(content)
    return [folder / f"{skill}.zip" for skill in SKILLS]
