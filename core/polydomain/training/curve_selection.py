"""Choosing which numeric features get a curve, once for all the methods that are fitted to a task."""

from dataclasses import replace

import numpy as np
import pandas as pd

from polydomain.descriptors.row_groups import assign_row_groups
from polydomain.families import HINGE, SQUARED
from polydomain.methods import Recipe
from polydomain.preprocessing.curves import Curve
from polydomain.preprocessing.splits import sample_stratified_rows
from polydomain.tasks import Task
from polydomain.training.tensor import build_descriptor
from polydomain.training.training_set import TrainingSet
from polydomain.training.variance_search import learn_variances
from polydomain.tuning.evidence import EvidenceFit, EvidenceSearch
from polydomain.tuning.variance_layout import BlockKind, VarianceLayout

MAX_CANDIDATES = 50
"""A table with more numeric features than this, such as pixels or words, gets no curves."""
_MIN_ROWS = 20
_MAX_ROWS = 40_000
"""Larger tables choose their curves on a sample of this size."""
_WIDTHS = (10, 6, 4, 2)
"""The numbers of splines per curve, of which the first affordable one is used."""
_MIN_GAIN = 0.5
"""A curve is kept if it adds this much to the log evidence. A weak one is shrunk strongly, so it costs little."""
_MIN_JOINT_GAIN = 1.5
"""What each further curve must add when several are tested together."""
_MIN_DEGREES = 1.5
"""The degrees of freedom per output from which a curve counts as being in use."""
_MIN_TIME_CORRELATION = 0.99
_SCALE_RANGE = 0.02, 3.0


def prepare_training_set(task: Task, seed: int) -> TrainingSet:
    """Return the encoded rows of ``task``, with the curves that the evidence supports if ``task.curves``."""
    if not task.curves or task.common_scale or task.components is not None or len(task.y) < _MIN_ROWS:
        return TrainingSet(task, seed)
    sample = _sample_rows(task)
    linear_training = TrainingSet(sample, seed)
    candidates, layout = _propose_curves(linear_training)
    if layout is None:
        return linear_training if sample is task else TrainingSet(task, seed)
    search, fit = learn_variances(TrainingSet(sample, seed, candidates), layout)
    design_effect = linear_training.shape[0] / fit.row_count
    return TrainingSet(task, seed, _select_curves(search, fit, candidates), fit.named_variances, design_effect)


def _sample_rows(task: Task) -> Task:
    """Return ``task`` with a likelihood for its loss, and at most ``_MAX_ROWS`` rows from all domains and classes."""
    if len(task.y) > _MAX_ROWS:
        strata = task.domains[0] * (task.class_codes.max() + 1) + task.class_codes
        task = task.subset(sample_stratified_rows(strata, _MAX_ROWS, seed=0))
    return replace(task, loss=SQUARED.key) if task.family is HINGE else task


def _propose_curves(training: TrainingSet) -> tuple[list[Curve], VarianceLayout | None]:
    """Return a curve for each feature that can have one, and the default model's layout with them, if affordable."""
    features = training.features
    if len(features.numeric_columns) > MAX_CANDIDATES:
        return [], None
    time_codes = _encode_times(training.task)
    curves = [
        Curve.from_values(index, np.where(np.isnan(values), features.mean[index], values))
        for index, values in enumerate(training.raw_features.numbers)
        if features.inverse_scale[index] > 0
        and not _is_time(training.task.frame[features.numeric_columns[index]], values, time_codes)
    ]
    descriptor = build_descriptor(training, Recipe())
    Z, groups = descriptor(training.domains), assign_row_groups(descriptor, training.task.factors)
    for width in _WIDTHS if any(curves) else ():
        candidates = [curve.truncate_basis(width) for curve in curves if curve]
        if layout := VarianceLayout.from_groups(Z, groups, features.add_curves(candidates)):
            return candidates, layout
    return [], None


def _encode_times(task: Task) -> np.ndarray | None:
    """Return the order of each row's time or period, or None if ``task`` has fewer than two."""
    times = task.periods if task.times is None else task.times
    return None if times is None or len(pd.unique(times)) < 2 else pd.factorize(times, sort=True)[0]


def _is_time(column: pd.Series, values: np.ndarray, time_codes: np.ndarray | None) -> bool:
    """Return whether ``column`` holds dates, or its numeric ``values`` follow ``time_codes``.

    New rows lie beyond its range, where a curve would repeat its last fluctuation, and distort seasonal effects.
    """
    if column.dtype.kind == "M":
        return True
    if time_codes is None:
        return False
    correlations = pd.DataFrame({"value": values, "time": time_codes}).corr("spearman")
    return bool(abs(correlations.iloc[0, 1]) > _MIN_TIME_CORRELATION)


def _select_curves(search: EvidenceSearch, fit: EvidenceFit, candidates: list[Curve]) -> list[Curve]:
    """Return the supported ``candidates``, scaled so that one ridge suits them and the straight lines."""
    kinds = fit.layout.columns.kinds
    is_curve = kinds == BlockKind.CURVE
    is_kept = fit.gains.clip(min=0).sum(axis=0) > _MIN_GAIN
    # Of two nearly equal features, either curve could replace the other, so neither gains alone. Test those together.
    is_doubtful = is_curve & ~is_kept & (fit.degrees_of_freedom.sum(axis=0) > _MIN_DEGREES * fit.tensor.shape[2])
    if is_doubtful.any():
        reduced_fit = search.refine_mode(np.where(is_doubtful, -np.inf, fit.log_variances))
        min_gain = _MIN_GAIN + _MIN_JOINT_GAIN * (is_doubtful.sum() - 1)
        is_kept |= is_doubtful & (fit.log_evidence - reduced_fit.log_evidence > min_gain)
    variances = (np.exp(fit.log_variances) * fit.layout.active_components).sum(axis=0)
    scales = np.sqrt(variances[is_curve] / variances[kinds == BlockKind.LINEAR].mean()).clip(*_SCALE_RANGE)
    return [candidates[index].scale_basis(scales[index]) for index in np.flatnonzero(is_kept[is_curve])]
