"""Every paid token once, each ledger row with its turn, and each summary on the request that
carried it."""

import random

import pytest

import acb
from acb.account import READ_ORDER
from acb.answer import Answer
from acb.places import SAMPLE_SCREENS
from acb.present.text.notes import notes
from tests.helpers import Phone, T


def linked(account):
    return [
        (row.conversation_id if row.purpose == "chat" else row.purpose, row.prompt_tokens)
        for row in account.requests.itertuples()
    ]


def carriers(account):
    return list(account.requests.prompt_tokens[account.requests.after_summary])


def test_a_title_call_and_an_intruder_are_not_the_turns(tmp_path):
    phone = (
        Phone()
        .chat("a")
        .side(10.05, 200)
        .turn("a", 10, (5000, 0), (6000, 4992))
        .side(10.6, 5500, 64)
    )
    account = phone.load(tmp_path)
    assert linked(account) == [("title", 200), ("a", 5000), ("other", 5500), ("a", 6000)]
    assert account.requests.for_conversation[0] == "a"


@pytest.mark.parametrize("reported", [True, False])
def test_two_long_turns_that_overlap_are_told_apart(tmp_path, reported):
    def loop(first, step, rounds):
        return [
            (
                first + step * n + n * n,
                (first + step * (n - 1) + (n - 1) ** 2 if n else 0) if reported else None,
            )
            for n in range(rounds)
        ]

    a, b = loop(5000, 997, 40 if reported else 5), loop(7001, 613, 40 if reported else 5)
    account = Phone().chat("a").chat("b").turn("a", 10, *a).turn("b", 10.5, *b).load(tmp_path)
    assert [size for name, size in linked(account) if name == "a"] == [prompt for prompt, _ in a]
    assert account.details["turns_linked_share"] == 1


def test_a_cancelled_turn_keeps_its_rows_and_adds_none(tmp_path):
    account = (
        Phone()
        .chat("a")
        .side(10.05, 200)
        .turn("a", 10, (5000, 0), (6000, 4992), extra=7000)
        .load(tmp_path)
    )
    assert linked(account) == [("title", 200), ("a", 5000), ("a", 6000)]
    assert (account.details["turns_linked_share"], account.details["turns_partly_linked"]) == (0, 1)


@pytest.mark.slow
def test_turns_without_rows_are_estimates_once_the_ledger_has_begun(tmp_path):
    phone = (
        Phone()
        .chat("a")
        .turn("a", 10, (1000, 0), ledger=False)
        .turn("a", 20, (2000, 1000), ledger=False, provider="ZHIPU")
    )
    account = (
        phone.turn("a", 30, (3000, 1984)).turn("a", 40, (4000, 3000), ledger=False).load(tmp_path)
    )
    assert list(account.requests.estimated) == [False, True, False, True]
    result = acb.check(account)
    assert (result.prompt_tokens, result.hit_rate) == (10_000, 1984 / 4000)


def test_a_row_dated_just_before_its_turn_is_not_counted_twice(tmp_path):
    account = (
        Phone().chat("a").side(9.8, 5000).turn("a", 10, (5000, 0), ledger=False).load(tmp_path)
    )
    assert linked(account) == [("a", 5000)]


def test_cancelled_turns_and_on_phone_models_are_in_no_rate(tmp_path):
    phone = Phone().chat("a").side(10.05, 200).turn("a", 10, (900, 0), ledger=False)
    phone.turn("a", 30, (1000, 250)).turn("a", 50, (4000, 3000), ledger=False)
    account = phone.chat("b").turn("b", 70, (1000, 0), provider="MNN", model="qwen").load(tmp_path)
    assert list(account.requests.estimated) == [True, False, False, True, False]
    assert account.requests.cached_tokens.isna().tolist() == [False] * 4 + [True]
    # The gauge links no rows, so it takes the title call for the first turn's own.
    assert account.conversations.hit_rate.fillna(-1).tolist() == [250 / (900 + 1000), -1]


def test_split_replies_and_a_reply_with_no_text_count_once(tmp_path):
    phone = Phone().chat("a").turn("a", 10, (1000, 0), ledger=False)
    route = {"provider": "DEEPSEEK/x", "modelName": "deepseek-flash"}
    phone.say("a", "ai", 11, **phone.totals(10, [(1000, 0)]), **route).say(
        "a", "user", 20, **phone.totals(20, [(1500, 960)]), **route
    )
    assert list(phone.load(tmp_path).requests.prompt_tokens) == [1000, 1500]


def test_a_turns_text_gives_its_number_of_requests(tmp_path):
    call, result = '<tool name="a"></tool>', '<tool_result name="a"></tool_result>'
    content = f'{call}{call}{result}\n{result}x{call}<status type="warning">cut</status>done'
    account = (
        Phone().chat("a").turn("a", 10, (9000, 5000), ledger=False, content=content).load(tmp_path)
    )
    assert list(account.requests.calls) == [3]


def test_an_opening_line_is_no_turn_but_an_old_answer_is(tmp_path):
    phone = Phone().chat("a").say("a", "ai", 1).turn("a", 10, (1000, 0))
    phone.chat("b").say("b", "user", 2).say("b", "ai", 3).turn("b", 20, (2000, 0))
    assert list(phone.load(tmp_path).requests["first"]) == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_copying_a_branch_changes_no_total(tmp_path, seed):
    draw, phone = random.Random(seed), Phone().chat("a")
    for turn in range(6):
        phone.turn(
            "a",
            10 + 60 * turn,
            (1000 * turn + draw.randint(500, 999), 500 * turn),
            ledger=turn >= seed % 6,
            order=2 * turn + 1,
        )
    phone.say("a", "summary", 100, orderIndex=99)
    before = phone.load(tmp_path)
    names = "sender, timestamp, orderIndex, content, provider, modelName, "
    names += "inputTokens, outputTokens, cachedInputTokens, sentAt"
    copy = (
        f"INSERT INTO messages (chatId, {names}) SELECT 'b', {names} FROM messages WHERE "
        "timestamp < ?"
    )
    phone.chat("b", 900, parentChatId="a").database.execute(
        copy, (T + draw.randint(11, 400) * 1000,)
    )
    after = phone.load(tmp_path)
    assert after.requests.equals(before.requests)
    assert (len(after.compactions), after.parts.tokens.sum()) == (1, before.parts.tokens.sum())


@pytest.mark.slow
def test_a_branch_goes_on_from_where_it_was_cut(tmp_path):
    phone = Phone().chat("a").turn("a", 10, (5000, 0)).turn("a", 20, (30_000, 4992))
    phone.chat("b", 30, parentChatId="a").turn("b", 10, (5000, 0), ledger=False).turn(
        "b", 40, (9000, 4992)
    )
    last = acb.misses(phone.load(tmp_path)).iloc[-1]
    assert (last.conversation_id, last["first"], last.cause, last.new_tokens) == (
        "b",
        False,
        "none",
        4008,
    )
    assert (last.events, last.previous_seq) == ("fork", 0)


def four_turns(summary_order=None, inserted_after=None, orders=(0, 0, 0, 0)):
    """A summary that is dated between the first and second turns."""
    phone = Phone().chat("a")
    for number, (prompt, order) in enumerate(
        zip((40_000, 41_000, 9000, 9500), orders, strict=True)
    ):
        phone.turn("a", 100 * number + 10, (prompt, 0), order=order)
        if number == inserted_after:
            phone.say("a", "summary", 60, orderIndex=summary_order)
    return phone


@pytest.mark.slow
@pytest.mark.parametrize(
    ("phone", "prompt", "trigger"),
    [
        (lambda: four_turns(5, 1, (1, 3, 6, 8)), 9000, "auto"),  # written behind the second turn
        (lambda: four_turns(7, 2, (1, 3, 5, 8)), 9500, "auto"),  # slow: behind the third
        (lambda: four_turns(0, 1), 9000, "auto"),  # older builds: every orderIndex is 0
        (lambda: four_turns(0, 0), 9000, "auto"),  # imported: in timestamp order
        (
            lambda: four_turns().say("a", "summary", 110.006),
            9000,
            "manual",
        ),  # at the end of the chat
    ],
)
def test_the_request_that_carries_a_summary(tmp_path, phone, prompt, trigger):
    account = phone().load(tmp_path)
    assert (carriers(account), list(account.compactions.trigger)) == ([prompt], [trigger])


def test_a_summary_that_no_request_carried_yet(tmp_path):
    assert carriers(four_turns(9, 3, (1, 3, 5, 7)).load(tmp_path)) == []


def test_the_summarising_call_on_send_and_in_mid_turn(tmp_path):
    phone = (
        four_turns(5, 1, (1, 3, 6, 8))
        .side(110.02, 35_000)
        .say("a", "summary", 310.006, orderIndex=10)
    )
    account = phone.side(312, 8000).turn("a", 330, (7000, 5000), asked=None).load(tmp_path)
    assert [size for name, size in linked(account) if name == "summary"] == [35_000, 8000]
    assert carriers(account) == [9000, 7000]


def test_a_regeneration_of_the_triggering_turn_carries_the_summary_first(tmp_path):
    phone = four_turns(5, 1, (1, 3, 6, 8)).side(150.1, 8000)
    variant = {
        "chatId": "a",
        "messageTimestamp": T + 110_005,
        "variantIndex": 1,
        "provider": "DEEPSEEK",
        "modelName": "deepseek-flash",
    }
    phone.add("message_variants", **variant, **phone.totals(150, [(8000, 0)]))
    account = phone.load(tmp_path)
    assert carriers(account) == [8000]
    assert account.requests.query("events == 'rollback'")[
        ["prompt_tokens", "previous_seq"]
    ].values.tolist() == [[8000, 1]]


@pytest.mark.parametrize("count", [2**53 + 1, 2**63 - 1])
def test_the_ledger_keeps_a_count_too_large_for_a_float(tmp_path, count):
    phone = Phone().chat("a").turn("a", 10, (1000, 0))
    phone.add(
        "token_usage_records",
        importKey="old",
        configId="",
        provider="x",
        model="x",
        totalInputTokens=count,
    )
    assert phone.load(tmp_path).token_usage_records.totalInputTokens.tolist() == [1000, count]


@pytest.mark.slow
def test_the_statistics_screen_is_explained(tmp_path):
    phone = Phone().chat("a").turn("a", 10, (1000, 0), ledger=False).turn("a", 20, (3000, 1000))
    for _ in range(2):  # the upgrade copies a turn once for each branch
        phone.add(
            "token_usage_records",
            occurredAtMs=T,
            configId="",
            provider="DEEPSEEK",
            model="x",
            totalInputTokens=1000,
            cachedInputTokens=0,
        )
    phone.add(
        "token_usage_records",
        importKey="legacy-cumulative:x",
        configId="",
        provider="x",
        model="x",
        totalInputTokens=9,
    )
    account = phone.load(tmp_path)
    assert list(account.token_usage_records.kind) == ["live", "copied", "copied", "lifetime"]
    assert acb.check(account).hit_rate == 0.25
    assert "would show 20.0%: it counts 2 rows copied" in "".join(notes(Answer.of(account)))


@pytest.mark.slow
def test_what_requests_carry_and_the_ui_dumps_are_the_same_however_a_backup_is_loaded(tmp_path):
    dump = (SAMPLE_SCREENS / "shop.xml").read_text(encoding="utf-8")
    results = [
        f'<tool_result name="{name}"><content>{text}</content></tool_result>'
        for name, text in (("ls", "a"), ("ui", dump))
    ]
    content = f'<tool name="ls"></tool>{results[0]}<tool name="ui"></tool>{results[1]}Done.'
    phone = (
        Phone()
        .chat("a")
        .turn("a", 10, (1000, 0), (1100, 960), (9000, 1088), asked="12345", content=content)
    )
    quick, full = (phone.load(tmp_path, usage_only=usage_only) for usage_only in (True, False))
    for account in quick, full:
        carried = account.requests[["tools", "tool_sizes", "user_size"]].values.tolist()
        assert carried == [
            ["", "", 5],
            ["ls", str(len(results[0])), 0],
            ["ui", str(len(results[1])), 0],
        ]
    assert (quick.messages.empty, list(quick.tool_calls.tool), list(quick.tool_calls.step)) == (
        True,
        ["ui"],
        [2],
    )
    dumps = [
        account.tool_calls.dropna(subset="pruned_tokens").drop(columns=READ_ORDER)
        for account in (quick, full)
    ]
    assert dumps[0].values.tolist() == dumps[1].values.tolist()
    assert acb.whatif(quick, prune_ui=True).saving == acb.whatif(full, prune_ui=True).saving > 0
