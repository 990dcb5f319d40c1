"""The guard's private folder: what it has told each chat, held messages and drafts."""

from __future__ import annotations

import json
import os
import stat
import time
from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from acb_gauge.tail import Row

WEEK = 7 * 24 * 3600
ENDINGS = ("-state.json", "-message.txt", "-handoff.md")


def _parent() -> str:
    """The plugin's data where there is such a folder, since uninstalling deletes that."""
    data = os.environ.get("CLAUDE_PLUGIN_DATA") or os.environ.get("PLUGIN_DATA") or ""
    if os.path.isabs(data):  # a relative path would lead into the user's project
        return data
    states = os.environ.get("XDG_STATE_HOME", ""), os.path.expanduser("~/.local/state")
    return os.path.join(next(filter(os.path.isabs, states)), "agent-cache-boost")


def folder() -> str:
    """Raises OSError if it is a link or a junction, which could lead among the user's files.

    The folders above it may be links, as they are for people who keep their settings in git.
    """
    path = os.path.join(_parent(), "guard")
    own_place = os.path.join(os.path.realpath(_parent()), "guard")
    if os.path.realpath(path) != own_place:
        raise OSError(f"{path} is not the guard's folder")
    return path


def chat_name(session: object, transcript: str) -> str:
    """A digest, so that nothing in the hook's input can steer a file's name."""
    return f"chat-{crc32(ascii((session, transcript)).encode()):08x}"


def _create(name: str, text: str) -> str:
    """Only ever a new file, so that no link is followed and nothing is written over."""
    os.umask(0o077)
    os.makedirs(folder(), exist_ok=True)
    path = os.path.join(folder(), name)
    with open(path, "xb") as file:
        file.write(text.encode("utf-8", "replace"))
    return path


def keep(chat: str, kind: str, text: str) -> str:
    """Write a new file, numbered so that an earlier one stays, and give its path."""
    number = 1
    while os.path.lexists(os.path.join(folder(), f"{chat}-{number}-{kind}")):
        number += 1
    return _create(f"{chat}-{number}-{kind}", text)


def read_state(chat: str) -> Row:
    """Raises OSError where something else has the file's name, such as a link or a pipe."""
    path = os.path.join(folder(), f"{chat}-state.json")
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):
            raise OSError(f"{path} is not the guard's file")
        with open(path, "rb") as file:
            return dict(json.load(file))
    except (FileNotFoundError, ValueError, TypeError):  # a damaged one is written anew
        return {}


def write_state(chat: str, state: Row) -> None:
    """Whole or not at all. Raises OSError unless the next run will read the same."""
    written = keep(chat, "state.json", json.dumps(state))
    os.replace(written, os.path.join(folder(), f"{chat}-state.json"))
    if read_state(chat) != state:
        raise OSError("the guard's folder does not keep what is written")


def clear_old() -> None:
    """Delete the guard's files that are a week old, and no others."""
    place = folder()
    for name in os.listdir(place) if os.path.isdir(place) else ():
        path = os.path.join(place, name)
        if not (name.startswith("chat-") and name.endswith(ENDINGS)):
            continue
        try:
            found = os.lstat(path)
            if stat.S_ISREG(found.st_mode) and time.time() - found.st_mtime > WEEK:
                os.unlink(path)
        except OSError:  # another chat's guard was first, or it is not ours to delete
            continue
