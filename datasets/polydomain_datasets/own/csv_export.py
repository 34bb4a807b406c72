"""CSV serialisation of tables."""

import re

import pandas as pd

FORMULA_PREFIX = re.compile(r"\s*[=+@-]|[\t\r]")
_NUMBER_PATTERN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?%?")


def to_csv(frame: pd.DataFrame, index: bool = False) -> bytes:
    """Return ``frame`` as UTF-8 CSV with the byte order mark that Excel needs.

    Text that a spreadsheet would evaluate as a formula is escaped with a leading apostrophe.
    """
    frame = frame.reset_index(allow_duplicates=True) if index else frame
    escaped = pd.DataFrame(
        {
            column_index: column if column.dtype.kind in "biufMm" else column.map(_escape_formula, na_action="ignore")
            for column_index, (_, column) in enumerate(frame.reset_index(drop=True).items())
        }
    )
    header = [_escape_formula(str(name)) for name in frame.columns]
    return escaped.to_csv(index=False, header=header, lineterminator="\r\n").encode("utf-8-sig")


def _escape_formula(value: object) -> object:
    is_formula = (
        isinstance(value, str) and FORMULA_PREFIX.match(value.lstrip("'")) and not _NUMBER_PATTERN.fullmatch(value)
    )
    return f"'{value}" if is_formula else value
