"""Evaluate a two-view method on the test rows of a trial."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from polydomain.evaluation.metrics import compute_confusion_matrix
from polydomain.evaluation.summaries import FitResult
from polydomain.evaluation.trial import Score, Trial
from polydomain.multiview import retrieval
from polydomain.multiview.embedding import SharedEmbedding
from polydomain.multiview.methods import TwoViewConfig
from polydomain.multiview.training import Views, fit_shared_embedding
from polydomain.utils.locking import locked_cached_property

QUERY_DIRECTIONS = (("first",), ("second",))
"""The keys of ``Score.per_domain``: two-view scores are stored per query view instead of per domain."""
MAX_TEST_ROWS = 5000
SIGNIFICANT_Z_SCORE = 2.58
"""The one-sided 0.5% critical value of the standard normal distribution."""


@dataclass(frozen=True)
class TwoViewResult(FitResult):
    """Test metrics. ``scores`` has "map" and, with classes, "accuracy" and "first" (precision at rank 1)."""

    chance_levels: dict[str, float]
    """The baseline of each score: a random ranking, or always predicting the majority class."""
    class_axes: list[object]
    """The class of each axis if the axes are a classifier's scores, and otherwise empty."""
    correlations: np.ndarray
    """The correlation between the views along each axis, on the test rows."""
    training_correlations: np.ndarray
    """The same correlations on the training rows, which are biased upwards."""
    is_significant: bool
    """Whether the z-score of the test correlations exceeds ``SIGNIFICANT_Z_SCORE``."""
    notes: list[str]

    @property
    def correlation_threshold(self) -> float:
        """Two standard deviations of the correlation between independent views on ``test_row_count`` rows."""
        return min(2 / max(self.test_row_count - 1, 1) ** 0.5, 1)


@dataclass(frozen=True)
class TwoViewEvaluation:
    """A fitted embedding, and each view's coordinates of a sample of the test rows."""

    trial: Trial
    shared_embedding: SharedEmbedding
    test_indices: np.ndarray
    """Indices into the test rows, in random order. The first ``gallery_size`` form the retrieval gallery."""
    embeddings: tuple[np.ndarray, np.ndarray]

    @classmethod
    def from_trial(cls, trial: Trial, views: Views, config: TwoViewConfig) -> TwoViewEvaluation:
        """Fit ``config`` on the training rows, and embed up to ``MAX_TEST_ROWS`` test rows."""
        shared_embedding = fit_shared_embedding(trial.task.subset(trial.train_mask), views, config, trial.seed)
        test_indices = retrieval.sample_row_indices(int(trial.test_mask.sum()), MAX_TEST_ROWS)
        frame = trial.task.frame.iloc[np.flatnonzero(trial.test_mask)[test_indices]]
        return cls(
            trial,
            shared_embedding,
            test_indices,
            (shared_embedding.embed_view(frame, 0), shared_embedding.embed_view(frame, 1)),
        )

    @locked_cached_property
    def row_indices(self) -> np.ndarray:
        """The sampled test rows as indices into the whole task."""
        return np.flatnonzero(self.trial.test_mask)[self.test_indices]

    @locked_cached_property
    def y_true(self) -> np.ndarray | None:
        """The classes of the sampled test rows, or None if the task has no classes."""
        return self.trial.task.y[self.row_indices] if self.trial.task.classify else None

    @property
    def gallery_size(self) -> int:
        """The number of rows that each query is ranked against."""
        return min(len(self.test_indices), retrieval.MAX_GALLERY_SIZE)

    def retrieve_matches(self, query_indices: np.ndarray, view: int, count: int) -> np.ndarray:
        """Return the indices of the ``count`` gallery rows whose other view best matches ``view`` of each query."""
        return retrieval.find_nearest(
            self.embeddings[view][query_indices], self.embeddings[1 - view][: self.gallery_size], count
        )

    def compute_loadings(self, view: int) -> pd.DataFrame:
        """Return the correlation of each feature of ``view`` with each of its axes, shape (D, K)."""
        feature_encoder = self.shared_embedding.encoders[view].feature_encoder
        design = feature_encoder.encode(self.trial.task.frame.iloc[self.row_indices])[:, :-1]
        products = retrieval.standardise_columns(design).T @ retrieval.standardise_columns(self.embeddings[view])
        return pd.DataFrame(products / len(design), feature_encoder.names)

    @locked_cached_property
    def predictions(self) -> np.ndarray:
        """The class predicted from each view alone, shape (2, N)."""
        return np.array(
            [
                self.shared_embedding.select_classes(self.shared_embedding.score_classes(embedding, view))
                for view, embedding in enumerate(self.embeddings)
            ]
        )

    def compute_confusion(self, view: int) -> pd.DataFrame:
        """Return test row counts by true class (rows) and by the class predicted from ``view`` (columns)."""
        class_names = np.unique(self.trial.task.y)
        true_codes = self.trial.task.class_codes[self.row_indices]
        return compute_confusion_matrix(true_codes, class_names.searchsorted(self.predictions[view]), class_names)

    @locked_cached_property
    def result(self) -> TwoViewResult:
        """All metrics, without per-row data. Rows of a class that is absent from training count as errors."""
        gallery_indices = np.arange(self.gallery_size)
        shared_embedding = self.shared_embedding
        axis_count = self.embeddings[0].shape[1]
        classes = None if self.y_true is None else self.trial.task.class_codes[self.row_indices]
        gallery_classes = None if classes is None else classes[gallery_indices]
        precisions = retrieval.compute_average_precisions(
            self.embeddings[0][gallery_indices], self.embeddings[1][gallery_indices], gallery_classes
        )
        scores = {"map": self._build_score(precisions)}
        chance_levels = {"map": retrieval.compute_chance_precision(self.gallery_size, gallery_classes)}
        if classes is not None:
            top_matches = np.array([self.retrieve_matches(gallery_indices, view, 1)[:, 0] for view in (0, 1)])
            scores["first"] = self._build_score(classes[top_matches] == gallery_classes)
            scores["accuracy"] = self._build_score(self.predictions == self.y_true)
            chance_levels["first"] = float(np.square(np.bincount(classes[gallery_indices]) / self.gallery_size).sum())
            chance_levels["accuracy"] = float(np.bincount(classes).max() / len(classes))
        train_classes = np.asarray(shared_embedding.classes)
        return TwoViewResult(
            scores,
            train_row_count=int(self.trial.train_mask.sum()),
            test_row_count=len(self.test_indices),
            selected_hyperparameters=shared_embedding.selected_hyperparameters,
            confusion=None,
            undetermined_domains=[],
            unseen_classes=[] if self.y_true is None else np.setdiff1d(self.y_true, train_classes).tolist(),
            chance_levels=chance_levels,
            class_axes=train_classes[-axis_count:].tolist() if shared_embedding.method_spec.is_classifier else [],
            correlations=retrieval.compute_correlations(*self.embeddings),
            training_correlations=retrieval.compute_correlations(*shared_embedding.reference_points),
            is_significant=retrieval.compute_correlation_z_score(*self.embeddings) > SIGNIFICANT_Z_SCORE,
            notes=shared_embedding.notes,
        )

    def _build_score(self, values: np.ndarray) -> Score:
        """Aggregate per-query ``values``, shape (2, queries), into a mean and block influences per query view."""
        means = values.mean(axis=1)
        query_count = values.shape[1]
        query_rows = self.test_indices[:query_count]
        influence = [
            self.trial.sum_block_influence((direction_values - direction_values.mean()) / query_count, query_rows)
            for direction_values in values
        ]
        return Score(
            dict(zip(QUERY_DIRECTIONS, means.tolist(), strict=True)),
            float(means.mean()),
            np.array(influence, np.float32),
        )
