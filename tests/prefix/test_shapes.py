"""Each API's request body, with one thing changed at a time."""

import copy
import json

import pytest

import acb
from acb.prefix.saved import sort_folder
from tests.helpers import write_json

RULES = "Answer briefly, and ask when unsure. " * 20
ARGUMENTS = {"city": "Oslo", "days": 2}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
MARKER = {"cache_control": {"type": "ephemeral"}}


def function(name, **more):
    return {
        "type": "function",
        "name": name,
        "description": f"About {name}.",
        "parameters": SCHEMA,
    } | more


def chat(system=RULES, tools="ab", arguments=ARGUMENTS, **fields):
    call = {
        "id": "c1",
        "type": "function",
        "function": {"name": "a", "arguments": json.dumps(arguments)},
    }
    said = [{"role": "system", "content": system}, {"role": "user", "content": "Weather?"}]
    said += [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "Rain"},
    ]
    offered = [
        {"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in tools
    ]
    return {"model": "gpt-6", "tools": offered, "messages": said} | fields


def claude(system=RULES, tools="ab", arguments=ARGUMENTS, **fields):
    said = [
        {"role": "user", "content": "Weather?"},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c1", "name": "a", "input": arguments}],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "Rain"}],
        },
    ]
    offered = [{"name": name, "input_schema": SCHEMA} for name in tools]
    return (
        {"model": "claude-opus-5-5", "system": system, "tools": offered, "messages": said}
        | MARKER
        | fields
    )


def responses(system=RULES, tools="ab", arguments=ARGUMENTS, **fields):
    said = [
        {"role": "user", "content": [{"type": "input_text", "text": "Weather?"}]},
        {"type": "function_call", "call_id": "c1", "name": "a", "arguments": json.dumps(arguments)},
        {"type": "function_call_output", "call_id": "c1", "output": "Rain"},
    ]
    return {
        "model": "gpt-6",
        "instructions": system,
        "tools": list(map(function, tools)),
        "input": said,
    } | fields


def leading_tools(**changes):
    body = responses(**changes)
    body["input"].insert(
        0, {"type": "additional_tools", "role": "developer", "tools": body.pop("tools")}
    )
    return body


def gemini(system=RULES, tools="ab", arguments=ARGUMENTS, **fields):
    said = [
        {"role": "user", "parts": [{"text": "Weather?"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "a", "args": arguments}}]},
        {
            "role": "user",
            "parts": [{"functionResponse": {"name": "a", "response": {"sky": "Rain"}}}],
        },
    ]
    offered = [{"functionDeclarations": [{"name": name, "parameters": SCHEMA} for name in tools]}]
    return {
        "systemInstruction": {"parts": [{"text": system}]},
        "tools": offered,
        "contents": said,
    } | fields


def interactions(system=RULES, tools="ab", arguments=ARGUMENTS, **fields):
    said = [
        {"type": "user_input", "content": [{"type": "text", "text": "Weather?"}]},
        {"type": "function_call", "id": "c1", "name": "a", "arguments": arguments},
        {"type": "function_result", "call_id": "c1", "result": "Rain"},
    ]
    body = {
        "model": "gemini-3-pro",
        "system_instruction": system,
        "tools": list(map(function, tools)),
        "input": said,
    }
    return body | fields


SHAPES = pytest.mark.parametrize(
    "shape", [chat, claude, responses, leading_tools, gemini, interactions]
)


def said(body):
    return body.get("messages") or body.get("input") or body["contents"]


@SHAPES
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"temperature": 0.5, "stream": True, "seed": None}, "none"),
        ({"system": "Be long."}, "text_changed"),
        ({"tools": "ba"}, "tool_order"),
        ({"tools": "ac"}, "tools_changed"),
        ({"arguments": {"days": 2, "city": "Oslo"}}, "key_order"),
        ({"arguments": {"city": "Oslo", "days": "2"}}, "history_edited"),
        ({"arguments": {"city": "Osol", "days": 2}}, "history_edited"),
        ({"something_new": 1}, "unknown_field"),
    ],
)
def test_the_cause_in_each_shape(shape, change, cause):
    assert acb.diff(shape(), shape(**change)).cause == cause


@SHAPES
def test_appending_and_a_clock_in_each_shape(shape):
    longer = shape()
    said(longer).append({"role": "user", "content": "And 10:15?"})
    assert (acb.diff(shape(), longer).cause, acb.diff(shape(), longer).warnings) == ("none", [])
    assert (
        acb.diff(shape(system=f"09:00 {RULES}"), shape(system=f"09:05 {RULES}")).cause
        == "timestamp"
    )
    longer = shape(system=f"It is 09:00. {RULES}")
    said(longer).append({"role": "user", "content": "And 10:15?"})
    assert [find.text for find in acb.lint(json.dumps(longer))] == ["09:00"]


def each_edit(value):
    """Copies of the value, each with one string or number changed."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for edited in each_edit(value[key]):
                whole = copy.copy(value)
                whole[key] = edited
                yield whole
    else:
        yield f"x{value}"


@SHAPES
def test_no_edit_to_the_prompt_is_called_no_break(shape):
    body = {name: value for name, value in shape().items() if name not in MARKER}
    causes = [acb.diff(body, edited).cause for edited in each_edit(body)]
    assert len(causes) > 10
    assert "none" not in causes


@SHAPES
def test_an_unused_tool_in_each_shape(shape, tmp_path):
    (tmp_path / "1.json").write_text(json.dumps(shape()), encoding="utf-8")
    assert list(acb.unused_tools_in(tmp_path).index) == ["b"]


def test_bodies_are_put_in_order_past_an_opening_list_of_tools(tmp_path):
    earlier, later = leading_tools(tools="a"), leading_tools(tools="ab")
    earlier["input"] = earlier["input"][:2]
    files = [write_json(tmp_path / "2.json", earlier), write_json(tmp_path / "1.json", later)]
    assert sort_folder(tmp_path) == (files, [])


def test_an_unknown_field_is_named_also_beside_a_break():
    found = acb.diff(
        gemini(), gemini(generationConfig={"topK": 3, "thinkingConfig": {"thinkingBudget": 0}})
    )
    assert (found.cause, found.where) == ("unknown_field", "generationConfig.thinkingConfig")
    assert str(found).startswith("Cannot tell") and "No break" not in str(found)
    found = acb.diff(chat(), chat(tools="a", extra_body={"enable_thinking": True}))
    assert found.cause == "tools_changed" and "extra_body.enable_thinking" in found.warnings[0]


def in_conversation(text, **fields):
    return responses(input=text, **fields)


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (
            in_conversation("a", conversation="c"),
            in_conversation("b", conversation={"id": "c"}),
            "none",
        ),
        (
            in_conversation("a", conversation="c"),
            in_conversation("a", conversation="d"),
            "other_conversation",
        ),
        (
            in_conversation("a", conversation="c"),
            in_conversation("b", conversation="c", system=None),
            "text_changed",
        ),
        (leading_tools(), in_conversation("b", previous_response_id="r", tools=""), "none"),
        (
            in_conversation("a", previous_response_id="r"),
            in_conversation("b", previous_response_id="s"),
            "none",
        ),
        (
            responses(previous_response_id="r"),
            in_conversation("b", previous_response_id="r"),
            "history_dropped",
        ),
        (in_conversation("a", previous_response_id="r"), responses(), "unknown_field"),
        (interactions(), interactions(input="b", previous_interaction_id="i"), "none"),
        (
            interactions(),
            interactions(input="b", previous_interaction_id="i", tools="a"),
            "tools_changed",
        ),
        (
            {"prompt": {"id": "p", "variables": {"t": "09:00"}}},
            {"prompt": {"id": "p", "variables": {"t": "09:05"}}},
            "timestamp",
        ),
        (
            responses(prompt={"id": "p", "version": "1"}),
            responses(prompt={"id": "p", "version": "2"}),
            "text_changed",
        ),
        (responses(), responses(parallel_tool_calls=True, tool_choice="required"), "none"),
        (responses(user="ann"), responses(user="bob"), "user_id"),
        (chat(model="glm-5"), chat(model="glm-5", tool_choice="none"), "unknown_field"),
        (gemini(cachedContent="a"), gemini(cachedContent="b"), "user_id"),
        (
            gemini(),
            json.loads(json.dumps(gemini()).replace("Instr", "_instr").replace("Call", "_call")),
            "none",
        ),
        ({"model": "a", "request": gemini()}, {"model": "b", "request": gemini()}, "model"),
        (
            *(
                {"url": f"/v1/models/{name}:generateContent", "body": json.dumps(gemini())}
                for name in "ab"
            ),
            "model",
        ),
    ],
)
def test_fields_that_stand_for_part_of_the_prompt(first, second, cause):
    assert acb.diff(first, second).cause == cause


def with_tool(body, tool):
    return body | {"tools": [*body["tools"], tool]}


def test_claudes_deferred_tool_counts_only_once_it_is_loaded():
    one, other = (
        with_tool(claude(), {"name": "z", "description": text, "defer_loading": True})
        for text in "12"
    )
    assert [acb.diff(claude(), one).cause, acb.diff(one, other).cause] == ["none", "none"]
    assert (
        acb.diff(one, with_tool(claude(), {"name": "z", "description": "1"})).cause
        == "tools_changed"
    )
    for body in one, other:
        body["messages"][2]["content"][0]["content"] = [
            {"type": "tool_reference", "tool_name": "z"}
        ]
    assert acb.diff(one, other).where == "messages[2]"


def test_openai_shows_a_deferred_functions_name_but_not_its_schema():
    one, other = (
        with_tool(responses(), function("z", defer_loading=True, parameters=p))
        for p in (SCHEMA, {})
    )
    assert [acb.diff(responses(), one).cause, acb.diff(one, other).cause] == [
        "tools_changed",
        "none",
    ]
    one, other = (
        with_tool(
            responses(),
            {"type": "namespace", "name": "n", "tools": [function(name, defer_loading=True)]},
        )
        for name in "yz"
    )
    assert acb.diff(one, other).cause == "none"


def test_the_billing_header_breaks_only_where_it_is_kept():
    def sent(nonce, model, rules=RULES):
        header = f"x-anthropic-billing-header: cc_version=2.1.120.{nonce}; cch={nonce};"
        return claude([{"type": "text", "text": text} for text in (header, rules)], model=model)

    direct, other = (
        acb.diff(sent("1a2", model), sent("9f8", model)) for model in ("claude-opus-5-5", "glm-5")
    )
    assert (direct.cause, other.cause) == ("none", "random_id")
    for found in direct, other, acb.lint(json.dumps(sent("1a2b3", "glm-5"))):
        assert "CLAUDE_CODE_ATTRIBUTION_HEADER=0" in str(found)
    assert (
        acb.diff(sent("1a2", "claude-x"), sent("9f8", "claude-x", "Other.")).cause == "text_changed"
    )


def test_a_message_that_grows_in_place_is_warned_of():
    def sent(*blocks):
        return claude(
            messages=[
                {"role": "user", "content": [{"type": "text", "text": text} for text in blocks]}
            ]
        )

    assert "grew in place" in acb.diff(sent("one"), sent("one\ntwo")).warnings[0]
    assert acb.diff(sent("one"), sent("one", "two")).warnings == []


@SHAPES
@pytest.mark.parametrize(
    "odd", [None, 1, "x", [1], [[]], {"a": []}, [{"type": [], "function": 1, "tools": 2}]]
)
def test_an_odd_value_anywhere_gives_an_answer_or_a_sentence(shape, odd):
    for name in (
        *shape(),
        "metadata",
        "extra_body",
        "prompt",
        "conversation",
        "thread",
        "tool_choice",
    ):
        try:
            assert str(acb.diff(shape(), shape() | {name: odd})) and str(
                acb.lint(json.dumps(shape() | {name: odd}))
            )
        except acb.InputError as error:
            assert "not a request body" in str(error)
