"""Fonts come and go after matplotlib has listed them. One of its own stands in for the Chinese
font."""

from dataclasses import replace

import pytest
from matplotlib import font_manager

from acb.present.plots import fonts

CHINESE = "STIXGeneral"


@pytest.fixture
def font(monkeypatch):
    """The stand-in, taken off matplotlib's list."""
    listed = font_manager.fontManager.ttflist
    monkeypatch.setattr(
        font_manager.fontManager, "ttflist", [font for font in listed if font.name != CHINESE]
    )
    monkeypatch.setattr(fonts, "CJK_FONTS", (CHINESE,))
    fonts.fonts.cache_clear()
    yield next(font for font in listed if font.name == CHINESE)
    fonts.fonts.cache_clear()


def test_a_font_installed_since_is_found_among_damaged_ones(font, tmp_path, monkeypatch):
    (damaged := tmp_path / "damaged.ttf").write_bytes(b"no font")
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(damaged), font.fname])
    assert fonts.fonts() == ["DejaVu Sans", CHINESE]
    assert font_manager.findfont(CHINESE, fallback_to_default=False) == font.fname


def test_a_font_removed_since_is_not_used(font, tmp_path, monkeypatch):
    font_manager.fontManager.ttflist.append(replace(font, fname=str(tmp_path / "removed.ttf")))
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    assert fonts.fonts() == ["DejaVu Sans"]
