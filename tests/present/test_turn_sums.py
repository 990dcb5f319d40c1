"""A row that is a turn's sum counts as the requests that it holds, wherever requests are
counted."""

import pytest

import acb
from acb.answer import Answer
from acb.present.text.money import conversation_reason, cost_sentence
from tests.helpers import Phone, account, chat, run_json

ROUND = '<tool name="a"></tool><tool_result name="a">x</tool_result>'


@pytest.fixture
def before_ledger(tmp_path):
    """Three turns, of 1, 3 and 5 requests. The last is on a model with no price."""
    phone = Phone().chat("a").turn("a", 10, (1000, 0), ledger=False)
    phone.turn("a", 20, (8000, 4992), ledger=False, content=2 * ROUND + "done")
    phone.chat("b").turn(
        "b", 40, (20_000, 9984), ledger=False, content=4 * ROUND + "done", model="own"
    )
    return phone.load(tmp_path)


@pytest.mark.slow
def test_every_count_is_of_requests(before_ledger):
    found = run_json("check", before_ledger.path)
    assert found["requests"] == found["causes"]["unknown"]["requests"] == 9
    assert {name: model["requests"] for name, model in found["models"].items()} == {
        "deepseek-flash": 4,
        "own": 5,
    }
    assert {chat["number"]: chat["requests"] for chat in found["costliest"]} == {1: 4, 2: 5}
    assert acb.breakdown(before_ledger, "day").requests.tolist() == [9]
    assert acb.compare({"a": before_ledger, "b": before_ledger}).requests.tolist() == [9, 9]


def test_so_is_every_sentence(before_ledger):
    assert "2 conversations, 9 requests" in repr(before_ledger)
    answer = Answer.of(before_ledger)
    assert answer.costliest.mean_prompt[1] == 9000 / 4
    assert conversation_reason(answer, 1).startswith("4 requests of 2,200 tokens")
    assert answer.coverage.unpriced_requests == 5
    assert "leaves out 5 unpriced requests" in cost_sentence(answer)


def test_a_sum_that_does_not_say_how_many_makes_the_count_a_floor():
    history = account(chat((1000, 0), (9000, 5000), grain="turn", calls=[None, 3]))
    assert "at least 4 requests" in repr(history)
    assert "至少 4 条请求" in repr(history.tweak(lang="zh"))
