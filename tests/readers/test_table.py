import pandas as pd
import pytest

import acb
from tests.helpers import START, write_json, write_lines

CLEAN = (
    "conversation_id,time,prompt_tokens,cached_tokens\na,2026-12-25 14:30:00,6000,0\na,2026-12-25 14:31:00,6400,5952\n"
)


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "usage.csv").write_bytes(text.encode(encoding))
    return acb.load(tmp_path / "usage.csv")


def times(first, second):
    return CLEAN.replace("2026-12-25 14:30:00", first).replace("2026-12-25 14:31:00", second)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "My usage,,,\n\n" + CLEAN.replace("\na", "\n,,,\n\na") + "Total,,12400,5952\n",
        CLEAN.replace("conversation_id,time,prompt_tokens,cached_tokens", "Conversation,TIME,Prompt Tokens,cached"),
        CLEAN.replace("6400", '"6,400"').replace("5952", "5952.0"),
        CLEAN.replace("6400", ' "6,400"').replace("5952", "5.952E+03").replace("6000", "6.00000E+03"),
        CLEAN + CLEAN.splitlines()[0] + "\na,2026-12-25 14:3",
        "\n".join(CLEAN.splitlines()[n] for n in (0, 2, 1)),
        times("2026/12/25 14:30", "2026年12月25日 下午2:31"),
        times("25.12.2026 14:30", "25/12/2026 14:31"),
        times("12/25/2026 2:30 PM", '"Dec 25, 2026 14:31"'),
        times("2026-12-25T22:30:00+08:00", "2026-12-25 22:31 GMT+8"),
        times("1798209000", "1798209060000"),
        times("46381.604166666667", "2026-12-25T14:31:00Z"),
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    rows = load(tmp_path, text).requests
    assert rows[["conversation_id", "prompt_tokens", "cached_tokens"]].values.tolist() == [
        ["a", 6000, 0],
        ["a", 6400, 5952],
    ]
    assert list(rows.time) == list(pd.to_datetime(["2026-12-25 14:30", "2026-12-25 14:31"], utc=True))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (times("01/02/2026 14:30", "01/02/2026 14:31"), "line 2, time: .* either way round"),
        (times("14:30", "14:31"), "line 2, time: .* not a date"),
        (CLEAN.replace("6400", "6.400"), "line 3, prompt_tokens: '6.400'"),
        (CLEAN.replace("6400", "6.4E+03"), "line 3, prompt_tokens: .* not a plain whole number"),
        (CLEAN.replace("6400", "6,400"), "line 3: more cells"),
        (CLEAN.replace("cached_tokens", "hits"), "no column cached_tokens"),
        (CLEAN.replace("cached_tokens", "cached_tokens,time"), "more than one column for time"),
        (CLEAN.splitlines()[0], "no token usage"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, text, message):
    with pytest.raises(acb.InputError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
def test_another_encoding_is_named(tmp_path, encoding):
    with pytest.raises(acb.InputError, match="UTF-8"):
        load(tmp_path, CLEAN.replace("\na", "\n对话"), encoding)


def test_impossible_rows_are_counted_and_a_blank_is_not_zero(tmp_path):
    account = load(
        tmp_path,
        CLEAN
        + "".join(f"a,2026-12-25 14:32,{counts}\n" for counts in ("-5,0", "10,11", "10,-1", "9" * 30 + ",0", "7000,")),
    )
    assert (account.skipped, len(account.requests)) == ({"impossible_rows": 4}, 3)
    assert acb.check(account).hit_rate == 5952 / 12_400


def test_requests_saved_as_csv_load_again(tmp_path, faulty):
    faulty.requests.to_csv(tmp_path / "requests.csv", index=False)
    assert list(acb.misses(acb.load(tmp_path / "requests.csv")).cause) == list(acb.misses(faulty).cause)


@pytest.mark.parametrize(
    ("row", "write"),
    [
        ({"usage": {"prompt_tokens": 1000, "prompt_cache_hit_tokens": 600, "completion_tokens": 9}}, -1),
        (
            {
                "usage": {
                    "prompt_tokens": 1000,
                    "prompt_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 50},
                    "completion_tokens": 9,
                }
            },
            50,
        ),
        ({"usage": {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 600}, "output_tokens": 9}}, -1),
        (
            {
                "usage": {
                    "input_tokens": 100,
                    "cache_read_input_tokens": 600,
                    "cache_creation_input_tokens": 300,
                    "output_tokens": 9,
                }
            },
            300,
        ),
        (
            {
                "usageMetadata": {
                    "promptTokenCount": 1000,
                    "cachedContentTokenCount": 600,
                    "candidatesTokenCount": 4,
                    "thoughtsTokenCount": 5,
                }
            },
            -1,
        ),
        (
            {"response": {"usage": {"total_input_tokens": 1000, "total_cached_tokens": 600, "total_output_tokens": 9}}},
            -1,
        ),
    ],
)
def test_each_providers_usage_object(tmp_path, row, write):
    row = row | {"conversation_id": "a", "timestamp": START}
    for path in write_lines(tmp_path / "rows.jsonl", [row]), write_json(tmp_path / "array.json", [row]):
        found = acb.load(path).requests[["prompt_tokens", "cached_tokens", "output_tokens", "cache_write_tokens"]]
        assert found.fillna(-1).values.tolist() == [[1000, 600, 9, write]]


def test_a_no_break_space_does_not_split_a_conversation(tmp_path):
    text = CLEAN.replace("\na,", "\nmy chat,").replace("my chat", "my\xa0chat", 1)
    assert list(load(tmp_path, text).requests.conversation_id) == ["my chat", "my chat"]


def test_counts_typed_as_text_in_a_usage_object(tmp_path):
    row = {"conversation_id": "a", "time": 1798209000, "usage": {"prompt_tokens": "6,400", "cached_tokens": "n/a"}}
    (request,) = acb.load(write_lines(tmp_path / "usage.jsonl", [row])).requests.itertuples()
    assert request.prompt_tokens == 6400 and request.cached_tokens is pd.NA
