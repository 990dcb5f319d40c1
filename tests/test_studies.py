"""A study keeps people apart, names whom it lacks, and writes files that are safe to share."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

import acb
from acb.cli import many
from acb.studies import study


def table(path, cached=4000):
    """One chat of two requests. Everyone's has the same id and times."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "conversation_id,time,model,prompt_tokens,cached_tokens,output_tokens\n"
        "1,2026-05-01T09:00:00Z,deepseek-chat,4000,0,10\n"
        f"1,2026-05-01T09:00:10Z,deepseek-chat,5000,{cached},10\n"
    )
    return path


@pytest.fixture
def folder(tmp_path):
    table(tmp_path / "people" / "first-person.csv")
    table(tmp_path / "people" / "second-person" / "usage.csv", cached=1000)
    return tmp_path / "people"


@pytest.mark.slow
def test_each_child_of_a_folder_is_diagnosed_alone(folder):
    (folder / ".DS_Store").write_text("x")
    rows = study(folder).requests
    assert rows.account.tolist() == ["first-person"] * 2 + ["second-person"] * 2
    assert rows.lost_tokens.fillna(0).tolist() == [0, 0, 0, 3000]
    assert rows.index.is_unique


def test_a_dict_and_a_list_take_paths_and_accounts(folder):
    file = folder / "first-person.csv"
    account = acb.load(file)
    assert list(study({"x": account, 2: [file]})) == ["x", "2"]
    assert list(study([file, account])) == ["first-person", "account-2"]
    assert study([account], currency="CNY").settings.currency == "CNY"


def test_namesakes_stay_apart(tmp_path):
    files = [table(tmp_path / place / "usage.csv") for place in "ab"]
    assert list(study(files)) == list(map(str, files))


def test_an_agents_own_folder_is_one_person(tmp_path):
    home = tmp_path / ".claude"
    table(home / "projects" / "usage.csv")
    (home / "todos").mkdir()
    assert list(study(home)) == [".claude"]


def test_an_account_that_cannot_be_read_is_named(folder):
    (folder / "third.zip").write_bytes(b"")
    with pytest.warns(UserWarning, match="Not in the study: third. third.zip is empty"):
        people = study(folder)
    assert len(people) == 2
    assert list(people.unread) == ["third"]
    assert "third.zip is empty" in repr(people)


def test_what_is_no_study_is_refused(folder):
    file = folder / "first-person.csv"
    account = acb.load(file)
    refused = {
        "at least one account": [],
        "not a DataFrame": account.requests,
        "given twice": [file, str(file)],
        "nowhere does not exist": folder / "nowhere",
        "different currencies": [account, account.tweak(currency="CNY")],
    }
    for message, histories in refused.items():
        with pytest.raises(acb.InputError, match=message):
            study(histories)


def command(*words):
    result = CliRunner().invoke(many.study, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


@pytest.mark.slow
def test_the_files_hold_no_name_and_the_screen_has_the_key(folder, tmp_path):
    (folder / "third-person.zip").write_bytes(b"")
    out = tmp_path / "out"
    printed = command(folder, "--out", out)
    assert printed.startswith("2 accounts and 4 requests")
    assert "account-2 = second-person" in printed
    assert "Not in the study: third-person" in printed
    by_account = pd.read_csv(out / "by_account.csv").set_index(["finding", "account"])
    assert by_account.value["first_request"].to_dict() == {"account-1": 0, "account-2": 0}
    assert (out / "first_request.png").exists()
    assert [file.name for file in out.iterdir() if b"-person" in file.read_bytes()] == []


@pytest.mark.slow
def test_only_its_own_unchanged_files_are_replaced(folder, tmp_path):
    out = tmp_path / "out"
    command(folder, "--out", out, "--titles")
    assert "first-person" in (out / "by_account.csv").read_text()
    (out / "findings.csv").write_text("my notes")
    (out / "first_request.png").write_text("my picture")
    written = json.loads(command(folder, "--out", out, "--json"))["files"]
    assert (out / "findings.csv").read_text() == "my notes"
    assert (out / "first_request.png").read_text() == "my picture"
    assert {str(out / "findings-2.csv"), str(out / "first_request-2.png")} <= set(written)
    assert [file.name for file in out.iterdir() if b"-person" in file.read_bytes()] == []
