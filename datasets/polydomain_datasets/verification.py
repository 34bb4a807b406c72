"""Verification datasets: classify whether two images show one person, from |xi - xj| after PCA (section 4.3)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from polydomain.errors import InputError, format_list
from polydomain_datasets.dataset import Dataset, Target
from polydomain_datasets.pixels import get_pixel_columns

PAIR_INDEX_COLUMNS = ("first image", "second image")
"""The columns that hold the row indices of a pair's two images in the image table."""

_PCA_PERSON_FRACTION = 0.2
_MAX_COHORTS = 20
_MAX_PAIRS_PER_PERSON = 6


def make_pairs(
    frame: pd.DataFrame,
    features: Sequence[str],
    factors: Sequence[str],
    person_column: str = "person",
    component_count: int = 30,
    seed: int = 0,
) -> pd.DataFrame:
    """Return pairs of rows of ``frame``, sampled within each (domain, cohort) stratum, half of them of one person.

    The PCA is fitted on a fifth of the people, who appear in no pair. The others are partitioned into cohorts, so a
    split grouped by cohort tests on people whom neither the PCA nor the model was fitted on.
    """
    generator = np.random.default_rng(seed)
    person_codes, names = pd.factorize(frame[person_column], sort=True)
    reserved_count = max(1, round(_PCA_PERSON_FRACTION * len(names)))
    cohort_count = min(_MAX_COHORTS, (len(names) - reserved_count) // 2)
    if cohort_count < 2:
        raise InputError(f"Verification needs at least five people, but there are {len(names)}.")
    # The people with a negative index are reserved for the PCA.
    person_indices = generator.permutation(len(names))[person_codes] - reserved_count
    values = frame[list(features)].to_numpy(dtype=float)
    scores = values @ _compute_principal_axes(values[person_indices < 0], component_count)

    strata = frame[list(factors)].reset_index(drop=True).assign(cohort=person_indices % cohort_count + 1)
    grouped = strata[person_indices >= 0].groupby(list(strata.columns), observed=True)
    first, second = np.hstack(
        [_sample_balanced_pairs(stratum.index.to_numpy(), person_codes, generator) for _, stratum in grouped]
    )
    if not len(first):
        raise InputError(
            f"No pairs can be formed: a domain of {format_list(factors)} needs two images of one person and an image "
            "of another. Use fewer factors."
        )
    differences = pd.DataFrame(np.abs(scores[first] - scores[second]))
    differences = differences.rename(columns=lambda index: f"gap in component {index + 1}")
    return differences.join(strata.iloc[first].reset_index(drop=True)).assign(
        **dict(zip(PAIR_INDEX_COLUMNS, (first, second), strict=True)),
        **{"same person": np.where(person_codes[first] == person_codes[second], "yes", "no")},
    )


def build_verification_dataset(dataset: Dataset, factors: tuple[str, ...], train_fraction: float) -> Dataset:
    """Return the verification dataset of an image ``dataset`` grouped by person. The pairs are built on first load."""
    if dataset.image_shape is None or dataset.group_column is None:
        raise InputError(f"Verification needs images and the person in each, which {dataset.key!r} does not have.")
    pixel_columns = get_pixel_columns(dataset.image_shape)
    person_column = dataset.group_column
    return replace(
        dataset,
        key=f"{dataset.key}-pairs",
        title=f"{dataset.title}: same person?",
        description=f"Pairs of images from '{dataset.title}', half of them of one person. "
        f"Both images of a pair have the same {' and '.join(factors) or 'source'}, and the features are the gaps "
        "between their principal components. "
        "The components, the training pairs and the test pairs each come from different people.",
        load=cache(lambda: make_pairs(dataset.load(), pixel_columns, factors, person_column)),
        targets={"same person": Target("hinge")},
        factors=factors,
        train_fraction=train_fraction,
        optional_factors=(),
        non_feature_columns=(*PAIR_INDEX_COLUMNS, *factors),
        image_shape=None,
        bases={factor: basis for factor, basis in dataset.bases.items() if factor in factors},
        component_count=None,
        group_column="cohort",
        splits=("groups",),
        attributes=None,
    )


def _compute_principal_axes(values: np.ndarray, component_count: int) -> np.ndarray:
    """Return up to ``component_count`` principal axes of ``values`` (N, D) as columns, by decreasing variance."""
    centred = values - values.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    if variances[-1] <= 0:
        raise InputError("The people set aside for the principal components have no two different images.")
    return axes[:, variances > 1e-10 * variances[-1]][:, ::-1][:, :component_count]


def _sample_balanced_pairs(
    row_indices: np.ndarray, person_codes: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """Return pairs of ``row_indices``, shape (2, pairs), subsampled so that exactly half are of one person."""
    pairs = generator.permutation(row_indices[np.array(np.triu_indices(len(row_indices), k=1))], axis=1)
    first_persons, second_persons = person_codes[pairs]
    is_same_person = first_persons == second_persons
    pair_count = min(
        is_same_person.sum(), (~is_same_person).sum(), _MAX_PAIRS_PER_PERSON * len(set(person_codes[row_indices]))
    )
    return np.hstack([pairs[:, is_same_person][:, :pair_count], pairs[:, ~is_same_person][:, :pair_count]])
