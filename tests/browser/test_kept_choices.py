"""Editing one setting preserves unrelated settings."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from driver import locate_cell, navigate_to_page, wait_until_idle
from support.user_actions import get_widget, select_option, upload_file

pytestmark = pytest.mark.xdist_group("browser")


def make_table(row_count):
    generator = np.random.default_rng(row_count)
    x, noise, margin = generator.normal(size=(3, row_count)).round(4)
    table = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=row_count), "x": x, "noise": noise})
    return table.assign(
        store=generator.choice(["east", "north", "south"], row_count),
        tone=generator.choice(["a", "b"], row_count),
        units=generator.poisson(4, row_count),
        margin=margin,
        sales=generator.poisson(np.exp(3 + x / 4)),
    )


def write_workbook(path, *row_counts):
    with pd.ExcelWriter(path) as writer:
        for row_count in row_counts:
            make_table(row_count).to_excel(writer, sheet_name=f"rows {row_count}", index=False)
        make_table(50)[["tone", "margin"]].rename(columns=str.upper).to_excel(writer, sheet_name="other", index=False)
    return path


def remove_option(page, label, option):
    get_widget(page, label).get_by_role("button", name=f"Remove {option}").click()
    wait_until_idle(page)


def expect_selection(page, label, option):
    expect(get_widget(page, label).get_by_role("combobox")).to_have_value(option)


def switch_page(page, name):
    navigate_to_page(page, name)
    wait_until_idle(page)


def pin_model(page, name):
    page.get_by_label("Name of the pin").fill(name)
    page.keyboard.press("Enter")
    wait_until_idle(page)
    page.get_by_role("button", name="Pin this model").click()
    wait_until_idle(page)


def test_upload_state_survives_reparsing_and_role_edits(open_page, tmp_path):
    page = open_page("/your-data?methods=sdl&repeats=2&title=Our+stores&notes=North+is+new")
    headline = page.locator(".pd-headline")
    (tmp_path / "empty.csv").write_text("")
    upload_file(page, tmp_path / "empty.csv")
    page.get_by_role("button", name="Remove my files").click()
    expect(headline).to_contain_text("Bring a table")

    upload_file(page, write_workbook(tmp_path / "stores.xlsx", 200, 210))
    expect(headline).to_contain_text("200 rows of stores.xlsx will predict sales in 6 domains")
    remove_option(page, "Features", "noise")
    switch_page(page, "Explore")
    locate_cell(page, 0, 2).click()
    wait_until_idle(page)
    pin_model(page, "mine")
    page.get_by_text("Loss, split and seed").click()
    select_option(page, "Loss", "Poisson (counts)")
    select_option(page, "Split", "Rows at random")
    remove_option(page, "Factors", "tone")
    expect(page.locator(".pd-note").first).to_contain_text("differed only in tone were averaged")

    switch_page(page, "Your data")
    expect(headline).to_contain_text("in 3 domains")
    expect(get_widget(page, "Factors")).not_to_contain_text("tone")
    expect_selection(page, "Split", "Rows at random")
    expect_selection(page, "Time", "None")
    select_option(page, "Split", "Test on later rows")
    expect_selection(page, "Time", "date")
    select_option(page, "Factors", "tone")
    page.get_by_text("How the file is read").click()
    select_option(page, "Decimal mark", "point")
    select_option(page, "Sheet", "other")
    expect(page.locator(".pd-note").first).to_contain_text("Set aside")
    select_option(page, "Sheet", "rows 210")
    expect(headline).to_contain_text("210 rows of stores.xlsx will predict sales in 6 domains")
    upload_file(page, write_workbook(tmp_path / "corrected.xlsx", 190, 210))
    expect(headline).to_contain_text("210 rows of corrected.xlsx")
    select_option(page, "Predict", "units")
    remove_option(page, "Predict", "sales")
    expect(headline).to_contain_text("will predict units in 6 domains")
    expect(page.locator(".pd-caption", has_text="Ignored: noise.")).to_be_visible()

    page.get_by_text("Attributes of the domains, or your own Z").click()
    upload_file(page, tmp_path / "empty.csv", "Load a Z")
    expect(page.get_by_test_id("stExpander").locator(".pd-note")).to_contain_text("empty.csv was not used")

    switch_page(page, "Explore")
    expect(locate_cell(page, 0, 2)).to_have_text("1")
    expect(locate_cell(page, 0, 3)).to_have_text("0")
    expect(page.get_by_role("combobox", name="Pin", exact=True)).to_have_value("1. mine")
    page.get_by_text("Loss, split and seed").click()
    expect_selection(page, "Loss", "Poisson (counts)")
    expect_selection(page, "Split", "Test on later rows")
    navigate_to_page(page, "Export")
    expect(page.get_by_label("Title", exact=True)).to_have_value("Our stores")
    expect(page.get_by_label("Your notes")).to_have_value("North is new")


def test_verdict_and_edited_z_survive_pin_and_method_changes(open_page):
    page = open_page("/?methods=sdl&repeats=2&verdict-on=2.+second")
    pin_model(page, "first")
    locate_cell(page, 0, 4).click()
    wait_until_idle(page)
    pin_model(page, "second")
    page.get_by_role("button", name="Remove", exact=True).click()
    wait_until_idle(page)
    assert "verdict-on=1.+second" in page.evaluate("location.href")

    switch_page(page, "Methods")
    for name in ("SDL", "Aggregation", "FEDA"):
        page.get_by_role("button", name=name, exact=True).click()
        expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()
    page.get_by_role("button", name="Use my edited Z").click()
    expect(page.locator(".pd-headline")).to_contain_text("FEDA with your Z")
    switch_page(page, "Network")
    select_option(page, "Method", "SDL")
    switch_page(page, "Explore")
    expect(locate_cell(page, 0, 4)).to_have_text("1")
