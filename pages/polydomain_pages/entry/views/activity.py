"""The page that shows two levels of a factor side by side, in the data and in the model's weights (Fig. 7)."""

from dataclasses import replace

import numpy as np
import streamlit as st

from polydomain.inspection import compute_activity_map, compute_level_effects, compute_level_profiles
from polydomain_pages.analyses.curves import list_curved_features
from polydomain_pages.dashboard.panels import curves as curve_panels
from polydomain_pages.dashboard.panels import weights as weights_panels
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import bindings, elements
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.figures import features, matrices
from polydomain_pages.figures.curves import MAX_HIGHLIGHTED
from polydomain_pages.text import contrasts, protocols

scenario = state.get_scenario()
data_config, task = scenario.data_config, scenario.data_config.task
with st.spinner("Fitting…"):
    fit_job = FitJob.from_scenario(scenario)
    model = fit_job.train_model()
feature_layout = features.FeatureLayout.from_dataset(data_config.dataset, model.features)
levels = dict(zip(data_config.factors, task.levels, strict=True))


def get_default_contrast(factor: str) -> tuple[str, ...]:
    """Return ``factor`` with its first and its last level."""
    return factor, levels[factor][0], levels[factor][-1]


requested_contrast = scenario.contrast
is_valid_contrast = len(requested_contrast) == 3 and set(requested_contrast[1:]) <= set(
    levels.get(requested_contrast[0], ())
)
factor, level_a, level_b = (
    requested_contrast
    if is_valid_contrast
    else get_default_contrast(min(reversed(data_config.factors), key=lambda name: len(levels[name])))
)

headline_container = st.container()
with st.container(horizontal=True):
    bindings.bind_scenario(
        "contrast", factor, lambda previous, choice: replace(previous, contrast=get_default_contrast(choice))
    ).selectbox("Factor", data_config.factors)
    bindings.bind_scenario(
        "level a", level_a, lambda previous, choice: replace(previous, contrast=(factor, choice, level_b))
    ).selectbox("Level A", levels[factor])
    bindings.bind_scenario(
        "level b", level_b, lambda previous, choice: replace(previous, contrast=(factor, level_a, choice))
    ).selectbox("Level B", levels[factor])
    classes_by_name = {str(name): name for name in np.unique(task.y).tolist()} if task.classify else {}
    selected_class = None
    if classes_by_name:
        displayed_class = (
            scenario.mapped_class if scenario.mapped_class in classes_by_name else list(classes_by_name)[-1]
        )
        help_text = "The maps are of this class's rows and weights."
        selected_class = classes_by_name[
            bindings.bind_field("mapped_class", displayed_class).selectbox(
                "Class", list(classes_by_name), help=help_text
            )
        ]

factor_index = data_config.factors.index(factor)
level_masks = [
    task.rows_in({domain for domain in task.domains[1] if domain[factor_index] == level})
    for level in (level_a, level_b)
]
class_mask = task.y == selected_class if classes_by_name else np.ones(len(task.y), dtype=bool)
feature_means = np.array(
    [compute_activity_map(task, model.features, level_mask & class_mask) for level_mask in level_masks]
)
weights = np.array([compute_level_effects(model, factor_index, level, selected_class) for level in (level_a, level_b)])
feature_means, weights = map(feature_layout.remove_splines, (feature_means, weights))
unit = weights_panels.format_effect_unit(data_config)
if feature_layout.profile_levels:
    curves = compute_level_profiles(
        task,
        feature_layout.profile_column,
        feature_layout.profile_levels,
        level_masks,
        class_mask if classes_by_name else task.y,
    )

with headline_container:
    if level_a == level_b:
        elements.render_headline("Choose two different levels to see how they differ.")
    elif np.isnan(feature_means).any():
        elements.render_headline(
            f"{level_a if np.isnan(feature_means[0]).any() else level_b} has no rows of this class."
        )
    elif feature_layout.profile_levels:
        elements.render_headline(
            *contrasts.format_profile_contrast(
                curves,
                (level_a, level_b),
                feature_layout.profile_column,
                feature_layout.profile_levels,
                data_config.unit,
                selected_class,
            )
        )
    else:
        elements.render_headline(
            *contrasts.format_feature_contrast(
                feature_means, weights, (level_a, level_b), None if feature_layout.image_shape else feature_layout.names
            )
        )

elements.render_heading("In the data", "Averages over all rows of each level. No model is involved.")
if feature_layout.image_shape:
    pixels = feature_layout.to_images(
        model.features.mean
        + feature_means / np.where(model.features.inverse_scale > 0, model.features.inverse_scale, np.inf)
    )
    elements.render_chart(
        matrices.plot_image_contrast(pixels, (level_a, level_b), "", signed=False),
        "The mean image of each level, and their difference",
    )
elif feature_layout.profile_levels:
    elements.render_chart(
        features.plot_profile_contrast(
            curves,
            (level_a, level_b),
            feature_layout.profile_levels,
            feature_layout.profile_column,
            data_config.unit or f"share with “{selected_class}”",
        ),
        "The profile of each level, and their difference",
    )
else:
    elements.render_chart(
        features.plot_bar_contrast(feature_layout, feature_means, (level_a, level_b), "mean, in standard deviations"),
        "The mean features of each level, and their difference",
    )

elements.render_heading(
    "In the model", "The weights that your model from Explore generates, averaged over the domains with each level."
)
if feature_layout.image_shape:
    elements.render_chart(
        matrices.plot_image_contrast(feature_layout.to_images(weights), (level_a, level_b), unit, signed=True),
        "The weights of each level, and their difference",
    )
elif feature_layout.profile_levels:
    elements.render_chart(
        features.plot_profile_contrast(
            weights[:, feature_layout.profile_mask],
            (level_a, level_b),
            feature_layout.profile_levels,
            feature_layout.profile_column,
            unit,
        ),
        "The weights along the profile, and their difference",
    )
    elements.render_heading(
        "The other features in the data", "Their means, measured from the mean of the training rows."
    )
    elements.render_chart(
        features.plot_bar_contrast(feature_layout, feature_means, (level_a, level_b), "mean, in standard deviations"),
        "The other features in the data",
    )
    elements.render_heading(
        "The other features in the model", "Per standard deviation of a number; from off to on for a level."
    )
if not feature_layout.image_shape:
    elements.render_chart(
        features.plot_bar_contrast(feature_layout, weights, (level_a, level_b), unit),
        "The weights of the named features, and their difference",
    )
    if (named_feature_count := (~feature_layout.profile_mask).sum()) > features.MAX_BARS:
        elements.render_caption(
            f"Each chart shows the {features.MAX_BARS} of {named_feature_count} features that differ most."
        )
    if feature_layout.trend_note:
        elements.render_caption(feature_layout.trend_note)
domains_by_level = [
    [domain for domain in model.domains if domain[factor_index] == level] for level in (level_a, level_b)
]
contrasted_domains = [domain for domains in domains_by_level for domain in domains[: MAX_HIGHLIGHTED // 2]]
curve_panels.render_domain_curves(data_config, model, list_curved_features(model), contrasted_domains)
elements.render_caption(
    f"{data_config.dataset.provenance}. {protocols.format_fit_protocol(scenario, fit_job.compute_outcome().trial)}"
)
