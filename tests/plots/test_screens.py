import json
from itertools import combinations

import pytest

import acb
from tests.plots.drawn import bars, line, words

BUTTON = '<node class="Button" text="OK" clickable="true" checked="false" bounds="[0,0][100,50]"/>'
DUMP = f"<hierarchy>{BUTTON}</hierarchy>"  # 111 bytes
PRUNED = "0|Button|OK|[0,0][100,50]|c\n"  # 28 bytes
PAGE_TEXT = '◢ [FrameLayout] ⮞ [0,0][100,100]\n  ▶ [Button] T: "OK" ⮞ [0,0][100,50]\n'


@pytest.fixture
def folder(tmp_path):
    (place := tmp_path / "drop").mkdir()
    (place / "good.xml").write_text(DUMP, encoding="utf-8")
    return place


def test_pruning(sample, folder):
    assert line(acb.plot_pruning(sample, folder), "our pruner") == [(0.111, 1 - 28 / 111)]


def test_dump_bytes(sample, folder):
    drawn = bars(acb.plot_dump_bytes(sample, folder))
    assert (
        drawn["text"],
        drawn["empty or false attributes"],
        sum(drawn.values()),
    ) == pytest.approx((10 / 111, 16 / 111, 1))


def test_anchors_do_not_overprint(sample, folder):
    boxes = [
        (0, 0, 1080, 2400),
        (0, 0, 1080, 200),
        (0, 0, 500, 200),
        (10, 10, 60, 60),
        (30, 20, 400, 50),
    ]
    nodes = (
        BUTTON.replace("OK", "a long label " * 4).replace(
            "[0,0][100,50]", "[{},{}][{},{}]".format(*box)
        )
        for box in boxes
    )
    (folder / "good.xml").write_text(f"<hierarchy>{''.join(nodes)}</hierarchy>", encoding="utf-8")
    ax = acb.plot_anchors(sample, folder)
    assert [tuple(box.get_bbox().extents) for box in ax.patches] == boxes
    ax.figure.draw_without_rendering()
    labels = [text for text in ax.texts if text.get_text()[0].isdigit()]
    assert len(labels) == len(boxes)
    assert not any(
        a.get_window_extent().overlaps(b.get_window_extent()) for a, b in combinations(labels, 2)
    )


def test_page_text_is_not_called_audited(sample, folder):
    (folder / "page.txt").write_text(PAGE_TEXT, encoding="utf-8")
    table = acb.pruning(folder)
    assert table.loc["good", ["targets", "targets_lost"]].tolist() == [1, 0]
    assert table.loc[
        "page", ["targets", "targets_lost"]
    ].isna().all() and table.pruned_bytes.page == len(PRUNED)
    assert acb.dump_bytes(folder).bytes.sum() == len(DUMP)
    assert "It needs XML dumps" in words(acb.plot_dump_bytes(sample, folder / "page.txt"))


def test_dumps_as_people_save_them(folder):
    (folder / "powershell.XML").write_text(DUMP, encoding="utf-16")
    (folder / "result.json").write_text(
        json.dumps({"success": True, "data": DUMP}), encoding="utf-8"
    )
    assert acb.pruning(folder).targets.to_dict() == {"good": 1, "powershell": 1, "result": 1}


def test_a_bad_dump_is_named_and_other_files_are_passed_over(sample, folder):
    others = {
        "strings.xml": "<resources/>",
        "prompt.md": DUMP,
        "body.json": '{"messages": []}',
        "notes.txt": "hello",
    }
    for name, text in (others | {"cut.xml": DUMP[:60], "empty.xml": ""}).items():
        (folder / name).write_text(text, encoding="utf-8")
    table = acb.pruning(folder)
    assert table.saving.isna().to_dict() == {"good": False, "cut": True, "empty": True}
    assert set(table.attrs["passed_over"]) == set(others)
    assert "Left out: cut.xml: " in repr(acb.pruning_finding(sample, folder))
    for plot in acb.plot_pruning, acb.plot_dump_bytes, acb.plot_anchors:
        said = words(plot(sample, folder))
        assert "2 unreadable left out" in said and "cut.xml" not in said
    with pytest.raises(acb.InputError, match="cut.xml"):
        acb.pruning(folder / "cut.xml")


@pytest.mark.parametrize("statistic", [acb.pruning, acb.dump_bytes, acb.anchors])
def test_where_it_looked(statistic, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    assert len(statistic("~/drop"))
    for place, why in (tmp_path / "typo", "no folder"), (tmp_path, "No UI dumps"):
        with pytest.raises(acb.InputError, match=why) as error:
            statistic(place)
        assert str(place) in str(error.value)


def test_errors_follow_the_language(sample, tmp_path):
    with pytest.raises(acb.InputError, match="找不到文件夹"):
        acb.plot_pruning(sample.tweak(lang="zh"), tmp_path / "typo")


def test_the_sample_screens_stay_simulated_when_named(sample):
    assert set(acb.pruning_finding(sample, acb.SAMPLE.with_name("screens")).table.evidence) == {
        "simulated"
    }
