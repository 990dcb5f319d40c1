"""`save_figure` takes the figures that people make by hand."""

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import acb

pytestmark = pytest.mark.slow
TABLE = pd.DataFrame({"u": [1, 2], "v": [3, 4]}, index=["a", "b"])


@pytest.fixture
def saved(tmp_path):
    def numbers(drawing, *columns):
        files = acb.save_figure(drawing, tmp_path / "figure", dpi=20)
        return pd.read_csv(files[-1])[list(columns)].to_numpy().tolist()

    yield numbers
    plt.close("all")


def test_panels_that_share_a_category_axis(saved):
    figure, (left, right) = plt.subplots(1, 2, sharey=True)
    left.barh(TABLE.index, TABLE.u)
    right.barh(TABLE.index, TABLE.v)
    expected = [[1, "a", 1], [1, "b", 2], [2, "a", 3], [2, "b", 4]]
    assert saved(figure, "panel", "y", "x") == expected
    assert saved(TABLE.plot.bar(subplots=True), "panel", "x", "y") == expected


def test_names_on_both_sides_and_one_that_no_font_has(saved):
    _, ax = plt.subplots()
    ax.bar(["a", "b\U0010fffd"], [1, 2])
    ax.tick_params(labeltop=True)
    assert saved(ax, "x", "y") == [["a", 1], ["b?", 2]]


def test_a_time_series_of_pandas_has_its_dates(saved):
    days = pd.Series([5, 6], pd.date_range("2026-01-01", periods=2))
    assert saved(days.plot(ax=plt.subplots()[1]), "x", "y") == [
        ["2026-01-01", 5],
        ["2026-01-02", 6],
    ]


def test_a_value_is_not_rounded_to_the_nearest_label(saved):
    _, ax = plt.subplots()
    ax.bar(["a", "b"], [0.2, 0.9])
    ax.set_yticks([0, 1], ["0%", "100%"])
    assert saved(ax, "x", "y") == [["a", 0.2], ["b", 0.9]]


def test_whatever_matplotlib_returned_and_an_inset(saved):
    figure, panels = both = plt.subplot_mosaic("AB")
    lines = panels["A"].plot([5])
    panels["A"].inset_axes((0.5, 0.5, 0.4, 0.4)).plot([7])
    for drawing in both, panels, lines, pd.Series(figure.axes):
        assert saved(drawing, "panel", "y") == [[1, 5], [2, 7]]


def test_a_3d_figure_is_saved_without_numbers(tmp_path):
    ax = plt.figure().add_subplot(projection="3d")
    ax.plot([1, 2], [3, 4], [5, 6])
    files = acb.save_figure(ax, tmp_path / "figure", dpi=20)
    assert [file.suffix for file in files] == [".png", ".svg"]
