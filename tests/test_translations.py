"""Every sentence has its Chinese, and no Chinese is left without its sentence."""

from string import Formatter

import pytest

from tests.conftest import ROOT
from tools.translations import CATALOGUES, compiled, stored, wanted

AFTER_A_CHANGE = "run `make translations`, and write the Chinese that it asks for"


def placeholders(sentence):
    return {name for _, name, _, _ in Formatter().parse(sentence) if name is not None}


@pytest.mark.slow
@pytest.mark.parametrize("name", CATALOGUES)
def test_the_catalogue_holds_just_what_is_said(name):
    chinese = stored(name)
    catalogue = wanted(name, chinese)
    said = {entry.id for entry in catalogue if entry.id}
    assert said
    assert sorted(english for english in said if not chinese.get(english)) == [], AFTER_A_CHANGE
    assert sorted(chinese.keys() - said) == [], AFTER_A_CHANGE
    assert (ROOT / name).with_suffix(".mo").read_bytes() == compiled(catalogue), AFTER_A_CHANGE


@pytest.mark.parametrize("name", CATALOGUES)
def test_the_chinese_asks_for_no_value_that_the_english_lacks(name):
    pairs = stored(name).items()
    assert [en for en, zh in pairs if not placeholders(zh) <= placeholders(en)] == []
