"""The Schur complement solver, checked against a numpy solve with the explicit Hessian."""

import numpy as np
import pytest
import torch

from polydomain.solvers.hessian import INACTIVE_RIDGE, Hessian
from polydomain.solvers.row_partition import RowPartition

STORES = np.kron(np.eye(30), np.ones(3))
DAYS = np.kron(np.ones(30), np.eye(3))
ONE_HOT = np.eye(90)
CONSTANT = np.ones((1, 90))


@pytest.mark.parametrize(
    ("groups", "level_count"),
    [
        ([ONE_HOT], 0),
        ([DAYS, CONSTANT], 0),
        ([ONE_HOT, DAYS, CONSTANT], 0),
        ([STORES], 30),
        ([CONSTANT, DAYS, STORES], 30),
        ([ONE_HOT, STORES, DAYS, CONSTANT], 30),
        ([ONE_HOT[::4], DAYS, STORES[3:], 0 * CONSTANT], 28),
        ([np.ones((26, 90))], 1),
    ],
)
@pytest.mark.parametrize("inactive_columns", [[], [1, 2]], ids=str)
def test_solves_and_covariances_match_dense_inverse(groups, level_count, inactive_columns):
    rng = np.random.default_rng(0)
    Z = rng.permutation(np.vstack(groups))
    Z *= rng.uniform(0.5, 2, Z.shape) * rng.choice([-1, 1], Z.shape)
    design = rng.normal(size=(90, 2, 4))
    ridge = rng.uniform(0.01, 1, (len(Z), 4))
    ridge[1:, inactive_columns] = INACTIVE_RIDGE
    curvature = design.mT @ design
    gradient = rng.normal(size=(2, len(Z), 3, 4))
    dense_hessian = np.einsum("am,bm,mij->aibj", Z, Z, curvature).reshape(ridge.size, -1) + np.diag(ridge.ravel())
    inverse = np.linalg.inv(dense_hessian).reshape(*ridge.shape, *ridge.shape)

    partition = RowPartition(torch.tensor(Z))
    hessian = Hessian(torch.tensor(curvature), partition, torch.tensor(ridge))
    assert partition.level_count == level_count
    expected_step = np.einsum("aibj,fbcj->faci", inverse, gradient)
    np.testing.assert_allclose(hessian.apply_inverse(torch.tensor(gradient)), expected_step, atol=1e-8)
    np.testing.assert_allclose(hessian.compute_inverse_diagonal(), np.einsum("aiai->ai", inverse), atol=1e-8)
    expected_covariances = np.einsum("am,aibj,bm->mij", Z, inverse, Z, optimize=True)
    np.testing.assert_allclose(hessian.compute_domain_covariances(), expected_covariances, atol=1e-8)
    assert hessian.log_determinant == pytest.approx(np.linalg.slogdet(dense_hessian)[1] - np.log(ridge).sum())
