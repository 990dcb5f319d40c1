"""The commands about a prompt's prefix: where it breaks, and when breaking it pays."""

import sys
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from acb.cli.options import PATH, chosen_settings, output, show
from acb.skills import InputError
from acb.words import problem, say

if TYPE_CHECKING:
    from acb.prefix.diff import Pair


def _bodies_in(place: Path, lang: str) -> tuple[list[Path], list[str]]:
    """The bodies in a folder, and a sentence on each .json file that is none."""
    from acb.prefix.saved import as_path, sort_folder

    files, others = ([place], []) if as_path(place).is_file() else sort_folder(place)
    passed_over = [say("Passed over: {why}", lang, why=why.messages[lang]) for why in others]
    for sentence in passed_over:
        click.echo(sentence, err=True)
    if len(files) < 2:
        raise problem(
            "Pass two request bodies, or a folder that holds at least two as .json files. Found "
            "{count} in {place}.",
            count=len(files),
            place=as_path(place).absolute(),
        )
    return files, passed_over


def _recorded_pairs(transcript: Path, lang: str) -> list["Pair"]:
    """Each request that a Claude Code transcript records, against the one before it."""
    from acb.prefix.breaks import LATE_SYSTEM_WARNING
    from acb.prefix.diff import Break, Pair
    from acb.present.labels import SKIPPED
    from acb.readers.claude_code.lines import follow
    from acb.readers.history import History

    history = History("claude_code", usage_only=True)
    reader = follow(transcript, history)
    if history.faults or not reader.records.compared:
        raise history.faults.get(transcript) or problem(
            "{name} records no two requests that can be compared. Claude Code records them from "
            "version 2.1.300. Try acb why on it, or pass two request bodies.",
            name=transcript.name,
        )
    names = {
        name: say(
            "request {number} ({time:%Y-%m-%d %H:%M:%S})",
            lang,
            number=number,
            time=datetime.fromtimestamp(record.timestamp.timestamp()),
        )
        for number, (name, record) in enumerate(reader.records.requests.items(), 1)
        if record.timestamp
    }
    warnings = []
    messages = reader.records.messages.values()
    if reader.log.gateway and any(b'"role":"system"' in message[:20] for message in messages):
        warnings.append(say(LATE_SYSTEM_WARNING, lang))
    for kind, count in history.skipped.items():
        if count:
            warnings.append(say(SKIPPED[kind], lang, count=count))
    pairs = []
    for first, second, found in reader.records.compared:
        # The log has the true counts, so nothing needs to be estimated.
        reusable = min(first.request.prompt_tokens, second.request.prompt_tokens)
        lost = max(reusable - (second.request.cached_tokens or 0), 0)
        found = found._replace(tokens_lost=lost) if found else Break("none")
        pairs.append(
            Pair(
                names.get(first.record.id, first.record.id),
                names.get(second.record.id, second.record.id),
                found.worded("anthropic", warnings, lang),
            )
        )
    return pairs


def _warnings(pairs: list["Pair"]) -> list[str]:
    return list(dict.fromkeys(warning for pair in pairs for warning in pair.found.warnings))


def _transcript_paragraphs(pairs: list["Pair"], lang: str) -> list[str]:
    """A transcript has hundreds of requests, so only those that differ are listed."""
    differing = [pair for pair in pairs if pair.found.cause != "none"]
    listed = [str(pair._replace(found=replace(pair.found, warnings=[]))) for pair in differing]
    total = say(
        "The transcript records {pairs:,} {pairs:request/requests} that can be compared "
        "with the one before. {breaks:,} of them changed the prefix.",
        lang,
        pairs=len(pairs),
        breaks=sum(pair.found.cause != "unknown_field" for pair in differing),
    )
    return [*listed, total, *_warnings(pairs)]


def _values(
    main: "Pair", pairs: list["Pair"], warnings: list[str], passed_over: list[str]
) -> dict[str, Any]:
    top, *rows = (
        {"first": pair.first, "second": pair.second, **vars(pair.found)} for pair in [main, *pairs]
    )
    return top | {"warnings": warnings, "pairs": rows, "passed_over": passed_over}


@click.command()
@click.argument("bodies", nargs=-1, required=True, type=PATH)
@output
def diff(bodies: tuple[Path, ...], as_json: bool, **given: Any) -> None:
    """Find where request bodies first differ.

    Pass two files, a folder, Operit's log or a Claude Code transcript.
    """
    from acb.prefix.diff import Pair, leading
    from acb.prefix.diff_given import diff
    from acb.prefix.log_words import log_diff
    from acb.prefix.operit_log import log_at
    from acb.prefix.saved import as_path

    lang = chosen_settings(**given).lang
    files = list(bodies)
    passed_over: list[str] = []
    if len(files) == 1 and (log := log_at(as_path(files[0]))):
        logged = log_diff(log, lang)
        show(as_json, _values(logged.main, logged.pairs, logged.warnings, []), logged.text)
        return
    if len(files) == 1 and as_path(files[0]).suffix.lower() == ".jsonl":
        pairs = _recorded_pairs(as_path(files[0]), lang)
        paragraphs = _transcript_paragraphs(pairs, lang)
    else:
        if len(files) == 1:
            files, passed_over = _bodies_in(files[0], lang)
        pairs = [
            Pair(first.name, second.name, diff(first, second, lang=lang))
            for first, second in pairwise(files)
        ]
        paragraphs = [str(pair) for pair in pairs]
    values = _values(leading(pairs), pairs, _warnings(pairs), passed_over)
    show(as_json, values, "\n\n".join(paragraphs))


def _show_reordered(text: str, findings: list[dict[str, Any]], as_json: bool, lang: str) -> None:
    from acb.prefix.reorder import changed_lines, stable_first

    reordered = stable_first(text, lang=lang)
    if changed := changed_lines(text, reordered, lang=lang):
        raise problem(
            "Reordering would change {count} lines, so nothing is proposed.", count=len(changed)
        )
    values = {"findings": findings, "reordered": str(reordered), "changed_lines": []}
    show(as_json, values, reordered, end="")
    proof = say(
        "All {lines} lines are kept unchanged; only their order differs.",
        lang,
        lines=len(text.splitlines()),
    )
    click.echo(proof, err=True)


@click.command()
@click.argument("files", nargs=-1, required=True, type=PATH)
@click.option("--reorder", is_flag=True, help="Print the file with its stable sections first.")
@click.option("--strict", is_flag=True, help="Exit with 1 if anything is found.")
@output
def lint(files: tuple[Path, ...], reorder: bool, strict: bool, as_json: bool, **given: Any) -> None:
    """Find times, dates and ids that will break a prompt's prefix."""
    from acb.prefix.lint import Finds, lint
    from acb.prefix.saved import read_prompt

    lang = chosen_settings(**given).lang
    texts = {}
    faults = []
    for file in files:
        try:
            texts[str(file)] = read_prompt(file)
        except InputError as fault:  # the other files are still reported
            faults.append(fault)
    if faults and (reorder or not texts):
        raise faults[0]
    found = [(name, find) for name, text in texts.items() for find in lint(text, lang=lang)]
    rows = [{"file": name, **find._asdict()} for name, find in found]
    if reorder:
        if len(texts) > 1:
            raise problem("--reorder takes one file.")
        _show_reordered(texts[str(files[0])], rows, as_json, lang)
    else:
        finds = Finds((find for _, find in found), lang)
        lines = [
            f"{name}:{find.line}:{find.column}: {finds.kind(find)}: {find.text}"
            for name, find in found
        ]
        show(as_json, {"findings": rows}, "\n".join(lines + finds.advice()))
    if faults:
        sys.exit("\n".join(f"Error: {fault.messages[lang]}" for fault in faults))
    sys.exit(1 if strict and found else 0)


@click.command()
@click.option("--drop", "dropped", type=click.IntRange(1), required=True, help="Tokens to drop.")
@click.option("--steps", type=click.IntRange(0), required=True, help="Requests still to come.")
@click.option(
    "--after", type=click.IntRange(0), required=True, help="Cached tokens behind the cut."
)
@click.option(
    "--cached-ratio",
    type=click.FloatRange(0, 1),
    default=0.02,
    show_default=True,
    help="Cached over input price.",
)
@click.option(
    "--write-ratio",
    type=click.FloatRange(1),
    default=1.0,
    show_default=True,
    help="Write over input price.",
)
@output
def breakeven(as_json: bool, lang: str | None, settings_file: Path | None, **sizes: Any) -> None:
    """Does dropping tokens early in the prompt pay for the miss?"""
    from acb.replay.ideal_cache import break_even

    lang = chosen_settings(settings_file, lang=lang).lang
    result = break_even(**sizes)._asdict()
    text = say(
        "It pays: the miss costs {miss_cost:,.0f}, and the steps to go save {saving:,.0f} "
        "(in uncached tokens). It breaks even after {steps_needed:,} steps."
        if result["pays"]
        else "It does not pay: the miss costs {miss_cost:,.0f}, and the steps to go save "
        "{saving:,.0f} (in uncached tokens). It would take {steps_needed:,} steps.",
        lang,
        **result,
    )
    show(as_json, result, text)
