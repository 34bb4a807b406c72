"""The parts of a stage that hold its curves and its posterior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from polydomain.models.posterior import Posterior
from polydomain.models.tensor import TensorModel
from polydomain.persistence.arrays import Arrays, check_condition, get_array
from polydomain.preprocessing.curves import DEGREE, Curve
from polydomain.preprocessing.features import FeatureEncoder
from polydomain.utils.deserialisation import Key


@dataclass(frozen=True)
class PosteriorRecord:
    design_effect: Annotated[float, Key("design_effect")]
    mean_weight: Annotated[float, Key("mean_weight")]


def serialise_curves(curves: Sequence[Curve], arrays: Arrays) -> tuple[int, ...]:
    """Return the feature index of each of ``curves``, and add their arrays to ``arrays``."""
    for number, curve in enumerate(curves):
        arrays |= {f"curve.{number}.knots": curve.knots, f"curve.{number}.coefficients": curve.coefficients}
    return tuple(curve.feature_index for curve in curves)


def deserialise_curves(feature_indices: Sequence[int], arrays: Arrays, features: FeatureEncoder) -> FeatureEncoder:
    """Return ``features``, which has no curves yet, with the stored ones."""
    curves = []
    check_condition(len(set(feature_indices)) == len(feature_indices), "'curves' has duplicates")
    for number, index in enumerate(feature_indices):
        check_condition(0 <= index < len(features.numeric_columns), f"'curves' has no numeric feature {index}")
        knots = get_array(arrays, f"curve.{number}.knots", None).astype(float)
        check_condition(len(knots) > 1 and (np.diff(knots) > 0).all(), f"the knots of curve {number} do not increase")
        coefficients = get_array(arrays, f"curve.{number}.coefficients", len(knots) + DEGREE - 1, None)
        check_condition(0 < coefficients.shape[1] <= len(coefficients), f"curve {number} has an invalid width")
        curves.append(Curve(index, knots, coefficients.astype(float)))
    return features.add_curves(curves)


def serialise_posterior(posterior: Posterior, arrays: Arrays) -> PosteriorRecord:
    """Return the record of ``posterior``, and add its arrays to ``arrays``."""
    arrays |= {
        "posterior.curvature": posterior.curvature,
        "posterior.linear_term": posterior.linear_term,
        "posterior.variances": posterior.variances,
        "posterior.group_degrees": posterior.group_degrees,
        "posterior.dispersion": posterior.dispersion,
        "posterior.residuals": posterior.residual_quantiles,
    }
    return PosteriorRecord(posterior.design_effect, posterior.mean_weight)


def deserialise_posterior(record: PosteriorRecord, arrays: Arrays, model: TensorModel) -> TensorModel:
    """Return ``model`` with the stored posterior."""
    M, G, (_, C, E) = len(model.domains), len(model.group_names), model.tensor.shape
    is_mixed_model = G and not model.layers and model.features.value_range is not None
    check_condition(is_mixed_model and model.method.learns_scales, "its method has no posterior")

    def get_values(name: str, *shape: int | None) -> np.ndarray:
        return get_array(arrays, f"posterior.{name}", *shape).astype(float)

    posterior = Posterior(
        curvature=get_values("curvature", M, E, E),
        linear_term=get_values("linear_term", M, C, E),
        variances=get_values("variances", G, E),
        group_degrees=get_values("group_degrees", G),
        dispersion=get_values("dispersion", C),
        residual_quantiles=get_values("residuals", None, C),
        design_effect=record.design_effect,
        mean_weight=record.mean_weight,
    )
    squares = posterior.variances, posterior.dispersion, posterior.curvature.diagonal(axis1=1, axis2=2)
    check_condition(all((values >= 0).all() for values in squares), "its posterior has a negative variance")
    check_condition(min(record.design_effect, record.mean_weight) > 0, "its posterior has a weight <= 0")
    return replace(model, posterior=posterior)
