"""Size limits for user files. Each is checked before the allocation that it bounds."""

import math

from polydomain.errors import InputError
from polydomain.preprocessing.features import MAX_FEATURES
from polydomain.utils.memory import require_memory

MAX_FILE_BYTES = 200 * 2**20
MAX_UNPACKED_BYTES = 2 * 2**30
MAX_ROWS = 2_000_000
MAX_COLUMNS = MAX_FEATURES + 20
"""The maximum number of features, plus an allowance for columns with other roles."""
_BYTES_PER_CELL = 32


def check_file_size(byte_count: int) -> None:
    """Raise ``InputError`` if ``byte_count`` exceeds ``MAX_FILE_BYTES``."""
    if byte_count > MAX_FILE_BYTES:
        megabytes = math.ceil(byte_count / 2**20)
        raise InputError(f"The file has {megabytes:,} MB; the limit is {MAX_FILE_BYTES // 2**20} MB a file.")


def check_unpacked_size(byte_count: int) -> None:
    """Raise ``InputError`` if the decompressed size ``byte_count`` exceeds ``MAX_UNPACKED_BYTES``."""
    if byte_count > MAX_UNPACKED_BYTES:
        raise InputError(f"The file unpacks to more than the limit of {MAX_UNPACKED_BYTES / 2**30:g} GB.")


def check_shape(row_count: int, column_count: int, extra_rows: int = 0) -> None:
    """Raise ``InputError`` for too many rows or columns. ``extra_rows`` allows for title rows and empty rows."""
    if row_count > MAX_ROWS + extra_rows:
        raise InputError(f"The table has more than the limit of {MAX_ROWS:,} rows.")
    if column_count > MAX_COLUMNS:
        raise InputError(
            f"The table has {column_count:,} columns; the limit is {MAX_FEATURES:,} encoded features "
            f"and {MAX_COLUMNS - MAX_FEATURES} other columns."
        )


def check_memory(cell_count: int, text_bytes: int = 0) -> None:
    """Raise if the available memory is too small to read ``cell_count`` cells from ``text_bytes`` of text."""
    require_memory(cell_count * _BYTES_PER_CELL + 3 * text_bytes, f"Reading about {cell_count:,} cells")
