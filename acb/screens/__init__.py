"""UI dumps: finding them, and measuring what pruning saves on them."""

from acb.screens.dumps import Dump, Screens, may_be_dump, read_dumps, screen_evidence
from acb.screens.measures import anchors, dump_bytes, pruning
from acb.screens.yardsticks import text_tree

__all__ = [
    "Dump",
    "Screens",
    "anchors",
    "dump_bytes",
    "may_be_dump",
    "pruning",
    "read_dumps",
    "screen_evidence",
    "text_tree",
]
