"""Train a two-sided network on simulated 2-D data, and record its scores for playback in the browser."""

import base64
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from polydomain.descriptors.encodings import Encoding
from polydomain.descriptors.linear_algebra import find_determined_columns
from polydomain.domains import label
from polydomain.networks import GatedNetwork, TwoSidedNetwork, perceptron
from polydomain.solvers.optimisers import minimise_adam
from polydomain_datasets.simulators.boundaries_2d import BOUNDARY_PROBLEMS, BoundaryProblem

TRAIN_ROWS = 60
TEST_ROWS = 400
STEP_COUNT = 300
LEARNING_RATE = 0.03
L2_COEFFICIENT = 3e-4
RECORDED_STEPS = np.unique((STEP_COUNT * np.linspace(0, 1, 60) ** 2).round().astype(int))
"""Quadratically spaced, because the scores change fastest in the first steps."""
GRID_SIZE = 25
"""The number of points per side of the square grid on which scores are recorded."""
MAX_ABS_SCORE = 16.0
"""Scores are clipped to this magnitude when they are quantised to int8 for the browser."""


@dataclass(frozen=True)
class TrainingHistory:
    """The scores and errors of one training run, with one frame for each of ``RECORDED_STEPS``."""

    plane: BoundaryProblem
    held_out_index: int
    encoding: Encoding
    points: np.ndarray
    classes: np.ndarray
    grid_scores: np.ndarray
    """The network's scores, shape (frames, M, GRID_SIZE ** 2)."""
    errors: np.ndarray
    """The test error rates, shape (frames, M)."""
    direct_errors: np.ndarray
    """The test error rates of the same architecture trained with a constant descriptor, shape (frames, M)."""

    @property
    def is_held_out_determined(self) -> bool:
        """Whether the held-out domain's descriptor is in the span of the training domains' descriptors."""
        train_z = self.encoding(self.encoding.domains)
        return bool(find_determined_columns(train_z, self.encoding(self.plane.domains))[self.held_out_index])

    @property
    def error_curves(self) -> dict[str, np.ndarray]:
        """The error rate in each frame, by legend label."""
        return {
            "Trained domains": np.delete(self.errors, self.held_out_index, axis=1).mean(axis=1),
            "Held out, zero-shot": self.errors[:, self.held_out_index],
            "Held out, Direct": self.direct_errors[:, self.held_out_index],
        }

    def to_player_data(self) -> dict[str, Any]:
        """Return the JSON data for the browser's player component."""
        domains = self.plane.domains
        row_names = np.array([row.rpartition(": ")[2] for row in self.encoding.rows])
        active_rows = [row_names[z != 0].tolist() for z in self.encoding(domains).T]
        panels = [
            {"name": label(domain), "points": points.round(3).tolist(), "classes": classes.tolist(), "z": z}
            for domain, points, classes, z in zip(domains, self.points, self.classes, active_rows, strict=True)
        ]
        return {
            "run": f"{self.plane.name} {self.held_out_index} {self.encoding.name} {self.grid_scores.sum()}",
            "panels": panels,
            "held_out_index": self.held_out_index,
            "steps": RECORDED_STEPS.tolist(),
            "grid_size": GRID_SIZE,
            "max_score": MAX_ABS_SCORE,
            "surfaces": _encode_scores(self.grid_scores),
            "truth": _encode_scores(MAX_ABS_SCORE * self.plane.compute_true_scores(build_grid())),
            "errors": [list(map(format_percent, frame)) for frame in self.errors],
            "curves": [
                {"name": name, "values": values.tolist(), "texts": list(map(format_percent, values))}
                for name, values in self.error_curves.items()
            ],
        }


def format_percent(fraction: float) -> str:
    """Format ``fraction`` as a whole percentage."""
    return f"{fraction:.0%}"


def _encode_scores(scores: np.ndarray) -> str:
    """Quantise ``scores`` to int8, with 127 for ``MAX_ABS_SCORE``, and encode them as base64."""
    return base64.b64encode((127 * (scores / MAX_ABS_SCORE).clip(-1, 1)).round().astype(np.int8).tobytes()).decode()


def build_grid() -> np.ndarray:
    """Return the grid on [-1, 1]^2, shape (GRID_SIZE ** 2, 2), in row-major order from the top left."""
    return np.stack(np.meshgrid(np.linspace(-1, 1, GRID_SIZE), np.linspace(1, -1, GRID_SIZE)), axis=-1).reshape(-1, 2)


@lru_cache(maxsize=32)
def compute_training_history(
    plane_key: str, encoding_name: str, hidden_sizes: tuple[int, ...], held_out_index: int, seed: int
) -> TrainingHistory:
    """Train on all domains but ``held_out_index``, once with ``encoding_name`` and once with a constant descriptor."""
    plane = BOUNDARY_PROBLEMS[plane_key]
    points, classes = plane.sample_points(TRAIN_ROWS + TEST_ROWS, seed)
    train_indices = [index for index in range(len(plane.domains)) if index != held_out_index]
    x = torch.tensor(points).float()
    y = torch.tensor(classes)
    evaluation_points = torch.cat([x[:, TRAIN_ROWS:], torch.tensor(build_grid()).float().expand(len(x), -1, -1)], dim=1)

    def train_with_encoding(name: str) -> tuple[Encoding, np.ndarray, np.ndarray]:
        encoding = Encoding(name, tuple(plane.levels), tuple(plane.domains[index] for index in train_indices))
        z = torch.tensor(encoding(plane.domains).T).float()[:, None]
        widths = [2, *hidden_sizes]
        network = TwoSidedNetwork(widths[-1], z.shape[-1], x_encoder=perceptron(widths, seed), seed=seed)
        scores = _train_network(
            network,
            x[train_indices, :TRAIN_ROWS],
            z[train_indices],
            y[train_indices, :TRAIN_ROWS].float(),
            (evaluation_points, z),
        )
        is_error = (scores[..., :TEST_ROWS] > 0) != classes[:, TRAIN_ROWS:]
        return encoding, scores[..., TEST_ROWS:], is_error.mean(axis=-1)

    encoding, grid_scores, errors = train_with_encoding(encoding_name)
    return TrainingHistory(
        plane,
        held_out_index,
        encoding,
        points[:, :TRAIN_ROWS],
        classes[:, :TRAIN_ROWS],
        grid_scores,
        errors,
        train_with_encoding("constant")[2],
    )


def _train_network(
    network: GatedNetwork, x: Tensor, z: Tensor, y: Tensor, evaluation_inputs: tuple[Tensor, Tensor]
) -> np.ndarray:
    """Minimise the L2-penalised log loss with Adam. Return the scores of ``evaluation_inputs`` in each frame."""
    parameters = list(network.parameters())
    iterates = []

    def evaluate_objective(vector: Tensor) -> tuple[float, Tensor]:
        iterates.append(vector.clone())
        vector_to_parameters(iterates[-1], parameters)
        with torch.enable_grad():
            weights = [network.compose(), *(part for part in network.x_encoder.parameters() if part.ndim > 1)]
            loss = binary_cross_entropy_with_logits(network(x, z)[..., 0], y)
            loss = loss + L2_COEFFICIENT / 2 * sum(part.square().sum() for part in weights)
        return loss.item(), torch.cat([gradient.flatten() for gradient in torch.autograd.grad(loss, parameters)])

    iterates.append(
        minimise_adam(evaluate_objective, parameters_to_vector(parameters).detach(), LEARNING_RATE, STEP_COUNT).solution
    )
    frames = []
    for step in RECORDED_STEPS.clip(max=len(iterates) - 1):
        vector_to_parameters(iterates[step], parameters)
        frames.append(network(*evaluation_inputs).detach()[..., 0].numpy())
    return np.array(frames)
