"""Map an edited Z, or a selection of domains, to the domains of another task. Factors and levels match by name."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from polydomain.descriptors.encodings import Encoding
from polydomain.descriptors.matrix import Matrix
from polydomain.domains import Domain, find_levels, label
from polydomain.tasks import Task

LevelRenames = Mapping[tuple[Hashable, str], str]
"""The new name of each renamed (factor, level)."""


def find_level_renames(old: Task, new: Task, ordered_factors: Collection[str]) -> LevelRenames:
    """Find the levels that only changed their name, as after a corrected spelling or another encoding.

    Such a level selects the same rows in both tasks. The ranges of ``ordered_factors`` are named after edges that
    move with the data, so they match by index while their count is unchanged.
    """
    renames: dict[tuple[Hashable, str], str] = {}
    for factor in set(old.factors) & set(new.factors):
        old_codes, old_levels = find_levels(old.frame[factor])
        new_codes, new_levels = find_levels(new.frame[factor])
        removed = set(old_levels) - set(new_levels)
        added = set(new_levels) - set(old_levels)
        if factor in ordered_factors and removed and len(old_levels) == len(new_levels):
            renames |= {(factor, level): name for level, name in zip(old_levels, new_levels, strict=True)}
        elif removed and added and len(old_codes) == len(new_codes):
            pairs = np.unique(old_codes * len(new_levels) + new_codes)
            old_indices, new_indices = np.divmod(pairs, len(new_levels))
            one_to_one = (np.bincount(old_indices)[old_indices] == 1) & (np.bincount(new_indices)[new_indices] == 1)
            for old_index, new_index in zip(old_indices[one_to_one], new_indices[one_to_one], strict=True):
                if old_levels[old_index] in removed and new_levels[new_index] in added:
                    renames[factor, old_levels[old_index]] = new_levels[new_index]
    return renames


@dataclass(frozen=True)
class DomainTable:
    """A matrix with a column per domain, and the factors and grid of the task that it was written for."""

    factors: tuple[Hashable, ...]
    grid: tuple[Domain, ...]
    Z: Matrix

    @classmethod
    def from_selection(cls, task: Task, domains: Collection[Domain]) -> DomainTable:
        """Encode a selection of ``task.grid`` as one indicator row."""
        indicator = [domain in domains for domain in task.grid]
        return cls(task.factors, task.grid, Matrix.of(["selected"], task.grid, indicator))

    def rename_levels(self, renames: LevelRenames) -> DomainTable:
        """Rename levels in the columns, and in the row names that an encoding derived from them."""
        domains = {
            domain: tuple(renames.get(pair, pair[1]) for pair in zip(self.factors, domain, strict=True))
            for domain in self.Z.domains
        }
        if not renames or len(set(domains.values())) < len(domains):
            return self
        row_names = {label(old): label(new) for old, new in domains.items()}
        row_names |= {_format_row_name(*pair): _format_row_name(pair[0], name) for pair, name in renames.items()}
        rows = tuple(row_names.get(row, row) for row in self.Z.rows)
        Z = replace(self.Z, rows=rows, domains=tuple(domains.values()))
        return DomainTable(self.factors, tuple(domains[domain] for domain in self.grid), Z)

    def find_common_levels(self, task: Task) -> dict[Hashable, set[str]]:
        """Return the levels that both sides have, for each factor that has any."""
        levels = dict(zip(self.factors, zip(*self.Z.domains, strict=True), strict=True))
        return {
            factor: common
            for factor, new_levels in zip(task.factors, task.levels, strict=True)
            if (common := set(new_levels) & set(levels.get(factor, ())))
        }

    def _map_columns(self, task: Task) -> tuple[np.ndarray, np.ndarray]:
        """Return the (B, M) columns for ``task.grid``, and the (M,) mask of the domains that match no old column.

        A domain gets the mean of the columns that agree with it on the common factors. Without such a column, it
        gets the values that are constant over the columns that have its known levels.
        """
        columns_by_level: dict[tuple[Hashable, str], set[int]] = defaultdict(set)
        for index, domain in enumerate(self.Z.domains):
            for pair in zip(self.factors, domain, strict=True):
                columns_by_level[pair].add(index)
        common_levels = self.find_common_levels(task)
        all_columns = set(range(len(self.Z.domains)))
        values = np.zeros((len(self.Z.rows), len(task.grid)))
        is_new = np.zeros(len(task.grid), dtype=bool)
        for index, domain in enumerate(task.grid):
            pairs = [pair for pair in zip(task.factors, domain, strict=True) if pair[0] in common_levels]
            known = [columns_by_level[pair] for pair in pairs if pair in columns_by_level]
            matches = set.intersection(*known, all_columns)
            is_new[index] = len(known) < len(pairs) or not matches
            columns = self.Z.values[:, sorted(matches or all_columns)]
            is_constant = (columns == columns[:, :1]).all(axis=1)
            values[:, index] = np.where(is_constant, columns[:, 0], 0 if is_new[index] else columns.mean(axis=1))
        return values, is_new

    def map_selection(self, task: Task) -> tuple[Domain, ...]:
        """Return the domains of ``task`` whose matching columns are all selected."""
        values, is_new = self._map_columns(task)
        return tuple(task.grid[index] for index in np.flatnonzero((values[0] == 1) & ~is_new))

    def map_z(self, task: Task, max_rows: int) -> Matrix | None:
        """Return Z for the domains of ``task``, or ``None`` if no factor has a level in common.

        Rows that described only a removed factor or level are dropped, and new ones get rows up to ``max_rows``.
        """
        if not (common_levels := self.find_common_levels(task)):
            return None
        values, is_new = self._map_columns(task)
        self._extend_curves(task, values, is_new)
        extra_domains, extra_values = self._get_extra_columns(task)
        old_values = self.Z.values
        values = np.hstack([values, extra_values])
        removed_prefixes = tuple(f"{factor}: " for factor in self.factors if factor not in common_levels)
        is_obsolete = np.array([row.startswith(removed_prefixes) for row in self.Z.rows])
        is_obsolete &= (values == values[:, :1]).all(axis=1)
        is_obsolete |= old_values.any(axis=1) & ~values.any(axis=1)
        rows = [(row, values[index]) for index, row in enumerate(self.Z.rows) if not is_obsolete[index]]
        for name, row in self._build_new_rows(task, is_new, values[:, : len(task.grid)].any(axis=0)):
            rows.append((name, np.pad(row, (0, len(extra_domains)))))
        if not rows:
            return None
        names, row_values = zip(*rows[:max_rows], strict=True)
        return Matrix.of(names, (*task.grid, *extra_domains), row_values)

    def _extend_curves(self, task: Task, values: np.ndarray, is_new: np.ndarray) -> None:
        """Evaluate the rows of a smooth factor at its new values, in place, at the scale that each row has in Z."""
        if not (task.bases and is_new.any()):
            return
        encoded = Encoding("distributed", task.factors, task.grid, task.bases).to_matrix()
        prefixes = tuple(f"{factor}: " for factor in task.bases)
        for name, curve in zip(encoded.rows, encoded.values, strict=True):
            if name.startswith(prefixes) and name in self.Z.rows:
                row = values[self.Z.rows.index(name)]
                known = curve[~is_new]
                # Least-squares fit of row = scale * curve on the old domains.
                scale = row[~is_new] @ known / (known @ known) if known @ known > 1e-12 else 1
                row[is_new] = scale * curve[is_new]

    def _get_extra_columns(self, task: Task) -> tuple[list[Domain], np.ndarray]:
        """Return the columns that a table of domains added outside the grid, while the factors are the same."""
        if set(task.factors) != set(self.factors):
            return [], self.Z.values[:, :0]
        order = list(map(self.factors.index, task.factors))
        old_grid, new_grid = set(self.grid), set(task.grid)
        reordered = {old: tuple(old[index] for index in order) for old in self.Z.domains if old not in old_grid}
        extra = {old: new for old, new in reordered.items() if new not in new_grid}
        return list(extra.values()), self.Z(list(extra))

    def _build_new_rows(self, task: Task, is_new: np.ndarray, is_nonzero: np.ndarray) -> list[tuple[str, np.ndarray]]:
        """Continue Z's pattern: a row per new level if levels have rows, and per new domain if domains have."""
        rows: list[tuple[str, np.ndarray]] = []
        common_levels = self.find_common_levels(task)
        if any(row.startswith(tuple(f"{factor}: " for factor in common_levels)) for row in self.Z.rows):
            known_rows = {
                _format_row_name(factor, level) for factor, levels in common_levels.items() for level in levels
            }
            known_rows |= set(self.Z.rows)
            encoded = Encoding("distributed", task.factors, task.grid, task.bases).to_matrix()
            curves = tuple(f"{factor}: " for factor in task.bases if factor in common_levels)
            for name, row in zip(encoded.rows, encoded.values, strict=True):
                if name not in known_rows and not name.startswith(curves):
                    rows.append((name, row))
                    is_nonzero = is_nonzero | (row != 0)
        has_domain_rows = not set(self.Z.rows).isdisjoint(map(label, self.grid))
        for index in np.flatnonzero(is_new & (has_domain_rows | ~is_nonzero)):
            rows.append((label(task.grid[index]), np.arange(len(task.grid)) == index))
        return rows


def _format_row_name(factor: Hashable, level: str) -> str:
    """Return the name that a distributed encoding gives to a level's row."""
    return f"{factor}: {label((level,))}"
