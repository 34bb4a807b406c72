"""How a model's input columns are derived from the raw table that it was trained on."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
import pandas as pd

from polydomain.domains import to_level
from polydomain.errors import InputError, format_rows, require_choice
from polydomain.formatting import format_cell_number
from polydomain.parsing.text_column import MISSING_MARKERS
from polydomain.preprocessing.conversion import Conventions, convert_dates, convert_numbers
from polydomain.utils.deserialisation import Key, from_json

COLUMN_KINDS = ("number", "date", "text", "levels", "bins", "steps")
WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
DATE_PARTS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "weekend": lambda dates: dates.dt.day_of_week // 5,
    "weekday": lambda dates: dates.dt.day_of_week,
    "month": lambda dates: dates.dt.month,
    "hour": lambda dates: dates.dt.hour,
    "year": lambda dates: dates.dt.year,
}
DATE_PART_LEVELS = {"weekend": ["weekday", "weekend"], "weekday": WEEKDAYS}
"""The parts whose levels have names. The others are numbers."""


@dataclass(frozen=True)
class DerivedColumn:
    """One column of the model's input."""

    name: Annotated[str, Key("name")]
    kind: Annotated[str, Key("kind")]
    """"number" and "date" keep the values; "text" keeps the source text; "levels" makes each number or date a level;
    "bins" uses the ``points`` as bin edges; "steps" rounds to the nearest of the ``points``."""
    source: Annotated[str, Key("source")]
    part: Annotated[str | None, Key("part")] = None
    """The key in ``DATE_PARTS`` to extract from a date source, if any."""
    points: Annotated[tuple[float, ...], Key("points")] = ()
    unit: Annotated[str | None, Key("unit")] = None
    """The unit or currency in the training file: "" if it had none, None if it was not recorded."""
    value_range: Annotated[tuple[float, ...], Key("value_range")] = ()
    """For bins and steps, the training minimum and maximum."""
    max_year: Annotated[int | None, Key("max_year")] = None
    """For a source of dates, the last year that a two-digit year means; None if it was not recorded."""

    def __post_init__(self) -> None:
        require_choice("kind of column", self.kind, COLUMN_KINDS)
        require_choice("part of a date", self.part or "month", DATE_PARTS)
        if list(self.points) != sorted(set(self.points)) or (self.kind == "steps" and not self.points):
            raise InputError(f"points of '{self.name}' are missing or not strictly increasing, got {self.points}.")
        if len(self.value_range) not in (0, 2):
            raise InputError(f"value_range of '{self.name}' must have 2 values, got {len(self.value_range)}.")

    @property
    def bin_labels(self) -> list[str]:
        """The levels of a column of kind "bins"."""
        edges = list(map(to_level, self.points))
        inner = [f"{low} to under {high}" for low, high in pairwise(edges)]
        return [f"under {edges[0]}", *inner, f"{edges[-1]} and over"] if edges else ["all"]

    def extract_numbers(self, source: pd.Series, notes: list[str]) -> pd.Series:
        """Return the source column, or its date part, as numbers."""
        if self.part:
            return DATE_PARTS[self.part](_require_dates(source, notes))
        if source.dtype.kind == "M":
            raise InputError(f"'{self.source}' should hold numbers, but holds dates.")
        return convert_numbers(source, notes, self.unit)

    def derive_values(self, source: pd.Series, notes: list[str]) -> pd.Series | pd.Categorical:
        """Return this column for every row of the source column."""
        if self.kind == "date":
            return _require_dates(source, notes)
        if self.kind in ("text", "levels"):
            return self._derive_levels(self.extract_numbers(source, notes) if self.part else source)
        numbers = self.extract_numbers(source, notes)
        if self.kind == "number":
            return numbers
        values = numbers.to_numpy(float)
        points = np.array(self.points)
        is_missing = np.isnan(values)
        if self.value_range:
            minimum, maximum = self.value_range
            if (is_outside := np.abs(values - values.clip(minimum, maximum)) > (maximum - minimum) / 4).any():
                notes.append(format_range_note(numbers, is_outside, minimum, maximum))
        if self.kind == "bins":
            codes = np.where(is_missing, -1, points.searchsorted(values, "right"))
            return pd.Categorical.from_codes(codes, self.bin_labels)
        # A smooth factor has no level for a missing value, which gets the middle step.
        middle_index = len(points) // 2
        nearest = ((points[1:] + points[:-1]) / 2).searchsorted(values)
        if is_missing.any():
            middle_value = format_cell_number(points[middle_index])
            notes.append(f"'{self.name}' is blank in {format_rows(is_missing)}; {middle_value} was used.")
        return pd.Series(points[np.where(is_missing, middle_index, nearest)], source.index)

    def _derive_levels(self, column: pd.Series) -> pd.Categorical:
        if self.part in DATE_PART_LEVELS:
            return pd.Categorical.from_codes(column.fillna(-1).astype(int), DATE_PART_LEVELS[self.part])
        if isinstance(column.dtype, pd.CategoricalDtype):
            return column.array
        codes, values = pd.factorize(column, sort=column.dtype != object)
        names = pd.Index([to_level(value).removesuffix(" 00:00:00") for value in values.tolist()], dtype="str")
        name_codes, levels = pd.factorize(names)
        return pd.Categorical.from_codes(np.append(name_codes, -1)[codes], levels)


def _require_dates(source: pd.Series, notes: list[str]) -> pd.Series:
    is_timestamp = isinstance(source.dtype, np.dtype) and source.dtype.kind == "M"
    return source if is_timestamp else convert_dates(source, notes)


def format_range_note(column: pd.Series, is_outside: np.ndarray, minimum: Any, maximum: Any) -> str:
    """Return the message for the cells of ``column`` that lie outside its training range."""
    format_value = "{:%Y-%m-%d}".format if isinstance(minimum, pd.Timestamp) else format_cell_number
    values = ", ".join(format_value(value) for value in column[is_outside].unique()[:3].tolist())
    return (
        f"'{column.name}' is outside its training range of {format_value(minimum)} to {format_value(maximum)} "
        f"in {format_rows(is_outside)}: {values}. The prediction is an extrapolation."
    )


@dataclass(frozen=True)
class InputSchema:
    """The derived columns of a model, and the conventions of its training file."""

    columns: Annotated[tuple[DerivedColumn, ...], Key("columns")] = ()
    task: Annotated[str | None, Key("task")] = None
    """With several stacked targets, the factor that names them."""
    targets: Annotated[tuple[str, ...], Key("targets")] = ()
    dates: Annotated[str | None, Key("dates")] = None
    decimal: Annotated[str | None, Key("decimal")] = None

    @classmethod
    def from_json(cls, derivation: Any) -> InputSchema:
        """Read the ``derivation`` of a model file. None gives the schema that derives nothing."""
        if derivation is None:
            return cls()
        if not (isinstance(derivation, dict) and isinstance(reading := derivation.get("reading"), dict)):
            raise InputError("The derivation has no reading options.")
        fields = {name: value for name, value in derivation.items() if name != "reading"}
        fields |= {name: reading.get(name) for name in ("dates", "decimal")}
        return from_json(cls, fields, "how the model's columns are derived")

    def select_columns(self, names: Sequence[Hashable]) -> InputSchema:
        """Return the schema of only the input columns ``names``."""
        selected = set(names)
        return replace(self, columns=tuple(column for column in self.columns if column.name in selected))

    def derive_frame(
        self, frame: pd.DataFrame, known_levels: Mapping[Hashable, Sequence[str]], notes: list[str]
    ) -> pd.DataFrame:
        """Add the derived columns to ``frame``. A column that it holds in derived form already is kept."""
        derived: dict[str, pd.Series | pd.Categorical] = {}
        sources: dict[str, pd.Series] = {}
        conventions = Conventions(frame, self.dates, self.decimal)
        for column in self.columns:
            if column.source not in frame or (column.part and column.name in frame):
                continue
            source = frame[column.source]
            if column.kind == "bins" and source.dtype.kind == "O" and source.isin(column.bin_labels).any():
                continue
            if column.kind == "text" or (column.kind == "number" and source.dtype.kind in "iuf"):
                continue
            if column.source not in sources:
                levels = known_levels.get(column.name, ())
                sources[column.source] = self._convert_source(column, source, levels, conventions, notes)
            derived[column.name] = column.derive_values(sources[column.source], notes)
        return frame.assign(**derived) if derived else frame

    @staticmethod
    def _convert_source(
        column: DerivedColumn, source: pd.Series, levels: Sequence[str], conventions: Conventions, notes: list[str]
    ) -> pd.Series:
        """Parse a source column that pandas left as text, with ``conventions`` as the tie-break."""
        if source.dtype.kind == "M":
            return source
        has_dates = pd.Series(levels, dtype="str").str.match(r"\d{4}-\d\d-\d\d").any()
        if column.part or column.kind == "date":
            return convert_dates(source, notes, column.max_year, conventions)
        if column.kind != "levels":
            return convert_numbers(source, notes, column.unit, conventions)
        if source.dtype.kind in "biuf" and not has_dates:
            return source
        # A known level, such as "4+" among numbers, is kept; so is a word, which is then reported as unseen.
        values = source.astype(object).mask(source.isin(MISSING_MARKERS))
        pattern = r"\W*\d|.*\d\d" if has_dates else r"\W*\d"
        is_parsed = (~values.isin(levels) & values.astype("str").str.match(pattern)).to_numpy(bool)
        if is_parsed.any():
            selected = source[is_parsed]
            values[is_parsed] = (
                (
                    convert_dates(selected, notes, column.max_year, conventions)
                    if has_dates
                    else convert_numbers(selected, notes, column.unit, conventions)
                )
                .astype(object)
                .to_numpy()
            )
        return values
