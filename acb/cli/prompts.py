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
    from acb.prefix.diff import Diff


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


def _recorded_pairs(transcript: Path, lang: str) -> list[tuple[str, str, "Diff"]]:
    """Each request that a Claude Code transcript records, against the one before. The log says what
    was lost."""
    from acb.prefix.diff import Break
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
    is_at_risk = reader.log.gateway and any(
        b'"role":"system"' in said[:20] for said in reader.records.messages.values()
    )
    warnings, pairs = (
        [
            say(
                "Warning: a system message comes after the start of the conversation. Some "
                "gateways move it to the front, and then each new one breaks the whole prefix. If "
                "your hit rate is low behind a gateway, upgrade or change it.",
                lang,
            )
        ]
        if is_at_risk
        else [],
        [],
    )
    warnings += [
        say(f"skipped.{name}", lang, count=count) for name, count in (+history.skipped).items()
    ]
    for first, second, found in reader.records.compared:
        old, before, new, request = first.record, first.request, second.record, second.request
        lost = max(
            min(before.prompt_tokens, request.prompt_tokens) - (request.cached_tokens or 0), 0
        )
        found = found._replace(tokens_lost=lost) if found else Break("none")
        pairs.append(
            (
                names.get(old.id, old.id),
                names.get(new.id, new.id),
                found.worded("anthropic", warnings, lang),
            )
        )
    return pairs


@click.command()
@click.argument("bodies", nargs=-1, required=True, type=PATH)
@output
def diff(bodies: tuple[Path, ...], as_json: bool, **given: Any) -> None:
    """Find where request bodies first differ: two files, a folder, or a Claude Code transcript."""
    from acb.prefix.diff import diff
    from acb.prefix.saved import as_path

    lang = chosen_settings(**given).lang
    is_transcript, passed_over = (
        len(bodies) == 1 and as_path(bodies[0]).suffix.lower() == ".jsonl",
        list[str](),
    )
    if is_transcript:
        pairs = _recorded_pairs(as_path(bodies[0]), lang)
    else:
        files, passed_over = _bodies_in(bodies[0], lang) if len(bodies) == 1 else (list(bodies), [])
        pairs = [
            (first.name, second.name, diff(first, second, lang=lang))
            for first, second in pairwise(files)
        ]
    rows = [{"first": first, "second": second, **vars(found)} for first, second, found in pairs]
    warnings = list(dict.fromkeys(warning for *_, found in pairs for warning in found.warnings))
    first_break = min(
        rows, key=lambda row: (row["cause"] == "none", row["cause"] == "unknown_field")
    )
    said = [f"{first} -> {second}\n{found}" for first, second, found in pairs]
    if is_transcript:  # it has hundreds of requests, so only the breaks are listed
        said = [
            f"{a} -> {b}\n{replace(found, warnings=[])}"
            for a, b, found in pairs
            if found.cause != "none"
        ]
        breaks = sum(row["cause"] not in ("none", "unknown_field") for row in rows)
        said += [
            say(
                "The transcript records {pairs:,} {pairs:request/requests} that can be compared "
                "with the one before. {breaks:,} of them changed the prefix.",
                lang,
                pairs=len(pairs),
                breaks=breaks,
            ),
            *warnings,
        ]
    show(
        as_json,
        first_break | {"warnings": warnings, "pairs": rows, "passed_over": passed_over},
        "\n\n".join(said),
    )


@click.command()
@click.argument("files", nargs=-1, required=True, type=PATH)
@click.option("--reorder", is_flag=True, help="Print the file with its stable sections first.")
@click.option("--strict", is_flag=True, help="Exit with 1 if anything is found.")
@output
def lint(files: tuple[Path, ...], reorder: bool, strict: bool, as_json: bool, **given: Any) -> None:
    """Find times, dates and ids that will break a prompt's prefix."""
    from acb.prefix.lint import Finds, changed_lines, lint, stable_first
    from acb.prefix.saved import read_prompt

    lang = chosen_settings(**given).lang
    texts, faults = {}, []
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
        reordered = stable_first(text := texts[str(files[0])], lang=lang)
        if changed := changed_lines(text, reordered, lang=lang):
            raise problem(
                "Reordering would change {count} lines, so nothing is proposed.", count=len(changed)
            )
        show(
            as_json,
            {"findings": rows, "reordered": str(reordered), "changed_lines": []},
            reordered,
            end="",
        )
        click.echo(
            say(
                "All {lines} lines are kept unchanged; only their order differs.",
                lang,
                lines=len(text.splitlines()),
            ),
            err=True,
        )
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

    lang, result = chosen_settings(settings_file, lang=lang).lang, break_even(**sizes)._asdict()
    show(
        as_json,
        result,
        say(
            "It pays: the miss costs {miss_cost:,.0f}, and the steps to go save {saving:,.0f} (in "
            "uncached tokens). It breaks even after {steps_needed:,} steps."
            if result["pays"]
            else (
                "It does not pay: the miss costs {miss_cost:,.0f}, and the steps to go save "
                "{saving:,.0f} (in uncached tokens). It would take {steps_needed:,} steps."
            ),
            lang,
            **result,
        ),
    )
