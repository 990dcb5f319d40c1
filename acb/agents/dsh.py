"""The record of DeepSeek Harness."""

from acb.agents.head import Head
from acb.agents.record import Agent, Home, Reader


def _is_dsh(file: Head) -> bool:
    opens_session = any(row.get("type") == "session" for row in file.records[:1])
    has_header = opens_session and file.has_keys("id", "createdAt")
    return has_header or file.named(r"session(\.v\d+)?\.jsonl\.zstd")


AGENT = Agent(
    "dsh",
    "DeepSeek Harness",
    (Reader("dsh", "dsh:read", _is_dsh),),
    home=Home({"DeepSeek Harness": ("$DSH_HOME", "~/.dsh")}, (".dsh",), ("sessions",)),
    own_provider="deepseek",
)
