"""Compare CCA and KCCA with cca-zoo, on one thread.

    python benchmarks/multiview_speed.py

Both start from the same DataFrame, standardise it, and fit nine axes with the same kernel and shrinkage. cca-zoo is
also timed on pre-standardised arrays. In the tuned cases, each selects the shrinkage from the same grid with the same
number of folds, by its own criterion. The scores are the mean held-out correlation and the mean average precision.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import ShuffleSplit
from sklearn.preprocessing import StandardScaler

from cca_peer import KCCA, GridSearchCV, RidgeCCA
from measures import time_functions
from polydomain.multiview import retrieval
from polydomain.multiview.estimator import TwoViewModel
from polydomain.multiview.methods import DEFAULT_LANDMARKS
from polydomain.multiview.tuning import GRIDS
from polydomain_datasets.two_views import VIEW_SETS
from polydomain_pages.execution.job import use_one_thread

DIMENSIONS = 9
SHRINKAGE = 0.3
PAIRS = [
    ("multiple-features", "Fourier", "pixels"),
    ("multiple-features", "profiles", "pixels"),
    ("wikipedia", "image", "text"),
]
ROW_COUNTS = {"cca": 1000, "cca, tuned": 1000, "kcca": DEFAULT_LANDMARKS}
"""Training rows per method. Up to ``LANDMARKS`` rows, polydomain's KCCA is exact, like cca-zoo's."""


def build_peer_estimator(method: str, views: list[np.ndarray]) -> Any:
    """Return the equivalent cca-zoo estimator.

    cca-zoo shrinks a covariance towards the identity, and polydomain towards the multiple of the identity with the same
    trace, so ``SHRINKAGE`` is converted.
    """
    if method == "cca, tuned":
        folds = ShuffleSplit(2, test_size=0.2, random_state=0)
        return GridSearchCV(RidgeCCA(DIMENSIONS), {"shrinkage": list(GRIDS["shrinkage"])}, cv=folds)
    gammas = [1 / (2 * view.shape[1]) for view in views]
    mean_variances = [
        (1 - rbf_kernel(view, gamma=gamma).mean()) / len(view) if method == "kcca" else 1
        for view, gamma in zip(views, gammas, strict=True)
    ]
    shrinkage = [SHRINKAGE * variance / (1 - SHRINKAGE + SHRINKAGE * variance) for variance in mean_variances]
    if method == "cca":
        return RidgeCCA(DIMENSIONS, shrinkage=shrinkage)
    return KCCA(DIMENSIONS, kernel="rbf", gamma=gammas, shrinkage=shrinkage)


def format_scores(embeddings: list[np.ndarray], classes: np.ndarray) -> str:
    first, second = map(retrieval.standardise_columns, embeddings)
    precision = retrieval.compute_average_precisions(first, second, classes).mean()
    return f"{retrieval.compute_correlations(first, second).mean():.4f}, {precision:.4f}"


def compare_libraries(
    method: str, X: pd.DataFrame, views: list[list[str]], test: pd.DataFrame, classes: np.ndarray
) -> list[str]:
    scalers = [StandardScaler(), StandardScaler()]

    def standardise_views() -> list[np.ndarray]:
        return [scaler.fit_transform(X[view].to_numpy()) for scaler, view in zip(scalers, views, strict=True)]

    key, _, tuned = method.partition(", ")
    model = TwoViewModel(views, key, dimensions=DIMENSIONS, shrinkage="auto" if tuned else SHRINKAGE)
    peer = build_peer_estimator(method, arrays := standardise_views())
    fits = time_functions(lambda: model.fit(X), lambda: peer.fit(standardise_views()), lambda: peer.fit(arrays))
    candidate_time, *peer_times = (milliseconds for milliseconds, _ in fits)
    test_views = [scaler.transform(test[view].to_numpy()) for scaler, view in zip(scalers, views, strict=True)]
    return [
        f"{candidate_time:.1f} ms",
        *(f"{time:.1f} ms, {time / candidate_time:.1f}×" for time in peer_times),
        format_scores([model.transform(test, view) for view in (0, 1)], classes),
        format_scores(peer.transform(test_views), classes),
    ]


def main() -> None:
    print("| Views | Method | Rows | Ours | cca-zoo | On ready arrays | Our scores | Theirs |\n" + "|---" * 8 + "|")
    for key, *names in PAIRS:
        if (view_set := VIEW_SETS[key]).available():
            task = view_set.load()
            views = [list(view_set.columns(name)) for name in names]
            frame = task.frame[views[0] + views[1]]
            order = np.random.default_rng(0).permutation(len(task.y))
            test_indices = order[-retrieval.MAX_GALLERY_SIZE :]
            for method, row_count in ROW_COUNTS.items():
                cells = compare_libraries(
                    method,
                    frame.iloc[order[:row_count]],
                    views,
                    frame.iloc[test_indices],
                    task.class_codes[test_indices],
                )
                print(f"| {', '.join(names)} | {method} | {row_count:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    use_one_thread()
    main()
