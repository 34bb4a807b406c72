"""The fall in each domain's error that further rows of it are expected to bring, from the posterior alone."""

import numpy as np

from polydomain.models.tensor import TensorModel
from polydomain.uncertainty.covariance import factorise_posterior, get_row_variances


def compute_expected_gains(model: TensorModel, training_count: int, added_count: int) -> np.ndarray:
    """Return the relative fall in RMSE of each of ``model.domains`` if it alone gets ``added_count`` more rows.

    New rows resemble the ``training_count`` pooled training rows. Under a loss other than the squared, the RMSE is
    that of the standardised residuals.
    """
    posterior = model.require_posterior()
    variances = get_row_variances(posterior, model.group_names, model.row_groups)
    hessian = factorise_posterior(posterior.curvature, model.descriptor(model.domains), variances)
    covariances = hessian.compute_domain_covariances().numpy()
    row_curvature = posterior.curvature.sum(axis=0) / training_count
    # With the weights' covariance S and one row's curvature A, the eigenvalues of S A sum to the score's mean variance.
    eigenvalues = np.linalg.eigvals(covariances @ row_curvature).real.clip(min=0)
    before = posterior.design_effect * eigenvalues.sum(axis=1)
    after = posterior.design_effect * (eigenvalues / (1 + added_count * eigenvalues)).sum(axis=1)
    return np.asarray(1 - np.sqrt((1 + after) / (1 + before)))
