"""The adaptation experiment: the protocol of Beijbom's survey on all twelve domain pairs of Office-Caltech."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd

from polydomain.adaptation.evaluation import SamplingConfig
from polydomain.adaptation.methods import ADAPTATION, BASELINE, TARGET_LABELS, AdaptationConfig
from polydomain.evaluation.summaries import get_split_seeds
from polydomain_pages.analyses.adaptation.jobs import SOURCE_ONLY, AdaptationJob
from polydomain_pages.experiments.base import (
    Experiment,
    ExperimentOptions,
    ExperimentPart,
    JobResults,
    PartResult,
    format_claim,
)
from polydomain_pages.figures import adaptation
from polydomain_pages.scenario.data_config import DataConfig

_SOURCE_LABELS_PER_CLASS = {"caltech": 20, "amazon": 20, "webcam": 8, "dslr": 8}
DOMAIN_PAIRS = {
    f"{source[0]}→{target[0]}".upper(): (source, target) for source, target in permutations(_SOURCE_LABELS_PER_CLASS, 2)
}
_NEAREST_NEIGHBOUR = "1-NN"
_GFK = ADAPTATION["gfk"].name
PUBLISHED_ACCURACIES = {
    _NEAREST_NEIGHBOUR: (23.7, 25.8, 25.5, 26.0, 29.8, 25.5, 19.9, 23.0, 59.2, 26.3, 28.5, 63.4),
    _GFK: (46.0, 37.0, 40.8, 40.7, 37.0, 40.1, 24.8, 27.6, 85.4, 29.3, 28.7, 80.3),
}
"""In the order of ``DOMAIN_PAIRS``, from the benchmark tables of Jindong Wang's transferlearning repository."""


@dataclass(frozen=True)
class _AllPairsPart:
    """Evaluates ``configs`` on every domain pair, with each domain standardised separately."""

    title: str
    configs: Mapping[str, AdaptationConfig]
    seeds: range

    def _build_sampling_config(self, source: str, target: str) -> SamplingConfig:
        raise NotImplementedError

    def _build_job(self, pair: str, seed: int, config: AdaptationConfig) -> AdaptationJob:
        return AdaptationJob(
            DataConfig.from_catalogue("office-caltech"), self._build_sampling_config(*DOMAIN_PAIRS[pair]), seed, config
        )

    @property
    def jobs(self) -> list[AdaptationJob]:
        return [
            self._build_job(pair, seed, config)
            for pair in DOMAIN_PAIRS
            for seed in self.seeds
            for config in self.configs.values()
        ]

    def _compute_accuracies(self, job_results: JobResults) -> pd.DataFrame:
        """Return the mean accuracy over ``seeds`` in percent, with a row per config and a column per pair."""

        def compute_accuracy(pair: str, config: AdaptationConfig) -> float:
            errors = [job_results[self._build_job(pair, seed, config)].scores["error"].pooled for seed in self.seeds]
            return 100 * (1 - float(np.mean(errors)))

        return pd.DataFrame(
            {
                pair: {name: compute_accuracy(pair, config) for name, config in self.configs.items()}
                for pair in DOMAIN_PAIRS
            }
        )


def _format_accuracies(accuracies: pd.DataFrame) -> pd.DataFrame:
    return accuracies.assign(Mean=accuracies.mean(axis=1)).map("{:.1f}".format).rename_axis("Method").reset_index()


class PublishedBenchmarkPart(_AllPairsPart):
    """The published benchmark: 1-NN with all source labels and no target labels."""

    def _build_sampling_config(self, source: str, target: str) -> SamplingConfig:
        return SamplingConfig(((source,),), ((target,),), 0, None, per_domain=True)

    def summarise_results(self, job_results: JobResults) -> PartResult:
        measured = self._compute_accuracies(job_results)
        published = pd.DataFrame(PUBLISHED_ACCURACIES, list(DOMAIN_PAIRS)).T
        match_count = int((measured.round(1) == published).loc[_NEAREST_NEIGHBOUR].sum())
        measured_mean = measured.loc[_GFK].mean()
        published_mean = published.loc[_GFK].mean()
        claims = [
            format_claim(
                "1-NN reproduces the published row to the digit",
                match_count == len(DOMAIN_PAIRS),
                f"{match_count} of {len(DOMAIN_PAIRS)}",
            ),
            format_claim(
                "GFK averages at most 2 points below the published row",
                measured_mean >= published_mean - 2,
                f"{measured_mean:.1f}% against {published_mean:.1f}%",
            ),
        ]
        combined = pd.concat([measured, published.add_suffix(", published", axis=0)]).sort_index()
        return PartResult(
            _format_accuracies(combined),
            adaptation.plot_pair_gains(combined, f"{_NEAREST_NEIGHBOUR}, published"),
            claims,
        )


class FewLabelsPart(_AllPairsPart):
    """Table 1: 20 or 8 source labels per class, and 3 in the target."""

    def _build_sampling_config(self, source: str, target: str) -> SamplingConfig:
        return SamplingConfig(((source,),), ((target,),), 3, _SOURCE_LABELS_PER_CLASS[source], per_domain=True)

    def summarise_results(self, job_results: JobResults) -> PartResult:
        accuracies = self._compute_accuracies(job_results)
        accuracies = accuracies.loc[accuracies.mean(axis=1).sort_values(ascending=False).index]
        is_supervised = {name: TARGET_LABELS in config.target_inputs for name, config in self.configs.items()}
        claims = []
        for uses_labels, preposition, key in ((True, "with", "naive"), (False, "without", SOURCE_ONLY)):
            baseline = ADAPTATION[key].name
            candidates = [
                name
                for name in accuracies.index
                if is_supervised[name] == uses_labels and self.configs[name].method_spec.family != BASELINE
            ]
            gains = accuracies.loc[candidates] - accuracies.loc[baseline]
            mean_gains = gains.mean(axis=1)
            best = candidates[0]
            win_count = (gains.loc[best] > 0).sum()
            evidence = (
                f"{best}, by {mean_gains[best]:+.1f} points on average and on {win_count} of {len(DOMAIN_PAIRS)} "
                f"pairs; {(mean_gains < 0).sum()} of the {len(candidates)} such methods average below {baseline}"
            )
            claim_text = f"the best method {preposition} target labels beats {baseline}"
            claims.append(format_claim(claim_text, mean_gains[best] > 0, evidence))
        table = _format_accuracies(accuracies)
        table.insert(1, "Target labels", ["yes" if is_supervised[name] else "no" for name in accuracies.index])
        return PartResult(table, adaptation.plot_pair_gains(accuracies, ADAPTATION["naive"].name), claims)


def _build_parts(options: ExperimentOptions) -> list[ExperimentPart]:
    nearest_neighbour_configs = {
        _NEAREST_NEIGHBOUR: AdaptationConfig(SOURCE_ONLY, classifier="1-nn"),
        _GFK: AdaptationConfig("gfk", classifier="1-nn"),
    }
    all_configs = {method_spec.name: AdaptationConfig(key, "auto") for key, method_spec in ADAPTATION.items()}
    return [
        PublishedBenchmarkPart(
            "Published figures: all source labels and 1-NN", nearest_neighbour_configs, get_split_seeds(options.seed, 1)
        ),
        FewLabelsPart(
            "The survey's protocol: a few labels per class", all_configs, get_split_seeds(options.seed, options.repeats)
        ),
    ]


EXPERIMENT = Experiment(
    "Domain adaptation (Beijbom's survey, Table 1)",
    "Accuracy in % on all twelve pairs of Amazon, Caltech, DSLR and Webcam, each standardised by its own rows. The "
    "survey's table is on the 31-class Office data, so its protocol is repeated here but its figures are not "
    "comparable. The best method is picked afterwards, which favours it.",
    _build_parts,
)
