"""The numbers that the figures and the report's files state, beyond the tables that they draw."""

from typing import Any

import pandas as pd

from acb.account import Account, local
from acb.agents import agent_of
from acb.answer import Answer
from acb.diagnosis.terms import BAND_REQUESTS
from acb.replay.unused import is_needed
from acb.stats.rates import rates_by
from acb.stats.start import ITEM, item_uses

Policy = tuple[str, Any]  # a row's label in `summary_policies`: its trigger and its threshold
REST = "rest"


def shares_of(parts: pd.Series) -> pd.Series:
    """Each part over their sum."""
    shares: pd.Series = parts / parts.sum()
    return shares


def misses_by_cause(answer: Answer) -> pd.DataFrame:
    """The rows of `causes` that are misses, each with how many it had."""
    misses = {cause: lost.misses for cause, lost in answer.losses_by_cause.items()}
    table = answer.causes.loc[list(misses), ["tokens", "cost", "can_act"]]
    table.insert(0, "misses", list(misses.values()))
    return table


def misses_and_rest(answer: Answer, leading: str | None) -> pd.DataFrame:
    """What each cause lost, `leading` first, and a last row that makes up the whole.

    Beside `can_act` it has one unit: `cost` where every cause has one, and else `tokens`.
    """
    lost = misses_by_cause(answer)
    is_priced = answer.totals.cost > 0 and (lost.cost > 0).all()
    unit = "cost" if is_priced else "tokens"
    whole = answer.totals.cost if is_priced else answer.totals.prompt_tokens
    lost = lost.assign(leads=lost.index == leading).astype({unit: float})
    table = lost.sort_values(["leads", unit], ascending=False)[[unit, "can_act"]]
    rest = pd.DataFrame({unit: whole - table[unit].sum(), "can_act": False}, index=[REST])
    return pd.concat([table, rest])


def why_uncalled(answer: Answer, items: pd.DataFrame) -> pd.Series:
    """For rows of `start_items` with no use: `needed`, used `elsewhere` in the history, or `never`.

    The plan switches off only the last kind. Any other row is blank.
    """
    is_used = pd.MultiIndex.from_frame(items[ITEM]).isin(item_uses(answer.whole()).index)
    why = pd.Series("never", items.index).mask(is_used, "elsewhere")
    for source in answer.verdicts:
        why = why.mask(is_needed(items, agent_of(source)), "needed")
    return why.where(items.uses.eq(0).fillna(False), "")


def model_switches(requests: pd.DataFrame) -> pd.Series:
    """Whether each row of `conversation` has another model or effort than the one before."""
    model_before = requests.model.shift().fillna(requests.model)
    return (requests.model != model_before) | (requests.cause == "model_switch")


def prompt_layers(requests: pd.DataFrame) -> pd.DataFrame:
    """The prompts of `conversation`, split by what the cache did. `uncached` is the rest."""
    layers = requests[["cached_tokens", "new_tokens", "cold_tokens", "lost_tokens"]]
    layers = layers.set_axis(["cached", "new", "cold", "lost"], axis=1)
    return layers.assign(uncached=requests.prompt_tokens - layers.sum(axis=1))


def losing_pause(decay: pd.DataFrame) -> float:
    """The shortest pause in `cache_decay` after which most requests lose, in minutes, or NaN."""
    bands = decay[decay.requests >= BAND_REQUESTS]
    return float(bands.gap_from[bands.loss_rate > 1 / 2].astype(float).min())


def dump_saving(dumps: pd.DataFrame) -> float:
    """The share of all the tokens in `ui_dumps` that pruning removes."""
    return float(1 - dumps.pruned_tokens.sum() / dumps.result_tokens.sum())


def judged_policies(policies: pd.DataFrame) -> pd.DataFrame:
    """The `cost` of each row of `summary_policies`, with `followed`, `too_often` and `cheapest`.

    In a user's own table that lacks those flags, every policy counts as workable.
    """
    is_cheapest = policies.cost == policies.cost.min()
    flags = pd.DataFrame({"followed": True, "too_often": False, "cheapest": is_cheapest})
    flags.update(policies)
    return flags.assign(cost=policies.cost)


def cheapest_policy(judged: pd.DataFrame) -> Policy:
    """Where policies tie, this is the one that asks least of the user."""
    tied: list[Policy] = list(judged.index[judged.cheapest])
    effort = {"as_now": 0, "never": 1}
    return min(tied, key=lambda policy: effort.get(policy[0], 2))


def plan_savings(answer: Answer, steps: pd.DataFrame) -> pd.DataFrame:
    """Each step's `saving`, and its `share`, `low` and `high` as shares of the bill.

    If several steps combine, a last row has what they save together.
    """
    savings = steps[["saving", "low", "high"]].astype(float)
    if steps.combined.sum() > 1:
        savings.loc[len(savings), "saving"] = answer.plan.together
    shares = savings.rename(columns={"saving": "share"}) / answer.plan.bill
    return shares.assign(saving=savings.saving)


def conversation_list(account: Account, titles: bool) -> pd.DataFrame:
    """The report's conversations.csv.

    The counts are of the requests in the report's period. `started` is the conversation's real
    start, in local time.
    """
    chats = account.conversations.set_index("conversation_id")
    if account.whole() is not account:
        rows = account.requests.query("purpose == 'chat'")
        single_prompts = rows.prompt_tokens.where(rows.calls.eq(1).fillna(False))
        last_prompts = single_prompts.groupby(rows.conversation_id).last()
        sums = rates_by(rows, "conversation_id").assign(window_tokens=last_prompts.astype("Int64"))
        chats = chats.drop(columns=sums.columns, errors="ignore").join(sums, how="inner")
    started = local(chats.started).dt.strftime("%Y-%m-%d %H:%M")
    chats = chats.assign(started=started, evidence=account.evidence)
    columns = ["number", "started", "short_id"]
    if titles:
        columns += ["title", "project"]
    columns += ["requests", "hit_rate", "window_tokens", "evidence"]
    return chats[columns].reset_index(drop=True)
