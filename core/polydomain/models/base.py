"""The ``FittedModel`` protocol, and the base class of the reference models.

A reference model is one pooled model that takes the factors as features. For a fair comparison, it is trained with
the same rows, loss and folds as the multi-domain methods.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from polydomain.descriptors.attributes import AttributeEncoder
from polydomain.domains import Domain, collect_factor_levels, find_indices, label
from polydomain.errors import format_list
from polydomain.methods import Recipe
from polydomain.models.tensor import TensorModel
from polydomain.preprocessing.features import FeatureEncoder
from polydomain.preprocessing.targets import ClassTargetEncoder, NumericTargetEncoder
from polydomain.tasks import Task


class FittedModel(Protocol):
    """The interface that scoring and evaluation use. ``fit_model`` returns one for any recipe."""

    @property
    def features(self) -> FeatureEncoder:
        """The feature encoder."""

    @property
    def target(self) -> ClassTargetEncoder | NumericTargetEncoder:
        """The target encoder."""

    @property
    def factors(self) -> tuple[Hashable, ...]:
        """The names of the factor columns."""

    @property
    def domains(self) -> tuple[Domain, ...]:
        """The domains that had training rows."""

    @property
    def selected_hyperparameters(self) -> dict[str, Any]:
        """The hyperparameters of the final fit, by name."""

    @property
    def factor_levels(self) -> dict[Hashable, list[str]]:
        """The known levels of each factor. A factor that accepts any number is omitted."""

    @property
    def attributes(self) -> AttributeEncoder | None:
        """The encoder of the domains' attributes, or None if the model uses none."""

    def with_attributes(self, attributes: AttributeEncoder) -> Self:
        """Return this model with ``attributes``, which must encode the training domains as the present ones do."""

    @property
    def tensor_model(self) -> TensorModel | None:
        """The weight generator, or None if the model generates no weights."""

    def get_determined_mask(self, domains: Sequence[Domain]) -> np.ndarray:
        """Return a mask of the ``domains`` whose predictions the training domains determine."""

    def get_prediction_warning(self, domains: Sequence[Domain]) -> str:
        """Return the warning for undetermined ``domains``, or an empty string."""

    def compute_scores(self, design: np.ndarray, codes: np.ndarray, domains: Sequence[Domain]) -> np.ndarray:
        """Return the (N, C) scores of the encoded rows ``design``, where row ``i`` is in ``domains[codes[i]]``."""


@dataclass(frozen=True)
class ReferenceModel:
    """A fitted reference model. It predicts as a ``TensorModel`` does, but has no weight generator."""

    features: FeatureEncoder
    target: ClassTargetEncoder | NumericTargetEncoder
    factors: tuple[Hashable, ...]
    domains: tuple[Domain, ...]
    selected_hyperparameters: dict[str, Any]
    """The hyperparameters of the final fit, by name."""
    attributes: AttributeEncoder | None = field(default=None, kw_only=True)
    """The encoder of the domains' attributes, which are further features."""

    def with_attributes(self, attributes: AttributeEncoder) -> Self:
        """Return this model with ``attributes``, which must encode the training domains as the present ones do."""
        return replace(self, attributes=attributes)

    @property
    def factor_levels(self) -> dict[Hashable, list[str]]:
        """The levels of each factor that occurred in training, or that ``attributes`` describes."""
        levels = collect_factor_levels(self.factors, self.domains)
        return self.attributes.table.extend_levels(levels) if self.attributes else levels

    @property
    def tensor_model(self) -> None:
        """None, since a reference model generates no weights."""

    def get_determined_mask(self, domains: Sequence[Domain]) -> np.ndarray:
        """Return a mask of the ``domains`` whose levels all occurred in training, or have attributes."""
        is_known = get_level_codes(self.domains, domains) >= 0
        if self.attributes:
            is_known |= np.outer(self.attributes.find_described_domains(domains), self.attributes.is_key_factor)
        return is_known.all(axis=1)

    def get_prediction_warning(self, domains: Sequence[Domain]) -> str:
        """Return a warning that lists the ``domains`` with an unseen level, or an empty string."""
        unknown_labels = [
            label(domain)
            for domain, is_determined in zip(domains, self.get_determined_mask(domains), strict=True)
            if not is_determined
        ]
        if not unknown_labels:
            return ""
        return f"Training had no rows with a level of {format_list(unknown_labels)}; it counts as unknown."

    def compute_scores(self, design: np.ndarray, codes: np.ndarray, domains: Sequence[Domain]) -> np.ndarray:
        """Return the (N, C) scores of the encoded rows ``design``."""
        raise NotImplementedError


def find_omitted_factors(task: Task, recipe: Recipe) -> np.ndarray:
    """Return the mask of the factors that a reference model does not use: in a zero-shot fit, the attributes' keys.

    A key's levels would absorb the effects of its attributes, and a held-out level has none of its own.
    """
    attributes = task.attribute_encoder
    return attributes.is_key_factor if attributes and recipe.zero_shot else np.zeros(len(task.factors), dtype=bool)


def get_level_codes(training_domains: Sequence[Domain], domains: Sequence[Domain]) -> np.ndarray:
    """Return each level's index among its factor's training levels, or -1 if unseen; shape (M, factors)."""
    training_levels = [list(dict.fromkeys(levels)) for levels in zip(*training_domains, strict=True)]
    columns = [
        find_indices(levels, [domain[factor_index] for domain in domains])
        for factor_index, levels in enumerate(training_levels)
    ]
    return np.array(columns, dtype=int).reshape(len(training_levels), len(domains)).T
