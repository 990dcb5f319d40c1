"""The command line of ui_prune.py and `acb prune`. It does without argparse, which takes longer than pruning."""

import io
import sys

from acb_prune.anchors import pages, prune
from acb_prune.screen import MAX_BYTES, DumpError

HELP = """usage: ui_prune.py [DUMP] [--stats] [--page N] [--json]

Prune an Android UI dump (a file, or standard input) to one line per anchor:
  index|class|label|[l,t][r,b]|flags

flags: c clickable, l long-clickable, s scrollable, e editable, r slider,
       k checkable, x checked, t selected, f focused, p password, d disabled

  --stats   also say how many bytes were saved
  --page N  show page N of a screen too long for one
  --json    print all anchors and the sizes as JSON"""


def _read(path: str) -> str:
    try:
        with open(sys.stdin.fileno() if path == "-" else path, encoding="utf-8-sig") as file:
            dump = file.read(MAX_BYTES + 1)
    except UnicodeDecodeError:
        raise DumpError("The dump is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except OSError as error:
        raise DumpError(f"Cannot read {path}: {error.strerror}. Dump the screen to that file first.") from None
    if len(dump) > MAX_BYTES:
        raise DumpError(f"The dump is larger than the limit of {MAX_BYTES >> 20} MB.")
    return dump


def _run(arguments: list[str]) -> None:
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--page=") else [word])]
    page = "1"
    if "--page" in words:
        at = words.index("--page")
        page, words = "".join(words[at + 1 : at + 2]), words[:at] + words[at + 2 :]
    paths = [word for word in words if word not in ("--stats", "--json")]
    if len(paths) > 1 or any(word.startswith("--") for word in paths) or (not paths and sys.stdin.isatty()):
        raise DumpError(HELP.partition("\n")[0])
    dump = _read(paths[0] if paths else "-")
    lines = prune(dump)
    before, after = len(dump.encode()), sum(len(line.encode(errors="replace")) + 1 for line in lines)
    if "--json" in words:
        import json

        print(json.dumps({"anchors": lines, "bytes": before, "pruned_bytes": after, "saving": 1 - after / before}))
        return
    paged = pages(lines)
    if not page.isdecimal() or not 1 <= int(page) <= len(paged):
        raise DumpError(f"--page needs a number from 1 to {len(paged)}.")
    print("".join(line + "\n" for line in paged[int(page) - 1]), end="", flush=True)
    # Notes go to standard error, so that every line of output has five fields.
    if not lines:
        print("The screen shows no text and no control. Try a screenshot.", file=sys.stderr)
    if int(page) < len(paged):
        print(f"Page {page} of {len(paged)}. For more, run again with --page {int(page) + 1}.", file=sys.stderr)
    if "--stats" in words:
        print(f"{len(lines)} anchors, {before:,} -> {after:,} bytes, {1 - after / before:.1%} less", file=sys.stderr)


def main(arguments: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        print(HELP) if {"-h", "--help"} & set(arguments) else _run(arguments)
    except DumpError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    return 0
