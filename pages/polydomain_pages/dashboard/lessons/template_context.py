"""Expose a scenario's facts to lesson templates. Each fact is computed lazily."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from jinja2 import TemplateRuntimeError

from polydomain.adaptation.methods import ADAPTATION
from polydomain.descriptors.linear_algebra import compute_column_basis
from polydomain.descriptors.matrix import Matrix
from polydomain.domains import label
from polydomain.errors import InputError, format_list
from polydomain.evaluation.metrics import METRICS, Metric
from polydomain.inspection import WeightStructure, compute_weight_structure, find_equivalent_method
from polydomain.recognition import Recognition, pair_accuracies
from polydomain_pages.analyses import recognition, weight_recovery
from polydomain_pages.analyses.adaptation import projections
from polydomain_pages.analyses.adaptation.jobs import SOURCE_ONLY
from polydomain_pages.dashboard.lessons import scenario_overrides
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.scenario.scenario import Scenario

_PERCENT_METRIC = METRICS["error"]


class FormattedScore(float):
    """A float whose ``str`` is in its metric's display format."""

    text: str

    @classmethod
    def from_value(cls, value: float, metric: Metric) -> FormattedScore:
        """Wrap ``value`` with the number format of ``metric``."""
        score = cls(value)
        score.text = metric.format_value(value)
        return score

    def __str__(self) -> str:
        return self.text


def build_fit_job(scenario: Scenario) -> FitJob:
    """Return the scenario's fit job, which is zero-shot if ``scenario.held_out`` is not ``None``."""
    if scenario.held_out is None:
        return FitJob.from_scenario(scenario)
    if not scenario.held_out:
        raise InputError("Click a cell to hold its domain out.")
    job = replace(FitJob.from_scenario(scenario), train_fraction=scenario.zero_shot_train_fraction)
    return job.with_held_out(*scenario.held_out)


def compute_scenario_recognition(scenario: Scenario) -> Recognition:
    """Evaluate the recognition of the scenario's held-out classes."""
    return recognition.compute_recognition(
        recognition.RecognitionProblem.from_scenario(scenario), recognition.get_held_out_classes(scenario)
    )


def fit_scenario_toy_shift(scenario: Scenario) -> projections.ToyShiftResult:
    """Fit the scenario's simulated 2-D domain shift, with and without adaptation."""
    return projections.fit_toy_shift(scenario.adapt.build_toy_shift(scenario.seed), scenario.adapt.toy_method)


class ScenarioFacts:
    """The value of ``start`` and ``now`` in a lesson's templates.

    ``FACT_GETTERS`` maps template names to members. Jinja tries attributes before ``__getitem__``, so a member must not
    have the template name of a different fact.
    """

    __iter__ = None  # __getitem__ would otherwise make it iterable

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._structure: WeightStructure | None = None

    @cached_property
    def _fit_job(self) -> FitJob:
        return build_fit_job(self._scenario)

    def __getitem__(self, name: str) -> object:
        """Jinja falls back to this for ``now.name`` when there is no attribute ``name``."""
        return FACT_GETTERS[name](self)

    def _compute_structure(self) -> WeightStructure:
        if self._structure is None:
            self._structure = compute_weight_structure(self._fit_job.train_model())
        return self._structure

    def with_fields(self, **fields: object) -> ScenarioFacts:
        """Return the facts of the scenario with URL ``fields`` applied; ``_`` stands for ``-`` in their names."""
        url_values = {name.replace("_", "-"): value for name, value in fields.items()}
        try:
            return ScenarioFacts(
                scenario_overrides.apply_url_fields(self._scenario, scenario_overrides.as_url_fields(url_values))
            )
        except InputError as error:
            raise TemplateRuntimeError(str(error)) from error

    @property
    def domain_count(self) -> int:
        """The number of domains that have rows."""
        return len(self._scenario.data_config.task.domains[1])

    @property
    def class_count(self) -> int:
        """The number of distinct target values."""
        return len(np.unique(self._scenario.data_config.task.y))

    def compute_rows_per_domain(self) -> int:
        """Return the rounded mean number of training rows per training domain."""
        trial = self._fit_job.compute_outcome().trial
        return round(trial.train_mask.sum() / len(trial.training.domains))

    def count_features(self) -> int:
        """Return D, the number of encoded features."""
        return len(self._fit_job.train_model().features.names)

    def compute_error(self) -> FormattedScore:
        """Return the default metric on the test rows, of the held-out domains only if there are any."""
        return FormattedScore.from_value(self._fit_job.compute_outcome().score.mean, self._scenario.data_config.metric)

    def find_equivalent_method_name(self) -> str:
        """Return the name of the method that the fitted model is equivalent to; empty if there is none."""
        method = find_equivalent_method(self._fit_job.train_model())
        return method.name if method else ""

    def count_parameters(self) -> int:
        """Return the number of fitted parameters."""
        return self._compute_structure().parameter_count

    def compute_rank(self) -> int:
        """Return the rank of the fitted W."""
        return int(np.count_nonzero(self._compute_structure().singular_values))

    def count_unused_features(self) -> int:
        """Return the number of features whose weight is exactly zero in every domain."""
        return int((self._compute_structure().feature_norms == 0).sum())

    @property
    def is_z_edited(self) -> bool:
        """Whether Z is an explicit matrix instead of a named encoding."""
        return isinstance(self._scenario.recipe.descriptor, Matrix)

    @property
    def z_rank(self) -> int:
        """The rank of Z."""
        return compute_column_basis(self._scenario.z.values).shape[1]

    def get_descriptor(self, domain: str) -> np.ndarray:
        """Return the column of Z for the domain with the label ``domain``, shape (B,)."""
        Z = self._scenario.z
        names = list(map(label, Z.domains))
        if domain not in names:
            raise TemplateRuntimeError(f"“{domain}” is no domain. Choose from: {format_list(names, 20)}")
        return Z.values[:, names.index(domain)]

    @property
    def held_out_domains(self) -> list[str]:
        """The labels of the domains excluded from training."""
        return list(map(label, self._scenario.held_out or ()))

    def find_undetermined_domains(self) -> list[str]:
        """Return the labels of the held-out domains whose descriptors the training domains do not span."""
        return [
            label(domain)
            for domain in self._fit_job.held_out
            if not self._fit_job.train_model().get_determined_mask([domain])[0]
        ]

    def compute_in_domain_error(self) -> FormattedScore:
        """Return the error on the held-out domains of a model that was trained on all domains."""
        in_domain_score = self._fit_job.with_held_out().compute_outcome().score
        error = in_domain_score.compute_mean(self._fit_job.compute_outcome().score.per_domain)
        return FormattedScore.from_value(error, self._scenario.data_config.metric)

    def compute_weight_distances(self) -> dict[str, FormattedScore]:
        """Return each method's distance from the sandbox's true weights, by name, in ascending order."""
        distances = weight_recovery.compute_weight_recovery(self._scenario.sandbox).distances
        return {
            name: FormattedScore.from_value(value, weight_recovery.DISTANCE_METRIC) for name, value in distances.items()
        }

    @property
    def shift_parameters(self) -> dict[str, float]:
        """The parameters of the simulated 2-D domain shift, by their names in lesson files."""
        toy = self._scenario.adapt.build_toy_shift(self._scenario.seed)
        return {"imbalance": toy.imbalance, "covariate": toy.covariate, "rotation": toy.rotation, "seed": toy.seed}

    @property
    def adaptation_method_name(self) -> str:
        """The name of the adaptation method applied to the simulated shift."""
        return ADAPTATION[self._scenario.adapt.toy_method].name

    def compute_adapted_accuracy(self) -> FormattedScore:
        """Return the adaptation method's target accuracy on the simulated shift."""
        return FormattedScore.from_value(
            fit_scenario_toy_shift(self._scenario).accuracies[self._scenario.adapt.toy_method], _PERCENT_METRIC
        )

    def compute_source_only_accuracy(self) -> FormattedScore:
        """Return the source-only baseline's target accuracy on the simulated shift."""
        return FormattedScore.from_value(
            fit_scenario_toy_shift(self._scenario).accuracies[SOURCE_ONLY], _PERCENT_METRIC
        )

    @property
    def held_out_classes(self) -> list[str]:
        """The classes excluded from training."""
        return list(recognition.get_held_out_classes(self._scenario))

    def compute_recognition_accuracy(self) -> FormattedScore:
        """Return the accuracy on the test rows of the held-out classes."""
        return FormattedScore.from_value(compute_scenario_recognition(self._scenario).accuracy, _PERCENT_METRIC)

    def compute_mean_pair_accuracy(self) -> FormattedScore:
        """Return the mean recognition accuracy over all pairs of held-out classes."""
        pair_table = recognition.compute_pair_table(recognition.RecognitionProblem.from_scenario(self._scenario))
        return FormattedScore.from_value(pair_accuracies(pair_table).mean(), _PERCENT_METRIC)

    @property
    def edited_classes(self) -> list[str]:
        """The classes whose attributes were edited."""
        original = self._scenario.data_config.attributes
        current = self._scenario.class_z
        return [name for (name,) in original.domains if not np.array_equal(original([(name,)]), current([(name,)]))]


FACT_GETTERS: dict[str, Callable[[ScenarioFacts], object]] = {
    "at": lambda facts: facts.with_fields,
    "domains": lambda facts: facts.domain_count,
    "classes": lambda facts: facts.class_count,
    "rows_per_domain": ScenarioFacts.compute_rows_per_domain,
    "features": ScenarioFacts.count_features,
    "error": ScenarioFacts.compute_error,
    "method": ScenarioFacts.find_equivalent_method_name,
    "parameters": ScenarioFacts.count_parameters,
    "rank": ScenarioFacts.compute_rank,
    "features_off": ScenarioFacts.count_unused_features,
    "edited": lambda facts: facts.is_z_edited,
    "z_rank": lambda facts: facts.z_rank,
    "column": lambda facts: facts.get_descriptor,
    "held_out": lambda facts: facts.held_out_domains,
    "undetermined": ScenarioFacts.find_undetermined_domains,
    "error_with_data": ScenarioFacts.compute_in_domain_error,
    "distance": ScenarioFacts.compute_weight_distances,
    "shift": lambda facts: facts.shift_parameters,
    "adapter": lambda facts: facts.adaptation_method_name,
    "adapted": ScenarioFacts.compute_adapted_accuracy,
    "unadapted": ScenarioFacts.compute_source_only_accuracy,
    "unseen": lambda facts: facts.held_out_classes,
    "recognised": ScenarioFacts.compute_recognition_accuracy,
    "recognised_pairs": ScenarioFacts.compute_mean_pair_accuracy,
    "redescribed": lambda facts: facts.edited_classes,
}
"""The getter of each fact. The keys are stored in lesson files and listed in docs/teaching.md; never change one."""
