import random

import pytest

import acb
from benchmarks import diagnosis
from tests.helpers import START, account, causes, chat

CLAUDE = "claude-sonnet-4-5"


def test_a_prompt_splits_into_cached_new_cold_and_lost():
    rows = acb.misses(account(chat((1000, 200), (1500, 872), (2000, 1000), (900, 0))))
    assert rows[["cold_tokens", "new_tokens", "lost_tokens"]].values.tolist() == [
        [800, 0, 0],
        [0, 628, 0],
        [0, 500, 500],
        [0, 0, 900],
    ]
    assert list(rows.cause) == ["cold_start", "none", "unexplained", "history_rewritten"]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.slow
def test_the_parts_always_add_up(seed):
    draw, chats = random.Random(seed), []
    for name in "abc":
        prompts = [draw.randint(1, 9000) for _ in range(30)]
        options = {
            "purpose": ["chat"] * 6 + ["title"],
            "after_summary": [False] * 6 + [True],
            "model": ["m", "m", CLAUDE],
        }
        columns = {column: draw.choices(values, k=30) for column, values in options.items()}
        chats.append(
            chat(
                *(
                    (prompt, draw.choice([0, prompt, draw.randint(0, prompt)]))
                    for prompt in prompts
                ),
                name=name,
                **columns,
            )
        )
    rows = acb.misses(whole := account(*chats))
    parts = rows[["cached_tokens", "new_tokens", "cold_tokens", "lost_tokens"]]
    assert (parts >= 0).all(axis=None) and (parts.sum(axis=1) == rows.prompt_tokens).all()
    assert acb.causes(whole).tokens.sum() == rows.prompt_tokens.sum() - rows.cached_tokens.sum()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "cause", "can_act"),
    [
        ({"model": ["m", "n"]}, "model_switch", True),
        ({"provider": ["one", "other"]}, "model_switch", True),
        ({"effort": ["low", "high"]}, "model_switch", True),
        ({"after_summary": [False, True], "stated_cause": "messages_changed"}, "summary", False),
        ({"purpose": ["chat", "title"]}, "side_request", False),
        ({"grain": ["request", "turn"]}, "unknown", False),
        ({"grain": ["turn", "request"]}, "unknown", False),
        (
            {"model": CLAUDE, "gap": 301},
            "expired",
            False,
        ),  # for one pause, the plan advises no longer lifetime
        ({"model": CLAUDE, "gap": 299}, "unexplained", False),
        ({"model": CLAUDE, "gap": 4000}, "expired", False),  # an hour would not have helped
        (
            {"model": CLAUDE, "gap": 301, "cache_write_tokens": 10, "cache_write_1h_tokens": 10},
            "unexplained",
            False,
        ),
        ({"model": CLAUDE, "gap": 301, "stated_cause": "system_changed"}, "prefix_changed", True),
        ({"model": "deepseek-flash", "gap": 13 * 3600}, "expired", False),
    ],
)
def test_the_cause_of_a_second_request_that_reads_nothing(columns, cause, can_act):
    last = acb.misses(account(chat((5000, 64), (6000, 0), **columns))).iloc[-1]
    assert (last.cause, last.can_act) == (cause, can_act)


@pytest.mark.slow
def test_a_floor_needs_three_losses_close_together():
    assert (
        causes(chat((5000, 0), (6000, 1024), (7000, 1088), (8000, 1024)))[1:]
        == ["prefix_changed"] * 3
    )
    assert causes(chat((5000, 0), (6000, 1024), (7000, 1024)))[1:] == ["unexplained"] * 2
    scattered = [(5000 + 100 * n, 0 if n % 20 == 0 else 4900 + 100 * n) for n in range(100)]
    assert set(causes(chat(*scattered))) == {"cold_start", "none", "unexplained"}


def test_a_prompt_under_the_providers_minimum_could_not_have_been_cached():
    assert causes(chat((500, 0), (900, 0), (1500, 0), (2000, 0), model=CLAUDE))[1:] == [
        "none",
        "none",
        "caching_off",
    ]


def test_a_side_call_is_outside_the_chain():
    assert (
        causes(chat((5000, 0), (200, 0), (6000, 4992), purpose=["chat", "title", "chat"]))[-1]
        == "none"
    )


def test_a_moving_tail_is_the_agents_design():
    assert (
        causes(chat(*((15_000 + 40 * n, 12_800 + 40 * n if n else 0) for n in range(6))))[1:]
        == ["tail_rewritten"] * 5
    )


def test_dates_keep_the_request_before_them():
    rows = acb.misses(
        account(chat((5000, 0), (6000, 4992), time=[START - 5, START + 5]), since="2026-12-01")
    )
    assert list(rows.cause) == ["none"]


@pytest.mark.slow
def test_the_benchmark_passes_the_diagnosis_and_fails_two_lazy_ones():
    planted = diagnosis.accounts()
    scores = [diagnosis.score(diagnose, planted) for diagnose in diagnosis.DIAGNOSES.values()]
    assert [score.passed for score in scores] == [True, False, False]


@pytest.mark.slow
def test_the_benchmark_hides_its_labels():
    seen = set()
    diagnosis.score(
        lambda table: seen.update(table.columns) or table.model, diagnosis.accounts(1, 1)
    )
    assert seen == {"conversation_id", "turn_id", "time", "model", "prompt_tokens", "cached_tokens"}
