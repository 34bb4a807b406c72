"""A parsed table with its metadata."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from polydomain.preprocessing.input_schema import DATE_PARTS
from polydomain_datasets.own.read_options import Reading
from polydomain_datasets.pixels import Shape, get_pixel_columns


@dataclass(frozen=True, eq=False)
class Table:
    """A user's table. Each column of ``frame`` holds numbers, dates or categorical text."""

    name: str
    frame: pd.DataFrame = field(repr=False)
    notes: tuple[str, ...] = ()
    """Messages about the decisions made while reading the file."""
    similar_level_notes: frozenset[str] = field(default=frozenset(), kw_only=True, repr=False)
    """The ``notes`` on levels that differ only in case, Unicode form or a trailing period."""
    dropped: dict[str, int] = field(default_factory=dict)
    """The number of non-data rows in the file, by reason."""
    sheet: str | None = None
    reading: Reading = Reading()  # noqa: RUF009  (it is frozen)
    """The given options, with the decimal separator and date order inferred from the file."""
    image: Shape | None = None
    """The image height and width, if the table has pixel columns."""
    raw_text: dict[str, pd.Categorical] = field(default_factory=dict, repr=False)
    """The source text of numeric and date columns, except those with too many distinct values to be levels."""
    unparsed_values: dict[str, pd.Series] = field(default_factory=dict, repr=False)
    """For numeric and date columns, the text that failed to parse and became missing, indexed by row."""
    units: dict[str, str] = field(default_factory=dict)
    """The unit or currency of each numeric column that has one, from its cells or else from the row of units."""
    _build_with_totals: Callable[[], Table] | None = field(default=None, repr=False)
    _distinct_counts: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _varying_parts: dict[str, list[str]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the column names and parsed values, independent of the file's format."""
        digest = hashlib.sha256()
        for name, column in self.frame.items():
            strings: list[object] = list(self.unparsed_values[name].items()) if name in self.unparsed_values else []
            if self.get_kind(name) == "text":
                codes, levels = pd.factorize(column.cat.codes.to_numpy())
                values = codes.astype("<i4")
                categories = [*column.cat.categories.tolist(), ""]  # code -1, a missing value, selects ""
                strings = [categories[level] for level in levels.tolist()]
            elif self.get_kind(name) == "date":
                values = column.to_numpy("datetime64[us]").astype("<i8")
            else:
                values = np.nan_to_num(column.to_numpy("<f8"), nan=np.inf)
            digest.update(json.dumps([name, self.get_kind(name), len(values), strings]).encode())
            digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()

    def include_totals(self) -> Table:
        """Return the table with its dropped totals row restored. Only tables of up to 2,000 rows retain that row."""
        return self._build_with_totals() if self._build_with_totals else self

    def get_kind(self, name: str) -> str:
        """Return the type of column ``name``: "number", "date" or "text"."""
        return self._kinds[name]

    @cached_property
    def _kinds(self) -> dict[str, str]:
        kinds = {"M": "date", "O": "text"}
        return {name: kinds.get(dtype.kind, "number") for name, dtype in self.frame.dtypes.items()}

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that can be given a role: all but pixels, which are always features."""
        return tuple(self.frame.columns.drop(get_pixel_columns(self.image) if self.image else []))

    def count_distinct(self, name: str) -> int:
        """Return the number of distinct non-missing values in column ``name``."""
        if name not in self._distinct_counts:
            self._distinct_counts[name] = int(self.frame[name].nunique())
        return self._distinct_counts[name]

    def find_varying_parts(self, name: str) -> list[str]:
        """Return the keys of ``DATE_PARTS`` that are not constant in the date column ``name``."""
        if name not in self._varying_parts:
            hours = pd.Series(self.frame[name].dt.floor("h").unique())
            self._varying_parts[name] = [
                part for part, extract_part in DATE_PARTS.items() if extract_part(hours).nunique() > 1
            ]
        return self._varying_parts[name]
