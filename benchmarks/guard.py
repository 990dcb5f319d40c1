"""The guard's speed, or with ACCOUNTS its backtest: python -m benchmarks.guard [ACCOUNTS]

ACCOUNTS is a folder of unpacked Claude Code and Codex histories. Each log is written out again up
to each typed message, and the guard is run on it with --now. What the message went on to lose is
from acb's diagnosis. Then the replay tries the hand-off thresholds on the same accounts.
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import pandas as pd

import acb
from acb_gauge.story import text_of
from acb_gauge.tail import codex_header, is_subagent, parsed, read_cache, seconds
from benchmarks.handoff_sizes import print_thresholds

GUARD = Path(__file__).parents[1] / "skills/conversation_handoff/scripts/cache_guard.py"
LARGE_LOSS = 100_000
# The user's lines that no one typed, or that the agent deals with itself. Neither reaches the hook
# as a person's.
NOT_TYPED = (
    "<local-command",
    "<command-name>/",
    "<task-notification",
    "<bash-",
    "[Request interrupted",
)
PAUSES = [0, 5, 10, 15, 30, 60, float("inf")]
TRANSCRIPT_MB, RUNS = 50, 21
START = datetime(2026, 12, 1, tzinfo=UTC)


def ask_guard(log: Path, now: str, state: Path, *flags: str) -> str:
    """As the plugin runs it."""
    event = {
        "session_id": log.stem,
        "transcript_path": str(log),
        "hook_event_name": "UserPromptSubmit",
        "prompt": "?",
    }
    line = [sys.executable, "-S", str(GUARD), "--now", now, *flags]
    return subprocess.check_output(
        line, input=json.dumps(event), encoding="utf-8", env={"PLUGIN_DATA": str(state)}
    )


def is_typed(row: dict[str, Any]) -> bool:
    if "payload" in row:
        return bool(row["payload"].get("type") == "user_message")
    if row.get("type") != "user" or any(
        map(row.get, ("isSidechain", "isMeta", "isCompactSummary"))
    ):
        return False
    content = row["message"]["content"]
    is_result = isinstance(content, list) and any(
        block["type"] == "tool_result" for block in content
    )
    return not is_result and not text_of(content).startswith(NOT_TYPED)


def replayed(log: Path, scratch: Path) -> Iterator[dict[str, Any]]:
    """The guard's answer at each typed message, when the log holds only what came before."""
    header, copy = codex_header(str(log)), scratch / log.name
    if is_subagent(header) or "subagents" in log.parts:
        return
    with log.open("rb") as lines, copy.open("wb", buffering=0) as so_far:
        for line in lines:
            if is_typed(row := next(parsed([line]), {})):
                answer = json.loads(ask_guard(copy, row["timestamp"], scratch) or "{}")
                chat = header.get("id") or row.get("sessionId")
                cache = read_cache(str(copy))
                said = re.search(r"\$([\d,]+\.\d+)", answer.get("reason", ""))
                seen = {
                    "said_cost": float(said[1].replace(",", "")) if said else float("nan"),
                    "window": cache.tokens,
                    "pause": (seconds(row["timestamp"]) - cache.used_at) / 60,
                }
                yield {
                    "conversation_id": chat,
                    "typed": row["timestamp"],
                    "held": "decision" in answer,
                } | seen
            so_far.write(line)
    copy.unlink()


def backtest(history: Path) -> pd.DataFrame:
    """One row for each typed message that led to a request, with that request's diagnosis."""
    with tempfile.TemporaryDirectory() as scratch:
        asked = pd.DataFrame(
            row for log in sorted(history.rglob("*.jsonl")) for row in replayed(log, Path(scratch))
        )
    requests = (
        acb.misses(acb.load(history, usage_only=True))
        .query("purpose == 'chat'")
        .sort_values("time")
    )
    asked["typed"] = pd.to_datetime(asked.typed).astype(requests.time.dtype)
    asked = asked.astype({"conversation_id": requests.conversation_id.dtype}).sort_values("typed")
    joined = pd.merge_asof(
        asked, requests, left_on="typed", right_on="time", by="conversation_id", direction="forward"
    ).dropna(subset="seq")
    # Messages sent together lead to one request, which counts as held if any of them was.
    joined["held"] = joined.groupby("seq").held.transform("any")
    joined["said_cost"] = joined.groupby("seq").said_cost.transform("max")
    return joined.drop_duplicates("seq")


def _held(messages: pd.DataFrame) -> str:
    return f"{messages.held.sum():,} of {len(messages):,} ({messages.held.mean():.1%})"


def print_backtest(messages: pd.DataFrame) -> None:
    print(
        "| Agent | Messages | Holds per 100 | Held, of those that lost 100,000 tokens to a pause ",
        end="",
    )
    print(
        "| Held, of those that lost nothing | Holds that lost half the prompt or more "
        "|\n|---|---|---|---|---|---|"
    )
    for agent, own in messages.groupby("source"):
        expired, held = (
            own[(own.cause == "expired") & (own.lost_tokens >= LARGE_LOSS)],
            own[own.held],
        )
        rightly = (held.lost_tokens >= held.prompt_tokens / 2).sum()
        cells = (
            agent,
            f"{len(own):,}",
            f"{100 * own.held.mean():.1f}",
            _held(expired),
            _held(own[own.lost_tokens == 0]),
        )
        print("|", " | ".join(map(str, cells)), f"| {rightly} of {len(held)} |")


def print_costs(messages: pd.DataFrame) -> None:
    """What a hold said, against acb's `input_cost` of the request that followed."""
    print("\n| Agent | Holds with a cost | Said | Billed | Median of said over billed |")
    print("|---|---|---|---|---|")
    for agent, held in messages[messages.held].groupby("source"):
        priced = held.dropna(subset="said_cost")
        print(
            f"| {agent} | {len(priced)} of {len(held)} | ${priced.said_cost.sum():.2f} "
            f"| ${priced.input_cost.sum():.2f} "
            f"| {(priced.said_cost / priced.input_cost).median():.2f} |"
        )


def print_fading(messages: pd.DataFrame) -> None:
    """What Codex's gap was chosen from."""
    large = messages[(messages.source == "codex") & (messages.window >= LARGE_LOSS)]
    lost_half = (large.lost_tokens >= large.prompt_tokens / 2).groupby(pd.cut(large.pause, PAUSES))
    print("\n| Codex: pause in minutes | Large prompts that lost half or more |\n|---|---|")
    for pause, lost in lost_half:
        print(f"| {pause} | {lost.sum()} of {len(lost)} |")


def write_transcript(path: Path) -> None:
    """A simulated Claude Code log of tool calls with 2 kB results, all at START."""
    usage = {
        "input_tokens": 3,
        "cache_read_input_tokens": 150_000,
        "cache_creation_input_tokens": 500,
    }
    with path.open("w", encoding="utf-8") as file:
        while (at := file.tell()) < TRANSCRIPT_MB * 10**6:
            call = {
                "type": "tool_use",
                "id": f"t{at}",
                "name": "Bash",
                "input": {"command": "make"},
            }
            result = {
                "type": "tool_result",
                "tool_use_id": f"t{at}",
                "content": "a line of output\n" * 120,
            }
            reply = {"id": f"m{at}", "model": "claude-opus-5", "usage": usage, "content": [call]}
            for kind, message in ("assistant", reply), ("user", {"content": [result]}):
                row = {
                    "type": kind,
                    "uuid": f"{kind}{at}",
                    "timestamp": START.isoformat(),
                    "message": message,
                }
                print(json.dumps(row), file=file)


def print_speed(scratch: Path) -> None:
    write_transcript(log := scratch / "long.jsonl")
    warm, cold = ((START + timedelta(minutes=minutes)).isoformat() for minutes in (1, 90))
    runs: dict[str, Callable[[], object]] = {
        "`python -S -c pass`": lambda: subprocess.check_output(
            [sys.executable, "-S", "-c", "pass"], env={}
        ),
        "A message that passes": lambda: ask_guard(log, warm, scratch),
        "`--status`": lambda: ask_guard(log, warm, scratch, "--status"),
        "A hold, with its draft": lambda: ask_guard(log, cold, Path(tempfile.mkdtemp(dir=scratch))),
    }
    times: dict[str, list[float]] = {name: [] for name in runs}
    for name, run in list(runs.items()) * RUNS:
        began = time.perf_counter()
        run()
        times[name].append(time.perf_counter() - began)
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    print(f"| On a {TRANSCRIPT_MB} MB transcript | Time | Bare Python starts |\n|---|---|---|")
    for name, median in medians.items():
        print(
            f"| {name} | {1000 * median:.0f} ms | {median / medians['`python -S -c pass`']:.1f} |"
        )


def main() -> None:
    if sys.argv[1:]:
        histories = [
            folder
            for folder in Path(sys.argv[1]).iterdir()
            if folder.name.startswith(("claude", "codex"))
        ]
        print_backtest(messages := pd.concat(map(backtest, histories)))
        print_fading(messages)
        print_costs(messages)
        print_thresholds(histories)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            print_speed(Path(scratch))


if __name__ == "__main__":
    main()
