from dataclasses import replace

import pytest

import acb
from tests.helpers import ROUND, Phone, account, chat, write_json


def tool(name, tokens):
    """A call, and a result of `tokens` tokens, tags included."""
    result = f'<tool_result name="{name}"></tool_result>'
    return f'<tool name="{name}"></tool>' + result.replace(
        "><", ">" + "x" * (round(3.8 * tokens) - len(result)) + "<"
    )


@pytest.fixture
def history(tmp_path):
    """Each request adds 10 tokens of output and 990 of results, whatever their text would
    suggest."""
    content = (
        tool("read_file", 2000)
        + tool("pack:list_files", 100)
        + tool("write_file", 20)
        + tool("read_file", 50)
        + "done"
    )
    phone = (
        Phone()
        .chat("a")
        .turn("a", 10, *((5000 + 1000 * n, 0) for n in range(5)), asked="q" * 380, content=content)
    )
    phone.turn("a", 30, (10_000, 0)).say("a", "summary", 30.006, "s" * 380).turn("a", 50, (5100, 0))
    return phone.load(tmp_path).tweak(prices={"deepseek-flash": ROUND})


def test_a_result_counts_for_each_request_that_carries_it(history):
    table = acb.tool_costs(history)
    assert table.carried_tokens.to_dict() == {
        "read_file": 990 * 7,
        "pack:list_files": 990 * 4,
        "write_file": 990 * 3,
    }
    assert table.loc["read_file"].tolist() == pytest.approx(
        [2, 2 * 990, 990 * 7, 990 * 7 / 1e6]
    )  # nothing is cached


def test_the_parts_add_up_to_each_reported_prompt(history):
    parts = acb.prompt_parts(history)
    assert list(parts.sum(axis=1)) == pytest.approx(list(history.requests.prompt_tokens), abs=3)
    assert set(parts.prefix) == {5000}
    assert list(parts.tool_result) == [0, 990, 1980, 2970, 3960, 3960, 0]
    assert list(parts.summary) == [0, 0, 0, 0, 0, 0, 100]


@pytest.mark.slow
def test_all_give_one_size_for_the_same_results(sample):
    history = sample.where(conversation=1)
    in_context = acb.context_costs(history).query("kind == 'tool'").tokens.sum()
    assert acb.tool_costs(history).carried_tokens.sum() == in_context > 0
    assert acb.prompt_parts(history).tool_result.sum() == pytest.approx(in_context, rel=1e-4)
    dumps = acb.ui_dumps(sample)  # every result of this tool is a dump
    for column in "result_tokens", "carried_tokens", "cost":
        assert dumps[column].sum() == pytest.approx(
            acb.tool_costs(sample)[column][dumps.index].sum(), rel=1e-4
        )


def test_a_result_that_a_summary_removed_is_not_charged(tmp_path):
    phone = (
        Phone()
        .chat("a")
        .turn("a", 10, (5000, 0), content=tool("read_file", 40_000))
        .say("a", "summary", 10.006)
    )
    history = phone.turn("a", 30, *((5200 + n, 5000) for n in range(10))).load(tmp_path)
    assert acb.tool_costs(history).loc["read_file"].dropna().to_dict() == {
        "calls": 1,
        "result_tokens": 40_000,
    }


def test_no_part_shrinks_while_the_prompt_grows(tmp_path):
    """The results are estimated at twice their real size, which is no reason to squeeze the
    summary."""
    phone = (
        Phone().chat("a").turn("a", 10, (5000, 0), asked="").say("a", "summary", 10.006, "s" * 3800)
    )
    phone.turn(
        "a",
        30,
        (6000, 0),
        (7000, 0),
        (8000, 0),
        asked="",
        content=tool("read_file", 2000) * 2 + "done",
    )
    parts = acb.prompt_parts(phone.load(tmp_path)).loc[2:]
    assert set(parts.summary) == {1000} and (parts.diff().iloc[1:] >= 0).all(axis=None)


@pytest.mark.slow
def test_a_summary_whose_text_is_not_stored_leaves_the_prefix_as_it_was(history):
    history.parts.loc[history.parts.kind == "summary", "tokens"] = 0
    assert acb.prompt_parts(history).loc[7, ["prefix", "summary"]].tolist() == [5000, 100]


def test_a_turns_sum_gives_only_its_mean_prompt():
    parts = acb.prompt_parts(account(chat((9000, 0), (12_000, 8000), grain="turn", calls=3)))
    assert parts.dropna(axis=1).to_dict("list") == {"other": [3000, 4000]}


@pytest.mark.slow
def test_turn_sums_give_a_results_estimated_size_and_no_cost(tmp_path):
    phone = (
        Phone()
        .chat("a")
        .turn("a", 10, (5000, 0), (8000, 0), ledger=False, content=tool("read_file", 2000) + "done")
    )
    assert acb.tool_costs(phone.load(tmp_path)).loc["read_file"].dropna().to_dict() == {
        "calls": 1,
        "result_tokens": 2000,
    }


def test_withheld_thinking_is_missing(sample):
    withheld = replace(sample, conversations=sample.conversations.assign(think_share=float("nan")))
    assert acb.think_by_position(withheld).empty and acb.think_shares(withheld).empty
    assert (
        acb.think_blocks(withheld).empty and acb.largest_messages(withheld).think_chars.isna().all()
    )
    assert acb.prompt_parts(withheld).thinking.isna().all()
    assert acb.findings(withheld, "think_early").table.value.isna().all()


def test_turn_sums_do_not_show_whether_a_summary_came_too_early(tmp_path):
    phone = (
        Phone()
        .chat("a")
        .turn("a", 10, (5000, 0), (6000, 0), ledger=False)
        .say("a", "summary", 10.006)
    )
    attempts = acb.compactions(phone.turn("a", 30, (5200, 0), ledger=False).load(tmp_path))
    assert len(attempts) == 1 and attempts[["too_early", "paid_back"]].isna().all(axis=None)


def test_the_slow_start_follows_the_settings(history):
    assert acb.slow_start(history).mean_looks.tolist() == [2]
    assert acb.slow_start(history.tweak(look_tools=["read_*"])).mean_looks.tolist() == [1]
    assert acb.slow_start(history.tweak(write_tools=["nothing"])).empty


@pytest.mark.slow
def test_tools_never_called(data):
    table = acb.unused_tools(acb.load(data / "dsh-v4"))
    assert "edit" in table.index and not {"glob", "read", "write"} & set(table.index)
    assert set(table.steps) == {26}  # the mock served 26 conversation requests
    assert (
        "terminal"
        not in acb.unused_tools_in(data / "request-bodies" / "deepseek-append-only").index
    )


def test_tools_never_called_in_request_bodies(tmp_path):
    tools = [{"type": "function", "function": {"name": name}} for name in ("used", "idle")]
    for number in 1, 2:
        write_json(
            tmp_path / f"{number}.json", {"tools": tools, "messages": [{"tool_calls": tools[:1]}]}
        )
    assert acb.unused_tools_in(tmp_path).to_dict("index") == {
        "idle": {"tokens_per_step": 13, "steps": 2, "total_tokens": 26}
    }
