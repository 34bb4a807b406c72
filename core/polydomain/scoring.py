"""Scoring of new rows with a fitted model, shared by the estimators, the command line and the dashboard."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from polydomain.base import rename_headers, require_columns
from polydomain.domains import Domain, find_domains
from polydomain.errors import InputError, format_rows
from polydomain.families import MAX_COUNT_RATIO
from polydomain.models.base import FittedModel
from polydomain.models.hybrid import HybridModel
from polydomain.models.posterior import NO_POSTERIOR_MESSAGE
from polydomain.models.tensor import TensorModel
from polydomain.preprocessing.alignment import align_features, align_levels, restore_na_levels
from polydomain.preprocessing.input_schema import InputSchema
from polydomain.preprocessing.targets import ClassTargetEncoder, NumericTargetEncoder
from polydomain.uncertainty.intervals import compute_intervals
from polydomain.utils.row_weights import read_exposure


@dataclass(frozen=True)
class ScoredRows:
    """The model's output for each input row, with the warnings about those rows."""

    scores: np.ndarray
    """Shape (N, C), or (N, T, C) if each row is scored for T stacked targets."""
    predictions: np.ndarray
    notes: tuple[str, ...]
    """One sentence for each column with converted, imputed, unseen or out-of-range values."""
    undetermined_warning: str
    """Names the domains that training does not determine; empty if there are none."""
    targets: tuple[str, ...] = ()
    """The names of the T stacked targets, if each row is scored for all of them."""
    intervals: np.ndarray | None = None
    """If requested: the shape of ``predictions``, with a last axis for the lower and upper bounds."""
    new_domains: tuple[Domain, ...] = ()
    """The rows' domains that had no training rows."""

    @property
    def messages(self) -> list[str]:
        """``notes``, followed by ``undetermined_warning`` if it is not empty."""
        return [*self.notes, *filter(None, [self.undetermined_warning])]


def find_zero_shot_domains(model: FittedModel, domains: Sequence[Domain]) -> np.ndarray:
    """Return a mask of the ``domains`` that had no training rows but are determined by those that had."""
    training_domains = set(model.domains)
    is_unseen = np.array([domain not in training_domains for domain in domains])
    return is_unseen & model.get_determined_mask(domains) if is_unseen.any() else is_unseen


def score_rows(
    model: FittedModel,
    zero_shot_model: TensorModel | None,
    schema: InputSchema,
    frame: pd.DataFrame,
    level: float | None = None,
) -> ScoredRows:
    """Score every row of ``frame``, which holds the model's input columns or the raw columns that ``schema`` names.

    With ``level``, the result includes prediction intervals of that probability.
    """
    notes: list[str] = []
    frame = align_frame(model, schema, frame, notes, "no effect was learned for it")
    # A table without the factor that names the stacked targets is scored once per target.
    is_wide = schema.task in model.factors and schema.task not in frame
    frames = [frame.assign(**{str(schema.task): target}) for target in schema.targets] if is_wide else [frame]
    design = model.features.encode(frame)
    all_scores, all_predictions, all_intervals, all_domains = [], [], [], []
    for target_frame in frames:
        codes, domains = find_domains(target_frame, model.factors)
        scores = model.compute_scores(design, codes, domains)
        if zero_shot_model and (rows := find_zero_shot_domains(model, domains)[codes]).any():
            scores[rows] = zero_shot_model.compute_scores(design[rows], codes[rows], domains)
        target = model.target.select_domains(domains, codes)
        _report_capped_counts(target, scores, notes)
        all_scores.append(scores)
        all_predictions.append(target.apply_exposure(target.predict(scores), frame))
        all_domains += domains
        if level is not None:
            ratios = model.get_error_ratios(domains)[codes] if isinstance(model, HybridModel) else 1.0
            mixed_model = get_mixed_model(model)
            row_weights = _compute_noise_weights(mixed_model, frame)
            bounds = compute_intervals(mixed_model, design, codes, domains, scores, level, row_weights, ratios)
            all_intervals.append(target.apply_exposure(bounds, frame).reshape(*all_predictions[-1].shape, 2))
    notes += model.attributes.list_warnings(all_domains) if model.attributes else []
    training_domains = set(model.domains)

    def stack_targets(arrays: list[np.ndarray]) -> np.ndarray:
        return np.stack(arrays, axis=1) if is_wide else arrays[0]

    return ScoredRows(
        stack_targets(all_scores),
        stack_targets(all_predictions),
        tuple(dict.fromkeys(notes)),
        model.get_prediction_warning(all_domains),
        schema.targets if is_wide else (),
        stack_targets(all_intervals) if all_intervals else None,
        tuple(domain for domain in all_domains if domain not in training_domains),
    )


def _compute_noise_weights(model: TensorModel, frame: pd.DataFrame) -> np.ndarray | float:
    """Return each row's exposure relative to the mean in training, which divides the variance of its rate."""
    if model.target.exposure is None:
        return 1.0
    exposure = read_exposure(frame, model.target.exposure)
    return np.where(exposure > 0, exposure / model.require_posterior().mean_weight, 1)


def get_mixed_model(model: FittedModel) -> TensorModel:
    """Return the part of ``model`` that has a posterior, or raise ``InputError`` if there is none."""
    if model.tensor_model is None or model.tensor_model.posterior is None:
        raise InputError(NO_POSTERIOR_MESSAGE)
    return model.tensor_model


def align_frame(
    model: FittedModel, schema: InputSchema, frame: pd.DataFrame, notes: list[str], consequence: str
) -> pd.DataFrame:
    """Return ``frame`` with headers, values and levels matched to training. Append each change to ``notes``.

    ``consequence`` ends the note about a factor's unseen levels.
    """
    factor_levels = model.factor_levels
    known_levels = model.features.levels | factor_levels
    inputs = [*model.features.numeric_columns, *model.features.levels, *model.factors]
    inputs += [] if model.target.exposure is None else [model.target.exposure]
    schema = schema.select_columns(inputs)
    sources: dict[Hashable, str] = {column.name: column.source for column in schema.columns}
    frame = rename_headers(frame, [*inputs, *sources.values()], notes)
    required = [name if name in frame else sources.get(name, name) for name in inputs if name != schema.task]
    require_columns(frame, required)
    if schema.columns:
        frame = schema.derive_frame(restore_na_levels(frame, known_levels, notes), known_levels, notes)
    frame = align_features(frame, model.features, notes)
    for name, levels in factor_levels.items():
        if name in frame:
            frame[name] = align_levels(frame[name], levels, consequence, notes)
    return frame


def _report_capped_counts(
    target: ClassTargetEncoder | NumericTargetEncoder, scores: np.ndarray, notes: list[str]
) -> None:
    if isinstance(target, NumericTargetEncoder) and (is_capped := target.find_capped_rows(scores)).any():
        rows = format_rows(is_capped)
        notes.append(f"The predicted count was capped at {MAX_COUNT_RATIO} times the training maximum in {rows}.")
