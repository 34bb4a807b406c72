"""The interface and edge cases of ``TwoViewModel``, for every two-view method."""

import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.utils.estimator_checks import check_estimator

from polydomain.errors import InputError
from polydomain.evaluation.trial import Trial
from polydomain.multiview import encoders
from polydomain.multiview.estimator import TwoViewModel
from polydomain.multiview.evaluation import TwoViewEvaluation
from polydomain.multiview.methods import MULTIVIEW, TwoViewConfig
from polydomain.tasks import Task
from support.multiview import assert_same_axes, make_table, make_two_view_classification

X, VIEWS, Y = make_two_view_classification(row_count=90)
parametrize_methods = pytest.mark.parametrize("method", MULTIVIEW)


def fit_model(method, X=X, y=Y, views=VIEWS, **hyperparameters):
    return TwoViewModel(views, method, **hyperparameters).fit(X, y)


def evaluate_method(method, X, y, views=VIEWS, seed=0):
    train_mask = np.arange(len(y)) < len(y) // 2
    return TwoViewEvaluation.from_trial(
        Trial(Task(X, y, (), True, "log"), train_mask, ~train_mask, seed), views, TwoViewConfig(method)
    )


def make_noise_views(row_count, feature_counts, seed=0):
    generator = np.random.default_rng(seed)
    return make_table(*(generator.normal(size=(row_count, feature_count)) for feature_count in feature_counts))


@pytest.mark.parametrize("method", ["cca", "gmlda"])
def test_sklearn_estimator_checks_pass(method):
    with config_context(enable_metadata_routing=False):  # the default, which importing skada changes
        check_estimator(TwoViewModel(method=method, dimensions=2, shrinkage=0.1, coupling=1))


def test_methods_module_imports_no_numerical_libraries():
    script = "import sys, polydomain.multiview.methods; assert not {'torch', 'numpy', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


@parametrize_methods
@pytest.mark.parametrize("names", [["no", "yes"], [-1, 0, 1], [False, True]])
def test_labels_are_preserved_and_inputs_are_not_modified(method, names):
    y = np.array(names)[Y % len(names)]
    frame, original_y = X.copy(), y.copy()
    model = fit_model(method, frame, y, dimensions=3, shrinkage=0.1, coupling=1, penalty=0.01)
    assert model.classes_.tolist() == sorted(set(model.predict(frame).tolist())) == names
    assert model.predict(frame).dtype == y.dtype
    pd.testing.assert_frame_equal(frame, X)
    np.testing.assert_array_equal(y, original_y)


@parametrize_methods
def test_output_is_invariant_to_units_order_and_batching(method):
    model = fit_model(method)
    expected, classes = model.transform(X), model.predict(X)
    rescaled = X.assign(a0=X["a0"] + 1e6, b1=X["b1"] * 1e-6)
    other = fit_model(method, rescaled[rescaled.columns[::-1]], views=[view[::-1] for view in VIEWS])
    assert other.knobs_ == model.knobs_
    np.testing.assert_allclose(other.transform(rescaled), expected, atol=1e-3)
    np.testing.assert_array_equal(other.predict(rescaled), classes)
    np.testing.assert_allclose(model.transform(X.iloc[::-1, ::-1]), expected[::-1], atol=1e-8)
    np.testing.assert_allclose(model.transform(X[7:8]), expected[7:8], atol=1e-8)
    assert model.predict(X[7:8]) == classes[7]


@parametrize_methods
@pytest.mark.parametrize("shrinkage", ["auto", 0])
def test_wide_degenerate_data_gives_finite_embedding(method, shrinkage):
    frame, views = make_noise_views(12, (25, 25))
    frame = frame.assign(a1=frame["a0"], a2=7.0)
    frame.iloc[1] = frame.iloc[0]
    model = fit_model(method, frame, np.array([0, 1] * 5 + [0, 2]), views, shrinkage=shrinkage)
    embedding = model.transform(make_noise_views(5, (25, 25), seed=1)[0])
    assert np.isrealobj(embedding)
    assert 0 < np.abs(embedding).max() < 1e3


@parametrize_methods
def test_text_and_missing_features_are_supported(method):
    frame = X.assign(a0=np.array(["north", None, "NA"])[Y], b0=X["b0"].mask(X.index % 5 == 0))
    model = fit_model(method, frame, dimensions=2, shrinkage=0.1, coupling=1, penalty=0.01)
    assert np.isfinite(model.transform(frame.assign(a0="never seen"))).all()
    assert method == "pca" or np.mean(model.predict(frame, 0) == Y) > 0.7


@parametrize_methods
def test_test_rows_do_not_affect_model_and_unseen_class_counts_as_errors(method):
    test_mask = np.arange(len(Y)) >= len(Y) // 2
    corrupted = X.copy()
    corrupted[test_mask] = 100 * X[test_mask].to_numpy()[::-1]
    evaluation = evaluate_method(method, X, Y)
    other = evaluate_method(method, corrupted, np.where(test_mask, 9, Y))
    assert other.shared_embedding.selected_hyperparameters == evaluation.shared_embedding.selected_hyperparameters
    np.testing.assert_array_equal(other.shared_embedding.embed_view(X, 0), evaluation.shared_embedding.embed_view(X, 0))
    assert other.result.unseen_classes == [9]
    assert other.result.scores["accuracy"].mean == 0
    assert other.compute_confusion(0).loc[9].sum() == test_mask.sum()


@pytest.mark.parametrize("method", ["cca", "scm", "svm-2k"])
def test_evaluation_scores_the_predictions_of_the_estimator(method):
    frame, views = make_noise_views(len(Y), (4, 4))  # on noise, different classifiers disagree
    evaluation = evaluate_method(method, frame, Y, views)
    model = fit_model(method, frame[: len(Y) // 2], Y[: len(Y) // 2], views)
    expected = [model.predict(frame.iloc[evaluation.row_indices], view) for view in (0, 1)]
    np.testing.assert_array_equal(evaluation.predictions, expected)


@parametrize_methods
def test_independent_views_have_no_held_out_correlation(method):
    samples = [make_noise_views(40, (60, 60), seed) for seed in range(8)]
    results = [evaluate_method(method, frame, np.arange(40) % 2, views).result for frame, views in samples]
    assert abs(np.mean([result.correlations[0] for result in results])) < 0.2  # 2.5 standard errors
    assert not any(result.is_significant for result in results)
    assert method in ("pca", "gmmfa") or np.mean([result.training_correlations[0] for result in results]) > 0.6


def test_correlated_views_are_significant():
    assert evaluate_method("cca", X, Y).result.is_significant


def test_extreme_hyperparameters_match_limiting_cases():
    def compute_embedding(method, **hyperparameters):
        return fit_model(method, dimensions=2, **hyperparameters).transform(X)

    np.testing.assert_allclose(
        compute_embedding("gmlda", coupling=0, shrinkage=0.1), compute_embedding("lda", shrinkage=0.1)
    )
    first, second = ((X[view] - X[view].mean()) / X[view].std() for view in VIEWS)
    assert_same_axes(
        compute_embedding("cca", shrinkage=1)[:, :2], first.to_numpy() @ np.linalg.svd(first.T @ second)[0][:, :2]
    )
    for method in ("scm", "svm-2k"):
        assert (
            compute_embedding(method, penalty=10, coupling=0).std()
            < 0.2 * compute_embedding(method, penalty=1e-4, coupling=0).std()
        )


def test_single_view_supports_transform_predict_and_retrieve():
    first, second = (X[view] for view in VIEWS)
    model = fit_model("cca")
    np.testing.assert_array_equal(
        np.hstack([model.transform(first, 0), model.transform(second, 1)]), model.transform(X)
    )
    np.testing.assert_array_equal(model.predict(second, 1), model.predict(X, 1))
    with pytest.raises(InputError, match=r"lacks columns.*'b0'"):
        model.transform(first)

    duplicated_views = pd.concat([first, -3 * first.add_prefix("twin ")], axis=1)
    model = TwoViewModel(dimensions=3).fit(duplicated_views)
    np.testing.assert_array_equal(
        model.retrieve(duplicated_views, duplicated_views[::-1], view=1, count=2)[:, 0], np.arange(90)[::-1]
    )
    assert model.score(duplicated_views) == 1


def test_array_with_column_indices_matches_dataframe():
    model = fit_model("gmlda", X.to_numpy(), views=[range(6), range(-5, 0)])
    np.testing.assert_allclose(model.transform(X.to_numpy()), fit_model("gmlda").transform(X))


def test_kcca_reports_subsampling_and_approximation_on_large_data():
    first = np.random.default_rng(0).normal(size=(60_000, 2))
    frame, views = make_table(first, np.square(first))
    tracemalloc.start()
    model = fit_model("kcca", frame, None, views, landmarks=100, dimensions=2, shrinkage=0.1)
    correlation = model.correlations(frame)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # the kernel itself would take 29e9
    assert correlation > 0.95
    assert "5,000 of the 60,000" in model.notes_[0]
    assert "100 landmark rows" in model.notes_[1]
    assert fit_model("kcca").notes_ == []


def test_subsampling_keeps_rare_class(monkeypatch):
    monkeypatch.setitem(MULTIVIEW, "gmmfa", replace(MULTIVIEW["gmmfa"], max_rows=12))
    model = fit_model("gmmfa", y=np.append(Y[1:], 7))
    assert model.classes_.tolist() == [0, 1, 2, 7]
    assert "12 of the 90" in model.notes_[0]


@pytest.mark.parametrize("row_count", [90, 20])
def test_wide_views_are_reduced_and_reported(monkeypatch, row_count):
    monkeypatch.setattr(encoders, "MAX_VIEW_FEATURES", 20)
    frame, views, y = make_two_view_classification(row_count + 40, feature_counts=(50, 5))
    model = fit_model("cca", frame[:row_count], y[:row_count], views)
    assert model.correlations(frame[row_count:])[0] > 0.7
    assert len(model.notes_) == (row_count > 20)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"method": "sdl"}, "Unknown method"),
        ({"method": "gmlda", "y": None}, "needs classes"),
        ({"y": 0 * Y}, "one class"),
        ({"X": X[:3], "y": Y[:3]}, "at least 4 training rows"),
        ({"views": [["a0"], []]}, "at least one column"),
        ({"views": VIEWS[0]}, "Two views are needed"),
        ({"views": "a0"}, "two lists"),
        ({"views": [["a0"], ["c"]]}, "No column is named 'c'"),
        ({"views": [["a0", "a1"], ["a1"]]}, "once only.*'a1'"),
        ({"X": X.assign(a0=1), "views": ["a0", "b0"]}, "never do: a0"),
        ({"X": X.assign(a0=np.inf)}, "infinity"),
        ({"dimensions": 0}, "dimensions must be"),
        ({"shrinkage": 2}, "shrinkage must be"),
        ({"coupling": np.nan}, "coupling must be"),
        ({"penalty": 0}, "penalty must be"),
        ({"landmarks": 10**6}, "landmarks must be"),
    ],
)
def test_invalid_input_raises_input_error(overrides, message):
    with pytest.raises(InputError, match=message):
        fit_model(**{"method": "cca"} | overrides)


def test_predict_raises_if_fitted_without_classes():
    with pytest.raises(InputError, match="without classes"):
        fit_model("cca", y=None).predict(X)
