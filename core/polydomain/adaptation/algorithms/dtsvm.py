"""Domain transfer SVM: learns a kernel mixture that separates the classes but not the domains."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import softmax
from sklearn.svm import SVC

from polydomain.adaptation.classifiers import PRECISION
from polydomain.adaptation.data import AdaptationData
from polydomain.adaptation.geometry import compute_median_distance, compute_squared_distances
from polydomain.adaptation.mappings import AdaptationResult
from polydomain.adaptation.methods import AdaptationConfig

WIDTH_MULTIPLIERS = (0.5, 1.0, 2.0, 4.0)
"""Narrower kernels are excluded: they are nearly the identity, so they have zero discrepancy and overfit."""
BASE_KERNEL_COUNT = 2 * len(WIDTH_MULTIPLIERS)
_SVM_FIT_COUNT = 12


def compute_base_kernels(A: np.ndarray, B: np.ndarray, width: float) -> np.ndarray:
    """Return Gaussian, then Laplacian, kernels for ``WIDTH_MULTIPLIERS``, shape (BASE_KERNEL_COUNT, len(A), len(B))."""
    squared_distances = compute_squared_distances(A, B) / width**2
    # Zero the rounding errors, which the square root would amplify.
    squared_distances = np.where(squared_distances < 1e-12, 0, squared_distances).astype(np.float32)
    distances = np.sqrt(squared_distances)
    kernels = np.empty((BASE_KERNEL_COUNT, *squared_distances.shape), dtype=np.float32)
    for index, multiplier in enumerate(WIDTH_MULTIPLIERS):
        np.multiply(squared_distances, -(multiplier**-2), out=kernels[index])
        np.multiply(distances, -1 / multiplier, out=kernels[len(WIDTH_MULTIPLIERS) + index])
    return np.exp(kernels.clip(min=-40, out=kernels), out=kernels)


@dataclass(frozen=True)
class OneVsOneSVM:
    """One SVM per pair of classes. A class's score is its net vote count, with ties broken by the summed margins."""

    support_vectors: np.ndarray
    width: float
    mixture: np.ndarray
    dual_coefficients: np.ndarray
    """Shape (support vectors, pairs), signed so that a positive margin is a vote for the pair's first class."""
    intercepts: np.ndarray
    coding_matrix: np.ndarray
    """Shape (pairs, C): 1 for the pair's first class, -1 for its second, and 0 elsewhere."""

    def __call__(self, X: np.ndarray) -> np.ndarray:
        kernel = np.einsum("k,kna->na", self.mixture, compute_base_kernels(X, self.support_vectors, self.width))
        margins = kernel @ self.dual_coefficients + self.intercepts
        margin_sums = margins @ self.coding_matrix
        absent_class_penalty = len(self.coding_matrix) * ~self.coding_matrix.any(axis=0)
        return np.sign(margins) @ self.coding_matrix + margin_sums / (1 + np.abs(margin_sums)) - absent_class_penalty


def _extract_dual_coefficients(svm: SVC) -> np.ndarray:
    """Rearrange libsvm's dual coefficients to shape (support vectors, class pairs)."""
    support_classes = np.repeat(np.arange(len(svm.classes_)), svm.n_support_)
    pairs = combinations(range(len(svm.classes_)), 2)
    return np.column_stack(
        [svm.dual_coef_[b - 1] * (support_classes == a) + svm.dual_coef_[a] * (support_classes == b) for a, b in pairs]
    )


def _compute_discrepancies(source: np.ndarray, target: np.ndarray, width: float) -> np.ndarray:
    """Return the squared MMD under each base kernel, shape (BASE_KERNEL_COUNT,)."""
    within_source, within_target, between_domains = (
        compute_base_kernels(A, B, width).mean(axis=2).mean(axis=1, dtype=float)
        for A, B in ((source, source), (target, target), (source, target))
    )
    return (within_source + within_target - 2 * between_domains).clip(min=0)


def fit_dtsvm(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Minimise strength / 2 * MMD²(d)² + SVM(d) over mixtures d of eight base kernels (Eqs. 19 and 20).

    SVM(d) is the optimal value of the SVM problem, summed over class pairs, which share one kernel. Both terms are
    divided by their value at the uniform mixture. The original takes reduced-gradient steps; this takes
    exponentiated-gradient steps, which stay on the simplex. The SVM's C is 4 / penalty, or 4 if penalty is "auto".
    """
    source = data.source.all_rows
    target = data.target.all_rows
    X = data.stack_labelled()
    width = config["bandwidth"] * compute_median_distance(source, target)
    discrepancies = _compute_discrepancies(source, target, width) if len(target) else np.zeros(BASE_KERNEL_COUNT)
    relative_discrepancies = discrepancies / (discrepancies.mean() or 1)
    kernels = compute_base_kernels(X, X, width)
    cost = 1 / PRECISION / (1 if config.penalty == "auto" else config.penalty)

    def fit_svm(mixture: np.ndarray) -> tuple[SVC, float, np.ndarray]:
        """Return the fitted SVM, its dual objective value, and that value's gradient with respect to ``mixture``."""
        svm = SVC(C=cost, kernel="precomputed", tol=1e-5).fit(np.einsum("k,kab->ab", mixture, kernels), data.y)
        duals = np.zeros((len(X), len(svm.intercept_)))
        duals[svm.support_] = _extract_dual_coefficients(svm)
        svm_gradient = -np.einsum("kab,ab->k", kernels, duals @ duals.T) / 2
        return svm, np.abs(duals).sum() + svm_gradient @ mixture, svm_gradient

    mixture = np.full(BASE_KERNEL_COUNT, 1 / BASE_KERNEL_COUNT)
    best_svm, initial_svm_value, svm_gradient = fit_svm(mixture)
    best_value = config["strength"] / 2 * (relative_discrepancies @ mixture) ** 2 + 1
    step_size = 2.0
    for _ in range(_SVM_FIT_COUNT - 1):
        gradient = (
            config["strength"] * (relative_discrepancies @ mixture) * relative_discrepancies
            + svm_gradient / initial_svm_value
        )
        candidate_mixture = softmax(np.log(mixture) - step_size * gradient / (np.ptp(gradient) + 1e-9)).clip(min=1e-300)
        svm, svm_value, candidate_gradient = fit_svm(candidate_mixture)
        discrepancy_term = config["strength"] / 2 * (relative_discrepancies @ candidate_mixture) ** 2
        value = discrepancy_term + svm_value / initial_svm_value
        if value < best_value - 1e-6:
            best_svm = svm
            best_value = value
            svm_gradient = candidate_gradient
            mixture = candidate_mixture
            step_size *= 1.5
        else:
            step_size /= 3
    class_indicators = data.encode_one_hot(best_svm.classes_)
    coding_matrix = np.array([first - second for first, second in combinations(class_indicators, 2)])
    if len(class_indicators) == 2:
        coding_matrix *= -1  # scikit-learn negates the decision function for two classes
    classifier = OneVsOneSVM(
        X[best_svm.support_], width, mixture, _extract_dual_coefficients(best_svm), best_svm.intercept_, coding_matrix
    )
    return AdaptationResult.from_classifier(classifier, mixture=mixture, discrepancies=discrepancies)
