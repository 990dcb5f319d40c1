"""cache_check quotes the line from the app's log, on the screen and nowhere else."""

import zipfile

import pytest

from acb.answer import Answer
from acb.prefix import operit_log
from acb.present.export import cache_check
from acb.present.text.broken_line import broken_line
from acb.present.text.terminal import as_text
from acb_gauge import phone
from tests.helpers import Phone
from tests.prefix.app_log import body, card, clock_chat, clock_history, pieces, said, write


@pytest.fixture
def log(tmp_path, monkeypatch):
    """Where the app keeps it, on a phone whose folders are in `tmp_path`."""
    monkeypatch.setattr(phone, "APPS", tmp_path / "data")
    monkeypatch.setattr(operit_log, "DOWNLOADS", tmp_path / "Download")
    return tmp_path / "data/com.ai.assistance.operit/files/logs/operit.log"


@pytest.fixture
def shown(tmp_path):
    def shown(history=None, **options):
        account = (history or clock_history(Phone())).load(tmp_path)
        return as_text(broken_line(Answer.of(account), **options), 1000)

    return shown


@pytest.mark.parametrize("named", [True, False])
def test_the_line_with_its_chat_and_card_by_id_or_by_time(log, shown, named):
    write(log, clock_chat(named=named))
    text = shown()
    assert "chat “晚饭做什么” (2 of 2 requests" in text and "card “小厨”" in text
    assert "- Before: 现在是 09:02。\n- After: 现在是 09:04。\n" in text
    assert "Character Card Editor" in text and "For a fresh one" in text


def test_a_chat_that_the_backup_lacks_goes_by_its_first_words(log, shown):
    write(log, clock_chat("newer", "旅伴"))
    text = shown()
    assert "starts with “汤的第 1 步？”" in text and "旅伴" in text and "晚饭" not in text
    assert "shows no line" in shown(one_chat=True)


def test_two_chats_at_the_same_times_are_not_guessed_between(log, shown):
    write(log, clock_chat(named=False))
    text = shown(clock_history(clock_history(Phone()), "other", "别的", "别人", at=9))
    assert "starts with" in text and "this chat's card" in text


def test_without_a_log_it_says_how_to_save_one_and_then_reads_that(log, shown, tmp_path):
    assert "Log Viewer > Save logs to file" in shown()
    write(tmp_path / "Download/operit/operit_log_20261201_090500.txt", clock_chat())
    assert "After: 现在是 09:04。" in shown()


def test_a_log_from_after_the_fix_or_a_restart_shows_no_line(log, shown):
    write(log, *(pieces(60 * n, body(card(), said(n))) for n in (1, 2)))
    assert "Requests compared: 1.\nThe log starts anew" in shown()
    log.write_bytes(b"")
    assert "Requests compared: 0." in shown()


def test_a_clock_at_the_very_top_passes_for_no_caching_and_is_found(log, shown):
    write(log, clock_chat())
    assert "After: 现在是 09:04。" in shown(clock_history(Phone(), read=0))


def test_a_healthy_history_quotes_nothing(log, shown):
    write(log, clock_chat())
    healthy = Phone().chat("soup")
    for n in range(5):
        healthy.turn("soup", 120 * n, (20_480 + 1024 * n, 19_456 + 1024 * n if n else 0))
    assert shown(healthy) == ""


@pytest.mark.slow
def test_the_line_reaches_no_file(log, tmp_path):
    write(log, clock_chat())
    backup = clock_history(Phone()).write(tmp_path / "room_db_backup_2026-12-01.zip")
    out = tmp_path / "out"
    asked = {"place": str(backup), "out": str(out), "lang": "zh"}
    private = "现在是", "09:04。", "小厨", "晚饭", "汤的第"
    for text in cache_check.reply(99, **asked), cache_check.reply(99, conversation="晚饭", **asked):
        assert all(word in text for word in private[:4]), text
    assert "现在是" not in cache_check.reply(99, share=True, **asked)
    files = {file.name: file.read_bytes() for file in out.iterdir()}
    assert {"report.html", "issue.md", "cache_check.png", "acb_numbers.zip"} <= set(files)
    with zipfile.ZipFile(out / "acb_numbers.zip") as numbers:
        stored = b"".join([*files.values(), *map(numbers.read, numbers.namelist())])
    escaped = [word.encode("unicode_escape") for word in private]
    assert [word for word in (*map(str.encode, private), *escaped) if word in stored] == []
    # A picture cannot be searched, but it is the same without the log.
    log.unlink()
    cache_check.reply(99, **asked)
    assert (out / "cache_check.png").read_bytes() == files["cache_check.png"]
