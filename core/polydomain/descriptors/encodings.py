"""Named encodings that generate the (B, M) matrix Z, whose column z describes one domain (section 2.2)."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd

from polydomain.descriptors.attributes import AttributeEncoder
from polydomain.descriptors.bases import Basis
from polydomain.descriptors.linear_algebra import find_determined_columns
from polydomain.descriptors.matrix import Matrix
from polydomain.domains import Domain, find_indices, label
from polydomain.errors import InputError
from polydomain.utils.locking import locked_cached_property

SHARED = "shared"
MAX_DOMAIN_SPECIFIC_ROWS = 1000
"""Above this domain count, a distributed encoding omits its one-hot rows, whose size is quadratic in M."""
_RowBlock = tuple[Iterable[str], np.ndarray]
"""Consecutive rows of Z: their names, generated lazily, and their values."""


@dataclass(frozen=True)
class Encoding:
    """The encoding ``name``, with rows defined by the training ``domains``. It can also encode unseen domains."""

    name: str
    factors: tuple[Hashable, ...]
    domains: tuple[Domain, ...]
    bases: Mapping[Hashable, Basis] = field(default_factory=dict)
    attributes: AttributeEncoder | None = None
    """Only a distributed encoding has rows for attributes; any other sets this to None."""

    def __post_init__(self) -> None:
        if "distributed" not in self.name:
            object.__setattr__(self, "attributes", None)

    @locked_cached_property
    def rows(self) -> tuple[str, ...]:
        """The names of Z's rows."""
        return tuple(name for names, _ in self._encode_blocks(self.domains[:1]) for name in names)

    def __call__(self, domains: Sequence[Domain]) -> np.ndarray:
        """Return the descriptors of ``domains``, shape (B, len(domains)). An unseen level has no non-zero indicator."""
        return np.concatenate([values for _, values in self._encode_blocks(domains)], dtype=float)

    def to_matrix(self) -> Matrix:
        """Return Z over the training domains as an explicit ``Matrix``."""
        return Matrix.of(self.rows, self.domains, self(self.domains))

    def find_described_domains(self, domains: Sequence[Domain]) -> np.ndarray:
        """Return the mask of the ``domains`` that attributes determine, whether or not their key had training rows.

        The rows of a key factor are then corrections with prior mean 0, so only the other factors must be spanned.
        """
        if not (self.attributes and "constant" in self.name):
            return np.zeros(len(domains), dtype=bool)
        is_other = ~self.attributes.is_key_factor
        training_levels, query_levels = (
            [tuple(compress(domain, is_other)) for domain in group] for group in (self.domains, domains)
        )
        other_factors = tuple(compress(self.factors, is_other))
        encoding = Encoding("distributed+constant", other_factors, tuple(dict.fromkeys(training_levels)), self.bases)
        is_spanned = find_determined_columns(encoding(encoding.domains), encoding(query_levels))
        return is_spanned & self.attributes.find_described_domains(domains)

    def _encode_blocks(self, domains: Sequence[Domain]) -> list[_RowBlock]:
        blocks: list[_RowBlock] = []
        terms = self.name.split("+")
        if self.attributes:
            blocks.append((self.attributes.rows, self.attributes(domains)))
        if "distributed" in terms:
            blocks += [self._encode_factor(factor_index, domains) for factor_index in range(len(self.factors))]
        if "one-hot" in terms and ("distributed" not in terms or self._has_domain_specific_rows):
            blocks.append((map(label, self.domains), _encode_one_hot(self.domains, domains)))
        if "constant" in terms or not blocks:
            blocks.append(([SHARED], np.ones((1, len(domains)))))
        return blocks

    @property
    def _has_domain_specific_rows(self) -> bool:
        """Whether to add one-hot rows to distributed ones. They are redundant if one factor identifies the domain."""
        levels = zip(self.factors, zip(*self.domains, strict=True), strict=True)
        max_level_count = max(
            (len(set(factor_levels)) for factor, factor_levels in levels if factor not in self.bases), default=1
        )
        return max_level_count < len(self.domains) <= MAX_DOMAIN_SPECIFIC_ROWS

    def _encode_factor(self, factor_index: int, domains: Sequence[Domain]) -> _RowBlock:
        factor = self.factors[factor_index]
        training_levels = [(domain[factor_index],) for domain in self.domains]
        query_levels = [(domain[factor_index],) for domain in domains]
        if factor not in self.bases:
            levels = list(dict.fromkeys(training_levels))
            return (f"{factor}: {label(level)}" for level in levels), _encode_one_hot(levels, query_levels)
        training_values = _parse_numeric_levels(factor, training_levels)
        basis_rows = self.bases[factor](
            _parse_numeric_levels(factor, query_levels), (training_values.min(), training_values.max())
        )
        return (f"{factor}: {name}" for name in basis_rows), np.array(list(basis_rows.values()))


Descriptor = Matrix | Encoding


def _encode_one_hot(categories: Sequence[Domain], queries: Sequence[Domain]) -> np.ndarray:
    return np.arange(len(categories))[:, None] == find_indices(categories, queries)


def _parse_numeric_levels(factor: Hashable, levels: Sequence[Domain]) -> np.ndarray:
    numbers = pd.to_numeric([level for (level,) in levels], errors="coerce").astype(float)
    for index in np.flatnonzero(~np.isfinite(numbers))[:1].tolist():
        raise InputError(f"The basis for '{factor}' needs numbers, but one level is '{label(levels[index])}'.")
    return numbers
