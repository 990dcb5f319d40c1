"""Where an unused MCP server lies in the prompt decides what it costs."""

import pytest

import acb
from tests.readers.logs import Session, usage


def test_its_tools_are_read_with_the_others_and_its_instructions_are_written(tmp_path):
    # At 3.8 characters to a token, the tool takes about 2,000 and the instructions 1,000.
    shape = {"system": [], "tools": [{"name": "mcp__stock__fetch", "description": "x" * 7555}]}
    instructions = {
        "type": "mcp_instructions_delta",
        "addedNames": ["stock"],
        "addedBlocks": ["x" * 3800],
    }
    for number in range(4):
        at = 60 * number
        log = Session(f"s{number}", version="2.1.358").user(at)
        log.add("attachment", at, attachment=instructions)
        first = usage(12_000, 4000, 0) if number else usage(0, 16_000, 0)
        log.answer(at + 1, first, requestRef=f"r{number}")
        log.user(at + 2).answer(at + 3, usage(16_000, 1000, 0))
        log.lines[1:1] = [
            {"type": "api-request-shape", "shapeHash": "h", "shape": shape},
            {"type": "api-request", "id": f"r{number}", "shapeHash": "h", "params": {}},
        ]
        log.write(tmp_path)
    rows = acb.whatif(acb.load(tmp_path).tweak(block_tokens=1), drop_unused=True).requests
    # The last chat's first request, at $0.30 a million to read and $3.75 to write
    assert 1e6 * rows.saving.iloc[-2] == pytest.approx(2000 * 0.3 + 1000 * 3.75, rel=0.01)


def test_a_chat_that_missed_only_its_first_message_read_all_that_is_trimmed(tmp_path):
    for number in range(4):
        log = Session(f"s{number}").user(60 * number)
        log.answer(60 * number + 1, usage(15_800, 200, 0) if number else usage(0, 16_000, 0))
        log.write(tmp_path)
    rows = acb.whatif(acb.load(tmp_path).tweak(block_tokens=1), trim_start=1000).requests
    assert 1e6 * rows.saving.iloc[-1] == pytest.approx(1000 * 0.3)
