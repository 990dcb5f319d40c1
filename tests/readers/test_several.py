"""Several histories, zips and links, and all else that people keep in a folder."""

import json
import os
import random
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import zstandard

import acb
from acb.agents.head import Head
from acb.present.text.notes import file_notes
from acb.readers import find_histories
from acb.readers.finding.recognising import may_be_history
from tests.helpers import Phone, T, process, run_json, write_json, write_lines
from tests.readers.logs import Session, Thread, column, usage

TABLE = (
    "conversation_id,time,prompt_tokens,cached_tokens\ns,2026-12-01 00:30,100,0\ns,2026-12-01 "
    "00:31,200,100\n"
)


def claude(folder):
    return Session().user(0).answer(5, usage(0, 9000)).write(folder / "projects" / "p")


def codex(folder):
    return Thread("s").turn(60).count(65, 5000).write(folder / "sessions")


def dsh(name, *prompts):
    events = [
        {
            "type": "assistant/message",
            "seq": seq,
            "time": T + seq,
            "data": {"usage": {"inputTokens": prompt}},
        }
        for seq, prompt in enumerate(prompts)
    ]
    return [{"type": "session", "id": name, "createdAt": T, "cwd": "/srv/shop"}, *events]


def table(path, text=TABLE):
    path.write_text(text, encoding="utf-8")
    return path


def reasons(account):
    return {
        Path(path).name: why.removeprefix("passed.")
        for path, why in account.files[["path", "passed_over"]].values
    }


def test_a_list_and_a_folder_give_one_account_and_equal_ids_stay_apart(tmp_path):
    paths = [claude(tmp_path), codex(tmp_path / "other"), table(tmp_path / "usage.csv")]
    account = acb.load(tmp_path)
    assert (account.source, column(account, "source")) == (
        "several",
        ["claude_code", "codex", "table", "table"],
    )
    assert (column(account, "previous_seq"), column(account, "project")[:2]) == (
        [None, None, None, 2],
        ["shop"] * 2,
    )
    assert list(account.conversations.requests) == [1, 1, 2]
    assert repr(account).startswith(
        "Claude Code + Codex + Usage table (measured): 3 conversations, 4 requests"
    )
    listed = acb.load(path=paths[::-1])
    pd.testing.assert_frame_equal(
        listed.requests.drop(columns="history"), account.requests.drop(columns="history")
    )
    assert (column(listed, "history"), column(account, "history")) == (
        list(map(str, [*paths, paths[2]])),
        [None] * 4,
    )


def test_a_table_that_overlaps_another_adds_only_its_new_rows(tmp_path):
    table(tmp_path / "a.csv"), table(tmp_path / "copy.csv")
    table(tmp_path / "later.csv", TABLE.replace("00:30,100,0", "00:32,300,200"))
    account = acb.load(tmp_path)
    assert (column(account, "prompt_tokens"), column(account, "previous_seq")) == (
        [100, 200, 300],
        [None, 0, 1],
    )
    assert reasons(account) == {"a.csv": "", "copy.csv": "duplicate", "later.csv": ""}


@pytest.mark.slow
def test_the_newest_backup_is_read_and_a_second_path_adds_only_another_phone(tmp_path):
    phone = Phone().chat("a").turn("a", 10, (1000, 0))
    old = phone.write(tmp_path / "room_db_backup_2026-12-01.zip")
    new = phone.turn("a", 20, (1500, 960)).write(tmp_path / "room_db_backup_2026-12-02 (1).zip")
    assert (
        reasons(acb.load(tmp_path))
        == reasons(acb.load([old, new]))
        == {old.name: "older", new.name: ""}
    )
    other = Phone().chat("a").turn("a", 99, (70, 0)).write(tmp_path / "other.bin")
    assert list(acb.load([old, new, other]).conversations.requests) == [2, 1]
    (tmp_path / "room_db_backup_2026-12-03.zip").write_bytes(new.read_bytes()[:200])
    account = acb.load(tmp_path)
    assert (account.path, reasons(account)["room_db_backup_2026-12-03.zip"]) == (new, "unreadable")


@pytest.fixture
def scratch(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert list(folder.iterdir()) == []


def test_a_zip_of_logs_loads_from_a_folder_too(tmp_path, scratch):
    claude(tmp_path / "logs"), codex(tmp_path / "logs")
    packed = Path(shutil.make_archive(str(tmp_path / "data" / "日志"), "zip", tmp_path, "logs"))
    for place in packed, packed.parent:
        account = acb.load(place)
        assert column(account, "prompt_tokens") == [9000, 5000]
        assert account.files.path[0] == str(packed / "logs/projects/p/s.jsonl")
    assert find_histories(packed.parent) == [packed]


@pytest.mark.slow
def test_a_zip_writes_nothing_outside_its_folder_and_has_limits(tmp_path, scratch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../..\\s.jsonl", claude(tmp_path).read_bytes())
    assert column(acb.load(tmp_path / "a.zip"), "prompt_tokens") == [9000]
    with zipfile.ZipFile(tmp_path / "b.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("s.jsonl", bytes(65 << 20))
    with pytest.raises(acb.InputError, match="past the limits for a zip"):
        acb.load(tmp_path / "b.zip")


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_links_are_followed_once(tmp_path):
    claude(tmp_path / "real")
    (tmp_path / "data").mkdir()
    for name, target in {
        "one": "real",
        "two": "real",
        "loop": "data",
        "gone.jsonl": "nothing",
    }.items():
        (tmp_path / "data" / name).symlink_to(tmp_path / target)
    assert reasons(acb.load(tmp_path / "data")) == {"gone.jsonl": "unreadable", "s.jsonl": ""}


def clutter(folder):
    (folder / "screen.xml").write_text("<hierarchy/>", encoding="utf-8")
    (folder / "prompt.txt").write_text("model,time,prompt_tokens", encoding="utf-8")
    (folder / "acb.toml").write_text("format = 1", encoding="utf-8")
    write_json(folder / "00.ipynb", {"cells": []})
    write_json(
        folder / "body.json",
        {"conversation": "c", "prompt": {}, "messages": [{"sender": "x", "usage": 1}]},
    )
    write_json(folder / "check.json", {"prompt_tokens": 5, "cached_tokens": 1})
    account = acb.load(table(folder / "made.csv"))
    account.requests.to_csv(folder / "made.csv")
    acb.write_skills(folder / "skill_zips")


def test_other_files_are_no_history_and_stop_nothing(tmp_path):
    clutter(tmp_path)
    assert find_histories(tmp_path) == find_histories(tmp_path / "absent") == []
    with pytest.raises(acb.InputError, match="made.csv looks like one of acb's own exports"):
        acb.load(tmp_path)
    log = claude(tmp_path)
    account = acb.load(tmp_path)
    assert (find_histories(tmp_path), account.path, len(account.requests)) == ([log], log, 1)
    assert file_notes(account, private=False) == [
        "Claude Code: read 1 file.",
        "Passed over 4 files that are not a history.",
    ]
    assert (
        file_notes(account.tweak(lang="zh"), private=True)[0]
        == "Claude Code：读取了 1 个文件（s.jsonl）。"
    )


def test_nothing_but_the_logs_is_opened_in_an_agents_home(tmp_path):
    claude(tmp_path)
    write_json(tmp_path / "settings.json", {})
    write_lines(tmp_path / "plugins" / "sample.jsonl", dsh("x", 5))
    assert reasons(acb.load(tmp_path)) == {"s.jsonl": ""}


def test_one_bad_file_blocks_no_other(tmp_path):
    log = claude(tmp_path)
    log.write_bytes(bytes(200) + log.read_bytes())
    write_lines(tmp_path / "good.jsonl", dsh("good", 700))
    write_lines(tmp_path / "bad.jsonl", dsh("bad", "many"))
    table(tmp_path / "bad.csv", TABLE.replace("200", "many"))
    account = acb.load(tmp_path)
    assert sorted(column(account, "prompt_tokens")) == [700, 9000]
    assert [name for name, why in reasons(account).items() if why == "unreadable"] == ["bad.csv"]
    assert account.skipped == {"unreadable_lines": 1}  # the one record of bad.jsonl
    assert not any("bad" in note for note in file_notes(account, private=False))
    assert any("many" in note for note in file_notes(account, private=True))


def test_a_cut_packed_log_is_damaged(tmp_path):
    lines = write_lines(tmp_path / "plain", dsh("a", 10, 20)).read_bytes().splitlines(keepends=True)
    whole, path = b"".join(map(zstandard.compress, lines)), tmp_path / "session.v4.jsonl.zstd"
    for content, prompts, damaged in (whole, [10, 20], None), (whole[:-5], [10], 1):
        path.write_bytes(content)
        account = acb.load(path)
        assert (column(account, "prompt_tokens"), account.skipped.get("damaged_files")) == (
            prompts,
            damaged,
        )
    assert list(account.files.problem) == [
        "session.v4.jsonl.zstd is cut off or damaged. Copy it again."
    ]


@pytest.mark.parametrize(
    "saved", [lambda lines: lines, lambda lines: lines[0]], ids=["array", "indented"]
)
def test_a_reformatted_log_is_told_so(tmp_path, saved):
    for lines in (
        Session().user(0).answer(1, usage(0, 9)).lines,
        Thread("t").turn(0).count(1, 9).lines,
        dsh("d", 9),
    ):
        (tmp_path / "log.jsonl").write_text(json.dumps(saved(lines), indent=2), encoding="utf-8")
        with pytest.raises(acb.InputError, match="one JSON object on each line"):
            acb.load(tmp_path / "log.jsonl")


@pytest.mark.slow
@pytest.mark.parametrize(
    "stray", [{"sender": "bot"}, {"type": "assistant"}, {"parentUuid": "a"}, {"resolved": True}]
)
def test_a_stray_key_does_not_hide_a_usage_table(tmp_path, stray):
    row = stray | {
        "conversation_id": "a",
        "time": T,
        "usage": {"prompt_tokens": 60, "cached_tokens": 0},
    }
    assert (
        acb.load(write_json(tmp_path / "usage.jsonl", row)).source
        == acb.load(tmp_path).source
        == "table"
    )


def test_a_word_in_a_title_does_not_hide_a_usage_table(tmp_path):
    assert (
        acb.load(table(tmp_path / "a.csv", "DNS record type, by chat id\n" + TABLE)).source
        == "table"
    )


@pytest.mark.slow
def test_only_the_reader_that_is_needed_is_imported(tmp_path):
    claude(tmp_path)
    script = (
        "import sys, acb.readers as r; r.find_histories(sys.argv[1]); print('pandas' in "
        "sys.modules)"
    )
    script += "; r.load(sys.argv[1]); print(*sys.modules)"
    early, modules = process(sys.executable, "-c", script, tmp_path).stdout.splitlines()
    assert early == "False" and "acb.readers.claude_code" in modules
    assert not {"acb.readers.codex", "acb.readers.operit", "acb.readers.table"} & set(
        modules.split()
    )


def random_logs(chance):
    """Three agents' logs, each with a child that repeats it. Returns them and the prompt tokens
    paid for."""
    sizes = [chance.randrange(1000, 90_000) for _ in range(3 * chance.randint(2, 5))]
    session, thread = Session("s"), Thread("t")
    for step, (one, other) in enumerate(zip(sizes[0::3], sizes[1::3], strict=True)):
        session.user(10 * step).answer(10 * step + 1, usage(0, one))
        thread.turn(10 * step).count(10 * step + 2, other)
    resumed, fork = Session("r"), Thread("f", 100, forked_from_id="t")
    resumed.lines = [line | {"sessionId": "r"} for line in session.lines]
    fork.lines, fork.total = fork.lines + thread.lines[1:], thread.total
    resumed.user(200).answer(201, usage(0, 1)), fork.turn(200).count(202, 20)
    logs = [
        session.lines,
        resumed.lines,
        thread.lines,
        fork.lines,
        dsh("d", *sizes[2::3]),
        dsh("e", 300),
    ]
    return logs, sum(sizes) + 321


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_file_names_and_copies_change_nothing(tmp_path, seed):
    chance = random.Random(seed)
    logs, paid = random_logs(chance)
    copies = [lines[: chance.randint(2, len(lines))] for lines in logs] + chance.sample(logs, 3)
    accounts = []
    for folder, written in (tmp_path / "clean", logs), (tmp_path / "mixed", logs + copies):
        for lines in written:
            write_lines(
                folder / chance.choice("abc") / f"{chance.getrandbits(40):x} (1).jsonl", lines
            )
        accounts.append(acb.load(folder))
    assert accounts[0].requests.prompt_tokens.sum() == paid
    for name in "requests", "conversations", "messages":
        pd.testing.assert_frame_equal(*(getattr(account, name) for account in accounts))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems take no such name")
def test_a_name_in_gbk_is_shown_as_it_was_typed(tmp_path):
    name = os.fsdecode("用量.csv".encode("gbk"))
    table(tmp_path / name), table(tmp_path / f"2{name}", TABLE.replace("200", "many"))
    account = acb.load([tmp_path / name, tmp_path / f"2{name}"])
    assert sorted(Path(path).name for path in account.files.path) == ["2用量.csv", "用量.csv"]
    assert "2用量.csv" in account.files.problem[0] and set(account.requests.history) == {
        str(tmp_path / "用量.csv")
    }
    assert run_json("check", tmp_path, "--details")["prompt_tokens"] == 300


@pytest.mark.parametrize("encoding", ["gbk", "utf-8"])
def test_a_zip_that_does_not_say_how_its_names_are_encoded(tmp_path, encoding):
    stored = "用量".encode(encoding)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("x" * len(stored) + ".csv", TABLE)
    (tmp_path / "a.zip").write_bytes(
        (tmp_path / "a.zip").read_bytes().replace(b"x" * len(stored), stored)
    )
    assert reasons(acb.load(tmp_path / "a.zip")) == {"用量.csv": ""}


def test_claude_codes_side_calls_are_unpacked_with_its_logs():
    assert may_be_history(Path("s/subagents/model-calls/calls.jsonl.record")) and may_be_history(
        Path("agent-a.meta.json")
    )


def test_only_an_agents_own_place_spares_a_look_inside(tmp_path, monkeypatch):
    name, opened, start = "00000000-0000-4000-8000-000000000001", [], Head.start.func
    Session().user(0).answer(5, usage(0, 9000)).write(tmp_path / "projects" / "p", name)
    table = write_lines(
        tmp_path / "projects" / f"{name}.jsonl",
        [{"session_id": "t", "time": T, "prompt_tokens": 100}],
    )
    monkeypatch.setattr(
        Head, "start", property(lambda head: opened.append(head.path) or start(head))
    )
    requests = acb.load(tmp_path).requests
    assert dict(zip(requests.source, requests.prompt_tokens, strict=True)) == {
        "claude_code": 9000,
        "table": 100,
    }
    assert set(opened) == {table}
