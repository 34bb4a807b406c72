"""Evaluate zero-shot prediction on held-out domains, for the Zero-shot page, the command line and the report."""

from collections.abc import Mapping
from dataclasses import replace

from polydomain.domains import Domain
from polydomain.evaluation.summaries import FitResult
from polydomain.evaluation.zero_shot import DIRECT
from polydomain_pages.analyses import job_plans
from polydomain_pages.execution.fit_job import FitJob, TrivialBaselineJob
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.text import caveats, headlines, protocols


def _build_base_job(scenario: Scenario) -> FitJob:
    return replace(FitJob.from_scenario(scenario), train_fraction=scenario.zero_shot_train_fraction)


def get_trivial_baseline_name(data_config: DataConfig) -> str:
    """Return the display name of the trivial baseline of held-out domains, which pools all training rows."""
    return job_plans.CLASS_FREQUENCIES_NAME if data_config.metric.classify else job_plans.TRAINING_MEAN_NAME


def add_trivial_baseline(plan: job_plans.JobPlan) -> job_plans.JobPlan:
    """Return the zero-shot ``plan`` followed by the trivial baseline on the same holdout folds."""
    jobs: list[FitJob] = [TrivialBaselineJob.from_fit_job(job) for job in plan[job_plans.DIRECT_NAME]]
    return plan | {get_trivial_baseline_name(jobs[0].data_config): jobs}


def build_plan(scenario: Scenario) -> job_plans.JobPlan:
    """Return a plan that holds out each domain once; empty if there is only one domain.

    It fits the user's model, boosting if it is selected, Direct and the trivial baseline.
    """
    if len(scenario.data_config.task.domains[1]) < 2:
        return {}
    reference_recipes = job_plans.get_default_recipes([key for key in scenario.method_keys if key == "boosting"])
    recipes = {job_plans.ZERO_SHOT_NAME: scenario.recipe, **reference_recipes}
    return add_trivial_baseline(job_plans.build_zero_shot_plan(_build_base_job(scenario), recipes))


def build_held_out_plan(scenario: Scenario) -> job_plans.JobPlan:
    """Return a plan that fits the user's model and Direct without the domains in ``scenario.held_out``.

    The plan is empty if no domain is held out, or if all are.
    """
    if not scenario.held_out or set(scenario.data_config.task.domains[1]) <= set(scenario.held_out):
        return {}
    base_job = _build_base_job(scenario).with_held_out(*scenario.held_out)
    return {job_plans.ZERO_SHOT_NAME: [base_job], job_plans.DIRECT_NAME: [replace(base_job, recipe=DIRECT)]}


class ZeroShotResult:
    """The summary of a zero-shot plan's finished jobs, by the data's default metric.

    ``gains`` holds the primary method's relative gain over Direct, by domain. ``means`` includes only methods whose
    jobs have all finished.
    """

    def __init__(self, plan: job_plans.JobPlan, primary_method: str, job_results: Mapping[FitJob, FitResult]) -> None:
        self.primary_method = primary_method
        self.base_job = plan[primary_method][0]
        self.data_config = self.base_job.data_config
        summaries = job_plans.summarise_held_out_scores(plan, job_results, self.data_config.metric_key)
        self.summaries = summaries
        required_methods = {primary_method, job_plans.DIRECT_NAME}
        perfect_score = float(self.data_config.metric.higher_is_better)
        self.gains = (
            summaries[primary_method].compute_relative_gains(summaries[job_plans.DIRECT_NAME], perfect_score)
            if required_methods <= summaries.keys()
            else {}
        )
        self.means = {name: summaries[name].mean for name, jobs in plan.items() if set(jobs) <= job_results.keys()}
        self.is_complete = required_methods <= self.means.keys()
        self._primary_results = [job_results[job] for job in plan[primary_method] if job in job_results]

    @property
    def headline(self) -> str:
        """The mean score relative to Direct's, and the number of domains in which Direct is better.

        It names the trivial baseline only if that scores at least as well as the primary method.
        """
        data_config = self.data_config
        metric = data_config.metric
        means = dict(self.means)
        trivial_score = means.pop(get_trivial_baseline_name(data_config), None)
        headline = headlines.format_zero_shot_summary(
            self.primary_method, means, list(self.gains.values()), metric, data_config.unit
        )
        if trivial_score is None or metric.is_better(means[self.primary_method], trivial_score):
            return headline
        return (
            f"{headline} A guess that ignores the features and the factors does at least as well: "
            f"{metric.format_value(trivial_score)}."
        )

    @property
    def undetermined_domains(self) -> list[Domain]:
        """The held-out domains whose descriptors the primary method's training domains do not span."""
        return job_plans.get_undetermined_domains(self._primary_results)

    @property
    def notes(self) -> list[str]:
        """Warnings about undetermined domains and classes without training rows."""
        unseen_classes = sorted({str(name) for result in self._primary_results for name in result.unseen_classes})
        return [
            *caveats.format_undetermined_notes(self.undetermined_domains, self.data_config.factors),
            *caveats.format_unlearnable_notes(unseen_classes),
        ]

    @property
    def holdout_text(self) -> str:
        """A description of the holdout folds."""
        return protocols.format_holdout_folds(self.data_config)

    @property
    def protocol_text(self) -> str:
        """A description of each fit's training rows and test rows."""
        return protocols.format_zero_shot_protocol(self.data_config, self.base_job.train_fraction)
