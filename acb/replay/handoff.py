"""The phone's hand-off score on any account, and what a hand-off costs."""

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import Diagnosed, diagnosed, remember
from acb.diagnosis.prices import input_cost
from acb.replay.requests import fixed_prefixes
from acb.replay.runs import replays
from acb.skills import FLAGGED, Signals, Thresholds, points, verdict
from acb.units import units

NEAR, NEAR_POINTS = 0.1, 0.02  # how far a signal is moved to see whether the verdict follows


def _score(signals: Signals, limits: Thresholds) -> int:
    return sum(points(signals, limits).values())


def _signals(table: pd.DataFrame) -> list[Signals]:
    values = table[list(Signals._fields)].astype(object)
    return [Signals(*row) for row in values.where(values.notna(), None).itertuples(index=False)]


def handoff_scores(account: Account) -> pd.DataFrame:
    """Each conversation's hand-off `verdict` and `score`, by the code that runs on the phone,
    largest window first.

    Indexed by `number`. The signals are `window_tokens`, `messages`, `turns`, and `hit_rate`,
    `think_share` and `tool_share`, from 0 to 1. Also `conversation_id`.
    """
    account = Diagnosed.of(account)
    chats, limits = account.conversations, account.settings
    chats = chats[
        (chats.requests > 0) | (chats.window_tokens.fillna(0) > 0)
    ]  # the rest have nothing to hand off
    scores = [_score(signals, limits) for signals in _signals(chats)]
    table = chats.assign(
        verdict=[verdict(score, limits) for score in scores], score=scores
    ).set_index("number")
    return table[["verdict", "score", *Signals._fields, "conversation_id"]].sort_values(
        "window_tokens", ascending=False, kind="stable"
    )


def near_boundary(account: Account) -> pd.DataFrame:
    """Conversations whose verdict changes if one signal moves by a tenth (the hit rate: by 2
    points).

    Indexed by `number`. Each row reads: the `verdict`, `if` this signal `moves` so, `becomes` that.
    """
    account = Diagnosed.of(account)
    table, limits, found = handoff_scores(account), account.settings, []
    for number, now, signals in zip(table.index, table.verdict, _signals(table), strict=True):
        for name, value in signals._asdict().items():
            for direction in () if value is None or name == "turns" else (-1, 1):
                moved = value + direction * (NEAR_POINTS if name == "hit_rate" else NEAR * value)
                if (
                    then := verdict(_score(signals._replace(**{name: moved}), limits), limits)
                ) != now:
                    found.append((number, now, name, "rises" if direction > 0 else "falls", then))
    return pd.DataFrame(found, columns=["number", "verdict", "if", "moves", "becomes"]).set_index(
        "number"
    )


@units()
def handoff_payback(account: Account) -> pd.DataFrame:
    """For each flagged conversation, by `number`: what a hand-off would cost, and when it would
    pay. All simulated.

    It looks ahead from now, at the replay's prices and sizes. Whether handing off pays as a habit
    is for `plan` to say.

    `cost` is one more request that writes the document, and the new chat taking in, uncached, the
    document and `reread_tokens`: what the agent reads again. `saving_per_turn` comes from the
    shorter prompts. Both are in the chosen currency. `payback_turns` is inf for never. Also
    `verdict` and `window_tokens`.
    """
    account = Diagnosed.of(account)
    table, document = handoff_scores(account), account.settings.handoff_tokens
    rows = diagnosed(account).query("purpose == 'chat'")
    # Operit states a window in its own count, and what is paid for is the provider's.
    chats = rows.assign(per_counted=(rows.prompt_tokens / rows.app_tokens).astype(float)).groupby(
        "conversation_id"
    )
    price = chats[["read_price", "miss_price", "output_price"]].mean()
    per_turn = (
        (chats.calls.sum() / chats.turn_id.nunique().where(lambda turns: turns > 0))
        .astype(float)
        .fillna(1)
    )
    by_source = {replay.source: replay.summaries.reread_by_handoff for replay in replays(account)}
    reread = chats["source"].first().map(by_source).astype(float).fillna(0).round()
    facts = price.assign(
        per_turn=per_turn, reread_tokens=reread, per_counted=chats.per_counted.last().fillna(1)
    )
    table = table[table.verdict.isin(FLAGGED)].join(facts, on="conversation_id")
    prefix = remember(account, fixed_prefixes).reindex(table.index, fill_value=0)
    window, taken_in = (
        table.window_tokens.astype(float) * table.per_counted,
        document + table.reread_tokens,
    )
    cost = (
        input_cost(window + taken_in, window, table.miss_price, table.read_price)
        + document * table.output_price
    )
    saving = (window - prefix - taken_in) * table.read_price * table.per_turn
    payback = np.ceil(cost / saving.clip(lower=0))
    return table[["verdict", "window_tokens"]].assign(
        cost=cost, saving_per_turn=saving, payback_turns=payback, reread_tokens=table.reread_tokens
    )
