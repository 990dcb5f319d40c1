"""What acb reads and advises, against what the stand-in saw."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import acb
from acb.answer import Answer
from acb.answer.advice import to_paste
from benchmarks.real_agents.job import Bench, Job, Stuck
from benchmarks.real_agents.programs import CLAUDE_CODE, OPENCODE
from benchmarks.real_agents.protocols import Reply
from benchmarks.real_agents.stand_in import DONE, SUMMARY, Request

COST_ERROR, THRESHOLD_ERROR, SAVING_ERROR = 0.01, 0.05, 0.10  # the most that passes
THRESHOLD = 70_000  # Gemini CLI starts to drop old tool output a little above this
COUNTS = [
    "prompt_tokens",
    "cached_tokens",
    "cache_write_tokens",
    "cache_write_1h_tokens",
    "output_tokens",
]
TASK = {
    "description": "Look",
    "prompt": "Look around.",
    "subagent_type": "general-purpose",
    "run_in_background": False,
}
SUBAGENT = Reply(tool="Agent", arguments=TASK)
NOTE = SUMMARY  # a hand-off note is as long as a summary


class Result(NamedTuple):
    check: str
    passed: bool | None  # None if it could not be tried
    seen: str


def printed(job: Job, remedy: str, value: int, older: bool = False) -> str:
    """The text that acb's plan prints for this job's agent. With `older`, its text for versions
    that lack that."""
    advice = Answer.of(job.account()).advice[job.program.source]
    setting = advice.setting(remedy)
    if setting.older and (older or advice.lacks(setting)):
        setting = setting.older
    return to_paste(advice.agent, setting, setting.keys(value, advice.in_use))


def _own_cost(job: Job) -> float:
    """Claude Code's running total, as it last wrote it."""
    (log,) = job.home.glob(".claude/projects/*/*.jsonl")
    rows = map(json.loads, log.read_bytes().splitlines())
    return float([row for row in rows if row["type"] == "cost-state"][-1]["totalCostUSD"])


def _cost(job: Job) -> float:
    return float(acb.misses(job.account()).cost.sum())


def _as_logged(requests: list[Request], sums_summaries: bool) -> Iterator[tuple[int, ...]]:
    for purpose, run in groupby(requests, lambda request: request.purpose):
        counts = [tuple(getattr(request, column) for column in COUNTS) for request in run]
        yield from (
            [tuple(map(sum, zip(*counts, strict=True)))]
            if sums_summaries and purpose == "summary"
            else counts
        )


def totals(job: Job, name: str) -> Iterator[Result]:
    """Each request must be read once, with the stand-in's five counts."""
    logged = [request for request in job.record if request.purpose not in job.program.unlogged]
    sent = Counter(_as_logged(logged, job.program.sums_summaries))
    read = Counter(map(tuple, job.account().requests[COUNTS].fillna(0).to_numpy().tolist()))
    seen = (
        f"{(read & sent).total()} of {sent.total()} requests exact, {(read - sent).total()} others"
    )
    if sent.total() < len(logged):
        seen += f"; the agent logs {len(logged)} calls as these {sent.total()}"
    if unlogged := [request.prompt_tokens for request in job.record if request not in logged]:
        seen += f"; the agent does not log {len(unlogged)} more, of {sum(unlogged):,} prompt tokens"
    yield Result(f"Totals, {name}", read == sent, seen)
    if job.program == CLAUDE_CODE:
        ours, own = _cost(job), _own_cost(job)
        yield Result(
            f"Cost, {name}",
            abs(ours / own - 1) <= COST_ERROR,
            f"${ours:.4f} against its own ${own:.4f}",
        )


def threshold(bench: Bench) -> Iterator[Result]:
    """Large steps up to near the threshold, then small ones across it."""
    with bench.job() as job:
        job.turn(job.steps(6))
        job.paste(setting := printed(job, "summary_at", THRESHOLD))
        left = round(0.88 * THRESHOLD) - job.record[-1].prompt_tokens
        job.turn([*job.steps(6, left // 6 - 150), *job.steps(20, THRESHOLD // 100)])
    purposes = [request.purpose for request in job.record]
    before = job.record[: purposes.index("summary")] if "summary" in purposes else job.record
    largest = max(request.prompt_tokens for request in before)
    passed = "summary" in purposes and abs(largest / THRESHOLD - 1) <= THRESHOLD_ERROR
    seen = f"{'summarised after' if 'summary' in purposes else 'no summary by'} {largest:,} tokens"
    yield Result(
        f"Summary at {THRESHOLD:,}: `{setting}`", passed, f"{seen} ({largest / THRESHOLD - 1:+.1%})"
    )
    yield from totals(job, "with a summary")


def upgrade(bench: Bench) -> Iterator[Result]:
    """opencode 2 takes over the database of opencode 1, goes on with its chat, forks that, and
    opens another."""
    with bench.job() as job:
        newer = job.program, job.executable
        job.program, job.executable = (
            OPENCODE,
            OPENCODE.modules(bench.downloads) / OPENCODE.executable,
        )
        job.turn(job.steps(3, 500))
        job.program, job.executable = newer
        job.turn(job.steps(3, 500))
        job.program = job.program._replace(resuming="--continue --fork")
        job.turn(job.steps(3, 500))
        job.turn(job.steps(3, 500), note=" It is a new task.")
        yield from totals(job, "after an upgrade")
        (folder := job.home / "exports").mkdir()
        for name in job.account().conversations.conversation_id:
            export = job.run(job.executable, "session", "export", "--standalone", name)
            (folder / f"{name}.json").write_text(export, "utf-8")
    job.program = job.program._replace(logs=folder.name)
    yield from totals(job, "from its exports")


def _lifetimes_asked(job: Job) -> tuple[int, ...]:
    """The minutes that a turn asks for in the main chat and, in Claude Code, in a subagent."""
    start = len(job.record)
    if job.program != CLAUDE_CODE:
        job.turn([])
        return (job.record[start].minutes,)
    job.turn([SUBAGENT, DONE])
    main, subagent, _ = job.record[start:]
    return main.minutes, subagent.minutes


def lifetimes(bench: Bench) -> Iterator[Result]:
    """Each starts from the other lifetime, so a setting that does nothing fails."""
    cases: list[tuple[str, int, bool, tuple[int, ...]]] = [
        ("lifetime_minutes", 60, False, (60,)),
        ("lifetime_minutes", 5, False, (5,)),
    ]
    hour = "PI_CACHE_RETENTION=long"
    if bench.program == CLAUDE_CODE:
        hour = "ENABLE_PROMPT_CACHING_1H=1"
        cases = [
            ("main_lifetime_minutes", 60, False, (60, 5)),
            ("main_lifetime_minutes", 5, False, (5, 60)),
            ("subagent_lifetime_minutes", 60, False, (5, 60)),
            ("subagent_lifetime_minutes", 5, False, (60, 5)),
            ("main_lifetime_minutes", 60, True, (60, 60)),
            ("main_lifetime_minutes", 5, True, (5, 5)),
        ]
    for remedy, minutes, older, expected in cases:
        with bench.job() as job:
            if minutes == 5:
                job.paste(hour)
            before = _lifetimes_asked(job)
            job.paste(setting := printed(job, remedy, minutes, older))
            after = _lifetimes_asked(job)
        seen = " minutes, then ".join(" and ".join(map(str, asked)) for asked in (before, after))
        yield Result(f"Lifetime: `{setting}`", before != after == expected, seen)
    yield from totals(job, "with both lifetimes")


def breaks(bench: Bench) -> Iterator[Result]:
    """Claude Code's prefix is broken in three ways, after a resume that breaks nothing."""
    clock = ["--system-prompt-snapshot", "off", "--append-system-prompt"]
    changes = {
        "system_changed": [*clock, "It is 10:05."],
        "tools_changed": ["--disallowedTools", "Edit", *clock, "It is 10:05."],
        "model_changed": ["--model", "sonnet", "--disallowedTools", "Edit", *clock, "It is 10:05."],
    }
    with bench.job() as job:
        for options in ([*clock, "It is 10:00."], [*clock, "It is 10:00."], *changes.values()):
            job.turn(job.steps(2), *options)
    named = [cause for cause in job.account().requests.stated_cause.dropna() if cause]
    yield Result(
        "Causes of three breaks", named == list(changes), ", ".join(named) or "none stated"
    )
    yield from totals(job, "with breaks")


def _long_job(bench: Bench, setting: str = "", handoff_at: float = math.inf) -> Job:
    """Long enough for the agent to summarise once by itself."""
    with bench.job() as job:
        if setting:
            job.paste(setting)
        for _ in range(32):
            hands_off = bool(job.record) and job.record[-1].prompt_tokens > handoff_at
            if hands_off:
                job.turn([], last=NOTE)
            job.turn(job.steps(6, 2300), note=NOTE.text if hands_off else "")
    return job


def saving(bench: Bench) -> Iterator[Result]:
    """The plan's first step and, if that is a hand-off, also the first that is a setting."""
    before = _long_job(bench)
    yield from totals(before, "long job")
    cost = (
        _own_cost if bench.program == CLAUDE_CODE else _cost
    )  # Codex keeps no cost, so its exact totals are priced
    steps = acb.plan(before.account()).to_dict("records")
    if not steps:
        raise Stuck("the plan has no step")
    for number, step in enumerate(steps, 1):
        by_hand = step["action"] == "handoff_at"
        after = (
            _long_job(bench, handoff_at=step["value"])
            if by_hand
            else _long_job(bench, step["setting"])
        )
        yield from totals(after, f"long job with step {number}")
        foreseen, saved = step["saving"], cost(before) - cost(after)
        seen = (
            f"foresaw ${foreseen:.2f}, saved ${saved:.2f} of ${cost(before):.2f} "
            f"({saved / foreseen - 1:+.1%})"
        )
        yield Result(
            f"Saving of step {number}: `{step['setting']}`",
            abs(saved / foreseen - 1) <= SAVING_ERROR,
            seen,
        )
        if not by_hand:
            return
