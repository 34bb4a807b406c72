"""Fit the model that the user exports."""

from collections.abc import Hashable
from dataclasses import dataclass

from polydomain.estimators import Estimator, build_fitted_estimator
from polydomain.methods import Recipe
from polydomain.persistence.model_file import model_bytes
from polydomain.training.curve_selection import prepare_training_set
from polydomain_pages.analyses.comparison import Comparison
from polydomain_pages.scenario.data_config import DataConfig


@dataclass(frozen=True)
class FinalModelJob:
    """A job that fits ``recipe`` to all rows. Its result is the content of the model file."""

    data_config: DataConfig
    recipe: Recipe
    seed: int

    @classmethod
    def from_comparison(cls, comparison: Comparison, model_name: str) -> FinalModelJob:
        """Use the data and the seed of ``comparison``, and its recipe ``model_name``."""
        return cls(comparison.base_job.data_config, comparison.recipes[model_name], comparison.base_job.seed)

    @property
    def batch_key(self) -> Hashable:
        return self

    def fit_estimator(self) -> Estimator:
        """Return the fitted estimator, with the derivation of its features from an uploaded file's columns, if any."""
        estimator = build_fitted_estimator(prepare_training_set(self.data_config.task, self.seed), self.recipe)
        user_data = self.data_config.user_data
        estimator.extra_ = {"target": self.data_config.target}
        return estimator.set_derivation(user_data.prepared.derivation.to_json() if user_data else None)

    def compute_result(self) -> bytes:
        return model_bytes(self.fit_estimator())
