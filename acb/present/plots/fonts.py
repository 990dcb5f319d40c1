"""Text that the installed fonts can draw, so that no figure shows boxes."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.category import StrCategoryFormatter
from matplotlib.text import Text
from matplotlib.ticker import FixedFormatter, FuncFormatter

from acb.account import Account
from acb.words import say

LATIN_FONT = "DejaVu Sans"  # comes with matplotlib
CJK_FONTS = (
    "Microsoft YaHei",
    "SimHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "Heiti SC",
    "Arial Unicode MS",
    "Noto Sans CJK SC",
    "Noto Sans SC",
    "Source Han Sans SC",
    "Noto Sans CJK JP",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
    "Droid Sans Fallback",
)
STAND_IN = "?"


def _chinese_fonts() -> list[str]:
    listed = font_manager.fontManager.ttflist
    installed = {
        font.name for font in listed if font.name in CJK_FONTS and Path(font.fname).exists()
    }
    return [name for name in CJK_FONTS if name in installed]


@cache
def fonts() -> list[str]:
    """The Latin font, and then a Chinese one if there is any."""
    if not _chinese_fonts():
        # matplotlib lists the fonts on its first run, and never sees those installed later.
        listed = {font.fname for font in font_manager.fontManager.ttflist}
        for path in set(font_manager.findSystemFonts()) - listed:
            with suppress(Exception):  # as matplotlib does, for a file that is no usable font
                font_manager.fontManager.addfont(path)
    return [LATIN_FONT, *_chinese_fonts()[:1]]


def can_draw(text: str, families: list[str] | None = None) -> bool:
    if text.isascii() and text.isprintable():
        return True
    wanted = [font_manager.FontProperties(family=[name]) for name in families or fonts()]
    faces = [font_manager.get_font(font_manager.findfont(font)) for font in wanted]
    signs = set(text) - {"\n"}
    return all(any(face.get_char_index(ord(sign)) for face in faces) for sign in signs)


def drawable(text: str, families: list[str] | None = None) -> str:
    """The text, with one stand-in for each run of characters that no font has."""
    runs = groupby(text, lambda sign: can_draw(sign, families))
    return "".join("".join(run) if known else STAND_IN for known, run in runs)


@cache
def _note_missing_font() -> None:
    """Once, and in Chinese, which a terminal or browser draws with fonts of its own."""
    logging.getLogger("acb").warning(
        say(
            "No Chinese font was found, so figures are in English. Install Noto Sans CJK, then "
            "run again; in a notebook, restart the kernel first.",
            "zh",
        )
    )


def for_drawing(account: Account) -> Account:
    """The account whose words a figure uses: in English where no font has Chinese."""
    if account.settings.lang == "en" or len(fonts()) > 1:
        return account
    _note_missing_font()
    return account.tweak(lang="en")


def has_names(axis: Axis) -> bool:
    """Whether its ticks are labelled with given words."""
    return isinstance(
        axis.get_major_formatter(), FuncFormatter | FixedFormatter | StrCategoryFormatter
    )


def names_of_ticks(axis: Axis) -> list[str]:
    """One for each tick, also where the labels are hidden or stand on both sides."""
    return axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))


def _tick_names(axis: Axis) -> list[Text]:
    """Labels are written anew at each drawing, so what cannot be drawn is replaced in the axis."""
    if not has_names(axis):
        return []
    names = list(map(str, names_of_ticks(axis)))
    if not all(map(can_draw, names)):
        axis.set_ticks(axis.get_majorticklocs(), list(map(drawable, names)))
    return axis.get_ticklabels()


def _texts(artist: Artist) -> Iterator[Text]:
    """All but the numbers on the axes, which need nothing and are slow to make."""
    if isinstance(artist, Text):
        yield artist
    elif isinstance(artist, Axis):
        yield artist.label
        yield from _tick_names(artist)
    else:
        for child in artist.get_children():
            yield from _texts(child)


def mend_text(figure: Artist, plain: bool = False) -> None:
    """Give each text the fonts that it lacks, and a stand-in for what no font has.

    In `plain` text, `$` is a currency sign and starts no formula.
    """
    for text in _texts(figure):
        if plain:
            text.set_parse_math(False)
        own = list(text.get_fontfamily())
        if not can_draw(text.get_text(), own):
            families = [*own, *(name for name in fonts() if name not in own)]
            text.set(fontfamily=families, text=drawable(text.get_text(), families))
