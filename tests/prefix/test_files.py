"""Naming a file, the language, and how results show."""

import json
import re
from pathlib import Path

import pytest
from IPython.lib.pretty import pretty

import acb
from tests.helpers import run, run_json, write_json
from tests.prefix.test_diff import body

PROMPT = "# Now\n现在是 09:30。\n# Rules\nBe brief.\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    Path("prompt.md").write_text(PROMPT, encoding="utf-8")


@pytest.mark.parametrize(
    "name", ["prompt.md", Path("prompt.md"), "~/prompt.md", Path("~/prompt.md"), '"prompt.md"']
)
def test_a_name_is_its_file(name):
    assert acb.lint(name) == [(2, 5, "time", "09:30")]
    assert acb.stable_first(name) == "# Rules\nBe brief.\n# Now\n现在是 09:30。\n"
    assert acb.changed_lines(name, acb.stable_first(name)) == []


@pytest.mark.parametrize("function", [acb.lint, acb.stable_first])
@pytest.mark.parametrize(
    "name",
    [
        Path("gone"),
        "gone.md",
        "my prompt.txt",
        "提示词.md",
        "~/gone",
        "cards/a.tpl",
        r"C:\My files\card",
        "/no/such",
    ],
)
def test_a_missing_file_is_never_clean(function, name):
    with pytest.raises(acb.InputError, match="There is no file"):
        function(name)


@pytest.mark.parametrize(
    "text",
    ["", "Hi", "Be brief.", "/no_think", "Follow all the rules in AGENTS.md", "x" * 9000, "a\0"],
)
def test_a_short_prompt_is_still_text(text):
    assert (acb.lint(text), acb.stable_first(text)) == ([], text)


@pytest.mark.parametrize("content", ["prompt.md", "gone.md"])
def test_what_a_file_holds_is_never_a_name(content):
    Path("pointer.txt").write_text(content, encoding="utf-8")
    assert acb.lint("pointer.txt") == acb.lint(acb.stable_first("pointer.txt")) == []
    assert run_json("lint", "pointer.txt", "--reorder") == {
        "findings": [],
        "reordered": content,
        "changed_lines": [],
    }


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_prompts_and_bodies_in_windows_encodings(encoding):
    Path("a.json").write_text(
        json.dumps(body("今天是12月1日"), ensure_ascii=False), encoding=encoding
    )
    assert [find.text for find in acb.lint("a.json")] == ["12月1日"]
    assert acb.diff("~/a.json", body("今天是12月1日")).cause == "none"


def test_a_body_captured_as_a_string_is_linted():
    text = json.dumps({"time": "10:15", "body": json.dumps(body("It is 09:30"))})
    assert acb.lint(text) == [(1, text.index("09:30") + 1, "time", "09:30")]


def test_a_folder_may_hold_other_files(tmp_path):
    for name, value in ("1", body("A")), ("2", {"choices": []}), ("3", body("B")), ("._3", 0):
        write_json(tmp_path / f"{name}.json", value)
    Path("4.json").write_text('{"messages": [', encoding="utf-8")
    found = run_json("diff", "~")
    assert (found["cause"], found["first"], found["second"]) == ("text_changed", "1.json", "3.json")
    assert [re.search(r"\S+\.json is \w+ \w+", why)[0] for why in found["passed_over"]] == [
        "2.json is not a",
        "4.json is cut off",
    ]
    assert list(acb.unused_tools_in("~").steps) == [2, 2]


def test_a_real_break_heads_a_folders_answer(tmp_path):
    for number, value in enumerate([body(), body(), body(new=1), body("Other.", new=1)]):
        write_json(tmp_path / f"{number}.json", value)
    assert run_json("diff", tmp_path)["cause"] == "text_changed"


def test_a_missing_folder_says_where_it_looked(tmp_path):
    for call in acb.unused_tools_in, lambda name: run("diff", name):
        with pytest.raises(acb.InputError, match=re.escape(f"no folder {tmp_path / 'bodies'}")):
            call("bodies")


def test_results_show_as_text():
    assert pretty(acb.lint(PROMPT)).startswith("Line 2, column 5: 09:30 (time)\n1 found.")
    assert pretty(acb.lint("Be brief.")) == "Nothing volatile found."
    assert pretty(acb.changed_lines("a\n", "a\n")) == "No line was lost or changed."
    assert (
        pretty(acb.changed_lines("a\nb\n", "a\n")) == "1 line is in only one of the two texts:\n  b"
    )
    assert pretty(acb.stable_first("a\nb")) == "a\nb"


def test_the_saved_language_is_used_unless_one_is_passed():
    Path("acb.toml").write_text('lang = "zh"', encoding="utf-8")
    assert str(acb.lint(PROMPT)).startswith("第 2 行第 5 列：09:30（时间）")
    assert "prompt.md:2:5: 时间: 09:30" in run("lint", "prompt.md")
    assert "（工具变了）" in str(acb.diff(body(), body(tools=[])))
    assert str(acb.diff(body(), body(), lang="en")).startswith("No break")
    assert str(acb.lint("Be brief.", lang="en")) == "Nothing volatile found."


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: acb.lint("gone.md"),
        lambda: acb.lint(Path()),
        lambda: acb.lint(["a"]),
        lambda: acb.lint("[" * 100_000),
        lambda: acb.stable_first("{}"),
        lambda: acb.diff({}, {}),
        lambda: acb.diff("prompt.md", "prompt.md"),
        lambda: acb.unused_tools_in("gone"),
        lambda: run("diff", "prompt.md"),
        lambda: run("lint", "gone"),
        lambda: run("lint", "prompt.md", "acb.toml", "--reorder"),
    ],
)
def test_errors_are_in_the_saved_language(mistake):
    Path("acb.toml").write_text('lang = "zh"', encoding="utf-8")
    with pytest.raises(acb.InputError, match="[\u4e00-\u9fff]{2}"):
        mistake()


@pytest.mark.parametrize(
    ("stored", "cause"), [(b"", "is empty"), ("09:30".encode("utf-16-le"), "not text")]
)
def test_a_file_without_readable_text_is_never_clean(stored, cause):
    Path("prompt.md").write_bytes(stored)
    with pytest.raises(acb.InputError, match=cause):
        acb.lint("prompt.md")
