"""Train a small CNN end to end, and test it on held-out combinations of rotation and condition.

Zero-shot generates the CNN's last layer from a descriptor. Direct is the same CNN with one shared last layer. Both use
the same rows, batches and number of epochs, and both keep the epoch with the lowest validation error.
"""

import argparse
import copy

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from polydomain.descriptors import Encoding
from polydomain.domains import Domain, label
from polydomain.evaluation import Trial
from polydomain.networks import DenseNetwork, GatedNetwork, seeded
from polydomain.tasks import Task
from polydomain_datasets.catalogue import CATALOGUE

DIGITS = CATALOGUE["digits-conditions"]
EMBEDDING_SIZE = 48
BATCH_SIZE = 64
LEARNING_RATE = 5e-3
L2_PENALTY = 1e-3


def build_cnn(seed: int) -> nn.Module:
    """Return an encoder from 144 pixels to EMBEDDING_SIZE features."""
    with torch.device("meta"):
        layers = nn.Sequential(
            nn.Unflatten(1, (1, 12, 12)),
            nn.Conv2d(1, 12, 3),
            nn.ReLU(),
            nn.Conv2d(12, 16, 3, stride=2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(16 * 4 * 4, EMBEDDING_SIZE),
            nn.ReLU(),
        )
    return seeded(layers, seed)


def train_network(
    network: GatedNetwork, train_data: list[Tensor], validation_data: list[Tensor], epochs: int, seed: int
) -> None:
    """Train by AdamW with an L2 penalty on the generated weights, then restore the best epoch's parameters.

    ``train_data`` and ``validation_data`` are each [x, z, y].
    """
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    generator = torch.Generator().manual_seed(seed)
    checkpoints = []
    for _ in range(epochs):
        for batch in torch.randperm(len(train_data[0]), generator=generator).split(BATCH_SIZE):
            x, z, y = (tensor[batch] for tensor in train_data)
            loss = nn.functional.cross_entropy(network(x, z), y) + L2_PENALTY / 2 * network.compose().square().sum()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        schedule.step()
        checkpoints.append((compute_error_rate(network, *validation_data), copy.deepcopy(network.state_dict())))
    network.load_state_dict(min(checkpoints, key=lambda checkpoint: checkpoint[0])[1])


def compute_error_rate(network: GatedNetwork, x: Tensor, z: Tensor, y: Tensor) -> float:
    with torch.no_grad():
        return (network(x, z).argmax(dim=1) != y).float().mean().item()


def evaluate_held_out_domains(held_out: list[Domain], encoding: str, epochs: int, seed: int) -> dict[str, float]:
    """Train without the ``held_out`` domains, and return the error rate on all rows of each."""
    task = DIGITS.task(smooth=True)
    trial = Trial.split(task.subset(~task.rows_in(held_out)), 0.9, seed)
    training = trial.training
    descriptor = Encoding(encoding, task.factors, tuple(training.domains), task.bases)

    def to_tensors(subset: Task) -> list[Tensor]:
        codes, domains = subset.domains
        x = training.features.encode(subset.frame)[:, :-1]
        z = descriptor(domains).T[codes]
        return [torch.tensor(x).float(), torch.tensor(z).float(), torch.tensor(subset.y)]

    network = DenseNetwork(EMBEDDING_SIZE, len(descriptor.rows), 10, x_encoder=build_cnn(seed), seed=seed)
    train_network(network, to_tensors(training.task), to_tensors(trial.test), epochs, seed)
    return {
        label(domain): compute_error_rate(network, *to_tensors(task.subset(task.rows_in([domain]))))
        for domain in held_out
    }


def compare_encodings(rounds: int = 5, epochs: int = 20, seed: int = 0) -> pd.DataFrame:
    """Return both encodings' error rates per held-out domain.

    Each round holds out three domains that share no level. Five rounds hold out every domain once.
    """
    rotations, conditions = DIGITS.task().levels
    tables = []
    for round_index in range(rounds):
        held_out: list[Domain] = [
            (rotations[(round_index + 2 * index) % 5], name) for index, name in enumerate(conditions)
        ]
        encodings = {"Zero-shot": "distributed+constant", "Direct": "constant"}
        tables.append(
            pd.DataFrame({name: evaluate_held_out_domains(held_out, z, epochs, seed) for name, z in encodings.items()})
        )
    return pd.concat(tables)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    errors = 100 * pd.concat({seed: compare_encodings(seed=seed) for seed in range(parser.parse_args().seeds)})
    by_domain = errors.groupby(level=1).mean()
    print(by_domain.round(1), errors.groupby(level=0).mean().rename_axis("seed").round(1), sep="\n\n")
    print(f"\nMean error: zero-shot {errors['Zero-shot'].mean():.1f}%, Direct {errors['Direct'].mean():.1f}%.")
    print(f"Zero-shot is better in {np.sum(by_domain['Zero-shot'] < by_domain['Direct'])} of {len(by_domain)} domains.")
