from dataclasses import replace

import numpy as np
import pytest

from polydomain import InputError
from polydomain.adaptation.evaluation import AdaptationSplit, SamplingConfig, as_classes
from polydomain.adaptation.methods import ADAPTATION, AdaptationConfig
from polydomain.adaptation.shift_diagnostics import ShiftDiagnostics
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_datasets.simulators.domain_shift_2d import ToyShift

TOY_TASK = ToyShift(imbalance=0.8).sample_task()
SAMPLING_CONFIG = SamplingConfig((("source",),), (("target",),), 3, 20)


def test_split_labels_requested_rows_per_class_and_tests_remainder():
    split = AdaptationSplit(TOY_TASK, SAMPLING_CONFIG, 0)
    assert np.bincount(TOY_TASK.class_codes[split.source_labelled_mask]).tolist() == [20, 20]
    assert np.bincount(TOY_TASK.class_codes[split.target_labelled_mask]).tolist() == [3, 3]
    assert (split.test_mask == split.target_mask & ~split.target_labelled_mask).all()
    assert (
        AdaptationSplit(TOY_TASK, replace(SAMPLING_CONFIG, labelled_per_class=5), 0).target_labelled_mask
        >= split.target_labelled_mask
    ).all()
    assert (AdaptationSplit(TOY_TASK, SAMPLING_CONFIG, 1).target_labelled_mask != split.target_labelled_mask).any()
    fully_labelled = AdaptationSplit(
        TOY_TASK, replace(SAMPLING_CONFIG, labelled_per_class=999, source_per_class=None), 0
    )
    assert np.bincount(TOY_TASK.class_codes[fully_labelled.test_mask]).tolist() == [1, 1]
    assert (fully_labelled.source_labelled_mask == fully_labelled.source_mask).all()


@pytest.mark.parametrize("method", ADAPTATION)
def test_held_out_labels_do_not_affect_model(method):
    original, noisy = (AdaptationSplit(TOY_TASK, replace(SAMPLING_CONFIG, per_domain=True), 0) for _ in range(2))
    unlabelled_mask = ~(original.source_labelled_mask | original.target_labelled_mask)
    noisy.task = replace(
        TOY_TASK, y=np.where(unlabelled_mask, np.random.default_rng(0).choice(["A", "B", "C"], 600), TOY_TASK.y)
    )
    expected, actual = (
        split.fit(AdaptationConfig(method, "auto")).compute_scores(TOY_TASK.frame) for split in (original, noisy)
    )
    assert (expected == actual).all()


def test_labelled_rows_exclude_test_groups_and_later_times():
    grouped = AdaptationSplit(replace(TOY_TASK, groups=np.arange(600) % 30), SAMPLING_CONFIG, 0)
    temporal = AdaptationSplit(replace(TOY_TASK, times=np.arange(600) % 30), SAMPLING_CONFIG, 0)
    for split in (grouped, temporal):
        labelled, scored = (
            np.flatnonzero(rows) % 30
            for rows in (split.source_labelled_mask | split.target_labelled_mask, split.test_mask)
        )
        assert len(labelled) == 46
        assert not set(labelled) & set(scored)
    assert labelled.max() < scored.min()
    with pytest.raises(InputError, match="No source row lies apart"):
        AdaptationSplit(replace(TOY_TASK, times=-np.arange(600)), SAMPLING_CONFIG, 0)


def test_target_only_class_counts_as_errors_and_is_reported():
    task = replace(TOY_TASK, y=np.where(np.arange(600) >= 500, "C", TOY_TASK.y))
    split = AdaptationSplit(task, SAMPLING_CONFIG, 0)
    without_labels = split.evaluate_method(AdaptationConfig("coral"))
    with_labels = split.evaluate_method(AdaptationConfig("naive"))
    assert (without_labels.unseen_classes, with_labels.unseen_classes) == (["C"], [])
    assert without_labels.scores["error"].pooled >= 97 / 291


def test_zero_shot_requires_determined_target_and_ignores_target_labels():
    task = as_classes(CATALOGUE["bike"].task(), "rentals")
    first, *_, last = task.domains[1]
    sampling_config = SamplingConfig((first,), (last,), 3, 30)
    assert sampling_config.is_target_determined(task)
    assert not SamplingConfig((first,), tuple(task.domains[1][-2:])).is_target_determined(task)  # a whole season
    assert not SAMPLING_CONFIG.is_target_determined(TOY_TASK)

    split = AdaptationSplit(task, sampling_config, 0)
    permuted = AdaptationSplit(task, sampling_config, 0)
    permuted.task = replace(task, y=np.where(split.target_labelled_mask, task.y[::-1], task.y))
    assert split.evaluate_zero_shot().scores == permuted.evaluate_zero_shot().scores
    assert (
        split.evaluate_zero_shot().scores["error"].pooled
        < split.evaluate_method(AdaptationConfig("source-only")).scores["error"].pooled
    )


@pytest.mark.parametrize(
    ("values", "classes"),
    [([1, 2, 3, 4], {"y up to 2.5": 2, "y over 2.5": 2}), ([0, 5, 5, 5], {"y up to 0": 1, "y over 0": 3})],
)
def test_numeric_target_is_binarised_at_median(values, classes):
    task = replace(TOY_TASK.subset(np.arange(600) < 4), y=np.array(values, dtype=float), classify=False, loss="squared")
    assert dict(zip(*np.unique(as_classes(task, "y").y, return_counts=True), strict=True)) == classes


def test_diagnostics_distinguish_label_and_covariate_shift():
    no_shift, label_shift, covariate_shift = (
        ShiftDiagnostics.from_split(AdaptationSplit(ToyShift(**shift_parameters).sample_task(), SAMPLING_CONFIG, 0))
        for shift_parameters in ({}, {"imbalance": 0.9}, {"covariate": 2})
    )
    assert no_shift.p_value > 0.05 > covariate_shift.p_value
    assert no_shift.separability < 0.56 < 0.9 < covariate_shift.separability
    assert max(no_shift.imbalance, covariate_shift.imbalance) < 0.1 < 0.35 < label_shift.imbalance
    assert (label_shift.mean_shift.index[0], covariate_shift.mean_shift.index[0]) == ("x1", "x2")
