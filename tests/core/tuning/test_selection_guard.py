"""The search must not follow a gain that only a few validation terms have."""

import numpy as np
import pytest

from polydomain.methods import Recipe
from polydomain.objective.factorisations import FACTORISATIONS
from polydomain.tuning.search import select_hyperparameters


class StubSolver:
    """Of 20 validation terms, ``gaining_count`` fall as the candidate gets more extreme; the others rise a little."""

    factorisation, shape = FACTORISATIONS["matrix"], (4, 1, 4)

    def __init__(self, sharing, gaining_count):
        self.sharing = sharing or 0.5
        self.slopes = np.where(np.arange(20) < gaining_count, -0.04, 0.0002)

    def estimate_initial_penalty(self, ranks):
        return 1.0

    def is_rank_constrained(self, ranks):
        return False

    def tune_intercept_ridges(self, penalty, ranks):
        return False

    def minimise_objective(self, penalty, ranks):
        return -np.log10(penalty) + 10 * (self.sharing - 0.5) + sum(4 - rank for rank in ranks)

    def compute_validation_terms(self, extremeness):
        return 1 + self.slopes * extremeness


@pytest.mark.parametrize(
    ("recipe", "name", "moderate", "extreme"),
    [
        (Recipe("sdl"), "penalty", 0.1**0.5, 1e-8),
        (Recipe("rmtl", penalty=1.0), "sharing", 0.5, 1.0),
        (Recipe("multi-domain-1", penalty=1.0), "ranks", (4,), (1,)),
    ],
)
def test_extreme_candidate_needs_a_gain_in_more_than_a_few_terms(recipe, name, moderate, extreme):
    for gaining_count, expected in ((2, moderate), (8, extreme)):
        best, _ = select_hyperparameters(recipe, lambda sharing, count=gaining_count: StubSolver(sharing, count))
        assert getattr(best, name) == pytest.approx(expected, rel=1e-6, abs=0)
