"""What a cap on tool results takes from the prompts, tool by tool, as the agent really cuts."""

from typing import NamedTuple

import pandas as pd

from acb.account import Account
from acb.agents.record import Cut
from acb.diagnosis.frame import diagnosed
from acb.replay.requests import Floats
from acb.stats.growth import prompt_additions, prompt_steps

# The share of cut results that the model then reads whole, with one more request. No log shows it.
FETCHED = 0.25
MOST_FETCHED = 0.5
FETCH_OUTPUT = 100  # tokens, for the call that asks for it
# A prompt that grew by more than this many times a result's stored text took in something else too.
DENSEST = 2


class Capped(NamedTuple):
    """For each request, about the results that it is the first to carry and that the cap cuts."""

    results: Floats  # how many
    whole: Floats  # their tokens
    left: Floats  # what the cap leaves of those

    def saved(self, fetched: float) -> Floats:
        """The tokens that the request no longer adds, if this share is read whole after all."""
        return self.whole - self.left - fetched * self.whole


def tool_results(rows: pd.DataFrame, account: Account) -> pd.DataFrame:
    """Each result's `tool`, whether it `failed`, and the replay's first `row` to carry it.

    `stored` is the size of its text, by which an agent cuts. `tokens` is its part of what the
    provider counted.
    """
    whole = account.whole()
    place = ["conversation_id", "step"]
    carriers = rows.loc[rows.is_chat, [*place, "seq"]].reset_index(names="row")
    calls = whole.tool_calls[[*place, "tool", "result_tokens", "failed"]]
    calls = calls.assign(failed=calls.failed.isin([True])).dropna()
    results = calls.merge(carriers, on=place)
    results["stored"] = results.result_tokens.astype(float)

    logged = diagnosed(whole)
    additions = prompt_additions(prompt_steps(logged))
    additions = additions[additions.kind == "tool"]
    additions = additions.assign(seq=additions.row.map(logged.seq), tool=additions["name"])
    results = results.merge(additions.groupby(["seq", "tool"], as_index=False).added.sum())
    together = results.groupby(["seq", "tool"]).stored.transform("sum")
    results["tokens"] = results.stored * (results.added / together).clip(upper=DENSEST)
    return results[["row", "tool", "failed", "stored", "tokens"]].reset_index(drop=True)


def _left(results: pd.DataFrame, cut: Cut, cap: float) -> pd.Series:
    """The tokens that the cap leaves of each result, as the provider counts them."""
    # The provider may count more tokens in a text than we do. If it counted fewer, the log holds
    # more of the result than the prompt did.
    density = (results.tokens / results.stored).clip(lower=1)
    sizes = results.stored * density if cut.asks_provider else results.stored
    left = pd.Series(float(cut.leaves(cap)), index=results.index)
    if cut.leaves_of_failed:
        left = left.mask(results.failed, cut.leaves_of_failed(cap))
    if not cut.asks_provider:
        left *= density
    return left.where(sizes > cut.margin * cap, results.tokens)


def cut_results(results: pd.DataFrame, cuts: tuple[Cut, ...], cap: float) -> pd.DataFrame:
    """The results that the cap cuts, with the tokens that are `left` of each."""
    left = results.tokens
    for cut in cuts:
        if cap < cut.usual:
            tools = [tool for tool in results.tool.unique() if cut.is_for(tool)]
            left = left.mask(results.tool.isin(tools), _left(results, cut, max(cap, cut.least)))
    return results.assign(left=left)[left < results.tokens]


def by_request(cut: pd.DataFrame, rows: pd.DataFrame) -> Capped:
    sums = cut.assign(results=1).groupby("row")[["results", "tokens", "left"]].sum()
    sums = sums.reindex(rows.index, fill_value=0).astype(float)
    return Capped(sums.results.to_numpy(), sums.tokens.to_numpy(), sums.left.to_numpy())
