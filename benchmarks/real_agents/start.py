"""A smaller start: what acb foresees for --drop-unused and --trim-start, against a second run."""

import json
import sys
import tomllib
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import pandas as pd

import acb
from acb.agents import agent_of
from acb.answer import Answer
from acb.answer.advice import flattened, to_paste
from acb.present.text.did_it_work import fix_json
from acb.replay.unused import ENOUGH_CHATS
from benchmarks.real_agents import mcp_server
from benchmarks.real_agents.cache import BYTES_PER_TOKEN
from benchmarks.real_agents.checks import SAVING_ERROR, SUBAGENT, TASK, Result
from benchmarks.real_agents.job import Bench, Job, Stuck, paste_into
from benchmarks.real_agents.programs import CLAUDE_CODE
from benchmarks.real_agents.protocols import Json, Reply
from benchmarks.real_agents.stand_in import DONE

FEW_CHATS = 4
TRIMMED = 3000  # tokens
RULE = "Keep each change small, and run the tests of the part that you touched before you go on.\n"
PURPOSE = "Use this when the work is about the shop's {}, and follow its steps in order. "
# The user works with the first, never with the second, and has switched the third off already.
USED, UNUSED, OFF = "invoices", "recipes", "horoscopes"
CLAUDE_SETTINGS = {
    "permissions": {
        "allow": ["Skill", f"mcp__{USED}"],
        "deny": ["WebSearch", f"Agent({OFF})"],
    },
    "skillOverrides": {OFF: "off"},
    "deniedMcpServers": [{"serverName": OFF}],
}
# Codex lists only each Skill's name and path, so it takes long names to be worth switching off.
LONG_NAMES = [f"{UNUSED}-for-the-menu-of-the-spring-and-summer-in-branch-{n}" for n in range(18)]
CODEX_SETTINGS = f'[[skills.config]]\nname = "{OFF}"\nenabled = false'
# Claude Code loads most tools on demand, unless it has this variable.
ALL_TOOLS = "ENABLE_TOOL_SEARCH=false"
# Each server's arguments. A name with a dot is spelled otherwise in its tools' names.
SERVERS = {USED: [], f"my.{UNUSED}": [], "old.stock": ["--no-instructions"], OFF: []}


def _settings_file(job: Job) -> Path:
    return job.home / agent_of(job.program.source).settings_file.removeprefix("~/")


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, "utf-8")


def _furnish(job: Job) -> None:
    """Give the home Skills, servers, subagent types and settings, as a user's has."""
    settings = _settings_file(job)
    is_claude = job.program.source == CLAUDE_CODE.source
    for name in USED, OFF, *([UNUSED] if is_claude else LONG_NAMES):
        text = f"---\nname: {name}\ndescription: {PURPOSE.format(name) * 8}\n---\n{RULE}"
        _write(settings.parent / "skills" / name / "SKILL.md", text)
        if is_claude:
            _write(settings.parent / "agents" / f"{name}.md", text)
    if not is_claude:
        paste_into(settings, CODEX_SETTINGS)
        return
    _write(settings, json.dumps(CLAUDE_SETTINGS))
    servers = {
        name: {"command": sys.executable, "args": [mcp_server.__file__, name, *arguments]}
        for name, arguments in SERVERS.items()
    }
    paste_into(job.home / ".claude.json", f'"mcpServers": {json.dumps(servers)}')


def _uses(job: Job) -> list[Reply]:
    """A call of each item that must stay."""
    if job.program.source != CLAUDE_CODE.source:
        skill = _settings_file(job).parent / "skills" / USED / "SKILL.md"
        return [Reply(tool="exec_command", arguments={"cmd": f"cat {skill}"})]
    return [
        Reply(tool="Skill", arguments={"skill": USED}),
        Reply(tool=f"mcp__{USED}__fetch", arguments={"size": 400}),
        SUBAGENT._replace(arguments=TASK | {"subagent_type": USED}),
        DONE,
    ]


def _chat(job: Job, replies: list[Reply]) -> int:
    """Open a new chat, and give the size of its first prompt."""
    job.program = job.program._replace(opening="")
    first = len(job.record)
    job.turn(replies, note=f" It is task {1000 + first}.")
    return job.record[first].prompt_tokens


def _work(job: Job, chats: int, uses: list[Reply]) -> float:
    """The cost of so many chats, from an empty cache."""
    job.stand_in.forget()
    before = _cost(job) if job.record else 0
    for number in range(chats):
        _chat(job, [*([] if number else uses), *job.steps(3, 500)])
    return _cost(job) - before


def _cost(job: Job) -> float:
    """Claude Code's own total. Codex keeps none, so acb prices its tokens."""
    if job.program.source != CLAUDE_CODE.source:
        return float(acb.misses(job.account()).cost.sum())
    logs = (log.read_bytes().splitlines() for log in job.home.glob(".claude/projects/*/*.jsonl"))
    costs = ([row.get("totalCostUSD", 0) for row in map(json.loads, log)] for log in logs)
    return float(sum(map(max, costs)))


def _paste_inside(job: Job, setting: str) -> None:
    """As acb says: the new keys go inside the file's objects. A list takes the old one's place."""
    file = _settings_file(job)
    if file.suffix == ".toml":
        job.paste(setting)
        return

    def inside(old: Json, new: Json) -> Json:
        return old | {
            key: inside(old.get(key, {}), value) if isinstance(value, dict) else value
            for key, value in new.items()
        }

    _write(file, json.dumps(inside(json.loads(file.read_bytes()), json.loads(f"{{{setting}}}"))))


def _entries(job: Job) -> set[str]:
    """Each value of the settings file, and each entry of its lists, with its key."""
    file = _settings_file(job)
    parse = tomllib.loads if file.suffix == ".toml" else json.loads
    return {
        f"{key}: {entry}"
        for key, value in flattened(parse(file.read_text("utf-8")))
        for entry in (value if isinstance(value, list) else [value])
    }


def _unrounded(job: Job) -> acb.Account:
    """The stand-in caches to the token. In chats so alike, rounding to blocks would not cancel."""
    return job.account().tweak(block_tokens=1)


def _saving(name: str, foreseen: float, before: float, after: float) -> Result:
    error = (before - after) / foreseen - 1
    seen = f"foresaw ${foreseen:.4f}, saved ${before - after:.4f} of ${before:.4f} ({error:+.1%})"
    return Result(f"Saving of {name}", abs(error) <= SAVING_ERROR, seen)


def _recognised(job: Job, name: str, day: date, saved: float) -> Result:
    account = acb.load(job.home / job.program.logs, settings=acb.Settings(fix_date=day))
    answer = Answer.of(account)
    assert answer.fix
    found = fix_json(answer, answer.fix)
    passed = found["worked"] is True and found["changes"] == ["start"]
    seen = f"{found['sentence']} The real saving is ${saved:.4f}."
    return Result(f"--fix-date after {name}", passed, seen)


def _furnished(bench: Bench) -> Iterator[tuple[Job, str]]:
    """A job for each way in which the agent offers its tools, and words for that way."""
    for variable in ["", ALL_TOOLS] if bench.program == CLAUDE_CODE else [""]:
        with bench.job() as job:
            _furnish(job)
            if variable:
                job.paste(variable)
            yield job, variable and f", with `{variable}`"


def unused(bench: Bench) -> Iterator[Result]:
    """All that acb would switch off, from as many chats as the plan asks for."""
    for job, way in _furnished(bench):
        name = f"--drop-unused{way}"
        before = _work(job, ENOUGH_CHATS, _uses(job))
        found = acb.whatif(_unrounded(job), drop_unused=True)
        if not found.setting:
            raise Stuck("acb finds nothing to switch off")
        own, day = _entries(job), date.today()
        _paste_inside(job, found.setting)
        after = _work(job, ENOUGH_CHATS, _uses(job))
        yield _saving(name, found.saving, before, after)
        lost = sorted(own - _entries(job))
        if USED in found.setting or USED not in job.stand_in.last_prompt:
            lost.append(USED)
        seen = f"lost {', '.join(lost)}" if lost else f"all {len(own)} entries, and what was used"
        yield Result(f"Kept by {name}", not lost, seen)
        yield _recognised(job, name, day, before - after)


def _each_alone(job: Job) -> Iterator[tuple[str, str, float, int]]:
    """Each item's kind and name, its foreseen tokens, and those that its setting alone removes."""
    whole = _chat(job, job.steps(1, 500))
    advice = Answer.of(job.account()).advice[job.program.source]
    found, own = advice.replay.unused, _settings_file(job).read_text("utf-8")
    sizes, names = found.items.set_index(["kind", "name"]).tokens, found.names
    for switch in advice.agent.switches:
        for name in names.get(switch.kind, []):
            keys = advice.merged(switch.keys(name))
            _paste_inside(job, to_paste(advice.agent, advice.setting("drop_unused"), keys))
            size = sizes[switch.kind.removesuffix("_with_instructions"), name.replace(".", "_")]
            yield switch.kind, name, size, whole - _chat(job, [])
            _write(_settings_file(job), own)


def switches(bench: Bench) -> Iterator[Result]:
    """Each item alone, so that a large one hides no setting that fails. Every kind must occur."""
    rows = [row for job, _ in _furnished(bench) for row in _each_alone(job)]
    tried = pd.DataFrame(rows, columns=["kind", "item", "foreseen", "removed"])
    for switch in agent_of(bench.program.source).switches:
        check, own = f"Switching off each {switch.kind}", tried[tried.kind == switch.kind]
        if own.empty:
            yield Result(check, False, "the job has no such item")
            continue
        error = own.removed.sum() / own.foreseen.sum() - 1
        seen = (
            f"{own['item'].nunique()} in {len(own)} runs: foresaw {own.foreseen.sum():,.0f} "
            f"tokens, removed {own.removed.sum():,} ({error:+.1%})"
        )
        short = own["item"][own.removed < (1 - SAVING_ERROR) * own.foreseen]
        seen += "".join(f"; {name} falls short" for name in short.unique())
        yield Result(check, bool(abs(error) <= SAVING_ERROR and short.empty), seen)


def trim(bench: Bench) -> Iterator[Result]:
    """The project's memory file loses half of its lines."""
    kept = RULE * round(BYTES_PER_TOKEN * TRIMMED / len(RULE))
    name = f"--trim-start {TRIMMED}"
    with bench.job() as job:
        memory = job.project / ("CLAUDE.md" if bench.program == CLAUDE_CODE else "AGENTS.md")
        _write(memory, 2 * kept)
        before = _work(job, FEW_CHATS, [])
        foreseen, day = acb.whatif(_unrounded(job), trim_start=TRIMMED).saving, date.today()
        _write(memory, kept)
        after = _work(job, FEW_CHATS, [])
    yield _saving(name, foreseen, before, after)
    yield _recognised(job, name, day, before - after)
