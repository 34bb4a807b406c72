"""Helpers that perform user actions on a page and read its state."""

import time
from urllib.parse import parse_qsl, urlsplit

from driver import wait_until_idle
from polydomain_pages.scenario import query_string

TABLE_UPLOADER = "A table, or a zip"
SMALL_VIEWS_QUERY = "views-first=Zernike&views-second=morphology&views-share=0.1&views-repeats=2"
"""Tests that use the same views share the server's cached ranking of all methods."""


def read_scenario(page):
    return query_string.decode_scenario(dict(parse_qsl(urlsplit(page.evaluate("location.href")).query)))[0]


def wait_until(condition, timeout_seconds=30):
    deadline = time.monotonic() + timeout_seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


def expect_scenario(page, expected):
    wait_until(lambda: read_scenario(page) == expected)
    assert read_scenario(page) == expected


def get_widget(page, label):
    widgets = page.locator("[data-testid=stSelectbox], [data-testid=stMultiSelect]")
    return widgets.filter(has=page.get_by_test_id("stWidgetLabel").filter(has_text=label)).first


def select_option(page, label, option):
    combobox = get_widget(page, label).get_by_role("combobox")
    list_item = page.get_by_role("option", name=option, exact=True)
    # Streamlit closes the list if the page scrolls, as it may for the first click. A chosen option is never repeated.
    for _ in range(3):
        combobox.click()
        wait_until_idle(page)
        if list_item.is_visible():
            break
    list_item.click()
    combobox.blur()
    wait_until_idle(page)


def locate_file_input(page, label=TABLE_UPLOADER):
    return page.get_by_test_id("stFileUploader").filter(has_text=label, visible=True).locator("input")


def upload_file(page, path, label=TABLE_UPLOADER):
    locate_file_input(page, label).set_input_files(path)


def list_uploads(temporary_directory):
    """Return the files stored by a server whose TMPDIR is ``temporary_directory``."""
    return set(temporary_directory.glob("polydomain-*/*"))


def download_file(page, button_label, output_directory):
    with page.expect_download() as download:
        page.get_by_role("button", name=button_label, exact=True).first.click()
    download.value.save_as(path := output_directory / download.value.suggested_filename)
    return path


def find_widget(app, binding_name):
    """Return the widget of ``binding_name`` in an ``AppTest``. Its key ends in a revision number."""
    return next(node for node in app if (getattr(node, "key", None) or "").startswith(f"{binding_name} #"))


def get_page_text(app):
    assert not app.exception
    text = " ".join(element.proto.body for element in app.get("html"))
    assert "could not be drawn" not in text
    return text
