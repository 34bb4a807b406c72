import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from polydomain import InputError
from polydomain.adaptation.methods import ADAPTATION
from polydomain.tasks import Task
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_datasets.simulators.domain_shift_2d import PARAMETER_RANGES, ToyShift
from polydomain_pages import ENTRY
from polydomain_pages.analyses.adaptation import projections
from polydomain_pages.analyses.adaptation.jobs import (
    ALL_OTHER_DOMAINS,
    AdaptationComparison,
    build_domain_groups,
    resolve_group_name,
)
from polydomain_pages.analyses.adaptation.results import AdaptationRanking
from polydomain_pages.cli import main
from polydomain_pages.execution import background
from polydomain_pages.experiments.adaptation import EXPERIMENT
from polydomain_pages.experiments.base import ExperimentOptions
from polydomain_pages.figures import adaptation as adaptation_figures
from polydomain_pages.reports.content import ReportContext
from polydomain_pages.reports.html import render_document
from polydomain_pages.reports.sections import adaptation as adaptation_section
from polydomain_pages.scenario import query_string
from polydomain_pages.scenario.page_options.adaptation import AdaptationOptions
from polydomain_pages.scenario.scenario import Scenario
from support.charts import get_charts
from support.user_actions import find_widget, get_page_text

DIGITS = Scenario.create_initial("digits")
METHOD_SUBSET = ("naive", "target-only", "feda", "coral")


def run_jobs(jobs):
    return {job: job.compute_result() for job in jobs}


def compute_ranking(scenario, repeats=5, **options):
    comparison = AdaptationComparison(scenario.data_config, AdaptationOptions(**options), 0, repeats)
    return AdaptationRanking(comparison, run_jobs(comparison.jobs))


@pytest.fixture
def app(monkeypatch):
    """The Adapt page, with its jobs run synchronously instead of in worker processes."""

    def run_synchronously(run):
        run.results |= run_jobs(run.jobs)
        return run

    monkeypatch.setattr(background.BackgroundRun, "start_jobs", run_synchronously)
    app = AppTest.from_file(str(ENTRY), default_timeout=120).switch_page("views/adapt.py")
    app.query_params.update({"repeats": "2", "adapt-methods": "zero-shot"})
    return app.run()


def test_page_renders_all_sections_for_numeric_target(app):
    for expected_text in (
        "doing nothing",
        "tells the two apart",
        "rentals is split at its median",
        "Simulated data",
        "MMD",
    ):
        assert expected_text in get_page_text(app)
    assert set(app.dataframe[0].value["Method"]) == {"Zero-shot", "Source only"}
    assert len(get_charts(app)) == 8


def test_options_round_trip_through_url_and_stale_names_use_defaults(app):
    find_widget(app, "adapt target").set_value("season: winter").run()
    find_widget(app, "adapt target_labels_per_class").set_value(0).run()
    find_widget(app, "adapt inspected_method").set_value("kmm").run()
    assert "so that they count as" in get_page_text(app)
    assert find_widget(app, "adapt source").value == "spring · workday"
    assert "Zero-shot" not in set(app.dataframe[0].value["Method"])  # no training domain has this season
    scenario = app.session_state["session"].scenario
    assert query_string.decode_scenario(query_string.encode_scenario(scenario)) == (scenario, [])
    find_widget(app, "data").set_value("digits").run()
    assert "MNIST and mfeat" in get_page_text(app)


@pytest.mark.parametrize("limit_index", [0, 1])
def test_sliders_accept_their_limits(app, limit_index):
    before = get_charts(app)
    for name, limits in {**PARAMETER_RANGES, "geodesic_position": (0.0, 1.0)}.items():
        find_widget(app, f"adapt {name}").set_value(limits[limit_index])
    assert "of the target right" in get_page_text(app.run())
    after = get_charts(app)
    assert after[-1] != before[-1]
    assert (after[-3] != before[-3]) == bool(limit_index)


@pytest.mark.parametrize(
    "query",
    [{"adapt-labelled": "-1"}, {"adapt-rotation": "nan"}, {"adapt-along": "2"}, {"adapt-look": "zero-shot"}],
    ids=str,
)
def test_invalid_url_option_is_rejected(query):
    scenario, problems = query_string.decode_scenario(query)
    assert (scenario, len(problems)) == (Scenario.create_initial(), 1)


def test_ranking_reports_significant_gain_and_loss():
    improved = compute_ranking(DIGITS, methods=METHOD_SUBSET, source_labels_per_class=20)
    assert re.match(r"(FEDA|Target only) clearly beats doing nothing in mfeat", improved.verdict)
    assert improved.build_table().set_index("Method")["Target data used"].to_dict() == {
        "Source only": "none",
        "Naive": "labels",
        "Target only": "labels",
        "FEDA": "labels",
        "CORAL": "unlabelled rows",
    }
    # The class frequencies differ between winter and autumn, so aligning the feature means lowers the accuracy.
    degraded = compute_ranking(Scenario.create_initial(), methods=("coral", "naive"))
    assert degraded.verdict.startswith("No method clearly beats doing nothing")
    assert degraded.entries["coral"].outcome_label == "worse"
    assert degraded.details[-1] == "Clearly worse than doing nothing: CORAL."
    assert "▼ worse" in str(adaptation_figures.plot_ranking(degraded).data[2].text[-1])


def test_ranking_uses_only_splits_finished_by_all_methods():
    comparison = AdaptationComparison(
        DIGITS.data_config, AdaptationOptions(methods=("naive",), source_labels_per_class=3), 0, 2
    )
    assert [
        AdaptationRanking(comparison, run_jobs(comparison.jobs[:finished_count])).split_count
        for finished_count in (1, 2, 3, 4)
    ] == [0, 1, 1, 2]


@pytest.mark.parametrize("key", ADAPTATION)
def test_method_has_effect_plot_and_decision_boundary(key):
    comparison = AdaptationComparison(DIGITS.data_config, AdaptationOptions(source_labels_per_class=3), 0, 1)
    result = projections.compute_adaptation_effect(
        comparison.data_config,
        comparison.sampling_config,
        0,
        replace(comparison.build_adaptation_config(key), penalty=1.0),
    )
    assert all(np.isfinite(trace.x).all() for trace in adaptation_figures.plot_adaptation_effect(result).data)
    assert (result.weights is not None) == (key in ("class-prior", "density-ratio", "kmm", "cdsvm"))
    decision_scores = (
        adaptation_figures.plot_decision_boundaries(projections.fit_toy_shift(ToyShift(0.3, 0.5, 20), key)).data[-1].z
    )
    assert decision_scores.min() < 0 < decision_scores.max()


def test_geodesic_runs_from_source_subspace_to_target_subspace():
    projection = projections.compute_geodesic_projection(
        DIGITS.data_config, AdaptationComparison.from_scenario(DIGITS).sampling_config, 0
    )
    source, target = np.array([projection.compute_explained_variance(t) for t in np.linspace(0, 1, 5)]).T
    assert (source.argmax(), target.argmax()) == (0, 4)


def test_domain_groups_have_unique_names_and_resolve_from_levels():
    frame = pd.DataFrame({"a": ["1", "1", "2", "all others"], "b": ["1", "x", "x", "x"], "c": 0.0})
    task = Task(frame, np.arange(4), ("a", "b"), True, "log")
    assert [resolve_group_name(task, text) for text in ("2", "1, x", "1 · x", "b: 1")] == [
        "a: 2",
        "1 · x",
        "1 · x",
        "b: 1",
    ]
    with pytest.raises(InputError, match="could mean several"):
        resolve_group_name(task, "1")
    numbered = replace(task.subset(np.arange(4) < 3), factors=("a",))
    assert (list(build_domain_groups(numbered)), resolve_group_name(numbered, "2")) == (["a: 1", "a: 2"], "a: 2")
    assert ALL_OTHER_DOMAINS not in build_domain_groups(replace(task, factors=("a",)))
    assert len(build_domain_groups(replace(task, factors=("a",)))) == 3


def test_report_matches_ranking_and_escapes_names():
    scenario = replace(DIGITS, repeats=2, adapt=AdaptationOptions(methods=("naive",), source_labels_per_class=3))
    context = ReportContext(scenario, recommendation=None)
    (result,) = adaptation_section.build_sections(context, run_jobs(adaptation_section.list_jobs(context)))
    assert len(result.slides[0].body.bars) == 2
    assert result.findings[0] == compute_ranking(scenario, 2, methods=("naive",), source_labels_per_class=3).verdict
    assert "MNIST be adapted to mfeat" in render_document("Report", [], [result])
    diagnostics = AdaptationComparison.from_scenario(scenario).diagnose_shift()
    with_markup = replace(
        diagnostics,
        class_frequencies=diagnostics.class_frequencies.rename("<b>{}".format),
        mean_shift=diagnostics.mean_shift.rename("<a {}".format),
    )
    for chart in (adaptation_figures.plot_class_balance(with_markup), adaptation_figures.plot_mean_shifts(with_markup)):
        assert all(label.startswith("&lt;") for label in chart.layout.yaxis.ticktext)


def run_command(line):
    main.main(["adapt", *line.split(), "--jobs", "1"])


def test_command_output_matches_ranking(capsys):
    run_command("digits --from MNIST --to mfeat --source-per-class 20 --methods naive coral --repeats 2 --json")
    printed = json.loads(capsys.readouterr().out)
    entries = compute_ranking(DIGITS, 2, methods=("naive", "coral"), source_labels_per_class=20).entries
    assert (printed["metric"], printed["rows"], printed["domains"]) == ("error", 7000, 2)
    assert {item["method"]: item["mean"] for item in printed["results"]} == {
        key: entry.error_summary.mean for key, entry in entries.items()
    }
    run_command("bike --from summer --to winter --labelled-per-class 0 --methods sgf --repeats 1")
    assert re.search(
        r"from season: summer to season: winter.*SGF, unsupervised.*no interval", capsys.readouterr().out, re.S
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--from MNIST --to moon", "'moon' is no domain"),
        ("--from MNIST --to MNIST", "different domains"),
        ("--methods tca", "Unknown method 'tca'"),
        ("--methods asvm --labelled-per-class 0", "A-SVM needs labelled target rows"),
        ("--methods zero-shot", "Zero-shot needs other domains"),
    ],
)
def test_command_rejects_invalid_arguments(line, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        run_command(f"digits {line}")
    assert message in capsys.readouterr().err


@pytest.mark.skipif(not CATALOGUE["office-caltech"].available(), reason="Office-Caltech is a download")
def test_experiment_reproduces_published_results_and_survey_protocol():
    published, survey = EXPERIMENT.build_parts(ExperimentOptions(repeats=1))
    assert [claim[:6] for claim in published.summarise_results(run_jobs(published.jobs)).claims] == ["Holds:"] * 2
    assert len(survey.jobs) == 12 * len(ADAPTATION)
    subset = replace(
        survey, configs={name: survey.configs[name] for name in ("Source only", "Naive", "MAP prior", "KMM")}
    )
    job_results = run_jobs(subset.jobs)
    assert {result.train_row_count for result in job_results.values()} == {20 * 10 + 30, 8 * 10 + 30}
    assert subset.summarise_results(job_results).table.shape == (4, 15)
