"""Test that every page renders a headline for every included dataset and every method."""

from functools import cache

import pytest
from streamlit.testing.v1 import AppTest

from polydomain.methods import METHODS, Recipe
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_pages import ENTRY
from polydomain_pages.analyses.two_views.jobs import TwoViewJob
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.experiments.base import Experiment
from polydomain_pages.experiments.multi_domain import MethodComparisonPart
from polydomain_pages.experiments.registry import EXPERIMENTS
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.text import methods
from support.user_actions import find_widget

INCLUDED_DATASETS = [key for key, dataset in CATALOGUE.items() if dataset.distribution == "included"]
VIEWS = sorted(path.stem for path in (ENTRY.parent / "views").glob("*.py"))
EXPECTED_SUBHEADERS = {
    "explore": "Descriptor matrix Z",
    "methods": "One equation, many methods",
    "compare": "More data, less need to share",
    "activity": "In the data",
    "zero_shot": "Hold domains out",
    "adapt": "Which method helps?",
    "export": "The report",
    "predict": "Score a file",
}
FAST_QUERY = {
    "methods": "sdl",
    "repeats": "2",
    "zero-shot-share": "0.1",
    "adapt-methods": "naive,coral",
    "views-data": "columns",
    "views-repeats": "2",
}


@pytest.fixture
def synchronous_jobs(monkeypatch):
    """Run jobs synchronously before their page renders, except the slow ranking of all two-view methods."""
    compute_cached_result = cache(lambda job: job.compute_result())

    def run_synchronously(run):
        if not all(isinstance(job, TwoViewJob) for job in run.jobs):
            run.results |= {job: compute_cached_result(job) for job in run.jobs}
        return run

    monkeypatch.setattr(BackgroundRun, "start_jobs", run_synchronously)


def open_page(view, **query):
    app = AppTest.from_file(str(ENTRY), default_timeout=120)
    app.query_params.update(FAST_QUERY | query)
    return switch_page(app.run(), view)  # AppTest discovers the pages during the first run


def switch_page(app, view):
    app.switch_page(f"views/{view}.py").run()
    assert view not in EXPECTED_SUBHEADERS or EXPECTED_SUBHEADERS[view] in [element.value for element in app.subheader]
    return app


def get_page_text(app):
    assert not app.exception
    for run in app.session_state["session"].background_runs.values():
        run.cancel_jobs()
    return " ".join(element.proto.body for element in app.get("html"))


def assert_has_headline(app):
    assert 'class="pd-headline"' in get_page_text(app)
    assert "Start afresh" not in [button.label for button in app.button]


@pytest.mark.parametrize("data", INCLUDED_DATASETS)
def test_all_pages_render_each_dataset(data, synchronous_jobs):
    app = open_page("explore", data=data, penalty="0.05", share="0.1", **{"verdict-on": "Your model"})
    for view in VIEWS:
        assert_has_headline(switch_page(app, view))
        assert app.session_state["session"].scenario.data_config.dataset_key == data


@pytest.mark.parametrize("view", ["explore", "methods", "activity", "zero_shot"])
@pytest.mark.parametrize(
    "query",
    [
        {"target": "busy hour"},
        {"factors": "workingday"},
        {"factors": "weather,season"},
        {"split": "time"},
        {"penalty": "500", "method": "gomtl"},
    ],
    ids=str,
)
def test_page_renders_edge_case_scenarios(query, view):
    assert_has_headline(open_page(view, **query))


@pytest.mark.parametrize("method", METHODS)
def test_methods_page_shows_equation_and_hyperparameters(method):
    app = open_page("methods", method=method, rank="2")
    assert_has_headline(app)
    model = FitJob.from_scenario(app.session_state["session"].scenario).train_model()
    assert methods.format_equation(model, is_plain=False) in app.latex[0].value
    assert len(app.main.checkbox) == len(METHODS[method].hyperparameters)


@pytest.mark.parametrize(
    ("method", "expected_text"), [("mtfl", "features are switched off"), ("tnmtl", "W has rank 1 ")]
)
def test_penalty_slider_induces_sparsity_or_low_rank(method, expected_text):
    app = open_page("methods", method=method)
    find_widget(app, "auto penalty").uncheck().run()
    find_widget(app, "penalty").set_value({"mtfl": 0.05, "tnmtl": 0.2}[method]).run()
    assert expected_text in get_page_text(app)


def test_rank_sliders_show_clipped_ranks():
    app = open_page("methods", method="tt", rank="9,2", penalty="0.05")  # one output, so K_D <= K_B
    assert [slider.value for slider in app.main.slider] == [2, 2]
    text = get_page_text(app)
    assert "limit the feature rank to 2" in text
    assert "K_D" not in text


def test_finished_experiment_offers_downloads(synchronous_jobs, monkeypatch):
    part = MethodComparisonPart(
        "", FitJob.from_scenario(Scenario.create_initial()), {"SDL": Recipe("sdl"), "FEDA": Recipe("feda")}, repeats=2
    )
    monkeypatch.setitem(EXPERIMENTS, "surveillance", Experiment("", "", lambda _: [part]))
    app = open_page("experiments")
    next(button for button in app.button if button.label == "Run").click().run()
    assert {"Save as a report", "Save the table"} <= {button.label for button in app.button}


def test_one_hot_descriptor_warns_of_undetermined_held_out_domain():
    app = open_page("zero_shot", method="feda")
    assert "do not determine the model for autumn · day off" in get_page_text(app)
    next(button for button in app.button if button.label == "Use a distributed Z").click().run()
    assert "do not determine" not in get_page_text(app)


def test_rejected_change_preserves_scenario():
    app = open_page("explore")
    find_widget(app, "factors").set_value([]).run()
    assert "Choose at least one factor" in get_page_text(app)
    assert find_widget(app, "factors").value == ["season", "workingday"]


def test_unexpected_exception_shows_no_traceback(monkeypatch):
    monkeypatch.setattr(methods, "format_fitted_structure", lambda *_: 1 / 0)
    text = get_page_text(open_page("methods"))
    assert "could not be drawn" in text
    assert "division" not in text


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_experiment_lists_its_parts(name):
    if name == "recognition" and not CATALOGUE["vowels"].available():
        pytest.skip("needs the vowels, which are a download")
    app = AppTest.from_file(str(ENTRY), default_timeout=120)
    app.query_params["experiment"] = name
    app.run().switch_page("views/experiments.py").run()
    assert_has_headline(app)
    assert "pd-title" in get_page_text(app)
