"""A folder's bodies are compared in the order in which they were sent."""

import json

import pytest
from click.testing import CliRunner

import acb
from acb.cli.prompts import lint
from tests.helpers import run_json

CHAT = [
    {"role": "assistant" if number % 2 else "user", "content": f"message {number}"}
    for number in range(9)
]
SUMMARISED = [{"role": "user", "content": "Summary of the chat so far: nine messages."}]


@pytest.mark.parametrize(
    "bodies",
    [
        {"before": CHAT[:1], "after": CHAT[:3]},
        {"before": CHAT[:3], "after": CHAT[:3]},
        {"2": CHAT[:1], "3": CHAT[:3], "1": CHAT[:5]},
        {"z": CHAT[:5], "a": CHAT[2:7], "m": CHAT[5:]},  # old messages are dropped
        {"2": CHAT[:5], "10": CHAT[8:]},  # after a summary only the numbers tell
        {"before": CHAT[:5], "after": SUMMARISED},
        {"before": CHAT[:5], "after": CHAT[:1]},  # the user went back
        {"before_summary": CHAT[:5], "After": CHAT[8:]},
        {"oldRequest": CHAT[:5], "newRequest": CHAT[8:]},
        {"总结前": CHAT[:5], "总结后": CHAT[8:]},
        {"body_a": CHAT[:5], "body_b": CHAT[8:]},
        {"request": CHAT[:5], "request (1)": CHAT[8:]},
        {"long": CHAT[:5], "fresh": SUMMARISED},
        {"news": CHAT[:1], "folder": CHAT[:3]},  # they hold "new" and "old" by chance
        {"new_chat": CHAT[:1], "reply": CHAT[:3]},
        {"before1": CHAT[:3], "after1": CHAT[4:5], "before2": CHAT[5:8], "after2": CHAT[8:]},
    ],
)
def test_bodies_go_by_what_they_hold(tmp_path, bodies):
    for name, messages in bodies.items():
        (tmp_path / f"{name}.json").write_text(json.dumps({"model": "gpt-5", "messages": messages}))
    pairs = run_json("diff", tmp_path)["pairs"]
    assert [pairs[0]["first"], *(pair["second"] for pair in pairs)] == [
        f"{name}.json" for name in bodies
    ]


def test_a_late_system_message_is_no_break_but_gets_a_warning():
    system = {"role": "system", "content": "Be brief."}
    first, second = (
        {"model": "gpt-5", "messages": [system, *later]}
        for later in (CHAT[:1], [*CHAT[:2], system])
    )
    found = acb.diff(first, second, lang="en")
    assert (found.cause, acb.diff(first, first).warnings) == ("none", [])
    assert "gateways move it" in found.warnings[0]


def test_lint_reports_the_other_files_beside_an_empty_one(tmp_path):
    (tmp_path / "a.md").write_text("It is 09:30.\n")
    (tmp_path / "empty.md").touch()
    result = CliRunner().invoke(lint, [str(tmp_path / "a.md"), str(tmp_path / "empty.md")])
    assert result.exit_code == 1
    assert "a.md:1:7: time: 09:30" in result.output and "empty.md is empty" in result.output
