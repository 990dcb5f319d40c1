"""A remedy is one row of the table."""

import inspect
import runpy

import pytest
from click.testing import CliRunner

import acb
from acb.agents import AGENTS
from acb.replay.policy import Policy
from acb.replay.remedies import REMEDIES, Remedy
from tests.helpers import account, run, table_file
from tests.replay.histories import growing, perfect

FRESH_START = Remedy(
    name="fresh_start",
    unit="TOKENS",
    help="Hand off at this size, and before a long pause too.",
    sets=("handoff_at", "handoff_before_pause"),
    tries=lambda replay: [100_000],
    label="fresh start at {value:,}",
    action="Start afresh at {value:,} tokens",
    setting="Past {value:,} tokens, ask for a note and open a new chat",
    catch="The catch: {times:,} new {times:chat/chats}.",
    anywhere=True,
    by_hand=True,
)


@pytest.fixture
def new_row(monkeypatch):
    monkeypatch.setitem(REMEDIES, FRESH_START.name, FRESH_START)


@pytest.mark.slow
def test_a_new_row_is_a_step_with_its_own_words(new_row):
    history = account(perfect(growing(20_000, 1000, 150)))
    step = acb.plan(history).set_index("action").loc["fresh_start"]
    assert step.whatif == ["--fresh-start", "100000"]
    assert "Start afresh at 100,000 tokens: saves $" in step.text
    assert "Past 100,000 tokens, ask for a note and open a new chat." in step.text
    assert "The catch: 1 new chat." in step.text
    assert acb.whatif(history, fresh_start=100_000).saving == pytest.approx(step.saving)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_a_new_row_is_an_option(new_row, tmp_path):
    command = runpy.run_module("acb.cli.questions")["whatif"]  # as if the program had just started
    path = table_file(tmp_path, perfect(growing(20_000, 1000, 150), model="deepseek-flash"))

    def printed(*options):
        return CliRunner().invoke(command, [str(path), *options], catch_exceptions=False).stdout

    assert "--fresh-start TOKENS" in printed("--help")
    by_row = printed("--fresh-start", "100000")
    assert by_row.startswith("This policy would")
    assert by_row == printed("--handoff-at", "100000", "--handoff-before-pause", "100000")


def test_whatif_names_each_remedy():
    parameters = inspect.signature(acb.whatif).parameters.values()
    named = {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}
    wanted = {name: None if remedy.unit else False for name, remedy in REMEDIES.items()}
    assert named == wanted | {"agent": None}, "Add the row's name to the arguments of whatif()."
    assert [name for name in named if name not in acb.whatif.__doc__] == []


def test_whatif_refuses_a_name_that_is_no_row():
    with pytest.raises(TypeError, match="no policy 'summarise_at'"):
        acb.whatif(account(perfect([1000, 2000])), summarise_at=1000)


def test_each_row_has_its_option_and_sets_fields_of_the_policy():
    helped = run("whatif", "--help")
    for remedy in REMEDIES.values():
        assert remedy.flag in helped
        assert set(remedy.sets) <= set(Policy._fields)


def test_the_agents_name_only_rows_of_the_table():
    named = {name for agent in AGENTS.values() for name in agent.remedies}
    assert named and named <= set(REMEDIES)


@pytest.mark.parametrize("name", REMEDIES)
def test_the_fields_that_a_row_sets_are_in_its_unit(name):
    """They all take its one value, so a size must never become a lifetime."""
    fields = {
        "TOKENS": {
            "summary_at",
            "handoff_at",
            "summary_before_pause",
            "handoff_before_pause",
            "trim_start",
            "cap_results",
        },
        "N": {"summary_every"},
        "MINUTES": {"main_lifetime", "subagent_lifetime"},
        "": {field for field, default in Policy._field_defaults.items() if default is False},
    }
    assert set(REMEDIES[name].sets) <= fields[REMEDIES[name].unit]
