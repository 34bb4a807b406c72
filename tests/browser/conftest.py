import pytest
from playwright.sync_api import expect

import driver
from support.stale_elements import patch_locators

expect.set_options(timeout=driver.TIMEOUT_MILLISECONDS)

# Without a GPU, spinners and loading placeholders take a core for as long as a test waits for the page.
STOP_ANIMATIONS = """{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("*, ::before, ::after { animation-duration: 0s !important; transition: none !important; }");
  document.adoptedStyleSheets.push(sheet);
}"""


@pytest.fixture(scope="session")
def browser():
    if not driver.CHROMIUM_PATH:
        pytest.skip("needs chromium on the PATH")
    with pytest.MonkeyPatch.context() as monkeypatch, driver.launch_chromium(STOP_ANIMATIONS) as chromium:
        patch_locators(monkeypatch)
        yield chromium


@pytest.fixture(scope="session")
def url(browser):
    """This server cancels a closed tab's jobs within seconds, so that they do not slow the following tests."""
    with driver.run_dashboard([*driver.CHECKOUT_COMMAND, "--server.disconnectedSessionTTL", "4"]) as address:
        yield address


@pytest.fixture(scope="session")
def shared_context(browser, url):
    """A context whose idle tab keeps the compiled scripts in memory, which halves a page's load time."""
    with browser.new_context() as context:
        context.new_page().goto(f"{url}/_stcore/health")
        yield context


@pytest.fixture
def open_page(shared_context, url):
    """Yield a function that opens a path in a new tab. Each test starts without cookies, and so without uploads.

    Teardown fails if any page raised a JavaScript error or sent a request to another host.
    """
    pages, errors = [], []

    def create_page(path="/", **options):
        page = driver.open_page(shared_context, path if path.startswith(url) else url + path, **options)
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "request", lambda request: request.url.startswith((url, "data:", "blob:")) or errors.append(request.url)
        )
        pages.append(page)
        return page

    yield create_page
    for page in pages:
        page.close()
    shared_context.clear_cookies()
    shared_context.pages[0].evaluate("localStorage.clear()")
    assert not errors
