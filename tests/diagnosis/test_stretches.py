"""Reads that creep, stretches without reads, and logs that name no model."""

import pandas as pd
import pytest

import acb
from acb.answer import Answer
from acb.diagnosis.frame import diagnosed
from tests.helpers import ROUND, account, chat, claude_code, growing

GEMINI = "gemini-2.5-flash"
RUN_UP = [(10_000, 0), (90_000, 10_000), (200_000, 90_000)]
# A prompt held near 200,000 tokens, whose read creeps on from 60,000. One request is a full hit.
TRIMMED = [
    (199_000, 60_000),
    (199_300, 199_000),
    (199_900, 62_000),
    (199_400, 62_900),
    (199_700, 62_900),
    (200_100, 63_400),
    (199_800, 64_500),
    (200_200, 64_700),
]


def rules(*chats):
    return list(diagnosed(account(*chats)).query("lost > 0").rule)


@pytest.mark.parametrize("start", [RUN_UP, [(200_000, 199_000)]], ids=["whole", "cut"])
@pytest.mark.parametrize(
    "columns", [{}, {"turn_id": "t"}, {"source": "opencode", "turn_id": "t"}], ids=str
)
def test_a_read_that_creeps_in_mid_prompt_is_one_cause(start, columns):
    found = diagnosed(account(chat(*start, *TRIMMED, **columns))).query("lost > 0")
    assert list(found.rule) == ["creeping"] * 7
    assert set(found.cause) == {"history_rewritten"}
    assert set(found.own_doing) == {"source" not in columns}


def test_a_creep_in_a_small_prompt_whose_beginning_is_not_known():
    pairs = [(prompt // 5, read // 5) for prompt, read in [(200_000, 199_000), *TRIMMED]]
    assert rules(chat(*pairs)) == ["creeping"] * 7


def test_a_read_can_creep_while_the_prompt_grows():
    trimmed = [(201_000 + 1000 * n, 60_000 + 1000 * n) for n in range(5)]
    assert rules(chat(*RUN_UP, *trimmed)) == ["creeping"] * 5


def test_a_provider_s_miss_does_not_cut_a_creep_in_two():
    rows = chat(*RUN_UP, *TRIMMED[:4], (199_500, 0), *TRIMMED[4:])
    assert rules(rows) == ["creeping"] * 3 + ["no_sign"] + ["creeping"] * 4


def test_a_creep_on_every_other_request_is_not_the_provider_s_luck():
    reads = {n: 30_000 + 200 * n for n in range(50, 110, 2)}
    assert rules(growing(110, reads, turn_id="t")) == ["creeping"] * 30


def test_too_few_losses_for_a_creep_are_still_not_the_end_of_the_prompt():
    pairs = [(300_000 + 100 * n, 80_000 + 900 * n if n else 299_000) for n in range(5)]
    assert rules(chat(*pairs)) == ["no_sign"] * 4


def test_a_long_end_that_every_prompt_carries_is_no_creep():
    pairs = [(30_000 + 500 * n, 9_500 + 500 * n if n else 0) for n in range(9)]
    assert rules(chat(*pairs)) == ["moving_tail"] * 8


def test_an_end_of_changing_length_is_no_creep():
    ends = [3000, 3100, 2900, 2800, 2600, 2400, 2200]
    pairs = [(10_000 + 150 * n + end, 9850 + 150 * n if n else 0) for n, end in enumerate(ends)]
    assert "creeping" not in rules(chat(*pairs))


def test_losing_each_long_turn_is_no_creep():
    # No turns are marked. Every tenth request reads what was sent ten requests before.
    reads = {n: 2000 + 1000 * (n - 10) for n in range(20, 80, 10)}
    assert "creeping" not in rules(growing(80, reads, start_tokens=2000))


def test_a_system_prompt_that_grows_is_no_creep():
    reads = {n: 3000 + 100 * n for n in range(30, 40)}
    assert "creeping" not in rules(growing(40, reads))


def stretch(first, last, requests=16, model=GEMINI, **columns):
    return growing(requests, dict.fromkeys(range(first, last + 1), 0), model=model, **columns)


@pytest.mark.parametrize(
    "columns",
    [{}, {"turn_id": range(16)}, {"turn_id": "t", "source": "gemini"}],
    ids=["no turns", "plain turns", "Gemini CLI"],
)
@pytest.mark.parametrize(("first", "last"), [(1, 13), (4, 10), (9, 15)])
def test_a_stretch_without_reads_on_gemini_shows_no_change(columns, first, last):
    assert rules(stretch(first, last, **columns)) == ["lapsed"] * (last - first + 1)


def test_such_a_stretch_is_fixable_on_deepseek_but_not_on_gemini():
    verdicts = [
        Answer.of(account(stretch(4, 10, model=model))).totals.verdict
        for model in ("deepseek-flash", GEMINI)
    ]
    assert verdicts == ["fixable", "unknown"]


def test_gemini_still_shows_a_prefix_that_changes_with_each_turn():
    reads = dict.fromkeys(range(3, 18, 3), 0)
    rows = growing(18, reads, model=GEMINI, turn_id=[n // 3 for n in range(18)])
    assert rules(rows) == ["at_floor"] * 5


def test_gemini_still_shows_a_floor_above_nothing():
    assert rules(growing(16, dict.fromkeys(range(4, 11), 4096), model=GEMINI)) == ["at_floor"] * 7


def test_a_long_stretch_on_gemini_is_a_lapse_only_if_it_ends():
    assert rules(stretch(4, 28, requests=30)) == ["lapsed"] * 25
    assert rules(stretch(4, 29, requests=30)) == ["at_floor"] * 26


@pytest.mark.parametrize(
    ("columns", "minutes"),
    [
        ({"source": "codex"}, 30),
        ({"source": "claude_code"}, 5),
        ({"source": "kimi"}, 5),
        ({"source": "dsh"}, 720),
        ({"provider": "Anthropic"}, 5),
        ({"source": "dsh", "provider": "openai"}, 30),
        ({"source": "codex", "provider": "ollama"}, 60),
        ({"source": "claude_code", "gateway": True}, 60),
        ({}, 60),
    ],
    ids=str,
)
def test_with_no_model_the_provider_gives_the_lifetime(columns, minutes):
    chats = [
        chat((20_000, 0), (21_000, 20_000), (22_000, 0), name=name, gap=gap, model=None, **columns)
        for name, gap in [("in time", 60 * minutes - 1), ("late", 60 * minutes + 1)]
    ]
    found = diagnosed(account(*chats))
    assert list(found.conversation_id[found.cause == "expired"]) == ["late"]


def test_with_no_model_claude_s_writes_still_cost_more():
    rows = claude_code(growing(2, model=None))
    found = diagnosed(account(rows, prices={"unknown": ROUND})).iloc[0]
    assert found.price_cache_write == pytest.approx(1.25e-6)
    assert found.price_cache_write_1h == pytest.approx(2e-6)


def test_a_missing_name_is_no_switch_of_model():
    rows = growing(4, {2: 0}, model=[None, None, "gpt-5.4", "gpt-5.4"], source="codex")
    assert rules(rows) == ["no_sign"]


def evidence(*chats):
    return list(acb.why(account(*chats), top=None).evidence)


def test_why_puts_a_read_at_claude_code_s_marker_past_the_system_prompt():
    # Chats share 9,000 tokens, the system prompt ends at 13,000, and the first prompt at 20,000.
    rows = growing(6, {0: 9000, 4: 13_000}, model="claude-sonnet-4-5")
    [said] = evidence(claude_code(rows))
    assert "13,000 of 23,000: past the system prompt, where the messages begin" in said
    assert "got past the system prompt" in said and "inside" not in said


@pytest.mark.parametrize(
    "rows",
    [
        growing(12, dict.fromkeys(range(6, 12), 19_968)),
        growing(12, {11: 22_000}, stated_cause=pd.Series({11: "system_changed"})),
    ],
    ids=["at a floor", "stated"],
)
def test_why_never_puts_a_changed_prefix_among_the_messages(rows):
    said = evidence(rows)
    assert said and all("Look at that point of the system prompt" in one for one in said)
    assert not any("past the system prompt" in one for one in said)
