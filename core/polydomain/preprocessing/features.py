"""Encode a DataFrame's features as a standardised design matrix, with statistics from the training rows only."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from polydomain.domains import find_indices, find_levels, label
from polydomain.errors import InputError, format_list
from polydomain.preprocessing.curves import Curve
from polydomain.utils.memory import require_memory

MAX_FEATURES = 20_000
CACHE_BLOCK_CELLS = 60_000
"""The number of cells in a block that stays in the CPU cache between operations."""


@dataclass(frozen=True)
class RawFeatures:
    """A table's features before they are standardised."""

    numbers: np.ndarray
    """The numeric columns, shape (numeric columns, N)."""
    sums: np.ndarray
    """Each numeric column's sum; NaN if it has missing values."""
    codes: Sequence[np.ndarray]
    """For each text column, the level index of each row, shape (N,); -1 for a level not seen in training."""


@dataclass(frozen=True)
class FeatureEncoder:
    """Encodes D features: the mean-imputed numeric columns, an indicator per level of each text column, then splines.

    Each feature is standardised as ``(x - mean) * inverse_scale``; both arrays have shape (D,).
    """

    numeric_columns: list[Hashable]
    levels: dict[Hashable, list[str]]
    mean: np.ndarray
    inverse_scale: np.ndarray
    """1 / standard deviation; 0 for a constant training column, which therefore cannot affect a prediction."""
    value_range: np.ndarray | None = None
    """The training minimum and maximum of each numeric column, shape (2, numeric). None if a model file lacks them."""
    curves: tuple[Curve, ...] = ()
    """The sources of the last features, the splines, which have mean 0 and scale 1."""

    @classmethod
    def fit_transform(cls, frame: pd.DataFrame, common_scale: bool = False) -> tuple[FeatureEncoder, np.ndarray]:
        """Return an encoder fitted to ``frame`` and the design matrix, shape (N, D + 1).

        With ``common_scale``, all numeric columns are divided by the same scale.
        """
        encoder, raw = cls.fit_statistics(frame, common_scale)
        return encoder, encoder.build_design(raw)

    @classmethod
    def fit_statistics(
        cls, frame: pd.DataFrame, common_scale: bool, weights: np.ndarray | None = None
    ) -> tuple[FeatureEncoder, RawFeatures]:
        """Return an encoder fitted to ``frame`` with row ``weights``, and the raw features for ``build_design``."""
        is_number = _match_dtype_kinds(frame, "biufMm")
        is_number[~is_number] = [_is_numeric_object(frame[name]) for name in frame.columns[~is_number]]
        numeric_columns = frame.columns[is_number].tolist()
        factorised = {column: find_levels(frame[column]) for column in frame.columns[~is_number]}
        levels = {column: names for column, (_, names) in factorised.items()}
        check_feature_count(len(numeric_columns), _count_levels(levels))

        raw = _read_raw_features(frame, numeric_columns, [codes for codes, _ in factorised.values()])
        mean, variance = _compute_mean_and_variance(raw) if weights is None else _compute_weighted_moments(raw, weights)
        varies = variance > (1e-13 * mean) ** 2
        if common_scale and varies.any():
            variance = np.full_like(variance, variance[varies].mean())
        means, variances = [mean], [variance * varies]
        for codes, names in factorised.values():
            frequencies = np.bincount(codes, weights) / (len(frame) if weights is None else weights.sum())
            means.append(frequencies)
            # One scale for the whole column, so that a rare level's indicator is not amplified.
            variances.append(np.full(len(names), (frequencies * (1 - frequencies)).mean()))
        std = np.sqrt(np.concatenate(variances))
        inverse_scale = 1 / np.where(std > 0, std, np.inf)
        value_range = np.nan_to_num([bound.reduce(raw.numbers, axis=1) for bound in (np.fmin, np.fmax)])
        return cls(numeric_columns, levels, np.concatenate(means), inverse_scale, value_range), raw

    def add_curves(self, curves: Sequence[Curve]) -> FeatureEncoder:
        """Return this encoder with the splines of ``curves`` as further features."""
        padding = 0, sum(curve.width for curve in curves)
        inverse_scale = np.pad(self.inverse_scale, padding, constant_values=1)
        return replace(
            self, mean=np.pad(self.mean, padding), inverse_scale=inverse_scale, curves=(*self.curves, *curves)
        )

    @property
    def linear_count(self) -> int:
        """The number of features before the splines."""
        return len(self.mean) - sum(curve.width for curve in self.curves)

    @property
    def names(self) -> list[str]:
        """The name of each of the D encoded features."""
        indicators = [f"{column}: {label((level,))}" for column, levels in self.levels.items() for level in levels]
        splines = [
            f"{self.numeric_columns[curve.feature_index]}: curve {number}"
            for curve in self.curves
            for number in range(1, curve.width + 1)
        ]
        return [*map(str, self.numeric_columns), *indicators, *splines]

    @property
    def cardinality_note(self) -> str:
        """A suffix for error messages that names the text column with the most levels; "" if none has over 50."""
        return _format_cardinality_note(_count_levels(self.levels))

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the design matrix, shape (N, D + 1): the standardised features, then ones for the intercept."""
        codes = []
        for column, known_levels in self.levels.items():
            level_codes, names = find_levels(frame[column])
            codes.append(find_indices(known_levels, names)[level_codes])
        return self.build_design(_read_raw_features(frame, self.numeric_columns, codes))

    def build_design(self, raw: RawFeatures, rows: np.ndarray | None = None, dtype: Any = float) -> np.ndarray:
        """Return the column-major design matrix of the row indices ``rows`` (default: all), shape (N, D + 1)."""
        numbers = raw.numbers
        start = len(self.numeric_columns)
        if rows is None:
            _check_design_memory(numbers.shape[1], len(self.mean), self.cardinality_note)
        design = np.empty((len(self.mean) + 1, numbers.shape[1] if rows is None else len(rows)), dtype)
        for block in _split_columns(start, design.shape[1]):
            centred = numbers[block].copy() if rows is None else numbers[block].take(rows, axis=1, mode="clip")
            centred -= self.mean[block, None]
            if np.isnan(raw.sums[block]).any():
                centred[np.isnan(centred)] = 0
            np.multiply(centred, self.inverse_scale[block, None], out=design[block], casting="same_kind")
        for codes, known_levels in zip(raw.codes, self.levels.values(), strict=True):
            block = slice(start, start + len(known_levels))
            codes = codes if rows is None else codes[rows]
            design[block] = -(self.mean[block] * self.inverse_scale[block])[:, None]
            design[block][codes, np.arange(len(codes))] += self.inverse_scale[start]
            design[block, codes < 0] = 0  # an unseen level gets the training mean
            start = block.stop
        for curve in self.curves:
            values = numbers[curve.feature_index] if rows is None else numbers[curve.feature_index, rows]
            values = np.where(np.isnan(values), self.mean[curve.feature_index], values)
            design[start : start + curve.width] = curve.evaluate_basis(values).T
            start += curve.width
        design[-1] = 1
        return design.T


def _split_columns(column_count: int, row_count: int) -> list[slice]:
    """Return slices of columns that hold about ``CACHE_BLOCK_CELLS`` cells each."""
    step = 1 + CACHE_BLOCK_CELLS // (row_count + 1)
    return [slice(start, min(start + step, column_count)) for start in range(0, column_count, step)]


def _match_dtype_kinds(frame: pd.DataFrame, kinds: str) -> np.ndarray:
    return np.array([dtype.kind in kinds for dtype in frame.dtypes.to_numpy()], dtype=bool)


def _is_numeric_object(column: pd.Series) -> bool:
    numeric_types = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")
    return column.dtype == object and pd.api.types.infer_dtype(column) in numeric_types


def check_feature_count(numeric_count: int, level_counts: Mapping[Any, int]) -> None:
    """Raise ``InputError`` if the numeric columns plus the text columns' levels exceed ``MAX_FEATURES``."""
    feature_count = numeric_count + sum(level_counts.values())
    if feature_count > MAX_FEATURES:
        raise InputError(
            f"The table encodes to {feature_count:,} features; the limit is {MAX_FEATURES:,}."
            f"{_format_cardinality_note(level_counts)}"
        )


def _format_cardinality_note(level_counts: Mapping[Any, int]) -> str:
    column = max(level_counts, key=level_counts.__getitem__, default=None)
    if level_counts and level_counts[column] > 50:
        return f" '{column}' alone has {level_counts[column]:,} different values."
    return ""


def _count_levels(levels: dict[Hashable, list[str]]) -> dict[Hashable, int]:
    return {column: len(names) for column, names in levels.items()}


def _check_design_memory(row_count: int, feature_count: int, cardinality_note: str = "") -> None:
    operation = f"Encoding {row_count:,} rows of {feature_count:,} features"
    require_memory(8 * row_count * (feature_count + 1), operation, f"Use fewer rows or features.{cardinality_note}")


def read_numbers(frame: pd.DataFrame, numeric_columns: list[Hashable]) -> np.ndarray:
    """Return ``numeric_columns`` as floats, shape (columns, N). Dates and durations are in days."""
    _check_design_memory(len(frame), len(numeric_columns))
    table = frame.copy(deep=False) if frame.columns.tolist() == numeric_columns else frame[numeric_columns]
    for column in table.columns[~_match_dtype_kinds(table, "biuf")]:
        table[column] = _convert_to_numbers(table[column])
    return table.to_numpy(dtype=float).T


def _read_raw_features(
    frame: pd.DataFrame, numeric_columns: list[Hashable], codes: Sequence[np.ndarray]
) -> RawFeatures:
    numbers = np.ascontiguousarray(read_numbers(frame, numeric_columns))
    with np.errstate(invalid="ignore"):
        sums = numbers.sum(axis=1)
    if infinite_columns := [
        numeric_columns[index] for index in np.flatnonzero(~np.isfinite(sums)) if np.isinf(numbers[index]).any()
    ]:
        raise InputError(f"Column {format_list(map(repr, infinite_columns))} contains infinity.")
    return RawFeatures(numbers, sums, codes)


def _convert_to_numbers(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if column.dtype.kind == "m":
        return column / pd.Timedelta(days=1)
    try:
        return pd.to_numeric(column)
    except (TypeError, ValueError) as error:
        raise InputError(f"Column '{column.name}' held numbers in training, but not here: {error}") from error


def _compute_weighted_moments(raw: RawFeatures, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean, variance = np.zeros((2, len(raw.numbers)))
    for index, values in enumerate(raw.numbers):
        if (is_present := ~np.isnan(values)).any():
            present, present_weights = values[is_present], weights[is_present]
            mean[index] = np.average(present, weights=present_weights)
            variance[index] = np.average(np.square(present - mean[index]), weights=present_weights)
    return mean, variance


def _compute_mean_and_variance(raw: RawFeatures) -> tuple[np.ndarray, np.ndarray]:
    numbers = raw.numbers
    row_count = numbers.shape[1]
    mean = raw.sums / row_count
    variance = np.empty(len(numbers))
    for block in _split_columns(*numbers.shape):
        deviations = numbers[block] - mean[block, None]
        variance[block] = np.vecdot(deviations, deviations) / row_count
    for index in np.flatnonzero(np.isnan(mean)):
        present = numbers[index][~np.isnan(numbers[index])]
        mean[index], variance[index] = (present.mean(), present.var()) if len(present) else (0, 0)
    return mean, variance
