import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("browser")


def test_ranking_renders_and_slider_updates_score_and_url(open_page):
    page = open_page("/adapt?data=digits&repeats=3&adapt-methods=feda&adapt-source-rows=8&adapt-toy-method=map-prior")
    expect(page.locator(".pd-headline")).to_contain_text("FEDA clearly beats doing nothing")
    score = page.get_by_text("of the target right")
    initial_score = score.inner_text()
    page.get_by_role("slider", name="Rotation (degrees)").press("End")
    expect(score).not_to_have_text(initial_score)
    page.wait_for_url("**adapt-rotation=90*")
    expect(open_page(page.url).get_by_text("of the target right")).to_have_text(score.inner_text())
