"""What a chat starts with. 38 characters are 10 tokens."""

import pytest

import acb
from tests.helpers import write_lines
from tests.readers.logs import Session, Thread, usage


@pytest.fixture(params=[False, True], ids=["whole", "usage_only"])
def load(request):
    return lambda path: acb.load(path, usage_only=request.param)


def text(tokens, opening="", end=""):
    return opening.ljust(tokens * 38 // 10 - len(end), ".") + end


def rows(frame, columns):
    chosen = frame[columns.split()].astype(object)
    return [tuple(row) for row in chosen.where(chosen.notna(), None).values]


def attach(log, kind, second=0, **fields):
    return log.add("attachment", second, attachment={"type": kind} | fields)


def call(name, **arguments):
    return {"content": [{"type": "tool_use", "id": "t", "name": name, "input": arguments}]}


def listing(log, second=0):
    return attach(log, "skill_listing", second, content=text(10, "- tax: "))


def test_claude_codes_start(tmp_path, load):
    log = Session().user(0)
    skills = text(20, "- shop:tax: a\n- step: b", "\n") + text(10, "- pdf: ")
    attach(log, "skill_listing", content=skills, names=["shop:tax", "pdf"])
    attach(log, "agent_listing_delta", addedTypes=["Plan"], addedLines=[text(30)])
    deferred = ["WebFetch", "mcp__my_db__query"]
    attach(log, "deferred_tools_delta", addedNames=deferred, addedLines=deferred)
    attach(log, "mcp_instructions_delta", addedNames=["my db"], addedBlocks=[text(40)])
    attach(log, "instructions", files=[{"path": "/C.md", "type": "User", "content": text(50)}])
    attach(log, "hook_success", hookName="SessionStart:startup", content=text(60), command="hi")
    attach(log, "hook_success", hookName="SessionStart:startup", content="", stdout=text(70))
    attach(log, "hook_system_message", hookName="SessionStart:startup", content=text(70))
    log.answer(5, usage(0, 9000)).user(6)
    attach(log, "nested_memory", 6, path="/sub/CLAUDE.md", content=text(80))
    attach(log, "hook_additional_context", 6, hookName="PostToolUse:Bash", content=[text(90)])
    offered = load(log.answer(9, usage(9000, 100)).write(tmp_path)).offered
    assert set(rows(offered, "kind name tokens tool scope")) == {
        ("skill", "shop:tax", 20, None, None),
        ("skill", "pdf", 10, None, None),
        ("agent", "Plan", 30, None, None),
        ("tool", "WebFetch", 2, "WebFetch", None),  # 9 characters, with the line's end
        ("mcp", "my_db", 5, "mcp__my_db__query", None),  # 18
        ("mcp", "my_db", 40, None, None),
        ("memory", "/C.md", 50, None, "user"),
        ("hook", "SessionStart: hi", 60, None, None),
    }
    assert list(offered.server.dropna()) == ["my db"]
    assert set(rows(offered, "step until definition")) == {(0, None, False)}


def test_no_size_is_guessed(tmp_path, load):
    log = attach(Session().user(0), "skill_listing", content=text(100), names=["a", "b"])
    attach(log, "deferred_tools_delta", addedNames=["Monitor"])
    attach(log, "deferred_tools_delta", addedNames=["Back"], readdedNames=["Back"], addedLines=[])
    offered = load(log.answer(5, usage(0, 9000)).write(tmp_path)).offered
    assert rows(offered, "name tokens") == [("all Skills", 100), ("Monitor", None)]


def test_a_summary_removes_the_listings_and_keeps_the_memory(tmp_path, load):
    log = attach(listing(Session().user(0)), "instructions", files=[{"path": "m", "content": "a"}])
    listing(log.answer(5, usage(0, 9000)).user(6), 6).answer(9, usage(9000, 100))
    listing(log.add("system", 10, subtype="compact_boundary").user(11), 11)
    offered = load(log.answer(15, usage(0, 5000)).write(tmp_path)).offered
    assert rows(offered, "name step until") == [
        ("m", 0, None),
        ("tax", 0, 2),
        ("tax", 1, 2),
        ("tax", 2, None),
    ]


def test_a_fork_starts_with_what_its_parent_held(tmp_path, load):
    parent = listing(Session().user(0)).answer(5, usage(0, 9000))
    fork = Session("f")
    fork.lines = list(parent.lines)
    fork.user(30).answer(35, usage(9000, 50)).write(tmp_path)
    listing(parent.user(6), 6).answer(9, usage(9000, 100)).write(tmp_path)
    account = load(tmp_path)
    assert rows(account.offered, "conversation_id step") == [("s", 0), ("s", 1), ("f", 0)]
    assert rows(account.where(session_id="f").offered, "conversation_id step") == [("f", 0)]


def test_two_histories_that_share_a_chat_list_it_once(tmp_path):
    for folder, name in ("one", "a"), ("two", "a"), ("two", "b"):
        log = listing(Session(name).user(0))
        log.answer(5 + (name == "b"), usage(0, 9000), body=call("Skill", skill="tax"))
        log.write(tmp_path / folder)
    account = acb.load([tmp_path / "one", tmp_path / "two"])
    assert sorted(account.offered.conversation_id) == ["a", "b"]
    assert sorted(account.uses.conversation_id) == ["a", "b"]


def test_uses_of_skills_and_subagents(tmp_path, load):
    log = Session().user(0, "<command-name>/model</command-name>")
    log.user(1, "<command-message>tax</command-message>\n<command-name>/shop:tax</command-name>")
    log.answer(5, usage(0, 9000), body=call("Skill", skill="pdf")).result(6)
    log.answer(9, usage(9000, 100), body=call("Agent", subagent_type="Plan", prompt="p"))
    assert rows(load(log.write(tmp_path)).uses, "step kind name") == [
        (0, "skill", "shop:tax"),
        (1, "skill", "pdf"),
        (2, "agent", "Plan"),
    ]


def says(thread, second, role, *texts):
    content = [{"type": "input_text", "text": one} for one in texts]
    return thread.add(second, "response_item", type="message", role=role, content=content)


def test_codexs_start_and_uses(tmp_path, load):
    tools = [{"name": "look", "description": text(10)}, {"name": "later", "deferLoading": True}]
    log = Thread(
        "t", base_instructions={"text": text(100)}, dynamic_tools=[{"name": "app", "tools": tools}]
    )
    skill = text(20, "- shop:tax: ", " (file: r0/taxes/SKILL.md)\n")
    servers = text(10, "<tools>", "\n") + text(30, "- mcp__db: ", "\n")
    says(log, 0, "developer", text(100))  # the system prompt, logged again
    says(log, 0, "developer", text(40, "<skills_instructions>", "\n") + skill, servers)
    says(log, 0, "user", text(60, "# AGENTS.md") + "--- project-doc ---" + text(70))
    says(log.turn(1), 1, "user", "Go on.", "<skill>\n<name>pdf</name>")
    script = 'tools.mcp__db__query({}); tools.exec_command({cmd: "cat /s/taxes/SKILL.md"})'
    log.add(2, "response_item", type="custom_tool_call", name="exec", call_id="c", input=script)
    log.add(2, "response_item", type="function_call", name="add", namespace="mcp__db", call_id="d")
    says(log.count(3, 9000), 4, "developer", text(80, "<permissions instructions>"))
    account = load(log.count(6, 9500).write(tmp_path))
    assert set(rows(account.offered, "step kind name tokens scope")) == {
        (0, "system", "system prompt", 100, None),
        (0, "system", "other instructions", 40 + 10, None),
        (0, "tool", "look", 19, None),  # 38 characters, and 35 of JSON around them
        (0, "skill", "shop:tax", 20, None),
        (0, "mcp", "db", 30, None),
        (0, "memory", "AGENTS.md", 60, "user"),
        (0, "memory", "AGENTS.md (/home/me/shop)", 70, "project"),
    }
    assert rows(account.uses, "kind name") == [
        ("skill", "pdf"),
        ("skill", "shop:tax"),
        ("mcp", "db"),
        ("tool", "exec_command"),
    ]
    assert rows(account.tool_calls, "tool target") == [
        ("exec", "/s/taxes/SKILL.md"),
        ("mcp__db__add", None),
    ]
    assert rows(account.tools_offered, "step tool tokens") == [(0, "look", 19)]


def test_a_changed_list_of_tools_replaces_the_old_one(tmp_path, load):
    log = Session()
    records = []
    system = [{"text": "x-anthropic-billing-header: a"}, {"text": text(100)}]
    for step, names in enumerate([["Read", "Edit"], ["Read"]]):
        tools = [{"name": name} for name in names] + [{"name": "Later", "defer_loading": True}]
        shape = {"system": system, "tools": tools}
        records.append({"type": "api-request-shape", "shapeHash": f"h{step}", "shape": shape})
        records.append({"type": "api-request", "id": f"r{step}", "shapeHash": f"h{step}"})
        log.user(10 * step).answer(10 * step + 5, usage(0, 9000), requestRef=f"r{step}")
    offered = load(
        write_lines(tmp_path / "s.jsonl", log.lines[:1] + records + log.lines[1:])
    ).offered
    assert rows(offered, "name tokens step until") == [
        ("system prompt", 100, 0, None),
        ("Read", 4, 0, 1),  # 16 characters of JSON
        ("Edit", 4, 0, 1),
        ("Read", 4, 1, None),
    ]
