"""The encoded training rows and their cached risks, shared by all recipes that are fitted to them."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from polydomain.descriptors.matrix import Matrix
from polydomain.domains import check_domain_count
from polydomain.methods import Recipe
from polydomain.objective.losses import LOSSES
from polydomain.objective.risks import (
    MomentRisk,
    Risk,
    RowRisk,
    compute_domain_multipliers,
    compute_effective_sample_size,
    compute_moments,
)
from polydomain.preprocessing.curves import Curve
from polydomain.preprocessing.features import FeatureEncoder
from polydomain.preprocessing.principal_components import PrincipalComponents
from polydomain.preprocessing.splits import assign_folds
from polydomain.preprocessing.targets import ClassTargetEncoder, NumericTargetEncoder
from polydomain.solvers.intercepts import InterceptPrior
from polydomain.tasks import Task
from polydomain.training.memory_estimate import FitDimensions
from polydomain.tuning.descriptor_metric import DescriptorMetric
from polydomain.tuning.evidence import LogVariances
from polydomain.utils.locking import compute_once, locked_cached_property
from polydomain.utils.memory import require_memory

MIN_VALIDATION_ROWS = 4000
"""Cross-validation uses only as many folds as it needs to reach this many validation rows."""

MIN_DOMAIN_FOLDS = 8
"""The minimum fold count for zero-shot tuning. Up to this many domains, it is leave-one-domain-out."""

MIN_BALANCING_EFFICIENCY = 0.5
"""Eq. 1's weights are used only if they keep this fraction of the effective sample size."""

_FOLD_FLOAT32_THRESHOLD = 100_000
"""The multiplications per pass above which folds use float32, which is precise enough to rank candidates."""

DomainFolds = tuple[int, ...] | None
"""The validation fold of each domain, or -1 for a domain that is always in training."""


class TrainingSet:
    """A task's encoded rows, with risks that are built on first use. It is thread-safe."""

    def __init__(
        self,
        task: Task,
        seed: int,
        curves: Sequence[Curve] = (),
        initial_variances: LogVariances | None = None,
        design_effect: float | None = None,
    ) -> None:
        self.task = task = task.drop_unweighted_rows()
        self.seed = seed
        self.codes, self.domains = task.domains
        check_domain_count(len(self.domains), task.factors)
        features, self.raw_features = FeatureEncoder.fit_statistics(
            task.frame.drop(columns=task.non_feature_columns), task.common_scale, task.loss_weights
        )
        self.features = features.add_curves(curves)
        self.shape = len(task.y), len(self.features.mean) + 1
        self.target: ClassTargetEncoder | NumericTargetEncoder
        encoder_class = ClassTargetEncoder if task.classify else NumericTargetEncoder
        self.target, self.targets = encoder_class.fit_transform(task)
        weights = task.loss_weights
        self.row_weights = np.ones(len(task.y)) if weights is None else weights / weights.mean()
        """Each row's positive weight in the loss, shape (N,), with mean 1."""
        self.loss = LOSSES[task.family]
        self.row_precision = self.loss.precision / len(task.y)
        """The L2 coefficient equal to one row's loss curvature: ``loss.precision / N``."""
        self.intercept_prior = InterceptPrior(self.loss, len(task.y))
        self._risks: dict[tuple[bool, bool, DomainFolds, bool], Risk] = {}
        self.descriptor_metrics: dict[str, DescriptorMetric | None] = {}
        """Learned metrics by encoding name, shared by the tensor methods. Access it through ``compute_once``."""
        self.shared_fits: dict[Recipe, Any] = {}
        """The fits of ``learned`` and ``boosting``, which ``hybrid`` reuses. Access it through ``compute_once``."""
        self.initial_variances = initial_variances or {}
        """Where the search for ``learned``'s variances starts, if the selection of curves has found them."""
        self.design_effect = design_effect
        """The number of rows that count as one independent row, if the selection of curves has found it."""

    @property
    def design(self) -> np.ndarray:
        """The (N, D + 1) design matrix. It is not cached, since each risk stores the data that it needs."""
        return self.features.build_design(self.raw_features)

    def get_fit_dimensions(self, recipe: Recipe) -> FitDimensions:
        """Return the dimensions that determine the memory use of fitting ``recipe``."""
        N, E = self.shape
        M = len(self.domains)
        descriptor = recipe.descriptor or recipe.method_spec.encoding
        descriptor = "distributed" if recipe.method == "dummies" else descriptor  # a weight per level
        if isinstance(descriptor, Matrix):
            B = len(descriptor.rows)
        else:
            level_count = sum(len(set(levels)) for levels in zip(*self.domains, strict=True))
            is_distributed = "distributed" in descriptor
            has_specific_rows = "one-hot" in descriptor and (not is_distributed or len(self.task.factors) > 1)
            B = 1 + (M if has_specific_rows else 0) + (level_count if is_distributed else 0)
            B += len(attributes.rows) if is_distributed and (attributes := self.task.attribute_encoder) else 0
        if recipe.zero_shot:
            fold_count = max(self.task.folds, MIN_DOMAIN_FOLDS)
        elif self._uses_moments:
            fold_count = self.task.folds
        else:
            fold_count = min(self.task.folds, math.ceil(MIN_VALIDATION_ROWS * self.task.folds / N))
        solved_width = min(E, 1 + (self.task.components or (N if self.should_use_pca(is_tuning=False) else E)))
        return FitDimensions(N, E, solved_width, self.targets.shape[1], M, B, fold_count, self._uses_moments)

    def check_memory(self, recipe: Recipe) -> None:
        """Raise ``InputError`` if the estimated peak memory of fitting ``recipe`` exceeds the available memory."""
        dimensions = self.get_fit_dimensions(recipe)
        required_bytes, advice = dimensions.estimate_memory(recipe)
        require_memory(
            required_bytes,
            f"Fitting {recipe.method_spec.name} to {dimensions}",
            advice + self.features.cardinality_note,
        )

    def should_use_pca(self, is_tuning: bool) -> bool:
        """Return whether to solve in the principal components of the features.

        For D > 2 N there are at most N components, which is the dual problem for any loss. Otherwise PCA only
        decorrelates the features, and its cost is amortised only over the many fits of a search (``is_tuning``).
        """
        N, D = self.shape[0], self.shape[1] - 1
        if self.task.components is not None:
            return D > 0
        return not self._uses_moments and D > 0 and (D > 2 * N or (is_tuning and 48 < min(N, D) <= 1500))

    @locked_cached_property
    def principal_components(self) -> PrincipalComponents:
        """The PCA of the standardised training features."""
        return PrincipalComponents.from_features(self.design[:, :-1], self.task.components)

    def should_balance_domains(self, recipe: Recipe) -> bool:
        """Return whether ``recipe`` weights all domains equally (Eq. 1), instead of all rows.

        It does unless the domain sizes differ so much that the noise of the small ones would dominate.
        """
        totals = np.bincount(self.codes, self.row_weights)
        return recipe.plain or bool(1 / (totals.mean() * (1 / totals).mean()) >= MIN_BALANCING_EFFICIENCY)

    def compute_risk_weights(self, balance_domains: bool) -> np.ndarray:
        """Return each row's weight in the risk on all rows, shape (N,), with sum 1."""
        totals = np.bincount(self.codes, self.row_weights)[:, None]
        return self.row_weights * compute_domain_multipliers(totals, balance_domains)[self.codes, 0]

    def get_risk(
        self, use_folds: bool, use_pca: bool, domain_folds: DomainFolds = None, balance_domains: bool = False
    ) -> Risk:
        """Return the cached risk on all rows, or on the cross-validation folds if ``use_folds``.

        The folds hold out rows, or whole domains if ``domain_folds`` is given.
        """

        def build_risk() -> Risk:
            if self._uses_moments:
                risk = self._build_moment_risk(use_folds, domain_folds, balance_domains)
            else:
                risk = self._build_row_risk(use_folds, use_pca, domain_folds, balance_domains)
            if domain_folds:  # each held-out domain is one sample of transfer, whatever its row count
                risk.effective_validation_count = sum(fold >= 0 for fold in domain_folds)
            elif use_folds:
                validation_weights = self.compute_risk_weights(balance_domains)[self.folds < risk.shape[0]]
                risk.effective_validation_count = compute_effective_sample_size(validation_weights)
            return risk

        return compute_once(self._risks, (use_folds, use_pca, domain_folds, balance_domains), build_risk)

    @property
    def _uses_moments(self) -> bool:
        is_tall = len(self.domains) * self.shape[1] <= self.shape[0]
        return self.loss.is_quadratic and is_tall and self.task.components is None

    @locked_cached_property
    def folds(self) -> np.ndarray:
        """Each row's cross-validation fold, shape (N,)."""
        return assign_folds(self.task, self.seed)

    def _compute_moments(self, groups: np.ndarray, group_count: int) -> torch.Tensor:
        get_design = partial(self.features.build_design, self.raw_features)
        return compute_moments(get_design, self.targets, self.row_weights, groups, group_count, self.shape[1])

    def _build_moment_risk(self, use_folds: bool, domain_folds: DomainFolds, balance_domains: bool) -> Risk:
        M = len(self.domains)
        if use_folds and not domain_folds:
            F = self.folds.max() + 1
            fold_moments = self._compute_moments(self.folds * M + self.codes, F * M).unflatten(0, (F, M))
            return MomentRisk(fold_moments.sum(dim=0), fold_moments, self.shape[1], balance_domains)
        total_moments = self._compute_moments(self.codes, M)
        folds = torch.tensor(domain_folds or (-1,))
        fold_moments = total_moments * (torch.arange(max(int(folds.max()), 0) + 1)[:, None] == folds)[..., None, None]
        return MomentRisk(total_moments, fold_moments, self.shape[1], balance_domains)

    def _build_row_risk(self, use_folds: bool, use_pca: bool, domain_folds: DomainFolds, balance_domains: bool) -> Risk:
        def get_design(rows: np.ndarray, dtype: type) -> np.ndarray:
            if use_pca:
                return self.principal_components.design.take(rows, axis=1).astype(dtype, copy=False).T
            return self.features.build_design(self.raw_features, rows, dtype)

        N = self.shape[0]
        if domain_folds:
            validation_mask = np.array(domain_folds)[self.codes, None] == np.arange(max(domain_folds) + 1)
        elif use_folds:
            fold_count = self.folds.max() + 1
            used_fold_count = min(fold_count, math.ceil(MIN_VALIDATION_ROWS * fold_count / N))
            validation_mask = self.folds[:, None] == np.arange(used_fold_count)
        else:
            validation_mask = np.zeros((N, 1), dtype=bool)
        width = len(self.principal_components.design) if use_pca else self.shape[1]
        multiplication_count = N * self.targets.shape[1] * width
        use_float32 = multiplication_count > (_FOLD_FLOAT32_THRESHOLD if use_folds else self.loss.float32_threshold)
        dtype = np.float32 if use_float32 else np.float64
        return RowRisk(
            get_design, self.targets, self.codes, self.row_weights, balance_domains, validation_mask, self.loss, dtype
        )
