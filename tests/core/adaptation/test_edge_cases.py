"""Edge cases and invalid input, for every adaptation method."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

from polydomain import InputError, UndeterminedWarning
from polydomain.adaptation.algorithms.dispatch import FIT_FUNCTIONS, get_max_rows
from polydomain.adaptation.estimator import DomainAdaptationClassifier
from polydomain.adaptation.methods import ADAPTATION, TARGET_LABELS, UNLABELLED_TARGET_ROWS, AdaptationConfig
from polydomain.errors import InputWarning
from support.adaptation import make_blobs, make_table

parametrize_methods = pytest.mark.parametrize("method", ADAPTATION)
CENTRES = 2.5 * np.eye(3, 4)
X, Y, Y_TRUE = make_table(make_blobs(0, 45, CENTRES), make_blobs(1, 36, CENTRES + 0.7), labelled_count=9)
TARGET_MASK = X["domain"] == "target"


def fit_model(method, X=X, y=Y, **hyperparameters):
    return DomainAdaptationClassifier("domain", method, **{"target": "target"} | hyperparameters).fit(X, y)


def compute_scores(method, X=X, y=Y, **hyperparameters):
    return fit_model(method, X, y, **hyperparameters).decision_function(X)


def test_every_method_has_documented_fit_function():
    assert FIT_FUNCTIONS.keys() == ADAPTATION.keys()
    assert all(function.__doc__ for function in FIT_FUNCTIONS.values())


@parametrize_methods
def test_labels_are_preserved_and_only_missing_values_are_unlabelled(method):
    expected = fit_model(method).predict(X).astype(int)
    for names in (np.array([-1, 0, 1]), np.array(["", "no", "yes"], dtype=object)):
        frame = X.copy()
        y = [None if pd.isna(label) else names[label] for label in Y]
        passed_labels = list(y)
        model = fit_model(method, frame, passed_labels)
        assert model.classes_.tolist() == names.tolist()
        assert (model.predict(frame) == names[expected]).all()
        assert frame.equals(X)
        assert passed_labels == y
    booleans = fit_model(method, y=(Y_TRUE == 1).astype("boolean").mask(Y.isna())).predict(X)
    assert booleans.dtype == bool
    assert (booleans == (Y_TRUE == 1)).mean() > 0.7


@pytest.mark.parametrize(
    "y",
    [Y.fillna(-1), Y_TRUE.mask(TARGET_MASK, -1), (Y_TRUE - 1).mask(TARGET_MASK, -1)],
    ids=["partly labelled target", "unlabelled target", "-1 in the source too"],
)
def test_minus_one_as_unlabelled_marker_warns(y):
    with pytest.warns(InputWarning, match="label -1 .* learned as a class"):
        fit_model("source-only", y=y)


def test_minus_one_as_class_of_both_domains_does_not_warn(recwarn):
    fit_model("naive", y=Y_TRUE - 1)
    assert not recwarn


@parametrize_methods
def test_classes_absent_from_one_domain_keep_score_columns(method):
    """The source has classes 0 and 1, the target's labels 1 and 2, and class 3 has no label anywhere."""
    S, s = make_blobs(0, 40, 6 * np.eye(2, 4))
    T, t = make_blobs(1, 36, 6 * np.eye(4)[1:])
    frame, y, y_true = make_table((S, s), (T, t + 1), labelled_count=18)
    model = fit_model(method, frame, y.mask(y_true == 3))
    assert model.classes_.tolist() == ([0, 1, 2] if TARGET_LABELS in AdaptationConfig(method).target_inputs else [0, 1])
    assert model.score(frame[y_true == 3], y_true[y_true == 3]) == 0
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(frame)
        assert probabilities.sum(axis=1) == pytest.approx(1)
        assert (model.classes_[probabilities.argmax(axis=1)] == model.predict(frame)).all()
    if method == "arct":
        assert "cannot predict 2" in model.notes_[0]
    elif len(model.classes_) == 3:
        assert model.score(frame[y_true == 2], y_true[y_true == 2]) > 0.5


@parametrize_methods
@pytest.mark.parametrize("standardise", ["together", "per-domain"])
def test_single_row_and_single_class_domains_fit(method, standardise):
    one_target_row, one_source_row = X.index <= 45, X.index >= 44
    one_source_class, one_target_class = TARGET_MASK | (Y_TRUE == 0), ~TARGET_MASK | (Y_TRUE == 0)
    for rows in (one_target_row, one_source_row, one_source_class, one_target_class):
        model = fit_model(method, X[rows], Y[rows], standardise=standardise, penalty="auto")
        assert np.isfinite(model.decision_function(X)).all()


@parametrize_methods
def test_wide_duplicated_and_constant_columns_give_finite_results(method):
    rows, y = make_blobs(0, 12, np.eye(2, 50))
    rows[:, 1], rows[:, 2], rows[6] = rows[:, 0], 7, rows[0]
    for values in (rows, np.ones((12, 3)), rows[:, :1]):
        frame, labels, _ = make_table((values[:6], y[:6]), (values[6:], y[6:]), labelled_count=2)
        scores = compute_scores(method, frame, labels)
        assert np.isfinite(scores).all()
        assert scores.dtype == float


@parametrize_methods
def test_text_and_missing_features_are_supported(method):
    frame = X.assign(colour=np.array(["red", None, "blue"])[Y_TRUE], x0=X["x0"].mask(X.index % 7 == 0))
    assert fit_model(method, frame).score(frame[Y.isna()], Y_TRUE[Y.isna()]) > 0.8


@parametrize_methods
def test_scores_are_invariant_to_feature_scale_and_offset(method):
    rescaled = X.assign(x0=X["x0"] + 1e6, x1=X["x1"] * 1e-6)
    for standardise in ("together", "per-domain"):
        expected = compute_scores(method, standardise=standardise)
        assert compute_scores(method, rescaled, standardise=standardise) == pytest.approx(expected, abs=2e-3)


@parametrize_methods
def test_scores_are_invariant_to_batching_order_and_pickling(method):
    model = fit_model(method)
    batch, shuffled = model.decision_function(X), X.sample(frac=1, random_state=0)
    assert model.decision_function(X.iloc[[70]]) == pytest.approx(batch[[70]], abs=1e-5)
    assert model.decision_function(shuffled.iloc[:, ::-1]) == pytest.approx(batch[shuffled.index], abs=1e-5)
    assert pickle.loads(pickle.dumps(model)).decision_function(X) == pytest.approx(batch, abs=1e-12)
    assert (clone(model).fit(X, Y).decision_function(X) == batch).all()


@parametrize_methods
def test_method_uses_exactly_its_declared_target_inputs(method):
    def is_changed_by(frame, y):
        return not np.array_equal(fit_model(method, frame, y).decision_function(X), compute_scores(method))

    target_inputs, noisy = AdaptationConfig(method).target_inputs, X.copy()
    noisy.loc[Y.isna(), ["x0", "x1"]] = np.random.default_rng(0).normal(3, 3, (27, 2))
    assert is_changed_by(noisy, Y) == (UNLABELLED_TARGET_ROWS in target_inputs)
    assert is_changed_by(X, Y.mask(TARGET_MASK & Y.notna(), (Y_TRUE + 1) % 3)) == (TARGET_LABELS in target_inputs)


@parametrize_methods
def test_missing_target_labels_raise_only_if_required(method):
    unlabelled = Y.mask(TARGET_MASK)
    if TARGET_LABELS in ADAPTATION[method].requirements:
        with pytest.raises(InputError, match="needs labelled target rows"):
            fit_model(method, y=unlabelled)
    else:
        assert fit_model(method, y=unlabelled).score(X, Y_TRUE) > 0.6


@parametrize_methods
def test_unknown_domain_warns_and_is_treated_as_source(method):
    model, unseen_rows = fit_model(method), X[:3].assign(domain="<b>new</b>")
    with pytest.warns(UndeterminedWarning, match="<b>new</b> is neither the source nor the target"):
        assert (model.decision_function(unseen_rows) == model.decision_function(X[:3])).all()


@pytest.mark.parametrize("method", ["target-only", "map-prior", "mega", "asvm", "feda", "coral", "subspace-alignment"])
def test_mean_shift_between_domains_is_corrected(method):
    frame, y, y_true = make_table(make_blobs(0, 200, [[3], [7]]), make_blobs(1, 200, [[-7], [-3]]), labelled_count=40)
    accuracies = [fit_model(key, frame, y).score(frame[200:], y_true[200:]) for key in (method, "source-only")]
    assert accuracies[0] > 0.85 > 0.6 > accuracies[1]
    assert fit_model("source-only", frame, y, standardise="per-domain").score(frame, y_true) > 0.9


@parametrize_methods
def test_extreme_hyperparameters_give_finite_and_distinct_scores(method):
    extremes = {"strength": (0, 100), "bandwidth": (0.01, 100), "components": (1, 999), "with_labels": (False, True)}
    extremes |= {"classifier": ("linear", "1-nn"), "density": ("classifier", "kernel"), "resample": (False, True)}
    hyperparameters = {name: extremes[name] for name in ADAPTATION[method].default_hyperparameters if name in extremes}
    hyperparameters |= {} if method in ("adapted-gmm", "arct") else {"penalty": (1e-4, 1e4)}
    for name, values in hyperparameters.items():
        fixed_parameters = {"density": "kernel"} if name == "bandwidth" else {}
        low, high = (compute_scores(method, **fixed_parameters, **{name: value}) for value in values)
        assert np.isfinite([low, high]).all()
        assert not np.allclose(low, high) or (method, name) == ("scl", "components"), name  # it has one pivot here


@pytest.mark.parametrize(
    "config",
    [AdaptationConfig("density-ratio", density="kernel"), *map(AdaptationConfig, ADAPTATION)],
    ids=lambda config: config.method,
)
def test_large_tables_stay_within_memory_and_report_subsampling(config):
    frame, y, y_true = make_table(
        make_blobs(0, 25_000, 4 * np.eye(2)), make_blobs(1, 15_000, 4 * np.eye(2) + 0.3), labelled_count=20
    )
    tracemalloc.start()
    model = fit_model(config.method, frame, y, density=config.density, components=2)
    accuracy = model.score(frame[-5000:], y_true[-5000:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400e6  # one kernel matrix of the source would take 5 GB
    assert accuracy > 0.9
    assert bool(model.notes_) == bool(get_max_rows(config, 2) or UNLABELLED_TARGET_ROWS in config.target_inputs)
    assert model.weights_ is None or len(model.weights_) == 25_000


def test_table_with_many_rows_and_features_is_subsampled_for_pca():
    frame, y, y_true = make_table(make_blobs(0, 1600, 40 * np.eye(2, 2001)), make_blobs(1, 20, 40 * np.eye(2, 2001)))
    model = fit_model("gfk", frame, y, scaling="common")
    assert "up to 1,500 labelled" in model.notes_[0]
    assert model.score(frame[-20:], y_true[-20:]) == 1


@pytest.mark.parametrize(
    ("hyperparameters", "message"),
    [
        ({"method": "tca"}, "Unknown method 'tca'"),
        ({"domain": "site"}, "No column is named 'site'"),
        ({"target": "moon"}, "Unknown target 'moon'"),
        ({"source": "target", "target": "target"}, "both the source and the target"),
        ({"penalty": 0}, "penalty must be"),
        ({"strength": float("nan")}, "strength must be"),
        ({"bandwidth": -1}, "bandwidth must be"),
        ({"components": 1.5}, "components must be"),
        ({"classifier": "svm"}, "Unknown classifier"),
        ({"method": "class-prior", "priors": {0: 1, 7: 1}}, "exactly these classes: 0, 1, 2"),
        ({"method": "class-prior", "priors": {0: 0}}, "at least one > 0"),
    ],
)
def test_invalid_parameter_raises_input_error(hyperparameters, message):
    with pytest.raises(InputError, match=message):
        DomainAdaptationClassifier(**hyperparameters).fit(X, Y)


def test_source_and_target_are_inferred_unless_ambiguous():
    model = DomainAdaptationClassifier().fit(X, Y)
    assert (model.source_, model.target_) == (["source"], ["target"])
    with pytest.raises(InputError, match="Say which domain is the target"):
        DomainAdaptationClassifier().fit(X, Y_TRUE)
    three_domains = X.assign(domain=np.where(TARGET_MASK, 2, X.index % 2))
    assert DomainAdaptationClassifier().fit(three_domains, Y).source_ == ["0", "1"]
    index_model = DomainAdaptationClassifier(-1, target=2).fit(three_domains.to_numpy(), Y.to_numpy(dtype=float))
    assert (index_model.predict(three_domains.to_numpy()) == model.predict(X)).all()


def test_grid_search_scores_labelled_rows():
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(DomainAdaptationClassifier(), {"method": ["naive", "gfk"]}, cv=folds, error_score="raise")
    assert search.fit(X, Y).best_score_ > 0.8


def test_unsupported_hyperparameter_is_ignored():
    assert replace(AdaptationConfig("naive"), with_labels=False, components=2).target_inputs == (TARGET_LABELS,)
    assert (compute_scores("naive", components=1, strength=9) == compute_scores("naive")).all()
