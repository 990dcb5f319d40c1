import csv
from datetime import date

import matplotlib.pyplot as plt
import pytest

import acb
from tests.helpers import account, chat

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.fixture
def ax():
    return acb.plot_hit_by_position(account(chat((1000, 0), (2000, 500))))


@pytest.fixture
def blank():
    return acb.plot_around_summaries(account(chat((1000, 0))))


@pytest.mark.slow
def test_a_pdf_and_a_dpi(ax, tmp_path):
    files = acb.save_figure(ax, tmp_path / "x.pdf", dpi=50)
    assert [file.name for file in files] == ["x.png", "x.svg", "x.pdf", "x.csv"]
    assert files[2].read_bytes().startswith(b"%PDF") and plt.imread(files[0]).shape[:2] == (
        210,
        400,
    )
    assert sorted(tmp_path.iterdir()) == sorted(files)


@pytest.mark.slow
def test_nothing_old_stays_beside_a_new_picture(ax, blank, tmp_path):
    old = acb.save_figure(ax, tmp_path / "x.pdf")[2].read_bytes()
    acb.save_figure(blank, tmp_path / "x")
    assert not (tmp_path / "x.csv").exists() and (tmp_path / "x.pdf").read_bytes() != old


@pytest.mark.slow
def test_the_users_own_files_are_kept(ax, blank, tmp_path):
    for name in "x.csv", "x.pdf", "photo.png":
        (tmp_path / name).write_bytes(b"mine,evidence\n1,measured\n")
    assert acb.save_figure(ax, tmp_path / "x")[-1].name == "x-numbers-1.csv"
    acb.save_figure(blank, tmp_path / "x")
    with pytest.raises(acb.InputError, match="photo.png exists"):
        acb.save_figure(ax, tmp_path / "photo")
    kept = {file.name for file in tmp_path.iterdir() if file.read_bytes().startswith(b"mine")}
    assert kept == {"x.csv", "x.pdf", "photo.png"} and len(list(tmp_path.iterdir())) == 5


def test_a_figure_in_plain_matplotlib(tmp_path):
    figure, (left, right) = plt.subplots(1, 2)
    left.plot([date(2026, 12, 1), date(2026, 12, 2)], [0.5, 0.75], label="=mine")
    left.axhline(0.9, label="goal")
    right.barh(["短", "long"], [3, 4])
    right.set_title("命中率 \U0001f9ea")
    assert read_csv(acb.save_figure(figure, tmp_path / "x")[-1]) == [
        ["panel", "series", "x", "y", "evidence"],
        ["1", "'=mine", "2026-12-01 00:00:00+00:00", "0.5", "as drawn"],
        ["1", "'=mine", "2026-12-02 00:00:00+00:00", "0.75", "as drawn"],
        ["1", "goal", "", "0.9", "as drawn"],
        ["2", "1", "3.0", right.get_yticklabels()[0].get_text(), "as drawn"],
        ["2", "1", "4.0", "long", "as drawn"],
    ]


def test_a_histogram_and_a_scatter(tmp_path):
    ax = plt.subplots()[1]
    ax.hist([1, 1, 3], bins=[0, 2, 4])
    ax.scatter([5], [6], label="dot")
    rows = read_csv(acb.save_figure(ax, tmp_path / "x")[-1])[1:]
    assert [(float(x), float(y)) for _, x, y, _ in rows] == [(5, 6), (1, 2), (3, 1)]


def test_what_the_reader_adds_is_saved_too(ax, tmp_path):
    ax.plot([1], [0.5], label="mine")
    header, *rows = read_csv(acb.save_figure(ax, tmp_path / "x")[-1])
    assert [(row[header.index("hit_rate")], row[-2], row[-1]) for row in rows] == [
        ("0.0", "", "measured"),
        ("0.25", "", "measured"),
        ("", "0.5", "as drawn"),
    ]


def test_mistakes_get_a_sentence(ax, tmp_path):
    with pytest.raises(acb.InputError, match="not a list"):
        acb.save_figure([], tmp_path / "x")
    with pytest.raises(acb.InputError, match="dpi is a number"):
        acb.save_figure(ax, tmp_path / "x", dpi=0)
    with pytest.raises(acb.InputError, match="is a folder"):
        acb.save_figure(ax, f"{tmp_path}/")
    assert not list(tmp_path.iterdir())


def test_a_band_is_saved_as_its_bounds(tmp_path):
    ax = plt.subplots()[1]
    ax.plot([1, 2], [5, 6], label="mine")
    ax.fill_between([1, 2], [4, 3], [7, 8])
    header, *rows = read_csv(acb.save_figure(ax, tmp_path / "x")[-1])
    assert header == ["series", "x", "y", "low", "high", "evidence"]
    assert [row[:5] for row in rows[2:]] == [
        ["band", "1.0", "", "4.0", "7.0"],
        ["band", "2.0", "", "3.0", "8.0"],
    ]
