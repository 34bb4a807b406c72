"""The scikit-learn estimator for the two-view methods."""

from collections.abc import Callable, Hashable, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted

from polydomain.base import TableEstimator, emit_warnings, rename_headers, require_columns, validate_class_labels
from polydomain.errors import InputError, require_choice
from polydomain.multiview import retrieval, training
from polydomain.multiview.methods import DEFAULT_LANDMARKS, MULTIVIEW, TwoViewConfig
from polydomain.preprocessing.alignment import align_features
from polydomain.tasks import Task


class _BothViewsTransformer(TransformerMixin):
    """Defines the ``transform`` that scikit-learn wraps for ``set_output``, which needs one fixed set of columns."""

    _embed_view: Callable[[Any, int], np.ndarray]

    def transform(self, X: Any) -> np.ndarray:
        return np.hstack([self._embed_view(X, view) for view in (0, 1)])


class _SingleViewMixin:
    """Adds ``view`` outside that wrapper: scikit-learn wraps only the methods of its own subclasses."""

    _embed_view: Callable[[Any, int], np.ndarray]

    def transform(self, X: Any, view: int | None = None) -> np.ndarray:
        """Return the coordinates of ``view`` as an array, shape (N, K).

        If ``view`` is None, return both views' coordinates, shape (N, 2K), in the container that ``set_output``
        selects.
        """
        require_choice("view", view, (0, 1, None))
        return super().transform(X) if view is None else self._embed_view(X, view)  # type: ignore[misc]


class TwoViewModel(_SingleViewMixin, _BothViewsTransformer, TableEstimator):
    """Map two groups of columns into one space, in which the two views of a row lie close together.

    Parameters
    ----------
    views : two lists of column names or indices, optional
        By default the first half of the columns and the rest. They may hold numbers, text or missing values.
        Where a method takes one ``view`` (0 or 1), a DataFrame needs only that view's columns.
    method : str
        A key of ``polydomain.multiview.methods.MULTIVIEW``. A hyperparameter that the method lacks is ignored.
    dimensions : int or "auto"
        The maximum number of axes of the embedding; for SCM, of its CCA step.
    shrinkage : float or "auto"
        From 0, which keeps each view's covariance, to 1, which replaces it by the identity.
    coupling : float or "auto"
        The weight of the cross-view term in GMLDA, GMMFA and SVM-2K. At 0 the views are fitted independently.
    penalty : float or "auto"
        The L2 coefficient of the classifiers in SCM and SVM-2K, relative to the mean loss.
    landmarks : int
        KCCA is exact up to this many training rows, and otherwise uses this many Nyström landmarks.
    scaling : "each" or "common"
        Standardise each numeric feature, or divide all of a view's by one number, which suits pixels.
    random_state : int, RandomState or None
        Seeds the folds on which "auto" values are tuned, the landmarks and any sample of the rows.

    Attributes
    ----------
    knobs_ : dict
        The hyperparameter values of the final fit.
    notes_ : list of str
        Messages about subsampling and approximations on large data.
    classes_ : array or None
        The classes, if ``y`` was given.
    """

    def __init__(
        self,
        views: Sequence[Sequence[Hashable]] | None = None,
        method: str = "cca",
        *,
        dimensions: Any = "auto",
        shrinkage: Any = "auto",
        coupling: Any = "auto",
        penalty: Any = "auto",
        landmarks: int = DEFAULT_LANDMARKS,
        scaling: str = "each",
        random_state: Any = 0,
    ) -> None:
        self.views = views
        self.method = method
        self.dimensions = dimensions
        self.shrinkage = shrinkage
        self.coupling = coupling
        self.penalty = penalty
        self.landmarks = landmarks
        self.scaling = scaling
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = any(
            method_spec.is_supervised and key == self.method for key, method_spec in MULTIVIEW.items()
        )
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to paired rows. ``y`` is optional for PCA, CCA and KCCA, which use it to tune hyperparameters."""
        config = TwoViewConfig(
            self.method, self.dimensions, self.shrinkage, self.coupling, self.penalty, self.landmarks
        )
        require_choice("scaling", self.scaling, ("each", "common"))
        frame = self._read_training_frame(X)
        labels = np.zeros(len(frame)) if y is None else validate_class_labels(y)
        check_consistent_length(frame, labels)
        loss = "squared" if y is None else "log"
        task = Task(frame, labels, (), y is not None, loss, common_scale=self.scaling == "common")
        self.space_ = training.fit_shared_embedding(task, self._resolve_views(), config, self._resolve_seed())
        self.knobs_ = self.space_.selected_hyperparameters
        self.notes_ = self.space_.notes
        self.classes_ = self.space_.classes
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns of ``transform``: "view0_axis0" and so on."""
        check_is_fitted(self)
        axis_counts = [coordinates.shape[1] for coordinates in self.space_.reference_points]
        names = [f"view{view}_axis{axis}" for view, count in enumerate(axis_counts) for axis in range(count)]
        return np.array(names, dtype=object)

    def predict(self, X: Any, view: int | None = None) -> np.ndarray:
        """Predict each row's class from ``view``, or by default from both views.

        SCM and SVM-2K use their fitted classifiers. The other methods use k-NN against the training rows' coordinates
        in the other view.
        """
        embeddings = {view_index: self._embed_view(X, view_index) for view_index in _get_requested_views(view)}
        scores = [self.space_.score_classes(embedding, view_index) for view_index, embedding in embeddings.items()]
        return self.space_.select_classes(np.sum(scores, axis=0))

    def retrieve(self, queries: Any, gallery: Any, view: int = 0, count: int = 10) -> np.ndarray:
        """Return the indices of the ``count`` gallery rows whose other view best matches ``view`` of each query."""
        require_choice("view", view, (0, 1))
        if not (isinstance(count, Integral) and count >= 1):
            raise InputError(f"count must be an integer >= 1, got {count!r}.")
        return retrieval.find_nearest(self._embed_view(queries, view), self._embed_view(gallery, 1 - view), count)

    def correlations(self, X: Any) -> np.ndarray:
        """Return the correlation between the views along each axis. It is biased upwards on training rows."""
        return retrieval.compute_correlations(self._embed_view(X, 0), self._embed_view(X, 1))

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean average precision of retrieval on up to 1,000 rows, averaged over both query directions.

        Rows of the query's class are relevant. If ``y`` is None, only the paired row is.
        """
        first = self._embed_view(X, 0)
        second = self._embed_view(X, 1)
        check_consistent_length(first, y)
        row_indices = retrieval.sample_row_indices(len(first))
        classes = None if y is None else pd.factorize(validate_class_labels(y))[0][row_indices]
        return float(retrieval.compute_average_precisions(first[row_indices], second[row_indices], classes).mean())

    def _resolve_views(self) -> training.Views:
        if self.views is None:
            if len(self._columns) < 2:
                raise InputError("Two views need at least two columns, but X has 1 feature(s).")
            half = len(self._columns) // 2
            return list(self._columns[:half]), list(self._columns[half:])
        if not pd.api.types.is_list_like(self.views):
            raise InputError(f"views must be two lists of columns, got {self.views!r}.")
        groups = (view if pd.api.types.is_list_like(view) else [view] for view in self.views)
        return [[name if isinstance(name, str) else self._resolve_column(name) for name in group] for group in groups]

    def _embed_view(self, X: Any, view: int) -> np.ndarray:
        check_is_fitted(self)
        notes: list[str] = []
        encoder = self.space_.encoders[view]
        frame = rename_headers(self._validate_frame(X, reset=False), encoder.columns, notes)
        require_columns(frame, encoder.columns)
        frame = align_features(frame, encoder.feature_encoder, notes)
        emit_warnings(notes)
        return self.space_.embed_view(frame, view)


def _get_requested_views(view: int | None) -> tuple[int, ...]:
    require_choice("view", view, (0, 1, None))
    return (0, 1) if view is None else (view,)
