"""Validation of X and y, shared by all estimators."""

import os
import warnings
from collections.abc import Collection, Hashable, Iterable
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, assert_all_finite, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from polydomain.errors import InputError, InputWarning, format_list
from polydomain.preprocessing.conversion import infer_feature_types
from polydomain.preprocessing.name_matching import match_headers


class TableEstimator(BaseEstimator):
    """Base class that accepts X as a pandas, Polars or Arrow table or an array, with text and missing values."""

    _columns: pd.Index
    random_state: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _resolve_seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return check_random_state(self.random_state).randint(2**31)

    def _resolve_column(self, name: Hashable) -> Hashable:
        """Return the column name for ``name``. An integer that is not a column name is treated as an index."""
        is_index = isinstance(name, Integral) and name not in self._columns
        return self._columns[name] if is_index and name in range(-len(self._columns), len(self._columns)) else name

    def _read_training_frame(self, X: Any, factors: Iterable[Hashable] = ()) -> pd.DataFrame:
        """Record the columns of ``X``, and convert its features that hold date objects or numbers as text."""
        notes: list[str] = []
        frame = self._validate_frame(X, reset=True)
        frame = infer_feature_types(frame, [self._resolve_column(factor) for factor in factors], notes)
        emit_warnings(notes)
        return frame

    def _validate_frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """Return ``X`` as a pandas DataFrame. With ``reset``, record its columns as the training columns."""
        X = to_pandas(X)
        if not isinstance(X, pd.DataFrame):
            # Without dtype=object, numpy converts every value of a mixed-type list to a string.
            rows = np.array(X, dtype=object) if isinstance(X, list) else X
            array = validate_data(self, rows, reset=reset, dtype=None, ensure_all_finite=False)
            X = pd.DataFrame(array, columns=None if reset else self._columns, copy=False)
        elif X.empty:
            raise InputError(f"X is empty: it has {len(X)} rows and {X.shape[1]} columns.")
        elif reset:
            validate_data(self, X.iloc[:1], skip_check_array=True)
        elif not hasattr(self, "feature_names_in_") and not self._columns.isin(X.columns).all():
            return self._validate_frame(X.to_numpy(), reset=False)
        if reset:
            self._columns = X.columns
        return X


def to_pandas(X: Any) -> Any:
    """Return a Polars or Arrow table as a pandas DataFrame, and any other value unchanged."""
    if not isinstance(X, pd.DataFrame) and isinstance(table := nw.from_native(X, pass_through=True), nw.DataFrame):
        return table.to_pandas()
    return X


def rename_headers(frame: pd.DataFrame, expected: Collection[Hashable], notes: list[str]) -> pd.DataFrame:
    """Rename the columns that differ from an ``expected`` name only in case, whitespace or padding zeros."""
    if not (renaming := match_headers(frame.columns.tolist(), expected)):
        return frame
    notes.append(
        f"Columns were matched: {format_list(f'{header!r} as {name!r}' for header, name in renaming.items())}."
    )
    return frame.rename(columns=renaming)


def require_columns(frame: pd.DataFrame, names: Iterable[Hashable]) -> None:
    """Raise unless ``frame`` has exactly one column for each of ``names``."""
    required, columns = dict.fromkeys(names), frame.columns
    present = set(columns.tolist())
    if missing := [repr(name) for name in required if name not in present]:
        raise InputError(
            f"The table lacks columns that were present in fit: {format_list(missing)}. "
            f"It has: {format_list(columns, max_items=20)}."
        )
    if duplicates := [repr(name) for name in columns[columns.duplicated()] if name in required]:
        raise InputError(f"More than one column is named {format_list(duplicates)}.")


def emit_warnings(messages: Iterable[str], category: type[Warning] = InputWarning) -> None:
    """Warn with each non-empty message, attributed to the first caller outside this package."""
    for message in filter(None, messages):
        warnings.warn(message, category, skip_file_prefixes=(os.path.dirname(__file__) + os.sep,))


def check_no_missing_targets(y: np.ndarray) -> None:
    """Raise ``InputError`` if ``y`` contains a missing value."""
    if missing_count := int(pd.isna(y).sum()):
        raise InputError(f"The target y contains NaN: {missing_count} of its values are missing. Drop those rows.")


def validate_class_labels(y: Any) -> np.ndarray:
    """Return ``y`` as an array of shape (N,), after checking that it holds class labels and no missing values."""
    labels = column_or_1d(y, warn=True)
    distinct = pd.unique(labels)  # scikit-learn's checks sort their input, which is slow for N strings
    check_no_missing_targets(labels if pd.isna(distinct).any() else distinct)
    assert_all_finite(distinct, input_name="y")
    check_classification_targets(np.concatenate([distinct, labels[: 4 * len(distinct)]]))
    return labels
