import re

import pytest

import acb
from acb.present.text.check import as_json, sections
from acb.present.text.terminal import as_text
from tests.helpers import account, claude_code, growing

CLAUDE = "claude-sonnet-4-5"


def remedy(rows, cause):
    return as_json(account(rows))["causes"][cause]["remedy"]


def pausing(version="2.1.250", gap=600, **columns):
    """Each request comes too late for the 5-minute cache."""
    return claude_code(
        growing(12, dict.fromkeys(range(12), 0), model=CLAUDE, gap=gap, **columns), version
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "subagent", "said"),
    [
        ("2.1.250", False, 'In ~/.claude/settings.json, set "promptCacheTtl": "1h"'),
        ("2.1.250", True, 'set "subagentPromptCacheTtl": "1h"'),
        ("2.1.200", False, "set the variable ENABLE_PROMPT_CACHING_1H=1"),
        ("2.1.50", False, "upgrade Claude Code from 2.1.50 to 2.1.242 or later"),
    ],
)
def test_the_lifetime_setting_is_that_of_the_version_and_the_chat(version, subagent, said):
    found = remedy(pausing(version, subagent=subagent), "expired")
    assert said in found
    assert "would have saved more than it costs" in found


@pytest.mark.slow
def test_a_lifetime_that_the_plan_does_not_advise_is_not_promised():
    rows = claude_code(growing(40, {1: 0, 2: 0, 3: 0}, step=100, model=CLAUDE))
    # It pauses in the earlier half alone.
    rows["time"] += [600 * min(position, 3) for position in range(40)]
    assert acb.plan(account(rows)).empty
    assert "the replay cannot confirm" in remedy(rows, "expired")
    assert not acb.misses(account(rows)).can_act.any()
    assert acb.check(account(rows)).fixable_share == 0


@pytest.mark.slow
def test_an_expiry_is_yours_to_act_on_when_the_plan_advises_its_remedy():
    mine = account(pausing())
    assert list(acb.misses(mine).can_act) == [False] + [True] * 11
    assert acb.check(mine).verdict == "fixable"


def test_a_switch_after_a_short_pause_is_not_told_that_no_cache_lasts_so_long():
    said = remedy(
        claude_code(growing(2, {1: 0}, model=[CLAUDE, "claude-opus-4-6"], gap=410)), "expired"
    )
    assert "model or its settings changed too" in said
    assert "outlasted" not in said


def test_one_upgrade_is_advised_to_one_version():
    # The setting needs 2.1.242.
    shown = as_text(
        [block for blocks in sections(account(pausing("2.1.50"))).values() for block in blocks],
        1000,
    )
    assert set(re.findall(r"(?:to) (2\.1\.\d+)", shown)) == {"2.1.242"}
    assert "Also upgrade" not in shown


@pytest.mark.slow
def test_an_upgrade_with_no_saving_is_a_note_under_the_plan():
    rows = claude_code(growing(6, {3: 0}, model=CLAUDE, turn_id=list("aaabbb")), "2.1.50")
    rows["stated_cause"] = [None, None, None, "tools_changed", None, None]
    assert acb.plan(account(rows)).empty
    assert "Also upgrade Claude Code from 2.1.50 to 2.1.89" in as_text(
        sections(account(rows))["plan"], 1000
    )


@pytest.mark.slow
def test_a_lifetime_that_costs_more_than_it_saves_is_not_yours_to_act_on():
    rows = claude_code(growing(12, {1: 0}, start_tokens=5000, step=10_000, model=CLAUDE))
    rows.loc[1:, "time"] += 600
    assert not acb.misses(account(rows)).can_act.any()
    assert remedy(rows, "expired").startswith("Leave it")


@pytest.mark.slow
def test_a_long_pause_is_nothing_to_report():
    mine = account(pausing(gap=7200))
    result = acb.check(mine)
    said = remedy(pausing(gap=7200), "expired")
    assert result.verdict == "fine"
    assert "nobody's fault" in result.sentence
    assert "report" not in result.sentence + said


def test_codex_has_no_lifetime_to_ask_for():
    rows = growing(3, {2: 0}, model="gpt-5.6-sol", gap=3600, source="codex")
    assert "no setting that keeps it" in remedy(rows, "expired")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("versions", "said", "can_act"),
    [
        (["2.1.80"] * 5, "Your version 2.1.80 has a known bug", True),
        (["2.1.80"] * 4 + ["2.1.95"], "Your upgrade past 2.1.90 has fixed it", False),
    ],
)
def test_an_upgrade_is_advised_only_until_it_is_made(versions, said, can_act):
    rows = claude_code(
        growing(5, {3: 0}, model=CLAUDE, events=["", "", "", "resume", ""], version=versions)
    )
    assert said in remedy(rows, "prefix_changed")
    assert acb.misses(account(rows)).can_act.any() == can_act
