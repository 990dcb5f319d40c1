"""The usage exports of providers and gateways. Every expected figure is hand arithmetic."""

import json
import shutil
import time
import zipfile
from datetime import date

import openpyxl
import pytest
from click.testing import CliRunner

import acb
from acb.cli import acb as command

# By day: hit, miss. With 1,000 output tokens at these prices, they cost 0.12, 0.12 and 0.806.
DAYS = {17: (900_000, 100_000), 18: (900_000, 100_000), 19: (200_000, 800_000)}
PRICES = {"input_cache_hit_tokens": 2e-8, "input_cache_miss_tokens": 1e-6, "output_tokens": 2e-6}


def deepseek(folder, days=DAYS, old=False, user="secret-user", hours=(0,), currency="CNY"):
    """Its two files. With several `hours`, each gets the day's counts."""
    when = "utc_date" if old else "start_time_iso,end_time_iso"
    amounts = [f"user_id,{when},model,api_key_name,api_key,type,price,amount"]
    costs = [f"user_id,{when},model,wallet_type,cost,currency"]
    for day, (hit, miss) in days.items():
        for hour in hours:
            end = f"{day}T{hour + 1:02}" if len(hours) > 1 else f"{day + 1}T00"
            span = f"2026-09-{day}T{hour:02}:00:00+08:00,2026-09-{end}:00:00+08:00"
            start = f"{user},{f'202609{day}' if old else span},deepseek-v4-flash"
            counts = dict(zip(PRICES, (hit, miss, 1000), strict=True)) | {"request_count": 20}
            for kind, count in counts.items():
                amounts.append(f"{start},secret-key,sk-1**1,{kind},{PRICES.get(kind, '')},{count}")
            cost = sum(counts[kind] * price for kind, price in PRICES.items())
            costs.append(f"{start},Paid,{cost - 0.01:.6f},{currency}")
            costs.append(f"{start},Granted,0.01,{currency}")
    folder.mkdir(exist_ok=True)
    (folder / "amount-9.csv").write_text("\n".join(amounts), encoding="utf-8-sig")
    (folder / "cost-9.csv").write_text("\n".join(costs), encoding="utf-8-sig")
    return folder


def saved(folder, text, name="export.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def run(*arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)))
    return " ".join((result.output + str(result.exception or "")).split())


def litellm(sessions, with_cache=True):
    rows = []
    for step, session in enumerate(sessions):
        usage = {"prompt_tokens_details": {"cached_tokens": 2000 * step}}
        rows.append(
            {
                "request_id": f"r{step}",
                "api_key": "secret-key",
                "user": "secret-user",
                "spend": 0.25,
                "prompt_tokens": 2000 * (step + 1),
                "completion_tokens": 10,
                "startTime": f"2026-09-19T12:0{step}:00",
                "model": "gpt-5.5",
                "session_id": session,
                "metadata": {"usage_object": usage} if with_cache else {},
            }
        )
    return json.dumps(rows)


OPENROUTER = """\
generation_id,created_at,cost_total,tokens_prompt,tokens_completion,tokens_cached,model_permaslug,provider_name,user,api_key_name
g2,2026-09-19 12:01:00.000,0.25,3000,10,1000,a/b,Host,secret-user,secret-key
g1,2026-09-19 12:00:00.000,0,1000,10,0,a/b,Host,secret-user,secret-key
"""
CURSOR = """\
Date,User,Model,Input (w/ Cache Write),Input (w/o Cache Write),Cache Read,Output Tokens
2026-09-19T12:00:00.000Z,secret-user,claude-opus-5,100,300,600,10
2026-09-19T12:01:00.000Z,secret-user,claude-opus-5,,,,
"""
ANTHROPIC = """\
usage_date_utc,model_version,api_key,usage_input_tokens_no_cache,usage_input_tokens_cache_write_5m,usage_input_tokens_cache_write_1h,usage_input_tokens_cache_read,usage_output_tokens
2026-09-19,claude-sonnet-4-5,secret-key,100000,100000,100000,700000,0
"""
OPENAI = """\
start_time,end_time,input_tokens,output_tokens,num_model_requests,user_id,model,input_cached_tokens
1789689600,1789776000,1000.0,10.0,4.0,secret-user,gpt-5.5,800.0
1789776000,1789862400,,,,,,
"""
NEWAPI = """\
created_at,type,username,token_name,model_name,quota,prompt_tokens,completion_tokens,other
1789819200,2,secret-user,secret-key,qwen3-max,1,1000,10,"{""cache_tokens"": 400}"
1789819260,2,secret-user,secret-key,claude-opus-5,1,100,10,"{""cache_tokens"": 600, ""claude"": true, ""cache_creation_tokens"": 300}"
1789819270,1,secret-user,,,500000,0,0,
"""  # noqa: E501
OTHERS = {  # the text, and its prompt tokens, hit rate and billed cost
    "openrouter": (OPENROUTER, 4000, 0.25, 0.25),
    "cursor": (CURSOR, 1000, 0.6, 0),
    "anthropic": (ANTHROPIC, 1_000_000, 0.7, 0),
    "openai": (OPENAI, 1000, 0.8, 0),
    "litellm": (litellm("ab"), 6000, 1 / 3, 0.5),
    "newapi": (NEWAPI, 2000, 0.5, 0),
}


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("form", ["folder", "zip", "amount-9.csv", "cost-9.csv"])
def test_deepseek_in_each_form(tmp_path, old, form):
    place = deepseek(tmp_path / "in", old=old)
    if form == "zip":
        with zipfile.ZipFile(tmp_path / "usage.zip", "w") as archive:
            for file in place.iterdir():
                archive.write(file, file.name)
    account = acb.load({"folder": place, "zip": tmp_path / "usage.zip"}.get(form, place / form))
    found = acb.check(account)
    assert (account.source, found.requests, found.prompt_tokens) == ("export", 60, 3_000_000)
    assert (found.hit_rate, found.cost) == pytest.approx((2 / 3, 1.046))
    assert (found.currency, found.verdict) == ("CNY", "unknown")
    assert acb.drop_began(account) == date(2026, 9, 19)


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="The zone cannot be changed here.")
def test_a_day_is_the_exports_own_in_any_zone(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "America/Los_Angeles")
        time.tzset()
        try:
            account = acb.load(deepseek(tmp_path), since="2026-09-19")
            days = acb.breakdown(account, "day")
        finally:
            patch.undo()
            time.tzset()
    assert days[["name", "hit_rate"]].to_numpy().tolist() == [["2026-09-19", 0.2]]
    assert str(account.requests.period_start.iloc[0]) == "2026-09-18 16:00:00+00:00"


@pytest.mark.parametrize("key", OTHERS)
def test_each_other_export_counts_once_and_names_nobody(tmp_path, key):
    text, tokens, rate, billed = OTHERS[key]
    saved(tmp_path, text, "copy.json" if key == "litellm" else "copy.csv")
    saved(tmp_path, text, "export.json" if key == "litellm" else "export.csv")
    account = acb.load(tmp_path)
    rows = acb.misses(account)
    assert set(rows["export"]) == {key}
    assert (rows.prompt_tokens.sum(), rows.billed_cost.sum()) == (tokens, billed)
    assert acb.hit_rate(account) == pytest.approx(rate)
    assert set(rows.cause) == {"unknown"}
    assert acb.plan(account).empty
    assert "secret" not in rows.to_csv()


def test_overlapping_exports_count_the_fuller_day_once(tmp_path):
    deepseek(tmp_path / "early", {17: DAYS[17], 18: (9, 1)})
    deepseek(tmp_path / "late", {18: DAYS[18], 19: DAYS[19]})
    deepseek(tmp_path / "hours", {19: (1000, 1000)}, hours=(1, 2))
    found = acb.check(acb.load(tmp_path))
    assert (found.prompt_tokens, found.cost) == pytest.approx((3_000_000, 1.046))


def test_two_accounts_add_up(tmp_path):
    deepseek(tmp_path / "one")
    deepseek(tmp_path / "two", user="another")
    found = acb.check(acb.load(tmp_path))
    assert (found.prompt_tokens, found.cost) == pytest.approx((6_000_000, 2.092))


def test_hours_keep_their_own_cost(tmp_path):
    rows = acb.load(deepseek(tmp_path, {17: DAYS[17]}, hours=(1, 2))).requests
    assert rows.billed_cost.tolist() == pytest.approx([0.12, 0.12])


def test_a_workbook_is_read_like_its_csv(tmp_path):
    book = openpyxl.Workbook()
    for line in CURSOR.splitlines():
        book.active.append(line.split(","))
    book.save(tmp_path / "export.xlsx")
    assert acb.hit_rate(acb.load(tmp_path / "export.xlsx")) == 0.6


def test_a_days_sum_is_not_priced_as_one_long_prompt(tmp_path):
    # 0.1 million each at $3, $3.75 and $6, and 0.7 million at $0.30
    assert acb.check(acb.load(saved(tmp_path, ANTHROPIC))).cost == pytest.approx(1.485)


def test_litellms_sessions_are_conversations(tmp_path):
    account = acb.load(saved(tmp_path, litellm("aaa"), "logs.json"))
    assert acb.misses(account).cause.tolist() == ["cold_start", "none", "none"]
    assert acb.bill(account).sum() == pytest.approx(0.75)


def test_a_bad_cell_is_named(tmp_path):
    with pytest.raises(acb.InputError, match="line 2, tokens_prompt: 'many'"):
        acb.load(saved(tmp_path, OPENROUTER.replace("3000", "many")))


def test_one_half_of_deepseeks_export_says_what_it_lacks(tmp_path):
    (deepseek(tmp_path / "a") / "amount-9.csv").unlink()
    assert "costs without their tokens" in run("check", tmp_path / "a")
    (deepseek(tmp_path / "b") / "cost-9.csv").unlink()
    said = run("check", tmp_path / "b")
    assert "in the export's cost file" in said
    assert "Billed" not in said


@pytest.mark.parametrize(
    "text",
    [
        litellm("aaa", with_cache=False),
        litellm("abc", with_cache=False),
        '[{"session_id": "a", "time": 1789819200, "prompt_tokens": 9}]',
    ],
)
def test_a_missing_column_is_not_the_providers_doing(tmp_path, text):
    said = run("check", saved(tmp_path, text, "logs.json"))
    assert "no cache column" in said
    assert "provider reported no" not in said


def test_the_first_screen_gives_the_bill_and_the_day_of_the_fall(tmp_path):
    said = run("check", deepseek(tmp_path))
    assert "Billed: ¥1.05" in said
    assert "It fell on 2026-09-19: 90.0% before, and 20.0% from then on." in said
    assert "2026-09-19 20 1,000,000 20.0% ¥0.81" in said
    assert "deepseek-v4-flash 60 3,000,000 66.7% ¥1.05" in said
    assert "list prices" not in said
    assert "Billed: ¥1.05" in run("check", tmp_path, "--currency", "USD")


def test_one_bad_day_is_no_lasting_fall(tmp_path):
    days = dict.fromkeys(range(10, 25), DAYS[17]) | {12: DAYS[19]}
    assert "on 2026-09-12 it was 20.0%, against 90.0%" in run("check", deepseek(tmp_path, days))


@pytest.mark.parametrize(
    "words", ["check", "check --details", "check --by tool", "check --json", "why", "whatif"]
)
def test_each_command_says_that_there_is_no_cause_and_no_plan(tmp_path, words):
    said = run(*words.split(), deepseek(tmp_path))
    assert "no cause of a miss, and there is no plan" in said
    assert "secret" not in said


def test_the_report_claims_nothing_and_names_nobody(tmp_path):
    account = acb.load(deepseek(tmp_path / "in"))
    for file in acb.write_report(account, tmp_path / "out", titles=True, page=True):
        text = file.read_text(encoding="utf-8")
        assert "there is no plan" in text
        assert "¥1.05" in text
        assert "no defect" not in text
        assert "secret" not in text


def test_a_count_of_an_unknown_type_is_not_left_out_in_silence(tmp_path):
    file = deepseek(tmp_path) / "amount-9.csv"
    file.write_bytes(file.read_bytes().replace(b"output_tokens", b"audio_tokens"))
    assert acb.load(tmp_path).skipped == {"unreadable_lines": 3}


def test_newapis_type_may_be_saved_as_a_decimal(tmp_path):
    account = acb.load(saved(tmp_path, NEWAPI.replace(",2,", ",2.0,")))
    assert account.requests.prompt_tokens.sum() == 2000


def test_the_sliders_open_without_a_conversation(tmp_path):
    sliders = acb.handoff_sliders(acb.load(deepseek(tmp_path)))
    assert sliders.account.settings.window_high == acb.Settings().window_high


def test_the_bills_currency_is_not_saved_as_the_users_choice(tmp_path, monkeypatch):
    monkeypatch.setenv("ACB_HOME", str(tmp_path))
    settings = acb.load(deepseek(tmp_path / "in"), min_count=7).settings
    assert "currency" not in settings.save().read_text(encoding="utf-8")


def test_a_share_file_keeps_litellms_cost(tmp_path):
    account = acb.load(saved(tmp_path, litellm("aaa"), "logs.json"))
    received = acb.load(acb.share(account, tmp_path / "numbers.zip"))
    assert acb.check(received).cost == pytest.approx(0.75)


@pytest.mark.parametrize("counts", ["100,,9000,10", "100,300,,10", ",,,10"])
def test_a_blank_part_of_a_prompt_is_not_taken_for_0(tmp_path, counts):
    file = saved(tmp_path, CURSOR.replace(",,,,", f",{counts}"))
    account = acb.load(file)
    assert (account.requests.prompt_tokens.sum(), acb.hit_rate(account)) == (1000, 0.6)
    assert "Skipped 1 torn or unreadable line" in run("check", file)


def test_a_cost_without_tokens_is_on_the_bill(tmp_path):
    file = saved(tmp_path, OPENROUTER + "g3,2026-09-20 12:00:00,7,0,0,0,a/pictures,Host,u,k\n")
    said = run("check", file)
    assert "Billed: $7.25" in said and "hit rate is 25.0%" in said
    for page in acb.write_report(acb.load(file), tmp_path / "out", page=True):
        assert "$7.25" in page.read_text(encoding="utf-8")


def test_a_cost_without_tokens_is_no_miss_of_its_session(tmp_path):
    rows = json.loads(litellm("aaaa"))
    rows[3] |= {"prompt_tokens": 0, "completion_tokens": 0, "metadata": {}}
    account = acb.load(saved(tmp_path, json.dumps(rows), "logs.json"))
    assert account.conversations.requests.tolist() == [3]
    assert acb.check(account).cost == pytest.approx(1)
    assert acb.bill(account).sum() == pytest.approx(1)


def test_the_rate_says_which_rows_it_leaves_out(tmp_path):
    said = run("check", saved(tmp_path, OPENROUTER.replace("1000,10,0,", "1000,10,,")))
    assert "33.3%. That leaves out 1 row with no cache figure." in said
    assert "leaves out" not in run("check", saved(tmp_path, OPENROUTER))


def test_the_gauge_says_that_an_export_has_no_chats(tmp_path):
    folder = deepseek(tmp_path / "in")
    with zipfile.ZipFile(tmp_path / "usage_data.zip", "w") as archive:
        for file in folder.iterdir():
            archive.write(file, file.name)
    for place in folder, folder / "amount-9.csv", tmp_path / "usage_data.zip", tmp_path:
        assert "A usage export holds no chats to score" in run("gauge", place)
    shutil.copy(acb.SAMPLE, tmp_path / "room_db_backup_2026-12-01.zip")
    assert "conversations total" in run("gauge", tmp_path)
