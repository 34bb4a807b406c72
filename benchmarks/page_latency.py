"""Time the dashboard's start-up, the first visit to each page, and a sidebar control.

    python benchmarks/page_latency.py

An interval ends when the first new headline, progress bar or spinner appears.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from playwright.sync_api import Page

from driver import PAGE_TITLES, launch_chromium, locate_page_link, run_dashboard, wait_until_idle
from measures import measure_command

RESPONSE_SELECTOR = ".pd-headline, [data-testid=stProgress], [data-testid=stSpinner]"
RESPONSE_TEXTS_JS = f"[...document.querySelectorAll('{RESPONSE_SELECTOR}')].map(element => element.innerText)"


def time_response(page: Page, action: Callable[[], object]) -> float:
    before = page.evaluate(RESPONSE_TEXTS_JS)
    started = time.perf_counter()
    action()
    page.wait_for_function(f"before => {RESPONSE_TEXTS_JS}.some(text => !before.includes(text))", arg=before)
    return time.perf_counter() - started


def print_row(name: str, seconds: float) -> None:
    print(f"| {name} | {seconds:.2f} s |", flush=True)


def main() -> None:
    print("| Wait | Time |\n|---|---|")
    command = [str(Path(sys.executable).with_name("polydomain")), "--help"]
    print_row("`polydomain --help`", statistics.median(measure_command(command)[0] for _ in range(5)))
    with launch_chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(90_000)
        started = time.perf_counter()
        with run_dashboard() as url:
            print_row("From the command to a listening server", (listening := time.perf_counter()) - started)
            page.goto(url, wait_until="commit")
            page.get_by_role("heading", name="polydomain").wait_for()
            print_row("From there to the title", time.perf_counter() - listening)
            page.locator(".js-plotly-plot .point").first.wait_for()
            print_row("From the command to the first chart", time.perf_counter() - started)
            wait_until_idle(page)
            page.get_by_role("slider").first.focus()
            print_row("Training share", time_response(page, partial(page.keyboard.press, "ArrowRight")))
            wait_until_idle(page)
            latencies = {}
            for name in PAGE_TITLES[1:]:
                latencies[name] = time_response(page, locate_page_link(page, name).click)
                wait_until_idle(page)
            slowest = max(latencies, key=latencies.__getitem__)
            print_row(
                f"First visit to each of {len(latencies)} other pages, median", statistics.median(latencies.values())
            )
            print_row(f"The slowest of them, {slowest}", latencies[slowest])


if __name__ == "__main__":
    main()
