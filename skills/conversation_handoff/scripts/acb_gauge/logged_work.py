"""What Claude Code's and Codex's tools mean for the state of the work."""

from __future__ import annotations

import os
import re
import shlex
from typing import TYPE_CHECKING, Any

from acb_gauge.secrets import MASK
from acb_gauge.story import Call, Event, own_words, text_of
from acb_gauge.tail import parsed
from acb_gauge.transcript import Transcript
from acb_gauge.work import Todo, Work, quotable

if TYPE_CHECKING:
    from acb_gauge.tail import Row

WRITERS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
SHELLS = ("Bash", "PowerShell")
CODEX_SHELLS = ("exec_command", "shell", "shell_command", "local_shell_call")
# Their failure leaves nothing to mend.
LOOKING = ("Read", "Grep", "Glob", "ExitPlanMode", "AskUserQuestion", "TodoWrite", "")
DECLINED = ("The user doesn't want to", "[Request interrupted")
PATCHED = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (.+)")
EXIT_CODE = re.compile(r'(?:exited with code|Exit code:?|"exit_code":) ?(-?\d+)')
RUNNING = re.compile(r"Process running with session ID (\d+)")
PROPOSED = re.compile(r"<proposed_plan>(.*?)</proposed_plan>", re.S)
# In the scripts through which newer models call Codex's tools
_TEXT = r"""["']?\s*:\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)"""
SCRIPTED_COMMAND = re.compile(rf"\bcmd{_TEXT}")
SCRIPTED_OUTPUT = re.compile(rf"\boutput{_TEXT}")
SCRIPTED_STEP = re.compile(rf"\bstep{_TEXT}\s*,\s*[\"']?status{_TEXT}")


def logged_work(chat: Transcript) -> Work:
    work = Work(os.path.abspath(chat.path))
    work.taken_back = chat.story.calls_taken_back()
    work.unread = chat.unread
    events = chat.story.events()
    tools = CodexTools(work, events) if chat.agent == "codex" else ClaudeTools(work)
    for kind, content in events:
        try:
            if isinstance(content, str):
                _hear(work, kind, content)
            elif kind == "call":
                work.go_on()
            tools.read(kind, content)
        except (KeyError, TypeError, ValueError, AttributeError, IndexError):
            work.unread += 1
    return work


def _hear(work: Work, kind: str, text: str) -> None:
    if kind == "user" and (words := own_words(text)):
        work.hear_user(words)
    elif kind == "ai":
        if proposed := PROPOSED.search(text):
            work.proposal = proposed[1].strip()
        work.hear_agent(PROPOSED.sub("", text).strip())
    elif kind == "summary":
        work.summary = own_words(text)
    elif kind == "proposal":
        work.proposal = text
    elif kind == "plan":
        work.approve(text)
    elif kind == "folder":
        work.folder = text
    elif kind == "branch":
        work.repository.branch = text
    elif kind == "pull_request":
        work.pull_request = text


class ClaudeTools:
    def __init__(self, work: Work) -> None:
        self.work = work
        self.running: dict[str, str] = {}  # commands in the background, by their task's id

    def read(self, kind: str, content: Any) -> None:
        if kind == "call":
            self._read_call(content, content.arguments or {})
        elif kind == "user" and content.startswith("<task-notification"):
            notice = dict(re.findall(r"<(task-id|status)>(.*?)</", content))
            if command := self.running.pop(notice.get("task-id", ""), ""):
                ok = {"completed": True, "failed": False}.get(notice.get("status", ""))
                self.work.note_command(command, ok, "")

    def _read_call(self, call: Call, given: Row) -> None:
        work = self.work
        path = text_of(given.get("file_path") or given.get("notebook_path"))
        if call.is_error and call.output.startswith(DECLINED):
            reason = call.output.partition("the user said:")[2].partition("\n\nNote:")[0]
            _hear(work, "user", reason)
        elif call.tool in SHELLS:
            self._read_command(call, text_of(given["command"]))
        elif call.is_error:
            if call.tool not in LOOKING and not call.tool.startswith("Task"):
                work.note_call(call.tool, path, re.sub("</?tool_use_error>", "", call.output))
        elif call.tool in WRITERS and path:
            work.note_change(path)
        elif call.tool == "Read" and path:
            work.note_read(path)
        elif call.tool == "TodoWrite":
            work.list_todos([(text_of(todo), todo["status"]) for todo in given["todos"]])
        elif call.tool in ("TaskCreate", "TaskUpdate"):
            self._read_task(call, given)
        elif call.tool == "ExitPlanMode":
            # The result has the plan as the user edited it.
            plan = call.details.get("plan") or given.get("plan")
            file = call.details.get("filePath") or given.get("planFilePath")
            work.approve(text_of(plan), text_of(file))
        elif call.tool == "AskUserQuestion":
            answers = call.details.get("answers") or dict(
                re.findall(r'"(.+?)"="(.*?)"(?=[,.]? |\.?$)', call.output)
            )
            offered = [
                option["label"] for asked in given["questions"] for option in asked["options"]
            ]
            for question, answer in answers.items():
                answer = text_of(answer)
                work.answer(question, answer if answer in offered else quotable(question, answer))
        else:
            work.note_call(call.tool, path, None)

    def _read_command(self, call: Call, command: str) -> None:
        ok: bool | None = not call.is_error
        if ok and (call.details.get("backgroundTaskId") or call.arguments.get("run_in_background")):
            self.running[call.details.get("backgroundTaskId") or call.id] = command
            ok = None
        commit = (call.details.get("gitOperation") or {}).get("commit") or {}
        self.work.note_command(command, ok, call.output, commit=text_of(commit.get("sha"))[:12])

    def _read_task(self, call: Call, given: Row) -> None:
        todos = self.work.todos
        if call.tool == "TaskCreate":
            numbered = re.search(r"#(\w+)", call.output)
            task = (call.details.get("task") or {}).get("id") or (numbered and numbered[1])
            todos[str(task or call.id)] = Todo(text_of(given["subject"]), "pending")
        elif call.details.get("success", True) and (old := todos.get(str(given["taskId"]))):
            subject = text_of(given.get("subject")) or old.text
            todos[str(given["taskId"])] = Todo(subject, given.get("status") or old.status)


class CodexTools:
    """Where Codex keeps its own record of a command or a patch, that is read and not the output."""

    def __init__(self, work: Work, events: list[Event]) -> None:
        self.work = work
        self.running: dict[str, Call] = {}  # by the id of their session
        self.has_patch_records = any(kind == "patch_end" for kind, _ in events)
        self.recorded = {
            text_of(record.get("call_id") or record.get("id"))
            for kind, record in events
            if kind == "command_end"
        }

    def read(self, kind: str, content: Any) -> None:
        if kind == "call":
            self._read_call(content, _as_dict(content.arguments))
        elif kind == "command_end":
            code = content.get("exit_code")
            output = text_of(content.get("aggregated_output") or content.get("stdout"))
            folder = text_of(content.get("cwd")).removeprefix("file://")
            if content.get("status") != "declined":
                ok = None if code is None else code == 0
                self.work.note_command(_command_line(content["command"]), ok, output, folder)
        elif kind == "patch_end" and content.get("success", content.get("status") == "completed"):
            for path, change in (content.get("changes") or {}).items():
                moved = change.get("move_path")
                self.work.note_change(path, exists=change.get("type") != "delete" and not moved)
                if moved:
                    self.work.note_change(moved)

    def _read_call(self, call: Call, given: Row) -> None:
        script = text_of(call.arguments)
        if call.tool == "apply_patch" or "*** Begin Patch" in script:
            self._read_patch(call, script if call.tool == "apply_patch" and not given else "")
        elif call.tool in CODEX_SHELLS:
            self._read_command(call, call.output)
        elif call.tool == "write_stdin":
            if started := self.running.pop(str(given.get("session_id")), None):
                self._read_command(started, call.output)
        elif call.tool == "update_plan" and "plan" in given and not _is_refusal(call.output):
            self.work.list_todos([(text_of(s["step"]), s["status"]) for s in given["plan"]])
        elif call.tool == "request_user_input":
            answers = _as_dict(call.output).get("answers") or {}
            for asked in given.get("questions") or ():
                if chosen := (answers.get(asked["id"]) or {}).get("answers"):
                    answer = MASK if asked.get("isSecret") else "; ".join(chosen)
                    self.work.answer(text_of(asked["question"]), answer)
        if call.tool == "exec":
            self._read_script(call, script)

    def _read_script(self, call: Call, script: str) -> None:
        if "update_plan" in script and (steps := SCRIPTED_STEP.findall(script)):
            self.work.list_todos([(_unquoted(step), _unquoted(state)) for step, state in steps])
        commands = [] if self.recorded else SCRIPTED_COMMAND.findall(script)
        codes = EXIT_CODE.findall(call.output) if commands else []
        outputs = SCRIPTED_OUTPUT.findall(call.output) if commands else []
        whole = call.output if len(commands) == 1 else ""
        for at, command in enumerate(commands):
            # A script shows what it likes, so only one code to each command can be trusted.
            ok = codes[at] == "0" if len(codes) == len(commands) else None
            output = _unquoted(outputs[at]) if len(outputs) == len(commands) else whole
            self.work.note_command(_unquoted(command), ok, output)

    def _read_command(self, call: Call, result: str) -> None:
        if call.id in self.recorded:
            return
        given = _as_dict(call.arguments)
        head, _, output = result.partition("Output:\n")
        if older := _as_dict(result):
            head = f"Exit code: {(older.get('metadata') or older).get('exit_code')}"
            output = text_of(older.get("output"))
        if session := RUNNING.search(head):
            self.running[session[1]] = call
        code = EXIT_CODE.search(head)
        command = _command_line(given.get("cmd") or given.get("command") or "")
        ok = code[1] == "0" if code else None
        self.work.note_command(command, ok, output, text_of(given.get("workdir")))

    def _read_patch(self, call: Call, patch: str) -> None:
        """Without `patch`, it stands as a quoted text within the call's arguments."""
        patch = patch or re.sub(r'\\+n|["`]', "\n", text_of(call.arguments))
        changes = [(verb, path.strip()) for verb, path in PATCHED.findall(patch)]
        code = EXIT_CODE.search(call.output[:300])
        if _is_refusal(call.output) or (code and code[1] != "0"):
            for _, path in changes[:1]:
                self.work.note_call("apply_patch", path, call.output)
        elif not self.has_patch_records:
            for at, (verb, path) in enumerate(changes):
                if verb == "Move to":
                    self.work.note_change(changes[at - 1][1], exists=False)
                self.work.note_change(path, exists=verb != "Delete File")


def _is_refusal(output: str) -> bool:
    return bool(re.match(r"(?i).{0,40}\b(?:failed|rejected|aborted|not allowed|error)\b", output))


def _command_line(command: str | list[str]) -> str:
    """A list is mostly a shell and the line that it is to run."""
    if isinstance(command, str):
        return command
    is_shell = len(command) >= 3 and command[-2] in ("-c", "-lc", "-Command")
    return command[-1] if is_shell else shlex.join(command)


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[1], text[1:-1])


def _as_dict(arguments: Any) -> Row:
    """Codex keeps a call's arguments as a string of JSON."""
    if isinstance(arguments, str) and arguments.startswith("{"):
        return next(parsed([arguments.encode("utf-8", "replace")]), {})
    return arguments if isinstance(arguments, dict) else {}
