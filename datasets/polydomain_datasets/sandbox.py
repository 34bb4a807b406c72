"""Simulated regression with known weights: a shared term, a term per factor level and a domain-specific term."""

import math
from dataclasses import dataclass
from itertools import product
from numbers import Integral

import numpy as np
import pandas as pd

from polydomain.domains import label
from polydomain.errors import InputError
from polydomain.tasks import Task

LEVELS = {"site": ("A", "B", "C"), "period": ("1", "2", "3", "4")}
FEATURES = [f"x{number}" for number in range(1, 13)]


@dataclass(frozen=True)
class Sandbox:
    """The parameters of the simulation.

    ``shared``, ``factor``, ``own`` (domain-specific) and ``noise`` are the standard deviations that the respective
    terms contribute to the target, in expectation.
    """

    shared: float = 1.0
    factor: float = 0.7
    own: float = 0.2
    noise: float = 1.0
    rows: int = 40
    """Rows per domain."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("shared", "factor", "own", "noise"):
            if not 0 <= getattr(self, name) < math.inf:
                raise InputError(f"{name} must be a finite number of at least 0, got {getattr(self, name)!r}.")
        for name, minimum in (("rows", 2), ("seed", 0)):
            if not (isinstance(getattr(self, name), Integral) and getattr(self, name) >= minimum):
                raise InputError(f"{name} must be an integer of at least {minimum}, got {getattr(self, name)!r}.")

    def draw(self) -> tuple[Task, pd.DataFrame]:
        """Sample the task. Return it and the true weights, shape (M, D), in the task's domain order.

        The true intercepts are zero. The random numbers depend only on ``seed``, so changing a standard deviation
        rescales its term and leaves the others unchanged.
        """
        generator = np.random.default_rng(self.seed)
        domains = list(product(*LEVELS.values()))
        site_count, period_count = map(len, LEVELS.values())
        shared, by_site, by_period, by_domain = (
            generator.normal(0, len(FEATURES) ** -0.5, (*shape, len(FEATURES)))
            for shape in ((1, 1), (site_count, 1), (1, period_count), (site_count, period_count))
        )
        weight_grid = self.shared * shared + self.factor * (by_site + by_period) / math.sqrt(2) + self.own * by_domain
        weights = weight_grid.reshape(len(domains), -1)
        samples = generator.standard_normal((self.rows, len(domains), len(FEATURES) + 1))
        X = samples[..., :-1]
        noise = samples[..., -1]
        frame = pd.DataFrame(X.reshape(-1, len(FEATURES)), columns=FEATURES)
        frame[list(LEVELS)] = domains * self.rows
        y = (X * weights).sum(axis=-1) + self.noise * noise
        task = Task(frame, y.ravel(), tuple(LEVELS), classify=False, loss="squared")
        return task, pd.DataFrame(weights, index=list(map(label, domains)), columns=FEATURES)
