"""Whether a numeric column is discrete."""

from polydomain_datasets.own.table import Table

MAX_DISCRETE_VALUES = 12


def is_integer_valued(table: Table, name: str) -> bool:
    """Whether every non-missing value of column ``name`` is a whole number."""
    column = table.frame[name]
    return column.dtype.kind == "i" or (column.dtype.kind == "f" and not (column.dropna() % 1).any())
