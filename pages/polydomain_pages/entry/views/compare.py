"""The Compare page: methods scored over repeated splits, with paired confidence intervals."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from polydomain.evaluation.confidence_intervals import CONFIDENCE
from polydomain.evaluation.metrics import METRICS
from polydomain.methods import BASELINES, MULTI_DOMAIN_METHODS
from polydomain_pages.analyses import job_plans
from polydomain_pages.analyses.comparison import Comparison, ComparisonResult, format_score_table
from polydomain_pages.analyses.recommendation import Recommendation
from polydomain_pages.dashboard.panels.recommendation import RUN_NAME, render_model_selector
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import bindings, controls, elements, job_progress
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.figures import matrices, scores
from polydomain_pages.figures.comparison import plot_domain_scores, plot_paired_differences, plot_split_scores

CURVE_TRAIN_FRACTIONS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
CURVE_REPEATS = 3

scenario = state.get_scenario()
data_config = scenario.data_config
comparison = Comparison.from_scenario(scenario)
metric = METRICS[comparison.metric]

headline_container = st.container()
if controls.is_control_visible("contest"):
    bindings.bind_field("method_keys", [key for key in scenario.method_keys if key not in BASELINES]).pills(
        "Methods",
        [key for key in MULTI_DOMAIN_METHODS if key not in BASELINES],
        selection_mode="multi",
        format_func=lambda key: MULTI_DOMAIN_METHODS[key].name,
        help="SDL, Aggregation, your model from Explore and your pins always take part.\n\n"
        + "\n".join(f"- **{spec.name}.** {spec.summary}" for spec in MULTI_DOMAIN_METHODS.values()),
        wrap=True,
    )
    method_column, metric_column, repeats_column = st.columns(3, gap="medium")
    with method_column:
        render_model_selector(comparison)
    with metric_column:
        bindings.bind_field("metric", comparison.metric).selectbox(
            "Score", data_config.metric_keys, format_func=lambda key: METRICS[key].name, help=metric.description
        )
    with repeats_column:
        bindings.bind_field("repeats").slider(
            "Splits", 2, 20, help="Each is a fresh division into training and test rows, the same for all methods."
        )


def render_comparison(background_run: BackgroundRun) -> None:
    is_finished = background_run.is_finished  # read first, since results arrive on another thread
    result = ComparisonResult(comparison, dict(background_run.results))
    with headline_container:
        if is_finished:
            recommendation = Recommendation(result)
            elements.render_headline(*recommendation.findings[:-1])
            elements.render_caption(
                f"Below, it is “{recommendation.name}”. {recommendation.explanation} {recommendation.selection_text} "
                f"{recommendation.usage_text}"
            )
        else:
            elements.render_headline(
                "Which model should you use?", f"The answer comes once all {scenario.repeats} splits are in."
            )
    if not result.summaries.keys() & comparison.recipes.keys():
        return

    if result.verdict:
        elements.render_sentence(result.verdict, strong=True)
        elements.render_sentence(result.negative_transfer_text)
    left, right = st.columns(2, gap="medium")
    with left:
        elements.render_heading(
            "Scores",
            "Each faint dot is one split. The mark is their mean, and the line one standard deviation. "
            f"{result.trivial_baseline_text}",
        )
        elements.render_chart(plot_split_scores(result), "Each method's score over the splits")
    if result.differences:
        with right:
            elements.render_heading(
                "Is the difference clear?",
                f"{CONFIDENCE:.0%} intervals for the difference on the same splits, widened because the splits reuse "
                "the same rows. A method is clearly better or worse when its line misses zero.",
            )
            elements.render_chart(plot_paired_differences(result), "Paired differences with their intervals")

    elements.render_heading("Per domain", "The mean score of each domain over the splits.")
    elements.render_chart(plot_domain_scores(result), "Each method's score in each domain")
    primary_results = result.fit_results.get(result.primary_method, [])
    if confusions := [fit_result.confusion for fit_result in primary_results if fit_result.confusion is not None]:
        elements.render_heading(
            "Confusions", "For the method under verdict: where the test rows of each true class went, over all splits."
        )
        counts = pd.concat(confusions).groupby(level=0).sum()
        class_frequencies = counts.div(counts.sum(axis=1), axis=0)
        elements.render_chart(
            matrices.plot_heat_map(
                class_frequencies, diverging=False, cell_format=".0%", axis_titles=("predicted", "true")
            ),
            "The confusion matrix",
        )
    st.dataframe(
        format_score_table(result.build_table(), metric),
        hide_index=True,
        alt="Each method's scores and hyperparameters",
    )
    elements.render_notes(result.notes)
    elements.render_caption(result.protocol_text)


job_progress.run_jobs(RUN_NAME, comparison.jobs, render_comparison)

elements.render_heading(
    "More data, less need to share", "The score against the training share, as in Fig. 6 of the paper."
)
if bindings.bind_field("show_learning_curve").toggle(
    f"Run {CURVE_REPEATS} splits at each of {len(CURVE_TRAIN_FRACTIONS)} training shares"
):
    plans_by_fraction = {
        fraction: replace(
            comparison, base_job=replace(comparison.base_job, train_fraction=fraction), repeats=CURVE_REPEATS
        ).plan
        for fraction in CURVE_TRAIN_FRACTIONS
    }

    def render_learning_curve(background_run: BackgroundRun) -> None:
        if points := job_plans.summarise_learning_curves(
            plans_by_fraction, dict(background_run.results), comparison.metric
        ):
            elements.render_chart(
                scores.plot_learning_curve(points, metric, data_config.unit), "The score against the training share"
            )

    job_progress.run_jobs("curve", job_plans.order_jobs(*plans_by_fraction.values()), render_learning_curve)
else:
    job_progress.cancel_run("curve")
