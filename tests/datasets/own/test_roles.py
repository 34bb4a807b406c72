import json
import os
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from polydomain import Cyclic, InputError, Smooth
from polydomain.estimators import estimator_for
from polydomain.evaluation.trial import Trial
from polydomain.methods import Recipe
from polydomain_datasets.own import (
    Derivation,
    Roles,
    find_date_parts,
    flags,
    load_prepared,
    prepare,
    read_table,
    sample_csv,
    suggest,
)


def get_flag_kinds(table, roles):
    return {flag.columns: flag.kind for flag in flags(table, roles)}


def test_sample_gets_expected_roles_and_learned_outperforms_aggregation(read_content):
    table = read_content(sample_csv())
    roles = suggest(table)
    assert (roles.targets, roles.factors, roles.time) == (("rentals",), ("season", "workingday"), "time")
    assert roles.split == "days"
    assert roles.ignored == ("id", "casual", "registered")
    assert "'casual' and 'registered' add up to 'rentals'" in flags(table, roles)[1].sentence
    assert "CC BY 4.0" in sample_csv().decode().splitlines()[0]
    prepared = prepare(table, roles)
    assert (prepared.dataset.provenance, prepared.dataset.profile_column) == ("Your data", "time (hour)")
    trial = Trial.split(prepared.task(), prepared.dataset.train_fraction, 0)
    assert trial.run(Recipe("learned")).score.mean < 0.9 * trial.run(Recipe("aggregation")).score.mean


def test_uci_bike_file_gets_expected_flags_and_roles():
    path = Path(os.environ.get("POLYDOMAIN_DATA", "")) / "bike_sharing" / "hour.csv"
    if not path.exists():
        pytest.skip("hour.csv of UCI's Bike Sharing is not under POLYDOMAIN_DATA")
    table = read_table(path)
    roles = suggest(table, ["cnt"], ["season", "workingday"])
    assert get_flag_kinds(table, roles) == {("instant",): "identifier", ("casual", "registered"): "giveaway"}
    assert {"hr", "mnth", "weekday", "weathersit"} <= set(roles.categories)
    assert not {"instant", "casual", "registered", "dteday"} & set(prepare(table, roles).task().frame)


@pytest.fixture
def random_frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 100, (500, 5)).round(2), columns=list("abcde"))
    return frame.assign(site=rng.choice(["n", "s", "w"], 500), d=frame["d"].mask(rng.random(500) < 0.2))


@pytest.mark.parametrize(
    ("target", "columns", "expected_text"),
    [
        (lambda t: t.a + t.b + t.c, "abc", "'a', 'b' and 'c' add up to 'y'"),
        (lambda t: (t.a + t.d).mask(t.index % 100 == 0, 7), "ad", "add up"),
        (lambda t: t.a - 0.2 * t.b, "ab", "worked out exactly"),
        (lambda t: (t.a * t.b).round(2), "ab", "multiply to"),
        (lambda t: np.log(t.c).round(3), "c", "on another scale"),
        (lambda t: np.where(t.e > 60, "high", "low"), "e", "are ranges of 'e'"),
        (lambda t: t.site.map({"n": "yes", "s": "no", "w": "no"}), ["site"], "just one class"),
        (lambda t: t.a + 200 * t.site.map({"n": 0, "s": 1, "w": 2}) + t.index % 7, None, None),
        (lambda t: t.a + t.b + np.random.default_rng(1).normal(size=500), "", ""),
        (lambda t: np.where(t.e + t.index % 20 > 60, "high", "low"), "", ""),
    ],
)
def test_only_leaking_columns_are_flagged(read_content, random_frame, target, columns, expected_text):
    table = read_content(random_frame.assign(y=target(random_frame)))
    roles = suggest(table, ["y"], ["site"])
    actual_flags = flags(table, roles)
    if columns is None:  # widely separated domains are not leakage
        assert not actual_flags
    else:
        assert [(flag.columns, expected_text in flag.sentence) for flag in actual_flags] == [(tuple(columns), True)][
            : len(columns)
        ]
        assert set(roles.ignored) == set(columns) - {"site"}


def test_binned_target_is_flagged_and_can_be_kept(read_content, random_frame):
    table = read_content(random_frame.assign(band=pd.cut(random_frame["a"], 3, labels=["low", "mid", "high"])))
    assert [flag.is_used for flag in flags(table, suggest(table, ["a"]))] == [False]
    assert [flag.is_used for flag in flags(table, suggest(table, ["a"], keep=["band"]))] == [True]


def test_ids_are_flagged_but_measurements_are_not(read_content, random_frame):
    rng = np.random.default_rng(2)
    extra_columns = {
        "n": rng.permutation(500),
        "ref": [f"R{number}" for number in range(500)],
        "OrderID": rng.integers(10**9, size=500),
        "salary": rng.integers(10**6, size=500),
        "street": [f"street {number % 250}" for number in range(500)],
    }
    table = read_content(random_frame.assign(**extra_columns))
    expected_kinds = {(name,): "identifier" for name in ("n", "ref", "OrderID")} | {("street",): "many values"}
    assert get_flag_kinds(table, suggest(table, ["a"])) == expected_kinds


def test_wide_random_table_has_no_leakage_flags(read_content):
    table = read_content(pd.DataFrame(np.random.default_rng(0).normal(size=(12, 51))).add_prefix("x"))
    assert not flags(table, suggest(table))


@pytest.mark.parametrize(
    ("values", "classify"),
    [(["yes", "no"], True), ([-1, 0, 1], True), ([True, False], True), ([-1, 0.5, 3], False), (range(9), False)],
)
def test_classify_is_inferred_from_target_values(read_content, random_frame, values, classify):
    random_frame["outturn"] = np.resize(list(values), 500)
    prepared = prepare(table := read_content(random_frame), suggest(table, ["outturn"]))
    assert prepared.task().classify == classify
    assert prepared.task().y.tolist() == random_frame["outturn"].astype(str if classify else float).tolist()


def test_prepare_preserves_levels_and_counts_dropped_rows(read_content):
    levels = ["north", "", "NA", "01", "1", "a|b"]
    lines = [f"{levels[index % 6]},{index % 7},{'' if index >= 54 else index * index % 11}" for index in range(60)]
    table = read_content("\n".join(["site,x,y", *lines[:30], ",,", *lines[30:]]))
    prepared = prepare(table, suggest(table, ["y"], ["site"]))
    assert dict(prepared.cells.to_numpy()) == dict.fromkeys(levels, 9)
    assert prepared.dropped == {"empty": 1, "no value for 'y'": 6}
    assert prepared.rows.tolist() == list(range(54))


def test_date_parts_bins_and_smooth_factors(read_content, shops):
    table = read_content(shops)
    assert list(find_date_parts(table)) == [f"day ({part})" for part in ("weekend", "weekday", "month", "hour")]
    roles = Roles(("sales",), factors=("day (weekend)", "price"), binned=("price",), time="day", bins=3)
    prepared = prepare(table, roles)
    frame = prepared.task().frame
    assert (frame["day (weekend)"] == "weekend").equals(shops["day"].dt.day_name().isin(["Saturday", "Sunday"]))
    low, high = prepared.derivation.columns[-2].points
    labels = [f"under {low:g}", f"{low:g} to under {high:g}", f"{high:g} and over"]
    assert (
        frame["price"].tolist() == pd.cut(shops["price"], [-99, low, high, 9999], right=False, labels=labels).tolist()
    )
    assert frame["price"].value_counts().min() > 70

    smooth = prepare(
        table, replace(roles, factors=("day (month)", "price"), binned=(), smooth=("day (month)", "price"))
    )
    assert smooth.task().bases == {"day (month)": Cyclic(12), "price": Smooth()}
    assert smooth.task().frame["price"].corr(shops["price"]) > 0.99
    assert np.isfinite(Trial.split(smooth.task(), 0.5, 0).run(Recipe("parametrised")).predictions).all()


def test_stacked_targets_of_a_row_stay_in_one_split(read_content, shops):
    table = read_content(shops)
    prepared = prepare(table, suggest(table, ["sales", "price"], ["store"]))
    task = prepared.task()
    assert task.factors == ("task", "store")
    assert task.y.tolist() == [*shops["sales"], *shops["price"].dropna()]
    train_mask = Trial.split(task, 0.5, 0).train_mask
    assert not set(prepared.rows[train_mask]) & set(prepared.rows[~train_mask])
    scored = prepared.derivation.apply(table)
    assert (scored.index.tolist(), set(scored)) == ([*range(240)] * 2, set(task.frame))


def test_group_and_time_determine_split_and_are_not_features(read_content, shops):
    table = read_content(shops.assign(patient=np.arange(240) % 30, day=shops["day"].mask(shops.index == 5)))
    assert prepare(table, suggest(table)).dataset.splits == ("groups", "rows")
    prepared = prepare(table, suggest(table, ["sales"], time="day"))
    trial = Trial.split(task := prepared.task(), 0.5, 0)
    assert task.times[trial.train_mask].max() < task.times[trial.test_mask].min()
    assert prepared.dropped == {"no value for 'day'": 1}
    assert not {"day", "patient"} & set(task.frame)


def test_derivation_of_new_rows_matches_training_rows(read_content, shops):
    table = read_content(
        shops.assign(day=shops["day"].dt.strftime("%d/%m/%Y %H:%M"), size=np.resize(["1.50", "S"], 240))
    )
    roles = suggest(table, ["sales"], ["aisle", "price"])
    prepared = pickle.loads(pickle.dumps(prepare(table, roles)))
    derivation = Derivation.from_json(json.loads(json.dumps(prepared.derivation.to_json())))
    task = prepared.task()
    model = estimator_for(task, Recipe("feda"), 0).fit(task.frame, task.y)
    expected = model.predict(task.frame)
    for row in range(0, 40, 2):  # in a one-row file, 1.50 parses as a number and 02/01/2024 is ambiguous
        cells = shops.loc[[row]].drop(columns="sales").assign(day=f"{shops['day'][row]:%d/%m/%Y %H:%M}", size="1.50")
        single_row = read_content(cells.iloc[:, ::-1], dates=derivation.reading.dates)
        assert model.predict(derivation.apply(single_row)) == pytest.approx(expected[row], abs=1e-9)
    with pytest.raises(InputError, match="lacks 'kind'"):
        derivation.apply(read_content(shops.drop(columns="kind").assign(size="S")))
    with pytest.raises(InputError, match="'price' should hold numbers, but holds 'dear'"):
        derivation.apply(read_content(shops.assign(size="S", price="dear")))


def test_derivation_is_independent_of_target_values(read_content, shops):
    roles = Roles(("sales",), factors=("price",), binned=("price",), time="day", date_features=("day (hour)",))
    original, other = (
        prepare(read_content(frame), roles) for frame in (shops, shops.assign(sales=[np.nan, 1, 2] * 80))
    )
    assert original.derivation == other.derivation


def test_load_prepared_matches_prepare(shops, tmp_path):
    shops.to_csv(path := tmp_path / "shops.csv", index=False)
    roles = suggest(table := read_table(path))
    reloaded = load_prepared(path, json.loads(json.dumps(roles.to_json())), table.sheet, table.reading.to_json()).task()
    pd.testing.assert_frame_equal(reloaded.frame, prepare(table, roles).task().frame)
    assert reloaded.y.tolist() == shops["sales"].tolist()
    assert hash(Roles.from_json(roles.to_json())) == hash(roles)


def test_corrupted_roles_raise_only_input_error(read_content, shops):
    table = read_content(shops)
    rng = np.random.default_rng(0)
    rejected_count = 0
    valid_json = suggest(table, ["sales"], ["store", "price"]).to_json()
    arbitrary_values = [
        None,
        0,
        2.5,
        True,
        "store",
        "day",
        "sales",
        [],
        ["day"],
        ["open"],
        ["price"],
        ["day (hour)"],
        [1],
        {},
        [[]],
    ]
    for _ in range(250):
        corrupted = valid_json | {
            rng.choice([*valid_json, "new"]): arbitrary_values[rng.integers(len(arbitrary_values))]
        }
        try:
            assert len(prepare(table, Roles.from_json(corrupted)).task().y) > 200
        except InputError:
            rejected_count += 1
    assert 100 < rejected_count < 250


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": ["profit"]}, "No column is named 'profit'. There are: store"),
        ({"targets": ["sales"], "factors": ["sales"]}, "'sales' has two roles"),
        ({"targets": ["day"]}, "holds dates"),
        ({"targets": ["kind"], "classify": False}, "as classes but not as numbers"),
        ({"time": "kind"}, "cannot order the rows"),
        ({"targets": ["one"]}, "nothing to predict"),
    ],
)
def test_invalid_role_raises_input_error(read_content, shops, options, message):
    table = read_content(shops.assign(one=1))
    with pytest.raises(InputError, match=message):
        prepare(table, suggest(table, **options))


def test_the_total_of_several_targets_is_flagged(tmp_path):
    (path := tmp_path / "sample.csv").write_bytes(sample_csv())
    assert "rentals" in suggest(read_table(path), ["casual", "registered"]).ignored


def test_high_cardinality_store_column_is_suggested_as_factor(read_content):
    rng = np.random.default_rng(0)
    columns = {"store": [f"S{row % 1000}" for row in range(8000)], "promo": rng.choice(["yes", "no"], 8000)}
    assert suggest(read_content(pd.DataFrame(columns).assign(sales=rng.normal(size=8000)))).factors == ("store",)
