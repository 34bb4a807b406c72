"""The estimators' methods that need a posterior: intervals, effects, curves, and adding rows."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from polydomain.base import TableEstimator, emit_warnings
from polydomain.errors import InputError
from polydomain.models.base import FittedModel
from polydomain.models.hybrid import HybridModel
from polydomain.models.tensor import TensorModel
from polydomain.preprocessing.input_schema import InputSchema
from polydomain.scoring import ScoredRows, align_frame, get_mixed_model
from polydomain.training.updating import add_model_rows
from polydomain.uncertainty.effects import compute_curve_table, compute_effect_table


class PosteriorEstimator(TableEstimator):
    """These methods raise ``InputError`` unless the model learned its scales by marginal likelihood."""

    model_: FittedModel
    _schema: InputSchema

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """Return bounds that hold each row's target with probability ``level``, shape (N, 2) or (N, targets, 2).

        They are wider for a new domain. With two classes, they bound the probability of the second.
        """
        intervals = self._score_with_warnings(X, level).intervals
        assert intervals is not None
        return intervals

    def compute_effects(self, level: float = 0.9) -> pd.DataFrame:
        """Return the ``effect`` of each factor level and feature, between ``lower`` and ``upper`` at ``level``.

        A factor level's effect is its difference from the average level, at the features' means. A number's effect is
        its slope per unit, and a text level's its difference from the average row; both are means over the domains.
        Effects are in the target's units, or in logarithms of counts or odds. ``flag`` names the columns that an
        effect is nested in or confounded with.
        """
        return compute_effect_table(self._get_mixed_model(), level)

    def compute_curves(self, feature: Hashable, level: float = 0.9) -> pd.DataFrame:
        """Return each ``domain``'s ``prediction`` at each ``value`` of ``feature``, between ``lower`` and ``upper``.

        The other features are at their means. The band is for the mean of the target, not for a single row.
        """
        return compute_curve_table(self._get_mixed_model(), feature, level)

    def add_rows(self, X: Any, y: Any) -> Self:
        """Update the fitted model with further rows, such as a new domain's first ones. The old rows are not needed.

        The scaling of the features, the curves' knots and the learned scales stay as they are, as do any trees.
        """
        emit_warnings(self.update_model(X, y))
        return self

    def update_model(self, X: Any, y: Any) -> list[str]:
        """Do what ``add_rows`` does, and return the messages that it would warn with."""
        model = self._get_mixed_model()
        notes: list[str] = []
        frame = align_frame(model, self._schema, self._validate_frame(X, reset=False), notes, "it becomes a new level")
        y = self._validate_target(y)
        check_consistent_length(frame, y)
        if self._schema.task in model.factors and self._schema.task not in frame:
            if y.shape[1:] != (len(targets := self._schema.targets),):
                raise InputError(f"y must have a column for each of {list(targets)}, got shape {y.shape}.")
            frame, y = pd.concat([frame.assign(**{str(self._schema.task): name}) for name in targets]), y.T.ravel()
        model = add_model_rows(model, frame, y)
        self._set_model(replace(self.model_, tensor_model=model) if isinstance(self.model_, HybridModel) else model)
        return notes

    def _get_mixed_model(self) -> TensorModel:
        check_is_fitted(self)
        return get_mixed_model(self.model_)

    def _score_with_warnings(self, X: Any, level: float | None = None) -> ScoredRows:
        raise NotImplementedError

    def _set_model(self, model: FittedModel) -> None:
        raise NotImplementedError

    def _validate_target(self, y: Any) -> np.ndarray:
        raise NotImplementedError
