"""The record of QuorX."""

import os
import sys

from acb.agents.head import Head
from acb.agents.record import Agent, Home, Reader
from acb.words import phrase

APP_DATA = {
    "win32": os.environ.get("APPDATA", "~/AppData/Roaming"),
    "darwin": "~/Library/Application Support",
}
QUORX_HOME = os.path.join(APP_DATA.get(sys.platform, "~/.config"), "QuorX", "data-home")


def _is_quorx_home(folder: Head) -> bool:
    has_chats = (folder.path / "data" / "chats").is_dir()
    return has_chats or (folder.path / "logs" / "runs.jsonl").is_file()


AGENT = Agent(
    "quorx",
    "QuorX",
    (Reader("quorx", "quorx:read", _is_quorx_home, takes_folder=True),),
    home=Home({"QuorX": ("$OH_HOME", QUORX_HOME)}),
    builds_prompt=True,
    by_design={
        "stated_prefix": phrase(
            "QuorX's design: each reply drops the tool history and adds a record of the work to "
            "the system prompt."
        )
    },
)
