"""What each request added to its prompt, measured from how the reported prompts grow.

A prompt has three layers: the chat's start, what earlier requests added, and what is new in this
one. The cache is read from the front, so each layer has its own price at each request.

    rows = diagnosed(account.whole())
    steps = prompt_steps(rows)          # the layers of each prompt
    additions = prompt_additions(steps) # what the new layer is made of
    falls = prompt_falls(steps)         # what left a prompt again

A step goes by its `row`, the label that it has in `requests`. docs/findings.md gives the method.
"""

import operator
from collections.abc import Callable

import pandas as pd

KINDS = ["start", "summary", "output", "tool", "user", "notice", "inherited", "other"]
NEW_START = 0.9  # a prompt that falls below this share of the one before was rebuilt
NO_ROW = -1

FACTS = ["conversation_id", "first", "after_summary", "inherits", "tools", "tool_sizes"]
NUMBERS = [
    "step",
    "prompt_tokens",
    "read",
    "output_tokens",
    "unlogged_output_tokens",
    "usual_start",
    "user_size",
    "notice_size",
    "input_cost",
    "read_price",
    "miss_price",
]


def is_single(rows: pd.DataFrame) -> pd.Series:
    """One chat request of a known conversation, whose size the provider reported."""
    holds_one = rows.calls.fillna(0).astype("int64") == 1
    return holds_one & ~rows.side_call & ~rows.estimated & rows.step.notna()


def _per_token(amounts: pd.Series, tokens: pd.Series) -> pd.Series:
    return (amounts / tokens).where(tokens != 0, 0)


def _accumulate(
    values: pd.Series,
    links: pd.Series,
    combine: Callable[[float, float], float],
) -> pd.Series:
    """Like `cumsum` or `cummin`, but each row goes on from the row that it links to.

    A `groupby` will not do, since a fork or a resumed chat goes on from another conversation.
    """
    so_far: dict[int, float] = {}
    for row, link, value in zip(links.index, links.tolist(), values.tolist(), strict=True):
        so_far[row] = value if link == NO_ROW else combine(so_far[link], value)
    return pd.Series(list(so_far.values()), links.index, dtype=float)


def _step_before(steps: pd.DataFrame) -> pd.Series:
    """The request before or, where that one is no step, the chat's latest step."""
    row = steps.index.to_series()
    is_step = steps.previous.isin(row) & (steps.previous < row)
    latest = row.groupby(steps.conversation_id).shift(fill_value=NO_ROW)
    return steps.previous.where(is_step, latest)


def _start(steps: pd.DataFrame) -> pd.Series:
    """The first prompt, or as much of it as can be left. 0 if the chat began as turn sums."""
    holds_history = steps.takes_over | (steps["first"] & steps.after_summary)
    opening = steps.prompt_tokens.where(steps["first"], 0)
    opening = opening.mask(holds_history, steps.usual_start.fillna(0))
    at_most = steps.prompt_tokens.clip(upper=opening.where(steps.before == NO_ROW))
    return _accumulate(at_most, steps.before, min)


def _with_sizes(steps: pd.DataFrame) -> pd.DataFrame:
    opens = steps.before == NO_ROW
    prompt_before = steps.before.map(steps.prompt_tokens)
    rebuilt = opens | steps.after_summary | (steps.prompt_tokens < NEW_START * prompt_before)
    under = steps.before.mask(rebuilt, NO_ROW)
    is_next = (steps.previous == under) | (steps.step == under.map(steps.step) + 1)

    start = _start(steps)
    history = steps.prompt_tokens - start
    growth = history - under.map(history).fillna(0)
    return steps.assign(
        under=under,
        follows=~rebuilt & is_next,
        condensed=steps.after_summary | (rebuilt & ~opens),
        inherited=opens & steps.takes_over & ~steps.after_summary,
        start=start,
        growth=growth,
        new=growth.clip(lower=0),
    )


def _cost_of_first(tokens: pd.Series, steps: pd.DataFrame) -> pd.Series:
    """What the first so many tokens of each prompt cost. 0 where it has no price."""
    read = tokens.clip(upper=steps.read.fillna(0))
    cost = read * steps.read_price.fillna(0) + (tokens - read) * steps.miss_price
    return cost.where(steps.input_cost.notna(), 0)


def _with_prices(steps: pd.DataFrame) -> pd.DataFrame:
    old = steps.prompt_tokens - steps.new
    old_cost = _cost_of_first(old, steps)
    start_cost = _cost_of_first(steps.start, steps)
    return steps.assign(
        start_cost=start_cost.where(steps.input_cost.notna()),
        earlier_price=_per_token(old_cost - start_cost, old - steps.start),
        new_cost=steps.input_cost.fillna(0) - old_cost,
    )


def prompt_steps(rows: pd.DataFrame) -> pd.DataFrame:
    """The single requests among a whole history's diagnosed rows, with the layers of each prompt.

    under
        The step whose whole prompt this one carries, or NO_ROW if the prompt was built anew.
    follows
        No request lies between the two, so the log shows what was added.
    condensed, inherited
        The new layer is what a summary or a large cut left, or history from a log that we lack.
    start, new
        The tokens of the first layer and of the last. `growth` is as `new`, but negative where the
        prompt fell a little.
    start_cost, earlier_price, new_cost
        What the first layer cost, one token of the middle layer, and the last layer.
    """
    previous = rows.previous_seq.where(rows.previous_seq.isin(rows.seq))
    steps = rows[FACTS].join(rows[NUMBERS].astype(float))
    steps["session"] = rows.session.fillna(0).astype("int64")
    steps["previous"] = previous.fillna(NO_ROW).astype("int64")
    steps["takes_over"] = rows.inherits & previous.isna()
    steps = steps[is_single(rows)].rename_axis("row")
    steps["before"] = _step_before(steps)
    return _with_prices(_with_sizes(steps))


def _tool_results(steps: pd.DataFrame) -> pd.DataFrame:
    """Each result's tool `name` and `stored` size. Without sizes, a step's tools count alike."""
    cells = steps.loc[steps.follows, ["tools", "tool_sizes"]].fillna("").astype("str")
    results = []
    for row, tools, tool_sizes in cells.itertuples(name=None):
        names = tools.split()
        sizes = tool_sizes.split()
        if len(sizes) != len(names):
            sizes = [1] * len(names)
        results += [(row, name, float(size)) for name, size in zip(names, sizes, strict=True)]
    table = pd.DataFrame(results, columns=["row", "name", "stored"])
    table = table.astype({"row": "int64", "name": "str", "stored": float})
    return table.assign(stored=table.stored.clip(lower=1))


def prompt_additions(steps: pd.DataFrame) -> pd.DataFrame:
    """What each `row` added: its `kind`, tool `name`, tokens (`added`) and `share` of the step.

    The provider counted the last reply, so that comes first. What remains of the growth is divided
    in proportion to the stored text.
    """
    reply = steps.output_tokens.fillna(0) + steps.unlogged_output_tokens
    last_reply = steps.under.map(reply).fillna(0)
    tokens = pd.DataFrame(index=steps.index)
    tokens["summary"] = steps.new.where(steps.condensed, 0)
    tokens["inherited"] = steps.new.where(steps.inherited, 0)
    tokens["output"] = last_reply.clip(upper=steps.new).where(steps.follows, 0)
    rest = steps.new - tokens.sum(axis=1)

    results = _tool_results(steps)
    user = steps.user_size.where(steps.follows, 0)
    notice = steps.notice_size.where(steps.follows, 0)
    tools = results.groupby("row").stored.sum().reindex(steps.index, fill_value=0)
    stored = user + notice + tools
    scale = _per_token(rest, stored)
    tokens["user"] = user * scale
    tokens["notice"] = notice * scale
    tokens["other"] = rest.where(stored == 0, 0)
    results = results.assign(kind="tool", added=results.stored * results.row.map(scale))

    others = tokens.melt(var_name="kind", value_name="added", ignore_index=False)
    others = others.reset_index().assign(name="")
    table = pd.concat([others, results.drop(columns="stored")])
    table = table[table.added > 0].reset_index(drop=True)
    return table.assign(share=table.added / table.row.map(steps.new))


def prompt_falls(steps: pd.DataFrame) -> pd.DataFrame:
    """The `tokens` that left the prompt at a `row`, and the `origin`, the step that had added them.

    A small fall comes off the latest additions.
    """
    history = steps.prompt_tokens - steps.start
    top = history.to_dict()
    bottom = (history - steps.new).to_dict()  # where each step's addition begins
    under = steps.under.to_dict()
    falls = []
    for row in steps.index[steps.growth < 0]:
        origin = under[row]
        level = top[origin]
        while level > top[row]:
            lower = max(bottom[origin], top[row])
            if lower < level:
                falls.append((row, origin, level - lower))
                level = lower
            origin = under[origin]
    table = pd.DataFrame(falls, columns=["row", "origin", "tokens"])
    return table.astype({"row": "int64", "origin": "int64", "tokens": float})


def prompt_contents(steps: pd.DataFrame) -> pd.DataFrame:
    """The tokens of each kind that each step's prompt holds."""
    additions = prompt_additions(steps)
    fallen = prompt_falls(steps).join(additions.set_index("row")[["kind", "share"]], on="origin")
    fallen["added"] = -fallen.tokens * fallen.share
    changes = pd.concat([additions, fallen]).groupby(["row", "kind"]).added.sum().unstack()
    changes = changes.reindex(index=steps.index, columns=KINDS).fillna(0)
    contents = {kind: _accumulate(changes[kind], steps.under, operator.add) for kind in KINDS}
    return pd.DataFrame(contents).assign(start=steps.start).round(6)
