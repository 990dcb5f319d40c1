import json
import re
from datetime import date

import pytest

import acb
from acb_gauge.secrets import mask
from acb_gauge.tokens import estimate_tokens
from tests.conftest import ROOT
from tests.helpers import Phone

KEY = "sk-" + "a1b2" * 8


def call(name, status, body, **params):
    given = "".join(f'<param name="{key}">{value}</param>' for key, value in params.items())
    result = f'<tool_result name="{name}" status="{status}"><content>{body}</content></tool_result>'
    return f'<tool name="{name}">{given}</tool>{result}'


@pytest.fixture
def backup(tmp_path):
    work = "<think>THOUGHT</think>" + call("read_file", "success", "RAW " * 9000, path="/read")
    work += call("write_file", "success", "ok", path="/made.py") + call(
        "write_file", "error", "<error>disk full\nRAW</error>", path="/not.py"
    )
    work += call(
        "package_proxy",
        "success",
        "ok",
        tool_name="files:create_file",
        params='{"path": "/proxied.py"}',
    )
    phone = (
        Phone()
        .chat("a", title="../../etc/整理 <x>")
        .turn("a", 10, (1000, 0), asked=f"Sort my photos with {KEY}\n## Status")
    )
    phone.say("a", "summary", 11, "OLD SUMMARY").say("a", "summary", 12, "NEW SUMMARY").turn(
        "a", 20, (2000, 0), asked="Go on", content=work + "Half done."
    )
    return phone.chat("b", title="short one").turn("b", 30, (1000, 0)).write(tmp_path / "a.zip")


@pytest.mark.slow
def test_a_draft_is_filled_finished_and_verified(gauge, backup, tmp_path):
    done = gauge("--zip", backup, "--chat", "整理", "--handoff", "--out", "out")
    assert [line.partition(":")[0] for line in done.stdout.splitlines()[:2]] == [
        "started",
        "completed",
    ]
    (path,) = (tmp_path / "out").iterdir()
    assert path.name == f"etc-整理-x-{date.today()}.md"
    text = path.read_text(encoding="utf-8")
    sections = dict(re.findall(r"^## (.*)\n((?:.+\n)*)", text, re.M))
    assert len(sections) == text.count("\n## ") == 9
    assert (
        "Sort my photos with [masked]" in sections["Goal"] and "NEW SUMMARY" in sections["Status"]
    )
    assert re.findall(r"/\w+\.py", sections["Changed files and artifacts"]) == [
        "/made.py",
        "/proxied.py",
    ]
    assert (
        "/not.py → failed (disk full)" in sections["Known failures"]
        and "ai: Half done." in sections["Recent tail"]
    )
    assert not re.search(f"THOUGHT|RAW|OLD SUMMARY|{KEY}", text)

    assert gauge("--verify", path).returncode == 1
    path.write_text(finished := re.sub(r"\[\[TODO.*", "Filled in.", text), encoding="utf-8")
    assert gauge("--verify", path).returncode == 0
    again = json.loads(
        gauge("--zip", backup, "--chat", "整理", "--handoff", "--out", "out", "--json").stdout
    )
    assert again["path"].endswith("-2.md") and path.read_text(encoding="utf-8") == finished
    assert again["tokens_before"] > 9000 > again["tokens_after"]


def test_a_cut_off_call_takes_no_later_result_and_code_stays_readable(gauge, tmp_path):
    cut = (
        '<tool name="write_file"><param name="path">/cut.py</param></tool><status '
        'type="warning">cut</status>'
    )
    work = cut + call("write_file", "success", "ok", path="/whole.py")
    phone = (
        Phone()
        .chat("a")
        .turn("a", 10, (1000, 0), asked="Is a<b? <img src=x> <!-- <think", content=work)
    )
    gauge("--zip", phone.write(tmp_path / "a.zip"), "--chat", "a", "--handoff", "--force")
    text = next(tmp_path.glob("*.md")).read_text(encoding="utf-8")
    assert re.findall(r"/\w+\.py", text) == ["/whole.py"]
    assert "Is a<b? &lt;img src=x> &lt;!-- &lt;think" in text


@pytest.mark.slow
@pytest.mark.parametrize("budget", [400, 800, 2000])
def test_a_draft_stays_within_its_budget(gauge, tmp_path, budget):
    found = json.loads(
        gauge(
            "--zip",
            acb.SAMPLE,
            "--chat",
            "记账",
            "--handoff",
            "--budget",
            budget,
            "--json",
            "--lang",
            "zh",
        ).stdout
    )
    assert (
        budget / 3
        < estimate_tokens((tmp_path / found["path"]).read_text(encoding="utf-8"))
        <= budget
    )


@pytest.mark.slow
def test_skipped_forced_and_failed(gauge, backup, tmp_path):
    skipped = gauge("--zip", backup, "--chat", "short", "--handoff")
    assert (
        skipped.returncode,
        "skipped: already within budget" in skipped.stdout,
        list(tmp_path.glob("*.md")),
    ) == (
        0,
        True,
        [],
    )
    assert "completed" in gauge("--zip", backup, "--chat", "short", "--handoff", "--force").stdout
    for extra, why in (
        (["--chat", "t"], "2 chats match"),
        (["--chat", "整理", "--budget", "20"], "too small"),
        (["--chat", "整理", "--out", backup], "Cannot write"),
    ):
        failed = gauge("--zip", backup, "--handoff", *extra)
        assert (
            failed.returncode == 1 and failed.stderr.startswith("failed") and why in failed.stderr
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda text: text, "OK"),
        (lambda text: "\ufeff" + text.replace("\n", "\r\n"), "OK"),
        (lambda text: text.replace("读出退款记录。", ""), "'Next action' is missing or empty"),
        (lambda text: text.replace(" ", "\xa0"), "OK"),
        (lambda text: re.sub(r"\n## (.*)", r"\n## 1. **\1**：", text), "OK"),
        (lambda text: text + KEY, "looks like a key"),
        (lambda text: text + "<think>x</think>", "thinking or raw tool output"),
        (lambda text: text + "长" * 4000, "over the budget"),
    ],
)
def test_verify_on_a_document_in_format_1(gauge, tmp_path, change, problem):
    (tmp_path / "a.md").write_bytes(
        change((ROOT / "tests/stored/handoff-1.md").read_text(encoding="utf-8")).encode()
    )
    assert problem in gauge("--verify", "a.md").stdout


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"密钥是{KEY}。", "密钥是[masked]。"),
        ("Authorization: Bearer abc.def.ghi.jkl", "Authorization: Bearer [masked]"),
        ('{"api_key": "hunter22"}', '{"api_key": "[masked]"}'),
        ("DB_PASSWORD=hunter22 next", "DB_PASSWORD=[masked] next"),
        ("https://me:hunter22@example.org", "https://me:[masked]@example.org"),
        ("0123456789abcdef" * 2, "[masked]"),
        ("/sdcard/task-list/a_long_file_name_with_2_digits_in_it.py", None),
        ("The token count is low.", None),
        ("my password is hunter22, ok", "my password is [masked], ok"),
        ("密码 hunter22。", "密码 [masked]。"),
        ("**密码**：hunter", "**密码**：[masked]"),
        ("**Password:** hunter", "**Password:** [masked]"),
        ("mysql --password hunter -u me", "mysql --password [masked] -u me"),
        ("Authorization: Basic bWU6aHVudGVy", "Authorization: Basic [masked]"),
        ("The password is wrong. Basic understanding helps.", None),
        ("max_token: 4096", None),
        ("Revert commit " + "0123456789abcdefabcd" * 2, None),
        ("/sdcard/" + "0123456789abcdef" * 2 + ".jpg", None),
    ],
)
def test_masking(text, masked):
    assert mask(text) == mask(mask(text)) == (masked or text)
