"""Read a table of domain attributes, and match its keys with a task's levels. ``notes`` receives each change."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from polydomain.descriptors.attributes import AttributeColumn, AttributeEncoder, AttributeTable
from polydomain.descriptors.encodings import SHARED
from polydomain.descriptors.row_groups import DOMAIN_SPECIFIC
from polydomain.domains import Domain, collect_factor_levels, label, to_level
from polydomain.errors import InputError, format_list
from polydomain.preprocessing.conversion import check_unit, convert_numbers, infer_feature_types
from polydomain.preprocessing.features import read_numbers
from polydomain.preprocessing.name_matching import find_candidates, match_headers, normalise_name

MAX_KEYS = 20_000
_IDENTIFIER_FRACTION = 0.95
"""A text column whose distinct values exceed this fraction of its non-blank cells is an identifier."""


def find_key_columns(headers: Sequence[Hashable], factors: Sequence[Hashable]) -> dict[Any, Any]:
    """Return the header of each of ``factors`` that has one. Raise ``InputError`` if none has."""
    header_by_factor: dict[Hashable, Hashable] = {
        name: header for header, name in match_headers(headers, factors).items()
    }
    header_by_factor |= {header: header for header in headers}
    if not (key_columns := {factor: header_by_factor[factor] for factor in factors if factor in header_by_factor}):
        raise InputError(
            f"The attribute table needs a column named as a factor: {format_list(map(repr, factors))}. "
            f"It has: {format_list(headers)}."
        )
    return key_columns


def parse_attribute_frame(
    frame: pd.DataFrame, factors: Sequence[Hashable], notes: list[str], units: Mapping[str, str] | None = None
) -> AttributeTable:
    """Convert ``frame``, whose columns or index levels that are named like ``factors`` are its key.

    Dates become fractional years. ``units`` holds the unit of each numeric column that has one, if they are known.
    """
    frame = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame] or [])
    if (names := frame.columns.map(str)).has_duplicates:
        raise InputError(f"More than one attribute is named {format_list(map(repr, names[names.duplicated()]))}.")
    if not 0 < len(frame) <= MAX_KEYS:
        raise InputError(f"The attribute table has {len(frame):,} rows, expected 1 to {MAX_KEYS:,}.")
    key_columns = find_key_columns(frame.columns.tolist(), factors)
    keys = tuple(zip(*(map(to_level, frame[header].tolist()) for header in key_columns.values()), strict=True))
    frame = infer_feature_types(frame.drop(columns=list(key_columns.values())), (), notes).convert_dtypes()
    columns = []
    for header, dtype in frame.dtypes.items():
        name = f"{header} (column)" if header in (SHARED, DOMAIN_SPECIFIC) else str(header)
        if dtype.kind in "biufMm":
            numbers = read_numbers(frame, [header])[0]
            numbers = 1970 + numbers / 365.2425 if dtype.kind == "M" else numbers
            columns.append(_build_numeric_column(name, numbers, None if units is None else units.get(header, "")))
        else:
            columns.append(_build_text_column(name, frame[header].tolist()))
    return AttributeTable(tuple(key_columns), keys, tuple(columns))


def _build_numeric_column(name: str, numbers: np.ndarray, unit: str | None) -> AttributeColumn:
    if (np.abs(numbers) > 1e100).any():
        raise InputError(f"Attribute '{name}' contains infinity or a number beyond 1e100.")
    return AttributeColumn(name, tuple(np.where(np.isnan(numbers), np.array(None), numbers).tolist()), unit)


def _build_text_column(name: str, values: Iterable[object]) -> AttributeColumn:
    """Return ``values`` as levels. Those that differ only in case, spaces, zeros or a final period get one spelling."""
    spellings = {"": ""}
    return AttributeColumn(
        name,
        tuple(spellings.setdefault(normalise_name(text).removesuffix("."), text) for text in map(to_level, values)),
    )


def _select_rows(table: AttributeTable, row_indices: Sequence[int]) -> AttributeTable:
    def select_values(values: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(values[index] for index in row_indices)

    columns = tuple(replace(column, values=select_values(column.values)) for column in table.columns)
    return AttributeTable(table.factors, select_values(table.keys), columns)


def _match_keys(table: AttributeTable, known_keys: Sequence[Domain], notes: list[str]) -> AttributeTable:
    """Return ``table`` with its keys spelled as in ``known_keys``, and without repeated or unnamed rows."""
    known_levels = collect_factor_levels(table.factors, known_keys)
    renamings = []
    for factor, levels in collect_factor_levels(table.factors, table.keys).items():
        known = set(known_levels[factor])
        candidates = find_candidates((level for level in levels if level not in known), known)
        renamings.append({level: choices[0] for level, choices in candidates.items() if len(choices) == 1})
        if pairs := [f"{level!r} as {match!r}" for level, match in renamings[-1].items()]:
            notes.append(f"In the attribute table's '{factor}', levels were matched: {format_list(pairs)}.")
    keys = tuple(tuple(map(dict.get, renamings, key, key, strict=True)) for key in table.keys)
    blank_key = ("",) * len(table.factors)
    row_indices = [index for index, key in enumerate(keys) if key != blank_key or key in known_keys]
    if not row_indices:
        raise InputError(f"In the attribute table, {format_list(map(repr, table.factors))} is blank in every row.")
    if blank_count := len(keys) - len(row_indices):
        notes.append(f"Rows of the attribute table with a blank key were left out: {blank_count:,}.")
    first_indices: dict[Domain, int] = {}
    for index in row_indices:
        first_index = first_indices.setdefault(keys[index], index)
        if names := [column.name for column in table.columns if column.values[index] != column.values[first_index]]:
            raise InputError(
                f"The attribute table has more than one row for {label(keys[index])}, "
                f"and they differ in {format_list(map(repr, names))}."
            )
    return _select_rows(replace(table, keys=keys), list(first_indices.values()))


def _is_identifier(column: AttributeColumn) -> bool:
    levels = [value for value in column.values if value]
    return column.is_text and len(set(levels)) > max(2, _IDENTIFIER_FRACTION * len(levels))


def match_attribute_table(
    table: AttributeTable, factors: Sequence[Hashable], domains: Sequence[Domain], notes: list[str]
) -> AttributeTable:
    """Return ``table`` with its keys spelled as in ``domains``, and without identifiers and constant columns.

    Raise ``InputError`` if it describes none of ``domains``.
    """
    key_names = format_list(map(repr, table.factors))
    if not set(table.factors) <= set(factors):
        raise InputError(f"The attribute table is keyed by {key_names}, but the factors are {format_list(factors)}.")
    domain_keys = list(dict.fromkeys(table.project_domains(factors, domains)))
    table = _match_keys(table, domain_keys, notes)
    described_keys = set(table.keys)
    missing = [label(key) for key in domain_keys if key not in described_keys]
    if len(missing) == len(domain_keys):
        raise InputError(
            f"No row of the attribute table matches the data. Its {key_names} holds "
            f"{format_list(map(label, table.keys), 3)}; the data has {format_list(missing, 3)}."
        )
    if missing:
        notes.append(f"The attribute table has no row for {format_list(missing)}; average attributes are used.")
    identifiers = [column.name for column in table.columns if _is_identifier(column)]
    constants = [column.name for column in table.columns if len(set(column.values) - {None}) < 2]
    for names, reason in ((identifiers, "text that differs in nearly every row"), (constants, "the same in every row")):
        if names:
            notes.append(f"Attributes left out: {format_list(map(repr, names))} ({reason}).")
    table = replace(table, columns=tuple(c for c in table.columns if c.name not in (*identifiers, *constants)))
    if not AttributeEncoder.from_domains(table, factors, domains).rows:
        raise InputError(
            f"Beside {key_names}, the attribute table has no column that describes the domains: each is an "
            "identifier, or is the same for all that have rows."
            + (f" It has no row for {format_list(missing)}." if missing else "")
        )
    return table


def extend_attribute_encoder(encoder: AttributeEncoder, table: AttributeTable, notes: list[str]) -> AttributeEncoder:
    """Return ``encoder`` with the rows of ``table`` added or replaced. The training keys keep their attributes."""
    old_table = encoder.table
    if table.factors != old_table.factors:
        raise InputError(
            f"The attribute table is keyed by {format_list(map(repr, table.factors))}, "
            f"but the model's is keyed by {format_list(map(repr, old_table.factors))}."
        )
    renaming = match_headers([column.name for column in table.columns], [column.name for column in old_table.columns])
    new_columns = {renaming.get(column.name, column.name): column for column in table.columns}
    if missing := [repr(column.name) for column in old_table.columns if column.name not in new_columns]:
        raise InputError(f"The attribute table lacks {format_list(missing)}. It has: {format_list(new_columns, 20)}.")
    old_count = len(old_table.keys)
    stacked_columns = [_append_values(column, new_columns[column.name], notes) for column in old_table.columns]
    table = replace(table, columns=tuple(replace(c, values=c.values[old_count:]) for c in stacked_columns))
    table = _match_keys(table, (*encoder.training_keys, *old_table.keys), notes)

    old_rows, new_rows = (
        dict(zip(source.keys, zip(*(column.values for column in source.columns), strict=True), strict=True))
        for source in (old_table, table)
    )
    training_rows = {key: new_rows.pop(key) for key in encoder.training_keys if key in new_rows}
    if changed := [label(key) for key, row in training_rows.items() if row != old_rows.get(key)]:
        notes.append(f"The attributes of {format_list(changed)} differ from those in training, which were kept.")
    rows = old_rows | new_rows
    column_values = zip(*rows.values(), strict=True)
    columns = tuple(replace(c, values=values) for c, values in zip(old_table.columns, column_values, strict=True))
    return replace(encoder, table=AttributeTable(old_table.factors, tuple(rows), columns))


def _append_values(column: AttributeColumn, new_column: AttributeColumn, notes: list[str]) -> AttributeColumn:
    """Return ``column`` followed by the values of ``new_column``, in the type and spellings of ``column``."""
    if column.is_text:
        return _build_text_column(column.name, (*column.values, *new_column.values))
    if new_column.unit is not None and any(new_column.values):
        check_unit(column.name, new_column.unit, column.unit, notes)
    numbers = convert_numbers(pd.Series(new_column.to_array(), name=column.name), notes, column.unit)
    return _build_numeric_column(column.name, np.append(column.to_array(), numbers), column.unit)
