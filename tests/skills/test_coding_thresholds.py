"""Claude Code's and Codex's defaults, and the user's own over them, wherever a chat is scored."""

import json
import sys

import pytest

import acb
from acb.packing import PLUGIN, PLUGIN_ROOT
from acb.settings import read_settings
from acb_gauge.status import ADVICE
from tests.conftest import ROOT
from tests.helpers import process, run_json
from tests.readers.logs import Session, Thread, usage

WINDOWS = "window_low", "window_mid", "window_high"


def working(tokens):
    """It has the point for tools."""
    return Session().user(0).answer(0, usage(tokens - 1000, 1000), tool="Read").result(1)


def verdicts_of_plugin(root, log):
    """The gauge's, and the status line's."""
    gauged = process(sys.executable, "-S", root / "scripts/context_gauge.py", log, "--json")
    line = sys.executable, "-S", root / "scripts/cache_guard.py", "--status", "--lang=en"
    event = json.dumps({"transcript_path": str(log)})
    status = process(*line, "--now", "2026-12-01T00:01:00Z", input=event).stdout
    advice = status.strip().rpartition(" · ")[2]
    by_advice = {words: verdict for verdict, words in ADVICE.items()}
    return [json.loads(gauged.stdout)["conversations"][0]["verdict"], by_advice[advice]]


@pytest.mark.parametrize(
    ("own", "windows"),
    [
        ({}, [100_000, 200_000, 300_000]),
        ({"window_low": 9000}, [9000, 200_000, 300_000]),
        ({"window_high": 150_000}, [100_000, 150_000, 150_000]),
        ({"window_mid": 45_000}, [45_000, 45_000, 300_000]),  # Operit's default, but chosen
        ({"window_mid": 400_000, "window_high": 500_000}, [100_000, 400_000, 500_000]),
    ],
)
def test_a_default_gives_way_to_the_users_rungs(own, windows):
    for agent in "claude_code", "codex":
        limits = acb.Settings().tweak(**own).for_agent(agent)
        assert [getattr(limits, name) for name in WINDOWS] == windows


def test_operits_stay_as_published_and_a_stored_file_wins():
    operit = acb.Settings().for_agent("operit")
    assert [getattr(operit, name) for name in WINDOWS] == [25_000, 45_000, 75_000]
    stored = read_settings(ROOT / "tests/stored/acb-1.toml").for_agent("codex")
    assert (stored.window_high, stored.think_low) == (60_000, 0.2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("toml", "tokens", "verdict"),
    [
        ("", 90_000, "continue"),
        ("", 200_000, "suggest"),
        ("window_mid = 45000", 50_000, "suggest"),
        ("window_high = 60000", 60_000, "strong"),
        ("score_strong = 5", 300_000, "suggest"),
    ],
)
def test_one_verdict_everywhere(tmp_path, toml, tokens, verdict):
    (file := tmp_path / "own.toml").write_text(toml, encoding="utf-8")
    settings = read_settings(file)
    log = working(tokens).write(tmp_path)
    acb.write_skills(tmp_path / "out", settings)
    account = acb.load(log).tweak(**settings.pick(*toml.split()[:1]))
    assert [
        acb.handoff_scores(account).verdict.item(),
        run_json("gauge", log, "--settings", file)["conversations"][0]["verdict"],
        *verdicts_of_plugin(tmp_path / "out" / PLUGIN / PLUGIN_ROOT, log),
    ] == [verdict] * 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("manual", "old", "new"),
    [
        ("SKILL.md", "window_mid = 45000", "window_mid = 50000"),
        (
            "skills/conversation_handoff/SKILL.md",
            "guard_tokens =",
            "window_mid=45000\nguard_tokens=",
        ),
    ],
)
def test_a_line_in_either_block_wins(tmp_path, manual, old, new):
    acb.write_skills(tmp_path / "out", acb.Settings())
    root = tmp_path / "out" / PLUGIN / PLUGIN_ROOT
    (root / manual).write_bytes((root / manual).read_bytes().replace(old.encode(), new.encode()))
    assert verdicts_of_plugin(root, working(50_000).write(tmp_path)) == ["suggest"] * 2


def test_each_agent_of_one_account_has_its_own(tmp_path):
    log = Thread("t").turn(0).count(0, 80_000, 9).write(tmp_path)
    table = tmp_path / "usage.csv"
    table.write_text(
        "conversation_id,time,prompt_tokens,cached_tokens\nother,2026-12-01 09:00,80000,9\n",
        encoding="utf-8",
    )
    scores = acb.handoff_scores(acb.load([log, table])).set_index("conversation_id").score
    assert scores.to_dict() == {"t": 0, "other": 3}


@pytest.mark.slow
def test_the_sliders_and_the_plot_show_the_agents(tmp_path):
    account = acb.load(working(150_000).write(tmp_path))
    (rules,) = acb.plot_handoff_scores(account).collections
    assert [line[0][0] for line in rules.get_segments()] == [100_000, 200_000, 300_000]
    sliders = acb.handoff_sliders(account)
    sliders.sliders["window_mid"].value = 140_000
    assert [sliders.sliders[name].value for name in WINDOWS] == [100_000, 140_000, 300_000]
    assert acb.handoff_scores(sliders.account).verdict.item() == "suggest"
