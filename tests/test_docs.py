import inspect
import json
import re
import shlex
import textwrap

import pytest

import acb
from acb import cli
from acb.diagnosis.rules import RULES
from acb.settings import TYPES, read_settings
from acb_gauge.thresholds import NAMES
from benchmarks import findings
from tests.conftest import ROOT
from tests.helpers import process, run, write_json
from tests.readers.test_tracelab import line, trace
from tools import reference

PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md")), ROOT / "data_samples/README.md"]


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(language, pages=PAGES):
    found = (
        block
        for page in pages
        for block in re.findall(rf"```{language}\n(.*?) *```", text(page), re.S)
    )
    return list(map(textwrap.dedent, found))


def commands(pages=PAGES):
    return [
        tuple(shlex.split(typed, comments=True))
        for block in blocks("sh", pages)
        for typed in block.splitlines()
    ]


@pytest.mark.slow
@pytest.mark.parametrize("command", sorted(set(commands())), ids=" ".join)
def test_each_command_runs(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data_samples").symlink_to(ROOT / "data_samples")
    for name in "before", "after":
        write_json(tmp_path / f"{name}.json", {"messages": [{"role": "user", "content": name}]})
    (tmp_path / "prompt.md").write_text("It is 09:30.\n", encoding="utf-8")
    (tmp_path / "accounts").mkdir()
    trace(tmp_path / "accounts", line(0, 2000, 0))
    trace(tmp_path, line(0, 2000, 0), name="syfi_coding_trace.jsonl.gz")
    if command[0] == "make":  # these install packages, so only ask make what it would do
        assert ".venv/bin/" in process(*command, "--dry-run", cwd=ROOT).stdout
    else:
        assert command[0] == "acb" and run(*command[1:]).strip()


@pytest.mark.slow
def test_each_example_works(tmp_path):
    for code in blocks(
        "python", [page for page in PAGES if page.name != "notebooks.md"]
    ):  # those are single cells
        exec(code, {})
    assert read_settings().long_requests == 50

    def saved(language):
        for example in blocks(language):
            (file := tmp_path / f"example.{language}").write_text(example, encoding="utf-8")
            yield file

    assert [len(acb.load(file).requests) for kind in ("csv", "jsonl") for file in saved(kind)] == [
        2,
        2,
        1,
    ]
    assert [read_settings(file).prices["my-model"].output for file in saved("toml")] == [8, 8]


def test_the_two_readmes_are_equal():
    def skeleton(name):
        links = [
            link
            for link in re.findall(r"\]\((.*?)\)", text(name))
            if not link.startswith(("README", "#"))
        ]
        typed = [[word for word in command if word != "LANG=zh"] for command in commands([name])]
        figures = re.findall(r"\d+\.\d%", text(name).partition("\n## ")[2])
        return typed, links, text(name).count("\n## "), sorted(figures)

    assert skeleton("README.md") == skeleton("README.zh-CN.md")
    assert all(figure in text("docs/findings.md") for figure in skeleton("README.md")[3])


def test_each_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text(page)):
            path = page.parent / target if target else page
            headings = re.findall(r"^#+ (.*)", text(path), re.M) if anchor else []
            assert path.exists() and (
                not anchor
                or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
            )


@pytest.mark.slow
def test_each_setting_command_and_column_is_documented(sample):
    for name, default in acb.Settings().pick(*TYPES).items():
        stated = (
            f"`{name}` | `{json.dumps(default)}`"
            if isinstance(default, int | float | str) and name not in NAMES
            else f"`{name}`"
        )
        assert stated in text("docs/skills.md" if name in NAMES else "docs/settings.md")
    assert [name for name in cli.acb.commands if f"`{name}`" not in text("docs/commands.md")] == []
    assert [name for name in acb.misses(sample) if f"`{name}`" not in text("docs/frames.md")] == []


def test_the_rules_are_documented_in_their_order():
    stated = re.findall(r"^\| `(\w+)` \| `(\w+)` \|", text("docs/diagnosis.md"), re.M)[1:]
    assert stated == [(rule.name, rule.cause) for rule in RULES]


@pytest.mark.slow
def test_the_readmes_show_what_the_command_prints():
    for name, lang in ("README.md", "en"), ("README.zh-CN.md", "zh"):
        shown, printed = (
            blocks("console", [name])[0],
            "".join(run("check", "--sample", "--lang", lang).split()),
        )
        assert [
            part
            for part in shown.partition("\n")[2].split("…")
            if "".join(part.split()) not in printed
        ] == []


@pytest.mark.slow
def test_the_findings_page_is_current(data):
    page = text("docs/findings.md")
    found, tables = findings.measure(data)
    assert findings.with_tables(page, tables) == page
    assert findings.shipped(found) == text("acb/stats/public_accounts.csv")


def test_the_reference_page_is_current():
    assert text("docs/reference.md") == reference.page(), "run `make reference`"


def test_each_public_function_has_an_example():
    functions = [name for name in acb.__all__ if inspect.isfunction(getattr(acb, name))]
    assert [name for name in functions if ">>> " not in getattr(acb, name).__doc__] == []
