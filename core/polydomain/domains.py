"""Domains: the combinations of factor levels that rows belong to."""

from collections.abc import Hashable, Sequence
from numbers import Real

import numpy as np
import pandas as pd

from polydomain.errors import InputError, format_list

Domain = tuple[str, ...]
"""One level per factor. Levels are strings, so 1, 1.0 and "1" are the same level, and "01" is a different one."""


def to_level(value: object) -> str:
    """Return ``value`` as a level. Every missing value (None, NaN, NA, NaT) becomes the empty string."""
    if type(value) not in (str, int) and pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def label(domain: Domain) -> str:
    """Return the display name of ``domain``."""
    return " · ".join([level or "(blank)" for level in domain]) or "all rows"


def find_levels(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's level code, shape (N,), and the distinct levels of ``column``.

    Levels are in category order for a categorical column. Otherwise numbers come first, by value, then strings.
    """
    if column.dtype == object:
        column = column.map(lambda value: value if isinstance(value, Hashable) else str(value))
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, present_codes = _renumber_codes(column.array.codes.astype(np.intp) + 1)
        values, sort_keys = column.dtype.categories.to_numpy(object), present_codes.tolist()
        names = [to_level(values[code - 1]) if code else "" for code in sort_keys]
    else:
        codes, unique_values = pd.factorize(column, use_na_sentinel=False)
        names = list(map(to_level, values := unique_values.tolist()))
        sort_keys = [
            (0, value) if name and isinstance(value, Real) else (1, name)
            for name, value in zip(names, values, strict=True)
        ]
    levels = list(dict.fromkeys(name for _, name in sorted(zip(sort_keys, names, strict=True))))
    return codes if names == levels else find_indices(levels, names)[codes], levels


def find_indices(items: Sequence[Hashable], queries: Sequence[Hashable]) -> np.ndarray:
    """Return the index in ``items`` of each of ``queries``, or -1 where it is absent."""
    index_by_item = {item: index for index, item in enumerate(items)}
    return np.array([index_by_item.get(item, -1) for item in queries], dtype=np.intp)


def _renumber_codes(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ``codes`` renumbered consecutively from 0, and the sorted distinct original codes."""
    if codes.max(initial=0) > 10 * len(codes):
        return pd.factorize(codes, sort=True)
    is_present = np.bincount(codes) > 0  # for a small range of codes, counting is faster than hashing
    return (is_present.cumsum() - 1).take(codes), np.flatnonzero(is_present)


def find_domains(frame: pd.DataFrame, factors: Sequence[Hashable]) -> tuple[np.ndarray, list[Domain]]:
    """Return each row's domain code, shape (N,), and the domains that occur in ``frame``, sorted by level."""
    if not factors:
        return np.zeros(len(frame), dtype=np.intp), [()]
    codes, levels = find_levels(frame[factors[0]])
    domains: list[Domain] = [(level,) for level in levels]
    for factor in factors[1:]:
        level_codes, levels = find_levels(frame[factor])
        codes, pairs = _renumber_codes(codes * len(levels) + level_codes)
        domains = [(*domains[pair // len(levels)], levels[pair % len(levels)]) for pair in pairs.tolist()]
    return codes, domains


def split_rows_by_group(groups: np.ndarray, group_count: int) -> list[np.ndarray]:
    """Return the row indices of each group, given the group codes ``groups`` in ``range(group_count)``."""
    return np.split(argsort_groups(groups), np.bincount(groups, minlength=group_count).cumsum()[:-1])


def argsort_groups(groups: np.ndarray) -> np.ndarray:
    """Return the stable argsort of ``groups``. The cast lets numpy use a linear-time radix sort."""
    return np.argsort(groups.astype(np.min_scalar_type(groups.max(initial=0))), kind="stable")


def compute_indices_within_groups(groups: np.ndarray) -> np.ndarray:
    """Return, for each row, the number of earlier rows with the same code in ``groups``."""
    order, counts = argsort_groups(groups), np.bincount(groups)
    indices = np.empty(len(groups), dtype=np.intp)
    indices[order] = np.arange(len(groups)) - np.repeat(counts.cumsum() - counts, counts)
    return indices


def collect_factor_levels(factors: Sequence[Hashable], domains: Sequence[Domain]) -> dict[Hashable, list[str]]:
    """Return the distinct levels of each of ``factors`` in ``domains``, in order of first occurrence."""
    columns = zip(*domains, strict=True)
    return {factor: list(dict.fromkeys(levels)) for factor, levels in zip(factors, columns, strict=True)}


MAX_DOMAINS = 2000


def check_domain_count(domain_count: int, factors: Sequence[Hashable]) -> None:
    """Raise an ``InputError`` that names ``factors`` if ``domain_count`` exceeds ``MAX_DOMAINS``."""
    if domain_count > MAX_DOMAINS:
        raise InputError(
            f"The levels of {format_list(map(repr, factors))} make {domain_count:,} domains; "
            f"the limit is {MAX_DOMAINS:,}. Choose fewer factors, or bin a numeric one."
        )
