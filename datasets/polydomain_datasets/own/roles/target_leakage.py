"""Detect target leakage: columns that determine a target, alone or in combination, in a sample of the rows."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from polydomain.errors import format_list
from polydomain_datasets.own.table import Table

Leakage = tuple[tuple[str, ...], str]
"""The leaking columns, and a sentence on how they determine the target."""

_SAMPLE_ROWS = 2000
_MIN_ROWS = 10
_MAX_SEARCHED_COLUMNS = 120
_MAX_TERMS = 24
_RESIDUAL_TOLERANCE = 2e-3
"""The RMS residual, as a fraction of the target's standard deviation, that rounding can explain."""
_MIN_RANK_CORRELATION = 0.9998


def find_target_leakage(table: Table, target: str, classify: bool, candidates: Sequence[str]) -> list[Leakage]:
    """Return each subset of ``candidates`` that determines ``target``."""
    labelled_rows = np.flatnonzero(table.frame[target].notna())
    rows = (
        labelled_rows
        if len(labelled_rows) <= _SAMPLE_ROWS
        else np.sort(np.random.default_rng(0).choice(labelled_rows, _SAMPLE_ROWS, replace=False))
    )
    frame = table.frame[[*candidates, target]].take(rows)
    y = frame.pop(target)
    if len(y) < _MIN_ROWS or y.nunique() < 2:
        return []
    numbers = frame[[name for name in candidates if table.get_kind(name) == "number"]].astype(float)
    codes = pd.factorize(y, sort=True)[0]
    searched = _select_correlated_columns(numbers, codes)
    leaks: list[Leakage] = []
    text_columns = [name for name in candidates if table.get_kind(name) == "text"]
    for name in [*searched, *text_columns][: 4 * _MAX_SEARCHED_COLUMNS]:
        if template := _explain_single_column_leakage(frame[name], y, codes, classify):
            leaks.append(((name,), template.format(repr(name), repr(target))))
    if table.get_kind(target) == "number":
        remaining = numbers[searched].drop(columns=[names[0] for names, _ in leaks], errors="ignore")
        leaks += _find_formula_leakage(remaining, y.astype(float))
    return leaks


def _select_correlated_columns(numbers: pd.DataFrame, codes: np.ndarray) -> list[str]:
    """Return up to ``_MAX_SEARCHED_COLUMNS`` non-constant columns, those most correlated with the target ``codes``."""
    centred = np.nan_to_num((numbers - numbers.mean()).to_numpy())
    norms = np.linalg.norm(centred, axis=0)
    relevance = np.abs((codes - codes.mean()) @ centred) / np.where(norms > 0, norms, 1)
    selected = np.sort(np.argsort(-relevance, kind="stable")[:_MAX_SEARCHED_COLUMNS])
    return list(numbers.columns[selected[norms[selected] > 0]])


def _explain_single_column_leakage(column: pd.Series, y: pd.Series, codes: np.ndarray, classify: bool) -> str:
    """Return a format string, for the column's and target's names, on how ``column`` determines ``y``; or ""."""
    is_present = column.notna().to_numpy()
    levels = pd.factorize(column, sort=True)[0]
    if classify and _is_class_determined(levels + 1, codes):
        return "Each value of {} goes with just one class of {}."
    if is_present.sum() < max(_MIN_ROWS, len(y) / 2) or np.ptp(codes[is_present]) == 0 or levels.max() < 1:
        return ""
    if classify:
        is_binned = column.dtype.kind in "if" and _is_binning(codes[is_present], column[is_present])
        return "The classes of {1} are ranges of {0}." if is_binned else ""
    if (
        column.dtype.kind in "if"
        and abs(np.corrcoef(column[is_present].rank(), y[is_present].rank())[0, 1]) > _MIN_RANK_CORRELATION
    ):
        return "{} is {} on another scale."
    return "The values of {} are ranges of {}." if _is_binning(levels[is_present], y[is_present]) else ""


def _is_class_determined(levels: np.ndarray, classes: np.ndarray) -> bool:
    """Whether ``levels`` predict ``classes`` almost exactly, with too many rows per level for that to be chance."""
    pair_counts = pd.Series(levels * (classes.max() + 1) + classes).value_counts()
    majority_counts = pair_counts.groupby(pair_counts.index // (classes.max() + 1)).max()
    if len(majority_counts) > max(4 * (classes.max() + 1), 12) or len(levels) < 5 * len(majority_counts):
        return False
    return len(levels) - majority_counts.sum() <= 0.01 * (len(levels) - np.bincount(classes).max())


def _is_binning(bin_codes: np.ndarray, values: pd.Series) -> bool:
    """Whether ``bin_codes`` discretise ``values``: the bins' ranges are adjacent and do not overlap.

    Widely separated ranges indicate real groups, not bins.
    """
    low, high, sizes = values.groupby(bin_codes).agg(["min", "max", "size"]).sort_values("min").to_numpy(float).T
    if not 2 <= len(sizes) <= len(bin_codes) / 10 or len(bin_codes) - sizes.max() < _MIN_ROWS:
        return False
    gaps = low[1:] - high[:-1]
    widths = np.maximum((high - low)[1:], (high - low)[:-1])
    resolution = np.diff(np.unique(values)).min()
    return bool(((gaps > 0) & (gaps <= np.maximum(widths / 20, resolution * (widths > 0)))).all())


def _find_formula_leakage(numbers: pd.DataFrame, y: pd.Series) -> Iterator[Leakage]:
    """Yield the column sets of which ``y`` is a linear combination, then the same in logarithms (products, ratios)."""
    for is_product in (False, True):
        if is_product:
            numbers, y = (np.log(values.where(values > 0)) for values in (numbers, y))
            numbers, y = numbers[y.notna()], y.dropna()
        while (weights := _fit_sparse_formula(numbers, y)) is not None:
            yield tuple(weights.index), _describe_formula(weights, repr(y.name), is_product)
            numbers = numbers.drop(columns=weights.index)


def _fit_sparse_formula(numbers: pd.DataFrame, y: pd.Series) -> pd.Series | None:
    """Return weights ``w``, indexed by column name, of a minimal column set with ``y = X w + b``; or None."""
    missing_fractions = numbers.isna().mean().sort_values(kind="stable")
    complete_fractions = numbers[missing_fractions.index].notna().cummin(axis=1).mean()
    X = numbers[[name for name in numbers if complete_fractions[name] >= 0.3]].dropna()
    X = X.loc[:, X.std() > 0]
    if X.shape[1] > (max_columns := len(X) // 2 - 2):
        X = X[X.corrwith(y).abs().nlargest(max(max_columns, 0)).index] if y[X.index].std() > 0 else X[[]]
    if X.empty or not (y := y[X.index]).std() > 0:
        return None
    design = ((X - X.mean()) / X.std()).assign(**{"": 1.0}).to_numpy()  # the unnamed last column is the intercept
    response = ((y - y.mean()) / y.std()).to_numpy()
    weights, relative_residual = _fit_trimmed_least_squares(design, response)
    if relative_residual > _RESIDUAL_TOLERANCE:
        return None
    # Backward elimination, smallest weight first. Weights within the tolerance are rounding error.
    magnitudes = np.abs(weights[:-1])
    support = [index for index in magnitudes.argsort() if magnitudes[index] > _RESIDUAL_TOLERANCE]
    for index in list(support) if len(support) <= 2 * _MAX_TERMS else ():
        reduced = [other for other in support if other != index]
        if _fit_trimmed_least_squares(design[:, [*reduced, -1]], response)[1] <= _RESIDUAL_TOLERANCE:
            support = reduced
    if not 0 < len(support) <= _MAX_TERMS:
        return None
    support.sort()
    return _fit_trimmed_least_squares(design[:, [*support, -1]], response)[0][:-1] * y.std() / X.std().iloc[support]


def _fit_trimmed_least_squares(design: np.ndarray, response: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the least-squares weights, shape (D,), and the RMS residual relative to the response's deviation.

    ``design`` has shape (N, D). The 2% of rows with the largest residuals are trimmed, so that a few typos do not hide
    a formula.
    """
    rows = np.arange(len(response))
    for _ in range(3):
        X, y = design[rows], response[rows]
        gram, moments = X.T @ X, X.T @ y
        weights = np.linalg.lstsq(gram, moments, rcond=1e-12)[0]
        residuals = np.abs(design @ weights - response)
        rows = np.argsort(residuals)[: len(response) - len(response) // 50]
    std = response[rows].std()
    return weights, float(np.sqrt(np.mean(residuals[rows] ** 2)) / std) if std > 1e-9 else np.inf


def _describe_formula(weights: pd.Series, target: str, is_product: bool) -> str:
    names = [repr(name) for name in weights.index]
    if len(names) == 1:
        return f"{names[0]} is {target} on another scale."
    name_list = f"{format_list(names[:-1], max_items=_MAX_TERMS)} and {names[-1]}"
    if np.allclose(weights, 1, atol=0.01):
        return f"{name_list} {'multiply' if is_product else 'add up'} to {target}."
    return f"{target} can be worked out exactly from {name_list}."
