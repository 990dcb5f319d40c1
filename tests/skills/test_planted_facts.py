"""A draft holds what is still true, and nothing that was undone. Undone things are called GONE."""

import itertools
import json
import re

import pytest

from acb_gauge.chats import open_chats
from acb_gauge.handoff import draft, unedited_draft, verify
from acb_gauge.thresholds import read_thresholds
from acb_gauge.tokens import estimate_tokens
from acb_gauge.transcript import read_transcript
from tests.conftest import ROOT
from tests.helpers import Phone
from tests.readers.logs import Session, Thread, usage

DECLINED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
NONE = "(The log shows none.)"
numbers = itertools.count()


class Claude:
    def __init__(self):
        self.log = Session(gitBranch="main")

    def user(self, text, **fields):
        self.log.user(0, text, **fields)
        return self

    def ai(self, text):
        self.log.answer(0, usage(0, 9), body={"content": [{"type": "text", "text": text}]})
        return self

    def call(self, tool, output="ok", failed=False, record=None, **given):
        key = f"t{next(numbers)}"
        use = {"type": "tool_use", "id": key, "name": tool, "input": given}
        self.log.answer(0, usage(0, 9), body={"content": [use]})
        result = {"type": "tool_result", "tool_use_id": key, "content": output, "is_error": failed}
        return self.user([result], toolUseResult=record)

    def run(self, command, output="", code=0):
        head = f"Exit code {code}\n" if code else ""
        return self.call("Bash", head + output, bool(code), command=command)

    def edit(self, path, error=""):
        return self.call("Edit", error or "ok", bool(error), file_path=path)

    def todos(self, states):
        listed = [{"content": text, "status": status} for text, status in states.items()]
        return self.call("TodoWrite", todos=listed)

    def propose(self, plan, approved):
        return self.call("ExitPlanMode", "ok" if approved else DECLINED, not approved, plan=plan)

    def ask(self, question, answer):
        asked = [{"question": question, "options": [{"label": answer}]}]
        return self.call("AskUserQuestion", record={"answers": {question: answer}}, questions=asked)

    def rewound(self, act):
        parent = self.log.lines[-1]["uuid"]
        act(self)
        return self.user("go on", parentUuid=parent)

    def document(self, folder, budget=2000, lang="en"):
        return unedited_draft(read_transcript(self.log.write(folder)), "next", budget, lang)


class Codex(Claude):
    def __init__(self):
        self.log = Thread("t", git={"branch": "main"})

    def item(self, kind, **payload):
        self.log.add(0, "response_item", type=kind, **payload)
        return self

    def user(self, text):
        return self.item("message", role="user", content=[{"text": text}])

    def ai(self, text):
        return self.item("message", role="assistant", content=[{"text": text}])

    def call(self, tool, output, given, key=None):
        key = key or f"c{next(numbers)}"
        text = given if isinstance(given, str) else json.dumps(given)
        self.item("function_call", name=tool, call_id=key, arguments=text)
        return self.item("function_call_output", call_id=key, output=output)

    def run(self, command, output="", code=0):
        result = f"Wall time: 1 seconds\nProcess exited with code {code}\nOutput:\n{output}"
        return self.call("exec_command", result, {"cmd": command})

    def edit(self, path, error=""):
        output = f"apply_patch verification failed: {error}" if error else "Success."
        return self.call("apply_patch", output, f"*** Begin Patch\n*** Update File: {path}\n@@")

    def todos(self, states):
        plan = [{"step": text, "status": status} for text, status in states.items()]
        return self.call("update_plan", "Plan updated", {"plan": plan})

    def propose(self, plan, approved):
        self.log.event(0, "item_completed", item={"type": "Plan", "text": plan})
        self.ai(f"<proposed_plan>{plan}</proposed_plan>")
        return self.user("Implement the plan." if approved else "no")

    def ask(self, question, answer):
        output = json.dumps({"answers": {"q": {"answers": [answer]}}})
        asked = {"questions": [{"id": "q", "question": question}]}
        return self.call("request_user_input", output, asked)

    def rewound(self, act):
        act(self)
        self.log.event(0, "thread_rolled_back", num_turns=1)
        return self


class RecordingCodex(Codex):
    """It also keeps its own record of each command and patch."""

    def run(self, command, output="", code=0):
        key = f"c{next(numbers)}"
        record = {"command": ["/bin/zsh", "-lc", command], "aggregated_output": output}
        self.log.event(0, "exec_command_end", call_id=key, exit_code=code, **record)
        result = f"Process exited with code {code}\nOutput:\n{output}"
        return self.call("exec_command", result, {"cmd": command}, key)

    def edit(self, path, error=""):
        self.log.event(0, "patch_apply_end", success=not error, changes={path: {"type": "update"}})
        return super().edit(path, error)


class ScriptingCodex(Codex):
    """It calls its tools from a script."""

    def run(self, command, output="", code=0):
        script = f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}))"
        result = json.dumps({"exit_code": code, "output": output}, separators=(",", ":"))
        return self.call("exec", f"Script completed\nOutput:\n{result}", script)

    def todos(self, states):
        steps = ", ".join(f'{{step: "{text}", status: "{s}"}}' for text, s in states.items())
        return self.call("exec", "Script completed", f"tools.update_plan({{plan: [{steps}]}})")


class Operit:
    def __init__(self):
        self.phone = Phone().chat("a", title="Shop")

    def user(self, text, sender="user"):
        self.phone.say("a", sender, next(numbers), text)
        return self

    def ai(self, text):
        return self.user(text, "ai")

    def call(self, tool, body, failed=False, **given):
        params = "".join(f'<param name="{name}">{text}</param>' for name, text in given.items())
        status = "error" if failed else "success"
        return self.ai(
            f'<tool name="{tool}">{params}</tool><tool_result name="{tool}" status="{status}">'
            f"<content>{body}</content></tool_result>"
        )

    def run(self, command, output="", code=0):
        result = json.dumps({"command": command, "output": output, "exitCode": code})
        return self.call("super_admin:terminal", result, command=command.replace("&", "&amp;"))

    def edit(self, path, error=""):
        return self.call("apply_file", f"<error>{error}</error>", bool(error), path=path)

    def todos(self, states):
        marks = {text: "x" if status == "completed" else " " for text, status in states.items()}
        return self.ai("\n".join(f"- [{mark}] {text}" for text, mark in marks.items()))

    def propose(self, plan, approved):
        self.ai(f"计划：\n1. {plan}\n2. 测试\n可以开始吗？")
        return self.user("好的" if approved else "不行")

    def ask(self, question, answer):
        return self.ai(question).user(answer)

    def rewound(self, act):
        return self  # the app deletes those messages

    def document(self, folder, budget=2000, lang="en"):
        limits = read_thresholds(ROOT / "skills/conversation_handoff/SKILL.md")
        with open_chats(self.phone.write(folder / "a.zip"), limits) as chats:
            return draft("Shop", chats.facts("a"), budget, lang, for_editing=False)


@pytest.fixture(params=[Claude, Codex, RecordingCodex, ScriptingCodex, Operit])
def chat(request):
    return request.param().user("Mend the refunds")


def section(document, heading):
    text = re.search(rf"^## {heading}.*\n((?:.+\n)*)", document, re.M)[1]
    return [line.removeprefix("- ") for line in text.splitlines()]


def test_all_that_is_true_is_there_and_nothing_that_was_undone(chat, tmp_path):
    chat.propose("GONE superseded", True).propose("Use integer cents", True)
    chat.propose("GONE rejected", False).ask("Which database?", "SQLite")
    chat.todos({"GONE done": "pending", "GONE dropped": "pending", "Migrate": "pending"})
    chat.run("cat /shop/rules.md", "RAW text").edit("/shop/refund.py", "GONE no match")
    chat.edit("/shop/refund.py").edit("/etc/hosts", "No access")
    chat.run("pytest -x tests/a.py", "FAILED GONE - assert", 1).run("pytest tests/a.py", "3 passed")
    chat.run("make lint", "GONE fine").run("make lint", "RAW line\nerror: unused name\nbye now", 2)
    chat.run("git checkout -b GONE", "Switched to a new branch 'GONE'")
    chat.run("git switch -c fix/cents", "Switched to a new branch 'fix/cents'")
    chat.run("git commit -m GONE", "[fix/cents aaaaaa1] GONE amended\n")
    chat.run("git add . && git commit --amend", "[fix/cents bbbbbb2] Count in cents\n")
    chat.run("git commit -m GONE", "[fix/cents aaaaaa3] GONE reset\n").run("git reset HEAD~1")
    chat.run("git commit -m GONE", "[fix/cents aaaaaa4] GONE reverted\n")
    chat.run("git revert aaaaaa4", '[fix/cents bbbbbb5] Revert "GONE reverted"\n')
    chat.edit("/shop/GONE.py").run("git restore /shop/GONE.py")
    chat.todos({"GONE done": "completed", "Migrate": "pending", "Export": "pending"})
    chat.ai("Committed. Shall I keep the old column?").user("yes").ai("Kept.")
    chat.rewound(lambda chat: chat.user("GONE").edit("/GONE").todos({"GONE": "pending"}).ai("GONE"))
    document = chat.document(tmp_path)

    assert not re.search("GONE|RAW|aaaaaa", document)
    assert section(document, "Goal")[0] == "Mend the refunds"
    assert section(document, "Open steps") == ["Migrate", "Export"]
    status = section(document, "Status")
    assert status[-2:] == ["Commit bbbbbb2 Count in cents", "Commit bbbbbb5 Revert"]
    assert "Branch: fix/cents" in status and str(tmp_path) in status[-3]
    assert status[0].startswith("Rewound turns") != isinstance(chat, Operit)
    assert section(document, "Changed") == ["/shop/refund.py", "Only read: /shop/rules.md"]
    edit, lint = section(document, "Known failures")
    assert re.search("/etc/hosts → failed .*No access", edit)
    assert lint == "make lint → failed (error: unused name)"
    assert section(document, "Important") == ["pytest tests/a.py → succeeded (3 passed)"]
    plan, *answers = section(document, "Decisions")
    assert plan.startswith("Approved plan") and "Use integer cents" in plan
    assert answers == ["Which database? → SQLite", "Shall I keep the old column? → yes"]
    assert verify(document, 2000, "en") == []


def test_a_bare_yes_is_nowhere_without_its_question(chat, tmp_path):
    document = chat.ai("Done.").user("yes").ai("Going on.").document(tmp_path)
    assert not re.search(r"\byes\b", document)


@pytest.mark.parametrize(
    ("answer", "action"),
    [
        ("Done. Shall I drop v1.2? It is unused.", "Shall I drop v1.2? → next"),
        ("改好了。要提交吗？", "要提交吗？ → next"),
        ("Is password:\nplum!tree right?", "Is password: [masked] right? → [masked]"),
        ("Why? It was rounding. That is mended. All pass.", "next"),
    ],
)
def test_a_short_held_message_comes_with_its_question(tmp_path, answer, action):
    assert section(Claude().user("Mend it").ai(answer).document(tmp_path), "Next") == [action]


def test_a_request_is_open_until_it_is_answered(chat, tmp_path):
    chat.ai("Done.").user("Now the docs").ai("I will look.").run("ls")
    assert section(chat.document(tmp_path), "Open steps") == ["Not answered yet: Now the docs"]


def test_secrets_stay_masked_and_text_stays_text(chat, tmp_path):
    chat.ai("What is the password?").user("plumtree").ask("Use <img src=x>?", "[a](http://b)")
    chat.todos({"## Status": "pending", "set API_KEY=plum1234": "pending"})
    chat.run("mysql -pplum1234 shop", "error: token=plum1234 is wrong", 1)
    chat.run("git commit", "[main abcdef1] <script> password: plum1234\n")
    document = chat.document(tmp_path)
    assert not re.search(r"plum|<img|<script|\]\(|- #", document)
    assert "What is the password? → [masked]" in document
    assert verify(document, 2000, "en") == []


@pytest.mark.parametrize(
    ("runs", "failures"),
    [
        ([("pytest a.py", "", 1), ("pytest -q", "9 passed", 0)], []),
        ([("pytest", "", 1), ("pytest a.py", "1 passed", 0)], ["pytest → failed"]),
        ([("pytest", "", 1), ("pytest 2>&1 | tail -3", "9 passed", 0)], []),
        (
            [("pytest | tail", "1 failed, 8 passed", 0)],
            ["pytest | tail → failed (1 failed, 8 passed)"],
        ),
        ([("lint && build", "", 1), ("lint", "", 0), ("build", "", 0)], []),
        ([("lint && build", "", 1), ("lint", "", 0)], ["lint && build → failed"]),
        ([("make test", "", 1), ("make", "", 0)], ["make test → failed"]),
        ([("git commit -m a", "", 1), ("git commit -m b", "", 0)], []),
        ([("grep x a.py", "", 1)], []),
    ],
)
def test_which_failures_still_stand(tmp_path, runs, failures):
    chat = Claude().user("Mend it")
    for run in runs:
        chat.run(*run)
    assert section(chat.document(tmp_path), "Known failures") == (failures or [NONE])


def test_a_pipe_hides_how_a_command_ended(tmp_path):
    chat = Claude().user("Mend it").run("make | tail").run("git commit -m GONE | tail", "refused")
    document = chat.document(tmp_path)
    assert section(document, "Important") == ["make | tail → the log does not show how it ended"]
    assert "GONE" not in document


def test_files_that_commands_write_and_remove(tmp_path):
    chat = Claude().user("Mend it").edit("old.py").run("rm old.py").run("echo a > /dev/null")
    document = chat.run("cat > .env <<'E' && make\nGONE\nE").document(tmp_path)
    assert section(document, "Changed") == ["Removed: /home/me/shop/old.py", "/home/me/shop/.env"]
    assert "GONE" not in document


def test_a_file_on_windows_has_one_name(tmp_path):
    chat = Claude()
    chat.log = Session(cwd=r"C:\Users\me\shop")
    chat.user("Mend it").edit(r"C:\Users\me\shop\src\old.py").run("rm src/old.py")
    document = chat.run("echo a > ../notes.md").document(tmp_path)
    changed = [r"Removed: C:\Users\me\shop\src\old.py", r"C:\Users\me\notes.md"]
    assert section(document, "Changed") == changed


def test_a_rebase_outdates_ids_and_another_folder_has_its_own_branch(tmp_path):
    chat = Claude().user("Mend it").run("git commit", "[main aaaaaa1] One").run("git pull --rebase")
    chat.run("cd /other && git commit", "[docs bbbbbb2] Two").run("git commit -qm 'Three more'")
    status = section(chat.document(tmp_path), "Status")
    assert status[1] == "Branch: main"
    assert status[3:] == ["Commit One", "Commit bbbbbb2 Two (docs)", "Commit Three more"]


def test_claude_codes_tasks_and_what_is_said_beside_a_turn(tmp_path):
    chat = Claude().user("Implement it", planContent="Cents")
    for number, subject in enumerate(["GONE done", "GONE deleted", "GONE name", "Export"], 1):
        chat.call("TaskCreate", f"Task #{number} created", subject=subject)
    chat.call("TaskUpdate", taskId="1", status="completed")
    chat.call("TaskUpdate", taskId="2", status="deleted")
    chat.call("TaskUpdate", taskId="3", subject="Migrate", status="in_progress")
    chat.call("TaskUpdate", record={"success": False}, taskId="4", status="completed")
    chat.call("Bash", f"{DECLINED} the user said:\nNever push", True, command="git push GONE")
    chat.log.add("attachment", 0, attachment={"type": "queued_command", "prompt": "Be brief"})
    chat.call("Bash", record={"backgroundTaskId": "b1"}, command="make")
    chat.user("<task-notification><task-id>b1</task-id><status>failed</status>").ai("It failed.")
    chat.log.add("system", 0, gitBranch="fix/cents")
    document = chat.document(tmp_path)
    assert section(document, "Open steps") == ["In progress: Migrate", "Export"]
    assert section(document, "Goal")[1:] == ["Asked later: Never push", "Asked later: Be brief"]
    assert section(document, "Known failures") == ["make → failed"]
    assert section(document, "Decisions") == ["Approved plan: Cents"]
    assert "Branch: fix/cents" in document and "GONE" not in document


def test_a_summary_or_a_stray_line_takes_nothing_back_but_a_rewind_to_the_start_does(tmp_path):
    chat = Claude().user("GONE").ai("GONE").user("Mend it", parentUuid=None).edit("/a.py")
    chat.log.add("system", 0, subtype="compact_boundary", parentUuid=None)
    chat.user("So far", isCompactSummary=True).user("More").edit("/b.py")
    chat.log.add("progress", 0, parentUuid="s-2")
    document = chat.document(tmp_path)
    assert section(document, "Changed") == ["/a.py", "/b.py"] and "GONE" not in document


def test_codexs_slow_commands_moved_files_and_a_plan_that_waits(tmp_path):
    chat = Codex().user("Mend it")
    for session, command in (7, "make test"), (8, "serve"):
        chat.call("exec_command", f"Process running with session ID {session}", {"cmd": command})
    chat.call("write_stdin", "Process exited with code 2\nOutput:\nno rule", {"session_id": 7})
    chat.call("apply_patch", "Success.", "*** Update File: a.py\n*** Move to: b.py\n")
    document = chat.ai("<proposed_plan>Cents</proposed_plan>").document(tmp_path)
    assert section(document, "Known failures") == ["make test → failed (no rule)"]
    assert section(document, "Important") == ["serve → the log does not show how it ended"]
    assert section(document, "Changed") == ["Removed: /home/me/shop/a.py", "/home/me/shop/b.py"]
    assert section(document, "Decisions") == ["Proposed plan, not approved yet: Cents"]
    assert "Branch: main" in document


def test_a_record_of_an_unknown_shape_is_reported_and_the_rest_is_drafted(tmp_path):
    document = Claude().user("Mend it").call("TodoWrite", todos=3).edit("/a.py").document(tmp_path)
    assert "could not be read" in document and section(document, "Changed") == ["/a.py"]


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("budget", [500, 2000])
def test_a_long_chat_keeps_what_matters_most_and_counts_the_rest(tmp_path, budget, lang):
    chat = Claude().user("Mend it").propose("Cents " * 900, True)
    for number in range(100):
        chat.user(f"Request {number} " + "word " * 70).edit(f"/shop/file_{number}.py")
    chat.todos({f"Step {number}": "pending" for number in range(30)}).ai("Done.")
    document = chat.document(tmp_path, budget, lang)
    assert estimate_tokens(document) <= budget and f"{budget:,}" in document
    assert "- Step 0\n" in document and "Cents" in document and "s.jsonl" in document
    if lang == "en":
        *steps, note = section(document, "Open steps")
        assert note == f"({30 - len(steps)} more left out for length)"
