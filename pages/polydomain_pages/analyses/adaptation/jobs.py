"""Build the jobs of a domain adaptation comparison from the user's options."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

from polydomain.adaptation.evaluation import AdaptationSplit, SamplingConfig, as_classes
from polydomain.adaptation.methods import ADAPTATION, TARGET_LABELS, AdaptationConfig
from polydomain.adaptation.shift_diagnostics import ShiftDiagnostics
from polydomain.domains import Domain, label
from polydomain.errors import InputError, format_list
from polydomain.evaluation.metrics import has_rare_class
from polydomain.evaluation.summaries import FitResult
from polydomain.tasks import Task
from polydomain_pages.analyses import job_plans
from polydomain_pages.cache import cache_until_deleted
from polydomain_pages.execution.split_cache import CachedSplit
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.page_options.adaptation import METHODS, ZERO_SHOT, AdaptationOptions
from polydomain_pages.scenario.scenario import Scenario

SOURCE_ONLY = "source-only"
EXTRA_BASELINES = {f"{SOURCE_ONLY}-linear": "logistic regression"} | {
    f"{SOURCE_ONLY}-{key}": spec.non_linear_classifier for key, spec in ADAPTATION.items() if spec.non_linear_classifier
}
"""The classifier's display name, by key, of each source-only baseline that does not use the selected classifier."""
ALL_OTHER_DOMAINS = "all others"


@cache_until_deleted(maxsize=4)
def get_classification_task(data_config: DataConfig) -> Task:
    """Return the data's task, with a numeric target split into two classes at its median."""
    return as_classes(data_config.task, data_config.target)


@cache_until_deleted(maxsize=3)
def _get_cached_split(
    data_config: DataConfig, sampling_config: SamplingConfig, seed: int
) -> CachedSplit[AdaptationSplit]:
    return CachedSplit(AdaptationSplit(get_classification_task(data_config), sampling_config, seed))


def get_split(data_config: DataConfig, sampling_config: SamplingConfig, seed: int) -> AdaptationSplit:
    """Return the cached sample of labelled and test rows, which in turn caches its encoded features."""
    return _get_cached_split(data_config, sampling_config, seed).split


@cache_until_deleted(maxsize=16)
def _compute_shift_diagnostics(data_config: DataConfig, sampling_config: SamplingConfig, seed: int) -> ShiftDiagnostics:
    return ShiftDiagnostics.from_split(get_split(data_config, sampling_config, seed))


def build_domain_groups(task: Task) -> dict[str, tuple[Domain, ...]]:
    """Return the groups of domains that can be a source or a target, by unique name.

    Each domain is a group. With several factors, so are the domains that share a level of one factor.
    """
    domains = task.domains[1]
    candidates: list[tuple[str, tuple[Domain, ...]]] = [(label(domain), (domain,)) for domain in domains]
    # A label such as "1" is unclear without its factor's name.
    if needs_factor_prefix := len(task.factors) == 1 and not any(name[0].isalpha() for name, _ in candidates):
        candidates.clear()
    for factor_index, factor in enumerate(task.factors if needs_factor_prefix or len(task.factors) > 1 else ()):
        for level in task.levels[factor_index]:
            group = tuple(domain for domain in domains if domain[factor_index] == level)
            candidates.append((f"{factor}: {label((level,))}", group))
    groups_by_name: dict[str, tuple[Domain, ...]] = {}
    for name, group in candidates:
        while name in groups_by_name or name == ALL_OTHER_DOMAINS:  # a level's label may collide with another name
            name += "’"
        groups_by_name[name] = group
    return groups_by_name


def resolve_group_name(task: Task, text: str) -> str:
    """Return the name of the domain group that ``text`` identifies, or raise ``InputError``.

    ``text`` is a group's name, a domain's levels separated by commas, or one level without its factor's name.
    """
    groups_by_name = build_domain_groups(task)
    if text in groups_by_name:
        return text
    levels = tuple(part.strip() for part in text.split(","))
    matches = [name for name, group in groups_by_name.items() if group == (levels,)][:1] or [
        name for name in groups_by_name if name in (f"{factor}: {text}" for factor in task.factors)
    ]
    if len(matches) != 1:
        problem = "could mean several domains" if matches else "is no domain and no level of a factor"
        raise InputError(f"'{text}' {problem}. Choose from: {format_list(matches or groups_by_name, 20)}.")
    return matches[0]


@dataclass(frozen=True)
class AdaptationJob:
    """A job that evaluates one method on one split. An ``adaptation_config`` of ``None`` means zero-shot."""

    data_config: DataConfig
    sampling_config: SamplingConfig
    seed: int
    adaptation_config: AdaptationConfig | None

    @property
    def batch_key(self) -> Hashable:
        """The values that determine the split."""
        return self.data_config, self.sampling_config, self.seed

    def compute_result(self) -> FitResult:
        """Fit the method and score it on the target's test rows."""
        cached_split = _get_cached_split(self.data_config, self.sampling_config, self.seed)
        if self.adaptation_config:
            return cached_split.compute_result(AdaptationSplit.evaluate_method, self.adaptation_config)
        return cached_split.compute_result(AdaptationSplit.evaluate_zero_shot)


@dataclass(frozen=True)
class AdaptationComparison:
    """Adaptation methods evaluated on the same ``repeats`` splits of one source and one target."""

    data_config: DataConfig
    options: AdaptationOptions
    seed: int
    repeats: int

    @classmethod
    def from_scenario(cls, scenario: Scenario) -> AdaptationComparison:
        """Use the scenario's data, adaptation options, seed and repeat count."""
        return cls(scenario.data_config, scenario.adapt, scenario.seed, scenario.repeats)

    @cached_property
    def target_groups(self) -> Mapping[str, tuple[Domain, ...]]:
        """The domain groups that can be the target: those that leave at least one domain for the source."""
        all_domains = set(self.data_config.task.domains[1])
        if len(all_domains) < 2:
            raise InputError("Adaptation needs two domains, and these factors make only one.")
        return {
            name: group
            for name, group in build_domain_groups(self.data_config.task).items()
            if set(group) != all_domains
        }

    @property
    def target_name(self) -> str:
        """``options.target`` if it is in ``target_groups``, and otherwise the last domain's name."""
        last_domain_name = list(self.target_groups)[len(self.data_config.task.domains[1]) - 1]
        return self.options.target if self.options.target in self.target_groups else last_domain_name

    @cached_property
    def source_groups(self) -> Mapping[str, tuple[Domain, ...]]:
        """The domain groups that can be the source, each without the target's domains."""
        target_domains = set(self.target_groups[self.target_name])
        candidates = {**self.target_groups, ALL_OTHER_DOMAINS: tuple(self.data_config.task.domains[1])}
        return {
            name: remaining
            for name, group in candidates.items()
            if (remaining := tuple(domain for domain in group if domain not in target_domains))
        }

    @property
    def source_name(self) -> str:
        """``options.source`` if it is in ``source_groups``, and otherwise the first group's name."""
        return self.options.source if self.options.source in self.source_groups else next(iter(self.source_groups))

    @cached_property
    def sampling_config(self) -> SamplingConfig:
        """The source domains, the target domains and the number of labelled rows to sample from each."""
        options = self.options
        return SamplingConfig(
            self.source_groups[self.source_name],
            self.target_groups[self.target_name],
            options.target_labels_per_class,
            options.source_labels_per_class or None,
            options.standardise_per_domain,
        )

    @property
    def first_split(self) -> AdaptationSplit:
        """The split with the first seed."""
        return get_split(self.data_config, self.sampling_config, self.seed)

    def diagnose_shift(self) -> ShiftDiagnostics:
        """Measure the shift between the source and the target, on a split without labelled target rows."""
        return _compute_shift_diagnostics(
            self.data_config, SamplingConfig(self.sampling_config.source, self.sampling_config.target, 0), self.seed
        )

    @cached_property
    def applicable_methods(self) -> list[str]:
        """The keys of the methods whose requirements the split meets.

        Without target labels, "sgf" is omitted because it equals "sgf-unsupervised".
        """
        has_target_labels = self.first_split.target_labelled_mask.any()
        method_keys = [
            key
            for key, method_spec in ADAPTATION.items()
            if has_target_labels or (TARGET_LABELS not in method_spec.requirements and key != "sgf")
        ]
        if self.sampling_config.is_target_determined(self.data_config.task):
            method_keys.append(ZERO_SHOT)
        return method_keys

    def build_adaptation_config(self, method_key: str) -> AdaptationConfig:
        """Return a method's configuration. Every method cross-validates its penalty, including the baselines."""
        return AdaptationConfig(method_key, "auto", classifier=self.options.classifier)

    def get_baseline_key(self, method_key: str) -> str:
        """Return the key of the source-only baseline that has the same kind of classifier as ``method_key``."""
        if method_key in EXTRA_BASELINES:
            return method_key
        baseline = self._build_baseline_config(method_key)
        if baseline == self.build_adaptation_config(SOURCE_ONLY):
            return SOURCE_ONLY
        return f"{SOURCE_ONLY}-{baseline.classifier if baseline.method == SOURCE_ONLY else baseline.method}"

    def _build_baseline_config(self, method_key: str) -> AdaptationConfig:
        # Zero-shot is a logistic regression, like FEDA.
        return self.build_adaptation_config("feda" if method_key == ZERO_SHOT else method_key).baseline

    @cached_property
    def metric_key(self) -> str:
        """The error rate, or if a class is rare the balanced error, as not every method gives probabilities."""
        return "balanced-error" if has_rare_class(get_classification_task(self.data_config).class_codes) else "error"

    @cached_property
    def jobs_by_method(self) -> Mapping[str, list[AdaptationJob]]:
        """The jobs of each requested, applicable method and of its baseline, by key. ``SOURCE_ONLY`` is always one."""
        requested_methods = {SOURCE_ONLY, *(self.options.methods or METHODS)}
        if "sgf" in requested_methods and "sgf" not in self.applicable_methods:
            requested_methods.add("sgf-unsupervised")
        configs = {
            key: None if key == ZERO_SHOT else self.build_adaptation_config(key)
            for key in self.applicable_methods
            if key in requested_methods
        }
        configs |= {self.get_baseline_key(key): self._build_baseline_config(key) for key in configs}
        first_split_jobs = {
            key: AdaptationJob(self.data_config, self.sampling_config, self.seed, config)
            for key, config in configs.items()
        }
        return job_plans.repeat_over_splits(first_split_jobs, self.repeats)

    @property
    def jobs(self) -> list[AdaptationJob]:
        """All jobs, grouped by split."""
        return job_plans.interleave_splits(self.jobs_by_method)
