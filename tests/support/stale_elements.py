"""Make Playwright wait while a locator also matches a stale element.

During a script run, Streamlit shows new elements beside those of the previous run. Playwright waits for a missing
element, but fails at once on two matches. A duplicate that outlasts the timeout still fails.
"""

import time
from functools import wraps

from playwright.sync_api import Error, Locator, LocatorAssertions

TIMEOUT_SECONDS = 30
LOCATOR_ACTIONS = (
    "click",
    "fill",
    "press",
    "hover",
    "focus",
    "inner_text",
    "bounding_box",
    "wait_for",
    "set_input_files",
)


def retry_while_ambiguous(method):
    @wraps(method)
    def call_method(*arguments, **keywords):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            try:
                return method(*arguments, **keywords)
            except (Error, AssertionError) as error:
                if "strict mode violation" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    return call_method


def patch_locators(monkeypatch):
    assertions = [name for name in vars(LocatorAssertions) if name.startswith(("to_", "not_to_"))]
    for owner, names in ((Locator, LOCATOR_ACTIONS), (LocatorAssertions, assertions)):
        for name in names:
            monkeypatch.setattr(owner, name, retry_while_ambiguous(getattr(owner, name)))
