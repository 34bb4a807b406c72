"""Source as prior (survey section 4): a source model regularises a model of the labelled target rows."""

import threading
import warnings
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import log_expit, log_softmax, logsumexp, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from torch import Tensor

from polydomain.adaptation.classifiers import (
    PRECISION,
    LinearProblem,
    assign_stratified_folds,
    compute_default_ridge,
    minimise_with_autograd,
)
from polydomain.adaptation.data import AdaptationData
from polydomain.adaptation.geometry import GaussianKernel, compute_median_distance
from polydomain.adaptation.mappings import AdaptationResult, Affine, DomainPipeline
from polydomain.adaptation.methods import AdaptationConfig
from polydomain.families import HINGE, LOG, Family
from polydomain.objective.losses import HINGE_SMOOTHING_WIDTH
from polydomain.utils.convergence import warn_unless_converged

_ROWS_PER_COMPONENT = 25
_MAX_COMPONENTS = 16
_RELEVANCE_GRID = (16, 64, 4, 1)
_warning_filters_lock = threading.Lock()
"""The filters are process-wide: overlapping ``catch_warnings`` blocks would leave the "ignore" filter installed."""


def _fit_source_model(data: AdaptationData, config: AdaptationConfig, family: Family) -> tuple[Affine, float]:
    """Return a linear classifier of the labelled source rows, and the penalty that it was fitted with."""
    problem = LinearProblem(data.source.labelled, data.encode_one_hot(data.source.y), family)
    penalty = problem.select_penalty(config.penalty, data.seed)
    return problem.fit(penalty), penalty


def _fit_with_source_prior(data: AdaptationData, config: AdaptationConfig, family: Family) -> AdaptationResult:
    prior = _fit_source_model(data, config, family)[0]
    ridge = compute_default_ridge(data.stack_labelled())
    problem = LinearProblem(data.target.labelled, data.encode_one_hot(data.target.y), family, prior=prior, ridge=ridge)
    return AdaptationResult(DomainPipeline(prior), DomainPipeline(problem.fit(config.penalty, data.seed)))


def fit_map_prior(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Minimise the target's log loss + ridge / 2 |W - W_source|², a Gaussian prior on W (Eq. 13)."""
    return _fit_with_source_prior(data, config, LOG)


def fit_asvm(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Minimise the target's one-vs-rest hinge loss of ``f_source(x) + w'x``, plus ridge / 2 |w|².

    The kernel is linear, and the hinge loss is smoothed.
    """
    return _fit_with_source_prior(data, config, HINGE)


def fit_cdsvm(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Minimise the target's one-vs-rest hinge loss + sum_j s(v_j) hinge(v_j) + ridge / 2 |w|².

    The v_j are the support vectors of the source SVM, and s is the mean Gaussian kernel value over the labelled target
    rows, with width ``bandwidth`` * median distance. The SVMs are linear, and the hinge loss is smoothed.
    """
    source, target = data.source, data.target.labelled
    # The source's penalty is reused, because support vectors are a biased sample for cross-validation.
    prior, penalty = _fit_source_model(data, config, HINGE)
    support_mask = (
        HINGE.encode_classes(data.encode_one_hot(source.y)) * prior(source.labelled) < 1 + HINGE_SMOOTHING_WIDTH / 2
    )
    kernel = GaussianKernel(target, config["bandwidth"] * compute_median_distance(source.labelled, target))
    # DomainPipeline is used only for its batching.
    target_similarity = DomainPipeline(lambda X: kernel.compute_row_means(X)[:, None])(source.labelled)
    weights = np.vstack([support_mask * target_similarity, np.ones((len(target), len(data.classes)))])
    problem = LinearProblem(data.stack_labelled(), data.encode_one_hot(data.y), HINGE, weights)
    return AdaptationResult(
        DomainPipeline(prior), DomainPipeline(problem.fit(penalty)), support_mask.any(axis=1) * target_similarity[:, 0]
    )


@dataclass(frozen=True)
class MixtureOfExperts:
    """A gated mixture of a general logistic regression and a domain-specific one."""

    score_mapping: Affine
    """Returns 2C + 1 columns: the general scores, the domain-specific scores, and the gate's logit."""

    def __call__(self, X: np.ndarray) -> np.ndarray:
        scores = self.score_mapping(X)
        general, specific = (log_softmax(part, axis=1) for part in np.split(scores[:, :-1], 2, axis=1))
        return np.logaddexp(general + log_expit(-scores[:, -1:]), specific + log_expit(scores[:, -1:]))


def fit_mega(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Maximise, under Gaussian priors, the sum over labelled rows of

        log [g_d(x) P_d(y | x) + (1 - g_d(x)) P_general(y | x)]

    where d is the row's domain and the gate g_d is the probability that x is specific to that domain. The original
    derives g from naive Bayes on binary features, which gives a logistic function of x, and optimises by conditional
    EM. This fits the logistic function directly, and maximises the same conditional likelihood by L-BFGS from g = 1/2.
    """
    X = data.stack_labelled()
    class_count = len(data.classes)
    pooled = LinearProblem(X, data.encode_one_hot(data.y))
    row_counts = [len(data.source.y), len(data.target.y)]
    designs = pooled.X.split(row_counts)
    labels = torch.from_numpy(data.y)[None].split(row_counts, dim=1)
    penalty = pooled.select_penalty(config.penalty, data.seed)
    ridges = torch.full((X.shape[1] + 1,), penalty * pooled.ridge, dtype=pooled.dtype)
    ridges[-1] = PRECISION

    def split_domain_weights(W: Tensor) -> list[Tensor]:
        return [torch.cat([W[:class_count], specific]) for specific in W[class_count:].chunk(2)]

    def compute_objective(W: Tensor) -> Tensor:
        total = (ridges * W.square()).sum() / 2
        for weights, design, y in zip(split_domain_weights(W), designs, labels, strict=True):
            general, specific, gate_logits = (weights @ design.T).split(class_count)
            general, specific = (part.log_softmax(dim=0).gather(0, y) for part in (general, specific))
            total = (
                total
                - (torch.logaddexp(general, specific + gate_logits) - torch.nn.functional.softplus(gate_logits)).sum()
            )
        return total

    row_fractions = torch.tensor([len(X), *row_counts]).repeat_interleave(
        torch.tensor([class_count, class_count + 1, class_count + 1])
    ) / len(X)
    curvature = ridges + row_fractions[:, None] * pooled.curvature / (2 * class_count)
    solution, status = minimise_with_autograd(compute_objective, torch.zeros_like(curvature), curvature)
    warn_unless_converged(status, config.method_spec.name)
    pipelines = []
    for weights in split_domain_weights(solution):
        matrix = weights.T.double().numpy()
        pipelines.append(
            DomainPipeline(MixtureOfExperts(Affine(matrix[:-1], matrix[-1] - pooled.feature_mean @ matrix[:-1])))
        )
    return AdaptationResult(pipelines[0], pipelines[1])


@dataclass(frozen=True)
class ClassMixtures:
    """One mixture of K Gaussians per class, with diagonal covariances shared between classes."""

    weights: np.ndarray
    """The joint probabilities of class and component, shape (C, K)."""
    means: np.ndarray
    """Shape (C, K, D)."""
    variances: np.ndarray
    """Shape (K, D)."""

    def compute_log_joint(self, X: np.ndarray) -> np.ndarray:
        """Return log P(x, class, component) up to a constant, shape (N, C, K)."""
        scaled_means = self.means / self.variances
        constants = np.log(self.weights) - (scaled_means * self.means + np.log(self.variances)).sum(axis=2) / 2
        return np.tensordot(X, scaled_means, (1, 2)) - (np.square(X) @ (0.5 / self.variances).T)[:, None] + constants

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return logsumexp(self.compute_log_joint(X), axis=2)

    def adapt_parameters(self, X: np.ndarray, y: np.ndarray, relevance: float) -> ClassMixtures:
        """Return the mixtures after one step of Reynolds' MAP adaptation to ``X`` and ``y``.

        Each current mean has a pseudo-count of ``relevance``, and the current weights a total of ``relevance * C``.
        """
        counts = np.zeros_like(self.weights)
        sums = np.zeros_like(self.means)
        for class_index in np.unique(y):
            class_mixture = ClassMixtures(self.weights[[class_index]], self.means[[class_index]], self.variances)
            rows = X[y == class_index]
            responsibilities = softmax(class_mixture.compute_log_joint(rows)[:, 0], axis=1)
            counts[class_index] = responsibilities.sum(axis=0)
            sums[class_index] = responsibilities.T @ rows
        relevance = max(relevance, 1e-9)
        weights = counts + relevance * len(counts) * self.weights
        means = (sums + relevance * self.means) / (counts + relevance)[..., None]
        return ClassMixtures(weights / weights.sum(), means, self.variances)


def fit_adapted_gmm(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Adapt a mixture per class by MAP: mean = (sum of rows + strength * prior mean) / (row count + strength).

    A background mixture is fitted to the source without labels. The survey adapts it directly to the target classes;
    this adapts it to the source classes first, so that the source labels are used. As Reynolds recommends, variances
    are not adapted; a tenth of the mean feature variance is added to them. The default ``strength`` maximises the
    likelihood of held-out target rows.
    """
    X = data.source.labelled
    class_count = len(data.classes)
    default_components = min(max(len(X) // (class_count * max(X.shape[1], _ROWS_PER_COMPONENT)), 1), _MAX_COMPONENTS)
    components = min(config["components"] or default_components, len(X))
    variance_floor = 0.1 * X.var(axis=0).mean() + 1e-6
    background = GaussianMixture(components, covariance_type="diag", reg_covar=variance_floor, random_state=data.seed)
    # The background mixture only initialises the adaptation, so it need not converge.
    with _warning_filters_lock, warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        background.fit(X if len(X) > 1 else X[[0, 0]])
    weights, means = (np.stack([part] * class_count) for part in (background.weights_ / class_count, background.means_))
    source = ClassMixtures(weights, means, background.covariances_).adapt_parameters(
        data.source.labelled, data.source.y, 1
    )
    T, target_y = data.target.labelled, data.target.y
    folds = assign_stratified_folds(target_y, data.seed)

    def compute_held_out_log_likelihood(relevance: float) -> float:
        fits = (
            (source.adapt_parameters(T[folds != fold], target_y[folds != fold], relevance), folds == fold)
            for fold in set(folds)
        )
        return sum(
            float((mixtures(T[held_out_mask]) * data.encode_one_hot(target_y[held_out_mask])).sum())
            for mixtures, held_out_mask in fits
        )

    relevance = (
        max(_RELEVANCE_GRID, key=compute_held_out_log_likelihood) if config["strength"] is None else config["strength"]
    )
    return AdaptationResult(DomainPipeline(source), DomainPipeline(source.adapt_parameters(T, target_y, relevance)))
