"""Detect the format of a user's file and read it: CSV, TSV, Excel, Parquet, an archive or a directory of images."""

import gzip
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from polydomain.errors import InputError, format_list, require_choice
from polydomain.preprocessing.name_matching import normalise_name
from polydomain_datasets.image_files import SUFFIXES
from polydomain_datasets.own import limits
from polydomain_datasets.own.read_options import Reading
from polydomain_datasets.own.readers.archives import (
    TABLE_SUFFIXES,
    check_same_columns,
    list_members,
    select_tables,
    stack_tables,
)
from polydomain_datasets.own.readers.delimited import read_delimited
from polydomain_datasets.own.readers.header_detection import RawTable
from polydomain_datasets.own.readers.images import read_image_directory
from polydomain_datasets.own.readers.parquet import read_parquet
from polydomain_datasets.own.readers.workbooks import read_sheet_names, read_workbook
from polydomain_datasets.own.table import Table
from polydomain_datasets.own.type_inference import infer_column_types

FILE_SUFFIXES = (*TABLE_SUFFIXES, ".zip", ".gz")
"""The suffixes accepted for uploads. The format is detected from the content, not the suffix."""
_SIGNATURES = {
    b"PAR1": "parquet",
    b"PK\3\4": "zip",
    b"PK\5\6": "zip",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"\x1f\x8b": "gzip",
}


def sheets(path: str | Path) -> list[str]:
    """Return the sheet names of a workbook or the table names in a zip archive; empty for any other file."""
    path = Path(path).expanduser()
    with _convert_read_errors(path.name):
        file_format = _detect_format(path)
        if file_format == "zip":
            with zipfile.ZipFile(path) as archive:
                return [] if list_members(archive, SUFFIXES) else list_members(archive, TABLE_SUFFIXES)
        return read_sheet_names(path) if file_format == "workbook" else []


def read_table(
    path: str | Path,
    sheet: str | None = None,
    name: str | None = None,
    reading: Reading | None = None,
    *,
    keep_all_rows: bool = False,
    max_years: Mapping[str, int] | None = None,
) -> Table:
    """Read a file or a directory of images. ``name`` is its display name, for when ``path`` is a temporary copy.

    With ``keep_all_rows``, no row is dropped as a total or a footnote; empty rows and repeated headers still are.
    ``max_years`` replaces the default of ``Reading.max_year`` for the columns that it names.
    Raises ``Ambiguous`` if a column has two valid parses and ``reading`` does not choose between them.
    """
    path = Path(path).expanduser()
    reading = reading or Reading()
    name = name or path.resolve().name
    raw_table, sheet = read_untyped(path, sheet, name, reading, keep_all_rows)
    max_years = {normalise_name(column): year for column, year in (max_years or {}).items()}
    return _build_table(raw_table, name, sheet, reading, max_years)


def read_untyped(
    path: Path, sheet: str | None, name: str, reading: Reading, keep_all_rows: bool
) -> tuple[RawTable, str | None]:
    """Return the file's columns before their types are inferred, and the name of the sheet that was read."""
    with _convert_read_errors(name):
        raw_table, sheet = _read_by_format(path, sheet, reading, keep_all_rows)
    if not raw_table.row_count:
        raise InputError(f"{name} has no rows of data.")
    limits.check_shape(raw_table.row_count, len(raw_table.columns))
    return raw_table, sheet


def _build_table(
    raw_table: RawTable, name: str, sheet: str | None, reading: Reading, max_years: Mapping[str, int]
) -> Table:
    typed = infer_column_types(
        raw_table.columns, replace(reading, shape=raw_table.image_shape), raw_table.default_decimal, max_years
    )
    dropped_notes = [
        f"Left out as {reason}: {count:,} {'rows' if count > 1 else 'row'}."
        for reason, count in raw_table.dropped.items()
    ]
    notes = (*raw_table.notes, *dropped_notes, *typed.notes)
    frame = pd.DataFrame(typed.columns, copy=len(typed.columns) > 100)  # many separate blocks would be slow
    units = {
        column: unit for column, unit in (raw_table.units | typed.units).items() if frame[column].dtype.kind in "if"
    }
    return Table(
        name,
        frame,
        notes,
        raw_table.dropped,
        sheet,
        typed.reading,
        raw_table.image_shape,
        typed.raw_text,
        typed.unparsed_values,
        units,
        partial(_build_table, raw_table.with_totals, name, sheet, reading, max_years)
        if raw_table.with_totals
        else None,
        similar_level_notes=frozenset(typed.similar_level_notes),
    )


@contextmanager
def _convert_read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"There is no file or folder {error.filename}.") from error
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.") from error
    except MemoryError as error:
        raise InputError(f"{name} is too large for the memory that is free.") from error


def _detect_format(path: Path, is_unpacked: bool = False) -> str:
    if path.is_dir():
        return "directory"
    if not is_unpacked:
        limits.check_file_size(path.stat().st_size)
    with path.open("rb") as file:
        magic_bytes = file.read(4)
    if not magic_bytes:
        raise InputError("The file is empty.")
    file_format = next(
        (file_format for signature, file_format in _SIGNATURES.items() if magic_bytes.startswith(signature)), "text"
    )
    if file_format == "zip":
        with zipfile.ZipFile(path) as archive:
            limits.check_unpacked_size(sum(member.file_size for member in archive.infolist()))
            if any(member.flag_bits & 1 for member in archive.infolist()):
                raise InputError("The zip has a password. Pack it again without one.")
            return "workbook" if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()) else file_format
    return file_format


def _read_by_format(
    path: Path, sheet: str | None, reading: Reading, keep_all_rows: bool, is_unpacked: bool = False
) -> tuple[RawTable, str | None]:
    file_format = _detect_format(path, is_unpacked)
    if file_format == "workbook":
        return read_workbook(path, sheet, reading, keep_all_rows)
    if file_format in ("zip", "gzip"):
        if is_unpacked:
            raise InputError("The file holds another packed file. Unpack it first.")
        with tempfile.TemporaryDirectory(prefix="polydomain-") as directory:
            try:
                if file_format == "zip":
                    return _read_zip(path, sheet, Path(directory), partial(_read_unpacked, reading, keep_all_rows))
                return _read_unpacked(reading, keep_all_rows, _decompress_gzip(path, Path(directory))), None
            except InputError as error:
                error.args = (str(error).replace(f"{directory}/", ""),)
                raise
    if sheet:
        raise InputError(f"There is no sheet '{sheet}': the file is not a workbook.")
    if file_format == "text":
        limits.check_memory(0, path.stat().st_size)
        return read_delimited(path.read_bytes(), reading, keep_all_rows), None
    if file_format == "directory":
        return read_image_directory(path, reading), None
    return read_parquet(path, reading), None


def _read_unpacked(reading: Reading, keep_all_rows: bool, path: Path) -> RawTable:
    return _read_by_format(path, None, reading, keep_all_rows, is_unpacked=True)[0]


def _read_zip(
    path: Path, sheet: str | None, directory: Path, read_member: Callable[[Path], RawTable]
) -> tuple[RawTable, str | None]:
    with zipfile.ZipFile(path) as archive:
        if images := list_members(archive, SUFFIXES):
            limits.check_memory(len(images) * 100)
            archive.extractall(directory, images)
            return read_member(directory), None
        if not (tables := list_members(archive, TABLE_SUFFIXES)):
            raise InputError(f"The zip holds neither images nor a table, only: {format_list(archive.namelist())}.")
        require_choice("table in the zip", sheet or tables[0], tables)
        first, *others = [sheet] if sheet else select_tables(archive, tables)
        members = {first: read_member(Path(archive.extract(first, directory)))}
        row_count = members[first].row_count
        for name in others:
            try:
                members[name] = read_member(Path(archive.extract(name, directory)))
            except InputError as error:
                raise InputError(f"{name} in the zip cannot be stacked on {first}: {error}") from error
            check_same_columns({first: members[first], name: members[name]})
            limits.check_shape(row_count := row_count + members[name].row_count, 0)
    raw_table = stack_tables(members) if others else members[first]
    if unread := [name for name in tables if name not in members]:
        raw_table.notes.append(f"Not read from the zip: {format_list(unread)}.")
    return raw_table, None if others else first


def _decompress_gzip(path: Path, directory: Path) -> Path:
    with gzip.open(path) as compressed, (directory / "table").open("wb") as file:
        while block := compressed.read(2**24):
            limits.check_unpacked_size(file.tell() + len(block))
            file.write(block)
    return directory / "table"
