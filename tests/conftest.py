import os

os.environ["SCIPY_ARRAY_API"] = "1"  # without it, scikit-learn skips one of its estimator checks
os.environ["OMP_NUM_THREADS"] = "1"  # the problems are small, and test processes run in parallel

import pytest
from streamlit.components.v2.component_manager import BidiComponentManager

from polydomain_pages.garbage_collection import freeze_new_objects


@pytest.fixture(scope="session", autouse=True)
def skip_component_discovery():
    """Each ``AppTest`` would scan all installed distributions for components. The dashboard's are defined inline."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BidiComponentManager, "discover_and_register_components", lambda *_, **__: None)
        yield


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with freeze_new_objects():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With POLYDOMAIN_NO_SKIPS set, as in CI, a missing browser or dataset is a failure."""
    report = yield
    if report.skipped and os.environ.get("POLYDOMAIN_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Skipping is not allowed: {report.longrepr}"
    return report
