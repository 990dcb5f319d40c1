"""The answer in words, for the terminal, the JSON and issue.md alike."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import pandas as pd

from acb.account import Account
from acb.stats.check import Check, cache_share, statistics_screen
from acb.stats.length import length_mix
from acb.words import catalogue, count, is_missing, money, percent, settings_line
from acb_gauge.table import one_line

Quote = Callable[[str], str]  # shows a name from the history as mere text


def records(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = table.astype(object).where(table.notna(), None).to_dict("index")
    return rows


def remedy(account: Account, cause: str, can_act: bool) -> str:
    if cause == "expired" and not can_act:
        return account.say("remedy.expired_anyway")
    own = f"remedy.{cause}_{account.source}"
    return account.say(own if own in catalogue() else f"remedy.{cause}")


def rate_line(account: Account, result: Check) -> str:
    rate, ceiling, cost = percent(result.hit_rate), percent(result.ceiling), money(result.cost, result.currency)
    said = [
        rate and account.say("check.rate" if ceiling else "check.rate_only", rate=rate, ceiling=ceiling),
        account.say("check.totals", prompt=count(result.prompt_tokens)),
        cost and account.say("check.cost", cost=cost),
    ]
    return account.say("space").join(filter(None, said))


def cause_table(account: Account, result: Check) -> list[list[str]]:
    """A header, then the rows. New content comes with any request, so it has no count of its own."""
    return [account.say("check.cause_columns").split("|")] + [
        [
            account.say(f"cause.{row.Index}"),
            "" if row.Index == "none" else count(row.requests),
            count(row.tokens),
            money(row.cost, result.currency),
            remedy(account, row.Index, row.can_act),
        ]
        for row in result.causes.itertuples()
    ]


def model_table(account: Account, shares: pd.DataFrame, quote: Quote) -> list[list[str]]:
    return [account.say("check.model_columns").split("|")] + [
        [quote(row.Index), count(row.requests), count(row.prompt_tokens), percent(row.hit_rate)]
        for row in shares.itertuples()
    ]


def _by_length(account: Account) -> str:
    mix = length_mix(account)
    bands = ", ".join(
        account.say("check.band", band=account.say(f"band.{band}"), rate=percent(rate), conversations=chats)
        for band, chats, rate in mix[["conversations", "hit_rate"]].itertuples()
    )
    lower = len(mix) > 1 and mix.index[0] == "short" and mix.hit_rate.iloc[0] < mix.hit_rate.iloc[-1]
    return bands and account.say("check.lengths", bands=bands) + (account.say("check.arithmetic") if lower else "")


def _app_screen(account: Account, result: Check) -> str:
    """Why the app's own statistics would disagree, if they would."""
    if not (screen := statistics_screen(account)) or percent(screen["hit_rate"]) == percent(result.hit_rate):
        return ""
    why = "dash" if screen["unreported_rows"] else "copied" if screen["copied_rows"] else "other"
    return account.say(f"check.screen_{why}", rate=percent(screen["hit_rate"]), **screen)


def notes(account: Account, result: Check, quote: Quote = one_line) -> list[str]:
    """What qualifies the figures."""
    rows, settings = account.requests, account.settings
    counts = {
        "turn_rows": (rows.grain.eq("turn") & ~rows.estimated).sum(),
        "estimated": rows.estimated.sum(),
        "unreported": (rows.cached_tokens.isna() & ~rows.estimated).sum(),
    }
    unpriced = [
        quote(model) if model != "unknown" else account.say("check.unnamed") for model in result.unpriced_models
    ]
    flat_rate = ", ".join(map(quote, result.flat_rate_models))
    changes = ", ".join(map(quote, rows.stated_change.value_counts().index[:3]))
    said = [
        _by_length(account),
        changes and account.say("check.stated", changes=changes),
        *(account.say(f"check.{name}", rows=number) for name, number in counts.items() if number),
        *(account.say(f"skipped.{name}", count=number) for name, number in account.skipped.items()),
        account.say("check.unpriced", models=", ".join(unpriced), ratio=settings.cached_price_ratio)
        if unpriced
        else "",
        flat_rate and account.say("check.flat_rate", models=flat_rate),
        _app_screen(account, result),
    ]
    return list(filter(None, said))


def changed_settings(account: Account, quote: Quote = str) -> str:
    return settings_line(account.settings.changed(), account.settings.lang, quote)


def details(account: Account) -> dict[str, Any]:
    """How well the history was understood: counts and shares alone, safe to send to anyone."""
    rows = account.undated().requests
    return {
        "version": version("agent-cache-boost"),
        "source": account.source,
        **account.details,
        "rows": len(rows),
        "rows_estimated_share": float(rows.estimated.mean()),
        "rows_unreported_share": float(rows.cached_tokens.isna().mean()),
        "rows_by_purpose": rows.purpose.value_counts().to_dict(),
        "rows_by_grain": rows.grain.value_counts().to_dict(),
        "skipped": account.skipped,
    }


def detail_lines(account: Account) -> list[str]:
    return [
        f"{name}: {'-' if is_missing(value) else percent(value) if name.endswith('_share') else value}"
        for name, value in details(account).items()
    ]


def as_json(account: Account, result: Check) -> dict[str, Any]:
    causes = records(result.causes)
    return vars(result) | {
        "causes": {name: row | {"remedy": remedy(account, name, row["can_act"])} for name, row in causes.items()},
        "models": records(cache_share(account)),
        "source": account.source,
        "snapshot": account.snapshot,
        "statistics_screen": statistics_screen(account),
        "skipped": account.skipped,
        "notes": notes(account, result),
        "settings": account.settings.changed(),
    }
