import tomllib
from datetime import date

import pytest

import acb
from acb.settings import read_settings
from tests.conftest import ROOT
from tests.helpers import run, run_json


def test_format_1_opens_whole():
    assert read_settings(ROOT / "tests/stored/acb-1.toml").changed() == {
        **{
            "lang": "zh",
            "since": "2026-11-01",
            "until": "2026-12-31",
            "window_high": 60_000,
            "think_low": 0.2,
        },
        **{
            "write_tools": ("save*",),
            "prices": {"my-model": {"input": 2, "cached": 0.2, "currency": "CNY"}},
        },
    }


@pytest.mark.slow
def test_a_saved_tweak_reaches_the_commands_and_keeps_the_comments(tmp_path):
    (tmp_path / "acb.toml").write_bytes(
        b"\xef\xbb\xbf# mine\r\nLang = 'ZH'\r\nsince = 2026-11-05\r\n[prices.x]\r\ninput = 1\r\n"
    )
    settings = (
        acb.load(acb.SAMPLE, usage_only=True)
        .tweak(long_requests=50, since=None, until=date(2026, 12, 1))
        .settings
    )
    assert read_settings(settings.save()) == settings
    assert (tmp_path / "acb.toml").read_text(encoding="utf-8").startswith("# mine")
    assert "long_requests = 50" in run("check", "--sample", "--details")
    assert run_json("check", "--sample", "--lang", "en")["sentence"].startswith("Fine")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("long_request = 3", "Did you mean long_requests"),
        ("lang = zh", "line 1"),
        ("lang = 'fr'", "use en or zh"),
        ("since = '01/02/2026'", "write a date as"),
        ("think_low = 18", "share from 0 to 1"),
        ("window_low = 50000", "must not be above window_mid"),
        ("cny_per_usd = nan", "from 0 up"),
        ("[prices.x]\ninput = -1", "from 0 up"),
        ("[prices.x]\ninptu = 1", "inptu"),
        ("format = 2", "newer format"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, message):
    (tmp_path / "acb.toml").write_text(text, encoding="utf-8")
    with pytest.raises(acb.InputError, match=f"acb.toml: .*{message}"):
        read_settings()


def stored(folder):
    return tomllib.loads((folder / "acb.toml").read_text(encoding="utf-8"))


def test_a_second_notebooks_save_keeps_the_firsts(tmp_path, capsys):
    (tmp_path / "acb.toml").write_text("min_count = 7\n", encoding="utf-8")
    first, second = read_settings(), read_settings()
    first.tweak(long_requests=50, min_count=9).save()
    assert second.tweak(window_high=60_000).save() == tmp_path / "acb.toml"
    assert stored(tmp_path) == {"min_count": 9, "long_requests": 50, "window_high": 60_000}
    assert capsys.readouterr().out.endswith(
        f"Saved to {tmp_path / 'acb.toml'}: window_high = 60000.\n"
    )


def test_settings_that_never_read_the_file_keep_its_prices_and_language(tmp_path):
    (tmp_path / "acb.toml").write_text(
        "lang = 'zh'\n[prices.a]\ninput = 1  # my deal\n", encoding="utf-8"
    )
    acb.Settings(min_count=2).tweak(prices={"b": {"input": 3}}).save()
    assert stored(tmp_path) == {
        "lang": "zh",
        "min_count": 2,
        "prices": {"a": {"input": 1}, "b": {"input": 3}},
    }
    assert "# my deal" in (tmp_path / "acb.toml").read_text(encoding="utf-8")
    read_settings().tweak(prices={"b": {"input": 4}}).save()
    assert stored(tmp_path)["prices"] == {"b": {"input": 4}}


def test_a_tweak_back_to_the_default_is_saved_and_a_reset_takes_it_out(tmp_path, capsys):
    raised = read_settings().tweak(long_requests=50)
    raised.save()
    raised.tweak(long_requests=30).save()
    assert stored(tmp_path) == {"format": 1, "long_requests": 30}
    read_settings().reset("long_requests").save()
    assert stored(tmp_path) == {"format": 1}
    assert "long_requests is back at its default" in capsys.readouterr().out


def test_saving_to_another_file_carries_everything_over(tmp_path):
    (tmp_path / "acb.toml").write_text("lang = 'zh'\n", encoding="utf-8")
    settings = read_settings().tweak(min_count=2)
    assert read_settings(settings.save(tmp_path / "other.toml")).changed() == {
        "lang": "zh",
        "min_count": 2,
    }


def test_a_save_that_would_spoil_the_file_is_refused(tmp_path):
    first, second = read_settings(), read_settings()
    first.tweak(short_requests=20).save()
    with pytest.raises(
        acb.InputError, match=r"Nothing was saved.*short_requests \(20\) must be below"
    ):
        second.tweak(long_requests=10).save()
    assert read_settings().changed() == {"short_requests": 20}


def test_a_folder_that_cannot_be_written_gets_a_sentence(tmp_path, monkeypatch):
    def refuse(**_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("tempfile.TemporaryDirectory", refuse)  # root can write in any real folder
    with pytest.raises(acb.InputError, match="无法把设置保存到 .*acb.toml（没有权限）"):
        acb.Settings(lang="zh").save()


def test_a_setting_given_at_its_default_is_set(tmp_path):
    (tmp_path / "acb.toml").write_text("rounding_tokens = 128\n", encoding="utf-8")
    given = (
        read_settings(),
        acb.Settings().tweak(rounding_tokens=128),
        acb.Settings(rounding_tokens=1),
    )
    assert [settings.tweak(lang="zh").is_set("rounding_tokens") for settings in given] == [True] * 3
    assert not acb.Settings().is_set("rounding_tokens")
    assert not read_settings().reset("rounding_tokens").is_set("rounding_tokens")


def test_days_and_weeks_ago_move_with_the_calendar(tmp_path):
    settings = acb.Settings().tweak(since="2W", until="7d", fix_date="10天")
    assert [
        (date.today() - day).days for day in (settings.since, settings.until, settings.fix_date)
    ] == [14, 7, 10]
    assert read_settings(settings.save()) == settings and stored(tmp_path)["until"] == "7d"


@pytest.mark.parametrize(
    "text", ["lang = 'zh'\nmin_count = 'many'", "lang = “zh”", "lang = 'zh'\nsince = 'x'"]
)
def test_a_chinese_users_mistake_is_named_in_chinese(tmp_path, text):
    (tmp_path / "acb.toml").write_text(text, encoding="utf-8")
    with pytest.raises(acb.InputError, match="acb.toml: .*请"):
        read_settings()
