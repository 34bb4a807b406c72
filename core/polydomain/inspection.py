"""Inspection of a fitted model: feature effects, factor tables, weight structure and the equivalent method."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from polydomain.descriptors.encodings import Encoding
from polydomain.domains import Domain, find_levels
from polydomain.methods import METHODS, Method
from polydomain.models.tensor import TensorModel
from polydomain.objective.factorisations import FACTORISATIONS, RANK_LABELS
from polydomain.preprocessing.features import FeatureEncoder
from polydomain.preprocessing.targets import ClassTargetEncoder
from polydomain.tasks import Task


def compute_effects(model: TensorModel, Z: np.ndarray, domains: Sequence[Domain] | None = None) -> np.ndarray:
    """Return the feature effects for the descriptors ``Z`` (B, M), shape (M, C, D).

    An effect is the change in score per standard deviation of a numeric feature, or from 0 to 1 of a level's indicator.
    """
    weights = model.unscale_weights(model.generate_weights(Z), domains)[..., :-1]
    numeric_count = len(model.features.numeric_columns)
    weights[..., numeric_count:] *= model.features.inverse_scale[numeric_count:]
    return weights


def compute_contributions(model: TensorModel, domain: Domain) -> dict[str, np.ndarray]:
    """Return the (C, D) contribution of each non-zero row of z, by row name. They sum to the effects of ``domain``."""
    z = model.descriptor([domain])[:, 0]
    active_rows = np.flatnonzero(z)
    row_names = [model.descriptor.rows[row] for row in active_rows]
    contributions = compute_effects(model, np.diag(z)[:, active_rows], [domain])
    return dict(zip(row_names, contributions, strict=True))


def compute_level_effects(model: TensorModel, factor_index: int, level: str, class_label: object = None) -> np.ndarray:
    """Return the mean effects over the training domains whose factor ``factor_index`` has ``level``, shape (D,).

    ``class_label`` selects the output in classification. The result is NaN if training had no such domain or class.
    """
    domains = [domain for domain in model.domains if domain[factor_index] == level]
    class_labels = model.target.names.tolist() if isinstance(model.target, ClassTargetEncoder) else [None]
    if not domains or class_label not in class_labels:
        return np.full(len(model.features.names), np.nan)
    mean = compute_effects(model, model.descriptor(domains), domains).mean(axis=0)
    return (np.vstack([-mean, mean]) if len(class_labels) == 2 else mean)[class_labels.index(class_label)]


def compute_activity_map(task: Task, features: FeatureEncoder, row_mask: np.ndarray) -> np.ndarray:
    """Return the mean standardised features of the rows in ``row_mask`` (Fig. 7), shape (D,); NaN if it is empty."""
    if not row_mask.any():
        return np.full(len(features.names), np.nan)
    return features.encode(task.frame[row_mask])[:, :-1].mean(axis=0)


def compute_level_profiles(
    task: Task, column: str, levels: Sequence[str], row_subsets: Sequence[np.ndarray], values: np.ndarray
) -> np.ndarray:
    """Return the mean of ``values`` (N,) at each of ``levels`` of ``column``, shape (subsets, levels)."""
    codes, names = find_levels(task.frame[column])
    means = [pd.Series(values[rows], dtype=float).groupby(codes[rows]).mean() for rows in row_subsets]
    return np.array([mean.reindex(pd.Index(names).get_indexer(levels)) for mean in means])


def build_factor_table(model: TensorModel, name: str) -> pd.DataFrame:
    """Return the factor ``name`` of W, with its first rank axis as rows and its other axes flattened into columns."""
    subscripts = FACTORISATIONS[model.method.factorisation].factor_subscripts[name]
    rank_axis = next(index for index, axis in enumerate(subscripts) if axis not in "bcd")
    factor = np.moveaxis(model.components[name], rank_axis, 0)
    labels_by_axis = {"b": model.descriptor.rows, "c": model.output_names, "d": model.features.names}
    column_labels = [
        labels_by_axis.get(axis) or [str(number) for number in range(1, size + 1)]
        for axis, size in zip(subscripts.replace(subscripts[rank_axis], ""), factor.shape[1:], strict=True)
    ]
    # Axes of length 1 are omitted from the column names, unless there are no others.
    labelled_axes = [names for names in column_labels if len(names) > 1] or column_labels[:1]
    columns = [", ".join(names) for names in product(*labelled_axes)]
    return pd.DataFrame(factor.reshape(len(factor), -1), [f"pattern {k}" for k in range(1, len(factor) + 1)], columns)


def build_rank_loss_table(model: TensorModel) -> pd.DataFrame:
    """Return ``loss / best_loss - 1`` for the lowest validation loss at each combination of ranks that was tried.

    The first rank indexes the columns, and the other ranks index the rows.
    """
    first_rank_name, *other_rank_names = [
        RANK_LABELS[name] for name in FACTORISATIONS[model.method.factorisation].rank_axes
    ] or [""]
    candidates = [
        (candidate.ranks[0], candidate.ranks[1:], candidate.score) for candidate in model.trials if candidate.ranks
    ]
    table = (
        pd.DataFrame(candidates, columns=["first", "others", "loss"])
        .groupby(["others", "first"])["loss"]
        .min()
        .unstack()
    )
    table.index = pd.Index([", ".join(map(str, ranks)) for ranks in table.index], name=", ".join(other_rank_names))
    return (table / min((loss for *_, loss in candidates), default=1) - 1).rename_axis(columns=first_rank_name)


def find_latent_groups(model: TensorModel) -> list[list[str]]:
    """Return the row names of Z, grouped by the latent component of ``W = P Q`` that contributes most to each."""
    contribution_norms = (
        np.linalg.norm(model.components["Q"], axis=1) * np.linalg.norm(model.components["P"], axis=0)[:, None]
    )
    dominant_components = pd.Series(contribution_norms.argmax(axis=0), model.descriptor.rows)[
        contribution_norms.any(axis=0)
    ]
    return [list(rows) for rows in dominant_components.groupby(dominant_components).groups.values()]


@dataclass(frozen=True)
class WeightStructure:
    """The parameter count, sparsity and spectrum of a fitted W."""

    parameter_count: int
    """The number of fitted parameters, intercepts included."""
    separate_parameter_count: int
    """The number of parameters in one unconstrained linear model per domain."""
    feature_norms: np.ndarray
    """The L2 norm of each feature's weights, with those of its splines; zero for an unused feature."""
    singular_values: np.ndarray
    """The singular values of W as a (D, C B) matrix. Those up to 1e-5 times the largest are set to zero."""


def compute_weight_structure(model: TensorModel) -> WeightStructure:
    """Return the ``WeightStructure`` of ``model.tensor``."""
    B, C, design_width = model.tensor.shape  # D features and the intercept
    W = model.tensor[..., :-1].reshape(B * C, design_width - 1)
    singular_values = np.linalg.svd(W, compute_uv=False)
    features = model.features
    squared_norms = np.square(W).sum(axis=0)
    if not model.layers:
        spline_sources = [curve.feature_index for curve in features.curves for _ in range(curve.width)]
        squared_norms = np.bincount(np.array([*range(features.linear_count), *spline_sources], int), squared_norms)
    return WeightStructure(
        parameter_count=sum(factor.size for factor in model.components.values()) + B * C,
        separate_parameter_count=len(model.domains) * C * design_width,
        feature_norms=np.sqrt(squared_norms),
        singular_values=singular_values * (singular_values > 1e-5 * singular_values.max(initial=0)),
    )


def find_equivalent_method(model: TensorModel) -> Method | None:
    """Return the method in ``METHODS`` that has the same objective as ``model``, or None.

    Two descriptor matrices are equivalent if their Gram matrices ``Z'Z`` are equal up to a scale, which the penalty
    absorbs. At full rank, a factorisation without factor penalties reduces to ridge.
    """
    Z = model.describe_domains(model.domains)
    gram = Z.T @ Z
    method = model.method
    if not gram.any():
        return None
    if model.mixing is not None or (model.row_groups and getattr(model.descriptor, "name", "") == method.encoding):
        return method

    def has_same_descriptor(other: Method) -> bool:
        Z = Encoding(other.encoding, model.factors, model.domains, attributes=model.attributes)(model.domains)
        return np.allclose(gram / gram.max(), Z.T @ Z / (Z.T @ Z).max())

    def has_same_structure(other: Method) -> bool:
        return (other.factorisation, other.penalties) == (method.factorisation, method.penalties)

    candidates = [other for other in (method, *METHODS.values()) if has_same_structure(other)]
    if not method.penalties and model.settings.ranks == model.full_ranks:
        if match := next(filter(has_same_descriptor, (METHODS[key] for key in ("aggregation", "sdl", "feda"))), None):
            return match
        # RMTL's Gram matrix is a positive constant plus a multiple of the identity.
        off_diagonal = gram[0, 1]
        if off_diagonal > 0 and np.allclose(
            gram / off_diagonal, 1 + (gram[0, 0] / off_diagonal - 1) * np.eye(len(gram))
        ):
            return METHODS["rmtl"]
        candidates.append(METHODS["parametrised"])
    return next(filter(has_same_descriptor, candidates), None)
