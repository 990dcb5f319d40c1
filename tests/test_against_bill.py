"""An export beside a history is compared with it, and never added."""

import math
import shutil
import zipfile

import pandas as pd
import pytest

import acb
from acb.present.export import cache_check, phone_bill
from tests.bills import write_export
from tests.helpers import START, Phone, chat, run, run_json, table_file

HOUR, DAY = 3600, 86400
# A chat of two requests: 100,000 hits, 110,000 misses and 20 tokens of output, off-peak.
CHAT = (100_000, 0), (110_000, 100_000)
BILLED = 100_000, 110_000, 20, 2, 0.002 + 0.11 + 0.00008
TWICE = tuple(2 * number for number in BILLED)
MATCHING = {"2026-12-01": BILLED, "2026-12-02": BILLED}


def backup(folder, made="2026-12-05_12-00-00", provider="DEEPSEEK", elsewhere=None):
    """Two chats on 1 December in UTC. In Beijing the second, at 20:00 UTC, is on the 2nd."""
    phone = Phone()
    for name, at in ("a", 12 * HOUR), ("b", 20 * HOUR):
        phone.chat(name, at).turn(name, at, *CHAT, provider=provider)
    if elsewhere:
        phone.chat("c", 13 * HOUR).turn("c", 13 * HOUR, *CHAT, provider=elsewhere)
    folder.mkdir(exist_ok=True)
    return phone.write(folder / f"room_db_manual_backup_{made}.zip")


def compared(folder, days, *options, history=None, **form):
    export = write_export(folder / "usage_data.zip", days, **form)
    (found,) = run_json("check", history or backup(folder), export, *options)["against_bill"]
    return found


def results(found):
    return {day["day"][5:]: day["result"] for day in found["days"]}


def zipped(path, *files):
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            archive.write(file, file.name)
    return path


def test_however_they_come_together_the_history_keeps_its_answer(tmp_path):
    history = backup(both := tmp_path / "both")
    export = write_export(both / "usage_data.zip", MATCHING | {"2026-12-03": TWICE})
    (
        shutil.unpack_archive(export, tmp_path / "flat"),
        shutil.unpack_archive(history, tmp_path / "db"),
    )
    tables = sorted((tmp_path / "flat").iterdir())
    ways = [
        [history, export],
        [export, history, *tables],
        [both],
        [zipped(tmp_path / "two.zip", history, export)],
        [zipped(tmp_path / "bare.zip", tmp_path / "db/app_database", *tables)],
        [zipped(tmp_path / "mixed.zip", tmp_path / "db/app_database", export)],
    ]
    alone = acb.load(history)
    for way in ways:
        account = acb.load(way)
        pd.testing.assert_frame_equal(account.requests.assign(simulated=True), alone.requests)
        assert (account.source, account.settings.currency) == ("operit", "USD")
        assert list(acb.against_bill(account).billed_tokens) == [210_020, 210_020, 420_040]
    beside, own = run_json("check", both), run_json("check", history)
    assert {name for name in beside if beside[name] != own.get(name)} == {"against_bill", "notes"}


def test_a_matching_export_agrees_on_its_own_days_and_in_its_own_currency(tmp_path):
    found = compared(tmp_path, MATCHING)
    assert (found["verdict"], found["currency"], found["tokens_explained"]) == ("agrees", "CNY", 1)
    assert [found["billed_cost"], found["history_cost"]] == pytest.approx([0.22416, 0.22416])
    assert results(found) == {"12-01": "agrees", "12-02": "agrees"}
    assert "in UTC+8." in " ".join(found["notes"])
    assert results(compared(tmp_path, {"2026-12-01": TWICE}, offset="")) == {"12-01": "agrees"}


@pytest.mark.parametrize(
    ("first_day", "verdict", "explained", "said"),
    [
        (TWICE, "less", 2 / 3, "another app"),
        ((50_000, 55_000, 10, 1, 0.05), "more", 4 / 3, "another account"),
        ((10_000, 200_000, 20, 2, 0.2), "split_differs", 1, "Trust the bill"),
        ((*BILLED[:4], 0.5), "agrees", 1, "prices"),
    ],
)
def test_each_kind_of_gap_is_explained(tmp_path, first_day, verdict, explained, said):
    found = compared(tmp_path, MATCHING | {"2026-12-01": first_day})
    assert (found["verdict"], found["tokens_explained"]) == (verdict, pytest.approx(explained))
    assert said in found["sentence"]


def test_days_that_only_one_covers_are_missing_and_an_idle_day_is_zero(tmp_path):
    found = compared(tmp_path, {f"2026-12-0{day}": BILLED for day in (2, 3, 5, 6)})
    assert [(day["result"], day["tokens_explained"]) for day in found["days"]] == [
        ("not_in_export", None),
        ("agrees", 1),
        ("less", 0),
        ("history_cut_off", 0),
        ("not_in_history", None),
    ]
    assert (found["compared_days"], found["tokens_explained"]) == (2, 0.5)
    assert compared(tmp_path, {"2026-10-01": BILLED})["verdict"] == "no_common_day"


def test_a_day_that_either_cuts_off_is_no_disagreement(tmp_path):
    early = backup(tmp_path / "early", made="2026-12-02_09-00-00")
    found = compared(tmp_path, MATCHING | {"2026-12-02": TWICE}, history=early)
    assert (found["verdict"], results(found)["12-02"]) == ("agrees", "history_cut_off")
    found = compared(tmp_path, MATCHING | {"2026-12-02": (0, 100_000, 10, 1, 0.1)})
    assert (found["verdict"], results(found)["12-02"]) == ("agrees", "export_cut_off")


def test_only_that_providers_requests_count(tmp_path):
    for other in "SILICONFLOW", "OPENAI_GENERIC":  # the same model, from someone else
        found = compared(tmp_path, MATCHING, history=backup(tmp_path, elsewhere=other))
        assert found["verdict"] == "agrees" and "2 requests that went" in " ".join(found["notes"])
    found = compared(tmp_path, MATCHING, history=backup(tmp_path, provider="OPENAI_GENERIC"))
    assert found["verdict"] == "agrees" and "picked by model" in " ".join(found["notes"])
    found = compared(tmp_path, MATCHING, history=backup(tmp_path, provider="SILICONFLOW"))
    assert (found["verdict"], found["tokens_explained"]) == ("no_requests", None)


def test_a_missing_cost_is_not_zero(tmp_path):
    found = compared(tmp_path, MATCHING, currency="")
    assert found["verdict"] == "agrees" and found["billed_cost"] is found["cost_explained"] is None
    assert "$" not in found["sentence"]


def test_a_damaged_export_is_named_and_stops_nothing(tmp_path):
    backup(tmp_path)
    export = write_export(tmp_path / "usage_data.zip", MATCHING)
    export.write_bytes(export.read_bytes()[:200])
    account = acb.load(tmp_path)
    assert len(account.requests) == 4 and acb.against_bill(account).empty
    assert "usage_data.zip is cut off or damaged. Download it again." in set(account.files.problem)


def test_dates_pick_days_and_a_conversation_picks_nothing(tmp_path):
    assert results(compared(tmp_path, MATCHING, "--until", "2026-12-01")) == {"12-01": "agrees"}
    found = compared(tmp_path, MATCHING, "--conversation", "1")
    assert found["tokens_explained"] == 1 and "whole history" in " ".join(found["notes"])


def test_an_export_of_single_requests_and_a_private_provider_on_the_page(tmp_path):
    rows = chat((1000, 0), (2000, 1000), model="x/m", provider="openrouter", output_tokens=0)
    (export := tmp_path / "activity.csv").write_text(
        "generation_id,created_at,model,tokens_prompt,tokens_cached,tokens_completion\n"
        f"g1,{START},x/m,1000,0,0\ng2,{START + 10},x/m,2000,1000,0\n"
    )
    day = acb.against_bill(acb.load([table_file(tmp_path, rows), export])).iloc[0]
    assert (day.result, day.history_tokens) == ("agrees", 3000) and math.isnan(day.cost_explained)
    history = table_file(tmp_path, rows.assign(provider="SECRET", model="x/SECRET"))
    export.write_text(export.read_text().replace("x/m", "x/SECRET"))
    shown = run("check", history, export, "--details")
    assert "agrees with the bill from OpenRouter" in shown and "SECRET" not in shown


def test_the_terminal_adds_the_days_under_the_same_screen(tmp_path):
    history, export = backup(tmp_path), write_export(tmp_path / "usage_data.zip", MATCHING)
    shown = run("check", history, export)
    assert shown.startswith(run("check", history)) and "SECRET" not in shown
    assert "2026-12-02 210,020 100.0% ¥0.11 100.0% 47.6% counts agree" in " ".join(shown.split())


def test_a_share_file_and_a_study_hold_only_the_history(tmp_path):
    history = backup(people := tmp_path / "people")
    write_export(people / "usage_data.zip", MATCHING)
    assert "export is not in the file" in run("share", people, "--out", tmp_path / "numbers.zip")
    assert acb.load(tmp_path / "numbers.zip").requests.prompt_tokens.sum() == 420_000
    (spent := tmp_path / "spend.csv").write_text(
        "request_id,startTime,spend,prompt_tokens,cached_tokens,session_id,model\n"
        f"r1,{START},0.1,1000,0,s,m\nr2,{START + 9},0.1,2000,1000,s,m\n"
    )
    bill = acb.share(acb.load(spent), tmp_path / "bill.zip")
    assert acb.load([history, bill]).requests.prompt_tokens.sum() == 420_000
    with pytest.warns(UserWarning, match="provider's export"):
        assert acb.study(people).requests.prompt_tokens.sum() == 420_000
    assert acb.study([people]).requests.prompt_tokens.sum() == 420_000


@pytest.mark.parametrize("variable", ["ACB_DATA", "OPERIT_BACKUP_DIR"])
def test_an_uploaded_export_joins_the_history_that_is_set(tmp_path, monkeypatch, variable):
    (uploads := tmp_path / "home/my_data").mkdir(parents=True)
    write_export(uploads / "usage_data.zip", MATCHING)
    monkeypatch.setenv("ACB_HOME", str(uploads.parent))
    monkeypatch.setenv(variable, str(backup(tmp_path / "backups").parent))
    account = acb.load()
    assert account.source == "operit" and set(acb.against_bill(account).result) == {"agrees"}


def test_the_phone_finds_the_export_among_other_downloads(tmp_path, monkeypatch):
    (downloads := tmp_path / "Download/Browser").mkdir(parents=True)
    monkeypatch.setattr(phone_bill, "DOWNLOADS", downloads.parent)
    monkeypatch.setattr(cache_check, "_write_files", lambda *_: "")
    history = backup(tmp_path)

    def asked(place=history):
        return " ".join(cache_check.reply(40, place=str(place)).split())

    (downloads / "scores.csv").write_bytes(b"name,score\n\xff\xfe,1")
    (downloads / "photos.zip").write_bytes(b"PK\3\4 cut")
    table_file(downloads, chat((1000, 0)))
    assert "bill from" not in asked() and "as a bill" not in asked()
    export = write_export(downloads / "usage_data.zip", MATCHING)
    (downloads / "usage_data (1).zip").write_bytes(export.read_bytes()[:200])
    shown = asked()
    assert "agrees with the bill" in shown and "was read from usage_data.zip." in shown
    assert "Could not read usage_data (1).zip" in shown and "4 requests" in shown
    monkeypatch.setenv("OPERIT_BACKUP_DIR", str(history))
    assert "agrees with the bill" in asked(shutil.move(export, tmp_path / "mine.zip"))
