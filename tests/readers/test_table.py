import json
from datetime import datetime

import openpyxl
import pandas as pd
import pytest

import acb
from tests.helpers import START, run, write_json, write_lines

CLEAN = (
    "conversation_id,time,prompt_tokens,cached_tokens\na,2026-12-25 14:30:00,6000,0\na,2026-12-25 "
    "14:31:00,6400,5952\n"
)


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "usage.csv").write_bytes(text.encode(encoding))
    return acb.load(tmp_path / "usage.csv")


def times(first, second):
    return CLEAN.replace("2026-12-25 14:30:00", first).replace("2026-12-25 14:31:00", second)


@pytest.mark.slow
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
        CLEAN.replace(
            "conversation_id,time,prompt_tokens,cached_tokens",
            "Conversation,TIME,Prompt Tokens,cached",
        ),
        CLEAN.replace("6400", '"6,400"').replace("5952", "5952.0"),
        CLEAN.replace("6400", ' "6,400"')
        .replace("5952", "5.952E+03")
        .replace("6000", "6.00000E+03"),
        CLEAN + CLEAN.splitlines()[0] + "\na,2026-12-25 14:3",
        "\n".join(CLEAN.splitlines()[n] for n in (0, 2, 1)),
        times("2026/12/25 14:30", "2026年12月25日 下午2:31"),
        times("25.12.2026 14:30", "25/12/2026 14:31"),
        times("12/25/2026 2:30 PM", '"Dec 25, 2026 14:31"'),
        times("2026-12-25T22:30:00+08:00", "2026-12-25 22:31 GMT+8"),
        times("12/25/26 14:30", "12/25/26 2:31 PM"),
        times("26年12月25日 14时30分", "25-Dec-26 14:31"),
        times("2026-12-25 14.30", "2026-12-25_14-31-00"),
        times("202612251430", "20261225143100"),
        times(
            "2026-12-25 22:30 +0800 CST", "Fri Dec 25 2026 22:31:00 GMT+0800 (China Standard Time)"
        ),
        times("2026-12-25 14:30 UTC", "2026-12-25 22:31 UTC +8"),
        CLEAN.replace("time,", "date,time,").replace("25 14", "25,14"),
        "," + CLEAN.replace("\na", "\n,a"),
        CLEAN + "Total,合计,12400,5952\n",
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
    assert list(rows.time) == list(
        pd.to_datetime(["2026-12-25 14:30", "2026-12-25 14:31"], utc=True)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (times("01/02/2026 14:30", "01/02/2026 14:31"), "line 2, time: .* either way round"),
        (
            times("26/12/25 14:30", "26/12/25 14:31"),
            "line 2, time: .* ambiguous.*2025-12-26 or 2026-12-25",
        ),
        (times("14:30 25.12.26", "14:31 25.12.26"), "line 2, time: .* ambiguous"),
        (times("2612251430", "2612251431"), "line 2, time: .* ambiguous"),
        (times("261225 14:30", "261225 14:31"), "line 2, time: .* ambiguous"),
        (
            times("2026-12-25 14:30", "2026-12-25 14:31 CST"),
            "line 3, time: the time zone CST is ambiguous",
        ),
        (times("Fri Dec 25 14:30:00 IST 2026", "x"), "line 2, time: the time zone IST"),
        (times("2026-12-25 14:30 CST-8", "x"), "line 2, time: the time zone CST"),
        (CLEAN.replace("6000", "6.000"), "line 2, prompt_tokens: '6.000'"),
        (CLEAN.replace("6000,0", "1,2").replace("6400", "400"), "must include the cached part"),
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
    with pytest.raises(acb.InputError, match=message) as refusal:
        load(tmp_path, text)
    assert "。" in refusal.value.messages["zh"]
    assert ". " not in refusal.value.messages["zh"]


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
def test_chinese_excel_and_powershell(tmp_path, encoding):
    assert list(
        load(tmp_path, CLEAN.replace("\na", "\n对话"), encoding).requests.conversation_id
    ) == ["对话", "对话"]
    row = {
        "conversation_id": "对话",
        "time": START,
        "usage": {"prompt_tokens": 6000, "cached_tokens": 0},
    }
    (tmp_path / "usage.jsonl").write_text(
        json.dumps(row, ensure_ascii=False) + "\r\n", encoding=encoding
    )
    assert list(acb.load(tmp_path / "usage.jsonl").requests.conversation_id) == ["对话"]


def test_impossible_rows_are_counted_and_a_blank_is_not_zero(tmp_path):
    account = load(
        tmp_path,
        CLEAN
        + "".join(
            f"a,2026-12-25 14:32,{counts}\n"
            for counts in ("-5,0", "10,11", "10,-1", "9" * 30 + ",0", "7000,")
        ),
    )
    assert (account.skipped, len(account.requests)) == ({"impossible_rows": 4}, 3)
    assert acb.check(account).hit_rate == 5952 / 12_400


@pytest.mark.slow
def test_requests_saved_as_csv_load_again(tmp_path, faulty):
    faulty.requests.to_csv(tmp_path / "requests.csv", index=False)
    assert list(acb.misses(acb.load(tmp_path / "requests.csv")).cause) == list(
        acb.misses(faulty).cause
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row", "write"),
    [
        (
            {
                "usage": {
                    "prompt_tokens": 1000,
                    "prompt_cache_hit_tokens": 600,
                    "completion_tokens": 9,
                }
            },
            -1,
        ),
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
        (
            {
                "usage": {
                    "input_tokens": 1000,
                    "input_tokens_details": {"cached_tokens": 600},
                    "output_tokens": 9,
                }
            },
            -1,
        ),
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
            {
                "response": {
                    "usage": {
                        "total_input_tokens": 1000,
                        "total_cached_tokens": 600,
                        "total_output_tokens": 9,
                    }
                }
            },
            -1,
        ),
    ],
)
def test_each_providers_usage_object(tmp_path, row, write):
    row = row | {"conversation_id": "a", "timestamp": START}
    (tmp_path / "folder").mkdir()
    pd.json_normalize([row]).to_csv(tmp_path / "folder" / "flat.csv")
    files = (
        write_lines(tmp_path / "rows.jsonl", [row]),
        write_json(tmp_path / "array.json", [row]),
        tmp_path / "folder",
    )
    for account in (*map(acb.load, files), acb.from_frame(pd.DataFrame([row]))):
        found = account.requests[
            ["prompt_tokens", "cached_tokens", "output_tokens", "cache_write_tokens"]
        ]
        assert found.fillna(-1).values.tolist() == [[1000, 600, 9, write]]


def test_a_no_break_space_does_not_split_a_conversation(tmp_path):
    text = CLEAN.replace("\na,", "\nmy chat,").replace("my chat", "my\xa0chat", 1)
    assert list(load(tmp_path, text).requests.conversation_id) == ["my chat", "my chat"]


def test_counts_typed_as_text_in_a_usage_object(tmp_path):
    row = {
        "conversation_id": "a",
        "time": 1798209000,
        "usage": {"prompt_tokens": "6,400", "cached_tokens": "n/a"},
    }
    (request,) = acb.load(write_lines(tmp_path / "usage.jsonl", [row])).requests.itertuples()
    assert request.prompt_tokens == 6400 and request.cached_tokens is pd.NA


def test_digits_that_spell_a_date_and_hour_are_no_epoch(tmp_path):
    rows = load(tmp_path, times("2026042113", "20260422")).requests
    assert list(rows.time) == list(
        pd.to_datetime(["2026-04-21 13:00", "2026-04-22 00:00"], utc=True)
    )


@pytest.mark.parametrize(
    "header",
    [
        "conversation_id,created,prompt_tokens,cached_tokens,completion_tokens",
        "session_id,created_at,input_tokens,input_tokens_details.cached_tokens,output_tokens",
        "chat_id,start_time,input_tokens,input_cached_tokens,output_tokens",
        "chat_id,timestamp,usage_prompt_tokens,prompt_tokens_details_cached_tokens,usage_completion_tokens",
    ],
)
def test_openais_names_in_a_csv(tmp_path, header):
    (row,) = load(
        tmp_path, f"{header},response_time,prompt\na,{START},1000,600,9,1.5,Hello\n"
    ).requests.itertuples()
    assert (row.time.timestamp(), row.prompt_tokens, row.cached_tokens, row.output_tokens) == (
        START,
        1000,
        600,
        9,
    )


@pytest.mark.parametrize(
    "stray", [{"response": "Hello"}, {"sender": "bot"}, {"type": "assistant"}, {"step": "plan"}]
)
def test_a_stray_key_changes_nothing(tmp_path, stray):
    row = {
        "conversation_id": "a",
        "time": START,
        "usage": {"prompt_tokens": 6000, "cached_tokens": 0},
    } | stray
    account = acb.load(write_lines(tmp_path / "usage.jsonl", [row]))
    assert (account.source, list(account.requests.prompt_tokens)) == ("table", [6000])


def test_a_word_in_a_title_changes_nothing(tmp_path):
    account = load(
        tmp_path, CLEAN.replace("conv", "title,conv").replace("\na", "\nFix DNS record type,a")
    )
    assert list(account.conversations.title) == ["Fix DNS record type"]


@pytest.mark.slow
def test_exact_duplicates_count_once_with_a_note(tmp_path):
    account = load(tmp_path, CLEAN + CLEAN.partition("\n")[2].replace("6400", "6400.0"))
    assert (account.skipped, len(account.requests)) == ({"duplicate_rows": 2}, 2)
    assert "2 exact duplicates" in run("check", tmp_path / "usage.csv")
    twins = (
        "id,conversation_id,time,prompt_tokens,cached_tokens\n"
        "1,a,2026-12-25,50,0\n2,a,2026-12-25,50,0\n"
    )
    assert len(load(tmp_path, twins).requests) == 2


@pytest.mark.slow
def test_prompts_that_leave_out_the_cached_part_are_counted_and_hinted_at(tmp_path):
    account = load(
        tmp_path,
        CLEAN.replace("6400", "400") + "a,2026-12-25 14:32,400,6400\na,2026-12-25 14:33,0,0\n",
    )
    assert account.skipped == {"impossible_rows": 2, "calls_without_usage": 1}
    assert "prompt_tokens must include" in " ".join(run("check", tmp_path / "usage.csv").split())


def test_a_workbook_with_a_title_notes_and_a_sheet_a_month(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for month, prompt in (11, 6000), (12, "6,400"):
        sheet = book.create_sheet(f"{month}月")
        for cells in (
            ["用量"],
            [],
            [None, *CLEAN.splitlines()[0].split(",")],
            [None, 7, datetime(2026, month, 1, 9, 30), prompt, 0, "note"],
        ):
            sheet.append(cells)
    book.save(tmp_path / "usage.xlsx")
    rows = acb.load(tmp_path / "usage.xlsx").requests
    assert rows[["conversation_id", "prompt_tokens", "cached_tokens"]].values.tolist() == [
        ["7", 6000, 0],
        ["7", 6400, 0],
    ]
    assert list(rows.time) == list(
        pd.to_datetime(["2026-11-01 09:30", "2026-12-01 09:30"], utc=True)
    )
    sheet["D4"] = "many"
    book.save(tmp_path / "usage.xlsx")
    with pytest.raises(acb.InputError, match="sheet 12月, row 4, prompt_tokens: 'many'"):
        acb.load(tmp_path / "usage.xlsx")
    (tmp_path / "cut.xlsx").write_bytes((tmp_path / "usage.xlsx").read_bytes()[:900])
    with pytest.raises(acb.InputError, match="cut.xlsx is damaged"):
        acb.load(tmp_path / "cut.xlsx")
