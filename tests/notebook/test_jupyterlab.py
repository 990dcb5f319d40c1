"""A user's path, in a real browser, from the real `make lab`."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import tomllib
from contextlib import contextmanager

import pytest

import acb
from acb.notebook.workspace import WIDGET
from acb.present.plots.fonts import fonts
from tests.conftest import ROOT
from tests.helpers import ACB, process
from tests.notebook.running import code_cells

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (shutil.which("chromium") and shutil.which("make")),
        reason="JupyterLab is driven only with chromium and make",
    ),
]
PATIENCE = 240_000  # milliseconds
BACKUP = "room_db_manual_backup_2026-12-20_09-00-00 (1).zip"
CONFIG = {
    "ServerApp": {"open_browser": False, "ip": "127.0.0.1"},
    "LabApp": {
        "open_browser": False,
        "news_url": None,
        "extension_manager": "readonly",
        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    },
}


def checkout(folder):
    """What `make lab` needs of a fresh clone, on the packages that are already installed."""
    (folder / "my_data").mkdir(parents=True)
    shutil.copy(ROOT / "Makefile", folder)
    (folder / ".venv").symlink_to(sys.prefix)
    return folder


def environment(**more):
    return {
        name: value for name, value in os.environ.items() if name not in ("ACB_HOME", "MAKEFLAGS")
    } | more


@contextmanager
def make_lab(kit, *variables, height=4000):
    """The page that it opens."""
    from playwright.sync_api import expect, sync_playwright

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (private := kit.parent / "jupyter").mkdir(exist_ok=True)
    (private / "jupyter_lab_config.json").write_text(json.dumps(CONFIG), encoding="utf-8")
    folders = {f"JUPYTER_{name}_DIR": str(private) for name in ("CONFIG", "DATA", "RUNTIME")}
    env = environment(
        **folders, IPYTHONDIR=str(private), JUPYTER_PORT=str(port), JUPYTER_TOKEN="test"
    )
    command = ["make", "--old-file=.venv/lab", "lab", *variables]
    with (
        (private / "log").open("w", encoding="utf-8") as log,
        subprocess.Popen(command, cwd=kit, env=env, stderr=log, start_new_session=True) as server,
    ):
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            assert server.poll() is None, (private / "log").read_text(encoding="utf-8")
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(
                    executable_path=shutil.which("chromium"), args=["--disable-quic"]
                )
                page = browser.new_page(viewport={"width": 1280, "height": height})
                page.set_default_timeout(PATIENCE)
                expect.set_options(timeout=PATIENCE)
                page.goto(f"http://127.0.0.1:{port}/?token=test")
                page.get_by_text("| Idle").wait_for()
                yield page
                browser.close()
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGTERM)


def listed(page, name):
    return page.locator(".jp-DirListing-itemText").get_by_text(name, exact=True)


def upload(page, name):
    with page.expect_file_chooser() as chooser:
        page.get_by_title("Upload Files").first.click()
    chooser.value.set_files(
        {"name": name, "mimeType": "application/zip", "buffer": acb.FAULTY_SAMPLE.read_bytes()}
    )
    listed(page, name).wait_for()


def menu(page, name, item):
    page.get_by_role("menuitem", name=name, exact=True).click()
    page.locator(".lm-Menu").get_by_text(item, exact=True).click()


def outputs(page):
    """Those of the notebook that was opened last."""
    return page.locator(".jp-NotebookPanel").last.locator(".jp-OutputArea-output")


def test_an_uploaded_backup_gets_its_own_verdict(tmp_path):
    from playwright.sync_api import expect

    kit = checkout(tmp_path / "kit")
    with make_lab(kit, height=720) as page:
        upload(page, BACKUP)
        menu(page, "Run", "Run All Cells")
        expect(outputs(page).last).to_contain_text("Fixable")
        expect(outputs(page).last).to_be_in_viewport(timeout=PATIENCE / 10)
        page.set_viewport_size({"width": 1280, "height": 9000})
        expect(outputs(page).locator(".fine, .fixable, .unknown").first).to_contain_text("Fixable")
        expect(outputs(page).filter(has_text=BACKUP).first).to_be_visible()
        page.locator(".jp-BreadCrumbs-home").click()
        listed(page, "my_data").wait_for()
        listed(page, "acb.toml").wait_for()
    assert (kit / "my_notebooks" / BACKUP).exists()
    assert (
        json.loads(process(ACB, "check", "--json", cwd=kit, env=environment()).stdout)["verdict"]
        == "fixable"
    )


def test_the_chinese_path_saves_from_the_sliders_and_reopens_without_an_error(tmp_path):
    from playwright.sync_api import expect

    kit = checkout(tmp_path / "kit")
    (kit / "acb.toml").write_text("since = 2030-01-01\n", encoding="utf-8")
    with make_lab(kit, "LANG=zh", height=9000) as page:
        expect(page.locator(".jp-RenderedMarkdown h1")).to_contain_text("命中率")
        menu(page, "Run", "Run All Cells")
        error = outputs(page).filter(has_text="acb.toml").first
        expect(error).to_contain_text("这段日期内没有请求")
        assert "Traceback" not in error.inner_text()
        expect(outputs(page).last).to_contain_text("设置单元格出错了")

        (kit / "acb.toml").write_text("# mine\n", encoding="utf-8")
        listed(page, "07_threshold_lab.ipynb").dblclick()
        page.locator(".jp-RenderedMarkdown h1", has_text="我该改什么").wait_for()
        page.get_by_text("| Idle").wait_for()
        menu(page, "Run", "Run All Cells")
        table = page.locator(".widget-html-content table")
        expect(table).to_contain_text("建议交接")
        expect(table).not_to_contain_text("强烈")
        page.locator(".widget-slider", has_text="强烈建议交接").locator(".noUi-handle").press(
            "ArrowLeft"
        )
        expect(table).to_contain_text("强烈建议交接")
        box = page.locator(".widget-hbox", has_text="窗口：3 分起点").last.get_by_role("textbox")
        box.fill("35万个")
        page.get_by_role("button", name="保存到 acb.toml").click()
        expect(page.locator(".widget-html", has_text="已保存到")).to_contain_text("不能填“35万个”")
        box.fill("35")
        box.press("Enter")
        page.get_by_text("也跟着变了").wait_for()
        box.fill("350,000")
        box.press("Enter")
        page.get_by_role("button", name="保存到 acb.toml").click()
        page.get_by_text("已保存到").wait_for()
        assert tomllib.loads((kit / "acb.toml").read_text(encoding="utf-8")) == {
            "score_strong": 4,
            "window_high": 350_000,
        }
        expect(outputs(page).last).to_contain_text("fix_date")
        warned = (
            outputs(page).and_(page.locator("[data-mime-type$='jupyter.stderr']")).all_inner_texts()
        )
        assert [text.split("，")[0] for text in warned] == (
            [] if len(fonts()) > 1 else ["没有找到中文字体"]
        )

        with page.expect_response(
            lambda answer: answer.request.method == "PUT" and "contents/" in answer.url
        ):
            menu(page, "File", "Save Notebook")
        menu(page, "Kernel", "Shut Down Kernel")
        page.reload()
        expect(page.get_by_text("滑块就会出现")).to_have_count(1)
    assert WIDGET not in (kit / "my_notebooks" / "07_threshold_lab.ipynb").read_text(
        encoding="utf-8"
    )


def test_after_a_failed_settings_cell_no_cell_answers_for_the_previous_history(tmp_path):
    from playwright.sync_api import expect

    with make_lab(checkout(tmp_path / "kit"), height=720) as page:
        cells = page.locator(".jp-CodeCell")
        good = code_cells("00")[0].replace("Notebook(\n", "Notebook(acb.FAULTY_SAMPLE,\n")

        def run_all_with(source):
            page.locator(".jp-WindowedPanel-outer").evaluate("panel => panel.scrollTo(0, 0)")
            cells.filter(has_text="saved_settings").locator(".cm-content").fill(source)
            menu(page, "Run", "Run All Cells")

        mistakes = {
            '"gone.zip",': "gone.zip does not exist",
            '"unclosed,': "SyntaxError",
            "mine.zip,": "NameError",
        }
        for mistake, said in mistakes.items():
            run_all_with(good)
            expect(outputs(page).last).to_contain_text("Fixable")
            run_all_with(good.replace("acb.FAULTY_SAMPLE,", mistake))
            last = cells.filter(has_text="answer.sentence").locator(".jp-OutputArea-output")
            expect(last).to_contain_text("the settings cell at the top failed")
            expect(last).to_contain_text(said)
            expect(last).to_be_in_viewport(timeout=PATIENCE / 10)
            expect(outputs(page).filter(has_text="Fixable")).to_have_count(0)
        run_all_with(good)
        expect(outputs(page).last).to_contain_text("Fixable")


def test_the_chinese_verdicts_link_leads_to_the_answer(tmp_path):
    from playwright.sync_api import expect

    with make_lab(checkout(tmp_path / "kit"), "LANG=zh", height=720) as page:
        menu(page, "Run", "Run All Cells")
        verdict = page.locator(".jp-CodeCell", has_text="answer.sentence")
        expect(verdict.locator(".jp-OutputArea-output")).to_be_in_viewport()
        page.get_by_role("link", name="本页开头").click()
        expect(page.locator("h2", has_text="答案")).to_be_in_viewport(timeout=PATIENCE / 10)
