import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from polydomain import (
    InputError,
    InputWarning,
    MultiDomainClassifier,
    MultiDomainRegressor,
    Recipe,
    Trial,
    UndeterminedWarning,
    load_model,
)
from polydomain.descriptors.attributes import AttributeEncoder
from polydomain.descriptors.encodings import Encoding
from polydomain.descriptors.row_groups import assign_row_groups
from polydomain.evaluation.zero_shot import run_zero_shot
from polydomain.persistence import model_bytes
from polydomain.preprocessing.attribute_tables import match_attribute_table, parse_attribute_frame
from polydomain.tasks import Task

pytestmark = pytest.mark.filterwarnings("error")

FACTORS = ["store", "shift"]
STORES = pd.DataFrame(
    {
        "store": [f"S{index:02}" for index in range(12)],
        "area": [10.0, 80, 30, 60, 50, 20, 70, 40, 90, 15, 85, 25],
        "setting": ["city", "rural", "suburb"] * 4,
    }
)
TRAINING_STORES, NEW_STORES = STORES[:10], STORES[10:]


def make_rows(stores, row_count=24):
    """Return rows whose intercept and slope both depend on the attributes, and their noise-free target."""
    rows = stores.loc[stores.index.repeat(row_count)].reset_index(drop=True)
    rows["x"] = np.random.default_rng(0).normal(size=len(rows))
    rows["shift"] = np.resize(["day", "night"], len(rows))
    y = rows["area"] * (1 + 0.2 * rows["x"]) + 20 * (rows["setting"] == "city") + 5 * (rows["shift"] == "day")
    return rows[[*FACTORS, "x"]], y.to_numpy()


def fit_regressor(attributes, method="learned"):
    X, y = make_rows(TRAINING_STORES)
    noise = np.random.default_rng(1).normal(size=len(y))
    return MultiDomainRegressor(FACTORS, method, attributes=attributes).fit(X, y + noise)


def build_encoder(frame, levels, notes=None):
    notes = [] if notes is None else notes
    domains = [(level,) for level in levels]
    table = match_attribute_table(parse_attribute_frame(frame, ["store"], notes), ["store"], domains, notes)
    return AttributeEncoder.from_domains(table, ["store"], domains)


@pytest.fixture(scope="module")
def model():
    return fit_regressor(STORES)


def test_attributes_give_new_domains_intercepts_and_slopes_without_warning(model):
    X, y = make_rows(NEW_STORES)
    assert np.sqrt(np.mean((model.predict(X) - y) ** 2)) < 0.1 * y.std()
    assert model.weights(("S10", "day")).loc["x"].item() == pytest.approx(17, abs=1.5)
    assert {"area", "setting"} <= model.scales_.keys()


def test_classifier_uses_attributes_from_an_arrow_table():
    (X, y), (X_new, y_new) = make_rows(TRAINING_STORES), make_rows(NEW_STORES)
    classifier = MultiDomainClassifier(FACTORS, attributes=pa.table(STORES)).fit(X, y > 55)
    assert classifier.score(X_new, y_new > 55) > 0.85


def test_new_domain_without_attributes_or_with_a_new_other_level_is_undetermined(model):
    for store, shift in (("S99", "day"), ("S10", "dawn")):
        with pytest.warns(InputWarning, match="not seen in training"), pytest.warns(UndeterminedWarning):
            model.predict(pd.DataFrame({"store": [store], "shift": shift, "x": 0.0}))


def test_add_attributes_equals_giving_them_to_fit(model):
    respelled = NEW_STORES.assign(setting=NEW_STORES["setting"].str.upper()).rename(columns={"area": "Area "})
    extended = fit_regressor(TRAINING_STORES).add_attributes(respelled.set_index("store"))
    X, _ = make_rows(STORES, 2)
    np.testing.assert_allclose(extended.predict(X), model.predict(X))

    with pytest.warns(InputWarning, match="attributes of S00 differ"):
        extended.add_attributes(STORES[:1].assign(area=999))
    with pytest.raises(InputError, match="lacks 'setting'"):
        extended.add_attributes(NEW_STORES[["store", "area"]])
    np.testing.assert_allclose(extended.predict(X), model.predict(X))

    extended.add_attributes(pd.DataFrame({"store": ["a", "b"], "area": [900, None], "setting": ["city", "moon"]}))
    assert extended.score_rows(pd.DataFrame({"store": ["a", "b", "S10"], "shift": "day", "x": 0.0})).messages == [
        "'area' is blank for b; the training mean was used.",
        "'area' is outside its training range of 10 to 90 for a (900). The prediction is an extrapolation.",
        "'setting' has a level not seen in training for b (moon); the average level was used.",
    ]


@pytest.mark.parametrize("method", ["learned", "dummies"])
def test_model_file_keeps_added_attributes(method):
    fitted = fit_regressor(TRAINING_STORES.assign(area=STORES["area"].mask(STORES.index == 3)), method)
    loaded = load_model(model_bytes(fitted.add_attributes(NEW_STORES)))
    X, _ = make_rows(STORES, 2)
    np.testing.assert_array_equal(loaded.predict(X), fitted.predict(X))
    assert loaded.attributes == fitted.model_.attributes.table


def test_unused_attributes_are_reported():
    with pytest.warns(InputWarning, match="attributes is not used"):
        separate = fit_regressor(STORES, "sdl")
    with pytest.raises(InputError, match="fitted without attributes"):
        separate.add_attributes(STORES)


@pytest.mark.parametrize("method", ["parametrised", "dummies", "boosting"])
def test_other_methods_use_attributes_of_a_held_out_store(method):
    X, y = make_rows(STORES)
    task = Task(X, y, tuple(FACTORS), False, "squared", attributes=parse_attribute_frame(STORES, FACTORS, []))
    trial, held_out = Trial.split(task, 0.7, 0), [("S10", "day"), ("S10", "night")]
    outcome = run_zero_shot(trial, Recipe(method), held_out)
    assert outcome.score.mean < 0.5 * run_zero_shot(trial, Recipe("aggregation"), held_out).score.mean
    assert outcome.model.get_determined_mask(held_out).all()
    assert ("S10",) not in outcome.model.attributes.training_keys


def test_statistics_come_from_training_keys_only():
    frame = pd.DataFrame({"store": list("abcde"), "area": [1, 3, None, 100, 2], "kind": ["x", "y", "x", "z", "y"]})
    encoder = build_encoder(frame, "abce")
    assert encoder.rows == ["area", "kind: x", "kind: y"]
    s, h = np.sqrt(1.5), np.sqrt(0.5)
    expected = [[-s, h, -h], [s, -h, h], [0, h, -h], [98 * s, 0, 0], [0, 0, 0]]
    np.testing.assert_allclose(encoder([(level,) for level in "abcdf"]).T, expected)


def test_keys_are_matched_and_useless_columns_are_reported():
    frame = pd.DataFrame(
        {
            " Store": ["7", "bath ", "York", "BATH", None],
            "manager": ["Ann", "Bo", "Cy", "Bo", "Di"],
            "country": "UK",
            "opened": pd.to_datetime(["2000-01-01", "2010-07-02", "2020-01-01", "2010-07-02", None]),
        }
    )
    encoder = build_encoder(frame, ["07", "Bath", "Hull"], notes := [])
    assert encoder.table.keys == (("07",), ("Bath",), ("York",))
    (opened,) = encoder.table.columns
    assert opened.values == pytest.approx([2000, 2010.5, 2020], abs=0.01)
    for note, text in zip(
        notes, ["'7' as '07'", "blank key", "no row for Hull", "'manager'", "'country'"], strict=True
    ):
        assert text in note


def test_key_of_two_factors_in_any_order():
    frame = pd.DataFrame({"shift": ["day", "night"], "store": "a", "staff": [3, 1]})
    domains = [("a", "x", "day"), ("a", "x", "night")]
    factors = ["store", "till", "shift"]
    encoder = AttributeEncoder.from_domains(parse_attribute_frame(frame, factors, []), factors, domains)
    assert encoder([("a", "y", "night"), ("a", "x", "day"), ("b", "x", "day")]).tolist() == [[-1, 1, 0]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"shop": ["a", "b"], "area": [1, 2]}, "needs a column named as a factor: 'store'"),
        ({"store": ["x", "y"], "area": [1, 2]}, "holds x, y; the data has a, b"),
        ({"store": ["a", "b", "B"], "area": [1, 2, 3]}, "more than one row for b, and they differ in 'area'"),
        ({"store": ["a", "b", "c"], "area": [1, 1, 2]}, "no column that describes"),
        ({"store": ["a", "b"], "area": [1, np.inf]}, "'area' contains infinity"),
        ({"store": [], "area": []}, "has 0 rows"),
    ],
)
def test_invalid_table_raises_input_error(columns, message):
    with pytest.raises(InputError, match=message):
        build_encoder(pd.DataFrame(columns), "ab")


@pytest.mark.parametrize(("attribute_count", "group_count"), [(3, 3), (50, 1)])
def test_many_attributes_share_one_group(attribute_count, group_count):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(4, attribute_count))).assign(store=list("abcd"))
    encoder = build_encoder(frame, "abcd")
    encoding = Encoding("distributed+constant", ("store",), encoder.training_keys, attributes=encoder)
    assert len(set(assign_row_groups(encoding, ["store"])) - {"store", "shared"}) == group_count
