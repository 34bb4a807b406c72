"""Infer the type of each text column: number, date or categorical. Unresolved ambiguity raises ``Ambiguous``."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from polydomain.errors import format_list
from polydomain.parsing.conventions import (
    format_cell_count,
    infer_conventions,
    parse_column,
    resolve_dates,
    resolve_numbers,
    resolve_partial_unit,
)
from polydomain.parsing.dates import MAX_YEAR, ParsedDates, from_numbers
from polydomain.parsing.numbers import ParsedNumbers
from polydomain.parsing.text_column import TextColumn, match_pattern, sort_levels_naturally
from polydomain.preprocessing.features import MAX_FEATURES
from polydomain.preprocessing.name_matching import normalise_name
from polydomain_datasets.own.column_names import matches_name_keywords
from polydomain_datasets.own.read_options import Reading


@dataclass
class TypedColumns:
    """The result of type inference. The fields other than ``columns`` are those of ``Table``."""

    reading: Reading
    columns: dict[str, np.ndarray | pd.Categorical] = field(default_factory=dict)
    raw_text: dict[str, pd.Categorical] = field(default_factory=dict)
    unparsed_values: dict[str, pd.Series] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    similar_level_notes: set[str] = field(default_factory=set)


def infer_column_types(
    columns: Mapping[str, TextColumn | np.ndarray],
    reading: Reading,
    default_decimal: str | None,
    max_years: Mapping[str, int],
) -> TypedColumns:
    """Convert each ``TextColumn`` in ``columns`` to numbers, dates or levels. Arrays are already parsed.

    ``default_decimal`` is the file format's usual decimal separator, if known. ``max_years`` is keyed by normalised
    column name.
    """
    parsed_columns = {
        name: _parse_named_column(name, cells, reading, max_years)
        for name, cells in columns.items()
        if isinstance(cells, TextColumn)
    }
    evidence = infer_conventions(parsed_columns.values())
    inferred = {option: value for option, value in evidence.items() if not reading.get_explicit_option(option)}
    typed = TypedColumns(
        replace(
            reading,
            dates=inferred.get("dates", reading.dates),
            decimal=inferred.get("decimal", reading.decimal),
            inferred=tuple(sorted({*inferred, *(reading.inferred or ())})) or None,
        )
    )
    is_order_explicit = bool(reading.get_explicit_option("dates"))
    is_decimal_explicit = bool(reading.get_explicit_option("decimal"))
    decimal = typed.reading.decimal
    order = typed.reading.dates
    for name, cells in columns.items():
        if not isinstance(cells, TextColumn):
            values = cells
        elif (parsed := parsed_columns[name]) is None:
            typed.columns[name] = _build_levels(name, cells, typed)
            continue
        else:
            if isinstance(parsed, ParsedDates):
                values = resolve_dates(name, cells, parsed, order, is_order_explicit, typed.notes)[cells.codes]
            else:
                parsed = resolve_partial_unit(name, cells, parsed, typed.notes)
                values = resolve_numbers(
                    name, cells, parsed, decimal, is_decimal_explicit, default_decimal, typed.notes
                )[cells.codes]
                if parsed.unit:
                    typed.units[name] = parsed.unit
            _record_raw_text(name, cells, parsed.is_parsed, typed)
        typed.columns[name] = _refine_numeric_type(name, values, typed.notes) if values.dtype.kind == "f" else values
    return typed


def get_default_max_year(name: str) -> int:
    """Return the last year that a two-digit year means in the column ``name``, unless an option sets it."""
    return datetime.date.today().year if matches_name_keywords(name, "birth") else MAX_YEAR


def _parse_named_column(
    name: str, cells: TextColumn, reading: Reading, max_years: Mapping[str, int]
) -> ParsedNumbers | ParsedDates | None:
    max_year = reading.max_year or max_years.get(normalise_name(name)) or get_default_max_year(name)
    return parse_column(
        cells, reading.get_explicit_option("dates"), bool(reading.get_explicit_option("decimal")), max_year
    )


def _record_raw_text(name: str, cells: TextColumn, is_parsed: np.ndarray, typed: TypedColumns) -> None:
    """Store the source text and unparsed values, which may be a model's levels, and report cells read as missing."""
    if len(cells.values) <= MAX_FEATURES:
        typed.raw_text[name] = cells.to_categorical()
    if (is_unparsed := ~is_parsed & ~cells.is_missing).any():
        rows = np.flatnonzero(is_unparsed[cells.codes])
        typed.unparsed_values[name] = pd.Series(cells.values.take(cells.codes[rows]).to_pylist(), rows, dtype="str")
        examples = format_list(map(repr, typed.unparsed_values[name].unique()), max_items=3)
        typed.notes.append(f"In '{name}', {examples} was read as blank ({format_cell_count(len(rows))}).")
    if cells.is_missing.any() and (is_marker := cells.is_missing & match_pattern(cells.values, ".")).any():
        markers = format_list(cells.values.filter(is_marker).unique().to_pylist())
        typed.notes.append(
            f"In '{name}', {markers} was read as blank ({format_cell_count(cells.count_rows(is_marker))})."
        )


def _refine_numeric_type(name: str, numbers: np.ndarray, notes: list[str]) -> np.ndarray:
    """Replace infinity with NaN, then convert to dates if ``name`` and the values suggest it, or else to integers.

    Floats are kept unless every value is an exactly representable integer.
    """
    if (is_infinite := np.isinf(numbers)).any():
        notes.append(f"In '{name}', infinity was read as blank ({format_cell_count(int(is_infinite.sum()))}).")
        numbers = np.where(is_infinite, np.nan, numbers)
    if np.isnan(numbers).all():
        notes.append(f"'{name}' is blank in every row.")
    if matches_name_keywords(name, "date") and (timestamps := from_numbers(numbers)) is not None:
        notes.append(f"The numbers in '{name}' were read as dates, from {pd.Series(timestamps).min():%Y-%m-%d} on.")
        return timestamps
    is_integer = (numbers == np.rint(numbers)).all() and np.abs(numbers).max(initial=0) < 2**53
    return numbers.astype(np.int64) if is_integer else numbers


def _build_levels(name: str, cells: TextColumn, typed: TypedColumns) -> pd.Categorical:
    notes = typed.notes
    if (is_boolean := match_pattern(cells.values, "(?i)^(true|false)$")).any():  # programs differ in letter case
        cells = TextColumn(cells.codes, pc.if_else(is_boolean, pc.utf8_capitalize(cells.values), cells.values))
    levels = sort_levels_naturally(cells.to_categorical())
    is_number = match_pattern(cells.values[:MAX_FEATURES], r"^[-+]?[0-9]*[.,]?[0-9]+$")
    is_word = ~is_number & ~cells.is_missing[:MAX_FEATURES]
    if is_word.any() and is_number.sum() > is_word.sum():
        notes.append(f"'{name}' was read as text, because beside numbers it holds {cells.get_first_value(is_word)!r}.")
    elif matches_name_keywords(name, "date") and len(levels.categories):
        notes.append(f"'{name}' was read as text. To use it as dates, write each as 2024-01-31.")
    if len(levels.categories) <= MAX_FEATURES:
        folded = levels.categories.str.normalize("NFKC").str.casefold().str.rstrip(".")
        if (is_duplicate := folded.duplicated()).any():
            variants = levels.categories[folded == folded[is_duplicate][0]]
            note = f"In '{name}', {format_list(map(repr, variants))} look alike but count as different values."
            notes.append(note)
            typed.similar_level_notes.add(note)
    return levels
