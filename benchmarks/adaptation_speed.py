"""Compare domain adaptation with skada on the twelve Office-Caltech pairs, and list the slowest methods.

    python benchmarks/adaptation_speed.py

Everything uses one thread. Both libraries get all source labels and no target labels. They start from the raw features,
standardise each domain separately, fit, and predict the target: polydomain from a DataFrame, and skada from arrays.
skada's final estimator is scikit-learn's logistic regression, with its default penalty and with polydomain's.
"""

import time
from collections.abc import Callable
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np
import skada
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from polydomain.adaptation.algorithms.subspaces import ALIGNMENT_COMPONENTS
from polydomain.adaptation.classifiers import compute_default_ridge
from polydomain.adaptation.estimator import DomainAdaptationClassifier
from polydomain.adaptation.evaluation import AdaptationSplit, SamplingConfig
from polydomain.adaptation.methods import ADAPTATION, AdaptationConfig
from polydomain.domains import Domain
from polydomain.tasks import Task
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_pages.execution.job import use_one_thread

COMMON_METHODS: dict[str, tuple[dict[str, str], Any]] = {
    "coral": ({"method": "coral"}, skada.CORAL),
    "subspace-alignment": (
        {"method": "subspace-alignment"},
        partial(skada.SubspaceAlignment, n_components=ALIGNMENT_COMPONENTS, random_state=0),
    ),
    "kmm": ({"method": "kmm"}, skada.KMMReweight),
    "density-ratio, classifier": ({"method": "density-ratio"}, skada.DiscriminatorReweight),
    "density-ratio, kernel": ({"method": "density-ratio", "density": "kernel"}, skada.DensityReweight),
}


class DomainPair:
    """A source and a target domain, in each library's input format."""

    def __init__(self, task: Task, source: Domain, target: Domain) -> None:
        pair = task.subset(task.rows_in([source, target]))
        self.frame = pair.frame
        self.target_mask = pair.rows_in([target])
        self.y = np.where(self.target_mask, np.nan, pair.class_codes)
        self.y_true = pair.class_codes[self.target_mask]
        self.target = self.frame[self.target_mask]
        raw = self.frame.drop(columns="source").to_numpy()
        self.arrays = raw[~self.target_mask], raw[self.target_mask]

    def run_polydomain(self, hyperparameters: dict[str, Any]) -> np.ndarray:
        model = DomainAdaptationClassifier("source", standardise="per-domain", **hyperparameters)
        self.model = model.fit(self.frame, self.y)
        return model.predict(self.target)

    def run_skada(self, pipeline: Any, C: float) -> np.ndarray:
        source, target = map(scale, self.arrays)
        classifier = LogisticRegression(C=C, max_iter=1000)
        if "Reweight" in getattr(pipeline, "__name__", ""):
            classifier.set_fit_request(sample_weight=True)
        sample_domain = np.repeat([1, -1], [len(source), len(target)])
        y = np.append(self.y[~self.target_mask], -np.ones(len(target)))
        return pipeline(classifier).fit(np.vstack([source, target]), y, sample_domain=sample_domain).predict(target)

    def measure_run(self, run: Callable[..., np.ndarray], *arguments: Any) -> tuple[float, float]:
        """Return the accuracy of ``run(*arguments)`` and the shorter of two run times in milliseconds."""
        times = []
        for _ in range(2):
            started = time.perf_counter()
            predictions = run(*arguments)
            times.append(time.perf_counter() - started)
        return float((predictions == self.y_true).mean()), 1000 * min(times)

    def compare_libraries(self, hyperparameters: dict[str, Any], pipeline: Any) -> list[tuple[float, float]]:
        """Return (accuracy, milliseconds) for polydomain, skada's defaults, and skada with polydomain's penalty."""
        candidate = self.measure_run(self.run_polydomain, hyperparameters)
        ridge = compute_default_ridge(self.model.embed(self.frame[~self.target_mask]))
        return [candidate, *(self.measure_run(self.run_skada, pipeline, C) for C in (1.0, 1 / ridge))]


def print_skada_comparison(task: Task) -> None:
    pairs = [DomainPair(task, *domains) for domains in permutations(task.domains[1], 2)]
    print("| Method | polydomain | skada, defaults | Speed-up | skada, our penalty | Speed-up |")
    print("|---|---|---|---|---|---|")
    for name, (hyperparameters, pipeline) in COMMON_METHODS.items():
        (accuracy, milliseconds), *peers = np.mean(
            [pair.compare_libraries(hyperparameters, pipeline) for pair in pairs], axis=0
        )
        cells = [
            f"{peer_accuracy:.1%} in {peer_milliseconds:.0f} ms | {peer_milliseconds / milliseconds:.1f}×"
            for peer_accuracy, peer_milliseconds in peers
        ]
        print(f"| {name} | {accuracy:.1%} in {milliseconds:.0f} ms | {' | '.join(cells)} |", flush=True)


def print_slowest_methods(task: Task) -> None:
    """Print the three slowest methods on Caltech to Amazon, the largest pair."""
    for labels_per_class in (20, None):
        sampling = SamplingConfig((("caltech",),), (("amazon",),), 3, labels_per_class, per_domain=True)
        seconds = {}
        for key in ADAPTATION:
            started = time.perf_counter()
            AdaptationSplit(task, sampling, 0).evaluate_method(AdaptationConfig(key, "auto"))
            seconds[key] = time.perf_counter() - started
        slowest = ", ".join(f"{key} {seconds[key]:.2f} s" for key in sorted(seconds, key=seconds.__getitem__)[:-4:-1])
        print(f"\nThe slowest, cross-validated, with {labels_per_class or 'all'} source labels per class: {slowest}")


if __name__ == "__main__":
    use_one_thread()
    print_skada_comparison(office := CATALOGUE["office-caltech"].task())
    print_slowest_methods(office)
