"""Conversion of a fitted scikit-learn histogram booster to a ``Forest``.

scikit-learn has no public interface to its trees. This module alone reads its private attributes, and a test compares
the result with scikit-learn's own predictions.
"""

from typing import Any

import numpy as np

from polydomain.models.forest import BIN_COUNT, MAX_LEAVES, MISSING_BIN, Forest


def export_forest(booster: Any, round_count: int) -> Forest:
    """Return the first ``round_count`` rounds of ``booster``, which was fitted to bins with NaN for ``MISSING_BIN``.

    Output ``c`` is the booster's raw prediction ``c``.
    """
    base_scores = booster._baseline_prediction[0]
    trees = [tree for round_trees in booster._predictors[:round_count] for tree in round_trees]
    nodes = np.concatenate([tree.nodes for tree in trees], dtype=trees[0].nodes.dtype)
    node_counts = np.array([len(tree.nodes) for tree in trees])
    node_trees = np.arange(len(trees)).repeat(node_counts)
    roots = (node_counts.cumsum() - node_counts)[node_trees]
    # Nodes are in preorder, so a left subtree is the nodes from the left child up to the right child.
    is_leaf = nodes["is_leaf"].astype(bool)
    leaf_indices = is_leaf.cumsum() - is_leaf
    leaf_indices -= leaf_indices[roots]
    leaf_values = np.zeros((len(trees), MAX_LEAVES))
    leaf_values[node_trees[is_leaf], leaf_indices[is_leaf]] = nodes["value"][is_leaf]

    split_nodes = nodes[~is_leaf]
    columns = split_nodes["feature_idx"]
    goes_right = np.arange(BIN_COUNT) > split_nodes["num_threshold"][:, None]
    goes_right[:, MISSING_BIN] = split_nodes["missing_go_to_left"] == 0
    if booster.is_categorical_ is not None:
        # The booster moves categorical columns to the front, and numbers the categories that it saw consecutively.
        left_codes = np.unpackbits(
            np.vstack([tree.raw_left_cat_bitsets for tree in trees]).astype("<u4").view(np.uint8),
            axis=1,
            bitorder="little",
        )
        categorical_splits = np.flatnonzero(split_nodes["is_categorical"])
        bitset_counts = np.array([len(tree.raw_left_cat_bitsets) for tree in trees])
        bitset_indices = (bitset_counts.cumsum() - bitset_counts)[node_trees[~is_leaf]] + split_nodes["bitset_idx"]
        goes_right[categorical_splits] = goes_right[categorical_splits, MISSING_BIN, None]
        for column, categories in enumerate(booster._preprocessor.named_transformers_["encoder"].categories_):
            selected, category_bins = np.flatnonzero(columns == column), categories[~np.isnan(categories)].astype(int)
            is_right = left_codes[bitset_indices[selected], : len(category_bins)] == 0
            goes_right[np.ix_(selected, category_bins)] = is_right
        columns = np.argsort(~booster.is_categorical_, kind="stable")[columns]
    left_leaves = [leaf_indices[roots[~is_leaf] + split_nodes[child]] for child in ("left", "right")]
    return Forest(
        base_scores,
        leaf_values,
        np.arange(len(trees), dtype=np.int32) % len(base_scores),
        np.column_stack([node_trees[~is_leaf], columns, *left_leaves]).astype(np.int32),
        np.packbits(goes_right, axis=1),
    )
