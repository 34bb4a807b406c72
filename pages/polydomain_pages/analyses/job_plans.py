"""Build the jobs of comparisons and zero-shot evaluations, and aggregate their results."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from polydomain.domains import Domain
from polydomain.evaluation.confidence_intervals import Difference, compute_difference
from polydomain.evaluation.holdout_folds import build_task_folds
from polydomain.evaluation.summaries import FitResult, Summary, get_split_seeds
from polydomain.evaluation.trial import Score
from polydomain.evaluation.zero_shot import DIRECT
from polydomain.methods import MULTI_DOMAIN_METHODS, Recipe
from polydomain_pages.cache import cache_until_deleted
from polydomain_pages.execution.fit_job import FitJob, SplitJob
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import USER_MODEL_NAME as USER_MODEL_NAME
from polydomain_pages.scenario.scenario import Scenario

ZERO_SHOT_NAME = "Zero-shot"
DIRECT_NAME = "Direct"
IN_DOMAIN_NAME = "Had the data"
DOMAIN_MEAN_NAME = "Domain mean"
CLASS_FREQUENCIES_NAME = "Class frequencies"
TRAINING_MEAN_NAME = "Training mean"

JobPlan = dict[str, list[FitJob]]
"""The jobs of each method, by display name. Jobs at the same index use the same split."""


def get_default_recipes(method_keys: Sequence[str]) -> dict[str, Recipe]:
    """Return each method's recipe with default hyperparameters, by display name."""
    return {MULTI_DOMAIN_METHODS[key].name: Recipe(key) for key in method_keys}


def get_pinned_recipes(scenario: Scenario) -> dict[str, Recipe]:
    """Return the recipe of each pinned model, by its numbered display name."""
    return {name: pin.recipe for name, pin in scenario.named_pins.items()}


def repeat_over_splits[JobT: SplitJob](jobs: Mapping[str, JobT], repeats: int) -> dict[str, list[JobT]]:
    """Return ``repeats`` copies of each job with different split seeds, starting at the job's own seed."""
    return {
        name: [replace(job, seed=seed) for seed in get_split_seeds(job.seed, repeats)] for name, job in jobs.items()
    }


def interleave_splits[JobT: SplitJob](plan: Mapping[str, Sequence[JobT]]) -> list[JobT]:
    """Return the jobs of ``plan`` grouped by split, so that the rows of each split are prepared once."""
    return [job for split_jobs in zip(*plan.values(), strict=True) for job in split_jobs]


def build_repeated_plan(base_job: FitJob, recipes: Mapping[str, Recipe], repeats: int) -> JobPlan:
    """Return a plan that fits each of ``recipes`` on the same ``repeats`` splits."""
    return repeat_over_splits({name: replace(base_job, recipe=recipe) for name, recipe in recipes.items()}, repeats)


def build_zero_shot_plan(base_job: FitJob, recipes: Mapping[str, Recipe], repeats: int = 1) -> JobPlan:
    """Return a plan that fits ``recipes`` and Direct with each holdout fold held out, ordered by split, then fold.

    Each split holds out every domain exactly once, in folds drawn from that split's seed.
    """
    plan = build_repeated_plan(base_job, {**recipes, DIRECT_NAME: DIRECT}, repeats)
    return {
        name: [job.with_held_out(*fold) for job in jobs for fold in _get_holdout_folds(job.data_config, job.seed)]
        for name, jobs in plan.items()
    }


@cache_until_deleted(maxsize=64)
def _get_holdout_folds(data_config: DataConfig, seed: int) -> list[tuple[Domain, ...]]:
    return build_task_folds(data_config.task, seed)


def order_jobs(*plans: JobPlan) -> list[FitJob]:
    """Return the jobs of all ``plans`` grouped by split, with the slow jobs that fit trees last."""
    jobs = [job for plan in plans for job in interleave_splits(plan)]
    return sorted(jobs, key=lambda job: job.shared_fit == "boosting")


def gather_results[JobT: SplitJob](
    plan: Mapping[str, Sequence[JobT]], job_results: Mapping[JobT, FitResult]
) -> dict[str, list[FitResult]]:
    """Return each method's results, omitting methods that have none.

    Each list stops at the method's first unfinished job, so that results at the same index remain paired.
    """
    results_by_method = {
        name: [job_results[job] for job in takewhile(job_results.__contains__, jobs)] for name, jobs in plan.items()
    }
    return {name: method_results for name, method_results in results_by_method.items() if method_results}


def rank_methods(
    results_by_method: Mapping[str, Sequence[FitResult]], metric: str, utility: Callable[[float], float] = operator.pos
) -> dict[str, Summary]:
    """Return each method's summary of ``metric``, by descending ``utility`` of its mean. Ties keep their order."""
    summaries = {
        name: Summary.from_results(method_results, metric) for name, method_results in results_by_method.items()
    }
    return dict(sorted(summaries.items(), key=lambda item: utility(item[1].mean), reverse=True))


def summarise_learning_curves(
    plans_by_train_fraction: Mapping[float, JobPlan], job_results: Mapping[FitJob, FitResult], metric: str
) -> dict[str, dict[float, Summary]]:
    """Return the summaries of the finished jobs, by method and then by training fraction."""
    curves: dict[str, dict[float, Summary]] = {}
    for train_fraction, plan in plans_by_train_fraction.items():
        for name, method_results in gather_results(plan, job_results).items():
            curves.setdefault(name, {})[train_fraction] = Summary.from_results(method_results, metric)
    return curves


def summarise_held_out_scores(
    plan: JobPlan, job_results: Mapping[FitJob, FitResult], metric: str
) -> dict[str, Summary]:
    """Return each method's summary of a zero-shot plan, merging the holdout folds of a split into one score."""
    summaries = {}
    for name, method_results in gather_results(plan, job_results).items():
        scores_by_seed: dict[int, list[Score]] = {}
        for job, result in zip(plan[name], method_results, strict=False):
            scores_by_seed.setdefault(job.seed, []).append(result.scores[metric])
        domains = plan[name][0].data_config.task.domains[1]
        summaries[name] = Summary([Score.from_parts(scores, domains) for scores in scores_by_seed.values()])
    return summaries


def compute_differences(
    summaries: Mapping[str, Summary], primary_method: str, train_fraction: float
) -> dict[str, Difference]:
    """Return the score of ``primary_method`` minus each other method's; empty if it is not in ``summaries``."""
    primary_summary = summaries.get(primary_method)
    return {
        name: compute_difference(primary_summary, summary, train_fraction)
        for name, summary in summaries.items()
        if primary_summary and name != primary_method
    }


def get_undetermined_domains(fit_results: Sequence[FitResult]) -> list[Domain]:
    """Return the distinct test domains whose descriptors the training domains do not span in some result."""
    return list(dict.fromkeys(domain for result in fit_results for domain in result.undetermined_domains))
