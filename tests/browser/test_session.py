"""Controls, history and downloads preserve the user's settings under CPU throttling and rapid input."""

import json
import re
import socket
import time
from dataclasses import replace
from urllib.parse import urlencode, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from driver import locate_cell, navigate_to_page, wait_until_idle
from polydomain.descriptors.matrix import Matrix
from polydomain.methods import Recipe
from polydomain_pages.scenario import query_string
from polydomain_pages.scenario.scenario import Pin, Scenario
from support.user_actions import SMALL_VIEWS_QUERY, download_file, expect_scenario, read_scenario, select_option

pytestmark = pytest.mark.xdist_group("browser")


def build_edited_scenario(seed):
    """Return a scenario with non-default controls. A unique ``seed`` avoids fits cached by other tests."""
    scenario = Scenario.create_initial("flights")
    Z = Matrix.of(scenario.z.rows, scenario.z.domains, scenario.z.values / 2)
    pins = (Pin("Kept", Recipe("feda")),)
    scenario = scenario.with_recipe(descriptor=Z, penalty=0.1)
    return replace(
        scenario,
        train_fraction=0.03,
        zero_shot_train_fraction=0.05,
        seed=seed,
        pins=pins,
        method_keys=("sdl",),
        repeats=3,
    )


@pytest.mark.parametrize(("path", "seed"), [("compare", 811), ("zero-shot", 812)])
def test_throttled_browser_restores_url_and_edit_changes_one_field(browser, url, path, seed):
    scenario = build_edited_scenario(seed)
    with browser.new_context() as context:
        page = context.new_page()
        devtools = context.new_cdp_session(page)
        devtools.send("Emulation.setCPUThrottlingRate", {"rate": 4})
        page.goto(f"{url}/{path}?{urlencode(query_string.build_url_query(scenario))}")
        page.get_by_role("combobox", name="Data").wait_for()
        # The controls have mounted late, which is the case under test. Throttling takes a core even in an idle page.
        devtools.send("Emulation.setCPUThrottlingRate", {"rate": 1})
        page.locator(".js-plotly-plot").first.wait_for()
        page.get_by_text("Loss, split and seed").click()
        expect(page.get_by_role("combobox", name="Data")).to_have_value(scenario.data_config.dataset.title)
        seed_input = page.get_by_role("spinbutton", name="Seed")
        expect(seed_input).to_have_value(str(seed))
        seed_input.fill("5")
        seed_input.press("Enter")
        expect_scenario(page, replace(scenario, seed=5))


def test_popover_opened_after_rerun_keeps_values(open_page):
    page = open_page("/adapt?data=digits&repeats=2&adapt-methods=coral")
    select_option(page, "Target", "optical")
    page.wait_for_url(re.compile("adapt-target=optical"))
    wait_until_idle(page)
    expected = read_scenario(page)
    page.get_by_role("button", name="More").click()
    expect(page.get_by_test_id("stSlider").filter(has_text="Source labels")).to_contain_text("100")
    page.keyboard.press("Escape")
    page.get_by_role("slider", name="Target labels per class").press("ArrowLeft")
    expect_scenario(page, expected.with_option("adapt", "target_labels_per_class", 2))
    assert expected.adapt.source_labels_per_class == 100


def test_back_and_forward_work_immediately_after_an_edit(open_page):
    page = open_page()
    locate_cell(page, 0, 0).click()
    page.wait_for_url(re.compile("z=~"))
    edited, entry_count = read_scenario(page), page.evaluate("history.length")
    page.go_back()
    expect(locate_cell(page, 0, 0)).to_have_text("1")
    expect_scenario(page, Scenario.create_initial())
    page.go_forward()
    expect(locate_cell(page, 0, 0)).to_have_text("0")
    expect_scenario(page, edited)
    assert page.evaluate("history.length") == entry_count

    navigate_to_page(page, "Methods")
    expect(page.locator(".pd-headline")).to_contain_text("with your Z")
    page.go_back()
    expect(locate_cell(page, 0, 0)).to_have_text("0")
    expect_scenario(page, edited)


def test_lesson_progress_survives_back_undo_and_a_reset(open_page):
    page = open_page("/lessons?lesson-name=who-shares")
    completed_step = page.get_by_role("button", name="Predict ✓")
    page.get_by_role("button", name="All sources get the same model").click()
    expect(completed_step).to_be_visible()
    page.go_back()
    expect(page.get_by_role("button", name="All sources get the same model")).to_be_visible()
    expect(completed_step).to_be_visible()

    wait_until_idle(page)
    assert not read_scenario(page).lesson.selected_option
    page.get_by_role("button", name="Build FEDA", exact=True).click()
    undo = page.get_by_role("button", name="Undo")
    expect(undo).to_be_disabled()
    locate_cell(page, 0, 1).click()
    undo.click()
    expect(locate_cell(page, 0, 1)).to_have_text("0")
    locate_cell(page, 0, 1).press("Control+Z")
    expect(undo).to_be_disabled()
    wait_until_idle(page)
    assert read_scenario(page).lesson.step == 2

    navigate_to_page(page, "Explore")
    page.get_by_text("Pinned scenarios").wait_for()
    wait_until_idle(page)  # until then, elements of the previous page remain
    undo.click()
    page.wait_for_url(lambda address: "lesson-step" not in address)
    assert read_scenario(page).lesson.completed_steps == ("who-shares.1",)

    failing_page = open_page("/?lesson-done=who-shares.1&method=tt&rank=1,1,1", ready=".pd-note")
    failing_page.get_by_role("button", name="Start afresh").click()
    expect_scenario(failing_page, Scenario.create_initial().with_option("lesson", "completed_steps", ("who-shares.1",)))


def test_download_includes_uncommitted_text_input(open_page, tmp_path):
    page = open_page("/export?methods=sdl&repeats=2&factors=workingday&verdict-on=SDL")
    expect(page.get_by_role("button", name="Report", exact=True)).to_be_enabled()
    page.get_by_role("textbox", name="Title").fill("First title")
    assert "First title" in download_file(page, "Report", tmp_path).read_text(encoding="utf-8")
    page.get_by_role("textbox", name="Your notes").fill("Late notes")
    fields = json.loads(download_file(page, "Scenario", tmp_path).read_bytes())["fields"]
    assert (fields["title"], fields["notes"]) == ("First title", "Late notes")


def test_url_split_across_packets_is_accepted(url):
    """Links of format 1 can be longer than those written now."""
    request = f"GET /?notes={'a' * 30_000} HTTP/1.1\r\nHost: {urlsplit(url).netloc}\r\n\r\n".encode()
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=30) as connection:
        for offset in range(0, len(request), 1400):
            connection.sendall(request[offset : offset + 1400])
            time.sleep(0.01)
        assert connection.recv(12) == b"HTTP/1.1 200"


def test_z_too_large_for_url_warns_and_survives_back(open_page):
    scenario = Scenario.create_initial()
    values = np.random.default_rng(0).normal(size=(200, 8))
    scenario = scenario.with_recipe(descriptor=Matrix.of(list(map(str, range(200))), scenario.z.domains, values))
    page = open_page(f"/?{urlencode(query_string.encode_scenario(scenario))}")
    expect(page.locator(".pd-note").first).to_contain_text("“z” is too large for a link")
    assert len(page.url) < 15_000
    headline = page.locator(".pd-headline").inner_text()
    page.get_by_role("button", name="Reset").click()
    expect_scenario(page, Scenario.create_initial())
    page.go_back()
    expect(page.locator(".pd-headline")).to_have_text(headline)


def test_hidden_pages_have_no_links_in_mobile_viewport(open_page):
    for query, link_count in (("", 1), ("?hide=pages", 0)):
        with open_page(f"/{query}", width=390, height=800) as page:
            page.get_by_text("Pinned scenarios").wait_for()
            if (expand := page.get_by_test_id("stExpandSidebarButton")).is_visible():
                expand.click()
            expect(page.get_by_role("combobox", name="Data")).to_be_in_viewport()
            expect(page.get_by_role("link", name="Lessons", exact=True)).to_have_count(link_count)


def test_hiding_the_model_removes_its_controls_from_two_views_and_adapt(open_page):
    page = open_page(f"/two-views?hide=model&{SMALL_VIEWS_QUERY}")
    page.get_by_text("Which method is best?").wait_for()
    expect(page.get_by_test_id("stButtonGroup").filter(has_text="CCA")).to_have_count(0)
    page = open_page("/adapt?hide=model&repeats=2&adapt-methods=coral")
    page.get_by_text("Simulated data, with").wait_for()
    page.get_by_role("button", name="More").click()
    expect(page.get_by_role("slider", name="Draws")).to_be_attached()
    expect(page.get_by_role("combobox", name=re.compile("Method|Look at"))).to_have_count(0)
    expect(page.get_by_text("Nearest neighbour")).to_have_count(0)


def test_finished_experiment_is_displayed_after_reload(open_page):
    page = open_page("/experiments?experiment=multi-task&repeats=2")
    page.get_by_role("button", name="Run").first.click()
    expect(page.locator(".js-plotly-plot")).to_have_count(1)
    page.reload()
    expect(page.locator(".js-plotly-plot")).to_have_count(1)
    expect(page.get_by_role("button", name="Run")).to_have_count(1)
