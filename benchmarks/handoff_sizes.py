"""What the coding agents' hand-off thresholds rest on. benchmarks/guard.py prints it."""

from pathlib import Path

import pandas as pd

import acb
from acb.answer import Answer
from acb_gauge.coding import PUBLISHED
from acb_gauge.scoring import FLAGGED

SIZES = [45_000, 75_000, 100_000, 150_000, 200_000, 300_000, 400_000]


def savings(name: str, account: acb.Account) -> pd.DataFrame:
    """The replay of a hand-off at each size."""
    answer = Answer.of(account)
    replays = {size: acb.whatif(answer, handoff_at=size) for size in SIZES}
    return pd.DataFrame(
        {
            "account": name,
            "size": size,
            "share": found.share,
            "low": found.low,
            "handoffs": (found.requests.restart == "handoff").sum(),
        }
        for size, found in replays.items()
    )


def main_chats(name: str, account: acb.Account) -> pd.DataFrame:
    """Each is flagged or not at its end: by Operit's thresholds, and by its agent's."""
    chats = account.conversations.set_index("number").query("not subagent")
    flags = {
        "before": acb.handoff_scores(account.tweak(**PUBLISHED)).verdict.isin(FLAGGED),
        "after": acb.handoff_scores(account).verdict.isin(FLAGGED),
    }
    return chats.join(pd.DataFrame(flags), how="inner").assign(account=name)


def _row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def _header(*cells: str) -> None:
    print()
    _row(*cells)
    print("|---" * len(cells) + "|")


def print_sizes(replayed: pd.DataFrame) -> None:
    _header(
        "Hand-off at",
        "Accounts that hand off",
        "Those that lose",
        "Those that save even at `low`",
        "Least saving",
    )
    for size, own in replayed.query("handoffs > 0").groupby("size"):
        losing, sure = (own.share < 0).sum(), (own.low > 0).sum()
        _row(f"{size:,}", len(own), losing, sure, f"{own.share.min():.1%}")


def print_flagged(chats: pd.DataFrame, replayed: pd.DataFrame) -> None:
    """With the point for tools, the middle window is where a chat is flagged."""
    sizes = PUBLISHED["window_mid"], acb.Settings().for_agent("codex").window_mid
    by_size = replayed.set_index(["account", "size"])
    _header(
        "Account",
        "Chats",
        "Flagged by Operit's",
        "By these",
        *(f"Saving at {size:,} (hand-offs)" for size in sizes),
    )
    for name, own in chats.groupby("account"):
        runs = (by_size.xs(name).loc[size] for size in sizes)
        saved = (f"{run.share:.1%} ({run.handoffs:.0f})" for run in runs)
        _row(name, len(own), own.before.sum(), own.after.sum(), *saved)
    handoffs = replayed.groupby("size").handoffs.sum()
    totals = (f"({handoffs[size]:,})" for size in sizes)
    _row("All", len(chats), chats.before.sum(), chats.after.sum(), *totals)
    print(
        f"\nMessages for each turn: {(chats.messages / chats.turns).median():.0f} in the median "
        f"chat. Chats with the point for tools: "
        f"{(chats.tool_share >= acb.Settings().tools_high).mean():.0%}."
    )


def print_thresholds(histories: list[Path]) -> None:
    accounts = {history.name: acb.load(history) for history in histories}
    replayed = pd.concat(savings(*named) for named in accounts.items())
    print_sizes(replayed)
    print_flagged(pd.concat(main_chats(*named) for named in accounts.items()), replayed)
