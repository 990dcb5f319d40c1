import json
import re
from unittest.mock import patch

import nbformat
import pytest

from acb.notebook.copies import fresh_copy, originals
from acb.notebook.workspace import WIDGET, before_saving
from tests.helpers import chat, run, run_json
from tests.notebook.running import NOTEBOOKS, SETTINGS_CELL, code_cells, run_notebook


def prose(path):
    return [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown"]


def as_an_earlier_version(file, notes):
    copy = nbformat.read(file, 4)
    copy.metadata.acb.version = "earlier"
    copy.cells[0].source = notes
    nbformat.write(copy, file)
    return file.read_bytes()


@pytest.mark.parametrize("number", NOTEBOOKS)
def test_each_passage_is_in_chinese_and_names_the_same_code_and_links(number):
    cells = fresh_copy(NOTEBOOKS[number], "zh")["cells"]
    translated = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown"]
    for english, chinese in zip(prose(NOTEBOOKS[number]), translated, strict=True):
        assert re.search("[一-鿿]", chinese), english
        for same in r"`[^`]+`", r"\]\(.*?\)":
            assert set(re.findall(same, chinese)) == set(re.findall(same, english)), english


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
    assert len({file.name[:10] for file in tmp_path.glob("*.ipynb")}) == 24


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_an_older_copy_is_set_aside_whole_each_time(tmp_path, lang):
    run("notebooks", "--out", tmp_path, "--lang", lang)
    file = tmp_path / "03_summary_dip.ipynb"
    fresh = file.read_bytes()
    first = as_an_earlier_version(file, "my notes")
    assert "old_03_summary_dip.ipynb" in run("notebooks", "--out", tmp_path)
    second = as_an_earlier_version(file, "more notes")
    assert run_json("notebooks", "--out", tmp_path) == {
        "files": [str(file)],
        "set_aside": [str(tmp_path / "old2_03_summary_dip.ipynb")],
    }
    assert (tmp_path / "old_03_summary_dip.ipynb").read_bytes() == first
    assert (tmp_path / "old2_03_summary_dip.ipynb").read_bytes() == second
    assert file.read_bytes() == fresh
    assert run_json("notebooks", "--out", tmp_path) == {"files": [], "set_aside": []}


def test_acb_lab_brings_the_new_notebooks_and_opens_the_new_first_one(tmp_path):
    folder = tmp_path / "my_notebooks"
    run("notebooks", "--out", folder)
    mine = as_an_earlier_version(folder / "00_start_here.ipynb", "my notes")
    with patch("acb.notebook.workspace.serve") as serve:
        said = run("lab")
    assert "with your edits and results, as: old_00_start_here.ipynb" in said
    assert (folder / "old_00_start_here.ipynb").read_bytes() == mine
    assert prose(serve.call_args.args[1])[0].startswith("# Is my hit rate")


def test_a_notebook_that_is_no_copy_of_ours_is_left_alone_and_named(tmp_path):
    mine = json.dumps({"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5})
    (tmp_path / "03_summary_dip.ipynb").write_text(mine, encoding="utf-8")
    assert "left alone: 03_summary_dip.ipynb." in run("notebooks", "--out", tmp_path)
    assert (tmp_path / "03_summary_dip.ipynb").read_text(encoding="utf-8") == mine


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


def test_a_link_within_a_notebook_goes_by_its_cell():
    """JupyterLab does not find a Chinese heading by its name."""
    targets = []
    for original in originals():
        cells = nbformat.read(original, 4).cells
        headings = {f"cell-id={cell.id}": cell.source.partition("\n")[0] for cell in cells}
        links = re.findall(r"\]\(#(.*?)\)", "".join(prose(original)))
        targets += [headings[link] for link in links]
    assert targets == ["## The answer"]


@pytest.mark.slow
@pytest.mark.parametrize("number", NOTEBOOKS)
def test_an_english_notebook_stays_english_though_chinese_is_saved(tmp_path, number):
    chat((1000, 0), (3000, 1000)).to_csv("mine.csv", index=False)
    (tmp_path / "acb.toml").write_text('lang = "zh"', encoding="utf-8")
    # These three also call functions that are given no account.
    ran = run_notebook(number, until=None if number in ("06", "07", "10") else SETTINGS_CELL)
    assert 'lang = "en"' in ran.text
    assert re.findall("[一-鿿]+", ran.text + "".join(ran.drawn)) == []
