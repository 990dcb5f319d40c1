"""What a tool call is about."""

import pytest

import acb
from acb.readers.targets import target_of, xml_arguments
from tests.helpers import Phone

PATCH = "*** Begin Patch\n*** Update File: src/a.py\n@@\n-x = {cmd: 'old'}\n+y\n*** End Patch"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Read", {"file_path": "/shop/src/a.py", "offset": 200, "limit": 50}),
        ("read", {"filePath": "/shop/src/../src/a.py"}),
        ("read_file", '{"path": "./src/a.py"}'),
        ("ReadFile", {"path": "src\\a.py"}),
        ("Bash", {"command": "cd /shop/src && cat a.py"}),
        ("exec_command", {"cmd": "sed -n '1,220p' a.py", "workdir": "/shop/src"}),
        ("shell", {"command": ["bash", "-lc", "nl -ba src/a.py | sed -n '90,120p'"]}),
        ("exec", 'const r = await tools.exec_command({cmd: "head -n 5 \\"src/a.py\\""});'),
        ("apply_patch", PATCH),
        ("apply_patch", {"patchText": PATCH}),
    ],
)
def test_one_file_has_one_target(tool, arguments):
    assert target_of(tool, arguments, "/shop") == "/shop/src/a.py"


@pytest.mark.parametrize(
    ("tool", "arguments", "target"),
    [
        ("Bash", {"command": "cd '/my shop' && make \n  test", "description": "x"}, "make test"),
        ("Bash", {"command": "cat a.py b.py"}, "cat a.py b.py"),
        ("Bash", {"command": "cat *.py"}, "cat *.py"),
        ("shell", {"command": ["git", "status"]}, "git status"),
        ("exec", "tools.exec_command({cmd: 'ls'}); tools.exec_command({cmd: `pwd`})", "ls; pwd"),
        ("Grep", {"pattern": "def main", "path": "/shop"}, "def main"),
        ("WebFetch", {"url": "https://example.org/a", "prompt": "p"}, "https://example.org/a"),
        ("Skill", {"skill": "invoices", "args": "May"}, "invoices"),
        ("activate_skill", {"name": "invoices"}, "invoices"),
        ("Agent", {"subagent_type": "Explore", "prompt": "p"}, "Explore"),
        ("Agent", {"prompt": "p"}, "general-purpose"),
        ("TodoWrite", {"todos": []}, None),
        ("Read", {"file_path": 7}, None),
        ("Read", None, None),
        ("Bash", "", None),
    ],
)
def test_other_targets(tool, arguments, target):
    assert target_of(tool, arguments, "/shop") == target


def test_long_commands_are_cut_and_stay_apart():
    one, other = (target_of("Bash", {"command": 300 * "a" + end}) for end in "12")
    assert len(one) == len(other) == 160 and one != other


def test_operits_calls(tmp_path):
    call = '<tool name="read_file"><param name="path">/sdcard/a&amp;b.txt</param></tool>'
    phone = Phone().chat("a")
    phone.turn("a", 0, (4000, 0), (5000, 4000), content=call)
    assert list(phone.load(tmp_path).tool_calls.target) == ["/sdcard/a&b.txt"]
    proxied = '<param name="tool_name">a:b</param><param name="params">{"command": "ls"}</param>'
    assert target_of("a:b", xml_arguments(proxied)) == "ls"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["claude-starcar", "codex-hk"])
def test_most_real_calls_have_a_target_however_they_are_loaded(real_logs, name):
    calls = acb.load(real_logs[name]).tool_calls
    assert calls.target.notna().mean() > 0.9
    assert calls.equals(acb.load(real_logs[name], usage_only=True).tool_calls)
