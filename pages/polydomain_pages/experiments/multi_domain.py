"""Implementations of ``ExperimentPart`` for the multi-domain experiments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from polydomain.evaluation.confidence_intervals import compute_difference
from polydomain.evaluation.summaries import Summary
from polydomain.evaluation.trial import Trial
from polydomain.formatting import format_percent
from polydomain.methods import BASELINES, METHODS, Recipe
from polydomain.recognition import all_pairs, pair_accuracies
from polydomain_pages.analyses import job_plans
from polydomain_pages.analyses.comparison import find_common_coupling
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.experiments.base import JobResults, PartResult, format_claim
from polydomain_pages.figures import matrices, scores
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.text import protocols, verdicts


def _summarise_plan(plan: job_plans.JobPlan, job_results: JobResults, data_config: DataConfig) -> dict[str, Summary]:
    return {
        name: Summary.from_results(method_results, data_config.metric_key)
        for name, method_results in job_plans.gather_results(plan, job_results).items()
    }


def _format_summary(summary: Summary, data_config: DataConfig) -> str:
    return f"{data_config.metric.format_value(summary.mean)} ± {data_config.metric.format_value(summary.std)}"


@dataclass(frozen=True)
class LearningCurvePart:
    """Fig. 6: SDL, Aggregation, CP, Tucker and TT at each of ``train_fractions``."""

    title: str
    base_job: FitJob
    recipes: Mapping[str, Recipe]
    train_fractions: Sequence[float]
    repeats: int

    @property
    def _plans(self) -> dict[float, job_plans.JobPlan]:
        return {
            train_fraction: job_plans.build_repeated_plan(
                replace(self.base_job, train_fraction=train_fraction), self.recipes, self.repeats
            )
            for train_fraction in self.train_fractions
        }

    @property
    def jobs(self) -> list[FitJob]:
        return job_plans.order_jobs(*self._plans.values())

    def summarise_results(self, job_results: JobResults) -> PartResult:
        data_config = self.base_job.data_config
        points = job_plans.summarise_learning_curves(self._plans, job_results, data_config.metric_key)
        means = pd.DataFrame(
            {
                name: {train_fraction: summary.mean for train_fraction, summary in curve.items()}
                for name, curve in points.items()
            }
        )
        means = means.rename(columns=lambda name: self.recipes[name].method)
        overall_means = means.mean()
        smallest_fraction_means = means.iloc[0]
        table = pd.DataFrame(
            {
                name: [
                    *(_format_summary(summary, data_config) for summary in curve.values()),
                    f"{overall_means[self.recipes[name].method]:.2%}",
                ]
                for name, curve in points.items()
            }
        )
        table.insert(
            0, "Training share", [*(f"{train_fraction:.0%}" for train_fraction in self.train_fractions), "Mean"]
        )
        baseline = str(overall_means[list(BASELINES)].idxmin())
        network_means = overall_means[["cp", "tucker", "tt"]].rename(lambda key: METHODS[key].name)
        difference_text = ", ".join(
            f"{name} {100 * (value - overall_means[baseline]):+.2f}" for name, value in network_means.items()
        )
        claims = [
            format_claim(
                "the networks beat both baselines",
                (network_means < overall_means[baseline]).all(),
                f"points against {METHODS[baseline].name}: {difference_text}",
            ),
            format_claim(
                "with very little data Aggregation is the better baseline",
                smallest_fraction_means["aggregation"] < smallest_fraction_means["sdl"],
                f"{smallest_fraction_means['aggregation']:.1%} against {smallest_fraction_means['sdl']:.1%} "
                f"at {self.train_fractions[0]:.0%}",
            ),
            format_claim(
                "Tucker and TT beat CP",
                max(overall_means["tucker"], overall_means["tt"]) < overall_means["cp"],
                ", ".join(f"{name} {value:.2%}" for name, value in network_means.items()),
            ),
        ]
        return PartResult(table, scores.plot_learning_curve(points, data_config.metric, data_config.unit), claims)


@dataclass(frozen=True)
class MethodComparisonPart:
    """Compares the last of ``recipes`` with the others. With ``zero_shot``, each domain is held out once per split."""

    title: str
    base_job: FitJob
    recipes: Mapping[str, Recipe]
    repeats: int
    zero_shot: bool = False
    is_claimed_best: bool = True
    """Whether the paper claims that the last method is the best."""

    @property
    def _plan(self) -> job_plans.JobPlan:
        build_plan = job_plans.build_zero_shot_plan if self.zero_shot else job_plans.build_repeated_plan
        return build_plan(self.base_job, self.recipes, self.repeats)

    @property
    def jobs(self) -> list[FitJob]:
        return job_plans.order_jobs(self._plan)

    def summarise_results(self, job_results: JobResults) -> PartResult:
        data_config = self.base_job.data_config
        primary_method = list(self.recipes)[-1]
        if self.zero_shot:
            summaries = job_plans.summarise_held_out_scores(self._plan, job_results, data_config.metric_key)
        else:
            summaries = _summarise_plan(self._plan, job_results, data_config)
        differences = job_plans.compute_differences(summaries, primary_method, self.base_job.train_fraction)
        primary_results = [job_results[job] for job in self._plan[primary_method]]
        coupling = find_common_coupling(self.recipes[primary_method], primary_results)
        claims = [verdicts.format_verdict(primary_method, differences, data_config.metric, coupling)]
        if self.is_claimed_best:
            best_other = min(differences, key=lambda name: summaries[name].mean)
            primary_error = summaries[primary_method].mean
            other_error = summaries[best_other].mean
            format_value = data_config.metric.format_value
            evidence = f"{format_value(primary_error)} against {format_value(other_error)} for {best_other}"
            claim = format_claim(f"{primary_method} has the lowest error", primary_error < other_error, evidence)
            claims.insert(0, claim)
        if self.zero_shot:
            claims.append(protocols.format_holdout_folds(data_config))
        if data_config.dataset.is_simulated:
            claims.append("These data are simulated: they show the protocol, and support no claim about real accuracy.")
        table = pd.DataFrame([{name: _format_summary(summary, data_config) for name, summary in summaries.items()}])
        return PartResult(table, scores.plot_split_scores(summaries, data_config.metric, data_config.unit), claims)


@dataclass(frozen=True)
class MultiDatasetPart:
    """Learned sharing against the best of SDL, Aggregation and Dummies, on many datasets."""

    title: str
    base_jobs: Mapping[str, FitJob]
    repeats: int

    @property
    def _plans(self) -> dict[str, job_plans.JobPlan]:
        recipes = job_plans.get_default_recipes(["sdl", "aggregation", "dummies", "learned"])
        return {
            name: job_plans.build_repeated_plan(base_job, recipes, self.repeats)
            for name, base_job in self.base_jobs.items()
        }

    @property
    def jobs(self) -> list[FitJob]:
        return job_plans.order_jobs(*self._plans.values())

    def summarise_results(self, job_results: JobResults) -> PartResult:
        rows = []
        relative_differences = {}
        underperforming_datasets = []
        for name, plan in self._plans.items():
            data_config = self.base_jobs[name].data_config
            train_fraction = self.base_jobs[name].train_fraction
            summaries = _summarise_plan(plan, job_results, data_config)
            *baselines, primary_method = summaries
            primary_summary = summaries[primary_method]
            baseline_summary = summaries[min(baselines, key=lambda other: summaries[other].mean)]
            difference = compute_difference(primary_summary, baseline_summary, train_fraction)
            split_differences = np.subtract(primary_summary.means, baseline_summary.means)
            split_count = len(split_differences)
            standard_error = split_differences.std(ddof=1) / split_count**0.5 if split_count > 1 else 0
            if difference.mean > max(0.01 * baseline_summary.mean, standard_error):
                underperforming_datasets.append(name)
            relative_differences[name] = relative = difference.to_relative(baseline_summary.mean)
            direction = "better" if difference.mean < 0 else "worse"
            verdict = direction if difference.is_significant else "not clear"
            cells = {other: data_config.metric.format_value(summary.mean) for other, summary in summaries.items()}
            rows.append(
                {
                    "Data": name,
                    **cells,
                    "Learned against the best": f"{format_percent(relative.mean, 1, signed=True)} ± "
                    f"{format_percent(relative.margin, 1)}, {verdict}",
                }
            )
        better_count = sum(relative.is_significant and relative.mean < 0 for relative in relative_differences.values())
        claims = [
            format_claim(
                "Learned is never worse by more than 1% or one standard error",
                not underperforming_datasets,
                f"exceptions: {', '.join(underperforming_datasets) or 'none'}",
            ),
            format_claim(
                "Learned is clearly better on at least half",
                2 * better_count >= len(relative_differences),
                f"{better_count} of {len(relative_differences)}",
            ),
        ]
        return PartResult(
            pd.DataFrame(rows),
            scores.plot_gains(
                {name: -difference for name, difference in relative_differences.items()},
                "Error saved by Learned, against the best of the three",
                percent=True,
            ),
            claims,
        )


@dataclass(frozen=True)
class ClassPairsPart:
    """Zero-shot recognition, with every pair of classes held out in turn."""

    title: str
    base_job: FitJob

    @property
    def jobs(self) -> list[FitJob]:
        return []

    def summarise_results(self, job_results: JobResults) -> PartResult:
        table = _evaluate_class_pairs(self.base_job)
        accuracies = pair_accuracies(table)
        cells = {
            "Pairs": len(accuracies),
            "Mean accuracy": f"{accuracies.mean():.1%}",
            "Worst": f"{accuracies.min():.1%}",
            "Best": f"{accuracies.max():.1%}",
            "Below chance": int((accuracies < 0.5).sum()),
        }
        claim = format_claim(
            "unseen classes are told apart better than by chance", accuracies.mean() > 0.5, f"{accuracies.mean():.1%}"
        )
        return PartResult(pd.DataFrame([cells]), matrices.plot_pair_accuracies(table), [claim])


@lru_cache(maxsize=8)
def _evaluate_class_pairs(base_job: FitJob) -> pd.DataFrame:
    trial = Trial.split(base_job.data_config.task, base_job.train_fraction, base_job.seed)
    return all_pairs(trial, base_job.data_config.attributes)
