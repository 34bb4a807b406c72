"""The serialisable mapping from a table's columns to a model's inputs, shared by training rows and new rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import pandas as pd

from polydomain.errors import InputError, format_list
from polydomain.parsing.dates import POSIX_MAX_YEAR
from polydomain.preprocessing.conversion import check_unit
from polydomain.preprocessing.input_schema import DerivedColumn
from polydomain.preprocessing.name_matching import match_headers
from polydomain.utils.deserialisation import Key, from_json, serialise_value
from polydomain_datasets.own.read_options import Reading
from polydomain_datasets.own.table import Table
from polydomain_datasets.pixels import build_pixel_table, extract_images, resize_images
from polydomain_datasets.stacking import stack_rows

_MAX_EXACT_STEPS = 24
"""A smooth factor with more distinct values is rounded to 12 quantiles."""


@dataclass(frozen=True)
class DerivedTableColumn(DerivedColumn):
    """One column of the model's input, taken from a ``Table``."""

    def discretise_values(self, table: Table, kind: str, bin_count: int) -> DerivedTableColumn:
        """Return a copy of ``kind`` "bins" or "steps", with ``points`` at quantiles of the values in ``table``."""
        values = self.extract_numbers(table.frame[self.source], []).dropna().to_numpy(float)
        if not len(values):
            raise InputError(f"'{self.name}' is blank in every row, so it cannot be a factor.")
        distinct = np.unique(values)
        if kind == "steps" and len(distinct) <= _MAX_EXACT_STEPS:
            points = distinct
        elif kind == "steps":
            points = _round_points(np.quantile(values, (np.arange(12) + 0.5) / 12, method="nearest"))
        else:
            points = _round_points(np.quantile(values, np.arange(1, bin_count) / bin_count, method="higher"))
            points = points[(points > distinct[0]) & (points <= distinct[-1])]
            points = points if len(points) else distinct[1:2]
        return replace(self, kind=kind, points=tuple(points.tolist()), value_range=tuple(distinct[[0, -1]].tolist()))

    def derive_from_table(self, table: Table) -> pd.Series | pd.Categorical:
        """Return this column for every row of ``table``, discarding any notes."""
        return self.derive_values(self.read_source(table, self.source, []), [])

    def read_source(self, table: Table, header: str, notes: list[str]) -> pd.Series:
        """Return the column ``header``, with its source text or unparsed values restored if they are levels."""
        column = table.frame[header]
        if self.kind == "text":
            return pd.Series(table.raw_text.get(header, self.derive_values(column, notes)), column.index, name=header)
        if table.get_kind(header) == "number" and column.notna().any():
            check_unit(header, table.units.get(header, ""), self.unit, notes)
        if self.kind != "levels" or self.part or (unparsed := table.unparsed_values.get(header)) is None:
            return column
        levels = pd.Series(self.derive_values(column, notes), column.index, name=header)
        levels = levels.cat.add_categories(sorted(unparsed.unique()))
        levels[unparsed.index] = unparsed.to_numpy()
        return levels


def _round_points(points: np.ndarray) -> np.ndarray:
    """Round ``points`` to two significant digits of their smallest spacing, for readable labels."""
    spacings = np.diff(points := np.unique(points))
    resolution = spacings.min() if len(spacings) else abs(points[0]) / 100 or 1
    return np.unique([round(point, 1 - int(np.floor(np.log10(resolution)))) + 0.0 for point in points.tolist()])


@dataclass(frozen=True)
class Derivation:
    """How each factor and feature of a model is derived from a table. It does not depend on the target's values."""

    columns: Annotated[tuple[DerivedTableColumn, ...], Key("columns")]
    reading: Annotated[Reading, Key("reading")] = Reading()  # noqa: RUF009  (it is frozen)
    """The training file's date order, decimal separator and image options; the fallback for a new file."""
    task: Annotated[str | None, Key("task")] = None
    """With several targets, the factor that names them."""
    targets: Annotated[tuple[str, ...], Key("targets")] = ()

    def apply(self, table: Table, columns: Collection[str] | None = None) -> pd.DataFrame:
        """Return the model's input ``columns`` (default: all) for every row, indexed like ``table.frame``.

        With several targets, the rows are repeated in one block per target.
        """
        frame = self.derive_unstacked(table, columns)
        if not self.task:
            return frame
        stacked = stack_rows(self.task, dict.fromkeys(self.targets, frame))
        return stacked.set_axis(np.tile(frame.index, len(self.targets)))

    def derive_unstacked(self, table: Table, columns: Collection[str] | None = None) -> pd.DataFrame:
        """Return the result of ``apply`` with each row once, and without the ``task`` factor."""
        selected = [column for column in self.columns if columns is None or column.name in columns]
        if missing := dict.fromkeys(column.source for column in selected if column.source not in table.frame):
            raise InputError(
                f"{table.name} lacks {format_list(map(repr, missing))}, which the model needs. "
                f"It has: {format_list(table.columns, max_items=20)}."
            )
        frame = pd.DataFrame({column.name: column.derive_from_table(table) for column in selected}, table.frame.index)
        return self._add_pixels(table, frame)

    @property
    def max_years(self) -> dict[str, int]:
        """For each source column, the last year that a two-digit year means in a new file."""
        return {column.source: column.max_year or POSIX_MAX_YEAR for column in self.columns}

    def read_sources(self, table: Table, columns: Collection[str], notes: list[str]) -> pd.DataFrame:
        """Return the raw table from which a loaded model derives its input ``columns``."""
        selected = [column for column in self.columns if column.name in columns]
        renaming = match_headers(table.columns, [column.source for column in selected])
        headers = {name: name for name in table.columns} | {source: header for header, source in renaming.items()}
        sources = {
            header: column.read_source(table, header, notes)
            for column in selected
            if (header := headers.get(column.source))
        }
        # A column named like the task factor would select one target per row.
        frame = pd.DataFrame(
            {name: table.frame[name] for name in table.columns if name != self.task} | sources, table.frame.index
        )
        return self._add_pixels(table, frame)

    def _add_pixels(self, table: Table, frame: pd.DataFrame) -> pd.DataFrame:
        if not self.reading.shape:
            return frame
        if not table.image:
            raise InputError(f"The model was fitted to images, but {table.name} holds none.")
        images = extract_images(table.frame, table.image)
        height, width = self.reading.shape
        if table.image != (height, width):
            images = resize_images(images, (height, width))
        return build_pixel_table(images).join(frame)

    def to_json(self) -> dict[str, Any]:
        """Return the derivation as JSON-compatible values."""
        return serialise_value(self) | {"reading": self.reading.to_json()}

    @classmethod
    def from_json(cls, data: object) -> Derivation:
        """Validate and deserialise the output of ``to_json``."""
        return from_json(cls, data, "how the model's columns are derived")
