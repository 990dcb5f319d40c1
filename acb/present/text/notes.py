"""What qualifies the figures, and how well the history was understood."""

import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

from acb.account import NAMEABLE, Account, narrowing
from acb.answer import Answer
from acb.answer.coverage import grave_skips, priced_as, reading_counts
from acb.answer.sharing import Shared
from acb.period import shown
from acb.present.labels import BANDS, SKIPPED
from acb.present.text import Block, Bullets, Heading, Text
from acb.present.text.clauses import listed, source_name, where_prices_go
from acb.privacy import public_name
from acb.skills import one_line
from acb.stats.groups import BY
from acb.words import is_missing, literal, percent, phrase, settings_line

NAMED = 3  # the most files, or stated changes, that one sentence names
NAME_WIDTH = 80  # characters
PROBLEM_WIDTH = 400

# By `files.passed_over`. The kit's own files ("passed.own_output") are not worth a sentence.
PASSED_OVER = {
    "passed.older": phrase(
        "Passed over {count:,} older {count:copy/copies}{names}: the newest was read."
    ),
    "passed.duplicate": phrase(
        "Passed over {count:,} {count:file/files} whose requests another file holds{names}."
    ),
    "passed.unreadable": phrase(
        "Could not read {count:,} {count:file/files}, or not to the end{names}, so requests may be "
        "missing."
    ),
    "passed.no_usage": phrase(
        "Passed over {count:,} {count:file/files} without token usage{names}."
    ),
    "passed.empty": phrase("Passed over {count:,} empty {count:file/files}{names}."),
    "passed.no_history": phrase(
        "Passed over {count:,} {count:file that is/files that are} not a history{names}."
    ),
    "passed.other_archive": phrase(
        "Passed over {count:,} {count:archive/archives}{names}: unpack first, or use zip."
    ),
}
UNREAD = ["passed.unreadable", "passed.other_archive"]  # these may hold requests


def _zips(paths: Iterable[str]) -> list[str]:
    """The zips that hold these files: what the user uploaded, and knows by name."""
    matches = [re.match(r"(.*?\.zip)[/\\]", path, re.I | re.S) for path in paths]
    return sorted({match[1] for match in matches if match})


def _names_clause(account: Account, paths: Iterable[str], private: bool) -> str:
    """The first few files' names, in brackets. Blank unless they may be shown."""
    names = [one_line(PurePath(path).name, NAME_WIDTH) for path in paths]
    if not private or not names:
        return ""
    if len(names) > NAMED:
        return account.say(" ({names} and more)", names=listed(account, names[:NAMED]))
    return account.say(" ({names})", names=listed(account, names))


def _read_notes(account: Account, private: bool) -> list[str]:
    read = account.files[account.files.passed_over == ""]
    return [
        account.say(
            "{source}: read {count:,} {count:file/files}{names}.",
            source=source_name(account, str(source)),
            count=len(paths),
            names=_names_clause(account, paths if len(paths) <= NAMED else _zips(paths), private),
        )
        for source, paths in read.groupby("source").path
    ]


def _passed_over_notes(
    account: Account, private: bool, reasons: Iterable[str] = PASSED_OVER
) -> list[str]:
    passed_over = account.files[account.files.passed_over.isin(list(reasons))]
    said = []
    for reason, files in passed_over.groupby("passed_over"):
        names = _names_clause(account, files.path, private)
        said.append(account.say(PASSED_OVER[str(reason)], count=len(files), names=names))
    return said


def _problems(account: Account, private: bool) -> list[str]:
    """Why files could not be read. The sentences name them."""
    files = account.files[account.files.passed_over == "passed.unreadable"].head(NAMED)
    return [one_line(problem, PROBLEM_WIDTH) for problem in files.problem if private]


def file_notes(account: Account, private: bool) -> list[str]:
    """Short sentences on `account.files`. They give counts alone, unless `private` allows names."""
    passed_over = _passed_over_notes(account, private) + _problems(account, private)
    return _read_notes(account, private) + passed_over


def _narrowed_by(answer: Answer, column: str, values: tuple[Any, ...], private: bool) -> str:
    if column not in NAMEABLE and (not private or column == "seq" or len(values) > NAMED):
        return answer.say("chosen requests")
    if column == "conversation":  # a subagent goes by the number of its main conversation
        values = tuple(answer.costliest.index)
    words = [answer.say("(not logged)") if value is None else literal(value) for value in values]
    if column not in ("source", "project", "version", "session_id", "model", "conversation"):
        return f"{literal(column)} = {listed(answer, words)}"
    name = answer.say("Session" if column == "session_id" else BY[column].heading).lower()
    if column in ("project", "session_id") and not private:
        return answer.say("{count} chosen {name}{count:/s}", count=len(values), name=name)
    return answer.say("{name} {values}", name=name, values=listed(answer, words))


def narrowed_sentence(answer: Answer, private: bool) -> str:
    """Which part of the history this is. Blank for the whole."""
    parts = []
    if answer.settings.since:
        parts.append(answer.say("from {when}", when=shown(answer.settings.since)))
    if answer.settings.until:
        parts.append(answer.say("until {when}", when=shown(answer.settings.until)))
    for column, values in narrowing(answer).items():
        parts.append(_narrowed_by(answer, column, values, private))
    return (
        answer.say("(only: {parts})", parts=listed(answer, dict.fromkeys(parts))) if parts else ""
    )


def _skipped_sentence(answer: Answer, kind: str) -> str:
    said = answer.say(SKIPPED[kind], count=answer.skipped[kind])
    is_whole = len(answer.requests) == len(answer.whole().requests)
    if is_whole or kind in set(answer.skips.kind):
        return said
    # A torn line has no date and no conversation, so we cannot tell whether it is in this part.
    return answer.say("In the whole history: {said}", said=said)


def warnings(answer: Answer, private: bool) -> list[str]:
    """What was left out or corrected in reading, and the prices that match no model."""
    said = [_skipped_sentence(answer, kind) for kind in answer.skipped]
    if unmatched := answer.unmatched_prices:
        names = answer.say(" ({names})", names=listed(answer, map(literal, unmatched)))
        said.append(
            answer.say(
                "{count} {count:price/prices} in acb.toml {count:matches/match} no model "
                "here{names}.",
                count=len(unmatched),
                names=names if private else "",
            )
        )
    return said


def grave_warnings(answer: Answer, private: bool) -> list[str]:
    """Those that change how the cost or the hit rate must be read. They are never folded away."""
    skipped = [_skipped_sentence(answer, kind) for kind in grave_skips(answer)]
    return skipped + _passed_over_notes(answer, private, UNREAD)


def lesser(answer: Answer, said: list[str], private: bool) -> list[str]:
    """These sentences, without those that stand under the cost already."""
    grave = grave_warnings(answer, private)
    return [sentence for sentence in said if sentence not in grave]


def warning_blocks(answer: Answer, private: bool) -> list[Block]:
    """The small print, to follow a cost that has the `grave_warnings`."""
    said = warnings(answer, private) + _passed_over_notes(answer, private)
    said = lesser(answer, said, private) + _problems(answer, private)
    return [Text(sentence, "note") for sentence in said]


def _by_length(answer: Answer) -> str:
    mix = answer.length_mix.dropna(subset="hit_rate")
    if mix.empty:
        return ""
    bands = [
        answer.say(
            "{band} {rate} ({conversations} {conversations:conversation/conversations})",
            band=answer.say(BANDS[band]),
            rate=percent(rate),
            conversations=chats,
        )
        for band, chats, rate in mix[["conversations", "hit_rate"]].itertuples()
    ]
    said = answer.say("By length: {bands}.", bands=listed(answer, bands))
    if mix.index[0] == "short" and mix.hit_rate.iloc[0] < mix.hit_rate.iloc[-1]:
        said += answer.say(" Short chats always hit less, and that is no fault.")
    return said


def _stated_changes(answer: Answer) -> str:
    changes = ", ".join(map(literal, answer.coverage.stated_changes[:NAMED]))
    return answer.say("The log says what changed: {changes}.", changes=changes) if changes else ""


def _incomplete_rows(answer: Answer) -> list[str]:
    rows_by_sentence = {
        phrase(
            "{rows:,} {rows:turn is/turns are} logged only as a sum, which shows no cause for "
            "a miss."
        ): answer.coverage.turn_sums,
        phrase(
            "{rows:,} {rows:row is/rows are} estimated by the app: in the token total, and in "
            "no rate."
        ): answer.coverage.estimated_rows,
        phrase(
            "{rows:,} {rows:row has/rows have} no cache figure: in no rate, and in the cost "
            "only where the agent recorded one."
        ): answer.coverage.unreported_rows,
    }
    return [answer.say(sentence, rows=rows) for sentence, rows in rows_by_sentence.items() if rows]


def _unpriced_models(answer: Answer) -> str:
    if not answer.totals.unpriced_models:
        return ""
    unnamed = answer.say("requests that name no model (price them under [prices.unknown])")
    models = [
        unnamed if model == "unknown" else literal(model) for model in answer.totals.unpriced_models
    ]
    return answer.say(
        "No token price for {models}: the verdict weighs a cached token as {ratio:g} of an "
        "uncached one. {where}",
        models=", ".join(models),
        ratio=answer.settings.cached_price_ratio,
        where=where_prices_go(answer),
    )


def _plan_names(answer: Answer) -> str:
    names = [
        answer.say(
            "{name} as {models}",
            name=literal(name),
            models=" / ".join(map(literal, models)),
        )
        for name, models in priced_as(answer).items()
    ]
    if not names:
        return ""
    return answer.say(
        "A plan's names for models have no list price of their own. They are priced so: {names}.",
        names=listed(answer, names),
    )


def _flat_rate_models(answer: Answer) -> str:
    if not answer.totals.flat_rate_models:
        return ""
    return answer.say(
        "Billed by the request, so a miss costs nothing more: {models}.",
        models=", ".join(map(literal, answer.totals.flat_rate_models)),
    )


def _app_screen(answer: Answer) -> str:
    """Why the app's own statistics would show another hit rate, if they would."""
    screen = answer.statistics_screen
    if not screen:
        return ""
    rate = percent(screen["hit_rate"])
    if rate == percent(answer.totals.hit_rate):
        return ""
    if screen["unreported_rows"]:
        return answer.say(
            "Operit's statistics screen would show a dash: {unreported_rows:,} of its rows "
            "{unreported_rows:has/have} no cache figure.",
            unreported_rows=screen["unreported_rows"],
        )
    if screen["copied_rows"]:
        return answer.say(
            "Operit's statistics screen would show {rate}: it counts {copied_rows:,} "
            "{copied_rows:row/rows} copied at the upgrade, which repeat branches and split replies "
            "and may be estimates.",
            rate=rate,
            copied_rows=screen["copied_rows"],
        )
    return answer.say(
        "Operit's statistics screen would show {rate}: it leaves out turns with no ledger row, and "
        "counts on-phone models as 0%.",
        rate=rate,
    )


def _replaced_names(answer: Answer) -> str:
    if isinstance(answer, Shared) and answer.real_names:
        return answer.say(
            "Private names are replaced by numbered ones. acb check gives the real names, also in "
            "a setting to paste."
        )
    return ""


def notes(answer: Answer) -> list[str]:
    """What qualifies the figures."""
    said = [
        _by_length(answer),
        _stated_changes(answer),
        *_incomplete_rows(answer),
        _unpriced_models(answer),
        _plan_names(answer),
        *warnings(answer, private=False),
        _flat_rate_models(answer),
        _app_screen(answer),
        _replaced_names(answer),
    ]
    return [sentence for sentence in said if sentence]


def changed_settings(answer: Answer) -> dict[str, Any]:
    """The settings that are not at their default, with only those prices that were used."""
    changed = answer.settings.changed()
    if isinstance(answer, Shared):  # a list holds the names of tools, which may be private
        changed = {
            name: value for name, value in changed.items() if not isinstance(value, tuple | list)
        }
    prices = changed.pop("prices", {})
    used = {public_name(name): prices[name] for name in prices if name in answer.used_prices}
    if used:
        changed["prices"] = used
    return changed


def settings_notes(answer: Answer) -> list[str]:
    changed = changed_settings(answer)
    changed.pop("lang", None)
    return [settings_line(changed, answer.settings.lang, literal)] if changed else []


def details(account: Account) -> dict[str, Any]:
    """What `--details` adds to the JSON."""
    return {"version": version("agent-cache-boost"), **reading_counts(account)}


def _detail_line(name: str, value: Any) -> str:
    if is_missing(value):
        return f"{name}: -"
    return f"{name}: {percent(value) if name.endswith('_share') else value}"


def detail_blocks(account: Account) -> list[Block]:
    return [
        Heading(account.say("How well the history was understood (no private text)")),
        Bullets([_detail_line(name, value) for name, value in details(account).items()]),
    ]
