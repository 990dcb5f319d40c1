"""Did it work? The mechanism first, and then the money."""

import json

import pandas as pd
import pytest

import acb
from acb.present.text.check import as_json
from tests.helpers import START, account, run, run_json, write_lines
from tests.replay.histories import CLAUDE, from_agent, growing, perfect

pytestmark = pytest.mark.slow

DAY = 86_400
FIX = "2026-12-04"
LONG = growing(20_000, 1000, 150)  # up to 169,000
# The same 150 requests, with two summaries
CAPPED = growing(20_000, 1000, 60) + growing(30_000, 1000, 50) + growing(30_000, 1000, 40)


def week(before, after, **columns):
    """Three chats of the sizes `before`, a day apart, and then three of the sizes `after`."""
    chats = []
    for day, sizes in enumerate([before] * 3 + [after] * 3):
        summarised = [False, *(now < was for was, now in zip(sizes, sizes[1:], strict=False))]
        chats.append(
            perfect(sizes, name=str(day), start=DAY * day, after_summary=summarised, **columns)
        )
    return chats


def fix(chats, source="codex"):
    return as_json(from_agent(source, *chats, fix_date=FIX))["fix"]


def cost(sizes):
    """Of one chat on a perfect cache, in millionths: what is new at 1, and what is read at 0.1."""
    reads = [
        0,
        *(was if was <= now else sizes[0] for was, now in zip(sizes, sizes[1:], strict=False)),
    ]
    return sum(sizes) - 0.9 * sum(reads)


def test_a_threshold_that_the_log_shows_is_priced_the_old_way():
    found = fix(week(LONG, CAPPED))
    # Each chat also made two calls, which read 79,000 tokens at 0.1 and wrote 3,000 at 2.
    by_hand = 3 * (cost(LONG) - cost(CAPPED) - 2 * (7900 + 6000)) / 1e6
    assert found["worked"] is True and found["saving"] == pytest.approx(by_hand, rel=0.03)
    assert found["low"] < found["saving"] < found["high"]
    assert (
        found["sentence"].startswith("It worked: it has saved $")
        and "simulated; range" in found["sentence"]
    )
    assert (
        "used to reach 169,000 tokens, and are now summarised at about 79,000" in found["sentence"]
    )


def test_a_threshold_that_was_set_in_the_course_of_that_day():
    morning = perfect(LONG, name="morning", start=3 * DAY - 1, after_summary=False)
    assert fix([*week(LONG, CAPPED), morning])["worked"] is True


@pytest.mark.parametrize(("before", "after"), [(LONG, LONG), (CAPPED, CAPPED), (LONG, LONG[:50])])
def test_an_unchanged_week_or_shorter_tasks_is_no_success(before, after):
    found = fix(week(before, after))
    assert (found["worked"], found["saving"]) == (False, None) and found["sentence"].startswith(
        "No clear change"
    )


def test_two_chats_a_side_are_too_few():
    found = fix(week(LONG, CAPPED)[1:-1])
    assert (found["worked"], found["saving"]) == (
        None,
        None,
    ) and "has 2 before and 2 after" in found["sentence"]


def test_hand_offs_get_their_saving_and_no_verdict():
    later = [
        perfect(LONG[:60], name=f"h{n}", start=3 * DAY + 700 * n, after_summary=False)
        for n in range(4)
    ]
    found = fix([*week(LONG, LONG)[:3], *later])
    assert (
        found["worked"] is None
        and "If you did hand off from 2026-12-04 on, it has saved $" in found["sentence"]
    )


@pytest.mark.parametrize(("gap", "worked"), [(600, True), (10, False)])
def test_a_longer_lifetime_pays_only_with_pauses(gap, worked):
    chats = week(growing(10_000, 10, 10), growing(10_000, 10, 10), gap=gap, **CLAUDE)
    before = [
        rows.assign(cached_tokens=0, cache_write_tokens=rows.prompt_tokens) if gap > 300 else rows
        for rows in chats[:3]
    ]
    found = fix(
        [
            *before,
            *(rows.assign(cache_write_1h_tokens=rows.cache_write_tokens) for rows in chats[3:]),
        ],
        "claude_code",
    )
    # Each chat wrote 10,090 at 6 and read 90,360 at 0.3. With 5 minutes it writes all of it, or the
    # 10,090, at 3.75.
    old_way = 100_450 * 3.75 if worked else 10_090 * 3.75 + 90_360 * 0.3
    assert found["worked"] is worked and "from 5 to 60 minutes" in found["sentence"]
    assert found["saving"] * 1e6 == pytest.approx(3 * (old_way - 10_090 * 6 - 90_360 * 0.3))


def claude_home(folder, chats, settings):
    """The chats as Claude Code's transcripts, beside its settings."""
    for rows in chats:
        name, lines = f"00000000-0000-0000-0000-{int(rows.conversation_id[0]):012}", []
        for step, row in enumerate(rows.itertuples()):
            line = {
                "sessionId": name,
                "version": "2.1.300",
                "timestamp": pd.Timestamp(row.time, unit="s", tz="UTC").isoformat(),
            }
            if row.after_summary:
                lines.append(
                    line
                    | {
                        "type": "system",
                        "subtype": "compact_boundary",
                        "uuid": f"{name}s{step}",
                        "parentUuid": None,
                    }
                )
            usage = {
                "input_tokens": 0,
                "output_tokens": 1,
                "cache_read_input_tokens": row.cached_tokens,
            }
            usage["cache_creation_input_tokens"] = row.prompt_tokens - row.cached_tokens
            reply = {
                "id": f"msg_{name}{step}",
                "model": CLAUDE["model"],
                "usage": usage,
                "content": [],
            }
            parent = lines[-1]["uuid"] if lines else None
            ids = {"uuid": f"{name}a{step}", "parentUuid": parent, "requestId": f"req_{name}{step}"}
            lines.append(line | ids | {"type": "assistant", "message": reply})
        write_lines(folder / "projects" / "-app" / f"{name}.jsonl", lines)
    (folder / "settings.json").write_text(json.dumps(settings), encoding="utf-8")
    return folder


def test_a_setting_that_is_in_force_gets_its_result(tmp_path):
    home = claude_home(
        tmp_path / "claude", week(LONG, CAPPED), {"autoCompactWindow": 113_000, "apiKey": "SECRET"}
    )
    shown = run("check", home)
    saving = run_json("check", home, "--fix-date", FIX)["fix"]["saving"]
    assert f"Already set: “Summarise at 80,000 tokens”. It has saved ${saving:.2f}" in shown
    assert "SECRET" not in shown + run("check", home, "--details") + run("check", home, "--json")


def test_a_step_says_whether_it_is_set_and_what_would_override_it(tmp_path):
    def step(settings):
        history = acb.load(claude_home(tmp_path / "claude", week(LONG, LONG), settings))
        return acb.plan(history).set_index("action").loc["summary_at"]

    fresh = step({})
    assert (
        not fresh.already_set
        and "raise cleanupPeriodDays" in fresh.text
        and "--fix-date" in fresh.text
    )
    assert str(tmp_path / "claude" / "settings.json") in run("whatif", tmp_path / "claude")
    window = {"autoCompactWindow": fresh.value + 33_000, "cleanupPeriodDays": 365}
    assert step(window).already_set and "cleanupPeriodDays" not in step(window).text
    assert "The logs do not show it yet" in run("check", tmp_path / "claude")
    beaten = step(
        window | {"env": {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "500000", "TOKEN": "SECRET"}}
    )
    assert not beaten.already_set and "remove env.CLAUDE_CODE_AUTO_COMPACT_WINDOW" in beaten.text
    assert "It now says: “Summarise at 400,000 tokens”" in step({"autoCompactWindow": 433_000}).text


@pytest.mark.parametrize("stored", ["{broken", "[1]"])
def test_a_settings_file_that_cannot_be_read_is_said_to_be_so(stored, tmp_path):
    home = claude_home(tmp_path / "claude", week(LONG, LONG)[:2], {})
    (home / "settings.json").write_text(stored, encoding="utf-8")
    assert f"{home / 'settings.json'} could not be read" in run("check", home)


def test_a_time_of_day_may_be_the_date():
    history = account(
        *week(LONG, CAPPED), fix_date=pd.Timestamp(START + 3 * DAY - 60, unit="s").to_pydatetime()
    )
    assert "since 2026-12-03 23:59" in as_json(history)["fix"]["sentence"]


def shorter_lifetime(days, day):
    """A chat on each of these days from 1 December. Up to the 8th they write for an hour, and then
    for 5 minutes."""
    chats = [
        perfect(growing(10_000, 10, 10), name=str(n), start=DAY * (n - 1), **CLAUDE) for n in days
    ]
    chats = [
        rows.assign(cache_write_1h_tokens=rows.cache_write_tokens * (n < 9))
        for n, rows in zip(days, chats, strict=True)
    ]
    history = from_agent("claude_code", *chats, fix_date=f"2026-12-{day:02}")
    history.requests["version"] = [
        "2.1.66" if time.day < 9 else "2.1.72" for time in history.requests.time
    ]
    return as_json(history)["fix"]


@pytest.mark.parametrize("day", range(5, 13))
def test_only_the_day_that_the_log_shows_gets_the_credit(day):
    found = shorter_lifetime(range(1, 21), day)
    assert (
        "The log shows it from 2026-12-09, when the version went from 2.1.66 to 2.1.72."
        in found["sentence"]
    )
    assert found["logged"] == [
        {"change": "main_lifetime", "day": "2026-12-09", "version": "2.1.72"}
    ]
    if day in (8, 9, 10):
        # Twelve chats each wrote 10,090 tokens at 3.75 and not at 6.
        assert found["worked"] is True and found["saving"] * 1e6 == pytest.approx(
            12 * 10_090 * 2.25
        )
    else:
        assert not found["worked"] and found["saving"] is None and "saved" not in found["sentence"]


def test_a_change_that_shows_only_after_days_away_gets_an_if():
    found = shorter_lifetime([1, 2, 3, 9, 10, 11], 4)
    assert (
        found["worked"] is None
        and "If that change is yours, it has saved $0.068" in found["sentence"]
    )  # 3 chats


def test_a_threshold_of_another_day_is_named_and_not_credited():
    chats = [
        *week(LONG, CAPPED),
        *(perfect(LONG, name=f"e{n}", start=-DAY * n, after_summary=False) for n in (1, 2, 3)),
    ]
    found = as_json(from_agent("codex", *chats, fix_date="2026-12-01"))["fix"]
    assert not found["worked"] and found["logged"] == [
        {"change": "threshold", "day": FIX, "version": None}
    ]


def bad_on(days, fix_date):
    """Five chats a day for 18 days. On these days of December, they read only 1,000 tokens of each
    prompt."""
    chats = []
    for day in range(1, 19):
        for n in range(5):
            rows = perfect(
                growing(10_000, 1000, 4), name=f"{day}-{n}", start=DAY * (day - 1) + 100 * n
            )
            chats.append(
                rows.assign(cached_tokens=rows.cached_tokens.clip(upper=1000))
                if day in days
                else rows
            )
    return as_json(account(*chats, fix_date=fix_date))["fix"]


def test_one_bad_day_is_no_fault_that_stopped():
    found = bad_on([3], FIX)
    assert (found["worked"], found["saving"]) == (
        False,
        None,
    ) and "one bad day, 2026-12-03" in found["sentence"]


def test_a_few_good_days_after_scattered_bad_ones_may_be_chance():
    # Four bad days among 18 all fall in the first 16 in 1,820 of 3,060 ways.
    found = bad_on([1, 6, 11, 16], "2026-12-17")
    assert found["worked"] is None and found["sentence"].startswith("Cannot tell a fix from chance")


def test_a_lasting_fault_is_priced_at_its_own_rate_and_only_on_its_day():
    # A bad chat loses 9,000, 10,000 and 11,000 tokens at 0.9 extra. There have been 30 chats since.
    found = bad_on(range(7, 13), "2026-12-13")
    assert found["worked"] is True and found["saving"] * 1e6 == pytest.approx(30 * 30_000 * 0.9)
    late = bad_on(range(7, 13), "2026-12-15")
    assert not late["worked"] and "The log shows it from 2026-12-13." in late["sentence"]


def test_hand_offs_that_cost_more_are_said_to():
    # Each new chat starts cold, and as large as the one before it ended.
    later = [
        perfect(LONG[58:60], name=f"h{n}", start=3 * DAY + 700 * n, after_summary=False)
        for n in range(4)
    ]
    assert "it has cost $" in fix([*week(LONG, LONG)[:3], *later])["sentence"]
