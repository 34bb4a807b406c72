"""Compare the score and CPU time of one hidden layer of 32 units with the linear model.

    python benchmarks/hidden_layers.py

Each dataset is split five times at its default training fraction. The method is Parametrised.
"""

import time

from polydomain.evaluation.confidence_intervals import compute_difference
from polydomain.evaluation.summaries import Summary
from polydomain.evaluation.trial import Score, Trial
from polydomain.methods import Recipe
from polydomain_datasets.catalogue import CATALOGUE

DATASETS = ("bike", "flights", "digits", "digits-conditions")
SPLIT_COUNT = 5


def measure_dataset(key: str) -> str:
    """Return the Markdown table row of the dataset ``key``."""
    dataset = CATALOGUE[key]
    seconds = 0.0
    task = dataset.task()
    linear_scores = list[Score]()
    hidden_layer_scores = list[Score]()
    for seed in range(SPLIT_COUNT):
        trial = Trial.split(task, dataset.train_fraction, seed)
        linear_scores.append(trial.run(Recipe("parametrised")).score)
        started = time.process_time()
        hidden_layer_scores.append(trial.run(Recipe("parametrised", hidden=(32,))).score)
        seconds += (time.process_time() - started) / SPLIT_COUNT
    paired_difference = compute_difference(Summary(hidden_layer_scores), Summary(linear_scores), dataset.train_fraction)
    scale = 100 if task.classify else 1
    means = " | ".join(f"{scale * Summary(scores).mean:.1f}" for scores in (linear_scores, hidden_layer_scores))
    interval = f"{scale * paired_difference.mean:+.1f} ± {scale * paired_difference.margin:.1f}"
    return f"| `{key}` | {means} | {interval} | {seconds:.1f} |"


if __name__ == "__main__":
    print("| Data | Linear | Hidden | Difference | CPU seconds |")
    for name in DATASETS:
        print(measure_dataset(name), flush=True)
