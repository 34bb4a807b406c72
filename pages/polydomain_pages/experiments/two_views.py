"""The two-view protocol that the survey reports from Sharma et al.: retrieval and classification across views."""

from dataclasses import dataclass

from polydomain.evaluation.confidence_intervals import compute_difference
from polydomain.multiview.methods import TwoViewConfig
from polydomain_datasets.two_views import WIKIPEDIA_TRAIN_ROW_COUNT
from polydomain_pages.analyses import job_plans
from polydomain_pages.analyses.two_views import results
from polydomain_pages.analyses.two_views.jobs import TwoViewJob, ViewPair, rank_methods
from polydomain_pages.execution.job import Job
from polydomain_pages.experiments.base import (
    Experiment,
    ExperimentOptions,
    ExperimentPart,
    JobResults,
    PartResult,
    format_claim,
)
from polydomain_pages.figures import two_views

_GMA_KEYS = ("gmlda", "gmmfa")
_BASELINE_KEYS = ("pca", "lda", "cca", "lda-cca")
_EQUIVALENCE_MARGIN = 0.01
"""Scores this close count as equal. On a single split, which has no interval, any larger difference is significant."""


@dataclass(frozen=True)
class CrossViewPart:
    """All methods on the same splits, and the survey's claims about generalised multiview analysis."""

    title: str
    base_job: TwoViewJob
    repeats: int
    score: str

    @property
    def jobs(self) -> list[Job]:
        return list(job_plans.interleave_splits(self.base_job.build_comparison_plan(self.repeats)))

    def summarise_results(self, job_results: JobResults) -> PartResult:
        plan = self.base_job.build_comparison_plan(self.repeats)
        format_score = results.TWO_VIEW_METRICS[self.score].format_value
        summaries = rank_methods(plan, job_results, self.score)

        def find_best(keys: tuple[str, ...]) -> str:
            return next(name for name in summaries if plan[name][0].config.method_spec.key in keys)

        def compare_with_baselines(baseline_keys: tuple[str, ...]) -> tuple[float, bool, str]:
            """Return the best GMA method's gain over the best baseline, its significance, and the evidence text."""
            candidate = find_best(_GMA_KEYS)
            baseline = find_best(baseline_keys)
            difference = compute_difference(summaries[candidate], summaries[baseline], self.base_job.train_fraction)
            evidence = (
                f"{candidate} {format_score(summaries[candidate].mean)} against "
                f"{format_score(summaries[baseline].mean)} for {baseline}"
            )
            if self.repeats > 1:
                evidence += f", a gap of {format_score(abs(difference.mean))} ± {format_score(difference.margin)}"
                return difference.mean, difference.is_significant, evidence
            return difference.mean, abs(difference.mean) > _EQUIVALENCE_MARGIN, evidence

        gain, is_significant, evidence = compare_with_baselines(_BASELINE_KEYS)
        claims = [format_claim("GMA clearly beats PCA, LDA, CCA and LDA + CCA", is_significant and gain > 0, evidence)]
        if self.score == "map":
            gain, _, evidence = compare_with_baselines(("scm",))
            claims.append(format_claim("GMA is on a par with SCM or better", gain > -_EQUIVALENCE_MARGIN, evidence))
        claims += [note for method_jobs in plan.values() for note in job_results[method_jobs[0]].notes]
        chart = two_views.plot_ranking(summaries, self.score, job_results[self.base_job].chance_levels[self.score])
        return PartResult(results.build_table(self.base_job.view_pair, plan, job_results), chart, claims)


def _build_parts(options: ExperimentOptions) -> list[ExperimentPart]:
    wikipedia = ViewPair("wikipedia", (("image",), ("text",)))
    digits = ViewPair("multiple-features", (("Fourier",), ("pixels",)))
    seed, repeats = options.seed, options.repeats
    config = TwoViewConfig()
    published_split_job = TwoViewJob(wikipedia, 0.75, seed, config, WIKIPEDIA_TRAIN_ROW_COUNT)
    return [
        CrossViewPart("Wikipedia, the published split: retrieval", published_split_job, 1, "map"),
        CrossViewPart("Wikipedia, random splits: retrieval", TwoViewJob(wikipedia, 0.75, seed, config), repeats, "map"),
        CrossViewPart("Multiple Features: classification", TwoViewJob(digits, 0.5, seed, config), repeats, "accuracy"),
    ]


EXPERIMENT = Experiment(
    "Two views (the survey's section 7)",
    "Wikipedia's images search its texts and the reverse, scored by mean average precision (mAP). MultiPIE and Pascal "
    "VOC are not at hand, so classification across views runs on the outlines and pixels of digits. Of GMA's two "
    "methods and of the baselines, the best are picked on the test rows. On a par means "
    f"within {_EQUIVALENCE_MARGIN}, and on the published split any larger gap is called clear.",
    _build_parts,
)
