"""What the prompts held, and what it cost to carry.

growth.py says what each request added. Every later request that builds on it sends that addition
again, and pays for it at its own price.
"""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import Diagnosed, diagnosed
from acb.stats.growth import NO_ROW, is_single, prompt_additions, prompt_falls, prompt_steps
from acb.units import units

PREFIX_UNIT = 10_000  # tokens
NO_SESSION = 0
SENDINGS = ["times", "priced", "price"]


def _sendings(steps: pd.DataFrame) -> pd.DataFrame:
    """How often each `session` sent what a `row` added: in that request, and in those built on it.

    It was sent so many `times`, of which so many are `priced`. One token cost `price` in them all.
    """
    own = steps[["under", "session"]].assign(
        times=steps.counted.astype("int64"),
        priced=(steps.counted & steps.input_cost.notna()).astype("int64"),
        price=steps.counted * steps.earlier_price,
    )
    handed_down: dict[int, dict[int, tuple[int, int, float]]] = {}  # by row, and then by session

    def add(row: int, session: int, times: int, priced: int, price: float) -> None:
        sums = handed_down.setdefault(row, {})
        old_times, old_priced, old_price = sums.get(session, (0, 0, 0.0))
        sums[session] = (old_times + times, old_priced + priced, old_price + price)

    # From the last step to the first, each hands its sums down to the step that it builds on.
    sendings = []
    for row, under, own_session, *own_sums in own[::-1].itertuples(name=None):
        add(row, own_session, *own_sums)
        for session, sums in handed_down.pop(row).items():
            sendings.append((row, session, *sums))
            if under != NO_ROW:
                add(under, session, *sums)
    table = pd.DataFrame(sendings, columns=["row", "session", *SENDINGS], dtype=float)
    return table.astype({"row": "int64", "session": "int64"})


def _carrying(steps: pd.DataFrame) -> pd.DataFrame:
    """The `tokens` and `cost` of all that a `row` added, in each `session` that sent it."""
    sent = _sendings(steps)
    added = sent.assign(change=sent.row.map(steps.new))
    # Tokens that left the prompt were not sent from there on.
    fallen = prompt_falls(steps).merge(sent, on="row")
    fallen = fallen.assign(row=fallen.origin, change=-fallen.tokens)
    changes = pd.concat([added, fallen], ignore_index=True)
    sums = changes[SENDINGS].mul(changes.change, axis=0)
    sums = sums.groupby([changes.row, changes.session]).sum().reset_index()

    # The first time, an addition is the new layer, and has that layer's price.
    extra_when_new = steps.counted * (steps.new_cost - steps.new * steps.earlier_price)
    is_own_session = sums.session == sums.row.map(steps.session)
    cost = sums.price + sums.row.map(extra_when_new) * is_own_session
    return sums[["row", "session"]].assign(tokens=sums.times, cost=cost.where(sums.priced > 0))


def _entries(steps: pd.DataFrame, carried: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """All the chat prompts' tokens: the starts, the additions, and what cannot be split."""
    starts = steps[["session"]].assign(kind="start", tokens=steps.start, cost=steps.start_cost)
    unsplit = rows[["session"]].fillna(NO_SESSION)
    unsplit["kind"] = "other"
    unsplit["tokens"] = rows.prompt_tokens.astype(float)
    unsplit["cost"] = rows.input_cost.mask(rows.estimated)
    parts = [starts[steps.counted], carried, unsplit[~rows.side_call & ~is_single(rows)]]
    table = pd.concat(parts, ignore_index=True).fillna({"name": ""})
    table = table[table.tokens > 0].astype({"session": "Int64", "kind": "str", "name": "str"})
    return _summed(table, ["session", "kind", "name"])


def _summed(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    return table.groupby(by)[["tokens", "cost"]].sum(min_count=1).reset_index()


def _in_whole_tokens(table: pd.DataFrame) -> pd.DataFrame:
    """Costliest first, and rounded so that the tokens still add up."""
    table = table.sort_values(
        ["cost", "tokens", "kind", "name"],
        ascending=[False, False, True, True],
        ignore_index=True,
    )
    running = table.tokens.cumsum().round().astype("int64")
    return table.assign(tokens=running - running.shift(fill_value=0))


@dataclass(frozen=True)
class Context:
    """An account's prompts, taken apart once for all the questions about them.

    A narrowed account still pays for what earlier requests added. So the `steps` are those of the
    whole history, and the account's own are `counted`.
    """

    steps: pd.DataFrame
    carried: pd.DataFrame  # each `addition`, with its `tokens` and `cost` in each `session`
    entries: pd.DataFrame  # `tokens` and `cost` by `session`, `kind` and `name`

    @classmethod
    def of(cls, account: Account) -> Self:
        account = Diagnosed.of(account)
        rows = diagnosed(account)
        steps = prompt_steps(diagnosed(account.whole()))
        steps["counted"] = steps.index.isin(rows.index)
        additions = prompt_additions(steps).reset_index(names="addition")
        carried = additions.merge(_carrying(steps), on="row")
        carried["tokens"] *= carried.share
        carried["cost"] *= carried.share
        return cls(steps, carried, _entries(steps, carried, rows))

    def costs(self) -> pd.DataFrame:
        """The table of `context_costs`."""
        return _in_whole_tokens(_summed(self.entries, ["kind", "name"]))

    def by_session(self) -> pd.DataFrame:
        """The same for each `session`: a main conversation's number, with its subagents."""
        session = self.entries.session
        return _in_whole_tokens(self.entries.assign(session=session.mask(session == NO_SESSION)))

    def additions(self) -> pd.DataFrame:
        """Each addition to a prompt, with its `tokens` and `cost` over the requests that carry it.

        It has a `kind`, `name` and size (`added`), and the `row` that is the first to carry it.
        """
        each = self.carried.groupby("addition")
        about = each[["kind", "name", "added", "row"]].first()
        return about.join(each[["tokens", "cost"]].sum(min_count=1))

    def prefix_cost(self) -> float:
        """What each 10,000 tokens at the start of every prompt cost, at the prices really paid."""
        steps = self.steps[self.steps.counted & (self.steps.start > 0)]
        price = steps.start_cost / steps.start
        return PREFIX_UNIT * float(price.sum(min_count=1))


@units()
def context_costs(account: Account) -> pd.DataFrame:
    """What the chat prompts held, summed over every request that carried it.

    Parameters
    ----------
    account : Account

    Returns
    -------
    DataFrame
        A row for each `kind` and tool `name`, costliest first. The `tokens` add up to the chat
        requests' prompt tokens. `cost`, in the chosen currency, adds up to their input cost, and is
        missing where nothing has a price. The kinds are:

        - `start`: what a chat's first prompt held
        - `summary`: what a summary, or a cut of over a tenth, left of the history
        - `output`: the model's own output
        - `tool`: the results of the tool with this `name`
        - `user`: what the user wrote
        - `notice`: text that the agent put in
        - `inherited`: history from a log that we lack
        - `other`: turn sums, and what the log does not show

    Examples
    --------
    >>> acb.context_costs(account).head(3).round(2)
          kind       name   tokens  cost
    0     tool  read_file  6979133  0.14
    1   output             4795318  0.11
    2  summary             2699083  0.04
    """
    return Context.of(account).costs()
