"""report.html in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import acb
from acb.present.export.report import NARROW
from tests.helpers import Phone

TITLE = "<img src onerror=f()>"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    phone = (
        Phone()
        .chat("a", title=TITLE)
        .turn("a", 10, (5000, 0), (6000, 512), (7000, 512), (8000, 512))
    )
    history = phone.load(folder)
    return acb.write_report(
        history, folder / "report", titles=True, page=True, cause="prefix_changed"
    )


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize(
    ("pixels", "scheme", "paper"),
    [(390, "dark", "rgb(22, 24, 27)"), (1280, "light", "rgb(255, 255, 255)")],
)
def test_it_fits_the_screen_and_needs_no_other_file(browser, report, pixels, scheme, paper):
    page, asked = (
        browser.new_page(viewport={"width": pixels, "height": 800}, color_scheme=scheme),
        [],
    )
    page.on("request", lambda request: asked.append(request.url))
    page.goto(report[1].as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [report[1].as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") == pixels
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == paper
    assert page.locator("main p").first.inner_text().startswith(
        "Fixable"
    ) and TITLE in page.inner_text("main")
    figures = page.evaluate(
        "[...document.images].map(image => image.naturalWidth && image.parentNode.id)"
    )
    assert figures == [
        "spending",
        "conversation",
        "bill",
    ]  # the plan has one step and the misses have one cause, which need no chart
    for section in page.locator("section.pictured").all():
        table, image = (section.locator(tag).first.bounding_box() for tag in ("table", "img"))
        assert (
            image["x"] > table["x"] + table["width"] if pixels > 1000 else image["y"] > table["y"]
        )
        assert image["width"] / NARROW[0] / 72 * 9 >= 10.5  # the smallest text, in pixels
    assert page.locator("details[open]").count() == 0 and page.locator("details#notes li").count()


def test_a_figure_can_be_saved(browser, report):
    page = browser.new_page()
    page.goto(report[1].as_uri())
    with page.expect_download() as download:
        page.locator("#bill").get_by_role("link", name="Save this figure").click()
    assert download.value.suggested_filename == "bill.png"
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("scripts", [True, False])
def test_without_scripts_it_points_to_the_file(browser, report, scripts):
    page = browser.new_page(java_script_enabled=scripts)
    page.goto(report[1].as_uri())
    assert page.locator("#copy").is_visible() == scripts
    assert page.get_by_role("link", name="issue.md").is_visible() != scripts


def test_the_button_copies_the_issue_text_without_titles(browser, report):
    page = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
    page.goto(report[1].as_uri())
    page.get_by_role("button", name="Copy the issue text").click()
    page.get_by_role("button", name="Copied").wait_for()
    copied, written = (
        page.evaluate("navigator.clipboard.readText()"),
        report[0].read_text(encoding="utf-8"),
    )
    assert copied.splitlines()[:7] == written.splitlines()[:7]
    assert "onerror" in written and "onerror" not in copied
