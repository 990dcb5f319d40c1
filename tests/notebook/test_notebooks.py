"""nbval compares the outputs on the sample. These tests use other histories, and Chinese."""

import json
import re
import tarfile
import zipfile
from unittest.mock import patch

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from matplotlib.figure import Figure

import acb
from acb.notebook.display import Shown
from acb.notebook.workspace import WIDGET
from acb.places import SAMPLE_SCREENS
from acb.present.plots.fonts import fonts
from acb.settings import read_settings
from acb.skills import LANGUAGES
from tests.helpers import Phone, chat, write_json
from tests.notebook.running import NOTEBOOKS, SETTINGS_CELL, code_cells, run_notebook
from tests.readers.logs import Session, usage

pytestmark = pytest.mark.slow
RAW = re.compile(r"\bnan\b|<NA>|\bNaT\b|PosixPath|\{\w+[:}]|\[\]|dtype|np\.\w+\(", re.I)
DIFFERS = re.compile("cells and acb differ|与 acb 的结果不同")
CHINESE = re.compile("[一-鿿]")
BUTTON = (
    '<android.widget.Button class="android.widget.Button" text="Go" clickable="true" '
    'bounds="[0,0][90,90]"/>'
)
APPIUM = (
    f"<hierarchy>{100 * BUTTON}</hierarchy>"  # larger than the other dumps, and without a <node>
)
MOST = 10**9
EDGES = {
    "since": ("0001-01-01", None),
    "until": (None, "9999-12-31"),
    "fix_date": ("0001-01-01", "9999-12-31"),
    "currency": ("USD", "CNY"),
    "tolerance": (0, 1),
    "big_loss": (0, 1),
    "min_count": (0, MOST),
    "min_conversations": (0, MOST),
    "short_requests": (0, MOST - 1),
    "long_requests": (1, MOST),
    "early_summary_tokens": (0, MOST),
    "loop_requests": (0, MOST),
    "think_replies": (1, MOST),
    "handoff_tokens": (0, MOST),
    "write_tools": ([], ["*"]),
}
# What must come out, from data/README.md and the expected.json beside each history, or by hand.
PUBLIC = {
    "operit/before-ledger": {
        "00": "Unknown",
        "01": "No row is left",
        "03": "The 2 turns after a summary hit",
    },
    "claude-code": {"00": "95.3%", "03": "the hit rate is 54.2%, against 96.2%"},
    "codex": {"01": "acb agrees"},
}


def run_all(lang, expected=()):
    for number in NOTEBOOKS:
        run = run_notebook(number, lang)
        assert not RAW.search(run.text), (number, RAW.search(run.text))
        assert not DIFFERS.search(run.text), f"{number} works out another figure than acb"
        if lang == "en" and number in expected:
            assert expected[number] in run.text
        if lang == "zh":
            markup = "".join(output.markup for output in run.shown if isinstance(output, Shown))
            worded = re.findall(r"<(?:th|p) style[^>]*>(.*?)(?:<br>|</th>|</p>)", markup)
            english = [
                text
                for text in run.drawn
                if re.search("[a-z]{3} [a-z]{3}", text) and not CHINESE.search(text)
            ]
            account = run.names["account"]
            own = "".join(
                [*account.conversations.title.dropna(), *account.tool_calls.tool.dropna().unique()]
            )
            assert [text for text in worded if not CHINESE.search(text)] == [], number
            if len(fonts()) > 1:  # with no Chinese font, figures are drawn in English
                assert [
                    text for text in english if text[:20] not in own and number != "05"
                ] == [], number


def test_on_the_sample_in_chinese():
    """nbval runs the English."""
    run_all("zh")


@pytest.mark.parametrize("lang", LANGUAGES)
@pytest.mark.parametrize("name", PUBLIC)
def test_on_public_data(data, monkeypatch, name, lang):
    monkeypatch.setenv("ACB_DATA", str(data / name))
    run_all(lang, PUBLIC[name])


@pytest.mark.parametrize(
    ("name", "lang"), [("kimi-agent-sessions", "zh"), ("gemini-session-bridge", "en")]
)
def test_on_other_agents(data, tmp_path, monkeypatch, name, lang):
    with tarfile.open(data / "accounts" / f"{name}.tar.xz") as archive:
        archive.extractall(tmp_path / "logs", filter="data")
    monkeypatch.setenv("ACB_DATA", str(tmp_path / "logs"))
    run_all(lang, {"08": "acb agrees with the split"})


@pytest.mark.parametrize("lang", LANGUAGES)
def test_on_one_chat(tmp_path, lang):
    phone = Phone().chat("a").turn("a", 10, (1000, 0)).turn("a", 20, (1200, 960))
    phone.write(tmp_path / "my_notebooks" / "room_db_backup_2026-12-01.zip")
    said = {
        "00": "room_db_backup_2026-12-01.zip",
        "01": "Second requests hit 80.0%",
        "04": "stores no thinking",
    }
    run_all(lang, said)


def test_on_one_request_with_no_cache_figure():
    chat((1000, None)).to_csv("one.csv", index=False)
    run_all(
        "en", {"02": "needs conversations with a reported cache figure", "08": "not the same as 0%"}
    )


def test_on_prompts_of_no_tokens():
    chat((0, 0), (0, 0), output_tokens=50).to_csv("zero.csv", index=False)
    assert "Unknown" in run_notebook("00").text
    assert "nothing to check against acb" in run_notebook("01").text


def test_turn_sums_get_what_they_can_answer(tmp_path):
    phone = Phone().chat("a").turn("a", 10, (5000, 0), ledger=False)
    phone.turn("a", 20, (6000, 4800), (7000, 5600), ledger=False).say("a", "summary", 20.006)
    phone.turn("a", 90, (2000, 1000), (3000, 2000), ledger=False).write(
        tmp_path / "my_notebooks" / "backup.zip"
    )
    said = run_notebook("03").text
    assert (
        "The 1 turn after a summary hit 60.0%, against 80.0%" in said
    )  # 3,000 of 5,000, and 10,400 of 13,000
    assert "completed | – | – | – | – | – | " in said
    assert (
        "Whether a summary paid back is not known" in said and "came too early is not known" in said
    )
    assert "what it started with is 0.0%" not in run_notebook("08", until="on_parts").text
    said = run_notebook("09").text
    assert "the parts add up to" in said and "What lost tokens cost is not known" in said


def test_what_the_prompts_held_is_worked_out_as_by_hand(tmp_path):
    prompts = [(1000, 0), (1500, 1000), (2500, 1500), (2400, 0), (1200, 1000)]
    facts = {
        "tools": ["", "Read", "Read", "", ""],
        "tool_sizes": ["", "10", "30", "", ""],
        "user_size": [0, 0, 10, 0, 0],
    }
    times = pd.to_datetime(
        [f"2026-12-0{day} 12:0{n}" for n, day in enumerate((1, 1, 2, 2, 2))], utc=True
    )
    table = chat(*prompts, output_tokens=200, after_summary=[False] * 4 + [True], **facts).assign(
        time=times
    )
    table.to_csv("mine.csv", index=False)
    # 200 + 300 go out three times. 200 + 600 + 200 go out once, and once more less a tenth. The
    # summary leaves 200.
    run = run_notebook("08")
    by_hand = {"start": 5000, "output": 600 + 380, "tools": 900 + 1140, "user": 380, "summary": 200}
    assert (
        run.names["held"].by_cells.to_dict() == by_hand and "acb agrees with the split" in run.text
    )
    assert "The heaviest step added 1,000 tokens" in run.text
    (tmp_path / "acb.toml").write_text("since = 2026-12-02", encoding="utf-8")
    assert "came to 6,100 tokens. acb agrees with the split" in run_notebook("08").text
    assert DIFFERS.search(run_notebook("08", edits=[("0.9 * before", "0.99 * before")]).text)


def test_the_split_is_checked_against_the_stored_text(tmp_path, monkeypatch):
    """A reply of 3,200 characters that was logged as 1 token, then 640 of the user: 5 to 1, as are
    their tokens."""
    said = {"content": [{"type": "text", "text": "x" * 3200}]}
    log = (
        Session()
        .user(0)
        .answer(1, usage(0, 1000, 1), body=said)
        .user(2, "x" * 640)
        .answer(3, usage(1000, 1200))
    )
    monkeypatch.setenv("ACB_DATA", str(log.write(tmp_path / "logs")))
    assert "stored text differ by at most 0.0 points" in run_notebook("08").text
    uncounted = run_notebook("08", edits=[(" + rows.unlogged_output_tokens", "")])
    assert "stored text differ by at most 83.3 points" in uncounted.text


def test_withheld_thinking_is_no_zero(data, monkeypatch):
    monkeypatch.setenv("ACB_DATA", str(data / "codex"))
    table = run_notebook("07", until="handoff_sliders").names["sliders"].table.value
    assert "Think share" in table and ">–<" in table and ">0.0%<" not in table


def test_the_costliest_conversation_is_explained_and_the_first_step_comes_last():
    model = {"model": "claude-opus-4-6"}
    many = chat(*[(1000, 0)] * 3, **model).assign(conversation_id="many", project="small")
    large = chat((100_000, 0), (300_000, 100_000), **model).assign(
        conversation_id="large", project="large"
    )
    pd.concat([many, large]).to_csv("mine.csv", index=False)
    said = run_notebook("09").text
    assert re.search(
        r"Conversation #\d c\w+ .* large: 2 requests of 200,000 tokens on average", said
    )
    assert "1 other main conversation, the median is 3 requests, and 1,000 tokens a request" in said
    last = run_notebook("09", edits=[("Notebook(\n", "Notebook(acb.FAULTY_SAMPLE,")]).shown[-1]
    assert "keep the prefix stable" in repr(last).lower()


def test_a_day_with_two_models_is_one_day_and_an_untitled_chat_has_its_project():
    table = chat(
        (1000, 0), (3000, 1000), model=["deepseek-flash", "deepseek-v4-pro"], project="garden"
    )
    table.to_csv("mine.csv", index=False)
    assert "On the one day with a cache figure, the chats hit 25.0%" in run_notebook("08").text
    assert re.search(r"^1 · garden · \d\d-\d\d \d\d:\d\d \| 2 ", run_notebook("00").text, re.M)


def test_the_replay_by_hand_is_acbs_whatever_the_users_settings(tmp_path):
    """In millionths of a dollar, request 4 saves 24,000 on reading and pays 6,000 for the note.

    Each later one reads 78,000 fewer tokens, for 23,400. The hand-off costs 27,000 + 30,000.
    """
    chat((1000, 0), (3000, 1000)).to_csv("mine.csv", index=False)
    (tmp_path / "acb.toml").write_text('currency = "CNY"\nhandoff_tokens = 9', encoding="utf-8")

    def replayed(*edits):
        return run_notebook("07", edits=edits, until="acb agrees")

    run = replayed()
    assert run.names["saving"] == pytest.approx((18_000 + 3 * 23_400 - 57_000) / 1e6)
    assert "acb agrees" in run.text
    assert "\n1 | 10,000 | 0 | $0.03" in run.text

    shorter = replayed((", 92_000, 93_000, 94_000", ""))
    assert shorter.names["saving"] == pytest.approx((18_000 - 57_000) / 1e6)
    assert "acb agrees" in shorter.text

    twice = replayed(("handoff_at = 80_000", "handoff_at = 45_000"))
    assert list(twice.names["handed_over"]) == [50_000, 52_000]
    assert "acb agrees" in twice.text
    by_acb = acb.whatif(twice.names["invented"], handoff_at=45_000).requests
    assert list(twice.names["what_if"].prompt_tokens) == list(by_acb.what_if_window)
    assert DIFFERS.search(replayed((" - notes_cost", "")).text)


def test_the_policies_figure_marks_what_the_star_passes_over():
    pairs = [(20_000 + 15_000 * n, 5000 + 15_000 * n) for n in range(60)]
    chat(*pairs, turn_id=range(60), model="claude-opus-4-6").to_csv("mine.csv", index=False)
    run = run_notebook("07", until="summary_policies")
    (ax,) = next(output for output in run.shown if isinstance(output, Figure)).axes
    heights = {line.get_marker(): min(line.get_ydata()) for line in ax.lines}
    assert heights["+"] < heights["*"] <= heights["o"]


@pytest.mark.parametrize("number", NOTEBOOKS)
def test_each_offered_value_works_on_the_sample_and_only_it_is_saved(number, tmp_path):
    offers = re.findall(r"(\w+)=saved\.\w+,  # try (.*)", code_cells(number)[0])
    edits = [(f"=saved.{name},", f"={value},") for name, value in offers]
    run_notebook(number, edits=[*edits, ("keep = False", "keep = True")])
    assert offers and all(read_settings().is_set(name) for name, _ in offers)
    assert not read_settings().is_set("lang")


@pytest.mark.parametrize("number", NOTEBOOKS)
def test_the_least_and_the_most_that_its_settings_allow(number):
    pairs = (40_000, 0), (41_000, 40_000), (12_000, 6000), (13_000, 12_000)
    chat(*pairs, after_summary=[False, False, True, False], turn_id=range(4)).to_csv(
        "mine.csv", index=False
    )
    names = re.findall(r"(\w+)=saved\.", code_cells(number)[0])
    for edge in 0, 1:
        edits = [(f"=saved.{name},", f"={EDGES[name][edge]!r},") for name in names]
        run = run_notebook(number, edits=edits)
        assert not RAW.search(run.text.replace("write_tools = []", "")) and not DIFFERS.search(
            run.text
        )


def test_a_saved_value_is_what_the_settings_cell_starts_from(tmp_path):
    (tmp_path / "acb.toml").write_text("long_requests = 100", encoding="utf-8")
    run = run_notebook("02", until=SETTINGS_CELL)
    assert (
        run.names["account"].settings.long_requests == 100
        and "long_requests = 100 | acb.toml" in run.text
    )


def test_the_dip_is_worked_drawn_and_exported_as_the_reader_changed_it(tmp_path):
    pairs = (40_000, 0), (41_000, 40_000), (12_000, 6000), (13_000, 12_000)
    chat(*pairs, after_summary=[False, False, True, False]).to_csv("mine.csv", index=False)
    (tmp_path / "acb.toml").write_text(
        'min_count = 2\n[prices."/home/me/model"]\ninput = 1', encoding="utf-8"
    )
    own_title = (
        "nb.decorate(",
        'ax.set_title("Mine")\nax.plot([1], [0.25], label="guess")\nnb.decorate(',
    )
    run = run_notebook("03", edits=[('rows[~rows["first"]]', "rows"), own_title])
    # With the first request kept, the others read 52,000 of 94,000; without it, of 54,000.
    assert (
        "regular requests: 55.3% by the cells, 96.3% by acb" in run.text
        and "on purpose" in run.text
    )
    line = run.names["ax"].lines[0]
    assert line.get_xydata().tolist() == [[-2, 0], [-1, 40 / 41], [0, 0.5], [1, 12 / 13]]
    numbers = pd.read_csv("figures/summary_dip.csv").set_index(["series", "x"]).y
    assert (numbers["this account", 0], numbers["guess", 1]) == (0.5, 0.25)
    caption = (tmp_path / "my_notebooks/figures/summary_dip.caption.md").read_text(encoding="utf-8")
    for part in (
        "**Mine**",
        "published 51.97%; measured 50.0% (n = 1 summary",
        "min_count = 2",
        "55.3% by the cells",
    ):
        assert part in caption
    assert "/home/me" not in caption and "mine.csv" not in caption
    assert len(acb.load().requests) == 4  # the exported numbers are no history


def test_a_figure_drawn_by_hand_is_exported_and_then_goes_unremarked(tmp_path):
    chat((1000, 0), (3000, 1000)).to_csv("mine.csv", index=False)
    nb = run_notebook("00", until=SETTINGS_CELL).names["nb"]
    figure, (_, right) = plt.subplots(1, 2)
    right.bar(["a", "b"], [3, 5])
    nb.export(figure, "figures/own", "My own words.")
    assert pd.read_csv("figures/own.csv").set_index("x").y.to_dict() == {"a": 3, "b": 5}
    caption = (tmp_path / "my_notebooks/figures/own.caption.md").read_text(encoding="utf-8")
    assert caption.startswith("- My own words.\n- Usage table (measured)")
    assert "Passed over" not in run_notebook("00", until=SETTINGS_CELL).text
    with pytest.raises(acb.InputError, match="DataFrame"):
        nb.export(nb.account.requests, "figures/own")


def test_an_uploaded_zip_of_logs_is_named():
    with zipfile.ZipFile("week 1.zip", "w") as archive:
        for name in "abcd":
            archive.writestr(
                f"{name}.csv", chat((1000, 0)).assign(conversation_id=name).to_csv(index=False)
            )
    assert "read 4 files (week 1.zip)" in run_notebook("00", until=SETTINGS_CELL).text


def test_a_chinese_notebook_stays_chinese_though_no_language_is_saved(tmp_path, faulty):
    run = run_notebook("07", "zh", until=SETTINGS_CELL)
    with patch("acb.notebook.display.display", lambda *outputs: run.shown.extend(outputs)):
        run.names["nb"].show_fix(faulty.tweak(fix_date="2026-11-07"))
    assert all(CHINESE.search(repr(output)) for output in run.shown[-2:])
    (tmp_path / "acb.toml").write_text("big_loss = 7", encoding="utf-8")
    with pytest.raises(acb.InputError, match=CHINESE):
        run_notebook("07", "zh")


def test_an_export_keeps_a_file_that_it_did_not_write(tmp_path):
    (mine := tmp_path / "my_notebooks/figures/think_growth.caption.md").parent.mkdir()
    mine.write_text("my words", encoding="utf-8")
    assert "think_growth-2.caption.md" in run_notebook("04").text
    assert mine.read_text(encoding="utf-8") == "my words"


def test_the_users_own_dumps_are_found_and_a_bad_one_stops_nothing(tmp_path):
    (screens := tmp_path / "my_data" / "screens").mkdir(parents=True)
    login = (SAMPLE_SCREENS / "login.xml").read_text(encoding="utf-8")
    (screens / "<b>mine.xml").write_text(login, encoding="utf-8")
    (screens / "status.xml").write_text(
        f"UI hierchary dumped to: /dev/tty\n{login}", encoding="utf-8"
    )
    (tmp_path / "my_notebooks" / "cut.xml").write_text(login[:900], encoding="utf-8")
    (screens / "appium.xml").write_text(APPIUM, encoding="utf-8")
    run = run_notebook("05")
    said = (
        "Using 3 UI dumps of your own",
        "Left out: cut.xml",
        "Of that screen's",
        "can read 1 of 3 screens",
    )
    for part in *said, "Yours (measured)", "acb agrees":
        assert part in run.text
    assert "<b>" not in "".join(output.markup for output in run.shown if isinstance(output, Shown))
    with pytest.raises(acb.InputError, match=f"{tmp_path}.*nowhere does not exist"):
        run.names["nb"].dumps("../nowhere")


def test_the_users_own_prompts_and_bodies_are_found(tmp_path):
    (tmp_path / "my_notebooks" / "rules.md").write_text(
        "Be brief.\nToday is 2026-12-01.\n", encoding="utf-8"
    )
    (tmp_path / "my_notebooks" / "name.txt").write_text(
        "rules.md", encoding="utf-8"
    )  # text, and not that file
    tools = [{"type": "function", "function": {"name": "never_used"}}]
    for number, time in (2, "09:30"), (10, "09:31"):
        body = {
            "model": "deepseek-flash",
            "tools": tools,
            "messages": [{"role": "system", "content": f"It is {time}"}],
        }
        write_json(tmp_path / "my_data" / "bodies" / f"{number}.json", body)
    (tmp_path / "my_data" / "bodies" / "11.json").write_text(
        '{"model": "deepseek-flash", "mess', encoding="utf-8"
    )
    said = run_notebook("06").text
    assert "Left out: 11.json" in said
    for part in (
        "2.json → 10.json\nFirst difference",
        "rules.md\nLine 2, column 10",
        "name.txt\nNothing volatile",
    ):
        assert part in said
    assert "1 tool was offered and never called" in run_notebook("08").text


def test_a_warning_on_bodies_that_do_not_break_is_shown(tmp_path):
    for number in 1, 2:
        messages = [{"role": "user", "content": "Hello"}]
        write_json(
            tmp_path / "my_data" / f"{number}.json",
            {"model": "claude-opus-4-6", "messages": messages},
        )
    assert "no cache markers" in run_notebook("06", until="len(diffs)").text


@pytest.mark.parametrize("number", NOTEBOOKS)
def test_committed_outputs_are_the_samples(number):
    text = NOTEBOOKS[number].read_text(encoding="utf-8")
    cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    assert "".join(cells[0]["outputs"][0]["text"]).startswith("Using the simulated sample")
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert not any(output.get("name") == "stderr" for cell in cells for output in cell["outputs"])
    assert WIDGET not in text
    said = "".join(
        "".join(output.get("data", {}).get("text/plain", ""))
        for cell in cells
        for output in cell["outputs"]
    )
    assert not RAW.search(said)
    assert ("acb agrees" in said) == (number not in ("00", "06", "09"))
    assert ("it hits 61.9% after 3 requests" in said) == (number == "02")  # 13,000 of 21,000
