"""Each domain's prediction along one numeric feature, for the pages and the report."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from polydomain.domains import Domain
from polydomain.models.tensor import TensorModel
from polydomain.uncertainty.effects import compute_curve_table
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.text.intervals import select_level


@dataclass(frozen=True)
class DomainCurves:
    """M curves of one output, each at the same P values of ``feature``."""

    feature: str
    quantity_name: str
    is_probability: bool
    values: np.ndarray
    """Numbers or timestamps, shape (P,)."""
    domains: list[Domain]
    predictions: np.ndarray
    """Shape (M, P)."""
    bounds: np.ndarray | None
    """The lower and upper edges of each band, shape (2, M, P); None if the model gives no intervals."""

    @property
    def ranking(self) -> np.ndarray:
        """The indices of ``domains`` by decreasing mean prediction."""
        return np.argsort(-self.predictions.mean(axis=1), kind="stable")

    def select_typical_domains(self, max_count: int) -> list[int]:
        """Return the indices of all domains, or beyond ``max_count`` those of the highest, median and lowest curves."""
        M = len(self.domains)
        return list(range(M)) if max_count >= M else self.ranking[[0, M // 2, -1]].tolist()


def list_curved_features(model: TensorModel) -> list[Hashable]:
    """Return the features that have splines, by decreasing variance of those in the training domains."""
    features = model.features
    if not features.curves:
        return []
    variances = np.square(model.generate_weights(model.descriptor(model.domains))).sum(axis=(0, 1))
    starts = features.linear_count + np.cumsum([0, *(curve.width for curve in features.curves)])
    # The splines of a feature differ in amplitude, which the norms of their B-spline coefficients approximate.
    strengths = [
        variances[start : start + curve.width] @ np.square(curve.coefficients).mean(axis=0)
        for start, curve in zip(starts, features.curves, strict=False)
    ]
    order = np.argsort(np.negative(strengths), kind="stable")
    return [features.numeric_columns[features.curves[index].feature_index] for index in order]


def format_quantity_name(data_config: DataConfig, output_name: str) -> str:
    """Return what a model predicts: the target's unit, or the probability or score of the class ``output_name``."""
    return data_config.unit or f"{'chance of' if data_config.family.has_probabilities else 'score for'} “{output_name}”"


def compute_domain_curves(data_config: DataConfig, model: TensorModel, feature: Hashable) -> dict[str, DomainCurves]:
    """Return the curves of each class, or of each stacked target, by its name. They have bands where possible."""
    level = select_level(model)
    table = compute_curve_table(model, feature, level)
    shape = len(model.output_names), len(model.domains), -1
    values, predictions, lower, upper = (
        table[column].to_numpy().reshape(shape) for column in ("value", "prediction", "lower", "upper")
    )
    task = data_config.task
    grid = values[0, 0]
    if task.frame[feature].dtype.kind == "M":
        grid = pd.to_datetime(grid, unit="D").round("s").to_numpy()

    def select_curves(output_index: int, domain_indices: list[int], quantity_name: str) -> DomainCurves:
        return DomainCurves(
            str(feature),
            quantity_name,
            task.classify and data_config.family.has_probabilities,
            grid,
            [model.domains[index] for index in domain_indices],
            predictions[output_index, domain_indices],
            np.stack([lower, upper])[:, output_index, domain_indices] if level else None,
        )

    if task.classify or task.target_factor is None:
        return {
            name: select_curves(index, list(range(len(model.domains))), format_quantity_name(data_config, name))
            for index, name in enumerate(model.output_names)
        }
    targets = [domain[task.factors.index(task.target_factor)] for domain in model.domains]
    return {
        name: select_curves(0, [index for index, target in enumerate(targets) if target == name], name)
        for name in dict.fromkeys(targets)
    }
