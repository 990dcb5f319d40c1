"""Read back what an Axes shows."""

from matplotlib.text import Text


def line(ax, label):
    (found,) = (mark for mark in ax.lines if mark.get_label() == label)
    return [tuple(point) for point in found.get_xydata().tolist()]


def bars(ax, place=0):
    """Each horizontal bar's name and length, from the top down."""
    names = [tick.get_text() for tick in ax.get_yticklabels()]
    return {names[round(bar.get_center()[1])]: bar.get_width() for bar in ax.containers[place]}


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def words(ax):
    ax.figure.draw_without_rendering()
    return " ".join(
        " ".join(text.get_text() for text in ax.findobj(Text) if text.get_visible()).split()
    )
