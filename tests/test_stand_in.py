"""The stand-in provider of the real-agents bench. No agent is downloaded or run here."""

import json
import subprocess
import sys
import tomllib
import urllib.request

import pytest

from benchmarks.real_agents import __main__ as command
from benchmarks.real_agents.cache import Block, PrefixCache
from benchmarks.real_agents.job import paste_into
from benchmarks.real_agents.protocols import PROTOCOLS, Reply
from benchmarks.real_agents.stand_in import StandIn, serving

MARKER = {"cache_control": {"type": "ephemeral"}}


def block(letter, tokens, minutes=0):
    return Block(letter * 4 * tokens, minutes)


def test_a_marked_prefix_is_written_then_read():
    cache = PrefixCache()
    assert cache.marked("m", [block("s", 2000, 5), block("a", 100)], 0) == (2100, 0, 2000, 0)
    assert cache.marked("m", [block("s", 2000), block("a", 100), block("b", 50, 5)], 1) == (
        2150,
        2000,
        150,
        0,
    )


@pytest.mark.parametrize(
    ("model", "system", "cached"), [("m", "s", 3500), ("m", "x", 2000), ("other", "s", 0)]
)
def test_a_change_loses_all_that_follows_it(model, system, cached):
    cache = PrefixCache()
    cache.marked("m", [block("t", 2000, 5), block("s", 1000), block("a", 500, 5)], 0)
    assert (
        cache.marked(
            model, [block("t", 2000, 5), block(system, 1000), block("a", 500, 5)], 1
        ).cached
        == cached
    )


def test_an_entry_expires_unless_a_read_renews_it():
    cache, prompt = PrefixCache(), [block("s", 2000, 5)]
    assert [cache.marked("m", prompt, now).cached for now in (0, 299, 598, 899)] == [
        0,
        2000,
        2000,
        0,
    ]


def test_the_hour_is_billed_and_kept_only_up_to_its_marker():
    cache, prompt = PrefixCache(), [block("s", 2000, 60), block("a", 300, 5)]
    assert cache.marked("m", prompt, 0) == (2300, 0, 2300, 2000)
    assert cache.marked("m", prompt, 1800) == (2300, 2000, 300, 0)


@pytest.mark.parametrize(("between", "cached"), [(19, 2000), (20, 0)])
def test_a_read_looks_back_twenty_blocks(between, cached):
    cache = PrefixCache()
    cache.marked("m", [block("s", 2000, 5)], 0)
    assert (
        cache.marked(
            "m", [block("s", 2000), *[block("a", 1)] * between, block("b", 1, 5)], 1
        ).cached
        == cached
    )


def test_a_short_prompt_is_never_cached():
    cache, prompt = PrefixCache(), [block("s", 1023, 5)]
    for look_up in (cache.marked, cache.marked, cache.automatic, cache.automatic):
        assert look_up("m", prompt, 0) == (1023, 0, 0, 0)


def test_the_automatic_cache_reads_the_longest_shared_prefix():
    cache = PrefixCache()
    cache.automatic("m", [block("s", 2000), block("a", 100), block("b", 100)], 0)
    assert cache.automatic("m", [block("s", 2000), block("a", 100), block("c", 100)], 1) == (
        2200,
        2100,
        0,
        0,
    )
    assert cache.automatic("m", [block("s", 2000)], 1802).cached == 0


def test_billing_headers_markers_and_item_ids_are_no_part_of_a_prompt():
    def texts(protocol, body):
        return [block.text for block in PROTOCOLS[protocol].blocks(body)]

    plain = {"messages": [{"role": "user", "content": "Hi"}]}
    marked = {"messages": [{"role": "user", "content": [{"type": "text", "text": "Hi", **MARKER}]}]}
    assert texts("messages", plain) == texts(
        "messages", marked | {"system": "x-anthropic-billing-header: 1"}
    )
    assert texts("messages", plain) != texts("messages", marked | {"system": "Be brief."})
    assert texts("responses", {"input": [{"id": "a"}]}) == texts(
        "responses", {"input": [{"id": "b"}]}
    )


def test_it_follows_its_script_and_records_what_it_reports():
    def post(address, text, tools):
        system = [{"type": "text", "text": "s" * 7972, **MARKER}]  # 8,000 bytes as JSON
        body = {
            "model": "m",
            "tools": tools,
            "system": system,
            "messages": [{"role": "user", "content": text}],
        }
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{address}/v1/messages?beta=true", json.dumps(body).encode()) as reply:
            return [json.loads(line[6:]) for line in reply if line.startswith(b"data: ")]

    stand_in, tools = StandIn(), [{"name": "Bash"}]  # 16 bytes
    stand_in.script.append(Reply(tool="Bash", arguments={"command": "ls"}))
    with serving(stand_in) as address:
        post(address, "Name this chat.", [])
        post(address, "Your task is to create a detailed summary.", tools)
        events = post(address, "Work", tools)  # 36 bytes with its role
    assert [request.purpose for request in stand_in.record] == ["other", "summary", "chat"]
    assert (stand_in.record[-1].prompt_tokens, stand_in.record[-1].cached_tokens) == (2013, 2004)
    usage = events[0]["message"]["usage"]
    assert (usage["input_tokens"], usage["cache_read_input_tokens"]) == (9, 2004)
    assert json.loads(events[2]["delta"]["partial_json"]) == {"command": "ls"}


def test_the_stand_in_shares_no_code_with_acb():
    code = (
        "import sys, benchmarks.real_agents.stand_in; sys.exit(any(name[:3] == 'acb' for name in "
        "sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_setting_is_pasted_as_it_is(tmp_path):
    config, settings = tmp_path / "config.toml", tmp_path / "settings.json"
    for text in ("[table]\nb = 2", "a = 1"):
        paste_into(config, text)
    for text in ('"a": 1', '"env": {"B": "2"}'):
        paste_into(settings, text)
    assert tomllib.loads(config.read_text("utf-8")) == {"a": 1, "table": {"b": 2}}
    assert json.loads(settings.read_text("utf-8")) == {"a": 1, "env": {"B": "2"}}
    for text in ('"a": 2', "Type /compact"):
        with pytest.raises(ValueError):
            paste_into(settings, text)


def test_where_the_seal_is_refused_it_skips_before_any_download(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(command, "SEAL", [sys.executable, "-c", "raise SystemExit(1)"])
    monkeypatch.setattr(sys, "argv", ["bench", "--downloads", str(tmp_path)])
    assert command.main() == 0
    assert capsys.readouterr().out.startswith("Skipped: ")
    assert not list(tmp_path.iterdir())
