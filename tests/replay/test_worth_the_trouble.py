"""The plan advises only what is worth the user's trouble, and says what that is in 30 days."""

import math

import pytest

import acb
from acb.answer import Answer
from acb.answer.monthly import days_covered, in_30_days
from acb.replay.planner import Planner, Step, least_by_hand
from acb.settings import read_settings
from tests.replay.histories import CLAUDE, from_agent, growing, perfect
from tests.replay.test_plan import long_chats, pausing, reasons

# Each pausing chat wrote 100,450 tokens at 3.75. It would write 10,090 at 6, and read 90,360 at 0.3
SAVED_BY_A_CHAT = (100_450 * 3.75 - 10_090 * 6 - 90_360 * 0.3) / 1e6


def pausing_on(*days):
    return from_agent("claude_code", *(pausing(f"day {day}", day) for day in days))


def test_a_saving_is_also_given_for_30_days_idle_ones_included():
    history = pausing_on(0, 9)
    (step,) = acb.plan(history).itertuples()
    assert step.saving_30_days == pytest.approx(2 * SAVED_BY_A_CHAT * 30 / 10)
    assert "That is $1.73 in 30 days at this pace." in acb.check(history).sentence


@pytest.mark.parametrize(("last_day", "is_given"), [(5, False), (6, True)])
def test_under_a_week_there_is_no_pace(last_day, is_given):
    (step,) = acb.plan(pausing_on(0, last_day)).itertuples()
    assert math.isnan(step.saving_30_days) != is_given


def test_chosen_dates_cut_the_span_but_do_not_stretch_it():
    history = pausing_on(0, 15, 19)
    first = history.requests.time.min()

    def days(**offsets):
        dates = {
            name: first.date().fromordinal(first.toordinal() + n) for name, n in offsets.items()
        }
        (replay,) = Answer.of(history.tweak(**dates)).replays
        return days_covered(replay)

    assert days(since=10) == 10  # the log shows that days 10 to 14 were idle
    assert days(until=16) == 17
    assert days(since=-100, until=100) == 20


def test_a_chosen_conversation_has_its_own_days():
    (replay,) = Answer.of(pausing_on(0, 19).where(conversation=1)).replays
    assert days_covered(replay) == 1


def test_each_agent_has_its_own_pace():
    ten, sixty, two = (Answer.of(pausing_on(0, last)).replays[0] for last in (9, 59, 1))
    assert in_30_days({ten: 1, sixty: 4}) == pytest.approx(3 + 2)
    assert in_30_days({ten: 1, two: 0}) == pytest.approx(3)
    assert math.isnan(in_30_days({ten: 1, two: 1}))


@pytest.mark.slow
@pytest.mark.parametrize(("currency", "bar"), [("USD", "$0.10"), ("CNY", "¥0.70")])
def test_seven_hand_offs_for_four_cents_are_not_advised(currency, bar):
    sample = acb.load(acb.SAMPLE).tweak(currency=currency)
    assert reasons(sample)["handoff_at"] == "too_little"
    assert f"do it 7 times, for less than {bar} each" in " ".join(acb.whatif(sample).text.split())
    assert "handoff_at" in set(acb.plan(sample.tweak(by_hand_saving_usd=0.005)).action)


def test_the_bar_is_a_setting_of_format_1(tmp_path):
    file = tmp_path / "acb.toml"
    file.write_text('format = 1\ncurrency = "CNY"\nby_hand_saving_usd = 1\n')
    assert least_by_hand(read_settings(file)) == 7


@pytest.mark.parametrize(
    ("source", "size", "long_cache", "is_work"),
    [
        ("claude_code", 100_000, True, False),
        ("claude_code", 60_000, True, True),
        ("claude_code", 100_000, False, True),
        ("codex", 100_000, True, True),
    ],
)
def test_a_summary_that_the_agent_makes_while_idle_is_no_work(source, size, long_cache, is_work):
    rows = perfect([20_000, 150_000, 150_010], gap=7200, turn_id=[1, 2, 3], **CLAUDE)
    (replay,) = Answer.of(from_agent(source, rows)).replays
    replay.rows["long_share"] = float(long_cache)
    planner = Planner(replay)
    step = planner.attempt({"summary_before_pause": size})
    assert step.frequency.restarts == 1
    assert planner.trouble(step) == (0.1 if is_work else 0)


@pytest.mark.slow
def test_a_value_that_may_lose_gives_way_to_one_that_cannot(monkeypatch):
    def summary_step():
        plan = acb.plan(from_agent("codex", *long_chats(**CLAUDE), by_hand_saving_usd=1000))
        return list(plan.value)

    (best,) = summary_step()
    monkeypatch.setattr(Step, "low", property(lambda step: -1 if step.value <= best else 1))
    (safer,) = summary_step()
    assert safer > best

    monkeypatch.setattr(Step, "low", -1)
    history = from_agent("codex", *long_chats(**CLAUDE), by_hand_saving_usd=0)
    assert acb.plan(history).empty
    assert acb.check(history).sentence.endswith(
        "Nothing is worth changing (simulated). The largest saving could turn out to be a loss."
    )


def test_with_no_price_nothing_is_called_not_worth_changing():
    history = from_agent("codex", perfect(growing(20_000, 1000, 5), model="no-such-model"))
    assert "worth changing" not in acb.check(history).sentence + acb.whatif(history).text
