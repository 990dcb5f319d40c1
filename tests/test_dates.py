"""A month or a year is a period, and nothing is taken for a day that it does not name."""

from calendar import monthrange
from datetime import date

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import acb
from acb.present.export import cache_check
from acb.settings import read_settings
from tests.helpers import Phone, chat, run, run_json, table_file

DECEMBER = date(2026, 12, 1), date(2026, 12, 31)


def bounds(settings):
    assert settings.fix_date == settings.since
    return settings.since, settings.until


def typed_for_each(typed):
    return acb.Settings().tweak(since=typed, until=typed, fix_date=typed)


@pytest.mark.parametrize(
    "typed",
    ["2026-12", "2026/12", "2026.12", "2026年12月", "2026年12月份", "202612", 202612, 2026.12],
)
def test_a_month_runs_from_its_first_day_to_its_last(typed):
    assert bounds(typed_for_each(typed)) == DECEMBER


@pytest.mark.parametrize(
    ("typed", "first", "last"),
    [
        ("2026-11", "2026-11-01", "2026-11-30"),
        ("2026.10", "2026-10-01", "2026-10-31"),
        ("2026/1", "2026-01-01", "2026-01-31"),
        ("2028-02", "2028-02-01", "2028-02-29"),
        (pd.Period("2027-02"), "2027-02-01", "2027-02-28"),
        ("2026", "2026-01-01", "2026-12-31"),
        ("2026年", "2026-01-01", "2026-12-31"),
        *(
            (day, "2026-01-02", "2026-01-02")
            for day in ("2026-1-2", "2026/01/2", "20260102", "2026年1月2号")
        ),
    ],
)
def test_other_months_years_and_days(typed, first, last):
    assert tuple(map(str, bounds(typed_for_each(typed)))) == (first, last)


@pytest.mark.parametrize(
    "typed",
    [
        "2026121",
        "2026-112",
        "2026-13",
        "2026-00",
        "20261",
        "261211",
        "1201",
        "2026-12 14:30",
        "2026年12日",
    ],
)
def test_what_names_no_one_day_or_period_is_refused(typed):
    with pytest.raises(acb.InputError, match="write a date as"):
        acb.Settings().tweak(since=typed)


@pytest.mark.parametrize("number", [2026 - 12, 2026 - 1, 2026.10])
def test_a_month_that_python_took_for_a_number_is_refused(number):
    with pytest.raises(acb.InputError, match="in quotes"):
        acb.Settings().tweak(since=number)


@pytest.fixture
def usage(tmp_path):
    """At $3 a million: $0.45 in March, $0.03 and $0.06 at the two ends of December, and $0.30 just
    after."""
    prompts = {
        "2026-03-05 09:00": 150_000,
        "2026-12-01 00:00": 10**4,
        "2026-12-31 23:59": 20_000,
        "2027-01-01": 10**5,
    }
    chats = [
        chat((size, 0), name=time, time=time, model="claude-sonnet-4-5")
        for time, size in prompts.items()
    ]
    return table_file(tmp_path, *(rows.assign(cache_write_tokens=0) for rows in chats))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "cost"),
    [
        ("--since 2026-12", 0.39),
        ("--since 2026-12 --until 2026-12", 0.09),
        ("--until 2026", 0.54),
        ("--since 2027", 0.3),
    ],
)
def test_the_commands(usage, options, cost):
    assert run_json("check", usage, *options.split())["cost"] == pytest.approx(cost)


def test_the_settings_file_and_saving_keep_the_meaning(tmp_path):
    file = tmp_path / "acb.toml"
    file.write_text('since = 2026\nuntil = "2026-12"\nfix_date = "2026/1/2"\n', encoding="utf-8")
    saved = read_settings()
    assert (saved.since, saved.until, saved.fix_date) == (
        date(2026, 1, 1),
        date(2026, 12, 31),
        date(2026, 1, 2),
    )
    saved.tweak(lang="zh").save()
    assert read_settings() == saved.tweak(lang="zh")
    typed_for_each("2026-12").save()
    assert bounds(read_settings()) == DECEMBER


@pytest.mark.slow
def test_the_skills(tmp_path):
    backup = Phone().chat("november", -86_400).turn("november", -86_400, (1000, 0))
    backup.chat("december").turn("december", 10, (4000, 1000))
    path = backup.write(tmp_path / "room_db_backup_2026-12-02.zip")
    assert (
        "december" in (table := run("gauge", path, "--since", "2026年12月"))
        and "november" not in table
    )
    assert "25.0%" in cache_check.reply(
        60, place=str(path), out=str(tmp_path / "out"), since="2026-12"
    )


DAYS = st.dates(date(2000, 1, 1), date(2099, 12, 31))


@given(
    DAYS, st.sampled_from(["{}-{}-{}", "{}/{}/{}", "{}.{}.{}", "{}年{}月{}日", "{}-{:02}-{:02}"])
)
def test_a_day_parses_back_however_it_is_typed(day, form):
    assert acb.Settings().tweak(since=form.format(day.year, day.month, day.day)).since == day


@given(DAYS, st.sampled_from(["{}-{}", "{}/{:02}", "{}年{}月"]))
def test_any_month_parses_back(day, form):
    month = form.format(day.year, day.month)
    settings = acb.Settings().tweak(since=month, until=month)
    assert settings.since == day.replace(day=1)
    assert settings.until == day.replace(day=monthrange(day.year, day.month)[1])
