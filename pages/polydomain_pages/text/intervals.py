"""Sentences about a model's intervals, or about why it has none."""

from polydomain.families import HINGE
from polydomain.methods import MULTI_DOMAIN_METHODS
from polydomain.models.base import FittedModel
from polydomain.models.posterior import MAX_WIDTH
from polydomain.preprocessing.targets import ClassTargetEncoder
from polydomain_pages.text.phrases import join_with_and

LEVEL = 0.9
"""The probability of the intervals and bands on the pages and in the report."""


def format_level(level: float = LEVEL) -> str:
    """Format ``level`` as a percentage, without rounding 0.995 to 100%."""
    return f"{100 * level:g}%"


def find_missing_posterior_reason(model: FittedModel, name_methods: bool = True) -> str:
    """Return a clause on why ``model`` has no posterior; an empty string if it has one.

    With ``name_methods=False`` it has no technical names, for the report.
    """
    generator = model.tensor_model
    if generator and generator.posterior:
        return ""
    if len(model.features.mean) < MAX_WIDTH:
        if generator is None or not generator.method.learns_scales or generator.layers:
            names = [method.name for method in MULTI_DOMAIN_METHODS.values() if method.learns_scales]
            alternatives = f"only {join_with_and(names)} estimate their own uncertainty"
            return alternatives if name_methods else "this approach does not estimate its own uncertainty"
        if model.features.value_range is None:
            return "an earlier release saved the model; fit it again"
        if model.target.family is HINGE:
            return "the hinge loss has no likelihood"
    return "the table has too many features or levels to estimate the uncertainty"


def explain_missing_interval(model: FittedModel, name_methods: bool = True) -> str:
    """Return a sentence on why ``model`` gives no intervals; an empty string if it gives them."""
    target = model.target
    if isinstance(target, ClassTargetEncoder) and len(target.names) > 2:
        reason = "the target has more than two classes"
    elif isinstance(target, ClassTargetEncoder) and not target.family.has_probabilities:
        reason = f"the {target.family.key} loss gives no probabilities"
    else:
        reason = find_missing_posterior_reason(model, name_methods)
    return reason and f"There is no interval, because {reason}."


def select_level(model: FittedModel) -> float | None:
    """Return ``LEVEL`` if ``model`` gives intervals, else None."""
    return None if explain_missing_interval(model) else LEVEL
