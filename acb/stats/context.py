"""What the prompts held, measured from how the reported prompts grow. docs/findings.md gives the
method.

A prompt has three layers: the chat's `start`, what earlier requests added, and what this one
`added`. The cache is read from the front, so each layer has its own price at each request.
"""

from typing import Any

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.arrays import Arrays, as_text, for_each, labels, or_zero, sum_known
from acb.diagnosis.frame import Diagnosed, diagnosed_arrays, remember
from acb.units import units

KINDS = ["start", "summary", "output", "tool", "user", "notice", "inherited", "other"]
NEW_START = 0.9  # a prompt that falls below this share of the one before was rebuilt
PREFIX_UNIT = 10_000  # tokens


def _is_single(s: Arrays) -> Any:
    """One chat request of a known conversation, whose size the provider reported."""
    return ~s.side_call & (s.calls == 1) & ~s.estimated & ~np.isnan(s.step)


def _at(values: Any, steps: Any) -> Any:
    """The values at these steps, and NaN for -1."""
    return np.append(values, np.nan)[steps]


def _steps_before(s: Arrays) -> Any:
    """The step whose prompt each one builds on, or -1. For a fork or a resumed chat it is in
    another conversation.

    Where the request before cannot be split, the chat's latest step stands in.
    """
    at = pd.Series(np.arange(len(s.place)))
    named = pd.Series(pd.Index(s.place).get_indexer(s.previous_place))
    return named.where(
        (named >= 0) & (named < at), at.groupby(s.chat).shift(fill_value=-1)
    ).to_numpy()


def _starts(s: Arrays, before: Any) -> Any:
    """The first prompt, or as much of it as can be left. It is unknown if the chat began as turn
    sums."""
    holds_more = (s.inherits & (s.previous_place < 0)) | (s.first & s.after_summary)
    first = np.select([holds_more, s.first], [or_zero(s.usual_start), s.prompt_tokens], 0)
    starts: list[float] = []
    for prompt, own, earlier in zip(
        s.prompt_tokens.tolist(), first.tolist(), before.tolist(), strict=True
    ):
        starts.append(min(prompt, own if earlier < 0 else starts[earlier]))
    return np.array(starts, float)


def _cost_of_first(tokens: Any, s: Arrays) -> Any:
    """What the first so many tokens of each prompt cost. 0 where it has no price."""
    read = np.minimum(tokens, or_zero(s.read))
    return np.where(
        np.isnan(s.input_cost), 0, read * or_zero(s.read_price) + (tokens - read) * s.miss_price
    )


def _steps(whole: Account) -> Arrays:
    """The single requests in order, with the size and price of each layer.

    A step carries all that the step `under` it did. That is -1 where the prompt was built anew.
    `growth` is negative where the prompt fell a little.
    """
    rows = diagnosed_arrays(whole)
    single = np.flatnonzero(_is_single(rows))
    s = rows[single[np.argsort(rows.seq[single], kind="stable")]]
    prompt, before = s.prompt_tokens.astype(float), _steps_before(s)
    opens, start = before < 0, _starts(s, before)
    rebuilt = opens | s.after_summary | (prompt < NEW_START * _at(prompt, before))
    growth = prompt - start - np.where(rebuilt, 0, _at(prompt - start, before))
    added = growth.clip(min=0)
    start_cost, old_cost = _cost_of_first(start, s), _cost_of_first(prompt - added, s)
    return s.add(
        under=np.where(rebuilt, -1, before),
        inherited=opens & s.inherits & (s.previous_place < 0) & ~s.after_summary,
        condensed=s.after_summary | (rebuilt & ~opens),
        follows=~rebuilt
        & ((s.previous_place == _at(s.place, before)) | (s.step == _at(s.step, before) + 1)),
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
    """The step, tool and stored size of each result. Where a table gives no sizes, the tools count
    alike."""
    at = np.flatnonzero(steps.follows & for_each(steps.tools, bool))
    counts = for_each(steps.tools[at], lambda tools: len(tools.split()))
    # One split of all the cells is much faster than one for each.
    names = labels(" ".join(np.asarray(steps.tools[at])).split())
    stored = np.asarray(whole.requests.tool_sizes, object)[steps.place[at]]
    sizes = np.fmax(np.array(" ".join(map(str, stored)).split(), float), 1)
    return at.repeat(counts), names, sizes if len(sizes) == len(names) else np.ones(len(names))


def _additions(whole: Account) -> Arrays:
    """What was added `at` each step: its `kind` and `name`, its size (`new`), and its `share` of
    the step."""
    steps = remember(whole, _steps)
    # The last reply comes first. The stored lengths only divide the rest.
    replies = or_zero(steps.output_tokens) + steps.unlogged_output_tokens
    output = np.minimum(or_zero(_at(replies, steps.under)), steps.new) * steps.follows
    known = {
        "summary": steps.new * steps.condensed,
        "inherited": steps.new * steps.inherited,
        "output": output,
    }
    rest = steps.new - sum(known.values())
    tool_at, tools, sizes = _results(steps, whole)
    user, notice = steps.user_size * steps.follows, steps.notice_size * steps.follows
    stored = user + notice + np.bincount(tool_at, sizes, len(rest))
    rate = _per(rest, stored)
    added = known | {"user": user * rate, "notice": notice * rate, "other": rest * (stored == 0)}
    at = np.append(np.tile(np.arange(len(rest)), len(added)), tool_at)
    new = np.concatenate([*added.values(), sizes * rate[tool_at]])
    kind = np.repeat(
        [KINDS.index(kind) for kind in (*added, "tool")], [*[len(rest)] * len(added), len(tool_at)]
    )
    tool = np.append(np.zeros(len(at) - len(tool_at), int), tools.codes + 1)
    at, kind, tool, new = (column[new > 0] for column in (at, kind, tool, new))
    name = labels(["", *tools.categories])[tool]
    return steps[at].add(at=at, kind=kind, name=name, new=new, share=new / steps.new[at])


def _falls(whole: Account) -> Any:
    """The steps at which tokens leave the prompt, the steps that had added them, and how many they
    are.

    A small fall comes off the latest additions.
    """
    steps = remember(whole, _steps)
    under, taken = steps.under.tolist(), []
    size = steps.prompt_tokens - steps.start
    floor = (size - steps.new).tolist()  # what lies under each addition
    for at in np.flatnonzero(steps.growth < 0).tolist():
        origin, level, target = under[at], size[under[at]], size[at]
        while level > target:
            if (lower := max(floor[origin], target)) < level:
                taken.append((at, origin, level - lower))
                level = lower
            origin = under[origin]
    return np.array(taken, np.int64).reshape(-1, 3).T


def held(account: Account, conversation_id: str) -> pd.DataFrame:
    """The tokens of each kind in each prompt of one conversation, by `step`."""
    whole = account.whole()
    steps, additions, (at, origin, fallen) = (
        remember(whole, _steps),
        remember(whole, _additions),
        remember(whole, _falls),
    )
    shares = np.zeros((len(steps.new), len(KINDS)))
    np.add.at(shares, (additions.at, additions.kind), additions.share)
    moved, own = shares * steps.new[:, None], steps.conversation_id == conversation_id
    np.subtract.at(moved, at, shares[origin] * fallen[:, None])
    for step in np.flatnonzero(steps.under >= 0):
        moved[step] += moved[steps.under[step]]
    table = pd.DataFrame(moved[own], columns=KINDS)
    return (
        table.assign(start=steps.start[own])
        .round(6)
        .set_axis(pd.Index(steps.step[own].astype(int), name="step"))
    )


def _counted(account: Account) -> Any:
    """The steps that the account is narrowed to."""
    return np.isin(remember(account.whole(), _steps).place, diagnosed_arrays(account).place)


def _sendings(account: Account) -> pd.DataFrame:
    """For each step (`at`) and `session`, the counted requests that build on that step, itself
    included.

    They are so many `times`, of which so many are `priced`, and one token costs `price` in them
    all. Session 0 is none.
    """
    steps, counted = remember(account.whole(), _steps), _counted(account)
    own = np.column_stack(
        [counted, counted & ~np.isnan(steps.input_cost), counted * steps.earlier_price]
    )
    sums = [
        {session: values}
        for session, values in zip(or_zero(steps.session).tolist(), own, strict=True)
    ]
    for step, under in reversed(list(enumerate(steps.under.tolist()))):
        for session, values in sums[step].items() if under >= 0 else ():
            sums[under][session] = sums[under].get(session, 0) + values
    rows = [
        (at, session, *values.tolist())
        for at, found in enumerate(sums)
        for session, values in found.items()
    ]
    table = pd.DataFrame(rows, columns=["at", "session", "times", "priced", "price"], dtype=float)
    return table.astype({"at": "int64", "session": "int64"})


def _carried(account: Account) -> pd.DataFrame:
    """The `tokens` and `cost` of each `addition` in each `session` that sent it."""
    whole, sent = account.whole(), _sendings(account)
    steps, found, (at, origin, fallen) = (
        remember(whole, _steps),
        remember(whole, _additions),
        remember(whole, _falls),
    )
    falls = pd.DataFrame({"at": at, "origin": origin, "change": -fallen}).merge(sent, on="at")
    moves = pd.concat([sent.assign(change=steps.new[sent["at"]]), falls.assign(at=falls.origin)])
    sums = moves[["times", "priced", "price"]].mul(moves.change, axis=0)
    sums = sums.groupby([moves["at"].to_numpy(), moves.session.to_numpy()]).sum()
    sums = sums.rename_axis(["at", "session"]).reset_index()
    when_new = _counted(account) * (
        steps.new_cost - steps.new * steps.earlier_price
    )  # it has a price of its own then
    is_own = sums.session == or_zero(steps.session)[sums["at"]]
    sums["cost"] = (sums.price + when_new[sums["at"]] * is_own).where(sums.priced > 0)
    about = {
        "at": found.at,
        "kind": np.take(KINDS, found.kind),
        "name": as_text(found.name),
        "share": found.share,
    }
    table = pd.DataFrame(about).reset_index(names="addition").merge(sums, on="at")
    return table.assign(tokens=table.times * table.share, cost=table.cost * table.share)


def carried(account: Account) -> pd.DataFrame:
    """Each addition to a prompt, with its `tokens` and `cost` over the account's requests that
    carry it.

    It has a `kind`, `name` and size (`added`), and the `row` of `requests` that is the first to
    carry it.
    """
    found = remember(account.whole(), _additions)
    sums = remember(account, _carried).groupby("addition")[["tokens", "cost"]].sum(min_count=1)
    about = {"kind": np.take(KINDS, found.kind), "name": as_text(found.name), "added": found.new}
    return pd.DataFrame(about).join(sums).assign(row=account.whole().requests.index[found.place])


def _entries(account: Account) -> pd.DataFrame:
    """All the chat prompts' tokens: each request's start, the additions, and the requests that
    cannot be split."""
    steps, s = remember(account.whole(), _steps)[_counted(account)], diagnosed_arrays(account)
    rest = s[~s.side_call & ~_is_single(s)]
    rest_cost = np.where(rest.estimated, np.nan, rest.input_cost)
    starts = pd.DataFrame(
        {"session": steps.session, "kind": "start", "tokens": steps.start, "cost": steps.start_cost}
    )
    unsplit = pd.DataFrame(
        {"session": rest.session, "kind": "other", "tokens": rest.prompt_tokens, "cost": rest_cost}
    )
    table = pd.concat([starts, remember(account, _carried), unsplit], ignore_index=True).query(
        "tokens > 0"
    )
    table = table.fillna({"name": "", "session": 0}).astype(
        {"session": "Int64", "kind": "str", "name": "str"}
    )
    table = table.groupby(["session", "kind", "name"], as_index=False)[["tokens", "cost"]].sum(
        min_count=1
    )
    return table.assign(session=table.session.mask(table.session == 0))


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

    `kind` is `start` (what a chat's first prompt held), `summary` (what a summary, or a cut of over
    a tenth, left of the history), `output` (the model's own), `tool` (results, with the tool's
    `name`), `user`, `notice` (text that the agent put in), `inherited` (history from a log that we
    lack) or `other` (turn sums, and what the log does not show). The `tokens` add up to the chat
    requests' prompt tokens, and `cost`, in the chosen currency, to their input cost. It is missing
    where nothing has a price.
    """
    account = Diagnosed.of(account)
    entries = remember(account, _entries).drop(columns="session")
    return _in_whole_tokens(entries.groupby(["kind", "name"], as_index=False).sum(min_count=1))


def context_by_session(account: Account) -> pd.DataFrame:
    """`context_costs` for each `session`: the number of a main conversation, which holds its
    subagents."""
    return _in_whole_tokens(remember(account, _entries))


def prefix_cost(account: Account) -> float:
    """What each 10,000 tokens at the start of every prompt cost, at the price that the starts were
    really paid."""
    steps = remember(account.whole(), _steps)
    steps = steps[_counted(account) & (steps.start > 0)]
    return PREFIX_UNIT * sum_known(steps.start_cost / steps.start)
