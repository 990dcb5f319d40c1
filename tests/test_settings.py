from datetime import date

import pytest

import acb
from acb.settings import read_settings
from tests.conftest import ROOT
from tests.helpers import run, run_json


def test_format_1_opens_whole():
    assert read_settings(ROOT / "tests/stored/acb-1.toml").changed() == {
        **{"lang": "zh", "since": "2026-11-01", "until": "2026-12-31", "window_high": 60_000, "think_low": 0.2},
        **{"write_tools": ("save*",), "prices": {"my-model": {"input": 2, "cached": 0.2, "currency": "CNY"}}},
    }


def test_a_saved_tweak_reaches_the_commands_and_keeps_the_comments(tmp_path):
    (tmp_path / "acb.toml").write_bytes(
        b"\xef\xbb\xbf# mine\r\nLang = 'ZH'\r\nsince = 2026-11-05\r\n[prices.x]\r\ninput = 1\r\n"
    )
    settings = (
        acb.load(acb.SAMPLE, usage_only=True).tweak(long_requests=50, since=None, until=date(2026, 12, 1)).settings
    )
    assert read_settings(settings.save()) == settings
    assert (tmp_path / "acb.toml").read_text(encoding="utf-8").startswith("# mine")
    assert "long_requests = 50" in run("check", "--sample")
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
