"""Sentences about the effects of factors and features."""

import re
from collections.abc import Mapping

from polydomain.models.tensor import TensorModel
from polydomain_pages.text.intervals import explain_missing_interval, format_level

_FLAG_SENTENCES = {
    "nested in": "Each {name} belongs to one {other}, so their effects cannot be fully separated.",
    "contains": "Each {other} belongs to one {name}, so their effects cannot be fully separated.",
    "confounded with": "{pair} always change together, so the rows cannot say which of them has the effect.",
    "partly confounded with": "Some groups of {pair} occur only together, so their effects are partly mixed up.",
    "constant within each": "{name} never changes within one {other}, so its effect rests on the differences between "
    "them, which may have other causes.",
}
_FLAG_PATTERN = re.compile(rf"({'|'.join(_FLAG_SENTENCES)}) '(.*?)'(?:; |\Z)", re.DOTALL)


def format_origin(model_name: str) -> str:
    """Return which model the effects come from, and that they are not causal."""
    return f"These come from {model_name}, fitted to all rows. They are patterns in the rows, not causes."


def format_source(model: TensorModel, model_name: str, name_methods: bool = True) -> str:
    """Return where the effects of ``model`` come from, and what their intervals are or why there are none."""
    interval_text = explain_missing_interval(model, name_methods) or f"The lines are {format_level()} intervals."
    return f"{format_origin(model_name)} {interval_text}"


def format_flags(flags: Mapping[str, str]) -> list[str]:
    """Return a sentence for each relation in ``flags``, which maps a column to its flag in the table of effects."""
    sentences = (
        _FLAG_SENTENCES[relation].format(
            name=f"“{name}”", other=f"“{other}”", pair=" and ".join(sorted([f"“{name}”", f"“{other}”"]))
        )
        for name, flag in flags.items()
        for relation, other in _FLAG_PATTERN.findall(flag)
    )
    return list(dict.fromkeys(sentences))
