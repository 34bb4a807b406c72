"""Seeded train/test splits and cross-validation folds: stratified by domain and class, grouped, or by time."""

import numpy as np
import pandas as pd

from polydomain.domains import argsort_groups, compute_indices_within_groups
from polydomain.errors import InputError
from polydomain.tasks import Task


def sample_train_mask(task: Task, train_fraction: float, seed: int) -> np.ndarray:
    """Return a mask of the training rows, shape (N,): ``train_fraction`` of each domain, stratified by class.

    Each domain gets at least one training row and, if it has several rows, one test row. For a fixed ``seed``, the mask
    of a larger fraction contains that of a smaller one. If ``task`` has groups, whole groups are sampled instead of
    rows.
    """
    _check_train_fraction(train_fraction)
    unit_codes, domains, classes = _find_sampling_units(task)
    generator = np.random.default_rng(seed)
    shuffled = generator.permutation(len(domains))
    jitter = generator.random(len(domains))
    strata = (domains * (classes.max() + 1) + classes)[shuffled]
    quantiles = (compute_indices_within_groups(strata) + jitter) / np.bincount(strata)[strata]
    order = shuffled[np.argsort(quantiles)]
    domain_sizes = np.bincount(domains)
    max_counts = np.maximum(domain_sizes - 1, 1)
    train_counts = np.rint(train_fraction * domain_sizes).clip(1, max_counts)
    train_mask = np.empty(len(domains), dtype=bool)
    ordered_domains = domains[order]
    train_mask[order] = compute_indices_within_groups(ordered_domains) < train_counts[ordered_domains]
    return train_mask[unit_codes]


def split_by_time(times: np.ndarray, train_fraction: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the train and test masks: a window of ``train_fraction`` of the distinct ``times``, and all later rows.

    With ``seed`` 0 the window starts at the first time. Other seeds offset it by up to half of the remaining times.
    """
    _check_train_fraction(train_fraction)
    time_codes, distinct_times = pd.factorize(times, sort=True)
    window_length = max(1, min(round(train_fraction * len(distinct_times)), len(distinct_times) - 1))
    # Multiples of the golden ratio modulo 1 are a low-discrepancy sequence, so consecutive seeds give distant offsets.
    start = int(seed * (5**0.5 - 1) / 2 % 1 * (len(distinct_times) - window_length) / 2)
    return (time_codes >= start) & (time_codes < start + window_length), time_codes >= start + window_length


def assign_folds(task: Task, seed: int) -> np.ndarray:
    """Return each row's fold index: contiguous time ranges, or else round-robin within each shuffled stratum.

    A stratum is a domain and class. Fold indices are consecutive from 0; there are fewer than ``task.folds`` if there
    are too few rows, groups or times.
    """
    if task.times is not None:
        time_codes, distinct_times = pd.factorize(task.times, sort=True)
        if len(distinct_times) > 1:
            return time_codes * min(task.folds, len(distinct_times)) // len(distinct_times)
    unit_codes, domains, classes = _find_sampling_units(task)
    if len(domains) == 1:  # a single group cannot be cross-validated, so split its rows
        unit_codes = np.arange(len(task.y))
        domains, classes = task.domains[0], task.class_codes
    shuffled = np.random.default_rng(seed).permutation(len(domains))
    order = shuffled[argsort_groups((domains * (classes.max() + 1) + classes)[shuffled])]
    folds = np.empty(len(domains), dtype=np.intp)
    folds[order] = np.arange(len(domains)) % task.folds
    return folds[unit_codes]


def sample_stratified_rows(strata: np.ndarray, max_count: int, seed: int) -> np.ndarray:
    """Return the sorted indices of at most ``max_count`` random rows, in proportion to ``strata``.

    Every stratum gets one row before any gets a second.
    """
    if len(strata) <= max_count:
        return np.arange(len(strata))
    order = np.random.default_rng(seed).permutation(len(strata))
    quantiles = compute_indices_within_groups(strata[order]) / np.bincount(strata)[strata[order]]
    selected = np.argsort(quantiles, kind="stable")[:max_count]
    rows = order[selected]
    return np.sort(rows)


def _check_train_fraction(train_fraction: float) -> None:
    if not 0 < train_fraction < 1:
        raise InputError(f"share must be in (0, 1), got {train_fraction}.")


def _find_sampling_units(task: Task) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's sampling unit (its group, or itself), and each unit's domain code and class code.

    Groups that span several domains or classes get code 0, so they form a stratum of their own.
    """
    domains, classes = task.domains[0], task.class_codes
    if task.groups is None:
        return np.arange(len(domains)), domains, classes
    unit_codes, units = pd.factorize(task.groups, use_na_sentinel=False)

    def find_unit_strata(codes: np.ndarray) -> np.ndarray:
        strata = np.empty(len(units), dtype=np.intp)
        strata[unit_codes] = codes + 1
        strata[unit_codes[strata[unit_codes] != codes + 1]] = 0
        return strata

    return unit_codes, find_unit_strata(domains), find_unit_strata(classes)
