"""Stack several tables, or several target columns, into one table with a factor that identifies each row's origin."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from polydomain.errors import InputError, format_list
from polydomain.tasks import TARGET_FACTOR_KEY


def stack_rows(factor: str, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate ``tables`` and add the categorical column ``factor``, whose levels are the keys in their order."""
    codes = np.repeat(np.arange(len(tables)), [len(table) for table in tables.values()])
    return pd.concat(tables.values(), ignore_index=True).assign(
        **{factor: pd.Categorical.from_codes(codes, list(tables))}
    )


def stack_targets(
    frame: pd.DataFrame,
    targets: Sequence[str],
    task: str = "task",
    target: str = "target",
    row: str = "row",
    *,
    common_scale: bool = False,
) -> pd.DataFrame:
    """Convert multi-task data to multi-domain data: one row per non-missing value of ``targets``.

    The column ``task`` holds the target's name and is an ordinary factor. The column ``row`` holds the index of the
    original row. Use it as the groups of a split, or a test row's other targets leak into training.

    The result's ``attrs`` make a model standardise each target separately, unless ``common_scale`` is set.
    """
    if len(set(targets)) < max(len(targets), 2):
        raise InputError(f"targets must name two or more different columns, got {list(targets)}.")
    if unknown_columns := [name for name in targets if name not in frame.columns]:
        raise InputError(
            f"No column is named {format_list(map(repr, unknown_columns))}. There are: {format_list(frame.columns)}."
        )
    if len({frame[name].dtype.kind in "biuf" for name in targets}) > 1:
        raise InputError(f"The targets {format_list(map(repr, targets))} must be all numbers or all text.")
    features = frame.drop(columns=list(targets))
    if conflicting_columns := [name for name in (task, target, row) if name in features.columns]:
        raise InputError(
            f"Stacking adds the column {format_list(map(repr, conflicting_columns))}, which the table already has."
        )
    tables = {name: features.assign(**{target: frame[name], row: np.arange(len(frame))}) for name in targets}
    stacked = stack_rows(task, {name: table.dropna(subset=target) for name, table in tables.items()})
    if not common_scale:
        stacked.attrs[TARGET_FACTOR_KEY] = task
    return stacked
