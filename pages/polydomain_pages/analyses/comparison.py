"""Compare methods over repeated train/test splits, for the Compare page, the command line and the report."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from polydomain.domains import Domain, label
from polydomain.evaluation.confidence_intervals import CONFIDENCE, Difference, compute_domain_differences
from polydomain.evaluation.metrics import METRICS, Metric
from polydomain.evaluation.summaries import FitResult, Summary
from polydomain.methods import BASELINES, METHODS, Recipe
from polydomain.models.coupling import Coupling
from polydomain_pages.analyses import job_plans
from polydomain_pages.execution.fit_job import FitJob, TrivialBaselineJob
from polydomain_pages.scenario.scenario import FORMAT_1_DEFAULT, Scenario
from polydomain_pages.text import caveats, model_descriptions, plain_names, protocols, verdicts
from polydomain_pages.text.plain_names import PlainName

_SDL_NAME = METHODS["sdl"].name


@dataclass(frozen=True)
class Comparison:
    """The recipes to evaluate on the same ``repeats`` splits, by display name."""

    base_job: FitJob
    """The job that supplies the data, the training fraction and the first seed. Its recipe is not used."""
    recipes: Mapping[str, Recipe]
    repeats: int
    primary_method: str
    """The key of ``recipes`` that is tested against all the others."""
    metric: str
    chosen_model: str | None = None
    """The key of ``recipes`` that the user has chosen in place of the recommended model."""

    @classmethod
    def from_scenario(cls, scenario: Scenario) -> Comparison:
        """Compare the baselines, the scenario's selected methods, the user's model and the pinned models."""
        recipes = (
            job_plans.get_default_recipes((*BASELINES, *scenario.method_keys))
            | {job_plans.USER_MODEL_NAME: scenario.recipe}
            | job_plans.get_pinned_recipes(scenario)
        )
        primary_method = next(
            name
            for name in (scenario.primary_method, METHODS["learned"].name, job_plans.USER_MODEL_NAME)
            if name in recipes
        )
        data_config = scenario.data_config
        metric = scenario.metric if scenario.metric in data_config.metric_keys else data_config.metric_key
        chosen_model = primary_method if scenario.primary_method in (primary_method, FORMAT_1_DEFAULT) else None
        return cls(FitJob.from_scenario(scenario), recipes, scenario.repeats, primary_method, metric, chosen_model)

    @property
    def trivial_baseline_name(self) -> str:
        """The display name of the trivial baseline, which every comparison includes."""
        return job_plans.CLASS_FREQUENCIES_NAME if METRICS[self.metric].classify else job_plans.DOMAIN_MEAN_NAME

    @cached_property
    def plan(self) -> job_plans.JobPlan:
        """The jobs of each method and then of the trivial baseline, one per split."""
        method_plan = job_plans.build_repeated_plan(self.base_job, self.recipes, self.repeats)
        trivial_job: FitJob = TrivialBaselineJob.from_fit_job(self.base_job)
        return method_plan | job_plans.repeat_over_splits({self.trivial_baseline_name: trivial_job}, self.repeats)

    @property
    def jobs(self) -> list[FitJob]:
        """All jobs, in execution order."""
        return job_plans.order_jobs(self.plan)


class ComparisonResult:
    """The summary of a comparison's finished jobs.

    ``job_results`` may be incomplete. ``differences`` holds the primary method's score minus that of each other method
    and of the trivial baseline. It includes only pairs in which both methods have finished all splits.
    """

    def __init__(self, comparison: Comparison, job_results: Mapping[FitJob, FitResult]) -> None:
        self.comparison = comparison
        self.primary_method = comparison.primary_method
        self.data_config = comparison.base_job.data_config
        self.train_fraction = comparison.base_job.train_fraction
        self.metric: Metric = METRICS[comparison.metric]
        self.fit_results = job_plans.gather_results(comparison.plan, job_results)
        utility = operator.pos if self.metric.higher_is_better else operator.neg
        self.ranked_summaries = job_plans.rank_methods(self.fit_results, comparison.metric, utility)
        self.summaries = {name: self.ranked_summaries[name] for name in self.fit_results}
        self._complete_summaries = {
            name: summary for name, summary in self.summaries.items() if len(summary.splits) == comparison.repeats
        }
        self.differences = job_plans.compute_differences(
            self._complete_summaries, self.primary_method, self.train_fraction
        )

    @cached_property
    def domain_differences(self) -> dict[Domain, Difference]:
        """The primary method's score minus SDL's, by domain; empty unless both have finished."""
        if _SDL_NAME not in self.differences:
            return {}
        return compute_domain_differences(
            self._complete_summaries[self.primary_method],
            self._complete_summaries[_SDL_NAME],
            self.train_fraction,
        )

    @cached_property
    def plain_names(self) -> dict[str, PlainName]:
        """The name of each method and of the trivial baseline for non-specialist readers, by display name."""
        trivial = {self.comparison.trivial_baseline_name: plain_names.describe_trivial_baseline(self.data_config)}
        return plain_names.describe_models(self.comparison.recipes, self.data_config) | trivial

    @property
    def verdict(self) -> str:
        """The primary method's wins and losses; empty until the trivial baseline has finished.

        No conclusion on sharing is drawn for a method that is not significantly better than the trivial baseline.
        """
        name = self.primary_method
        differences = dict(self.differences)
        if not (trivial_difference := differences.pop(self.comparison.trivial_baseline_name, None)):
            return ""
        trivial_verdict = verdicts.format_trivial_verdict(name, trivial_difference, self.metric)
        if not differences:
            return trivial_verdict
        if trivial_verdict:
            return f"{trivial_verdict} {verdicts.format_verdict('It', differences, self.metric)}"
        coupling = find_common_coupling(self.comparison.recipes[name], self.fit_results[name])
        return verdicts.format_verdict(name, differences, self.metric, coupling)

    @property
    def negative_transfer_text(self) -> str:
        """A sentence that names the domains where SDL scores better; empty while ``domain_differences`` is empty."""
        if not self.domain_differences:
            return ""
        return verdicts.format_negative_transfer(
            self.primary_method, self.domain_differences, self.metric, self.data_config.factors
        )

    @property
    def notes(self) -> list[str]:
        """Warnings about undetermined domains, domains without test rows and classes without training rows."""
        if not (fit_results := self.fit_results.get(self.primary_method)):
            return []
        domain_scores = self.summaries[self.primary_method].per_domain
        undetermined_domains = job_plans.get_undetermined_domains(fit_results)
        untested_domains = [domain for domain in self.data_config.task.domains[1] if domain not in domain_scores]
        return [
            *caveats.format_undetermined_notes(undetermined_domains, self.data_config.factors),
            *caveats.format_untested_notes(untested_domains, self.data_config.factors),
            *caveats.format_unlearnable_notes(fit_results[0].unseen_classes),
        ]

    @property
    def protocol_text(self) -> str:
        """A description of the evaluation protocol. It requires at least one finished job."""
        protocol = protocols.format_comparison_protocol(self.data_config, next(iter(self.fit_results.values()))[0])
        return f"{protocol} {self.trivial_baseline_text}"

    @property
    def trivial_baseline_text(self) -> str:
        """A sentence that defines the trivial baseline."""
        return (
            f"“{self.comparison.trivial_baseline_name}” ignores the features: it is "
            f"{verdicts.describe_trivial_baseline(self.metric)} in the training rows."
        )

    def build_table(self, include_fit_details: bool = True) -> pd.DataFrame:
        """Return one row of unformatted scores per method, best first.

        ``include_fit_details`` adds the split count and the hyperparameters selected on the first split.
        """
        gains = verdicts.compute_gains_over_subject(self.differences, self.metric)
        return pd.DataFrame(
            {
                "Method": name,
                "Mean over domains": summary.mean,
                "Spread": summary.std,
                "Pooled": summary.pooled,
                f"Gain over {self.primary_method}": gains[name].mean if name in gains else None,
                f"Margin ({CONFIDENCE:.0%})": gains[name].margin if name in gains else None,
            }
            | (self._get_fit_details(name) if include_fit_details else {})
            for name, summary in self.ranked_summaries.items()
        )

    def _get_fit_details(self, name: str) -> dict[str, object]:
        return {
            "Splits": len(self.ranked_summaries[name].splits),
            "Hyperparameters on the first split": model_descriptions.format_hyperparameters(
                self.fit_results[name][0].selected_hyperparameters
            ),
        }

    def build_domain_table(self) -> pd.DataFrame:
        """Return the mean scores with one row per domain and one column per method, best method first."""
        return build_domain_table(self.ranked_summaries)


def format_trivial_score(fit_job: FitJob) -> tuple[str, list[str]]:
    """Return a sentence on the trivial baseline's score, and a warning if ``fit_job`` scores no better on its split."""
    metric = fit_job.data_config.metric
    score = TrivialBaselineJob.from_fit_job(fit_job).compute_outcome().score.mean
    subject = verdicts.describe_trivial_baseline(metric).capitalize()
    score_text = metric.format_value(score)
    is_better = metric.is_better(fit_job.compute_outcome().score.mean, score)
    return f"{subject} scores {score_text}.", [] if is_better else [f"{subject} does at least as well: {score_text}."]


def find_common_coupling(recipe: Recipe, fit_results: Sequence[FitResult]) -> Coupling | None:
    """Return the coupling of all ``fit_results`` of ``recipe``, or partial coupling if it varies between splits.

    It is None for a plain recipe, whose differences from the baselines also reflect its lack of a penalty.
    """
    if recipe.plain:
        return None
    couplings = {result.coupling for result in fit_results}
    return couplings.pop() if len(couplings) == 1 else Coupling.PARTIAL


def build_domain_table(summaries: Mapping[str, Summary]) -> pd.DataFrame:
    """Return the mean scores with one row per domain and one column per key of ``summaries``."""
    scores_by_method = {name: summary.per_domain for name, summary in summaries.items()}
    domains = dict.fromkeys(domain for domain_scores in scores_by_method.values() for domain in domain_scores)
    columns = {
        name: [domain_scores.get(domain) for domain in domains] for name, domain_scores in scores_by_method.items()
    }
    return pd.DataFrame({"Domain": list(map(label, domains)), **columns})


def format_score_table(table: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Return ``table`` with its float columns formatted by ``metric``, and missing values as empty strings."""
    formatted_columns = table.select_dtypes("float").map(
        lambda value: metric.format_value(value) if pd.notna(value) else ""
    )
    return table.assign(**{name: formatted_columns[name] for name in formatted_columns}).fillna("")
