"""What the money went on: history that a chat took over, output that was not counted, and the
agent's own text."""

import pytest

import acb
from acb.answer import Answer
from acb.stats.context import Context
from tests.helpers import account, chat, claude_code, run_json, write_lines
from tests.readers import logs
from tests.readers.logs import column, usage
from tests.stats.test_context import tokens

PRICED = {"model": "claude-sonnet-4-6"}  # $15 for a million tokens of output


def reads(log, *prompts, at=0):
    """Each reply is 100 tokens, and calls Read."""
    for second, (read, write) in enumerate(prompts, at):
        log.answer(2 * second + 1, usage(read, write, 100), tool="Read", body=PRICED).result(
            2 * second + 2
        )
    return log


def first_log():
    return reads(logs.Session("a").user(0), (0, 1000), (1000, 2000))


@pytest.mark.slow
@pytest.mark.parametrize("repeats_the_lines", [True, False])
def test_a_resumed_chat_carries_the_parts_of_the_log_that_it_continues(tmp_path, repeats_the_lines):
    earlier, later = first_log(), logs.Session("b")
    earlier.write(tmp_path)
    later.lines = [line | {"sessionId": "b"} for line in earlier.lines]
    reads(later.user(10), (3000, 100), (3100, 600), at=10)
    later.lines = later.lines[0 if repeats_the_lines else len(earlier.lines) :]
    later.write(tmp_path)
    history = acb.load(tmp_path)
    assert tokens(history) == {
        "start": 4 * 1000,
        "output": 100 * (3 + 2 + 1),
        "Read": 1900 * 3 + 500,
    }
    resumed = Context.of(history).by_session().query("session == 2").set_index("kind").tokens
    assert resumed.to_dict() == {"start": 2000, "output": 200 + 300, "tool": 1900 * 2 + 500}
    assert acb.prompt_parts(history, 2).tool_result.tolist() == [1900, 2400]


def test_a_log_that_goes_on_from_one_that_we_lack_inherits(tmp_path):
    log = reads(logs.Session("b").user(0, parentUuid="elsewhere"), (60_000, 100), (60_100, 600))
    assert tokens(acb.load(log.write(tmp_path))) == {
        "inherited": 2 * 60_100,
        "output": 100,
        "Read": 500,
    }


def test_a_cleared_chat_takes_nothing_over(tmp_path):
    earlier = first_log()
    earlier.write(tmp_path)
    cleared = logs.Session("b").user(
        10, "<command-name>/clear</command-name>", parentUuid=earlier.lines[-1]["uuid"]
    )
    reads(cleared, (950, 50), at=10).write(tmp_path)
    assert tokens(acb.load(tmp_path))["start"] == 3 * 1000


@pytest.mark.slow
def test_a_codex_fork_has_its_parents_parts_or_else_inherits(tmp_path):
    fork = logs.Thread("b", 20, forked_from_id="a").turn(30).count(31, 9000, 0).write(tmp_path)
    assert tokens(acb.load(fork)) == {"inherited": 9000}
    logs.Thread("a").turn(1).count(2, 1000).count(3, 9000, 1000).write(tmp_path)
    assert tokens(acb.load(tmp_path))["start"] == 3 * 1000


@pytest.mark.slow
def test_a_table_that_starts_in_mid_chat_inherits_all_but_the_usual_start():
    mid_chat = chat((300_000, 299_000), (300_000, 300_000))
    assert tokens(account(mid_chat)) == {"inherited": 600_000}
    assert tokens(account(mid_chat, chat((20_000, 0), name="b"))) == {
        "inherited": 560_000,
        "start": 60_000,
    }


def test_a_long_system_prompt_that_chats_share_is_their_start():
    assert tokens(account(chat((90_000, 0)), chat((90_100, 89_000), name="b", start=60))) == {
        "start": 180_100
    }


def test_why_does_not_call_a_resumed_history_the_system_prompt():
    links = {
        "seq": [0, 1, 2, 3],
        "previous_seq": [None, 0, 1, 2],
        "first": [True, False, False, False],
    }
    prompts = (20_000, 0), (300_000, 20_000), (301_000, 300_000), (302_000, 150_000)
    rows = claude_code(chat(*prompts, conversation_id=list("aabb"), **links, **PRICED))
    miss = acb.why(account(rows)).iloc[0]
    assert miss.cause == "history_rewritten" and "among the messages" in miss.evidence
    alone = acb.why(account(rows[2:])).evidence.iloc[0]
    assert "lacks this chat's beginning" in alone and "301,000, which hold" not in alone


def reply(folder, output, **more):
    """3,200 characters, which are 1,000 tokens."""
    body = PRICED | {"content": [{"type": "text", "text": "x" * 3200}]} | more
    log = logs.Session().user(0).answer(1, usage(0, 1000, output), body=body).user(2)
    return log.answer(3, usage(1000, 1200, 20), body=PRICED).write(folder)


@pytest.mark.slow
@pytest.mark.parametrize("usage_only", [True, False])
def test_output_that_was_not_counted_is_estimated_from_its_text(tmp_path, usage_only):
    history = acb.load(reply(tmp_path, 1), usage_only=usage_only)
    assert column(history, "output_tokens") == [1, 20]
    assert column(history, "unlogged_output_tokens") == [999, 0]
    assert tokens(history) == {"start": 2000, "output": 1000, "user": 200}
    assert acb.bill(history)[["output", "unlogged_output"]].tolist() == pytest.approx(
        [21 * 15e-6, 999 * 15e-6]
    )


@pytest.mark.slow
def test_the_cost_with_that_output_is_one_number(tmp_path):
    history = acb.load(path := reply(tmp_path, 1))
    costs = [
        acb.check(history).cost,
        acb.bill(history).sum(),
        Answer.of(history).spending.cost.sum(),
        acb.breakdown(history, "day").cost.sum(),
        acb.check(acb.from_frame(history.requests)).cost,
        run_json("check", path)["cost"],
    ]
    assert costs == pytest.approx([(2200 * 3.75 + 1000 * 0.3 + 1020 * 15) / 1e6] * 6)


@pytest.mark.parametrize(("output", "more"), [(700, {}), (90, {"stop_reason": "end_turn"})])
def test_a_final_count_stands(tmp_path, output, more):
    assert "unlogged_output" not in acb.bill(acb.load(reply(tmp_path, output, **more)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("opening", "fields", "kind"),
    [
        ("<task-notification>", {}, "notice"),
        ("", {"origin": {"kind": "task-notification"}}, "notice"),
        ("", {"isMeta": True}, "notice"),
        ("", {"isMeta": True, "sourceToolUseID": "t"}, "Skill"),
        ("<div>", {}, "user"),
    ],
)
def test_who_wrote_a_line_in_the_users_name(tmp_path, opening, fields, kind):
    log = logs.Session().user(0).answer(1, usage(0, 1000, 100), tool="Skill")
    log.result(2)  # stored as "ok", with quotes
    log.user(3, opening.ljust(396, "x"), **fields).answer(4, usage(1000, 500))
    by_hand = {"Skill": 400} if kind == "Skill" else {"Skill": 4, kind: 396}
    assert tokens(acb.load(log.write(tmp_path))) == {"start": 2000, "output": 100} | by_hand


def test_an_attachment_is_a_notice_unless_the_user_typed_it_or_it_is_not_sent(tmp_path):
    log = logs.Session().user(0).answer(1, usage(0, 1000, 100))
    log.add("attachment", 2, attachment={"type": "edited_text_file", "snippet": "x" * 298})
    log.add(
        "attachment",
        2,
        attachment={"type": "queued_command", "commandMode": "prompt", "prompt": "x" * 98},
    )
    log.add("attachment", 2, attachment={"type": "hook_system_message", "content": "x" * 900})
    history = acb.load(log.answer(4, usage(1000, 500)).write(tmp_path))
    assert tokens(history) == {"start": 2000, "output": 100, "notice": 300, "user": 100}
    assert not history.requests.polling.any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("role", "text", "kind"),
    [
        ("user", "<subagent_notification>", "notice"),
        ("developer", "rules", "notice"),
        ("user", "go on", "user"),
    ],
)
def test_who_wrote_a_codex_message(tmp_path, role, text, kind):
    log = logs.Thread("a").turn(1).count(2, 1000)
    log.add(
        3,
        "response_item",
        type="message",
        role=role,
        content=[{"type": "input_text", "text": text}],
    )
    history = acb.load(log.count(4, 1500, 1000).write(tmp_path))
    assert tokens(history)[kind] == 500 - history.requests.output_tokens[0]


def test_what_an_extension_of_pi_puts_in_is_a_notice(tmp_path):
    def said(second, prompt):
        counts = {"input": prompt, "output": 100, "cacheRead": 0, "cacheWrite": 0}
        message = {"role": "assistant", "model": "m", "content": [], "usage": counts}
        return {"type": "message", "timestamp": logs.stamp(second), "message": message}

    header = {
        "type": "session",
        "version": 3,
        "id": "s",
        "timestamp": logs.stamp(0),
        "cwd": "/home/me/shop",
    }
    inserted = {
        "type": "custom_message",
        "timestamp": logs.stamp(2),
        "content": "Remember the style guide.",
    }
    history = acb.load(
        write_lines(tmp_path / "s.jsonl", [header, said(1, 1000), inserted, said(3, 1500)])
    )
    assert tokens(history) == {"start": 2000, "output": 100, "notice": 400}
