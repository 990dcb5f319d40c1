"""The error that users see, and how a command ends."""

import errno
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

CLOSED_PIPE = 141  # the status that a shell gives for it
REASONS = {
    errno.ENOENT: "文件或文件夹不存在",
    errno.EACCES: "没有权限",
    errno.EPERM: "没有权限",
    errno.EEXIST: "已有同名文件",
    errno.EISDIR: "这是文件夹，不是文件",
    errno.ENOTDIR: "路径中有一段不是文件夹",
    errno.ENOSPC: "存储空间已满",
    errno.EROFS: "该位置是只读的",
    errno.ENAMETOOLONG: "名称太长",
}


class InputError(ValueError):
    """The input cannot be used. The message names the cause and what to do, in the language
    `lang`."""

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


def reason(error: OSError) -> tuple[str, str]:
    """What the system said, in English and Chinese."""
    english = error.strerror or str(error)
    return english, REASONS.get(error.errno or 0, english)


def is_full(error: OSError) -> bool:
    """Only then does freeing space help."""
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def unreadable(path: object, error: OSError) -> InputError:
    english, chinese = reason(error)
    return InputError(f"Cannot read {path}: {english}.", f"无法读取 {path}：{chinese}。")


def read_text(path: Path, limit_mb: int = 64) -> str:
    """A text file's content, or an error that says how to save it."""
    try:
        if path.stat().st_size > limit_mb << 20:
            raise InputError(
                f"{path.name} is larger than the limit of {limit_mb} MB for this kind of file.",
                f"{path.name} 超过了这类文件 {limit_mb} MB 的上限。",
            )
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            f"{path.name} is not UTF-8 text. Save it again with the encoding UTF-8.",
            f"{path.name} 不是 UTF-8 文本。请用 UTF-8 编码重新保存。",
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
    """The command's status. A reader such as `head` may leave early, which is no error to
    report."""
    try:
        try:
            return command()
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        for stream in sys.stdout, sys.stderr:  # or Python would complain as it flushes them at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return CLOSED_PIPE
