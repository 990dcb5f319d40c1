"""The phone's hand-off score on any account, and what a hand-off costs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import Diagnosed, diagnosed
from acb.diagnosis.prices import input_cost
from acb.replay.rows import fixed_prefixes
from acb.replay.runs import replays
from acb.skills import FLAGGED, Signals, Thresholds, points, verdict
from acb.units import units

NEAR = 0.1  # the share by which a signal is moved, to see whether the verdict follows
NEAR_POINTS = 0.02  # the hit rate is moved by this much


def _score(signals: Signals, limits: Thresholds) -> int:
    return sum(points(signals, limits).values())


def _signals(table: pd.DataFrame) -> list[Signals]:
    """The phone's code takes None for a missing signal."""
    values = table[list(Signals._fields)].astype(object)
    return [Signals(*row) for row in values.where(values.notna(), None).itertuples(index=False)]


def handoff_limits(account: Account) -> dict[int, Thresholds]:
    """By conversation number, the thresholds for its agent."""
    agents = account.conversations.set_index("number")["source"]
    by_agent = {agent: account.settings.for_agent(agent) for agent in agents.unique()}
    return dict(zip(agents.index, (by_agent[agent] for agent in agents), strict=True))


def handoff_scores(account: Account) -> pd.DataFrame:
    """Each conversation's hand-off score and verdict, by the code that runs on the phone.

    Claude Code and Codex have their own defaults for the thresholds that you have not set.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Indexed by `number`, largest window first, with `verdict`, `score` and `conversation_id`.
        The signals are `window_tokens`, `messages` and `turns`, and from 0 to 1 `hit_rate`,
        `think_share` and `tool_share`.

    Examples
    --------
    >>> acb.handoff_scores(account)[["verdict", "score", "window_tokens"]].head(2)
            verdict  score  window_tokens
    number
    4       suggest      4          42390
    15      suggest      3          41752
    """
    account = Diagnosed.of(account)
    chats = account.conversations
    has_history = (chats.requests > 0) | (chats.window_tokens.fillna(0) > 0)
    chats = chats[has_history].set_index("number")
    by_number = handoff_limits(account)
    limits = [by_number[number] for number in chats.index]
    scores = list(map(_score, _signals(chats), limits))
    table = chats.assign(verdict=list(map(verdict, scores, limits)), score=scores)
    table = table[["verdict", "score", *Signals._fields, "conversation_id"]]
    return table.sort_values("window_tokens", ascending=False, kind="stable")


def _nudged(signals: Signals) -> Iterator[tuple[str, str, Signals]]:
    """Each signal's name, the way that it moves, and the signals after that."""
    for name, value in signals._asdict().items():
        if value is None or name == "turns":
            continue
        step = NEAR_POINTS if name == "hit_rate" else NEAR * value
        yield name, "falls", signals._replace(**{name: value - step})
        yield name, "rises", signals._replace(**{name: value + step})


def near_boundary(account: Account) -> pd.DataFrame:
    """The conversations whose hand-off verdict changes if one signal moves a little.

    A signal moves by a tenth, and the hit rate by 2 points.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Indexed by `number`. Each row reads: the `verdict`, `if` this signal `moves` so, `becomes`
        that.

    Examples
    --------
    >>> acb.near_boundary(account).head(2)
            verdict             if  moves  becomes
    number
    4       suggest  window_tokens  rises   strong
    13        watch  window_tokens  rises  suggest
    """
    table = handoff_scores(account)
    by_number = handoff_limits(account)
    found = []
    for number, now, signals in zip(table.index, table.verdict, _signals(table), strict=True):
        limits = by_number[number]
        for name, direction, moved in _nudged(signals):
            then = verdict(_score(moved, limits), limits)
            if then != now:
                found.append((number, now, name, direction, then))
    columns = ["number", "verdict", "if", "moves", "becomes"]
    return pd.DataFrame(found, columns=columns).set_index("number")


def _chat_terms(account: Account) -> pd.DataFrame:
    """By `conversation_id`, its prices and whatever else the cost of a hand-off depends on."""
    rows = diagnosed(account).query("purpose == 'chat'")
    # Operit states a window in its own count, and what is paid for is the provider's.
    rows = rows.assign(paid_per_counted=(rows.prompt_tokens / rows.app_tokens).astype(float))
    chats = rows.groupby("conversation_id")
    turns = chats.turn_id.nunique()
    rereads = {replay.source: replay.summaries.reread_by_handoff for replay in replays(account)}
    prices = chats[["read_price", "miss_price", "output_price"]].mean()
    return prices.assign(
        requests_per_turn=(chats.calls.sum() / turns.where(turns > 0)).astype(float).fillna(1),
        reread_tokens=chats["source"].first().map(rereads).astype(float).fillna(0).round(),
        paid_per_counted=chats.paid_per_counted.last().fillna(1),
    )


@units()
def handoff_payback(account: Account) -> pd.DataFrame:
    """For each flagged conversation, what a hand-off would cost and when it would pay (simulated).

    It looks ahead from now, at the replay's prices and sizes. Whether handing off pays as a habit
    is for `plan` to say.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        Indexed by `number`, with `verdict` and `window_tokens`. `cost` is one more request that
        writes the document, and the new chat taking in, uncached, the document and the
        `reread_tokens` that the agent reads again. `saving_per_turn` comes from the shorter
        prompts. Both are in the chosen currency. `payback_turns` is inf for never.

    Examples
    --------
    >>> acb.handoff_payback(account)[["window_tokens", "cost", "payback_turns"]].head(2).round(3)
            window_tokens   cost  payback_turns
    number
    4               42390  0.004            9.0
    15              41752  0.004            8.0
    """
    account = Diagnosed.of(account)
    document = account.settings.handoff_tokens
    scores = handoff_scores(account)
    chats = scores[scores.verdict.isin(FLAGGED)].join(_chat_terms(account), on="conversation_id")
    prefix = fixed_prefixes(account).reindex(chats.index, fill_value=0)
    window = chats.window_tokens.astype(float) * chats.paid_per_counted
    taken_in = document + chats.reread_tokens

    reading = input_cost(window + taken_in, window, chats.miss_price, chats.read_price)
    cost = reading + document * chats.output_price
    saving = (window - prefix - taken_in) * chats.read_price * chats.requests_per_turn
    return chats[["verdict", "window_tokens"]].assign(
        cost=cost,
        saving_per_turn=saving,
        payback_turns=np.ceil(cost / saving.clip(lower=0)),
        reread_tokens=chats.reread_tokens,
    )
