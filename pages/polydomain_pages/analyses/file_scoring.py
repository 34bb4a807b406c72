"""Score a user's file with a model, for the command line and the Predict page."""

from collections.abc import Hashable
from dataclasses import replace

import pandas as pd

from polydomain.domains import label
from polydomain.errors import InputError, format_list
from polydomain.estimators import Estimator
from polydomain.preprocessing.targets import ClassTargetEncoder
from polydomain.scoring import ScoredRows
from polydomain_datasets.own import Derivation, Reading, Table
from polydomain_datasets.own.column_names import make_unique_name
from polydomain_pages.scenario.attribute_file import AttributeFile
from polydomain_pages.scenario.user_data import DataSource, read_with_fallback


def get_target_name(estimator: Estimator) -> str | None:
    """Return the name of the target, if the model file records it."""
    extra = getattr(estimator, "extra_", None)
    name = extra.get("target") if isinstance(extra, dict) else None
    return str(name) if name else None


def predict_frame(
    estimator: Estimator, X: pd.DataFrame, derive: bool = True, level: float | None = None
) -> tuple[pd.DataFrame, ScoredRows]:
    """Return a row for each row of ``X`` with its predictions, and class probabilities where the loss gives them.

    With ``level``, the last columns bound each target, or the probability of the second of two classes.
    """
    scored_rows = estimator.score_rows(X, derive, level)
    target = estimator.model_.target
    name = get_target_name(estimator) or "value"
    predictions = pd.DataFrame(scored_rows.predictions, X.index)
    names = scored_rows.targets or (
        [name] if predictions.shape[1] == 1 else [f"{name} {index + 1}" for index in predictions]
    )
    predictions.columns = [f"predicted {name}" for name in names]
    tables = [predictions]
    if isinstance(target, ClassTargetEncoder) and target.family.has_probabilities:
        prefixes = [f"{name}: " for name in scored_rows.targets] or [""]
        columns = [f"chance of {prefix}{class_name}" for prefix in prefixes for class_name in target.names]
        tables.append(pd.DataFrame(target.predict_proba(scored_rows.scores).reshape(len(X), -1), X.index, columns))
        names = columns[1::2]
    if scored_rows.intervals is not None:
        columns = [f"{bound} {name}" for name in names for bound in ("lower", "upper")]
        tables.append(pd.DataFrame(scored_rows.intervals.reshape(len(X), -1), X.index, columns))
    return pd.concat(tables, axis=1), scored_rows


def list_messages(scored_rows: ScoredRows) -> list[str]:
    """Return the messages of ``scored_rows``, and one on the intervals of its new domains."""
    if scored_rows.intervals is None or not scored_rows.new_domains:
        return scored_rows.messages
    labels = format_list(map(label, scored_rows.new_domains))
    return [*scored_rows.messages, f"Training had no rows from {labels}, so the intervals are wider there."]


def read_model_inputs(
    estimator: Estimator, source: DataSource, keep_all_rows: bool
) -> tuple[Table, pd.DataFrame, list[str]]:
    """Return the file's table, the frame that ``estimator`` takes, and the messages from reading them."""
    if not hasattr(estimator, "feature_names_in_"):
        raise InputError("This model was fitted to columns without names, so it can be used from Python only.")
    derivation = Derivation.from_json(estimator.derivation_) if estimator.derivation_ else None
    notes: list[str] = []
    table = _read_new_table(source, derivation or Derivation(()), notes, keep_all_rows)
    X = derivation.read_sources(table, set(estimator.feature_names_in_), notes) if derivation else table.frame
    # The model matches such levels and reports it, so the reader's note on them would be false here.
    return table, X, [*(note for note in table.notes if note not in table.similar_level_notes), *notes]


def score_file(estimator: Estimator, source: DataSource, level: float | None = None) -> tuple[pd.DataFrame, list[str]]:
    """Return each row of the file with its predictions, and the messages from reading and scoring it."""
    table, X, notes = read_model_inputs(estimator, source, keep_all_rows=True)
    predictions, scored_rows = predict_frame(estimator, X, level=level)
    predictions.columns = [make_unique_name(name, table.columns) for name in predictions.columns]
    input_columns = table.frame[list(table.columns)].assign(**table.raw_text)
    messages = list(dict.fromkeys([*notes, *list_messages(scored_rows)]))
    return pd.concat([input_columns, predictions], axis=1), messages


def _read_new_table(source: DataSource, derivation: Derivation, notes: list[str], keep_all_rows: bool) -> Table:
    """Read ``source``, using the training file's read options only to resolve ambiguities.

    A message is appended to ``notes`` for each ambiguity that is resolved in this way.
    """
    training_options = derivation.reading
    requested_options = source.reading
    read_options = replace(
        requested_options, pattern=requested_options.pattern or training_options.pattern, shape=training_options.shape
    )
    # 24-01-31 is also a valid date with the year last.
    if training_options.dates == "year-first" and not read_options.dates:
        read_options = replace(read_options, dates=training_options.dates)
        notes.append("Dates such as 24-01-31 were read year-first, as in the training file.")
    source = replace(source, reading=read_options)
    return read_with_fallback(
        source, training_options, notes, keep_all_rows=keep_all_rows, max_years=derivation.max_years
    )


def add_attribute_file(estimator: Estimator, source: DataSource, options: Reading) -> list[str]:
    """Describe further domains to ``estimator``, and return the messages. ``options`` resolves ambiguous cells."""
    model = estimator.model_
    key_factors = model.attributes.table.factors if model.attributes else model.factors
    levels: dict[Hashable, list[str]] = {factor: model.factor_levels.get(factor, []) for factor in key_factors}
    attribute_file = AttributeFile.from_source(source, levels, options)
    return [
        *(f"{source.name}: {note}" for note in attribute_file.notes),
        *estimator.extend_attributes(attribute_file.table),
    ]
