"""Importance weighting (survey section 3): weight each source row (x, y) by P_t(x, y) / P_s(x, y), as in Eq. 5."""

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax
from torch import Tensor

from polydomain.adaptation.classifiers import LinearProblem, fit_inverse_temperature
from polydomain.adaptation.data import AdaptationData
from polydomain.adaptation.geometry import (
    GaussianKernel,
    KernelEmbedding,
    compute_median_distance,
    compute_squared_distances,
)
from polydomain.adaptation.mappings import AdaptationResult, DomainPipeline
from polydomain.adaptation.methods import AdaptationConfig
from polydomain.errors import InputError, format_list
from polydomain.solvers.optimisers import minimise_proximal
from polydomain.utils.convergence import Status, warn_unless_converged

MAX_WEIGHT = 1000.0
"""The upper bound B on each KMM weight."""
_MAX_ANCHORS_PER_DOMAIN = 100
_MAX_DOMAIN_CLASSIFIER_ROWS = 2500
"""The labelled and the unlabelled rows per domain that train the domain classifier. It weights all source rows."""


def _fit_weighted(
    data: AdaptationData, config: AdaptationConfig, weights: np.ndarray, **details: np.ndarray
) -> AdaptationResult:
    """Fit a weighted linear classifier.

    Source ``weights`` are normalised to mean 1, so that the penalty keeps its scale. Target rows have weight 1.
    """
    weights = weights / weights.mean() if weights.any() else np.ones(len(weights))
    row_weights = np.concatenate([weights, np.ones(len(data.target.y))])
    problem = LinearProblem(data.stack_labelled(), data.encode_one_hot(data.y), weights=row_weights)
    return AdaptationResult.from_classifier(problem.fit(config.penalty, data.seed), weights, **details)


def fit_class_prior(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Weight each source row by P_t(y) / P_s(y) (Eq. 6), or with ``resample`` draw N rows in those proportions.

    Priors that are not given are estimated from the target's rows by ``estimate_priors``.
    """
    y = data.source.y
    priors = _normalise_given_priors(data, config) if config["priors"] else estimate_priors(data, config)
    weights = priors[y] / np.bincount(y)[y]
    if config["resample"] and weights.any():
        weights = np.random.default_rng(data.seed).multinomial(len(y), weights / weights.sum()).astype(float)
    return _fit_weighted(data, config, weights, priors=priors)


def _normalise_given_priors(data: AdaptationData, config: AdaptationConfig) -> np.ndarray:
    given_priors = dict(config["priors"])
    classes = data.classes.tolist()
    if given_priors.keys() != set(classes):
        raise InputError(f"priors must name exactly these classes: {format_list(map(repr, classes), 20)}.")
    return np.array([given_priors[name] for name in classes]) / sum(given_priors.values())


def estimate_priors(data: AdaptationData, config: AdaptationConfig) -> np.ndarray:
    """Estimate the target's class priors by maximum likelihood (Saerens' EM), with a pseudo-count of 1 per class.

    EM needs calibrated probabilities, so the source classifier is first temperature-scaled on its out-of-fold scores.
    """
    problem = LinearProblem(data.source.labelled, data.encode_one_hot(data.source.y))
    penalty = problem.select_penalty(config.penalty, data.seed)
    held_out_scores = problem.compute_held_out_scores(penalty, data.seed)
    inverse_temperature = fit_inverse_temperature(held_out_scores, data.source.y, (0.5, 5))[0]
    classifier = problem.fit(penalty)
    source_probabilities, target_probabilities = (
        softmax(inverse_temperature * classifier(X), axis=1).clip(min=1e-300)
        for X in (data.source.labelled, data.target.all_rows)
    )
    priors = source_probabilities.mean(axis=0)
    likelihoods = target_probabilities / priors
    status = Status.STEP_LIMIT
    for _ in range(500):
        previous_priors = priors
        counts = 1 + priors * ((1 / (likelihoods @ priors)) @ likelihoods)
        priors = counts / counts.sum()
        if np.abs(priors - previous_priors).max() < 1e-7:
            status = Status.CONVERGED
            break
    warn_unless_converged(status, "The EM estimate of the class priors")
    return priors


def fit_density_ratio(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Weight each source row by (P_t(x) / P_s(x)) ** strength (Eq. 9).

    The ratio is the odds of a logistic domain classifier on the output of ``fit_domain_features``, or the ratio of two
    Gaussian kernel density estimates whose standard deviation is ``bandwidth`` * median distance / 2 * Scott's factor.
    Unlike in the original, weights are capped at √N times their mean, because one row would otherwise dominate when
    the domains barely overlap.
    """
    X = data.source.labelled
    sample = data.subsample_rows(_MAX_DOMAIN_CLASSIFIER_ROWS) if config["density"] == "classifier" else data
    source, target = sample.source.all_rows, sample.target.all_rows
    if config["density"] == "classifier":
        mapping = fit_domain_features(source, target, config["bandwidth"], data.seed)
        problem = build_domain_classification_problem(mapping(source), mapping(target))
        # If the domains have equal means, large penalties are worse than chance on held-out rows.
        penalty = problem.select_penalty(config.penalty, data.seed, search_whole_grid=True)
        scores = DomainPipeline(problem.fit(penalty), mapping)(X)
        log_ratios = scores[:, 1] - scores[:, 0]
    else:
        scott_factor = min(len(source), len(target)) ** (-1 / (X.shape[1] + 4))
        kernel_std = config["bandwidth"] * compute_median_distance(source, target) / 2 * scott_factor
        log_ratios = _compute_log_density(X, target, kernel_std) - _compute_log_density(X, source, kernel_std)
    return _fit_weighted(data, config, _truncate_weights(config["strength"] * log_ratios))


def fit_domain_features(source: np.ndarray, target: np.ndarray, bandwidth: float, seed: int) -> KernelEmbedding:
    """Return Gaussian kernel features of width ``bandwidth`` * median distance, anchored at random rows of each domain.

    A classifier that is linear in the original features detects only a difference in means, which per-domain
    standardisation removes.
    """
    generator = np.random.default_rng(seed)
    anchors = np.vstack([X[generator.permutation(len(X))[:_MAX_ANCHORS_PER_DOMAIN]] for X in (source, target)])
    return KernelEmbedding.from_anchors(anchors, bandwidth)


def _truncate_weights(log_ratios: np.ndarray) -> np.ndarray:
    """Return weights proportional to ``exp(log_ratios)``, capped so that none exceeds √N times their mean."""

    def compute_weights(log_cap: float) -> np.ndarray:
        return np.exp((log_ratios - log_cap).clip(max=0))

    def compute_excess(log_cap: float) -> float:
        return compute_weights(log_cap).mean() - len(log_ratios) ** -0.5

    max_log_ratio = log_ratios.max()
    if compute_excess(max_log_ratio) >= 0:
        return compute_weights(max_log_ratio)
    return compute_weights(brentq(compute_excess, log_ratios.min(), max_log_ratio))


def build_domain_classification_problem(source: np.ndarray, target: np.ndarray) -> LinearProblem:
    """Build the problem of classifying source (class 0) against target (class 1), with equal weight per domain."""
    counts = np.array([len(source), len(target)])
    weights = np.repeat(counts.mean() / counts, counts)
    return LinearProblem(np.vstack([source, target]), np.repeat(np.eye(2), counts, axis=0), weights=weights)


def _compute_log_density(X: np.ndarray, samples: np.ndarray, kernel_std: float) -> np.ndarray:
    """Return the Gaussian kernel log density of ``samples`` at ``X``, shape (N,), without its normalising constant."""
    batches = np.array_split(X, len(X) * len(samples) // 4_000_000 + 1)
    return np.concatenate(
        [logsumexp(compute_squared_distances(batch, samples) / (-2 * kernel_std**2), axis=1) for batch in batches]
    )


def fit_kmm(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Match the domains' means (Eq. 10) under a Gaussian kernel of width ``bandwidth`` * median distance."""
    source, target = data.source.labelled, data.target.all_rows
    width = config["bandwidth"] * compute_median_distance(source, target)
    K = GaussianKernel(source, width)(source)
    kappa = len(source) * GaussianKernel(target, width).compute_row_means(source)
    return _fit_weighted(data, config, match_kernel_means(K, kappa, config["strength"]))


def match_kernel_means(K: np.ndarray, kappa: np.ndarray, uniformity_penalty: float) -> np.ndarray:
    """Return the weights β, shape (N,), that minimise

        β'Kβ / 2 - kappa'β + uniformity_penalty / 2 |β - 1|²

    subject to 0 ≤ β ≤ ``MAX_WEIGHT`` and |mean β - 1| ≤ 1 - 1 / √N. The original has ``uniformity_penalty=0``. The
    extra term prevents the weight from concentrating on a few rows when ``K`` is ill-conditioned.
    """
    row_count = len(K)
    slack = 1 - len(K) ** -0.5
    gram = torch.from_numpy(K)
    initial_gradient = torch.from_numpy(K.sum(axis=1) - kappa)

    def evaluate_objective(x: Tensor) -> tuple[float, Tensor]:
        displacement = x - 1  # the returned value is relative to the objective at uniform weights
        hessian_product = torch.addmv(displacement, gram, displacement, beta=uniformity_penalty)
        return float(displacement.dot(hessian_product / 2 + initial_gradient)), hessian_product + initial_gradient

    def project_onto_constraints(x: Tensor, _: Tensor) -> Tensor:
        def compute_clipped_mean(offset: float) -> float:
            return float((x - offset).clamp(0, MAX_WEIGHT).mean())

        current_mean = compute_clipped_mean(0)
        feasible_mean = min(max(current_mean, 1 - slack), 1 + slack)
        offset = (
            0
            if feasible_mean == current_mean
            else brentq(
                lambda candidate: compute_clipped_mean(candidate) - feasible_mean, float(x.min()) - 3, float(x.max())
            )
        )
        return (x - offset).clamp(0, MAX_WEIGHT)

    uniform_weights = torch.ones(row_count, dtype=torch.float64)
    weights, status = minimise_proximal(
        evaluate_objective,
        lambda _: 0,
        project_onto_constraints,
        uniform_weights,
        lambda _: uniform_weights * row_count,
        1e-7,
        1000,
    )
    warn_unless_converged(status, "KMM")
    return weights.numpy()
