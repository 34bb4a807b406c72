"""A dictionary-encoded text column, so that parsing runs once per distinct value instead of once per row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_MISSING_WORDS = (
    "na",
    "n/a",
    "n.a.",
    "nan",
    "nat",
    "null",
    "none",
    "missing",
    "<na>",
    "\\n",
    "-",
    "--",
    "–",
    "—",
    ".",
    "?",
)
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")
MISSING_MARKERS = (
    "",
    "NaN",
    "NaT",
    *_SPREADSHEET_ERRORS,
    *(change_case(text) for text in _MISSING_WORDS for change_case in (str, str.upper, str.title)),
)
"""Text that means a missing number or date. In a categorical column it is a level: NA may be Namibia."""
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CALENDAR_PREFIXES = ("mon", "tue", "wed", "thu", "fri", "sat", "sun", *MONTHS)
_MAX_SORTED_LEVELS = 5000


@dataclass(frozen=True)
class TextColumn:
    """A column whose row ``i`` holds ``values[codes[i]]``. ``values`` may contain duplicates."""

    codes: np.ndarray
    values: pa.Array

    @classmethod
    def from_arrow(cls, column: pa.Array | pa.ChunkedArray) -> TextColumn:
        """Encode ``column``, with padding trimmed, Unicode spaces replaced and accents in NFC. Null becomes ""."""
        column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        if not pa.types.is_dictionary(column.type) and len(column[:4000].unique()) > 3000:
            # The values are mostly distinct, so a dictionary would save nothing.
            codes = np.arange(len(column), dtype=np.int32)
            values = column.cast(pa.string())
        else:
            column = column.dictionary_encode()
            values = pa.concat_arrays([column.dictionary.cast(pa.string()), pa.array([""])])
            codes = column.indices.cast(pa.int32()).fill_null(len(values) - 1).to_numpy()
        values = values.fill_null("")
        if not pc.all(pc.string_is_ascii(values), min_count=0).as_py():
            values = pc.replace_substring_regex(pc.utf8_normalize(values, "NFC"), r"\p{Zs}", " ")
        return cls(codes, pc.utf8_trim(values, " \t\r\n\0\x1a\ufeff\u200b"))

    def __len__(self) -> int:
        return len(self.codes)

    def take_rows(self, rows: np.ndarray | slice) -> TextColumn:
        """Return the selected ``rows``, without the values that they do not use."""
        codes = self.codes[rows]
        is_used = np.bincount(codes, minlength=len(self.values)) > 0
        if is_used.all():
            return TextColumn(codes, self.values)
        return TextColumn(_reindex_codes(is_used)[codes], self.values.filter(is_used))

    def get_text(self, row_index: int) -> str:
        """Return the text of row ``row_index``."""
        return self.values[int(self.codes[row_index])].as_py()

    def match_text(self, text: str) -> np.ndarray:
        """Return a mask of the rows that equal ``text``."""
        return to_mask(pc.equal(self.values, text))[self.codes]

    @cached_property
    def is_missing(self) -> np.ndarray:
        """Mask of the ``values`` that are in ``MISSING_MARKERS``."""
        return to_mask(pc.is_in(self.values, pa.array(MISSING_MARKERS)))

    @property
    def nullable_values(self) -> pa.Array:
        """``values`` with missing markers replaced by null."""
        return pc.if_else(self.is_missing, None, self.values) if self.is_missing.any() else self.values

    def count_rows(self, value_mask: np.ndarray) -> int:
        """Return the number of rows whose value is selected by ``value_mask``."""
        return int(np.count_nonzero(value_mask[self.codes]))

    def get_first_value(self, value_mask: np.ndarray) -> str:
        """Return the first value selected by ``value_mask``."""
        return self.values[int(value_mask.argmax())].as_py()

    def to_categorical(self) -> pd.Categorical:
        """Return the rows as a categorical in which only the empty string is missing."""
        encoded = pc.if_else(pc.equal(self.values, ""), None, self.values).dictionary_encode()
        codes = encoded.indices.fill_null(-1).to_numpy()[self.codes]
        return pd.Categorical.from_codes(codes, pd.Index(encoded.dictionary, dtype="str"), validate=False)


def _reindex_codes(is_used: np.ndarray) -> np.ndarray:
    return is_used.cumsum(dtype=np.int32) - 1


def to_mask(booleans: pa.Array) -> np.ndarray:
    """Convert Arrow booleans to a NumPy mask, with null as False."""
    return booleans.fill_null(False).to_numpy(zero_copy_only=False)


def try_cast(values: pa.Array, data_type: pa.DataType) -> np.ndarray | None:
    """Return ``values`` cast to ``data_type``, or None if any value is invalid."""
    try:
        values[:100].cast(data_type)  # a failing cast is slow, so test a prefix first
        return values.cast(data_type).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def match_pattern(values: pa.Array, pattern: str) -> np.ndarray:
    """Return a mask of the ``values`` that contain a match of the regular expression ``pattern``."""
    return to_mask(pc.match_substring_regex(values, pattern))


def sort_levels_naturally(levels: pd.Categorical) -> pd.Categorical:
    """Sort the categories so that "store 2" precedes "store 10", and weekdays and months are in calendar order."""
    names = levels.categories
    if len(names) > _MAX_SORTED_LEVELS:
        return levels
    if len(names) > 2 and (prefixes := names.str[:3].str.lower()).isin(_CALENDAR_PREFIXES).all():
        keys = list(map(_CALENDAR_PREFIXES.index, prefixes))
    else:
        keys = list(names.str.lower().str.replace(r"\d+", lambda digits: digits[0].zfill(20), regex=True))
    return levels.reorder_categories([name for _, name in sorted(zip(keys, names, strict=True))])
