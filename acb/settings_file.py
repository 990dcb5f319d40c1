"""Read and edit acb.toml as plain values. Where there are several files, the later one wins."""

import errno
import os
import re
import shutil
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from acb.skills import InputError, errors_in
from acb.text_files import read_text
from acb.words import problem

FORMAT = 1
# A file that does not parse cannot be asked for its language.
ASKS_FOR_CHINESE = re.compile(r"^\s*lang\W*zh", re.I | re.M)


def _name(key: str) -> str:
    return key.lower().replace("-", "_")


def _names(files: Sequence[Path]) -> str:
    return files[0].name if len(files) == 1 else " + ".join(map(str, files))


def line(name: str, value: Any) -> str:
    return f"{name} = {msgspec.json.encode(value).decode()}"


def in_files(files: Sequence[Path], error: InputError) -> InputError:
    """The error, with the name of the file that it is in."""
    return problem("{file}: {error}", file=_names(files), error=error)


def _parsed(text: str) -> dict[str, Any]:
    try:
        values = {_name(key): value for key, value in tomllib.loads(text).items()}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise problem(
            "{detail}. Write each setting as name = value, with text in straight quotes, "
            'as in lang = "zh".',
            detail=error,
        ) from None
    version = str(values.pop("format", FORMAT))
    if version != str(FORMAT):
        raise problem(
            "format {found} is not format {known}. For a newer format, update agent-cache-boost.",
            found=version,
            known=FORMAT,
        )
    return values


def _values(file: Path) -> dict[str, Any]:
    text = read_text(file, limit_mb=1)
    with errors_in("zh" if ASKS_FOR_CHINESE.search(text) else "en"):
        try:
            return _parsed(text)
        except InputError as error:
            raise in_files([file], error) from None


def read(files: Sequence[Path]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for file in files:
        for name, value in _values(file).items():
            by_model = isinstance(value, dict) and isinstance(merged.get(name), dict)
            merged[name] = merged[name] | value if by_model else value
    return merged


def _update(table: Any, key: str, value: Any) -> None:
    """Touch only what differs, so that the comments beside the rest stay."""
    if value is None:
        table.pop(key, None)
    elif isinstance(value, dict) and isinstance(table.get(key), dict):
        for inner in [*value, *(set(table[key]) - set(value))]:
            _update(table[key], inner, value.get(inner))
    elif table.get(key) != value:
        table[key] = value


def _replace(file: Path, text: str) -> None:
    """Whole or not at all. A link to the file stays a link."""
    real = file.resolve()
    if real.exists() and not os.access(real, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=real.parent) as folder:
        draft = Path(folder) / real.name
        draft.write_text(text, encoding="utf-8")
        if real.exists():
            shutil.copymode(real, draft)
        draft.replace(real)


def write(files: Sequence[Path], changes: dict[str, Any]) -> None:
    """Put the changes in the last file, and take them out of the others. None takes one out."""
    import tomlkit

    for file in reversed(files):
        text = read_text(file) if file.exists() else ""
        document = tomlkit.parse(text or f"format = {FORMAT}\n")
        spelled = {_name(key): key for key in document}
        for name, value in changes.items():
            _update(document, spelled.get(name, name), value if file == files[-1] else None)
        try:
            if tomlkit.dumps(document) != text:
                _replace(file, tomlkit.dumps(document))
        except OSError as error:
            raise problem(
                "Cannot save the settings to {file}: {reason}. Choose a folder that you can write "
                "in, with ACB_HOME or save(path).",
                file=file,
                reason=error,
            ) from None
