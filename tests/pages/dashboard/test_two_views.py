import functools
import weakref
from dataclasses import replace

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

from polydomain.errors import InputError
from polydomain.evaluation.trial import Trial
from polydomain.multiview.evaluation import TwoViewEvaluation
from polydomain.multiview.methods import MULTIVIEW, TwoViewConfig
from polydomain.tasks import Task
from polydomain_datasets.own import suggest
from polydomain_datasets.two_views import VIEW_SETS
from polydomain_pages import ENTRY, cache
from polydomain_pages.analyses.two_views import results
from polydomain_pages.analyses.two_views.jobs import TwoViewJob, ViewPair
from polydomain_pages.dashboard.widgets import job_progress
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.experiments.base import ExperimentOptions
from polydomain_pages.experiments.two_views import EXPERIMENT
from polydomain_pages.figures import two_views as two_views_figures
from polydomain_pages.reports.content import ReportContext
from polydomain_pages.reports.sections import two_views as two_views_section
from polydomain_pages.scenario import query_string
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.page_options.two_views import HYPERPARAMETER_VALUES, TwoViewOptions
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.scenario.user_data import DataSource, UserData
from support.charts import get_charts
from support.multiview import make_table, make_two_view_classification
from support.user_actions import find_widget, get_page_text

SMALL_OPTIONS = {"first_view": "Zernike", "second_view": "morphology", "train_fraction": 0.1, "repeats": 3}


def make_column_scenario(data="bike", **options):
    return replace(Scenario.create_initial(data), views=TwoViewOptions(**{"dataset_key": "columns"} | options))


def make_small_scenario(**options):
    return replace(Scenario.create_initial(), views=TwoViewOptions(**SMALL_OPTIONS | options))


@functools.cache
def compute_result(job):
    return job.compute_result()


def compute_results(jobs):
    return {job: compute_result(job) for job in jobs}


@pytest.fixture
def open_page(monkeypatch):
    """A function that opens the page. The ranking's jobs run in this process if ``run_ranking``, else not at all."""

    def open_scenario(scenario, run_ranking=False):
        def render_synchronously(name, jobs, render):
            run = BackgroundRun(jobs)
            run.results = compute_results(jobs if run_ranking else [])
            render(run)

        monkeypatch.setattr(job_progress, "run_jobs", render_synchronously)
        app = AppTest.from_file(str(ENTRY), default_timeout=60)
        app.query_params.update(query_string.encode_scenario(scenario))
        return app.run().switch_page("views/two_views.py").run()

    return open_scenario


def test_page_and_report_match_job_result_and_rank_all_methods(open_page):
    app = open_page(make_small_scenario(), run_ranking=True)
    job = TwoViewJob.from_scenario(make_small_scenario())
    assert results.format_summary(job, job.compute_result())[0] in get_page_text(app)
    assert "CCA clearly beats" in get_page_text(app)
    assert len(get_charts(app)) == 6
    ranked = app.dataframe[0].value
    assert set(ranked["Method"]) == {method_spec.name for method_spec in MULTIVIEW.values()}
    assert ranked["mAP"].is_monotonic_decreasing

    context = ReportContext(make_small_scenario(), recommendation=None)
    (section,) = two_views_section.build_sections(context, compute_results(two_views_section.list_jobs(context)))
    assert len(section.slides[0].body.bars) == len(MULTIVIEW)
    assert section.findings[0].startswith("CCA links “Zernike” and “morphology”")
    assert [len(table) for table in section.tables.values()] == [len(MULTIVIEW)]


def test_controls_update_page_and_url(open_page):
    app = open_page(make_small_scenario())
    changes = {
        "method": "gmlda",
        "coupling": "0",
        "dimensions": "1",
        "query_view_index": 1,
        "first_view": "Fourier",
        "train_fraction": 0.2,
    }
    for name, value in changes.items():
        before = get_page_text(app)
        find_widget(app, f"views {name}").set_value(value).run()
        assert get_page_text(app) != before
    examples = get_charts(app)[2]
    next(button for button in app.button if button.label == "Other examples").click().run()
    assert get_charts(app)[2] != examples
    assert query_string.decode_scenario(app.session_state["session"].url_query) == (
        make_small_scenario(example_set_index=1, **changes),
        [],
    )


@pytest.mark.parametrize("value_index", [1, -1])
@pytest.mark.parametrize("method", MULTIVIEW)
def test_method_fits_and_plots_at_hyperparameter_limits(method, value_index):
    job = TwoViewJob.from_scenario(
        make_small_scenario(
            method=method, **{name: values[value_index] for name, values in HYPERPARAMETER_VALUES.items()}
        )
    )
    points = two_views_figures.plot_shared_space(job.compute_evaluation(), job.view_pair.names).data[-1]
    assert np.isfinite([points.x, points.y]).all()
    assert 0 < job.compute_result().scores["map"].mean < 1


def test_numeric_target_falls_back_to_unsupervised_methods(open_page):
    app = open_page(
        make_column_scenario(method="gmlda", first_columns=("temperature", "humidity", "gone"), score="accuracy"),
        run_ranking=True,
    )
    assert "CCA links “temperature + 1 more”" in get_page_text(app)
    assert set(app.dataframe[0].value["Method"]) == {"PCA", "CCA", "KCCA"}
    assert "Taught on" not in get_page_text(app)


def test_empty_column_groups_use_defaults():
    task = Scenario.create_initial().data_config.task
    features = tuple(name for name in task.frame.columns if name not in task.factors)
    assert sum(ViewPair.from_scenario(make_column_scenario(first_columns=("gone",))).views, ()) == features
    other_features = tuple(name for name in features if name != "temperature")
    assert ViewPair.from_scenario(make_column_scenario(second_columns=("temperature",))).views == (
        other_features,
        ("temperature",),
    )
    assert ViewPair.from_scenario(
        make_column_scenario(first_columns=("temperature",), second_columns=("temperature",))
    ).views == (
        ("temperature",),
        other_features,
    )
    with pytest.raises(InputError, match="at least one column"):
        ViewPair.from_scenario(make_column_scenario(first_columns=features))
    assert ViewPair.from_scenario(make_small_scenario(first_view="pixels", second_view="pixels")).names == [
        "pixels",
        "Fourier",
    ]


def test_image_halves_are_default_views(open_page):
    app = open_page(make_column_scenario("digits", method="lda-cca"))
    assert "LDA + CCA links “pixel 0,0 + 71 more” and “pixel 6,0 + 71 more”" in get_page_text(app)
    assert len(get_charts(app)) == 6


def test_upload_names_are_escaped_and_cache_is_evicted_on_deletion(open_page, tmp_path):
    X, _, y = make_two_view_classification(feature_counts=(2, 2))
    X.columns = ["**x**", "<b>", "![](u)", "a,b"]
    X.assign(site=np.arange(len(y)) % 2, kind=np.array(["<i>", "$a$", "no"])[y]).to_csv(
        path := tmp_path / "file", index=False
    )
    source = DataSource(str(path), "rows.csv")
    data_config = DataConfig.from_user_data(UserData(source, suggest(source.table, ["kind"], ["site"])))
    user_scenario = Scenario(data_config, 0.5, views=TwoViewOptions("columns", first_columns=("<b>", "a,b")))

    app = open_page(Scenario.create_initial())
    app.session_state["session"].scenario = user_scenario
    assert "“&lt;b&gt; + 1 more” and “**x** + 1 more”" in get_page_text(app.run())
    assert find_widget(app, "views query_view_index").options[1].startswith(r"\*\*x")

    # Use another seed, because the open session still references the evaluation that it displays.
    reference = weakref.ref(replace(TwoViewJob.from_scenario(user_scenario), seed=1).compute_evaluation())
    assert reference()
    path.unlink()
    cache.evict_stale_entries()
    assert reference() is None


def evaluate_views(X, views, y, classify=True):
    return TwoViewEvaluation.from_trial(
        Trial.split(Task(X, y, (), classify, "squared"), 0.5, 0), views, TwoViewConfig()
    )


def test_independent_views_report_insignificant_test_correlation():
    samples = np.random.default_rng(0).normal(size=(8, 2, 40, 60))
    job_results = [evaluate_views(*make_table(*sample), np.zeros(40), classify=False).result for sample in samples]
    assert abs(np.mean([result.correlations[0] for result in job_results])) < 0.2  # 2.5 standard errors
    for result in job_results:
        headline, detail, noise_text = results.format_summary(TwoViewJob.from_scenario(make_small_scenario()), result)
        assert "no clear link" in headline
        assert f"{result.correlations[0]:.2f} on test rows" in detail
        assert "±0.46" in noise_text
        assert result.training_correlations[0] > 0.8
    np.testing.assert_array_equal(two_views_figures.plot_correlations(result).data[0].y, result.correlations[:20])


def test_charts_escape_names():
    X, views, y = make_two_view_classification()
    X, views = X.add_prefix("<b>"), [[f"<b>{name}" for name in view] for view in views]
    evaluation = evaluate_views(X, views, np.array(["<b>", "<a>", "1"])[y])
    charts = [
        two_views_figures.plot_shared_space(evaluation, ["<b>", "<a>"]),
        two_views_figures.plot_retrieval_examples(evaluation, np.arange(5), 0, lambda rows: None),
        two_views_figures.plot_confusion_matrix(evaluation.compute_confusion(0)),
        two_views_figures.plot_loadings(evaluation.compute_loadings(0)),
    ]
    for chart in charts:
        spec = chart.to_json().replace("\\u003c", "<").replace("\\u003e", ">")
        assert "&lt;b&gt;" in spec.replace("\\u0026", "&")
        assert "<b>" not in spec
        assert "<a>" not in spec


@pytest.mark.parametrize(
    "query",
    [
        {"views-data": "x"},
        {"views-method": "sdl"},
        {"views-share": "nan"},
        {"views-dimensions": "9999"},
        {"views-asking": "2"},
    ],
)
def test_invalid_url_option_is_rejected(query):
    scenario, problems = query_string.decode_scenario(query)
    assert scenario == Scenario.create_initial()
    assert len(problems) == 1


def test_experiment_evaluates_claims_from_results():
    part = replace(
        EXPERIMENT.build_parts(ExperimentOptions(repeats=2))[1],
        base_job=TwoViewJob.from_scenario(make_small_scenario()),
    )
    job_results = compute_results(part.jobs)
    for substitute_method, outcome in [("pca", "Holds"), ("scm", "Does not hold")]:
        swapped = {
            job: job_results[replace(job, config=TwoViewConfig(substitute_method))]
            for job in job_results
            if job.config.method == "scm"
        }
        assert (
            part.summarise_results(job_results | swapped).claims[1].startswith(f"{outcome}: GMA is on a par with SCM")
        )


def test_wikipedia_uses_published_split():
    if not VIEW_SETS["wikipedia"].available():
        pytest.skip("POLYDOMAIN_DATA lacks the files of wikipedia")
    result = EXPERIMENT.build_parts(ExperimentOptions())[0].base_job.compute_result()
    assert (result.train_row_count, result.test_row_count) == (2173, 693)
    assert result.scores["map"].mean > 1.5 * result.chance_levels["map"]
