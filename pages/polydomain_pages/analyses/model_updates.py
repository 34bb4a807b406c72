"""Add the rows of a user's file to a saved model."""

from collections.abc import Sequence

import pandas as pd

from polydomain.base import rename_headers
from polydomain.domains import to_level
from polydomain.errors import InputError, format_list, format_rows
from polydomain.estimators import Estimator
from polydomain.preprocessing.alignment import align_levels
from polydomain.preprocessing.conversion import convert_numbers
from polydomain.preprocessing.input_schema import InputSchema
from polydomain.preprocessing.targets import ClassTargetEncoder
from polydomain.scoring import align_frame
from polydomain_datasets.own import Table
from polydomain_datasets.own.feature_derivation import DerivedTableColumn
from polydomain_pages.analyses.file_scoring import get_target_name, read_model_inputs
from polydomain_pages.scenario.user_data import DataSource


def add_file_rows(estimator: Estimator, source: DataSource, target_names: Sequence[str] = ()) -> tuple[int, list[str]]:
    """Update ``estimator`` with the rows of ``source`` that have a target. Return their count and the messages.

    ``target_names`` are the file's target columns, by default those of training. An error leaves ``estimator`` as is.
    """
    model, schema = estimator.model_, InputSchema.from_json(estimator.derivation_)
    table, X, notes = read_model_inputs(estimator, source, keep_all_rows=False)
    targets = _read_targets(estimator, table, target_names or schema.targets or get_target_name(estimator), notes)
    is_stacked = len(schema.targets) > 1
    output_count = 1 if isinstance(model.target, ClassTargetEncoder) else model.target.centre.size
    expected_count = len(schema.targets) if is_stacked else output_count
    if targets.shape[1] != expected_count:
        raise InputError(f"--target names {targets.shape[1]} columns, expected {expected_count} as in training.")
    # The notes come from the whole file, so that their row numbers are the file's.
    align_frame(model, schema, X, notes, "it becomes a new level")
    is_present = targets.notna()
    if not is_stacked:
        is_present.loc[~is_present.all(axis=1)] = False
    if not is_present.any(axis=None):
        raise InputError(f"No row of {source.name} has a value for {format_list(map(repr, targets))}.")
    notes += [f"Rows left out: {count:,} ({reason})." for reason, count in table.dropped.items()]
    notes += [
        f"{name!r} is blank in {format_rows(column.isna().to_numpy())}, which did not update it."
        for name, column in targets.items()
        if column.isna().any()
    ]
    row_mask = is_present.any(axis=1)
    if is_stacked:
        stacked = pd.concat(X.assign(**{str(schema.task): name}) for name in schema.targets)
        value_mask = is_present.to_numpy().T.ravel()
        X, y = stacked[value_mask].reset_index(drop=True), targets.to_numpy().T.ravel()[value_mask]
    else:
        X, y = X[row_mask], targets[row_mask].to_numpy()
    estimator.update_model(X, y[:, 0] if y.shape[1:] == (1,) else y)
    return int(row_mask.sum()), list(dict.fromkeys(notes))


def _read_targets(
    estimator: Estimator, table: Table, names: Sequence[str] | str | None, notes: list[str]
) -> pd.DataFrame:
    """Return the columns ``names`` as numbers, or as the classes of ``estimator``; NaN where they are blank."""
    if not names:
        raise InputError("The model file does not name its target. Name the column with --target.")
    names = [names] if isinstance(names, str) else list(names)
    renamed = rename_headers(table.frame[list(table.columns)], names, notes)
    headers = dict(zip(renamed.columns, table.columns, strict=True))
    if missing_names := [name for name in names if name not in headers]:
        raise InputError(
            f"{table.name} lacks the target {format_list(map(repr, missing_names))}. "
            f"It has: {format_list(table.columns, 20)}."
        )
    target = estimator.model_.target
    if not isinstance(target, ClassTargetEncoder):
        if date_names := [name for name in names if renamed[name].dtype.kind == "M"]:
            raise InputError(f"{date_names[0]!r} should hold numbers, but holds dates.")
        return pd.DataFrame({name: convert_numbers(renamed[name], notes) for name in names})
    classes = list(map(to_level, target.names))
    columns = {}
    for name in names:
        column = DerivedTableColumn(name, "text", name).read_source(table, headers[name], notes)
        levels = align_levels(column, classes, "", notes)
        if unknown_classes := [level for level in levels.unique() if level and level not in classes]:
            raise InputError(
                f"{name!r} holds {format_list(map(repr, unknown_classes))}, but the model's classes are "
                f"{format_list(classes)}. Fit it again to add a class."
            )
        columns[name] = pd.Series([level or None for level in levels], column.index, object)
    return pd.DataFrame(columns)
