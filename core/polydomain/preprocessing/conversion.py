"""Convert the text columns of a DataFrame to numbers or dates, and describe each conversion in ``notes``."""

from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from polydomain.errors import Ambiguous, InputError, format_list, format_rows
from polydomain.parsing.conventions import (
    MAX_INTEGER_LEVELS,
    MAX_UNPARSED_FRACTION,
    infer_conventions,
    parse_column,
    resolve_dates,
    resolve_numbers,
    resolve_partial_unit,
)
from polydomain.parsing.dates import POSIX_MAX_YEAR, ParsedDates, from_numbers
from polydomain.parsing.numbers import CODE_PATTERN, ParsedNumbers
from polydomain.parsing.text_column import MISSING_MARKERS, TextColumn, match_pattern


@dataclass(frozen=True)
class Conventions:
    """The fallback date order and decimal separator for a column whose own values are ambiguous."""

    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The table that holds the column. Its other text columns take precedence over the training file."""
    training_order: str | None = None
    training_decimal: str | None = None

    @cached_property
    def inferred(self) -> dict[str, str]:
        """The "dates" and "decimal" options that the text columns of ``frame`` agree on."""
        text_columns = (column for _, column in self.frame.items() if column.dtype.kind in "OU")
        return infer_conventions([parse_column(_encode_text(column)) for column in text_columns])


_NO_CONVENTIONS = Conventions()


def check_unit(name: Hashable, unit: str, training_unit: str | None, notes: list[str]) -> None:
    """Raise if ``unit`` contradicts ``training_unit``. "" is no unit, and None is unknown."""
    if training_unit is None or unit == training_unit:
        return
    if unit and training_unit:
        raise InputError(f"'{name}' is in {unit}, but the model was fitted to {training_unit}. Convert the column.")
    if unit:
        notes.append(f"'{name}' is in {unit}, but had no unit in training. Check that the scale is the same.")
    else:
        scale = "fractions, where 0.05 is 5%" if training_unit == "%" else training_unit
        notes.append(f"'{name}' has no unit. Its values were read as {scale}, as in training.")


def _encode_text(column: pd.Series) -> TextColumn:
    return TextColumn.from_arrow(pa.array(column.astype("str")))


def convert_numbers(
    column: pd.Series, notes: list[str], training_unit: str | None = None, conventions: Conventions = _NO_CONVENTIONS
) -> pd.Series:
    """Return ``column`` as numbers. ``conventions`` applies only if its values imply no decimal separator."""
    if column.dtype.kind in "biufMm":
        return column
    values = column.to_numpy(object)
    is_text = np.array([isinstance(value, str) for value in values], dtype=bool)
    numbers = np.full(len(values), np.nan)
    numbers[~is_text] = pd.to_numeric(pd.Series(values[~is_text]), errors="coerce").to_numpy(float, na_value=np.nan)
    if is_text.any():
        numbers[is_text] = _parse_numbers(column[is_text], notes, training_unit, conventions)
    return _check_parsed(column, numbers, "numbers", notes)


def _parse_numbers(
    text: pd.Series, notes: list[str], training_unit: str | None, conventions: Conventions
) -> np.ndarray:
    name = str(text.name)
    cells = _encode_text(text)
    if (parsed := ParsedNumbers.from_text(cells, allow_codes=True)) is None:
        return np.full(len(text), np.nan)
    parsed = resolve_partial_unit(name, cells, parsed, notes)
    for unit in parsed.units if training_unit or parsed.unit else ():
        check_unit(name, unit, training_unit, notes)
    separator = None
    if parsed.is_ambiguous.any():
        # Without a comma in the column, 2.499 is read as pandas.read_csv and a comma-separated file read it.
        fallback = conventions.training_decimal if match_pattern(cells.values, ",").any() else "point"
        separator = conventions.inferred.get("decimal", fallback)
    default_separator = None if conventions.training_decimal == "comma" else "point"
    with _explain_ambiguity("pandas.to_numeric"):
        numbers = resolve_numbers(name, cells, parsed, separator, False, default_separator, notes)
    return np.where(np.isinf(numbers), np.nan, numbers)[cells.codes]


def convert_dates(
    column: pd.Series, notes: list[str], max_year: int | None = None, conventions: Conventions = _NO_CONVENTIONS
) -> pd.Series:
    """Return ``column`` as local times. ``conventions`` applies only if its values imply no date order.

    ``max_year`` is the latest year that a two-digit year can mean.
    """
    name = str(column.name)
    cells = _encode_text(column)
    order = conventions.training_order
    explicit_order = order if order == "year-first" else None  # 24-01-31 is also valid with the year last
    if (parsed := ParsedDates.from_text(cells, explicit_order, max_year or POSIX_MAX_YEAR)) is None:
        parsed_numbers = ParsedNumbers.from_text(cells)
        timestamps = (
            from_numbers(parsed_numbers.resolve_values(parsed_numbers.decimal_separator)) if parsed_numbers else None
        )
    else:
        if order != "year-first" and parsed.is_ambiguous.any() and len(parsed.required_orders) != 1:
            if "dates" in conventions.inferred:
                order = conventions.inferred["dates"]
            elif order:
                example = cells.get_first_value(parsed.is_ambiguous)
                notes.append(f"In '{name}', {example} was read {order}, as in the training file.")
        with _explain_ambiguity("pandas.to_datetime"):
            timestamps = resolve_dates(name, cells, parsed, order, False, notes)
    if timestamps is None:
        timestamps = np.full(len(cells.values), np.datetime64("NaT", "us"))
    return _check_parsed(column, timestamps[cells.codes], "dates", notes)


@contextmanager
def _explain_ambiguity(function_name: str) -> Iterator[None]:
    """Replace the request for a reading option, which a DataFrame does not have, with the function to call."""
    try:
        yield
    except Ambiguous as error:
        raise InputError(f"{error.description} Convert the column with {function_name}.") from error


def _check_parsed(column: pd.Series, parsed: np.ndarray, kind: str, notes: list[str]) -> pd.Series:
    """Return ``parsed`` as a Series and report the cells that failed to parse. Raise if they are the majority."""
    if (is_unparsed := pd.isna(parsed) & column.notna().to_numpy()).any():
        text = column[is_unparsed].astype("str").str.strip()
        if len(words := text[~text.isin(MISSING_MARKERS)]) > pd.notna(parsed).sum():
            raise InputError(f"'{column.name}' should hold {kind}, but holds {words.iloc[0]!r}.")
        examples = format_list(map(repr, text.unique()), max_items=3)
        notes.append(f"In '{column.name}', {examples} was read as blank in {format_rows(is_unparsed)}.")
    return pd.Series(parsed, column.index, name=column.name)


def convert_date_objects(column: pd.Series) -> pd.Series:
    """Return a column of ``datetime.date`` or ``datetime.datetime`` objects as timestamps, and any other unchanged."""
    is_date = pd.api.types.infer_dtype(column) in ("date", "datetime") or (
        isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "M"
    )
    return pd.to_datetime(column.astype(object), utc=True) if is_date else column


def infer_feature_types(frame: pd.DataFrame, factors: Collection[Hashable], notes: list[str]) -> pd.DataFrame:
    """Convert the training features that hold date objects, or numbers as text. Categorical columns stay levels."""
    converted = frame.copy(deep=False)
    for index, (name, dtype) in enumerate(frame.dtypes.items()):
        if dtype.kind not in "biufm" and name not in factors and not isinstance(dtype, pd.CategoricalDtype):
            column = convert_date_objects(frame.iloc[:, index])
            if _is_numeric_text(column):
                notes.append(
                    f"'{name}' holds numbers as text, and was read as numbers. Use dtype 'category' for levels."
                )
                column = convert_numbers(column, notes)
            converted.isetitem(index, column)
    return converted


def _is_numeric_text(column: pd.Series) -> bool:
    """Return whether a text column holds measurements, possibly with placeholders, and not codes or levels."""
    if pd.api.types.infer_dtype(column) not in ("string", "mixed", "mixed-integer"):
        return False
    text = column.iloc[:: 1 + len(column) // 5000].dropna().astype("str").str.strip()
    is_marker = text.isin(MISSING_MARKERS)
    numbers = pd.to_numeric(text[~is_marker], errors="coerce")
    if numbers.empty or numbers.isna().mean() > MAX_UNPARSED_FRACTION or text.str.fullmatch(CODE_PATTERN).any():
        return False
    if (numbers.dropna() % 1 != 0).any():
        return True
    # Integers without a placeholder were made text on purpose if they are few, as hours are, or unique, as IDs are.
    value_count = numbers.nunique()
    has_placeholder = is_marker.any() or numbers.isna().any()
    return bool(value_count > MAX_INTEGER_LEVELS and (has_placeholder or len(text) / 2 < value_count < len(text)))
