"""How the estimators convert and report input values that differ from the training data."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import config_context
from sklearn.base import clone

from polydomain import (
    DomainAdaptationClassifier,
    InputError,
    InputWarning,
    MultiDomainClassifier,
    MultiDomainRegressor,
    Recipe,
    Trial,
    TwoViewModel,
    UndeterminedWarning,
)
from polydomain.persistence.model_file import load_model, model_bytes
from polydomain.tasks import Task
from polydomain_datasets.stacking import stack_targets

pytestmark = pytest.mark.filterwarnings("error::polydomain.errors.InputWarning")
ESTIMATORS = [
    MultiDomainRegressor(["store"], "feda"),
    MultiDomainClassifier(["store"], "dummies"),
    DomainAdaptationClassifier("store", target="West End"),
    TwoViewModel([["store", "unit price"], ["promo", "footfall"]]),
]
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)


def make_sales(row_count=120):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "store": rng.choice(["07", "West End"], row_count),
            "unit price": rng.uniform(2, 9, row_count).round(2),
            "promo": rng.choice(["Yes", "No"], row_count),
            "footfall": rng.normal(size=row_count),
        }
    )
    y = 10 + 3 * X["unit price"] + 20 * (X["promo"] == "Yes") + 9 * (X["store"] == "07") + rng.normal(size=row_count)
    return X, y.to_numpy()


def make_target(estimator, y):
    return y if isinstance(estimator, MultiDomainRegressor) else np.where(y > np.median(y), "high", "low")


def fit_clone(estimator, X, y):
    return clone(estimator).fit(X, make_target(estimator, y))


def compute_output(model, X):
    method_name = next(name for name in ("transform", "decision_function", "predict") if hasattr(model, name))
    return getattr(model, method_name)(X)


def record_output(model, X):
    with pytest.warns(InputWarning) as records:
        output = compute_output(model, X)
    return output, " ".join(str(record.message) for record in records)


@every_estimator
def test_case_spaces_and_leading_zeros_match_in_levels_and_headers(estimator):
    X, y = make_sales()
    model = fit_clone(estimator, X, y)
    respelled = X.replace({"07": "7", "West End": " westend", "Yes": "YES "}).rename(
        columns={"unit price": "Unit  Price"}
    )
    actual, messages = record_output(model, respelled)
    np.testing.assert_array_equal(actual, compute_output(model, X))
    for expected in ("'7' as '07'", "'YES ' as 'Yes'", "'Unit  Price' as 'unit price'"):
        assert expected in messages


def test_ambiguous_level_or_header_is_not_matched():
    X, y = make_sales()
    model = MultiDomainRegressor(["store"], "feda").fit(X.replace({"No": "yes"}), y)
    actual, messages = record_output(model, X[:4].assign(promo=["YES", "YES", "Yes", "maybe"]))
    assert "'promo' holds 'YES', 'maybe', not seen in training, in 3 of 4 rows (rows 1, 2, 4)" in messages
    assert actual[0] == record_output(model, X[:4].assign(promo="other"))[0][0]
    with pytest.raises(InputError, match="'Promo', 'PROMO' all match 'promo'"):
        model.predict(X.assign(Promo="Yes", PROMO="yes").drop(columns="promo"))


def test_unseen_factor_level_warning_names_column_and_row_count():
    X, y = make_sales()
    model = MultiDomainRegressor(["store"], "feda").fit(X, y)
    with pytest.warns(UndeterminedWarning), pytest.warns(InputWarning, match="'store' holds '8'.* in 1 of 2 rows"):
        model.predict(X[:2].assign(store=["07", "8"]))


@every_estimator
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([None] * 3, "'unit price' is blank in all 3 rows"),
        (["2.5", "about 3", "4"], "'about 3' was read as blank in 1 of 3 rows (row 2)"),
        ([3, 4, 499], "in 1 of 3 rows (row 3): 499"),
    ],
)
def test_imputed_and_out_of_range_numbers_are_reported(estimator, values, expected):
    X, y = make_sales()
    output, messages = record_output(fit_clone(estimator, X, y), X[:3].assign(**{"unit price": values}))
    assert expected in messages
    assert len(output) == 3
    assert np.isfinite(output).all()


def test_warning_is_attributed_to_caller():
    X, y = make_sales()
    with pytest.warns(InputWarning) as records:
        MultiDomainRegressor(["store"], "feda").fit(X, y).predict(X.assign(footfall=np.nan))
    assert records[0].filename == __file__


def test_squared_loss_extrapolates_linearly():
    X, y = make_sales()
    model = MultiDomainRegressor(["store"], "feda").fit(X, y)
    predictions, _ = record_output(model, X.iloc[[0, 0]].assign(**{"unit price": [5, 1005]}))
    assert predictions[1] - predictions[0] == pytest.approx(3000, rel=0.05)


@pytest.mark.parametrize("method", ["learned", "sdl", "dummies"])
def test_predicted_counts_are_capped_only_far_outside_the_training_counts(method):
    X, _ = make_sales()
    y = np.random.default_rng(1).poisson(np.exp(1 + 0.3 * X["unit price"]))
    model = load_model(model_bytes(MultiDomainRegressor(["store"], method, loss="poisson", curves=False).fit(X, y)))
    predictions, messages = record_output(model, X.iloc[[0, 0, 0]].assign(**{"unit price": [8, 12, 499]}))
    assert predictions[1] / predictions[0] == pytest.approx(np.exp(0.3 * 4), rel=0.2)
    assert predictions[2] == pytest.approx(10 * y.max())
    assert "capped at 10 times the training maximum in 1 of 3 rows (row 3)" in messages

    X.loc[0, "unit price"] = 499
    test_mask = np.arange(len(y)) < 40
    trial = Trial(Task(X, y, ("store",), False, "poisson"), ~test_mask, test_mask, 0)
    assert trial.run(Recipe(method)).predictions.max() == pytest.approx(10 * y[~test_mask].max())


@every_estimator
def test_placeholder_in_numeric_column_is_missing_value(estimator):
    X, y = make_sales()
    X.loc[3, "unit price"] = np.nan
    text = X.assign(**{"unit price": X["unit price"].astype("str").fillna("?")})
    with pytest.warns(InputWarning, match="'unit price'") as records:
        model = fit_clone(estimator, text, y)
    assert "'?' was read as blank" in str(records[-1].message)
    np.testing.assert_allclose(record_output(model, text)[0], record_output(fit_clone(estimator, X, y), X)[0])


@pytest.mark.parametrize("levels", [list(map(str, range(24))), ["01", "2.5", "3"], ["1", "2", "3", "4+"]], ids=str)
def test_codes_given_as_text_stay_levels(levels):
    X, y = make_sales()
    model = MultiDomainRegressor(["store"], "feda").fit(X.assign(code=np.resize(levels, len(X))), y)
    assert set(model.model_.features.levels["code"]) == set(levels)


@every_estimator
@pytest.mark.parametrize("dtype", [object, "date32[pyarrow]"])
def test_date_objects_match_timestamps(estimator, dtype):
    X, y = make_sales()
    timestamps = X.assign(footfall=pd.date_range("2024-01-01", periods=len(X)))
    dates = X.assign(footfall=timestamps["footfall"].dt.date.astype(dtype))
    expected = compute_output(fit_clone(estimator, timestamps, y), timestamps)
    np.testing.assert_allclose(compute_output(fit_clone(estimator, dates, y), dates), expected)


def test_out_of_range_date_warning_formats_dates():
    X, y = make_sales()
    model = fit_clone(ESTIMATORS[0], X.assign(day=pd.date_range("2024-01-01", periods=len(X))), y)
    messages = record_output(model, X[:1].assign(day=pd.Timestamp("2042-01-01")))[1]
    assert "2024-01-01 to 2024-04-29 in this row: 2042-01-01" in messages


@every_estimator
@pytest.mark.parametrize(("make_table", "make_column"), [(pl.from_pandas, pl.Series), (pa.table, pa.array)])
def test_polars_and_arrow_tables_keep_their_column_names(estimator, make_table, make_column):
    X, y = make_sales()
    model = clone(estimator).fit(make_table(X), make_column(make_target(estimator, y)))
    assert list(model.feature_names_in_) == list(X)
    expected = compute_output(fit_clone(estimator, X, y), X)
    np.testing.assert_allclose(compute_output(model, make_table(X.iloc[:, ::-1])), expected)


@every_estimator
def test_numpy_integer_seed_equals_int_seed(estimator):
    assert clone(estimator).set_params(random_state=np.int64(3))._resolve_seed() == 3


@every_estimator
def test_global_pandas_output_config_preserves_values(estimator):
    X, y = make_sales()
    expected = compute_output(fit_clone(estimator, X, y), X)
    with config_context(transform_output="pandas"):
        np.testing.assert_allclose(compute_output(fit_clone(estimator, X, y), X), expected)


@pytest.mark.parametrize("method", ["cca", "scm"])
@pytest.mark.parametrize(("container", "frame_type"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_two_view_model_supports_set_output(method, container, frame_type):
    X, y = make_sales()
    model = clone(ESTIMATORS[-1]).set_params(method=method).set_output(transform=container)
    both_views = model.fit_transform(X, make_target(model, y))
    assert isinstance(both_views, frame_type)
    assert list(both_views.columns) == list(model.get_feature_names_out())
    np.testing.assert_array_equal(np.hstack([model.transform(X, view) for view in (0, 1)]), model.transform(X))


@pytest.mark.parametrize("method", ["learned", "aggregation", "tt", "dummies", "boosting"])
@pytest.mark.parametrize("layout", ["stacked", "columns"])
def test_each_target_is_fitted_on_its_own_scale(method, layout):
    X, y = make_sales()
    targets = pd.DataFrame({"margin": 3 + y / 100, "revenue": 1e6 + 5e3 * y})
    if layout == "columns":
        predictions = MultiDomainRegressor(["store"], method).fit(X, targets).predict(X)
    else:
        stacked = stack_targets(X.join(targets), list(targets)).drop(columns="row")
        model = MultiDomainRegressor(["task", "store"], method).fit(stacked.drop(columns="target"), stacked["target"])
        predictions = model.predict(stacked).reshape(2, -1).T
    assert ((predictions - targets).pow(2).mean() ** 0.5 < 0.5 * targets.std()).all()


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_stacked_targets_keep_their_units_in_weights_splits_and_files(loss):
    X, y = make_sales()
    stacked = stack_targets(X.assign(small=y / 10, large=y * 1e5), ["small", "large"]).drop(columns=["row", "promo"])
    frame, target = stacked.drop(columns="target"), stacked["target"].to_numpy()
    model = MultiDomainRegressor(["task", "store"], loss=loss, curves=False).fit(frame, target)
    np.testing.assert_array_equal(load_model(model_bytes(model)).predict(frame), model.predict(frame))
    for _, row in frame.iloc[[0, -1]].iterrows():
        score = model.weights(row)[0] @ np.array([row["unit price"], row["footfall"], 1])
        assert (np.exp(score) if loss == "poisson" else score) == pytest.approx(model.predict(row.to_frame().T)[0])
    outcome = Trial.split(Task(frame, target, ("task", "store"), False, loss), 0.5, 0).run(Recipe())
    assert outcome.score.per_domain["small", "07"] < y.std() / 10


def test_score_rows_returns_messages_without_warning():
    X, y = make_sales()
    model = fit_clone(ESTIMATORS[0], X, y)
    with warnings.catch_warnings(action="error"):
        scored = model.score_rows(X[:2].assign(footfall=[0, np.nan]))
    assert scored.messages == ["'footfall' is blank in 1 of 2 rows (row 2); the training mean was used."]
