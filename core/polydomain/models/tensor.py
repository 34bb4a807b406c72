"""The fitted weight generator, stored as numpy arrays, and prediction with it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from polydomain.descriptors.attributes import AttributeEncoder
from polydomain.descriptors.encodings import Descriptor, Encoding
from polydomain.descriptors.linear_algebra import find_determined_columns
from polydomain.descriptors.matrix import Matrix
from polydomain.descriptors.row_groups import find_transferable_rows
from polydomain.domains import Domain, collect_factor_levels, label, split_rows_by_group
from polydomain.errors import InputError, format_list
from polydomain.methods import Method
from polydomain.models.hyperparameters import Hyperparameters
from polydomain.models.posterior import NO_POSTERIOR_MESSAGE, Posterior
from polydomain.objective.factorisations import Ranks
from polydomain.preprocessing.features import FeatureEncoder
from polydomain.preprocessing.targets import ClassTargetEncoder, NumericTargetEncoder


@dataclass(frozen=True)
class TensorModel:
    """A fitted multi-domain model: the encoders, the descriptor and the weight generator."""

    features: FeatureEncoder
    target: ClassTargetEncoder | NumericTargetEncoder
    factors: tuple[Hashable, ...]
    domains: tuple[Domain, ...]
    """The domains that had training rows."""
    descriptor: Descriptor
    row_scales: np.ndarray
    """The multiplier of each row of Z, shape (B,)."""
    method: Method
    settings: Hyperparameters
    full_ranks: Ranks
    """The smallest ranks that do not constrain W."""
    tensor: np.ndarray
    """The generator for standardised features, shape (B, C, D + 1). The last slice generates the intercepts."""
    components: dict[str, np.ndarray]
    """The factors of W by name, shaped as in Table 2."""
    trials: tuple[Hyperparameters, ...] = ()
    """Every candidate that the hyperparameter search evaluated, in order."""
    row_groups: tuple[str, ...] = ()
    """The group of each row of Z. Empty unless scales are learned."""
    mixing: np.ndarray | None = None
    """The learned (B, B) descriptor metric, applied after ``row_scales``, or None."""
    layers: tuple[np.ndarray, ...] = ()
    """Weights of the hidden ReLU layers, each (units, inputs + 1). If there are any, D is the last one's width."""
    posterior: Posterior | None = None
    """Only where the scales were learned by marginal likelihood."""

    @property
    def group_names(self) -> tuple[str, ...]:
        """The G distinct ``row_groups``, in order of first occurrence."""
        return tuple(dict.fromkeys(self.row_groups))

    @property
    def output_names(self) -> list[str]:
        """The names of the C outputs. In binary classification, the only output is the second class."""
        output_count = self.tensor.shape[1]
        if isinstance(self.target, ClassTargetEncoder):
            return [str(name) for name in self.target.names[-output_count:]]
        return [str(number) for number in range(1, output_count + 1)]

    def require_posterior(self) -> Posterior:
        """Return ``posterior``, or raise an ``InputError`` that says which models have one."""
        if self.posterior is None:
            raise InputError(NO_POSTERIOR_MESSAGE)
        return self.posterior

    @property
    def hidden_sizes(self) -> tuple[int, ...]:
        """The width of each hidden layer."""
        return tuple(map(len, self.layers))

    @property
    def selected_hyperparameters(self) -> dict[str, Any]:
        """The hyperparameters of the final fit, by name. One that the method lacks is None or empty."""
        settings = self.settings
        return {
            "penalty": settings.penalty,
            "rank": settings.ranks,
            "sharing": settings.sharing,
            "scales": dict(settings.scales),
            "steps": settings.steps or None,
        }

    @property
    def factor_levels(self) -> dict[Hashable, list[str]]:
        """The levels that Z describes for each factor. A factor with a basis accepts any number, so is omitted."""
        bases = self.descriptor.bases if isinstance(self.descriptor, Encoding) else {}
        levels = collect_factor_levels(self.factors, self.descriptor.domains)
        levels = self.attributes.table.extend_levels(levels) if self.attributes else levels
        return {factor: levels[factor] for factor in levels if factor not in bases}

    @property
    def attributes(self) -> AttributeEncoder | None:
        """The encoder of the domains' attributes, or None if Z has no rows for any."""
        return self.descriptor.attributes if isinstance(self.descriptor, Encoding) else None

    def with_attributes(self, attributes: AttributeEncoder) -> Self:
        """Return this model with ``attributes``, which must encode the training domains as the present ones do."""
        assert isinstance(self.descriptor, Encoding)
        return replace(self, descriptor=replace(self.descriptor, attributes=attributes))

    @property
    def tensor_model(self) -> Self:
        """This model, since it is a weight generator."""
        return self

    def describe_domains(self, domains: Sequence[Domain]) -> np.ndarray:
        """Return the scaled descriptors of ``domains``, shape (B, M)."""
        return self.scale_descriptors(self.descriptor(domains))

    def scale_descriptors(self, Z: np.ndarray) -> np.ndarray:
        """Apply ``row_scales`` and then ``mixing`` to Z, shape (B, M)."""
        Z = Z * self.row_scales[:, None]
        return Z if self.mixing is None else self.mixing @ Z

    def get_determined_mask(self, domains: Sequence[Domain]) -> np.ndarray:
        """Return a mask of the ``domains`` that attributes describe, or whose descriptor the training ones span."""
        is_spanned = self._find_spanned_domains(domains)
        if isinstance(self.descriptor, Encoding):
            return is_spanned | self.descriptor.find_described_domains(domains)
        return is_spanned

    def _find_spanned_domains(self, domains: Sequence[Domain]) -> np.ndarray:
        """Return a mask of the ``domains`` whose descriptor is in the span of the training descriptors.

        With learned scales, domain-specific rows are optional corrections, so only transferable rows are checked.
        """
        if not self.row_groups:
            return find_determined_columns(self.describe_domains(self.domains), self.describe_domains(domains))
        training_Z = self.descriptor(self.domains)
        query_Z = self.descriptor(domains)
        transferable_mask = find_transferable_rows(training_Z, self.row_groups)
        training_domains = set(self.domains)
        trained_mask = np.logical_and(query_Z.any(axis=0), [domain in training_domains for domain in domains])
        return trained_mask | find_determined_columns(training_Z[transferable_mask], query_Z[transferable_mask])

    def get_prediction_warning(self, domains: Sequence[Domain]) -> str:
        """Return a warning that lists the new, undetermined ``domains``, or an empty string."""
        training_domains = set(self.domains)
        new_domains = [domain for domain in domains if domain not in training_domains]
        if not new_domains:
            return ""
        described_domains = set(self.descriptor.domains) if isinstance(self.descriptor, Matrix) else set(new_domains)
        undetermined_labels = [
            label(domain)
            for domain, is_determined in zip(new_domains, self.get_determined_mask(new_domains), strict=True)
            if not is_determined or domain not in described_domains
        ]
        if not undetermined_labels:
            return ""
        return (
            f"The training domains do not determine a model for {format_list(undetermined_labels)}. Only the part of "
            "the descriptor that they share is used; where there is none, the prediction is the training average."
        )

    def generate_weights(self, Z: np.ndarray) -> np.ndarray:
        """Apply Eq. 8 to the unscaled (B, M) Z; return standardised weights, shape (M, C, D + 1)."""
        weights = np.tensordot(self.scale_descriptors(Z).T, self.tensor, axes=1)
        # A domain with all-zero weights predicts the training mean or class frequencies, instead of a tie.
        weights[~weights.any(axis=(1, 2)), :, -1] = self.target.base_scores
        return weights

    def generate_unscaled_weights(self, Z: np.ndarray, domains: Sequence[Domain] | None = None) -> np.ndarray:
        """Return (M, C, D + 1) weights in the original units. Stacked targets need the ``domains`` of Z's columns."""
        if self.layers:
            raise InputError("A model with hidden layers has no weights per feature.")
        weights = self.generate_weights(Z)
        weights[..., :-1] *= self.features.inverse_scale
        weights[..., -1] -= weights[..., :-1] @ self.features.mean
        return self.unscale_weights(weights, domains)

    def unscale_weights(self, weights: np.ndarray, domains: Sequence[Domain] | None) -> np.ndarray:
        """Return (M, C, D + 1) weights in target units; without ``domains``, stacked targets stay standardised."""
        return (self.target if domains is None else self.target.select_domains(domains)).unscale_weights(weights)

    def compute_scores(self, design: np.ndarray, codes: np.ndarray, domains: Sequence[Domain]) -> np.ndarray:
        """Return the (N, C) scores of the encoded rows ``design``, where row ``i`` is in ``domains[codes[i]]``."""
        for layer in self.layers:
            design = np.column_stack([np.maximum(design @ layer.T, 0), design[:, -1]])
        scores = np.empty((len(design), self.tensor.shape[1]))
        domain_weights = self.generate_weights(self.descriptor(domains))
        for rows, weights in zip(split_rows_by_group(codes, len(domains)), domain_weights, strict=True):
            scores[rows] = design[rows] @ weights.T
        return scores
