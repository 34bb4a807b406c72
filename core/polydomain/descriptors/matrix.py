"""A descriptor matrix Z with explicit values."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from polydomain.descriptors.linear_algebra import find_shared_rows
from polydomain.domains import Domain, find_indices, label, to_level
from polydomain.errors import InputError, format_list
from polydomain.utils.locking import locked_cached_property


@dataclass(frozen=True)
class Matrix:
    """An immutable real Z with named rows. It is hashable, so it can be part of a cache key."""

    rows: tuple[str, ...]
    domains: tuple[Domain, ...]
    value_bytes: bytes = field(repr=False)

    @classmethod
    def of(cls, rows: Sequence[str], domains: Sequence[Domain], values: object) -> Matrix:
        """Validate ``values`` as finite numbers of shape (len(rows), len(domains)), and return them as a ``Matrix``."""
        try:
            table = np.asarray(values, dtype=float).reshape(len(rows), len(domains))
        except (TypeError, ValueError) as error:
            raise InputError(f"Z must be {len(rows)} rows of {len(domains)} numbers.") from error
        if not len(rows):
            raise InputError("Z needs at least one row.")
        for row, column in np.argwhere(~(np.abs(table) < 1e15))[:1].tolist():
            raise InputError(
                f"Z needs a number in row '{rows[row]}', column '{label(domains[column])}': "
                "the cell is blank, text or beyond 1e15."
            )
        return cls(tuple(rows), tuple(domains), (table + 0.0).tobytes())  # adding zero turns -0.0 into 0.0

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, known_domains: Sequence[Domain]) -> Matrix:
        """Convert ``frame``, whose columns are named by tuples of levels or by labels of ``known_domains``."""
        domain_by_label = {label(domain): domain for domain in known_domains}

        def parse_domain(name: object) -> Domain:
            if isinstance(name, tuple):
                return tuple(map(to_level, name))
            if len(known_domains[0]) > 1:
                return domain_by_label.get(str(name), tuple(str(name).split(" · ")))
            return domain_by_label.get(to_level(name), (to_level(name),))

        domains = [parse_domain(name) for name in frame.columns]
        if len(set(domains)) < len(domains):
            duplicates = dict.fromkeys(label(domain) for domain in domains if domains.count(domain) > 1)
            raise InputError(f"Z has more than one column for {format_list(duplicates)}.")
        return cls.of(list(map(str, frame.index)), domains, frame.apply(pd.to_numeric, errors="coerce"))

    @locked_cached_property
    def values(self) -> np.ndarray:
        """The read-only array of shape (B, M)."""
        return np.frombuffer(self.value_bytes).reshape(len(self.rows), len(self.domains))

    def to_frame(self) -> pd.DataFrame:
        """Return Z as a DataFrame whose columns are the domain labels."""
        return pd.DataFrame(self.values, list(self.rows), list(map(label, self.domains)))

    def __call__(self, domains: Sequence[Domain]) -> np.ndarray:
        """Return the descriptors of ``domains``, shape (B, len(domains)). An unknown domain gets only shared rows."""
        shared_column = self.values[:, 0] * find_shared_rows(self.values)
        return np.column_stack([self.values, shared_column])[:, find_indices(self.domains, domains)]
