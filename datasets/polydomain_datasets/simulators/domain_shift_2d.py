"""A simulated source and target domain in 2D, with one parameter for each kind of shift in the survey."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from polydomain.errors import InputError
from polydomain.tasks import Task

ROWS_PER_DOMAIN = 300
PARAMETER_RANGES = {"imbalance": (0.0, 0.9), "covariate": (0.0, 2.0), "rotation": (0.0, 90.0)}


@dataclass(frozen=True)
class ToyShift:
    """The parameters of the shift. If all three are zero, both domains have the same distribution."""

    imbalance: float = 0.0
    """The probability of dropping a target row of class A, which changes only P(y)."""
    covariate: float = 0.0
    """The target's offset along the curved class boundary, which changes only P(x)."""
    rotation: float = 0.0
    """The angle in degrees by which the labelled target points are rotated."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (low, high) in PARAMETER_RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} must be in [{low:g}, {high:g}], got {getattr(self, name)!r}.")

    def sample_task(self) -> Task:
        """Return a task with the columns "x1", "x2" and "domain".

        The random numbers depend only on ``seed``, so changing a parameter transforms the same sample.
        """
        generator = np.random.default_rng(self.seed)
        source, source_y = _sample_domain(generator, ROWS_PER_DOMAIN, 0, 0)
        target, target_y = _sample_domain(generator, ROWS_PER_DOMAIN, self.covariate, self.imbalance)
        cos = np.cos(np.radians(self.rotation))
        sin = np.sin(np.radians(self.rotation))
        frame = pd.DataFrame(np.vstack([source, target @ np.array([[cos, sin], [-sin, cos]])]), columns=["x1", "x2"])
        frame["domain"] = np.repeat(["source", "target"], ROWS_PER_DOMAIN)
        return Task(frame, np.concatenate([source_y, target_y]), ("domain",), True, "log", common_scale=True)


def _sample_domain(
    generator: np.random.Generator, row_count: int, x2_mean: float, drop_probability: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return points, shape (row_count, 2), and their labels. ``drop_probability`` applies to class A.

    The class boundary is a parabola, because covariate shift matters only to a misspecified model (section 3.2).
    """
    candidate_count = 20 * row_count
    x2 = generator.normal(x2_mean, 0.8 / (1 + x2_mean / 2), candidate_count)
    is_b = generator.random(candidate_count) < 0.5
    x1 = generator.normal(np.where(is_b, 1.1, -1.1), 0.8) + 0.45 * x2**2 - 0.3
    kept_indices = np.flatnonzero(is_b | (generator.random(candidate_count) >= drop_probability))[:row_count]
    return np.column_stack([x1, x2])[kept_indices], np.where(is_b, "B", "A")[kept_indices].astype(object)
