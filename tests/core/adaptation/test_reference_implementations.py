"""Adaptation methods against reference implementations: scikit-learn, skada, cvxpy and SciPy."""

import cvxpy as cp
import numpy as np
import pytest
import skada
from scipy.linalg import subspace_angles
from scipy.special import softmax
from scipy.stats import norm
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.svm import SVC

from polydomain import MultiDomainClassifier
from polydomain.adaptation.algorithms.dispatch import fit_adaptation
from polydomain.adaptation.algorithms.dtsvm import compute_base_kernels
from polydomain.adaptation.algorithms.learned_transforms import (
    compute_pair_weights,
    learn_metric,
    learn_similarity,
    solve_low_rank_reconstruction,
)
from polydomain.adaptation.algorithms.reweighting import fit_domain_features, match_kernel_means
from polydomain.adaptation.algorithms.source_priors import ClassMixtures
from polydomain.adaptation.algorithms.subspaces import compute_pls_directions
from polydomain.adaptation.classifiers import PRECISION, LinearProblem, compute_default_ridge
from polydomain.adaptation.geometry import (
    Geodesic,
    compute_median_distance,
    compute_principal_axes,
    compute_squared_distances,
    compute_subspace_basis,
)
from polydomain.adaptation.methods import AdaptationConfig
from polydomain.adaptation.shift_diagnostics import compute_mmd_test, compute_separability
from polydomain.objective.losses import HINGE_SMOOTHING_WIDTH
from support.adaptation import fit_and_score, make_adaptation_data, make_blobs, make_rotation, make_table

FEATURE_STDS = np.array([2, 1.5, 1, 0.7, 0.4])
SOURCE = make_blobs(0, 90, 2 * np.eye(3, 5), FEATURE_STDS)
_UNSHIFTED_TARGET, TARGET_Y = make_blobs(1, 75, 2 * np.eye(3, 5), FEATURE_STDS)
TARGET = _UNSHIFTED_TARGET @ make_rotation(30, 5) + 0.5, TARGET_Y
S, T = SOURCE[0], TARGET[0]
ALL_ROWS, SAMPLE_DOMAIN = np.vstack([S, T]), np.repeat([1, -1], [len(S), len(T)])
UNSUPERVISED = make_adaptation_data(SOURCE, TARGET)
SUPERVISED = make_adaptation_data(SOURCE, TARGET, 12)


def solve_convex_problem(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints)).solve(cp.CLARABEL)


def compute_reference_scores(X, y, loss, ridge, weights=1.0, prior=None, l1=0.0):
    """Solve the objective of ``LinearProblem`` with cvxpy, and return the scores of the target rows."""
    W = cp.Variable((X.shape[1], 3))
    b = cp.Variable((1, 3))
    class_indicators = np.eye(3)[y]
    scores = (X - X.mean(axis=0)) @ W + np.ones((len(X), 1)) @ b + (prior(X) if prior else 0)
    if loss == "log":
        losses = cp.log_sum_exp(scores, axis=1) - cp.sum(cp.multiply(class_indicators, scores), axis=1)
    else:
        shortfall = cp.pos(1 + HINGE_SMOOTHING_WIDTH / 2 - cp.multiply(2 * class_indicators - 1, scores))
        losses = cp.huber(shortfall, HINGE_SMOOTHING_WIDTH) / (2 * HINGE_SMOOTHING_WIDTH)
    penalty = ridge / 2 * cp.sum_squares(W) + PRECISION / 2 * cp.sum_squares(b) + cp.sum(cp.multiply(l1, cp.abs(W)))
    solve_convex_problem(cp.sum(cp.multiply(weights, losses)) + penalty)
    return (T - X.mean(axis=0)) @ W.value + b.value + (prior(T) if prior else 0)


def test_baseline_matches_sklearn_logistic_regression_and_1nn():
    reference = LogisticRegression(C=1 / compute_default_ridge(S), tol=1e-8).fit(*SOURCE)
    actual = fit_adaptation(UNSUPERVISED, AdaptationConfig("source-only")).target(T)
    # The tolerance allows for the intercept penalty, which scikit-learn lacks.
    assert softmax(actual, axis=1) == pytest.approx(reference.predict_proba(T), abs=0.01)
    nearest = fit_adaptation(UNSUPERVISED, AdaptationConfig("source-only", classifier="1-nn")).target(T).argmax(axis=1)
    assert (nearest == KNeighborsClassifier(1).fit(*SOURCE).predict(T)).all()


@pytest.mark.parametrize(("method", "loss"), [("map-prior", "log"), ("asvm", "hinge")])
def test_source_prior_minimises_objective(method, loss):
    result = fit_adaptation(SUPERVISED, AdaptationConfig(method))
    assert result.source(T) == pytest.approx(
        compute_reference_scores(*SOURCE, loss, compute_default_ridge(S)), abs=2e-3
    )
    expected = compute_reference_scores(
        T[:12], TARGET_Y[:12], loss, compute_default_ridge(SUPERVISED.stack_labelled()), prior=result.source
    )
    assert result.target(T) == pytest.approx(expected, abs=2e-3)


def test_cdsvm_minimises_objective():
    result = fit_adaptation(SUPERVISED, AdaptationConfig("cdsvm"))
    X = SUPERVISED.stack_labelled()
    support_mask = (2 * np.eye(3)[SOURCE[1]] - 1) * result.source(S) < 1 + HINGE_SMOOTHING_WIDTH / 2
    target_similarity = rbf_kernel(S, T[:12], gamma=compute_median_distance(S, T[:12]) ** -2).mean(
        axis=1, keepdims=True
    )
    expected = compute_reference_scores(
        X,
        SUPERVISED.y,
        "hinge",
        compute_default_ridge(X),
        np.vstack([support_mask * target_similarity, np.ones((12, 3))]),
    )
    assert result.target(T) == pytest.approx(expected, abs=2e-3)


def test_weighted_sparse_fit_minimises_objective():
    weights = np.random.default_rng(0).exponential(size=len(S))
    l1 = np.outer([0, 1, 5, 30, 90], np.ones(3))
    model = LinearProblem(S, np.eye(3)[SOURCE[1]], weights=weights).fit_sparse(1.0, l1.T)
    assert model(T) == pytest.approx(
        compute_reference_scores(*SOURCE, "log", compute_default_ridge(S), weights, l1=l1), abs=2e-3
    )
    assert model.matrix[0].all()
    assert not model.matrix[-1].any()


def test_auto_penalty_is_large_for_noise_and_small_for_separable_classes():
    noise = make_blobs(0, 100, np.zeros((2, 20)))
    separable = make_blobs(0, 100, 6 * np.eye(2, 20))
    noise_penalty, separable_penalty = (
        LinearProblem(X, np.eye(2)[y]).select_penalty("auto", 0) for X, y in (noise, separable)
    )
    assert noise_penalty >= 10
    assert separable_penalty <= 0.1


def test_feda_matches_multi_domain_classifier():
    X, y, _ = make_table(SOURCE, TARGET, 12)
    reference = MultiDomainClassifier(["domain"], "feda", scaling="common").fit(X[y.notna()], y.dropna().astype(int))
    actual = fit_and_score(SOURCE, TARGET, "feda", 12, penalty="auto")
    assert actual.predict_proba(X) == pytest.approx(reference.predict_proba(X), abs=1e-4)


@pytest.mark.parametrize("uniformity_penalty", [0, 1])
@pytest.mark.parametrize("distance", [0, 7], ids=["near", "sum constraint active"])
def test_kmm_reaches_quadratic_programme_optimum(uniformity_penalty, distance):
    K, row_count = rbf_kernel(S, gamma=0.05), len(S)
    kappa = row_count * rbf_kernel(S, T + distance, gamma=0.05).mean(axis=1) - uniformity_penalty * (distance > 0)
    beta = cp.Variable(row_count)
    actual = match_kernel_means(K, kappa, uniformity_penalty)
    objective = (
        cp.quad_form(beta, cp.psd_wrap(K)) / 2 - kappa @ beta + uniformity_penalty / 2 * cp.sum_squares(beta - 1)
    )
    optimum = solve_convex_problem(objective, beta >= 0, beta <= 1000, cp.abs(cp.mean(beta) - 1) <= 1 - row_count**-0.5)
    beta.value = actual
    assert objective.value == pytest.approx(optimum, rel=1e-4)
    assert actual.min() >= 0
    assert (abs(actual.mean() - row_count**-0.5) < 1e-9) == (distance > 0)


def test_kmm_objective_is_no_worse_than_skada():
    K = rbf_kernel(S, gamma=0.05)
    kappa = len(S) * rbf_kernel(S, T, gamma=0.05).mean(axis=1)
    skada_weights = skada.KMMReweightAdapter(gamma=0.05).fit(ALL_ROWS, sample_domain=SAMPLE_DOMAIN).source_weights_
    actual_objective, skada_objective = (
        beta @ K @ beta / 2 - kappa @ beta for beta in (match_kernel_means(K, kappa, 0), skada_weights)
    )
    assert actual_objective <= skada_objective


def test_density_ratios_match_skada():
    def compute_source_weights(adapter, X=ALL_ROWS):
        return adapter.fit(X, sample_domain=SAMPLE_DOMAIN).compute_weights(X, sample_domain=SAMPLE_DOMAIN)[: len(S)]

    kernel_std = compute_median_distance(S, T) / 2 * len(T) ** (-1 / 9)
    actual = fit_adaptation(UNSUPERVISED, AdaptationConfig("density-ratio", density="kernel")).weights
    assert actual == pytest.approx(
        compute_source_weights(skada.DensityReweightAdapter(KernelDensity(bandwidth=kernel_std))), rel=1e-5
    )

    features = fit_domain_features(S, T, 1.0, 0)(ALL_ROWS)
    domain_classifier = LogisticRegression(C=2 / compute_default_ridge(features), class_weight="balanced", tol=1e-8)
    # skada 0.6 gives P_s / P_t where Eq. 9 asks for P_t / P_s.
    expected = compute_source_weights(skada.DiscriminatorReweightAdapter(domain_classifier), features) ** -0.5
    actual = fit_adaptation(UNSUPERVISED, AdaptationConfig("density-ratio", strength=0.5)).weights
    assert actual == pytest.approx(expected / expected.mean(), rel=0.01)


@pytest.mark.parametrize("rows", [slice(None), slice(4)], ids=["tall", "wide"])
def test_coral_matches_skada(rows):
    data = make_adaptation_data(SOURCE, (T[rows], TARGET_Y[rows]))
    X = np.vstack([S, T[rows]])
    sample_domain = SAMPLE_DOMAIN[: len(S) + len(T[rows])]
    expected = skada.CORALAdapter(reg=0.5).fit_transform(X, sample_domain=sample_domain)[: len(S)]
    actual = fit_adaptation(data, AdaptationConfig("coral", strength=1.0)).source.mapping(S)
    assert actual - T[rows].mean(axis=0) == pytest.approx(expected, abs=1e-8)


def test_subspace_alignment_matches_skada():
    expected = skada.SubspaceAlignmentAdapter(3).fit_transform(ALL_ROWS, sample_domain=SAMPLE_DOMAIN)
    result = fit_adaptation(UNSUPERVISED, AdaptationConfig("subspace-alignment", components=3))
    actual = np.vstack([result.source.mapping(S), result.target.mapping(T)])
    assert actual * np.sign(actual[0] * expected[0]) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("shape", [(40, 9), (9, 40), (300, 280), (280, 300)])
def test_principal_axes_match_sklearn(shape):
    X = np.random.default_rng(0).standard_normal(shape) * np.geomspace(1, 0.01, shape[1]) + 3
    variances, axes = compute_principal_axes(X, 2)
    reference = PCA(2, svd_solver="full").fit(X)
    assert variances * len(X) / (len(X) - 1) == pytest.approx(reference.explained_variance_, rel=1e-4)
    assert abs(reference.components_ @ axes) == pytest.approx(np.eye(2), abs=1e-3)


@pytest.mark.parametrize("dimension", [1, 2, 4], ids=["lines", "planes", "overlapping"])
def test_geodesic_interpolates_subspaces_and_kernel_matches_integral(dimension):
    source = compute_subspace_basis(S, dimension)
    target = compute_subspace_basis(T, dimension)
    geodesic = Geodesic.from_bases(source, target)
    for t in (0, 0.3, 1):
        assert geodesic.compute_basis(t).T @ geodesic.compute_basis(t) == pytest.approx(np.eye(dimension))
        assert subspace_angles(geodesic.compute_basis(t), source) == pytest.approx(
            t * subspace_angles(source, target), abs=1e-7
        )
    assert geodesic.compute_basis(1) @ geodesic.compute_basis(1).T == pytest.approx(target @ target.T)
    for factor, t_values in (
        (geodesic.compute_integrated_factor(), (np.arange(2000) + 0.5) / 2000),
        (geodesic.compute_sampled_factor(4), np.linspace(0, 1, 4)),
    ):
        stack = np.hstack([geodesic.compute_basis(t) for t in t_values])
        assert factor @ factor.T == pytest.approx(stack @ stack.T / len(t_values), abs=1e-6)


def test_pls_matches_sklearn():
    Y = np.eye(3)[SOURCE[1]]
    expected = PLSRegression(3, scale=False, tol=1e-14, max_iter=10_000).fit(S, Y).x_weights_
    assert abs(compute_pls_directions(S, Y, 3).T @ expected) == pytest.approx(np.eye(3), abs=1e-4)


SAME_CLASS_MASK = SOURCE[1][:12, None] == TARGET_Y[:6]


def test_itml_minimises_objective():
    differences = (S[:12, None] - T[:6]).reshape(-1, 5)
    initial_distances = np.square(differences).sum(axis=1)
    W = cp.Variable((5, 5), PSD=True)
    distances = cp.sum(cp.multiply(differences @ W, differences), axis=1)
    u, ell = np.percentile(initial_distances, [5, 95])
    same_class_mask = SAME_CLASS_MASK.ravel()
    violations = cp.mean(cp.square(cp.pos(distances[same_class_mask] - u))) + cp.mean(
        cp.square(cp.pos(ell - distances[~same_class_mask]))
    )
    solve_convex_problem(cp.trace(W) - cp.log_det(W) + 20 * violations / initial_distances.mean() ** 2)
    L = learn_metric(S[:12], T[:6], SAME_CLASS_MASK, 20)
    assert pytest.approx(W.value, abs=2e-3) == L @ L.T


def test_arct_minimises_objective():
    W, narrow_target = cp.Variable((5, 2)), T[:6, :2]
    offsets = S[:12] @ T[:6].T / 10
    violations = cp.square(cp.pos(1 - cp.multiply(2 * SAME_CLASS_MASK - 1, offsets + S[:12] @ W @ narrow_target.T)))
    solve_convex_problem(
        cp.sum_squares(W) / 2 + 30 * cp.sum(cp.multiply(compute_pair_weights(SAME_CLASS_MASK), violations))
    )
    assert learn_similarity(S[:12], narrow_target, offsets, SAME_CLASS_MASK, 30) == pytest.approx(W.value, abs=1e-4)


def test_rdalr_is_feasible_optimal_given_rotation_and_better_than_identity():
    source, target = S[:20].T / 3, T[:3].T / 3

    def compute_optimum(W):
        Z = cp.Variable((3, 20))
        return solve_convex_problem(cp.normNuc(Z) + cp.sum(cp.norm(W @ source - target @ Z, axis=0)))

    W, Z, E = solve_low_rank_reconstruction(source, target, 1.0)
    assert W @ source == pytest.approx(target @ Z + E, abs=1e-4)
    actual = np.linalg.norm(Z, "nuc") + np.linalg.norm(E, axis=0).sum()
    assert actual == pytest.approx(compute_optimum(W), rel=0.005)
    assert actual < 0.95 * compute_optimum(np.eye(5))


@pytest.mark.parametrize("class_count", [2, 3])
def test_dtsvm_matches_svc_with_learned_kernel(class_count):
    y = SOURCE[1] % class_count
    result = fit_adaptation(make_adaptation_data((S, y), TARGET), AdaptationConfig("dtsvm"))

    def compute_kernel(A):
        return np.tensordot(result.details["mixture"], compute_base_kernels(A, S, compute_median_distance(S, T)), 1)

    reference = SVC(C=4, kernel="precomputed", tol=1e-5, break_ties=True).fit(compute_kernel(S), y)
    assert (result.target(T).argmax(axis=1) == reference.predict(compute_kernel(T))).all()


def test_class_mixtures_match_gaussian_densities_and_map_means():
    generator = np.random.default_rng(0)
    mixtures = ClassMixtures(np.full((3, 2), 1 / 6), generator.normal(size=(3, 2, 5)), generator.uniform(1, 2, (2, 5)))
    densities = norm.pdf(T[:, None, None], mixtures.means, np.sqrt(mixtures.variances)).prod(axis=3)
    assert softmax(mixtures(T), axis=1) == pytest.approx(densities.sum(axis=2) / densities.sum(axis=(1, 2))[:, None])
    responsibilities = (densities[TARGET_Y == 1, 1].T / densities[TARGET_Y == 1, 1].sum(axis=1))[0]
    alpha = responsibilities.sum() / (responsibilities.sum() + 16)
    mean = np.average(T[TARGET_Y == 1], axis=0, weights=responsibilities)
    assert mixtures.adapt_parameters(T, TARGET_Y, 16).means[1, 0] == pytest.approx(
        alpha * mean + (1 - alpha) * mixtures.means[1, 0]
    )


def test_mmd_matches_unbiased_estimate():
    gamma = 1 / np.median(compute_squared_distances(ALL_ROWS, ALL_ROWS)[np.triu_indices(len(ALL_ROWS), 1)])
    within = [(rbf_kernel(X, gamma=gamma).sum() - len(X)) / (len(X) * (len(X) - 1)) for X in (S, T)]
    mmd, p_value = compute_mmd_test(S, T)
    assert mmd**2 == pytest.approx(sum(within) - 2 * rbf_kernel(S, T, gamma=gamma).mean())
    assert p_value < 0.05


def test_diagnostics_detect_no_shift_in_high_dimensional_noise():
    pairs = np.random.default_rng(0).standard_normal((40, 2, 40, 60))
    assert np.mean([compute_mmd_test(a, b)[1] <= 0.05 for a, b in pairs]) <= 0.125
    assert np.mean([compute_separability(a, b) for a, b in pairs]) == pytest.approx(0.5, abs=0.03)
    assert compute_separability(pairs[0, 0], pairs[0, 1] + 1) > 0.95
