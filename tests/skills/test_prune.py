import json
import random
import re
from collections import Counter

import pytest
from lxml import etree

import acb
from acb.screens import yardsticks
from simulator.screens import node

ROW = node(
    "LinearLayout",
    (0, 0, 100, 50),
    node("TextView", (0, 0, 50, 50), text="Wi-Fi"),
    node("TextView", (50, 0, 90, 50), text="On"),
    on="clickable",
)
XML = f"<?xml version='1.0' encoding='UTF-8' ?><hierarchy>{ROW}</hierarchy>"
TREE = """Current Application: a
UI Elements:
◢ [FrameLayout] ⮞ [0,0][100,200]
  ▶ [LinearLayout] ID: a:id/row ⮞ [0,0][100,50]
    ◢ [TextView] T: "Wi-Fi" ⮞ [0,0][50,50]
    ◢ [TextView] D: "On" ⮞ [50,0][90,50]
  ▶ [Button] T: "off screen" ⮞ [0,900][50,950]
"""
LINE = "0|LinearLayout|Wi-Fi On|[0,0][100,50]|c"


@pytest.mark.parametrize(
    "dump",
    [
        XML,
        f"UI hierchary dumped to: /dev/tty\n{XML}",
        f"\ufeff{XML}UI hierchary dumped to: /dev/tty\r\n",
        ROW,
        '<hierarchy><android.widget.LinearLayout clickable="true" bounds="[0,0][100,50]" '
        'content-desc="Wi-Fi On"/></hierarchy>',
        TREE,
        TREE.replace("\n", "\r\n"),
        TREE.replace("\n", "\r"),
        json.dumps({"success": True, "data": TREE}),
    ],
)
def test_each_kind_of_dump_from_a_file_or_standard_input(prune, tmp_path, dump):
    (tmp_path / "dump").write_bytes(dump.encode())
    assert prune(tmp_path / "dump").stdout == prune(input=dump).stdout == LINE + "\n"


NOISE = [
    "java.io.IOException: /data/a.xml: open failed\n\tat a.B.<init>(B.java:1)\n\tat "
    "c.D.<clinit>(D.java:2)\n",
    'WARNING: linker: "libx.so" has text relocations & more <unknown>\n',
    '{"level": "warn", "output": "a < b"}\n{"cut": \n{oops}\n',
    "\x1b[0;32mroot@localhost\x1b[0m:~# uiautomator dump /dev/tty > <stdout>\n\0\n",
    "▶ [info] starting\n<!DOCTYPE html><b>portal\n",
    "expected <hierarchy> or <node>, got <?xml nothing\n",
]


@pytest.mark.parametrize("noise", NOISE, ids=range(len(NOISE)))
@pytest.mark.parametrize(
    "dump", [XML, ROW, TREE, json.dumps({"data": TREE}), json.dumps({"output": XML})], ids=range(5)
)
def test_a_dump_is_found_within_any_noise(noise, dump):
    assert acb.prune(noise + dump) == acb.prune(f"{noise}{dump}\n{noise}") == [LINE]


def test_bytes_that_are_not_utf8_may_be_noise_but_not_text(prune, tmp_path):
    (tmp_path / "noisy").write_bytes("警告\n".encode("gbk") + XML.encode())
    (tmp_path / "gbk").write_bytes(XML.replace("On", "已开启").encode("gbk"))
    assert prune(tmp_path / "noisy").stdout == LINE + "\n"
    assert "not UTF-8" in prune(tmp_path / "gbk").stderr


def test_a_dump_that_powershell_saved(prune, tmp_path):
    (tmp_path / "dump.xml").write_bytes(f"\ufeff{XML}\r\n".encode("utf-16-le"))
    assert prune(tmp_path / "dump.xml").stdout == LINE + "\n"


def test_several_windows():
    assert (
        len(acb.prune(XML + "\n" + NOISE[0] + XML))
        == len(
            acb.prune(
                "<displays><window "
                f'bounds="[0,0][9,9]">{ROW}</window><window>{ROW}</window></displays>'
            )
        )
        == 2
    )


def test_labels_and_flags():
    box = 0, 0, 9, 9
    nodes = [
        node("ImageButton", box, name="send", on="clickable long-clickable").replace(
            'enabled="true"', 'enabled="false"'
        ),
        node(
            "EditText",
            box,
            node("TextView", box, text="hunter2"),
            text="hunter2",
            about="hunter2",
            name="pin",
            on="password focused",
        ),
        node("Switch", box, text="a|b\nc\u2028d", on="checkable checked"),
        node("ScrollView", box, node("TextView", box, text="x" * 300), on="scrollable"),
        node(
            "FrameLayout",
            box,
            node("Button", box, text="Buy", about="Buy now", on="clickable selected"),
            on="clickable",
        ),
        node("Button", (5, 5, 5, 9), text="no area", on="clickable"),
        '<node class="Button" text="hidden" clickable="true" visible-to-user="false" '
        'bounds="[0,0][9,9]"/>',
        '<node class="TextView" text="&#55357;&#56832;&#0;" bounds="[0,0][9,9]"/>',
    ]
    assert [line.replace("|[0,0][9,9]", "") for line in acb.prune("".join(nodes))] == [
        *(
            "0|ImageButton|#send|cld",
            "1|EditText|#pin|efp",
            "2|Switch|a¦b c d|kx",
            "3|ScrollView||s",
        ),
        *(
            f"4|TextView|{'x' * 200}…|",
            "5|FrameLayout|Buy now|c",
            "6|Button|Buy now|ct",
            "7|TextView|😀|",
        ),
    ]


def test_a_slider_is_a_control_though_it_is_not_clickable():
    assert acb.prune(node("SeekBar", (0, 0, 9, 9), name="volume")) == [
        "0|SeekBar|#volume|[0,0][9,9]|r"
    ]


def test_the_text_tree_may_span_lines_and_hides_a_password_by_its_name():
    tree = '◢ [View] T: "say "hi"\nthere" D: "d" ID: a:id/x ⮞ [0,0][9,9]\n'
    tree += '  ▶ [EditText] T: "hunter2" ID: a:id/password ⮞ [0,0][9,9]'
    assert acb.prune(tree) == [
        '0|View|say "hi" there d|[0,0][9,9]|',
        "1|EditText|#password|[0,0][9,9]|cep",
    ]


def test_a_long_screen_is_paged_and_nothing_is_cut(prune):
    dump = "".join(
        node("Button", (0, n, 9, n + 9), text=f"button {n}", on="clickable") for n in range(700)
    )
    pages = [prune("--page", page, input=dump) for page in (1, 2, 3)]
    assert all(len(page.stdout + page.stderr) < 12_000 for page in pages)
    assert "--page 2" in pages[0].stderr and pages[2].stderr == ""
    assert [int(line.split("|")[0]) for page in pages for line in page.stdout.splitlines()] == list(
        range(700)
    )
    assert f"{len(XML):,} -> {len(LINE) + 1} bytes" in prune("--stats", input=XML).stderr


@pytest.mark.parametrize(
    ("dump", "message"),
    [
        ("", "empty"),
        ("ERROR: could not get idle state.", "No UI nodes"),
        (NOISE[0] + XML[:-40], "cut off"),
        (XML.removesuffix("</hierarchy>"), "cut off"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><node bounds="[0,0][9,9]" text="&b;"/>', "entities"),
        ("<node>" * 5000, "nested deeper"),
        ('{"data": ' + "[" * 5000, "JSON"),
    ],
    ids=range(7),
)
def test_bad_dumps(prune, dump, message):
    done = prune(input=dump)
    assert (
        (done.returncode, done.stdout) == (1, "")
        and message in done.stderr
        and "Traceback" not in done.stderr
    )
    assert re.match("错误：.*[一-鿿]", prune("--lang", "zh", input=dump).stderr)


def assert_nothing_is_lost(dump):
    lines = [line.split("|") for line in acb.prune(dump)]
    assert all(len(fields) == 5 for fields in lines)
    assert not yardsticks.targets(dump) - Counter(fields[3] for fields in lines)
    labels = "\n".join(fields[2] for fields in lines)
    for element in etree.fromstring(
        dump[dump.index("<hierarchy") : dump.rindex(">") + 1].encode()
    ).xpath("//*[@bounds]"):
        left, top, right, bottom = map(int, re.findall(r"-?\d+", element.get("bounds")))
        shown = (
            "false" not in (element.get("displayed"), element.get("visible-to-user"))
            and element.get("password") != "true"
        )
        for text in (
            (element.get("text", ""), element.get("content-desc", ""))
            if shown and right > left and bottom > top
            else ()
        ):
            assert " ".join(text.replace("|", "¦").split())[:80] in labels


@pytest.mark.parametrize("seed", range(25))
def test_random_screens_keep_every_target_and_text(seed):
    draw = random.Random(seed)

    def tree(depth):
        left, top, children = (
            draw.randrange(900),
            draw.randrange(900),
            [tree(depth - 1) for _ in range(draw.randrange(4) if depth else 0)],
        )
        text, on = (
            draw.choice(["", f"{draw.random()}|" * draw.choice([1, 6, 20])]),
            draw.choice(["", "", *yardsticks.ACTIONS]),
        )
        return node(
            "View", (left, top, left + draw.randrange(5), top + 9), *children, text=text, on=on
        )

    assert_nothing_is_lost(f"<hierarchy>{tree(6)}</hierarchy>")


@pytest.mark.slow
def test_the_real_screens(data):
    table = acb.pruning(data / "ui")
    assert len(table) == 61 and table.saving.median() >= 0.955
    assert (
        table.published_rule_saving.count(),
        round(table.published_rule_saving.median(), 3),
    ) == (49, 0.945)
    for file in (data / "ui").glob("*.xml"):
        assert_nothing_is_lost(file.read_text(encoding="utf-8"))


def test_the_audit_can_fail(tmp_path, monkeypatch):
    (tmp_path / "a.xml").write_text(XML, encoding="utf-8")
    assert acb.dump_bytes(tmp_path).bytes.sum() == len(XML)
    monkeypatch.setattr("acb.screens.dumps.prune", lambda dump: [LINE.replace("100", "99")])
    assert acb.pruning(tmp_path).targets_lost.tolist() == [1]
