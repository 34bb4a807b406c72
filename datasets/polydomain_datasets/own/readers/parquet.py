"""Read Parquet files. Numeric and date columns keep their types; text goes through type inference."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from polydomain.errors import InputError
from polydomain.parsing.text_column import TextColumn
from polydomain_datasets.own import limits
from polydomain_datasets.own.read_options import Reading
from polydomain_datasets.own.readers.header_detection import RawTable, make_column_name

_UNNAMED_INDEX_PREFIX = "__index_level_"


def read_parquet(path: Path, reading: Reading) -> RawTable:
    """Read the non-nested columns, after checking the size limits against the file's metadata."""
    raw_table = RawTable({})
    try:
        metadata = pyarrow.parquet.read_metadata(path)
        limits.check_shape(metadata.num_rows, metadata.num_columns)
        byte_count = sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))
        limits.check_unpacked_size(max(byte_count, 8 * metadata.num_rows * metadata.num_columns))
        limits.check_memory(metadata.num_rows * metadata.num_columns, byte_count)
        # Keep text dictionary-encoded: decoding one long value repeated in every row could exhaust memory.
        with pyarrow.parquet.ParquetFile(path, read_dictionary=[column.path for column in metadata.schema]) as file:
            table = file.read(use_threads=False)
        for column_number, (header, column) in enumerate(zip(table.column_names, table.columns, strict=True), start=1):
            if pa.types.is_nested(column.type):
                raw_table.notes.append(f"'{header}' holds lists or records and was left out.")
            elif not header.startswith(_UNNAMED_INDEX_PREFIX):
                raw_table.columns[make_column_name(header, column_number, raw_table)] = _convert_column(column)
        if reading.index is not False:
            _add_index_columns(table, raw_table)
    except (pa.ArrowException, OSError, UnicodeError, json.JSONDecodeError) as error:
        raise InputError(f"The Parquet file cannot be read: {error}") from error
    return raw_table


def _add_index_columns(table: pa.Table, raw_table: RawTable) -> None:
    """Add the levels of a pandas index that are not stored as named columns. Unnamed integers are row numbers."""
    for header, column in zip(table.column_names, table.columns, strict=True):
        if header.startswith(_UNNAMED_INDEX_PREFIX) and not (
            pa.types.is_integer(column.type) or pa.types.is_nested(column.type)
        ):
            name = make_column_name("index", len(raw_table.columns) + 1, raw_table)
            raw_table.columns[name] = _convert_column(column)
            raw_table.notes.append(f"The unnamed index was read as the column '{name}'.")
    for level in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        match level:  # pandas stores evenly spaced integers, such as years, in the metadata only
            case {"name": str(header), "start": int(start), "stop": int(stop), "step": int(step)} if step:
                if header not in raw_table.columns and len(range(start, stop, step)) == len(table):
                    name = make_column_name(header, len(raw_table.columns) + 1, raw_table)
                    raw_table.columns[name] = np.arange(start, stop, step, dtype=float)


def _convert_column(column: pa.ChunkedArray) -> TextColumn | np.ndarray:
    if getattr(column.type, "extension_name", None) == "pandas.period":
        return pd.PeriodIndex(column.to_pandas()).to_timestamp().to_numpy("datetime64[us]")
    data_type = column.type
    if pa.types.is_timestamp(data_type) or pa.types.is_date(data_type):
        local_times = pc.local_timestamp(column) if getattr(data_type, "tz", None) else column
        return local_times.cast(pa.timestamp("us"), safe=False).to_numpy()
    if pa.types.is_floating(data_type) or pa.types.is_integer(data_type):
        numbers = column.cast(pa.float64(), safe=False).to_numpy()
        if pa.types.is_floating(data_type) or not (np.abs(numbers) >= 1e15).any():
            return numbers + 0.0  # adding 0.0 turns -0.0 into 0.0
    if pa.types.is_decimal(data_type):
        return column.cast(pa.string()).cast(pa.float64()).to_numpy()
    text = column if pa.types.is_dictionary(data_type) else column.cast(pa.string())
    return TextColumn.from_arrow(text).take_rows(slice(None))  # drops unused dictionary values
