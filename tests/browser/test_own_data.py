"""End-to-end tests of an upload: from the file to a report, a script and a model file, then server cleanup."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

import driver
from support.user_actions import download_file, list_uploads, upload_file, wait_until

pytestmark = pytest.mark.xdist_group("browser")
HOURLY_CSV = Path(os.environ.get("POLYDOMAIN_DATA", "")) / "bike_sharing" / "hour.csv"
FEW_FITS = "/your-data?methods=sdl,aggregation,learned&repeats=3"


@pytest.mark.skipif(not HOURLY_CSV.exists(), reason="needs bike_sharing/hour.csv in POLYDOMAIN_DATA")
def test_upload_exports_offline_report_script_and_model(browser, tmp_path):
    (tmp_path / "input").mkdir()
    table_path = tmp_path / "input" / HOURLY_CSV.name
    pd.read_csv(HOURLY_CSV)[::5].to_csv(table_path, index=False)
    earlier_processes = psutil.Process().children(recursive=True)
    with driver.run_dashboard(TMPDIR=str(tmp_path), LOKY_MAX_CPU_COUNT="1") as url:
        page = driver.open_page(browser, url + FEW_FITS)
        upload_file(page, table_path)
        expect(page.locator(".pd-note", has_text="'casual' and 'registered' add up to 'cnt'")).to_be_visible()
        page.get_by_role("button", name="Does sharing help?").click()
        expect(page.locator(".pd-headline")).to_contain_text("Use ")
        expect(page.locator(".pd-title")).to_contain_text(re.compile(r"Learned .* Aggregation"))
        driver.wait_until_idle(page)
        verdict = page.locator(".pd-headline").inner_text()
        driver.navigate_to_page(page, "Zero-shot")
        page.get_by_role("button", name="2 · 1:").click()
        expect(page.locator(".pd-headline")).to_contain_text(re.compile(r"Never having seen \w+ 2 · \w+ 1, \w+ 4 · "))
        driver.wait_until_idle(page)
        held_out = page.locator(".pd-headline").inner_text()

        driver.navigate_to_page(page, "Predict")
        expect(page.locator(".pd-headline")).to_contain_text("the model predicts")
        page.get_by_role("spinbutton", name="temp", exact=True).fill("0.9")
        page.keyboard.press("Enter")
        expect(page.locator(".pd-detail").first).to_contain_text("Before your changes")
        upload_file(page, table_path, "New rows")
        from_page = pd.read_csv(download_file(page, "Download the predictions", tmp_path))

        driver.navigate_to_page(page, "Export")
        report, script, model = (
            download_file(page, name, tmp_path) for name in ("Report", "Python script", "Model file")
        )
        assert re.search(r"[?]v=1&data=own&upload=[0-9a-f]{16}$", page.url)
        assert len(list_uploads(tmp_path)) == 1
        workers = psutil.Process().children(recursive=True)
        workers = [
            process
            for process in workers
            if process not in earlier_processes and "LokyProcess" in str(process.cmdline())
        ]
        assert workers
    page.close()
    assert wait_until(lambda: not list_uploads(tmp_path))
    assert wait_until(lambda: not any(process.is_running() and process.status() != "zombie" for process in workers))

    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    expect(page.locator(".js-plotly-plot")).to_have_count(page.locator("figure").count())
    assert verdict in page.inner_text("main")
    assert held_out.replace("Direct", "one model for all") in page.inner_text("main")
    assert requests == [report.as_uri()]
    assert download_file(page, "SVG", tmp_path).read_text(encoding="utf-8").startswith("<svg")
    page.close()

    subprocess.run([sys.executable, script, table_path], cwd=tmp_path, check=True, capture_output=True)
    command = [Path(sys.executable).with_name("polydomain"), "predict", model, table_path, "--out", "reloaded.csv"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    from_script = pd.read_csv(tmp_path / "predictions-2.csv")["prediction"]  # the download has the first name
    np.testing.assert_allclose(pd.read_csv(tmp_path / "reloaded.csv")["predicted cnt"], from_script, atol=1e-6)
    np.testing.assert_allclose(from_page["predicted cnt"], from_script, atol=1e-6)
