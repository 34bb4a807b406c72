"""Align new rows with a model's training columns, and describe in ``notes`` each value that is not used as given."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from polydomain.domains import find_levels, label
from polydomain.errors import format_list, format_rows
from polydomain.preprocessing.conversion import Conventions, convert_date_objects, convert_numbers
from polydomain.preprocessing.features import FeatureEncoder, read_numbers
from polydomain.preprocessing.input_schema import format_range_note
from polydomain.preprocessing.name_matching import find_candidates

_MAX_NOTE_COUNT = 10
"""Per kind of note, so that a table of pixels does not give one for each column."""
_PANDAS_NA_WORDS = frozenset({"NA", "N/A", "n/a", "None", "NULL", "null", "nan", "NaN", "#N/A", "<NA>"})


def restore_na_levels(
    frame: pd.DataFrame, known_levels: Mapping[Hashable, Sequence[str]], notes: list[str]
) -> pd.DataFrame:
    """Undo ``pandas.read_csv`` turning a level such as "None" into NaN, if training had no missing value there."""
    restored = frame.copy(deep=False)
    for name, levels in known_levels.items():
        words = _PANDAS_NA_WORDS.intersection(levels)
        if (
            len(words) == 1
            and "" not in levels
            and name in frame
            and not isinstance(frame[name].dtype, pd.CategoricalDtype)
        ):
            (word,) = words
            is_missing = frame[name].isna().to_numpy()
            if is_missing.any():
                restored[name] = frame[name].astype(object).mask(is_missing, word)
                notes.append(f"In '{name}', NaN was read as the level {word!r} in {format_rows(is_missing)}.")
    return restored


def align_levels(column: pd.Series, known_levels: Sequence[str], consequence: str, notes: list[str]) -> pd.Categorical:
    """Replace each level that matches exactly one of ``known_levels`` with that level.

    The others are reported as unseen, in a note that ends with ``consequence``.
    """
    codes, levels = find_levels(column)
    known = set(known_levels)
    if new_levels := [level for level in levels if level not in known]:
        candidates = find_candidates(new_levels, known_levels)
        matches = {level: choices[0] for level, choices in candidates.items() if len(choices) == 1}
        if matches:
            rows = format_rows(np.array([level in matches for level in levels])[codes])
            pairs = format_list(f"{level!r} as {label((match,))!r}" for level, match in matches.items())
            notes.append(f"In '{column.name}', levels were matched in {rows}: {pairs}.")
        if unseen := dict.fromkeys(level for level in new_levels if level not in matches):
            rows = format_rows(np.array([level in unseen for level in levels])[codes])
            values = format_list(repr(level) if level else "a blank" for level in unseen)
            notes.append(f"'{column.name}' holds {values}, not seen in training, in {rows}; {consequence}.")
        level_codes, levels = pd.factorize(np.array([matches.get(level, level) for level in levels], dtype=object))
        codes = level_codes[codes]
    return pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object), validate=False)


def align_features(frame: pd.DataFrame, features: FeatureEncoder, notes: list[str]) -> pd.DataFrame:
    """Return ``frame`` with its feature columns in the types and spellings that ``features`` was fitted to."""
    aligned = frame.copy(deep=False)
    for name, levels in features.levels.items():
        aligned[name] = align_levels(frame[name], levels, "the average level was used", notes)
    numeric_columns = set(features.numeric_columns)
    conventions = Conventions(frame)
    for name, dtype in zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True):
        if dtype.kind not in "biuf" and name in numeric_columns:
            aligned[name] = convert_numbers(convert_date_objects(frame[name]), notes, conventions=conventions)
    _check_numbers(aligned, features, notes)
    return aligned


def _check_numbers(frame: pd.DataFrame, features: FeatureEncoder, notes: list[str]) -> None:
    """Report missing values, and values more than a standard deviation outside the training range."""
    numbers = read_numbers(frame, features.numeric_columns)
    minimum = np.fmin.reduce(numbers, axis=1)
    maximum = np.fmax.reduce(numbers, axis=1)
    missing_indices = np.flatnonzero(np.isnan(numbers).any(axis=1))
    for index in missing_indices[:_MAX_NOTE_COUNT]:
        rows = format_rows(np.isnan(numbers[index]))
        notes.append(f"'{features.numeric_columns[index]}' is blank in {rows}; the training mean was used.")
    if len(missing_indices) > _MAX_NOTE_COUNT:
        notes.append(f"{len(missing_indices) - _MAX_NOTE_COUNT:,} more columns have blanks.")
    if features.value_range is None:
        return
    lower, upper = features.value_range
    inverse_scale = features.inverse_scale[: len(numbers)]
    outside_indices = np.flatnonzero(np.fmax(lower - minimum, maximum - upper) * inverse_scale > 1)
    for index in outside_indices[:_MAX_NOTE_COUNT]:
        column = frame[features.numeric_columns[index]]
        bounds = [lower[index], upper[index]]
        is_outside = np.abs(numbers[index] - numbers[index].clip(*bounds)) * inverse_scale[index] > 1
        if column.dtype.kind == "M":
            bounds = [pd.Timestamp(round(days), unit="D") for days in bounds]
        else:
            column = pd.Series(numbers[index], name=column.name)
        notes.append(format_range_note(column, is_outside, *bounds))
    if len(outside_indices) > _MAX_NOTE_COUNT:
        notes.append(f"{len(outside_indices) - _MAX_NOTE_COUNT:,} more columns are outside their training range.")
