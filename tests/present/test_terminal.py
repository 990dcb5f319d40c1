import re
import shutil
import sys

import pytest

import acb
from acb import readers
from acb.diagnosis import frame
from acb.present.text import Text
from acb.present.text.terminal import as_text
from acb.skills import width
from acb.words import literal
from tests.helpers import ACB, Phone, bare_environment, chat, process, run, run_json, table_file

FLOOR = (1000, 0), (2000, 500), (3000, 500), (4000, 500)
NUMBER = r"\$?\d[\d,.]*\d%?"


@pytest.mark.slow
def test_one_screen(tmp_path):
    (tmp_path / "acb.toml").write_text("[prices.m]\ninput = 1000\ncached = 100\n", encoding="utf-8")
    path = table_file(tmp_path, chat(*FLOOR))
    lines = [" ".join(line.split()) for line in run("check", path).splitlines()]
    # Lost: 500 + 1500 + 2500 at $0.0009 extra. Input cost: 8500 at $0.001, and 1500 at $0.0001.
    assert lines[0].startswith(
        "Fixable: your hit rate is 15.0% and could be 60.0%. Misses that you can mend are 46.8%"
    )
    assert lines[2].startswith("Cost: $8.65, an estimate at your own prices")
    assert (
        lines[3] == "Usage table (measured): 1 conversation, 4 requests, 2026-12-01 to 2026-12-01"
    )
    assert lines[5].startswith("Best change (simulated). Keep the prefix stable: saves $")
    whole = [" ".join(line.split()) for line in run("check", path, "--details").splitlines()]
    in_order = [
        "What to change first (simulated)",
        "Where the money went",
        "sent again after a miss $4.50 52.0%",
    ]
    in_order += ["start of the prompt changed 3 4,500 $4.05", "m 4 10,000 15.0%"]
    assert [line for line in whole if line in in_order] == in_order


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("command", ["check", "check --details", "why", "check --by conversation"])
@pytest.mark.slow
def test_a_narrow_screen_loses_no_figure(command, lang, monkeypatch):
    def shown(columns):
        monkeypatch.setenv("COLUMNS", str(columns))
        return run(*command.split(), acb.FAULTY_SAMPLE, "--lang", lang)

    narrow, wide = shown(40), shown(80)
    assert max(map(width, narrow.splitlines())) <= 40 and max(map(width, wide.splitlines())) <= 80
    assert sorted(re.findall(NUMBER, narrow)) == sorted(re.findall(NUMBER, wide))


def test_a_setting_stays_on_one_line():
    assert as_text([Text(f"Put in {literal('a = 1')}.")], 11) == "Put in\na = 1."


@pytest.mark.slow
def test_a_command_diagnoses_once(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    calls, roles = [], frame.roles
    monkeypatch.setattr(frame, "roles", lambda *given: calls.append(1) or roles(*given))
    path = table_file(tmp_path, chat(*FLOOR), chat(*FLOOR, name="b", start=86_400))
    for command in (
        "check --conversation 2",
        "why --since 2026-12-02",
        "whatif",
        "report --fix-date 2026-12-02",
    ):
        run(*command.split(), path)
    assert len(calls) == 4


@pytest.mark.slow
def test_each_command_can_be_narrowed(tmp_path):
    path = table_file(
        tmp_path,
        chat(*FLOOR, project="app"),
        chat((2000, 500), (3000, 2000), name="b", project="site"),
    )
    assert run_json("check", path, "--project", "site")["hit_rate"] == 0.5
    assert run_json("whatif", path, "--conversation", 1)["measured"]["prompt_tokens"] == 10_000
    assert run_json("why", path, "--project", "site")["misses"] == []


@pytest.mark.slow
def test_check_and_python_give_the_same_plan(sample):
    printed = [(step["action"], step["saving"]) for step in run_json("check", "--sample")["plan"]]
    assert printed and printed == list(
        acb.plan(sample)[["action", "saving"]].itertuples(index=False, name=None)
    )


@pytest.mark.slow
def test_json_has_the_promised_keys_and_null_for_missing(tmp_path):
    found = run_json(
        "check", table_file(tmp_path, chat(*FLOOR), chat((700, None), name="b", model="mute"))
    )
    promised = ["verdict", "hit_rate", "ceiling", "requests", "prompt_tokens", "cached_tokens"]
    assert [found[key] for key in promised] == ["fixable", 0.15, 0.6, 5, 10_700, 1500]
    assert (
        found["causes"]["prefix_changed"].items()
        >= {"requests": 3, "tokens": 4500, "cost": None}.items()
    )
    assert (found["cost"], found["models"]["mute"]["hit_rate"]) == (None, None)


@pytest.mark.slow
def test_a_share_is_green_from_half_and_blank_when_unreported(tmp_path):
    rows = [
        chat((1000, cached), name=name, model=name)
        for name, cached in (("gpt-5", 500), ("gpt-4o", 499), ("o3", None))
    ]
    env = {"FORCE_COLOR": "1", "TERM": "xterm", "ACB_HOME": str(tmp_path)}
    lines = process(
        ACB, "check", table_file(tmp_path, *rows), "--details", env=env
    ).stdout.splitlines()
    high, low, mute = (
        next(line for line in lines if re.match(rf"(.\[32m)?{n} ", line))
        for n in ("gpt-5", "gpt-4o", "o3")
    )
    assert ("\x1b[32m" in high, "\x1b[32m" in low, "%" in mute) == (True, False, False)


@pytest.mark.slow
def test_a_models_name_is_neither_markup_nor_a_control_code(tmp_path):
    shown = run(
        "check",
        table_file(tmp_path, chat((1000, 0), model="[/red]:smile:\x1b[2J")),
        "--by",
        "model",
    )
    assert "[/red]:smile:" in shown and "\x1b" not in shown


@pytest.mark.slow
def test_operit_gets_its_own_remedy_and_details_with_nothing_private(tmp_path):
    phone = (
        Phone()
        .chat("SECRETID", title="SECRETTITLE")
        .turn("SECRETID", 10, *FLOOR, asked="SECRETTEXT")
    )
    path = phone.turn("SECRETID", 90, (5000, 0), ledger=False).write(tmp_path / "SECRETPATH.zip")
    shown = run("check", path, "--details")
    assert "character card" in shown and "SECRET" not in shown + run(
        "check", path, "--details", "--json"
    )
    assert all(
        line in shown
        for line in ("schema: 21", "turns_linked_share: 50.0%", "rows_estimated_share: 20.0%")
    )


@pytest.mark.slow
def test_dates_limit_the_answer(tmp_path):
    path = table_file(tmp_path, chat((1000, 0)), chat((2000, 500), name="b", start=86_400))
    assert run_json("check", path, "--since", "2026-12-02")["hit_rate"] == 0.25
    assert run_json("check", path, "--until", "2026/12/1")["hit_rate"] == 0


@pytest.mark.slow
def test_where_the_history_is_looked_for(tmp_path):
    env = bare_environment(tmp_path) | {"ACB_HOME": str(tmp_path)}
    nothing = process(ACB, "check", env=env)
    assert nothing.returncode == 1 and "--sample" in nothing.stderr
    (tmp_path / ".claude").mkdir()  # installed, and never used
    (tmp_path / ".codex").mkdir()
    table_file(tmp_path / ".codex", chat(*FLOOR))
    usual = process(ACB, "check", "--json", env=env)
    assert '"requests": 4' in usual.stdout and "~/.codex (Codex)" in usual.stderr
    assert str(tmp_path) not in process(ACB, "check", "--details", env=env).stderr
    (tmp_path / "my_data").mkdir()
    shutil.copy(acb.FAULTY_SAMPLE, tmp_path / "my_data")
    dropped = process(ACB, "check", env=env | {"OPERIT_BACKUP_DIR": str(acb.SAMPLE)})
    assert dropped.stdout.startswith("Fixable") and "my_data/" in dropped.stderr
    assert process(ACB, "check", env=env | {"ACB_DATA": str(acb.SAMPLE)}).stdout.startswith(
        "Cost: "
    )
    shared = process(ACB, "check", "--details", env=env | {"ACB_DATA": str(acb.SAMPLE)})
    assert "$ACB_DATA" in shared.stderr and acb.SAMPLE.name not in shared.stderr


def test_help_does_without_pandas():
    imported = process(sys.executable, "-X", "importtime", ACB, "--help").stderr
    assert "click" in imported and "pandas" not in imported


@pytest.mark.slow
def test_a_long_load_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(readers, "LONG_LOAD_BYTES", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    acb.load(acb.FAULTY_SAMPLE, usage_only=True)
    assert "Reading the history" in capsys.readouterr().err
