"""Read delimited text: chardet detects the encoding, CleverCSV the separator, and Arrow parses the rows."""

import csv
import io
import re
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from polydomain.errors import InputError
from polydomain_datasets.own import limits
from polydomain_datasets.own.read_options import Reading
from polydomain_datasets.own.readers.header_detection import (
    HEADER_SEARCH_ROWS,
    Header,
    RawTable,
    build_raw_table,
    find_header,
)
from polydomain_datasets.own.readers.quotes import check_quotes

_SEPARATORS = ",;\t|"
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
"""A table has too little text to distinguish other code pages from Windows-1252, so the user must specify those."""
_SAMPLE_CHARACTERS = 4000
_BLOCK_BYTES = 8 * 2**20


def read_delimited(data: bytes, reading: Reading, keep_all_rows: bool) -> RawTable:
    """Read the contents of a delimited text file as untyped columns."""
    text, encoding = _decode_text(data, reading.encoding)
    if re.match(r'\s*(<[!?a-zA-Z][^,;\t\n]*>\s*[\n<]|[{\[]\s*["{\[])', text):
        raise InputError("The file holds HTML, XML or JSON, not a table. Save it as CSV, Excel or Parquet.")
    separator = reading.separator
    sample_start = 0
    if declaration := re.match(r'"?sep=(.)"?[,;\t]*(\r\n?|\n)', text):
        # Replace Excel's "sep=" line with an empty one, so that row numbers still match the file.
        separator = separator or declaration[1]
        text = "\n" + text[declaration.end() :]
        sample_start = 1
    separator = separator or _detect_separator(text[sample_start : sample_start + _SAMPLE_CHARACTERS * 16])
    if separator == " ":  # columns are aligned with any number of spaces
        text = re.sub(r'(?m)("[^"]*")|^ +| +(?=[ \r\n]|$)', r"\1", text)
    elif separator != "\t" and f'{separator} "' in text:  # Arrow treats a quote after a space as literal text
        text = re.sub(rf'("[^"]*")|(?<={re.escape(separator)}) +(?=")', r"\1", text)
    check_quotes(text, separator)
    lines = (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n|$)", text))
    reader = csv.reader(lines, delimiter=separator)
    try:
        head = list(islice(reader, HEADER_SEARCH_ROWS))
    except csv.Error as error:
        raise InputError(f"Line {reader.line_num} cannot be read: {error}.") from error
    limits.check_shape(0, max(map(len, head), default=0))
    header = _add_row_number_column(find_header(head, reading.header, keep_all_rows), head)
    column_count = len(header.cells)
    line_count = max(text.count("\n"), text.count("\r"))
    limits.check_shape(0 if '"' in text else line_count, column_count, extra_rows=limits.MAX_ROWS)
    limits.check_memory(min(text.count(separator) + line_count, limits.MAX_ROWS * column_count), len(data))
    is_encoding_guessed = not (reading.encoding or encoding.lower().startswith("utf") or text.isascii())
    non_ascii = re.search(r"[^\0-\x7f]\w{0,20}", text) if is_encoding_guessed else None
    example = non_ascii and text[max(non_ascii.start() - 20, 0) : non_ascii.end()].splitlines()[-1].split(separator)[-1]
    data = text.encode().rstrip(b"\r\n") if keep_all_rows else text.encode()  # final blank lines are not reported
    del text, lines, reader, non_ascii
    raw_table = build_raw_table(header, _read_body(data, separator, header), keep_all_rows, reading.totals)
    raw_table.default_decimal = None if separator == ";" else "point"
    if example:
        raw_table.notes.insert(
            0, f"The text was read as {encoding}. If {example!r} looks wrong, name the file's encoding."
        )
    return raw_table


def _decode_text(data: bytes, encoding: str | None) -> tuple[str, str]:
    import chardet

    if not (
        encoding := encoding or chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    ):
        raise InputError("The file is not a table: it is neither text, Excel, Parquet nor a zip of images.")
    try:
        return data.decode(encoding).removeprefix("\ufeff"), encoding
    except (LookupError, ValueError) as error:
        raise InputError(f"The file cannot be read as {encoding} ({error}). Name its encoding.") from error


def _detect_separator(text: str) -> str:
    import clevercsv

    lines = re.sub(r"[\0\\'~]", "", text).splitlines()  # stops CleverCSV trying other quotes and escapes
    lines = lines[:-1] if len(text) >= _SAMPLE_CHARACTERS * 16 and len(lines) > 1 else lines
    sample = "\n".join(lines[: max(5, _SAMPLE_CHARACTERS * len(lines) // max(len(text), 1))])
    candidates = [separator for separator in _SEPARATORS if separator in sample]
    if not candidates:
        return " " if all(" " in line for line in sample.split("\n") if line) else ","
    if len(candidates) == 1:
        return candidates[0]
    try:
        dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
    except clevercsv.Error as error:
        raise InputError(f"The separator cannot be found ({error}). Name it.") from error
    return dialect.delimiter if dialect and dialect.delimiter else candidates[0]


def _add_row_number_column(header: Header, head: list[list[str]]) -> Header:
    """Prepend an empty header cell if the rows start with the unnamed row numbers of R's ``write.table``."""
    rows = [row for row in head[header.data_start :] if row]
    has_extra_cell = all(len(row) == len(header.cells) + 1 for row in rows) and any(row[-1].strip() for row in rows)
    if (
        has_extra_cell
        and len(header.cells) > 1
        and all(row[0] == str(number) for number, row in enumerate(rows, start=1))
    ):
        note = "The header has one name fewer than the rows have cells, so the first column was taken for row numbers."
        return Header(["", *header.cells], header.data_start, (*header.notes, note))
    return header


def _read_body(data: bytes, separator: str, header: Header) -> list[pa.ChunkedArray]:
    """Return the columns of the rows below ``header``. Short rows are padded with empty cells."""
    names = [str(index) for index in range(len(header.cells))]
    ragged_rows: dict[int, list[str]] = {}
    error_messages: list[str] = []

    def handle_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
        cells = next(csv.reader(io.StringIO(row.text[:100_000], newline=""), delimiter=separator), [])
        if row.number > header.data_start and any(map(str.strip, cells[len(names) :])):
            error_messages.append(
                f"Row {row.number} has {len(cells)} cells, but the header has {len(names)}: {row.text:.80}. "
                f"Put quotes around text that holds {separator!r}, or name the separator or the header's row."
            )
        ragged_rows[row.number - 1] = cells
        return "error" if error_messages or len(ragged_rows) > limits.MAX_ROWS + HEADER_SEARCH_ROWS else "skip"

    batches, row_count = [], 0
    try:
        for batch in pyarrow.csv.open_csv(
            pa.BufferReader(data if data.endswith((b"\n", b"\r")) else data + b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=handle_invalid_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ):
            batches.append(batch)
            limits.check_shape(row_count := row_count + len(batch), len(names), extra_rows=limits.MAX_ROWS // 10)
    except pa.ArrowInvalid as error:
        limits.check_shape(len(ragged_rows), len(names))
        raise InputError(
            error_messages[0] if error_messages else f"A row is longer than {_BLOCK_BYTES // 2**20} MB."
        ) from error
    table = pa.Table.from_batches(batches, pa.schema(dict.fromkeys(names, pa.string())))
    if max(ragged_rows, default=-1) < header.data_start:
        return table.slice(header.data_start - len(ragged_rows)).columns
    padded_columns = {
        name: [row[index] if index < len(row) else "" for row in ragged_rows.values()]
        for index, name in enumerate(names)
    }
    # Arrow skipped the ragged rows: append them, then restore the file's row order.
    is_ragged = np.zeros(row_count + len(ragged_rows), dtype=bool)
    is_ragged[list(ragged_rows)] = True
    order = np.where(is_ragged, row_count + is_ragged.cumsum(), (~is_ragged).cumsum()) - 1
    return pa.concat_tables([table, pa.table(padded_columns)]).take(order[header.data_start :]).columns
