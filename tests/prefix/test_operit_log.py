"""acb diff on Operit's own log."""

import json

import pytest

import acb
from acb.prefix import operit_log
from tests.helpers import run, run_json
from tests.prefix.app_log import (
    PLAIN,
    RULES,
    body,
    card,
    clock_chat,
    entry,
    pieces,
    said,
    turn,
    write,
)


@pytest.fixture
def diff(tmp_path):
    return lambda *entries: acb.diff(write(tmp_path / "operit.log", *entries))


def causes(found):
    return [pair.found.cause for pair in found.pairs]


def steady(turns, topic="汤", at=0):
    return [pieces(at + 60 * n, body(card(), said(n + 1, topic))) for n in range(turns)]


def test_the_command_and_the_function_show_the_line_and_the_card(tmp_path):
    log = write(tmp_path / "operit.log", clock_chat())
    found = acb.diff(log)
    assert (found.cause, found.before, found.after) == (
        "timestamp",
        "现在是 09:02。",
        "现在是 09:04。",
    )
    assert "card “小厨” or its tags: Menu > Settings > Character Card Editor" in found.remedy
    assert run("diff", log) == f"{found}\n"
    assert "“汤的第 1 步？”, 2 of 2 requests" in str(found) and "number of tools" in str(found)
    values = run_json("diff", log)
    assert [pair["after"] for pair in values["pairs"]] == ["现在是 09:02。", "现在是 09:04。"]
    assert values["after"] == found.after and "\x02" not in json.dumps(values, ensure_ascii=False)
    assert "角色卡“小厨”" in run("diff", log, "--lang", "zh")


def test_side_calls_are_not_compared_with_the_chat_or_each_other(diff):
    ask = {"role": "user", "content": "请按照要求总结对话内容"}
    title = body("起一个标题。", said(1), tools=0)
    summaries = [pieces(200 + n, body("写摘要。", [*said(n), ask], tools=0)) for n in (2, 3)]
    first, *later = steady(3)
    found = diff(turn(0, "a", "小厨"), pieces(0, title), first, *later, *summaries)
    assert causes(found) == ["none", "none"] and "3 stand alone" in str(found)


def test_a_chat_without_tools_is_still_told_from_its_title(diff):
    chat = [body(f"你是猫。现在是 09:0{n}。", said(n), tools=0) for n in (1, 2)]
    title = body("起一个标题。", said(1), tools=0)
    assert causes(diff(pieces(0, chat[0]), pieces(1, title), pieces(60, chat[1]))) == ["timestamp"]


def test_two_chats_with_one_greeting_take_turns(diff):
    hello = [{"role": "assistant", "content": "你好！"}]
    entries = []
    for n in 1, 2, 3:
        entries += pieces(60 * n, body(card(), hello + said(n, "面")))
        entries += pieces(60 * n + 20, body(card(f"10:0{n}"), hello + said(n, "饭")))
    found = diff(entries)
    assert causes(found) == ["none", "timestamp"] * 2 and "“饭的第 1 步？”" in str(found)


def test_a_tool_round_keeps_its_chat_when_another_chats_turn_begins(diff):
    result = [{"role": "assistant", "content": "查一下"}, {"role": "tool", "content": "盐"}]
    found = diff(
        turn(0, "a", "小厨"),
        pieces(0, body(card(), said(1))),
        turn(5, "b", "别人"),
        pieces(5, body("你是别人。", said(1))),
        pieces(6, body(card(), said(1) + result, tools=13)),
    )
    assert causes(found) == ["tools_changed"] and "1 stands alone" in str(found)


def test_pieces_are_joined_across_other_entries_and_other_bodies(diff):
    (a1, a2), (b1, b2) = (pieces(0, body(card(f"09:0{n}"), said(n))) for n in (1, 2))
    x1, x2, x3 = pieces(0, body(RULES * 2, said(1, "茶"), tools=0))
    noise = entry(0, "AIService", 'Final output: {\n    "messages": []\n}')
    found = diff([a1, x1, noise, a2, x2, b1, x3, b2])
    assert causes(found) == ["timestamp"] and "holds 3 requests" in str(found)


def test_pieces_that_could_belong_to_either_body_are_not_guessed(diff):
    (a1, a2), (b1, b2) = (pieces(200, body(card(), said(3, topic))) for topic in "汤面")
    found = diff(*steady(2), [a1, b1, b2, a2])
    assert causes(found) == ["none"] and "mixed up in the log: 2 requests" in found.warnings[0]


@pytest.mark.parametrize("lost", [1, 40, 1000])
def test_a_log_that_ends_within_a_body(tmp_path, lost):
    log = write(tmp_path / "operit.log", clock_chat())
    log.write_bytes(log.read_bytes()[: -lost - 1])
    found = acb.diff(log)
    assert found.after == "现在是 09:02。" and "1 request." in found.warnings[0]


@pytest.mark.parametrize("missing", range(3))
def test_a_body_that_lacks_a_piece_is_counted_once(diff, missing):
    three = pieces(200, body(RULES * 2, said(3)))
    del three[missing]
    assert "in the log: 1 request." in diff(*steady(2), three).warnings[0]


def test_a_body_that_is_logged_twice_counts_once(diff):
    qwen = "QwenAIProvider", "Final Qwen-compatible request body: "
    entries = []
    for n in 1, 2:
        entries += pieces(60 * n, body(card(), said(n)), PLAIN)
        entries += pieces(60 * n, body(card(), said(n), enable_thinking=True), qwen)
    assert causes(diff(entries)) == ["none"]


@pytest.mark.parametrize("label", ["请求体JSON: ", "Request body JSON: ", "JSON del cuerpo: "])
def test_gemini_in_any_language(diff, label):
    def sent(n):
        contents = [{"role": one["role"], "parts": [{"text": one["content"]}]} for one in said(n)]
        value = {"systemInstruction": {"parts": [{"text": card(f"09:0{n}")}]}, "contents": contents}
        return pieces(60 * n, value, ("GeminiProvider", label))

    found = diff(sent(1), sent(2))
    assert (found.provider, found.after) == ("google", "现在是 09:02。")


def claude(turns, clock, topic="汤"):
    system = [{"type": "text", "text": card(clock) + RULES * 4}]
    value = {"model": "claude-sonnet-5", "messages": said(turns, topic), "system": system}
    text = json.dumps(value, ensure_ascii=False, indent=4)
    return [entry(60 * turns, "AIService", f"Claude请求体: {text}")]


@pytest.mark.parametrize("longer", range(1, 14, 3))  # the cut falls anywhere, also in an escape
def test_claudes_cut_bodies_show_the_top_of_the_card(diff, longer):
    topic = "汤" * longer
    assert diff(claude(1, "09:01", topic), claude(2, "09:02", topic)).after == "现在是 09:02。"


def test_a_cut_body_is_never_called_unchanged(diff):
    with pytest.raises(acb.InputError, match="no two requests.*so 2 could not be compared"):
        diff(claude(1, "09:00"), claude(2, "09:00"), claude(200, "09:30"))


def test_an_emoji_between_two_pieces_is_no_change(diff):
    sent = [body("🍲" * 2000, said(n), top_p=top_p) for n, top_p in ((1, 0.9), (2, 0.95))]
    first, second = (pieces(60, one) for one in sent)
    assert first[0].endswith("?\n") != second[0].endswith("?\n")
    assert causes(diff(first, second)) == ["none"]


@pytest.mark.parametrize(
    ("system", "advice"),
    [
        ("卡\n{}\n包系统：\n- 包", "out of this chat's card"),
        (
            '卡\n工作区指南：\n<workspace_rule_file name="a">\n{}\n</workspace_rule_file>',
            "rule file",
        ),
        ("卡\n包系统：\n<user_profile>\n{}\n</user_profile>", "User Profile Settings"),
        ("卡\n<user_profile>\n我\n</user_profile>\n{}", "plugins write"),
        ("卡\nAvailable packages:\n- a : {}", "plugins write"),
    ],
)
def test_the_card_is_blamed_only_for_its_own_part(diff, system, advice):
    found = diff(*(pieces(n, body(system.format(f"09:0{n}"), said(n))) for n in (1, 2)))
    assert advice in found.remedy


def test_only_the_end_of_a_large_log_is_read_and_it_says_so(diff, monkeypatch):
    monkeypatch.setattr(operit_log, "LIMIT_MB", 1)
    filler = [entry(300, "Tool", "长" * 4000)] * 220  # 2.5 MB
    found = diff(clock_chat(), filler, *steady(2, "面", at=400))
    assert causes(found) == ["none"] and "first 2 MB were not read" in found.warnings[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_a_log_that_the_app_exported_and_windows_saved(tmp_path, encoding):
    text = "=== Operit 日志 ===\n总条数: 9\n=====\n\n" + "".join(clock_chat())
    file = tmp_path / "operit_log_20261201_090500.txt"
    file.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    found = acb.diff(str(file))
    assert causes(found) == ["timestamp"] * 2 and found.after == "现在是 09:04。"


def test_a_log_without_a_pair_or_a_lone_body_is_refused(diff, tmp_path):
    with pytest.raises(acb.InputError, match="no two requests.*send two messages"):
        diff(*steady(1))
    with pytest.raises(acb.InputError, match="two request bodies, or Operit's log"):
        acb.diff(body("a", said(1), tools=0))
    with pytest.raises(acb.InputError, match="There is no file"):
        acb.diff(tmp_path / "gone.log")


def test_a_folder_gives_its_log(tmp_path):
    write(tmp_path / "operit_log_1.txt", clock_chat())
    assert run_json("diff", tmp_path)["cause"] == "timestamp"


def test_the_log_in_place_of_a_history_points_to_diff(tmp_path):
    with pytest.raises(acb.InputError, match="Run acb diff on it"):
        acb.load(write(tmp_path / "operit_log_1.txt", clock_chat()))
