"""Build a ``Dataset`` from a table and its column roles."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from polydomain.descriptors.bases import Basis, Cyclic, Smooth
from polydomain.domains import check_domain_count, find_domains
from polydomain.errors import InputError, format_list
from polydomain.preprocessing.duplicates import find_duplicate_groups
from polydomain.preprocessing.features import check_feature_count
from polydomain.tasks import Task
from polydomain_datasets.dataset import Dataset, Provenance, Target
from polydomain_datasets.own.column_names import make_unique_name, matches_name_keywords
from polydomain_datasets.own.feature_derivation import Derivation, DerivedTableColumn
from polydomain_datasets.own.read_options import Reading
from polydomain_datasets.own.readers.dispatch import read_table
from polydomain_datasets.own.roles.column_checks import MAX_FEATURE_LEVELS
from polydomain_datasets.own.roles.default_split import choose_train_fraction, count_days, is_observation_time
from polydomain_datasets.own.roles.outliers import describe_outliers
from polydomain_datasets.own.roles.schema import Roles, find_date_parts
from polydomain_datasets.own.table import Table
from polydomain_datasets.own.type_inference import get_default_max_year
from polydomain_datasets.pixels import IMAGE_COMPONENT_COUNT
from polydomain_datasets.stacking import stack_targets

_CYCLIC_BASES = {"month": Cyclic(12), "hour": Cyclic(24, harmonics=6)}
_MAX_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class Prepared:
    """A dataset of a table's usable rows, with its derivation and counts of the dropped rows."""

    dataset: Dataset
    derivation: Derivation
    dropped: dict[str, int]
    """The number of unused rows of the file, by reason."""
    cells: pd.DataFrame
    """One row per non-empty domain: a column per factor, then the domain's row count."""
    rows: np.ndarray
    """For each row of the dataset, its row index in the table."""
    notes: tuple[str, ...] = ()
    """Messages about imputed missing values, outliers and duplicate rows."""

    def task(self, **options: Any) -> Task:
        """Return ``dataset.task(**options)``, with ``smooth=True`` by default."""
        return self.dataset.task(**{"smooth": True, **options})


@dataclass(frozen=True, eq=False)
class _FrameLoader:
    """A loader that, unlike a closure, can be pickled."""

    frame: pd.DataFrame

    def __call__(self) -> pd.DataFrame:
        return self.frame


def prepare(table: Table, roles: Roles) -> Prepared:
    """Derive the factors and features, drop the rows without a target or a time, and check the limits."""
    roles.check_table(table)
    derivation = _build_derivation(table, roles)
    frame = derivation.derive_unstacked(table)
    existing_names = {*table.frame.columns, *roles.factors, *roles.date_features}
    features = [name for name in frame.columns if name not in roles.factors]
    split_columns = {}
    for role, name in (("group", roles.group), ("time", roles.time)):
        if name:  # a factor may have been binned, but a split needs the original values
            split_columns[role] = (
                make_unique_name(f"{name} as {role}", existing_names) if name in roles.factors else name
            )
            frame[split_columns[role]] = _read_role_column(table, name, as_levels=role == "group")
    for name in roles.targets:
        frame[name] = _read_role_column(table, name, as_levels=roles.classify)

    is_usable, dropped = _find_usable_rows(table, roles, frame)
    row_indices = np.flatnonzero(is_usable)
    if not is_usable.all():
        frame = frame[is_usable].reset_index(drop=True)
    duplicate_groups = find_duplicate_groups(frame)
    if duplicate_groups is not None:
        split_columns["duplicate"] = make_unique_name("distinct row", existing_names)
        frame[split_columns["duplicate"]] = duplicate_groups
    target = roles.targets[0]
    factors = roles.factors
    splits = ["rows"]
    if derivation.task:
        target = make_unique_name(format_list(roles.targets, max_items=3), existing_names)
        row_column = make_unique_name("row", existing_names)
        frame = stack_targets(frame, roles.targets, derivation.task, target, row_column)
        row_indices = row_indices[frame[row_column]]
        factors = (derivation.task, *factors)
        splits = []  # a split by rows would separate the stacked copies of a row
        split_columns.setdefault("group", split_columns.get("duplicate", row_column))
        frame = frame if split_columns["group"] == row_column else frame.drop(columns=row_column)
    splits += [split for role, split in (("group", "groups"), ("time", "time")) if role in split_columns]
    splits += ["days"] if roles.time and count_days(table, roles.time) > 1 else []
    text_features = [name for name in features if isinstance(frame[name].dtype, pd.CategoricalDtype)]
    level_counts = {name: frame[name].nunique(dropna=False) for name in text_features}
    check_feature_count(len(features) - len(text_features), level_counts)
    _check_target(frame[target], roles.classify)
    domain_counts = _count_domain_rows(frame, factors)
    dataset = Dataset(
        key=table.digest,
        title=table.name,
        description=f"{int(is_usable.sum()):,} rows of {table.name}, to predict {format_list(roles.targets)}.",
        attribution="Your own file.",
        load=_FrameLoader(frame),
        targets={target: Target("log") if roles.classify else Target("squared", target)},
        factors=factors,
        train_fraction=choose_train_fraction(len(frame)),
        optional_factors=tuple(name for name in features if _is_factor_candidate(frame[name])),
        non_feature_columns=tuple(
            column.name for column in derivation.columns if column.name in factors and table.image
        ),
        provenance=Provenance.USER_TABLE,
        image_shape=table.image,
        profile_column=next(
            (name for name in text_features if name.endswith("(hour)") or matches_name_keywords(name, "hour")), None
        ),
        bases={column.name: _choose_basis(column) for column in derivation.columns if column.kind == "steps"},
        component_count=IMAGE_COMPONENT_COUNT if table.image else None,
        group_column=split_columns.get("group"),
        time_column=split_columns.get("time"),
        has_serial_dependence=roles.time is not None and is_observation_time(table, roles.time),
        duplicate_column=split_columns.get("duplicate"),
        splits=tuple(sorted(splits, key=lambda split: split != roles.split)),
    )
    numeric_features = [column.name for column in derivation.columns if column.kind == "number"]
    return Prepared(
        dataset,
        derivation,
        dropped,
        domain_counts,
        row_indices,
        (
            *_describe_missing_values(table, roles),
            *describe_outliers(table, numeric_features),
            *_describe_duplicates(duplicate_groups),
        ),
    )


def load_prepared(
    path: str | Path, roles: Mapping[str, Any], sheet: str | None = None, reading: Mapping[str, Any] | None = None
) -> Prepared:
    """Read and prepare a file, from the JSON of its roles and reading options. ``.task()`` then gives X and y."""
    return prepare(read_table(path, sheet, reading=Reading.from_json(reading or {})), Roles.from_json(roles))


def _build_derivation(table: Table, roles: Roles) -> Derivation:
    parts = find_date_parts(table, include_constant=True)
    input_names = {*roles.list_features(table), *roles.factors}
    columns = []
    for name in (name for name in (*table.columns, *parts) if name in input_names):
        source, part = parts.get(name, (name, None))
        kind = table.get_kind(source)
        if kind != "text" and (part or name in roles.factors or name in roles.categories):
            kind = "levels"
        unit = table.units.get(source, "") if table.get_kind(source) == "number" else None
        max_year = _choose_max_year(table, source) if table.get_kind(source) == "date" else None
        column = DerivedTableColumn(name, kind, source, part, unit=unit, max_year=max_year)
        if name in roles.factors and name in (*roles.binned, *roles.smooth):
            column = column.discretise_values(table, "bins" if name in roles.binned else "steps", roles.bins)
        columns.append(column)
    reading = replace(table.reading, encoding=None, separator=None, header=None)
    task = make_unique_name("task", {*table.frame.columns, *parts}) if len(roles.targets) > 1 else None
    return Derivation(tuple(columns), reading, task, roles.targets)


def _choose_max_year(table: Table, name: str) -> int:
    """Return the option ``max_year``, or else the year nearest the default that ends 100 years spanning the column."""
    if table.reading.max_year:
        return table.reading.max_year
    first = table.frame[name].min()
    last = table.frame[name].max()
    default = get_default_max_year(name)
    return default if pd.isna(first) else max(min(default, first.year + 99), last.year)


def _read_role_column(table: Table, name: str, as_levels: bool) -> pd.Series | pd.Categorical:
    return DerivedTableColumn(name, "levels", name).derive_from_table(table) if as_levels else table.frame[name]


def _find_usable_rows(table: Table, roles: Roles, frame: pd.DataFrame) -> tuple[np.ndarray, dict[str, int]]:
    """Return a mask of the usable rows, and the number of dropped rows by the first reason that applies."""
    missing_by_reason = {
        f"no value for {format_list(map(repr, roles.targets))}": frame[list(roles.targets)].isna().all(axis=1)
    }
    if roles.time:
        missing_by_reason[f"no value for {roles.time!r}"] = table.frame[roles.time].isna()
    is_usable = np.ones(len(frame), dtype=bool)
    dropped = dict(table.dropped)
    for reason, is_missing in missing_by_reason.items():
        if count := int((is_missing & is_usable).sum()):
            dropped[reason] = count
        is_usable &= ~is_missing.to_numpy()
    if is_usable.sum() < 2:
        raise InputError(
            f"Fewer than two rows of {table.name} have a value for {format_list(map(repr, roles.targets))}."
        )
    return is_usable, dropped


def _is_factor_candidate(column: pd.Series) -> bool:
    max_levels = {"O": MAX_FEATURE_LEVELS, "i": 12}.get(column.dtype.kind, 0)
    return (
        bool(max_levels)
        and column.iloc[:1000].nunique() <= max_levels
        and 2 <= column.nunique(dropna=False) <= max_levels
    )


def _check_target(target: pd.Series, classify: bool) -> None:
    if (target == target.iloc[0]).all():
        raise InputError(f"'{target.name}' is {target.iloc[0]} in every row, so there is nothing to predict.")
    if classify and (count := target.nunique()) > _MAX_CLASSES:
        raise InputError(f"'{target.name}' has {count:,} different values; the limit is {_MAX_CLASSES:,} classes.")


def _count_domain_rows(frame: pd.DataFrame, factors: tuple[str, ...]) -> pd.DataFrame:
    for name in factors:  # check each factor first: enumerating the combinations with an ID column is slow
        check_domain_count(frame[name].nunique(dropna=False), [name])
    codes, domains = find_domains(frame, factors)
    check_domain_count(len(domains), factors)
    return pd.DataFrame(domains, columns=list(factors)).assign(
        **{make_unique_name("rows", factors): np.bincount(codes)}
    )


def _choose_basis(column: DerivedTableColumn) -> Basis:
    """Return a cyclic basis for months or hours, identified by date part or by name and range; otherwise ``Smooth``."""
    is_month = column.name.lower() in ("month", "mnth") and column.points[-1] <= 12
    is_hour = matches_name_keywords(column.name, "hour") and column.points[-1] <= 24
    return _CYCLIC_BASES.get("month" if is_month else "hour" if is_hour else column.part or "", Smooth())


def _describe_duplicates(duplicate_groups: np.ndarray | None) -> tuple[str, ...]:
    if duplicate_groups is None:
        return ()
    copy_count = len(duplicate_groups) - len(np.unique(duplicate_groups))
    return (
        f"An earlier row is repeated in {copy_count:,} of {len(duplicate_groups):,} rows; "
        "the copies of a row stay on one side of every split.",
    )


def _describe_missing_values(table: Table, roles: Roles) -> tuple[str, ...]:
    notes = []
    for name in (*roles.factors, *roles.list_features(table)):
        if name in table.frame and (count := int(table.frame[name].isna().sum())):
            if name in roles.smooth and name in roles.factors:
                treatment = "they get the middle value"
            elif table.get_kind(name) == "text" or name in (*roles.factors, *roles.categories):
                treatment = "blank counts as a value of its own"
            else:
                treatment = "they get the mean of the training rows"
            notes.append(f"'{name}' is blank in {count:,} of {len(table.frame):,} rows; {treatment}.")
    return tuple(notes)
