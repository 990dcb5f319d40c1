"""Private names, planted wherever a log or a setting can hold one, reach nothing that is meant for
sharing."""

import json
import re

import pandas as pd
import pytest

import acb
from acb.answer import Answer
from acb.answer.sharing import shared
from acb.present.text.check import as_json
from acb.stats.groups import BY
from tests.helpers import (
    ROUND,
    Phone,
    T,
    account,
    growing,
    run,
    run_json,
    table_file,
    write_json,
    write_lines,
)

CLAUDE, SERVER = "claude-sonnet-4-5", "mcp__SECRETcrm__"
ARN = "arn:aws:bedrock:us-east-1:987654321098:application-inference-profile/SECRET"
PLANTED = re.compile("secret|987654321098", re.I)


def leaks(files):
    """A PNG shows what its SVG holds. Its bytes, also those inside the page, can spell anything."""
    texts = {file.name: file.read_text(encoding="utf-8") for file in files if file.suffix != ".png"}
    return [
        name
        for name, text in texts.items()
        if PLANTED.search(name + re.sub(r'base64,[^"]+', "", text))
    ]


def planted_rows():
    """A usage table can fill every column of text."""
    names = (
        "provider",
        "effort",
        "project",
        "session_id",
        "speed",
        "service_tier",
        "region",
        "configuration",
        "request_id",
    )
    more = ("stated_cause", "stated_detail", "history", "title", "own_column", "source")
    columns = {name: f"SECRET{name}" for name in (*names, *more)} | {
        "version": "2.1.9-SECRET",
        "model": f"SECRET-relay/{CLAUDE}",
        "output_tokens": 100,
    }
    tools = [f"{SERVER}SECRETfind", "SECRETtool", "SECRETpackage:SECRETrun", "Bash"] * 2
    changes = [
        None,
        "SECRET.md",
        "tools: +SECRETtool, -Bash",
        None,
        None,
        "SECRET-a -> SECRET-b",
        None,
        None,
    ]
    main = growing(
        8, {1: 0, 2: 0, 5: 0}, name="SECRETid", tools=tools, stated_change=changes, **columns
    )
    helper = growing(
        3, name="SECRETsub", start=100, subagent=True, subagent_type="SECRETreviewer", **columns
    )
    return pd.concat([main, helper])


@pytest.fixture
def table(tmp_path):
    (tmp_path / "acb.toml").write_text(
        'look_tools = ["SECRET*"]\n[prices.SECRETunused]\ninput = 5\n'
        f'[prices."SECRET-relay/{CLAUDE}"]\ninput = 1000\ncached = 100\n',
        encoding="utf-8",
    )
    return [table_file(tmp_path, planted_rows()), "--settings", tmp_path / "acb.toml"]


@pytest.fixture
def claude_home(tmp_path):
    """One long chat that an MCP server's results fill, and settings that would override the
    advice."""
    lines = []
    for step in range(60):
        common = {
            "sessionId": "s",
            "cwd": "/home/SECRET/SECRETapp",
            "version": "2.1.250",
            "isSidechain": False,
        }
        at = {"timestamp": pd.Timestamp(T + 9000 * step, unit="ms", tz="UTC").isoformat(), **common}
        read, call = (
            (20_000 + 12_000 * (step - 1)) * (step > 0),
            {"type": "tool_use", "id": f"t{step}"},
        )
        usage = {"input_tokens": 0, "output_tokens": 50, "cache_read_input_tokens": read}
        usage["cache_creation_input_tokens"] = 12_000 if step else 20_000
        used = (
            {"name": "Skill", "input": {"skill": "SECRETskill"}}
            if step == 3
            else {"name": f"{SERVER}SECRETfind"}
        )
        reply = {
            "id": f"m{step}",
            "model": CLAUDE,
            "usage": usage,
            "content": [{"input": {}} | call | used],
        }
        result = {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": f"t{step}", "content": "SECRET"}],
        }
        lines += [
            {
                "type": "assistant",
                "uuid": f"a{step}",
                "parentUuid": f"u{step - 1}",
                "message": reply,
                **at,
            },
            {"type": "user", "uuid": f"u{step}", "parentUuid": f"a{step}", "message": result, **at},
        ]
    home = tmp_path / "SECRET" / ".claude"
    write_lines(home / "projects/-SECRETapp/cd613e30-d8f1-4adf-91b7-584a2265b1f5.jsonl", lines)
    window = {"autoCompactWindow": 400_000}
    write_json(
        home / "settings.json", {"modelSettings": {ARN: window, "/home/SECRET/m.gguf": window}}
    )
    return [home]


@pytest.fixture
def opencode(tmp_path):
    """Three turns of 50 requests, in which the prompt grows to 180,000 tokens."""
    messages, prompts = [], [20_000 + 12_000 * min(step, 13) + 50 * step for step in range(150)]
    for step, (read, prompt) in enumerate(zip([0, *prompts], prompts, strict=False)):
        at, tokens = {"created": T + 9000 * step}, {"input": 0, "output": 50}
        tokens["cache"] = {"read": read, "write": prompt - read}
        reply = {
            "role": "assistant",
            "time": at,
            "modelID": CLAUDE,
            "providerID": "SECRET-proxy",
            "tokens": tokens,
        }
        asked = {
            "info": {"role": "user", "time": at},
            "parts": [{"type": "text", "text": "SECRET"}],
        }
        messages += [asked] * (step % 50 == 0) + [{"info": reply, "parts": []}]
    session = {
        "id": "ses_1",
        "projectID": "p",
        "version": "1.19.6",
        "title": "SECRET",
        "time": {"created": T},
    }
    return [write_json(tmp_path / "export.json", {"info": session, "messages": messages})]


@pytest.fixture
def operit(tmp_path):
    call = (
        '<tool name="SECRETpack:read_SECRET"></tool><tool_result '
        'name="SECRETpack:read_SECRET">SECRET</tool_result>'
    )
    phone = Phone().chat("SECRETid", title="SECRET")
    phone.turn(
        "SECRETid", 10, (5000, 0), (9000, 4992), content=f"{call}done", provider="SECRETplugin"
    )
    return [phone.write(tmp_path / "SECRET.zip")]


@pytest.mark.parametrize("history", ["table", "claude_home", "opencode", "operit"])
@pytest.mark.slow
def test_no_shared_file_and_no_details_hold_a_private_name(history, request, tmp_path):
    given = request.getfixturevalue(history)
    run("report", *given, "--out", tmp_path / "out")
    assert len(files := list((tmp_path / "out").iterdir())) > 10 and leaks(files) == []
    assert not PLANTED.search(
        run("check", *given, "--details") + run("check", *given, "--details", "--json")
    )


@pytest.mark.slow
def test_no_split_of_the_details_holds_one(table):
    assert [by for by in BY if PLANTED.search(run("check", *table, "--details", "--by", by))] == []
    assert not PLANTED.search(run("check", *table, "--details", "--project", "SECRETproject"))
    assert "subagent-1" in run("check", *table, "--details", "--by", "subagent")
    assert "SECRETreviewer" in run("check", *table, "--by", "subagent")


@pytest.mark.parametrize("history", ["table", "claude_home", "opencode", "operit"])
@pytest.mark.slow
def test_the_numbers_are_those_of_the_users_own_screen(history, request):
    def numbers(*options):
        found = []
        json.loads(
            run("check", *request.getfixturevalue(history), "--json", *options),
            parse_float=found.append,
        )
        return sorted(map(float, found))

    own, in_details = numbers(), numbers("--details")
    assert len(own) > 10 and all(in_details.count(number) >= own.count(number) for number in own)


@pytest.mark.slow
def test_the_users_own_screen_has_the_real_setting(opencode, claude_home):
    def plan(*arguments):
        return " ".join(
            step["setting"] + step["text"] for step in run_json("check", *arguments)["plan"]
        )

    assert '{"SECRET-proxy": {"models"' in plan(*opencode)
    assert '{"provider-1": {"models"' in plan(*opencode, "--details")
    assert f"modelSettings.{ARN}.autoCompactWindow" in plan(*claude_home)
    assert "modelSettings.*.autoCompactWindow" in plan(*claude_home, "--details")


@pytest.mark.slow
def test_the_terminal_says_what_a_neutral_name_stands_for(claude_home, tmp_path):
    said = run("report", *claude_home, "--out", tmp_path / "out", "--page")
    assert f"mcp-1:tool-1: {SERVER}SECRETfind" in said and "no titles or projects" in said
    assert "mcp-1:tool-1" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_titles_give_the_real_names_but_no_settings_key_and_the_terminal_says_so(
    claude_home, tmp_path
):
    said = run("report", *claude_home, "--out", tmp_path / "out", "--page", "--titles")
    assert "These files hold your titles" in said and not re.search("no titles|[Pp]aste", said)
    page, to_copy = (tmp_path / "out/report.html").read_text(encoding="utf-8").split("<textarea")
    assert f"{SERVER}SECRETfind" in page and "987654321098" not in page and "/SECRET/" not in page
    assert "mcp-1:tool-1" in to_copy and not PLANTED.search(to_copy)


def test_public_names_stay_and_a_servers_tools_stay_together():
    tools = [
        "Bash",
        "mcp__a__x",
        "mcp__b__x",
        "mcp__a__y Read",
        "mine",
        "Automatic_ui_base:get_page_info",
        "own:ls",
    ]
    rows = shared(
        account(growing(7, tools=tools, provider="openrouter", effort="high", version="2.1.9"))
    ).requests
    assert list(rows.tools) == [
        *("Bash", "mcp-1:tool-1", "mcp-2:tool-2", "mcp-1:tool-3 Read", "tool-4"),
        *("Automatic_ui_base:get_page_info", "package-1:tool-5"),
    ]
    assert list(rows.loc[0, ["provider", "effort", "version", "model"]]) == [
        "openrouter",
        "high",
        "2.1.9",
        "m",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("provider", "model", "shown"),
    [
        ("SECRET-bedrock", CLAUDE, ["provider-1/bedrock", CLAUDE]),
        ("SECRET-aliyun", "deepseek-v4-flash", ["provider-1/aliyun", "deepseek-v4-flash"]),
        ("SECRET/ollama", "qwen3", ["provider-1/ollama", "qwen3"]),
        ("openai", "SECRET/gpt-5.5", ["openai", "provider-1/gpt-5.5"]),
        ("openai", "SECRET-prod-gpt-5.4", ["openai", "private-a-gpt-5.4"]),
        ("openai", "SECRET/SECRET-finetune", ["openai", "provider-1/private-a"]),
        ("anthropic", f"{CLAUDE}-SECRET", ["anthropic", f"{CLAUDE}-private-a"]),
        (
            "openrouter",
            "nousresearch/hermes-3-llama-3.1-70b",
            ["openrouter", "nousresearch/hermes-3-llama-3.1-70b"],
        ),
    ],
)
def test_a_neutral_name_keeps_its_price(provider, model, shown):
    own = account(growing(3, provider=provider, model=model))
    assert list(shared(own).requests.loc[0, ["provider", "model"]]) == shown
    assert acb.check(shared(own)).cost == pytest.approx(acb.check(own).cost, nan_ok=True)


@pytest.mark.slow
def test_a_column_that_is_not_listed_is_left_out():
    own = account(growing(3), prices={"m": ROUND})
    own.requests["customer"] = "SECRET"
    assert "customer" not in shared(own).requests and "customer" in own.requests
    assert as_json(shared(own))["cost"] == pytest.approx((20_000 + 2000 + 0.1 * 41_000) / 1e6)


def test_every_column_that_a_reader_fills_is_listed():
    """A new column of text goes into one of the lists in acb/answer/sharing.py."""
    own = Answer.of(acb.load(acb.SAMPLE))
    frames = [name for name, rows in vars(own).items() if isinstance(rows, pd.DataFrame)]
    left_out = {name: set(getattr(own, name)) - set(getattr(shared(own), name)) for name in frames}
    assert {name for name, columns in left_out.items() if columns} == {"token_usage_records"}, (
        left_out
    )


def test_a_private_tool_still_counts_as_looking(tmp_path):
    names = "SECRETpack:read_SECRET", "SECRETpack:read_SECRET", "write_SECRET"
    calls = "".join(
        f'<tool name="{name}"></tool><tool_result name="{name}">x</tool_result>so '
        for name in names
    )
    own = (
        Phone()
        .chat("a")
        .turn("a", 10, (1000, 0), (2000, 0), (3000, 0), (4000, 0), content=calls)
        .load(tmp_path)
    )
    assert list(acb.slow_start(shared(own)).most_looks) == [2]


@pytest.mark.slow
def test_a_saved_figure_names_private_tools_only_with_titles(claude_home, tmp_path):
    own = acb.load(claude_home[0])
    assert leaks(acb.save_figure(acb.plot_tool_costs(own), tmp_path / "x")) == []
    assert leaks(acb.save_figure(acb.plot_tool_costs(own, titles=True), tmp_path / "x")) == [
        "x.svg",
        "x.csv",
    ]


@pytest.mark.slow
def test_no_plot_names_a_private_thing(tmp_path):
    own = acb.from_frame(planted_rows())
    plots = (
        acb.plot_context_costs,
        acb.plot_conversation,
        acb.plot_share_by_day,
        acb.plot_tool_costs,
    )
    drawn = [
        *(plot(own) for plot in plots),
        *(acb.plot_breakdown(own, by) for by in ("subagent", "model", "source")),
    ]
    assert [
        number for number, ax in enumerate(drawn) if leaks(acb.save_figure(ax, tmp_path / "x"))
    ] == []
