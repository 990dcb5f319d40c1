"""How far the replay and the plan can be trusted: python -m benchmarks.replay FOLDER

FOLDER holds the public accounts' archives. The tables are those of docs/validation.md.
"""

import json
import math
import sys
import time
from collections.abc import Iterator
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
    rows, errors, good = [], [], []
    for name, account in accounts.items():
        found, requests = acb.whatif(account), len(account.requests)
        off = f"{100 * found.hit_rate_error:+.1f}", f"{found.cost_error:+.1%}"
        (replay,) = account.replays
        each = (f"{error:.1%}" for error in conversation_errors(replay))
        rows.append([name, f"{requests:,}", *off, "good" if found.backtest_good else "poor", *each])
        errors.append(abs(found.cost_error))
        good += [found.backtest_good] if requests >= LARGE_ENOUGH else []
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


def after_each_summary(replay: Replay) -> Iterator[tuple[float, ...]]:
    """For the requests after each real summary: their conversation, their measured cost, and three
    forecasts of it.

    Those are the replay's, the replay's with no reading again, and a trivial one: each request
    costs what the account's other chat requests do on average. None uses these requests' sizes.
    """
    requests, cache, measured = replay.requests, replay.cache(Policy()), replay.measured.cost
    summaries = np.flatnonzero(requests.after_summary & requests.follows)
    for row in summaries if len(summaries) > 1 else ():
        window = requests.began == row
        others = ~window & (requests.summary_written != row)
        learned = learn_summaries(replay.rows, replay.agent, replay.account.settings, among=others)
        rows = np.flatnonzero(window)[:REREAD_REQUESTS]
        start, foreseen = requests.prefix[row] + learned.summary_tokens + learned.growth, []
        for pace in learned.after_summary, 1:
            sizes = requests.prompt.copy()
            sizes[rows] = start + pace * learned.settled_growth * np.arange(len(rows))
            foreseen.append(cache.send(sizes, requests.after_summary)[1][rows].sum())
        trivial = len(rows) * measured[others & requests.is_chat].mean()
        yield requests.conversation[row], measured[rows].sum(), *foreseen, trivial


def policy_backtest(accounts: Accounts) -> str:
    def row(name: str, pace: str, found: list[tuple[float, ...]]) -> list[Any]:
        _, measured, foreseen, unhurried, trivial = np.array(found).T
        medians = (f"{np.median(abs(costs / measured - 1)):.1%}" for costs in (foreseen, trivial))
        sums = (f"{costs.sum() / measured.sum() - 1:+.1%}" for costs in (foreseen, unhurried))
        return [name, len(found), pace, *medians, *sums]

    rows, pooled = [], []
    for name, account in accounts.items():
        (replay,) = account.replays
        if found := list(after_each_summary(replay)):
            rows.append(row(name, f"{replay.summaries.after_summary:.1f} times", found))
            pooled += found
    header = ["Account", "Summaries", "Growth after one", "Median error", "Trivial forecast's"]
    return markdown_table(
        [[*header, "Error of the sum", "With no reading again"], *rows, row("All", "", pooled)]
    )


def holdout(accounts: Accounts) -> str:
    """Plan with the later half of the requests removed, then replay each step on that half."""
    rows, shares = [], []
    for name, account in accounts.items():
        half = len(account.requests) // 2
        (replay,) = account.replays
        later = replay.requests.place >= half
        for _, step in acb.plan(replace(account, requests=account.requests.iloc[:half])).iterrows():
            saved = replay.baseline.cost - replay.run(policy_of({step.action: step.value})).cost
            shares.append(saved[later].sum() / replay.measured.cost[later].sum())
            rows.append([name, " ".join(step.whatif), f"{step.share:.1%}", f"{shares[-1]:.1%}"])
    table = markdown_table([["Account", "Step", "Earlier half", "Later half"], *rows])
    return (
        f"{table}\n\n{sum(share > 0 for share in shares)} of {len(shares)} steps also save on the "
        "later half."
    )


def plans(accounts: Accounts, places: dict[str, Path]) -> str:
    rows, matches = [], []
    for name, account in accounts.items():
        steps = acb.plan(account)
        for arguments, saving in zip(steps.whatif, steps.saving, strict=True):
            printed = (
                CliRunner()
                .invoke(cli.acb, ["whatif", str(places[name]), *arguments, "--json"])
                .stdout
            )
            matches.append(math.isclose(json.loads(printed)["saving"], saving))
        best = ["none", "", ""]
        for step in steps.head(1).to_dict("records"):
            low, high = (step[end] / step["saving"] * step["share"] for end in ("low", "high"))
            best = [
                f"`{' '.join(step['whatif'])}`",
                f"{step['share']:.1%}",
                f"{low:.1%} to {high:.1%}",
            ]
        rows.append([name, len(steps), *best])
    table = markdown_table(
        [["Account", "Steps", "Best step", "Its share of the bill", "Range"], *rows]
    )
    return f"{table}\n\nacb whatif reproduces {sum(matches)} of {len(matches)} savings."


def repeated(accounts: Accounts) -> Answer:
    """The Claude Code accounts as one large history, repeated under new ids."""
    claude = [account for account in accounts.values() if account.source == "claude_code"]
    requests: list[pd.DataFrame] = []
    chats: list[pd.DataFrame] = []
    while sum(map(len, requests)) < LARGE_HISTORY:
        for account in claude:
            rows, own, tag, start = (
                account.requests,
                account.conversations,
                f"/{len(chats)}",
                sum(map(len, requests)),
            )
            moved = {"seq": rows.seq + start, "previous_seq": rows.previous_seq + start}
            requests.append(rows.assign(conversation_id=rows.conversation_id + tag, **moved))
            chats.append(
                own.assign(
                    conversation_id=own.conversation_id + tag,
                    number=own.number + sum(map(len, chats)),
                )
            )
    joined = (pd.concat(frames, ignore_index=True) for frames in (requests, chats))
    return replace(claude[0], requests=next(joined), conversations=next(joined))


def speed(account: Answer) -> str:
    timings = []
    for _ in range(TIMINGS):
        fresh, clock = Answer.of(replace(account)), [time.process_time()]
        for work in diagnosed, acb.plan:
            work(fresh)
            clock.append(time.process_time())
        timings.append(np.diff(clock))
    diagnosis, planning = np.min(timings, axis=0)
    return (
        f"{len(account.requests):,} requests: the plan takes {planning:.2f} s of CPU, the "
        f"diagnosis {diagnosis:.2f} s."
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
