"""Trace one row's forward pass through a fitted model's network, and build the data of its diagram."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from polydomain import formatting
from polydomain.domains import Domain
from polydomain.errors import format_list
from polydomain.families import Link
from polydomain.models.tensor import TensorModel
from polydomain.networks import Hadamard, from_model
from polydomain.preprocessing.targets import ClassTargetEncoder
from polydomain_pages.text.phrases import format_count

MAX_VISIBLE_UNITS = 7
"""The maximum number of units drawn in a column."""
TUCKER_EQUIVALENTS = {
    "tucker": ("U_D", "U_B", "S", "U_C"),
    "cp": ("U_D", "U_B", "identity", "U_C"),
    "tt": ("U_D", "U_B", "S", "identity"),
    "matrix": ("P", "Q", "identity", "all ones"),
    "dense": ("identity", "identity", "W", "identity"),
}
"""Each factorisation's equivalents of Tucker's U_D, U_B, S and U_C (Table 3): a fitted factor or a constant."""


def format_number(value: float) -> str:
    """Format ``value`` with two decimals, or with none if it is 0 or its magnitude is at least 100."""
    return ("0" if value == 0 else f"{value:.{2 if abs(value) < 100 else 0}f}").replace("-", "−")


def _format_shape(sizes: Sequence[int]) -> str:
    return "×".join(map(str, sizes))


@dataclass(frozen=True)
class DiagramColumn:
    """One stage of the network. The fields are sent to diagram.js by name."""

    title: str
    branch: str
    """Either "x" or "z" before the product layer, and empty from there on."""
    source: str
    """The key of the stage that feeds this one; empty for the inputs and the product layer."""
    description: str
    factor: dict[str, Any] | None = None
    """The name and shape of the weights on the incoming edges."""
    constant: dict[str, Any] | None = None
    """A Tucker factor that is constant in this model and has no edges in the diagram."""
    names: Sequence[str] = ()
    """The label of each unit, if the units have labels."""


class NetworkActivations:
    """The activations of every stage for ``row``, a one-row frame, with the descriptor of ``domain``."""

    def __init__(self, model: TensorModel, row: pd.DataFrame, domain: Domain) -> None:
        self.model = model
        self.network = from_model(model)
        # The encoder's (linear, ReLU) pairs are applied here instead of in the network, to record each one's output.
        layers = list(self.network.x_encoder.children())
        self.network.x_encoder = nn.Identity()
        with torch.enable_grad():
            x = torch.tensor(model.features.encode(row)[0, :-1], requires_grad=True)
            z = torch.tensor(model.descriptor([domain])[:, 0], requires_grad=True)
            self.values = {"features": x, "descriptor": z}
            for depth in range(len(model.layers)):
                self.values[f"hidden {depth + 1}"] = x = layers[2 * depth + 1](layers[2 * depth](x))
            self.values |= self.network.trace(x, z)
        self.scores = self._get_flat_values("scores")
        self.output_index = int(self.scores.argmax())
        self.prediction = model.target.select_domains([domain]).predict(self.scores[None])[0]
        self.is_hadamard = isinstance(self.network.gate, Hadamard)
        self.columns = self._build_x_columns() | self._build_z_columns() | self._build_joint_columns()

    def _get_flat_values(self, stage: str) -> np.ndarray:
        return self.values[stage].detach().flatten().numpy()

    def _compute_gradient(self, stage: str, unit: int, source: str) -> np.ndarray:
        """Return the gradient of ``stage[unit]`` with respect to the stage ``source``.

        If ``source`` directly feeds a linear ``stage``, this is the unit's weight vector.
        """
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad(
                self.values[stage].flatten()[unit], self.values[source], retain_graph=True
            )
        return gradient.flatten().numpy()

    def _describe_factor(self, position: int, *constant_shape: int) -> dict[str, Any]:
        """Return the name and shape of the factor at ``position`` in ``TUCKER_EQUIVALENTS``.

        If it is not fitted, it has Tucker's name, ``constant_shape``, and its value under the key "constant".
        """
        name = TUCKER_EQUIVALENTS[self.model.method.factorisation][position]
        if name in self.model.components:
            sizes = self.model.components[name].shape
            return {"name": name, "shape": _format_shape(sizes[::2] if name == "Q" and sizes[1] == 1 else sizes)}
        return {
            "name": TUCKER_EQUIVALENTS["tucker"][position],
            "shape": _format_shape(constant_shape),
            "constant": name,
        }

    def _build_x_columns(self) -> dict[str, DiagramColumn]:
        features = self.model.features
        names = features.names
        count_text = format_count(features.linear_count, "feature")
        description = f"x is the example: {count_text}, each centred and scaled on the training rows."
        if curved_features := [features.numeric_columns[curve.feature_index] for curve in features.curves]:
            description += (
                f" The other {len(names) - features.linear_count} inputs are smooth functions of "
                f"{format_list(curved_features, 3)}, whose weighted sums are the model's curves."
            )
        source = "features"
        columns = {source: DiagramColumn("Example x", "x", "", description, names=names)}
        for depth, layer in enumerate(self.model.layers, start=1):
            stage = f"hidden {depth}"
            description = (
                f"Hidden layer {depth} takes {len(layer)} weighted sums and sets the negative ones to zero. "
                f"Here {np.count_nonzero(self._get_flat_values(stage))} stay on."
            )
            factor = {"name": "ReLU", "shape": _format_shape(layer[:, :-1].shape)}
            columns[stage] = DiagramColumn(stage.capitalize(), "x", source, description, factor)
            source = stage
        size = len(self._get_flat_values("u"))
        factor = self._describe_factor(0, size, size)
        if "constant" in factor:
            description = "W is not factorised, so u is a copy of them."
        else:
            description = f"{factor['name']} sums these into u, the strength of {format_count(size, 'pattern')}."
        return columns | {
            "u": DiagramColumn("u", "x", source, f"{description} This side never learns of the domain.", factor)
        }

    def _build_z_columns(self) -> dict[str, DiagramColumn]:
        rows = self.model.descriptor.rows
        source = "descriptor"
        nonzero_count = np.count_nonzero(self._get_flat_values(source))
        description = f"z describes the domain: it uses {nonzero_count} of Z's {format_count(len(rows), 'row')}."
        columns = {source: DiagramColumn("Descriptor z", "z", "", description, names=rows)}
        if not np.array_equal(self.model.scale_descriptors(np.eye(len(rows))), np.eye(len(rows))):
            is_mixed = self.model.mixing is not None
            description = (
                "A learned metric mixes z's rows." if is_mixed else "A scale says how much each row of z counts."
            )
            shape = [len(rows), len(rows)] if is_mixed else [len(rows)]
            factor = {"name": "metric" if is_mixed else "scales", "shape": _format_shape(shape)}
            columns["z"] = DiagramColumn("Mixed z" if is_mixed else "Scaled z", "z", source, description, factor)
            source = "z"
        factor = self._describe_factor(1, len(rows), len(rows))
        description = "v is a copy of it." if "constant" in factor else f"{factor['name']} turns it into v."
        description += " This side never sees the example, so any z, even a new one, gives a whole model."
        return columns | {"v": DiagramColumn("v", "z", source, description, factor)}

    def _build_joint_columns(self) -> dict[str, DiagramColumn]:
        K = len(self._get_flat_values("u"))
        C = len(self.scores)
        product_count = len(self._get_flat_values("products"))
        core_factor = self._describe_factor(2, K, K, K)
        output_factor = self._describe_factor(3, *((K, 1) if self.is_hadamard else (C, C)))
        if self.is_hadamard:
            description = "The Hadamard layer multiplies each u by its own v: the domain turns each pattern up or down."
            if product_count > K:
                description += " Q gives every class a v of its own; the winner's is drawn."
            columns = {"products": DiagramColumn("Hadamard u ∘ v", "", "", description, constant=core_factor)}
        else:
            count_text = format_count(product_count, "product")
            description = f"The Kronecker layer multiplies every u by every v, which makes {count_text}."
            columns = {"products": DiagramColumn("Kronecker u ⊗ v", "", "", description)}
        if "core" in self.values:
            description = (
                f"The core S sums the products into {format_count(len(self._get_flat_values('core')), 'value')}."
            )
            columns["core"] = DiagramColumn("Core", "", "products", description, core_factor)
        factor, constant = (
            (output_factor, None) if self.is_hadamard or "core" in columns else (core_factor, output_factor)
        )
        score = self.scores[self.output_index]
        intercept = self._get_flat_values("intercept")[self.output_index]
        operation = "Added up" if "constant" in factor else f"Weighted by {factor['name']}"
        score_name = "highest score" if C > 1 else "score"
        description = (
            f"{operation}, they come to {format_number(score - intercept)}. With the intercept of "
            f"{format_number(intercept)}, which z generates too, the {score_name} is {format_number(score)}."
        )
        names = self.model.output_names if C > 1 else ()
        score_column = DiagramColumn(
            "Scores" if names else "Score", "", [*columns][-1], description, factor, constant, names
        )
        return columns | {"scores": score_column}

    def _format_prediction_rule(self) -> str:
        target = self.model.target
        if isinstance(target, ClassTargetEncoder):
            if len(target.names) == 2:
                return f"A score above zero means “{target.names[1]}”, and any other means “{target.names[0]}”."
            return f"The class with that score is the prediction: “{self.prediction}”."
        score = format_number(self.scores[0])
        scale = formatting.format_number(target.scale[0], 4)
        if target.family.link is Link.LOG:
            return f"The prediction is the training mean times exp(score): {scale} × exp({score})."
        return (
            f"Undoing the target's scaling gives {formatting.format_number(target.centre[0], 4)} + {scale} × {score}."
        )

    def _select_top_units(self, stage: str, required_units: Sequence[int] = ()) -> list[int]:
        """Return at most ``MAX_VISIBLE_UNITS`` unit indices of ``stage``, in ascending order.

        ``required_units`` have priority. The others are ranked by ``|activation * gradient|`` of the highest score.
        """
        values = self._get_flat_values(stage)
        gradient = self._compute_gradient("scores", self.output_index, stage)
        top_contributors = np.lexsort((-np.abs(values), gradient == 0, -np.abs(values * gradient)))[:MAX_VISIBLE_UNITS]
        # Readers expect to see the example's largest values, such as the active unit of a one-hot feature.
        largest_count = 2 if stage in ("features", "u") else 0
        largest_units = np.argsort(-np.abs(values))[:largest_count]
        candidates = list(dict.fromkeys([*required_units, *largest_units.tolist(), *top_contributors.tolist()]))
        return sorted(candidates[:MAX_VISIBLE_UNITS])

    def _get_product_inputs(self, product_index: int) -> tuple[int, int]:
        """Return the indices in u and in the flattened v of the two factors of a product."""
        v_index, u_index = divmod(product_index, len(self._get_flat_values("u")))
        return u_index, product_index if self.is_hadamard else v_index

    def _select_visible_units(self) -> dict[str, list[int]]:
        """Return the unit indices to draw for each stage, including the inputs of every visible product."""
        visible_units = {stage: self._select_top_units(stage) for stage in self.columns}
        visible_units["scores"] = sorted(np.argsort(-self.scores, kind="stable")[:MAX_VISIBLE_UNITS].tolist())
        if self.is_hadamard:
            offset = self.output_index * len(self._get_flat_values("u")) if self.values["v"].ndim > 1 else 0
            visible_units["products"] = [offset + unit for unit in visible_units["u"]]
        for input_index, stage in enumerate("uv"):
            required_units = [self._get_product_inputs(product)[input_index] for product in visible_units["products"]]
            visible_units[stage] = required_units if self.is_hadamard else self._select_top_units(stage, required_units)
            if "constant" in (self.columns[stage].factor or {}):
                visible_units[self.columns[stage].source] = visible_units[stage]
        if "z" in visible_units and self.model.mixing is None:
            visible_units["descriptor"] = visible_units["z"]
        return visible_units

    def build_diagram(self) -> dict[str, Any]:
        """Return the JSON data for diagram.js: the columns, their visible units and the edges between those.

        An edge is ``[source stage, index among its visible units, weight]``; edges into a product have no weight.
        """
        visible_units = self._select_visible_units()
        columns = []
        for stage, column in self.columns.items():
            values = self._get_flat_values(stage)
            units = []
            for unit in visible_units[stage]:
                if stage == "products":
                    pair = zip("uv", self._get_product_inputs(unit), strict=True)
                    edges = [
                        [input_stage, visible_units[input_stage].index(index), None] for input_stage, index in pair
                    ]
                elif column.source:
                    weights = self._compute_gradient(stage, unit, column.source)[visible_units[column.source]]
                    edges = [[column.source, index, weight] for index, weight in enumerate(weights.tolist()) if weight]
                else:
                    edges = []
                name = column.names[unit] if column.names else ""
                value = float(values[unit])
                units.append(
                    {"index": unit, "name": name, "value": value, "text": format_number(value), "edges": edges}
                )
            size = len(self._get_flat_values("u")) if self.is_hadamard and stage in ("v", "products") else len(values)
            columns.append(vars(column) | {"id": stage, "names": None, "size": size, "units": units})
        intercept = float(self._get_flat_values("intercept")[self.output_index])
        return {
            "columns": columns,
            "prediction_rule": self._format_prediction_rule(),
            "output_index": visible_units["scores"].index(self.output_index),
            "intercept": {"value": intercept, "text": format_number(intercept)},
        }
