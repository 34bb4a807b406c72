"""Widgets that edit the scenario: the sidebar, and a method's hyperparameters."""

from dataclasses import replace
from typing import Any

import streamlit as st

from polydomain.families import FAMILIES
from polydomain.formatting import format_number
from polydomain.methods import METHODS, Method, Recipe
from polydomain.models.tensor import TensorModel
from polydomain.objective.factorisations import FACTORISATIONS, RANK_LABELS
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import bindings, elements
from polydomain_pages.page_table import PageSpec
from polydomain_pages.scenario.data_config import USER_DATA_KEY, DataConfig
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.text import model_descriptions, protocols

TRAIN_FRACTIONS = [0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
PENALTIES = [float(f"{digit}e{power}") for power in range(-6, 3) for digit in (1, 2, 5)]


def _format_dataset_name(key: str) -> str:
    dataset = CATALOGUE[key]
    if not dataset.available():
        return f"{dataset.title} ({'download' if dataset.distribution == 'download' else 'not installed'})"
    return dataset.title


def _bind_data_config(name: str, value: object) -> bindings.Binding:
    def update_field(scenario: Scenario, choice: Any) -> Scenario:
        return scenario.with_data_config(replace(scenario.data_config, **{name: choice}))

    return bindings.bind_scenario(name, value, update_field)


def is_control_visible(control: str) -> bool:
    """Whether the scenario shows ``control``, a key of ``HIDEABLE_CONTROLS``. A shared link can hide it."""
    return control not in state.get_scenario().hidden_controls


def _select_data(scenario: Scenario, key: str) -> Scenario:
    """Switch to the dataset ``key``. Switching to the upload restores the latest scenario on it."""
    if key == USER_DATA_KEY:
        return state.get_session().get_upload_scenario() or scenario
    return scenario.with_data_config(DataConfig.from_catalogue(key))


def _render_dataset_selector() -> None:
    data_config = state.get_scenario().data_config
    upload_scenario = state.get_session().get_upload_scenario()
    titles = {USER_DATA_KEY: upload_scenario.data_config.dataset.title} if upload_scenario else {}
    titles |= {key: _format_dataset_name(key) for key in CATALOGUE}
    bindings.bind_scenario("data", data_config.dataset_key, _select_data).selectbox(
        "Data", titles, format_func=titles.__getitem__
    )
    if len(data_config.dataset.targets) > 1:
        bindings.bind_scenario(
            "target",
            data_config.target,
            lambda scenario, target: scenario.with_data_config(scenario.data_config.with_target(target)),
        ).selectbox("Predict", list(data_config.dataset.targets))


def render_train_fraction_slider(zero_shot: bool = False) -> None:
    """Render the slider for the training fraction, or with ``zero_shot`` for that of the zero-shot pages."""
    field_name = "zero_shot_train_fraction" if zero_shot else "train_fraction"
    bindings.bind_field(field_name).select_slider(
        "Training share for zero-shot" if zero_shot else "Training share",
        sorted({*TRAIN_FRACTIONS, getattr(state.get_scenario(), field_name)}),
        format_func=lambda value: f"{100 * value:g}%",
        help="The share of each domain's rows to learn from; the rest are the test. Sharing matters most when it "
        "is small. Zero-shot needs the other domains to be well known, so those pages keep a share of their own.",
    )


def _render_split_controls(data_config: DataConfig, with_loss: bool) -> None:
    dataset = data_config.dataset
    if with_loss:
        _bind_data_config("loss", data_config.loss).selectbox(
            "Loss",
            dataset.targets[data_config.target].losses,
            format_func=lambda key: FAMILIES[key].name,
            help="What training minimises. Every method and baseline uses the same one.",
        )
    _bind_data_config("split", data_config.split).selectbox(
        "Split",
        dataset.splits,
        format_func=lambda split: protocols.format_split_label(data_config, split),
        help="Related rows on both sides of a split flatter every model. Split the way the model will be used.",
    )
    bindings.bind_field("seed").number_input("Seed", 0, 10**6, help="Decides which rows train.")


def render_sidebar(page: PageSpec) -> None:
    """Render the dataset, factor and split controls that apply to ``page``."""
    data_config = state.get_scenario().data_config
    dataset = data_config.dataset
    if is_control_visible("data"):
        _render_dataset_selector()
    elements.render_caption(f"{dataset.provenance}. {dataset.description}")
    if is_control_visible("factors"):
        _bind_data_config("factors", list(data_config.factors)).multiselect(
            "Factors",
            [*dataset.factors, *dataset.optional_factors],
            help="Each combination of the factors' levels is a *domain*, and gets a model of its own.",
        )
    if is_control_visible("share") and page.train_fraction_field:
        render_train_fraction_slider(zero_shot=page.train_fraction_field == "zero_shot_train_fraction")
    if is_control_visible("split"):
        with st.expander("Loss, split and seed"):
            _render_split_controls(data_config, with_loss=page.uses_loss)
    if data_config.numeric_factors and is_control_visible("factors"):
        _bind_data_config("smooth", data_config.smooth).toggle(
            "Numeric factors vary smoothly",
            help="Describe an angle or a month by a few smooth curves instead of one row of Z per value.",
        )
    if page.uses_curves and not dataset.image_shape and is_control_visible("model"):
        _bind_data_config("curves", data_config.curves).toggle(
            "Features may curve",
            help="A numeric feature gets a curve where the training rows support one, in every method. Off, all "
            "effects are straight lines, as in the paper.",
        )
    elements.render_caption(dataset.attribution)


def render_weight_structure_selector() -> None:
    """Render the selector of W's factorisation and penalty. A change keeps the current Z."""

    def get_structure(method: Method) -> tuple[object, ...]:
        return method.factorisation, method.penalties, method.learns_scales, "sharing" in method.hyperparameters

    keys_by_structure = {get_structure(method): key for key, method in METHODS.items()}

    def select_method(previous: Scenario, key: str) -> Scenario:
        return replace(previous, recipe=Recipe(key, previous.recipe.descriptor or previous.recipe.method_spec.encoding))

    binding = bindings.bind_scenario(
        "kind", keys_by_structure[get_structure(state.get_scenario().recipe.method_spec)], select_method
    )
    binding.selectbox(
        "W and its penalty",
        keys_by_structure.values(),
        format_func=lambda key: model_descriptions.format_weight_structure(METHODS[key]),
        help="The forms of the Methods table. Your Z stays.",
    )


def _render_auto_checkbox(hyperparameter: str, selected_value: object) -> None:
    """Render a checkbox that sets ``hyperparameter`` to "auto", or when cleared to ``selected_value``."""
    is_automatic = getattr(state.get_scenario().recipe, hyperparameter) == "auto"
    binding = bindings.bind_scenario(
        f"auto {hyperparameter}",
        is_automatic,
        lambda previous, is_checked: previous.with_recipe(**{hyperparameter: "auto" if is_checked else selected_value}),
    )
    binding.checkbox(f"Choose the {hyperparameter} for me", help="By cross-validation on the training rows.")


def _render_penalty_slider(model: TensorModel) -> None:
    penalty = model.settings.penalty
    bindings.bind_scenario(
        "penalty", penalty, lambda previous, value: previous.with_recipe(penalty=value)
    ).select_slider(
        "Penalty λ",
        sorted({*PENALTIES, penalty}),
        format_func=lambda value: format_number(value, 2),
        help="At the left the model follows its training rows closely. At the right all feature weights vanish.",
    )


def _render_sharing_slider(model: TensorModel) -> None:
    sharing = model.settings.sharing
    bindings.bind_scenario("sharing", sharing, lambda previous, value: previous.with_recipe(sharing=value)).slider(
        "Sharing",
        0.0,
        1.0,
        help="At 0 only the domains' own rows of Z count, which is SDL. At 1 only the shared row does: Aggregation.",
    )


def _render_rank_sliders(model: TensorModel) -> None:
    selected_ranks, rank_names = model.settings.ranks, FACTORISATIONS[model.method.factorisation].rank_axes
    requested_ranks = state.get_scenario().recipe.rank
    # One rank can cap another. A slider shows the fitted rank, and a capped one keeps its requested value for later.
    uncapped_ranks = selected_ranks
    if isinstance(requested_ranks, tuple):
        uncapped_ranks = tuple(map(min, requested_ranks, model.full_ranks, strict=False))
    for rank_index, (name, full_rank) in enumerate(zip(rank_names, model.full_ranks, strict=False)):

        def set_rank(previous: Scenario, value: int, index: int = rank_index) -> Scenario:
            ranks = (*uncapped_ranks[:index], value, *uncapped_ranks[index + 1 :])
            return previous.with_recipe(rank="full" if ranks == model.full_ranks else ranks)

        if full_rank > 1:
            bindings.bind_scenario(f"rank {name} of {full_rank}", selected_ranks[rank_index], set_rank).slider(
                f"Rank ${name}$",
                1,
                full_rank,
                help="At 1 everything is a multiple of one pattern. At the right end this rank restricts nothing.",
            )
        if (uncapped_rank := uncapped_ranks[rank_index]) > selected_ranks[rank_index]:
            elements.render_caption(
                f"The other ranks limit the {RANK_LABELS[name]} to {selected_ranks[rank_index]}. Raise them to reach "
                f"{uncapped_rank}."
            )


def render_hyperparameter_sliders(name: str, model: TensorModel) -> None:
    """Render the sliders of the hyperparameter ``name``, set to the values that ``model`` was fitted with."""
    renderers = {"penalty": _render_penalty_slider, "sharing": _render_sharing_slider, "rank": _render_rank_sliders}
    renderers[name](model)


def render_hyperparameter_controls(model: TensorModel) -> None:
    """Render an "auto" checkbox and sliders for each hyperparameter of the scenario's method."""
    for name in state.get_scenario().recipe.method_spec.hyperparameters:
        if name in model.method.hyperparameters and not (name == "penalty" and state.get_scenario().recipe.plain):
            _render_auto_checkbox(name, getattr(model.settings, "ranks" if name == "rank" else name))
            render_hyperparameter_sliders(name, model)
    if not model.method.penalties and not model.method.learns_scales and "sharing" not in model.method.hyperparameters:
        bindings.bind_scenario(
            "plain",
            state.get_scenario().recipe.plain,
            lambda previous, is_checked: previous.with_recipe(plain=is_checked),
        ).toggle(
            "The paper's plain recipe",
            help="A random start, Adam and no penalty, as in the paper. Compare its score with ours.",
        )
