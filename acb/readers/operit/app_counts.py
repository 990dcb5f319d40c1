"""Operit's own count of each prompt, which its summary trigger goes by.

The app counts characters and leaves thinking out, so its count can be twice a provider's, or a
third of it. It stores only each chat's latest count. The stored text gives the earlier ones.
"""

from collections.abc import Sequence
from itertools import accumulate

from acb.readers.operit.turns import Turns
from acb.readers.row_types import Request
from acb.skills.operit import Chat, Message, turn_key

NOT_COUNTED = ("think", "search", "meta")
# The app counts at least this share of a chat's smallest prompt for the system prompt and tools.
LEAST_START = 0.5
# By chat, timestamp and variant: the app's count of the text that each request led to.
Counts = dict[tuple[str, int, int], list[float]]


def set_app_tokens(chat: Chat, rows: Sequence[Message], counts: Counts, turns: Turns) -> None:
    sent: list[tuple[Request, float]] = []  # each with the count of the stored text that it carried
    window = 0.0
    for row in rows:
        own = counts[chat.id, row.timestamp, 0]
        turn = turns.get(turn_key(row))
        if row.sender == "summary":
            window = 0
        elif turn and turn.stored == row and not turn.triggers_summary:
            # A turn that triggers a summary is left out: it was sent before the summary above it.
            sent += zip(turn.rows, accumulate(own, initial=window), strict=False)
        window += sum(counts.get((chat.id, row.timestamp, row.selected_variant), own))
    if not sent:
        return
    # What the text leaves of the latest count is the system prompt and the tools, which are not
    # stored.
    smallest_prompt = min(request.prompt_tokens for request, _ in sent)
    start = max(chat.window_tokens - window, LEAST_START * smallest_prompt)
    # If it leaves too little, more is stored than was sent: the app shortens some tools' results.
    share = (chat.window_tokens - start) / window if window and chat.window_tokens > start else 1
    for request, text in sent:
        request.app_tokens = round(start + share * text)
