"""Groups of Z's rows, each with one learned scale, and the domain folds that select zero-shot scales."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from polydomain.descriptors.encodings import SHARED, Descriptor, Encoding
from polydomain.descriptors.linear_algebra import find_determined_columns, find_shared_rows

DOMAIN_SPECIFIC = "own"
OTHER = "other"
ATTRIBUTES = "attributes"
MAX_CUSTOM_GROUPS = 12


def assign_row_groups(descriptor: Descriptor, factors: Sequence[Hashable]) -> tuple[str, ...]:
    """Return the group name of each of the B rows of ``descriptor``.

    In order of precedence, a row belongs to the attribute that it encodes, to the factor that prefixes its name, to
    ``SHARED`` if it is constant, to ``DOMAIN_SPECIFIC`` if one domain uses it, or to a custom group named by the text
    before any colon. Custom groups beyond the ``MAX_CUSTOM_GROUPS`` largest are merged into ``OTHER``.
    """
    Z = descriptor(descriptor.domains)
    factor_names = sorted(map(str, factors), key=len, reverse=True)  # match the longest prefix first
    attribute_groups = _assign_attribute_groups(descriptor)

    def get_group(name: str, is_shared: bool, domain_count: int) -> str:
        if name in attribute_groups:
            return attribute_groups[name]
        for factor in factor_names:
            if name.startswith(f"{factor}: "):
                return get_factor_group(factor)
        if is_shared and (domain_count > 1 or name == SHARED):
            return SHARED
        return DOMAIN_SPECIFIC if domain_count == 1 else name.partition(": ")[0]

    groups = list(map(get_group, descriptor.rows, find_shared_rows(Z), np.count_nonzero(Z, axis=1), strict=False))
    standard_groups = {SHARED, DOMAIN_SPECIFIC, *factor_names, *attribute_groups.values()}
    custom_group_sizes = Counter(name for name in groups if name not in standard_groups)
    retained_groups = standard_groups | {name for name, _ in custom_group_sizes.most_common(MAX_CUSTOM_GROUPS)}
    return tuple(name if name in retained_groups else OTHER for name in groups)


def get_factor_group(factor: Hashable) -> str:
    """Return the name of the group of ``factor``'s rows."""
    return f"{factor} (factor)" if factor in (SHARED, DOMAIN_SPECIFIC) else str(factor)


def _assign_attribute_groups(descriptor: Descriptor) -> dict[str, str]:
    """Return the group of each attribute row, by row name: its attribute, or ``ATTRIBUTES`` if there are too many."""
    blocks = descriptor.attributes.blocks if isinstance(descriptor, Encoding) and descriptor.attributes else {}
    is_pooled = len(blocks) > MAX_CUSTOM_GROUPS
    return {row: ATTRIBUTES if is_pooled else name for name, block in blocks.items() for row in block}


def find_redundant_rows(Z: np.ndarray, groups: Sequence[str]) -> np.ndarray:
    """Return the mask (B,) of the rows whose group duplicates the shared row, such as a factor with one level.

    Weights on those rows would not apply to an unseen level, whereas weights on the shared row do.
    """
    group_names = np.array(groups)
    is_shared = find_shared_rows(Z)
    varying_groups = group_names[Z.any(axis=1) & ~is_shared]
    return ~np.isin(group_names, [SHARED, *varying_groups]) & (SHARED in group_names[is_shared])


def find_transferable_rows(Z: np.ndarray, groups: Sequence[str]) -> np.ndarray:
    """Return the mask (B,) of the rows that are not domain-specific; all rows if those are constant over domains."""
    is_transferable = np.array(groups) != DOMAIN_SPECIFIC
    return is_transferable if (Z[is_transferable] != Z[is_transferable, :1]).any() else np.ones(len(Z), dtype=bool)


def assign_domain_folds(Z: np.ndarray, fold_count: int, seed: int) -> tuple[int, ...] | None:
    """Return a random fold index for each column of ``Z``, for cross-validation over whole domains.

    The index is -1 for a domain that the domains outside its fold do not determine. If that holds for every domain,
    return None.
    """
    folds = np.random.default_rng(seed).permutation(Z.shape[1]) % fold_count
    for fold in range(fold_count):
        in_fold = folds == fold
        if in_fold.any():
            folds[in_fold] = np.where(find_determined_columns(Z * ~in_fold, Z[:, in_fold]), fold, -1)
    has_fold = folds >= 0
    folds[has_fold] = np.unique(folds[has_fold], return_inverse=True)[1]
    return tuple(folds.tolist()) if has_fold.any() else None
