"""The reminder of the plugin for Operit."""

import json

import pytest

import acb
from acb.packing import toolpkg
from acb.skills import Thresholds, width
from tests.helpers import run
from tests.skills.operit_app import App, prompt

LONG = "Long chat (80k tokens). Ask for a hand-off, or send again."
COLD = "Cache likely cold (50k tokens). Start a new chat, or send again."
NOTE = "/plugins/agent_cache_boost/c1.json"
DAY = 24 * 60


@pytest.fixture
def app():
    return App(toolpkg(Thresholds()))


def test_a_long_chat_is_held_once_for_each_crossing(app):
    assert app.turn(74_999).submit() is None
    assert app.turn(75_000).submit() == LONG.replace("80", "75")
    assert app.submit() is None
    app.restart()
    assert app.turn(90_000).submit() is None
    app.hook("estimate", prompt(9000))  # a summary
    assert app.submit() is None
    assert app.turn(80_000).submit() == LONG
    assert app.submit(chatId="another") is None


def test_the_size_is_that_after_the_turns_tools_and_after_a_summary(app):
    assert app.turn(5000, then=80_000).submit() == LONG
    assert app.turn(80_000, then=5000).wait(DAY).submit() is None


@pytest.mark.parametrize(
    ("model", "minutes"),
    [
        ("deepseek-chat", 720),
        ("Pro/deepseek-ai/DeepSeek-V3", 720),
        ("claude-sonnet-4-5", 5),
        ("kimi-k2", 5),
        ("gpt-5", 30),
        ("glm-4.6", 60),
    ],
)
def test_each_models_cache_lasts_its_time(app, model, minutes):
    assert app.turn(50_000, model=model).wait(minutes).submit() is None
    assert app.wait(1).submit() == COLD
    assert app.submit() is None
    assert app.turn(50_000, model=model).wait(minutes + 1).submit() == COLD


def test_claudes_hour_switch_counts_for_its_own_models(app):
    app.phone["configs"] = [
        {"modelList": ["claude-opus-4-5", "gpt-5"], "enableClaude1hPromptCache": True},
        {"modelList": ["claude-sonnet-4-5"], "enableClaude1hPromptCache": False},
    ]
    assert app.turn(50_000, model="claude-opus-4-5").wait(60).submit() is None
    assert app.wait(1).submit() == COLD
    assert app.turn(50_000, model="claude-sonnet-4-5").wait(6).submit() == COLD
    assert app.turn(50_000, model="gpt-5").wait(31).submit() == COLD


def test_the_pause_starts_when_the_turn_ends_and_no_estimate_shortens_it(app):
    app.turn(40_000, then=50_000, model="claude-sonnet-4-5", minutes=20)
    assert app.wait(4).submit() is None
    app.wait(2).hook("estimate", prompt(50_000))
    assert app.submit() == COLD


def test_turns_that_it_did_not_see_keep_the_cache_warm(app):
    app.turn(50_000).wait(DAY)
    app.phone["messages"].append({"timestamp": app.phone["now"], "modelName": "deepseek-chat"})
    assert app.submit() is None


def test_no_cold_cache_in_a_small_chat_or_on_a_local_model(app):
    assert app.turn(44_999).wait(DAY).submit() is None
    assert app.phone["files"] == {}
    assert app.turn(50_000, provider="MNN/mine").wait(DAY).submit() is None
    assert app.turn(45_000).wait(DAY).submit() == COLD.replace("50", "45")


def test_sending_again_passes_whatever_happens_between(app):
    assert app.turn(80_000).submit() == LONG
    app.restart()
    app.wait(DAY).hook("estimate", prompt(79_000))
    assert app.submit(text="another") is None


def test_a_chat_that_is_long_and_cold_is_held_once(app):
    assert app.turn(80_000).wait(DAY).submit() == COLD.replace("50", "80")
    assert app.submit() is None
    assert app.turn(81_000).submit() is None


def test_of_two_taps_at_once_only_one_is_held(app):
    app.turn(80_000).restart()
    tap = "hooks.input({eventName: 'submit_requested', eventPayload: {chatId: 'c1'}})"
    assert app.run(f"Promise.all([{tap}, {tap}])").count(None) == 1


def test_only_a_tap_on_send_is_held(app):
    app.turn(80_000).phone["called"].clear()
    for event in "input_changed", "submitted":
        assert app.hook("input", {"chatId": "c1", "text": "a"}, event) is None
    for draft in {"submitSource": "queue"}, {"isProcessing": True}, {"chatId": None}:
        assert app.submit(**draft) is None
    assert app.phone["called"] == []
    assert app.submit() == LONG


def test_side_calls_are_not_the_chat(app):
    app.turn(80_000)
    app.hook("send", prompt(10, functionType="SUMMARY"))
    app.hook("send", prompt(10, metadata={"isSubTask": True}))
    assert app.submit() == LONG


@pytest.mark.parametrize("lang", ["zh", "zh-CN", "en", "pt-BR"])
def test_the_line_is_in_the_apps_language_and_fits_a_toast(app, lang):
    app.phone["lang"] = lang
    lines = [app.turn(123_456).submit(), app.turn(123_456).wait(DAY).submit()]
    for line in lines:
        assert ("12.3 万 token" if "zh" in lang else "123k tokens") in line
        assert width(line) <= 66
    assert len(set(lines)) == 2


def test_it_counts_as_the_app_does_and_stores_no_text():
    app = App(toolpkg(acb.Settings(guard_tokens=1)))
    history = [
        {"kind": "SYSTEM", "content": "你好世界"},  # 6
        {"kind": "ASSISTANT", "content": "<think>a\nthought</think>SECRETXY<thinking>cut"},  # 2
        {"kind": "TOOL_RESULT", "content": "<think>x</think>"},  # 4
        {"kind": "USER", "content": "SECRET好的"},  # 4
    ]
    # {"type":"function","function":{"name":"a","description":"bc","parameters":
    # {"type":"object","properties":{},"required":[]}}} is 74 + 49 characters, or 30 tokens.
    tools = [{"name": "a", "description": "bc", "details": "", "parametersStructured": []}]
    for typed, tokens in ("SECRET好的", 46), ("", 46), ("12345678", 48):
        given = prompt(0, preparedHistory=history, availableTools=tools, processedInput=typed)
        app.hook("send", given)
        assert list(app.phone["files"]) == [NOTE]
        assert json.loads(app.phone["files"][NOTE]) == {
            "tokens": tokens,
            "usedAt": app.phone["now"],
            "held": False,
            "toldLong": False,
        }


def test_a_chats_id_stays_one_name(app):
    app.hook("send", prompt(80_000, chatId="../a/b"))
    assert list(app.phone["files"]) == ["/plugins/agent_cache_boost/..%2Fa%2Fb.json"]


@pytest.mark.parametrize("tool", ["exists", "read", "write", "messages", "configs"])
def test_on_a_fault_the_message_goes(app, tool):
    app.turn(50_000, model="claude-sonnet-4-5").wait(10).restart()
    app.phone["broken"] = [tool]
    assert app.submit() is None
    assert app.phone["logged"] == ["Agent Cache Boost stood aside: Error"]
    assert app.turn(50_000).submit() is None


@pytest.mark.parametrize("payload", [None, {}, {"chatId": "c1", "preparedHistory": [None]}])
def test_a_payload_of_another_shape_changes_nothing(app, payload):
    assert app.hook("send", payload) is None
    assert app.hook("input", payload, "submit_requested") is None


@pytest.mark.parametrize("content", ["", '{"tokens": 9', "null", '{"tokens": "many"}'])
def test_a_damaged_note_is_written_anew(app, content):
    app.phone["files"][NOTE] = content
    assert app.submit() is None
    assert app.turn(80_000).submit() == LONG


@pytest.mark.parametrize(
    ("settings", "cold", "long"),
    [
        ("window_mid = 30000\nwindow_high = 50000", 30_000, 50_000),
        ("guard_tokens = 9000\nhandoff_window = 20000", 9000, 20_000),
        ("guard_tokens = 100000\nhandoff_window = 200000", 100_000, 200_000),
    ],
)
def test_acb_skills_packs_the_users_sizes(tmp_path, settings, cold, long):
    (tmp_path / "my.toml").write_text(settings, encoding="utf-8")
    said = run("skills", "--out", tmp_path, "--settings", tmp_path / "my.toml")
    assert "Packages > Plugins" in said and f"{cold:,}" in said and f"{long:,}" in said
    app = App((tmp_path / "agent_cache_boost.toolpkg").read_bytes())
    assert app.turn(cold - 1).wait(DAY).submit() is None
    assert "cold" in app.turn(cold).wait(DAY).submit()
    assert app.turn(long - 1).submit() is None
    assert "Long" in app.turn(long).submit()


def test_a_chat_that_wavers_around_the_size_is_held_once(app):
    assert app.turn(80_000).submit() == LONG
    assert app.turn(70_000).wait(DAY).submit() == COLD.replace("50", "70")
    app.turn(60_000).restart()
    assert app.turn(81_000).submit() is None
    assert app.turn(59_999).turn(80_000).submit() == LONG
