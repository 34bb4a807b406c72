"""Zero-shot recognition (section 2.5.1): generate the weights of an unseen class from its attributes.

A class's mean features are predicted from its descriptor z, and each row is assigned to the nearest predicted mean
under the seen classes' pooled covariance. That is ``argmax_t x' W z_t + b_t``, where each z is centred on the mean
descriptor of the seen classes.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtr, softmax

from polydomain.descriptors.linear_algebra import find_determined_columns
from polydomain.descriptors.matrix import Matrix
from polydomain.domains import find_levels, to_level
from polydomain.errors import InputError, format_list, require_choice
from polydomain.evaluation.metrics import compute_confusion_matrix
from polydomain.evaluation.trial import Trial
from polydomain.preprocessing.features import FeatureEncoder

MIN_SEEN_CLASSES = 2
MAX_ATTRIBUTES_PER_REGRESSION = 2
RIDGE_CANDIDATES = (0.1, 1.0, 10.0)
"""Ratios of a feature's unexplained between-class variance to the variance that the attributes explain."""
SHRINKAGE_CANDIDATES = (3.0, 1.0, 10.0, 0.3)
"""Multiples of the mean variance to add to the covariance's diagonal. The first is the default."""


@dataclass(frozen=True)
class Recognition:
    """The linear models generated for the held-out classes, and their results on those classes' test rows."""

    held_out: tuple[str, ...]
    seen: tuple[str, ...]
    features: FeatureEncoder
    generator: np.ndarray
    """W, shape (D, B)."""
    weights: np.ndarray
    """Shape (held-out classes, D), for standardised features centred on their domain's training mean."""
    intercepts: np.ndarray
    predicted_means: np.ndarray
    """Each held-out class's mean features as predicted from its attributes, minus the mean over seen classes."""
    true_means: np.ndarray
    """The counterpart of ``predicted_means`` observed in the test rows, for display only."""
    shrinkage: float
    confusion: pd.DataFrame
    """Test rows counted by true class (rows) and recognised class (columns)."""
    undetermined: tuple[str, ...]
    """Held-out classes whose descriptor is not an affine combination of the seen classes' descriptors."""
    twins: tuple[tuple[str, str], ...]
    """Pairs of held-out classes that differ in no attribute which varies among the seen classes."""

    @property
    def per_class(self) -> dict[str, float]:
        """The fraction of each held-out class's test rows that was classified correctly."""
        counts = self.confusion.to_numpy()
        return dict(zip(self.held_out, (counts.diagonal() / counts.sum(axis=1)).tolist(), strict=True))

    @property
    def accuracy(self) -> float:
        """The unweighted mean of ``per_class``."""
        return float(np.mean(list(self.per_class.values())))

    @property
    def chance(self) -> float:
        """The accuracy of any rule that ignores the features."""
        return 1 / len(self.held_out)


def to_attribute_matrix(attributes: Matrix | pd.DataFrame) -> Matrix:
    """Return the (attributes, classes) table as a ``Matrix`` whose domains are 1-tuples of class names."""
    return attributes if isinstance(attributes, Matrix) else Matrix.from_frame(attributes, [("",)])


def recognise(trial: Trial, attributes: Matrix | pd.DataFrame, held_out: Collection[object]) -> Recognition:
    """Fit on the training rows of the classes not in ``held_out``, then classify the held-out classes' test rows."""
    return _RecognitionProblem(trial, attributes).recognise_classes(held_out)


def all_pairs(trial: Trial, attributes: Matrix | pd.DataFrame) -> pd.DataFrame:
    """Return the accuracy with each pair of classes held out, as a symmetric table with NaN on the diagonal."""
    problem = _RecognitionProblem(trial, attributes)
    table = pd.DataFrame(np.nan, problem.class_names, problem.class_names)
    for first, second in combinations(problem.class_names, 2):
        table.loc[first, second] = table.loc[second, first] = problem.recognise_classes((first, second)).accuracy
    return table


def pair_accuracies(table: pd.DataFrame) -> pd.Series:
    """Return the accuracy of each unordered pair in the ``all_pairs`` result ``table``, in ascending order."""
    pairs = pd.Series({pair: table.loc[pair] for pair in combinations(table.index, 2)})
    return pairs.sort_values(kind="stable")


class _RecognitionProblem:
    """A trial's features and class codes with the class descriptors, reused for every set of held-out classes."""

    def __init__(self, trial: Trial, attributes: Matrix | pd.DataFrame) -> None:
        task = trial.task
        Z = to_attribute_matrix(attributes)
        if not task.classify:
            raise InputError("Zero-shot recognition needs a target that holds classes.")
        self.trial = trial
        self.frame = task.frame.drop(columns=list(task.factors))
        self.class_codes, self.class_names = find_levels(pd.Series(task.y))
        if missing := [name for name in self.class_names if (name,) not in Z.domains]:
            raise InputError(f"The attributes have no column for the class {format_list(missing)}.")
        self.Z = Z([(name,) for name in self.class_names])

    def _split_classes(self, held_out: Collection[object]) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorted class codes of the seen classes and of the classes in ``held_out``."""
        for name in held_out:
            require_choice("class", to_level(name), self.class_names)
        unseen = np.unique([self.class_names.index(to_level(name)) for name in held_out])
        seen = np.setdiff1d(self.class_codes[self.trial.train_mask], unseen)
        if len(unseen) < 2:
            raise InputError("Hold out at least two classes: the task is to tell them apart.")
        if len(seen) < MIN_SEEN_CLASSES:
            raise InputError(f"Leave at least {MIN_SEEN_CLASSES} classes with training rows to learn from.")
        if len(untested := np.setdiff1d(unseen, self.class_codes[self.trial.test_mask])):
            raise InputError(
                f"There are no test rows of the class {format_list(self.class_names[index] for index in untested)}."
            )
        return seen, unseen

    def recognise_classes(self, held_out: Collection[object]) -> Recognition:
        seen, unseen = self._split_classes(held_out)
        task = self.trial.task
        domain_codes, domains = task.domains
        train_mask = self.trial.train_mask & np.isin(self.class_codes, seen)
        test_mask = self.trial.test_mask & np.isin(self.class_codes, unseen)

        features, design = FeatureEncoder.fit_transform(self.frame[train_mask], task.common_scale)
        X = design[:, :-1]
        labels = seen.searchsorted(self.class_codes[train_mask])
        domain_means = _compute_group_means(X, domain_codes[train_mask], len(domains))
        X = X - domain_means[domain_codes[train_mask]]
        class_means = _compute_group_means(X, labels, len(seen))
        # The scaling gives every class the same weight in the pooled covariance.
        residuals = (X - class_means[labels]) / np.sqrt(len(seen) * np.bincount(labels))[labels, None]
        covariance = _Covariance(residuals.T @ residuals)
        grand_mean = class_means.mean(axis=0)

        Z = self.Z[:, seen]
        shrinkage = _select_shrinkage(Z, class_means, covariance)
        effects = _estimate_attribute_effects(Z, class_means)
        unseen_Z = self.Z[:, unseen] - Z.mean(axis=1, keepdims=True)
        generator = covariance.apply_inverse(effects, shrinkage)
        predicted_means = unseen_Z.T @ effects
        weights = unseen_Z.T @ generator
        intercepts = -(weights * (grand_mean + predicted_means / 2)).sum(axis=1)

        X = features.encode(self.frame[test_mask])[:, :-1] - domain_means[domain_codes[test_mask]]
        unseen_count = len(unseen)
        true_codes = unseen.searchsorted(self.class_codes[test_mask])
        predicted_codes = (X @ weights.T + intercepts).argmax(axis=1)

        names = [self.class_names[index] for index in unseen]
        varying_attributes = unseen_Z[np.ptp(Z, axis=1) > 0].T
        affine_Z = np.vstack([self.Z, np.ones(len(self.class_names))])
        determined_mask = find_determined_columns(affine_Z[:, seen], affine_Z[:, unseen])
        return Recognition(
            held_out=tuple(names),
            seen=tuple(self.class_names[index] for index in seen),
            features=features,
            generator=generator.T,
            weights=weights,
            intercepts=intercepts,
            predicted_means=predicted_means,
            true_means=_compute_group_means(X, true_codes, unseen_count) - grand_mean,
            shrinkage=shrinkage,
            confusion=compute_confusion_matrix(true_codes, predicted_codes, names),
            undetermined=tuple(
                name for name, is_determined in zip(names, determined_mask, strict=True) if not is_determined
            ),
            twins=tuple(
                (names[a], names[b])
                for a, b in combinations(range(unseen_count), 2)
                if (varying_attributes[a] == varying_attributes[b]).all()
            ),
        )


class _Covariance:
    """The within-class covariance S, shape (D, D), with one eigendecomposition shared by all shrinkage values."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix = matrix
        self.eigenvalues, self.eigenvectors = np.linalg.eigh(matrix)
        self.mean_variance = max(self.eigenvalues.mean(), 1e-12)

    def apply_inverse(self, rows: np.ndarray, shrinkage: float) -> np.ndarray:
        """Return ``rows @ inv(S + shrinkage * mean_variance * I)``."""
        return rows @ self.eigenvectors / (self.eigenvalues + shrinkage * self.mean_variance) @ self.eigenvectors.T


def _compute_group_means(X: np.ndarray, groups: np.ndarray, group_count: int) -> np.ndarray:
    """Return the mean row of ``X`` in each group, shape (group_count, D); zero for an empty group."""
    membership = groups == np.arange(group_count)[:, None]
    return membership @ X / membership.sum(axis=1, keepdims=True).clip(min=1)


def _estimate_attribute_effects(Z: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Return the coefficients (B, D) of the class ``means`` (C, D) on the attributes ``Z`` (B, C).

    C classes rarely determine B coefficients, but a feature usually depends on few attributes. So each feature gets a
    Bayesian ridge regression on every subset of up to ``MAX_ATTRIBUTES_PER_REGRESSION`` attributes, and the
    coefficients are averaged by posterior probability.
    """
    effects = np.zeros((len(Z), means.shape[1]))
    if not (is_varying := np.ptp(Z, axis=1) > 0).any():
        return effects
    Z = Z[is_varying] - Z[is_varying].mean(axis=1, keepdims=True)
    means = means - means.mean(axis=0)
    B, C = Z.shape
    sizes = range(MAX_ATTRIBUTES_PER_REGRESSION + 1)
    subset_masks = np.array([np.isin(range(B), subset) for size in sizes for subset in combinations(range(B), size)])
    subset_sizes = subset_masks.sum(axis=1)
    log_priors = -np.log(np.bincount(subset_sizes)[subset_sizes])  # every size is equally likely
    variances = subset_masks / subset_sizes.clip(min=1)[:, None] / np.square(Z).mean()
    variances = np.concatenate([variances / ridge for ridge in RIDGE_CANDIDATES])

    kernels = (Z.T * variances[:, None]) @ Z + np.eye(C)
    duals = np.linalg.inv(kernels) @ means
    # The marginal likelihood, with each feature's scale integrated out. Centring removes one degree of freedom.
    quadratic_forms = np.einsum("hcd,cd->hd", duals, means).clip(min=1e-300)
    log_odds = np.tile(log_priors, len(RIDGE_CANDIDATES)) - np.linalg.slogdet(kernels)[1] / 2
    duals *= softmax(log_odds[:, None] - (C - 1) / 2 * np.log(quadratic_forms), axis=0)[:, None]
    effects[is_varying] = np.einsum("bc,bcd->bd", Z, np.tensordot(variances.T, duals, axes=1))
    return effects


def _select_shrinkage(Z: np.ndarray, means: np.ndarray, covariance: _Covariance) -> float:
    """Return the shrinkage with the best estimated accuracy when consecutive pairs of seen classes are held out.

    ``Z`` (B, C) and ``means`` (C, D) describe the seen classes.
    """
    class_count = len(means)
    if class_count < MIN_SEEN_CLASSES + 2:
        return SHRINKAGE_CANDIDATES[0]
    mean_differences, offsets = [], []
    for first in range(class_count):
        pair = [first, (first + 1) % class_count]
        other_classes = np.setdiff1d(range(class_count), pair)
        pair_Z = Z[:, pair] - Z[:, other_classes].mean(axis=1, keepdims=True)
        effects = _estimate_attribute_effects(Z[:, other_classes], means[other_classes])
        predicted_means = means[other_classes].mean(axis=0) + pair_Z.T @ effects
        mean_differences.append(predicted_means[0] - predicted_means[1])
        offsets.append((means[pair] - predicted_means.mean(axis=0)) * [[1], [-1]])

    def estimate_accuracy(shrinkage: float) -> float:
        """Return the mean pair accuracy for Gaussian classes, which has a closed form."""
        weights = covariance.apply_inverse(np.array(mean_differences), shrinkage)
        score_stds = np.sqrt((weights @ covariance.matrix * weights).sum(axis=1).clip(min=1e-24))
        return float(ndtr(np.einsum("pcd,pd->pc", offsets, weights) / score_stds[:, None]).mean())

    return max(SHRINKAGE_CANDIDATES, key=estimate_accuracy)
