import pytest

import acb
from acb.text_files import read_text

TEXTS = [
    "现在",
    "。把",
    "时间 09:30\n",
    "°C ± ×",
    "# coding: latin-1\n日期\n",
    "a,1\n" * 3000 + "标题,2\n",
    "ab",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_each_encoding_loads_even_when_short(tmp_path, text, encoding):
    (tmp_path / "f").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_text(tmp_path / "f") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("", "utf-8"), ("😀😀", "utf-8"), ("\x1b[1m好", "utf-8"), ("It’s “now” – café", "cp1252")],
)
def test_odd_text_loads(tmp_path, text, encoding):
    (tmp_path / "f").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "f") == text


@pytest.mark.parametrize(
    ("stored", "english", "chinese"),
    [
        (b"\x89PNG\x81\xff", "not text", "不是文本"),
        (b"x" * (1 << 20 | 1), "limit of 1 MB", "上限"),
        (None, "no file", "找不到"),
    ],
    ids=["picture", "large", "missing"],
)
def test_a_refusal_is_in_both_languages(tmp_path, stored, english, chinese):
    if stored:
        (tmp_path / "f").write_bytes(stored)
    with pytest.raises(acb.InputError, match=english) as refusal:
        read_text(tmp_path / "f", limit_mb=1)
    assert chinese in refusal.value.messages["zh"]


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_settings_in_any_encoding_save_back_whole(tmp_path, encoding):
    (tmp_path / "acb.toml").write_bytes('# 我的设置\r\nlang = "zh"\r\n'.encode(encoding))
    acb.load(acb.SAMPLE, usage_only=True).tweak(big_loss=0.2).settings.save()
    assert (tmp_path / "acb.toml").read_text(
        encoding="utf-8"
    ) == '# 我的设置\nlang = "zh"\nbig_loss = 0.2\n'
