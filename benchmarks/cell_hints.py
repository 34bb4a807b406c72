"""Compare Explore's hint for toggling a cell of Z with the outcome of toggling it.

    python benchmarks/cell_hints.py [DATASET ...]

A hint keeps the hyperparameters, whereas a click selects them again. Only hints that are displayed as a gain or a loss
are compared by sign: with the click's validation loss, and with its test score.
"""

import sys
import time
from itertools import product

import numpy as np
from scipy.stats import spearmanr

from polydomain.descriptors.matrix import Matrix
from polydomain.training.cell_toggles import ToggleEvaluator
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.execution.job import use_one_thread
from polydomain_pages.scenario.scenario import Scenario

MAX_CELLS = 56
MIN_LOSS_CHANGE = 0.005
"""As in grid_hints.js."""


def measure_agreement(dataset_key: str) -> str:
    """Return the table row for a seeded sample of the cells of the dataset's initial Z."""
    scenario = Scenario.create_initial(dataset_key)
    Z, fit_job = scenario.z, FitJob.from_scenario(scenario)
    model, outcome = fit_job.train_model(), fit_job.compute_outcome()
    cells = np.random.default_rng(0).permutation(list(product(*map(range, Z.values.shape))))[:MAX_CELLS]
    started = time.process_time()
    evaluator = ToggleEvaluator(outcome.trial.training, scenario.recipe, model, Z)
    hints = np.array([evaluator.compute_loss_change(row, Z.domains[column]) for row, column in cells])
    milliseconds = 1000 * (time.process_time() - started) / len(cells)
    changes = []
    for row, column in cells:
        values = Z.values.copy()
        values[row, column] = not values[row, column]
        refit = FitJob.from_scenario(scenario.with_recipe(descriptor=Matrix.of(Z.rows, Z.domains, values)))
        validation_change = refit.train_model().settings.score - model.settings.score
        changes.append((validation_change, refit.compute_outcome().score.mean - outcome.score.mean))
    validation_changes, test_changes = np.transpose(changes)
    gain_mask, loss_mask = hints <= -MIN_LOSS_CHANGE, hints >= MIN_LOSS_CHANGE
    agreements = [
        f"{(sign * actual[mask] > 0).sum()} of {mask.sum()}"
        for actual in (validation_changes, test_changes)
        for sign, mask in ((-1, gain_mask), (1, loss_mask))
    ]
    correlation = spearmanr(hints, validation_changes).statistic
    return f"| `{dataset_key}` | {len(cells)} | {milliseconds:.0f} ms | {correlation:.2f} | {' | '.join(agreements)} |"


def main() -> None:
    use_one_thread()
    included = [key for key, dataset in CATALOGUE.items() if dataset.distribution == "included"]
    print("| Dataset | Cells | CPU per hint | Rank correlation | ▼ on folds | ▲ on folds | ▼ on test | ▲ on test |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for dataset_key in sys.argv[1:] or included:
        print(measure_agreement(dataset_key), flush=True)


if __name__ == "__main__":
    main()
