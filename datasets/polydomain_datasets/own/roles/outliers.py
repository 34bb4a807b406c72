"""Report feature values that are extreme enough to dominate a score."""

from collections.abc import Iterable

import numpy as np

from polydomain.errors import format_list, format_rows
from polydomain.formatting import format_cell_number
from polydomain_datasets.own.table import Table

_MAX_RANGE_MULTIPLE = 10
"""An outlier is further than this many times the range of the central 98% of rows from that range."""
_MIN_ROW_COUNT = 20
_MAX_NOTE_COUNT = 5


def describe_outliers(table: Table, columns: Iterable[str]) -> list[str]:
    """Return a sentence for each of the numeric ``columns`` that has outliers."""
    notes = []
    for name in columns:
        values = table.frame[name].to_numpy(float)
        if len(present := values[~np.isnan(values)]) < _MIN_ROW_COUNT:
            continue
        lower = np.quantile(present, 0.01, method="higher")
        upper = np.quantile(present, 0.99, method="lower")
        is_outlier = np.abs(values - values.clip(lower, upper)) > _MAX_RANGE_MULTIPLE * (upper - lower)
        if upper > lower and is_outlier.any():
            examples = format_list((format_cell_number(value) for value in values[is_outlier]), max_items=3)
            notes.append(
                f"'{name}' is far outside its usual range of {format_cell_number(lower)} to "
                f"{format_cell_number(upper)} in {format_rows(is_outlier)}: "
                f"{examples}. One such value can decide a score; correct it if it is a typo."
            )
            if len(notes) == _MAX_NOTE_COUNT:
                break
    return notes
