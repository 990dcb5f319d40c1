import csv
import errno
import os
import re
import warnings

import matplotlib.pyplot as plt
import pytest

import acb
from acb.present.plots.fonts import fonts
from acb.present.text.markup import code, markdown_table
from simulator.screens import node
from tests.helpers import START, Phone, account, chat, claude_code, growing, run, run_json
from tests.plots.drawn import bars

CLAUDE = "claude-sonnet-4-5"
TITLE = "=SECRET|$x^$ `a` <b>@me"
PICKED = ("--cause", "unexplained")


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def everything(folder):
    return b"".join(file.name.encode() + file.read_bytes() for file in folder.iterdir())


@pytest.fixture
def private(tmp_path):
    phone = Phone().chat("SECRETID", title=TITLE, currentWindowSize=9000)
    phone.turn(
        "SECRETID",
        10,
        (5000, 0),
        (6000, 4992),
        (7000, 64),
        asked="SECRETTEXT",
        content="<think>SECRET</think>",
    )
    return phone.write(tmp_path / "SECRETPATH.zip")


@pytest.mark.slow
def test_a_report_is_private_unless_asked_and_replaces_an_earlier_one(private, tmp_path):
    out, screens = tmp_path / "out", tmp_path / "screens"
    screens.mkdir()
    (screens / "SECRETNAME.xml").write_text(
        node("Button", (0, 0, 9, 9), text="SECRETSCREEN"), encoding="utf-8"
    )
    run("report", private, "--out", out, "--screens", screens, "--titles", *PICKED)
    issue = (out / "issue.md").read_text(encoding="utf-8")
    assert " 2026-12-01 00:00 `` =SECRET|$x^$ `a` <b>@me ``. " in issue
    assert read_csv(out / "conversations.csv")[0]["title"] == "'" + TITLE
    assert b"SECRETSCREEN" in everything(out)

    (out / "mine.png").write_bytes(b"kept")
    assert f"2026-12-01 00:00 {TITLE}" in run("report", private, "--out", out, "--screens", screens)
    assert b"SECRET" not in everything(out) and (out / "mine.png").read_bytes() == b"kept"
    drawn = {file.stem for file in out.glob("*.svg")}
    assert {"summary", "causes", "conversation"} <= drawn and "summary_dip" not in drawn
    assert all((out / f"{name}.{form}").stat().st_size for name in drawn for form in ("png", "csv"))


@pytest.mark.slow
def test_the_issue(tmp_path):
    rows = chat((5000, 0), (6000, 4992), (7000, 0), (8000, 6976), cache_write_tokens=8)
    history = account(rows, prices={"m": {"input": 1000, "cached": 100}})
    acb.write_report(history, tmp_path / "out", cause="unexplained")
    text = (tmp_path / "out/issue.md").read_text(encoding="utf-8")
    # 6,000 were lost, at $0.0009 extra.
    assert r"6,000 tokens sent again, an estimated \$5.40" in text
    assert "| **3** | 10 s | 7,000 | 0 | 6,000 | 8 | 2026-12-01 00:00:20 | `m` |" in text
    assert "- Version (to fill in):" in text and "not default: `prices`" in text
    assert "`defect.png`, `conversation.png`" in text
    assert [row["lost_tokens"] for row in read_csv(tmp_path / "out/conversation.csv")] == [
        "0",
        "0",
        "6000",
        "0",
    ]


@pytest.mark.slow
def test_a_chinese_report_with_a_fix_date(tmp_path):
    if len(fonts()) == 1:
        pytest.skip("no Chinese font is installed")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*Glyph")
        files = run_json(
            "report",
            acb.FAULTY_SAMPLE,
            "--out",
            tmp_path,
            "--lang",
            "zh",
            "--fix-date",
            "2026-11-07",
        )
    text = (tmp_path / "issue.md").read_text(encoding="utf-8")
    assert "**可修复" in text
    assert re.search(r"\+[\d.]+ 个百分点", (tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "`before_after.png`" in text
    for name in files["files"]:
        assert not name.endswith(".svg") or "模拟" in (tmp_path / name).read_text(
            encoding="utf-8"
        ), name


@pytest.mark.slow
def test_a_history_with_no_cache_figure_still_gets_a_report(tmp_path):
    acb.write_report(account(chat((1000, None), (2000, None)), fix_date="2026-12-01"), tmp_path)
    text = (tmp_path / "issue.md").read_text(encoding="utf-8")
    assert (
        "**Unknown" in text
        and "0.0%" not in text
        and "nan" not in text
        and "`causes.png`" not in text
    )


def test_the_report_never_overwrites_its_input(tmp_path):
    chat((1000, 0)).to_csv(path := tmp_path / "conversations.csv", index=False)
    with pytest.raises(acb.InputError, match="which is the history"):
        acb.write_report(acb.load(path), tmp_path)


def issue(history, folder, **options):
    acb.write_report(history, folder, page=True, **options)
    return (folder / "issue.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_figure_of_the_miss_is_that_of_the_issue(tmp_path):
    healthy = growing(30, model=CLAUDE, version="2.1.9")
    paused = growing(2, {1: 0}, name="b", start_tokens=90_000, model=CLAUDE, start=5, gap=7200)
    broken = growing(3, {2: 0}, name="c", model=CLAUDE, start=9, events=["", "", "tool_search"])
    history = account(*map(claude_code, (healthy, paused, broken)))
    acb.write_report(history, tmp_path, trigger="tool_search")
    text = (tmp_path / "issue.md").read_text(encoding="utf-8")
    assert re.match(r"# A tool search .* \(2.1.250\)", text)
    assert "request 3 of conversation #3 " in text
    assert {row["number"] for row in read_csv(tmp_path / "conversation.csv")} == {
        "2"
    }  # the costliest
    assert {row["number"] for row in read_csv(tmp_path / "miss.csv")} == {
        "3"
    } and "`miss.png`" in text
    of_samples = {"ui_pruning", "dump_bytes", "anchors", "prefix_experiments"}
    assert of_samples.isdisjoint(file.stem for file in tmp_path.iterdir())


@pytest.mark.slow
def test_projects_paths_and_account_numbers_do_not_get_through(tmp_path):
    models = ["/home/SECRET/q.gguf"] * 2 + [
        "arn:aws:bedrock:us-east-1:123456789012:inference-profile/x"
    ] * 2
    rows = growing(
        4, {1: 0}, model=models, project="SECRET", stated_change="C:\\Users\\SECRET\\notes.md"
    )
    text = issue(
        account(rows, prices={models[0]: {"input": 1000}}).where(project="SECRET"), tmp_path
    )
    assert not re.search(b"SECRET|123456789012", everything(tmp_path)) and r"Cost: \$41.00" in text


@pytest.mark.slow
def test_a_report_keeps_every_file_that_it_did_not_write(tmp_path):
    for name in "tool_costs.csv", "bill.png":
        (tmp_path / name).write_bytes(b"mine")
    history = account(growing(3))
    assert tmp_path / "bill-2.png" in acb.write_report(history, tmp_path)
    (tmp_path / "spending.csv").write_bytes(b"mine")  # an edit makes it the user's
    issue(history, tmp_path)
    kept = {
        file.name: file.read_bytes()
        for file in tmp_path.iterdir()
        if file.suffix not in (".md", ".html")
    }
    assert kept == dict.fromkeys(["tool_costs.csv", "bill.png", "spending.csv"], b"mine")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["issue.md", "report.html"])
def test_someone_elses_text_or_page_stops_the_report(tmp_path, name):
    (tmp_path / name).write_bytes(b"mine")
    with pytest.raises(acb.InputError, match=name):
        issue(account(growing(3)), tmp_path)
    assert everything(tmp_path) == name.encode() + b"mine"


@pytest.mark.slow
def test_a_killed_runs_draft_is_cleared(tmp_path):
    (tmp_path / "tool_costs.csv").write_bytes(b"mine")
    (draft := tmp_path / ".draft-killed").mkdir()
    (draft / "conversations.csv").write_bytes(b"SECRET")
    issue(account(growing(3)), tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == [
        "issue.md",
        "report.html",
        "tool_costs.csv",
    ]


@pytest.mark.slow
def test_a_cause_is_one_bar_with_the_amount_of_the_table():
    rows = growing(
        4,
        {1: 0, 2: 0, 3: 0},
        model=CLAUDE,
        time=[START + second for second in (0, 600, 1200, 9000)],
    )
    history = account(claude_code(rows))
    assert sorted(bars(acb.plot_causes(history)).values()) == [
        3000,
        20_000,
        20_000 + 21_000 + 22_000,
    ]
    assert acb.causes(history).tokens.expired == 63_000


@pytest.mark.slow
def test_an_edited_page_is_not_overwritten(tmp_path):
    issue(account(growing(3)), tmp_path)
    page = tmp_path / "report.html"
    page.write_bytes(edited := page.read_bytes().replace(b"<main>", b"<main>my note"))
    with pytest.raises(acb.InputError, match="report.html"):
        issue(account(growing(4)), tmp_path)
    assert page.read_bytes() == edited


@pytest.mark.slow
def test_all_files_of_a_narrowed_report_cover_its_period(tmp_path):
    rows = chat((1000, 0), (2000, 1000), (3000, 2000), (4000, 1500), (5000, 0), gap=86_400)
    history = account(
        rows, chat((9000, 0), name="b", start=60), since="2026-12-03", until="2026-12-04"
    )
    acb.write_report(history, tmp_path)
    (row,) = read_csv(tmp_path / "conversations.csv")
    assert (row["number"], row["started"], row["requests"]) == ("1", "2026-12-01 00:00", "2")
    assert (row["hit_rate"], row["window_tokens"]) == ("0.5", "4000") and re.fullmatch(
        "c.{6}", row["short_id"]
    )
    for name in "conversation", "prompt_parts":
        assert [row["request"] for row in read_csv(tmp_path / f"{name}.csv")] == ["3", "4"]
    assert not (tmp_path / "handoff_scores.csv").exists()


@pytest.mark.slow
def test_control_characters_reach_no_file(tmp_path):
    history = account(growing(3, output_tokens=100))
    history.requests["model"], history.requests["tools"] = "m\x1b[31m\x07", "t\x1b]0;x\x9b"
    for file in acb.write_report(history, tmp_path):
        assert file.suffix == ".png" or not re.search(
            "[\x07\x1b\x9b]", file.read_text(encoding="utf-8")
        ), file.name


@pytest.mark.parametrize(("number", "advises_space"), [(errno.EACCES, False), (errno.ENOSPC, True)])
def test_the_advice_fits_why_a_folder_cannot_be_written(
    tmp_path, monkeypatch, number, advises_space
):
    def refusing(call):
        def refuse(path, *more, **options):
            if str(path).startswith(str(tmp_path / "locked")):
                raise OSError(number, os.strerror(number))
            return call(path, *more, **options)

        return refuse

    history = account(growing(3))
    with (
        monkeypatch.context() as patch,
        pytest.raises(acb.InputError, match="Cannot write") as error,
    ):
        for name in "stat", "mkdir":  # as under a folder that cannot be entered
            patch.setattr(os, name, refusing(getattr(os, name)))
        acb.write_report(history, tmp_path / "locked" / "out")
    assert ("Free some space" in str(error.value)) == advises_space


def test_save_figure_on_ones_own_axes(tmp_path):
    ax = plt.subplots()[1]
    assert acb.plot_hit_by_position(account(chat((1000, 0), (2000, 500))), ax=ax) is ax
    files = acb.save_figure(ax, tmp_path / "new" / "v1.2")
    assert [file.name for file in files] == ["v1.2.png", "v1.2.svg", "v1.2.csv"]
    rows = [(row["position"], row["hit_rate"], row["evidence"]) for row in read_csv(files[2])]
    assert rows == [("1", "0.0", "measured"), ("2", "0.25", "measured")]


def test_text_cannot_leave_its_cell():
    assert markdown_table([["h"], [code("a\\|b\n`")]]).splitlines()[2] == r"| `` a\\\|b ` `` |"


def test_copying_the_notebooks_keeps_the_users_work(tmp_path):
    (tmp_path / "00_start_here.ipynb").write_text("mine", encoding="utf-8")
    assert len(run_json("notebooks", "--out", tmp_path)["files"]) == 11
    assert (tmp_path / "00_start_here.ipynb").read_text(encoding="utf-8") == "mine"
