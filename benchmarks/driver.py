"""Run the dashboard on loopback and control it with Chromium, for the benchmarks and the browser tests."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, BrowserContext, Locator, Page, sync_playwright
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError

from polydomain_pages import page_table

ROOT = Path(__file__).parent.parent
CHROMIUM_PATH = next(filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))), None)
CHECKOUT_COMMAND = (sys.executable, "-m", "streamlit", "run", str(ROOT / "app.py"))
PAGE_TITLES = [page.title for page in page_table.PAGES.values()]
TIMEOUT_MILLISECONDS = 90_000

_TRACK_MESSAGES = """{
  const RERUN_REQUEST_TAG = 0x5a;  // field 11 of Streamlit's BackMsg
  const send = WebSocket.prototype.send;
  const recordReply = () => { window.busyAt = Date.now(); };
  WebSocket.prototype.send = function (data) {
    // The deadline covers a request to rerun a fragment that no longer exists, which gets no reply.
    if (data[0] === RERUN_REQUEST_TAG) window.busyAt = Date.now() + 10000;
    this.addEventListener("message", recordReply);
    send.call(this, data);
  };
  addEventListener("scroll", () => { window.busyAt = Math.max(window.busyAt ?? 0, Date.now()); }, true);
}"""
"""Keeps ``window.busyAt`` in the future from a rerun request until the server's next message."""

_FIND_BUSY_ELEMENT = """document.querySelector(`[data-test-script-state=running], [data-stale=true],
  [data-testid=stSkeleton], [class*=st-key-cancel], [aria-busy=true]`)
  ?? document.getAnimations().find((animation) => animation.effect.target.matches("details"))?.effect.target
  ?? (document.querySelector(".pd-headline") ? null : document.body)"""
"""An expander opens with an animation, during which the page may scroll. Scrolling closes an open list of options."""

_IS_IDLE = f"""() => {{
  if ({_FIND_BUSY_ELEMENT}) window.busyAt = Math.max(window.busyAt, Date.now());
  return Date.now() - window.busyAt > 250;
}}"""


@contextmanager
def run_dashboard(
    command: Sequence[str] = CHECKOUT_COMMAND, working_directory: Path = ROOT, **environment: str
) -> Iterator[str]:
    """Start a server on a free port with extra ``environment`` variables, yield its URL, and terminate it on exit."""
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    options = ["--server.port", str(port), "--server.headless", "true"]
    with subprocess.Popen(
        [*command, *options], cwd=working_directory, env=os.environ | environment, stdout=subprocess.DEVNULL
    ) as server:
        try:
            deadline = time.monotonic() + 60
            while not _is_listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The dashboard did not start listening on port {port}.")
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def launch_chromium(init_script: str = "") -> Iterator[Browser]:
    """Yield a headless browser with DNS resolution disabled, so that no request leaves the machine.

    Every document runs ``init_script`` before its own scripts.
    """

    def add_defaults(create: Callable[..., Any]) -> Callable[..., Any]:
        def create_with_defaults(**options: Any) -> Any:
            page_or_context = create(**options)
            page_or_context.set_default_timeout(TIMEOUT_MILLISECONDS)
            page_or_context.add_init_script(_TRACK_MESSAGES + init_script)
            return page_or_context

        return create_with_defaults

    flags = ["--disable-gpu", "--process-per-site", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=flags)
        browser.new_page = add_defaults(browser.new_page)  # type: ignore[method-assign]
        browser.new_context = add_defaults(browser.new_context)  # type: ignore[method-assign]
        try:
            yield browser
        finally:
            browser.close()


def open_page(
    browser: Browser | BrowserContext, url: str, width: int = 1280, height: int = 720, ready: str = ".pd-headline"
) -> Page:
    """Open ``url``, and wait for an element that matches ``ready``. A ``Browser`` gives it a context of its own."""
    page = browser.new_page()
    page.set_viewport_size({"width": width, "height": height})
    page.goto(url)
    page.locator(ready).first.wait_for()
    return page


def locate_cell(page: Page, row: int, column: int) -> Locator:
    """Return the locator of a cell in the editor of Z. Column -1 holds the row names."""
    return page.locator(f"#z-{row}-{column}")


def locate_page_link(page: Page, name: str) -> Locator:
    """Return the navigation link to the page ``name``, after opening the menu that contains it."""
    link = page.locator("[data-testid=stTopNavLink], [data-testid=stTopNavDropdownLink]").filter(
        has_text=name, visible=True
    )
    for menu in page.get_by_test_id("stTopNavSection").filter(visible=True).all():
        if not link.count():
            menu.click()
            page.get_by_test_id("stTopNavDropdownLink").first.wait_for()
            if not link.count():
                page.keyboard.press("Escape")
                page.get_by_test_id("stTopNavDropdownLink").first.wait_for(state="hidden")
    return link


def navigate_to_page(page: Page, name: str) -> None:
    """Open the page ``name``, and wait for the end of its first run, which removes the previous page's elements."""
    locate_page_link(page, name).click()
    page.wait_for_function("title => document.title === title", arg=f"{name} · polydomain", polling=50)
    page.wait_for_function("document.querySelector('[data-test-script-state=notRunning]') !== null", polling=50)


def wait_until_idle(page: Page) -> None:
    """Wait until the page has a headline, and nothing has been pending or moving for 250 ms.

    That is longer than the 200 ms for which a slider delays its request.
    """
    page.evaluate("window.busyAt = Math.max(window.busyAt ?? 0, Date.now())")
    try:
        page.wait_for_function(_IS_IDLE, polling=50)
    except PlaywrightTimeoutError as error:
        error.add_note(f"Still busy: {page.evaluate(f'({_FIND_BUSY_ELEMENT})?.outerHTML.slice(0, 300)')}")
        raise
