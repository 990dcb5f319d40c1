import pytest

import acb
from tests.helpers import run_json, write_json


def tool(name, **schema):
    return {"name": name, "input_schema": schema or {"type": "object", "required": []}}


def body(system="Be brief.", said=("one", "two", "three"), model="deepseek-flash", **fields):
    turns = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]
    return {
        "model": model,
        "messages": [{"role": "system", "content": system}, *turns],
        "tools": [tool("a"), tool("b")],
    } | fields


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (body(), body(said=["one", "two", "three", "four"]), "none"),
        (body(), body(temperature=0.2, top_p=0.9, seed=1, max_tokens=9, stream=True), "none"),
        (
            {"headers": {"id": "1"}, "body": body()},
            {"headers": {"id": "2"}, "body": body()},
            "none",
        ),
        (
            body(),
            body([{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]),
            "none",
        ),
        (body(), body(reasoning_effort="high"), "none"),
        (
            body(model="claude-x", metadata={"user_id": "1"}),
            body(model="claude-x", metadata={"user_id": "2"}),
            "none",
        ),
        (body("现在是 2026年12月1日。"), body("现在是 2026年12月2日。"), "timestamp"),
        (body("Now: 2026-12-01T09:30:01Z"), body("Now: 2026-12-01T09:30:02Z"), "timestamp"),
        (
            body("Run 123e4567-e89b-42d3-a456-426614174000"),
            body("Run 923e4567-e89b-42d3-a456-426614174000"),
            "random_id",
        ),
        (body("It is 09:30. Be brief."), body("It is 09:30. Be long."), "text_changed"),
        (body("日期：星期一"), body("日期：星期二"), "timestamp"),
        (body("It is November 2026."), body("It is December 2026."), "timestamp"),
        (body("traceId: ab"), body("traceId: cd"), "random_id"),
        (body("Avoid jargon on Android 14."), body("Avoid slang on Android 14."), "text_changed"),
        (body("For Android 14."), body("For Android 15."), "text_changed"),
        (
            body(said=["go", "a", "go", "b", "go"]),
            body(said=["go", "A", "go", "B", "go", "c", "go"]),
            "history_edited",
        ),
        (
            body(said=["go", "a", "go", "b", "go"]),
            body(said=["go", "b", "go", "c", "go"]),
            "history_dropped",
        ),
        (
            body(said=["one", [{"type": "tool_use", "input": {"a": 1, "b": 2}}]]),
            body(said=["one", [{"type": "tool_use", "input": {"b": 2, "a": 1}}]]),
            "key_order",
        ),
        ({"input": "one"}, {"input": "two", "previous_response_id": "r1"}, "none"),
        (body("Version 1.2.3"), body("Version 1.2.4"), "text_changed"),
        (body(), body(tools=[tool("a", required=[], type="object"), tool("b")]), "key_order"),
        (body(), body(tools=[tool("a")]), "tools_changed"),
        (body(), body(model="deepseek-v4-pro"), "model"),
        (body(user_id="1"), body(extra_body={"user_id": "2"}), "user_id"),
        (
            body(model="gpt-6", prompt_cache_key="1"),
            body(model="gpt-6", prompt_cache_key="2"),
            "user_id",
        ),
        (body(), body(reasoning_effort="low"), "settings"),
        (body(), body(tool_choice="none"), "settings"),
        (body(), body(said=["one", "2", "three"]), "history_edited"),
        (body(), body(said=["summary"]), "history_dropped"),
    ],
)
def test_the_cause(first, second, cause):
    assert acb.diff(first, second).cause == cause


@pytest.mark.parametrize(
    ("model", "where"), [("deepseek-flash", "system"), ("claude-sonnet-4-5", "tools")]
)
def test_each_provider_has_its_own_order(model, where):
    assert (
        acb.diff(body(model=model), body("Other.", model=model, tools=[tool("b"), tool("a")])).where
        == where
    )


def test_the_excerpt_and_the_tokens_lost():
    found = acb.diff(
        body("a" * 380 + "X" + "b" * 759, [], tools=[]),
        body("a" * 380 + "Y" + "b" * 759, ["new"], tools=[]),
    )
    assert (found.tokens_lost, found.after) == (200, "a" * 40 + "Y" + "b" * 39)


def test_an_image_is_compared_but_not_counted_as_text():
    def shown(system, pixels):
        return body(
            system,
            [
                [
                    {
                        "type": "image_url",
                        "image_url": {"url": "data:image/png;base64," + pixels * 9999},
                    }
                ]
            ],
        )

    assert acb.diff(shown("A", "AAAA"), shown("B", "AAAA")).tokens_lost < 100
    assert acb.diff(shown("A", "AAAA"), shown("A", "AAAB")).cause == "history_edited"


def test_old_thinking_matters_to_deepseek_only_with_tools():
    for tools, cause in ([], "none"), ([tool("a")], "history_edited"):
        first = body(tools=tools)
        first["messages"][2]["reasoning_content"] = "hm"
        assert acb.diff(first, body(tools=tools)).cause == cause


def test_a_folder_goes_by_the_numbers_in_its_names(tmp_path):
    for name, system in ("2", "A"), ("9", "A"), ("10", "B"):
        write_json(tmp_path / f"{name}.json", body(system))
    found = run_json("diff", tmp_path)
    assert (found["cause"], found["first"], len(found["pairs"])) == ("text_changed", "9.json", 2)
    with pytest.raises(acb.InputError, match="not a request body"):
        acb.diff(write_json(tmp_path / "x.json", [1]), body())


@pytest.mark.parametrize(
    ("folder", "warnings"), [("claude-no-markers", 1), ("deepseek-append-only", 0)]
)
def test_real_runs_only_append(data, folder, warnings):
    found = run_json("diff", data / "request-bodies" / folder)
    assert (found["cause"], len(found["warnings"])) == ("none", warnings)
