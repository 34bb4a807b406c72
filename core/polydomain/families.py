"""One family per loss: the targets that it accepts, their scaling, and its link between scores and predictions.

The loss functions are in ``objective.losses``, keyed by family, because they need torch.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from polydomain.errors import InputError, require_choice

MAX_COUNT_RATIO = 10
"""A predicted count is capped at this multiple of the largest training count."""


class Link(Enum):
    """The function of the expected target that a score models."""

    IDENTITY = auto()
    LOG = auto()
    LOGIT = auto()


@dataclass(frozen=True)
class Family:
    """The properties of a loss that do not need torch. By default, numeric targets are standardised."""

    key: str
    """The value of ``loss`` in parameters, URLs and files."""
    name: str
    link: Link
    supports_regression: bool = False
    supports_classification: bool = False
    boosting_loss: str = "squared_error"
    """The ``loss`` of scikit-learn's ``HistGradientBoostingRegressor`` for a numeric target."""
    requires_counts: bool = False
    """Whether the target must be non-negative."""

    @property
    def has_probabilities(self) -> bool:
        """Whether class scores are log odds."""
        return self.link is Link.LOGIT

    def encode_classes(self, indicators: Any) -> Any:
        """Return the loss's targets for an array or tensor of class ``indicators``: 0 and 1, or -1 and 1."""
        return indicators if self.has_probabilities else 2 * indicators - 1

    def check_targets(self, targets: np.ndarray) -> None:
        """Raise ``InputError`` if a value of ``targets`` is outside the family's support."""
        if self.requires_counts and targets.min() < 0:
            raise InputError(f"The {self.key.capitalize()} loss needs counts, but the target holds {targets.min():g}.")

    def measure_targets(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Return the weighted centre and scale, and the maximum, of each column of ``targets``, shape (3, C)."""
        mean = np.average(targets, axis=0, weights=weights)
        variance = np.average(np.square(targets - mean), axis=0, weights=weights)
        return np.array([mean, np.sqrt(variance), targets.max(axis=0)])

    def invert_link(self, scores: np.ndarray, max_score: np.ndarray | float) -> np.ndarray:
        """Return the scaled target values that ``scores`` predict, given the bound from ``compute_max_score``."""
        return scores

    def compute_max_score(self, scale: np.ndarray, maximum: np.ndarray | None) -> np.ndarray | float:
        """Return the upper bound on scores for a target with this ``scale`` and training ``maximum``."""
        return np.inf

    def compute_score_scaling(self, centre: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the factor and offset that map a score to the link of the unscaled target."""
        return scale, centre


class _PoissonFamily(Family):
    """Counts are divided by their mean and not centred, so that a score of zero predicts the mean."""

    def measure_targets(self, targets: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        mean = np.average(targets, axis=0, weights=weights)
        return np.array([np.zeros_like(mean), mean, targets.max(axis=0)])

    def invert_link(self, scores: np.ndarray, max_score: np.ndarray | float) -> np.ndarray:
        return np.exp(scores.clip(max=max_score))

    def compute_max_score(self, scale: np.ndarray, maximum: np.ndarray | None) -> np.ndarray | float:
        # The log link makes a prediction exponential in the features, so one outlier would give 1e36 without a cap.
        if maximum is None:
            return 300
        divisor = np.where(scale > 0, scale, 1)
        scaled_maximum = (maximum / divisor).clip(min=1)
        return np.log(MAX_COUNT_RATIO * scaled_maximum)

    def compute_score_scaling(self, centre: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.ones_like(scale), np.log(scale.clip(min=1e-300))


LOG = Family("log", "Cross-entropy", Link.LOGIT, supports_classification=True)
HINGE = Family("hinge", "Hinge", Link.IDENTITY, supports_classification=True)
SQUARED = Family("squared", "Squared", Link.IDENTITY, supports_regression=True, supports_classification=True)
POISSON = _PoissonFamily(
    "poisson", "Poisson (counts)", Link.LOG, supports_regression=True, boosting_loss="poisson", requires_counts=True
)
FAMILIES = {family.key: family for family in (LOG, HINGE, SQUARED, POISSON)}


def get_loss_keys(classify: bool) -> tuple[str, ...]:
    """Return the keys of the families for classification or for regression, the default first."""
    return tuple(
        key
        for key, family in FAMILIES.items()
        if (family.supports_classification if classify else family.supports_regression)
    )


def get_family(loss: str, classify: bool) -> Family:
    """Return the family of ``loss``, or raise ``InputError`` if that kind of task has no such loss."""
    require_choice("loss", loss, get_loss_keys(classify))
    return FAMILIES[loss]
