"""The record of the file that `acb share` writes. Its rows name their own agents."""

from acb.agents.head import Head
from acb.agents.record import Agent, Reader

MARK = "acb_share"  # the file's first key, whose value is the format's version


def _is_share_file(file: Head) -> bool:
    return file.has_keys(MARK)


SHARE_FILE = Reader("share", "share_file:read", _is_share_file, one_file=True)

AGENT = Agent("share", "acb share", (SHARE_FILE,))
