"""Evaluate the recognition of held-out classes, with cached results."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
import pandas as pd

from polydomain.descriptors.matrix import Matrix
from polydomain.evaluation.trial import Trial
from polydomain.recognition import Recognition, all_pairs, recognise
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import Scenario


@dataclass(frozen=True)
class RecognitionProblem:
    """A train/test split and a class attribute matrix. It is hashable, so that it can be a cache key."""

    data_config: DataConfig
    train_fraction: float
    seed: int
    attributes: Matrix

    @classmethod
    def from_scenario(cls, scenario: Scenario) -> RecognitionProblem:
        """Use the scenario's class attributes, or those of the fallback dataset if its data has none."""
        return cls(
            scenario.data_config.recognition_config, scenario.zero_shot_train_fraction, scenario.seed, scenario.class_z
        )

    @property
    def trial(self) -> Trial:
        """The train/test split."""
        return Trial.split(self.data_config.task, self.train_fraction, self.seed)


@lru_cache(maxsize=32)
def compute_recognition(problem: RecognitionProblem, held_out: tuple[str, ...]) -> Recognition:
    """Train without the classes in ``held_out``, and classify their test rows from their attributes."""
    return recognise(problem.trial, problem.attributes, held_out)


@lru_cache(maxsize=64)
def compute_pair_table(problem: RecognitionProblem) -> pd.DataFrame:
    """Return the recognition accuracy for every pair of held-out classes."""
    return all_pairs(problem.trial, problem.attributes)


def get_held_out_classes(scenario: Scenario) -> tuple[str, ...]:
    """Return the selected classes, or by default the two whose unedited attributes have the largest L1 distance."""
    if scenario.unseen_classes is not None:
        return scenario.unseen_classes
    Z = scenario.data_config.attributes
    (first,), (second,) = max(combinations(Z.domains, 2), key=lambda pair: np.ptp(Z(pair), axis=1).sum())
    return first, second
