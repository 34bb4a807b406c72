"""Flag columns that are unsuitable as features: row numbers, IDs, free text and target leakage."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from polydomain.errors import format_list
from polydomain_datasets.own.column_names import matches_name_keywords
from polydomain_datasets.own.roles.schema import Roles
from polydomain_datasets.own.roles.target_leakage import find_target_leakage
from polydomain_datasets.own.table import Table

MAX_FEATURE_LEVELS = 200
"""A text column with more distinct values is not suggested as a feature."""
_MIN_IDENTIFIER_ROWS = 8

_ColumnWarning = tuple[str, tuple[str, ...], str]
"""The ``kind``, ``columns`` and ``sentence`` of a ``Flag``."""
_WARNING_CACHE: WeakKeyDictionary[Table, dict[object, list[_ColumnWarning]]] = WeakKeyDictionary()
"""Warnings by table and ``(targets, classify)``. Other roles change often, but do not affect the warnings."""


@dataclass(frozen=True)
class Flag:
    """A warning about one or more columns."""

    columns: tuple[str, ...]
    sentence: str
    kind: str
    """One of "identifier", "giveaway" (target leakage) or "many values"."""
    is_used: bool
    """Whether one of the columns is a feature or a factor."""


def flags(table: Table, roles: Roles) -> list[Flag]:
    """Return the warnings for ``table``, including those about columns that ``roles`` ignores.

    High cardinality is not flagged in a group, time or factor column, unless a factor is an identifier.
    """
    roles.check_table(table)
    used = {*roles.list_features(table), *roles.factors}
    non_features = {roles.group, roles.time, *roles.factors}
    return [
        Flag(columns, sentence, kind, bool(used.intersection(columns)))
        for kind, columns, sentence in find_column_warnings(table, roles.targets, roles.classify)
        if kind == "giveaway"
        or columns[0] not in non_features
        or (kind == "identifier" and columns[0] in roles.factors)
    ]


def find_column_warnings(table: Table, targets: Sequence[str], classify: bool) -> list[_ColumnWarning]:
    """Return the identifier, cardinality and leakage warnings for the non-target columns. The result is cached."""
    cache = _WARNING_CACHE.setdefault(table, {})
    if (key := (tuple(targets), classify)) not in cache:
        non_targets = [name for name in table.columns if name not in targets]
        warnings = [warning for name in non_targets if (warning := _find_cardinality_warning(table, name))]
        identifiers = {columns[0] for kind, columns, _ in warnings if kind == "identifier"}
        candidates = [name for name in non_targets if name not in identifiers]
        for target in targets:
            warnings += _find_leakage_warnings(table, target, classify, candidates, ())
        # A sum of several targets determines none of them alone, but is still leakage.
        flagged = {name for _, columns, _ in warnings for name in columns}
        unflagged = [name for name in candidates if name not in flagged]
        if len(targets) > 1:
            warnings += _find_leakage_warnings(table, targets[0], classify, unflagged, targets[1:])
        cache[key] = warnings
    return cache[key]


def _find_leakage_warnings(
    table: Table, target: str, classify: bool, candidates: Sequence[str], other_targets: Sequence[str]
) -> list[_ColumnWarning]:
    warnings = []
    for columns, explanation in find_target_leakage(table, target, classify, [*candidates, *other_targets]):
        if columns := tuple(name for name in columns if name not in other_targets):
            pronoun = "it" if len(columns) == 1 else "them"
            subject = format_list(map(repr, columns)) if other_targets else pronoun
            warnings.append(
                ("giveaway", columns, f"{explanation} A model given {subject} would only read off the answer.")
            )
    return warnings


def is_identifier(table: Table, name: str) -> bool:
    """Whether column ``name`` is a row identifier: over 95% distinct, and text or ID-like integers."""
    column = table.frame[name]
    kind = table.get_kind(name)
    present_count = int(column.count())
    if kind == "date" or present_count < _MIN_IDENTIFIER_ROWS:
        return False
    if kind == "text":
        return table.count_distinct(name) > 0.95 * present_count
    values = column.dropna().to_numpy()
    if (values[:1000] % 1).any() or table.count_distinct(name) <= 0.95 * present_count:
        return False
    steps = np.diff(values)
    is_sequential = len(values) >= 20 and ((steps > 0).all() or (steps < 0).all()) and np.median(np.abs(steps)) <= 2
    return (
        matches_name_keywords(name, "identifier")
        or bool(is_sequential)
        or np.ptp(values) < 1.1 * table.count_distinct(name)
    )


def _find_cardinality_warning(table: Table, name: str) -> _ColumnWarning | None:
    if is_identifier(table, name):
        explanation = "has another value in nearly every row, like an ID. It says nothing about new rows."
        return "identifier", (name,), f"'{name}' {explanation}"
    if table.get_kind(name) == "text" or (
        table.get_kind(name) == "number" and matches_name_keywords(name, "identifier")
    ):
        count = table.count_distinct(name)
        if count > min(MAX_FEATURE_LEVELS, max(20, len(table.frame) / 3)):
            explanation = "As a feature it needs a weight for each; it may serve better as a factor or a group."
            return "many values", (name,), f"'{name}' has {count:,} different values. {explanation}"
    return None
