"""A sum of decision trees over binned columns, stored as plain arrays, and prediction with it.

Trees have no child pointers. Each tree's leaves are numbered from left to right, and a split that sends a row to the
right excludes the leaves of its left subtree. The row's leaf is the first one that no split excludes, so prediction is
one table lookup and one bitwise AND per column, for many trees at once (QuickScorer; Lucchese et al., 2015).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

BIN_COUNT = 256
MISSING_BIN = 0
MAX_LEAVES = 32
"""A tree's leaves are the bits of one ``uint32``."""
_BLOCK_TREES = 64
_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Forest:
    """T trees with S splits in all. An output's score is its base score plus the leaf values of its trees."""

    base_scores: np.ndarray
    """Shape (C,)."""
    leaf_values: np.ndarray
    """Shape (T, ``MAX_LEAVES``), padded with zeros."""
    tree_outputs: np.ndarray
    """The output index of each tree, shape (T,)."""
    splits: np.ndarray
    """Shape (S, 4), sorted by tree: the tree, the column, and the start and stop of the left subtree's leaves."""
    right_bins: np.ndarray
    """For each split, a bit per bin that is set if the bin goes to the right; shape (S, ``BIN_COUNT`` / 8)."""

    @classmethod
    def from_sum(cls, forests: Sequence[Forest], weights: Sequence[float]) -> Forest:
        """Return the forest whose scores are the sum of the scores of ``forests``, each times its weight."""
        first_trees = np.cumsum([0, *(len(forest.leaf_values) for forest in forests)], dtype=np.int32)
        splits = np.vstack([forest.splits for forest in forests])
        splits[:, 0] += first_trees[:-1].repeat([len(forest.splits) for forest in forests])
        return cls(
            np.asarray(weights) @ np.array([forest.base_scores for forest in forests]),
            np.vstack([weight * forest.leaf_values for forest, weight in zip(forests, weights, strict=True)]),
            np.concatenate([forest.tree_outputs for forest in forests]),
            splits,
            np.vstack([forest.right_bins for forest in forests]),
        )

    def compute_scores(self, bins: np.ndarray) -> np.ndarray:
        """Return the (N, C) scores of the rows ``bins``, a ``uint8`` array of shape (N, columns)."""
        scores = np.tile(self.base_scores, (len(bins), 1))
        bin_count = int(bins.max(initial=0)) + 1
        for first_tree in range(0, len(self.leaf_values), _BLOCK_TREES):
            trees = slice(first_tree, first_tree + _BLOCK_TREES)
            leaf_values = self.leaf_values[trees]
            columns, tables = self._build_mask_tables(first_tree, len(leaf_values), bin_count)
            output_indicators = (self.tree_outputs[trees, None] == np.arange(len(self.base_scores))).astype(float)
            offsets = MAX_LEAVES * np.arange(len(leaf_values)) - 1
            for first_row in range(0, len(bins), _BLOCK_ROWS):
                block = bins[first_row : first_row + _BLOCK_ROWS]
                masks = np.full((len(block), len(leaf_values)), ~np.uint32(0))
                for column, table in zip(columns, tables, strict=True):
                    masks &= table.take(block[:, column], axis=0)
                leaf_indices = np.bitwise_count(masks ^ (masks - 1)) + offsets  # of the lowest set bit
                scores[first_row : first_row + _BLOCK_ROWS] += leaf_values.take(leaf_indices) @ output_indicators
        return scores

    def _build_mask_tables(self, first_tree: int, tree_count: int, bin_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the columns that the trees use, and the leaves that each bin allows, shape (columns, bins, trees)."""
        start, stop = self.splits[:, 0].searchsorted([first_tree, first_tree + tree_count])
        trees, split_columns, leaf_starts, leaf_stops = self.splits[start:stop].T.astype(np.int64)
        columns, column_indices = np.unique(split_columns, return_inverse=True)
        left_leaves = ((1 << leaf_stops) - (1 << leaf_starts)).astype(np.uint32)
        masks = ~(np.unpackbits(self.right_bins[start:stop], axis=1, count=bin_count) * left_leaves[:, None])
        tables = np.full((len(columns), tree_count, bin_count), ~np.uint32(0))
        # A tree's splits are consecutive, so those at the same offset from their tree's first write to distinct cells.
        offsets = np.arange(len(trees)) - trees.searchsorted(trees)
        for offset in range(offsets.max(initial=-1) + 1):
            selected = offsets == offset
            tables[column_indices[selected], trees[selected] - first_tree] &= masks[selected]
        return columns, np.ascontiguousarray(tables.mT)
