"""`where` on any column of the requests, and `--by effort`."""

import pytest

import acb
from acb.answer.sharing import shared
from acb.present.text.notes import narrowed_sentence
from acb.words import plain
from tests.helpers import account, chat, growing, run, table_file


def chats():
    return (
        chat((1000, 0), (2000, 1000), (3000, 0), effort=["low", "low", "high"]),
        chat((4000, 0), name="secret-id", start=100),
    )


def said(history, private=False):
    return plain(narrowed_sentence(shared(history, titles=private), private))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wanted", "prompts"),
    [
        ({"effort": "low"}, [1000, 2000]),
        ({"effort": ["high", None]}, [3000, 4000]),
        ({"first": False, "effort": "low"}, [2000]),
        ({"step": range(1, 3)}, [2000, 3000]),
    ],
)
def test_any_column_narrows(wanted, prompts):
    assert account(*chats()).where(**wanted).requests.prompt_tokens.tolist() == prompts


def test_a_request_is_still_compared_with_one_that_is_left_out():
    assert acb.misses(account(*chats()).where(effort="high")).lost_tokens.tolist() == [2000]


def test_a_wrong_column_or_value_is_named():
    with pytest.raises(acb.InputError, match=r"cannot narrow by efort\. It takes: .*effort"):
        account(*chats()).where(efort="low")
    with pytest.raises(acb.InputError, match="effort = max. The commonest here: low, high"):
        account(*chats()).where(effort="max")


def test_the_answer_says_how_it_was_narrowed():
    history = account(*chats())
    assert said(history.where(effort=["low", None])) == "(only: effort = low, (not logged))"
    twice = history.where(effort="low").where(effort=["low", "high"])
    assert said(twice) == "(only: effort = low)"


@pytest.mark.slow
@pytest.mark.parametrize("column", ["conversation_id", "stated_detail", "secret_client"])
def test_what_is_shared_names_no_private_column_or_value(column):
    history = account(*chats())
    history.requests[column] = history.requests.conversation_id
    narrowed = history.where(**{column: "secret-id"})
    assert said(narrowed) == "(only: chosen requests)"
    assert said(narrowed, private=True) == f"(only: {column} = secret-id)"
    # A figure asks for English again where no font has Chinese.
    assert shared(narrowed).tweak(lang="en").requests.prompt_tokens.tolist() == [4000]


@pytest.mark.slow
def test_a_step_gives_no_command_that_would_replay_other_requests():
    history = account(
        *(growing(150, step=3000, name=name, effort=name) for name in ("low", "high"))
    )
    assert acb.plan(history).whatif[0]
    narrowed = history.where(effort="low")
    best = acb.plan(narrowed).iloc[0]
    assert best.whatif == []
    call = next(line for line in acb.whatif(narrowed).text.splitlines() if "acb.whatif(" in line)
    again = eval(call.strip(), {"acb": acb, "account": narrowed})
    assert again.saving == pytest.approx(best.saving)


@pytest.mark.slow
def test_the_bill_by_effort(tmp_path):
    table = acb.breakdown(account(*chats()), "effort").set_index("name")
    # $1 a million tokens, and a tenth of that from the cache.
    expected = {"": 0.004, "high": 0.003, "low": 0.0021}
    assert table.cost.to_dict() == pytest.approx(expected)
    assert "By effort" in run("check", table_file(tmp_path, *chats()), "--by", "effort")
