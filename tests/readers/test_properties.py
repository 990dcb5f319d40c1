"""What holds for any input: the order of files decides nothing, and table cells parse back."""

import tempfile
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import acb
from acb.account import FRAMES
from acb.readers.table.cells import to_count, to_flag, to_time
from tests.helpers import write_lines
from tests.readers.logs import Session, Thread, usage

# How much each prompt grows, request by request.
GROWTH = st.lists(st.integers(1, 5000), min_size=2, max_size=4)
TIMES = st.datetimes(datetime(2020, 1, 1), datetime(2032, 12, 31)).map(
    lambda time: time.replace(microsecond=0, fold=0, tzinfo=UTC)
)


def logs_of(growth):
    """Two agents' logs, with early copies and forks, and the prompt tokens that were paid for."""
    session = Session("a")
    thread = Thread("a")
    fork = Thread("b", 100, forked_from_id="a")
    prompt = paid = 0
    for second, more in enumerate(growth):
        session.user(2 * second).answer(2 * second + 1, usage(prompt, more))
        thread.turn(2 * second).count(2 * second + 1, prompt + more, prompt)
        fork.count(100, prompt + more, prompt)
        prompt += more
        paid += 2 * prompt
    resumed = Session("b")
    resumed.lines += session.lines
    resumed.user(200).answer(201, usage(prompt, 7))
    fork.turn(200).count(201, prompt + 7, prompt)
    paid += 2 * (prompt + 7)
    logs = [
        session.lines,
        session.lines[:2],
        resumed.lines,
        thread.lines,
        thread.lines[:4],
        fork.lines,
    ]
    return logs, paid


def loaded(logs):
    """The files are named in this order, and so are found in it."""
    with tempfile.TemporaryDirectory() as folder:
        for number, lines in enumerate(logs):
            write_lines(Path(folder, f"{number}.jsonl"), lines)
        return acb.load(folder, settings=acb.Settings())


@pytest.mark.slow
@settings(max_examples=10)
@given(GROWTH, st.permutations(range(6)))
def test_the_order_of_files_never_matters(growth, order):
    logs, paid = logs_of(growth)
    usual = loaded(logs)
    shuffled = loaded([logs[number] for number in order])
    assert shuffled.requests.prompt_tokens.sum() == paid
    for name in set(FRAMES) - {"files"}:
        pd.testing.assert_frame_equal(getattr(shuffled, name), getattr(usual, name))


@given(st.integers(0, 10**12))
def test_a_count_parses_back(count):
    grouped = [f"{count:,}".replace(",", separator) for separator in ",' _"]
    full_width = "".join(chr(ord("０") + int(digit)) for digit in str(count))
    for cell in count, float(count), f" {count} ", f"{count}.0", f"'{count}", full_width, *grouped:
        assert to_count(cell) == count


@given(TIMES, st.integers(-12 * 4, 14 * 4))
def test_a_time_with_a_zone_parses_back(time, quarter_hours):
    there = time.astimezone(timezone(timedelta(minutes=15 * quarter_hours)))
    seconds = int(time.timestamp())
    cells = [
        there,
        pd.Timestamp(there),
        there.isoformat(),
        f"{there:%a, %d %b %Y %H:%M:%S %z}",
        f"{there:%a %b %d %Y %H:%M:%S GMT%z}",
        seconds,
        seconds * 1000,
    ]
    for cell in cells:
        assert to_time(cell) == seconds * 1000


@given(TIMES)
def test_a_local_time_parses_back(time):
    """The tests run in UTC."""
    cells = [
        f"{time:%Y-%m-%d %H:%M:%S}",
        f"{time:%Y%m%d%H%M%S}",
        f"{time.year}/{time.month}/{time.day} {time:%I:%M:%S %p}",
        f"{time.year}年{time.month}月{time.day}日 {time.hour}时{time:%M}分{time:%S}秒",
    ]
    for cell in cells:
        assert to_time(cell) == time.timestamp() * 1000


@given(TIMES)
def test_a_date_with_the_year_last_parses_back_or_is_refused(time):
    cell = f"{time:%d/%m/%Y %H:%M:%S}"
    if time.day > 12 or time.day == time.month:
        assert to_time(cell) == time.timestamp() * 1000
    else:
        with pytest.raises(acb.InputError, match="ambiguous"):
            to_time(cell)


@given(st.booleans(), st.sampled_from([str.lower, str.upper, str.title]))
def test_a_flag_parses_back(flag, in_case):
    words = ["true", "yes", "y", "是"] if flag else ["false", "no", "n", "否"]
    for cell in flag, int(flag), float(flag), *map(in_case, words):
        assert to_flag(cell) is flag
