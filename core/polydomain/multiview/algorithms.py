"""Two-view algorithms. Each fits one mapping per view, from encoded rows to the shared embedding.

C_i is a view's covariance, C_12 the cross-covariance, and Sb_i and Sw_i the between-class and within-class scatters.
Constraint matrices are shrunk towards the identity, because high-dimensional views otherwise overfit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from polydomain.families import HINGE, LOG, Family
from polydomain.multiview import gma
from polydomain.multiview.classifiers import fit_coupled_classifiers
from polydomain.multiview.scatter_matrices import ScatterMatrices


@dataclass(frozen=True)
class TwoViewHyperparameters:
    """Numeric hyperparameter values. The defaults are the starting point of the search for "auto" values."""

    dimensions: int = 9
    shrinkage: float = 0.1
    coupling: float = 1.0
    penalty: float = 0.01
    stop_early: bool = False
    """Whether iterative methods use loose stopping criteria, which suffice to rank candidates."""


@dataclass(frozen=True)
class ViewMapping:
    """The mapping ``X @ weights + offsets``. A classifier has one centred axis per class, or one axis if C = 2."""

    weights: np.ndarray
    offsets: np.ndarray | float = 0.0
    family: Family | None = None
    """The classifier's family, or None for a projection. If it has probabilities, they replace the scores."""

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return coordinates, shape (N, K)."""
        scores = X @ self.weights + self.offsets
        if self.family is None:
            return scores
        scores = softmax(scores, axis=1) if self.family.has_probabilities else scores
        centred = scores - scores.mean(axis=1, keepdims=True)
        return centred[:, 1:] if centred.shape[1] == 2 else centred

    def truncate_axes(self, dimensions: int) -> ViewMapping:
        """Return the projection onto the first ``dimensions`` axes."""
        return replace(self, weights=self.weights[:, :dimensions])


def compute_class_scores(coordinates: np.ndarray) -> np.ndarray:
    """Return a classifier's ``coordinates`` with shape (N, C), expanding the single axis of a binary one."""
    return np.hstack([-coordinates, coordinates]) if coordinates.shape[1] == 1 else coordinates


def _build_projections(data: ScatterMatrices, directions: Sequence[np.ndarray]) -> list[ViewMapping]:
    """Scale each axis to unit variance, and choose its signs so that the views correlate positively.

    The sign shared by both views makes the first view's largest absolute coordinate positive.
    """
    first, second = (W.T @ X.T for X, W in zip(data.views, directions, strict=True))
    sign = np.where(first.max(axis=1) >= -first.min(axis=1) * (1 - 1e-6), 1, -1)
    signs = sign, sign * np.where(np.vecdot(first, second) < 0, -1, 1)
    stds = (np.sqrt(np.vecdot(coordinates, coordinates) / data.row_count) for coordinates in (first, second))
    return [
        ViewMapping(W * sign / np.where(std > 1e-8, std, np.inf))
        for W, sign, std in zip(directions, signs, stds, strict=True)
    ]


def _shrink_scatters(scatters: Sequence[np.ndarray], hyperparameters: TwoViewHyperparameters) -> list[np.ndarray]:
    return [gma.shrink_covariance(scatter, hyperparameters.shrinkage) for scatter in scatters]


def _project_views(data: ScatterMatrices, mappings: Sequence[ViewMapping]) -> ScatterMatrices:
    return ScatterMatrices(
        [mapping(X) for mapping, X in zip(mappings, data.views, strict=True)], data.classes, data.class_count
    )


def fit_pca(data: ScatterMatrices, hyperparameters: TwoViewHyperparameters) -> list[ViewMapping]:
    """Maximise w' C_i w subject to |w| = 1 in each view (Eq. 30): GMA with A = C_i, B = I and no coupling.

    The pairing of rows is used only to align the signs of the two views' axes.
    """
    identities = [np.eye(len(total)) for total in data.total]
    return _build_projections(data, gma.solve(data.total, identities, None, hyperparameters.dimensions))


def fit_lda(data: ScatterMatrices, hyperparameters: TwoViewHyperparameters) -> list[ViewMapping]:
    """Maximise w' Sb_i w subject to w' Sw_i w = 1 in each view (Eq. 31): GMA with A = Sb, B = Sw and no coupling.

    The pairing of rows is used only to align the signs of the two views' axes.
    """
    return _build_projections(
        data, gma.solve(data.between, _shrink_scatters(data.within, hyperparameters), None, hyperparameters.dimensions)
    )


def fit_cca(data: ScatterMatrices, hyperparameters: TwoViewHyperparameters) -> list[ViewMapping]:
    """Maximise w1' C_12 w2 subject to w_i' C_i w_i = 1 (Eqs. 33 to 37): GMA with A = 0, B = C_i and the rows as Z.

    A shrinkage of 0 is Hotelling's CCA, and 1 is partial least squares. KCCA is the same on kernel features,
    which is Hardoon's regularised dual: max a' K1 K2 b subject to a' (K1² + kappa K1) a = 1, and likewise for b.
    """
    return _build_projections(
        data, gma.solve(None, _shrink_scatters(data.total, hyperparameters), data.cross, hyperparameters.dimensions)
    )


def fit_lda_cca(data: ScatterMatrices, hyperparameters: TwoViewHyperparameters) -> list[ViewMapping]:
    """Project each view onto its C - 1 discriminant axes, then fit CCA. ``shrinkage`` applies only to the LDA."""
    lda_mappings = [
        ViewMapping(gma.solve([between], [within], None, data.class_count - 1)[0])
        for between, within in zip(data.between, _shrink_scatters(data.within, hyperparameters), strict=True)
    ]
    cca_mappings = fit_cca(_project_views(data, lda_mappings), replace(hyperparameters, shrinkage=0))
    return [ViewMapping(lda.weights @ cca.weights) for lda, cca in zip(lda_mappings, cca_mappings, strict=True)]


def fit_scm(data: ScatterMatrices, hyperparameters: TwoViewHyperparameters) -> list[ViewMapping]:
    """Fit CCA, then a multinomial logistic regression per view that minimises mean log loss + penalty / 2 |W|².

    A row's coordinates are its class probabilities minus 1 / C, so their cosine is the normalised correlation that
    Rasiwasia et al. use for retrieval. ``dimensions`` and ``shrinkage`` apply to the CCA.
    """
    cca_mappings = fit_cca(data, hyperparameters)
    classifiers = fit_coupled_classifiers(
        _project_views(data, cca_mappings), LOG, hyperparameters.penalty, 0, hyperparameters.stop_early
    )
    return [
        ViewMapping(mapping.weights @ W[:-1], W[-1], LOG) for mapping, W in zip(cca_mappings, classifiers, strict=True)
    ]


def fit_svm_2k(data: ScatterMatrices, hyperparameters: TwoViewHyperparameters) -> list[ViewMapping]:
    """Minimise sum_i [mean hinge(f_i, y) + penalty / 2 |w_i|²] + coupling * mean max(0, |f_1 - f_2| - epsilon).

    The original is binary, kernelised and solved in the dual. This version is linear, one-vs-rest, and solved in the
    primal with the smoothed hinge loss. A row's coordinates are its scores minus their mean.
    """
    classifiers = fit_coupled_classifiers(
        data, HINGE, hyperparameters.penalty, hyperparameters.coupling, hyperparameters.stop_early
    )
    return [ViewMapping(W[:-1], W[-1], HINGE) for W in classifiers]


def fit_gmlda(data: ScatterMatrices, hyperparameters: TwoViewHyperparameters) -> list[ViewMapping]:
    """Solve GMA with A = Sb, B = Sw, the class means as Z, and ``coupling`` as alpha.

    Class means are weighted by their class's size, as in Sb. Mu and gamma are 1, since both views are standardised.
    """
    first_means, second_means = data.weighted_class_means
    cross = hyperparameters.coupling * first_means.T @ second_means if hyperparameters.coupling else None
    dimensions = min(hyperparameters.dimensions, data.class_count - 1)
    return _build_projections(
        data, gma.solve(data.between, _shrink_scatters(data.within, hyperparameters), cross, dimensions)
    )


def fit_gmmfa(data: ScatterMatrices, hyperparameters: TwoViewHyperparameters) -> list[ViewMapping]:
    """Solve GMA with marginal Fisher analysis per view, the rows as Z, ``coupling`` as alpha, and mu = gamma = 1.

    A is the scatter over different-class neighbour pairs, and B over same-class neighbour pairs. For A, the original
    uses the closest pairs per class; this uses the nearest neighbours of every row.
    """
    between_class, within_class = data.neighbour_scatters
    cross = hyperparameters.coupling * data.cross if hyperparameters.coupling else None
    return _build_projections(
        data,
        gma.solve(between_class, _shrink_scatters(within_class, hyperparameters), cross, hyperparameters.dimensions),
    )


FIT_FUNCTIONS: dict[str, Callable[[ScatterMatrices, TwoViewHyperparameters], list[ViewMapping]]] = {
    "pca": fit_pca,
    "lda": fit_lda,
    "cca": fit_cca,
    "kcca": fit_cca,
    "lda-cca": fit_lda_cca,
    "scm": fit_scm,
    "svm-2k": fit_svm_2k,
    "gmlda": fit_gmlda,
    "gmmfa": fit_gmmfa,
}
