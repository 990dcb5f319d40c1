"""The hook's own command lines, in each shell that an agent runs them in."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import acb
from acb.packing import PLUGIN, PLUGIN_ROOT
from tests.conftest import ROOT
from tests.helpers import WINDOWS, bare_environment, process
from tests.readers.logs import Session, usage

SOURCE = ROOT / PLUGIN_ROOT
CLAUDE_CODE = "hooks/hooks.json"
CODEX = json.loads((SOURCE / ".codex-plugin/plugin.json").read_bytes())["hooks"]
# The shell's command line, the hook's file, and its field.
POWERSHELL = "powershell -NoProfile -Command"
WAYS = {
    "win32": [
        ("cmd /c", CODEX, "commandWindows"),
        (POWERSHELL, CODEX, "commandWindows"),
        (POWERSHELL, CLAUDE_CODE, "command"),
    ],
    "others": [
        ("sh -c", CLAUDE_CODE, "command"),
        ("bash -c", CLAUDE_CODE, "command"),  # as Git Bash
        ("bash -c", CODEX, "command"),
    ],
}["win32" if WINDOWS else "others"]
NAMES = "python3", "python", "py"
PYTHON = f'"{sys.executable}" ' + ("%*" if WINDOWS else '"$@"')
STORE = "echo Python was not found >&2\n" + ("exit /b 9009" if WINDOWS else "exit 49")


def program(folder, name, text):
    folder.mkdir(exist_ok=True)
    file = folder / (f"{name}.cmd" if WINDOWS else name)
    file.write_text(("@echo off\n" if WINDOWS else "#!/bin/sh\n") + text + "\n", encoding="utf-8")
    file.chmod(0o755)


def command_of(plugin, file, field, root):
    ((hook,),) = (
        group["hooks"]
        for group in json.loads((plugin / file).read_bytes())["hooks"]["UserPromptSubmit"]
    )
    return hook[field].replace("${CLAUDE_PLUGIN_ROOT}", str(root))


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed") / "张 三 (1)"
    acb.write_skills(folder, acb.Settings(guard_tokens=40_000, lang="zh"))
    return folder / PLUGIN / PLUGIN_ROOT


@pytest.fixture(params=WAYS, ids=" ".join)
def send(request, tmp_path):
    """The answer to a message in a cold chat, where the only Pythons are these programs."""
    shell, file, field = request.param
    name, *flags = shell.split()
    if not (found := shutil.which(name)):
        pytest.skip(f"{name} is not here")
    if name == "powershell" and hasattr(ctypes.windll.ntdll, "wine_get_version"):
        pytest.skip("Wine's PowerShell runs nothing")
    (tools := tmp_path / "bin").mkdir()
    for tool in () if WINDOWS else ("sh", "cat"):
        (tools / tool).symlink_to(shutil.which(tool))
    path = [tools, Path(os.environ["COMSPEC"]).parent] if WINDOWS else [tools]
    env = bare_environment(tmp_path) | {"PATH": os.pathsep.join(map(str, path))}
    for python in NAMES:  # cmd would look here first
        program(tmp_path / "project", python, "echo the project was run")

    def send(tokens=150_000, plugin=SOURCE, root=None, **programs):
        for python, text in programs.items():
            program(tools, python, text)
        log = Session().user(0).answer(0, usage(tokens - 1000, 1000))
        for line in log.lines:
            line["timestamp"] = line["timestamp"].replace("2026", "2020")
        event = {"transcript_path": str(log.write(tmp_path)), "prompt": "继续"}
        command = command_of(plugin, file, field, root or plugin)
        # cmd does not read the usual escape of a quote.
        line = f'{shell} "{command}"' if name == "cmd" else [found, *flags, command]
        done = subprocess.run(
            line,
            input=json.dumps(event, ensure_ascii=False).encode(),
            capture_output=True,
            cwd=tmp_path / "project",
            env=env,
        )
        if root:
            return done
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout.decode("ascii").strip() or "{}")  # so no code page matters

    return send


@pytest.mark.parametrize("name", NAMES)
def test_python_is_found_by_any_name_and_past_the_stores_stand_ins(send, tmp_path, name):
    assert "150,000 tokens" in send(**dict.fromkeys(NAMES, STORE) | {name: PYTHON})["reason"]
    (kept,) = tmp_path.rglob("*-message.txt")
    assert kept.read_text(encoding="utf-8") == "继续"
    assert send() == {}


def test_python_alone_is_enough(send):
    assert send(50_000, python=PYTHON) == {}
    assert send()["decision"] == "block"


@pytest.mark.parametrize("programs", [{}, {"python": STORE, "python3": STORE}])
def test_with_no_python_it_says_so_and_holds_nothing(send, programs):
    ((key, said),) = send(**programs).items()
    assert key == "systemMessage" and "no Python 3.9" in said and "找不到 Python" in said


def test_a_python_that_is_too_old_counts_as_none(send, tmp_path):
    (old := tmp_path / "old.py").write_text(
        "import runpy, sys\nsys.hexversion = 0x030812F0\n"
        "runpy.run_path(sys.argv[2], run_name='__main__')",
        encoding="utf-8",
    )
    assert "no Python 3.9" in send(python3=PYTHON.replace('" ', f'" "{old}" '))["systemMessage"]


def test_the_users_threshold_and_language_reach_the_guard(send, packed):
    assert "50,000 token 要" in send(50_000, packed, python=PYTHON)["reason"]


def test_a_plugin_that_was_removed_under_a_running_agent_holds_nothing(send, tmp_path):
    done = send(root=tmp_path / "gone", python3=PYTHON)
    assert done.returncode != 2 and done.stdout == b""  # 2 means "block"


@pytest.mark.skipif(WINDOWS or not shutil.which("pwsh"), reason="for PowerShell outside Windows")
def test_powershell_takes_only_its_half_of_claude_codes_command(tmp_path, packed):
    program(tmp_path / "hooks", "guard.cmd", 'echo cmd "$@" "$(cat)"')
    program(tmp_path / "hooks", "guard.sh", "echo sh")
    command = command_of(packed, CLAUDE_CODE, "command", tmp_path)
    env = os.environ | {"HOME": str(tmp_path), "POWERSHELL_TELEMETRY_OPTOUT": "1"}
    done = process("pwsh", "-NoProfile", "-Command", command, input="event", env=env)
    assert (done.returncode, done.stdout, done.stderr) == (0, "cmd --lang zh event\n", "")
