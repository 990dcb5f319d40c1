"""issue.md, on histories whose numbers are worked out by hand."""

import html
import re

import pytest

import acb
from acb.answer.defect import Topic, find_defect
from acb.answer.sharing import shared
from acb.present.export.report import ids_of
from acb.present.text.issue import issue_text
from tests.helpers import START, account, claude_code, growing, run, table_file, write_lines

CLAUDE = "claude-sonnet-4-5"
# A token costs $0.00001 to write, and $0.000001 to read.
PRICES = {CLAUDE: {"input": 8, "cached": 1, "cache_write": 10, "output": 0}}


def chat(name, version, day, losses=None, resumes=(), **columns):
    """Ten requests, of 20,000 to 29,000 tokens."""
    events = ["resume" if step in resumes else "" for step in range(10)]
    ids = [f"SECRET-{name}{step}" for step in range(10)]
    usual = {"name": name, "start": day * 86_400, "model": CLAUDE}
    return claude_code(
        growing(10, losses, events=events, request_id=ids, **usual | columns), version
    )


def chats():
    """Three of five resumes lose everything. The user's own change of effort costs more."""
    return [
        chat("a", "2.1.240", 0, resumes=[5]),
        chat("b", "2.1.245", 1, {3: 0, 6: 0}, resumes=[3, 6, 8]),
        chat("c", "2.1.250", 2, {8: 0}, resumes=[8]),
        chat("d", "2.1.250", 3, {5: 0}, start_tokens=150_000, effort=["low"] * 5 + ["high"] * 5),
    ]


def text_of(history, ids=False, **topic):
    answer = shared(history)
    defect = find_defect(answer, Topic(**topic))
    return issue_text(answer, defect, {}, ids_of(history) if ids else None)


@pytest.fixture(scope="module")
def history():
    return account(*chats(), prices=PRICES)


@pytest.mark.slow
def test_it_is_about_the_agents_defect_and_not_the_users_dearer_change(history):
    text = text_of(history)
    assert text.startswith(
        "# Resuming within the cache's lifetime sends the whole history again (2.1.245 to 2.1.250)"
    )
    assert "3 of 5 requests after a resume (60.0%), in 2 conversations" in text
    # 36 requests follow another. Five come after a resume, and one after the change of effort.
    assert "Base rate: 0 of 30 requests after no event (0.0%)" in text
    assert "In 2.1.240, it came in none of 1 such request." in text
    # 22,000 + 25,000 + 27,000 tokens, at $0.000009 extra.
    assert r"74,000 tokens sent again, an estimated \$0.67" in text
    assert "| **9** | 10 s | 28,000 | 0 | 27,000 | 28,000 | 2026-12-03 00:01:20 |" in text
    assert "Expected: it reads about 27,000 tokens" in text and "It read none of the 27,000" in text
    assert "SECRET" not in text and "effort" not in text and len(text.split()) <= 500


@pytest.mark.slow
@pytest.mark.parametrize("topic", [{"cause": "model_switch"}, {"trigger": "effort"}])
def test_the_user_can_pick_a_loss_of_their_own(history, topic):
    text = text_of(history, **topic)
    assert text.startswith("# A change of effort within") and "154,000 tokens sent again" in text
    assert "my own actions or setup" in text


def test_a_topic_that_the_history_lacks_is_refused_and_nothing_is_written(history, tmp_path):
    with pytest.raises(acb.InputError, match="trigger = fork.*The triggers: effort, resume"):
        acb.write_report(history, tmp_path, trigger="fork")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_resume_after_the_cache_expired_is_no_defect():
    times = [START + 10 * step + 7200 * (step >= 3) + 7200 * (step >= 6) for step in range(10)]
    late = chat("a", "2.1.250", 0, {3: 0, 6: 0}, [3, 6], time=times, stated_cause="system_changed")
    history = account(late, prices=PRICES)
    assert text_of(history).startswith("# Prompt-cache summary: no defect to report")


def test_a_version_does_not_pass_for_mended_where_an_expiry_hides_the_defect():
    times = [START + 5 * 86_400 + 10 * step + 600 * (step >= 3) for step in range(10)]
    stated = ["system_changed" if step == 3 else None for step in range(10)]
    late = chat("e", "2.1.251", 5, {3: 0}, [3, 6], time=times, stated_cause=stated)
    text = text_of(account(*chats(), late, prices=PRICES))
    assert "3 of 6 requests after a resume" in text and "74,000 tokens sent again" in text
    assert "In 2.1.251, the log names this change in 1 more request, whose cache had" in text


def test_an_expiry_can_be_picked_and_is_blamed_on_nobody():
    times = [START + 10 * step + 7200 * (step >= 3) for step in range(10)]
    text = text_of(account(chat("a", "2.1.250", 0, {3: 0}, time=times)), cause="expired")
    assert "1 of 1 requests past the cache's lifetime" in text and "need not be a bug" in text
    assert "Base rate: 0 of 8 requests within" in text


def test_an_event_is_not_named_where_as_much_is_lost_without_it():
    rows = chat("a", "2.1.250", 0, {1: 0, 3: 0, 5: 0, 7: 0}, resumes=[1, 2])
    text = text_of(account(rows), trigger="resume")
    assert text.startswith("# The whole history is sent again") and "To reproduce" not in text
    assert "1 of 2 requests after a resume" in text and "Base rate: 3 of 7" in text


def test_a_miss_with_no_cause_is_blamed_on_neither_side():
    rows = growing(40, {10: 0, 30: 5000}, source="codex", version="0.144.2", turn_id="t")
    text = text_of(account(rows))
    assert "no cause in the log (0.144.2)" in text and "2 of 39 requests" in text
    assert "cannot tell whether the agent or the provider" in text


def test_with_no_defect_it_is_a_short_summary():
    text = text_of(account(chats()[3], prices=PRICES))
    assert "no defect of the agent or the provider" in text and "hit rate" in text
    assert "Expected" not in text and len(text.split()) < 250


def test_a_cost_that_is_not_known_is_not_given_as_zero():
    rows = [rows.assign(model="claude-unheard-of", provider="anthropic") for rows in chats()]
    assert "74,000 tokens sent again. Their price is not known." in text_of(account(*rows))


def test_in_chinese(history):
    text = text_of(history.tweak(lang="zh"))
    assert text.startswith("# 缓存有效期内，恢复会话后会重新发送全部历史（2.1.245 至 2.1.250）")


@pytest.mark.slow
@pytest.mark.parametrize("more", [[], ["--titles"]])
def test_request_ids_go_in_the_issue_alone(tmp_path, more):
    out = tmp_path / "out"
    said = run("report", table_file(tmp_path, *chats()), "--out", out, "--request-ids", *more)
    assert "It is about this: Resuming" in said
    text = (out / "issue.md").read_text(encoding="utf-8")
    assert re.findall(r"SECRET-\w+", text) == ["SECRET-c8", "SECRET-c7", "SECRET-b6", "SECRET-b3"]
    assert [file.name for file in out.iterdir() if b"SECRET" in file.read_bytes()] == ["issue.md"]
    assert "`defect.png`, `miss.png`" in text and (out / "defect.png").exists()


@pytest.mark.slow
def test_the_page_alone_holds_the_same_issue_and_its_figure(history, tmp_path):
    acb.write_report(history, tmp_path, page=True)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    copy = html.unescape(re.search(r"<textarea[^>]*>(.*)</textarea>", page, re.S)[1])
    assert (tmp_path / "issue.md").read_text(encoding="utf-8").startswith(copy)
    assert "It is in `report.html`" in copy and '<figure id="defect">' in page


def test_claude_codes_request_id_is_kept(tmp_path):
    message = {"id": "msg_1", "model": CLAUDE, "usage": {"input_tokens": 9, "output_tokens": 1}}
    line = {"type": "assistant", "sessionId": "s", "parentUuid": None, "uuid": "u"}
    line |= {"timestamp": "2026-12-01T00:00:00Z", "requestId": "req_1", "message": message}
    assert list(acb.load(write_lines(tmp_path / "s.jsonl", [line])).requests.request_id) == [
        "req_1"
    ]
