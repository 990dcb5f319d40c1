"""What the prompts held, measured from how the reported prompts grow. docs/findings.md gives the method.

A prompt has three layers: the chat's `start`, what earlier requests added, and what this one `added`. The cache is read
from the front, so each layer has its own price at each request.
"""

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import diagnosed

KINDS = ["start", "summary", "output", "tool", "user", "other"]
NEW_START = 0.9  # a prompt that falls below this share of the one before was rebuilt
PREFIX_UNIT = 10_000  # tokens
NEEDED = [
    *("conversation_id", "step", "session", "after_summary", "tools", "tool_sizes", "user_size"),
    *("prompt_tokens", "cached_tokens", "output_tokens", "input_cost", "read_price", "miss_price"),
]


def _is_single(rows: pd.DataFrame) -> pd.Series:
    """One chat request of a known conversation, whose size the provider reported."""
    return (rows.purpose == "chat") & rows.calls.eq(1).fillna(False) & ~rows.estimated & rows.step.notna()


def _cost_of_first(tokens: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """What the first so many tokens of each prompt cost. 0 where it has no price."""
    read = np.minimum(tokens, rows.cached_tokens.astype(float).fillna(0))
    cost: pd.Series = read * rows.read_price.fillna(0) + (tokens - read) * rows.miss_price
    return cost.where(rows.input_cost.notna(), 0)


def _steps(whole: Account) -> pd.DataFrame:
    """The single requests, chat by chat, with the size and price of each layer. `row` is the label in `requests`.

    A `stretch` runs until the prompt is rebuilt. `growth` is negative where it fell a little.
    """
    rows = diagnosed(whole)
    rows = rows.loc[_is_single(rows), NEEDED]
    rows["chat"] = pd.factorize(rows.conversation_id)[0]
    rows = rows.sort_values("chat", kind="stable").reset_index(names="row")
    prompt, step, opens = rows.prompt_tokens.astype(float), rows.step.astype(float), rows.chat.diff() != 0
    rebuilt = opens | rows.after_summary | (prompt < NEW_START * prompt.shift())
    # The start is the first prompt, or as much of it as can be left. It is unknown if the chat began as turn sums.
    start = prompt.mask(opens & (step > 0), 0).groupby(rows.chat).cummin()
    growth = (prompt - start).diff().mask(rebuilt, prompt - start)
    added = growth.clip(lower=0)
    start_cost, old_cost = _cost_of_first(start, rows), _cost_of_first(prompt - added, rows)
    return rows.assign(
        stretch=rebuilt.cumsum(),
        condensed=rows.after_summary | (rebuilt & ~opens),
        follows=~rebuilt & (step.diff() == 1),
        start=start,
        growth=growth,
        added=added,
        start_cost=start_cost,
        earlier_price=((old_cost - start_cost) / (prompt - added - start)).fillna(0),
        added_cost=rows.input_cost.fillna(0) - old_cost,
    )


def _words(cells: list[str]) -> pd.Series:
    """The words of all cells, indexed by their cell's position. One split is much faster than one for each."""
    positions = np.repeat(np.arange(len(cells)), [cell.count(" ") + 1 for cell in cells])
    return pd.Series(" ".join(cells).split(" ")[: len(positions)], positions, dtype=object)


def _results(steps: pd.DataFrame) -> pd.DataFrame:
    """The stored `size` of each tool's results at each step. Where a table gives no sizes, the tools count alike."""
    steps = steps.loc[steps.follows & (steps.tools.fillna("") != ""), ["tools", "tool_sizes"]]
    names, sizes = _words(steps.tools.tolist()), _words(list(map(str, steps.tool_sizes.tolist())))
    size = pd.to_numeric(sizes, errors="coerce").fillna(1).clip(lower=1) if sizes.index.equals(names.index) else 1
    return pd.DataFrame({"at": steps.index[names.index], "name": names, "size": size})


def _additions(whole: Account) -> pd.DataFrame:
    """What was added `at` each step: its `kind` and `name`, the tokens `added`, and their `share` of the step."""
    steps = whole.remember(_steps)
    # The last reply comes first. The stored lengths only divide the rest.
    output = steps.output_tokens.astype(float).shift().fillna(0).clip(upper=steps.added).where(steps.follows, 0)
    summary = steps.added.where(steps.condensed, 0)
    rest = steps.added - output - summary
    results, user = _results(steps), steps.user_size.astype(float).fillna(0).where(steps.follows, 0)
    stored = user + np.bincount(results["at"], results["size"], len(steps))
    rate = (rest / stored).where(stored > 0, 0)
    added = {"summary": summary, "output": output, "user": user * rate, "other": rest.where(stored == 0, 0)}
    tables = [pd.DataFrame({"at": steps.index, "kind": kind, "name": "", "added": added[kind]}) for kind in added]
    results = results.assign(kind="tool", added=results.pop("size") * rate.to_numpy()[results["at"]])
    found = pd.concat([table[table.added > 0] for table in (*tables, results)], ignore_index=True)
    return found.assign(share=found.added / steps.added.to_numpy()[found["at"]])


def _changes(whole: Account) -> pd.DataFrame:
    """`tokens` that enter the prompt `at` a step or, if negative, leave it, and the step that they came `from`.

    A small fall comes off the latest additions.
    """
    steps = whole.remember(_steps)
    left, growth, taken = steps.added.tolist(), steps.growth.tolist(), []
    for at in np.flatnonzero(steps.growth < 0).tolist():
        origin, fall = at, -growth[at]
        while fall:
            origin -= 1
            if tokens := min(fall, left[origin]):
                left[origin] -= tokens
                fall -= tokens
                taken.append((at, origin, -tokens))
    entering = pd.DataFrame({"at": steps.index, "from": steps.index, "tokens": steps.added})
    return pd.concat([entering, pd.DataFrame(taken, columns=entering.columns).astype(entering.dtypes)])


def held(account: Account, conversation_id: str) -> pd.DataFrame:
    """The tokens of each kind in each prompt of one conversation, by `step`."""
    whole = account.whole()
    steps, changes, additions = whole.remember(_steps), whole.remember(_changes), whole.remember(_additions)
    steps = steps[steps.conversation_id == conversation_id]
    moves = changes[changes["at"].isin(steps.index)].merge(additions.rename(columns={"at": "from"}), on="from")
    moved = (moves.tokens * moves.share).groupby([moves["at"], moves.kind]).sum().unstack()
    table = moved.reindex(index=steps.index, columns=KINDS).astype(float).fillna(0).groupby(steps.stretch).cumsum()
    return table.assign(start=steps.start).round(6).set_axis(steps.step.astype("int64"))


def carried(account: Account) -> pd.DataFrame:
    """Each addition to a prompt, with its `tokens` and `cost` over the account's requests that carry it.

    It has a `kind`, `name` and size (`added`), and the `row` of `requests` that is the first to carry it.
    """
    whole = account.whole()
    steps, changes, additions = whole.remember(_steps), whole.remember(_changes), whole.remember(_additions)
    counts = steps.row.isin(account.requests.index).astype(float)
    each = pd.DataFrame({"tokens": 1, "cost": steps.earlier_price, "priced": steps.input_cost.notna()})
    to_come = each.mul(counts, axis=0)[::-1].groupby(steps.stretch).cumsum()[::-1]
    sums = (
        to_come.take(changes["at"].to_numpy())
        .mul(changes.tokens.to_numpy(), axis=0)
        .groupby(changes["from"].to_numpy())
        .sum()
    )
    when_new = counts * (steps.added_cost - steps.added * steps.earlier_price)  # it has a price of its own then
    sums = steps[["row", "session"]].assign(tokens=sums.tokens, cost=(sums.cost + when_new).where(sums.priced > 0))
    found = additions.join(sums, on="at")
    return found.assign(tokens=found.tokens * found.share, cost=found.cost * found.share)


def _entries(account: Account) -> pd.DataFrame:
    """All the chat prompts' tokens: each request's start, the additions, and the requests that cannot be split."""
    steps, rows = account.whole().remember(_steps), diagnosed(account)
    steps = steps[steps.row.isin(rows.index)]
    starts = steps.assign(kind="start", tokens=steps.start, cost=steps.start_cost.where(steps.input_cost.notna()))
    rows = rows[(rows.purpose == "chat") & ~_is_single(rows)]
    unsplit = rows.assign(kind="other", tokens=rows.prompt_tokens, cost=rows.input_cost.mask(rows.estimated))
    keys, tables = ["session", "kind", "name"], (starts, account.remember(carried), unsplit)
    entries = pd.concat([table.reindex(columns=[*keys, "tokens", "cost"], fill_value="") for table in tables])
    return entries[entries.tokens > 0].groupby(keys, dropna=False).sum(min_count=1).reset_index()


def _in_whole_tokens(table: pd.DataFrame) -> pd.DataFrame:
    """Costliest first, and rounded so that the tokens still add up."""
    table = table.sort_values(["cost", "tokens"], ascending=False, ignore_index=True)
    running = table.tokens.astype(float).cumsum().round().astype("int64")
    table = table.assign(tokens=running - running.shift(fill_value=0))
    return table.astype({"kind": "str", "name": "str", "cost": float})


def context_costs(account: Account) -> pd.DataFrame:
    """What the chat prompts held, summed over every request that carried it. Costliest first.

    `kind` is `start` (what a chat's first prompt held), `summary` (what a summary, or a cut of over a tenth, left of
    the history), `output` (the model's own), `tool` (results, with the tool's `name`), `user` or `other` (turn sums,
    and what the log does not show). The `tokens` add up to the chat requests' prompt tokens, and `cost`, in the chosen
    currency, to their input cost. It is missing where nothing has a price.
    """
    entries = account.remember(_entries).drop(columns="session")
    return _in_whole_tokens(entries.groupby(["kind", "name"], as_index=False).sum(min_count=1))


def context_by_session(account: Account) -> pd.DataFrame:
    """`context_costs` for each `session`: the number of a main conversation, which holds its subagents."""
    return _in_whole_tokens(account.remember(_entries))


def prefix_cost(account: Account) -> float:
    """What each 10,000 tokens at the start of every prompt cost, at the price that the starts were really paid."""
    steps = account.whole().remember(_steps)
    steps = steps.loc[steps.row.isin(account.requests.index) & steps.input_cost.notna(), ["start", "start_cost"]]
    return PREFIX_UNIT * float((steps.start_cost / steps.start).sum(min_count=1))
