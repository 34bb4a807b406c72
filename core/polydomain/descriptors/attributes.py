"""Attributes of the domains, such as a store's floor area, and their encoding as rows of Z."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from polydomain.domains import Domain, collect_factor_levels, find_indices, label
from polydomain.errors import InputError, format_list
from polydomain.utils.deserialisation import Key, from_json
from polydomain.utils.locking import locked_cached_property

MAX_ATTRIBUTE_ROWS = 500
"""The maximum number of rows that attributes add to Z: one per numeric attribute and per level of a text one."""


@dataclass(frozen=True)
class AttributeColumn:
    """One attribute, with a value per key: all strings, where "" is missing, or all floats, where None is missing."""

    name: Annotated[str, Key("name")]
    values: Annotated[tuple[str, ...] | tuple[float | None, ...], Key("values")]
    unit: Annotated[str | None, Key("unit")] = None
    """The unit of a numeric attribute in its file: "" if it had none, None if it is unknown."""

    @property
    def is_text(self) -> bool:
        """Whether the values are levels."""
        return isinstance(self.values[0], str)

    def to_array(self) -> np.ndarray:
        """Return the values, shape (K,): strings as objects, or floats with NaN for a missing one."""
        return np.array(self.values, dtype=object if self.is_text else float)


@dataclass(frozen=True)
class AttributeTable:
    """An immutable table with a row for each of K ``keys``, which are combinations of the levels of ``factors``."""

    factors: Annotated[tuple[str | int, ...], Key("factors")]
    keys: Annotated[tuple[Domain, ...], Key("keys")]
    columns: Annotated[tuple[AttributeColumn, ...], Key("columns")]

    def __post_init__(self) -> None:
        if not self.factors or {len(key) for key in self.keys} != {len(self.factors)}:
            raise InputError(f"Attributes need at least one key, with a level for each of {self.factors}.")
        for column in self.columns:
            if len(column.values) != len(self.keys):
                raise InputError(
                    f"Attribute '{column.name}' has {len(column.values)} values for {len(self.keys)} keys."
                )

    @classmethod
    def from_json(cls, data: object) -> AttributeTable:
        """Validate and deserialise a table in the form that model files and scenario files hold."""
        return from_json(cls, data, "the attributes")

    def project_domains(self, factors: Sequence[Hashable], domains: Sequence[Domain]) -> list[Domain]:
        """Return the key of each of ``domains``, whose levels are in the order of ``factors``."""
        factor_indices = [factors.index(factor) for factor in self.factors]
        return [tuple(domain[index] for index in factor_indices) for domain in domains]

    def extend_levels(self, levels: Mapping[Hashable, list[str]]) -> dict[Hashable, list[str]]:
        """Return ``levels``, with each factor's list followed by the levels that only this table has."""
        key_levels = collect_factor_levels(self.factors, self.keys)
        return {name: list(dict.fromkeys([*known, *key_levels.get(name, ())])) for name, known in levels.items()}


@dataclass(frozen=True)
class AttributeEncoder:
    """Encodes ``table`` as A rows of Z. Each attribute has mean 0 and total variance 1 over ``training_keys``.

    A missing number, a level that no training key has, and a key that ``table`` lacks are encoded as 0, the mean.
    An attribute that is constant over ``training_keys`` gets no row.
    """

    table: AttributeTable
    factors: tuple[Hashable, ...]
    """All factors of the task, of which ``table.factors`` is a subset."""
    training_keys: tuple[Domain, ...]

    @classmethod
    def from_domains(
        cls, table: AttributeTable, factors: Sequence[Hashable], domains: Sequence[Domain]
    ) -> AttributeEncoder:
        """Return the encoder whose statistics come from the training ``domains``."""
        return cls(table, tuple(factors), tuple(dict.fromkeys(table.project_domains(factors, domains))))

    @locked_cached_property
    def _training_mask(self) -> np.ndarray:
        return find_indices(self.training_keys, self.table.keys) >= 0

    @locked_cached_property
    def blocks(self) -> dict[str, dict[str, np.ndarray]]:
        """For each attribute that has rows, their (K,) values by row name."""
        blocks = {
            column.name: block
            for column in self.table.columns
            if (block := (_encode_levels if column.is_text else _encode_numbers)(column, self._training_mask))
        }
        if (row_count := sum(map(len, blocks.values()))) > MAX_ATTRIBUTE_ROWS:
            widest = max(blocks, key=lambda name: len(blocks[name]))
            raise InputError(
                f"The attributes would give Z {row_count:,} rows; the limit is {MAX_ATTRIBUTE_ROWS}. "
                f"'{widest}' gives the most, {len(blocks[widest]):,}."
            )
        return blocks

    @property
    def rows(self) -> list[str]:
        """The names of the A rows."""
        return [name for block in self.blocks.values() for name in block]

    @locked_cached_property
    def _values(self) -> np.ndarray:
        """Shape (A, K + 1). The last column is zero, and index -1 of an unknown key selects it."""
        rows = [row for block in self.blocks.values() for row in block.values()]
        return np.pad(np.reshape(rows, (len(rows), len(self.table.keys))), ((0, 0), (0, 1)))

    def __call__(self, domains: Sequence[Domain]) -> np.ndarray:
        """Return the encoded attributes of ``domains``, shape (A, len(domains))."""
        return self._values[:, self._find_key_indices(domains)]

    def generate_unit_steps(self) -> Iterator[tuple[str, str, dict[str, float]]]:
        """Yield an attribute, a level, and the change of its rows from the average key to that level.

        For a number, the level is "" and the change is that of one unit.
        """
        for column in self._active_columns:
            block, values = self.blocks[column.name], column.to_array()
            if not column.is_text:
                yield column.name, "", {column.name: 1 / np.nanstd(values[self._training_mask])}
                continue
            for level in np.unique(values[self._training_mask]):
                key_index = (values == level).argmax()
                yield column.name, label((level,)), {name: row[key_index] for name, row in block.items()}

    def encode_ordinal(self, domains: Sequence[Domain]) -> np.ndarray:
        """Return one column per attribute, for trees: its standardised number, or its level's code (NaN if unseen)."""
        ends = np.cumsum([len(block) for block in self.blocks.values()], dtype=int)
        columns = [
            values[0] if len(values) == 1 else np.where(values.any(axis=0), values.argmax(axis=0), np.nan)
            for values in np.split(self(domains), ends)[:-1]
        ]
        return np.reshape(columns, (len(ends), len(domains))).T

    @property
    def is_key_factor(self) -> np.ndarray:
        """The mask of the ``factors`` that the table is keyed by."""
        return np.array([factor in self.table.factors for factor in self.factors])

    def _find_key_indices(self, domains: Sequence[Domain]) -> np.ndarray:
        return find_indices(self.table.keys, self.table.project_domains(self.factors, domains))

    @property
    def _active_columns(self) -> list[AttributeColumn]:
        return [column for column in self.table.columns if column.name in self.blocks]

    def find_described_domains(self, domains: Sequence[Domain]) -> np.ndarray:
        """Return the mask of the ``domains`` that have a value for at least one encoded attribute."""
        has_value = np.zeros(len(self.table.keys) + 1, dtype=bool)
        for column in self._active_columns:
            has_value[:-1] |= column.to_array() != "" if column.is_text else ~np.isnan(column.to_array())
        return has_value[self._find_key_indices(domains)]

    def list_warnings(self, domains: Sequence[Domain], max_count: int = 10) -> list[str]:
        """Describe the attributes of new ``domains`` that are missing, unseen, or far outside the training range."""
        is_queried = np.isin(np.arange(len(self.table.keys)), self._find_key_indices(domains))
        if not (is_new := is_queried & ~self._training_mask).any():
            return []
        labels = np.array([label(key) for key in self.table.keys], dtype=object)[is_new]
        messages = []
        for column in self._active_columns:
            values = column.to_array()
            check_values = _check_levels if column.is_text else _check_numbers
            messages += check_values(column.name, values[self._training_mask], values[is_new], labels)
        if len(messages) > max_count:
            messages[max_count:] = [f"There are {len(messages) - max_count:,} more such warnings about attributes."]
        return messages


def _encode_numbers(column: AttributeColumn, training_mask: np.ndarray) -> dict[str, np.ndarray]:
    values = column.to_array()
    training_values = values[training_mask & ~np.isnan(values)]
    if not len(training_values) or training_values.std() <= 1e-13 * abs(training_values.mean()):
        return {}
    return {column.name: np.nan_to_num((values - training_values.mean()) / training_values.std())}


def _encode_levels(column: AttributeColumn, training_mask: np.ndarray) -> dict[str, np.ndarray]:
    """Return centred indicators with one common scale, so that a rare level's indicator is not amplified."""
    values = column.to_array()
    levels, counts = np.unique(values[training_mask], return_counts=True)
    if len(levels) < 2:
        return {}
    frequencies = counts / counts.sum()
    indicators = levels[:, None] == values
    centred = (indicators - frequencies[:, None] * indicators.any(axis=0)) / np.sqrt(1 - frequencies @ frequencies)
    return {f"{column.name}: {label((level,))}": row for level, row in zip(levels, centred, strict=True)}


def _check_numbers(name: str, training_values: np.ndarray, values: np.ndarray, labels: np.ndarray) -> list[str]:
    """Report missing values, and values more than a standard deviation outside the training range."""
    messages = []
    if (is_missing := np.isnan(values)).any():
        messages.append(f"'{name}' is blank for {format_list(labels[is_missing])}; the training mean was used.")
    low, high = np.nanmin(training_values), np.nanmax(training_values)
    if (is_outside := np.abs(values - values.clip(low, high)) > np.nanstd(training_values)).any():
        examples = format_list(map("{} ({:.7g})".format, labels[is_outside], values[is_outside], strict=True))
        messages.append(
            f"'{name}' is outside its training range of {low:.7g} to {high:.7g} for {examples}. "
            "The prediction is an extrapolation."
        )
    return messages


def _check_levels(name: str, training_values: np.ndarray, values: np.ndarray, labels: np.ndarray) -> list[str]:
    if not (is_unseen := find_indices(training_values.tolist(), values.tolist()) < 0).any():
        return []
    examples = format_list(
        map("{} ({})".format, labels[is_unseen], [value or "blank" for value in values[is_unseen]], strict=True)
    )
    return [f"'{name}' has a level not seen in training for {examples}; the average level was used."]
