"""The roles of a table's columns, and their validation."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any

from polydomain.errors import InputError, format_list, require_choice
from polydomain.preprocessing.input_schema import DATE_PARTS
from polydomain.utils.deserialisation import Key, from_json, serialise_value
from polydomain_datasets.own.table import Table

_TUPLE_FIELDS = ("targets", "factors", "ignored", "categories", "date_features", "binned", "smooth")


@dataclass(frozen=True)
class Roles:
    """Column names by role. A column that is not a target, factor, group, time or ignored is a feature."""

    targets: Annotated[tuple[str, ...], Key("targets")]
    """Several targets are stacked as tasks, with an added factor that names them."""
    classify: Annotated[bool, Key("classify")] = False
    factors: Annotated[tuple[str, ...], Key("factors")] = ()
    """Columns, or parts of dates as ``find_date_parts`` names them."""
    ignored: Annotated[tuple[str, ...], Key("ignored")] = ()
    group: Annotated[str | None, Key("group")] = None
    time: Annotated[str | None, Key("time")] = None
    split: Annotated[str, Key("split")] = "rows"
    """The default split: "rows", "groups", "time" or "days"."""
    categories: Annotated[tuple[str, ...], Key("categories")] = ()
    """Numeric features that are category codes, and are one-hot encoded."""
    date_features: Annotated[tuple[str, ...], Key("date_features")] = ()
    """The parts of dates that are features."""
    binned: Annotated[tuple[str, ...], Key("binned")] = ()
    """Numeric factors that are discretised into ``bins`` quantile bins."""
    smooth: Annotated[tuple[str, ...], Key("smooth")] = ()
    """Numeric factors for which nearby values get similar models. In any other factor, each value is a level."""
    bins: Annotated[int, Key("bins")] = 4

    def __post_init__(self) -> None:
        for name in _TUPLE_FIELDS:
            names = getattr(self, name)
            object.__setattr__(self, name, (names,) if isinstance(names, str) else tuple(dict.fromkeys(names)))
        if not self.targets:
            raise InputError("Choose a target: the column to predict.")
        other_roles = dict.fromkeys(name for name in (*self.factors, self.group, self.time) if name)
        for name, count in Counter([*self.targets, *self.ignored, *other_roles]).items():
            if count > 1:
                raise InputError(f"'{name}' has two roles. A target or an ignored column can have no other.")
        require_choice("split", self.split, ("rows", "groups", "time", "days"))
        if not 2 <= self.bins <= 50:
            raise InputError(f"bins must be from 2 to 50, got {self.bins}.")
        if conflicts := [name for name in self.binned if name in self.smooth]:
            raise InputError(f"'{conflicts[0]}' cannot be both binned and smooth.")

    def list_features(self, table: Table) -> tuple[str, ...]:
        """Return the columns and date parts that are features, excluding pixels."""
        assigned = {*self.targets, *self.factors, *self.ignored, self.group, self.time}
        return tuple(name for name in (*table.columns, *self.date_features) if name not in assigned)

    def check_table(self, table: Table) -> None:
        """Raise ``InputError`` if a column is absent from ``table`` or has the wrong type for its role."""
        parts = find_date_parts(table, include_constant=True)
        source_columns = [*self.targets, *self.ignored, *filter(None, (self.group, self.time))]
        missing = [name for name in source_columns if name not in table.columns]
        missing += [name for name in (*self.factors, *self.date_features) if name not in {*table.columns, *parts}]
        if missing:
            available = format_list([*table.columns, *find_date_parts(table)], max_items=30)
            raise InputError(f"No column is named {format_list(map(repr, missing))}. There are: {available}.")
        for name in self.targets:
            if table.get_kind(name) == "date":
                raise InputError(f"'{name}' holds dates, which cannot be predicted.")
            if table.get_kind(name) == "text" and not self.classify:
                raise InputError(f"'{name}' holds text, so it can be predicted as classes but not as numbers.")
        for name in {*self.binned, *self.smooth} & set(self.factors):
            if not is_numeric(table, name):
                raise InputError(f"'{name}' does not hold numbers, so it cannot be binned or smooth.")
        if self.time and table.get_kind(self.time) == "text":
            raise InputError(f"'{self.time}' holds neither dates nor numbers, so it cannot order the rows in time.")

    def to_json(self) -> dict[str, Any]:
        """Return the roles as JSON-compatible values."""
        return serialise_value(self)

    @classmethod
    def from_json(cls, data: object) -> Roles:
        """Validate and deserialise the output of ``to_json``."""
        return from_json(cls, data, "the roles")


def find_date_parts(table: Table, include_constant: bool = False) -> dict[str, tuple[str, str]]:
    """Map the name of each date part in ``table``, such as "day (month)", to its source column and part.

    Constant parts are omitted unless ``include_constant`` is true.
    """
    parts: dict[str, tuple[str, str]] = {}
    for column in table.columns:
        if table.get_kind(column) == "date":
            varying = DATE_PARTS if include_constant else table.find_varying_parts(column)
            parts |= {f"{column} ({part})": (column, part) for part in varying}
    return {name: source for name, source in parts.items() if name not in table.frame}


def is_numeric(table: Table, name: str) -> bool:
    """Whether the column or date part ``name`` is numeric, and so can be a binned or smooth factor."""
    if name in table.frame:
        return table.get_kind(name) == "number"
    return find_date_parts(table, include_constant=True)[name][1] in ("month", "hour", "year")
