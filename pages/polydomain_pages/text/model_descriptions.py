"""Sentences on a model's structure, its hyperparameters and an edit of it."""

from collections.abc import Mapping

import numpy as np

from polydomain.descriptors.matrix import Matrix
from polydomain.domains import label
from polydomain.errors import format_list
from polydomain.evaluation.metrics import Metric
from polydomain.formatting import format_number
from polydomain.inspection import find_equivalent_method
from polydomain.methods import Method
from polydomain.models.tensor import TensorModel
from polydomain.objective.factorisations import FACTORISATIONS
from polydomain.objective.penalties import PENALTIES
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.text.phrases import join_with_and


def format_group_scales(model: TensorModel, subject: str = "The weights") -> str:
    """Describe the fraction of the learned prior variance in each group of Z's rows. Below 5% is minor."""
    names = {"shared": "what all domains share", "own": "each domain's own part"}
    variances = {names.get(group, group): scale**2 for group, scale in model.settings.scales.items()}
    total = sum(variances.values()) or 1
    ranked = sorted(variances, key=variances.__getitem__, reverse=True)
    major_groups = [f"{name} ({variances[name] / total:.0%})" for name in ranked if variances[name] >= 0.05 * total]
    minor_groups = [name for name in ranked if variances[name] < 0.05 * total]
    minor_text = f" Barely used: {format_list(minor_groups, 4)}." if minor_groups else ""
    return (
        f"{subject} are made of {join_with_and(major_groups)}.{minor_text}"
        if major_groups
        else "No part of Z got any weight."
    )


def format_hyperparameters(hyperparameters: Mapping[str, object]) -> str:
    """Format ``hyperparameters`` as a comma-separated list of names and values."""

    def format_value(value: object) -> str:
        if isinstance(value, dict):
            return f"({', '.join(f'{name} {format_number(item, 2)}' for name, item in value.items())})"
        if isinstance(value, tuple):
            return " × ".join(map(str, value))
        return format_number(value, 2) if isinstance(value, float) else str(value)

    return ", ".join(f"{name} {format_value(value)}" for name, value in hyperparameters.items())


def _format_z_edit(old: Matrix, new: Matrix) -> str:
    if len(new.rows) == len(old.rows):
        changed_cells = np.argwhere(old.values != new.values)
        if len(changed_cells) == 1:
            row, column = changed_cells[0]
            value = new.values[row, column]
            cell_name = f"“{new.rows[row]}” for {label(new.domains[column])}"
            if {value, old.values[row, column]} == {0, 1}:
                return f"You switched {'on' if value else 'off'} {cell_name}"
            return f"You set {cell_name} to {format_number(value, 6)}"
        if len(changed_cells):
            return f"You changed {len(changed_cells):,} cells of Z"
        renamed = [
            f"“{old_name}” to “{new_name}”"
            for old_name, new_name in zip(old.rows, new.rows, strict=True)
            if old_name != new_name
        ]
        return f"You renamed {format_list(renamed, 2)}" if renamed else "You rewrote Z"
    verb, longer, shorter = ("added", new, old) if len(new.rows) > len(old.rows) else ("removed", old, new)
    if set(shorter.rows) < set(longer.rows):
        return f"You {verb} {format_list([f'“{row}”' for row in longer.rows if row not in shorter.rows], 2)}"
    return "You replaced Z"


def format_edit(before: Scenario, after: Scenario, old_score: float, new_score: float, metric: Metric) -> str:
    """Describe the change to the model from ``before`` to ``after``, and its effect on the score."""
    recipe = after.recipe
    if before.z == after.z:
        changed_names = [
            field_name
            for field_name in recipe.method_spec.hyperparameters
            if getattr(recipe, field_name) != getattr(before.recipe, field_name)
        ]
        is_same_method = recipe.method == before.recipe.method
        action = f"You changed the {join_with_and(changed_names) if changed_names and is_same_method else 'model'}"
    elif isinstance(recipe.descriptor, Matrix):
        action = _format_z_edit(before.z, after.z)
    else:
        action = f"You loaded the {format_encoding_name(recipe.descriptor or recipe.method_spec.encoding).lower()} Z"
    metric_name = metric.name.replace("Error", "error")
    old_text = metric.format_value(old_score)
    new_text = metric.format_value(new_score)
    effect = (
        f"stayed at {new_text}"
        if old_text == new_text
        else f"{'fell' if new_score < old_score else 'rose'} from {old_text} to {new_text}"
    )
    return f"{action}, and the {metric_name} {effect}."


def format_encoding_name(encoding: str) -> str:
    """Return the display name of a descriptor encoding."""
    return encoding.replace("+", " + ").capitalize()


def format_weight_structure(method: Method) -> str:
    """Name the factorisation and the penalties that ``method`` applies to W."""
    if "sharing" in method.hyperparameters:
        return "ridge, shared and own parts apart"
    if method.learns_scales:
        return "ridge, a learned scale per group"
    names = " + ".join(PENALTIES[name].name for name in method.penalties) or "ridge"
    return names if method.factorisation == "dense" else f"{FACTORISATIONS[method.factorisation].name}, {names}"


def format_equivalent_method(model: TensorModel, is_plain: bool) -> str:
    """Name the method that ``model`` is equivalent to, or state that there is none.

    ``is_plain`` is ``Recipe.plain``. Every named method has a penalty, so such a model is equivalent to none.
    """
    if is_plain:
        return "The paper's plain recipe trains it from a random start, with no penalty."
    method = find_equivalent_method(model)
    return f"This is {method.name}. {method.summary}" if method else "No named method has this Z."
