"""Suggest column roles from the columns' values and names, and factors from the evidence of training rows."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from polydomain.domains import MAX_DOMAINS
from polydomain.errors import InputError, require_choice
from polydomain_datasets.own.column_names import matches_name_keywords
from polydomain_datasets.own.roles.column_checks import MAX_FEATURE_LEVELS, find_column_warnings, is_identifier
from polydomain_datasets.own.roles.column_types import MAX_DISCRETE_VALUES, is_integer_valued
from polydomain_datasets.own.roles.default_split import is_observation_time, suggest_split
from polydomain_datasets.own.roles.factor_evidence import MAX_GRID_DOMAINS, MIN_ROWS_PER_DOMAIN, rank_factors
from polydomain_datasets.own.roles.schema import Roles, find_date_parts
from polydomain_datasets.own.table import Table

_MAX_CLASSES = 100
_DATE_PART_ALIASES = {"weekday": ("weekday", "dow"), "month": ("month", "mnth"), "hour": ("hour", "hr")}


def suggest(
    table: Table,
    targets: Sequence[str] = (),
    factors: Sequence[str] = (),
    drop: Sequence[str] = (),
    *,
    keep: Sequence[str] = (),
    classify: bool | None = None,
    group: str | None = None,
    time: str | None = None,
) -> Roles:
    """Return roles with every unspecified one inferred. Flagged columns are ignored unless they are in ``keep``.

    If ``time`` or ``group`` is given, the split uses it. Otherwise a detected group or date decides the split.
    The factors are those of ``rank_factors``, or a guess from the names and types if it claims none.
    """
    assigned = {*factors, *drop, *keep, group, time}
    unassigned = [name for name in table.columns if name not in assigned]
    targets = tuple(targets) or (find_clear_target(table, unassigned) or _guess_target(table, unassigned),)
    roles = _complete_roles(table, targets, factors, drop, keep, classify, group, time)
    if factors:
        return roles
    found = [name for name in rank_factors(table, roles, drop).factors if name not in assigned]
    return _complete_roles(table, targets, found, drop, keep, classify, group, time) if found else roles


def _complete_roles(
    table: Table,
    targets: tuple[str, ...],
    factors: Sequence[str],
    drop: Sequence[str],
    keep: Sequence[str],
    classify: bool | None,
    group: str | None,
    time: str | None,
) -> Roles:
    roles = Roles(targets, True, tuple(factors), tuple(drop), group, time)
    roles.check_table(table)
    for name in keep:
        require_choice("column", name, table.columns)
    classify = should_classify(table, targets) if classify is None else classify
    replace(roles, classify=classify).check_table(table)
    warnings = [(kind, name) for kind, names, _ in find_column_warnings(table, targets, classify) for name in names]
    unusable = {name for kind, name in warnings if kind != "many values"}
    candidates = [name for name in roles.list_features(table) if name not in unusable and name not in keep]

    group = group or _suggest_group(table, candidates)
    candidates = [name for name in candidates if name != group]
    factors = roles.factors or _guess_factors(table, candidates, max_count=2 if len(targets) == 1 else 1)
    dates = [name for name in candidates if table.get_kind(name) == "date" and name not in factors]
    complete_dates = [name for name in dates if table.count_distinct(name) > 1 and not table.frame[name].hasnans]
    time_column = time or max(complete_dates, key=lambda name: is_observation_time(table, name), default=None)
    empty = [name for name in candidates if table.frame[name].isna().all()]
    file_name_columns = table.columns if table.image else ()  # file name components are not image features
    unsuitable = {*(name for _, name in warnings), *dates, *empty, *file_name_columns}
    ignored = unsuitable - {*keep, *targets, *factors, group, time_column}
    roles = replace(
        roles,
        classify=classify,
        factors=tuple(factors),
        ignored=tuple(name for name in table.columns if name in ignored or name in drop),
        group=group,
        time=time_column,
        binned=tuple(name for name in factors if name in table.frame and _is_continuous(table, name)),
    )
    codes = [name for name in (*roles.list_features(table), *factors) if name in table.frame and _is_code(table, name)]
    split = "time" if time else suggest_split(table, roles)
    return replace(roles, split=split, categories=tuple(codes), date_features=_suggest_date_features(table, roles))


def should_classify(table: Table, targets: Sequence[str]) -> bool:
    """Whether every column of ``targets`` holds classes."""
    return all(_has_class_values(table, name) for name in targets)


def find_clear_target(table: Table, names: Sequence[str]) -> str | None:
    """Return the one of ``names`` that is named like a target, or is the only continuous column, or else None.

    The last suitable column also counts if it is named like an outcome, or if ``table`` holds images.
    """
    guess = _guess_target(table, names)
    is_named = matches_name_keywords(guess, "class", "outcome") and not matches_name_keywords(guess, "identifier")
    if table.image or is_named:
        return guess
    continuous = [
        name
        for name in names
        if table.get_kind(name) == "number" and table.count_distinct(name) > MAX_DISCRETE_VALUES
        if not (is_identifier(table, name) or matches_name_keywords(name, "individual", "identifier", "location"))
    ]
    is_guess_a_class = table.get_kind(guess) == "text" or table.count_distinct(guess) == 2
    return continuous[0] if len(continuous) == 1 and not is_guess_a_class else None


def _guess_target(table: Table, names: Sequence[str]) -> str:
    """Return a column with a target keyword in its name, or else the last suitable one."""
    candidates = [name for name in reversed(names) if table.get_kind(name) != "date"]
    named = [name for name in candidates if matches_name_keywords(name, "target")]
    if table.image:
        named += [name for name in candidates if table.get_kind(name) == "text" and table.count_distinct(name) == 2]
    numbers = [name for name in candidates if table.get_kind(name) == "number"]
    measurements = [
        name
        for name in numbers
        if not (_is_code(table, name) or matches_name_keywords(name, "individual", "identifier"))
    ]
    last = (
        candidates[:1]
        if candidates and table.get_kind(candidates[0]) == "text" and _is_factor_candidate(table, candidates[0])
        else []
    )
    last = [name for name in last if not matches_name_keywords(name, "location", "condition", "code")]
    for name in (*named, *last, *measurements, *candidates):
        has_many_values = table.get_kind(name) == "text" and table.count_distinct(name) > _MAX_CLASSES
        if table.count_distinct(name) > 1 and not has_many_values and not is_identifier(table, name):
            return name
    if measurements and table.count_distinct(measurements[0]) > 1:
        return measurements[0]
    raise InputError(f"No column of {table.name} can be a target: each is constant, a date, an ID or free text.")


def _has_class_values(table: Table, name: str) -> bool:
    if table.get_kind(name) != "number":
        return True
    if table.count_distinct(name) > 20 or not is_integer_valued(table, name):
        return False
    is_signed_indicator = table.frame[name].abs().max() <= 1
    has_repeats = len(table.frame) >= 5 * table.count_distinct(name)
    return bool(
        is_signed_indicator
        or (has_repeats and (table.count_distinct(name) == 2 or matches_name_keywords(name, "class")))
    )


def _is_code(table: Table, name: str) -> bool:
    """Whether column ``name`` holds integer category codes, such as an hour or a store.

    Binary columns are excluded, since they need no one-hot encoding.
    """
    has_code_name = table.get_kind(name) == "number" and matches_name_keywords(
        name, "identifier", "location", "condition", "hour", "code"
    )
    return has_code_name and 2 < table.count_distinct(name) <= MAX_FEATURE_LEVELS and is_integer_valued(table, name)


def _is_continuous(table: Table, name: str) -> bool:
    has_many_values = table.get_kind(name) == "number" and table.count_distinct(name) > MAX_DISCRETE_VALUES
    return has_many_values and (matches_name_keywords(name, "measurement") or not is_integer_valued(table, name))


def _is_factor_candidate(table: Table, name: str) -> bool:
    """Whether column ``name`` is discrete, with several rows per level on average."""
    if table.get_kind(name) == "date" or not (table.get_kind(name) == "text" or is_integer_valued(table, name)):
        return False
    is_discrete = (
        table.get_kind(name) == "text" or _is_code(table, name) or table.count_distinct(name) <= MAX_DISCRETE_VALUES
    )
    max_levels = MAX_DOMAINS if matches_name_keywords(name, "location") else MAX_FEATURE_LEVELS
    return is_discrete and 2 <= table.count_distinct(name) <= min(
        max_levels, max(2, len(table.frame) / MIN_ROWS_PER_DOMAIN)
    )


def _suggest_group(table: Table, names: Sequence[str]) -> str | None:
    for name in names:
        if matches_name_keywords(name, "individual") and 10 <= table.count_distinct(name) <= len(table.frame) / 2:
            return name
    return None


def _guess_factors(table: Table, names: Sequence[str], max_count: int) -> tuple[str, ...]:
    """Return the best factor candidate and, if ``max_count`` > 1, a second that is crossed with it."""

    def get_sort_key(name: str) -> tuple[bool, ...]:
        criteria = (
            matches_name_keywords(name, "location"),
            matches_name_keywords(name, "condition"),
            table.get_kind(name) == "text",
        )
        return tuple(not is_met for is_met in (*criteria, table.count_distinct(name) <= MAX_DISCRETE_VALUES))

    ranked = sorted((name for name in names if _is_factor_candidate(table, name)), key=get_sort_key)
    if not ranked:
        parts = [name for name, (column, _) in find_date_parts(table).items() if column in names]
        return tuple([*parts, *(name for name in names if _is_continuous(table, name))][:1] if max_count > 1 else ())
    sample = table.frame[ranked[:20]].iloc[:: 1 + len(table.frame) // 20_000]
    for second in sample.columns[1:] if max_count > 1 else ():
        domain_count = table.count_distinct(ranked[0]) * table.count_distinct(second)
        if domain_count <= min(MAX_GRID_DOMAINS, len(table.frame) / (2 * MIN_ROWS_PER_DOMAIN)) and not all(
            get_sort_key(second)[:3]
        ):
            domain_sizes = pd.crosstab(sample[ranked[0]], sample[second]).to_numpy()
            if (domain_sizes >= MIN_ROWS_PER_DOMAIN).sum() >= 0.8 * domain_count:
                return ranked[0], second
    return (ranked[0],)


def _suggest_date_features(table: Table, roles: Roles) -> tuple[str, ...]:
    """Return the weekday, month and hour of ``roles.time``, except those for which ``table`` has a column."""
    column_names = {name.lower() for name in table.columns}
    return tuple(
        name
        for name, (column, part) in find_date_parts(table).items()
        if column == roles.time and part in _DATE_PART_ALIASES and column_names.isdisjoint(_DATE_PART_ALIASES[part])
        if name not in roles.factors
    )
