"""Each adaptation method against an unadapted baseline, on data that satisfies the method's assumptions."""

import numpy as np
import pytest
from scipy.stats import norm

from polydomain.adaptation.algorithms.learned_transforms import solve_low_rank_reconstruction
from polydomain.adaptation.evaluation import AdaptationSplit, SamplingConfig
from polydomain.adaptation.methods import AdaptationConfig
from polydomain.adaptation.shift_diagnostics import compute_mmd_test
from polydomain_datasets.simulators.domain_shift_2d import ToyShift
from support.adaptation import fit_and_score, make_blobs, make_rotation, make_table

TWO_CENTRES = [[-1, 0], [1, 0]]


def compute_accuracy_gain(source, target, method, labelled_count=0, baseline="source-only", **hyperparameters):
    return (
        fit_and_score(source, target, method, labelled_count, **hyperparameters).accuracy
        - fit_and_score(source, target, baseline, labelled_count, **hyperparameters).accuracy
    )


def make_toy_domains(**shift_parameters):
    task = ToyShift(**shift_parameters).sample_task()
    X, y = task.frame[["x1", "x2"]].to_numpy(), task.class_codes
    return (X[:300], y[:300]), (X[300:], y[300:])


def test_baselines_train_on_their_declared_domains():
    source, target = make_blobs(0, 300, [[-3], [3]]), make_blobs(1, 400, [[3], [-3]])
    large_source, small_source = (
        {
            key: fit_and_score(source_sample, target, key, 100).accuracy
            for key in ("source-only", "target-only", "naive")
        }
        for source_sample in (source, make_blobs(0, 20, [[-3], [3]]))
    )
    assert large_source["source-only"] < 0.05 > small_source["source-only"]
    assert large_source["target-only"] > 0.95 < small_source["target-only"]
    assert large_source["naive"] < 0.1  # the pooled model fits the domain with more rows
    assert small_source["naive"] > 0.9


@pytest.mark.parametrize("hyperparameters", [{}, {"resample": True}, {"priors": {0: 9, 1: 1}}], ids=str)
def test_class_prior_corrects_label_shift(hyperparameters):
    source = make_blobs(0, 1500, TWO_CENTRES)
    target = make_blobs(1, 1500, TWO_CENTRES, class_frequencies=[0.9, 0.1])
    model = fit_and_score(source, target, "class-prior", **hyperparameters)
    assert model.details_["priors"] == pytest.approx([0.9, 0.1], abs=0.04)
    assert model.accuracy > fit_and_score(source, target, "source-only").accuracy + 0.06
    assert (model.weights_ == model.weights_.round()).all() == ("resample" in hyperparameters)


@pytest.mark.parametrize("density", ["classifier", "kernel"])
def test_density_ratio_matches_analytic_ratio(density):
    source = make_blobs(0, 2000, [[0], [0]])
    target = make_blobs(1, 2000, [[0.7], [0.7]])
    weights = fit_and_score(source, target, "density-ratio", density=density).weights_
    x = source[0][:, 0]
    central_mask = abs(x) < 1.5
    assert (
        np.abs(np.log(weights[central_mask]) - (0.7 * x[central_mask] - 0.7**2 / 2)).mean() < 0.1
    )  # uniform weights give 0.5


def test_density_ratio_detects_shift_between_domains_of_equal_mean_and_variance():
    source, target = make_blobs(0, 600, [[0], [0]]), make_blobs(1, 600, [[-0.95], [0.95]], 0.3)
    actual = fit_and_score(source, target, "density-ratio", standardise="per-domain", penalty="auto").weights_
    x = source[0][:, 0]
    expected = (norm.pdf(x, -0.95, 0.3) + norm.pdf(x, 0.95, 0.3)) / 2 / norm.pdf(x)
    assert np.abs(actual - expected).mean() < 0.3 < 0.8 < np.abs(1 - expected).mean()


@pytest.mark.parametrize(("method", "hyperparameters"), [("density-ratio", {"density": "kernel"}), ("kmm", {})])
def test_reweighting_corrects_misspecified_model_under_covariate_shift(method, hyperparameters):
    source, target = make_toy_domains(covariate=2.0)
    assert compute_accuracy_gain(source, target, method, **hyperparameters) > 0.08
    weights = fit_and_score(source, target, method, **hyperparameters).weights_
    assert np.average(source[0][:, 1], weights=weights) > 1.2  # the source's mean is 0, and the target's 2


def test_weights_are_capped_for_disjoint_domains():
    model = fit_and_score(
        make_blobs(0, 400, TWO_CENTRES), make_blobs(1, 400, np.add(TWO_CENTRES, 9)), "density-ratio", density="kernel"
    )
    assert model.weights_.max() == pytest.approx(20)
    assert model.effective_rows_ >= 20


def make_slightly_shifted_domains():
    """Return domains with 100 features, too many for a few target labels, and a small mean shift."""
    centres = np.outer([-1, 1], np.full(100, 0.16))
    return make_blobs(0, 1000, centres), make_blobs(1, 1000, centres + 0.2)


@pytest.mark.parametrize("method", ["map-prior", "asvm", "feda"])
def test_source_prior_outperforms_single_domain_baselines(method):
    source, target = make_slightly_shifted_domains()
    actual = fit_and_score(source, target, method, 20).accuracy
    assert actual > fit_and_score(source, target, "source-only", 20).accuracy + 0.03
    assert actual > fit_and_score(source, target, "target-only", 20).accuracy + 0.03


@pytest.mark.parametrize("method", ["map-prior", "asvm"])
def test_large_penalty_keeps_coefficients_near_source_prior(method):
    source, target = make_slightly_shifted_domains()
    result = fit_and_score(source, (target[0], 1 - target[1]), method, 12, penalty=1e4).model_.result
    prior, posterior = result.source.classifier.matrix, result.target.classifier.matrix
    assert 0 < np.linalg.norm(posterior - prior) < 0.1 * np.linalg.norm(prior)


def test_asvm_auto_penalty_adapts_with_many_classes_and_few_labels():
    source_centres, target_centres = np.random.default_rng(0).normal(0, 0.4, (2, 10, 100))
    source, target = make_blobs(0, 100, source_centres), make_blobs(1, 330, target_centres)
    auto, default = (fit_and_score(source, target, "asvm", 30, penalty=value).accuracy for value in ("auto", 1))
    assert auto > default > 0.5  # selection by the hinge loss gives 0.3


def test_mega_separates_general_and_domain_specific_rows():
    def make_domain(seed, row_count, sign):
        general = make_blobs(seed, row_count, [[-2, 0, -3], [2, 0, -3]])
        specific = make_blobs(seed + 9, row_count, [[0, -2, 3], [0, 2, 3]])
        order = np.random.default_rng(seed).permutation(2 * row_count)
        X = np.vstack([general[0], specific[0] * [1, sign, 1]]) + np.repeat(
            [[0, 0, 0], [4 * sign, 0, 0]], row_count, axis=0
        )
        return X[order], np.concatenate([general[1], specific[1]])[order]

    source, target = make_domain(0, 300, 1), make_domain(1, 300, -1)
    assert fit_and_score(source, target, "mega", 80).accuracy > 0.9
    for linear_method in ("naive", "target-only", "feda"):
        assert compute_accuracy_gain(source, target, "mega", 80, linear_method) > 0.04


def test_adapted_gmm_preserves_multimodal_classes_with_few_labels():
    corners = [[-3, -3], [-3, 3], [3, 3], [3, -3]]
    X, y = make_blobs(0, 800, corners)
    T, t = make_blobs(1, 800, np.add(corners, [2.2, 0]))
    source, target = (X, y % 2), (T, t % 2)
    actual, unadapted = (
        fit_and_score(source, target, "adapted-gmm", 24, components=4, strength=r).accuracy for r in (4, 1e9)
    )
    assert actual > 0.95
    assert actual > unadapted + 0.05
    assert fit_and_score(source, target, "naive", 24).accuracy < 0.7


def test_cdsvm_downweights_support_vectors_far_from_target():
    near = make_blobs(0, 100, [[-1.5, 0], [1.5, 0]])
    far = make_blobs(1, 300, [[1.5, 12], [-1.5, 12]])
    source = (np.vstack([near[0], far[0]]), np.append(near[1], far[1]))
    target = make_blobs(2, 400, [[-1.5, 0], [1.5, 0]])
    model = fit_and_score(source, target, "cdsvm", 4, bandwidth=0.5)
    assert model.weights_[100:].sum() < 0.1 * model.weights_[:100].sum()
    assert model.accuracy > 0.88
    assert fit_and_score(source, target, "naive", 4).accuracy < 0.6


def make_domains_with_spurious_feature():
    """Return domains whose last feature predicts the class in the source, and is shifted noise in the target."""
    return make_blobs(0, 400, [[-1, -1, -2], [1, 1, 2]]), make_blobs(1, 400, [[-1, -1, 5], [1, 1, 5]])


def test_feature_subset_drops_shifted_feature():
    model = fit_and_score(*make_domains_with_spurious_feature(), "feature-subset")
    assert model.details_["kept"].tolist() == [True, True, False]
    assert compute_accuracy_gain(*make_domains_with_spurious_feature(), "feature-subset") > 0.25
    unshifted_target = make_blobs(1, 400, [[-1, -1, -2], [1, 1, 2]])
    assert (
        fit_and_score(make_domains_with_spurious_feature()[0], unshifted_target, "feature-subset")
        .details_["kept"]
        .all()
    )


def test_dtsvm_discrepancy_decreases_with_strength():
    def make_rings(seed, centre):
        X, y = make_blobs(seed, 200, [[0, 0], [0, 0]])
        return X / np.linalg.norm(X, axis=1, keepdims=True) * (1 + 2 * y[:, None]) + 0.2 * X[::-1] + centre, y

    source, target = make_rings(0, 0), make_rings(1, 0.5)
    models = [fit_and_score(source, target, "dtsvm", 6, strength=strength) for strength in (0, 1, 100)]
    discrepancies = [model.details_["mixture"] @ model.details_["discrepancies"] for model in models]
    assert discrepancies[0] > discrepancies[1] > discrepancies[2]
    assert models[1].accuracy > fit_and_score(source, target, "naive", 6).accuracy + 0.25


def test_scl_uses_target_specific_features():
    def make_reviews(seed, specific_columns):
        """Return four weakly predictive shared features and six strongly predictive domain-specific ones."""
        generator, y = np.random.default_rng(seed), np.arange(1500) % 2
        sentiment = 2 * y[:, None] - 1 + 0.3 * generator.standard_normal((1500, 1))
        X = np.zeros((1500, 16))
        X[:, :4] = 0.3 * sentiment + generator.standard_normal((1500, 4))
        X[:, specific_columns] = sentiment + generator.standard_normal((1500, 6))
        return X, y

    source, target = make_reviews(0, slice(4, 10)), make_reviews(1, slice(10, 16))
    model = fit_and_score(source, target, "scl", components=1)
    assert set(model.details_["pivots"]) == {0, 1, 2, 3}
    assert model.accuracy > fit_and_score(source, target, "source-only").accuracy + 0.12


def test_itml_suppresses_domain_shift_direction():
    source = make_blobs(0, 200, [[-1, -2], [1, 2]], 0.4)
    target = make_blobs(1, 200, [[-1, 6], [1, 10]], 0.4)
    X, _, y_true = make_table(source, target, 6)
    model = fit_and_score(source, target, "itml", 6)
    source_y = y_true[:200].to_numpy()

    def compute_nearest_source_accuracy(rows):
        distances = np.square(rows[206:, None] - rows[:200]).sum(axis=2)
        return (source_y[distances.argmin(axis=1)] == y_true[206:]).mean()

    assert compute_nearest_source_accuracy(X[["x0", "x1"]].to_numpy()) < 0.6
    assert compute_nearest_source_accuracy(model.embed(X)) > 0.9


@pytest.mark.parametrize("classifier", ["linear", "1-nn"])
def test_arct_supports_different_feature_spaces(classifier):
    X, y = make_blobs(0, 150, 4 * np.eye(3))
    T, t = make_blobs(1, 150, 4 * np.eye(5)[[3, 0, 4]])
    source = (np.pad(X, ((0, 0), (0, 5)), constant_values=np.nan), y)
    target = (
        np.pad(T, ((0, 0), (3, 0)), constant_values=np.nan),
        t,
    )
    assert fit_and_score(source, target, "arct", 12, classifier=classifier).accuracy > 0.9
    assert fit_and_score(source, target, "source-only", 12).accuracy < 0.4


@pytest.mark.parametrize("classifier", ["linear", "1-nn"])
def test_arct_gains_from_source_features_that_the_target_shares(classifier):
    centres = np.random.default_rng(0).normal(0, 0.35, (5, 60))
    target = make_blobs(1, 300, centres + 0.2)
    informative, noise = (
        fit_and_score(make_blobs(0, 200, source_centres), target, "arct", 10, classifier=classifier).accuracy
        for source_centres in (centres, 0 * centres)
    )
    assert informative > noise + 0.15


def test_rdalr_rotates_source_into_target_span_and_detects_outliers():
    centres = np.array([[0, 0, 3, 0], [3, 0, 0, 0], [-3, 0, 0, 0]])
    plane_mask = np.array([1, 0, 1, 0])
    (X, y), (T, t) = make_blobs(0, 90, centres, 0.5), make_blobs(1, 90, centres, 0.5)
    X, T = (X * plane_mask) @ make_rotation(50, 4), T * plane_mask
    X[:3, 3] = 6
    W, _, E = solve_low_rank_reconstruction(X.T / 3, T[:9].T / 3, 1.0)
    assert np.allclose(W @ W.T, np.eye(4))
    off_plane_means = [np.abs(rows[3:, [1, 3]]).mean() for rows in (X, X @ W.T)]
    assert off_plane_means[1] < 0.1 * off_plane_means[0]
    assert set(np.argsort(-np.linalg.norm(E, axis=0))[:3]) == {0, 1, 2}

    rows, _, _ = make_table((X, y), (T, t), 9)
    rotated, unadapted = (fit_and_score((X, y), (T, t), key, 9).embed(rows) for key in ("rdalr", "naive"))
    assert compute_mmd_test(rotated[:90], rotated[90:])[0] < 0.5 * compute_mmd_test(unadapted[:90], unadapted[90:])[0]


def test_coral_matches_target_mean_and_covariance():
    scaling_matrix = np.array([[1, 1.8], [1.8, 4]])
    source = make_blobs(0, 600, [[-1.5, 0.5], [1.5, -0.5]])
    T, t = make_blobs(1, 600, [[-1.5, 0.5], [1.5, -0.5]])
    target = T @ scaling_matrix + 4, t
    assert compute_accuracy_gain(source, target, "coral") > 0.3
    rows = fit_and_score(source, target, "coral", strength=0).embed(make_table(source, target)[0])
    assert np.cov(rows[:600].T) == pytest.approx(np.cov(rows[600:].T), abs=1e-6)
    assert rows[:600].mean(axis=0) == pytest.approx(rows[600:].mean(axis=0))


@pytest.mark.parametrize("method", ["subspace-alignment", "gfk", "sgf-unsupervised", "sgf"])
def test_subspace_methods_correct_rotation(method):
    def make_domain(seed, degrees):
        """Return classes separated along one axis, with noise in the others, rotated by ``degrees``."""
        X, y = make_blobs(seed, 400, np.pad([[-4], [4]], ((0, 0), (0, 11))), np.append([1, 1], np.full(10, 2)))
        return X @ make_rotation(degrees, 12), y

    hyperparameters = {"components": 1, "classifier": "1-nn"}
    assert fit_and_score(make_domain(0, 0), make_domain(1, 75), method, **hyperparameters).accuracy > 0.85
    assert compute_accuracy_gain(make_domain(0, 0), make_domain(1, 75), method, **hyperparameters) > 0.08


def test_supervised_sgf_outperforms_unsupervised_with_target_labels():
    source = make_blobs(0, 60, [[-3, 0, 0], [3, 0, 0]])
    target = make_blobs(1, 300, [[0, -3, 0], [0, 3, 0]])
    assert compute_accuracy_gain(source, target, "sgf", 20, "sgf-unsupervised") > 0.1
    assert fit_and_score(source, target, "sgf", 20).accuracy > 0.95


@pytest.mark.parametrize(
    ("shift_parameters", "method", "hyperparameters"),
    [
        ({"imbalance": 0.9}, "class-prior", {}),
        ({"covariate": 2.0}, "kmm", {}),
        ({"rotation": 60.0}, "subspace-alignment", {"components": 1}),
    ],
)
def test_matching_method_improves_on_each_toy_shift(shift_parameters, method, hyperparameters):
    def compute_mean_gain(**shift_parameters):
        splits = [
            AdaptationSplit(
                ToyShift(**shift_parameters, seed=s).sample_task(), SamplingConfig((("source",),), (("target",),)), s
            )
            for s in range(5)
        ]
        errors = [
            [split.evaluate_method(config).scores["error"].pooled for split in splits]
            for config in (AdaptationConfig("source-only"), AdaptationConfig(method, **hyperparameters))
        ]
        return np.subtract(*errors).mean()

    assert compute_mean_gain(**shift_parameters) > 0.03
    assert abs(compute_mean_gain()) < 0.02
