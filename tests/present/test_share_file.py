"""`acb share`: the same answers from one file, which holds nothing private."""

import json
import shutil
import zipfile

import pandas as pd
import pytest

import acb
from acb.diagnosis.causes import TRIGGERS
from acb.present.export import cache_check, share_writer
from acb.present.labels import SKIPPED
from acb.readers import share_file, share_format
from tests.conftest import ROOT
from tests.helpers import ROUND, Phone, account, chat, claude_code, growing, run, table_file

STORED = ROOT / "tests/stored/share-1.json"
DIAGNOSIS = ["time", "cached_tokens", "cause", "rule", "trigger", "lost_tokens", "cost"]


def received(history, file="numbers.zip"):
    return acb.load(acb.share(history, file))


def assert_same_diagnosis(one, other):
    pd.testing.assert_frame_equal(acb.misses(one)[DIAGNOSIS], acb.misses(other)[DIAGNOSIS])


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_format_1_opens_whole():
    stored = acb.load(STORED)
    rows = acb.misses(stored)
    assert (stored.source, stored.evidence) == ("operit", "simulated")
    assert list(rows.model) == [*3 * ["deepseek-flash"], "private-a-large"]
    assert list(rows.prompt_tokens) == [4000, 6000, 8000, 2000]
    assert list(rows.lost_tokens) == [0, 0, 6000, 0]
    # Its prices are 1, 0.1 and 2 a million, and 10 and 20. Each reply has 10 tokens.
    assert list(rows.cost * 1e6) == pytest.approx([4020, 2000 + 400 + 20, 8020, 20_200])
    assert list(stored.conversations.turns) == [2, 1]
    assert list(stored.messages.think_blocks) == [0, 1, 0, 0, 0, 0]
    assert list(stored.tool_calls.tool) == ["read_file"]
    assert list(stored.token_usage_records.kind) == 4 * ["live"]


def test_format_1s_lists_of_tools_are_offered(tmp_path):
    content = json.loads(STORED.read_text(encoding="utf-8"))
    content["tables"]["tools_offered"] = {
        "conversation_id": [1, 1, 1],
        "step": [0, 0, 2],
        "tool": ["Read", "mcp-1:tool-1", "Read"],
        "tokens": [50, 70, 50],
    }
    content["digest"] = share_format.digest(content)
    (tmp_path / "old.json").write_text(json.dumps(content), encoding="utf-8")
    stored = acb.load("old.json")
    assert stored.offered[["kind", "name", "until"]].fillna({"until": -1}).values.tolist() == [
        ["tool", "Read", 2],
        ["mcp", "mcp-1", 2],
        ["tool", "Read", -1],
    ]
    assert list(stored.tools_offered.tool) == ["Read", "mcp-1:tool-1", "Read"]


@pytest.mark.slow
@pytest.mark.parametrize("sample", [acb.SAMPLE, acb.FAULTY_SAMPLE], ids=["healthy", "faulty"])
def test_a_colleague_gets_the_same_causes_findings_and_plan(sample):
    own = acb.load(sample, text=True)
    theirs = received(own)
    assert_same_diagnosis(own, theirs)
    pd.testing.assert_frame_equal(acb.findings(own).table, acb.findings(theirs).table)
    pd.testing.assert_frame_equal(acb.plan(own), acb.plan(theirs))
    assert theirs.simulated and theirs.conversations.think_share.gt(0).any()


@pytest.mark.slow
def test_no_planted_name_is_in_the_file(tmp_path):
    rows = growing(3, name="SECRET", turn_id="SECRET", model="SECRET/SECRET-gpt-5.4")
    texts = """title project session_id provider configuration effort speed service_tier region
        version stated_cause stated_detail events subagent_type history source request_id own"""
    rows = rows.assign(
        **dict.fromkeys(texts.split(), "SECRET"),
        tools="SECRET mcp__SECRET__read_SECRET",
        stated_change=["tools: secret", "tools: +SECRET", "/home/SECRET"],
        salary=987_654_321,
    )
    table = account(rows, prices={"SECRET-unused": ROUND})
    call = '<tool name="SECRET:SECRET">SECRET</tool><tool_result name="SECRET">SECRET</tool_result>'
    phone = Phone().chat("SECRET").say("SECRET", "SECRET", 5, "SECRET")
    phone.turn("SECRET", 0, (4000, 0), (5000, 4000), asked="SECRET", content=call, model="SECRET")
    for history in table, phone.load(tmp_path, text=True), table.where(project="SECRET"):
        text = acb.share(history, "SECRET.json").read_text(encoding="utf-8")
        assert "secret" not in text.lower() and "987654321" not in text
        assert len(acb.load("SECRET.json").requests) == len(history.requests)


@pytest.mark.parametrize(
    ("model", "neutral"),
    [
        ("claude-sonnet-4-5-20250929", None),
        ("eu.anthropic.claude-opus-4-6-v1", None),
        ("deepseek-ai/DeepSeek-V3.2", None),
        ("kimi-k2.7-code", None),
        ("qwen3-235b-a22b", None),
        ("acme-prod-gpt-5.4", "private-a-gpt-5.4"),
        ("gpt-4o-acme-42", "gpt-4o-private-a"),
        ("claude-sonnet-4-5-acme", "claude-sonnet-4-5-private-a"),
        ("acmeclaude", "private-a-claude"),
        ("ep-20261201123456-x7k2p", "private-a"),
        ("张三的模型", "private-a"),
    ],
)
@pytest.mark.slow
def test_a_private_model_loses_its_name_and_keeps_its_price(model, neutral):
    own = account(growing(3, model=model), prices={})
    theirs = received(own)
    assert set(theirs.requests.model) == {neutral or model}
    assert_same_diagnosis(own, theirs)


@pytest.mark.slow
def test_each_file_keeps_its_own_prices_and_chats(tmp_path):
    for start, price in (0, 1), (100, 5):
        rows = chat((1_000_000, 0), start=start, model="acme", speed="fast")
        own = account(rows, prices={"acme": {"input": price, "output": 0}})
        acb.share(own, f"all/{price}.zip")
    both = acb.load("all")
    assert list(acb.misses(both).cost) == [2, 10]  # fast mode doubles a price, once
    assert len(both.conversations) == 2


@pytest.mark.slow
def test_it_is_read_under_any_name_and_counts_once_beside_its_history(tmp_path):
    table = table_file(tmp_path, claude_code(growing(4)), growing(2, name="b", start=500))
    file = acb.share(acb.load(table), "numbers.zip")
    acb.share(acb.load(table, until="2026-12-01 00:05"), "earlier.json")
    for name in "renamed", "renamed.txt", "renamed.json":
        assert len(acb.load(shutil.copy(file, name)).requests) == 6
    assert len(acb.load([file, "earlier.json"]).requests) == 6
    assert len(acb.load(tmp_path).requests) == 6
    assert len(acb.load([file, STORED]).requests) == 6 + 4


@pytest.mark.slow
def test_a_part_is_written_without_the_rest():
    own = account(growing(4, {3: 0}, gap=3600), since="2026-12-01 02:00")
    rows = acb.misses(received(own))
    assert list(rows.prompt_tokens) == [22_000, 23_000]
    assert list(rows.previous_seq.fillna(-1)) == [-1, 0]


@pytest.mark.slow
def test_only_an_unchanged_share_file_is_replaced(tmp_path):
    own = account(growing(2))
    acb.share(account(growing(3)), "numbers.zip")
    assert len(received(own, "numbers.zip").requests) == 2

    with zipfile.ZipFile(shutil.copy("numbers.zip", "more.zip"), "a") as archive:
        archive.writestr("notes.txt", "mine")
    edited = STORED.read_text(encoding="utf-8").replace("4000", "4001")
    for name, text in {"edited.json": edited, "mine.zip": "mine", "list.json": "[1]"}.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for name in "more.zip", "edited.json", "mine.zip", "list.json":
        with pytest.raises(acb.InputError, match="not overwritten"):
            acb.share(own, name)
    with pytest.raises(acb.InputError, match="history that was read"):
        acb.share(acb.load("numbers.zip"), "numbers.zip")
    for name, said in (".", "is a folder"), ("numbers.csv", "Name it numbers.zip"):
        with pytest.raises(acb.InputError, match=said):
            acb.share(own, name)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("place", "value", "said"),
    [
        ("acb_share", 3, "format 3 of acb share.*Upgrade"),
        ("acb_share", 0, "damaged"),
        ("acb_share", "one", "damaged"),
        ("skipped", {"new": 1}, "damaged"),
        ("source", "\x1b[2J", "damaged"),
        ("prices", [], "damaged"),
        ("tables", {}, "missing"),
        ("tables requests prompt_tokens", [1], "damaged"),
        ("tables requests prompt_tokens", 4 * ["many"], "damaged"),
        ("tables requests previous_seq", 4 * [99], "previous_seq"),
        ("tables requests previous_seq", [0, 0, 1, None], "previous_seq"),
        ("tables requests conversation_id", 4 * [99], "conversation_id"),
        ("tables requests purpose", 4 * ["new"], "purpose"),
        ("tables requests tool_sizes", 4 * ["x"], "tool_sizes"),
    ],
)
def test_a_file_that_another_program_wrote_badly_gets_an_error(tmp_path, place, value, said):
    content = inner = json.loads(STORED.read_text(encoding="utf-8"))
    *above, key = place.split()
    for name in above:
        inner = inner[name]
    inner[key] = value
    content["digest"] = share_format.digest(content)
    (tmp_path / "odd.json").write_text(json.dumps(content), encoding="utf-8")
    with pytest.raises(acb.InputError, match=f"odd.json.*{said}"):
        acb.load("odd.json")


@pytest.mark.slow
def test_a_damaged_or_oversized_file_gets_an_error(tmp_path, monkeypatch):
    text = STORED.read_bytes()
    packed = acb.share(acb.load(STORED), "whole.zip").read_bytes()
    for name, content, said in [
        ("edited.json", text.replace(b"4000", b"4001"), "damaged or changed"),
        ("cut.json", text[:1500], "cut off"),
        ("cut.zip", packed[:500], "cut.zip"),
        ("torn.zip", packed[:200] + bytes(20) + packed[220:], "damaged"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(acb.InputError, match=said):
            acb.load(name)
    monkeypatch.setattr(share_writer, "LARGEST_MB", 0)
    with pytest.raises(acb.InputError, match="Share it in parts"):
        acb.share(acb.load(STORED), "large.zip")
    monkeypatch.setattr(share_file, "LARGEST_MB", 0)
    with pytest.raises(acb.InputError, match="larger than the limit"):
        acb.load("whole.zip")


@pytest.mark.slow
def test_an_indented_copy_is_the_same_file(tmp_path):
    indented = json.dumps(json.loads(STORED.read_text(encoding="utf-8")), indent=2)
    (tmp_path / "copy.json").write_text(indented, encoding="utf-16")
    assert_same_diagnosis(acb.load("copy.json"), acb.load(STORED))


def test_the_format_has_a_word_for_each_event_and_each_thing_skipped():
    assert set(share_format.EVENTS.split()) == {*TRIGGERS, "hook", "pinned"}
    assert set(share_format.SKIPPED.split()) == set(SKIPPED)


@pytest.mark.slow
def test_the_command_and_the_skill_say_what_the_file_holds(tmp_path):
    on_phone = cache_check.reply(40, sample=True, share=True, out="phone")
    assert on_phone.splitlines()[-1] == str(tmp_path / "phone/acb_numbers.zip")
    for said in on_phone, run("share", acb.FAULTY_SAMPLE, "--out", "mine.zip"):
        assert "The times show when you worked" in " ".join(said.split())
    assert (tmp_path / "mine.zip").read_bytes() == (tmp_path / "phone/acb_numbers.zip").read_bytes()
    assert acb.load("mine.zip").messages.think_chars.sum() > 0
