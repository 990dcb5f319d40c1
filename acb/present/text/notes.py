"""What qualifies the figures, and how well the history was understood."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from acb.account import Account, narrowing
from acb.answer import Answer
from acb.answer.sharing import Shared
from acb.answer.verdict import Totals
from acb.period import shown
from acb.present.text import Block, Bullets, Heading, Text
from acb.present.text.clauses import if_any, listed, source_name
from acb.privacy import public_name
from acb.skills import one_line
from acb.stats.bill import statistics_screen
from acb.stats.length import length_mix
from acb.words import is_missing, literal, percent, phrase, settings_line

NAMED = 3  # files that a sentence names
NAME_WIDTH, PROBLEM_WIDTH = 80, 400
UNREMARKABLE = "passed.own_output"
STATED_CHANGES = 3


def _zips(paths: Iterable[str]) -> list[str]:
    """The zips that hold these files: what the user uploaded, and knows by name."""
    return sorted(
        {
            path[: found.end() - 1]
            for path in paths
            if (found := re.search(r"\.zip[/\\]", path, re.I))
        }
    )


def _names(account: Account, paths: Iterable[str], private: bool) -> str:
    names = [one_line(PurePath(path).name, NAME_WIDTH) for path in paths] if private else []
    key = "files.names" if len(names) <= NAMED else "files.first_names"
    return if_any(account, key, names=account.say(", ").join(names[:NAMED]))


def file_notes(account: Account, private: bool, with_read: bool = True) -> list[str]:
    """Short sentences on `account.files`. They give counts alone, unless `private` allows the
    files' names."""
    files = account.files
    notes = []
    for source, paths in files[(files.passed_over == "") & with_read].groupby("source").path:
        names = _names(account, paths if len(paths) <= NAMED else _zips(paths), private)
        notes.append(
            account.say(
                "{source}: read {count:,} {count:file/files}{names}.",
                count=len(paths),
                source=source_name(account, str(source)),
                names=names,
            )
        )
    for why, rows in files[~files.passed_over.isin(["", UNREMARKABLE])].groupby("passed_over"):
        agents = account.say(", ").join(sorted(rows.source.dropna().unique()))
        notes.append(
            account.say(
                str(why), count=len(rows), names=_names(account, rows.path, private), agents=agents
            )
        )
        if private and why == "passed.unreadable":
            notes += [one_line(problem, PROBLEM_WIDTH) for problem in rows.problem.head(NAMED)]
    return notes


def narrowed_sentence(answer: Answer, private: bool) -> str:
    """Which part of the history this is. Blank for the whole."""
    dates = {"since": answer.settings.since, "until": answer.settings.until}
    parts = [answer.say(f"only.{name}", when=shown(when)) for name, when in dates.items() if when]
    for name, values in narrowing(answer).items():
        values = tuple(answer.costliest.index) if name == "conversation" else values
        key = "only.named" if private or name not in ("project", "session_id") else "only.unnamed"
        about = {"values": listed(answer, map(literal, values)), "count": len(values)}
        parts.append(answer.say(key, name=answer.say(f"by.{name}").lower(), **about))
    return if_any(answer, phrase("(only: {parts})"), parts=listed(answer, parts))


def _skipped_sentence(account: Account, kind: str) -> str:
    """A torn line has no date and no conversation, so a narrowed answer cannot tell whether it is
    its own."""
    said = account.say(f"skipped.{kind}", count=account.skipped[kind])
    is_own = kind in set(account.skips.kind) or len(account.requests) == len(
        account.whole().requests
    )
    return said if is_own else account.say("In the whole history: {said}", said=said)


def warnings(answer: Answer, private: bool) -> list[str]:
    """What was left out or corrected in reading, and prices that serve nothing."""
    unmatched = answer.unmatched_prices
    names = (
        answer.say(" ({names})", names=listed(answer, map(literal, unmatched))) if private else ""
    )
    said = [_skipped_sentence(answer, kind) for kind in answer.skipped]
    return (
        [
            *said,
            answer.say(
                "{count} {count:price/prices} in acb.toml {count:matches/match} no model "
                "here{names}.",
                count=len(unmatched),
                names=names,
            ),
        ]
        if unmatched
        else said
    )


def _by_length(account: Account) -> str:
    mix = length_mix(account).dropna(subset="hit_rate")
    bands = listed(
        account,
        (
            account.say(
                "{band} {rate} ({conversations} {conversations:conversation/conversations})",
                band=account.say(f"band.{band}"),
                rate=percent(rate),
                conversations=chats,
            )
            for band, chats, rate in mix[["conversations", "hit_rate"]].itertuples()
        ),
    )
    lower = (
        len(mix) > 1 and mix.index[0] == "short" and mix.hit_rate.iloc[0] < mix.hit_rate.iloc[-1]
    )
    return bands and account.say("By length: {bands}.", bands=bands) + (
        account.say(" Short chats always hit less, and that is no fault.") if lower else ""
    )


def _app_screen(account: Account, result: Totals) -> str:
    """Why the app's own statistics would disagree, if they would."""
    if not (screen := statistics_screen(account)) or percent(screen["hit_rate"]) == percent(
        result.hit_rate
    ):
        return ""
    why = "dash" if screen["unreported_rows"] else "copied" if screen["copied_rows"] else "other"
    return account.say(f"check.screen_{why}", rate=percent(screen["hit_rate"]), **screen)


def notes(answer: Answer) -> list[str]:
    """What qualifies the figures."""
    rows, settings, result = answer.requests, answer.settings, answer.totals
    unpriced = [
        literal(model)
        if model != "unknown"
        else answer.say("requests that name no model (price them under [prices.unknown])")
        for model in result.unpriced_models
    ]
    changes = rows.stated_change.value_counts().index[:STATED_CHANGES]
    said = [
        _by_length(answer),
        if_any(
            answer,
            phrase("The log says what changed: {changes}."),
            changes=", ".join(map(literal, changes)),
        ),
        if_any(
            answer,
            phrase(
                "{rows:,} {rows:turn is/turns are} logged only as a sum, which shows no cause for "
                "a miss."
            ),
            rows=(rows.grain.eq("turn") & ~rows.estimated).sum(),
        ),
        if_any(
            answer,
            phrase(
                "{rows:,} {rows:row is/rows are} estimated by the app: in the token total, and in "
                "no rate."
            ),
            rows=rows.estimated.sum(),
        ),
        if_any(
            answer,
            phrase(
                "{rows:,} {rows:row has/rows have} no cache figure: in no rate, and in the cost "
                "only where the agent recorded one."
            ),
            rows=(rows.cached_tokens.isna() & ~rows.estimated).sum(),
        ),
        if_any(
            answer,
            phrase(
                "No token price for {models}: the verdict weighs a cached token as {ratio:g} of "
                "an uncached one. Add prices to acb.toml."
            ),
            models=", ".join(unpriced),
            ratio=settings.cached_price_ratio,
        ),
        *warnings(answer, private=False),
        if_any(
            answer,
            phrase("Billed by the request, so a miss costs nothing more: {models}."),
            models=", ".join(map(literal, result.flat_rate_models)),
        ),
        _app_screen(answer, result),
        if_any(
            answer,
            phrase(
                "Private names are replaced by numbered ones. acb check gives the real names, "
                "also in a setting to paste."
            ),
            names=isinstance(answer, Shared) and answer.real_names,
        ),
    ]
    return list(filter(None, said))


def changed_settings(answer: Answer) -> dict[str, Any]:
    """The settings that are not at their default, as they may be shared: of the prices, only those
    that were used."""
    changed = answer.settings.changed()
    if isinstance(answer, Shared):  # a list holds the names of tools
        changed = {
            name: value for name, value in changed.items() if not isinstance(value, tuple | list)
        }
    prices = {
        public_name(name): price
        for name, price in changed.pop("prices", {}).items()
        if name in answer.used_prices
    }
    return changed | ({"prices": prices} if prices else {})


def settings_notes(answer: Answer) -> list[str]:
    changed = {name: value for name, value in changed_settings(answer).items() if name != "lang"}
    return [settings_line(changed, answer.settings.lang, literal)] if changed else []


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


def warning_blocks(answer: Answer, private: bool) -> list[Block]:
    return [
        Text(said, "note")
        for said in (*warnings(answer, private), *file_notes(answer, private, with_read=False))
    ]


def detail_blocks(account: Account) -> list[Block]:
    lines = [
        f"{name}: "
        f"{'-' if is_missing(value) else percent(value) if name.endswith('_share') else value}"
        for name, value in details(account).items()
    ]
    return [
        Heading(account.say("How well the history was understood (no private text)")),
        Bullets(lines),
    ]
