"""Tuned LightGBM, mgcv's ``bam`` and lme4, for grouped_tables.py.

Each function returns the fit's seconds, tuning included, and the test rows' scores: predictions or log odds.
"""

import os
import subprocess
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from polydomain.preprocessing.splits import assign_folds
from polydomain.tasks import Task

R_PEERS = ("bam", "bam-smooths", "lme4", "lme4-slopes")
_NOT_APPLICABLE_STATUS = 3
_R_TIMEOUT_SECONDS = 600
_LIGHTGBM_FOLDS = 3
_LIGHTGBM_SIZES = ((4, 5), (12, 10), (31, 20))
"""The candidates for ``num_leaves`` and ``min_data_in_leaf``."""


def run_lightgbm(train: Task, test_frame: pd.DataFrame, seed: int) -> tuple[float, np.ndarray]:
    """Choose the tree size, the smoothing of categories and the round count on three of five folds, then refit."""
    import lightgbm

    started = time.perf_counter()
    class_count = train.class_codes.max() + 1
    parameters = {
        "objective": {1: "regression", 2: "binary"}.get(class_count, "multiclass"),
        "num_class": class_count if class_count > 2 else 1,
        "learning_rate": 0.07,
        "feature_fraction_bynode": 0.8,
        "feature_pre_filter": False,
        "num_threads": 1,
        "verbose": -1,
        "seed": seed,
    }
    rows = lightgbm.Dataset(
        train.frame.rename(columns=lambda name: name.replace(":", "_")),
        train.class_codes if train.classify else train.y,
        params=parameters,
        free_raw_data=False,
    )
    folds = assign_folds(train, seed)
    splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(_LIGHTGBM_FOLDS)]
    results = []
    for (leaf_count, leaf_rows), group_rows in product(_LIGHTGBM_SIZES, (1, 30)):
        candidate = parameters | {"num_leaves": leaf_count, "min_data_in_leaf": leaf_rows}
        candidate |= {"min_data_per_group": group_rows, "cat_smooth": min(group_rows, 10)}
        history = lightgbm.cv(candidate, rows, 2000, splits, callbacks=[lightgbm.early_stopping(20, verbose=False)])
        losses = next(iter(history.values()))
        results.append((losses[-1], len(losses), candidate))
    _, round_count, best = min(results, key=lambda result: result[0])
    booster = lightgbm.train(best, rows, round_count)
    return time.perf_counter() - started, booster.predict(test_frame, raw_score=True)


def run_r_peer(peer: str, train: Task, test_frame: pd.DataFrame) -> tuple[float, np.ndarray] | None:
    """Run ``peer`` in peers_grouped.R, or return None if it does not apply. R's start-up is not timed."""
    if train.class_codes.max() > 1:
        return None
    columns = {}
    for index, (name, column) in enumerate(pd.concat([train.frame, test_frame], ignore_index=True).items()):
        if isinstance(column.dtype, pd.CategoricalDtype):
            columns[f"{'f' if name in train.factors else 't'}{index}"] = column.cat.codes
        else:
            columns[f"x{index}"] = (column - train.frame[name].mean()) / (train.frame[name].std() or 1)
    rows = pd.DataFrame(columns).assign(y=pd.Series(train.class_codes if train.classify else train.y))
    with tempfile.TemporaryDirectory() as directory:
        rows_path, output_path = Path(directory, "rows.csv"), Path(directory, "output.txt")
        rows.to_csv(rows_path, index=False)
        family = "binomial" if train.classify else "gaussian"
        process = subprocess.run(
            ["Rscript", Path(__file__).with_suffix(".R"), peer, family, rows_path, output_path],
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            timeout=_R_TIMEOUT_SECONDS,
            capture_output=True,
            text=True,
        )
        if process.returncode == _NOT_APPLICABLE_STATUS:
            return None
        if process.returncode:
            raise subprocess.SubprocessError(process.stderr.strip())
        values = np.loadtxt(output_path)
    return values[0], values[1:]
