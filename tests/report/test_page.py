"""report.html in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import acb
from tests.helpers import Phone

TITLE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    phone = Phone().chat("a", title=TITLE).turn("a", 10, (5000, 0), (6000, 512), (7000, 512), (8000, 512))
    return acb.write_report(phone.load(folder), folder / "report", titles=True, page=True)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize(
    ("pixels", "scheme", "paper"), [(390, "dark", "rgb(22, 24, 27)"), (1280, "light", "rgb(255, 255, 255)")]
)
def test_it_fits_the_screen_and_needs_no_other_file(browser, report, pixels, scheme, paper):
    page, asked = browser.new_page(viewport={"width": pixels, "height": 800}, color_scheme=scheme), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(report[1].as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [report[1].as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") == pixels
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == paper
    assert page.locator("main p").first.inner_text().startswith("Fixable") and TITLE in page.inner_text("main")
    figures = page.evaluate("[...document.images].map(image => image.naturalWidth && image.parentNode.id)")
    assert figures == ["context", "bill", "conversation", "causes"]


def test_the_button_copies_the_issue_text(browser, report):
    page = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
    page.goto(report[1].as_uri())
    page.get_by_role("button", name="Copy the issue text").click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == report[0].read_text(encoding="utf-8")
