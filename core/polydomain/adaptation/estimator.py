"""The scikit-learn estimator for domain adaptation."""

from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from polydomain.adaptation.methods import AdaptationConfig
from polydomain.adaptation.training import AdaptationTable
from polydomain.base import TableEstimator, emit_warnings, rename_headers, require_columns, validate_class_labels
from polydomain.domains import find_levels, label, to_level
from polydomain.errors import InputError, UndeterminedWarning, format_list, require_choice
from polydomain.objective.risks import compute_effective_sample_size
from polydomain.preprocessing.alignment import align_features, align_levels
from polydomain.tasks import Task


class DomainAdaptationClassifier(ClassifierMixin, TableEstimator):
    """A classifier for a target domain with few labels or none, adapted from a labelled source domain.

    X holds the rows of both domains, and a column that says which is which. Rows without a label have a missing value
    in y, such as None or NaN. Any other value, -1 included, is a class. If -1 appears to mark unlabelled target rows,
    as in skada, ``fit`` emits an ``InputWarning``.

    Parameters
    ----------
    domain : column name or index
        The column of X that names each row's domain. All other columns are features: numeric or text, with missing
        values allowed.
    method : str
        A key of ``polydomain.adaptation.methods.ADAPTATION``. A hyperparameter that the method lacks is ignored, and
        None selects the method's default.
    source, target : level or list of levels, optional
        By default the target is the one domain that has unlabelled rows, and the source is all the others.
    standardise : "together" or "per-domain"
        Whether the domains are standardised jointly or separately. The latter is itself a form of adaptation.
    scaling : "each" or "common"
        Standardise each numeric feature, or divide all by one number, which suits pixels.
    penalty : float or "auto"
        The classifier's L2 coefficient, as a multiple of the one whose prior gives the scores the same variance as
        the noise. "auto" cross-validates it on the labelled rows.
    classifier : "linear" or "1-nn"
        The final classifier of a baseline or a common-representation method.
    with_labels : bool
        Whether a method that does not require target labels also trains on the labelled target rows.
    components : int
        The dimension of a subspace, or the number of Gaussians in a mixture.
    strength : float
        A method-specific trade-off coefficient, defined in the docstring of the method's ``fit_*`` function.
    bandwidth : float
        A kernel's width, as a multiple of the median distance between rows.
    density : "classifier" or "kernel"
        How ``density-ratio`` estimates the ratio.
    priors : dict, optional
        For ``class-prior``, each class's relative frequency in the target. By default they are estimated.
    resample : bool
        Whether ``class-prior`` resamples the source rows instead of weighting them.
    random_state : int, RandomState or None
        Seeds folds and samples.

    Attributes
    ----------
    classes_ : array
        The classes of the labelled rows that the method used, in the order of the probability columns.
    source_, target_ : list of str
        The levels of ``domain`` that form the source and the target.
    weights_, effective_rows_
        The weight of each labelled source row, and their effective sample size; None if the method has none.
    details_ : dict of arrays
        Method-specific fitted values, such as "priors", "kept" features or principal "angles".
    notes_ : tuple of str
        Messages about limitations of the fit, such as subsampling.
    """

    def __init__(
        self,
        domain: Hashable = "domain",
        method: str = "coral",
        *,
        source: Any = None,
        target: Any = None,
        standardise: str = "together",
        scaling: str = "each",
        penalty: Any = 1.0,
        classifier: str | None = None,
        with_labels: bool | None = None,
        components: int | None = None,
        strength: float | None = None,
        bandwidth: float | None = None,
        density: str | None = None,
        priors: Mapping[Hashable, float] | None = None,
        resample: bool | None = None,
        random_state: Any = 0,
    ) -> None:
        self.domain = domain
        self.method = method
        self.source = source
        self.target = target
        self.standardise = standardise
        self.scaling = scaling
        self.penalty = penalty
        self.classifier = classifier
        self.with_labels = with_labels
        self.components = components
        self.strength = strength
        self.bandwidth = bandwidth
        self.density = density
        self.priors = priors
        self.resample = resample
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the rows of both domains."""
        require_choice("standardise", self.standardise, ("together", "per-domain"))
        require_choice("scaling", self.scaling, ("each", "common"))
        config = self._build_config()
        frame = self._read_training_frame(X, [self.domain])
        labelled_mask, labels = _extract_labels(y)
        check_consistent_length(frame, labelled_mask)
        self._domain = self._resolve_column(self.domain)
        codes, domains = Task(frame, labelled_mask, (self._domain,), True, "log").domains
        levels = np.array([level for (level,) in domains], dtype=object)
        self.source_, self.target_ = self._resolve_source_and_target(
            levels.tolist(), levels[np.unique(codes[~labelled_mask])].tolist()
        )
        source_mask, target_mask = (np.isin(levels, side_levels)[codes] for side_levels in (self.source_, self.target_))
        source_labels, target_labels = labels[source_mask[labelled_mask]], labels[target_mask[labelled_mask]]
        _warn_of_sentinel_label(source_labels, target_labels)
        table = AdaptationTable(
            frame.drop(columns=[self._domain]),
            np.concatenate([source_labels, target_labels]),
            np.flatnonzero(source_mask & labelled_mask),
            np.flatnonzero(source_mask & ~labelled_mask),
            np.flatnonzero(target_mask & labelled_mask),
            np.flatnonzero(target_mask & ~labelled_mask),
            self.standardise == "per-domain",
            self.scaling == "common",
            self._resolve_seed(),
        )
        self.model_ = table.prepare_data(config.target_inputs).fit(config)
        result, self.classes_ = self.model_.result, self.model_.classes
        self.weights_ = result.weights
        self.details_ = result.details
        self.notes_ = result.notes
        self.effective_rows_ = None if result.weights is None else compute_effective_sample_size(result.weights)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict target rows with the target pipeline, and all other rows with the source pipeline."""
        scores = self._compute_scores(X)
        return self.classes_[scores.argmax(axis=1)]

    def decision_function(self, X: Any) -> np.ndarray:
        """Return class scores, shape (N, C), or for two classes the second score minus the first, shape (N,)."""
        scores = self._compute_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @available_if(lambda self: self._build_config().has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each of ``classes_``, shape (N, C)."""
        return softmax(self._compute_scores(X), axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the rows that have a label."""
        labelled_mask, labels = _extract_labels(y)
        if not labelled_mask.any():
            raise InputError("None of these rows has a label to be scored against.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled_mask]
        return float(np.average(self.predict(X)[labelled_mask] == labels, weights=weights))

    def embed(self, X: Any) -> np.ndarray:
        """Map rows into the common feature space, or return the encoded rows if the method learns no mapping."""
        check_is_fitted(self)
        return self._apply_per_domain(X, self.model_.embed_rows)

    def _build_config(self) -> AdaptationConfig:
        priors = None if self.priors is None else tuple(dict(self.priors).items())
        hyperparameters = ("classifier", "with_labels", "components", "strength", "bandwidth", "density", "resample")
        return AdaptationConfig(
            self.method, self.penalty, priors=priors, **{name: getattr(self, name) for name in hyperparameters}
        )

    def _resolve_source_and_target(
        self, levels: list[str], levels_with_unlabelled_rows: list[str]
    ) -> tuple[list[str], list[str]]:
        """Return the source levels and the target levels, inferring those that were not given."""
        source = _parse_levels(self.source)
        target = _parse_levels(self.target)
        for level in source:
            require_choice("source", level, levels)
        if not target:
            non_source_levels = [level for level in levels if level not in source]
            target = non_source_levels if source else levels_with_unlabelled_rows
            if len(target) != 1:
                available_levels = format_list(non_source_levels)
                raise InputError(
                    f"Say which domain is the target. The column '{self._domain}' has: {available_levels}."
                )
        elif self._build_config().target_inputs:
            # Only a method that uses no target data may name a target that is absent from X.
            for level in target:
                require_choice("target", level, levels)
        if shared_levels := set(source) & set(target):
            raise InputError(f"{format_list(map(repr, shared_levels))} cannot be both the source and the target.")
        return source or [level for level in levels if level not in target], target

    def _compute_scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._apply_per_domain(X, self.model_.compute_scores)

    def _apply_per_domain(self, X: Any, function: Any) -> np.ndarray:
        """Call ``function(frame, in_target)`` on the source and target rows of ``X``, preserving the row order."""
        notes: list[str] = []
        frame = rename_headers(self._validate_frame(X, reset=False), self._columns.tolist(), notes)
        require_columns(frame, self._columns.tolist())
        frame = align_features(frame, self.model_.source_encoder.feature_encoder, notes)
        known_levels = [*self.source_, *self.target_]
        frame[self._domain] = align_levels(frame[self._domain], known_levels, "it counts as the source", notes)
        emit_warnings(notes)
        codes, levels = find_levels(frame[self._domain])
        if unknown_levels := [label((level,)) for level in levels if level not in known_levels]:
            message = (
                f"{format_list(unknown_levels)} is neither the source nor the target, so it is treated as the source."
            )
            emit_warnings([message], UndeterminedWarning)
        target_mask = np.array([level in self.target_ for level in levels])[codes]
        if target_mask.all() or not target_mask.any():
            return function(frame, target_mask.all())
        outputs = [function(frame[target_mask == is_target], is_target) for is_target in (False, True)]
        return np.vstack(outputs)[np.argsort(np.argsort(target_mask, kind="stable"))]


def _parse_levels(value: Any) -> list[str]:
    return [] if value is None else list(map(to_level, value if pd.api.types.is_list_like(value) else [value]))


def _warn_of_sentinel_label(source_labels: np.ndarray, target_labels: np.ndarray) -> None:
    """Warn if the target has the label -1, and either the source lacks it or the target has no other label."""
    source_classes, target_classes = (set(map(to_level, pd.unique(side))) for side in (source_labels, target_labels))
    if "-1" in target_classes and ("-1" not in source_classes or len(target_classes) == 1):
        message = (
            "The label -1 of the target's rows in y is learned as a class. If it marks unlabelled rows, replace it "
            "with None or NaN."
        )
        emit_warnings([message])


def _extract_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the mask of labelled rows and their labels, with the dtype inferred without the missing values."""
    if np.ndim(y) != 1:
        raise InputError(
            f"y must be 1-dimensional, with a missing value for each unlabelled row, got {np.ndim(y)} dimensions."
        )
    column = pd.Series(np.asarray(y, dtype=object))
    labelled_mask = column.notna().to_numpy()
    labels = column[labelled_mask].infer_objects().to_numpy()
    return labelled_mask, validate_class_labels(labels) if labelled_mask.any() else labels
