"""The command line of ui_prune.py and `acb prune`.

It does without argparse, which takes longer to import than a screen takes to prune.
"""

import codecs
import errno
import io
import os
import sys
from contextlib import suppress

from acb_prune.anchors import pages, prune
from acb_prune.screen import MAX_BYTES
from acb_prune.words import LANGUAGES, DumpError, problem, say

USAGE = "ui_prune.py [DUMP] [--stats] [--page N] [--json] [--lang en|zh]"
HELP = f"""usage: {USAGE}

Prune an Android UI dump (a file, or standard input) to one line per anchor:
  index|class|label|[l,t][r,b]|flags

flags: c clickable, l long-clickable, s scrollable, e editable, r slider,
       k checkable, x checked, t selected, f focused, p password, d disabled

  --stats   also say how many bytes were saved
  --page N  show page N of a screen too long for one
  --json    print all anchors and the sizes as JSON
  --lang    the language of notes and errors"""
CLOSED_PIPE = 141  # the status that a shell gives for it


def _read(path: str) -> bytes:
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb") as file:
            dump = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise problem(
            "Cannot read {path}: {why}. Dump the screen to that file first.",
            path=path,
            why=error.strerror,
        ) from None
    if len(dump) > MAX_BYTES:
        raise problem("The dump is larger than the limit of {limit} MB.", limit=MAX_BYTES >> 20)
    return dump


def _prune(dump: bytes) -> list[str]:
    """Bytes that are not UTF-8 may stand in the noise around a dump, but not in its text."""
    by_powershell = dump.startswith(codecs.BOM_UTF16_LE)  # as its > saves what adb prints
    try:
        text = dump.decode("utf-16" if by_powershell else "utf-8-sig")
    except UnicodeDecodeError:
        with suppress(DumpError):
            lines = prune(dump.decode("utf-8-sig", "replace"))
            if "\ufffd" not in "".join(lines):
                return lines
        raise problem(
            "The dump is cut off, or is not UTF-8 text. "
            "Dump it again, or save it with the encoding UTF-8."
        ) from None
    return prune(text)


def _take(words: list[str], option: str, default: str) -> str:
    """Remove an option from `words`, and give its last value."""
    value = default
    while option in words:
        at = words.index(option)
        value = words[at + 1] if at + 1 < len(words) else ""
        del words[at : at + 2]
    return value


def _note(sentence: str) -> None:
    """Notes go to standard error, so that every line of output has five fields."""
    print(sentence, file=sys.stderr)


def _print_page(lines: list[str], typed: str, lang: str) -> None:
    paged = pages(lines)
    number = int(typed[:9]) if typed.isdecimal() else 0
    if not 1 <= number <= len(paged):
        raise problem("--page needs a number from 1 to {last}.", last=len(paged))
    print("".join(line + "\n" for line in paged[number - 1]), end="", flush=True)
    if not lines:
        _note(say("The screen shows no text and no control. Try a screenshot.", lang))
    if number < len(paged):
        _note(
            say(
                "Page {number} of {last}. For more, run again with --page {next}.",
                lang,
                number=number,
                last=len(paged),
                next=number + 1,
            )
        )


def _run(words: list[str], lang: str) -> None:
    if lang not in LANGUAGES:
        raise problem("--lang is en or zh.")
    page = _take(words, "--page", "1")
    paths = [word for word in words if word not in ("--stats", "--json")]
    has_unknown_option = any(word.startswith("--") for word in paths)
    if len(paths) > 1 or has_unknown_option or (not paths and sys.stdin.isatty()):
        raise problem("usage: {usage}", usage=USAGE)
    dump = _read(paths[0] if paths else "-")
    lines = _prune(dump)
    before = len(dump)
    after = sum(len(line.encode(errors="replace")) + 1 for line in lines)
    saving = 1 - after / before
    if "--json" in words:
        import json

        values = {"anchors": lines, "bytes": before, "pruned_bytes": after, "saving": saving}
        print(json.dumps(values))
        return
    _print_page(lines, page, lang)
    if "--stats" in words:
        _note(
            say(
                "{anchors} anchors, {before:,} -> {after:,} bytes, {saving:.1%} less",
                lang,
                anchors=len(lines),
                before=before,
                after=after,
                saving=saving,
            )
        )


def main(arguments: list[str], lang: str = "en") -> int:
    """`lang` applies unless the arguments name a language."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            # Windows gives a pipe the system's code page, which may have no Chinese.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    words = [
        part
        for word in arguments
        for part in (word.split("=", 1) if word.startswith("--") else [word])
    ]
    lang = _take(words, "--lang", lang)
    try:
        if {"-h", "--help"} & set(words):
            print(HELP)
        else:
            _run(words, lang)
        sys.stdout.flush()
    except DumpError as error:
        _note(say("Error: {why}", lang, why=error.messages.get(lang, error)))
        return 1
    except OSError as error:  # a reader such as `head` left early, which Windows calls invalid
        if error.errno != errno.EPIPE and (os.name, error.errno) != ("nt", errno.EINVAL):
            raise
        for stream in sys.stdout, sys.stderr:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return CLOSED_PIPE
    return 0
