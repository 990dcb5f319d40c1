import errno
import json
import os
import runpy
import shutil
import sys

import pytest

import acb
from acb.packing import SKILLS, TOOLPKG, toolpkg
from acb_gauge.backup import open_database
from acb_gauge.thresholds import Thresholds, read_thresholds
from tests.conftest import ROOT
from tests.helpers import process
from tests.skills.conftest import install as import_zips
from tests.skills.operit_app import unpacked


@pytest.fixture
def operit(tmp_path):
    return tmp_path / "Operit"


def install(operit, *arguments):
    return process(sys.executable, "-S", ROOT / "install.py", "--operit", operit, *arguments)


def files(folder):
    return {
        file.relative_to(folder).as_posix(): file.read_bytes()
        for file in folder.rglob("*")
        if file.is_file()
    }


def test_it_installs_what_the_zips_hold_and_then_has_nothing_to_do(operit, skills):
    assert install(operit).stdout.splitlines()[:3] == [f"Installed: {skill}" for skill in SKILLS]
    assert files(operit / "skills") == files(skills)
    again = install(operit, "--lang", "zh").stdout
    assert again.count("已是最新") == 3 and again.endswith("[OK]\n")
    assert sorted(folder.name for folder in operit.iterdir()) == [TOOLPKG, "skills"]
    assert f"{operit / TOOLPKG}\n点 左上角菜单 > 包管理 > 插件 > +" in again


def test_the_plugin_takes_the_blocks_sizes_and_overwrites_no_file(operit):
    install(operit)
    manual = operit / "skills/conversation_handoff/SKILL.md"
    typed = b"window_mid = 30000\nhandoff_window = 200000"
    manual.write_bytes(manual.read_bytes().replace(b"window_mid = 45000", typed))
    (operit / TOOLPKG).write_bytes(b"mine")
    assert "from 200,000 tokens,\nor 30,000 if" in install(operit).stdout
    limits = json.loads(unpacked((operit / TOOLPKG).read_bytes())["limits.json"])
    assert (limits["coldTokens"], limits["handoffTokens"]) == (30_000, 200_000)
    assert list(files(operit / "replaced_skills").values()) == [b"mine"]


def test_the_phones_wheel_packs_the_same_plugin(skills, tmp_path):
    shutil.unpack_archive(next(skills.glob("cache_check/*.whl")), tmp_path / "site", "zip")
    pack = "from acb.packing import *; print(toolpkg(Thresholds()).hex())"
    packed = process(sys.executable, "-S", "-c", pack, cwd=tmp_path / "site").stdout
    assert bytes.fromhex(packed) == toolpkg(Thresholds())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.slow
def test_an_upgrade_keeps_thresholds_and_loses_no_file(operit, encoding):
    skill = (
        import_zips(operit, acb.Settings(window_low=9000, messages_low=60)) / "conversation_handoff"
    )
    typed = (
        (skill / "SKILL.md")
        .read_text(encoding="utf-8")
        .replace("think_low = 0.18", "think_low = 20%")
    )
    (skill / "SKILL.md").write_bytes(
        (typed + "My own rule.\n").replace("\n", "\r\n").encode(encoding)
    )
    (skill / "scripts/acb_gauge/gone.py").write_text("# from an older version", encoding="utf-8")
    (skill / "notes.txt").write_text("mine", encoding="utf-8")
    (operit / "skills/another").mkdir()
    before = files(skill)

    assert "Upgraded: conversation_handoff" in install(operit).stdout
    assert read_thresholds(skill / "SKILL.md") == Thresholds(
        window_low=9000, messages_low=60, think_low=0.2
    )
    nodes = json.loads((skill / "handoff-patrol.json").read_text(encoding="utf-8"))["nodes"]
    assert [node["right"]["value"] for node in nodes if "right" in node] == ["60"]
    assert (
        set(before) - set(files(skill)) == {"scripts/acb_gauge/gone.py"}
        and (operit / "skills/another").is_dir()
    )
    assert b"My own rule" not in files(skill)["SKILL.md"]
    assert [files(old) for old in (operit / "replaced_skills").iterdir()] == [before]


@pytest.mark.slow
def test_a_mistyped_threshold_is_kept_and_named(operit):
    manual = import_zips(operit, acb.Settings()) / "conversation_handoff/SKILL.md"
    manual.write_bytes(manual.read_bytes().replace(b"think_low = 0.18", b"think_low = 18"))
    assert "think_low is a share from 0 to 1" in install(operit).stdout
    assert b"think_low = 18" in manual.read_bytes()


def test_a_failure_names_the_cause_and_the_next_step(operit):
    missing = install(operit / "a/b")
    assert missing.returncode == 1 and "not over SSH" in missing.stdout and not operit.exists()
    operit.write_text("a file", encoding="utf-8")
    blocked = install(operit, "--lang", "zh")
    assert (
        "无法安装" in blocked.stdout
        and blocked.stdout.endswith("[FAILED]\n")
        and not blocked.stderr
    )


@pytest.mark.parametrize("number", [errno.EACCES, errno.EROFS, errno.ENOSPC])
def test_freeing_space_is_advised_only_for_a_full_disk(operit, monkeypatch, number):
    def refuse(*arguments, **options):
        raise OSError(number, os.strerror(number))

    (
        monkeypatch.setattr(sys, "path", [*sys.path]),
        monkeypatch.setattr(sys, "dont_write_bytecode", True),
    )
    install_all = runpy.run_path(ROOT / "install.py")["install_all"]
    monkeypatch.setattr("tempfile.TemporaryDirectory", refuse)
    for attempt in lambda: install_all(operit, "en"), open_database(acb.SAMPLE).__enter__:
        with pytest.raises(acb.InputError, match=os.strerror(number)) as refused:
            attempt()
        assert (
            ("Free some" in str(refused.value))
            == ("清理" in refused.value.messages["zh"])
            == (number == errno.ENOSPC)
        )
