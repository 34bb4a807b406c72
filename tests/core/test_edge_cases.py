"""Edge-case inputs, each tested with every method that it can affect."""

import numpy as np
import pandas as pd
import pytest

from polydomain import METHODS, InputError, MultiDomainClassifier, MultiDomainRegressor, UndeterminedWarning
from polydomain.errors import InputWarning
from polydomain.evaluation.trial import Trial
from polydomain.evaluation.zero_shot import run_zero_shot
from polydomain.methods import Recipe
from polydomain.tasks import Task
from support.multi_domain import FACTORS, make_crossed_data, make_estimator, predict_scores

every_method = pytest.mark.parametrize("method", METHODS)
ignore_blank_cells = pytest.mark.filterwarnings("ignore:.* is blank in:polydomain.errors.InputWarning")


@every_method
@ignore_blank_cells
@pytest.mark.parametrize("names", [["no", "yes"], [-1, 0, 1], [False, True]], ids=str)
def test_labels_are_preserved_and_inputs_are_not_mutated(method, names):
    X, _ = make_crossed_data(rows=90)
    y = pd.Series(np.array(names)[pd.qcut(X["x0"], len(names), labels=False)])
    X.loc[3, "x1"] = np.nan
    X_before, y_before = X.copy(), y.copy()
    model = MultiDomainClassifier(FACTORS, method, penalty=0.003, rank="full").fit(X, y)
    assert model.classes_.tolist() == names
    assert {(type(value), value) for value in model.predict(X).tolist()} == {(type(name), name) for name in names}
    assert model.score(X, y) > 0.8
    pd.testing.assert_frame_equal(X, X_before)
    pd.testing.assert_series_equal(y, y_before)


@every_method
def test_minus_one_is_a_valid_regression_target(method):
    X = pd.DataFrame({"x": np.tile([0.0, 1.0], 20), "site": np.repeat(["a", "b"], 20)})
    y = 4 * X["x"] - 1
    np.testing.assert_allclose(MultiDomainRegressor(["site"], method).fit(X, y).predict(X), y, atol=0.02)


@every_method
def test_classes_that_differ_between_domains(method):
    rng = np.random.default_rng(0)
    site = np.repeat(["A", "B", "C"], 60)
    y = np.concatenate([rng.choice(list("abc"), 60), rng.choice(list("ab"), 60), np.repeat(list("ad"), 30)])
    X = (pd.get_dummies(y) + 0.1 * rng.normal(size=(180, 4))).assign(site=site)
    model = MultiDomainClassifier(["site"], method).fit(X[:120], y[:120])
    probabilities = model.predict_proba(X[60:120])
    assert probabilities.shape == (60, 3)
    assert (model.classes_[probabilities.argmax(axis=1)] == y[60:120]).all()

    outcome = run_zero_shot(Trial.split(Task(X, y, ("site",), True, "log"), 0.5, 0), Recipe(method), [("C",)])
    assert outcome.trial.unseen_classes == ["d"]
    assert outcome.score.mean >= 0.5


@every_method
@pytest.mark.parametrize("kind", ["regression", "multiclass"])
def test_single_row_single_class_and_imbalanced_domains(method, kind):
    X, y = make_crossed_data(kind, rows=200)
    X["site"] = ["lone"] + ["pair"] * 2 + ["uniform"] * 7 + ["big"] * 190
    y[3:10] = y[3]
    trial = Trial.split(
        Task(X, y, ("site",), kind == "multiclass", "squared" if kind == "regression" else "log"), 0.1, 0
    )
    outcome = trial.run(Recipe(method))
    assert len(outcome.model.domains) == 4
    assert trial.untested_domains == [("lone",)]
    assert np.isfinite(outcome.score.mean)


@every_method
@pytest.mark.parametrize("hold_out", [False, True])
def test_fit_is_independent_of_non_training_rows(method, hold_out):
    X, y = make_crossed_data(rows=150)
    trial = Trial.split(Task(X, y, tuple(FACTORS), False, "squared"), 0.5, 0)
    trial = trial.hold_out_domains([("south", "day")]) if hold_out else trial
    noise = 100 * np.random.default_rng(1).normal(size=len(y))
    noisy_task = Task(
        X.assign(x0=X["x0"].where(trial.train_mask, noise)),
        np.where(trial.train_mask, y, noise),
        tuple(FACTORS),
        False,
        "squared",
    )
    clean, noisy = (
        split.run(Recipe(method)).model for split in (trial, Trial(noisy_task, trial.train_mask, trial.test_mask, 0))
    )
    assert clean.settings == noisy.settings
    np.testing.assert_array_equal(clean.tensor, noisy.tensor)


def test_split_is_independent_of_held_out_labels():
    X, y = make_crossed_data("multiclass")
    held_out_mask = (X["site"] == "south").to_numpy()
    masks = [
        Trial.split(Task(X, labels, ("site",), True, "log"), 0.3, 0).hold_out_domains([("south",)]).train_mask
        for labels in (y, np.where(held_out_mask, np.random.default_rng(0).choice(["a", "z"], len(y)), y))
    ]
    np.testing.assert_array_equal(*masks)


@pytest.mark.parametrize("method", [key for key in METHODS if key != "aggregation"])
def test_unseen_level_warns_and_uses_shared_weights(method):
    X, y = make_crossed_data()
    model = MultiDomainRegressor(["site"], method, sharing=0.5).fit(X, y)
    with pytest.warns(InputWarning, match="'west', not seen"), pytest.warns(UndeterminedWarning, match="west"):
        predictions = model.predict(X.assign(site="west"))
    if "shared" in model.descriptor_.index:
        with pytest.warns(UndeterminedWarning):
            pd.testing.assert_frame_equal(model.weights("west"), model.weights(z={"shared": 1}))
    else:
        np.testing.assert_allclose(predictions, y.mean())
    for site in X["site"].unique():
        assert not np.allclose(predictions, model.predict(X.assign(site=site)))


def test_descriptor_outside_training_span_warns():
    X, y = make_crossed_data()
    domain_names = X["site"] + " " + X["shift"]
    train_mask = domain_names.isin(["east day", "north night"]).to_numpy()
    with pytest.warns(UndeterminedWarning, match="east · night"):
        make_estimator("regression").fit(X[train_mask], y[train_mask]).predict(X[domain_names == "east night"])


def test_zero_descriptor_predicts_class_frequencies():
    X, y = make_crossed_data("multiclass")
    with pytest.warns(InputWarning, match="'west', not seen"), pytest.warns(UndeterminedWarning):
        probabilities = make_estimator("multiclass", "sdl").fit(X, y).predict_proba(X[:1].assign(site="west"))
    np.testing.assert_allclose(probabilities[0], pd.Series(y).value_counts(normalize=True).sort_index())


@pytest.mark.parametrize("method", [key for key in METHODS if key != "aggregation"])
def test_per_domain_intercepts_are_recovered(method):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 3))).add_prefix("x").assign(site=np.repeat(["up", "down"], 50))
    model = MultiDomainRegressor(["site"], method).fit(X, np.repeat([5, -5], 50) + rng.normal(size=100))
    assert (model.predict(X.assign(site="up")) - model.predict(X.assign(site="down"))).mean() == pytest.approx(
        10, abs=0.6
    )


@every_method
@pytest.mark.parametrize("kind", ["regression", "counts", "binary"])
@pytest.mark.parametrize("penalty", ["auto", 0])
def test_few_rows_with_duplicated_and_constant_columns(method, kind, penalty):
    X, y = make_crossed_data(kind, rows=12, width=50)
    X = X.assign(x1=X["x0"], x2=3.3, site=["a", "b"] * 6)
    X.iloc[1, :50] = X.iloc[0, :50]
    scores = predict_scores(make_estimator(kind, method, factors=["site"], penalty=penalty).fit(X, y), X)
    assert np.isfinite(scores).all()
    assert scores.dtype == float


@every_method
def test_predictions_are_equivariant_to_shift_and_scale(method):
    X, y = make_crossed_data(rows=120)
    expected = make_estimator("regression", method).fit(X, y).predict(X)
    tolerance = 3e-3 if method == "gomtl" else 1e-3  # GO-MTL's flat minimum is sensitive to rounding
    for shift, scale in [(1e6, 1), (0, 1e-6)]:
        X_transformed = X.assign(x0=X["x0"] * scale + shift)
        actual = make_estimator("regression", method).fit(X_transformed, y * scale + shift).predict(X_transformed)
        np.testing.assert_allclose((actual - shift) / scale, expected, atol=tolerance * y.std())


@every_method
@ignore_blank_cells
def test_predictions_are_independent_of_batch_and_order(method):
    X, y = make_crossed_data("multiclass", rows=90)
    X = X.assign(colour=np.where(X["x1"] > 0, "red", None), x2=X["x2"].mask(X.index % 7 == 0))
    model = make_estimator("multiclass", method, penalty=0.01, rank=2).fit(X, y)
    batch = model.predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X.iloc[::-1, ::-1])[::-1], batch, atol=1e-12)
    for row in (0, 1, 7):
        single_row = pd.DataFrame([X.iloc[row].to_dict()])
        np.testing.assert_allclose(model.predict_proba(single_row)[0], batch[row], atol=1e-12)


@pytest.mark.parametrize("kind", ["regression", "multiclass"])
@pytest.mark.parametrize(("sharing", "baseline_method"), [(0, "sdl"), (1, "aggregation")])
def test_rmtl_sharing_limits_equal_baselines(kind, sharing, baseline_method):
    X, y = make_crossed_data(kind)
    rmtl = make_estimator(kind, "rmtl", sharing=sharing).fit(X, y)
    baseline = make_estimator(kind, baseline_method).fit(X, y)
    np.testing.assert_allclose(predict_scores(rmtl, X), predict_scores(baseline, X), atol=1e-5)


@every_method
def test_large_penalty_zeroes_weights_and_small_penalty_interpolates(method):
    X, y = make_crossed_data(noise=0)
    strongly_penalised, weakly_penalised = (
        make_estimator("regression", method, penalty=penalty, rank="full").fit(X, y) for penalty in (1e6, 1e-7)
    )
    assert np.abs(strongly_penalised.weights(("east", "day"))[:-1].to_numpy()).max() < 1e-4
    assert method == "aggregation" or weakly_penalised.score(X, y) > 0.998


@every_method
@pytest.mark.parametrize("kind", ["regression", "multiclass"])
@pytest.mark.parametrize(
    "values",
    [[[1, 0, 1], [0, 0, 1]], [[1, 1, 0], [0, 0, 1], [2, 2, 1]], [[1, -1, 0.5], [-3, 0, 1e3]], [[0, 0, 0]]],
    ids=["zero column", "duplicate columns", "negative entries", "all zero"],
)
def test_degenerate_descriptors_give_finite_scores(method, kind, values):
    X, y = make_crossed_data(kind, rows=90)
    Z = pd.DataFrame(values, columns=["east", "north", "south"])
    model = make_estimator(kind, method, factors=["site"], descriptor=Z).fit(X, y)
    assert np.isfinite(predict_scores(model, X)).all()
    if Z["east"].equals(Z["north"]):
        np.testing.assert_allclose(model.weights("east"), model.weights("north"), atol=1e-12)
    if not Z["north"].any():
        assert not model.weights("north")[:-1].to_numpy().any()


@pytest.mark.parametrize("invalid_value", [np.nan, None, "", "many", np.inf])
def test_invalid_descriptor_cell_error_names_row_and_column(invalid_value):
    Z = pd.DataFrame([[1, 1, 1], [0, invalid_value, 1]], ["shared", "coastal"], ["east", "north", "south"])
    with pytest.raises(InputError, match="row 'coastal', column 'north'"):
        MultiDomainRegressor(["site"], descriptor=Z).fit(*make_crossed_data())


def test_similar_levels_stay_distinct():
    levels = ["north", None, "NA", "01", "1", "a|b"]
    X = pd.DataFrame({"site": levels * 40})
    model = MultiDomainRegressor(["site"], "sdl").fit(X, np.tile(np.arange(6.0), 40))
    assert sorted(model.domains_) == ["(blank)", "01", "1", "NA", "a|b", "north"]
    np.testing.assert_allclose(model.predict(X[:6]), np.arange(6), atol=0.1)


def test_level_is_independent_of_dtype():
    X = pd.DataFrame({"site": [1, 2] * 10})
    model = MultiDomainRegressor(["site"]).fit(X, X["site"])
    for dtype in (float, str, "category", "Int64"):
        np.testing.assert_array_equal(model.predict(X.astype(dtype)), model.predict(X))
