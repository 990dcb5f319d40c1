"""Operit2's backups, and Kong's. The tables are cut down to the columns that are read."""

import json
import re
import shutil
import sqlite3
import zipfile
from contextlib import closing
from datetime import datetime

import pytest

import acb
from acb.agents import AGENTS
from acb.present.export.cache_check import reply
from acb_gauge import cli
from tests.helpers import Phone, T, run, run_json

ANSWER = """provider, modelName, inputTokens DEFAULT 0, cachedInputTokens DEFAULT 0,
    outputTokens DEFAULT 0, sentAt DEFAULT 0, waitDurationMs DEFAULT 0,
    outputDurationMs DEFAULT 0"""
TABLES = f"""
CREATE TABLE chats (id, title, createdAt, currentWindowSize DEFAULT 0, parentChatId);
CREATE TABLE messages (chatId, sender, timestamp, orderIndex DEFAULT 0, {ANSWER});
CREATE TABLE message_variants (chatId, messageTimestamp, variantIndex, {ANSWER});
CREATE TABLE message_parts (chatId, messageTimestamp, variantIndex, sequence, kind, content,
    toolName, attributesJson);
CREATE TABLE usage_request_records (createdAtMs, provider, modelName, functionType, source, chatId,
    inputTokens, cachedInputTokens, outputTokens);
CREATE TABLE token_usage_records (occurredAtMs, configId, totalInputTokens, cachedInputTokens);
"""
DAILY = "operit-chats-main-2026-12-02-1796180400000.sqlite"  # 03:00 UTC
EARLIER = "operit-chats-main-2026-12-01-1796094000000.sqlite"
TEXT = (("markdown", "hello", None, {}),)


class App:
    """Times are seconds after START. A request takes a second, and is recorded at its end."""

    def __init__(self, provider="DEEPSEEK", model="deepseek-flash"):
        self.database = sqlite3.connect(":memory:")
        self.database.executescript(TABLES)
        self.route = {"provider": provider, "modelName": model}

    def add(self, table, **row):
        marks = ", ".join("?" * len(row))
        query = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})"
        self.database.execute(query, list(row.values()))

    def chat(self, name):
        self.add("chats", id=name, title=f"秘密 {name}", createdAt=T)
        return self

    def parts(self, chat, timestamp, parts, variant=0):
        for sequence, (kind, content, tool, attributes) in reversed(list(enumerate(parts))):
            self.database.execute(
                "INSERT INTO message_parts VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (chat, timestamp, variant, sequence, kind, content, tool, json.dumps(attributes)),
            )

    def say(self, chat, sender, at, parts=TEXT, **columns):
        timestamp = T + round(1000 * at)
        self.add(
            "messages", chatId=chat, sender=sender, timestamp=timestamp, **self.route, **columns
        )
        self.parts(chat, timestamp, parts)

    def record(self, chat, at, prompt, cached, source="CHAT_RESPONSE", function="CHAT"):
        time = T + 1000 * at
        self.database.execute(
            "INSERT INTO usage_request_records VALUES (?, ?, ?, ?, ?, ?, ?, ?, 10)",
            (time, *self.route.values(), function, source, chat, prompt, cached),
        )
        self.database.execute(
            "INSERT INTO token_usage_records VALUES (?, '', ?, ?)", (time, prompt, cached)
        )
        return self

    def turn(self, chat, at, *requests, parts=TEXT, recorded=True):
        totals = Phone().totals(at, requests)
        self.say(chat, "user", at - 0.04, **totals)
        self.say(chat, "ai", at + 0.005, parts, **totals)
        for step, counts in enumerate(requests if recorded else (), 1):
            source = "CHAT_RESPONSE" if step == 1 else "TOOL_RESULT_RESPONSE"
            self.record(chat, at + step, *counts, source)
        return self

    def write(self, path):
        path.parent.mkdir(exist_ok=True)
        self.database.commit()
        with closing(sqlite3.connect(path)) as file:
            self.database.backup(file)
        return path

    def load(self, folder, **options):
        return acb.load(self.write(folder / DAILY), **options)


def totals(path):
    rows = acb.load(path).requests
    return len(rows), rows.prompt_tokens.sum(), rows.cached_tokens.sum()


@pytest.fixture
def app():
    parts = [
        ("thinking", "hmm", None, {}),
        ("tool_call", "", "read_file", {"path": "a.txt"}),
        ("tool_result", "no such file", "read_file", {"status": "error"}),
        ("markdown", "It is gone.", None, {}),
    ]
    app = App().chat("a").turn("a", 0, (6400, 0), (7680, 6400), parts=parts)
    app.record(None, 3, 640, 0, "TITLE_GENERATION", "TITLE_GENERATION")
    return app.turn("a", 20, (8960, 7680))


TOTALS = 4, 23_680, 14_080


def test_requests_messages_and_parts(app, tmp_path):
    app.record("a", 30, 100, 0, function="GREP").record(
        None, 31, 200, 0, "MEMORY_ANALYSIS", "MEMORY"
    )
    account = app.load(tmp_path, text=True)
    rows = account.requests
    assert (account.source, account.snapshot) == ("operit2", datetime.fromtimestamp(1796180400))
    assert rows.prompt_tokens.tolist() == [6400, 7680, 640, 8960, 100, 200]
    assert rows.purpose.tolist() == ["chat", "chat", "title", "chat", "other", "other"]
    assert rows.tools[1] == "read_file" and rows.for_conversation[4] == "a"
    assert account.conversations[["title", "turns", "messages"]].values.tolist() == [
        ["秘密 a", 2, 4]
    ]
    assert account.tool_calls[["tool", "failed", "step"]].values.tolist() == [
        ["read_file", True, 1]
    ]
    assert account.parts.kind.tolist()[:5] == [
        "user",
        "thinking",
        "tool_call",
        "tool_result",
        "reply",
    ]
    assert account.token_usage_records.empty


def test_a_deleted_chat_keeps_its_requests(app, tmp_path):
    app.record("gone", 40, 3200, 0).record("gone", 41, 3840, 3200, "TOOL_RESULT_RESPONSE")
    rows = acb.misses(app.record("gone", 50, 4480, 3840).load(tmp_path))
    rows = rows[rows.conversation_id == "gone"]
    assert rows.cause.tolist() == ["cold_start", "none", "none"] and rows.turn_id.nunique() == 2


def test_a_regeneration_goes_back(app, tmp_path):
    sums = Phone().totals(40, [(8960, 8960)])
    app.add(
        "message_variants",
        chatId="a",
        messageTimestamp=T + 20_005,
        variantIndex=1,
        **app.route,
        **sums,
    )
    app.parts("a", T + 20_005, TEXT, variant=1)
    rows = app.record("a", 41, 8960, 8960).load(tmp_path).requests
    assert (len(rows), rows.events.iloc[-1]) == (5, "rollback")


@pytest.mark.parametrize("named", [None, "a"])
@pytest.mark.parametrize("stored", [True, False])
def test_the_turn_after_a_summary_is_the_one_that_shrinks(tmp_path, named, stored):
    app = App().chat("a").chat("b")
    for at, prompt, cached in (
        (0, 32_000, 0),
        (60, 38_400, 32_000),
        (120, 9600, 6400),
        (180, 12_800, 9600),
    ):
        (app.turn("a", at, (prompt, cached)) if stored else app.record("a", at + 1, prompt, cached))
    if stored:
        app.say("a", "summary", 0.5)  # whose place would suggest the last turn
    app.record("b", 69, 6400, 0).record(named, 70, 33_000, 0, "SUMMARY_GENERATION", "SUMMARY")
    account = app.record("b", 71, 7040, 6400).load(tmp_path)
    rows = account.requests
    assert rows.prompt_tokens[rows.after_summary].tolist() == [9600]
    assert rows.for_conversation[rows.purpose == "summary"].tolist() == ["a"]
    assert account.compactions.step.tolist() == [2]


@pytest.mark.parametrize(
    ("stored", "prompts"),
    [
        ([(6400, 0), (600, 6400), (500, 7000)], [6400, 7000, 7500]),
        ([(6400, 0), (7000, 6400), (7500, 7000)], [6400, 7000, 7500]),
        # Only the system prompt is cached, and the rest outgrows it.
        ([(3100, 0), (900, 3000), (4000, 3000), (5000, 3000)], [3100, 3900, 7000, 8000]),
        # The app is updated.
        ([(6400, 0), (600, 6400), (7500, 7000), (8000, 7500)], [6400, 7000, 7500, 8000]),
    ],
)
def test_some_builds_leave_the_cached_part_out_of_the_input(tmp_path, stored, prompts):
    app = App("ANTHROPIC", "claude-sonnet-4-5").chat("a")
    for number, counts in enumerate(stored):
        app.turn("a", 20 * number, counts)
    assert app.load(tmp_path).requests.prompt_tokens.tolist() == prompts


@pytest.mark.parametrize(
    ("reads", "guessed"), [((0, 3001, 3502), True), ((0, 2944, 3456), False), ((0, 0, 0), False)]
)
def test_the_apps_own_guesses_are_marked(tmp_path, reads, guessed):
    app = App("OPENAI_GENERIC", "some-model").chat("a")
    for number, counts in enumerate(zip((3001, 3502, 4003), reads, strict=True)):
        app.turn("a", 20 * number, counts)
    assert app.load(tmp_path).requests.estimated.tolist() == [guessed] * 3


def test_daily_backups_count_once_for_each_identity(app, tmp_path):
    folder = tmp_path / "backups"
    App().chat("a").turn("a", 0, (6400, 0)).write(folder / EARLIER)
    newest = app.write(folder / DAILY)
    assert totals(folder) == totals(shutil.make_archive(tmp_path / "all", "zip", folder)) == TOTALS
    renamed = shutil.copy(newest, tmp_path / "mine.db")
    assert totals(renamed) == totals([folder, renamed]) == TOTALS
    App().chat("z").turn("z", 0, (320, 0)).write(folder / DAILY.replace("main", "work"))
    assert totals(folder) == (5, 24_000, 14_080)
    newest.write_bytes(newest.read_bytes()[:5000])
    account = acb.load(folder)
    assert account.requests.prompt_tokens.sum() == 6720
    assert account.files.passed_over.tolist().count("passed.unreadable") == 1


@pytest.mark.parametrize("name", ["operit-snapshot-20261202-030000.opsnapshot", "renamed.zip"])
def test_a_snapshot(app, tmp_path, name):
    (folder := tmp_path / "saved").mkdir()
    with zipfile.ZipFile(folder / name, "w") as archive:
        archive.write(app.write(tmp_path / DAILY), "payload/runtime/data/database/operit2.sqlite")
    assert totals(folder / name) == totals(folder) == TOTALS


def test_turns_imported_from_operit_count_once_beside_its_backup(app, tmp_path):
    app.chat("old").turn("old", -500, (1280, 0), (1920, 1280), recorded=False)
    assert totals(app.write(tmp_path / DAILY)) == (5, 26_880, 15_360)
    old = Phone().chat("old", -600).turn("old", -500, (1280, 0), (1920, 1280))
    old.write(tmp_path / "room_db_backup_2026-12-01.zip")
    assert totals(tmp_path) == (6, 26_880, 15_360)


def test_a_file_that_is_no_database_says_so(tmp_path):
    (tmp_path / DAILY).write_text("<html>Sign in</html>", encoding="utf-8")
    with pytest.raises(acb.InputError, match="is no SQLite database"):
        acb.load(tmp_path / DAILY)


def test_odd_rows_are_counted(app, tmp_path):
    app.record("a", 30, "many", 0).record("a", 31, None, 0)
    app.database.execute("UPDATE message_parts SET attributesJson = '{'")
    account = app.load(tmp_path)
    assert (len(account.requests), account.skipped["unreadable_lines"]) == (4, 2)


def test_the_commands_give_its_own_menus(tmp_path, capsys):
    app = App().chat("a")
    for number in range(30):
        app.turn("a", 20 * number, (12_800 + 640 * number, 1280 if number else 0))
    folder = app.write(tmp_path / "backups" / DAILY).parent
    assert run_json("check", folder)["verdict"] == "fixable"
    said = [
        run("check", folder),
        run("why", folder),
        reply(200, str(folder), str(tmp_path / "out")),
    ]
    for text in (" ".join(text.split()) for text in said):
        assert "Characters & Memory > Character cards" in text and "Context and Summary" not in text
    assert "(a backup, " in said[2]
    assert "would save" in run("whatif", folder, "--stable-prefix")
    shared = acb.share(acb.load(folder), tmp_path / "numbers.zip")
    assert acb.load(shared).source == "operit2"
    assert cli.run(cli.parser().parse_args(["--zip", str(folder)]))
    assert "Operit2 database, whose chats the gauge does not score" in capsys.readouterr().err


def test_the_summary_step_is_in_its_own_words(tmp_path):
    app = App("ANTHROPIC", "claude-sonnet-4-5").chat("a")
    for number in range(150):
        prompt = 6400 + 1280 * number
        app.record("a", 20 * number, prompt, prompt - 1280 if number else 0)
    said = " ".join(run("check", app.write(tmp_path / DAILY), "--details").split())
    assert "Settings > Models & AI" in said and "Max context length" in said


def test_no_sentence_of_its_record_has_a_menu_of_operit():
    def menus(source):
        return set(re.findall(r"Settings > (\w+ \S+)", repr(AGENTS[source])))

    assert menus("operit") and menus("operit2") == {"Models &", "Characters &"}
    assert menus("operit").isdisjoint(menus("operit2"))


def test_kongs_subagents_and_stated_purposes(tmp_path, capsys):
    phone = Phone()
    phone.database.executescript(
        "ALTER TABLE chats ADD chatKind; ALTER TABLE token_usage_records ADD requestId;"
        "CREATE TABLE token_request_logs (requestId, functionType)"
    )
    phone.chat("main").chat("helper", 30, parentChatId="main", chatKind="SUBAGENT")
    # By its size, the smaller call beside the first turn would pass for the title.
    phone.turn("main", 1, (6400, 0)).side(2, 300).side(3, 900).side(500, 7000)
    phone.turn("helper", 31, (3200, 0))
    phone.database.executescript(
        "UPDATE token_usage_records SET requestId = totalInputTokens;"
        "INSERT INTO token_request_logs VALUES (6400, 'CHAT'), (300, 'MEMORY'), "
        "(900, 'TITLE_GENERATION'), (7000, 'SUMMARY'), (3200, NULL), (1, 'CHAT')"
    )
    path = phone.write(tmp_path / "room_db_backup_2026-12-01.zip")
    rows = acb.load(path).requests
    assert rows.purpose.tolist() == ["chat", "other", "title", "chat", "summary"]
    assert rows.subagent.tolist() == [False, False, False, True, False]
    assert rows.session_id[3] == rows.for_conversation[2] == "main"
    assert cli.run(cli.parser().parse_args(["--zip", str(path), "--json"])) == 0
    assert [chat["id"] for chat in json.loads(capsys.readouterr().out)["conversations"]] == ["main"]
