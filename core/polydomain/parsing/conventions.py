"""Choose between the valid parses of a column: its decimal separator, its date order and the meaning of a suffix."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from polydomain.errors import Ambiguous
from polydomain.parsing.dates import MAX_YEAR, ParsedDates
from polydomain.parsing.numbers import ParsedNumbers
from polydomain.parsing.text_column import TextColumn, match_pattern

MAX_UNPARSED_FRACTION = 0.1
"""The fraction of a numeric or date column's cells that may fail to parse. They are read as missing."""
MAX_INTEGER_LEVELS = 12
"""A column with text and at most this many distinct integers, as in 1, 2, 3, 4+, is categorical."""
# Invalid cells per ambiguous cell that count as typos under an explicit option. A column written in the other
# convention has about 3 / 2 (days above 12) or at least 1 / 9 (three decimals without trailing zeros).
_MAX_DATE_TYPO_RATIO = 1 / 3
_MAX_NUMBER_TYPO_RATIO = 1 / 20
_MULTIPLIERS = {"k": 1e3, "thousand": 1e3, "m": 1e6, "mn": 1e6, "mio": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}
_UNCERTAIN_YEARS = range(30, 69)
"""The two-digit years whose century differs between programs, and is therefore reported."""


def parse_column(
    cells: TextColumn, order: str | None = None, parse_both: bool = False, max_year: int = MAX_YEAR
) -> ParsedNumbers | ParsedDates | None:
    """Return the candidate parses of a column of dates or numbers, or None if it is categorical."""
    present_count = cells.count_rows(~cells.is_missing)
    for parse in (
        partial(ParsedDates.from_text, order=order, max_year=max_year),
        partial(ParsedNumbers.from_text, parse_both=parse_both),
    ):
        if (parsed := parse(cells)) is None:
            continue
        unparsed_count = cells.count_rows(~cells.is_missing & ~parsed.is_parsed)
        if not unparsed_count:
            return parsed if present_count or not match_pattern(cells.values, r"^\pL+$").any() else None
        if unparsed_count <= MAX_UNPARSED_FRACTION * present_count and not (
            isinstance(parsed, ParsedNumbers) and _has_few_integers(parsed)
        ):
            return parsed
    return None


def infer_conventions(columns: Collection[ParsedNumbers | ParsedDates | None]) -> dict[str, str]:
    """Return the "dates" and "decimal" options that at least one of ``columns`` implies and none contradicts."""
    separators = {
        parsed.decimal_separator for parsed in columns if isinstance(parsed, ParsedNumbers) and parsed.decimal_separator
    }
    orders = {order for parsed in columns if isinstance(parsed, ParsedDates) for order in parsed.required_orders}
    return {option: values.pop() for option, values in (("dates", orders), ("decimal", separators)) if len(values) == 1}


def _has_few_integers(parsed: ParsedNumbers) -> bool:
    numbers = parsed.resolve_values(parsed.decimal_separator)[parsed.is_parsed]
    return len(numbers) <= MAX_INTEGER_LEVELS and bool((numbers == np.rint(numbers)).all())


def resolve_partial_unit(name: str, cells: TextColumn, parsed: ParsedNumbers, notes: list[str]) -> ParsedNumbers:
    """Interpret a suffix that only some cells have, and report it in ``notes``.

    A suffix such as "m" is a multiplier if that brings the median of those cells closer, on a log scale, to the median
    of the others. Otherwise it is a unit.
    """
    if not parsed.unit:
        return parsed
    magnitudes = np.abs(parsed.resolve_values(parsed.decimal_separator))
    has_suffix = parsed.is_parsed & parsed.has_unit
    lacks_suffix = (magnitudes > 0) & ~parsed.has_unit
    if not (has_suffix.any() and lacks_suffix.any()):
        return parsed
    multiplier = _MULTIPLIERS.get(parsed.unit.lower(), 1)
    is_multiplier = (
        multiplier > 1 and np.median(magnitudes[lacks_suffix]) > np.median(magnitudes[has_suffix]) * multiplier**0.5
    )
    resolved = parsed.apply_multiplier(multiplier) if is_multiplier else parsed
    example_value = resolved.resolve_values(parsed.decimal_separator)[has_suffix][0]
    notes.append(
        f"In '{name}', {parsed.unit!r} is on only {format_cell_count(cells.count_rows(has_suffix))}: "
        f"{cells.get_first_value(has_suffix)} was read as {example_value:.15g}, "
        f"beside {cells.get_first_value(lacks_suffix)}."
    )
    return resolved


def _is_option_contradicted(
    cells: TextColumn, is_invalid: np.ndarray, is_ambiguous: np.ndarray, max_typo_ratio: float
) -> bool:
    """Whether too many values are invalid under an explicit option to be typos."""
    distinct_count = len(cells.values.filter(is_invalid).unique())
    return distinct_count > 1 and cells.count_rows(is_invalid) > max_typo_ratio * cells.count_rows(is_ambiguous)


def _find_invalid_values(parsed: ParsedNumbers, separator: str | None) -> np.ndarray:
    """Return a mask of the values that parse only with the decimal separator other than ``separator``."""
    return parsed.is_parsed & np.isnan(parsed.comma if separator == "comma" else parsed.point)


def resolve_numbers(
    name: str,
    cells: TextColumn,
    parsed: ParsedNumbers,
    separator: str | None,
    is_explicit: bool,
    default_separator: str | None,
    notes: list[str],
) -> np.ndarray:
    """Return the number for each of ``cells.values``, and report each decision in ``notes``.

    ``separator`` ("point" or "comma") applies if the column implies none, or takes precedence if ``is_explicit``.
    ``default_separator`` is the fallback for a column without commas. Raises ``Ambiguous`` if neither resolves a value
    such as 1,234.
    """
    if not is_explicit:
        separator = parsed.decimal_separator or separator
    elif parsed.decimal_separator not in (None, separator) and _is_option_contradicted(
        cells, _find_invalid_values(parsed, separator), parsed.is_ambiguous, _MAX_NUMBER_TYPO_RATIO
    ):
        # 13.405 among 52.5211 and 48.1372 has no thousands separator, whatever the other columns use.
        fractions = np.where(np.abs(parsed.point) < np.abs(parsed.comma), parsed.point, parsed.comma)
        point, comma = (np.where(parsed.is_ambiguous, fractions, numbers) for numbers in (parsed.point, parsed.comma))
        parsed = replace(parsed, point=point, comma=comma)
    if parsed.is_ambiguous.any() and (not parsed.decimal_separator or parsed.decimal_separator != separator):
        index = int(parsed.is_ambiguous.argmax())
        example = cells.get_first_value(parsed.is_ambiguous)
        interpretations = {"point": f"{parsed.point[index]:.15g}", "comma": f"{parsed.comma[index]:.15g}"}
        implied_separator = default_separator if not match_pattern(cells.values, ",").any() else None
        if not (separator := separator or implied_separator):
            raise Ambiguous(
                f"Column '{name}' holds {example}, which is {interpretations['point']} with a decimal point and "
                f"{interpretations['comma']} with a decimal comma.",
                "Say which decimal mark the file uses.",
                "decimal",
                interpretations,
            )
        if separator != implied_separator:
            notes.append(f"In '{name}', {example} was read as {interpretations[separator]}.")
    if separator and (is_invalid := _find_invalid_values(parsed, separator)).any():
        example_value = parsed.resolve_values(separator)[is_invalid][0]
        notes.append(
            f"In '{name}', {cells.get_first_value(is_invalid)} does not fit a decimal {separator} and was read as "
            f"{example_value:.15g} ({format_cell_count(cells.count_rows(is_invalid))})."
        )
    if parsed.unit:
        meaning = "as shares, so that 5% is 0.05" if parsed.unit == "%" else f"without their unit, {parsed.unit}"
        notes.append(f"The numbers in '{name}' were read {meaning}.")
    return parsed.resolve_values(separator)


def resolve_dates(
    name: str, cells: TextColumn, parsed: ParsedDates, order: str | None, is_explicit: bool, notes: list[str]
) -> np.ndarray:
    """Return the timestamp for each of ``cells.values``, and report each decision in ``notes``.

    ``order`` applies if the column implies none, or takes precedence if ``is_explicit``. Raises ``Ambiguous`` if it
    does not resolve a value such as 01/02/2024.
    """
    if (
        order != "year-first"
        and (may_be_year_first := parsed.is_parsed & match_pattern(cells.values, r"^\d\d-\d\d-\d\d\b")).any()
    ):
        notes.append(
            f"In '{name}', {cells.get_first_value(may_be_year_first)} was read with the year last. "
            "If not, choose year-first dates."
        )
    expected_order = "month-first" if order == "month-first" else "day-first"
    is_invalid = parsed.is_parsed & np.isnat(parsed.month_first if order == "month-first" else parsed.day_first)
    overrides_cells = is_explicit and order in ("day-first", "month-first")
    if len(parsed.required_orders) == 1 and (
        not overrides_cells or _is_option_contradicted(cells, is_invalid, parsed.is_ambiguous, _MAX_DATE_TYPO_RATIO)
    ):
        order = parsed.required_orders[0]
    if parsed.is_ambiguous.any():
        index = int(parsed.is_ambiguous.argmax())
        example = cells.get_first_value(parsed.is_ambiguous)
        day_first = _format_day(parsed.day_first[index])
        month_first = _format_day(parsed.month_first[index])
        interpretations = {"day-first": day_first, "month-first": month_first}
        if order not in interpretations:
            raise Ambiguous(
                f"Column '{name}' holds {example}, which may be {day_first} or {month_first}.",
                "Say whether the dates are day-first or month-first.",
                "dates",
                interpretations,
            )
        notes.append(f"In '{name}', {example} was read as {interpretations[order]}.")
    timestamps = parsed.resolve_values(order)
    if (overrides_cells or len(parsed.required_orders) > 1) and is_invalid.any():
        notes.append(
            f"In '{name}', {cells.get_first_value(is_invalid)} is not {expected_order} and was read as "
            f"{_format_day(timestamps[is_invalid][0])} ({format_cell_count(cells.count_rows(is_invalid))})."
        )
    if parsed.has_short_year.any():
        has_uncertain_century = parsed.has_short_year & np.isin(
            pd.DatetimeIndex(timestamps).year % 100, _UNCERTAIN_YEARS
        )
        if has_uncertain_century.any():
            notes.append(
                f"In '{name}', {cells.get_first_value(has_uncertain_century)} was read as "
                f"{_format_day(timestamps[has_uncertain_century][0])}. "
                "For another century, write four-digit years or set max_year."
            )
    return timestamps


def _format_day(timestamp: np.datetime64) -> str:
    day = pd.Timestamp(timestamp)
    return f"{day.day} {day.month_name()} {day.year}"


def format_cell_count(count: int) -> str:
    """Return "1 cell" or "2 cells"."""
    return "1 cell" if count == 1 else f"{count:,} cells"
