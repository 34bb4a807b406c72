"""Locate the table in a grid of cells: its header below any titles, and its last row above totals and footnotes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from polydomain.domains import MAX_DOMAINS
from polydomain.errors import InputError, format_list, format_rows
from polydomain.parsing.numbers import ParsedNumbers
from polydomain.parsing.text_column import MISSING_MARKERS, TextColumn
from polydomain_datasets.own.column_names import make_unique_name

HEADER_SEARCH_ROWS = 120
"""The number of leading rows that are searched for the header."""
VALUE_PATTERN = re.compile(r"[-+−(.,$€£ ]*\d[\d.,:/' TZeE+-]*[)%€]?|\d.*\d")
"""Matches text that looks like a number or a date."""
_TOTAL_PATTERN = re.compile(r"(grand |sub)?(totals?|totale|sum|summe|gesamt|somme|average|mean):?", re.IGNORECASE)
_MEAN_PATTERN = re.compile(r"average|mean", re.IGNORECASE)
_TOTALS_REASON = "the table's totals"

Rows = Sequence[Sequence[str]]


@dataclass
class RawTable:
    """A file's named columns before type inference."""

    columns: dict[str, TextColumn | np.ndarray]
    notes: list[str] = field(default_factory=list)
    dropped: dict[str, int] = field(default_factory=dict)
    default_decimal: str | None = "point"
    """The file format's usual decimal separator, "point"; None if it has none."""
    image_shape: tuple[int, int] | None = None
    units: dict[str, str] = field(default_factory=dict)
    """The cells of the row of units, by column name."""
    with_totals: RawTable | None = None
    """This table with its dropped totals row restored, if it has at most ``MAX_DOMAINS`` rows."""

    @property
    def row_count(self) -> int:
        """The number of data rows."""
        return max(map(len, self.columns.values()), default=0)


@dataclass(frozen=True)
class Header:
    """The header cells, and the index ``data_start`` of the first data row."""

    cells: Sequence[str]
    data_start: int
    notes: tuple[str, ...] = ()
    units: Sequence[str] = ()
    """The row between the names and the data, if there is one."""


def find_header(head: Rows, header_row: int | None, keep_all_rows: bool) -> Header:
    """Find the header among the first rows, ``head``.

    ``header_row`` is the header's 1-based row number, 0 for no header, or None to detect it. Detection identifies the
    numeric and date columns from the lower half of ``head``, and looks for a row with text in them.
    """
    rows = [[cell.strip() for cell in row] for row in head]
    cell_counts = [sum(map(bool, row)) for row in rows]
    if not any(cell_counts):
        raise InputError("The file holds no table.")
    if header_row is not None:
        if header_row > len(rows):
            raise InputError(f"The header cannot be row {header_row}: it must be one of the first {len(rows)}.")
        return Header(rows[header_row - 1] if header_row else [""] * max(map(len, rows)), header_row)
    nonempty_indices = [index for index, count in enumerate(cell_counts) if count]
    body = [rows[index] for index in nonempty_indices[len(nonempty_indices) // 2 :]]
    present_counts = Counter(
        index for row in body for index, cell in enumerate(row) if cell and cell not in MISSING_MARKERS
    )
    value_counts = Counter(index for row in body for index, cell in enumerate(row) if VALUE_PATTERN.fullmatch(cell))
    value_columns = [index for index, count in value_counts.items() if 2 * count > present_counts[index]]
    median_cell_count = sorted(sum(map(bool, row)) for row in body)[len(body) // 2]
    wide_indices = [index for index in nonempty_indices if 2 * cell_counts[index] > median_cell_count]

    def has_column_names(index: int) -> bool:
        cells = [
            rows[index][column]
            for column in value_columns
            if column < len(rows[index]) and rows[index][column] not in MISSING_MARKERS
        ]
        return bool(cells) and not any(map(VALUE_PATTERN.fullmatch, cells))

    first = wide_indices[0]
    for index in wide_indices[:20]:
        # Export metadata can pass the width test in a narrow table. The header is then wider, or follows an empty row.
        follows_empty_row = index > 0 and not cell_counts[index - 1]
        rows_below = [row for row in rows[index + 1 :] if any(row)]
        if (
            has_column_names(index)
            and rows_below
            and (follows_empty_row or cell_counts[index] > max(cell_counts[first:index], default=0))
        ):
            first = index if _has_unique_cells(rows[index], rows_below) else first
    end = first + 1
    while (
        end < min(first + 3, len(rows) - 1)
        and has_column_names(end)
        and _is_header_continuation(rows, end, value_columns, keep_all_rows)
    ):
        end += 1
    best = max(range(first, end), key=lambda index: (not rows[index][0].startswith("# "), len(set(rows[index]) - {""})))
    if not has_column_names(best) and _is_data_row(rows[best], rows[best + 1 :], value_columns):
        note = f"Row {best + 1} looks like data, so the columns were numbered. Name the header's row if that is wrong."
        return Header([""] * len(rows[best]), best, (note,))
    if best > nonempty_indices[0] and all(VALUE_PATTERN.fullmatch(cell) for cell in rows[best] if cell):
        raise InputError(
            f"Row {best + 1} holds no names, though it seems to be the header. Name the separator or the header's row."
        )
    skipped = [
        f"row {index + 1} ({format_list(filter(None, rows[index]), 2):.60})"
        for index in nonempty_indices
        if index != best and index < end
    ]
    notes = (f"The header is row {best + 1}. Not read: {format_list(skipped)}.",) if skipped else ()
    return Header(rows[best], end, notes, rows[end - 1] if end - 1 > best else ())


def _find_repeated_cells(row: Sequence[str], others: Rows) -> set[int]:
    """Return the column indices at which a non-empty cell of ``row`` recurs in one of ``others``."""
    return {index for other in others for index, (a, b) in enumerate(zip(row, other, strict=False)) if a == b and a}


def _has_unique_cells(row: Sequence[str], rows_below: Rows) -> bool:
    """Whether no cell of ``row`` recurs in its column in ``rows_below``, ignoring copies of the whole row."""
    return not _find_repeated_cells(row, [other for other in rows_below if other != row])


def _is_header_continuation(rows: Rows, row_index: int, value_columns: Sequence[int], keep_all_rows: bool) -> bool:
    """Whether the text row at ``row_index``, just below a header row, is another header row or a units row."""
    words = [
        cell
        for column, cell in enumerate(rows[row_index])
        if column not in value_columns and cell not in MISSING_MARKERS
    ]
    is_under_spanning_header = len(set(rows[row_index - 1]) - {""}) < len(set(rows[row_index]) - {""})
    if keep_all_rows:  # a data row with placeholders for its numbers must not be taken for units
        is_bracketed = all(
            re.fullmatch(r"\(.*\)|\[.*\]|", rows[row_index][column])
            for column in value_columns
            if column < len(rows[row_index])
        )
        is_units = is_bracketed or (not words and not all(rows[row_index]))
    else:
        is_units = not words or len(value_columns) > 1
    return _has_unique_cells(rows[row_index], rows[row_index + 1 :]) and (is_under_spanning_header or is_units)


def _is_data_row(row: Sequence[str], rows_below: Rows, value_columns: Sequence[int]) -> bool:
    """Whether a candidate header is data: it has decimals or repeated values. Distinct integers may be names."""
    cells = [row[index] for index in value_columns if index < len(row) and row[index]]
    if not cells or not all(map(VALUE_PATTERN.fullmatch, cells)):
        return False
    repeated_columns = _find_repeated_cells(row, rows_below) - set(value_columns)
    for index in set(range(len(row))) - set(value_columns):
        levels = [other[index] for other in rows_below if index < len(other) and other[index]]
        if row[index] and not repeated_columns and 4 * len(set(levels)) < len(levels):
            return False  # text that never recurs in a low-cardinality column is the column's name
    return (
        bool(repeated_columns)
        or len(set(cells)) < len(cells)
        or any(re.fullmatch(r"-?\d*[.,]\d+", cell) for cell in cells)
    )


def build_raw_table(
    header: Header, body: Sequence[pa.Array | pa.ChunkedArray], keep_all_rows: bool, totals: bool | None
) -> RawTable:
    """Name the columns, and drop empty rows, repeated headers and, unless ``keep_all_rows``, totals and footnotes."""
    header_cells = TextColumn.from_arrow(
        pa.array([*header.cells, *[""] * (len(body) - len(header.cells))], pa.string())
    )
    columns = {column_index: TextColumn.from_arrow(column) for column_index, column in enumerate(body)}
    columns = {
        column_index: cells
        for column_index, cells in columns.items()
        if header_cells.get_text(column_index) or not cells.match_text("").all()
    }
    cell_counts = np.zeros(len(body[0]), dtype=np.int32)
    is_header_repeat = np.ones(len(body[0]), dtype=bool)
    for column_index, cells in columns.items():
        cell_counts += ~cells.match_text("")
        if is_header_repeat.any():
            is_header_repeat &= cells.match_text(header_cells.get_text(column_index))
    drop_masks = {"empty": cell_counts == 0, "a repeat of the header": is_header_repeat & (cell_counts > 0)}
    rows = np.flatnonzero((cell_counts > 0) & ~is_header_repeat)
    end = (
        len(rows)
        if keep_all_rows
        else _count_rows_above_footnotes(rows, cell_counts, len(columns), next(iter(columns.values()), None))
    )
    may_have_totals = end > 2 and not keep_all_rows and totals is not False
    label = _find_total_label(list(columns.values()), int(rows[end - 1])) if may_have_totals else None
    has_totals = may_have_totals and (
        bool(label and totals) or _is_totals_row(list(columns.values()), rows[:end], label)
    )
    dropped = {reason: int(drop_mask.sum()) for reason, drop_mask in drop_masks.items()}
    if len(rows):  # trailing empty rows are not counted
        dropped["empty"] -= len(cell_counts) - 1 - int(rows[-1])
    dropped |= {"a note below the table": len(rows) - end, _TOTALS_REASON: int(has_totals)}
    kept_rows = rows[: end - 1 if has_totals else end]
    raw_table = RawTable({}, list(header.notes), {reason: count for reason, count in dropped.items() if count > 0})
    for column_number, (column_index, cells) in enumerate(columns.items(), start=1):
        name = make_column_name(header_cells.get_text(column_index), column_number, raw_table)
        raw_table.columns[name] = cells.take_rows(kept_rows)
        if (
            column_index < len(header.units)
            and (unit := header.units[column_index].strip("()[] ")) not in MISSING_MARKERS
        ):
            raw_table.units[name] = unit
    if keep_all_rows and drop_masks["empty"].any():
        raw_table.notes.append(
            f"Every cell is empty in {format_rows(drop_masks['empty'])} below the header; they were skipped."
        )
    if label and not has_totals:
        raw_table.notes.append(
            f"The last row, {label!r}, does not hold the totals of the rows above, and was read as data."
        )
    if has_totals and end <= MAX_DOMAINS:
        all_rows: dict[str, TextColumn | np.ndarray] = {
            name: cells.take_rows(rows[:end]) for name, cells in zip(raw_table.columns, columns.values(), strict=True)
        }
        other_dropped = {reason: count for reason, count in raw_table.dropped.items() if reason != _TOTALS_REASON}
        raw_table.with_totals = replace(raw_table, columns=all_rows, dropped=other_dropped)
    return raw_table


def make_column_name(header: str, column_number: int, raw_table: RawTable) -> str:
    """Return ``header`` as a single-line name that is unique in ``raw_table``, and note any renaming."""
    requested_name = " ".join(header.split()) or f"column {column_number}"
    if (name := make_unique_name(requested_name, raw_table.columns)) != requested_name:
        raw_table.notes.append(
            f"More than one column is named '{requested_name}'. Column {column_number} is now '{name}'."
        )
    return name


def _count_rows_above_footnotes(
    rows: np.ndarray, cell_counts: np.ndarray, column_count: int, first_column: TextColumn | None
) -> int:
    """Return the number of ``rows`` before the trailing footnotes, which have unique text in the first column only."""
    end = len(rows)
    while first_column is not None and column_count > 2 and end > 1 and cell_counts[rows[end - 1]] == 1:
        if (
            not (text := first_column.get_text(rows[end - 1]))
            or VALUE_PATTERN.fullmatch(text)
            or first_column.match_text(text).sum() > 1
        ):
            break
        end -= 1
        if len(rows) - end > HEADER_SEARCH_ROWS:
            return len(rows)
    return end


def _find_total_label(columns: Sequence[TextColumn], row_index: int) -> str | None:
    """Return a label such as "Total", if it is the row's only text and is unique in its column."""
    words = [
        (cells, text) for cells in columns if (text := cells.get_text(row_index)) and not VALUE_PATTERN.fullmatch(text)
    ]
    if len(words) != 1:
        return None
    cells, text = words[0]
    return text if _TOTAL_PATTERN.fullmatch(text) and cells.match_text(text).sum() == 1 else None


def _is_totals_row(columns: Sequence[TextColumn], rows: np.ndarray, label: str | None) -> bool:
    """Whether the last row summarises the others.

    With a ``label``, one aggregated column or an empty cell in an otherwise full column suffices.
    Without one, the row must have empty cells, and sums in all the others.
    """
    last_row = [cells.get_text(rows[-1]) for cells in columns]
    numeric = (
        _parse_numbers(cells.take_rows(rows))
        for cells, text in zip(columns, last_row, strict=True)
        if text and text != label
    )
    if label:
        empty = (cells for cells, text in zip(columns, last_row, strict=True) if not text)
        is_incomplete = any(not cells.match_text("")[rows[:-1]].any() for cells in empty)
        return is_incomplete or any(_is_aggregate(numbers[-1], numbers[:-1], label) for numbers in numeric)
    if all(last_row) or not all(VALUE_PATTERN.fullmatch(text) for text in last_row if text):
        return False
    return all(
        np.count_nonzero(numbers[:-1]) > 2 and np.isclose(np.nansum(numbers[:-1]), numbers[-1], rtol=1e-6)
        for numbers in numeric
    )


def _parse_numbers(cells: TextColumn) -> np.ndarray:
    parsed = ParsedNumbers.from_text(cells)
    return parsed.resolve_values(parsed.decimal_separator)[cells.codes] if parsed else np.full(len(cells), np.nan)


def _is_aggregate(value: float, numbers: np.ndarray, label: str) -> bool:
    """Whether ``value`` is the rounded mean or sum that ``label`` names, or a sum over more or fewer rows."""
    numbers = numbers[np.isfinite(numbers)]
    if np.count_nonzero(numbers) < 2:
        return False
    if _MEAN_PATTERN.match(label):
        return bool(np.isclose(value, numbers.mean(), rtol=0.01, atol=0.5 * float(value).is_integer()))
    is_outlier = len(numbers) >= 10 and abs(value) > max(3 * np.abs(numbers).max(), abs(numbers.sum()) / 3)
    return bool(is_outlier or np.isclose(value, numbers.sum(), rtol=0.01))
