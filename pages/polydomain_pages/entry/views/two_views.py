"""The Two views page: embed two views of the same rows in a shared space, then retrieve and classify across them."""

import numpy as np
import streamlit as st

from polydomain.evaluation.confidence_intervals import CONFIDENCE
from polydomain.multiview.methods import MULTIVIEW
from polydomain_pages.analyses import job_plans
from polydomain_pages.analyses.two_views import results
from polydomain_pages.analyses.two_views.jobs import TwoViewJob, rank_methods
from polydomain_pages.dashboard.panels import two_views as two_views_panels
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import bindings, controls, elements, job_progress
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.figures import scores
from polydomain_pages.figures import two_views as two_views_figures
from polydomain_pages.scenario.page_options.two_views import LIMITS
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.text import verdicts

with st.sidebar:
    two_views_panels.render_data_controls()
options = state.get_scenario().views
fit_job = TwoViewJob.from_scenario(state.get_scenario())
view_pair, method_spec = fit_job.view_pair, fit_job.config.method_spec
has_classes, view_names = view_pair.task.classify, view_pair.names
with st.sidebar:
    two_views_panels.render_hyperparameter_controls(method_spec)

headline_container = st.container(key="steady")
if controls.is_control_visible("model"):
    bindings.bind_option("views", "method", method_spec.key).pills(
        "Method",
        [key for key, spec in MULTIVIEW.items() if has_classes or not spec.is_supervised],
        format_func=lambda key: MULTIVIEW[key].name,
        required=True,
        label_visibility="collapsed",
    )
with st.container():
    omitted_methods_note = (
        "" if has_classes else " The target holds no classes, so the methods that need them are not offered."
    )
    requirements_prefix = "It learns from" if method_spec.is_supervised else "It needs only"
    elements.render_caption(
        f"{method_spec.summary} {requirements_prefix} {' and '.join(method_spec.requirements)}.{omitted_methods_note}"
    )
with headline_container, st.spinner("Fitting…"):
    evaluation = fit_job.compute_evaluation()
    fit_result = evaluation.result
with headline_container:
    elements.render_headline(*results.format_summary(fit_job, fit_result))

left, right = st.columns([11, 9], gap="medium")
with left:
    elements.render_heading(
        "The shared space",
        "Test rows, each placed twice: once by each view, with a line between. Short lines mean that the views agree. "
        "Only two of the space's axes can be drawn, so classes that overlap here may be apart in the others.",
    )
    elements.render_chart(
        two_views_figures.plot_shared_space(evaluation, view_names),
        "Test rows in the shared space, placed by each view",
    )
with right:
    elements.render_heading(
        "Do the views agree?",
        "Along each axis, the correlation between the two places of a row: 1 is perfect agreement. The bars are rows "
        "that the method never saw. Diamonds far above them mean *overfitting*. Unrelated views stay in the grey band "
        "19 times in 20.",
    )
    elements.render_chart(
        two_views_figures.plot_correlations(fit_result), "The correlation along each axis, on test and training rows"
    )
with st.container():
    elements.render_notes(results.format_notes(fit_result))


def advance_example_set(previous: Scenario) -> Scenario:
    return previous.with_option("views", "example_set_index", previous.views.example_set_index + 1)


with st.container(horizontal=True, vertical_alignment="bottom"):
    query_view = bindings.bind_option("views", "query_view_index").segmented_control(
        "Ask with",
        (0, 1),
        format_func=lambda index: elements.escape_markdown(view_names[index]),
        required=True,
        help="The view that the queries are given in. The answers come from the other.",
    )
    st.button("Other examples", on_click=state.get_session().update_scenario, args=(advance_example_set,))
left, right = st.columns([11, 9], gap="medium")
with left:
    elements.render_heading(
        "Search one view with the other",
        "Each line is a test row drawn at random, then the rows whose other view lies nearest to it in the shared "
        "space. Pictures are only for you: the search sees nothing but the two views.\n\n"
        f"*Mean average precision:* {results.TWO_VIEW_METRICS['map'].description}",
    )
    query_indices = np.unique(
        (options.example_set_index * two_views_figures.QUERY_COUNT + np.arange(two_views_figures.QUERY_COUNT))
        % evaluation.gallery_size
    )
    elements.render_chart(
        two_views_figures.plot_retrieval_examples(evaluation, query_indices, query_view, view_pair.load_images),
        "Queries and their best matches",
    )
    legend = "Indigo is right, orange is wrong, and a frame marks the query's own row."
    elements.render_caption(f"{legend} {results.format_retrieval_score(view_pair, fit_result, query_view)}")
if has_classes:
    with right:
        elements.render_heading(
            "Classify across views",
            "A test row takes the class of its nearest training rows, which are placed by the *other* view. SCM and "
            "SVM-2K use their own classifiers instead. Each line is a true class, in percent; the diagonal is right.",
        )
        elements.render_chart(
            two_views_figures.plot_confusion_matrix(evaluation.compute_confusion(query_view)),
            "Test rows by true and predicted class",
        )
        elements.render_caption(results.format_classification_score(view_pair, fit_result, query_view))

if fit_job.data_config and not method_spec.is_classifier:
    with st.container() if has_classes else right:
        elements.render_heading(
            "What the axes are made of",
            "How each view's columns correlate with the first axes, on test rows. Columns of the two views that "
            "follow the same axis go together.",
        )
        for view_index, column in enumerate(st.columns(2, gap="medium") if has_classes else [right, right]):
            with column:
                elements.render_chart(
                    two_views_figures.plot_loadings(evaluation.compute_loadings(view_index)),
                    f"The columns of view {view_index + 1} against the axes",
                )

elements.render_heading(
    "Which method is best?",
    "Each faint dot is one split; the mark is their mean, and the line one standard deviation. Beside them are "
    f"{CONFIDENCE:.0%} intervals for the difference on the same splits. It is clear when its line misses zero.\n"
    + "".join(f"\n- **{spec.name}** ({spec.citation}). {spec.summary}" for spec in MULTIVIEW.values()),
)
verdict_container = st.container()
score_key = options.score if has_classes else "map"
if controls.is_control_visible("contest"):
    left, right = st.columns(2, gap="medium")
    with left:
        bindings.bind_option("views", "score", score_key).selectbox(
            "Score",
            list(results.TWO_VIEW_METRICS) if has_classes else ["map"],
            format_func=lambda key: results.TWO_VIEW_METRICS[key].name,
            help="\n".join(
                f"- **{metric.name}.** {metric.description}" for metric in results.TWO_VIEW_METRICS.values()
            ),
        )
    splits_help = "Each is a fresh division into training and test rows, the same for all methods."
    with right:
        bindings.bind_option("views", "repeats").slider("Splits", *LIMITS["repeats"], help=splits_help)
plan = fit_job.build_comparison_plan(options.repeats)


def render_ranking(background_run: BackgroundRun) -> None:
    fit_results = dict(background_run.results)
    summaries = rank_methods(plan, fit_results, score_key)
    with verdict_container:
        waiting_text = f"The verdict comes once all {options.repeats} splits are in."
        elements.render_sentence(
            results.format_verdict(fit_job, summaries, score_key) if background_run.is_finished else waiting_text
        )
    if not summaries:
        return
    left, right = st.columns(2, gap="medium")
    with left:
        elements.render_chart(
            two_views_figures.plot_ranking(summaries, score_key, fit_result.chance_levels[score_key]),
            "Each method's score over the splits",
        )
    if background_run.is_finished:
        with right:
            differences = job_plans.compute_differences(summaries, method_spec.name, fit_job.train_fraction)
            gains = verdicts.compute_gains_over_subject(differences, results.TWO_VIEW_METRICS[score_key])
            chart = scores.plot_gains(gains, f"Gain over {method_spec.name}", score_key == "accuracy")
            elements.render_chart(chart, "Paired differences with their intervals")
        st.dataframe(
            results.build_table(view_pair, plan, fit_results),
            hide_index=True,
            alt="Each method's scores and hyperparameters",
        )
        elements.render_notes(
            note for name, jobs in plan.items() if name != method_spec.name for note in fit_results[jobs[0]].notes
        )


job_progress.run_jobs("two views", job_plans.interleave_splits(plan), render_ranking)
elements.render_caption(results.format_protocol(fit_job, fit_result))
