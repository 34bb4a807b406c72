"""Choose the penalty, the ranks and RMTL's sharing by cross-validation on the training rows.

A small penalty, an extreme sharing and a reduced rank can each fail badly on new rows. They are therefore selected
only if their gain does not rest on a few folds or domains.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from polydomain.errors import InputError
from polydomain.methods import Recipe
from polydomain.models.hyperparameters import Hyperparameters
from polydomain.objective.factorisations import Ranks
from polydomain.solvers.factorised import Solver

SHARING_GRID = (0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99, 1.0)
_PENALTY_RATIO = math.sqrt(10)
_IMPROVEMENT_RATIO = 1 - 2e-4
"""A candidate replaces the current best only if its validation loss is below this fraction of the best loss."""
_MIN_STANDARD_ERRORS = 1.5
"""A gain that fewer than half of the validation terms share must be this many standard errors."""


def get_auto_hyperparameters(recipe: Recipe) -> list[str]:
    """Return the names of the method's hyperparameters that ``recipe`` sets to "auto"."""
    return [name for name in recipe.method_spec.hyperparameters if getattr(recipe, name) == "auto"]


def get_initial_hyperparameters(recipe: Recipe, get_solver: Callable[[float | None], Solver]) -> Hyperparameters:
    """Return the hyperparameters of ``recipe``, with the search's initial values for those set to "auto"."""
    sharing = None
    if "sharing" in recipe.method_spec.hyperparameters:
        sharing = 0.5 if recipe.sharing == "auto" else float(recipe.sharing)
    solver = get_solver(sharing)
    ranks = _get_initial_ranks(recipe, solver)
    penalty = solver.estimate_initial_penalty(ranks) if recipe.penalty == "auto" else float(recipe.penalty)
    return Hyperparameters(penalty, ranks, sharing)


def select_hyperparameters(
    recipe: Recipe, get_solver: Callable[[float | None], Solver], tuned_penalty: float | None = None
) -> tuple[Hyperparameters, tuple[Hyperparameters, ...]]:
    """Tune the penalty, then the sharing, then the ranks; return the best candidate and the search history.

    ``get_solver(sharing)`` returns the solver on the folds. ``tuned_penalty`` is the best penalty at full ranks,
    if that is already known.
    """
    auto_names = get_auto_hyperparameters(recipe)
    scorer = _Scorer(get_solver)
    score_candidate = scorer.score_candidate

    def tune_candidate(candidate: Hyperparameters) -> Hyperparameters:
        return _tune_penalty(candidate, scorer) if "penalty" in auto_names else candidate

    best = get_initial_hyperparameters(recipe, get_solver)
    if tuned_penalty is not None:
        best = replace(best, penalty=tuned_penalty)
    if tuned_penalty is None or get_solver(best.sharing).is_rank_constrained(best.ranks):
        best = tune_candidate(best)
    best = scorer.tune_intercept_ridges(best)
    if "sharing" in auto_names:
        start, start_index = best, SHARING_GRID.index(0.5)

        @cache
        def tune_sharing(index: int) -> Hyperparameters:
            candidate = replace(start, sharing=SHARING_GRID[index])
            return start if index == start_index else scorer.tune_intercept_ridges(tune_candidate(candidate))

        best_index = _find_local_minimum(tune_sharing, start_index, range(len(SHARING_GRID)))
        best = tune_sharing(scorer.find_supported_index(tune_sharing, best_index, start_index))
    if "rank" in auto_names:
        solver = get_solver(best.sharing)
        if recipe.rank_grid:
            grid = _score_grid(recipe, best, solver, score_candidate)
            scorer.history[:] = [*(candidate for candidate in scorer.history if candidate not in grid), *grid]
            rank_candidate = min(grid, key=lambda point: point.score)
        else:
            rank_candidate = _tune_ranks(best, solver, score_candidate)
            if not (recipe.plain or scorer.is_gain_supported(rank_candidate, best)):
                rank_candidate = best
        if rank_candidate != best:
            best = score_candidate(tune_candidate(replace(rank_candidate, grid_point=())))
        best = replace(best, grid_point=rank_candidate.grid_point)
    return best, tuple(scorer.history)


class _Scorer:
    """Scores each candidate once on the folds, and compares candidates term by term."""

    def __init__(self, get_solver: Callable[[float | None], Solver]) -> None:
        self.get_solver = get_solver
        self.history: list[Hyperparameters] = []
        self._terms: dict[Hyperparameters, np.ndarray] = {}

    def score_candidate(self, candidate: Hyperparameters) -> Hyperparameters:
        """Return ``candidate`` with its validation risk as ``score``, or infinity if that is not finite."""
        is_new = candidate not in self._terms
        if is_new:
            solver = self.get_solver(candidate.sharing)
            solution = solver.minimise_objective(candidate.penalty, candidate.ranks)
            self._terms[candidate] = solver.compute_validation_terms(solution)
        score = float(self._terms[candidate].sum())
        candidate = replace(candidate, score=score if math.isfinite(score) else math.inf)
        if is_new:
            self.history.append(candidate)
        return candidate

    def tune_intercept_ridges(self, candidate: Hyperparameters) -> Hyperparameters:
        """Tune the intercept ridges of the solver for ``candidate.sharing``, and return ``candidate`` rescored."""
        if self.get_solver(candidate.sharing).tune_intercept_ridges(candidate.penalty, candidate.ranks):
            self._terms = {key: terms for key, terms in self._terms.items() if key.sharing != candidate.sharing}
        return self.score_candidate(candidate)

    def is_gain_supported(self, candidate: Hyperparameters, baseline: Hyperparameters) -> bool:
        """Return whether ``candidate`` beats ``baseline`` in most folds and domains, or significantly in total."""
        if math.isinf(baseline.score):
            return True
        gains = self._terms[baseline] - self._terms[candidate]
        gains = gains[gains != 0]  # a fold may have no rows of a domain
        standard_error = math.sqrt(len(gains) * gains.var(ddof=1)) if len(gains) > 1 else 0
        return bool(np.sign(gains).sum() > 0 or gains.sum() > _MIN_STANDARD_ERRORS * standard_error)

    def find_supported_index(
        self, get_candidate: Callable[[int], Hyperparameters], best_index: int, start_index: int
    ) -> int:
        """Move from ``best_index`` towards ``start_index`` while the best candidate's gain rests on a few terms."""
        direction = 1 if start_index > best_index else -1
        for index in range(best_index, start_index, direction):
            if self.is_gain_supported(get_candidate(best_index), get_candidate(index + direction)):
                return index
        return start_index


def _score_grid(
    recipe: Recipe,
    start: Hyperparameters,
    solver: Solver,
    score_candidate: Callable[[Hyperparameters], Hyperparameters],
) -> list[Hyperparameters]:
    """Score each point of ``recipe.rank_grid`` at ``start.penalty``. Points that clip to equal ranks share a fit."""
    factorisation, grid = solver.factorisation, recipe.rank_grid or ()
    if len(grid) != len(factorisation.rank_axes):
        raise InputError(
            f"{recipe.method_spec.name} takes candidates for ({', '.join(factorisation.rank_axes)}), not {grid}."
        )
    return [
        replace(score_candidate(replace(start, ranks=factorisation.clip_ranks(point, solver.shape))), grid_point=point)
        for point in product(*grid)
    ]


def _find_local_minimum(get_candidate: Callable[[int], Hyperparameters], start_index: int, indices: range) -> int:
    """Return the index at which greedy descent from ``start_index`` stops. Lower indices are tried first."""
    for direction in (-1, 1):
        index = start_index
        while (
            index + direction in indices
            and _IMPROVEMENT_RATIO * get_candidate(index).score > get_candidate(index + direction).score
        ):
            index += direction
        if index != start_index:
            break
    return index


def _tune_penalty(start: Hyperparameters, scorer: _Scorer) -> Hyperparameters:
    """Search a geometric grid of penalties around ``start.penalty``, then refine by parabolic interpolation."""

    def scale_penalty(step: float) -> Hyperparameters:
        return replace(start, penalty=start.penalty * _PENALTY_RATIO**step)

    def score_step(step: int) -> Hyperparameters:
        return scorer.score_candidate(scale_penalty(step))

    steps = range(-16, 11)
    step = _find_local_minimum(score_step, 0, steps)
    if step < -1 and (supported_step := scorer.find_supported_index(score_step, step, -1)) != step:
        return scale_penalty(supported_step)
    if step - 1 not in steps or step + 1 not in steps:
        return scale_penalty(step)
    # The lowest point of a parabola through the best step and its neighbours, to a quarter of a step.
    score_below, score, score_above = (score_step(step + offset).score for offset in (-1, 0, 1))
    curvature = score_below + score_above - 2 * score
    if not (score <= min(score_below, score_above) and 0 < curvature < math.inf):
        return scale_penalty(step)
    return scale_penalty(step + round(2 * (score_below - score_above) / curvature) / 4)


def _tune_ranks(
    best: Hyperparameters, solver: Solver, score_candidate: Callable[[Hyperparameters], Hyperparameters]
) -> Hyperparameters:
    """Tune one rank at a time, increasing it until two consecutive candidates do not improve the score.

    A candidate replaces ``best``, which initially has full ranks, only if it scores better.
    """
    factorisation = solver.factorisation
    for rank_index, axis in reversed(list(enumerate(factorisation.rank_axes.values()))):
        start = best
        best_score = math.inf
        failure_count = 0
        for rank in _generate_rank_candidates(axis, solver.shape[1], start.ranks[rank_index]):
            ranks = (*start.ranks[:rank_index], rank, *start.ranks[rank_index + 1 :])
            candidate = score_candidate(replace(start, ranks=factorisation.clip_ranks(ranks, solver.shape)))
            failure_count = 0 if candidate.score < _IMPROVEMENT_RATIO * best_score else failure_count + 1
            best_score = min(best_score, candidate.score)
            best = candidate if candidate.score < _IMPROVEMENT_RATIO * best.score else best
            if failure_count == 2:
                break
    return best


def _generate_rank_candidates(axis: str, output_count: int, limit: int) -> Iterator[int]:
    """Yield ranks below ``limit``: 1, 2, 3, 4, 6, 9, 18, 36, ...

    On the axes "c" and "d", the first rank grows with ``output_count``, so that it can separate the outputs.
    """
    rank = {"b": 1, "c": math.ceil(output_count / 2), "d": max(output_count - 1, 1)}[axis]
    while rank < limit:
        yield rank
        rank = max(rank + 1, rank * 3 // 2) if rank < 8 else 2 * rank


def _get_initial_ranks(recipe: Recipe, solver: Solver) -> Ranks:
    factorisation, rank = solver.factorisation, recipe.rank
    if not factorisation.rank_axes:
        return ()
    if isinstance(rank, str):
        return factorisation.get_full_ranks(solver.shape)
    return factorisation.clip_ranks(factorisation.validate_ranks(rank, solver.shape), solver.shape)
