"""Notebooks and commands agree on which data and settings are in use."""

import json
import shutil

import pytest

import acb
from acb.places import SAMPLE_SCREENS
from acb.readers import no_data, own_data
from acb.settings import read_settings
from tests.conftest import ROOT
from tests.helpers import ACB, Phone, chat, process, run_json, write_json
from tests.notebook.test_jupyterlab import checkout, environment


@pytest.fixture
def kit(tmp_path, monkeypatch):
    monkeypatch.delenv("ACB_HOME")
    for name in "my_data", "my_notebooks":
        (tmp_path / name).mkdir()
    return tmp_path


def in_both(kit, monkeypatch):
    """The hit rate and the changed settings, as a command sees them and as a notebook does."""
    monkeypatch.chdir(kit)
    command = run_json("check")["hit_rate"], read_settings().changed()
    monkeypatch.chdir(kit / "my_notebooks")
    account = acb.load()
    assert command == (acb.check(account).hit_rate, account.settings.changed())
    return command


def put_table(path, name="a", cached=800):
    path.parent.mkdir(exist_ok=True)
    chat((1000, 0), (1000, cached), name=name, start=cached).to_csv(path, index=False)


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["my_data", "my_notebooks", "my_notebooks/my_data"])
def test_a_file_is_read_wherever_it_lands(kit, monkeypatch, folder):
    put_table(kit / folder / "usage.csv")
    (kit / "acb.toml").write_text("min_count = 7", encoding="utf-8")
    assert in_both(kit, monkeypatch) == (0.4, {"min_count": 7})


@pytest.mark.slow
def test_histories_in_both_folders_are_one_account(kit, monkeypatch):
    put_table(kit / "my_data" / "a.csv")
    put_table(kit / "my_notebooks" / "b.csv", name="b", cached=400)
    assert in_both(kit, monkeypatch)[0] == pytest.approx(1200 / 4000)


@pytest.mark.slow
def test_the_newer_backup_wins_across_the_folders_in_the_gauge_too(kit, monkeypatch):
    Phone().chat("a").turn("a", 10, (1000, 0)).write(
        kit / "my_data" / "room_db_backup_2026-12-01.zip"
    )
    later = Phone().chat("a").turn("a", 10, (1000, 0)).turn("a", 20, (1000, 800)).chat("b", 30)
    later.write(kit / "my_notebooks" / "room_db_backup_2026-12-02.zip")
    assert in_both(kit, monkeypatch)[0] == 0.4
    assert json.loads(process(ACB, "gauge", "--json").stdout)["total"] == 2


@pytest.mark.slow
def test_a_kit_with_only_notebooks_has_one_home(kit, monkeypatch):
    (kit / "my_data").rmdir()
    put_table(kit / "my_notebooks" / "usage.csv")
    monkeypatch.chdir(kit / "my_notebooks")
    assert acb.Settings(min_count=7).save() == kit / "acb.toml"
    assert in_both(kit, monkeypatch) == (0.4, {"min_count": 7})


@pytest.mark.slow
def test_settings_that_were_saved_beside_the_notebooks_still_count(kit, monkeypatch):
    put_table(kit / "my_data" / "usage.csv")
    shutil.copy(ROOT / "tests/stored/acb-1.toml", kit / "my_notebooks" / "acb.toml")
    stored = read_settings(ROOT / "tests/stored/acb-1.toml").changed()
    assert in_both(kit, monkeypatch)[1] == stored
    (kit / "acb.toml").write_text(
        "window_high = 70000\n[prices.other]\ninput = 1", encoding="utf-8"
    )
    merged = stored | {"window_high": 70_000, "prices": stored["prices"] | {"other": {"input": 1}}}
    assert in_both(kit, monkeypatch)[1] == merged
    read_settings().reset("window_high", "lang").save()
    assert in_both(kit, monkeypatch)[1] == {
        name: merged[name] for name in merged.keys() - {"window_high", "lang"}
    }


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["my_data", "my_notebooks"])
def test_dumps_prompts_bodies_and_our_outputs_are_no_history(kit, monkeypatch, sample, folder):
    monkeypatch.chdir(kit / folder)
    shutil.copy(SAMPLE_SCREENS / "shop.xml", ".")
    (kit / folder / "prompt.md").write_text("It is 09:30.", encoding="utf-8")
    write_json(
        kit / folder / "1.json", {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
    )
    acb.save_figure(acb.plot_conversation(sample), "conversation")
    acb.write_skills(".")
    assert own_data() is None and acb.load(usage_only=True).simulated


@pytest.mark.parametrize(
    ("file", "message"), [("my_notebooks/logs.tar.xz", "logs.tar.xz"), ("my_data/x.csv", "my_data")]
)
def test_an_upload_that_cannot_be_read_is_an_error_and_never_the_sample(
    kit, monkeypatch, file, message
):
    monkeypatch.chdir(kit)
    (kit / file).write_text("day,weather\n1,fine\n", encoding="utf-8")
    with pytest.raises(acb.InputError, match=message):
        acb.load()


@pytest.mark.parametrize("name", ["usage.csv", "usage.jsonl", "usage.xls"])
def test_an_unknown_table_beside_the_notebooks_is_named_before_the_sample_is_shown(
    kit, monkeypatch, capsys, name
):
    monkeypatch.chdir(kit)
    (kit / "my_notebooks" / name).write_text("会话,输入,命中\n1,900,0\n", encoding="utf-8")
    assert acb.load(usage_only=True).simulated and name in capsys.readouterr().out
    assert name in str(no_data())


def test_a_saved_date_range_that_leaves_nothing_is_named_and_can_be_overridden(kit, monkeypatch):
    monkeypatch.chdir(kit)
    put_table(kit / "my_data" / "usage.csv")
    (kit / "acb.toml").write_text("since = 2030-01-01", encoding="utf-8")
    with pytest.raises(acb.InputError, match=r"acb.toml has since = 2030-01-01.*since=None"):
        acb.load()
    assert len(acb.load(since=None).requests) == 2
    with pytest.raises(acb.InputError, match="^No requests in those dates[^=]*$"):
        acb.load(since="2031-01-01")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_make_demo_reads_an_upload_and_ends_by_naming_the_page(tmp_path):
    kit = checkout(tmp_path / "kit")
    put_table(kit / "my_notebooks" / "usage.csv")
    done = process(
        "make", "--old-file=.venv/core", "--no-print-directory", "demo", cwd=kit, env=environment()
    )
    assert "40.0%" in done.stdout and "report/report.html" in done.stdout.splitlines()[-1], (
        done.stderr
    )
