"""A replay's result, in words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from acb.account import Account
from acb.answer import Answer
from acb.diagnosis.frame import diagnosed
from acb.present.text import Block, Table, Text
from acb.present.text.clauses import tabulate, with_range
from acb.present.text.steps import gain, plan_blocks, plan_notes, restart_notes
from acb.present.text.terminal import as_text
from acb.replay.policies import Comparison, compare_policy, frequency, is_followed, whole_cost
from acb.replay.remedies import Policy, checked, policy_of
from acb.replay.requests import can_replay
from acb.skills import errors_in
from acb.words import percent, phrase

NO_CHANGE = 0.0005  # a share of the bill that prints as 0.0%
OVERSHOOT = 1.1  # of a threshold
TEXT_COLUMNS = 100


@dataclass(frozen=True, repr=False)
class WhatIf:
    """See `whatif`."""

    table: pd.DataFrame
    hit_rate_error: float
    cost_error: float
    backtest_good: bool
    text: str
    saving: float
    share: float
    blocks: list[Block]
    low: float
    high: float

    def __repr__(self) -> str:
        return self.text


def _lead(answer: Answer, found: Comparison) -> str:
    rates = found.table.hit_rate
    key = "same" if abs(found.share) < NO_CHANGE else "dearer" if found.saving < 0 else "cheaper"
    key = "unpriced" if math.isnan(found.share) else key
    difference = -found.saving if key == "dearer" else found.saving
    return answer.say(
        f"whatif.{key}",
        **(
            {}
            if key == "unpriced"
            else gain(answer, difference, whole_cost(answer, answer.replays))
        ),
        range=with_range(answer, found),
        before=percent(rates["baseline"]),
        after=percent(rates["what_if"]),
    )


def _table(account: Account, runs: pd.DataFrame) -> list[Table]:
    names = (account.say(f"whatif.{name}") for name in runs.index)
    return tabulate(
        account,
        phrase("|cost|hit rate|prompt tokens|largest window"),
        names,
        runs.cost,
        runs.hit_rate,
        runs.prompt_tokens,
        runs.largest_window,
    )


def _backtest(account: Account, found: Comparison) -> str:
    cost = (
        ""
        if math.isnan(found.cost_error)
        else account.say(" and {share:+z.1%} of cost", share=found.cost_error)
    )
    key = "whatif.good" if found.backtest_good else "whatif.poor"
    return account.say(key, points=100 * found.hit_rate_error, cost=cost)


def _caveats(
    account: Account, policy: Policy, agent: str | None, found: Comparison
) -> Iterator[str]:
    changed = [(replay, run) for replay, run in found.runs if agent in (None, replay.source)]
    agents = [replay for replay, _ in changed]
    lifetimes = policy.main_lifetime, policy.subagent_lifetime
    threshold, pace = min(policy.summary_at, policy.handoff_at), frequency(changed)
    followed = all(is_followed(replay, run, policy) for replay, run in changed)
    rows = diagnosed(account)
    prefix_changes = rows[
        (rows.cause == "prefix_changed") & rows["source"].isin([r.source for r in agents])
    ]
    counts = {
        "left_out": (~can_replay(rows)).sum(),
        "faults": sum(
            ((r.unstable | r.uncached) & r.requests.counted).sum() for r, _ in found.runs
        ),
        "unlogged": sum((r.chats.unlogged & r.requests.counted).sum() for r, _ in found.runs),
        "not_yours": policy.stable_prefix and (~prefix_changes.own_doing).sum(),
        "no_breaks": policy.stable_prefix and prefix_changes.empty,
        "already_caching": policy.caching_on and not any(r.uncached.any() for r in agents),
        "no_dumps": policy.prune_ui and not any(r.prunable.any() for r in agents),
        "no_subagents": policy.subagent_lifetime
        and not policy.main_lifetime
        and not any(r.requests.subagent.any() for r in agents),
        "not_on_offer": any(
            wanted and not any(r.offers(wanted).any() for r in agents) for wanted in lifetimes
        ),
        "not_followed": not followed,
        "over_threshold": followed
        and max(run.windows.max() for _, run in changed) > OVERSHOOT * threshold,
        "restarts": pace.restarts,
    }
    for key, number in counts.items():
        if number:
            yield account.say(
                f"whatif.{key}",
                number=int(number),
                requests=pace.requests,
                apart=pace.requests_between,
            )
    for replay in agents if policy.moves_restarts else ():
        yield from restart_notes(account, replay)
    yield account.say(
        "This assumes that the conversations would have gone the same way, and that any window "
        "fits the model."
    )


def _blocks(answer: Answer, policy: Policy, agent: str | None, found: Comparison) -> list[Block]:
    if found.table.empty:
        return [
            Text(
                answer.say(
                    "A replay needs single requests with a cache figure. This history has only "
                    "turn sums, or no such figure."
                )
            )
        ]
    table = found.table
    if table.T["baseline"].equals(table.T["replayed"]):
        table = table.drop("baseline")
    backtest = Text(_backtest(answer, found), "note")
    if policy == Policy():
        small_print = (Text(note, "note") for note in plan_notes(answer))
        return [
            *plan_blocks(answer, private=True),
            *small_print,
            *_table(answer, table.iloc[:2]),
            backtest,
        ]
    notes = (Text(note, "note") for note in dict.fromkeys(_caveats(answer, policy, agent, found)))
    return [Text(_lead(answer, found)), *_table(answer, table), backtest, *notes]


def whatif(account: Account, **policy: Any) -> WhatIf:
    """Replay the account under a policy. With none, the text is the plan.

    The policies combine. In tokens: summary_at, handoff_at, summary_before_pause,
    handoff_before_pause. In user messages: summary_every. In minutes: lifetime_minutes,
    main_lifetime_minutes, subagent_lifetime_minutes. True or false: no_summary, prune_ui,
    stable_prefix, caching_on. `agent` names the only source to change.

    `saving` is simulated, in the chosen currency, with its `low` and `high`, and `share` is that
    over the bill. `table` gives `cost`, `hit_rate`, `prompt_tokens`, `largest_window` and
    `summarising_calls` for the rows measured, replayed (the backtest), baseline (what the policy is
    compared with) and what_if; it is empty with nothing to replay. `hit_rate_error` and
    `cost_error` are the backtest's, as shares.
    """
    answer = Answer.of(account)
    with errors_in(answer.settings.lang):
        agent = policy.pop("agent", None)
        chosen = policy_of(checked(policy))
        found = compare_policy(answer, answer.replays, chosen, agent)
    blocks = _blocks(answer, chosen, agent, found)
    backtest, text = (
        (found.hit_rate_error, found.cost_error, found.backtest_good),
        as_text(blocks, TEXT_COLUMNS),
    )
    return WhatIf(
        found.table, *backtest, text, found.saving, found.share, blocks, found.low, found.high
    )
