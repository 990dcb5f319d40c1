"""What a notebook does with the user's files: those that it reads, exports and saves to."""

import json
import shutil
import tomllib
import zipfile
from pathlib import Path
from unittest.mock import patch

import pytest

import acb
from acb.places import SAMPLE_SCREENS
from tests.helpers import Phone, chat, write_json
from tests.notebook.running import SETTINGS_CELL, run_notebook

pytestmark = pytest.mark.slow
CLOCK = "Be brief.\nToday is 2026-12-01.\n"


def exported():
    return sorted(file.name for file in Path("figures").iterdir())


def one_chat():
    chat((1000, 0), (3000, 1000)).to_csv("mine.csv", index=False)


def test_a_run_with_no_figure_keeps_the_earlier_export():
    run_notebook("04")
    earlier = {file: file.read_bytes() for file in Path("figures").iterdir()}
    one_chat()
    assert "Nothing was exported" in run_notebook("04").text
    assert (
        len(earlier) == 4
        and {file: file.read_bytes() for file in Path("figures").iterdir()} == earlier
    )


def test_a_caption_names_no_private_agent_tool_or_price(tmp_path):
    chat((1000, 0), (3000, 1000), source="SECRET").to_csv("mine.csv", index=False)
    (tmp_path / "acb.toml").write_text(
        'look_tools = ["SECRET"]\n[prices.SECRET]\ninput = 1', encoding="utf-8"
    )
    run = run_notebook("01")
    run.names["nb"].export(run.names["ax"], "figures/own", "My own words.")
    assert [name for name in exported() if b"SECRET" in Path("figures", name).read_bytes()] == []


def test_each_language_has_its_own_export():
    one_chat()
    run_notebook("01")
    english = Path("figures/first_request.png").read_bytes()
    run_notebook("01", "zh")
    assert Path("figures/first_request.png").read_bytes() == english
    assert [name for name in exported() if ".zh." in name] == [
        f"first_request.zh.{form}" for form in ("caption.md", "csv", "png", "svg")
    ]


def test_a_caption_lists_the_settings_behind_its_figure_alone(tmp_path):
    one_chat()
    (tmp_path / "acb.toml").write_text(
        'window_high = 90000\ncurrency = "CNY"\nshort_requests = 2', encoding="utf-8"
    )
    run_notebook("01")
    run = run_notebook("02")
    run.names["nb"].export(run.names["ax"], "figures/own", "My own words.")
    names = "first_request", "short_vs_long", "own"
    captions = [Path(f"figures/{name}.caption.md").read_text(encoding="utf-8") for name in names]
    listed = [
        [name for name in ("window_high", "currency", "short_requests") if name in text]
        for text in captions
    ]
    assert listed == [[], ["short_requests"], ["window_high", "currency", "short_requests"]]


def test_saving_from_a_chinese_notebook_leaves_the_english_ones_english(tmp_path):
    one_chat()
    edits = [("=saved.currency,", '="CNY",'), ("keep = False", "keep = True")]
    assert "已保存" in run_notebook("00", "zh", edits, SETTINGS_CELL).text
    assert tomllib.loads((tmp_path / "acb.toml").read_text(encoding="utf-8")) == {
        "format": 1,
        "currency": "CNY",
    }


def test_the_sample_is_not_called_the_users_history():
    Path("mine.xml").write_bytes((SAMPLE_SCREENS / "login.xml").read_bytes())
    said = run_notebook("05").text
    assert "press the upload button" in said and "Using 1 UI dump of your own" in said
    assert "This part is about the simulated sample" in said


def test_a_prompt_is_read_whatever_its_ending_or_else_named():
    one_chat()
    for name in "system.yaml", "SYSTEM_PROMPT", "prompt.rtf":
        Path(name).write_text(CLOCK, encoding="utf-8")
    run = run_notebook("06")
    assert "system.yaml\nLine 2" in run.text and "SYSTEM_PROMPT\nLine 2" in run.text
    assert "we do not know their kind: prompt.rtf." in run.text
    assert run.names["nb"].prompts("prompt.rtf") == {"prompt.rtf": CLOCK}
    assert (
        "we do not know their kind: prompt.rtf." in run_notebook("06").text
    )  # and not the first run's export


def test_bodies_go_by_what_they_hold_or_as_the_user_says():
    one_chat()
    opening = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
    more = [{"role": "assistant", "content": "Hi"}, {"role": "user", "content": "Go on"}]
    for name, messages in ("before.json", opening), ("after.json", opening + more):
        write_json(Path(name), {"model": "deepseek-flash", "messages": messages})
    run = run_notebook("06", until="len(diffs)")
    assert [(old.name, new.name) for old, new in run.names["pairs"]] == [
        ("before.json", "after.json")
    ]
    assert "Of 1 pair of your bodies, 0 break" in run.text
    chosen = run_notebook(
        "06", edits=[("order = []", 'order = ["after.json", "before.json"]')], until="len(diffs)"
    )
    assert [(old.name, new.name) for old, new in chosen.names["pairs"]] == [
        ("after.json", "before.json")
    ]
    with pytest.raises(acb.InputError, match="No request body is called later.json"):
        run.names["nb"].bodies(order=["before.json", "later.json"])


def test_an_uploaded_table_with_unknown_columns_is_named():
    Path("usage.csv").write_text("when,how_many,fee\n2026-12-01,100,0.1\n", encoding="utf-8")
    try:
        said = run_notebook("00", until=SETTINGS_CELL).text
    except acb.InputError as refusal:
        said = str(refusal)
    assert "usage.csv" in said


@pytest.fixture
def my_data(tmp_path):
    (tmp_path / "my_data").mkdir()
    return tmp_path / "my_data"


def settings_cell(given=""):
    edits = [(SETTINGS_CELL, SETTINGS_CELL + given)]
    return run_notebook("06", edits=edits, until=SETTINGS_CELL).names["nb"]


def said_by(action):
    with patch("acb.notebook.display.display") as display:
        action()
    return "\n".join(repr(call.args[0]) for call in display.call_args_list)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_body_is_a_body_whatever_it_holds(my_data, encoding):
    one_chat()
    dump = (SAMPLE_SCREENS / "login.xml").read_text(encoding="utf-8")
    tool = {"name": "spawn", "parameters": {"properties": {"system_prompt": {"type": "string"}}}}
    result = {"type": "function_call_output", "call_id": "1", "output": dump}
    files = {
        "1.json": {"tools": [tool], "input": [{"role": "user", "content": "Hi"}]},
        "2.json": {"input": [result]},
        "3.json": {"body": json.dumps({"input": [result]}), "output": dump},
        "card.json": {"system_prompt": CLOCK, "book": {"contents": []}},
        "screen.json": {"data": dump},
    }
    for name, value in files.items():
        (my_data / name).write_text(json.dumps(value), encoding=encoding)
    (my_data / "cut.json").write_text(json.dumps(files["2.json"])[:-9], encoding=encoding)
    nb = settings_cell()
    assert [file.name for file in nb.bodies()[my_data]] == ["1.json", "2.json", "3.json"]
    assert "Left out: cut.json is cut off" in said_by(nb.bodies)
    assert (list(nb.prompts()), list(nb.dumps().index)) == (["card.json"], ["screen.json"])


@pytest.mark.parametrize("name", ["prompt.md", "my_data/prompt.md"])
def test_an_uploaded_file_is_found_by_its_name(my_data, name):
    one_chat()
    (my_data / "prompt.md").write_text("# Now\n09:30\n# Rules\nBe brief.\n", encoding="utf-8")
    assert acb.stable_first(name) == "# Rules\nBe brief.\n# Now\n09:30\n"
    assert [find.text for find in acb.lint(name)] == ["09:30"]
    assert list(settings_cell().prompts(name)) == ["prompt.md"]


def test_so_are_bodies_and_histories_but_the_file_at_hand_goes_first(my_data):
    write_json(my_data / "a.json", {"messages": [{"role": "user", "content": "Hi"}]})
    chat((1000, 0), (3000, 1000)).to_csv(my_data / "usage.csv", index=False)
    assert acb.diff("a.json", "a.json").cause == "none"
    assert len(acb.load("usage.csv").requests) == 2
    chat((1000, 0)).to_csv("usage.csv", index=False)
    assert len(acb.load("usage.csv").requests) == 1


@pytest.mark.parametrize("given", ["", '"../my_data/logs.zip",'])
def test_the_history_is_never_called_unread(my_data, given):
    with zipfile.ZipFile(my_data / "logs.zip", "w") as archive:
        archive.writestr("logs/usage.csv", chat((1000, 0), (3000, 1000)).to_csv(index=False))
    nb = settings_cell(given)
    assert len(nb.account.requests) == 2
    for ask in nb.dumps, nb.prompts, nb.bodies:
        assert "logs.zip" not in said_by(ask)


def test_nor_is_an_older_backup_but_a_zip_of_prompts_is_named(my_data):
    newest = my_data / "room_db_backup_2026-12-02.zip"
    Phone().chat("a").turn("a", 10, (1000, 0)).write(newest)
    shutil.copy(newest, my_data / "room_db_backup_2026-12-01.zip")
    with zipfile.ZipFile(my_data / "cards.zip", "w") as archive:
        archive.writestr("card.md", CLOCK)
    said = said_by(settings_cell().prompts)
    assert "room_db" not in said and "cards.zip is an archive" in said
