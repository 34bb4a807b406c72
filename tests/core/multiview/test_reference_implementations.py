"""Each method against an independent solution of its objective."""

from itertools import permutations

import cvxpy as cp
import numpy as np
import pytest
from scipy.linalg import block_diag, eigh
from sklearn import cross_decomposition, decomposition
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.metrics.pairwise import cosine_similarity, rbf_kernel
from sklearn.neighbors import KNeighborsClassifier

from cca_peer import KCCA, RidgeCCA
from polydomain.families import HINGE
from polydomain.multiview import gma, retrieval
from polydomain.multiview.classifiers import EPSILON, fit_coupled_classifiers
from polydomain.multiview.estimator import TwoViewModel
from polydomain.multiview.scatter_matrices import BETWEEN_CLASS_NEIGHBOURS, WITHIN_CLASS_NEIGHBOURS, ScatterMatrices
from polydomain.objective.losses import HINGE_SMOOTHING_WIDTH
from support.multiview import assert_same_axes, make_two_view_classification, standardise_views

X, VIEWS, Y = make_two_view_classification(row_count=130, class_count=4)
A, B = standardise_views(X, VIEWS)
DATA = ScatterMatrices([A, B], Y, 4)


def compute_embeddings(method, **hyperparameters):
    model = TwoViewModel(VIEWS, method, **hyperparameters).fit(X, Y)
    return [model.transform(X, view) for view in (0, 1)]


def assert_same_axes_in_both_views(actual, expected, tolerance=1e-6):
    for actual_view, expected_view in zip(actual, expected, strict=True):
        assert_same_axes(actual_view, expected_view, tolerance)


def compute_reference_cca(first, second, dimensions):
    return cross_decomposition.CCA(dimensions, max_iter=5000, tol=1e-14).fit_transform(first, second)


def compute_reference_lda(view):
    return LinearDiscriminantAnalysis().fit_transform(view, Y)


def test_pca_lda_and_cca_match_sklearn():
    assert_same_axes_in_both_views(
        compute_embeddings("pca", dimensions=3), [decomposition.PCA(3).fit_transform(view) for view in (A, B)]
    )
    assert_same_axes_in_both_views(
        compute_embeddings("lda", dimensions=9, shrinkage=0), [compute_reference_lda(A), compute_reference_lda(B)]
    )
    assert_same_axes_in_both_views(compute_embeddings("cca", dimensions=3, shrinkage=0), compute_reference_cca(A, B, 3))
    assert_same_axes_in_both_views(
        compute_embeddings("lda-cca", dimensions=3, shrinkage=0),
        compute_reference_cca(compute_reference_lda(A), compute_reference_lda(B), 3),
    )


def test_general_gma_eigenproblem_recovers_pca_lda_and_cca():
    """Explicit zero matrices, instead of None, select the general branch of ``gma.solve``."""
    zeros, zero_cross = [np.zeros((6, 6)), np.zeros((5, 5))], np.zeros((6, 5))
    W, _ = gma.solve([DATA.total[0], zeros[1]], [np.eye(6), np.eye(5)], zero_cross, 3)
    assert_same_axes(A @ W, decomposition.PCA(3).fit_transform(A))
    _, W = gma.solve([zeros[0], DATA.between[1]], DATA.within, zero_cross, 9)
    assert_same_axes(B @ W, compute_reference_lda(B))
    first, second = gma.solve(zeros, DATA.total, DATA.cross, 3)
    assert_same_axes_in_both_views([A @ first, B @ second], compute_reference_cca(A, B, 3))


def convert_to_cca_zoo_shrinkage(shrinkage, mean_variance):
    """cca-zoo blends with the identity itself, and divides covariances by N - 1."""
    ratio = shrinkage * mean_variance / (1 - shrinkage) * len(X) / (len(X) - 1)
    return ratio / (1 + ratio)


@pytest.mark.parametrize("shrinkage", [0.01, 0.6])
def test_cca_and_kcca_match_cca_zoo(shrinkage):
    reference = RidgeCCA(4, shrinkage=convert_to_cca_zoo_shrinkage(shrinkage, 1))
    assert_same_axes_in_both_views(
        compute_embeddings("cca", dimensions=4, shrinkage=shrinkage), reference.fit_transform([A, B])
    )

    gammas = [1 / (2 * view.shape[1]) for view in (A, B)]
    mean_variances = [
        (1 - rbf_kernel(view, gamma=gamma).mean()) / len(X) for view, gamma in zip((A, B), gammas, strict=True)
    ]
    reference = KCCA(
        4,
        kernel="rbf",
        gamma=gammas,
        shrinkage=[convert_to_cca_zoo_shrinkage(shrinkage, mean_variance) for mean_variance in mean_variances],
    )
    assert_same_axes_in_both_views(
        compute_embeddings("kcca", dimensions=4, shrinkage=shrinkage), reference.fit_transform([A, B]), 1e-5
    )


def test_nystrom_approximation_is_close_to_exact_kernel():
    exact = compute_embeddings("kcca", dimensions=2, shrinkage=0.9)
    assert_same_axes_in_both_views(compute_embeddings("kcca", dimensions=2, shrinkage=0.9, landmarks=110), exact, 0.02)


def solve_reference_eigenproblem(numerators, denominators, cross, dimensions):
    """Solve the survey's Eqs. 38 and 39 directly as a generalised eigenproblem."""
    vectors = eigh(np.block([[numerators[0], cross], [cross.T, numerators[1]]]), block_diag(*denominators))[1]
    leading_vectors = vectors[:, ::-1][:, :dimensions]
    return A @ leading_vectors[:6], B @ leading_vectors[6:]


def test_gmlda_matches_reference_eigenproblem():
    means = [np.array([view[label == Y].mean(axis=0) for label in Y]) for view in (A, B)]
    within = [(view - M).T @ (view - M) for view, M in zip((A, B), means, strict=True)]
    expected = solve_reference_eigenproblem([M.T @ M for M in means], within, 3 * means[0].T @ means[1], 3)
    assert_same_axes_in_both_views(compute_embeddings("gmlda", dimensions=3, shrinkage=0, coupling=3), expected)


def test_gmmfa_matches_reference_eigenproblem():
    def compute_neighbour_scatter(view, same_class, neighbour_count):
        differences = []
        for row, x in enumerate(view):
            candidates = view[((Y[row] == Y) == same_class) & (np.arange(len(Y)) != row)] - x
            differences += sorted(candidates, key=np.linalg.norm)[:neighbour_count]
        return np.array(differences).T @ differences / (2 * len(differences))

    between_class, within_class = (
        [compute_neighbour_scatter(view, *neighbour_options) for view in (A, B)]
        for neighbour_options in ((False, BETWEEN_CLASS_NEIGHBOURS), (True, WITHIN_CLASS_NEIGHBOURS))
    )
    expected = solve_reference_eigenproblem(between_class, within_class, 2 * A.T @ B / len(A), 3)
    assert_same_axes_in_both_views(compute_embeddings("gmmfa", dimensions=3, shrinkage=0, coupling=2), expected)


def test_scm_matches_logistic_regression_after_cca():
    actual = compute_embeddings("scm", dimensions=3, shrinkage=0, penalty=0.01)
    for embedding, variates in zip(actual, compute_reference_cca(A, B, 3), strict=True):
        variates = variates / variates.std(axis=0)
        reference = LogisticRegression(C=1 / (0.01 * len(X)), tol=1e-10).fit(variates, Y)
        np.testing.assert_allclose(embedding + 1 / 4, reference.predict_proba(variates), atol=1e-3)


@pytest.mark.parametrize("coupling", [0, 0.3, 5])
def test_svm_2k_reaches_quadratic_programme_optimum(coupling):
    y, penalty = Y == 0, 0.05
    weights = [cp.Variable(view.shape[1] + 1) for view in (A, B)]
    first, second = (view @ w[:-1] + w[-1] for view, w in zip((A, B), weights, strict=True))
    losses = sum(cp.pos(1 - cp.multiply(2 * y - 1, scores)) for scores in (first, second))
    losses += coupling * cp.pos(cp.abs(first - second) - EPSILON)
    objective = cp.mean(losses) + penalty / 2 * sum(cp.sum_squares(w[:-1]) for w in weights)
    optimum = cp.Problem(cp.Minimize(objective)).solve()

    for w, solution in zip(
        weights, fit_coupled_classifiers(ScatterMatrices([A, B], y * 1, 2), HINGE, penalty, coupling), strict=True
    ):
        w.value = solution[:, 1]
    assert optimum - 1e-6 <= objective.value <= optimum + HINGE_SMOOTHING_WIDTH / 8


def test_cross_view_classification_matches_sklearn_knn():
    model = TwoViewModel(VIEWS, "cca", dimensions=3).fit(X[:100], Y[:100])
    reference = KNeighborsClassifier(5, metric="cosine").fit(model.transform(X[:100], 1), Y[:100])
    np.testing.assert_array_equal(model.predict(X[100:], 0), reference.predict(model.transform(X[100:], 0)))


@pytest.mark.parametrize("classes", [Y, None])
def test_average_precision_matches_sklearn(classes):
    first, second = A[:, :3], B[:, :3]
    relevant = np.eye(len(Y)) if classes is None else classes[:, None] == classes
    similarities = cosine_similarity(first, second)
    expected = [
        [average_precision_score(*pair) for pair in zip(relevant, matrix, strict=True)]
        for matrix in (similarities, similarities.T)
    ]
    np.testing.assert_allclose(retrieval.compute_average_precisions(first, second, classes), expected)


@pytest.mark.parametrize("classes", [np.array([0, 0, 0, 1, 1]), None])
def test_chance_precision_equals_mean_over_all_rankings(classes):
    first, second = A[:5], A[5:10]
    permutation_values = [
        retrieval.compute_average_precisions(first, second[list(order)], classes)[0] for order in permutations(range(5))
    ]
    assert retrieval.compute_chance_precision(5, classes) == pytest.approx(np.mean(permutation_values))


def test_correlation_z_score_has_unit_variance_over_all_pairings():
    permutation_values = [
        retrieval.compute_correlation_z_score(A[:5, :3], B[list(order), :3]) for order in permutations(range(5))
    ]
    assert (np.mean(permutation_values), np.var(permutation_values)) == pytest.approx((0, 1))
