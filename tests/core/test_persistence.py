import copy
import json
import os
import pickle
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from polydomain import Cyclic, InputError, Linear, MultiDomainRegressor, Smooth, UndeterminedWarning
from polydomain.methods import MULTI_DOMAIN_METHODS
from polydomain.persistence.model_file import load_model, model_bytes, pack_file, save_model, unpack_file
from support.multi_domain import KINDS, make_crossed_data, make_estimator, predict_scores

FIXTURES = Path(__file__).parents[1] / "fixtures" / "models"


def make_mixed_type_data(kind):
    """Return X with text and missing values, y, and a training mask that excludes one domain."""
    X, y = make_crossed_data(kind, rows=150, width=3)
    X = X.assign(x0=X["x0"].mask(X["x1"] > 1), colour=np.where(X["x2"] > 0, "01", "=1+1"))
    return X, y, ~((X["site"] == "south") & (X["shift"] == "night"))


def score_without_warnings(model, X):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UndeterminedWarning)
        return predict_scores(model, X)


@pytest.mark.parametrize(("index", "method"), list(enumerate(MULTI_DOMAIN_METHODS)))
def test_round_trip_preserves_scores_exactly(index, method):
    for kind in (KINDS[index % 2], KINDS[2 + index // 2 % 2]):
        X, y, train_mask = make_mixed_type_data(kind)
        model = make_estimator(kind, method).fit(X[train_mask], y[train_mask])
        loaded = load_model(model_bytes(model))
        X.loc[0, "site"], X.loc[1, "colour"] = "west", "new"
        np.testing.assert_array_equal(score_without_warnings(loaded, X), score_without_warnings(model, X))
        assert loaded.get_params() == model.get_params()


def test_round_trip_keeps_the_zero_shot_model_of_validated_scales():
    X, y, train_mask = make_mixed_type_data("binary")
    model = make_estimator("binary", "learned", loss="hinge").fit(X[train_mask], y[train_mask])
    loaded = load_model(model_bytes(model))
    assert loaded.zero_shot_model_ is not None
    assert loaded.scales_ == model.scales_
    np.testing.assert_array_equal(score_without_warnings(loaded, X), score_without_warnings(model, X))


@pytest.mark.parametrize(
    "parameters",
    [
        {"bases": {"month": Cyclic(12, 3)}},
        {"bases": {"month": Smooth(5)}, "components": 2},
        {"bases": {"month": Linear()}, "rank": 1, "penalty": np.float64(0.1)},
        {"method": "feda", "hidden": (4, 3)},
        {"descriptor": pd.DataFrame([np.ones(12), np.arange(12.0)], ["shared", "warmth"], range(1, 13))},
    ],
)
def test_round_trip_preserves_bases_layers_and_descriptor_for_refit(parameters):
    X, y = make_crossed_data(rows=120, width=3)
    X = X.assign(month=np.arange(120) % 12 + 1)
    train_mask = X["month"] != 5
    model = make_estimator("regression", **{"factors": ["month"], **parameters}).fit(X[train_mask], y[train_mask])
    loaded = load_model(model_bytes(model))
    np.testing.assert_array_equal(score_without_warnings(loaded, X), score_without_warnings(model, X))
    np.testing.assert_array_equal(
        score_without_warnings(clone(loaded).fit(X[train_mask], y[train_mask]), X),
        score_without_warnings(model, X),
    )
    pd.testing.assert_frame_equal(loaded.descriptor_, model.descriptor_)


@pytest.mark.parametrize("names", [[False, True], [-1, 1], [0.0, 2.0], ["01", "1"], ["a", "caf\udce9"]])
def test_round_trip_preserves_class_types(names):
    X, y = make_crossed_data("binary", rows=60)
    y = np.array(names)[(y == "yes").astype(int)]
    loaded = load_model(model_bytes(make_estimator("binary", "feda").fit(X, y)))
    assert list(map(repr, loaded.classes_.tolist())) == list(map(repr, names))
    assert loaded.score(X, y) > 0.8


def test_round_trip_with_array_input_and_multiple_targets():
    X, y = make_crossed_data(rows=60)
    model = MultiDomainRegressor([4, -1]).fit(X.to_numpy(), np.column_stack([y, -y]))
    np.testing.assert_array_equal(load_model(model_bytes(model)).predict(X.to_numpy()), model.predict(X.to_numpy()))


def test_new_process_loads_model_and_extra(tmp_path):
    X, y = make_crossed_data(rows=60)
    model = make_estimator("regression", "learned").fit(X, y)
    save_model(model, tmp_path / "m.safetensors", extra={"unit": "€", "edges": [1, 2.5]})
    X.to_parquet(tmp_path / "X.parquet")
    code = (
        "import json, pandas; from polydomain.persistence import load_model; m = load_model('m.safetensors');"
        "print(json.dumps([m.extra_, m.predict(pandas.read_parquet('X.parquet')).tolist()]))"
    )
    stdout = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True).stdout
    assert json.loads(stdout) == [{"unit": "€", "edges": [1, 2.5]}, model.predict(X).tolist()]


def test_failed_write_keeps_old_file_and_removes_temporary_file(tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "m.safetensors"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match="No space left"):
        save_model(load_model(FIXTURES / "dummies-1.safetensors"), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_unsupported_model_or_extra_raises():
    X, y = make_crossed_data(rows=40)
    with pytest.raises(NotFittedError):
        model_bytes(MultiDomainRegressor())
    with pytest.raises(InputError, match="set is not JSON serialisable"):
        model_bytes(make_estimator("regression", "sdl").fit(X, y), extra={1, 2})


def test_loading_other_files_raises_input_error(tmp_path):
    future_format = safetensors.numpy.save({}, {"polydomain": "3"})
    for source, message in [
        (pickle.dumps({"a": 1}), "not a polydomain model file"),
        (b"", "not a polydomain model file"),
        (safetensors.numpy.save({"w": np.ones(2)}), "does not hold a polydomain model"),
        (future_format, "format 3.*Update"),
        (tmp_path / "absent", "cannot be read"),
    ]:
        with pytest.raises(InputError, match=message):
            load_model(source)


EXPECTED = json.loads((FIXTURES / "expected.json").read_text(encoding="utf-8"))
ROWS = pd.DataFrame(EXPECTED["rows"])


@pytest.mark.parametrize("name", EXPECTED["scores"])
def test_format_1_fixtures_load(name):
    model = load_model(FIXTURES / name)
    np.testing.assert_allclose(score_without_warnings(model, ROWS), EXPECTED["scores"][name], rtol=1e-9, atol=1e-12)
    assert model.extra_ == {"fixture": name}


def test_documented_formula_reproduces_stored_scores():
    path = FIXTURES / "given-z-1.safetensors"
    with safetensors.safe_open(path, "np") as file:
        stage = json.loads(file.metadata()["json"])["stages"]["model"]
    arrays = {name.removeprefix("model."): array for name, array in safetensors.numpy.load_file(path).items()}
    row = ROWS.iloc[2]
    indicators = [row[text["column"]] == level for text in stage["text"] for level in text["levels"]]
    x = (np.array([*row[stage["numeric"]], *indicators]) - arrays["feature_centre"]) * arrays["feature_gain"]
    z = arrays["z"][:, stage["generator"]["z_domains"].index([row["site"]])] * arrays["z_scales"]
    score = np.einsum("b,bcd,d->c", z, arrays["generator"], np.append(np.nan_to_num(x), 1))
    assert arrays["target_centre"] + arrays["target_scale"] * score == pytest.approx(EXPECTED["scores"][path.name][2])


def test_corrupted_bytes_raise_input_error():
    data = (FIXTURES / "learned-1.safetensors").read_bytes()
    rng = np.random.default_rng(0)
    for index in rng.integers(len(data), size=400):
        mutated = data[:index] + bytes([data[index] ^ int(rng.integers(64, 128))]) + data[index + 1 :]
        for corrupted in (mutated, data[:index], data[:index] + data[index + 1 :]):
            with pytest.raises(InputError):
                load_model(corrupted)


def iter_json_entries(value):
    """Yield (container, key) recursively, for every dict entry and the first two items of each list."""
    for key in value if isinstance(value, dict) else range(min(len(value), 2)) if isinstance(value, list) else ():
        yield value, key
        yield from iter_json_entries(value[key])


@pytest.mark.parametrize("name", EXPECTED["scores"])
def test_mutated_file_with_valid_checksum_raises_or_gives_finite_scores(name):
    text, arrays = unpack_file((FIXTURES / name).read_bytes())
    rng = np.random.default_rng(1)
    replacements = [None, "x", -1, 10**400, 0.5, True, [], {}, [[]], ["x", "x"], "delete"]
    error_count = 0
    for _ in range(200):
        document = json.loads(text)
        mutated = copy.copy(arrays)
        if rng.random() < 0.75:
            entries = list(iter_json_entries(document))
            container, key = entries[rng.integers(len(entries))]
            container[key] = replacements[rng.integers(len(replacements))]
            if container[key] == "delete":
                del container[key]
        else:
            array = mutated.pop(key := rng.choice(sorted(arrays)))
            mutated |= [{}, {key: array[1:]}, {key: array[None]}, {key: array * np.nan}][rng.integers(4)]
        try:
            assert np.isfinite(score_without_warnings(load_model(pack_file(json.dumps(document), mutated)), ROWS)).all()
        except InputError:
            error_count += 1
    assert error_count > 100


def assert_contains(actual, expected):
    """Assert that the JSON value ``actual`` equals ``expected``, apart from additional keys."""
    if not isinstance(expected, dict):
        assert json.dumps(actual) == json.dumps(expected)
        return
    for key, value in expected.items():
        assert_contains(actual[key], value)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.safetensors")), ids=lambda path: path.stem)
def test_every_key_and_array_is_read_and_written_unchanged(path):
    expected_text, expected_arrays = unpack_file(path.read_bytes())
    text, arrays = unpack_file(model_bytes(load_model(path)))
    assert_contains(json.loads(text), json.loads(expected_text))
    assert arrays.keys() == expected_arrays.keys()
    for name, expected in expected_arrays.items():
        np.testing.assert_array_equal(arrays[name], expected)


def test_option_keys_map_to_estimator_parameters():
    parameters = load_model(FIXTURES / "hidden-1.safetensors").get_params()
    assert parameters == {
        **{"factors": ["site", "month"], "method": "rmtl", "descriptor": "distributed+constant", "penalty": 0.05},
        **{"rank": "full", "sharing": 0.4, "hidden": (3, 2), "plain": False, "loss": "poisson", "scaling": "common"},
        **{"bases": {"month": Smooth(3)}, "components": 4, "zero_shot": False, "rank_grid": ((1,), (2,))},
        **{"folds": 3, "random_state": 7, "attributes": None, "curves": False, "exposure": None},
    }


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("z", np.ones((5, 3)), "array 'z' has shape (5, 3), expected (2, 3)"),
        ("z_scales", np.ones((2, 1)), "array 'z_scales' has shape (2, 1), expected (2,)"),
        ("z", np.ones((2, 3), np.int64), "array 'z' has dtype int64, expected a floating-point dtype"),
    ],
)
def test_array_error_names_actual_and_expected(name, array, message):
    text, arrays = unpack_file((FIXTURES / "given-z-1.safetensors").read_bytes())
    with pytest.raises(InputError, match=re.escape(message)):
        load_model(pack_file(text, arrays | {f"model.{name}": array}))


@pytest.fixture(scope="module")
def boosting_file():
    X, y = make_crossed_data(rows=60)
    return unpack_file(model_bytes(make_estimator("regression", "boosting").fit(X, y)))


@pytest.mark.parametrize(
    ("name", "index", "value", "message"),
    [
        ("splits", (-1, 0), 2**31 - 1, "a tree index in 'trees.splits' is 2147483647"),
        ("splits", (-1, 0), 0, "not sorted by tree"),
        ("splits", (slice(None), 0), 0, "a tree's split count"),
        ("splits", (0, 1), -1, "a column index in 'trees.splits' is -1, expected 0 to 5"),
        ("splits", (0, 2), -(2**31), "a leaf start"),
        ("splits", (0, 3), 32, "a leaf stop in 'trees.splits' is 32"),
        ("splits", (0, slice(2, 4)), 1, "the size of a left subtree"),
        ("outputs", 0, 1, "an index in 'trees.outputs' is 1"),
        ("leaf_values", (0, 0), 1e308, "a value in 'trees.leaf_values'"),
        ("base_scores", 0, np.nan, "is not finite"),
        ("bin_edges", (0, 0), 1e9, "must be sorted"),
    ],
)
def test_invalid_tree_value_raises(boosting_file, name, index, value, message):
    text, arrays = boosting_file
    array = arrays[f"model.trees.{name}"].copy()
    array[index] = value
    with pytest.raises(InputError, match=re.escape(message)):
        load_model(pack_file(text, arrays | {f"model.trees.{name}": array}))


def test_tree_array_of_wrong_shape_or_dtype_raises(boosting_file):
    text, arrays = boosting_file
    for name in filter(lambda name: ".trees." in name, arrays):
        for array in (arrays[name][1:], arrays[name][None], np.zeros(arrays[name].shape, np.int64)):
            with pytest.raises(InputError, match=r"array 'trees\."):
                load_model(pack_file(text, arrays | {name: array}))
