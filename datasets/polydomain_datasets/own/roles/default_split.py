"""Choose the default split and training fraction of a user's table."""

import numpy as np
import pandas as pd

from polydomain.preprocessing.input_schema import DATE_PARTS
from polydomain.preprocessing.splits import split_by_time
from polydomain_datasets.own.column_names import matches_name_keywords
from polydomain_datasets.own.roles.schema import Roles, find_date_parts
from polydomain_datasets.own.table import Table

_LARGE_TABLE_ROWS = 100_000
"""Larger tables get a smaller default training fraction, so that the first fit is fast."""
_MIN_PERIODS = 4
"""Fewer distinct times are fixed conditions, such as two survey waves, and not a sample of periods."""
_MIN_TIME_SPLIT_PERIODS = 20
"""With fewer distinct times, a time split tests on too few of them to estimate an interval."""
_MIN_TRAINED_FRACTION = 0.9
_CHECKED_SPLIT_COUNT = 4


def choose_train_fraction(row_count: int) -> float:
    """Return the default training fraction for a table of ``row_count`` rows."""
    return 0.5 if row_count <= _LARGE_TABLE_ROWS else 0.2


def is_observation_time(table: Table, name: str) -> bool:
    """Whether column ``name`` can say when the rows were observed: it has several values and is no date of birth."""
    return table.count_distinct(name) >= _MIN_PERIODS and not matches_name_keywords(name, "birth")


def count_days(table: Table, name: str) -> int:
    """Return the number of distinct calendar days in column ``name``; 0 unless it holds dates."""
    return table.frame[name].dt.floor("D").nunique() if table.get_kind(name) == "date" else 0


def suggest_split(table: Table, roles: Roles) -> str:
    """Return the split that keeps related rows apart: by ``roles.group``, or else by ``roles.time``.

    A time split is replaced by whole days at random if it would test on domains or classes without training rows, as
    with the seasons of a single year.
    """
    if roles.group:
        return "groups"
    if not roles.time or not is_observation_time(table, roles.time):
        return "rows"
    if table.count_distinct(roles.time) >= _MIN_TIME_SPLIT_PERIODS and _is_time_split_covered(table, roles, roles.time):
        return "time"
    return "days" if count_days(table, roles.time) >= _MIN_PERIODS else "rows"


def _is_time_split_covered(table: Table, roles: Roles, time_column: str) -> bool:
    """Whether nearly all domains and classes in the test rows of the first time splits have training rows."""
    factor_columns = [_read_factor(table, roles, name) for name in roles.factors]
    class_columns = [table.frame[name] for name in roles.targets if roles.classify]
    code_arrays = [
        table.frame.groupby(columns, dropna=False, sort=False).ngroup().to_numpy()
        for columns in (factor_columns, class_columns)
        if columns
    ]
    times = table.frame[time_column].to_numpy()
    for seed in range(_CHECKED_SPLIT_COUNT):
        train_mask, test_mask = split_by_time(times, choose_train_fraction(len(times)), seed)
        for codes in code_arrays:
            if np.isin(pd.unique(codes[test_mask]), codes[train_mask]).mean() < _MIN_TRAINED_FRACTION:
                return False
    return True


def _read_factor(table: Table, roles: Roles, name: str) -> pd.Series:
    if name in roles.binned:
        return pd.qcut(table.frame[name], roles.bins, labels=False, duplicates="drop")
    if name in table.frame:
        return table.frame[name]
    source, part = find_date_parts(table, include_constant=True)[name]
    return DATE_PARTS[part](table.frame[source])
