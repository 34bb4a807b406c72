"""The definition of a learning task: a table, its target, and the factor columns that define its domains."""

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from polydomain.descriptors.attributes import AttributeEncoder, AttributeTable
from polydomain.descriptors.bases import Basis
from polydomain.domains import Domain, find_domains, find_levels, label
from polydomain.errors import InputError, format_list
from polydomain.families import Family, get_family
from polydomain.utils.locking import locked_cached_property
from polydomain.utils.row_weights import compute_rates, read_exposure

_MAX_GRID_CELLS = 600
TARGET_FACTOR_KEY = "polydomain.target_factor"
"""The key in ``DataFrame.attrs`` that names the factor whose levels are stacked targets."""


@dataclass(frozen=True, eq=False)
class Task:
    """A table ``frame`` with its target ``y``. Every column but the ``factors`` and ``exposure`` is a feature."""

    frame: pd.DataFrame
    y: np.ndarray
    factors: tuple[Hashable, ...]
    classify: bool
    loss: str
    bases: Mapping[Hashable, Basis] = field(default_factory=dict)
    common_scale: bool = False
    components: int | None = None
    """If set, models use only this many principal components of the training features."""
    groups: np.ndarray | None = None
    """Rows with the same value, such as a person's ID, stay on the same side of every split and fold."""
    times: np.ndarray | None = None
    """If set, test rows come after all training rows in this order."""
    folds: int = 5
    """The number of cross-validation folds for hyperparameter selection."""
    periods: np.ndarray | None = None
    """Each row's time if ``times`` is not set. It affects no split, but intervals allow for dependence along it."""
    weights: np.ndarray | None = None
    """Each row's non-negative weight in the training loss, shape (N,). Only their ratios matter."""
    exposure: Hashable | None = None
    """The column of ``frame`` to which a count is proportional, such as a duration. Models then fit the rate."""
    attributes: AttributeTable | None = None
    """Attributes of the domains, with keys spelled as the levels in ``frame``. It may describe levels without rows."""
    curves: bool = False
    """Whether numeric features get a spline where the training rows support one."""

    def __post_init__(self) -> None:
        get_family(self.loss, self.classify)
        columns = self.frame.columns
        if columns.has_duplicates:
            raise InputError(f"More than one column is named {format_list(map(repr, columns[columns.duplicated()]))}.")
        if missing := [name for name in self.non_feature_columns if name not in columns]:
            raise InputError(
                f"No column is named {format_list(map(repr, missing))}. There are: {format_list(columns)}."
            )
        if len(set(self.factors)) < len(self.factors):
            raise InputError(f"A factor is listed twice: {format_list(self.factors)}.")
        if unknown_factors := [name for name in self.bases if name not in self.factors]:
            raise InputError(f"A basis is given for {format_list(map(repr, unknown_factors))}, which is not a factor.")
        if self.exposure is not None and not self.family.requires_counts:
            raise InputError(f"exposure needs counts and loss='poisson', got loss={self.loss!r}.")
        if self.exposure in self.factors:
            raise InputError(f"{self.exposure!r} cannot be both the exposure and a factor.")

    @property
    def non_feature_columns(self) -> list[Hashable]:
        """The factors, and the exposure if there is one."""
        return [*self.factors] if self.exposure is None else [*self.factors, self.exposure]

    @locked_cached_property
    def loss_weights(self) -> np.ndarray | None:
        """``weights`` times the exposure, shape (N,); None if there is neither."""
        if self.exposure is None:
            return self.weights
        return read_exposure(self.frame, self.exposure) * (1 if self.weights is None else self.weights)

    @property
    def rates(self) -> np.ndarray:
        """``y`` per unit of exposure. Weighted by the exposure, a rate has the Poisson deviance of its count."""
        return self.y if self.exposure is None else compute_rates(self.y, read_exposure(self.frame, self.exposure))

    def drop_unweighted_rows(self) -> Task:
        """Return the task without the rows whose weight or exposure is 0, so that they affect no encoder or fold."""
        if self.loss_weights is None or self.loss_weights.all():
            return self
        if not self.loss_weights.any():
            raise InputError("Every row has a weight or an exposure of zero.")
        _ = self.rates  # raises for a count without exposure, while the row numbers are still the user's
        return self.subset(self.loss_weights > 0)

    @property
    def family(self) -> Family:
        """The family of ``loss``."""
        return get_family(self.loss, self.classify)

    @property
    def target_factor(self) -> Hashable | None:
        """The factor whose levels are stacked targets, each scaled on its own; None for a single target."""
        name = self.frame.attrs.get(TARGET_FACTOR_KEY)
        return name if name in self.factors else None

    @locked_cached_property
    def class_codes(self) -> np.ndarray:
        """Each row's class code, shape (N,), for stratification; all zero in regression."""
        return pd.factorize(self.y, sort=True)[0] if self.classify else np.zeros(len(self.y), dtype=np.intp)

    @locked_cached_property
    def domains(self) -> tuple[np.ndarray, list[Domain]]:
        """Each row's domain code, shape (N,), and the domains that have rows."""
        return find_domains(self.frame, self.factors)

    @locked_cached_property
    def levels(self) -> list[list[str]]:
        """The levels of each factor."""
        return [find_levels(self.frame[factor])[1] for factor in self.factors]

    @locked_cached_property
    def attribute_encoder(self) -> AttributeEncoder | None:
        """The encoder of ``attributes``, with statistics from the domains that have rows."""
        if not self.attributes:
            return None
        return AttributeEncoder.from_domains(self.attributes, self.factors, self.domains[1])

    @locked_cached_property
    def grid_levels(self) -> list[list[str]]:
        """``levels``, followed by those that only ``attributes`` describes."""
        levels = dict(zip(self.factors, self.levels, strict=True))
        return list((self.attributes.extend_levels(levels) if self.attributes else levels).values())

    @locked_cached_property
    def grid(self) -> tuple[Domain, ...]:
        """Every combination of ``grid_levels``; only those with rows if there are more than ``_MAX_GRID_CELLS``."""
        return tuple(product(*self.grid_levels) if self._has_full_grid else self.domains[1])

    @property
    def grid_rows(self) -> list[tuple[Domain, ...]]:
        """``grid`` as table rows with one column per level of the last factor.

        It is empty if there are fewer than two factors, or if ``grid`` omits some combinations.
        """
        if len(self.factors) < 2 or not self._has_full_grid:
            return []
        width = len(self.grid_levels[-1])
        return [self.grid[start : start + width] for start in range(0, len(self.grid), width)]

    def build_grid_table(self, values: Mapping[Domain, float]) -> pd.DataFrame:
        """Return ``values`` in the layout of ``grid_rows``, with NaN for a domain that has no value."""
        cells = [[values.get(domain, np.nan) for domain in row] for row in self.grid_rows]
        return pd.DataFrame(cells, [label(row[0][:-1]) for row in self.grid_rows], self.grid_levels[-1])

    @property
    def _has_full_grid(self) -> bool:
        return math.prod(map(len, self.grid_levels)) <= max(_MAX_GRID_CELLS, len(self.domains[1]))

    def rows_in(self, domains: Collection[Domain]) -> np.ndarray:
        """Return the mask of the rows that belong to any of ``domains``, shape (N,)."""
        codes, task_domains = self.domains
        return np.array([domain in domains for domain in task_domains])[codes]

    def subset(self, rows: np.ndarray) -> Task:
        """Return the task restricted to ``rows``, a boolean mask or an array of indices."""
        columns = {name: getattr(self, name) for name in ("y", "groups", "times", "periods", "weights")}
        subsets: dict[str, Any] = {name: column[rows] for name, column in columns.items() if column is not None}
        return replace(self, frame=self.frame.iloc[rows], **subsets)
