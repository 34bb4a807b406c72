"""Select the tables in a zip archive, and stack several tables into one."""

import re
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa

from polydomain.errors import InputError, format_list
from polydomain.parsing.text_column import TextColumn
from polydomain_datasets.own.readers.header_detection import RawTable

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet")
_DOCUMENTATION_PATTERN = re.compile(r"(?i)read.?me|licen[cs]e|citation|changelog|codebook|dictionary")


def list_members(archive: zipfile.ZipFile, suffixes: tuple[str, ...]) -> list[str]:
    """Return the members with one of ``suffixes``, without hidden files such as those that macOS adds."""
    paths = {name: PurePosixPath(name) for name in archive.namelist() if not name.endswith("/")}
    return [name for name, path in paths.items() if path.suffix.lower() in suffixes and not path.name.startswith(".")]


def select_tables(archive: zipfile.ZipFile, names: Sequence[str]) -> list[str]:
    """Return the members to stack, sorted by name: all but documentation and copies of a table in another format."""
    paths = [PurePosixPath(name) for name in sorted(names, key=lambda name: archive.getinfo(name).file_size)]
    paths = [path for path in paths if not _DOCUMENTATION_PATTERN.search(path.stem)] or paths
    if paths[-1].suffix.lower() != ".txt":
        paths = [path for path in paths if path.suffix.lower() != ".txt"]
    selected = {path.with_suffix(""): path for path in paths}.values()
    return sorted(name for name in names if PurePosixPath(name) in selected)


def check_same_columns(tables: Mapping[str, RawTable]) -> None:
    """Raise ``InputError`` unless the tables have the same column names, storage types and units."""
    schemas = {
        member: {
            (name, None if isinstance(column, TextColumn) else column.dtype, table.units.get(name))
            for name, column in table.columns.items()
        }
        for member, table in tables.items()
    }
    first, *others = schemas
    for member in others:
        if different := sorted({name for name, _, _ in schemas[first] ^ schemas[member]}):
            raise InputError(
                f"The zip holds several tables that cannot be stacked: {first} and {member} differ in the columns "
                f"{format_list(map(repr, different))}. Choose one table as the sheet."
            )


def stack_tables(tables: Mapping[str, RawTable]) -> RawTable:
    """Concatenate the rows of ``tables``, in the first table's column order."""
    first = next(iter(tables.values()))
    columns = {name: _concatenate_columns([table.columns[name] for table in tables.values()]) for name in first.columns}
    notes = [f"The zip's {len(tables):,} tables were stacked: {format_list(tables)}."]
    notes += [f"{member}: {note}" for member, table in tables.items() for note in table.notes]
    dropped = sum((Counter(table.dropped) for table in tables.values()), Counter[str]())
    default_decimal = first.default_decimal if all(table.default_decimal for table in tables.values()) else None
    return RawTable(columns, notes, dict(dropped), default_decimal, units=first.units)


def _concatenate_columns(columns: Sequence[TextColumn | np.ndarray]) -> TextColumn | np.ndarray:
    if not (texts := [column for column in columns if isinstance(column, TextColumn)]):
        return np.concatenate([np.asarray(column) for column in columns])
    offsets = np.cumsum([0, *(len(cells.values) for cells in texts[:-1])], dtype=np.int32)
    codes = np.concatenate([cells.codes + offset for cells, offset in zip(texts, offsets, strict=True)])
    encoded = pa.concat_arrays([cells.values for cells in texts]).dictionary_encode()
    return TextColumn(encoded.indices.to_numpy()[codes], encoded.dictionary)
