"""Finding the factors and features whose effects the training rows cannot tell apart."""

from collections.abc import Hashable
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from polydomain.models.tensor import TensorModel
from polydomain.tuning.variance_layout import BlockKind, ColumnBlocks


def find_confounding(model: TensorModel) -> dict[Hashable, str]:
    """Return a phrase for each affected factor or feature, such as "nested in 'region'"."""
    codes = {
        factor: pd.factorize(np.array(levels))[0]
        for factor, levels in zip(model.factors, zip(*model.domains, strict=True), strict=True)
        if len(set(levels)) > 1
    }
    phrases: dict[Hashable, list[str]] = {}
    for factor, other in permutations(codes, 2):
        if relation := _classify_relation(codes[factor], codes[other]):
            phrases.setdefault(factor, []).append(f"{relation} '{other}'")
    for factor, factor_codes in codes.items():
        for feature in _find_constant_features(model, factor_codes) if model.posterior else ():
            phrases.setdefault(feature, []).append(f"constant within each '{factor}'")
    return {name: "; ".join(items) for name, items in phrases.items()}


def _classify_relation(codes: np.ndarray, other_codes: np.ndarray) -> str:
    """Compare two factors by the connected components of the graph whose edges are the domains."""
    count, other_count = codes.max() + 1, other_codes.max() + 1
    graph = coo_array((np.ones(len(codes)), (codes, count + other_codes)), shape=(count + other_count,) * 2)
    component_count = connected_components(graph, directed=False)[0]
    if component_count == 1:
        return ""
    if component_count == count == other_count:
        return "confounded with"
    return {other_count: "nested in", count: "contains"}.get(component_count, "partly confounded with")


def _find_constant_features(model: TensorModel, codes: np.ndarray) -> list[Hashable]:
    """Return the features that vary between the levels ``codes`` (M,) of a factor, and within none of them."""
    curvature = model.require_posterior().curvature
    squares = curvature.diagonal(axis1=1, axis2=2).sum(axis=0)
    level_sums = pd.DataFrame(curvature[:, -1]).groupby(codes).sum().to_numpy()
    within_squares = squares - (level_sums**2 / level_sums[:, -1:].clip(min=1e-300)).sum(axis=0)
    columns = ColumnBlocks.from_features(model.features)
    is_constant = np.bincount(columns.indices, within_squares) < 1e-6 * np.bincount(columns.indices, squares)
    return [
        name
        for (kind, name), flag in zip(columns.blocks, is_constant, strict=True)
        if flag and kind is BlockKind.LINEAR
    ]
