"""Each setting that caps tool results: what it saves, and whether acb sees it afterwards."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from typing import NamedTuple

import acb
from acb.answer import Answer
from acb.answer.outcome import outcome_of
from benchmarks.real_agents import mcp_server
from benchmarks.real_agents.cache import BYTES_PER_TOKEN
from benchmarks.real_agents.checks import SAVING_ERROR, Result, totals
from benchmarks.real_agents.job import LINE, Bench, Job, Stuck
from benchmarks.real_agents.protocols import Reply
from benchmarks.real_agents.stand_in import Scripted
from benchmarks.real_agents.terminal import move_back

CHATS = 3  # on each side: the fewest from which acb credits a change
# The results of one chat, in tokens: on both sides of each cap, and of the agents' own.
SIZES = (6500, 800, 12_000, 2000, 4200, 20_000, 1400, 7000, 3300, 9000, 300)
CODE = "    total += price(item) * count[item]"
# The stand-in counts the backslash before each quote, so this is about 3 characters to a token.
DENSE = '"1042","tea","4.50","kg","in","A1","no","12","EU","ok"'

Calls = Callable[[Job, int], list[Scripted]]  # those that bring a result of so many tokens


def _command(job: Job, tokens: int) -> list[Scripted]:
    return [*job.steps(1, tokens)]


def _command_text(job: Job, tokens: int) -> str:
    (step,) = job.steps(1, tokens)
    assert isinstance(step.arguments, dict)
    return str(step.arguments[job.program.shell_tool[1]])


def _also_failing(job: Job, tokens: int) -> list[Scripted]:
    tool, argument = job.program.shell_tool
    fails = Reply(tool=tool, arguments={argument: f"{_command_text(job, tokens)}; exit 2"})
    return [*_command(job, tokens), fails]


def _read(line: str, **lines: int) -> Calls:
    def calls(job: Job, tokens: int) -> list[Scripted]:
        file = job.project / f"{tokens}.txt"
        file.write_text((f"{line}\n" * tokens)[: BYTES_PER_TOKEN * tokens], "utf-8")
        return [Reply(tool="Read", arguments={"file_path": str(file), **lines})]

    return calls


def _mcp(job: Job, tokens: int) -> list[Scripted]:
    tool = "mcp__stock.fetch" if job.program.source == "codex" else "mcp__stock__fetch"
    return [Reply(tool=tool, arguments={"size": BYTES_PER_TOKEN * tokens})]


def _all_three(job: Job, tokens: int) -> list[Scripted]:
    return [*_command(job, tokens), *_read(CODE)(job, tokens), *_mcp(job, tokens)]


def _script_text(job: Job, tokens: int) -> str:
    command = json.dumps({"cmd": _command_text(job, tokens)})
    return f"text((await tools.exec_command({command})).output)"


def _script(job: Job, tokens: int) -> list[Scripted]:
    return [Reply(tool="exec", arguments=_script_text(job, tokens))]


def _latest(kind: str, prompt: str) -> str:
    """The ID that Codex gave to what is still running."""
    return str(re.findall(rf"{kind} ID (\d+)", prompt)[-1])


def _wait(job: Job, tokens: int) -> list[Scripted]:
    return [
        Reply(tool="exec", arguments=f"await yield_control(); {_script_text(job, tokens)}"),
        lambda prompt: Reply(tool="wait", arguments={"cell_id": _latest("cell", prompt)}),
    ]


def _write_stdin(job: Job, tokens: int) -> list[Scripted]:
    asks = {"cmd": f"read; {_command_text(job, tokens)}", "tty": True, "yield_time_ms": 250}
    enter = {"chars": "\n", "yield_time_ms": 10_000}
    return [
        Reply(tool="exec_command", arguments=asks),
        lambda prompt: Reply(
            tool="write_stdin", arguments=enter | {"session_id": int(_latest("session", prompt))}
        ),
    ]


class Work(NamedTuple):
    name: str
    calls: Calls
    caps: tuple[int, ...] = (2500, 5000)  # those that the plan tries, under the tool's own
    sizes: tuple[int, ...] = SIZES
    is_refused: bool = False  # acb prices the part that a model then asks for, and a script won't


WORK = {
    "claude_code": (
        Work("Bash", _command, (500, 2500, 5000)),
        Work("Bash, every second one failing", _also_failing),
        Work("Read, of code", _read(CODE), (2500, 5000, 10_000)),
        Work("Read, of prose", _read(LINE), (2500, 5000, 10_000)),
        Work("Read, of dense data", _read(DENSE), (2500, 5000, 10_000)),
        Work("Read, of a range", _read(CODE, offset=2), (2500,), is_refused=True),
        Work("MCP", _mcp, (2500, 5000, 10_000)),
        Work("Bash, Read and MCP", _all_three, sizes=SIZES[:5]),
    ),
    "codex": (
        Work("exec_command", _command),
        Work("write_stdin", _write_stdin),
        Work("exec", _script),
        Work("wait", _wait),
        Work("MCP", _mcp),
    ),
}


def _add_server(job: Job) -> list[str]:
    """Give the agent an MCP server. Returns the options that a turn then needs."""
    server = {"command": sys.executable, "args": [mcp_server.__file__, "stock"]}
    if job.program.source == "codex":
        keys = [f"{key} = {json.dumps(value)}" for key, value in server.items()]
        job.paste("\n".join(["[mcp_servers.stock]", *keys]))
        return []
    servers = json.dumps({"mcpServers": {"stock": server}})
    return ["--mcp-config", servers, "--allowedTools", "mcp__stock"]


def _chats(bench: Bench, work: Work, setting: str = "") -> Job:
    # With no session ID given, each chat gets its own.
    with bench._replace(program=bench.program._replace(opening="")).job() as job:
        options = _add_server(job)
        if setting:
            job.paste(setting)
        for chat in range(CHATS):
            replies = [reply for tokens in work.sizes for reply in work.calls(job, tokens)]
            job.turn(replies, *options, note=f" It is task {chat}.")
    return job


def _cost(job: Job) -> float:
    """Of tokens that are exactly the stand-in's."""
    for result in totals(job, "with large results"):
        if not result.passed:
            raise Stuck(result.seen)
    return float(acb.misses(job.account()).cost.sum())


def _recognised(before: Job, after: Job, saved: float) -> tuple[bool, str]:
    logs = [job.home / job.program.logs for job in (before, after)]
    answer = Answer.of(acb.load(logs, settings=acb.Settings(), fix_date=date.today()))
    fix = answer.fix
    if not fix or [change.name for change in fix.changes] != ["cap"]:
        return False, "it does not find the cap, or not that alone"
    error = fix.high / saved - 1
    seen = f"it finds the cap, and up to ${fix.high:.2f} saved ({error:+.1%})"
    return bool(outcome_of(answer, fix).worked), seen


def caps(bench: Bench) -> Iterator[Result]:
    """A script fetches nothing of what was cut, so it should save what acb gives as `high`."""
    for work in WORK[bench.program.source]:
        before = _chats(bench, work)
        move_back(before, timedelta(days=2))
        cost = _cost(before)
        for cap in work.caps:
            foreseen = acb.whatif(before.account(), cap_results=cap)
            if not foreseen.setting:
                raise Stuck(f"acb gives no setting that caps {work.name} at {cap:,}")
            after = _chats(bench, work, foreseen.setting)
            saved = cost - _cost(after)
            error = saved / foreseen.high - 1
            yield Result(
                f"Cap of {cap:,} on {work.name}: `{foreseen.setting}`",
                error >= 0 if work.is_refused else abs(error) <= SAVING_ERROR,
                f"foresaw ${foreseen.high:.2f}, saved ${saved:.2f} of ${cost:.2f} ({error:+.1%})",
            )
            if not work.is_refused:
                yield Result(
                    f"--fix-date, cap of {cap:,} on {work.name}", *_recognised(before, after, saved)
                )
