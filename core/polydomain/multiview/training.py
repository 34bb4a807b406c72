"""Fit a two-view method to a task: encode the views, tune hyperparameters, and build the shared embedding."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from polydomain.errors import InputError
from polydomain.multiview.algorithms import FIT_FUNCTIONS, TwoViewHyperparameters
from polydomain.multiview.embedding import SharedEmbedding
from polydomain.multiview.encoders import MAX_VIEW_FEATURES, ViewEncoder, split_views
from polydomain.multiview.methods import TwoViewConfig, TwoViewMethodSpec
from polydomain.multiview.retrieval import sample_row_indices
from polydomain.multiview.scatter_matrices import ScatterMatrices
from polydomain.multiview.tuning import get_initial_hyperparameters, select_hyperparameters
from polydomain.preprocessing.splits import assign_folds, sample_stratified_rows
from polydomain.tasks import Task
from polydomain.utils.memory import require_memory

Views = Sequence[Sequence[Hashable]]
"""The columns of the first view, and those of the second."""

MIN_ROWS = 4
MAX_CLASSES = 200
_MAX_REFERENCE_POINTS = 2000


def fit_shared_embedding(task: Task, views: Views, config: TwoViewConfig, seed: int) -> SharedEmbedding:
    """Fit ``config`` to the rows of ``task``. ``task.y`` is used only in a classification task."""
    method_spec, notes = config.method_spec, []
    if (row_count := len(task.y)) > method_spec.max_rows:
        task = task.subset(sample_stratified_rows(task.class_codes, method_spec.max_rows, seed))
        notes.append(
            f"{method_spec.name} was fitted to a random {method_spec.max_rows:,} of the {row_count:,} training rows."
        )
    classes = _validate_and_get_classes(task, method_spec)
    codes = None if classes is None else task.class_codes

    landmark_count = config.landmarks if method_spec.uses_kernel else None
    if landmark_count:  # tuning holds about 16 float64 matrices of shape (N, landmark_count)
        require_memory(128 * len(task.y) * min(landmark_count, len(task.y)), method_spec.name, "Use fewer landmarks.")
    encoders, encoded = zip(
        *(
            ViewEncoder.fit_transform(view_frame, task.common_scale, landmark_count, seed)
            for view_frame in split_views(task.frame, views)
        ),
        strict=True,
    )
    if landmark_count and len(task.y) > landmark_count:
        notes.append(
            f"{method_spec.name} approximates each kernel from {landmark_count:,} landmark rows (Nyström's method)."
        )
    if any(encoder.is_truncated for encoder in encoders):
        notes.append(f"A very wide view was reduced to its {MAX_VIEW_FEATURES:,} leading principal components.")

    data = ScatterMatrices(encoded, codes, 0 if classes is None else len(classes))
    hyperparameters: TwoViewHyperparameters = get_initial_hyperparameters(config)
    if any(getattr(config, name) == "auto" for name in method_spec.hyperparameter_names):
        hyperparameters = select_hyperparameters(data, config, assign_folds(task, seed))
    mappings = FIT_FUNCTIONS[method_spec.key](data, hyperparameters)
    if not method_spec.is_classifier:
        hyperparameters = replace(hyperparameters, dimensions=mappings[0].weights.shape[1])
    reference_indices = sample_row_indices(data.row_count, _MAX_REFERENCE_POINTS)
    return SharedEmbedding(
        method_spec,
        encoders,
        mappings,
        {name: getattr(hyperparameters, name) for name in method_spec.hyperparameter_names},
        notes,
        classes,
        [mapping(X)[reference_indices] for mapping, X in zip(mappings, encoded, strict=True)],
        None if codes is None else codes[reference_indices],
    )


def _validate_and_get_classes(task: Task, method_spec: TwoViewMethodSpec) -> np.ndarray | None:
    """Check the row and class counts, and return the classes, or None if ``task`` is not a classification task."""
    if (row_count := len(task.y)) < MIN_ROWS:
        raise InputError(f"Two views need at least {MIN_ROWS} training rows, but got {row_count} sample(s).")
    if not task.classify:
        if method_spec.is_supervised:
            raise InputError(f"{method_spec.name} requires y to be passed, but the target y is None: it needs classes.")
        return None
    classes = task.y[np.unique(task.class_codes, return_index=True)[1]]
    if len(classes) < 2:
        raise InputError(f"Classification needs two classes, but the training rows hold one class: {classes[0]}.")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"There are {len(classes):,} classes; the two-view methods take at most {MAX_CLASSES}.")
    return classes
