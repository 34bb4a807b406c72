"""End-to-end test of the Two views page."""

import re

import pytest
from playwright.sync_api import expect

from support.user_actions import SMALL_VIEWS_QUERY

pytestmark = pytest.mark.xdist_group("browser")


def test_method_change_updates_headline_and_url_restores_it(open_page):
    page = open_page(f"/two-views?{SMALL_VIEWS_QUERY}")
    headline = page.locator(".pd-headline")
    expect(headline).to_contain_text("CCA links “Zernike” and “morphology”")
    page.get_by_text("GMLDA", exact=True).first.click()
    expect(headline).to_contain_text("GMLDA links")
    expect(page.get_by_text(re.compile("^GMLDA (clearly|shows)"))).to_be_visible()
    expect(page.locator(".js-plotly-plot")).to_have_count(6)
    expect(open_page(page.evaluate("location.href")).locator(".pd-headline")).to_have_text(headline.inner_text())
