"""Format a fitted model's name, description and equation, and the structure of its weights."""

import numpy as np

from polydomain.descriptors.linear_algebra import find_shared_rows
from polydomain.errors import format_list
from polydomain.inspection import WeightStructure, find_latent_groups
from polydomain.methods import Recipe
from polydomain.models.tensor import TensorModel
from polydomain.objective.factorisations import FACTORISATIONS, RANK_LABELS
from polydomain.objective.penalties import PENALTIES
from polydomain_pages.text import model_descriptions, phrases


def _has_default_z(recipe: Recipe) -> bool:
    return recipe.descriptor in (None, recipe.method_spec.encoding)


def format_model_name(recipe: Recipe) -> str:
    """Return the method's name, followed by the ways in which ``recipe`` departs from that method."""
    changes = [*([] if _has_default_z(recipe) else ["your Z"]), *(["the plain recipe"] if recipe.plain else [])]
    return recipe.method_spec.name + (f" with {phrases.join_with_and(changes)}" if changes else "")


def format_description(recipe: Recipe) -> str:
    """Return the method's summary and citation, or else the parts of the method that ``recipe`` retains."""
    method = recipe.method_spec
    if _has_default_z(recipe) and not recipe.plain:
        return f"{method.summary} ({method.citation})"
    parts = [*(["Z"] if _has_default_z(recipe) else []), "form of W", *([] if recipe.plain else ["penalty"])]
    verb = "is" if len(parts) == 1 else "are"
    return f"Only the {phrases.join_with_and(parts)} {verb} {method.name}'s. ({method.citation})"


def format_equation(model: TensorModel, is_plain: bool) -> str:
    """Return the weight generator and the objective of ``model`` as LaTeX. ``is_plain`` is ``Recipe.plain``."""
    generator = FACTORISATIONS[model.method.factorisation].latex
    penalty = "" if is_plain else rf" + \lambda\,{_format_penalty(model)}"
    return rf"\begin{{gathered}} w = {generator} \\ \min\ \text{{loss}}{penalty} \end{{gathered}}"


def _format_penalty(model: TensorModel) -> str:
    method = model.method
    factorisation = FACTORISATIONS[method.factorisation]
    if method.penalties:
        terms = [
            PENALTIES[name].latex.replace("#", subscript)
            for name, subscript in zip(method.penalties, factorisation.factor_subscripts, strict=True)
        ]
        return terms[0] if len(terms) == 1 else rf"\big({' + '.join(terms)}\big)"
    if method.learns_scales:
        return r"\tfrac12\textstyle\sum_g \|W_g\|_F^2 / s_g^2"
    is_shared = find_shared_rows(model.descriptor(model.domains))
    if "sharing" in method.hyperparameters and is_shared.any() and not is_shared.all():
        return r"\tfrac12\big(\tfrac{\|W_\text{shared}\|_F^2}{s} + \tfrac{\|W_\text{other}\|_F^2}{1-s}\big)"
    return r"\tfrac12\|W\|_F^2"


def format_fitted_structure(model: TensorModel, weight_structure: WeightStructure, recipe: Recipe) -> str:
    """Describe the sparsity, rank or group scales that the regularisation of ``recipe`` produced in ``model``."""
    if recipe.plain:
        return model_descriptions.format_equivalent_method(model, is_plain=True)
    method = model.method
    ranks = model.settings.ranks
    if "l21" in method.penalties:
        feature_count = len(weight_structure.feature_norms)
        unused_indices = np.flatnonzero(weight_structure.feature_norms == 0)
        if unused_features := [model.features.names[index] for index in unused_indices]:
            return (
                f"{len(unused_features)} of {feature_count} features are switched off in every domain: "
                f"{format_list(unused_features, 4)}."
            )
        return f"At this penalty all {feature_count} features stay on. Raise it to see them switch off."
    if "trace" in method.penalties:
        rank = np.count_nonzero(weight_structure.singular_values)
        return f"W has rank {rank} of a possible {len(weight_structure.singular_values)}. A higher penalty lowers it."
    if "l1" in method.penalties:
        sparsity_text = f"{(model.components['Q'] == 0).mean():.0%} of Q is exactly zero."
        groups = [f"({format_list(group, 4)})" for group in find_latent_groups(model)]
        if model.tensor.shape[1] > 1 or not groups:
            return sparsity_text
        return f"{sparsity_text} By their main latent model, Z's rows group as {format_list(groups, 3)}."
    if method.learns_scales:
        return model_descriptions.format_group_scales(model)
    if not ranks:
        return (
            method.summary
            if _has_default_z(recipe)
            else model_descriptions.format_equivalent_method(model, is_plain=False)
        )
    rank_names = FACTORISATIONS[method.factorisation].rank_axes
    ranks_text = ", ".join(f"{RANK_LABELS[name]} {rank}" for name, rank in zip(rank_names, ranks, strict=True))
    mixing_text = (
        "" if model.mixing is None else " Z's rows were first mixed by a metric learned on the training folds."
    )
    if ranks == model.full_ranks:
        return f"At {ranks_text} the rank does not bind: W is unrestricted, and only Z shares.{mixing_text}"
    return (
        f"At {ranks_text} the rank binds; unrestricted would be {', '.join(map(str, model.full_ranks))}.{mixing_text}"
    )
