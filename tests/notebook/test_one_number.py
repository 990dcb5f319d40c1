"""One thing has one number wherever it is shown, and two things have two names."""

import pandas as pd
import pytest

import acb
from acb.answer import Answer
from acb.present.text.money import conversation_reason
from tests.helpers import Phone, account, chat, growing
from tests.notebook.running import run_notebook


def upload(*chats):
    pd.concat(chats).to_csv("mine.csv", index=False)


def test_the_chats_rate_and_the_whole_historys_are_told_apart():
    """The chat reads 1,000 of 4,000 tokens. Its title sends 1,000 more."""
    upload(chat((1000, 0), (3000, 1000), (1000, 0), purpose=["chat", "chat", "title"]))
    start = run_notebook("00").text
    assert "a hit rate of 20.0%" in start
    assert "| Requests in the chat itself | Hit rate of the chat itself |" in start
    assert " | 2 | 25.0% | " in start
    said = run_notebook("02", until="outside").text
    assert "chats themselves hit 25.0%. With the 1 call outside" in said
    assert "whole history hits 20.0%" in said


def test_subagents_and_side_calls_are_not_the_chats_own():
    main = growing(3, subagent=False, session_id="s")
    helper = growing(2, name="b", start=5, subagent=True, session_id="s")
    title = chat((500, 0), start=1, purpose="title", subagent=False, session_id="s")
    said = conversation_reason(Answer.of(account(main, helper, title)), 1)
    assert said.startswith("6 requests (3 in the chat itself) of")
    assert conversation_reason(Answer.of(account(main)), 1).startswith("3 requests of")


def short_case(*edits):
    return run_notebook("02", edits=edits, until="This row/")


def test_the_short_conversation_is_short_and_whole():
    upload(growing(40))
    assert "it needs a whole short conversation" in short_case().text

    # Six requests are nearer to four than one is, but are not short.
    upload(growing(6), chat((500, 0), name="b", start=100))
    assert list(short_case().names["case"].prompt_tokens) == [500]

    upload(growing(9))
    assert len(short_case(("=saved.short_requests", "=10")).names["case"]) == 9


def test_the_start_of_a_resumed_conversation_is_not_the_short_one():
    upload(growing(4), growing(40, name="resumed", start=100))
    assert len(short_case().names["case"]) == 4
    link = "account = nb.account\naccount.requests.loc[4, 'previous_seq'] = 3"
    assert short_case(("account = nb.account", link)).names["case"].empty


def test_a_conversation_cut_by_the_dates_is_not_the_short_one(tmp_path):
    upload(growing(4, start=86_400 // 2, gap=86_400))
    (tmp_path / "acb.toml").write_text("until = 2026-12-02", encoding="utf-8")
    assert short_case().names["case"].empty


def test_a_conversation_that_opens_with_a_summary_is_in_no_figure_on_the_dip():
    pairs = (40_000, 0), (41_000, 40_000), (12_000, 6000), (13_000, 12_000)
    upload(
        chat(*pairs, after_summary=[False, False, True, False]),
        chat((8000, 8000), (9000, 8000), name="b", start=100, after_summary=[True, False]),
    )
    history = acb.load("mine.csv")
    assert history.requests.query("first").after_summary.any()
    assert acb.findings(history, "after_summary").table.value.item() == 0.5
    assert "hits 50.0%" in acb.plot_around_summaries(history).get_title("left")
    assert acb.summary_cost(history)["count"].dip == 1
    drawn = run_notebook("03", until="lined_up =").names["lined_up"].hit_rate.to_dict()
    by_hand = {-1: 40 / 41, 0: 0.5, 1: 12 / 13}
    assert drawn == acb.around_summaries(history).hit_rate.to_dict() == by_hand


def test_a_written_file_is_the_models_output_and_no_result():
    """The call that writes is 2,900 tokens, and the next prompt is 3,000 longer."""
    facts = {"tools": ["", "Write", ""], "tool_sizes": ["", "10", ""]}
    upload(chat((1000, 0), (4000, 1000), (4010, 4000), output_tokens=[2900, 10, 10], **facts))
    said = run_notebook("08", until="The heaviest step").text
    assert "| Write | 3,000 | 2,900 | 100 | 2 | 6,000" in said
    assert "2,900 were the model's own output and 100 tool results" in said
    assert "\nthe model's own output | 5,810 |" in said  # as the figure above it names that layer


@pytest.mark.parametrize(
    ("provider", "resent", "disagrees"),
    [("DEEPSEEK", True, False), ("OPENAI", False, False), ("OPENAI", True, True)],
)
def test_old_thinking_has_one_conclusion(tmp_path, provider, resent, disagrees):
    phone, prompt = Phone().chat("a"), 1000
    for turn, (thought, text) in enumerate(
        zip([3, 9, 1, 7, 2, 8, 4], [5, 1, 6, 6, 2, 3, 9], strict=True)
    ):
        content = f"<think>{'x' * 400 * thought}</think>{'y' * 400 * text}"
        phone.turn("a", 10 * turn + 10, (prompt, 0), content=content, provider=provider)
        prompt += 100 * (text + thought * resent)
    phone.write(tmp_path / "my_notebooks" / "backup.zip")
    said = run_notebook("04", until="thinking_resent").text
    assert ("each request pays for it" in said) == resent
    assert ("is not sent old thinking" in said) != resent
    assert ("goes against the documented rule" in said) == disagrees
