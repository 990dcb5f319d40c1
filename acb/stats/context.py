"""What the prompts held, measured from how the reported prompts grow. docs/findings.md gives the method.

A prompt has three layers: the chat's `start`, what earlier requests added, and what this one `added`. The cache is read
from the front, so each layer has its own price at each request.
"""

from typing import Any

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.arrays import Arrays, as_text, codes, examples, for_each, labels, or_zero, sum_known, within
from acb.diagnosis.frame import diagnosed_arrays
from acb.units import units

KINDS = ["start", "summary", "output", "tool", "user", "other"]
NEW_START = 0.9  # a prompt that falls below this share of the one before was rebuilt
PREFIX_UNIT = 10_000  # tokens


def _is_single(s: Arrays) -> Any:
    """One chat request of a known conversation, whose size the provider reported."""
    return ~s.side_call & (s.calls == 1) & ~s.estimated & ~np.isnan(s.step)


def _before(values: Any) -> Any:
    return np.append(np.nan, values)[:-1]


def _cost_of_first(tokens: Any, s: Arrays) -> Any:
    """What the first so many tokens of each prompt cost. 0 where it has no price."""
    read = np.minimum(tokens, or_zero(s.read))
    return np.where(np.isnan(s.input_cost), 0, read * or_zero(s.read_price) + (tokens - read) * s.miss_price)


def _steps(whole: Account) -> Arrays:
    """The single requests, chat by chat, with the size and price of each layer.

    A `stretch` runs until the prompt is rebuilt. `growth` is negative where it fell a little.
    """
    rows = diagnosed_arrays(whole)
    single = np.flatnonzero(_is_single(rows))
    s = rows[single[np.argsort(codes(rows.chat[single]), kind="stable")]]
    prompt, opens = s.prompt_tokens.astype(float), s.chat != _before(s.chat)
    rebuilt = opens | s.after_summary | (prompt < NEW_START * _before(prompt))
    # The start is the first prompt, or as much of it as can be left. It is unknown if the chat began as turn sums.
    start = within("cummin", np.where(opens & (s.step > 0), 0, prompt), s.chat)
    growth = prompt - start - np.where(rebuilt, 0, _before(prompt - start))
    added = growth.clip(min=0)
    start_cost, old_cost = _cost_of_first(start, s), _cost_of_first(prompt - added, s)
    return s.add(
        stretch=rebuilt.cumsum(),
        condensed=s.after_summary | (rebuilt & ~opens),
        follows=~rebuilt & (s.step == _before(s.step) + 1),
        start=start,
        growth=growth,
        new=added,
        start_cost=np.where(np.isnan(s.input_cost), np.nan, start_cost),
        earlier_price=_per(old_cost - start_cost, prompt - added - start),
        new_cost=or_zero(s.input_cost) - old_cost,
    )


def _per(amounts: Any, tokens: Any) -> Any:
    return np.divide(amounts, tokens, out=np.zeros(len(tokens)), where=tokens != 0)


def _results(steps: Arrays, whole: Account) -> tuple[Any, Any, Any]:
    """The step, tool and stored size of each result. Where a table gives no sizes, the tools count alike."""
    at = np.flatnonzero(steps.follows & for_each(steps.tools, bool))
    counts = for_each(steps.tools[at], lambda tools: len(tools.split()))
    # One split of all the cells is much faster than one for each.
    names = labels(" ".join(np.asarray(steps.tools[at])).split())
    stored = np.asarray(whole.requests.tool_sizes, object)[steps.place[at]]
    sizes = np.fmax(np.array(" ".join(map(str, stored)).split(), float), 1)
    return at.repeat(counts), names, sizes if len(sizes) == len(names) else np.ones(len(names))


def _additions(whole: Account) -> Arrays:
    """What was added `at` each step: its `kind` and `name`, its size (`new`), and its `share` of the step."""
    steps = whole.remember(_steps)
    # The last reply comes first. The stored lengths only divide the rest.
    output = np.minimum(or_zero(_before(steps.output_tokens)), steps.new) * steps.follows
    summary = steps.new * steps.condensed
    rest = steps.new - output - summary
    (tool_at, tools, sizes), user = _results(steps, whole), or_zero(steps.user_size) * steps.follows
    stored = user + np.bincount(tool_at, sizes, len(rest))
    rate = _per(rest, stored)
    added = {"summary": summary, "output": output, "user": user * rate, "other": rest * (stored == 0)}
    at = np.append(np.tile(np.arange(len(rest)), len(added)), tool_at)
    new = np.concatenate([*added.values(), sizes * rate[tool_at]])
    kind = np.repeat([KINDS.index(kind) for kind in (*added, "tool")], [*[len(rest)] * len(added), len(tool_at)])
    tool = np.append(np.zeros(len(at) - len(tool_at), int), tools.codes + 1)
    at, kind, tool, new = (column[new > 0] for column in (at, kind, tool, new))
    name = labels(["", *tools.categories])[tool]
    return steps[at].add(at=at, kind=kind, name=name, new=new, share=new / steps.new[at])


def _falls(whole: Account) -> Any:
    """The steps at which tokens leave the prompt, the steps that had added them, and how many they are.

    A small fall comes off the latest additions.
    """
    steps = whole.remember(_steps)
    left, taken = steps.new.copy(), []
    for at in np.flatnonzero(steps.growth < 0).tolist():
        origin, fall = at, -steps.growth[at]
        while fall:
            origin -= 1
            if tokens := min(fall, left[origin]):
                left[origin] -= tokens
                fall -= tokens
                taken.append((at, origin, tokens))
    return np.array(taken, np.int64).reshape(-1, 3).T


def held(account: Account, conversation_id: str) -> pd.DataFrame:
    """The tokens of each kind in each prompt of one conversation, by `step`."""
    whole = account.whole()
    steps, additions, (at, origin, fallen) = whole.remember(_steps), whole.remember(_additions), whole.remember(_falls)
    shares = np.zeros((len(steps.new), len(KINDS)))
    np.add.at(shares, (additions.at, additions.kind), additions.share)
    moved, own = shares * steps.new[:, None], steps.conversation_id == conversation_id
    np.subtract.at(moved, at, shares[origin] * fallen[:, None])
    table = pd.DataFrame(moved[own], columns=KINDS).groupby(steps.stretch[own]).cumsum()
    return table.assign(start=steps.start[own]).round(6).set_axis(pd.Index(steps.step[own].astype(int), name="step"))


def _counted(account: Account) -> Any:
    """The steps that the account is narrowed to."""
    return np.isin(account.whole().remember(_steps).place, diagnosed_arrays(account).place)


def _carried(account: Account) -> Arrays:
    whole, counted = account.whole(), _counted(account)
    steps, found, (at, origin, fallen) = whole.remember(_steps), whole.remember(_additions), whole.remember(_falls)
    each = np.column_stack([counted, counted * steps.earlier_price, counted & ~np.isnan(steps.input_cost)])
    to_come = within("cumsum", each[::-1], steps.stretch[::-1])[::-1]
    sums = to_come * steps.new[:, None]
    np.subtract.at(sums, origin, to_come[at] * fallen[:, None])
    tokens, cost, priced = sums.T
    when_new = counted * (steps.new_cost - steps.new * steps.earlier_price)  # it has a price of its own then
    cost = np.where(priced > 0, cost + when_new, np.nan)
    return found[:].add(tokens=tokens[found.at] * found.share, cost=cost[found.at] * found.share)


def carried(account: Account) -> pd.DataFrame:
    """Each addition to a prompt, with its `tokens` and `cost` over the account's requests that carry it.

    It has a `kind`, `name` and size (`added`), and the `row` of `requests` that is the first to carry it.
    """
    found = account.remember(_carried)
    about = {"kind": np.take(KINDS, found.kind), "name": as_text(found.name), "added": found.new}
    return pd.DataFrame(about | found.added | {"row": account.whole().requests.index[found.place]})


def _entries(account: Account) -> pd.DataFrame:
    """All the chat prompts' tokens: each request's start, the additions, and the requests that cannot be split."""
    steps, s = account.whole().remember(_steps)[_counted(account)], diagnosed_arrays(account)
    found, unsplit = account.remember(_carried), s[~s.side_call & ~_is_single(s)]
    unsplit_cost = np.where(unsplit.estimated, np.nan, unsplit.input_cost)
    tables = [
        (steps.session, KINDS.index("start"), 0, steps.start, steps.start_cost),
        (found.session, found.kind, found.name.codes, found.tokens, found.cost),
        (unsplit.session, KINDS.index("other"), 0, unsplit.prompt_tokens, unsplit_cost),
    ]
    holds_any = np.concatenate([tokens > 0 for *_, tokens, _ in tables])
    parts = zip(*(np.broadcast_arrays(*table) for table in tables), strict=True)
    session, kind, name, tokens, cost = (np.concatenate(column)[holds_any] for column in parts)
    group = codes(or_zero(session), kind, name)
    one, is_priced = examples(group), np.bincount(group, ~np.isnan(cost)) > 0
    columns = {
        "session": pd.array(session[one], "Int64"),
        "kind": pd.array(KINDS, "str").take(kind[one]),
        "name": pd.array(found.name.categories, "str").take(name[one]),
        "tokens": np.bincount(group, tokens),
        "cost": np.where(is_priced, np.bincount(group, or_zero(cost)), np.nan),
    }
    return pd.DataFrame(columns)


def _in_whole_tokens(table: pd.DataFrame) -> pd.DataFrame:
    """Costliest first, and rounded so that the tokens still add up."""
    table = table.sort_values(
        ["cost", "tokens", "kind", "name"], ascending=[False, False, True, True], ignore_index=True
    )
    running = table.tokens.to_numpy().cumsum().round().astype("int64")
    return table.assign(tokens=np.diff(running, prepend=0))


@units()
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
    steps = steps[_counted(account) & (steps.start > 0)]
    return PREFIX_UNIT * sum_known(steps.start_cost / steps.start)
