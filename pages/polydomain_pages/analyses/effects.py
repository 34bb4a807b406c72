"""The effects of the factors and the features in a model that is fitted to all rows."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from polydomain.domains import label
from polydomain.families import LOG, Link
from polydomain.formatting import format_number
from polydomain.methods import REFERENCE_METHODS, Recipe
from polydomain.models.tensor import TensorModel
from polydomain.preprocessing.targets import ClassTargetEncoder
from polydomain.training.curve_selection import prepare_training_set
from polydomain.training.dispatch import fit_model
from polydomain.uncertainty.effects import compute_effect_table
from polydomain_pages.analyses.curves import format_quantity_name
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.text.intervals import select_level

MAX_LABELLED_ESTIMATES = 24
_MAX_SAMPLE_ROWS = 2000
_VALUE_COLUMNS = ["effect", "lower", "upper"]


@dataclass(frozen=True)
class Estimates:
    """Labelled estimates on one scale, for a forest plot."""

    table: pd.DataFrame
    """Indexed by label, with the columns "effect", "lower" and "upper". The bounds are NaN without intervals."""
    reference: float
    """The value that means no effect."""
    axis_title: str
    is_probability: bool = False
    is_ratio: bool = False

    @property
    def has_intervals(self) -> bool:
        """Whether ``table`` has bounds."""
        return not math.isnan(self.table["lower"].iloc[0])

    @property
    def significant_mask(self) -> np.ndarray:
        """The mask of the estimates whose interval excludes ``reference``."""
        return ((self.table["lower"] > self.reference) | (self.table["upper"] < self.reference)).to_numpy()

    def format_value(self, value: float) -> str:
        """Format an estimate or a bound."""
        return f"{value:.1%}" if self.is_probability else f"{'× ' if self.is_ratio else ''}{format_number(value)}"

    def format_row(self, row: pd.Series) -> str:
        """Format a row of ``table``: the estimate, and its interval in brackets."""
        effect, lower, upper = (self.format_value(row[column]) for column in _VALUE_COLUMNS)
        return f"{effect} ({lower} to {upper})" if self.has_intervals else effect


@dataclass(frozen=True)
class ModelEffects:
    """The result of an ``EffectsJob``."""

    data_config: DataConfig
    model: TensorModel
    table: pd.DataFrame
    """The result of ``compute_effect_table``."""
    level_means: dict[str, np.ndarray]
    """For each factor, the mean prediction at each level with its bounds, shape (levels, C, 3)."""

    @property
    def main_output(self) -> str:
        """The name of the output that varies most between the levels."""
        variances = sum(means[..., 0].var(axis=0) for means in self.level_means.values())
        return self.model.output_names[int(np.argmax(variances))]

    def get_quantity_name(self, output_name: str) -> str:
        """Return what the model's predictions of ``output_name`` measure."""
        data_config = self.data_config
        if not has_scaled_targets(self.model):
            return format_quantity_name(data_config, output_name)
        unit = "multiples" if data_config.family.link is Link.LOG else "standard deviations"
        return f"{data_config.unit} (in {unit} of each)"

    def get_factor_estimates(self, output_name: str) -> dict[str, Estimates]:
        """Return the level means of each factor that moves the prediction, by decreasing range."""
        output_index = self.model.output_names.index(output_name)
        estimates = {}
        for factor, means in self.level_means.items():
            levels = self._select_rows("factor", output_name).query("name == @factor")["level"]
            table = pd.DataFrame(means[:, output_index], levels.to_numpy(), _VALUE_COLUMNS)
            axis_title = f"Predicted {self.get_quantity_name(output_name)}"
            if not np.isclose(table["effect"].min(), table["effect"].max(), rtol=1e-9, atol=0):
                estimates[factor] = Estimates(table, table["effect"].mean(), axis_title, not self.data_config.unit)
        return dict(sorted(estimates.items(), key=lambda item: -np.ptp(item[1].table["effect"])))

    def format_findings(self, output_name: str) -> list[str]:
        """Return a sentence for each item of ``get_factor_estimates``."""
        findings = []
        for factor, estimates in self.get_factor_estimates(output_name).items():
            means = estimates.table["effect"]
            text = (
                f"All else equal, {factor} moves the predicted {self.get_quantity_name(output_name)} from "
                f"{estimates.format_value(means.min())} at “{means.idxmin()}” to "
                f"{estimates.format_value(means.max())} at “{means.idxmax()}”"
            )
            is_unclear = estimates.has_intervals and not estimates.significant_mask.any()
            findings.append(f"{text}, but no value differs clearly from the average." if is_unclear else f"{text}.")
        return findings

    def get_feature_estimates(self, output_name: str) -> Estimates | None:
        """Return the largest effects of the features and attributes, in order; None for none, or for pixels.

        A number's effect is for a step of about one standard deviation, which its label gives in the data's units.
        """
        rows = self._select_rows("feature", output_name)
        if rows.empty or self.data_config.dataset.image_shape:
            return None
        number_steps = self._choose_number_steps()
        steps, labels = zip(
            *(
                (1, f"{name}: {level}") if level else number_steps[name]
                for name, level in zip(rows["name"], rows["level"], strict=True)
            ),
            strict=True,
        )
        table = rows[_VALUE_COLUMNS].mul(list(steps), axis=0).set_axis(list(labels))
        table = table.sort_values("effect", key=abs, ascending=False, kind="stable")[:MAX_LABELLED_ESTIMATES]
        suffix = f" (top {len(table)})" if len(table) < len(rows) else ""
        link = self.data_config.family.link
        if link in (Link.LOG, Link.LOGIT):
            quantity_name = self.data_config.unit or f"the odds of “{output_name}”"
            return Estimates(table.clip(-30, 30).map(np.exp), 1, f"× {quantity_name}{suffix}", is_ratio=True)
        return Estimates(table, 0, f"Change in {self.get_quantity_name(output_name)}{suffix}")

    def _choose_number_steps(self) -> dict[Hashable, tuple[float, str]]:
        """Return the step of each numeric feature and attribute, with its label. For two values it is the range."""
        features, attributes, frame = self.model.features, self.model.attributes, self.data_config.task.frame
        unit_steps = attributes.generate_unit_steps() if attributes else ()
        steps: dict[Hashable, float] = {
            name: _round_step(1 / changes[name]) for name, level, changes in unit_steps if not level
        }
        suffixes = {}
        curved_indices = {curve.feature_index for curve in features.curves}
        for index, name in enumerate(features.numeric_columns):
            if frame[name].nunique() == 2:
                steps[name] = np.ptp(np.asarray(features.value_range)[:, index])
            else:
                steps[name] = _round_step(1 / (features.inverse_scale[index] or 1))
            suffixes[name] = " days" * (frame[name].dtype.kind in "Mm") + " (curved)" * (index in curved_indices)
        return {name: (step, f"{name} +{format_number(step)}{suffixes.get(name, '')}") for name, step in steps.items()}

    def _select_rows(self, kind: str, output_name: str) -> pd.DataFrame:
        return self.table[(self.table["kind"] == kind) & (self.table["output"] == output_name)]

    def build_weight_table(self) -> pd.DataFrame:
        """Return the weights in the data's units, with a row per domain and output, and without the splines."""
        model, features = self.model, self.model.features
        weights = model.generate_unscaled_weights(model.descriptor(model.domains), model.domains)
        names = features.names[: features.linear_count]
        for curve in features.curves:
            names[curve.feature_index] += " (overall slope)"
        index = pd.MultiIndex.from_product([map(label, model.domains), model.output_names], names=["Domain", "Output"])
        weights = weights[..., [*range(len(names)), -1]].reshape(len(index), -1)
        return pd.DataFrame(weights, index, [*names, "intercept"]).reset_index(allow_duplicates=True)


@dataclass(frozen=True)
class EffectsJob:
    """A job that fits ``recipe`` to all rows and computes its effects."""

    data_config: DataConfig
    recipe: Recipe
    seed: int

    @classmethod
    def from_recipe(cls, data_config: DataConfig, recipe: Recipe, seed: int) -> EffectsJob:
        """Use Learned in place of a reference method, which has no weights, and a loss that gives probabilities."""
        if not (data_config.unit or data_config.family.has_probabilities):
            data_config = replace(data_config, loss=LOG.key)
        is_replaced = recipe.method in REFERENCE_METHODS
        # The trees of a blend have no effects, so only its linear part is fitted.
        method = "learned" if recipe.method_spec.learns_scales else recipe.method
        return cls(data_config, Recipe() if is_replaced else replace(recipe, method=method), seed)

    @property
    def batch_key(self) -> Hashable:
        return self

    def compute_result(self) -> ModelEffects:
        task = self.data_config.task
        training = prepare_training_set(task, self.seed)
        model = fit_model(training, self.recipe).tensor_model
        assert model is not None
        table = compute_effect_table(model, select_level(model))
        rows = np.arange(0, len(task.y), math.ceil(len(task.y) / _MAX_SAMPLE_ROWS))
        design = training.features.build_design(training.raw_features, rows)
        design[:, :-1] -= design[:, :-1].mean(axis=0)
        level_means = {
            factor: _compute_level_means(model, design, table, factor)
            for factor in self.data_config.factors
            if not (has_scaled_targets(model) and factor == task.target_factor)
        }
        return ModelEffects(self.data_config, model, table, level_means)


def _round_step(step: float) -> float:
    return float(f"{step:.2g}")


def get_flags(table: pd.DataFrame) -> dict[str, str]:
    """Return the flag of each factor or feature that has one in ``table``, a result of ``compute_effect_table``."""
    flagged = table[table["flag"] != ""]
    return dict(zip(flagged["name"], flagged["flag"], strict=True))


def has_scaled_targets(model: TensorModel) -> bool:
    """Return whether ``model`` has stacked numeric targets, whose effects are relative to each one's scale."""
    return not isinstance(model.target, ClassTargetEncoder) and model.target.target_scales is not None


def _compute_level_means(model: TensorModel, design: np.ndarray, table: pd.DataFrame, factor: str) -> np.ndarray:
    """Return ``ModelEffects.level_means[factor]``: its effects in ``table``, as mean predictions for ``design``.

    Each level has the mean feature weights of its domains, and the average level's intercept plus its effect.
    """
    target = model.target
    weights = model.generate_weights(model.descriptor(model.domains))
    codes, levels = pd.factorize(np.array([domain[model.factors.index(factor)] for domain in model.domains]))
    level_weights = np.array([weights[codes == code].mean(axis=0) for code in range(len(levels))])
    level_weights[..., -1] = level_weights[..., -1].mean(axis=0)
    effects = table.query("kind == 'factor' and name == @factor")[_VALUE_COLUMNS].to_numpy(float)
    shifts = effects.reshape(len(levels), -1, 3)
    if not isinstance(target, ClassTargetEncoder):
        shifts = shifts / target.family.compute_score_scaling(target.centre, target.scale)[0]

    def predict_mean(scores: np.ndarray) -> np.ndarray:
        if isinstance(target, ClassTargetEncoder):
            return target.predict_proba(scores)[:, -scores.shape[1] :].mean(axis=0)
        return target.predict(scores).reshape(scores.shape).mean(axis=0)

    means = np.empty_like(shifts)
    for index, level_shifts in enumerate(shifts):
        scores = design @ level_weights[index].T
        means[index] = np.transpose([predict_mean(scores + shift) for shift in level_shifts.T])
    return means
