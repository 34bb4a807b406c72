"""An upload's workspace persists for the retention time, and only the browser that created it has access."""

import sys
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import driver
from driver import locate_cell, navigate_to_page
from support.user_actions import download_file, list_uploads, locate_file_input, select_option, upload_file, wait_until

pytestmark = pytest.mark.xdist_group("browser")
RETENTION_SECONDS = 15


@pytest.fixture(scope="module")
def storage_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def url(browser, storage_directory):
    """This server closes a disconnected session within seconds, and has a short retention time."""
    app = Path(__file__).with_name("memory_probe.py")
    command = (sys.executable, "-m", "streamlit", "run", str(app), "--server.disconnectedSessionTTL", "8")
    environment = {"TMPDIR": str(storage_directory), "POLYDOMAIN_RETENTION_HOURS": str(RETENTION_SECONDS / 3600)}
    with driver.run_dashboard(command, LOKY_MAX_CPU_COUNT="1", **environment) as address:
        yield address


def write_table(path, **extra_columns):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"store": rng.choice(["north", "south", "east"], 150), "price": rng.normal(size=150).round(2)})
    table = table.assign(**extra_columns, rain=rng.normal(size=150).round(2))
    table.assign(sales=(3 * table["price"] + rng.normal(size=150)).round(2)).to_csv(path, index=False)
    return path


def open_tab(context, address):
    page = context.new_page()
    page.goto(address)
    page.locator(".pd-headline").wait_for()
    return page


def expect_edited_z_and_pin(page):
    expect(locate_cell(page, 0, 1)).to_have_text("1")
    expect(page.get_by_role("combobox", name="Pin", exact=True)).to_have_value("1. Mine")
    expect(page.get_by_role("combobox", name="Data")).to_have_value("shops.csv")


def test_workspace_survives_reload_and_closed_tab_until_expiry(browser, url, storage_directory, tmp_path):
    with browser.new_context() as context:
        page = open_tab(context, f"{url}/your-data?methods=sdl&repeats=2")
        upload_file(page, write_table(tmp_path / "shops.csv"))
        page.get_by_role("button", name="Remove rain").click()
        expect(page.get_by_text("Ignored: rain.")).to_be_visible()
        navigate_to_page(page, "Explore")
        locate_cell(page, 0, 1).click()
        page.get_by_role("textbox", name="Name of the pin").fill("Mine")
        page.get_by_role("button", name="Pin this model").click()
        expect_edited_z_and_pin(page)
        link = page.url
        navigate_to_page(page, "Export")
        page.get_by_role("textbox", name="Your notes").fill("Private notes")
        scenario_file = download_file(page, "Scenario", tmp_path).read_bytes()

        page.reload()
        expect(page.get_by_role("textbox", name="Your notes")).to_have_value("Private notes")
        assert download_file(page, "Scenario", tmp_path).read_bytes() == scenario_file

        second_tab = open_tab(context, f"{url}/your-data")
        upload_file(second_tab, write_table(tmp_path / "other.csv"))
        expect(second_tab.locator(".pd-headline")).to_contain_text("other.csv")
        page.goto(link)
        expect_edited_z_and_pin(page)
        second_tab.close()
        select_option(page, "Data", "Digits from three sources")
        page.wait_for_url(lambda address: "data=digits" in address)
        assert "Private" not in page.url
        select_option(page, "Data", "shops.csv")
        expect_edited_z_and_pin(page)

        with driver.open_page(browser, link) as other_browser:
            expect(other_browser.locator(".pd-note")).to_contain_text("an uploaded table never enters a link")
            assert "shops" not in other_browser.content() + link

        page.close()
        page = open_tab(context, url)
        expect_edited_z_and_pin(page)
        assert list_uploads(storage_directory)
        page.close()
        assert wait_until(lambda: not list_uploads(storage_directory), 3 * RETENTION_SECONDS)
        expect(open_tab(context, link).locator(".pd-note")).to_contain_text("this browser does not have it")


def test_upload_is_private_escaped_and_removable(browser, url, storage_directory, tmp_path):
    rng, names = np.random.default_rng(0), ["**x**", "![](http://127.0.0.1:9/u)", "<b>", "$a$", "=1+1"]
    table = pd.DataFrame(rng.normal(size=(200, 3)).round(3), columns=names[:3])
    table.insert(0, names[3], rng.choice(names, 200))
    table[names[4]] = table[names[0]] + table[names[3]].str.len() + rng.normal(size=200).round(3) * 5
    table.to_csv(path := tmp_path / "odd.csv", index=False)
    (tmp_path / "empty.csv").write_text("")
    earlier_files = list_uploads(storage_directory)
    page, requests = driver.open_page(browser, f"{url}/your-data?methods=sdl,aggregation,learned&repeats=2"), []
    page.on("request", lambda request: requests.append(request.url))
    first_input = locate_file_input(page).element_handle()
    upload_file(page, path)
    expect(page.locator(".pd-headline")).to_contain_text("Which column of odd.csv is to be predicted?")
    select_option(page, "Predict", "=1+1")
    expect(page.locator(".pd-headline")).to_contain_text("200 rows of odd.csv will predict =1+1 in 5 domains")
    driver.wait_until_idle(page)
    assert list_uploads(storage_directory) - earlier_files
    first_input.set_input_files(tmp_path / "empty.csv")  # a file dialog that was opened before the page changed
    expect(page.locator(".pd-note")).to_contain_text("The file is empty")
    for name in ("Explore", "Methods", "Activity maps", "Network", "Zero-shot", "Predict", "Export"):
        navigate_to_page(page, name)
        driver.wait_until_idle(page)
        assert "odd.csv" in page.get_by_test_id("stSidebar").inner_text()
        assert "Start afresh" not in page.inner_text("body"), name
        assert not page.locator("strong:text-is('x'), annotation:text-is('a'), img[src$='/u']").count(), name
    assert all(request.startswith((url, "data:", "blob:")) for request in requests)
    scenario = download_file(page, "Scenario", tmp_path)

    navigate_to_page(page, "Your data")
    assert "upload=" in page.url
    other_browser = driver.open_page(browser, page.url)
    expect(other_browser.locator(".pd-note")).to_contain_text("an uploaded table never enters a link")
    assert "odd.csv" not in other_browser.content()
    page.get_by_role("button", name="Remove my files").click()
    assert wait_until(lambda: list_uploads(storage_directory) <= earlier_files)
    page.close()

    expect(other_browser.locator(".pd-headline")).to_contain_text("Bring a table")
    upload_file(other_browser, scenario, "Or a scenario")
    expect(other_browser.locator(".pd-headline")).to_contain_text("This scenario was made from odd.csv")
    upload_file(other_browser, path)
    expect(other_browser.locator(".pd-headline")).to_contain_text("200 rows of odd.csv")
    driver.wait_until_idle(other_browser)
    other_browser.get_by_role("button", name="Remove my files").click()
    expect(other_browser.locator(".pd-note")).to_contain_text("have been removed")
    assert list_uploads(storage_directory) <= earlier_files
    other_browser.close()


def test_invalid_upload_is_removable_after_reload(browser, url, storage_directory, tmp_path):
    (tmp_path / "one.csv").write_text("a\n1\n")
    earlier_files = list_uploads(storage_directory)
    with driver.open_page(browser, f"{url}/your-data") as page:
        upload_file(page, tmp_path / "one.csv")
        expect(page.locator(".pd-headline")).to_contain_text("one.csv cannot be used yet")
        page.reload()
        page.get_by_role("button", name="Remove my files").click()
        expect(page.locator(".pd-note")).to_contain_text("have been removed")
        assert list_uploads(storage_directory) <= earlier_files


def test_scored_table_is_freed_when_tab_closes(browser, url, tmp_path):
    def count_frames():
        return int(urlopen(f"{url}/frames/customer").read())

    with browser.new_context() as context:
        other_tab = open_tab(context, f"{url}/your-data?verdict-on=SDL")  # keeps the workspace from expiring
        upload_file(other_tab, write_table(tmp_path / "shops.csv"))
        expect(other_tab.locator(".pd-headline")).to_contain_text("shops.csv")
        page = open_tab(context, f"{url}/predict")  # Streamlit keeps a reference to its newest session
        page.get_by_text("Score a file").wait_for()
        upload_file(page, write_table(tmp_path / "new.csv", customer="someone"), "New rows")
        download_file(page, "Download the predictions", tmp_path)
        assert count_frames()
        page.close()
        assert wait_until(lambda: not count_frames())
        other_tab.get_by_role("button", name="Remove my files").click()
        expect(other_tab.locator(".pd-note")).to_contain_text("have been removed")
