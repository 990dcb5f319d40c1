import json
import random

import pytest

import acb
from tests.conftest import ROOT
from tests.helpers import run, run_json

VOLATILE = {
    "date": [
        "2026-12-25",
        "2026/1/5",
        "2026-12-25T09:30:00",
        "12/25/2026",
        "December 25, 2026",
        "25 Dec 2026",
        "2026年12月25日",
        "十二月二十五日",
        "今天是星期五",
        *("2026年12月", "December 2026", "20261201", "01.12.2026", "12-01-2026", "Dec  5"),
    ],
    "time": ["09:30", "9:30:15", "9 pm", "下午3点", "14点30分", "14：30", "1798209000"],
    "uuid": ["123e4567-e89b-42d3-a456-426614174000"],
    "random_id": ["req_8f3aK29dLq07xZb1", "9f86d081884c7d659a2feaa0", "session_id: 48213"],
    "template": [
        "{{date}}",
        "{{ current_time }}",
        "${now}",
        "{timestamp}",
        "{{random:a,b}}",
        "{{当前时间}}",
        "%DATE%",
        "$(date +%s)",
        *("{{uuid}}", "$CURRENT_DATE", "<%= Date.now() %>", '{{ "now" | date: "%Y" }}'),
    ],
}


@pytest.mark.parametrize(
    ("kind", "text"), [(kind, text) for kind, texts in VOLATILE.items() for text in texts]
)
def test_it_is_found_with_its_line_and_column(kind, text):
    assert acb.lint(f"Rules.\n现在：{text}。") == [(2, 4, kind, text)]


@pytest.mark.parametrize(
    "text",
    [
        "Operit 1.12.2, v2026.2.16, version 2026.10.1, Python 3.11.7",
        "claude-sonnet-4-5-20250929 and gpt-4o-2024-08-06",
        "127.0.0.1:8080, 16:9, 1920x1080, 45,900 tokens",
        "{{char}} talks to {{user}}; {{update}} {candidate} {timeout}",
        "You may 3 times retry. ThisIsAVeryLongClassName2 and sha256",
        "A 16:10 screen, lines[10:20], {time_limit}, {date_format}, $UPDATE_URL, "
        "Base64EncodedSha256Digest",
        'Answer as {"date": "when it happened"}.',
    ],
)
def test_it_is_quiet(text):
    assert acb.lint(text) == []


def test_it_is_quiet_on_our_own_skills():
    skills = list(ROOT.glob("skills/*/SKILL.md"))
    assert (len(skills), run_json("lint", *skills)) == (3, {"findings": []})


def test_in_a_body_only_the_prefix_counts():
    text = json.dumps(
        {
            "messages": [
                {"role": "system", "content": "中\n09:30"},
                {"role": "user", "content": "It is 10:15"},
            ]
        },
        indent=1,
    )
    (found,) = acb.lint(text)
    assert text.splitlines()[found.line - 1][found.column - 1 :].startswith("09:30")


def test_a_cards_own_id_and_dates_are_not_sent():
    card = {
        "id": "123e4567-e89b-42d3-a456-426614174000",
        "create_date": "2026-01-01",
        "description": "It is {{time}}",
    }
    assert [found.text for found in acb.lint(json.dumps(card))] == ["{{time}}"]


def test_stable_sections_come_first(tmp_path):
    (tmp_path / "p.md").write_text(
        "---\nname: x\n---\n# Now\n09:30\n# Rules\n```\n# not a heading\n```\n", encoding="utf-8"
    )
    assert (
        run("lint", tmp_path / "p.md", "--reorder")
        == "---\nname: x\n---\n# Rules\n```\n# not a heading\n```\n# Now\n09:30\n"
    )


@pytest.mark.parametrize("seed", range(20))
def test_reordering_keeps_every_line(seed):
    text = (
        "\n".join(
            random.Random(seed).choices(
                ["# A", "", "09:30", "rule", "```", "  x ", "---"][seed % 2 :], k=15
            )
        )
        + "\n"
    )
    assert sorted(acb.stable_first(text).splitlines()) == sorted(text.splitlines())


def test_the_proof_can_fail():
    assert acb.changed_lines("a\na\nb\n", "b\na\nc\n") == ["a", "c"]
