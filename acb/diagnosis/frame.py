"""The diagnosed frame: each request with its signs, its cause, its trigger and its costs."""

import pandas as pd

from acb.account import Account, previous_places
from acb.diagnosis.blame import NOBODYS, blame
from acb.diagnosis.causes import first_rules, patterns
from acb.diagnosis.chain import signs
from acb.diagnosis.prices import assumed_prices, costs, prices
from acb.diagnosis.terms import cache_terms, expiry, rounding

OFTEN_READ = "source", "model", "provider", "conversation_id"


def _conversations(rows: pd.DataFrame, chats: pd.DataFrame) -> pd.DataFrame:
    """The `number` of the conversation that each request serves, and the `session`: that of a subagent's main chat."""
    chats = chats.set_index("conversation_id")
    numbers = chats.number.to_dict()
    main_chats = chats[~chats.subagent].dropna(subset="session_id").drop_duplicates("session_id")
    by_session = dict(zip(main_chats.session_id, main_chats.index, strict=True))
    helpers = chats[chats.subagent]
    above = helpers.parent_id.where(helpers.parent_id.isin(chats.index), helpers.session_id.map(by_session)).dropna()
    parents = above.to_dict()

    def session(name: str) -> int:
        seen = set()
        while name in parents and name not in seen:
            seen.add(name)
            name = parents[name]
        return int(numbers[name])

    table = chats[["number", "subagent"]].assign(session=list(map(session, chats.index)))
    found = table.reindex(rows.conversation_id.fillna(rows.for_conversation)).set_axis(rows.index)
    return found.astype({"number": "Int64", "session": "Int64"}).assign(subagent=found.subagent.eq(True))


def _evidence(account: Account) -> pd.DataFrame:
    """All that the rules read: the cache's terms, each request's signs, and the patterns across requests."""
    rows = account.requests
    # These are looked up once and used often. Categories are far quicker to compare and to group by than text.
    labels = {name: pd.Categorical.from_codes(*pd.factorize(rows[name])) for name in OFTEN_READ}
    rows = rows.assign(previous_place=previous_places(rows), **labels)
    terms = cache_terms(rows, account).assign(rounding=rounding(rows, account))
    found = signs(rows, terms, account.settings.big_loss)
    found = pd.concat([found, expiry(rows, found, account)], axis=1)
    return pd.concat([found, patterns(found)], axis=1)


def _token_parts(rows: pd.DataFrame, cause: pd.Series, lost: pd.Series) -> pd.DataFrame:
    """The uncached tokens, split three ways."""
    uncached = (rows.prompt_tokens - rows.cached_tokens.astype(float)).where(cause != "unknown")
    is_cold = cause.isin(["cold_start", "side_request"])
    cold, lost = uncached * is_cold, lost.fillna(0).mask(is_cold, 0).where(uncached.notna())
    return pd.DataFrame({"lost_tokens": lost, "new_tokens": uncached - cold - lost, "cold_tokens": cold})


def _costs(rows: pd.DataFrame, lost: pd.Series, price: pd.DataFrame, assumed: pd.DataFrame) -> pd.DataFrame:
    paid, weighed = costs(rows, price), costs(rows, assumed)
    return paid.assign(
        lost_cost=lost * (paid.miss_price - paid.read_price),
        input_weight=weighed.input_cost,
        lost_weight=lost * (weighed.miss_price - weighed.read_price),
        by_request=price.per_request.notna(),
        unpriced=price.input.isna() & price.per_request.isna(),
    )


def _diagnose(account: Account) -> pd.DataFrame:
    if (whole := account.whole()) is not account:  # a request keeps the one before it, whatever is left out
        return diagnosed(whole).loc[account.requests.index]
    requests = account.requests
    evidence = _evidence(account)
    found = first_rules(evidence)
    parts, price = _token_parts(requests, found.cause, evidence.lost), prices(requests, account)
    assumed = assumed_prices(price, account)
    added = [
        _conversations(requests, account.conversations),
        evidence,
        found,
        parts.astype("Int64"),
        price.add_prefix("price_"),
        _costs(requests, parts.lost_tokens, price, assumed),
    ]
    own = requests.drop(columns=[name for frame in added for name in frame.columns], errors="ignore")
    rows = pd.concat([own, *added], axis=1)
    rows = pd.concat([rows.drop(columns=list(NOBODYS), errors="ignore"), blame(rows)], axis=1).assign(
        trigger=rows.event.where(rows.compared & (rows.lost > 0), ""),
        cause_stated=rows.cause == rows.stated,
        gap_seconds=rows.gap,
    )
    return rows.copy()  # columns of one type then lie together, and every later filter is faster


def diagnosed(account: Account) -> pd.DataFrame:
    """All that is known about each request: `misses`, the signs, and weights that stand in for unknown prices."""
    return account.remember(_diagnose).copy(deep=False)


def _reported(account: Account) -> pd.DataFrame:
    rows = diagnosed(account)
    return rows[~rows.estimated] if rows.estimated.any() else rows


def reported(account: Account) -> pd.DataFrame:
    """The diagnosed requests without the app's own estimates, which count in no rate and no cost."""
    return account.remember(_reported).copy(deep=False)
