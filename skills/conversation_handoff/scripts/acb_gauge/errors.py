"""The error that users see, and how a command ends."""

import errno
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from acb_gauge.words import LANGUAGES, phrase, say

CLOSED_PIPE = 141  # the status that a shell gives for it
REASONS = {
    errno.ENOENT: phrase("No such file or directory"),
    errno.EACCES: phrase("Permission denied"),
    errno.EPERM: phrase("Operation not permitted"),
    errno.EEXIST: phrase("File exists"),
    errno.EISDIR: phrase("Is a directory"),
    errno.ENOTDIR: phrase("Not a directory"),
    errno.ENOSPC: phrase("No space left on device"),
    errno.EROFS: phrase("Read-only file system"),
    errno.ENAMETOOLONG: phrase("File name too long"),
}


class InputError(ValueError):
    """The input cannot be used. The message names the cause and what to do.

    Attributes
    ----------
    messages : dict
        The message by language, "en" and "zh".
    lang : str
        The language in which it is shown.

    Examples
    --------
    >>> try:
    ...     acb.lint("no_such_prompt.md")
    ... except acb.InputError as error:
    ...     print(error)
    There is no file ...no_such_prompt.md. Check its name and folder...
    """

    def __init__(self, english: str = "", chinese: str = "") -> None:
        super().__init__(english)
        self.messages = {"en": english, "zh": chinese or english}
        self.lang = "en"

    def __str__(self) -> str:
        return self.messages[self.lang]

    def _render_traceback_(self) -> list[str]:
        """A notebook shows this in place of the traceback."""
        return [str(self)]


@contextmanager
def errors_in(lang: str) -> Iterator[None]:
    """Errors are raised where the user's language is not known, and get it on their way out."""
    try:
        yield
    except InputError as error:
        error.lang = lang
        raise


def _in_language(value: Any, lang: str) -> Any:
    if isinstance(value, InputError):
        return value.messages[lang]
    if not isinstance(value, OSError):
        return value
    # In English, the system's own words can tell more than its error number.
    if lang == "en" or value.errno not in REASONS:
        return value.strerror or str(value)
    return say(REASONS[value.errno], lang)


def in_each_language(say: Callable[..., str], english: str, values: dict[str, Any]) -> InputError:
    """The error that says this sentence. A value may itself be such an error, or the system's."""
    messages = []
    for lang in LANGUAGES:
        worded = {name: _in_language(value, lang) for name, value in values.items()}
        messages.append(say(english, lang, **worded))
    return InputError(*messages)


def problem(english: str, /, **values: Any) -> InputError:
    return in_each_language(say, english, values)


def is_full(error: OSError) -> bool:
    """Only then does freeing space help."""
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_closed_pipe(error: OSError) -> bool:
    """Windows calls a write to one an invalid argument."""
    is_invalid = os.name == "nt" and error.errno == errno.EINVAL and not error.filename
    return is_invalid or isinstance(error, BrokenPipeError)


def unreadable(path: object, error: OSError) -> InputError:
    return problem("Cannot read {place}: {why}.", place=path, why=error)


def read_text(path: Path, limit_mb: int = 64) -> str:
    """A text file's content, or an error that says how to save it."""
    try:
        if path.stat().st_size > limit_mb << 20:
            raise problem(
                "{name} is larger than the limit of {limit} MB for this kind of file.",
                name=path.name,
                limit=limit_mb,
            )
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise problem(
            "{name} is not UTF-8 text. Save it again with the encoding UTF-8.", name=path.name
        ) from None
    except OSError as error:
        raise unreadable(path, error) from None


def prepare_console() -> None:
    """Keep Chinese whole in a pipe, and unwind on a kill so that private copies are deleted."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            # Windows gives a pipe the system's code page, which may have no Chinese.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    for name in "SIGTERM", "SIGHUP":
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))


def quiet_if_pipe_closes(command: Callable[[], int]) -> int:
    """The command's status. It is no error if a reader, such as `head`, leaves early."""
    try:
        try:
            return command()
        finally:
            sys.stdout.flush()
    except OSError as error:
        if not is_closed_pipe(error):
            raise
        for stream in sys.stdout, sys.stderr:  # or Python would complain as it flushes them at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return CLOSED_PIPE
