"""Find rows that are copies of one another, as opposed to rows that are equal by chance in a few discrete columns."""

import numpy as np
import pandas as pd

_MAX_CHANCE_PROBABILITY = 0.5
"""A row that is at least this likely to repeat by chance is never taken for a copy."""
_MAX_FALSE_DISCOVERY_RATE = 0.25
"""The largest fraction of the rows taken for copies that chance may explain."""
_MAX_COPY_FRACTION = 0.05
_MAX_SMALL_TABLE_COPIES = 10
"""A row that occurs more often than both of these limits is a common outcome, not a copy."""


def find_duplicate_groups(frame: pd.DataFrame) -> np.ndarray | None:
    """Return a group code per row, shape (N,), shared by the copies of a row; None if ``frame`` has no copies.

    Equal rows are copies only where they are much more frequent than chance explains. Grouping chance repeats would
    remove from training exactly the outcomes that are tested, which biases every score.
    """
    row_codes, distinct_hashes = pd.factorize(pd.util.hash_pandas_object(frame, index=False).to_numpy())
    if len(distinct_hashes) == len(frame):
        return None
    _, first_indices, counts = np.unique(row_codes, return_index=True, return_counts=True)
    probabilities = _estimate_repeat_probabilities(frame.iloc[first_indices])
    max_count = max(_MAX_SMALL_TABLE_COPIES, _MAX_COPY_FRACTION * len(frame))
    is_candidate = (counts > 1) & (counts <= max_count) & (probabilities < _MAX_CHANCE_PROBABILITY)
    # As in Benjamini and Hochberg's procedure, take the largest threshold that keeps the false discovery rate.
    thresholds, threshold_codes = np.unique(probabilities, return_inverse=True)
    expected_counts = np.bincount(threshold_codes, probabilities).cumsum()
    observed_counts = np.bincount(threshold_codes, is_candidate).cumsum()
    threshold = thresholds[expected_counts <= _MAX_FALSE_DISCOVERY_RATE * observed_counts].max(initial=-1)
    is_copied = is_candidate & (probabilities <= threshold)
    if not is_copied.any():
        return None
    return np.where(is_copied[row_codes], first_indices[row_codes], np.arange(len(frame)))


def _estimate_repeat_probabilities(distinct_rows: pd.DataFrame) -> np.ndarray:
    """Return, for each of ``distinct_rows``, the approximate probability that an independent row equals it.

    Where rows are equal by chance, others differ in exactly one column. The estimate is the fraction of a row's
    possible neighbours of that kind that occur. A column that the others determine gives no neighbours and is omitted,
    so redundant columns do not make a repeat look improbable.
    """
    row_count = len(distinct_rows)

    def hash_column(index: int) -> np.ndarray:
        codes, values = pd.factorize(distinct_rows.iloc[:, index], use_na_sentinel=False)
        return np.random.default_rng(index).integers(2**64, size=len(values), dtype=np.uint64)[codes]

    hashes_by_column = [hash_column(index) for index in range(distinct_rows.shape[1])]
    row_hashes = sum(hashes_by_column, np.zeros(row_count, np.uint64))
    observed_neighbours, possible_neighbours = np.zeros((2, row_count))
    for column_hashes in hashes_by_column:
        neighbour_counts = _count_other_occurrences(row_hashes - column_hashes)
        if neighbour_counts.any():
            frequencies = _count_other_occurrences(column_hashes) / (row_count - 1)
            observed_neighbours += neighbour_counts * frequencies
            possible_neighbours += 1 - frequencies
    # One more neighbour at the table's mean rate keeps a row that has none by chance from a probability of zero.
    mean_rate = observed_neighbours.sum() / max(possible_neighbours.sum(), 1)
    return (observed_neighbours + mean_rate) / (possible_neighbours + 1)


def _count_other_occurrences(values: np.ndarray) -> np.ndarray:
    codes = pd.factorize(values)[0]
    return np.bincount(codes)[codes] - 1
