from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from polydomain_datasets.sandbox import Sandbox
from polydomain_pages import ENTRY
from polydomain_pages.analyses.weight_recovery import VARIANCE_COMPONENTS, WeightRecovery, compute_weight_recovery
from polydomain_pages.scenario import query_string
from polydomain_pages.scenario.scenario import SANDBOX_LIMITS, Scenario
from support.charts import get_charts
from support.user_actions import find_widget


def get_page_text(app: AppTest) -> str:
    assert not app.exception
    return " ".join(element.proto.body for element in app.get("html"))


@pytest.fixture
def app() -> AppTest:
    return AppTest.from_file(str(ENTRY), default_timeout=60).switch_page("views/sandbox.py").run()


def test_page_shows_verdict_and_simulation_notice(app):
    assert compute_weight_recovery(Sandbox()).verdict[0] in get_page_text(app)
    assert "Simulated data" in get_page_text(app)
    assert len(get_charts(app)) == 3
    assert not app.sidebar.selectbox


@pytest.mark.parametrize("limit_index", [0, 1])
def test_slider_limits_are_accepted_and_written_to_url(app, limit_index):
    for name, limits in SANDBOX_LIMITS.items():
        find_widget(app, f"sandbox {name}").set_value(limits[limit_index]).run()
        assert "to the true weights" in get_page_text(app)
    expected = Sandbox(**{name: limits[limit_index] for name, limits in SANDBOX_LIMITS.items()})
    assert app.session_state["session"].scenario.sandbox == expected
    assert query_string.decode_scenario(app.session_state["session"].url_query)[0].sandbox == expected
    assert ("All true weights are zero" in get_page_text(app)) == (limit_index == 0)


def test_method_selector_changes_fitted_weights(app):
    before = get_charts(app)[-1]
    find_widget(app, "sandbox_method").set_value("sdl").run()
    assert "SDL: Single-domain learning" in get_page_text(app)
    assert get_charts(app)[-1] != before


@pytest.mark.parametrize(
    ("component", "better", "worse", "groups"),
    [
        ("shared", "Aggregation", "SDL", ["shared"]),
        ("factor", "Parametrised", "FEDA", ["site", "period"]),
        ("own", "SDL", "Parametrised", ["own"]),
    ],
)
def test_variance_component_favours_method_that_models_it(component, better, worse, groups):
    result = compute_weight_recovery(replace(Sandbox(shared=0, factor=0, own=0), **{component: 2.0}))
    assert result.distances[better] < 0.8 * result.distances[worse]
    true_variance, learned_variance = np.square(result.scales[:, np.isin(VARIANCE_COMPONENTS, groups)]).sum(axis=1)
    assert true_variance == pytest.approx(1)
    assert learned_variance > 0.5  # below 1: the mean of a few random levels is confounded with the shared component


def test_distance_increases_with_noise_and_decreases_with_row_count():
    noiseless, default, noisy = (compute_weight_recovery(Sandbox(noise=noise)).distances for noise in (0.0, 1.0, 2.0))
    assert noiseless["SDL"] < 0.01
    assert all(noiseless[name] < default[name] < noisy[name] for name in default)
    assert compute_weight_recovery(Sandbox(noise=0.0, rows=5)).distances["SDL"] > 0.3
    assert compute_weight_recovery(Sandbox(rows=500)).distances["SDL"] < default["SDL"] / 2


def test_verdict_reports_near_equal_distances_as_tie():
    true_weights = pd.DataFrame([[0.0]])
    weights = {"sdl": true_weights + 1.01, "feda": true_weights + 1, "learned": true_weights + 2}
    headline, detail = WeightRecovery(true_weights, weights, np.zeros((2, 4))).verdict
    assert headline.startswith("FEDA and SDL come about equally close")
    assert "2.00 for Learned" in detail


@pytest.mark.parametrize(
    "query", [{"sandbox-rows": "9999999"}, {"sandbox-noise": "nan"}, {"sandbox-own": "-1"}, {"sandbox-method": "tt"}]
)
def test_invalid_url_option_is_rejected(query):
    scenario, problems = query_string.decode_scenario(query)
    assert scenario == Scenario.create_initial()
    assert len(problems) == 1
