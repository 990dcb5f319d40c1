"""What qualifies the figures, and how well the history was understood."""

from typing import Any

from acb.account import Account
from acb.stats.check import Totals, statistics_screen, totals
from acb.stats.length import length_mix
from acb.words import is_missing, literal, percent, settings_line

STATED_CHANGES = 3


def _by_length(account: Account) -> str:
    mix = length_mix(account).dropna(subset="hit_rate")
    bands = account.say("comma").join(
        account.say("check.band", band=account.say(f"band.{band}"), rate=percent(rate), conversations=chats)
        for band, chats, rate in mix[["conversations", "hit_rate"]].itertuples()
    )
    lower = len(mix) > 1 and mix.index[0] == "short" and mix.hit_rate.iloc[0] < mix.hit_rate.iloc[-1]
    return bands and account.say("check.lengths", bands=bands) + (account.say("check.arithmetic") if lower else "")


def _app_screen(account: Account, result: Totals) -> str:
    """Why the app's own statistics would disagree, if they would."""
    if not (screen := statistics_screen(account)) or percent(screen["hit_rate"]) == percent(result.hit_rate):
        return ""
    why = "dash" if screen["unreported_rows"] else "copied" if screen["copied_rows"] else "other"
    return account.say(f"check.screen_{why}", rate=percent(screen["hit_rate"]), **screen)


def notes(account: Account) -> list[str]:
    """What qualifies the figures."""
    rows, settings, result = account.requests, account.settings, account.remember(totals)
    counts = {
        "turn_rows": (rows.grain.eq("turn") & ~rows.estimated).sum(),
        "estimated": rows.estimated.sum(),
        "unreported": (rows.cached_tokens.isna() & ~rows.estimated).sum(),
    }
    unpriced = [
        literal(model) if model != "unknown" else account.say("check.unnamed") for model in result.unpriced_models
    ]
    flat_rate = ", ".join(map(literal, result.flat_rate_models))
    changes = ", ".join(map(literal, rows.stated_change.value_counts().index[:STATED_CHANGES]))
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


def settings_note(account: Account) -> str:
    changed = {name: value for name, value in account.settings.changed().items() if name != "lang"}
    return settings_line(changed, account.settings.lang, literal) if changed else ""


def details(account: Account) -> dict[str, Any]:
    """How well the history was understood: counts and shares alone, safe to send to anyone."""
    from importlib.metadata import version  # slow to import

    rows = account.whole().requests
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
