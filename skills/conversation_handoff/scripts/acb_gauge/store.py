"""The guard's private folder: what it has told each chat, held messages and drafts."""

from __future__ import annotations

import json
import os
import time
from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from acb_gauge.tail import Row

WEEK = 7 * 24 * 3600
ENDINGS = ("-state.json", "-message.txt", "-handoff.md")


def folder() -> str:
    """Within the plugin's data where there is such a folder, since uninstalling deletes that."""
    data = os.environ.get("CLAUDE_PLUGIN_DATA") or os.environ.get("PLUGIN_DATA") or ""
    if os.path.isabs(data):  # a relative path would lead into the user's project
        return os.path.join(data, "guard")
    states = os.environ.get("XDG_STATE_HOME", ""), os.path.expanduser("~/.local/state")
    return os.path.join(next(filter(os.path.isabs, states)), "agent-cache-boost", "guard")


def chat_name(session: object, transcript: str) -> str:
    """A digest, so that nothing in the hook's input can steer a file's name."""
    return f"chat-{crc32(ascii((session, transcript)).encode()):08x}"


def _write(name: str, text: str, mode: str) -> str:
    os.umask(0o077)
    os.makedirs(folder(), exist_ok=True)
    path = os.path.join(folder(), name)
    with open(path, mode) as file:
        file.write(text.encode("utf-8", "replace"))
    return path


def keep(chat: str, kind: str, text: str) -> str:
    """Write a new file, numbered so that an earlier one stays, and give its path."""
    number = 1
    while os.path.lexists(os.path.join(folder(), f"{chat}-{number}-{kind}")):
        number += 1
    return _write(f"{chat}-{number}-{kind}", text, "xb")


def read_state(chat: str) -> Row:
    try:
        with open(os.path.join(folder(), f"{chat}-state.json"), "rb") as file:
            return dict(json.load(file))
    except (FileNotFoundError, ValueError, TypeError):  # a damaged one is written anew
        return {}


def write_state(chat: str, state: Row) -> None:
    _write(f"{chat}-state.json", json.dumps(state), "wb")


def clear_old() -> None:
    """Delete the guard's files that are a week old, and no others."""
    for name in os.listdir(folder()) if os.path.isdir(folder()) else ():
        path = os.path.join(folder(), name)
        if (
            name.startswith("chat-")
            and name.endswith(ENDINGS)
            and time.time() - os.lstat(path).st_mtime > WEEK
        ):
            os.unlink(path)
