"""A replay's result, in words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from acb.account import Account
from acb.answer import Answer
from acb.answer.comparison import Comparison
from acb.present.text import Block, Bullets, Table, Text
from acb.present.text.clauses import amount, sentences, tabulate, with_range
from acb.present.text.export_alone import no_cause_no_plan
from acb.present.text.markup import as_html
from acb.present.text.not_advised import NOTHING_TO_REPLAY
from acb.present.text.one_step import catch_line, gain, how_to, setting_text
from acb.present.text.smaller import nothing_to_drop, smaller_notes, unused_tables
from acb.present.text.steps import (
    SAME_CONVERSATIONS,
    plan_blocks,
    plan_notes,
    restart_notes,
)
from acb.present.text.terminal import as_text
from acb.replay.planner import Step
from acb.replay.remedies import REMEDIES, checked, policy_of
from acb.skills import errors_in
from acb.words import percent, phrase, plain

NO_CHANGE = 0.0005  # a share of the bill that prints as 0.0%
ROUNDING = 1e-9  # a share that only floating point makes
TEXT_COLUMNS = 100
RUNS = {
    "measured": phrase("as it was ({evidence})"),
    "replayed": phrase("backtest (simulated)"),
    "baseline": phrase("baseline (simulated)"),
    "what_if": phrase("what if (simulated)"),
}


@dataclass(frozen=True, repr=False)
class WhatIf:
    """What `whatif` returns, which explains each part. The defaults are for nothing to replay."""

    blocks: list[Block]
    saving: float = math.nan
    low: float = math.nan
    high: float = math.nan
    share: float = math.nan
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    requests: pd.DataFrame = field(default_factory=pd.DataFrame)
    saving_30_days: float = math.nan
    hit_rate_error: float = math.nan
    cost_error: float = math.nan
    backtest_good: bool = False
    followed: bool = True
    setting: str | None = None

    @property
    def text(self) -> str:
        return as_text(self.blocks, TEXT_COLUMNS)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return as_html(self.blocks)


def _lead(answer: Answer, found: Comparison) -> str:
    if not found.is_followed:
        return sentences(
            answer,
            answer.say(
                "The replay could NOT keep to that size: the fixed prefix and a summary need more "
                "room. Try a larger one."
            ),
            answer.say("So the figures below are no saving that you can count on."),
        )
    rates = {
        "before": percent(found.table.hit_rate["baseline"]),
        "after": percent(found.table.hit_rate["what_if"]),
    }
    if math.isnan(found.share):
        return answer.say(
            "No price is known, so there is no cost to compare. In the replay, the hit rate goes "
            "from {before} to {after} (simulated).",
            **rates,
        )
    if ROUNDING < found.share < NO_CHANGE:
        return answer.say(
            "This policy would save only {saving} (simulated), under 0.1% of the bill.",
            saving=amount(answer, found.saving),
        )
    if abs(found.share) < NO_CHANGE:
        return answer.say(
            "This policy would not change the cost (simulated). In the replay, the hit rate is "
            "{after}.",
            **rates,
        )
    if found.saving < 0:
        english = phrase(
            "This policy would cost {saving} more (simulated{range}). Share of the bill: {share}."
        )
    else:
        english = phrase(
            "This policy would save {saving} (simulated{range}). Share of the bill: {share}."
        )
    money = gain(answer, abs(found.saving), found.bill)
    if found.is_overpriced:
        money["share"] = answer.say(
            "{share} of the baseline's {whole}",
            share=percent(abs(found.share)),
            whole=amount(answer, found.bill),
        )
    said = [answer.say(english, range=with_range(answer, found), **money)]
    if found.saving > 0 and not math.isnan(found.saving_30_days):
        in_30_days = amount(answer, found.saving_30_days)
        said.append(answer.say("At this pace, it saves {saving} in 30 days.", saving=in_30_days))
    if rates["before"] == rates["after"]:
        english = phrase("In the replay, the hit rate stays at {after}.")
    else:
        english = phrase("In the replay, the hit rate goes from {before} to {after}.")
    return sentences(answer, *said, answer.say(english, **rates))


def _table(account: Account, runs: pd.DataFrame) -> list[Table]:
    return tabulate(
        account,
        phrase("|cost|hit rate|prompt tokens|largest window"),
        [account.say(RUNS[name]) for name in runs.index],
        runs.cost,
        runs.hit_rate,
        runs.prompt_tokens,
        runs.largest_window,
    )


def _backtest(account: Account, found: Comparison) -> str:
    if found.backtest_good:
        english = phrase("The backtest is good: off by {points:+z.1f} points of hit rate{cost}.")
    else:
        english = phrase(
            "The backtest is POOR: off by {points:+z.1f} points of hit rate{cost}. This account "
            "misses in ways that the model lacks, so take the answer as rough."
        )
    cost = ""
    if not math.isnan(found.cost_error):
        cost = account.say(" and {share:+z.1%} of cost", share=found.cost_error)
    return account.say(english, points=100 * found.hit_rate_error, cost=cost)


def _baseline_notes(account: Account, found: Comparison) -> Iterator[str]:
    """How the baseline differs from the log."""
    if found.left_out:
        yield account.say(
            "{number:,} {number:row is/rows are} left out: turn sums, estimates, or no cache "
            "figure.",
            number=found.left_out,
        )
    if found.faults:
        yield account.say(
            "The policy is compared with a baseline that has the {number:,} diagnosed "
            "{number:loss/losses} to an unstable prefix or to caching being off.",
            number=found.faults,
        )
    if found.unlogged_calls:
        yield account.say(
            "The log lacks the call behind {number:,} real {number:summary/summaries}, so the "
            "baseline adds a modelled cost for {number:it/each}.",
            number=found.unlogged_calls,
        )


def _idle_notes(account: Account, found: Comparison) -> Iterator[str]:
    """The parts of the policy that found nothing to change."""
    policy = found.policy
    agents = found.changed
    if policy.stable_prefix and found.prefix_changes_kept:
        yield account.say(
            "{number:,} prefix {number:change stays/changes stay}: the log shows nothing there "
            "that you could change.",
            number=found.prefix_changes_kept,
        )
    if policy.stable_prefix and not found.prefix_changes:
        yield account.say("No prefix change was diagnosed, so a stable prefix changes nothing.")
    if policy.caching_on and not any(replay.uncached.any() for replay in agents):
        yield account.say("No model here was diagnosed as having its caching off.")
    if policy.prune_ui and not any(replay.prunable.any() for replay in agents):
        yield account.say("This history holds no UI dumps to prune.")
    is_for_subagents = policy.subagent_lifetime and not policy.main_lifetime
    if is_for_subagents and not any(replay.rows.subagent.any() for replay in agents):
        yield account.say("This history holds no subagents.")
    for minutes in policy.main_lifetime, policy.subagent_lifetime:
        if minutes and not any(replay.offers(minutes).any() for replay in agents):
            yield account.say("None of these models is known to offer that lifetime.")


def _restart_notes(account: Account, found: Comparison) -> Iterator[str]:
    """How the policy's summaries and hand-offs went."""
    pace = found.frequency
    if found.is_followed and found.overshoots:
        yield account.say(
            "The largest window still passes that size: one request can add a lot, and a hand-off "
            "waits for the next turn."
        )
    if pace.restarts:
        yield account.say(
            "It makes {number:,} {number:summary or hand-off/summaries or hand-offs} in the "
            "{requests:,} requests of the chats that it touches, one in {apart:,.0f}.",
            number=pace.restarts,
            requests=pace.requests,
            apart=pace.requests_between,
        )
    if found.policy.moves_restarts:
        for replay in found.changed:
            yield from restart_notes(account, replay)


def _to_paste(answer: Answer, steps: list[Step]) -> list[str]:
    """How to make the change, and its catch, for each agent that has a setting for it."""
    lines = []
    for step in steps:
        _, is_pasted = setting_text(answer, step, private=True)
        if is_pasted:
            lines += [how_to(answer, step, private=True), catch_line(answer, step)]
    return lines


def _plan_blocks(answer: Answer, found: Comparison) -> list[Block]:
    return [
        *plan_blocks(answer, private=True),
        *(Text(note, "note") for note in plan_notes(answer)),
        *_table(answer, found.table.loc[["measured", "replayed"]]),
        Text(_backtest(answer, found), "note"),
    ]


def _policy_blocks(answer: Answer, found: Comparison, steps: list[Step]) -> list[Block]:
    if nothing_to_drop(found):  # a table would show what is not known as no saving
        return [Text(note) for note in smaller_notes(answer, found)]
    table = found.table
    if table.T["baseline"].equals(table.T["replayed"]):
        table = table.drop("baseline")
    notes = [
        _backtest(answer, found),
        *_baseline_notes(answer, found),
        *_idle_notes(answer, found),
        *smaller_notes(answer, found),
        *_restart_notes(answer, found),
        answer.say(SAME_CONVERSATIONS),
    ]
    return [
        Text(_lead(answer, found)),
        Bullets(_to_paste(answer, steps)),
        *unused_tables(answer, found),
        *_table(answer, table),
        *(Text(note, "note") for note in dict.fromkeys(notes)),
    ]


def whatif(
    account: Account,
    *,
    no_summary: bool = False,
    summary_at: float | None = None,
    summary_every: int | None = None,
    handoff_at: float | None = None,
    summary_before_pause: float | None = None,
    handoff_before_pause: float | None = None,
    lifetime_minutes: float | None = None,
    main_lifetime_minutes: float | None = None,
    subagent_lifetime_minutes: float | None = None,
    stable_prefix: bool = False,
    caching_on: bool = False,
    prune_ui: bool = False,
    drop_unused: bool = False,
    trim_start: float | None = None,
    cap_results: float | None = None,
    agent: str | None = None,
    **new_remedies: Any,
) -> WhatIf:
    """Replay the account under a policy. Its parts combine. With none, the text is the plan.

    Parameters
    ----------
    account : Account
    no_summary : bool
        Never summarise.
    summary_at : float, optional
        Summarise when the prompt reaches so many tokens, in place of the logged summaries.
    summary_every : int, optional
        Summarise after so many user messages, in place of the logged summaries.
    handoff_at : float, optional
        Past so many tokens, write a note at the next turn and start a new chat.
    summary_before_pause, handoff_before_pause : float, optional
        Do so to a main chat of so many tokens before each pause that outlasts both an hour and the
        cache.
    lifetime_minutes, main_lifetime_minutes, subagent_lifetime_minutes : float, optional
        Another cache lifetime, at its write price: for all chats, main chats or subagents.
    stable_prefix, caching_on : bool
        The diagnosed losses of that kind that you can act on do not happen.
    prune_ui : bool
        Each UI dump enters the conversation at its pruned size.
    drop_unused : bool
        The tools, MCP servers, Skills and subagent types that were never used are switched off.
    trim_start : float, optional
        Each chat starts with so many tokens less, as from a shorter CLAUDE.md or character card.
    cap_results : float, optional
        The agent cuts tool results of over so many tokens, for each tool that has such a setting.
    agent : str, optional
        The only source to change, such as "codex".
    **new_remedies
        A row that you added to the table of remedies, by its name.

    Returns
    -------
    WhatIf
        It shows itself in words, which are also its `text`. Money is in the chosen currency.

        - `saving`, with its `low` and `high`, is simulated. `share` is the saving over the bill.
          `saving_30_days` is the same for 30 days at this pace, or NaN under a week of history.
        - `setting` is what to set, for a policy of one change that the agent takes, and else None.
          For a JSON file it is an object's members. Of several agents, it is for the one that saves
          most.
        - `table` has `cost`, `hit_rate`, `prompt_tokens`, `largest_window` and `summarising_calls`.
          Its rows are measured, replayed (the backtest), baseline (what the policy is compared
          with) and what_if. It is empty if nothing can be replayed.
        - `requests` has each replayed request, under its index in `account.requests`, with its
          conversation's `number`, its `step` and its `time`. `baseline_window`,
          `baseline_prompt_tokens`, `baseline_cached_tokens` and `baseline_cost` each have a
          `what_if_` twin, and `saving` is the difference of the costs. The window is the request's
          own prompt; the other three include a call that the replay adds to write a summary or a
          note. `restart` is "summary" or "handoff" where the policy made one just before.
        - `hit_rate_error` and `cost_error` are the backtest's, as shares, and `backtest_good` says
          whether they are small.
        - `followed` is False if the prompts could not be kept under the policy's size. The saving
          is then not to be counted on, and there is no `setting`.

    Examples
    --------
    >>> found = acb.whatif(account, summary_at=80_000)
    >>> round(found.saving, 2), round(float(found.requests.saving.sum()), 2)
    (0.03, 0.03)
    """
    named = {name: value for name, value in locals().items() if name in REMEDIES}
    answer = Answer.of(account)
    with errors_in(answer.settings.lang):
        asked = checked(named | new_remedies)
        policy = policy_of(asked)
        if answer.is_export_alone:
            return WhatIf([Text(no_cause_no_plan(answer))])
        if not answer.replays:
            return WhatIf([Text(answer.say(NOTHING_TO_REPLAY))])
        found = Comparison(answer, policy, agent)
    steps = found.steps(asked) if found.is_followed else []
    settings = (plain(setting_text(answer, step, private=True)[0]) for step in steps)
    return WhatIf(
        blocks=_policy_blocks(answer, found, steps) if asked else _plan_blocks(answer, found),
        setting=next(settings, None),
        saving=found.saving,
        saving_30_days=found.saving_30_days,
        low=found.low,
        high=found.high,
        share=found.share,
        table=found.table,
        requests=found.requests,
        hit_rate_error=found.hit_rate_error,
        cost_error=found.cost_error,
        backtest_good=found.backtest_good,
        followed=found.is_followed,
    )
