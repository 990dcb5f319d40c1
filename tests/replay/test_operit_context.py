"""Context Length is advised in Operit's own count, so that the app summarises at the size that was
meant."""

import pytest

import acb
from acb.answer import Answer
from simulator.account import Chat, Conversation, Simulation
from simulator.text import TOPICS
from tests.helpers import Phone

CHINESE, ENGLISH = TOPICS[:2]
ROUND = (
    '<tool name="a"></tool><tool_result name="a">{}</tool_result>'  # 58 characters, and the result
)


def context_length(account, tokens, remedy="summary_at"):
    advice = Answer.of(account).advice["operit"]
    return advice.setting(remedy).keys(tokens, advice.in_use._replace(largest_prompt=tokens))[
        "context"
    ]


def test_each_prompt_gets_the_apps_count(tmp_path):
    phone = Phone().chat("a", currentWindowSize=3000 + 150 + 10 + 300)
    # Nothing, then 100, then 30
    content = f"<think>{'想' * 999}</think>{ROUND.format('x' * 342)}{'好' * 20}"
    phone.turn("a", 10, (2000, 0), (2900, 1984), asked="问" * 10, content=content)
    phone.turn("a", 20, (3000, 2880), asked="q" * 40).say("a", "summary", 20.006, "总" * 100)
    phone.turn("a", 30, (2100, 1984), asked="q" * 40, content="答" * 200)
    assert phone.load(tmp_path).requests.app_tokens.tolist() == [3015, 3115, 3155, 3160]


def test_stored_text_beyond_the_apps_count_was_not_sent(tmp_path):
    phone = (
        Phone()
        .chat("a", currentWindowSize=1000 + 5000)
        .turn("a", 10, (2000, 0), asked="", content="x" * 32_000)
    )
    phone.turn("a", 20, (6000, 1984), asked="", content="x" * 8000)
    assert phone.load(tmp_path).requests.app_tokens.tolist() == [
        1000,
        1000 + 4000,
    ]  # half of the 8,000 stored


def chinese_chat(folder):
    phone = Phone().chat(
        "a", currentWindowSize=4500 * 41
    )  # each turn adds 2,000 tokens, which the app counts as 4,500
    for turn in range(40):
        phone.turn(
            "a", 10 + 10 * turn, (2000 * (turn + 1), 2000 * turn), asked="", content="字" * 3000
        )
    return phone.load(folder)


@pytest.mark.slow
def test_a_chinese_chat_needs_a_larger_context_length(tmp_path):
    account = chinese_chat(tmp_path)
    # 60,000 * 2.25 / 0.7 / 1,024 = 188.3
    assert (
        context_length(account, 60_000) == context_length(account, 60_000, "summary_every") == 189
    )
    advice = Answer.of(account).advice["operit"]
    for by_hand in "handoff_at", "summary_before_pause", "handoff_before_pause":
        assert advice.setting(by_hand).keys(60_000, advice.in_use) == {"counted": 135_000}


def lived(folder, topic, chat, length, chats=1):
    world = Simulation(seed=1, context_length=length)
    for _ in range(chats):
        Conversation(world, chat, *topic).play()
    return acb.load(world.backup.write(folder / f"{length}.zip"))


def summarised_at(account):
    """The median window at a summary. The call that writes it starts with 600 tokens, where the
    chat has 5,900."""
    calls = account.requests.query("purpose == 'summary'")
    assert len(calls) >= 2
    return calls.prompt_tokens.median() - 600 + 5900


@pytest.mark.parametrize(
    ("topic", "chat", "today"),
    [
        (CHINESE, Chat(200, tool_rounds=(0,), reply_tokens=800, think_share=0), 400),
        (CHINESE, Chat(200, tool_rounds=(0,), reply_tokens=800, think_share=0), 64),
        (CHINESE, Chat(50, step_tokens=2500), 200),
        (ENGLISH, Chat(130, tool_rounds=(0,), reply_tokens=500, think_share=0.8), 64),
        (ENGLISH, Chat(6, tool_rounds=(30,), think_share=0.5), 128),
    ],
    ids=["chinese", "chinese_raised", "mixed", "thinking", "long_turns"],
)
@pytest.mark.slow
def test_the_app_then_summarises_at_the_size_that_was_meant(tmp_path, topic, chat, today):
    before = lived(tmp_path, topic, chat, today)
    for meant in 30_000, 60_000:
        after = lived(tmp_path, topic, chat, context_length(before, meant))
        assert summarised_at(after) == pytest.approx(meant, rel=0.15)


@pytest.mark.slow
def test_so_it_does_with_the_value_in_the_plan(tmp_path):
    chat = Chat(80, tool_rounds=(0,), reply_tokens=2000, think_share=0)
    before = lived(tmp_path, CHINESE, chat, 400, chats=2)
    step = acb.plan(before).set_index("action").loc["summary_at"]
    advised = context_length(before, step.value)
    assert f"Context Length to {advised} " in step.setting
    assert summarised_at(lived(tmp_path, CHINESE, chat, advised, chats=2)) == pytest.approx(
        step.value, rel=0.15
    )


def test_a_hand_off_is_priced_in_the_providers_tokens(tmp_path):
    prices = {"deepseek-flash": {"input": 1, "cached": 0.1, "output": 2}}
    history = chinese_chat(tmp_path).tweak(prices=prices, score_watch=1, score_suggest=1)
    (row,) = acb.handoff_payback(history).itertuples()
    # The app's 184,500 are 82,000. The new chat keeps the prefix of 2,000, the note, and what it
    # reads again.
    shorter_by = 82_000 - 2000 - history.settings.handoff_tokens - row.reread_tokens
    assert row.saving_per_turn == pytest.approx(shorter_by * 0.1 / 1e6)
