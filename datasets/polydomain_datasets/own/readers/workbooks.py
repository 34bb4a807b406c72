"""Read Excel and OpenDocument workbooks with calamine."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from polydomain.errors import InputError, require_choice
from polydomain.utils.memory import require_memory
from polydomain_datasets.own import limits
from polydomain_datasets.own.read_options import Reading
from polydomain_datasets.own.readers.header_detection import HEADER_SEARCH_ROWS, RawTable, build_raw_table, find_header

_NONEMPTY_CELL_PATTERN = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>(?!</)')
_BYTES_PER_CELL = 100
_CHUNK_CELLS = 400_000


@contextmanager
def _open_workbook(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            yield workbook
    except CalamineError as error:
        raise InputError(f"The workbook cannot be opened; it may be damaged or have a password ({error}).") from error


def read_sheet_names(path: Path) -> list[str]:
    """Return the worksheet names, hidden sheets last."""
    with _open_workbook(path) as workbook:
        return _list_worksheets(workbook)


def _list_worksheets(workbook: CalamineWorkbook) -> list[str]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    return [sheet.name for sheet in sorted(sheets, key=lambda sheet: sheet.visible != SheetVisibleEnum.Visible)]


def read_workbook(path: Path, name: str | None, reading: Reading, keep_all_rows: bool) -> tuple[RawTable, str]:
    """Return the sheet ``name`` and its name. The default is the first with at least 3 rows and 2 columns, if any."""
    _check_sheet_extent(path)
    with _open_workbook(path) as workbook:
        if not (names := _list_worksheets(workbook)):
            raise InputError("The workbook has no worksheet.")
        require_choice("sheet", name or names[0], names)
        # Skip cover sheets. The repeated first name is the fallback if no sheet is large enough.
        for candidate in [name] if name else [*names, names[0]]:
            worksheet = _load_worksheet(workbook, candidate)
            if worksheet.height > 2 and worksheet.width > 1:
                break
        limits.check_shape(worksheet.height, worksheet.width, extra_rows=HEADER_SEARCH_ROWS)
        limits.check_memory(worksheet.height * worksheet.width)
        rows = _iterate_rows(worksheet)
        head = list(islice(rows, HEADER_SEARCH_ROWS))
        header = find_header(head, reading.header, keep_all_rows)
        rows = islice(chain(head, rows), header.data_start, None)
        chunks = []
        while chunk_rows := list(islice(rows, max(1, _CHUNK_CELLS // worksheet.width))):
            chunks.append([pa.array(column, pa.string()) for column in zip(*chunk_rows, strict=True)])
    body = [pa.chunked_array([chunk[index] for chunk in chunks], pa.string()) for index in range(len(header.cells))]
    raw_table = build_raw_table(header, body, keep_all_rows, reading.totals)
    raw_table.default_decimal = None
    if len(names) > 1:
        raw_table.notes.insert(0, f"The sheet '{candidate}' was read; the workbook has {len(names)}.")
    return raw_table, candidate


def _load_worksheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _iterate_rows(worksheet: CalamineSheet) -> Iterator[list[str]]:
    """Yield the rows as text. A vertically merged cell is repeated in each of its rows."""
    if not (worksheet.start and worksheet.end):
        return
    merges_by_row: dict[int, list[tuple[int, int]]] = {}
    with suppress(MergedCellsNotSupported):
        for (top, column), (bottom, _) in worksheet.merged_cell_ranges:
            merges_by_row.setdefault(top, []).append((column - worksheet.start[1], bottom))
    merged_values: dict[int, tuple[str, int]] = {}
    for row_index, values in enumerate(worksheet.iter_rows()):
        row = [_format_cell(cell) for cell in values]
        for column, (text, bottom) in merged_values.items():
            row[column] = text if row_index <= bottom else row[column]
        merged_values |= {
            column: (row[column], bottom)
            for column, bottom in merges_by_row.get(row_index, ())
            if 0 <= column < len(row)
        }
        yield row


def _format_cell(cell: object) -> str:
    """Return ``cell`` as text that parses to the same value, so that all formats share one type inference."""
    if type(cell) is float:
        text = repr(cell).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and "e" not in text else text  # 1.234 could parse as 1234
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else str(cell)


def _check_sheet_extent(path: Path) -> None:
    """Check the memory for each .xlsx sheet's bounding box, which calamine allocates densely."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                row_count = column_count = 0
                with archive.open(member) as file:
                    while block := file.read(2**22) + file.readline(200):
                        if references := _NONEMPTY_CELL_PATTERN.findall(block):
                            letters = max({name for name, _ in references}, key=lambda name: (len(name), name))
                            width = sum((letter - 64) * 26**index for index, letter in enumerate(letters[::-1]))
                            row_count = max(row_count, int(references[-1][1]))
                            column_count = max(column_count, width)
                description = f"A sheet whose values reach row {row_count:,} and column {column_count:,}"
                require_memory(row_count * column_count * _BYTES_PER_CELL, description)
