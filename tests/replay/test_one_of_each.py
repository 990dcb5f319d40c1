"""The diagnosis, the replay and the plan rest on one cache, and one record of each agent."""

import re

import numpy as np
import pytest

import acb
from acb.answer import Answer
from acb.replay.reads import State
from acb.replay.runs import replays
from tests.helpers import account, chat, run, run_json, table_file
from tests.replay.histories import CLAUDE, from_agent, growing, perfect

DAY = 86_400


@pytest.mark.slow
def test_every_diagnosed_expiry_is_one_in_the_replay(real_logs):
    history = acb.load(real_logs["codex-git-sync"], usage_only=True)
    (replay,) = replays(Answer.of(history))
    expired = acb.misses(history).query("cause == 'expired'").seq
    states = replay.reads.state[np.isin(replay.requests.seq, expired)]
    assert len(states) > 50 and not np.isin(states, [State.KEPT, State.REWRITTEN]).any()


@pytest.mark.slow
def test_an_unknown_agent_is_planned_as_a_usage_table():
    rows = perfect(growing(10_000, 10, 40), gap=600, **CLAUDE)
    rows = rows.assign(cached_tokens=0, cache_write_tokens=rows.prompt_tokens)
    # 407,800 tokens written at 3.75 become 10,390 written at 6, and 397,410 read at 0.3.
    share = 1 - (10_390 * 6 + 397_410 * 0.3) / (407_800 * 3.75)
    for source in "table", "my_own_agent":
        (step,) = acb.plan(from_agent(source, rows)).itertuples()
        assert (step.action, step.share) == ("lifetime_minutes", pytest.approx(share))


@pytest.mark.slow
def test_a_saving_is_a_share_of_a_bill_that_holds_the_modelled_calls():
    sizes = [1000 + 300 * (step % 3) for step in range(31)]
    rows = perfect(sizes, after_summary=[step % 3 == 0 and 0 < step < 30 for step in range(31)])
    history = account(rows, block_tokens=1)
    found = acb.whatif(history, no_summary=True)
    # Each of the 9 calls sends the 600 tokens of history at 1, and writes 2,000 at 2.
    whole = acb.check(history).cost + 9 * (600 + 4000) / 1e6
    assert found.saving > acb.check(history).cost and found.share == pytest.approx(
        found.saving / whole
    )
    assert found.share < 1 and "counting unlogged summaries" in " ".join(found.text.split())


@pytest.mark.slow
def test_a_narrowed_step_counts_the_restarts_that_came_before_the_dates():
    history = account(perfect(growing(20_000, 1000, 300), gap=600), since="2026-12-03")
    steps = acb.plan(history)
    assert len(steps) and (steps.restarts > 0).all() and steps.requests_between.notna().all()
    assert not re.search(r"\bnan\b|\b0 (hand-off|summar)", " ".join(steps.text))


@pytest.mark.slow
def test_a_summary_size_that_is_set_counts_even_at_the_default():
    def size(**settings):
        history = from_agent("claude_code", perfect(growing(20_000, 1000, 99)), **settings)
        (replay,) = Answer.of(history).replays
        return replay.summaries.summary_tokens

    assert size() == 12_000
    assert size(summary_tokens=2000) == 2000


@pytest.mark.slow
@pytest.mark.parametrize(("source", "written"), [("codex", 3000), ("table", 2000)])
def test_summaries_that_leave_only_the_prefix_do_not_make_the_call_free(source, written):
    sizes = [*growing(20_000, 1000, 50), *growing(20_100, 1000, 50)]
    history = from_agent(source, perfect(sizes, after_summary=[size == 20_100 for size in sizes]))
    (replay,) = Answer.of(history).replays
    assert replay.summaries.call_output == written
    assert f"writing {written:,} tokens" in " ".join(
        acb.whatif(history, summary_at=45_000).text.split()
    )


@pytest.mark.parametrize(
    "narrowed", [["--project", "my app"], ["--conversation", "1", "--conversation", "3"]]
)
@pytest.mark.slow
def test_a_steps_arguments_repeat_what_narrowed_the_history(narrowed, tmp_path):
    chats = [
        perfect(
            growing(20_000, 1000, length), name=name, start=DAY * day, project=project, **CLAUDE
        )
        for day, (name, length, project) in enumerate(
            [("a", 180, "my app"), ("b", 170, "site"), ("c", 150, "my app")]
        )
    ]
    path = table_file(tmp_path, *chats)
    step = run_json("check", path, *narrowed)["plan"][0]
    assert run_json("whatif", path, *step["whatif"])["saving"] == pytest.approx(step["saving"])
    assert "my app" not in run("check", path, *narrowed, "--details") + run(
        "check", path, *narrowed, "--details", "--json"
    )


def test_the_later_half_is_not_called_an_independent_test():
    text = " ".join(
        acb.whatif(from_agent("codex", perfect(growing(20_000, 1000, 180)))).text.split()
    )
    assert "not an independent test" in text and "come from the whole history" in text


def test_the_range_of_a_saving():
    history = account(
        chat((1000, 0), (50_000, 1000), (51_000, 50_000)), handoff_tokens=1000, block_tokens=1
    )
    found = acb.whatif(history, handoff_at=40_000)
    # The third request read 50,000 at 0.1 and sent 1,000. Now a call reads those and writes the
    # note at 2, and the new chat reads the prefix of 1,000, and sends the note and the 1,000. So it
    # costs 100 and 3 times the note more.
    assert np.array([found.low, found.saving, found.high]) * 1e6 == pytest.approx(
        [-6100, -3100, -1600]
    )


def test_a_step_that_adds_nothing_is_marked_as_an_alternative():
    chats = [
        perfect(growing(20_000, 1000, 180), name=name, start=DAY * day)
        for day, name in enumerate("ab")
    ]
    steps = acb.plan(from_agent("codex", *chats))
    assert list(steps.combined) == [True, False] and list(
        steps.text.str.startswith("Alternative")
    ) == [False, True]
    assert ((steps.low < steps.saving) & (steps.saving < steps.high)).all()


def test_the_replay_worked_by_hand_in_the_docs():
    history = account(perfect([10_000, 50_000, 90_000, 91_000, 92_000]), block_tokens=1)
    table = acb.whatif(history, handoff_at=80_000).table
    assert list(table.cost[["measured", "what_if"]] * 1e6) == pytest.approx([116_100, 115_300])


@pytest.mark.parametrize(
    "policy", [{"summary_at": "300k"}, {"summary_at": True}, {"prune_ui": "yes"}]
)
def test_a_policy_of_the_wrong_type_gets_a_message(policy):
    with pytest.raises(acb.InputError, match="takes"):
        acb.whatif(account(chat((1000, 0))), **policy)
