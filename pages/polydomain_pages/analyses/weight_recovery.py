"""Fit methods to simulated data, and measure how well they recover the true weights."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from polydomain.descriptors.encodings import SHARED
from polydomain.descriptors.row_groups import DOMAIN_SPECIFIC
from polydomain.evaluation.metrics import METRICS
from polydomain.evaluation.trial import Trial
from polydomain.methods import METHODS, Recipe
from polydomain_datasets.sandbox import LEVELS, Sandbox
from polydomain_pages.scenario.scenario import SANDBOX_METHODS
from polydomain_pages.text import phrases

DISTANCE_METRIC = replace(METRICS["rmse"], name="Distance from the true weights", has_target_units=False)
VARIANCE_COMPONENTS = (SHARED, *LEVELS, DOMAIN_SPECIFIC)
"""The additive components of a domain's true weights, named as the Learned method's row groups."""


@dataclass(frozen=True)
class WeightRecovery:
    """A sandbox's true weights, shape (M, D), and each method's estimate of them."""

    true_weights: pd.DataFrame
    fitted_weights: dict[str, pd.DataFrame]
    """Shape (M, D), by method key."""
    scales: np.ndarray
    """The true (row 0) and learned (row 1) scales of ``VARIANCE_COMPONENTS``. Each row has unit norm, or is zero."""

    @property
    def distances(self) -> dict[str, float]:
        """``sqrt(mean_m ||w_m - true_w_m||^2)`` over the domains m, by method name, in ascending order."""
        distances = {
            METHODS[key].name: math.sqrt(((weights - self.true_weights) ** 2).sum(axis=1).mean())
            for key, weights in self.fitted_weights.items()
        }
        return dict(sorted(distances.items(), key=lambda item: item[1]))

    @property
    def verdict(self) -> tuple[str, str]:
        """A headline that names the closest methods, and a sentence with the distances.

        A distance within 2% or 0.001 of the minimum is a tie.
        """
        distances = self.distances
        min_distance = min(distances.values())
        tied_methods = [
            name for name, distance in distances.items() if distance <= max(1.02 * min_distance, min_distance + 0.001)
        ]
        if len(tied_methods) == len(distances):
            return "All methods come equally close to the true weights.", ""
        runner_up = list(distances)[len(tied_methods)]
        verb = "come about equally close" if tied_methods[1:] else "comes closest"
        best_text = DISTANCE_METRIC.format_value(min_distance)
        runner_up_text = DISTANCE_METRIC.format_value(distances[runner_up])
        return (
            f"{phrases.join_with_and(tied_methods)} {verb} to the true weights.",
            f"The distance is {best_text}, against {runner_up_text} for {runner_up}, the next best.",
        )


def _normalise_scales(scales: list[float]) -> np.ndarray:
    return np.array(scales) / (math.hypot(*scales) or 1)


@lru_cache(maxsize=256)
def compute_weight_recovery(sandbox: Sandbox) -> WeightRecovery:
    """Fit each of ``SANDBOX_METHODS`` to all rows. The true weights are known, so no test rows are needed."""
    task, true_weights = sandbox.draw()
    train_mask = np.ones(len(task.y), dtype=bool)
    trial = Trial(task, train_mask, ~train_mask, sandbox.seed)
    fitted_weights = {}
    learned_scales: dict[str, float] = {}
    for key in SANDBOX_METHODS:
        model = trial.run(Recipe(key)).model.tensor_model
        assert model is not None
        coefficients = model.generate_unscaled_weights(model.descriptor(task.grid))[:, 0, :-1]
        fitted_weights[key] = pd.DataFrame(coefficients, true_weights.index, true_weights.columns)
        learned_scales |= model.settings.scales
    true_scales = [sandbox.shared, *[sandbox.factor / math.sqrt(len(LEVELS))] * len(LEVELS), sandbox.own]
    return WeightRecovery(
        true_weights,
        fitted_weights,
        np.array(
            [_normalise_scales(true_scales), _normalise_scales([learned_scales[name] for name in VARIANCE_COMPONENTS])]
        ),
    )
