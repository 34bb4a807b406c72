"""axe-core checks of every page, and the presentation features."""

import re

import pptx
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from driver import PAGE_TITLES, navigate_to_page, wait_until_idle
from support.user_actions import SMALL_VIEWS_QUERY, download_file

pytestmark = pytest.mark.xdist_group("browser")
FAST_QUERY = f"?methods=sdl&repeats=2&adapt-methods=naive&zero-shot-share=0.1&{SMALL_VIEWS_QUERY}"
COUNT_UNLABELLED_CHARTS = """[...document.querySelectorAll('.js-plotly-plot')]
  .filter(plot => !plot.closest('[role=figure]')?.ariaLabel).length"""


def find_violations(page):
    wait_until_idle(page)
    violations = [
        violation
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in ("serious", "critical")
    ]
    return [(violation["id"], node["html"][:200]) for violation in violations for node in violation["nodes"]]


@pytest.mark.parametrize(
    ("scheme", "names"), [("light", PAGE_TITLES), ("dark", ["Explore", "Compare", "Methods", "Network"])]
)
def test_pages_have_no_serious_violations_or_unlabelled_charts(browser, url, scheme, names):
    with browser.new_page(color_scheme=scheme) as page:
        page.goto(url + FAST_QUERY)
        wait_until_idle(page)
        for name in names:
            navigate_to_page(page, name)
            assert (name, find_violations(page), page.evaluate(COUNT_UNLABELLED_CHARTS)) == (name, [], 0)


def test_slides_fit_viewport_and_respond_to_arrow_keys(open_page, tmp_path):
    page = open_page("/present" + FAST_QUERY)
    expect(page.get_by_text(re.compile(r"^1 of \d+$"))).to_be_visible()
    wait_until_idle(page)
    chart, button = page.locator(".main-svg").first, page.get_by_role("button", name="Next").bounding_box()
    assert chart.bounding_box()["y"] + chart.bounding_box()["height"] <= button["y"] <= 720 - button["height"]
    expect(page.get_by_test_id("stSidebar")).to_be_hidden()
    page.keyboard.press("ArrowRight")
    expect(page.get_by_text("· Who gains and who loses")).to_be_visible()
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_text("· Recommendation")).to_be_visible()
    deck = pptx.Presentation(download_file(page, "Save as PowerPoint", tmp_path))
    expect(page.locator(".pd-headline")).to_have_text(deck.slides[1].shapes.title.text)


def test_hide_parameter_hides_named_controls(open_page):
    default_page, restricted_page = open_page(), open_page("/?hide=factors,suggest,pages")
    wait_until_idle(restricted_page)
    for text in ("Factors", "Suggest Z", "Look inside"):
        expect(default_page.get_by_text(text, exact=True).filter(visible=True)).not_to_have_count(0)
        expect(restricted_page.get_by_text(text, exact=True).filter(visible=True)).to_have_count(0)
    expect(restricted_page.get_by_text("Training share", exact=True)).to_be_visible()


def test_chart_downloads_as_png_or_svg(open_page):
    page = open_page("/export" + FAST_QUERY)
    for image_format, signature in (("PNG", b"\x89PNG"), ("SVG", b"<svg")):
        page.get_by_text(image_format, exact=True).click()
        wait_until_idle(page)
        chart = page.locator(".js-plotly-plot").first
        chart.hover()
        with page.expect_download() as download:
            chart.locator(".modebar-btn").first.click()
        assert download.value.path().read_bytes().startswith(signature)
