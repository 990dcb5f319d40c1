import json
import random
import sys

import pandas as pd
import pytest

import acb
from acb_gauge.lines import width
from acb_gauge.markup import any_blocks, blocks, measure, pieces
from acb_gauge.scoring import Signals, points, verdict
from acb_gauge.thresholds import Thresholds, read_thresholds
from acb_gauge.tokens import estimate_tokens
from tests.helpers import Phone, process
from tests.skills.conftest import install


@pytest.mark.parametrize(
    ("signals", "score", "result"),
    [
        ((90_660, 71, 0.153, 0.268, 0.934, 30), 3, "suggest"),  # the two published rows
        ((63_473, 204, 0.244, 0.255, 0.947, 90), 5, "strong"),
        ((25_000, 99, 0.179, 0.3, 0.84, 4), 2, "watch"),
        ((24_999, 0, None, None, 0.84, 5), 1, "continue"),
        ((0, 0, 0.3, 0, None, 9), 2, "watch"),
    ],
)
def test_the_published_score(signals, score, result):
    assert (
        sum(points(Signals(*signals), Thresholds()).values()),
        verdict(score, Thresholds()),
    ) == (score, result)


@pytest.mark.parametrize(
    ("text", "think", "tools"),
    [
        ("a<think>bc</think>d<THINKING>e</thinking>", 17 + 22, False),
        ("<think>a</THINK>bb<think>c</think>", 32, False),
        ("a<think>never closed", 19, False),
        ('<think token="Ab3x">a</think>b</think token="Ab3x">c', 51, False),
        ("<think/>a<thinker>", 8, False),
        (
            '<tool_result_a1B2 name="x"><think>page</think></tool_result></tool_result_a1B2>',
            0,
            True,
        ),
        ("<think><tool name='x'></tool></think>", 37, False),
        ('<attachment content="<think>x"/><attachment id="1"><tool></tool></attachment>', 0, False),
        ("<tool_a1B2 name='cut'><meta charset='x'><think>a</think>", 16, False),
    ],
)
def test_markup(text, think, tools):
    assert measure(text) == (think, tools)


@pytest.mark.parametrize("seed", range(20))
def test_the_scanner_never_fails_and_loses_nothing(seed):
    names = [
        "think",
        "THINK",
        "tool",
        "tool_a1B2",
        "tool_result_x",
        "status",
        "search",
        "attachment",
        "meta provider=",
    ]
    bits = [
        *(form.format(name) for name in names for form in ("<{}>", "</{}>", "<{} ", "<{}/>")),
        *'<>"/ 中\0ſ',
        ' token="a"',
    ]
    text = "".join(random.Random(seed).choices(bits, k=400))
    assert "".join(piece for _, piece, _ in pieces(text)) == text
    edges = [edge for _, start, end, _ in blocks(text) for edge in (start, end)]
    assert edges == sorted(edges)


@pytest.mark.parametrize("seed", range(20))
def test_the_quick_measure_agrees_with_the_scanner(seed):
    draw = random.Random(seed)
    bits = [
        "<think>a</think>",
        '<tool_a1B2 name="x">',
        "</tool_a1B2>",
        '<tool_result_c3D4 name="x" status="error">',
    ]
    bits += [
        "</tool_result_c3D4>",
        "<think>",
        "</THINK>",
        "a < b",
        "中文",
        "<content>",
        "</content>",
    ]
    for text in ("".join(draw.choices(bits, k=6)) for _ in range(200)):
        found = list(any_blocks(text, 0))
        assert blocks(text) == found
        think = sum(end - start for kind, start, end, _ in found if kind == "think")
        assert measure(text) == (think, any(kind.startswith("tool") for kind, *_ in found))


def test_a_han_character_is_two_thirds_of_a_token_and_any_other_about_a_quarter():
    assert estimate_tokens("\u4e00\u9fff" * 50 + "a" * 38) == 67 + 10
    assert (
        estimate_tokens("\u4dff\ua000，😀\ud83d" * 38) == 50
    )  # the neighbours of Han, and half an emoji


def test_the_overall_rate_counts_every_logged_request_and_the_turns_before_the_log(gauge, tmp_path):
    phone = (
        Phone()
        .chat("a")
        .turn("a", 10, (1000, 500), ledger=False)
        .turn("a", 100, (1000, 0), (2000, 1000))
    )
    phone.side(200, 1000).turn("a", 300, (9000, None), provider="OTHER", model="relay")
    phone.turn("a", 400, (9000, 0), provider="MNN", model="local")
    found = json.loads(gauge("--zip", phone.write(tmp_path / "a.zip"), "--json").stdout)
    assert found["hit_rate"] == (500 + 1000) / (1000 + 3000 + 1000)
    silent = (
        Phone()
        .chat("a")
        .turn("a", 10, (1000, None), provider="OTHER", model="relay")
        .write(tmp_path / "b.zip")
    )
    assert "Overall hit rate: unknown" in gauge("--zip", silent).stdout


@pytest.mark.slow
def test_the_overall_rate_is_that_of_check(gauge, sample, faulty):
    for account in sample, faulty:
        found = json.loads(gauge("--zip", account.path, "--json").stdout)
        assert found["hit_rate"] == pytest.approx(acb.check(account).hit_rate)


@pytest.mark.slow
def test_a_low_rate_in_a_long_chat_points_to_cache_check(gauge, tmp_path):
    phone = Phone()
    for name in "healthy", "broken", "tools":
        phone.chat(name, currentWindowSize=1000)
    for step in range(5):  # 80% is all that five requests allow
        phone.turn("healthy", 100 + 10 * step, (1000, 1000 if step else 0))
        phone.turn("broken", 200 + 10 * step, (1000, 100))
    path = phone.turn("tools", 300, *[(1000, 100)] * 8).write(tmp_path / "a.zip")
    rows = json.loads(gauge("--zip", path, "--json").stdout)["conversations"]
    assert [(row["low_hit_rate"], row["score"]) for row in rows] == [
        (False, 1),
        (True, 1),
        (True, 0),
    ]
    said = gauge("--zip", path).stdout
    assert (
        "! broken" in said
        and "! healthy" not in said
        and "will not mend" in said
        and "cache_check" in said
    )
    assert "cache_check" not in gauge("--zip", path, "--chat", "healthy").stdout
    assert (
        "will not mend" in gauge("--zip", path, "--chat", "broken", "--handoff", "--force").stdout
    )
    assert "cache_check" not in gauge("--zip", acb.SAMPLE).stdout


def test_the_table(gauge, tmp_path):
    phone = (
        Phone()
        .chat("a", title="整理\n相册\x1b[2J", currentWindowSize=90_660)
        .chat("b", currentWindowSize=5)
    )
    phone.turn("a", 10, (1000, 0), asked="q" * 5, content="<think>12345</think>").turn(
        "a", 20, (3000, 1000), asked="q" * 5, content="x" * 50
    )
    path = phone.turn("b", 30, (1000, None), provider="OTHER", model="relay").write(
        tmp_path / "room_db_manual_backup_2026-12-01_08-30-00.zip"
    )
    source, *rest = gauge(env={"OPERIT_BACKUP_DIR": str(tmp_path)}).stdout.splitlines()
    assert source.startswith("Snapshot: 2026-12-01 08:30 (a backup, ")
    assert rest == [
        "verdict          window tok  msgs  think%  tools%    hit  title",
        "suggest handoff      90,660     4   25.0%    0.0%  25.0%  整理 相册 [2J",
        "continue                  5     2    0.0%    0.0%         b",
        "2 conversations total, 1 flagged for hand-off.",
        "Overall hit rate: 25.0%.",
    ]
    rows = gauge("--zip", path, "--lang", "zh").stdout.splitlines()[1:4]
    assert len({width(row.rpartition("  ")[0]) for row in rows}) == 1
    assert (
        len(json.loads(gauge("--zip", path, "--top", "1", "--json").stdout)["conversations"]) == 1
    )
    explained = " ".join(gauge("--zip", path, "--chat", "相册").stdout.split())
    assert (
        "+3 window of 90,660 tokens" in explained
        and "replies 13, thinking 5, user text 2" in explained
    )
    assert "No title holds" in gauge("--zip", path, "--chat", "%").stderr


def test_the_gauge_on_every_trap(gauge, data):
    folder = data / "operit" / "every-trap"
    found = pd.DataFrame(
        json.loads(gauge("--zip", folder, "--json").stdout)["conversations"]
    ).set_index("id")
    known = pd.read_csv(folder / "expected-conversations.csv", index_col=0).loc[found.index]
    paid = (
        pd.read_csv(folder / "expected-requests.csv")
        .groupby("conversation_id")[["cached_tokens", "prompt_tokens"]]
        .sum()
    )
    known["hit_rate"] = (paid.cached_tokens / paid.prompt_tokens).mask(
        known.kind.isin(["unreported", "estimated"])
    )
    columns = ["messages", "window_tokens", "think_share", "hit_rate"]
    pd.testing.assert_frame_equal(found[columns], known[columns], check_names=False)


def test_the_phone_gives_the_labs_verdicts(faulty, tmp_path):
    chosen = faulty.tweak(
        window_low=9000, window_mid=20_000, think_low=0.1, hit_rate_low=0.9, score_strong=4
    )
    script = install(tmp_path, chosen.settings) / "conversation_handoff/scripts/context_gauge.py"
    on_phone = json.loads(
        process(sys.executable, "-S", script, "--zip", acb.FAULTY_SAMPLE, "--json").stdout
    )["conversations"]
    in_lab = acb.handoff_scores(chosen)
    assert [[row["id"], row["score"], row["verdict"]] for row in on_phone] == in_lab[
        ["conversation_id", "score", "verdict"]
    ].values.tolist()
    assert list(in_lab.verdict) != list(acb.handoff_scores(faulty).verdict)


def test_the_block_as_people_type_it(tmp_path):
    block = (
        "\ufeff```Thresholds\r\n\r\n  WINDOW_LOW：３０,０００ # 注释\r\nthink_low = "
        "20%\r\ntools_high=0,5\r\n```\r\n"
    )
    (tmp_path / "SKILL.md").write_bytes(block.encode())
    assert read_thresholds(tmp_path / "SKILL.md") == Thresholds(
        window_low=30_000, think_low=0.2, tools_high=0.5
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "wrong",
    ["think_low = lots", "think_low = 18", "think_low = 0.9", "thnk_low = 0.1", "window_low = 1"],
)
def test_a_wrong_value_names_its_line(skills, gauge, wrong):
    skill = skills / "conversation_handoff" / "SKILL.md"
    before, _, after = skill.read_text(encoding="utf-8").partition("think_low = 0.18")
    skill.write_text(before + wrong + after, encoding="utf-8")
    done = gauge("--zip", acb.SAMPLE)
    assert done.returncode == 1 and f"line {before.count(chr(10)) + 1}" in done.stderr


def test_since_keeps_the_chats_that_are_still_in_use(gauge, tmp_path):
    phone = Phone().chat("old").turn("old", 10, (900, 0)).chat("new").turn("new", 20, (900, 0))
    path = phone.turn("new", 2 * 86_400, (1000, 896)).write(tmp_path / "a.zip")
    (found,) = json.loads(gauge("--zip", path, "--since", "2026/12/2", "--json").stdout)[
        "conversations"
    ]
    assert (found["id"], found["messages"]) == ("new", 4)
    assert "No chat has a message" in gauge("--zip", path, "--since", "2027-01-01").stderr
    assert "or 7d" in gauge("--zip", path, "--since", "soon").stderr
