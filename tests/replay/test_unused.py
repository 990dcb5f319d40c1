"""Switching off what was offered and never used."""

import json
import tomllib

import pytest

import acb
from tests.helpers import run, run_json, write_json
from tests.readers.logs import Session, Thread, usage

pytestmark = pytest.mark.slow
SETTING = {
    "permissions": {"deny": ["Workflow", "Agent(zz-translator)"]},
    "skillOverrides": {"zz-recipes": "user-invocable-only"},
    "deniedMcpServers": [{"serverName": "zz-my.tickets"}],
}


def claude_home(folder, chats, settings=None):
    """Chats of three requests, two minutes apart. Each uses one Skill, and no other item."""
    tools = ["Workflow", "Bash", "Read", "Edit", "Skill", "ToolSearch"]
    shape = {"system": [], "tools": [{"name": name, "description": "x" * 4000} for name in tools]}
    skills = ["zz-invoices", "zz-recipes", "zz-plugin:deploy", "workflow-authoring"]
    listings = [
        {
            "type": "skill_listing",
            "names": skills,
            "content": "\n".join(f"- {name}: {'x' * 2000}" for name in skills),
        },
        {
            "type": "agent_listing_delta",
            "addedTypes": ["zz-translator", "general-purpose"],
            "addedLines": ["x" * 2000] * 2,
        },
        {
            "type": "mcp_instructions_delta",
            "addedNames": ["zz-my.tickets"],
            "addedBlocks": ["x" * 2000],
        },
        {"type": "deferred_tools_delta", "addedNames": ["WebFetch"], "addedLines": ["WebFetch"]},
    ]
    call = {"type": "tool_use", "id": "t", "name": "Skill", "input": {"skill": "zz-invoices"}}
    for number in range(chats):
        at = 120 * number
        log = Session(f"s{number}", version="2.1.358").user(at)
        for listing in listings:
            log.add("attachment", at, attachment=listing)
        first = usage(16_000, 0, 0) if number else usage(0, 16_000, 0)
        log.answer(at + 1, first, body={"content": [call]}, requestRef=f"r{number}")
        log.result(at + 2).answer(at + 3, usage(16_000, 1000, 0))
        log.user(at + 4).answer(at + 5, usage(17_000, 1000, 0))
        log.lines[1:1] = [
            {"type": "api-request-shape", "shapeHash": "h", "shape": shape},
            {"type": "api-request", "id": f"r{number}", "shapeHash": "h", "params": {}},
        ]
        log.write(folder / ".claude/projects/-shop")
    if settings:
        write_json(folder / ".claude/settings.json", settings)
    return folder / ".claude"


def members(setting):
    return json.loads("{" + setting + "}")


def test_it_saves_the_unused_items_in_every_request(tmp_path):
    history = acb.load(claude_home(tmp_path, 20)).tweak(block_tokens=1)
    found = acb.whatif(history, drop_unused=True)
    assert members(found.setting) == SETTING
    # The tool has 4,000 characters and the other three 2,000 each, besides their names. At 3.8
    # to a token, that makes 2,632.
    (tokens,) = set(found.requests.baseline_window - found.requests.what_if_window)
    assert tokens == pytest.approx(2632, rel=0.01)
    assert 1e6 * found.saving == pytest.approx(tokens * (3.75 + 59 * 0.3))
    # A plugin's Skill, and the one without which the prompt grows
    assert "2 unused items stay, since we have tried no setting" in " ".join(found.text.split())

    step = acb.plan(history).set_index("action").loc["drop_unused"]
    assert step.saving == pytest.approx(found.saving)
    assert "can no longer call on 4 items" in step.text


def test_the_plan_waits_for_twenty_chats(tmp_path):
    history = acb.load(claude_home(tmp_path, 19))
    assert "drop_unused" not in list(acb.plan(history).action)
    found = acb.whatif(history, drop_unused=True)
    assert found.saving > 0
    assert "offered in at most 19 chats" in " ".join(found.text.split())


def test_the_setting_joins_the_files_list_and_shows_nothing_else(tmp_path):
    own = {
        "permissions": {"deny": ["Read(./zz-vault)", "Workflow"], "allow": ["Bash(SECRET)"]},
        "env": {"KEY": "SECRET"},
    }
    home = claude_home(tmp_path, 2, own)
    found = run_json("whatif", home, "--drop-unused")
    denied = ["Read(./zz-vault)", "Workflow", "Agent(zz-translator)"]
    assert members(found["setting"])["permissions"] == {"deny": denied}
    assert "The file already has permissions: put the new" in " ".join(found["text"].split())
    assert "SECRET" not in json.dumps(found)
    assert json.loads((home / "settings.json").read_text()) == own


def test_a_file_that_holds_it_all_is_already_set(tmp_path):
    own = SETTING | {"skillOverrides": {"zz-recipes": "off"}}
    plan = acb.plan(acb.load(claude_home(tmp_path, 20, own))).set_index("action")
    assert plan.already_set["drop_unused"]


def test_no_name_reaches_what_is_shared(tmp_path):
    home = claude_home(tmp_path, 20, {"permissions": {"deny": ["Read(./zz-vault)"]}})
    assert "zz-recipes" in run("check", home)
    run("report", home, "--out", tmp_path / "out")
    texts = [(tmp_path / "out" / name).read_text("utf-8") for name in ("report.html", "issue.md")]
    assert "Switch off what is never used" in texts[0]
    assert [text for text in [*texts, run("check", home, "--details")] if "zz-" in text] == []


def test_a_share_file_saves_as_much_and_has_no_names_to_paste(tmp_path):
    home = claude_home(tmp_path, 2)
    run("share", home, "--out", tmp_path / "shared.zip")
    own, theirs = (
        acb.whatif(acb.load(path), drop_unused=True) for path in (home, tmp_path / "shared.zip")
    )
    assert theirs.saving == pytest.approx(own.saving)
    assert "On the logs themselves" in theirs.setting


def test_codex_gets_a_table_for_each_skill(tmp_path):
    listing = "\n".join(f"- {name}: {'x' * 400} (file: /s/{name}/SKILL.md)" for name in "ab")
    text = f"<skills_instructions>\n### Available skills\n{listing}\n</skills_instructions>"
    content = [{"type": "input_text", "text": text}]
    log = Thread("t").add(0, "response_item", type="message", role="developer", content=content)
    path = log.turn(1).count(2, 9000).turn(3).count(4, 9500, 8960).write(tmp_path)
    off = tomllib.loads(acb.whatif(acb.load(path), drop_unused=True).setting)["skills"]["config"]
    assert off == [{"name": "a", "enabled": False}, {"name": "b", "enabled": False}]


def test_a_log_without_the_items_says_so():
    found = acb.whatif(acb.load(acb.SAMPLE), drop_unused=True)
    assert (found.saving, found.setting) == (0, None)
    assert found.text.startswith("Operit: the log does not list the tools")
    assert "$" not in found.text


def test_a_setting_outside_the_plan_names_the_version_that_has_it(tmp_path):
    home = claude_home(tmp_path, 2)
    for log in home.rglob("*.jsonl"):
        log.write_text(log.read_text().replace("2.1.358", "2.1.100"))
    text = acb.whatif(acb.load(home), drop_unused=True).text
    assert "from 2.1.100 to 2.1.129 or later" in " ".join(text.split())
