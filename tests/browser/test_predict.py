"""Scoring a file on the Predict page."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import driver
from support.user_actions import select_option, upload_file

pytestmark = pytest.mark.xdist_group("browser")


def test_scoring_error_is_shown_and_resolved_by_read_options(open_page, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"store": rng.choice(["North", "South"], 200), "price": rng.uniform(2, 9, 200).round(2)})
    table["day"] = pd.date_range("2023-01-01", periods=200)
    table["sales"] = (50 + table.index - 4 * table["price"] + rng.normal(size=200)).round(1)
    table.to_csv(tmp_path / "training.csv", index=False)
    (tmp_path / "valid.csv").write_text("store,price,day\nnorth,,2023-02-01\nSouth,3,2023-02-01\n")
    (tmp_path / "ambiguous.csv").write_text("store,price,day\nNorth,5,01/06/2023\n")
    with pd.ExcelWriter(tmp_path / "book.xlsx") as workbook:
        table[:9].drop(columns="price").to_excel(workbook, sheet_name="Draft", index=False)
        table[:3].to_excel(workbook, sheet_name="Final", index=False)

    page = open_page("/your-data?methods=sdl&repeats=2")
    upload_file(page, tmp_path / "training.csv")
    expect(page.locator(".pd-headline")).to_contain_text("200 rows of training.csv will predict sales")
    driver.navigate_to_page(page, "Predict")
    expect(page.locator(".pd-headline")).to_contain_text("the model predicts")
    notes, download_button = page.locator(".pd-note"), page.get_by_role("button", name="Download the predictions")

    upload_file(page, tmp_path / "valid.csv", "New rows")
    expect(page.get_by_text("2 predictions for valid.csv")).to_be_visible()
    expect(notes).to_contain_text(["'price' is blank in 1 of 2 rows", "'north' as 'North'"])

    upload_file(page, tmp_path / "ambiguous.csv", "New rows")
    expect(notes.filter(has_text="ambiguous.csv was not scored")).to_contain_text("day-first or month-first")
    expect(download_button).to_have_count(0)
    select_option(page, "Dates", "day-first")
    expect(page.get_by_text("1 prediction for ambiguous.csv")).to_be_visible()
    with page.expect_download() as download:
        download_button.click()
    june_row = table[table["day"] == "2023-06-01"].iloc[0]
    expected = june_row["sales"] + 4 * (june_row["price"] - 5)
    assert abs(pd.read_csv(download.value.path())["predicted sales"].item() - expected) < 15

    upload_file(page, tmp_path / "book.xlsx", "New rows")
    expect(notes.filter(has_text="book.xlsx was not scored")).to_contain_text("'price'")
    select_option(page, "Sheet", "Final")
    expect(page.get_by_text("3 predictions for book.xlsx")).to_be_visible()
    page.get_by_role("button", name="Remove this file").click()
    expect(download_button).to_have_count(0)
