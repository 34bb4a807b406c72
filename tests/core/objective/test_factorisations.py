"""Factorisations, checked against TensorLy and the paper's Table 3."""

import numpy as np
import pytest
import tensorly as tl
import torch

from polydomain.objective.factorisations import FACTORISATIONS
from support.multi_domain import make_crossed_data, make_estimator

B, C, D, K = 4, 3, 6, 2
RANKS = {"matrix": (K,), "cp": (K,), "tucker": (3, 2, 2), "tt": (3, 2)}


def make_random_factors(name, output_count=C):
    sizes = {"b": B, "c": output_count, "d": D, "i": 3, "j": 2, "k": K}
    rng = np.random.default_rng(0)
    return {
        key: rng.normal(size=[sizes[axis] for axis in axes])
        for key, axes in FACTORISATIONS[name].factor_subscripts.items()
    }


def compose_tensor(name, factors):
    """Compose ``factors`` into a tensor with the paper's axis order, (D, C, B)."""
    return FACTORISATIONS[name].compose_tensor([torch.tensor(factor) for factor in factors.values()]).numpy().T


@pytest.mark.parametrize("name", FACTORISATIONS)
def test_factor_gradients_match_autograd(name):
    factors = [torch.tensor(factor, requires_grad=True) for factor in make_random_factors(name).values()]
    gradient = torch.tensor(np.random.default_rng(1).normal(size=(B, C, D)))
    factorisation = FACTORISATIONS[name]
    expected = torch.autograd.grad((factorisation.compose_tensor(factors) * gradient).sum(), factors)
    torch.testing.assert_close(factorisation.compute_factor_gradients(factors, gradient), list(expected))


def test_cp_matches_tensorly():
    factors = make_random_factors("cp")
    np.testing.assert_allclose(
        compose_tensor("cp", factors), tl.cp_to_tensor((None, [factors["U_D"].T, factors["U_C"].T, factors["U_B"].T]))
    )


def test_tt_matches_tensorly():
    factors = make_random_factors("tt")
    np.testing.assert_allclose(
        compose_tensor("tt", factors), tl.tt_to_tensor([factors["U_D"][None], factors["S"], factors["U_B"][..., None]])
    )


def test_tucker_matches_tensorly():
    factors = make_random_factors("tucker")
    expected = tl.tucker_to_tensor((factors["S"], [factors["U_D"].T, factors["U_C"].T, factors["U_B"].T]))
    np.testing.assert_allclose(compose_tensor("tucker", factors), expected)


IDENTITY = np.einsum("ij,jk->ijk", np.eye(K), np.eye(K))
TABLE_3 = {
    "cp": lambda factors: (IDENTITY, factors["U_B"], factors["U_C"], factors["U_D"]),
    "tt": lambda factors: (factors["S"], factors["U_B"], np.eye(C), factors["U_D"].T),
    "matrix": lambda factors: (IDENTITY, factors["Q"][:, 0], np.ones((K, 1)), factors["P"].T),
}


@pytest.mark.parametrize("name", TABLE_3)
def test_table_3_factorisations_are_special_cases_of_tucker(name):
    factors = make_random_factors(name, output_count=1 if name == "matrix" else C)
    np.testing.assert_allclose(
        compose_tensor(name, factors), compose_tensor("tucker", dict(enumerate(TABLE_3[name](factors))))
    )


@pytest.mark.parametrize("name", RANKS)
@pytest.mark.parametrize("shape", [(4, 3, 6), (9, 1, 2), (1, 5, 2), (2, 2, 30)])
def test_full_rank_decomposition_is_exact(name, shape):
    factorisation = FACTORISATIONS[name]
    W = torch.tensor(np.random.default_rng(1).normal(size=(2, *shape)))
    torch.testing.assert_close(
        factorisation.compose_tensor(factorisation.decompose_tensor(W, factorisation.get_full_ranks(shape))), W
    )


@pytest.mark.parametrize("method", ["parametrised", "gomtl", "cp", "tucker", "tt"])
@pytest.mark.parametrize("width", [5, 130])
@pytest.mark.parametrize("rank", [2, "full"])
def test_components_compose_to_fitted_tensor(method, width, rank):
    X, y = make_crossed_data("multiclass", 60, width)
    model = make_estimator("multiclass", method, rank=rank, penalty=0.02).fit(X, y).model_
    np.testing.assert_allclose(
        compose_tensor(model.method.factorisation, model.components).T, model.tensor[..., :-1], atol=1e-9
    )
