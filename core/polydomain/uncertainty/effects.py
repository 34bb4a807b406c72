"""The effects of a mixed model's factors and features, with intervals, and each domain's curve with its band."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from polydomain.descriptors.row_groups import assign_row_groups, get_factor_group
from polydomain.domains import label
from polydomain.errors import InputError, require_choice
from polydomain.models.posterior import MAX_WIDTH
from polydomain.models.tensor import TensorModel
from polydomain.preprocessing.features import RawFeatures
from polydomain.preprocessing.targets import ClassTargetEncoder
from polydomain.uncertainty.confounding import find_confounding
from polydomain.uncertainty.covariance import ScoreCovariance, compute_critical_value

CURVE_POINTS = 41


class _Contrast(NamedTuple):
    """The effect ``x @ T' z`` of the generator T."""

    kind: str
    name: Hashable
    level: str
    z: np.ndarray
    x: np.ndarray


def compute_effect_table(model: TensorModel, level: float | None) -> pd.DataFrame:
    """Return a row per output and effect, with its interval at ``level``. See ``compute_effects`` of the estimators.

    With ``level=None`` the bounds are NaN, and ``model`` needs no posterior. The features of a model with more than
    ``MAX_WIDTH`` design columns are omitted.
    """
    if model.layers:
        raise InputError("A model with hidden layers has no effects per feature.")
    Z = model.descriptor(model.domains)
    contrasts = [*_generate_factor_contrasts(model, Z), *_generate_attribute_contrasts(model)]
    contrasts += _generate_feature_contrasts(model, Z) if model.tensor.shape[2] <= MAX_WIDTH else []
    columns = ["kind", "name", "level", "output", "effect", "lower", "upper", "flag"]
    if not contrasts:
        return pd.DataFrame(columns=columns)
    descriptors, design = np.array([item.z for item in contrasts]), np.array([item.x for item in contrasts])
    weights = np.tensordot(model.scale_descriptors(descriptors.T).T, model.tensor, axes=1)
    effects = np.vecdot(weights, design[:, None])
    widths = np.full_like(effects, np.nan)
    if level is not None:
        widths = _compute_widths(model, ScoreCovariance(model).compute_contrast_variances(descriptors, design), level)
    target = model.target
    scale = (
        1
        if isinstance(target, ClassTargetEncoder)
        else target.family.compute_score_scaling(target.centre, target.scale)[0]
    )
    values = np.stack([effects * scale, (effects - widths) * scale, (effects + widths) * scale], axis=-1)
    flags = find_confounding(model)
    rows = [
        (item.kind, item.name, item.level, output, *output_values, flags.get(item.name, ""))
        for item, item_values in zip(contrasts, values, strict=True)
        for output, output_values in zip(model.output_names, item_values, strict=True)
    ]
    return pd.DataFrame(rows, columns=columns)


def compute_curve_table(model: TensorModel, feature: Hashable, level: float | None) -> pd.DataFrame:
    """Return each training domain's prediction along the numeric ``feature``, with the others at their means.

    For classes it is the probability, or the score if the loss gives none. With ``level=None`` the bounds are NaN, and
    ``model`` needs no posterior.
    """
    features = model.features
    covariance = None if level is None else ScoreCovariance(model)
    require_choice("feature", feature, features.numeric_columns)
    assert features.value_range is not None  # only files of format 1 lack it, and they have no posterior
    index, numeric_count = features.numeric_columns.index(feature), len(features.numeric_columns)
    numbers = np.repeat(features.mean[:numeric_count, None], CURVE_POINTS, axis=1)
    numbers[index] = np.linspace(features.value_range[0, index], features.value_range[1, index], CURVE_POINTS)
    unseen_codes = [np.full(CURVE_POINTS, -1)] * len(features.levels)
    design = features.build_design(RawFeatures(numbers, numbers.sum(axis=1), unseen_codes))
    design[:, :-1] *= np.ptp(design[:, :-1], axis=0) > 0  # the other curves contribute their mean, which is zero

    M = len(model.domains)
    design, codes = np.tile(design, (M, 1)), np.repeat(np.arange(M), CURVE_POINTS)
    scores = model.compute_scores(design, codes, model.domains)
    widths = np.full_like(scores, np.nan)
    if covariance and level is not None:
        widths = _compute_widths(model, covariance.compute_score_variances(design, codes, model.domains), level)
    target = model.target.select_domains(model.domains, codes)
    C = scores.shape[1]

    def predict_output(output_index: int, sign: int) -> np.ndarray:
        shifted_scores = scores + sign * widths * (np.arange(C) == output_index) if sign else scores
        if isinstance(target, ClassTargetEncoder):
            if not target.family.has_probabilities:
                return shifted_scores[:, output_index]
            return target.predict_proba(shifted_scores)[:, output_index - C]
        return target.predict(shifted_scores).reshape(-1, C)[:, output_index]

    keys = {"domain": np.array(list(map(label, model.domains)))[codes], "value": np.tile(numbers[index], M)}
    signs = {"prediction": 0, "lower": -1, "upper": 1}
    tables = [
        pd.DataFrame({"output": name, **keys, **{key: predict_output(number, sign) for key, sign in signs.items()}})
        for number, name in enumerate(model.output_names)
    ]
    return pd.concat(tables, ignore_index=True)


def _compute_widths(model: TensorModel, variances: np.ndarray, level: float) -> np.ndarray:
    """Return the (n, C) half-widths at ``level`` of scores with the (n,) ``variances`` over the dispersion."""
    posterior = model.require_posterior()
    residual_count = len(posterior.residual_quantiles)
    critical_value = compute_critical_value(level, residual_count - 1 if residual_count else None)
    return critical_value * np.sqrt(np.outer(variances, posterior.dispersion))


def _generate_factor_contrasts(model: TensorModel, Z: np.ndarray) -> Iterator[_Contrast]:
    """Yield each level's intercept minus the mean over the levels, without the rows of the other factors."""
    intercept = np.append(np.zeros(model.tensor.shape[2] - 1), 1)
    row_groups = model.row_groups or assign_row_groups(model.descriptor, model.factors)
    for factor, levels in zip(model.factors, zip(*model.domains, strict=True), strict=True):
        other_groups = [get_factor_group(other) for other in model.factors if other != factor]
        own_Z = Z * ~np.isin(row_groups, other_groups)[:, None]
        means = pd.DataFrame(own_Z.T).groupby(np.array(levels), sort=False).mean()
        for name, z in zip(means.index, (means - means.mean()).to_numpy(), strict=True):
            yield _Contrast("factor", factor, label((name,)), z, intercept)


def _generate_attribute_contrasts(model: TensorModel) -> Iterator[_Contrast]:
    """Yield the effect of each attribute on the intercept, as that of a feature."""
    intercept = np.append(np.zeros(model.tensor.shape[2] - 1), 1)
    for name, level, steps in model.attributes.generate_unit_steps() if model.attributes else ():
        z = np.array([steps.get(row, 0.0) for row in model.descriptor.rows])
        yield _Contrast("feature", name, level, z, intercept)


def _generate_feature_contrasts(model: TensorModel, Z: np.ndarray) -> Iterator[_Contrast]:
    """Yield each number's slope per unit, and each text level's difference from the mean row; means over domains."""
    features, z = model.features, Z.mean(axis=1)
    unit_steps = np.diag(np.append(features.inverse_scale, 0))
    start = len(features.numeric_columns)
    for name, x in zip(features.numeric_columns, unit_steps, strict=False):
        yield _Contrast("feature", name, "", z, x)
    for name, levels in features.levels.items():
        block = slice(start, start + len(levels))
        for level, x in zip(levels, unit_steps[block] - features.mean[block] @ unit_steps[block], strict=True):
            yield _Contrast("feature", name, label((level,)), z, x)
        start = block.stop
