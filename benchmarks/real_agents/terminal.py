"""The checks that need a person at the agent's own screen. tmux stands in for the person."""

import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

import acb
from benchmarks.real_agents.checks import Result, printed
from benchmarks.real_agents.job import Bench, Job, Stuck
from benchmarks.real_agents.programs import CLAUDE_CODE, SESSION

PLUGIN = "conversation-handoff@agent-cache-boost"
MESSAGE = "Now mend the tests."
PATIENCE = 120  # seconds
CLAUDE_SCREEN = ("--permission-mode", "default", "--resume", SESSION)
CODEX_SCREEN = ("resume", "--last", "--include-non-interactive", "--no-daemon")


class Screen:
    def __init__(self, job: Job) -> None:
        self.job = job

    def tmux(self, *arguments: str) -> str:
        return self.job.run("tmux", "-S", "tmux.socket", *arguments)

    def shows(self, text: str) -> bool:
        return text in self.tmux("capture-pane", "-p")

    def wait(self, until: Callable[[], bool], seconds: float = PATIENCE) -> bool:
        deadline = time.monotonic() + seconds
        while not until() and time.monotonic() < deadline:
            time.sleep(seconds / 240)
        return until()

    def wait_for(self, text: str) -> None:
        if not self.wait(lambda: self.shows(text)):
            raise Stuck(
                f"its screen never showed {text!r}: "
                f"{' '.join(self.tmux('capture-pane', '-p').split())[-300:]}"
            )

    def press(self, *keys: str) -> None:
        for key in keys:
            time.sleep(2)  # keys that come faster are taken for a paste
            self.tmux("send-keys", key)


@contextmanager
def resumed(job: Job) -> Iterator[Screen]:
    """The job's chat, open on the agent's screen."""
    screen, arguments = Screen(job), CLAUDE_SCREEN if job.program == CLAUDE_CODE else CODEX_SCREEN
    screen.tmux("new-session", "-d", "-x", "200", "-y", "60", str(job.executable), *arguments)
    try:
        yield screen
    finally:
        screen.tmux("kill-server")


def move_back(job: Job, pause: timedelta) -> None:
    """Date the logs earlier, as if the user had been away."""

    def earlier(time: re.Match[str]) -> str:
        return (
            (datetime.fromisoformat(time[0]) - pause)
            .isoformat(timespec="milliseconds")
            .replace("+00:00", "Z")
        )

    for log in [
        *job.home.glob(".claude/projects/*/*.jsonl"),
        *job.home.glob(".codex/sessions/**/*.jsonl"),
    ]:
        log.write_text(re.sub(r'(?<="timestamp":")[^"]+', earlier, log.read_text("utf-8")), "utf-8")


def guard(bench: Bench) -> Iterator[Result]:
    """Install the plugin with the agent's own commands, and come back to a large chat after two
    hours."""
    if not shutil.which("tmux"):
        yield Result("Plugin", None, "it needs tmux")
        return
    is_claude = bench.program == CLAUDE_CODE
    with bench.job() as job:
        acb.write_skills(job.home / "skills", settings=acb.Settings())
        job.run(job.executable, "plugin", "marketplace", "add", job.home / "skills" / "acb_plugin")
        job.run(job.executable, "plugin", "install" if is_claude else "add", PLUGIN)
        if is_claude:
            script = (
                job.home / "skills/acb_plugin/skills/conversation_handoff/scripts/cache_guard.py"
            )
            job.paste(
                f'"statusLine": {{"type": "command", "command": "python3 -S {script} --status"}}'
            )
        job.turn(job.steps(15, 7000))
        yield Result(
            "Plugin: its Skill is offered",
            "conversation-handoff:" in job.stand_in.last_prompt,
            "in the prompt",
        )
        move_back(job, timedelta(hours=2))
        sent = len(job.record)
        with resumed(job) as screen:
            if not is_claude:
                screen.wait_for("Trust all and continue")
                screen.press("2", "Enter")
            screen.wait_for("Done.")
            if is_claude:
                size = f"{job.record[-1].prompt_tokens:,} tokens"
                shown = screen.wait(lambda: screen.shows(size), seconds=30)
                yield Result(
                    "Plugin: the status line", shown, f"{size} {'on' if shown else 'not on'} screen"
                )
            screen.press(MESSAGE, "Enter")
            screen.wait(lambda: screen.shows("Message held") or len(job.record) > sent)
            time.sleep(5)  # time for a request to arrive, if one were on its way
            shown, leaked = screen.shows("Message held"), len(job.record) - sent
            seen = f"{'notice' if shown else 'no notice'} on screen, {leaked} requests"
            yield Result("Plugin: a message to a cold cache is held", shown and not leaked, seen)
            screen.press(
                *(["Enter"] if is_claude else [MESSAGE, "Enter"])
            )  # Claude Code puts the message back
            screen.wait(lambda: len(job.record) > sent)
            copies, told = (
                job.stand_in.last_prompt.count(MESSAGE),
                "Message held" in job.stand_in.last_prompt,
            )
            seen = f"the prompt holds it {copies} time, {'with' if told else 'without'} the notice"
            yield Result("Plugin: sent again, it passes", copies == 1 and not told, seen)
        move_back(job, timedelta(hours=2))
        job.turn([])  # this is stuck if the message is held
        yield Result(
            "Plugin: a run with no person is not held",
            job.record[-1].purpose == "chat",
            "it was answered",
        )


def idle(bench: Bench) -> Iterator[Result]:
    """Leave a large chat open for a real hour. The summary must come while it can still read the
    cache."""
    with bench.job() as job:
        job.paste('"promptCacheTtl": "1h"')
        job.turn(job.steps(15, 7000))
        job.paste(setting := printed(job, "summary_before_pause", 100_000))
        with resumed(job) as screen:
            screen.wait_for("Done.")
            screen.press(MESSAGE, "Enter")
            came = screen.wait(lambda: job.record[-1].purpose == "summary", seconds=3660)
    before, last = job.record[-2:]
    seen = (
        f"summarised after {(last.time - before.time) / 60:.0f} minutes, {last.cached_tokens:,} "
        "tokens from cache"
    )
    passed = came and last.cached_tokens > before.prompt_tokens / 2
    yield Result(
        f"Summary while idle: `{setting}`", passed, seen if came else "no summary in 61 minutes"
    )
