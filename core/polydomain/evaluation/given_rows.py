"""The error in held-out domains as a function of the number of their rows that the model is given."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from polydomain.domains import Domain, compute_indices_within_groups
from polydomain.evaluation.trial import Outcome, Trial
from polydomain.methods import Recipe
from polydomain.models.tensor import TensorModel
from polydomain.training.updating import add_model_rows

ROW_COUNTS = (0, 1, 2, 5, 10, 20, 50, 100)


@dataclass(frozen=True)
class GivenRowScores:
    """Scores on the held-out domains' test rows, for one draw of their rows."""

    shared: float
    """Of the model that has the other domains' rows too."""
    alone: float
    """Of SDL on the drawn rows alone; NaN if there are fewer than two rows per domain, or only one class."""


def list_row_counts(trial: Trial, held_out: Collection[Domain]) -> list[int]:
    """Return the ``ROW_COUNTS`` that every held-out domain with training rows can supply."""
    available_counts = np.unique_counts(trial.task.domains[0][trial.train_mask & trial.task.rows_in(held_out)]).counts
    return [count for count in ROW_COUNTS if count <= min(available_counts, default=0)]


def draw_given_rows(trial: Trial, held_out: Collection[Domain], row_count: int, draw: int) -> np.ndarray:
    """Return the mask of ``row_count`` random training rows of each held-out domain.

    For a fixed ``draw``, the mask of a larger ``row_count`` contains that of a smaller one.
    """
    generator = np.random.default_rng([trial.seed, draw])
    rows = generator.permutation(np.flatnonzero(trial.train_mask & trial.task.rows_in(held_out)))
    mask = np.zeros(len(trial.train_mask), dtype=bool)
    mask[rows[compute_indices_within_groups(trial.task.domains[0][rows]) < row_count]] = True
    return mask


def score_given_rows(zero_shot: Outcome, recipe: Recipe, given_mask: np.ndarray) -> GivenRowScores:
    """Score ``recipe`` with the rows in ``given_mask`` added to the training rows of its ``zero_shot`` outcome.

    A model with a posterior is updated, unless it is given a new class. Any other is fitted again.
    """
    trial, model = zero_shot.trial, zero_shot.model
    given = trial.task.subset(given_mask)

    def fit_and_score(train_mask: np.ndarray, fitted_recipe: Recipe) -> float:
        return (
            Trial(trial.task, train_mask, trial.test_mask, trial.seed, trial.metric_key).run(fitted_recipe).score.mean
        )

    has_new_class = given.classify and not np.isin(given.y, trial.training.task.y).all()
    if isinstance(model, TensorModel) and model.posterior and not has_new_class:
        shared = trial.evaluate_model(add_model_rows(model, given.frame, given.y)).score.mean
    else:
        shared = fit_and_score(trial.train_mask | given_mask, recipe)
    can_fit_alone = len(given.y) >= 2 * len(given.domains[1]) and (not given.classify or len(set(given.y)) > 1)
    return GivenRowScores(shared, fit_and_score(given_mask, Recipe("sdl")) if can_fit_alone else np.nan)


def find_sufficient_count(row_counts: Sequence[int], errors: Sequence[float], fraction: float = 0.9) -> int:
    """Return the smallest of ``row_counts`` that gives ``fraction`` of the largest fall from ``errors[0]``.

    It is 0 if that fall is under 2%.
    """
    falls = errors[0] - np.array(errors)
    return row_counts[int(np.argmax(falls >= fraction * falls.max()))] if falls.max() > 0.02 * errors[0] else 0
