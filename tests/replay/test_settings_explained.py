"""A number to set that is not the threshold is explained, and summaries that are off are named."""

import pytest

import acb
from acb.agents import agent_of
from acb.answer import Answer
from acb.present.text.one_step import how_to
from acb.replay.planner import Planner
from tests.helpers import run
from tests.replay.histories import CLAUDE, from_agent, growing, perfect
from tests.replay.test_fix import LONG, claude_home, week


@pytest.mark.parametrize(
    ("source", "version", "number", "why"),
    [
        ("claude_code", "2.1.250", "158000", "summarises 33,000 tokens short of that number"),
        ("claude_code", "2.1.50", "OVERRIDE=69", "125,000 as a percentage"),  # of 180,000
        ("gemini", "", "0.119", "125,000 as a share"),  # of 1,048,576
        ("opencode", "", "145000", "125,000 plus the room"),
        ("pi", "", "reserveTokens", "the model's window, less 125,000"),
        ("operit", "", "Context Length to 175", "about 125,000 real tokens"),  # / 0.7 / 1,024
    ],
)
def test_a_number_that_is_not_the_threshold_is_explained(source, version, number, why):
    history = from_agent(source, perfect(growing(20_000, 5000, 30), **CLAUDE), version=version)
    answer = Answer.of(history)
    said = how_to(answer, Planner(answer.replays[0]).attempt({"summary_at": 125_000}))
    assert number in said and why in said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"autoCompactEnabled": False}, "autoCompactEnabled"),
        ({"env": {"DISABLE_AUTO_COMPACT": "1"}}, "env.DISABLE_AUTO_COMPACT"),
        ({"env": {"DISABLE_COMPACT": "true"}}, "env.DISABLE_COMPACT"),
    ],
)
def test_summaries_that_are_off_are_named_and_no_threshold_counts_as_set(settings, key, tmp_path):
    home = claude_home(tmp_path, week(LONG, LONG), settings | {"autoCompactWindow": 113_000})
    shown = " ".join(run("check", home).split())
    assert f"automatic summaries are switched off by {key}." in shown
    assert "Already set" not in shown
    step = acb.plan(acb.load(home)).set_index("action").loc["summary_at"]
    assert f"Also remove {key} there" in step.text and not step.already_set


def test_switches_that_leave_summaries_on_give_no_warning(tmp_path):
    settings = {"autoCompactEnabled": True, "env": {"DISABLE_AUTO_COMPACT": "0"}}
    assert "switched off" not in run("check", claude_home(tmp_path, week(LONG, LONG)[:2], settings))


@pytest.mark.parametrize(
    ("source", "key", "off", "on"),
    [("pi", "compaction.enabled", False, True), ("gemini", "model.compressionThreshold", 1, 0.5)],
)
def test_the_other_agents_switches(source, key, off, on):
    is_off = agent_of(source).summaries_off[key]
    assert is_off(off) and not is_off(on)
