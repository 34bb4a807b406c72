"""The fitted embedding that two views share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from polydomain.errors import InputError
from polydomain.multiview.algorithms import ViewMapping, compute_class_scores
from polydomain.multiview.encoders import ViewEncoder
from polydomain.multiview.methods import TwoViewMethodSpec
from polydomain.multiview.retrieval import find_nearest

_BATCH_SIZE = 2000


@dataclass(frozen=True)
class SharedEmbedding:
    """A fitted two-view method. A view is identified by its index, 0 or 1."""

    method_spec: TwoViewMethodSpec
    encoders: Sequence[ViewEncoder]
    mappings: Sequence[ViewMapping]
    selected_hyperparameters: dict[str, object]
    """The hyperparameter values of the final fit."""
    notes: list[str]
    """User-facing messages about subsampling and approximations."""
    classes: np.ndarray | None
    reference_points: Sequence[np.ndarray]
    """Each view's coordinates of up to 2,000 training rows, for k-NN classification."""
    reference_labels: np.ndarray | None
    """The class index of each reference point."""

    def embed_view(self, frame: pd.DataFrame, view: int) -> np.ndarray:
        """Return coordinates, shape (N, K), computed from the columns of ``view`` only."""
        batches = (frame.iloc[start : start + _BATCH_SIZE] for start in range(0, len(frame), _BATCH_SIZE))
        return np.vstack([self.mappings[view](self.encoders[view](batch)) for batch in batches])

    def score_classes(self, coordinates: np.ndarray, view: int) -> np.ndarray:
        """Return class scores, shape (N, C), from the ``coordinates`` of ``view``.

        They are the method's own scores if it is a classifier, and otherwise k-NN vote fractions among the reference
        points of the *other* view. k is the square root of the mean class size.
        """
        if self.method_spec.is_classifier:
            return compute_class_scores(coordinates)
        if self.classes is None or self.reference_labels is None:
            raise InputError("This model was fitted without classes, so it cannot classify. Pass y to fit.")
        reference_points = self.reference_points[1 - view]
        neighbour_count = max(round((len(reference_points) / len(self.classes)) ** 0.5), 1)
        neighbour_labels = self.reference_labels[find_nearest(coordinates, reference_points, neighbour_count)]
        votes = np.zeros((len(coordinates), len(self.classes)))
        np.add.at(votes, (np.arange(len(neighbour_labels))[:, None], neighbour_labels), 1 / neighbour_count)
        return votes

    def select_classes(self, scores: np.ndarray) -> np.ndarray:
        """Return the highest-scoring class for each row of ``scores``, shape (N, C)."""
        assert self.classes is not None
        return self.classes[scores.argmax(axis=1)]
