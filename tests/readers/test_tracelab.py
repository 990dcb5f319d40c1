"""TraceLab's traces, on hand-made lines and on what its own scripts wrote."""

import gzip
import json
from datetime import UTC, datetime, timedelta

import pytest

import acb
from acb.studies import study

START = datetime(2026, 5, 1, 9, tzinfo=UTC)


def event(kind, seconds, **sizes):
    time = (START + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")
    return {"event_type": kind, "timestamp": time, **sizes}


def line(index, prompt, cached, at=None, asked=False, session="s", **fields):
    """Sent `at` seconds from the start, and answered five seconds later."""
    at = 10 * index if at is None else at
    sent = event("user_message", at, content_chars=38) if asked else event("tool_result", at)
    return {
        "provider": "claude",
        "user": "user_0000000a",
        "session_id": session,
        "round_index": index,
        "round_id": f"{session}-{index}",
        "model": "claude-opus-4-6",
        "input_tokens_total": prompt,
        "prefix_tokens": cached,
        "claude_cache_creation_input_tokens": prompt - cached,
        "output_tokens": 100,
        "timing_events": [sent, event("text", at + 5, content_chars=380)],
        "tools": [],
    } | fields


def codex(index, prompt, cached, **fields):
    own = {"provider": "codex", "model": "gpt-5.5", "claude_cache_creation_input_tokens": None}
    return line(index, prompt, cached, session="c", **own | fields)


def trace(folder, *lines, name="trace.jsonl.gz"):
    text = "".join(json.dumps(row) + "\n" for row in lines).encode()
    (folder / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    return folder / name


def requests(folder, *lines):
    return acb.load(trace(folder, *lines)).requests


def seconds(rows):
    return (rows.time - START).dt.total_seconds().tolist()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["trace.jsonl", "trace.jsonl.gz", "trace.jsonl (1).gz"])
def test_each_request_keeps_its_agent(tmp_path, name):
    lines = line(0, 5000, 0), codex(0, 3000, 1024, at=50, reasoning_output_tokens=40)
    account = acb.load(trace(tmp_path, *lines, name=name))
    assert account.source == "tracelab"
    assert account.requests.source.tolist() == ["claude_code", "codex"]
    assert account.conversations.source.tolist() == ["claude_code", "codex"]
    assert account.requests.prompt_tokens.tolist() == [5000, 3000]
    assert account.requests.reasoning_tokens.iloc[1] == 40


def test_the_next_request_carries_a_tools_result(tmp_path):
    tool = {"tool_name": "Bash", "input_chars": 76, "result_chars": 3800, "is_error": False}
    first = line(0, 5000, 0, asked=True, tools=[tool])
    account = acb.load(trace(tmp_path, line(2, 7000, 6000, asked=True), line(1, 6000, 5000), first))
    rows = account.requests
    assert rows.prompt_tokens.tolist() == [5000, 6000, 7000]
    assert rows.tools.tolist() == ["", "Bash", ""]
    assert rows.turn_id.factorize()[0].tolist() == [0, 0, 1]
    assert seconds(rows) == [0, 10, 20]
    assert account.tool_calls.result_tokens.tolist() == [1000]  # at 3.8 characters each


def test_a_result_logged_with_its_call_dates_the_next_request(tmp_path):
    first = [event("tool_result", 30), event("user_message", 0), event("tool_call", 4)]
    lines = (
        codex(0, 3000, 1024, timing_events=first),
        codex(1, 4000, 2048, timing_events=[event("text", 39)]),
    )
    assert seconds(requests(tmp_path, *lines)) == [0, 30]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prompts", "summaries"),
    [
        ([100, 30, 31, 32, 33], [1]),
        ([100, 40, 41, 42, 43], []),  # too small a fall
        ([100, 30, 31, 90, 91], []),  # it comes back
        ([100, 30, 31, 32, 33, 200], []),  # far from the top
    ],
)
def test_a_summary_is_a_lasting_fall_from_near_the_top(tmp_path, prompts, summaries):
    rows = requests(tmp_path, *(line(n, 1000 * size, 0) for n, size in enumerate(prompts)))
    assert rows.index[rows.after_summary].tolist() == summaries


@pytest.mark.slow
def test_a_write_is_for_an_hour_only_where_the_next_pause_shows_it(tmp_path):
    held, lost = line(1, 6000, 5000, at=1200), line(2, 7000, 0, at=2400)
    rows = acb.misses(acb.load(trace(tmp_path, line(0, 5000, 0), held, lost)))
    assert rows.cache_write_1h_tokens.fillna(0).tolist() == [5000, 0, 0]
    assert rows.cause.tolist() == ["cold_start", "none", "expired"]


def test_a_repeated_line_and_a_forks_copy_count_once(tmp_path):
    first = line(0, 5000, 0)
    fork = first | {"session_id": "a"}, line(1, 5500, 5000, at=60, session="a")
    account = acb.load(trace(tmp_path, *fork, first, first, line(1, 6000, 5000)))
    assert account.requests.prompt_tokens.tolist() == [5000, 6000, 5500]
    assert account.requests["first"].tolist() == [True, False, False]
    assert account.skipped == {"repeated_requests": 2}


def test_a_study_has_an_account_for_each_person(tmp_path):
    lines = line(0, 5000, 0), line(0, 6000, 0, user="user_b"), line(0, 7000, 0, user=None)
    file = trace(tmp_path, *lines, name="ours.jsonl")
    prompts = {name: one.requests.prompt_tokens.sum() for name, one in study(file).items()}
    assert prompts == {"ours": 7000, "user_0000000a": 5000, "user_b": 6000}
    assert acb.load(file).skipped == {"people_as_one": 3}


def test_a_study_names_what_it_cannot_use(tmp_path):
    undated = line(0, 5000, 0, user="undated", timing_events=[])
    file = trace(tmp_path, line(0, 5000, 0), undated, {"torn": 1}, name="ours.jsonl")
    with pytest.warns(UserWarning):
        people = study(file)
    assert list(people) == ["user_0000000a"]
    assert list(people.unread) == ["undated", "1 line of ours"]


def test_many_people_in_one_folder_never_pass_for_one(tmp_path):
    (tmp_path / "lab").mkdir()
    trace(tmp_path / "lab", line(0, 5000, 0), line(0, 6000, 0, user="user_b"))
    with pytest.raises(acb.InputError, match="lab: It holds a TraceLab file of 2 people"):
        study(tmp_path)


@pytest.mark.parametrize("read", [acb.load, study])
def test_a_download_that_was_cut_off_is_refused(tmp_path, read):
    file = trace(tmp_path, *(line(n, 5000 + n, 0) for n in range(200)))
    file.write_bytes(file.read_bytes()[:-200])
    with pytest.raises(acb.InputError, match="cut off"):
        read(file)


@pytest.mark.slow
def test_the_totals_of_what_tracelabs_scripts_wrote(data):
    expected = json.loads((data / "tracelab" / "expected.json").read_text())
    people = study(data / "tracelab" / "six-accounts.jsonl.gz")
    assert set(people) == set(expected)
    for name, totals in expected.items():
        rows = people[name].requests
        assert len(rows) == totals["requests"]
        for column in "prompt_tokens", "cached_tokens", "output_tokens":
            assert rows[column].sum() == totals[column]
