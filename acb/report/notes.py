"""What qualifies the figures, and how well the history was understood."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from acb.account import Account, narrowing
from acb.answer import answer
from acb.answer.sharing import Shared
from acb.answer.verdict import Totals
from acb.period import shown
from acb.privacy import public_name
from acb.report import Block, Bullets, Heading, Text
from acb.report.names import if_any, listed, source_name
from acb.stats.bill import statistics_screen
from acb.stats.length import length_mix
from acb.words import is_missing, literal, percent, settings_line
from acb_gauge.table import one_line

NAMED = 3  # files that a sentence names
NAME_WIDTH, PROBLEM_WIDTH = 80, 400
UNREMARKABLE = "passed.own_output"
STATED_CHANGES = 3


def _zips(paths: Iterable[str]) -> list[str]:
    """The zips that hold these files: what the user uploaded, and knows by name."""
    return sorted({path[: found.end() - 1] for path in paths if (found := re.search(r"\.zip[/\\]", path, re.I))})


def _names(account: Account, paths: Iterable[str], private: bool) -> str:
    names = [one_line(PurePath(path).name, NAME_WIDTH) for path in paths] if private else []
    key = "files.names" if len(names) <= NAMED else "files.first_names"
    return if_any(account, key, names=account.say("files.comma").join(names[:NAMED]))


def file_notes(account: Account, private: bool, with_read: bool = True) -> list[str]:
    """Short sentences on `account.files`. They give counts alone, unless `private` allows the files' names."""
    files = account.files
    notes = []
    for source, paths in files[(files.passed_over == "") & with_read].groupby("source").path:
        names = _names(account, paths if len(paths) <= NAMED else _zips(paths), private)
        notes.append(account.say("files.read", count=len(paths), source=source_name(account, str(source)), names=names))
    for why, rows in files[~files.passed_over.isin(["", UNREMARKABLE])].groupby("passed_over"):
        agents = account.say("files.comma").join(sorted(rows.source.dropna().unique()))
        notes.append(account.say(str(why), count=len(rows), names=_names(account, rows.path, private), agents=agents))
        if private and why == "passed.unreadable":
            notes += [one_line(problem, PROBLEM_WIDTH) for problem in rows.problem.head(NAMED)]
    return notes


def narrowed_sentence(account: Account, private: bool) -> str:
    """Which part of the history this is. Blank for the whole."""
    dates = {"since": account.settings.since, "until": account.settings.until}
    parts = [account.say(f"only.{name}", when=shown(when)) for name, when in dates.items() if when]
    for name, values in narrowing(account).items():
        values = tuple(answer(account).conversations.index) if name == "conversation" else values
        key = "only.named" if private or name not in ("project", "session_id") else "only.unnamed"
        about = {"values": listed(account, map(literal, values)), "count": len(values)}
        parts.append(account.say(key, name=account.say(f"by.{name}").lower(), **about))
    return if_any(account, "only.sentence", parts=listed(account, parts))


def _skipped_sentence(account: Account, kind: str) -> str:
    """A torn line has no date and no conversation, so a narrowed answer cannot tell whether it is its own."""
    said = account.say(f"skipped.{kind}", count=account.skipped[kind])
    is_own = kind in set(account.skips.kind) or len(account.requests) == len(account.whole().requests)
    return said if is_own else account.say("check.in_whole_history", said=said)


def warnings(account: Account, private: bool) -> list[str]:
    """What was left out or corrected in reading, and prices that serve nothing."""
    unmatched = answer(account).unmatched_prices
    names = account.say("files.names", names=listed(account, map(literal, unmatched))) if private else ""
    said = [_skipped_sentence(account, kind) for kind in account.skipped]
    return [*said, account.say("check.unmatched_prices", count=len(unmatched), names=names)] if unmatched else said


def _by_length(account: Account) -> str:
    mix = length_mix(account).dropna(subset="hit_rate")
    bands = listed(
        account,
        (
            account.say("check.band", band=account.say(f"band.{band}"), rate=percent(rate), conversations=chats)
            for band, chats, rate in mix[["conversations", "hit_rate"]].itertuples()
        ),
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
    rows, settings, result = account.requests, account.settings, answer(account).totals
    unpriced = [
        literal(model) if model != "unknown" else account.say("check.unnamed") for model in result.unpriced_models
    ]
    changes = rows.stated_change.value_counts().index[:STATED_CHANGES]
    said = [
        _by_length(account),
        if_any(account, "check.stated", changes=", ".join(map(literal, changes))),
        if_any(account, "check.turn_rows", rows=(rows.grain.eq("turn") & ~rows.estimated).sum()),
        if_any(account, "check.estimated", rows=rows.estimated.sum()),
        if_any(account, "check.unreported", rows=(rows.cached_tokens.isna() & ~rows.estimated).sum()),
        if_any(account, "check.unpriced", models=", ".join(unpriced), ratio=settings.cached_price_ratio),
        *warnings(account, private=False),
        if_any(account, "check.flat_rate", models=", ".join(map(literal, result.flat_rate_models))),
        _app_screen(account, result),
        if_any(account, "sharing.neutral", names=isinstance(account, Shared) and account.real_names),
    ]
    return list(filter(None, said))


def changed_settings(account: Account) -> dict[str, Any]:
    """The settings that are not at their default, as they may be shared: of the prices, only those that were used."""
    changed = account.settings.changed()
    if isinstance(account, Shared):  # a list holds the names of tools
        changed = {name: value for name, value in changed.items() if not isinstance(value, tuple | list)}
    prices = {
        public_name(name): price
        for name, price in changed.pop("prices", {}).items()
        if name in answer(account).used_prices
    }
    return changed | ({"prices": prices} if prices else {})


def settings_notes(account: Account) -> list[str]:
    changed = {name: value for name, value in changed_settings(account).items() if name != "lang"}
    return [settings_line(changed, account.settings.lang, literal)] if changed else []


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


def warning_blocks(account: Account, private: bool) -> list[Block]:
    return [
        Text(said, "note") for said in (*warnings(account, private), *file_notes(account, private, with_read=False))
    ]


def detail_blocks(account: Account) -> list[Block]:
    lines = [
        f"{name}: {'-' if is_missing(value) else percent(value) if name.endswith('_share') else value}"
        for name, value in details(account).items()
    ]
    return [Heading(account.say("check.details")), Bullets(lines)]
