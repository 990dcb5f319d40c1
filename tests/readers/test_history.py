"""What every reader can tell a history, and the frames that come of it."""

import pandas as pd

from acb.readers.history import History
from acb.readers.row_types import Usage
from acb.readers.to_account import to_account

HOUR = 3_600_000


def test_a_request_names_the_results_that_it_is_the_first_to_carry():
    history = History("codex")
    chat = history.conversation("a")
    chat.carries(None, 40)
    chat.request(1, "m", Usage(100))
    for tool, size in ("Read", 10), ("my tool", 5), ("Read", 7), (None, 3):
        chat.carries(tool, size)
    chat.request(2, "m", Usage(50), "title")
    chat.request(3, "m", Usage(200))
    chat.carries("wait", 9, is_wait=True)
    chat.request(4, "m", Usage(300))
    chat.carries("Read", 1)
    chat.carries("wait", 9, is_wait=True)
    chat.request(5, "m", Usage(400))
    chat.request(6, "m", Usage(400))
    rows = to_account(history).requests
    assert list(rows.tools) == ["", "", "Read my_tool", "wait", "Read wait", ""]
    assert list(rows.tool_sizes) == ["", "", "17 5", "9", "1 9", ""]
    assert list(rows.user_size) == [40, 0, 3, 0, 0, 0]
    assert list(rows.polling) == [False, False, False, True, False, False]


def test_a_spell_at_a_limit_is_one_row():
    history = History("codex")
    history.request(HOUR, "m", Usage(1))
    for hour, window, resets in (
        (2, 300, 5 * HOUR + 900),
        (1, 300, 5 * HOUR),
        (3, 10080, 99 * HOUR),
        (7, 300, 11 * HOUR),
    ):
        history.limit_reached(hour * HOUR, window, resets)
    for hour in 20, 21, 40:
        history.limit_reached(hour * HOUR)
    limits = to_account(history).limits
    assert list((limits.reached - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(hours=1)) == [
        1,
        3,
        7,
        20,
        40,
    ]
    assert list(limits.window.fillna(0)) == [300, 10080, 300, 0, 0]


def short_ids(*chats):
    history = History("table")
    for name, time in chats:
        history.conversation(name).request(time, "m", Usage(1))
    return to_account(history).conversations.set_index("conversation_id").short_id


def test_a_short_id_stays_when_a_history_is_added():
    alone, joined = short_ids(("1", HOUR)), short_ids(("earlier", 1), ("1", HOUR))
    assert alone["1"] == joined["1"] != joined["earlier"]
    assert alone["1"] != short_ids(("1", 2 * HOUR))["1"]
    assert alone["1"][0].isalpha()
