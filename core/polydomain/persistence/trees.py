"""The boosted trees in a model file. Validation bounds every index, and the memory that prediction needs."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from polydomain.descriptors.attributes import AttributeEncoder
from polydomain.errors import InputError
from polydomain.models.boosting import BoostingModel, TreeInputEncoder
from polydomain.models.forest import BIN_COUNT, MAX_LEAVES, Forest
from polydomain.persistence.arrays import Arrays, check_condition, get_array
from polydomain.preprocessing.features import FeatureEncoder
from polydomain.preprocessing.targets import ClassTargetEncoder, NumericTargetEncoder
from polydomain.utils.deserialisation import Key

_MAX_SCORE = 1e30
"""A bound on stored scores, so that their sum cannot overflow."""


@dataclass(frozen=True)
class TreesRecord:
    """The training domains and the selected hyperparameters of a ``BoostingModel``."""

    domains: Annotated[tuple[tuple[str, ...], ...], Key("domains")]
    hyperparameters: Annotated[dict[str, int], Key("hyperparameters")]


@dataclass(frozen=True)
class BlendRecord:
    """How a ``HybridModel`` combines its generator with its trees."""

    tree_weight: Annotated[float, Key("tree_weight")]
    error_ratio: Annotated[float, Key("error_ratio")]

    def __post_init__(self) -> None:
        check_condition(0 <= self.tree_weight <= 1, f"'tree_weight' is {self.tree_weight}, expected 0 to 1")
        check_condition(
            0 <= self.error_ratio <= _MAX_SCORE, f"'error_ratio' is {self.error_ratio}, expected 0 to {_MAX_SCORE}"
        )


def serialise_trees(model: BoostingModel, arrays: Arrays) -> TreesRecord:
    """Return the record of ``model``, and add its arrays to ``arrays``."""
    forest = model.forest
    arrays |= {
        "trees.bin_edges": model.input_encoder.bin_edges,
        "trees.base_scores": forest.base_scores,
        "trees.leaf_values": forest.leaf_values,
        "trees.outputs": forest.tree_outputs,
        "trees.splits": forest.splits,
        "trees.right_bins": forest.right_bins,
    }
    return TreesRecord(model.domains, model.selected_hyperparameters)


def deserialise_trees(
    record: TreesRecord,
    arrays: Arrays,
    features: FeatureEncoder,
    target: ClassTargetEncoder | NumericTargetEncoder,
    factors: tuple[Hashable, ...],
    attributes: AttributeEncoder | None,
) -> BoostingModel:
    """The inverse of ``serialise_trees``, given the encoders and factors of the stage."""
    check_condition(
        {len(domain) for domain in record.domains} == {len(factors)},
        f"'trees.domains' must be non-empty, and each domain must have {len(factors)} levels",
    )
    attribute_count = len(attributes.blocks) if attributes else 0
    bin_edges = get_array(arrays, "trees.bin_edges", len(features.numeric_columns) + attribute_count, None)
    check_condition(
        bin_edges.shape[1] <= BIN_COUNT - 2 and (bin_edges[:, 1:] >= bin_edges[:, :-1]).all(),
        f"each row of array 'trees.bin_edges' must be sorted and have at most {BIN_COUNT - 2} values",
    )
    encoder = TreeInputEncoder(features, record.domains, bin_edges)
    forest = _deserialise_forest(arrays, len(target.base_scores), encoder.column_count)
    return BoostingModel(
        features, target, factors, record.domains, record.hyperparameters, encoder, forest, attributes=attributes
    )


def _check_range(values: np.ndarray, minimum: float, maximum: float, description: str) -> None:
    if (is_outside := (values < minimum) | (values > maximum)).any():
        raise InputError(f"{description} is {values[is_outside][0]}, expected {minimum} to {maximum}")


def _deserialise_forest(arrays: Arrays, output_count: int, column_count: int) -> Forest:
    base_scores = get_array(arrays, "trees.base_scores", output_count).astype(float)
    leaf_values = get_array(arrays, "trees.leaf_values", None, MAX_LEAVES).astype(float)
    tree_outputs = get_array(arrays, "trees.outputs", len(leaf_values), dtype=np.int32)
    splits = get_array(arrays, "trees.splits", None, 4, dtype=np.int32)
    right_bins = get_array(arrays, "trees.right_bins", len(splits), BIN_COUNT // 8, dtype=np.uint8)
    trees, columns, leaf_starts, leaf_stops = splits.T
    _check_range(base_scores, -_MAX_SCORE, _MAX_SCORE, "a value in 'trees.base_scores'")
    _check_range(leaf_values, -_MAX_SCORE, _MAX_SCORE, "a value in 'trees.leaf_values'")
    _check_range(tree_outputs, 0, output_count - 1, "an index in 'trees.outputs'")
    _check_range(trees, 0, len(leaf_values) - 1, "a tree index in 'trees.splits'")
    _check_range(columns, 0, column_count - 1, "a column index in 'trees.splits'")
    # No split can then exclude the last leaf, so every row reaches a leaf.
    _check_range(leaf_starts, 0, MAX_LEAVES - 2, "a leaf start in 'trees.splits'")
    _check_range(leaf_stops, 1, MAX_LEAVES - 1, "a leaf stop in 'trees.splits'")
    _check_range(leaf_stops - leaf_starts, 1, MAX_LEAVES - 1, "the size of a left subtree in 'trees.splits'")
    _check_range(np.bincount(trees), 0, MAX_LEAVES - 1, "a tree's split count in 'trees.splits'")
    check_condition((np.diff(trees) >= 0).all(), "array 'trees.splits' is not sorted by tree")
    return Forest(base_scores, leaf_values, tree_outputs, splits, right_bins)
