"""How far the replay and the plan can be trusted: python -m benchmarks.replay FOLDER

FOLDER holds the public accounts' archives. The tables are those of docs/validation.md.
"""

import json
import math
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from click.testing import CliRunner

import acb
from acb import cli
from acb.answer import Answer
from acb.answer.comparison import conversation_errors
from acb.diagnosis.frame import diagnosed
from acb.present.text.markup import markdown_table
from acb.replay.policy import Policy
from acb.replay.remedies import policy_of
from acb.replay.runs import Replay
from acb.replay.summary_sizes import REREAD_REQUESTS, learn_summaries
from benchmarks.real import unpacked

Accounts = dict[str, Answer]
LARGE_ENOUGH = 400  # requests
LARGE_HISTORY = 50_000
TIMINGS = 3


def backtest(accounts: Accounts) -> str:
    rows = []
    errors = []
    good = []
    for name, account in accounts.items():
        found = acb.whatif(account)
        requests = len(account.requests)
        (replay,) = account.replays
        ours, trivial = conversation_errors(replay)
        rows.append(
            [
                name,
                f"{requests:,}",
                f"{100 * found.hit_rate_error:+.1f}",
                f"{found.cost_error:+.1%}",
                "good" if found.backtest_good else "poor",
                f"{ours:.1%}",
                f"{trivial:.1%}",
            ]
        )
        errors.append(abs(found.cost_error))
        if requests >= LARGE_ENOUGH:
            good.append(found.backtest_good)
    header = [
        "Account",
        "Requests",
        "Hit rate, points",
        "Cost",
        "Backtest",
        "Per conversation",
        "Trivial forecast's",
    ]
    table = markdown_table([header, *rows])
    return (
        f"{table}\n\nGood on {sum(good)} of {len(good)} large accounts. Median cost error "
        f"{np.median(errors):.1%}."
    )


def after_each_summary(replay: Replay) -> Iterator[dict[str, float]]:
    """For the requests after each real summary, their measured cost and three forecasts of it.

    Those are the replay's, the replay's with no reading again, and a trivial one: each request
    costs what the account's other chat requests do on average. None uses these requests' sizes.
    """
    requests = replay.requests
    cache = replay.cache(Policy())
    measured = replay.measured.cost
    summaries = np.flatnonzero(requests.after_summary & requests.follows)
    if len(summaries) < 2:  # one summary has no other to learn from
        return
    for row in summaries:
        window = requests.began == row
        others = ~window & (requests.summary_written != row)
        learned = learn_summaries(replay.rows, replay.agent, replay.account.settings, among=others)
        rows = np.flatnonzero(window)[:REREAD_REQUESTS]
        start = requests.prefix[row] + learned.summary_tokens + learned.growth
        costs = {
            "measured": measured[rows].sum(),
            "trivial": len(rows) * measured[others & requests.is_chat].mean(),
        }
        for name, pace in ("foreseen", learned.after_summary), ("no_rereading", 1):
            sizes = requests.prompt.copy()
            sizes[rows] = start + pace * learned.settled_growth * np.arange(len(rows))
            _, cost = cache.send(sizes, requests.after_summary)
            costs[name] = cost[rows].sum()
        yield costs


def _forecast_errors(name: str, pace: str, found: list[dict[str, float]]) -> list[Any]:
    costs = pd.DataFrame(found)
    medians = (costs.div(costs.measured, axis=0) - 1).abs().median()
    of_sums = costs.sum() / costs.measured.sum() - 1
    return [
        name,
        len(costs),
        pace,
        f"{medians['foreseen']:.1%}",
        f"{medians['trivial']:.1%}",
        f"{of_sums['foreseen']:+.1%}",
        f"{of_sums['no_rereading']:+.1%}",
    ]


def policy_backtest(accounts: Accounts) -> str:
    rows = []
    pooled = []
    for name, account in accounts.items():
        (replay,) = account.replays
        if found := list(after_each_summary(replay)):
            pace = f"{replay.summaries.after_summary:.1f} times"
            rows.append(_forecast_errors(name, pace, found))
            pooled += found
    header = [
        "Account",
        "Summaries",
        "Growth after one",
        "Median error",
        "Trivial forecast's",
        "Error of the sum",
        "With no reading again",
    ]
    return markdown_table([header, *rows, _forecast_errors("All", "", pooled)])


def holdout(accounts: Accounts) -> str:
    """Plan with the later half of the requests removed, then replay each step on that half."""
    rows = []
    still_save = 0
    for name, account in accounts.items():
        earlier = account.requests.iloc[: len(account.requests) // 2]
        (replay,) = account.replays
        is_later = ~replay.rows.seq.isin(earlier.seq).to_numpy()
        for _, step in acb.plan(replace(account, requests=earlier)).iterrows():
            saved = replay.saved(policy_of({step.action: step.value}))
            share = saved[is_later].sum() / replay.measured.cost[is_later].sum()
            still_save += share > 0
            rows.append([name, " ".join(step.whatif), f"{step.share:.1%}", f"{share:.1%}"])
    table = markdown_table([["Account", "Step", "Earlier half", "Later half"], *rows])
    return f"{table}\n\n{still_save} of {len(rows)} steps also save on the later half."


def _best_step(steps: pd.DataFrame) -> list[str]:
    if steps.empty:
        return ["none", "", ""]
    best = steps.iloc[0]
    bill = best.saving / best.share
    return [
        f"`{' '.join(best.whatif)}`",
        f"{best.share:.1%}",
        f"{best.low / bill:.1%} to {best.high / bill:.1%}",
    ]


def plans(accounts: Accounts, places: dict[str, Path]) -> str:
    rows = []
    matches = []
    for name, account in accounts.items():
        steps = acb.plan(account)
        for arguments, saving in zip(steps.whatif, steps.saving, strict=True):
            command = ["whatif", str(places[name]), *arguments, "--json"]
            printed = json.loads(CliRunner().invoke(cli.acb, command).stdout)
            matches.append(math.isclose(printed["saving"], saving))
        rows.append([name, len(steps), *_best_step(steps)])
    header = ["Account", "Steps", "Best step", "Its share of the bill", "Range"]
    table = markdown_table([header, *rows])
    return f"{table}\n\nacb whatif reproduces {sum(matches)} of {len(matches)} savings."


def repeated(accounts: Accounts) -> Answer:
    """The Claude Code accounts as one large history, repeated under new ids."""
    claude = [account for account in accounts.values() if account.source == "claude_code"]
    requests: list[pd.DataFrame] = []
    chats: list[pd.DataFrame] = []
    while sum(map(len, requests)) < LARGE_HISTORY:
        for account in claude:
            rows = account.requests.copy()
            own_chats = account.conversations.copy()
            rows["conversation_id"] += f"/{len(chats)}"
            own_chats["conversation_id"] += f"/{len(chats)}"
            rows[["seq", "previous_seq"]] += sum(map(len, requests))
            own_chats["number"] += sum(map(len, chats))
            requests.append(rows)
            chats.append(own_chats)
    return replace(
        claude[0],
        requests=pd.concat(requests, ignore_index=True),
        conversations=pd.concat(chats, ignore_index=True),
    )


def _cpu_seconds(work: Callable[[Answer], object], account: Answer) -> float:
    start = time.process_time()
    work(account)
    return time.process_time() - start


def speed(account: Answer) -> str:
    diagnosis = []
    planning = []
    for _ in range(TIMINGS):
        fresh = replace(account)  # with nothing worked out yet
        diagnosis.append(_cpu_seconds(diagnosed, fresh))
        planning.append(_cpu_seconds(acb.plan, fresh))
    return (
        f"{len(account.requests):,} requests: the plan takes {min(planning):.2f} s of CPU, the "
        f"diagnosis {min(diagnosis):.2f} s."
    )


def main(folder: Path) -> None:
    with unpacked(folder) as places:
        accounts = {
            name: Answer.of(acb.load(place, settings=acb.Settings(), usage_only=True))
            for name, place in places.items()
        }
        for measure in backtest, policy_backtest, holdout:
            print(measure(accounts), end="\n\n", flush=True)
        print(plans(accounts, places), end="\n\n")
    print(speed(repeated(accounts)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
