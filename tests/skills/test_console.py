"""How both scripts speak and end."""

import ast
import graphlib
import os
import re
import subprocess
import sys

import pytest

import acb
from acb.places import SAMPLE_SCREENS
from tests.conftest import ROOT
from tests.helpers import ACB, process

SCREEN = SAMPLE_SCREENS / "shop.xml"
COMMANDS = [
    ["conversation_handoff/scripts/context_gauge.py", "--zip", acb.SAMPLE],
    [
        "conversation_handoff/scripts/context_gauge.py",
        "--zip",
        acb.SAMPLE,
        "--chat",
        "记账",
        "--handoff",
    ],
    ["conversation_handoff/scripts/context_gauge.py", "--help"],
    ["android_ui_automation/scripts/ui_prune.py", SCREEN],
    ["android_ui_automation/scripts/ui_prune.py", SCREEN, "--json"],
]


@pytest.mark.parametrize("command", COMMANDS, ids=range(len(COMMANDS)))
def test_a_closed_pipe_is_no_error_to_report(command, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    line = [sys.executable, "-S", ROOT / "skills" / command[0], *command[1:]]
    done = subprocess.run(line, stdout=writer, stderr=subprocess.PIPE, cwd=tmp_path, env={})
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.slow
def test_chinese_survives_a_pipe_in_a_western_code_page(gauge, prune):
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "建议交接" in gauge("--zip", acb.SAMPLE, "--lang", "zh", env=windows).stdout
    assert "不存在" in gauge("--zip", "none", "--lang", "zh", env=windows).stderr
    assert "购物车" in prune(SCREEN, env=windows).stdout
    assert "建议交接" in process(ACB, "gauge", "--sample", "--lang", "zh", env=windows).stdout


def test_no_sentence_stands_in_chinese_in_the_code():
    """Patterns may hold Chinese words, but they end no sentence."""
    files = [*ROOT.glob("skills/**/*.py"), ROOT / "install.py"]
    ends_a_sentence = re.compile("[一-鿿）][。：]")
    assert len(files) > 30
    assert [f.name for f in files if ends_a_sentence.search(f.read_text(encoding="utf-8"))] == []


def test_the_skills_files_import_each_other_in_no_circle():
    graph = {}
    for file in ROOT.glob("skills/*/scripts/acb_*/*.py"):
        nodes = ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        graph[f"{file.parent.name}.{file.stem}"] = imported
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("acb_gauge.block") < order.index("acb_gauge.thresholds")


@pytest.mark.parametrize(("lang", "said"), [("en", "1 min False"), ("zh", "1 分钟 True")])
def test_only_chinese_imports_gettext(lang, said):
    code = (
        "import sys, acb_gauge.guard, acb_gauge.status, acb_gauge.handoff, acb_gauge.words; "
        f"print(acb_gauge.words.duration(90, {lang!r}), 'gettext' in sys.modules)"
    )
    scripts = ROOT / "skills/conversation_handoff/scripts"
    done = process(sys.executable, "-S", "-B", "-X", "utf8", "-c", code, cwd=scripts)
    assert done.stdout.strip() == said


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--top", "many"], "参数不对"),
        (["--top", "0"], "不小于 1"),
        (["--tz", "Mars/Base"], "不认识时区"),
        (["--verify", "none.md"], "无法读取 none.md：文件或文件夹不存在"),
        (["--zip", SCREEN], "不是完整的 zip"),
    ],
)
def test_errors_follow_the_language(gauge, arguments, said):
    done = gauge(*arguments, "--lang", "zh")
    assert done.returncode and done.stderr.startswith("错误：") and said in done.stderr
