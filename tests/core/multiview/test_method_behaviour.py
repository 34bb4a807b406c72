"""Each two-view method against a simpler one, on data that satisfies its assumptions. Scores are held out."""

import numpy as np
import pytest

from support.multiview import fit_on_first_half, make_table, make_two_view_classification

ROW_COUNT = 600


@pytest.fixture
def sample_normal():
    generator = np.random.default_rng(0)
    return lambda feature_count=1: generator.normal(size=(ROW_COUNT, feature_count))


def compute_correlation(method, X, views, y=None, **hyperparameters):
    model, X_test = fit_on_first_half(method, X, views, y, **hyperparameters)
    return model.correlations(X_test)[0]


def compute_accuracy(method, X, views, y, view=0, **hyperparameters):
    model, X_test = fit_on_first_half(method, X, views, y, **hyperparameters)
    return np.mean(model.predict(X_test, view) == y[len(y) // 2 :])


def compute_mean_average_precision(method, X, views, y, **hyperparameters):
    model, X_test = fit_on_first_half(method, X, views, y, **hyperparameters)
    return model.score(X_test, y[len(y) // 2 :])


def test_pca_averages_out_independent_noise(sample_normal):
    shared = sample_normal()
    X, views = make_table(shared + sample_normal(12), shared + sample_normal(12))
    assert X["a0"].corr(X["b0"]) < 0.6
    assert compute_correlation("pca", X, views, dimensions=1) > 0.88


def test_cca_finds_low_variance_shared_signal(sample_normal):
    shared = sample_normal()
    X, views = make_table(*(3 * sample_normal() + shared * [1, -1, 0, 0] + 0.2 * sample_normal(4) for _ in range(2)))
    assert abs(compute_correlation("pca", X, views, dimensions=1)) < 0.2
    assert compute_correlation("cca", X, views) > 0.9


def test_shrinkage_prevents_cca_overfitting_on_wide_views(sample_normal):
    shared = sample_normal()
    X, views = make_table(*(0.2 * shared + sample_normal(120) for _ in range(2)))
    assert compute_correlation("cca", X, views, shrinkage=0, dimensions=1) < 0.4
    assert compute_correlation("cca", X, views) > 0.7


def test_kcca_finds_nonlinear_relation(sample_normal):
    first = sample_normal(2)
    X, views = make_table(first, np.square(first) + 0.1 * sample_normal(2))
    assert abs(compute_correlation("cca", X, views)) < 0.25
    assert compute_correlation("kcca", X, views) > 0.9


def test_lda_separates_classes_under_high_variance_noise(sample_normal):
    y = np.arange(ROW_COUNT) % 2
    X, views = make_table(*(3 * sample_normal() + y[:, None] * [1, -1, 0] + 0.2 * sample_normal(3) for _ in range(2)))
    assert compute_accuracy("pca", X, views, y, dimensions=1) < 0.6
    assert compute_accuracy("lda", X, views, y) > 0.95


@pytest.mark.parametrize(("method", "hyperparameters"), [("lda-cca", {}), ("gmlda", {"coupling": 10})])
def test_coupling_aligns_permuted_discriminant_axes(sample_normal, method, hyperparameters):
    y = np.arange(ROW_COUNT) % 4
    corners = np.column_stack([y % 2, y // 2])
    X, views = make_table(corners * [8, 5] + sample_normal(2), corners * [5, 8] + sample_normal(2))
    assert compute_accuracy("lda", X, views, y, dimensions=2) < 0.55
    assert compute_accuracy("gmlda", X, views, y, dimensions=2, coupling=0) < 0.55
    assert compute_accuracy(method, X, views, y, **hyperparameters) > 0.95


def test_scm_retrieves_by_class_despite_shared_nuisance_factors(sample_normal):
    y, style = np.arange(ROW_COUNT) % 3, sample_normal(4)
    X, views = make_table(
        *(np.hstack([style + 0.1 * sample_normal(4), 4 * np.eye(3)[y] + sample_normal(3)]) for _ in range(2))
    )
    assert compute_mean_average_precision("cca", X, views, y) < 0.75
    assert compute_mean_average_precision("scm", X, views, y) > 0.95


@pytest.mark.parametrize("method", ["scm", "svm-2k"])
def test_binary_classifier_has_one_axis_and_untied_retrieval(method):
    X, views, y = make_two_view_classification(ROW_COUNT, class_count=2)
    model, X_test = fit_on_first_half(method, X, views, y)
    scores = model.transform(X_test, 0)
    assert scores.shape == (len(X_test), 1)
    np.testing.assert_array_equal(model.predict(X_test, 0), scores[:, 0] > 0)
    assert len(np.unique(model.retrieve(X_test, X_test, count=1))) > len(X_test) / 4


def test_gmmfa_separates_classes_with_equal_means(sample_normal):
    y, sign = np.arange(ROW_COUNT) % 2, np.sign(sample_normal())
    X, views = make_table(
        *(np.hstack([6 * y[:, None] * sign + 0.3 * sample_normal(), sample_normal(3)]) for _ in range(2))
    )
    assert compute_accuracy("gmlda", X, views, y) < 0.8
    assert compute_accuracy("gmmfa", X, views, y) > 0.95


def test_svm_2k_coupling_increases_view_correlation():
    X, views, y = make_two_view_classification(ROW_COUNT, class_count=2, feature_counts=(30, 30), signal=0.5)
    assert compute_correlation("svm-2k", X, views, y, coupling=3, penalty=0.01) > 0.05 + compute_correlation(
        "svm-2k", X, views, y, coupling=0, penalty=0.01
    )


def test_svm_2k_coupling_suppresses_single_view_leakage(sample_normal):
    """One column of the first view leaks the class in the training rows only."""
    y = np.arange(ROW_COUNT) % 2
    shared = 3 * y[:, None] + sample_normal()
    leak = np.where(np.arange(ROW_COUNT) < ROW_COUNT // 2, y, 1 - y)[:, None]
    X, views = make_table(
        np.hstack([shared + 0.1 * sample_normal(), leak + 0.05 * sample_normal()]), shared + 0.1 * sample_normal()
    )
    assert compute_accuracy("svm-2k", X, views, y, coupling=0, penalty=0.01) < 0.5
    assert compute_accuracy("svm-2k", X, views, y, coupling=10, penalty=0.01) > 0.88
