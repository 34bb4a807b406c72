import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from polydomain.errors import InputError
from polydomain.evaluation.trial import Trial
from polydomain.methods import Recipe
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_datasets.pixels import extract_images, get_pixel_columns

EXPECTED_SIZES = {  # rows, feature columns and domains of the default task
    "bike": (8645, 5, 8),
    "bike-riders": (17290, 6, 4),
    "flights": (327346, 4, 35),
    "digits": (8797, 144, 3),
    "digits-conditions": (5000, 144, 15),
    "office-caltech": (2533, 800, 4),
    "school": (15362, 8, 139),
    "mnist-usps": (3800, 256, 2),
    "vowels": (1668, 15, 4),
    "amazon": (7996, 400, 4),
    "faces": (624, 528, 16),
    "faces-pairs": (1462, 30, 8),
    "junction": (2400, 400, 4),
    "gait": (5280, 600, 33),
    "gait-pairs": (4224, 30, 33),
}
parametrize_datasets = pytest.mark.parametrize("key", CATALOGUE)


def get_dataset_or_skip(key):
    """Return the dataset ``key``, or skip the test if loading it would need the network."""
    if not CATALOGUE[key].available():
        pytest.skip(f"POLYDOMAIN_DATA lacks the files of {key}")
    return CATALOGUE[key]


def test_catalogue_import_defers_heavy_dependencies():
    code = "import sys, polydomain_datasets.catalogue; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "pandas" in modules
    assert not {"torch", "sklearn", "scipy", "h5py", "pooch", "PIL"} & set(modules)


@parametrize_datasets
def test_metadata_is_complete_and_marks_simulated_data(key):
    dataset = CATALOGUE[key]
    assert all([dataset.title, dataset.description, dataset.attribution, dataset.factors])
    simulated = key in ("junction", "gait", "gait-pairs")
    for text in (dataset.provenance, dataset.title, dataset.attribution):
        assert text.startswith("Simulated") == simulated


@parametrize_datasets
def test_default_task_has_expected_size(key):
    task = get_dataset_or_skip(key).task()
    assert (len(task.y), task.frame.shape[1] - len(task.factors), len(task.domains[1])) == EXPECTED_SIZES[key]


@parametrize_datasets
def test_features_exclude_target_group_and_time_columns(key):
    dataset = get_dataset_or_skip(key)
    for target in dataset.targets:
        task = dataset.task(target, factors=())
        assert not {*dataset.targets, dataset.group_column, dataset.time_column} & set(task.frame.columns)
        assert not pd.isna(task.y).any()
        if dataset.image_shape:
            assert list(task.frame.columns) == get_pixel_columns(dataset.image_shape)


@parametrize_datasets
def test_default_task_beats_constant_baseline(key):
    dataset = get_dataset_or_skip(key)
    trial = Trial.split(dataset.task(), dataset.train_fraction, seed=0)
    predictions = trial.run(Recipe("parametrised", rank="full")).predictions
    y_true = trial.test.y
    if trial.task.classify:
        assert np.mean(predictions != y_true) < 0.8 * (1 - pd.Series(y_true).value_counts(normalize=True).max())
    else:
        assert np.sqrt(np.mean((predictions - y_true) ** 2)) < 0.9 * y_true.std()


@pytest.mark.parametrize("key", ["bike-riders", "vowels", "faces", "faces-pairs", "gait", "gait-pairs"])
def test_train_and_test_groups_are_disjoint(key):
    dataset = get_dataset_or_skip(key)
    groups = dataset.load()[dataset.group_column]
    for split in dataset.splits:
        trial = Trial.split(dataset.task(split=split), dataset.train_fraction, seed=1)
        assert not set(groups[trial.train_mask]) & set(groups[trial.test_mask])


@pytest.mark.parametrize("key", [key for key, dataset in CATALOGUE.items() if dataset.image_shape])
def test_pixels_span_unit_interval(key):
    images = extract_images(get_dataset_or_skip(key).load(), CATALOGUE[key].image_shape)
    assert images.min() > -1e-9
    assert 0.9 < images.max() < 1 + 1e-6


@pytest.mark.parametrize("key", [key for key, dataset in CATALOGUE.items() if dataset.attributes])
def test_class_attributes_are_unique(key):
    table = get_dataset_or_skip(key).attributes()
    assert sorted(table.columns) == sorted(set(CATALOGUE[key].task().y))
    assert not table.T.duplicated().any()


def test_segment_counts_per_digit():
    assert CATALOGUE["digits"].attributes().sum().tolist() == [6, 2, 5, 5, 4, 5, 6, 3, 7, 6]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "wind"}, "Unknown target"),
        ({"factors": ["wind"]}, "Unknown factor"),
        ({"drop": ["season"]}, "Cannot drop"),
        ({"split": "people"}, "Unknown split"),
    ],
)
def test_task_rejects_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        CATALOGUE["bike"].task(**arguments)


def test_bike_first_row_and_total_match_source():
    hours = CATALOGUE["bike"].load()
    assert hours.loc[0, ["season", "weekday", "workingday", "rentals"]].tolist() == ["winter", "Sat", "day off", 16]
    assert hours["rentals"].sum() == 1_243_103
    assert not {"casual", "registered"} & set(hours.columns)


def test_rider_counts_sum_to_total_rentals():
    riders = CATALOGUE["bike-riders"].load()
    assert riders.groupby("row")["rentals"].sum().tolist() == CATALOGUE["bike"].load()["rentals"].tolist()
    assert riders[riders["row"] == 0].set_index("rider")["rentals"].to_dict() == {"casual": 3, "registered": 13}
    assert CATALOGUE["bike-riders"].task(factors=["rider"]).domains[1] == [("casual",), ("registered",)]


def test_flights_statistics_match_source():
    dataset = CATALOGUE["flights"]
    flights = dataset.load()
    assert flights["arrival delay"].mean() == pytest.approx(6.895, abs=5e-4)
    assert set(flights.loc[flights["day"] == 1, "weekday"]) == {"Tue"}
    assert len(dataset.task(factors=["origin", "carrier", "month"]).domains[1]) == 399


@pytest.mark.parametrize("key", ["digits", "mnist-usps"])
def test_digit_orientation_is_consistent_across_sources(key):
    digits = get_dataset_or_skip(key).load()
    for _, source in digits.groupby("source"):
        six, nine = (
            extract_images(source[source["digit"] == digit], CATALOGUE[key].image_shape).mean(0) for digit in (6, 9)
        )
        difference = nine - six
        half = len(six) // 2
        assert difference[:half, half:].sum() > 0 > difference[half:, :half].sum()  # upper right, lower left


def test_conditions_are_balanced_and_faint_reduces_contrast():
    digits = CATALOGUE["digits-conditions"].load()
    assert set(digits.groupby(["rotation", "condition", "digit"]).size()) == {33, 34}
    faint = extract_images(digits[digits["condition"] == "faint"], CATALOGUE["digits-conditions"].image_shape)
    assert (faint.min(), faint.max()) == pytest.approx((0.3, 0.65), abs=0.005)


def test_office_rows_sum_to_one():
    photographs = get_dataset_or_skip("office-caltech").load()
    np.testing.assert_allclose(photographs.filter(like="word").sum(axis=1), 1)
    sizes = {"amazon": 958, "caltech": 1123, "dslr": 157, "webcam": 295}
    assert photographs["source"].value_counts().to_dict() == sizes


def test_school_codes_map_to_correct_levels():
    pupils = get_dataset_or_skip("school").load()
    assert not pupils.isna().any(axis=None)
    assert pupils.groupby("reasoning band")["score"].mean().is_monotonic_decreasing
    assert set(pupils.loc[pupils["school gender"] == "girls", "gender"]) == {"girl"}
    assert pupils.groupby(["school", "year"], observed=True).ngroups == 304


def test_vowel_zeros_are_missing_and_formants_correlate_with_attributes():
    dataset = get_dataset_or_skip("vowels")
    vowels = dataset.load()
    features = dataset.attributes()
    assert vowels["F4"].isna().any()
    assert vowels.select_dtypes("number").min(axis=None) > 0
    assert vowels.groupby(["age", "sex"])["talker"].nunique().tolist() == [48, 45, 19, 27]
    means = vowels.groupby("vowel")[["F1", "F2"]].mean()
    assert means["F1"].corr(features.loc["height"]) < -0.8
    assert means["F2"].corr(features.loc["backness"]) < -0.8
