"""Compare estimated with measured peak memory per fit. Linux only; each fit runs in a fresh process."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from measures import measure_added_memory
from polydomain.methods import Recipe
from polydomain.training.dispatch import fit_model
from polydomain.training.training_set import TrainingSet
from tables import generate_task

CASES = [
    # rows, features, classes (0 for regression), domains, loss, method
    (500_000, 40, 0, 20, "squared", "learned"),
    (200_000, 60, 0, 20, "poisson", "feda"),
    (60_000, 20, 10, 8, "log", "parametrised"),
    (200_000, 40, 0, 50, "squared", "dummies"),
    (60_000, 100, 0, 4, "squared", "boosting"),
    (20_000, 500, 0, 8, "squared", "feda"),
    (600, 15_000, 3, 6, "log", "learned"),
    (10_000, 30, 0, 2000, "squared", "learned"),
    (2000, 100, 8, 100, "log", "mtfl"),
    (3000, 2000, 2, 4, "log", "tucker"),
]


def _build_training_set(
    row_count: int, feature_count: int, class_count: int, domain_count: int, loss: str
) -> TrainingSet:
    return TrainingSet(generate_task(row_count, feature_count, (domain_count,), loss, class_count), 0)


def measure_case(
    row_count: int, feature_count: int, class_count: int, domain_count: int, loss: str, method: str
) -> str:
    """Return the Markdown table row of one entry of ``CASES``."""
    fit_model(_build_training_set(60, 12, class_count, 3, loss), Recipe(method))  # warm-up
    training = _build_training_set(row_count, feature_count, class_count, domain_count, loss)
    size = training.get_fit_dimensions(Recipe(method))
    expected = size.estimate_memory(Recipe(method))[0] / 2**20
    peak = measure_added_memory(lambda: fit_model(training, Recipe(method)))[0] / 2**20
    return f"| {method}, {loss} | {size} | {expected:,.0f} | {peak:,.0f} | {expected / peak:.1f} |"


if __name__ == "__main__":
    print("| Fit | Size | Expected MB | Peak MB | Ratio |\n|---|---|---|---|---|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for line in pool.map(measure_case, *zip(*CASES, strict=True)):
            print(line, flush=True)
