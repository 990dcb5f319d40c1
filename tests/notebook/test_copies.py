import json
import re

import nbformat
import pytest

from acb.notebook.workspace import WIDGET, before_saving, digest, originals, translations
from tests.helpers import run, run_json
from tests.notebook.running import NOTEBOOKS, code_cells


def prose(path):
    return [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown"]


def test_each_english_passage_has_its_translation_and_no_other_is_left():
    english = {digest(passage): passage for path in originals() for passage in prose(path)}
    chinese = translations()
    assert {key: passage for key, passage in english.items() if key not in chinese} == {}, (
        "translate into zh.toml"
    )
    assert sorted(chinese.keys() - english.keys()) == [], "their English has changed"
    for key, passage in english.items():
        assert re.search("[一-鿿]", chinese[key])
        for same in (
            r"`[^`]+`",
            r"\]\([^#].*?\)",
        ):  # the code that it names, and its links to other pages
            assert set(re.findall(same, chinese[key])) == set(re.findall(same, passage)), key


@pytest.mark.parametrize("number", NOTEBOOKS)
def test_the_code_is_the_same_in_both_languages_and_has_no_prose(number):
    english, chinese = code_cells(number), code_cells(number, "zh")
    assert english[1:] == chinese[1:] and not any("  # " in cell for cell in english[1:])
    assert 'lang="zh"' in chinese[0] and "# try" not in chinese[0]


def test_copies_are_valid_have_no_outputs_and_are_never_overwritten(tmp_path):
    folder = tmp_path / "my_notebooks"
    files = run_json("notebooks", "--out", folder, "--lang", "zh")["files"]
    assert [re.split(r"[/\\]", file)[-1] for file in files] == [path.name for path in originals()]
    copy = nbformat.read(files[0], 4)
    nbformat.validate(copy)
    assert "命中率" in copy.cells[0].source and not any(cell.get("outputs") for cell in copy.cells)
    copy.cells[0].source = "my notes"
    nbformat.write(copy, files[0])
    assert run("notebooks", "--out", folder) == f"已把 0 个新笔记本复制到 {folder}。\n"
    assert prose(files[0])[0] == "my notes"


def test_chinese_copies_go_beside_english_ones_and_link_to_each_other(tmp_path):
    run("notebooks", "--out", tmp_path)
    (tmp_path / "acb.toml").write_text('lang = "zh"', encoding="utf-8")
    run("notebooks", "--out", tmp_path)
    assert prose(tmp_path / "01_first_request.ipynb")[0].startswith("# Does")
    assert "(00_中文_start_here.ipynb)" in prose(tmp_path / "01_中文_first_request.ipynb")[0]


def test_two_languages_differ_where_the_file_list_cuts_names_off(tmp_path):
    for lang in "zh", "en", "zh", "en":
        run("notebooks", "--out", tmp_path, "--lang", lang)
    assert sorted(file.name[:10] for file in tmp_path.glob("00*")) == ["00_English", "00_start_h"]
    assert len({file.name[:10] for file in tmp_path.glob("*.ipynb")}) == 20


def test_a_chinese_copy_under_its_earlier_name_is_not_made_twice(tmp_path):
    run("notebooks", "--out", tmp_path)
    run("notebooks", "--out", tmp_path, "--lang", "zh")
    (tmp_path / "00_中文_start_here.ipynb").rename(tmp_path / "00_start_here.zh.ipynb")
    assert run_json("notebooks", "--out", tmp_path, "--lang", "zh")["files"] == []


def test_a_copy_from_the_first_release_is_kept_and_named(tmp_path):
    old = json.dumps({"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5})
    (tmp_path / "03_summary_dip.ipynb").write_text(old, encoding="utf-8")
    assert "earlier version, and were kept: 03_summary_dip.ipynb." in run(
        "notebooks", "--out", tmp_path
    )
    assert (tmp_path / "03_summary_dip.ipynb").read_text(encoding="utf-8") == old


def test_a_saved_notebook_keeps_a_widgets_text_alone():
    output = {"data": {WIDGET: {"model_id": "gone"}, "text/plain": "Run this cell."}}
    before_saving(
        {"type": "notebook", "content": {"cells": [{"source": "prose"}, {"outputs": [output, {}]}]}}
    )
    assert output == {"data": {"text/plain": "Run this cell."}}


def test_a_long_loads_progress_bar_is_saved_as_nothing():
    output = {"data": {WIDGET: {"model_id": "gone"}, "text/plain": "Output()"}}
    before_saving({"type": "notebook", "content": {"cells": [{"outputs": [output]}]}})
    assert output == {"data": {"text/plain": ""}}
