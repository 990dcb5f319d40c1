"""What the kit did not write, or the user has changed, is never replaced or deleted."""

import hashlib
import shutil
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import pytest
from PIL import Image

import acb
from acb.present.export.figure_files import save_with_caption
from tests.helpers import account, growing, run, table_file


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def page(folder, requests=3, **settings):
    return sorted(
        file.name
        for file in acb.write_report(account(growing(requests), **settings), folder, page=True)
    )


def edit(file):
    file.write_bytes(b"my note\n" + file.read_bytes())


def line(*heights):
    ax = plt.subplots()[1]
    ax.plot(heights)
    return ax


@pytest.mark.slow
def test_a_filled_in_issue_is_kept_once_the_page_has_been_moved(tmp_path):
    page(tmp_path)
    (tmp_path / "report.html").unlink()
    edit(tmp_path / "issue.md")
    before = contents(tmp_path)
    with pytest.raises(acb.InputError, match="issue.md"):
        page(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_without_its_page_a_report_still_tells_its_own_files_from_changed_ones(tmp_path):
    acb.write_report(account(growing(3)), tmp_path, titles=True)
    (tmp_path / "report.html").unlink()
    shutil.copy(tmp_path / "bill.png", tmp_path / "bill-2.png")
    for name in "bill.svg", "spending.csv":
        edit(tmp_path / name)
    saved = [file.name for file in acb.save_figure(line(1, 2), tmp_path / "mine")]
    kept = {
        name: contents(tmp_path)[name]
        for name in ("bill-2.png", "bill.svg", "spending.csv", *saved)
    }
    assert page(tmp_path) == ["issue.md", "report.html"]
    assert {
        name: held
        for name, held in contents(tmp_path).items()
        if name not in ("issue.md", "report.html")
    } == kept


@pytest.mark.parametrize(("first", "second"), [("en", "zh"), ("zh", "en")])
@pytest.mark.slow
def test_each_language_has_its_own_report(tmp_path, first, second):
    assert page(tmp_path, lang=first) == ["issue.md", "report.html"]
    before = contents(tmp_path)
    for requests in 3, 4:
        assert page(tmp_path, requests, lang=second) == [
            f"issue.{second}.md",
            f"report.{second}.html",
        ]
    assert before.items() < contents(tmp_path).items() and len(contents(tmp_path)) == 4
    assert f'href="issue.{second}.md"' in (tmp_path / f"report.{second}.html").read_text(
        encoding="utf-8"
    )
    assert (
        page(tmp_path, lang=first) == ["issue.md", "report.html"] and len(contents(tmp_path)) == 4
    )


@pytest.mark.slow
def test_the_figures_of_each_language_stay_and_the_terminal_names_the_new_files(tmp_path):
    history, out = table_file(tmp_path, growing(3)), tmp_path / "out"
    run("report", history, "--out", out)
    english = contents(out)
    said = run("report", history, "--out", out, "--lang", "zh")
    assert english.items() < contents(out).items() and len(contents(out)) == 2 * len(english)
    assert "issue.zh.md" in said and "report.zh.html" in said
    assert "`spending.zh.png`" in (out / "issue.zh.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_report_that_only_its_page_lists_is_replaced_unless_changed(tmp_path):
    def digest(text):
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    listing = f'<html lang="en"><meta name="acb-files" content="issue.md:{digest("text")} ">'
    head = listing + '<meta name="acb-page" content="{}">'
    (tmp_path / "report.html").write_text(head.format(digest(head.format(""))), encoding="utf-8")
    (tmp_path / "issue.md").write_text("filled in", encoding="utf-8")
    with pytest.raises(acb.InputError, match="issue.md"):
        page(tmp_path)
    (tmp_path / "issue.md").write_text("text", encoding="utf-8")
    assert page(tmp_path, lang="zh") == ["issue.zh.md", "report.zh.html"]
    assert page(tmp_path) == ["issue.md", "report.html"]


def test_the_users_own_matplotlib_picture_is_not_replaced(tmp_path):
    line(1, 2).figure.savefig(tmp_path / "x.png")
    before = contents(tmp_path)
    with pytest.raises(acb.InputError, match="x.png exists"):
        acb.save_figure(line(3, 4), tmp_path / "x")
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_a_saved_figure_is_replaced_until_it_is_changed(tmp_path):
    acb.save_figure(line(1, 2), tmp_path / "x")
    assert [file.name for file in acb.save_figure(line(3, 4), tmp_path / "x")] == [
        "x.png",
        "x.svg",
        "x.csv",
    ]
    (table := tmp_path / "x.csv").write_bytes(changed := table.read_bytes().replace(b"4.0", b"5.0"))
    assert (
        acb.save_figure(line(6, 7), tmp_path / "x")[-1].name == "x-numbers-1.csv"
        and table.read_bytes() == changed
    )
    edit(tmp_path / "x.svg")
    with pytest.raises(acb.InputError, match="x.svg exists"):
        acb.save_figure(line(8, 9), tmp_path / "x")


@pytest.mark.slow
def test_an_export_goes_beside_a_caption_that_was_changed(tmp_path):
    save_with_caption(line(1, 2), str(tmp_path / "x"), "Caption.\n")
    edit(tmp_path / "x.caption.md")
    before = contents(tmp_path)
    for _ in range(2):
        files = save_with_caption(line(3, 4), str(tmp_path / "x"), "Caption.\n")
        assert [file.name for file in files] == ["x-2.png", "x-2.svg", "x-2.csv", "x-2.caption.md"]
    assert before.items() < contents(tmp_path).items()


def test_a_marked_picture_is_still_a_picture(tmp_path):
    png, svg, _ = acb.save_figure(line(1, 2), tmp_path / "x")
    with Image.open(png) as picture:
        picture.verify()  # each chunk's checksum
    assert ElementTree.parse(svg).getroot().tag.endswith("svg")


def test_writing_the_skills_again_keeps_what_was_changed(tmp_path):
    acb.write_skills(tmp_path, acb.Settings(guard_tokens=1))
    assert "replaced_skills" not in run("skills", "--out", tmp_path)
    manual = tmp_path / "acb_plugin/skills/conversation_handoff/SKILL.md"
    edit(manual)
    (tmp_path / "cache_check.zip").write_bytes(b"mine")
    changed = manual.read_bytes()
    assert "replaced_skills" in run("skills", "--out", tmp_path)
    kept = {
        file.name: file.read_bytes()
        for file in (tmp_path / "replaced_skills").rglob("*")
        if file.is_file()
    }
    assert (
        kept == {"SKILL.md": changed, "cache_check.zip": b"mine"} and manual.read_bytes() != changed
    )
