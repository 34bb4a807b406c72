"""Simulated binary classification in 2D, with six domains whose true decision boundaries are known."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from polydomain.domains import Domain

JITTER_STD = 0.06
"""The standard deviation of the noise added to a point after it is labelled. Coordinates span [-1, 1]."""


@dataclass(frozen=True)
class BoundaryProblem:
    """A problem with two factors, of two and three levels."""

    name: str
    description: str
    levels: dict[str, tuple[str, ...]]
    score_function: Callable[[np.ndarray, np.ndarray, int, int], np.ndarray]
    """Maps (x, y, first factor as -1 or 1, second factor as -1, 0 or 1) to the true decision score."""

    @property
    def domains(self) -> list[Domain]:
        """Every combination of levels, with the second factor varying fastest."""
        return list(product(*self.levels.values()))

    def compute_true_scores(self, points: np.ndarray) -> np.ndarray:
        """Return the true scores, shape (M, N), of ``points`` of shape (N, 2) or (M, N, 2)."""
        points_by_domain = np.broadcast_to(points, (len(self.domains), *points.shape[-2:]))
        level_codes = product((1, -1), (-1, 0, 1))
        return np.array(
            [
                self.score_function(xy[:, 0], xy[:, 1], *codes)
                for xy, codes in zip(points_by_domain, level_codes, strict=True)
            ]
        )

    def sample_points(self, row_count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return points, shape (M, row_count, 2), and their balanced boolean labels, shape (M, row_count)."""
        generator = np.random.default_rng(seed)
        candidates = generator.uniform(-0.92, 0.92, (len(self.domains), 20 * row_count + 200, 2))
        labels = np.arange(row_count) % 2 == 1
        points = np.empty((len(candidates), row_count, 2))
        for domain_points, domain_candidates, is_positive in zip(
            points, candidates, self.compute_true_scores(candidates) > 0, strict=True
        ):
            domain_points[labels] = domain_candidates[is_positive][: labels.sum()]
            domain_points[~labels] = domain_candidates[~is_positive][: (~labels).sum()]
        return points + generator.normal(0, JITTER_STD, points.shape), np.tile(labels, (len(candidates), 1))


_LINE_LEVELS = {"height": ("high", "low"), "slope": ("falling", "flat", "rising")}

BOUNDARY_PROBLEMS = {
    "lines": BoundaryProblem(
        "Lines",
        "One factor lifts the boundary and the other tilts it.",
        _LINE_LEVELS,
        lambda x, y, height, slope: y - 0.4 * height - 0.9 * slope * x,
    ),
    "discs": BoundaryProblem(
        "Discs",
        "One factor moves a disc up and the other moves it across. No straight line can follow it.",
        {"height": ("high", "low"), "side": ("left", "middle", "right")},
        lambda x, y, height, side: 0.3 - (y - 0.3 * height) ** 2 - (x - 0.35 * side) ** 2,
    ),
    "twist": BoundaryProblem(
        "Twist",
        "The factors interact: the same setting tilts the high boundary one way and the low one the other.",
        {"height": ("high", "low"), "setting": ("A", "B", "C")},
        lambda x, y, height, setting: y - 0.2 * height - 1.2 * height * setting * x,
    ),
}
