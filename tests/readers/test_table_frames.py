"""The order of a table's rows, and `from_frame`."""

import random

import numpy as np
import pandas as pd
import pytest

import acb
from tests.helpers import START, chat


def random_table(dice):
    """Conversations timed to the minute, so that many rows tie, with summaries, misses and side
    calls."""
    rows = []
    for name in "abc":
        prompt = 0
        for step in range(dice.randint(3, 15)):
            before, prompt = (
                prompt,
                dice.choice([prompt, prompt + 900, prompt + 2000, 0])
                + 3000 * dice.randint(0, 1)
                + 1,
            )
            cached = dice.choice([min(before, prompt), min(before, prompt), 0, None])
            conversation, model = dice.choice([name] * 9 + [None]), dice.choice("mmmn")
            rows.append((conversation, START + 60 * (step // 4), model, prompt, cached))
    return pd.DataFrame(
        rows, columns=["conversation_id", "time", "model", "prompt_tokens", "cached_tokens"]
    )


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_row_order_changes_nothing(seed, tmp_path):
    table = random_table(random.Random(seed))
    expected = acb.from_frame(table)
    table.sample(frac=1, random_state=seed).to_csv(tmp_path / "shuffled.csv", index=False)
    newest_first = table.sort_values("time", ascending=False, kind="stable")
    for account in (
        acb.load(tmp_path / "shuffled.csv"),
        acb.from_frame(newest_first),
        acb.from_frame(table[::-1]),
    ):
        pd.testing.assert_frame_equal(acb.misses(account), acb.misses(expected))
        pd.testing.assert_frame_equal(account.conversations, expected.conversations)


def test_rows_that_tie_grow_and_those_after_a_summary_come_last():
    prompts = [40_000, 41_000, 42_000, 8000, 9000, 10_000]
    table = chat(*((prompt, 0) for prompt in prompts), time=[START, *[START + 60] * 4, START + 120])
    assert list(acb.from_frame(table[::-1]).requests.prompt_tokens) == prompts


def test_seq_wins_over_a_clock_that_goes_back():
    table = chat(
        (5000, 0), (6000, 5000), (7000, 6000), time=[START, START + 60, START - 3000], seq=[1, 2, 3]
    )
    assert list(acb.from_frame(table[::-1]).requests.prompt_tokens) == [5000, 6000, 7000]


def test_a_seq_that_starts_again_only_breaks_ties():
    table = chat((6000, 0), (5000, 0), (7000, 0), time=[START, START, START + 60], seq=[1, 2, 1])
    assert list(acb.from_frame(table[::-1]).requests.prompt_tokens) == [6000, 5000, 7000]


@pytest.mark.slow
def test_requests_come_back_as_they_were(faulty):
    again = acb.from_frame(faulty.requests.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(again.requests, faulty.requests)
    columns = ["cause", "lost_tokens", "can_act"]
    pd.testing.assert_frame_equal(acb.misses(again)[columns], acb.misses(faulty)[columns])


GIVEN = {
    **{
        "source": "codex",
        "project": "shop",
        "version": "2.1.80",
        "session_id": "s",
        "speed": "fast",
        "region": "us",
    },
    **{
        "service_tier": "priority",
        "reasoning_tokens": 5,
        "events": "resume skill",
        "weekly_limit_used": 0.25,
    },
    **{"weekly_limit_resets": pd.Timestamp("2026-12-08", tz="UTC"), "subagent": True},
}


def test_a_table_may_give_every_column(tmp_path):
    table = chat((5000, 0), (6000, 5000), **GIVEN)
    table.to_csv(tmp_path / "usage.csv")
    for account in acb.from_frame(table), acb.load(tmp_path / "usage.csv"):
        assert account.requests.loc[1, list(GIVEN)].to_dict() == GIVEN
        assert account.conversations.subagent.all()
    assert list(acb.from_frame(chat((5000, 0))).requests.source) == ["table"]


@pytest.mark.slow
def test_a_source_of_the_users_own_can_be_shown():
    account = acb.from_frame(
        pd.concat([chat((5000, 0), source="my bot"), chat((9000, 0), name="b")])
    )
    mine = account.where(source="my bot")
    assert list(mine.requests.prompt_tokens) == [5000]
    assert "my bot" in repr(mine)
    assert acb.check(mine).hit_rate == 0
    assert list(acb.from_frame(chat((5000, 0), source="Claude Code")).requests.source) == [
        "claude_code"
    ]


def test_a_fork_keeps_its_predecessor_and_a_filtered_row_gets_no_other():
    parent = chat(
        (5000, 0), (6000, 5000), (7000, 6000), seq=[10, 11, 12], previous_seq=[None, 10, 11]
    )
    fork = chat((6500, 6000), name="b", start=100, seq=13, previous_seq=11, first=False)
    account = acb.from_frame(pd.concat([parent, fork]))
    assert list(account.requests.previous_seq.fillna(-1)) == [-1, 0, 1, 1]
    assert list(account.requests["first"]) == [True, False, False, False]
    assert list(acb.from_frame(parent.drop(1)).requests.previous_seq.isna()) == [True, True]


def test_frames_that_repeat_their_numbers_stay_apart():
    one = acb.from_frame(chat((5000, 0), (6000, 5000))).requests
    both = acb.from_frame(pd.concat([one, one.assign(conversation_id="b")])).requests
    assert both[["conversation_id", "previous_seq"]].fillna(-1).values.tolist() == [
        ["a", -1],
        ["b", -1],
        ["a", 0],
        ["b", 1],
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "take",
    [
        lambda rows: rows[rows.prompt_tokens > 20_000].copy(),
        lambda rows: rows[["conversation_id", "time", "prompt_tokens", "cached_tokens"]],
        lambda rows: pd.concat([rows[:5], rows[5:]]),
        lambda rows: pd.concat([chat((5000, 0)), rows]),
        lambda rows: pd.DataFrame(rows.to_dict("records")),
    ],
)
def test_rows_of_the_sample_stay_simulated(sample, take):
    account = acb.from_frame(take(sample.requests[:60]))
    assert (account.evidence, acb.from_frame(account.requests).evidence) == (
        "simulated",
        "simulated",
    )


def test_the_label_survives_a_file_and_is_not_given_to_others(sample, tmp_path):
    sample.requests[:20].to_csv(tmp_path / "usage.csv")
    assert acb.load(tmp_path / "usage.csv").simulated
    assert not acb.from_frame(acb.from_frame(chat((5000, 0))).requests).simulated


@pytest.mark.slow
def test_extra_columns_stay_with_their_rows():
    table = chat(
        (5000, 0),
        (1, 2),
        (7000, 5000),
        arm=["x", "impossible", "z"],
        cost=[1.5, 2.5, 3.5],
        Model="other",
    )
    table[0] = [np.zeros(2), [], {"a": 1}]
    before = table.copy()
    account = acb.from_frame(table[::-1])
    assert account.requests[["arm", "cost", "model"]].values.tolist() == [
        ["x", 1.5, "m"],
        ["z", 3.5, "m"],
    ]
    assert account.requests[0][1] == {"a": 1}
    assert list(acb.misses(account).arm) == ["x", "z"]
    assert acb.check(account).hit_rate == 5000 / 12_000
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize(
    ("frame", "said"),
    [
        ("usage.csv", "需要 pandas DataFrame"),
        (chat((1, 0)).drop(columns="time"), "缺少 time 列"),
        (chat((1, 0), purpose="fun"), "第 0 行，purpose 列：'fun' 不在"),
        (pd.concat([chat((1, 0))] * 2, axis=1), "不止一列"),
    ],
)
def test_errors_are_in_the_saved_language(tmp_path, frame, said):
    (tmp_path / "acb.toml").write_text('lang = "zh"', encoding="utf-8")
    with pytest.raises(acb.InputError, match=said):
        acb.from_frame(frame)


def test_what_a_request_carried_passes_through_and_a_namesake_column_stops_nothing():
    own = {
        "tools": ["", "Read Bash"],
        "tool_sizes": ["", "900 40"],
        "user_size": [7, 0],
        "polling": [False, True],
    }
    own |= {
        "gateway": [True, True],
        "recorded_cost": [0.5, 0.25],
        "subagent_type": ["Plan"] * 2,
        "history": ["a"] * 2,
    }
    rows = chat((1000, 0), (2000, 960))
    assert acb.from_frame(rows.assign(**own)).requests[list(own)].to_dict("list") == own
    loose = acb.from_frame(
        rows.assign(gateway="openrouter", tools=["ls", "ls cat"], source="Gemini CLI")
    ).requests
    assert loose[["gateway", "tool_sizes", "source"]].values.tolist() == [
        [False, "1", "gemini"],
        [False, "1 1", "gemini"],
    ]
