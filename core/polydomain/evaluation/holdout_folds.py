"""Partition domains into the folds that a zero-shot evaluation holds out, one fold per fit."""

from collections.abc import Sequence

import numpy as np

from polydomain.domains import Domain
from polydomain.tasks import Task

MAX_LEAVE_ONE_OUT_DOMAINS = 24
"""Up to this many domains, each is a fold of its own."""
HOLDOUT_FOLD_COUNT = 5
"""The number of folds for more than ``MAX_LEAVE_ONE_OUT_DOMAINS`` domains."""
_PASS_COUNT = 8


def is_leave_one_out(domains: Sequence[Domain]) -> bool:
    """Return whether ``build_holdout_folds`` makes each of ``domains`` a fold of its own."""
    return len(domains) <= MAX_LEAVE_ONE_OUT_DOMAINS


def build_holdout_folds(domains: Sequence[Domain], seed: int) -> list[tuple[Domain, ...]]:
    """Return disjoint folds that cover ``domains``. They depend only on the levels and ``seed``, not on any row.

    Beyond ``MAX_LEAVE_ONE_OUT_DOMAINS``, the folds are random and stratified by every factor at once. With fewer
    factors than folds, a level that occurs in several domains is in several folds, so every training set contains it.
    """
    if is_leave_one_out(domains):
        return [(domain,) for domain in domains]
    fold_indices = _assign_stratified_folds(_encode_strata(domains), np.random.default_rng(seed))
    return [
        tuple(domains[index] for index in np.flatnonzero(fold_indices == fold_index).tolist())
        for fold_index in range(HOLDOUT_FOLD_COUNT)
    ]


def build_task_folds(task: Task, seed: int) -> list[tuple[Domain, ...]]:
    """Return the holdout folds of the domains of ``task``. With attributes, all domains of one key share a fold."""
    domains = task.domains[1]
    if not (attributes := task.attribute_encoder):
        return build_holdout_folds(domains, seed)
    keys = attributes.table.project_domains(task.factors, domains)
    return [
        tuple(domain for domain, key in zip(domains, keys, strict=True) if key in fold)
        for fold in map(frozenset, build_holdout_folds(attributes.training_keys, seed))
    ]


def _encode_strata(domains: Sequence[Domain]) -> np.ndarray:
    """Return each domain's stratum codes, shape (M, 1 + factor count): 0, which all share, then one per level."""
    codes: dict[tuple[int, str], int] = {}
    return np.array([[0, *(codes.setdefault(key, len(codes) + 1) for key in enumerate(domain))] for domain in domains])


def _assign_stratified_folds(strata: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Return a fold index for each row of ``strata``, by coordinate descent on the chi-squared imbalance.

    The imbalance is the sum of ``count ** 2 / stratum size`` over strata and folds, so rare levels take precedence.
    """
    weights = 1 / np.bincount(strata.ravel())
    counts = np.zeros((len(weights), HOLDOUT_FOLD_COUNT), dtype=np.intp)
    fold_indices = np.full(len(strata), -1)
    for _ in range(_PASS_COUNT):
        for index in generator.permutation(len(strata)):
            codes = strata[index]
            if fold_indices[index] >= 0:
                counts[codes, fold_indices[index]] -= 1
            other_counts = counts[codes]
            # A stratum whose other domains are all in one fold would be absent from that fold's training set.
            absent_counts = (other_counts == np.maximum(other_counts.sum(axis=1, keepdims=True), 1)).sum(axis=0)
            imbalances = (weights[codes, None] * other_counts).sum(axis=0)
            fold_indices[index] = np.lexsort((generator.random(HOLDOUT_FOLD_COUNT), imbalances, absent_counts))[0]
            counts[codes, fold_indices[index]] += 1
    return fold_indices
