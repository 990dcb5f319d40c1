"""The items of the start and the largest results: named on the user's screen, and nowhere else."""

import json

import pytest

import acb
from acb.present.export.figure_files import save_figure
from tests.helpers import run, run_json
from tests.readers.logs import Session, usage

FILE = "/home/me/shop/SECRETFILE.py"
pytestmark = pytest.mark.slow


def attach(log, kind, **fields):
    log.add("attachment", 0, attachment={"type": kind, **fields})


def planted(folder, skill="SECRETSKILL", file=FILE):
    """A chat of 10,000 tokens at its start, which reads one file three times and runs a command."""
    log = Session().user(0)
    memory = {"path": "/home/me/SECRETHOME/CLAUDE.md", "type": "User", "content": "rule " * 2000}
    attach(log, "instructions", files=[memory])
    attach(log, "skill_listing", content=f"- {skill}: " + "does " * 1000, names=[skill])
    attach(log, "agent_listing_delta", addedTypes=["SECRETAGENT"], addedLines=["- x: " + "y " * 99])
    attach(log, "mcp_instructions_delta", addedNames=["SECRETMCP"], addedBlocks=["ask " * 99])
    attach(log, "hook_success", hookName="SessionStart", command="SECRETHOOK", content="hi " * 99)
    calls = [("Read", {"file_path": file})] * 3 + [("Bash", {"command": "SECRETCOMMAND"})]
    read = 0
    for step, (tool, arguments) in enumerate(calls):
        call = {"type": "tool_use", "id": f"t{step}", "name": tool, "input": arguments}
        write = 1100 if step else 10_000
        log.answer(2 * step + 1, usage(read, write, output=100), body={"content": [call]})
        read += write
        log.user(2 * step + 2, [{"tool_use_id": f"t{step}", "type": "tool_result", "content": "x"}])
    return log.answer(20, usage(read, 1100)).write(folder)


def test_the_first_screen_names_the_largest_items_and_result(tmp_path):
    shown = run("check", planted(tmp_path))
    assert "Largest: memory file /home/me/SECRETHOME/CLAUDE.md (" in shown
    assert "Skill SECRETSKILL (" in shown
    assert "never used" in shown
    # Each result is 1,000 tokens: written 3 times at $3.75 a million, and read 6 times at $0.30.
    assert f"Heaviest result: Read {FILE} (3 times, $0.013)." in shown


def test_a_start_that_is_mostly_unknown_gets_its_price(tmp_path):
    log = Session().user(0)
    attach(log, "skill_listing", content="- tidy: " + "does " * 100, names=["tidy"])
    log.answer(1, usage(0, 10_000)).user(2).answer(3, usage(10_000, 100, output=9000))
    shown = " ".join(run("check", log.write(tmp_path)).split())
    assert "Largest: Skill tidy (" in shown
    # Written once at $3.75 a million, and read once at $0.30
    assert "Each 10,000 tokens that a chat starts with cost you $0.04" in shown


def test_by_tool_and_json_name_every_item(tmp_path):
    path = planted(tmp_path)
    shown = run("check", path, "--by", "tool")
    for name in "FILE", "COMMAND", "HOME", "SKILL", "AGENT", "MCP", "HOOK":
        assert f"SECRET{name}" in shown
    found = run_json("check", path, "--by", "tool")
    assert "SECRETFILE" not in json.dumps(found)
    kinds = {item["kind"] for item in found["start_items"]}
    assert kinds == {"memory", "skill", "agent", "mcp", "hook", "unknown"}
    assert sum(item["tokens"] for item in found["start_items"]) == 10_000


def test_details_give_the_same_numbers_and_no_name(tmp_path):
    path = planted(tmp_path)
    shown = run("check", path, "--details")
    assert "Skill skill-1" in shown
    assert ["#1", "Read", "3", "3,000", "$0.013"] in [line.split() for line in shown.splitlines()]
    own, neutral = (run_json("check", path, *more)["start_items"] for more in ([], ["--details"]))
    assert [item | {"name": ""} for item in neutral] == [item | {"name": ""} for item in own]
    by_tool = "check", path, "--details", "--by", "tool"
    assert "SECRET" not in shown + run(*by_tool) + run(*by_tool, "--json")


def test_no_file_that_is_written_holds_a_name(tmp_path):
    account = acb.load(planted(tmp_path / "logs"))
    out = tmp_path / "out"
    acb.write_report(account, out / "plain", page=True)
    acb.write_report(account, out / "titled", page=True, titles=True)
    save_figure(acb.plot_start_items(account), out / "items")
    acb.share(account, out / "numbers.json")
    assert "What chats start with" in (out / "titled/report.html").read_text(encoding="utf-8")
    for file in out.rglob("*.*"):
        assert b"SECRET" not in file.read_bytes(), file


def test_a_name_stays_text(tmp_path):
    path = planted(tmp_path, skill="$\\frac{<b>$", file="/a/\x1b[2J<script>.py")
    assert "\x1b" not in run("check", path, "--by", "tool") + run("check", path)
    account = acb.load(path)
    html = acb.check(account)._repr_html_()
    assert "&lt;script&gt;.py" in html
    assert "{<b>" not in html
    ax = acb.plot_start_items(account, titles=True)
    ax.figure.canvas.draw()  # as mathematics, the name would not parse
    assert any("frac{<b>" in name.get_text() for name in ax.get_yticklabels())


def test_a_log_without_items_says_so(tmp_path):
    path = Session().user(0).answer(1, usage(0, 1000)).write(tmp_path)
    for more in [], ["--details"], ["--by", "tool"]:
        assert "The log does not itemise what chats start with." in run("check", path, *more)
