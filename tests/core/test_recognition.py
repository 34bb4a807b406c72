from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

from polydomain.errors import InputError
from polydomain.evaluation.trial import Trial
from polydomain.recognition import all_pairs, pair_accuracies, recognise, to_attribute_matrix
from polydomain.tasks import Task

ATTRIBUTES = pd.DataFrame(list(product((0.0, 1.0), repeat=3)), index=list("abcdefgh"), columns=["p", "q", "r"]).T
EFFECTS = np.kron(np.eye(3), [3.0, -2.0, 2.0])


def make_trial(rows_per_class: int = 60, site_shift: float = 0.0) -> Trial:
    """Return a trial with eight classes and three binary attributes, each of which shifts three distinct features."""
    rng = np.random.default_rng(0)
    y = np.tile(ATTRIBUTES.columns, rows_per_class)
    sites = np.arange(len(y)) // 8 % 2
    X = ATTRIBUTES[y].to_numpy().T @ EFFECTS + 0.5 * rng.standard_normal((len(y), 9)) + site_shift * sites[:, None]
    frame = pd.DataFrame(X).add_prefix("x").assign(site=sites)
    return Trial.split(Task(frame, y, ("site",), classify=True, loss="log"), 0.5, seed=0)


def with_noise(trial: Trial, rows: np.ndarray) -> Trial:
    frame = trial.task.frame.copy()
    frame.iloc[rows, :9] = np.random.default_rng(1).normal(50, 100, (rows.sum(), 9))
    return Trial(replace(trial.task, frame=frame), trial.train_mask, trial.test_mask, trial.seed)


def test_true_attribute_effects_are_recovered():
    result = recognise(make_trial(), ATTRIBUTES, ["a", "d", "g"])
    assert result.accuracy > 0.97
    assert result.chance == pytest.approx(1 / 3)
    assert (result.undetermined, result.twins) == ((), ())
    assert np.corrcoef(result.predicted_means.ravel(), result.true_means.ravel())[0, 1] > 0.95
    assert np.corrcoef(result.generator.T.ravel(), EFFECTS.ravel())[0, 1] > 0.95


def test_domain_mean_shift_is_removed():
    assert recognise(make_trial(site_shift=20), ATTRIBUTES, ["a", "d", "g"]).accuracy > 0.97


def test_swapping_attributes_swaps_predictions():
    swapped = ATTRIBUTES.rename(columns={"a": "h", "h": "a"})
    assert recognise(make_trial(), swapped, ["a", "h"]).accuracy < 0.03


def test_weights_equal_generator_times_centred_descriptor():
    result = recognise(make_trial(), ATTRIBUTES, ["b", "c"])
    centred = ATTRIBUTES[["b", "c"]].sub(ATTRIBUTES[list(result.seen)].mean(axis=1), axis=0)
    np.testing.assert_allclose(result.weights, (result.generator @ centred.to_numpy()).T)


def test_fit_is_independent_of_held_out_classes_and_test_rows():
    trial = make_trial()
    noisy = with_noise(trial, np.isin(trial.task.y, ["a", "h"]) | trial.test_mask)
    clean, perturbed = (recognise(split, ATTRIBUTES, ["a", "h"]) for split in (trial, noisy))
    for field_name in ("generator", "weights", "intercepts", "predicted_means", "shrinkage"):
        np.testing.assert_array_equal(getattr(clean, field_name), getattr(perturbed, field_name))
    np.testing.assert_array_equal(clean.features.mean, perturbed.features.mean)
    assert perturbed.accuracy < 0.8 < clean.accuracy


def test_prediction_is_independent_of_other_test_rows():
    trial = make_trial()
    clean, perturbed = (
        recognise(split, ATTRIBUTES, ["a", "h"]) for split in (trial, with_noise(trial, trial.task.y == "h"))
    )
    assert clean.confusion.loc["a"].equals(perturbed.confusion.loc["a"])


def test_all_pairs_matches_recognise():
    trial = make_trial(rows_per_class=12)
    noisy_attributes = ATTRIBUTES + np.random.default_rng(2).normal(0, 0.8, ATTRIBUTES.shape)
    table = all_pairs(trial, noisy_attributes)
    expected = {
        pair: recognise(trial, to_attribute_matrix(noisy_attributes), pair).accuracy
        for pair in combinations(ATTRIBUTES, 2)
    }
    assert pair_accuracies(table).to_dict() == expected
    assert len(set(expected.values())) > 2
    assert table.equals(table.T)


def test_identical_descriptors_are_reported_and_score_chance():
    trial = make_trial()
    trial.test_mask[np.flatnonzero(trial.test_mask & (trial.task.y == "b"))[3:]] = False
    result = recognise(trial, ATTRIBUTES.assign(b=ATTRIBUTES["a"]), ["a", "b"])
    assert result.twins == (("a", "b"),)
    assert result.accuracy == result.chance


def test_attribute_absent_from_seen_classes_is_undetermined():
    result = recognise(make_trial(), ATTRIBUTES.drop("r").T.assign(new=lambda table: table.index == "a").T, ["a", "b"])
    assert result.undetermined == ("a",)
    assert result.twins == (("a", "b"),)


@pytest.mark.parametrize("attributes", [0 * ATTRIBUTES, ATTRIBUTES[:1], 1e14 * ATTRIBUTES, 1e-9 * ATTRIBUTES])
@pytest.mark.parametrize("held_out", ["ab", "abcdeh"])
def test_extreme_attributes_and_few_seen_classes_give_finite_weights(attributes, held_out):
    result = recognise(make_trial(rows_per_class=8), attributes, list(held_out))
    assert np.isfinite(result.weights).all()
    assert np.isfinite(result.intercepts).all()


@pytest.mark.parametrize(
    ("attributes", "held_out", "message"),
    [
        (ATTRIBUTES, "a", "at least two"),
        (ATTRIBUTES, "aa", "at least two"),
        (ATTRIBUTES, "abcdefg", "Leave at least"),
        (ATTRIBUTES, "az", "Unknown class 'z'"),
        (ATTRIBUTES.drop(columns="c"), "ab", "no column for the class c"),
    ],
)
def test_invalid_arguments_raise_input_error(attributes, held_out, message):
    with pytest.raises(InputError, match=message):
        recognise(make_trial(rows_per_class=8), attributes, list(held_out))
