"""The page tool of the plugin for Operit."""

import json
import re
from statistics import median

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

import acb
from acb.packing import toolpkg
from acb.screens.dumps import read_dumps
from acb.screens.yardsticks import _parse, targets, text_tree
from acb.skills import Thresholds, estimate_tokens
from tests.conftest import ROOT
from tests.skills.operit_app import App

# What the app keeps of a node, by uiautomator's names.
KEPT = {
    "className": "class",
    "text": "text",
    "contentDesc": "content-desc",
    "resourceId": "resource-id",
    "bounds": "bounds",
}
MANUAL = (ROOT / "skills/android_ui_automation/SKILL.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def app():
    return App(toolpkg(Thresholds()))


def node(kind, bounds="[0,0][100,100]", *children, **more):
    return {"className": kind, "bounds": bounds, "children": list(children)} | more


def as_given(element):
    """The object that the app makes of an element, and hands to a script."""
    given = {ours: element.get(theirs) for ours, theirs in KEPT.items()}
    return given | {
        "className": element.get("class", element.tag).rpartition(".")[2],
        "isClickable": element.get("clickable") == "true",
        "children": [as_given(child) for child in element.iterchildren(etree.Element)],
    }


def first_window(dump):
    """The app reads no other."""
    return as_given(_parse(dump).xpath("//*[@bounds][not(self::window or self::hierarchy)]")[0])


def as_xml(tree):
    """That object and no more, for the Python pruner. In page text too it tells a list by class."""

    def element(given):
        made = etree.Element("node", {KEPT[name]: given.get(name) or "" for name in KEPT})
        is_list = given["className"].endswith(("ScrollView", "RecyclerView", "ListView"))
        made.set("scrollable", str(is_list).lower())
        made.set("clickable", str(given["isClickable"]).lower())
        made.extend(map(element, given["children"]))
        return made

    return etree.tostring(element(tree), encoding="unicode")


def controls(lines):
    return {line.split("|")[3] for line in lines if line.split("|")[4]}


def test_a_screen_by_hand(app):
    row = node("View", "[0,0][100,20]", node("TextView", text="Tea |\n4"), isClickable=True)
    screen = node(
        "FrameLayout",
        "[0,0][100,200]",
        node("RecyclerView", "[0,0][100,50]", row, resourceId="com.shop:id/list"),
        node("EditText", "[0,50][100,70]", text="SECRET", resourceId="com.shop:id/password"),
        node("SeekBar", "[0,70][100,90]", contentDesc="音量"),
        node("TextView", "[0,90][100,99]", text="😀" * 201),
        node("Button", "[0,200][100,220]", text="Off screen", isClickable=True),
        node("ImageView"),
    )
    assert app.anchors(screen) == [
        "com.shop Main",
        "0|RecyclerView|#list|[0,0][100,50]|s",
        "1|View|Tea ¦ 4|[0,0][100,20]|c",
        "2|EditText|#password|[0,50][100,70]|ep",
        "3|SeekBar|音量|[0,70][100,90]|r",
        f"4|TextView|{'😀' * 200}…|[0,90][100,99]|",
    ]


def test_an_empty_screen_and_a_refusal_are_told():
    app = App(toolpkg(Thresholds()), lang="zh")
    assert "请试试截图" in app.anchors(dict.fromkeys(KEPT) | {"children": []})[1]
    app.phone["broken"] = ["page"]
    with pytest.raises(RuntimeError, match="page failed"):
        app.anchors(node("View"))


def test_the_sample_screens_give_the_python_pruners_lines(app):
    for dump in read_dumps().read:
        tree = first_window(dump.xml)
        assert app.anchors(tree)[1:] == acb.prune(as_xml(tree))


def nodes(children):
    text = st.text("ab密码| \n\x85\u3000\ufeff😀", max_size=4) | st.sampled_from(
        ["a" * 99, "😀" * 150]
    )
    return st.fixed_dictionaries(
        {
            "className": st.sampled_from(["View", "View", "ListView", "EditText", "Slider"]),
            "text": st.none() | text,
            "contentDesc": st.none() | text,
            "resourceId": st.sampled_from([None, "a:id/pwd", "a:id/ok"]),
            "bounds": st.sampled_from(3 * ["[0,0][9,9]"] + ["[-5,2][4,7]", "[9,0][20,9]", "[]"]),
            "isClickable": st.booleans(),
            "children": children,
        }
    )


@settings(deadline=None, derandomize=True)
@given(st.recursive(nodes(st.just([])), lambda inner: nodes(st.lists(inner, max_size=4))))
def test_any_tree_gives_the_python_pruners_lines(app, tree):
    empty = ["The screen shows no text and no control. Try a screenshot."]
    assert app.anchors(tree)[1:] == (acb.prune(as_xml(tree)) or empty)


def test_the_real_screens_and_the_figures_in_the_docs(app, data):
    dumps = read_dumps(data / "ui").read
    savings, kept, in_full_dumps = [], 0, 0
    for dump in dumps:
        tree = first_window(dump.xml)
        result = app.anchors(tree)
        page_text = text_tree(as_xml(tree))
        assert result[1:] == acb.prune(as_xml(tree)), dump.file.name
        assert controls(result[1:]) >= controls(acb.prune(page_text)), dump.file.name
        savings.append(1 - len("\n".join(result).encode()) / len(page_text.encode()))
        shown = {line.split("|")[3] for line in result[1:]}
        kept += sum(count for bounds, count in targets(dump.xml).items() if bounds in shown)
        in_full_dumps += targets(dump.xml).total()
    page = (ROOT / "docs/operit-plugin.md").read_text(encoding="utf-8")
    for figure in f"{len(dumps)} of 61", f"{median(savings):.1%}", f"{kept} of {in_full_dumps}":
        assert f"| {figure} |" in page


def test_its_definition_is_as_the_app_reads_it_and_costs_what_the_docs_say(app):
    (package,) = json.loads(app.packed["manifest.json"])["subpackages"]
    about = json.loads(re.search(r"(?s)/\*\s*METADATA(.*?)\*/", app.packed[package["entry"]])[1])
    (tool,) = about["tools"]
    assert about["enabledByDefault"]  # the app ignores this key in the manifest
    assert MANUAL.index(f"`{package['id']}:{tool['name']}`") < MANUAL.index("uiautomator")
    listed = [f"- {package['id']} : {about['description'][lang]}\n" for lang in ("zh", "en")]
    costs = "about {} tokens in Chinese and {} in English".format(*map(estimate_tokens, listed))
    assert costs in (ROOT / "docs/operit-plugin.md").read_text(encoding="utf-8")
