"""What stands beside a number, so that it is not misread: warnings, labels and ways to a chat."""

import csv
import re
from dataclasses import replace

import matplotlib.pyplot as plt
import pytest

import acb
from acb.answer import Answer
from acb.answer.defect import Topic, find_defect
from acb.notebook import Notebook
from acb.present.plots.cost_bars import plot_missed
from acb.present.text import check
from acb.present.text.carried import items_sentence
from acb.present.text.did_it_work import fix_sentence
from acb.present.text.money import cost_sentence
from acb.present.text.terminal import as_text
from acb.words import plain
from tests.helpers import START, account, chat, claude_code, growing, run, table_file
from tests.plots.drawn import bars
from tests.readers.logs import Session, usage

DAY = 86_400


def text(blocks):
    return as_text(blocks, 10_000)


@pytest.mark.parametrize(
    ("kind", "count", "words", "is_grave"),
    [
        ("absent_subagents", 1, "true cost is higher", True),
        ("people_as_one", 2, "taken here as one", True),
        ("unreadable_lines", 2, "torn or unreadable", True),  # 1% of 200
        ("unreadable_lines", 1, "torn or unreadable", False),
        ("repeated_requests", 50, "counts once", False),
    ],
)
def test_a_warning_about_the_cost_stands_under_it(monkeypatch, kind, count, words, is_grave):
    answer = Answer.of(replace(account(growing(200)), skipped={kind: count}))
    page = check.sections(answer)
    assert (words in text(page["headline"])) == is_grave
    assert (words in text(page["notes"])) != is_grave
    assert text(check.split_by(answer, "model", private=True)).count(words) == 1
    monkeypatch.setattr(check, "LAYOUTS", check.LAYOUTS[-1:])  # a crowded screen
    assert text(check.first_screen(answer)).count(words) == is_grave


def test_the_figure_of_the_misses_holds_misses_alone():
    # 600 seconds outlast the cache: 20,000 tokens are sent at $3.75 a million, not read at $0.30.
    times = [START, START + 600, START + 610]
    rows = growing(3, {1: 0}, step=90_000, model="claude-sonnet-4-5", time=times)
    ax = plot_missed(Answer.of(account(claude_code(rows))))
    assert list(bars(ax).values()) == pytest.approx([0.069])
    assert "new content" not in ax.get_title("left")
    assert any("n = 1 (misses)" in said.get_text() for said in ax.texts)


def test_without_a_price_the_figure_of_the_misses_gives_tokens():
    ax = plot_missed(Answer.of(account(growing(4, {2: 0}, model="house-model"))))
    assert list(bars(ax).values()) == [21_000]


def test_the_events_figure_gives_the_bug_reports_count_too():
    # Of four resumes, one loses everything, and two lose 1,500 of over 20,000 tokens.
    events = ["", "resume"] * 4
    rows = growing(8, {1: 0, 3: 20_500, 5: 22_500}, events=events)
    answer = Answer.of(account(claude_code(rows)))
    assert find_defect(answer, Topic(trigger="resume")).rates.requests["all"] == 4
    title = " ".join(acb.plot_triggers(answer).get_title("left").split())
    assert title.endswith("3 of 4 missed, 1 with a big loss")


@pytest.mark.slow
def test_the_page_says_how_to_find_a_chat(tmp_path):
    path = table_file(tmp_path, growing(9, name="the-dear-one"), growing(2, name="other"))
    page = text(check.sections(acb.load(path))["conversations"])
    assert "the-dear-one" not in page
    (short_id,) = re.findall(r"acb check --conversation (\w+)", page)
    assert "Its id in the log: the-dear-one" in run("check", path, "--conversation", short_id)
    assert "the-dear-one" not in run("check", path, "--conversation", short_id, "--details")


def test_a_bill_that_rose_is_not_called_lower():
    days = [0, 1, 2, 3, 4, *[6] * 10]
    chats = [growing(4, name=f"c{n}", start=day * DAY + 100 * n) for n, day in enumerate(days)]
    said = fix_sentence(Answer.of(account(*chats, fix_date="2026-12-06")))
    assert said.startswith("No clear change") and "lower" not in said


@pytest.mark.parametrize(
    ("recorded", "sentence"),
    [
        ([0.25, 0.5], "Cost: $0.75, as the log records it. On a subscription, you pay none of it."),
        (
            [0.25, None],
            "Cost: $0.50, as the log records it. On a subscription, you pay none of it. For 1 "
            "request with no price and no recorded cost, it is estimated from those that have one.",
        ),
    ],
)
def test_a_recorded_cost_is_not_called_a_list_price(recorded, sentence):
    rows = chat((1000, 0), (1000, 0), model="house", output_tokens=0, recorded_cost=recorded)
    assert plain(cost_sentence(Answer.of(account(rows)))) == sentence


def test_what_the_agent_needs_is_not_called_never_used(tmp_path):
    log = Session().user(0)
    types = ["general-purpose", "reviewer"]
    lines = [f"- {name}: " + "does " * 500 for name in types]
    listing = {"type": "agent_listing_delta", "addedTypes": types, "addedLines": lines}
    log.add("attachment", 0, attachment=listing)
    answer = Answer.of(acb.load(log.answer(1, usage(0, 10_000)).write(tmp_path)))
    said = plain(items_sentence(answer, 2, with_price=False))
    assert re.search(r"general-purpose \([^)]*the agent needs it\)", said)
    assert re.search(r"reviewer \([^)]*never used\)", said)


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_a_notebooks_csv_says_where_each_number_comes_from(tmp_path, lang):
    notebook = Notebook.__new__(Notebook)
    notebook.account = account(growing(2), lang=lang)
    ax = plt.subplots()[1]
    ax.plot([1], [0.5], label="this account")
    ax.plot([1], [0], "kD", label="published: 0%")
    ax.plot([1], [0.9], "k--", label="a perfect cache (simulated)")
    ax.axhline(1, color="black")
    notebook.decorate(ax, n=2)
    with acb.save_figure(ax, tmp_path / "x")[-1].open(encoding="utf-8-sig") as file:
        evidence = [row["evidence"] for row in csv.DictReader(file)]
    assert evidence == ["measured", "published", "simulated", "as drawn"]
