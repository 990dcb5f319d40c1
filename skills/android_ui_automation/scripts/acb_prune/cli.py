"""The command line of ui_prune.py and `acb prune`. It does without argparse, which takes longer
than pruning."""

import codecs
import io
import os
import sys
from contextlib import suppress

from acb_prune.anchors import pages, prune
from acb_prune.screen import MAX_BYTES, DumpError

HELP = """usage: ui_prune.py [DUMP] [--stats] [--page N] [--json] [--lang en|zh]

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
        raise DumpError(
            f"Cannot read {path}: {error.strerror}. Dump the screen to that file first.",
            f"无法读取 {path}（{error.strerror}）。请先把界面导出到这个文件。",
        ) from None
    if len(dump) > MAX_BYTES:
        raise DumpError(
            f"The dump is larger than the limit of {MAX_BYTES >> 20} MB.",
            f"界面树超过了 {MAX_BYTES >> 20} MB 的上限。",
        )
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
        raise DumpError(
            "The dump is cut off, or is not UTF-8 text. Dump it again, or save it with the "
            "encoding UTF-8.",
            "界面树被截断，或不是 UTF-8 文本。请重新导出，或用 UTF-8 编码保存。",
        ) from None
    return prune(text)


def _take(words: list[str], option: str, default: str) -> str:
    """Remove an option from `words`, and give its last value."""
    value = default
    while option in words:
        at = words.index(option)
        value, words[at : at + 2] = "".join(words[at + 1 : at + 2]), []
    return value


def _run(words: list[str], lang: str) -> None:
    def note(english: str, chinese: str) -> None:
        """Notes go to standard error, so that every line of output has five fields."""
        print(chinese if lang == "zh" else english, file=sys.stderr)

    if lang not in ("en", "zh"):
        raise DumpError("--lang is en or zh.", "--lang 只能是 en 或 zh。")
    page = _take(words, "--page", "1")
    paths = [word for word in words if word not in ("--stats", "--json")]
    if (
        len(paths) > 1
        or any(word.startswith("--") for word in paths)
        or (not paths and sys.stdin.isatty())
    ):
        usage = HELP.partition("\n")[0]
        raise DumpError(usage, usage.replace("usage: ", "用法："))
    dump = _read(paths[0] if paths else "-")
    lines = _prune(dump)
    before, after = len(dump), sum(len(line.encode(errors="replace")) + 1 for line in lines)
    saving = 1 - after / before
    if "--json" in words:
        import json

        print(
            json.dumps({"anchors": lines, "bytes": before, "pruned_bytes": after, "saving": saving})
        )
        return
    paged = pages(lines)
    number, last = int(page[:9]) if page.isdecimal() else 0, len(paged)
    if not 1 <= number <= last:
        raise DumpError(
            f"--page needs a number from 1 to {last}.", f"--page 需要 1 到 {last} 之间的数。"
        )
    print("".join(line + "\n" for line in paged[number - 1]), end="", flush=True)
    if not lines:
        note(
            "The screen shows no text and no control. Try a screenshot.",
            "这一屏没有文字，也没有控件。请试试截图。",
        )
    if number < last:
        note(
            f"Page {number} of {last}. For more, run again with --page {number + 1}.",
            f"第 {number} 页，共 {last} 页。加 --page {number + 1} 再运行可看下一页。",
        )
    if "--stats" in words:
        note(
            f"{len(lines)} anchors, {before:,} -> {after:,} bytes, {saving:.1%} less",
            f"{len(lines)} 个锚点，{before:,} -> {after:,} 字节，减少 {saving:.1%}",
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
        print(HELP) if {"-h", "--help"} & set(words) else _run(words, lang)
        sys.stdout.flush()
    except DumpError as error:
        print(
            f"错误：{error.messages['zh']}" if lang == "zh" else f"Error: {error}", file=sys.stderr
        )
        return 1
    except BrokenPipeError:  # a reader such as `head` left early
        for stream in sys.stdout, sys.stderr:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return CLOSED_PIPE
    return 0
