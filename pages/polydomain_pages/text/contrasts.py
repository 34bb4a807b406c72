"""Sentences on how two levels of a factor differ, for the activity maps."""

from collections.abc import Sequence

import numpy as np

from polydomain.formatting import format_number


def format_profile_contrast(
    curves: np.ndarray, names: tuple[str, str], axis: str, levels: Sequence[str], unit: str, class_name: object
) -> tuple[str, str]:
    """Describe the level at which each of two curves most exceeds the other, the larger difference first.

    ``curves`` has shape (2, len(levels)). If ``unit`` is empty, its values are frequencies of ``class_name``.
    """
    differences = np.nan_to_num(curves[0] - curves[1])

    def format_largest_difference(curve_index: int) -> str:
        index = int(differences.argmax() if curve_index == 0 else differences.argmin())
        high, low = curves[curve_index, index], curves[1 - curve_index, index]
        if not high > low:
            return f"“{names[curve_index]}” is never the higher one."
        amounts = (
            f"{format_number(high)} {unit} against {format_number(low)}"
            if unit
            else f"{high:.0%} “{class_name}” against {low:.0%}"
        )
        return f"At {axis} {levels[index]}, “{names[curve_index]}” has {amounts} for “{names[1 - curve_index]}”."

    first_index = int(-differences.min() > differences.max())
    return format_largest_difference(first_index), format_largest_difference(1 - first_index)


def format_feature_contrast(
    data: np.ndarray, weights: np.ndarray, names: tuple[str, str], features: Sequence[str] | None
) -> tuple[str, str]:
    """Return a headline and a detail text on how two levels differ in their features and in their weights.

    ``data`` and ``weights`` have one row per level. ``features`` is ``None`` for pixels, whose names are not useful.
    """
    pair = f"“{names[0]}” and “{names[1]}”"
    norms = np.linalg.norm(weights, axis=1)
    if np.isnan(norms).any() or not norms.all():
        weights_text = f"The model has no trained weights for one of {pair}."
    elif np.allclose(weights[0], weights[1]):
        weights_text = f"The model gives {pair} the same weights."
    else:
        weights_text = (
            f"The model's weights for {pair} have a similarity of {weights[0] @ weights[1] / norms.prod():.2f}."
        )
    if features is None:
        return (
            weights_text,
            "1 would be the same pattern, and 0 unrelated ones. The difference maps show where they part.",
        )
    return f"{pair} differ most in {features[int(np.abs(data[0] - data[1]).argmax())]}.", weights_text
