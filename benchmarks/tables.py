"""Synthetic tasks of any shape, for timing. Each level of each factor adds a term to the true weights."""

import math

import numpy as np
import pandas as pd

from polydomain.tasks import Task


def generate_task(
    row_count: int, feature_count: int, level_counts: tuple[int, ...], loss: str = "squared", class_count: int = 0
) -> Task:
    """Return a task with correlated features, and domain sizes that vary about tenfold.

    ``level_counts`` holds the number of levels of each factor. A ``class_count`` of 0 means regression.
    """
    rng = np.random.default_rng(0)
    domain_count = math.prod(level_counts)
    X = rng.normal(size=(row_count, feature_count)) + 0.7 * rng.normal(size=(row_count, 1))
    sizes = rng.uniform(1, 10, domain_count)
    codes = np.unravel_index(rng.choice(domain_count, row_count, p=sizes / sizes.sum()), level_counts)
    shape = (feature_count, max(class_count, 1))
    scores = X @ rng.normal(size=shape)
    for count, code in zip(level_counts, codes, strict=True):
        for column, level_weights in zip(X.T, rng.normal(size=(feature_count, count, shape[1])), strict=True):
            scores += 0.4 * column[:, None] * level_weights[code]
    scores /= scores.std()
    if class_count:
        y: np.ndarray = np.asarray((3 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1))
    else:
        y = rng.poisson(np.exp(1 + scores[:, 0] / 2)) if loss == "poisson" else rng.normal(scores[:, 0], 0.5)
    factors = {f"factor {index}": code for index, code in enumerate(codes)}
    frame = pd.DataFrame(X).add_prefix("x").assign(**factors)
    return Task(frame, y, tuple(factors), bool(class_count), loss)
