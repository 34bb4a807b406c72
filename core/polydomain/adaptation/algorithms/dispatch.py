"""Dispatch from an adaptation method's key to its implementation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from polydomain.adaptation.algorithms import (
    baselines,
    dtsvm,
    feature_based,
    learned_transforms,
    reweighting,
    source_priors,
    subspaces,
)
from polydomain.adaptation.data import AdaptationData
from polydomain.adaptation.mappings import AdaptationResult, Affine
from polydomain.adaptation.methods import REPRESENTATION, TARGET_LABELS, UNLABELLED_TARGET_ROWS, AdaptationConfig
from polydomain.errors import InputError
from polydomain.preprocessing.splits import sample_stratified_rows

_MAX_KERNEL_DENSITY_ROWS = 5000
_WIDE_FEATURE_COUNT = 2000
_MAX_ROWS_IF_WIDE = 1500
"""PCA costs O(min(N, D)³), so N is limited when D exceeds ``_WIDE_FEATURE_COUNT``."""

FIT_FUNCTIONS: dict[str, Callable[[AdaptationData, AdaptationConfig], AdaptationResult]] = {
    "source-only": baselines.fit_pooled,
    "target-only": baselines.fit_target_only,
    "naive": baselines.fit_pooled,
    "class-prior": reweighting.fit_class_prior,
    "density-ratio": reweighting.fit_density_ratio,
    "kmm": reweighting.fit_kmm,
    "map-prior": source_priors.fit_map_prior,
    "mega": source_priors.fit_mega,
    "adapted-gmm": source_priors.fit_adapted_gmm,
    "asvm": source_priors.fit_asvm,
    "cdsvm": source_priors.fit_cdsvm,
    "feature-subset": feature_based.fit_feature_subset,
    "dtsvm": dtsvm.fit_dtsvm,
    "scl": feature_based.fit_scl,
    "itml": learned_transforms.fit_itml,
    "arct": learned_transforms.fit_arct,
    "rdalr": learned_transforms.fit_rdalr,
    "sgf": subspaces.fit_sgf,
    "sgf-unsupervised": subspaces.fit_sgf,
    "coral": subspaces.fit_coral,
    "subspace-alignment": subspaces.fit_subspace_alignment,
    "gfk": subspaces.fit_gfk,
    "feda": baselines.fit_feda,
}


def get_max_rows(config: AdaptationConfig, feature_count: int) -> int | None:
    """Return the maximum number of labelled and of unlabelled rows per domain, or None for no limit."""
    if feature_count > _WIDE_FEATURE_COUNT and config.method_spec.family == REPRESENTATION:
        return config.method_spec.max_rows or _MAX_ROWS_IF_WIDE
    return _MAX_KERNEL_DENSITY_ROWS if config["density"] == "kernel" else config.method_spec.max_rows


def fit_adaptation(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Fit ``config`` to ``data``, subsampled to the method's row limit."""
    name = config.method_spec.name
    max_rows = get_max_rows(config, data.source.labelled.shape[1])
    if TARGET_LABELS in config.requirements and not len(data.target.y):
        raise InputError(f"{name} needs labelled target rows, and there are none.")
    if UNLABELLED_TARGET_ROWS in config.target_inputs and not len(data.target.all_rows):
        raise InputError(f"{name} needs rows of the target, and there are none.")
    if len(data.classes) == 1:
        constant_result = AdaptationResult.from_classifier(Affine(np.zeros((data.source.labelled.shape[1], 1))))
        return replace(constant_result, notes=("Without target labels there is only one class to predict.",))
    if UNLABELLED_TARGET_ROWS not in config.target_inputs:
        data = replace(data, source=data.source.drop_unlabelled(), target=data.target.drop_unlabelled())
    sample = data.subsample_rows(max_rows) if max_rows else data
    result = FIT_FUNCTIONS[config.method](sample, config)
    if sample.source is data.source and sample.target is data.target:
        return result
    weights = result.weights
    if max_rows and weights is not None:
        # The same seed reproduces the sample's indices. Rows outside the sample get weight 0.
        weights = np.zeros(len(data.source.y))
        weights[sample_stratified_rows(data.source.y, max_rows, data.seed)] = result.weights
    note = f"{name} learned from a sample: up to {max_rows:,} labelled and {max_rows:,} unlabelled rows of each domain."
    return replace(result, weights=weights, notes=(*result.notes, note))
