"""The Z that a ranking of candidate factors implies."""

import numpy as np

from polydomain.descriptors.encodings import SHARED
from polydomain.descriptors.matrix import Matrix
from polydomain.domains import label
from polydomain.tasks import Task
from polydomain_datasets.own import FactorRanking
from polydomain_pages.text.factor_ranking import format_merged_level


def build_suggested_z(task: Task, ranking: FactorRanking, merge_levels: bool) -> Matrix | str:
    """Return a Z with a row per level of each factor of ``task`` and a shared row, by name if it is an encoding.

    A claimed crossing of the factors adds a row per domain. With ``merge_levels``, merged levels share one row.
    """
    has_crossing = any(len(entry.columns) > 1 and set(entry.columns) <= set(task.factors) for entry in ranking.entries)
    if not merge_levels:
        return "distributed+one-hot+constant" if has_crossing else "distributed+constant"
    partitions = {entry.columns: entry.merged_levels for entry in ranking.entries}
    names, rows = [], []
    for index, (factor, levels) in enumerate(zip(task.factors, task.grid_levels, strict=True)):
        groups = {level: group for group in partitions.get((str(factor),), ()) for level in group}
        for group in dict.fromkeys(groups.get(level, (level,)) for level in levels):
            names.append(f"{factor}: {format_merged_level(group)}")
            rows.append([domain[index] in group for domain in task.grid])
    if has_crossing:
        names += map(label, task.grid)
        rows += np.eye(len(task.grid), dtype=bool).tolist()
    return Matrix.of([*names, SHARED], task.grid, [*rows, [True] * len(task.grid)])
