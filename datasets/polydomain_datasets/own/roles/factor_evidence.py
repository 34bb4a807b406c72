"""Test which columns of a user's table are factors, on a sample of its training rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from polydomain.domains import MAX_DOMAINS
from polydomain.preprocessing.duplicates import find_duplicate_groups
from polydomain.preprocessing.input_schema import DerivedColumn
from polydomain.preprocessing.splits import sample_train_mask, split_by_time
from polydomain.tasks import Task
from polydomain.tuning.factor_search import FactorEvidence, search_factors
from polydomain_datasets.own.column_names import matches_name_keywords
from polydomain_datasets.own.roles.column_checks import find_column_warnings
from polydomain_datasets.own.roles.column_types import MAX_DISCRETE_VALUES, is_integer_valued
from polydomain_datasets.own.roles.default_split import choose_train_fraction, is_observation_time
from polydomain_datasets.own.roles.schema import Roles, find_date_parts
from polydomain_datasets.own.table import Table

MAX_GRID_DOMAINS = 60
"""A second factor is suggested only while the grid of domains stays readable."""
MIN_ROWS_PER_DOMAIN = 5
_MIN_ROWS = 20
_MAX_ROWS = 3000
_MAX_CANDIDATES = 30
_MAX_COLUMNS = 200
_TIME_BLOCK_COUNT = 30
_CANDIDATE_DATE_PARTS = ("weekend", "weekday", "month")
_LEVEL_KEYWORDS = ("identifier", "individual", "location", "condition", "code")


@dataclass(frozen=True)
class FactorRanking:
    """The result of ``rank_factors``."""

    entries: tuple[FactorEvidence, ...] = ()
    factors: tuple[str, ...] = ()
    """The first claimed columns, as many as make a readable grid, in the table's order."""
    row_count: int = 0
    """The number of training rows that were used."""
    dependence: str = ""
    """The column along which rows were allowed to be dependent, if any."""


_CACHE: WeakKeyDictionary[Table, dict[object, FactorRanking]] = WeakKeyDictionary()


def rank_factors(table: Table, roles: Roles, excluded: Collection[str] = ()) -> FactorRanking:
    """Rank the columns that ``roles`` uses as features or factors by the evidence that their levels differ.

    ``excluded`` columns are not used. If none is claimed, ``roles.group`` is tested too. The result is cached.
    """
    unused = {*roles.targets, roles.time, roles.group, *roles.ignored} - {*roles.factors}
    warnings = find_column_warnings(table, roles.targets, roles.classify)
    # Text with too many values for a feature is ignored by default, but can be a factor.
    unused -= {columns[0] for kind, columns, _ in warnings if kind == "many values"} - {roles.group}
    unused.update(excluded)
    names = tuple(name for name in table.columns if name not in unused and table.get_kind(name) != "date")
    cache = _CACHE.setdefault(table, {})
    if (key := (names, roles.targets, roles.classify, roles.group, roles.time, roles.split)) not in cache:
        cache[key] = _rank_columns(table, roles, names[:_MAX_COLUMNS])
    return cache[key]


def _rank_columns(table: Table, roles: Roles, names: tuple[str, ...]) -> FactorRanking:
    rows = _sample_training_rows(table, roles)
    if len(rows) < _MIN_ROWS or table.image:
        return FactorRanking()
    sample = replace(table, frame=table.frame.iloc[rows])
    candidates, features = _select_columns(table, sample, roles, names)
    targets = sample.frame[list(roles.targets)]
    preferred = [name for name in candidates if matches_name_keywords(name, "location", "condition")]
    clusters, trend, dependence = _find_dependence(table, sample, roles, names)
    entries = search_factors(
        candidates, features, targets, classify=roles.classify, clusters=clusters, trend=trend, preferred=preferred
    )
    if roles.group and _has_repeated_levels(table, roles.group) and not any(entry.is_claimed for entry in entries):
        group_entries = search_factors(sample.frame[[roles.group]], features, targets, classify=roles.classify)
        entries = [*group_entries, *(entry for entry in entries if entry.columns != (roles.group,))]
    factors = _select_factors(table, roles, entries)
    order = [*table.columns, *find_date_parts(table)]
    return FactorRanking(tuple(entries), tuple(sorted(factors, key=order.index)), len(rows), dependence)


def _sample_training_rows(table: Table, roles: Roles) -> np.ndarray:
    """Return the sorted indices of at most ``_MAX_ROWS`` training rows of the default split with seed 0."""
    frame = table.frame
    rows = np.flatnonzero(frame[[*roles.targets, *filter(None, [roles.time])]].notna().all(axis=1))
    if len(rows) < _MIN_ROWS:
        return rows
    train_fraction = choose_train_fraction(len(rows))
    if roles.time and roles.split == "time":
        train_mask = split_by_time(frame[roles.time].to_numpy()[rows], train_fraction, 0)[0]
    else:
        groups = None
        if roles.group and roles.split == "groups":
            groups = pd.factorize(frame[roles.group], use_na_sentinel=False)[0][rows]
        elif roles.time and roles.split == "days" and table.get_kind(roles.time) == "date":
            groups = frame[roles.time].dt.floor("D").to_numpy()[rows]
        task = Task(pd.DataFrame(index=rows), np.zeros(len(rows)), (), False, "squared", groups=groups)
        train_mask = sample_train_mask(task, train_fraction, 0)
    rows = rows[train_mask]
    return np.sort(np.random.default_rng(0).choice(rows, min(len(rows), _MAX_ROWS), replace=False))


def _has_repeated_levels(table: Table, name: str) -> bool:
    return 2 <= table.count_distinct(name) <= min(MAX_DOMAINS, len(table.frame) / MIN_ROWS_PER_DOMAIN)


def _is_sorted_identifier(table: Table, name: str) -> bool:
    """Whether each value of the integer column ``name`` fills one run of rows, as the ID in panel data does."""
    run_count = np.count_nonzero(np.diff(table.frame[name].to_numpy(float))) + 1
    return run_count == table.count_distinct(name) and not matches_name_keywords(name, "measurement")


def _select_columns(
    table: Table, sample: Table, roles: Roles, names: tuple[str, ...]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the candidates and the features of ``sample``. An integer that may be a quantity is in both."""
    candidates: dict[str, object] = {}
    features: dict[str, object] = {}

    def read_levels(name: str, source: str, part: str | None = None) -> pd.Categorical:
        return pd.Categorical(DerivedColumn(name, "levels", source, part).derive_values(sample.frame[source], []))

    for name in names:
        is_text = table.get_kind(name) == "text"
        is_discrete = (is_text or is_integer_valued(sample, name)) and _has_repeated_levels(table, name)
        if is_discrete and matches_name_keywords(name, "hour") and table.count_distinct(name) <= 24:
            features[name] = read_levels(name, name)
        elif is_discrete and (is_text or matches_name_keywords(name, *_LEVEL_KEYWORDS)):
            candidates[name] = read_levels(name, name)
        elif not is_text:
            features[name] = sample.frame[name].to_numpy(float)
            has_few_values = is_discrete and table.count_distinct(name) <= MAX_DISCRETE_VALUES
            if has_few_values or (is_discrete and _is_sorted_identifier(table, name)):
                candidates[name] = read_levels(name, name)
    for name, (source, part) in find_date_parts(table).items():
        if source == roles.time and part in (*_CANDIDATE_DATE_PARTS, "hour"):
            (features if part == "hour" else candidates)[name] = read_levels(name, source, part)
    index = pd.RangeIndex(len(sample.frame))
    return pd.DataFrame(candidates, index).iloc[:, :_MAX_CANDIDATES], pd.DataFrame(features, index)


def _find_dependence(
    table: Table, sample: Table, roles: Roles, names: tuple[str, ...]
) -> tuple[np.ndarray | None, np.ndarray | None, str]:
    """Return each row's cluster (its group, period or set of copies), its time rank, and the column that gave them."""
    if roles.group:
        return pd.factorize(sample.frame[roles.group], use_na_sentinel=False)[0], None, roles.group
    if roles.time and is_observation_time(table, roles.time):
        time_codes, times = pd.factorize(sample.frame[roles.time], sort=True)
        return time_codes * _TIME_BLOCK_COUNT // len(times), time_codes / len(times), roles.time
    duplicate_groups = find_duplicate_groups(sample.frame[[*names, *roles.targets]])
    return None if duplicate_groups is None else pd.factorize(duplicate_groups)[0], None, ""


def _select_factors(table: Table, roles: Roles, entries: list[FactorEvidence]) -> list[str]:
    """Return the first claimed column, and the next one with which it makes a readable grid."""
    level_counts = {entry.columns[0]: entry.level_count for entry in entries if len(entry.columns) == 1}
    claimed = list(dict.fromkeys(name for entry in entries if entry.is_claimed for name in entry.columns))
    max_domains = min(MAX_GRID_DOMAINS, len(table.frame) / (2 * MIN_ROWS_PER_DOMAIN)) if len(roles.targets) == 1 else 0
    partners = [name for name in claimed[1:] if level_counts[claimed[0]] * level_counts[name] <= max_domains]
    return [*claimed[:1], *partners[:1]]
