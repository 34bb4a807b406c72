"""The installed wheel works outside the checkout."""

import json
import os
import subprocess
import sys
import tomllib

import pytest
from playwright.sync_api import expect

import driver

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture
def command(tmp_path, monkeypatch):
    install_directory = tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=driver.ROOT, check=True
    )
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index", "--target", install_directory]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True)
    monkeypatch.setenv("PYTHONPATH", str(install_directory))
    entry_path = subprocess.check_output(
        [sys.executable, "-c", "import polydomain_pages as p; print(p.ENTRY)"], cwd=tmp_path, text=True
    )
    assert entry_path.startswith(f"{install_directory}{os.sep}")
    return [sys.executable, str(install_directory / "bin" / "polydomain")]


def test_installed_cli_compares_and_serves_bundled_config(browser, command, tmp_path):
    compare = ["compare", "digits", "--methods", "feda", "--train-share", "0.02", "--repeats", "1", "--json"]
    assert json.loads(subprocess.check_output([*command, *compare], cwd=tmp_path))["domains"] == 3

    with driver.run_dashboard([*command, "--server.baseUrlPath", "course/demo"], tmp_path) as url:
        page = driver.open_page(browser, url + "/course/demo/methods")
        expect(page.locator(".js-plotly-plot .main-svg").first).to_be_visible(timeout=60_000)
        expect(page.get_by_role("button", name="GO-MTL")).to_be_visible()
        expect(page.get_by_test_id("stApp")).to_have_css("background-color", "rgb(253, 253, 252)")
        page.close()
    settings = tomllib.loads((tmp_path / "site/polydomain_pages/entry/.streamlit/config.toml").read_text())
    assert (settings["server"]["address"], settings["browser"]["gatherUsageStats"]) == ("127.0.0.1", False)
