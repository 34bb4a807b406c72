"""End-to-end tests of the dashboard's main flows."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from driver import locate_cell, navigate_to_page, wait_until_idle
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.scenario.scenario import Scenario
from support.user_actions import read_scenario

pytestmark = pytest.mark.xdist_group("browser")
INITIAL_Z = Scenario.create_initial().z.values


def expect_z(page, values):
    """Wait until the URL encodes Z as ``values``, then assert that the headline has the locally computed score."""
    for _ in range(600):
        if np.array_equal(read_scenario(page).z.values, values):
            break
        page.wait_for_timeout(50)
    scenario = read_scenario(page)
    np.testing.assert_array_equal(scenario.z.values, values)
    score = scenario.data_config.metric.format_value(FitJob.from_scenario(scenario).compute_outcome().score.mean)
    expect(page.locator(".pd-headline")).to_contain_text(score)


def make_edited_z(*changes):
    Z = INITIAL_Z.copy()
    for row, column, value in changes:
        Z[row, column] = value
    return Z


def paste_text(page, text):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.keyboard.press("Control+V")


def test_cell_click_refits_and_describes_edit(open_page):
    page = open_page()
    expect(page.locator(".js-plotly-plot")).to_have_count(3)
    initial_box = page.get_by_role("grid").bounding_box()
    locate_cell(page, 5, 1).click()
    expect_z(page, make_edited_z((5, 1, 0)))
    expect(page.locator(".pd-detail")).to_contain_text("You switched off “workingday: day off” for winter · day off")
    assert page.get_by_role("grid").bounding_box() == initial_box


def test_rapid_edits_survive_reset_and_undo(open_page):
    page = open_page()
    initial_headline = page.locator(".pd-headline").inner_text()
    expect(page.locator(".js-plotly-plot")).to_have_count(3)
    boxes = [locate_cell(page, row, 7 - row).evaluate("cell => cell.getBoundingClientRect()") for row in range(4)]
    for box in boxes:
        page.mouse.click(box["x"] + 10, box["y"] + 10)
    expected_z = make_edited_z(*((row, 7 - row, 1 - INITIAL_Z[row, 7 - row]) for row in range(4)))
    expect_z(page, expected_z)
    page.get_by_role("button", name="Reset").click()
    expect(page.locator(".pd-headline")).to_have_text(initial_headline)
    expect(locate_cell(page, 0, 7)).to_have_text("0")
    page.get_by_role("button", name="Undo").click()
    expect_z(page, expected_z)
    expect(locate_cell(page, 0, 7)).to_have_text("1")


def test_editor_parses_typed_and_pasted_decimal_formats(open_page):
    page = open_page()
    number_formats = ["0.5", ".5", "0,5"]
    for column, text in enumerate(number_formats):
        locate_cell(page, 0, column).click(modifiers=["Shift"])
        page.keyboard.type(text + "\n")
        locate_cell(page, 1, column).click(modifiers=["Shift"])
        paste_text(page, text)
    locate_cell(page, 2, 0).click(modifiers=["Shift"])
    paste_text(page, "0,5\t.5\t0.5\r\n-2\t1e-1\t3\r\n")
    halves = [(row, column, 0.5) for row in range(3) for column in range(3)]
    expect_z(page, make_edited_z(*halves, (3, 0, -2), (3, 1, 0.1), (3, 2, 3)))


def test_invalid_cell_input_reports_cell_and_keeps_z(open_page):
    page = open_page()
    locate_cell(page, 1, 2).click(modifiers=["Shift"])
    page.keyboard.type("much\n")
    expect(page.locator(".hint")).to_contain_text("row “season: spring”, column “spring · workday”")
    paste_text(page, "1\t\t1")
    expect(page.locator(".hint")).to_contain_text("Nothing pasted: row “season: spring”, column “spring · day off”")
    expect_z(page, INITIAL_Z)


def test_keyboard_adds_renames_fills_and_removes_rows(open_page):
    page = open_page()
    page.get_by_role("button", name="Reset").focus()
    for key in ["Tab", "ArrowLeft", "Delete", "Insert", "Enter"]:
        page.keyboard.press(key)
    name = "<b>![](http://example.invalid/u) **x**"
    page.keyboard.type(name + "\n")
    for key in ["ArrowRight", "Space", "End", "-", "3", "Enter"]:
        page.keyboard.press(key)
    Z = np.vstack([INITIAL_Z[1:], [1, 0, 0, 0, 0, 0, 0, -3]])
    expect_z(page, Z)
    expect(locate_cell(page, 6, -1)).to_contain_text(name)
    page.keyboard.press("Control+Z")
    Z[-1, -1] = 0
    expect_z(page, Z)
    expect(page.locator(".pd-detail")).to_contain_text(name)
    navigate_to_page(page, "Methods")
    expect(page.locator(".ytick text", has_text=name).first).to_be_visible()


def test_editor_identifies_presets_and_warns_about_zero_columns(open_page):
    page = open_page()
    page.get_by_label("Load a preset").select_option("one-hot+constant")
    expect(page.locator(".pd-detail")).to_contain_text("This is FEDA")
    locate_cell(page, 8, -1).hover()
    page.get_by_role("button", name="Remove shared").click()
    expect(page.locator(".pd-detail")).to_contain_text("This is SDL")
    expect(page.locator(".pd-headline")).to_contain_text("about the same as SDL")
    locate_cell(page, 0, 0).click()
    expect(page.locator(".pd-note")).to_contain_text("All zeros for winter · workday")


def test_edit_persists_across_pages_and_in_shared_url(open_page):
    page = open_page("/?seed=3&methods=sdl&repeats=2&zero-shot-share=0.1")
    page.get_by_role("button", name="Pin this model").click()
    expect(page.get_by_role("button", name="Load", exact=True)).to_be_visible()
    locate_cell(page, 0, 4).click()
    expect_z(page, make_edited_z((0, 4, 1)))
    headline, scenario = page.locator(".pd-headline").inner_text(), read_scenario(page)
    for name, expected_text in [
        ("Methods", "with your Z"),
        ("Compare", "Use "),
        ("Activity maps", "At hour 8"),
        ("Zero-shot", "Never having seen"),
        ("Unseen classes", "tells them apart"),
        ("Sandbox", "closest"),
        ("Experiments", "Surveillance"),
        ("Explore", headline),
    ]:
        navigate_to_page(page, name)
        expect(page.locator(".pd-headline").first).to_contain_text(expected_text)
    assert read_scenario(page) == scenario
    assert (scenario.seed, len(scenario.pins)) == (3, 1)
    other_page = open_page(page.evaluate("location.href"))
    expect(other_page.locator(".pd-headline")).to_have_text(headline)
    expect(locate_cell(other_page, 0, 4)).to_have_text("1")


def test_editor_handles_168_domains(open_page):
    page = open_page("/?factors=weekday,hour&z=one-hot")
    page.get_by_role("grid").focus()
    page.keyboard.press("Control+End")
    page.keyboard.press("Space")
    expect_z(page, np.diag([1] * 167 + [0]))
    expect(locate_cell(page, 167, 167)).to_have_text("0")
    assert page.get_by_role("gridcell").count() < 600
    expect(locate_cell(open_page(page.evaluate("location.href")), 0, 0)).to_have_text("1")


def test_suggest_z_writes_the_learned_matrix(open_page):
    page = open_page()
    page.get_by_role("button", name="Suggest Z").click()
    expect(page.locator(".pd-detail")).to_contain_text(re.compile("made of .*workingday"))
    assert not np.isin(read_scenario(page).z.values, (0, 1)).all()
    page.get_by_role("button", name="Undo").click()
    expect_z(page, INITIAL_Z)


def test_selecting_method_in_table_fits_it(open_page):
    page = open_page("/methods")
    page.get_by_role("button", name="TNMTL").click()
    expect(page.locator(".pd-headline")).to_contain_text("TNMTL misses by")
    expect(page.locator(".pd-detail")).to_contain_text("W has rank")


def test_zero_shot_holds_out_domains_with_and_without_test_rows(open_page):
    page = open_page("/zero-shot?factors=season,weather&methods=sdl&zero-shot-share=0.1")
    page.get_by_role("button", name="summer · storm").click()
    page.get_by_role("button", name="autumn · rain").click()
    page.get_by_text("no test rows of summer · storm").first.wait_for()
    wait_until_idle(page)
    expect(page.locator(".pd-headline")).to_contain_text("no test rows of summer · storm")
    expect(page.get_by_role("heading", name="How the factors add up")).to_be_visible()
    expect(page.get_by_text(re.compile("It (loses to|beats) Direct in"))).to_be_visible()


def test_background_run_is_cancellable_and_does_not_block_other_sessions(open_page):
    other_page = open_page()  # before the run starts, so that the run cannot finish while this page loads
    page = open_page("/compare?share=0.9&methods=gomtl,boosting&repeats=20")
    expect(page.get_by_text(re.compile(r"^[1-9]\d* of 120 fits done"))).to_be_visible()
    locate_cell(other_page, 0, 0).click()
    expect_z(other_page, make_edited_z((0, 0, 0)))
    expect(page.locator(".pd-headline")).to_have_count(1)
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    expect(page.get_by_text("stopped")).to_be_visible()
