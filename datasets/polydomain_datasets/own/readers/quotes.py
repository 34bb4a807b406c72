"""Detect unclosed quotes in delimited text, which would merge several rows into one cell."""

import re

from polydomain.errors import InputError
from polydomain.parsing.text_column import MISSING_MARKERS
from polydomain_datasets.own.readers.header_detection import HEADER_SEARCH_ROWS, VALUE_PATTERN

_NEWLINE = re.compile(r"\r\n?|\n")


def check_quotes(text: str, separator: str) -> None:
    """Raise ``InputError`` with the line number if a quoted cell that spans lines is not one well-formed cell."""
    if '"' not in text:
        return
    boundary = rf"{re.escape(separator)}\r\n"
    # Unquoted text, quotes inside a cell and single-line quoted cells are skipped without returning to Python.
    multiline_cell = re.compile(
        rf'(?:[^"]++|(?<=[^{boundary}])"|"(?:[^"\r\n]++|"")*+")*+'
        rf'(?P<cell>"(?:[^"]++|"")*+)(?P<closing>"?)(?P<trailing>[^{boundary}]*)(?=(?P<remainder>[^\r\n]*))'
    )
    position = 0
    while match := multiline_cell.match(text, position):
        start = match.start("cell")
        line_start = position + max(text[position:start].rfind(newline) for newline in "\r\n") + 1
        lines = _NEWLINE.split(text[line_start : match.end("remainder")], maxsplit=HEADER_SEARCH_ROWS)[
            :HEADER_SEARCH_ROWS
        ]
        if not match["closing"] or match["trailing"].strip(" \t\x1a") or _has_tabular_structure(lines, separator):
            line_number = len(_NEWLINE.findall(text, 0, start)) + 1
            raise InputError(
                f"Line {line_number} opens a quote that is not closed: {lines[0][:80]!r}. Close or remove the quote."
            )
        position = match.end()


def _has_tabular_structure(lines: list[str], separator: str) -> bool:
    """Whether the lines have equally many cells, at least three, and numbers or dates in the same columns."""
    rows = [line.split(separator) for line in lines if line]
    if len(rows[0]) < 3 or len(set(map(len, rows))) > 1:
        return False
    value_flags = [
        {bool(VALUE_PATTERN.fullmatch(cell)) for cell in column if cell not in MISSING_MARKERS}
        for column in zip(*rows, strict=True)
    ]
    return {True} in value_flags and {True, False} not in value_flags
