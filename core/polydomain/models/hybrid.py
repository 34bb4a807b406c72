"""The fitted ``hybrid`` model: a convex combination of the scores of ``learned`` and of boosted trees."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from polydomain.descriptors.attributes import AttributeEncoder
from polydomain.domains import Domain
from polydomain.models.base import get_level_codes
from polydomain.models.boosting import BoostingModel
from polydomain.models.tensor import TensorModel
from polydomain.preprocessing.features import FeatureEncoder
from polydomain.preprocessing.targets import ClassTargetEncoder, NumericTargetEncoder


@dataclass(frozen=True)
class HybridModel:
    """Scores ``(1 - tree_weight) * linear + tree_weight * trees``.

    A domain with a level that the trees were not fitted to gets the linear part's scores, because the trees would
    treat it as one of the training levels.
    """

    tensor_model: TensorModel
    """The linear part."""
    trees: BoostingModel | None = None
    tree_weight: float = 0.0
    error_ratio: float = 1.0
    """The blend's absolute held-out residuals over the linear part's, around their 90th percentile."""

    @property
    def features(self) -> FeatureEncoder:
        return self.tensor_model.features

    @property
    def target(self) -> ClassTargetEncoder | NumericTargetEncoder:
        return self.tensor_model.target

    @property
    def factors(self) -> tuple[Hashable, ...]:
        return self.tensor_model.factors

    @property
    def domains(self) -> tuple[Domain, ...]:
        return self.tensor_model.domains

    @property
    def factor_levels(self) -> dict[Hashable, list[str]]:
        return self.tensor_model.factor_levels

    @property
    def attributes(self) -> AttributeEncoder | None:
        return self.tensor_model.attributes or (self.trees.attributes if self.trees else None)

    def with_attributes(self, attributes: AttributeEncoder) -> Self:
        linear = self.tensor_model
        return replace(
            self,
            tensor_model=linear.with_attributes(attributes) if linear.attributes else linear,
            trees=self.trees and self.trees.with_attributes(attributes),
        )

    @property
    def selected_hyperparameters(self) -> dict[str, Any]:
        """The weight of the trees. The two parts report their own hyperparameters."""
        return {"tree weight": self.tree_weight}

    def get_determined_mask(self, domains: Sequence[Domain]) -> np.ndarray:
        return self.tensor_model.get_determined_mask(domains)

    def get_prediction_warning(self, domains: Sequence[Domain]) -> str:
        return self.tensor_model.get_prediction_warning(domains)

    def get_blended_mask(self, domains: Sequence[Domain]) -> np.ndarray:
        """Return a mask of the ``domains`` whose scores include the trees."""
        if self.trees is None:
            return np.zeros(len(domains), dtype=bool)
        return (get_level_codes(self.trees.domains, domains) >= 0).all(axis=1)

    def get_error_ratios(self, domains: Sequence[Domain]) -> np.ndarray:
        """Return the factor on the linear part's interval width for each of ``domains``."""
        return np.where(self.get_blended_mask(domains), self.error_ratio, 1.0)

    def compute_scores(self, design: np.ndarray, codes: np.ndarray, domains: Sequence[Domain]) -> np.ndarray:
        scores = self.tensor_model.compute_scores(design, codes, domains)
        if self.trees and (rows := self.get_blended_mask(domains)[codes]).any():
            tree_scores = convert_tree_scores(self.target, self.trees.compute_scores(design, codes, domains)[rows])
            scores[rows] += self.tree_weight * (tree_scores - scores[rows])
        return scores


def convert_tree_scores(target: ClassTargetEncoder | NumericTargetEncoder, scores: np.ndarray) -> np.ndarray:
    """Return the trees' (N, C) ``scores`` on the linear part's scale.

    Under the hinge and squared losses, class targets are -1 and 1, so log odds become the expected target.
    """
    if isinstance(target, NumericTargetEncoder) or target.family.has_probabilities:
        return scores
    return target.family.encode_classes(target.predict_proba(scores)[:, -scores.shape[1] :])
