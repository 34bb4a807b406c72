"""Time, inside Chromium, the interval from a click on Z until Explore's three charts, and its text, are repainted.

    python benchmarks/edit_latency.py [DATASET ...]

Every click produces an uncached Z, so each time includes penalty selection and fitting.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Page, Position

from driver import CHECKOUT_COMMAND, launch_chromium, locate_cell, open_page, run_dashboard
from polydomain_datasets.catalogue import CATALOGUE

MAX_CLICKS = 20
RENDERED_PLOTS_JS = "[...document.querySelectorAll('.js-plotly-plot')].filter(plot => plot.querySelector('.main-svg'))"
START_TIMER_JS = f"""() => {{
  const before = new Set({RENDERED_PLOTS_JS}.map(plot => plot.calcdata));
  const readText = () => document.querySelector('.pd-detail')?.textContent;
  const textBefore = readText();
  const timeUntil = isDone => new Promise(resolve => addEventListener('pointerdown', press => {{
    const check = () => isDone()
      ? setTimeout(() => resolve(performance.now() - press.timeStamp))  // runs once the frame is painted
      : requestAnimationFrame(check);
    check();
  }}, {{capture: true, once: true}}));
  window.elapsed = Promise.all([
    timeUntil(() => {RENDERED_PLOTS_JS}.filter(plot => !before.has(plot.calcdata)).length >= 3),
    textBefore ? timeUntil(() => readText() !== textBefore) : NaN,
  ]);
}}"""


def time_clicks(page: Page, clicks: Sequence[Callable[[], None]]) -> np.ndarray:
    """Return the milliseconds until the charts and until the text have changed, shape (clicks, 2)."""
    times = []
    for click in clicks[:MAX_CLICKS]:
        page.wait_for_timeout(500)
        page.evaluate(START_TIMER_JS)
        click()
        times.append(page.evaluate("window.elapsed"))
    page.close()
    return np.array(times)


def time_matrix_editor(browser: Browser, url: str) -> np.ndarray:
    page = open_page(browser, url)
    page.wait_for_function(f"{RENDERED_PLOTS_JS}.length >= 3")
    row_count, column_count = (
        int(page.get_by_role("grid").get_attribute(f"aria-{side}count") or 0) - 1 for side in ("row", "col")
    )
    return time_clicks(
        page,
        [
            locate_cell(page, *indices).click
            for indices in product(range(min(row_count, 7)), range(min(column_count, 6)))
        ],
    )


def time_data_editor(browser: Browser) -> np.ndarray:
    with run_dashboard((*CHECKOUT_COMMAND[:-1], str(Path(__file__).with_name("plain_editor.py")))) as url:
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto(url)
        page.wait_for_function(f"{RENDERED_PLOTS_JS}.length >= 3", timeout=60_000)
        grid = page.get_by_test_id("stDataFrame")
        positions = [Position(x=100 * column + 50, y=35 * row + 53) for row, column in product(range(7), range(6))]
        return time_clicks(page, [partial(grid.click, position=position) for position in positions])


def print_row(name: str, times: np.ndarray) -> None:
    chart_times, text_times = times.T
    statistics = np.median(chart_times), chart_times.max(), np.median(text_times)
    cells = ["" if np.isnan(milliseconds) else f"{milliseconds:.0f} ms" for milliseconds in statistics]
    print(f"| {name} | {len(times)} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    included = [key for key, dataset in CATALOGUE.items() if dataset.distribution == "included"]
    print("| Dataset | Clicks | Charts, median | Slowest | Text, median |\n|---|--:|--:|--:|--:|")
    with launch_chromium() as browser, run_dashboard() as url:
        for dataset_key in sys.argv[1:] or included:
            print_row(f"`{dataset_key}`", time_matrix_editor(browser, f"{url}/?data={dataset_key}"))
            if dataset_key == "bike":
                print_row("`bike`, under `st.data_editor`", time_data_editor(browser))


if __name__ == "__main__":
    main()
