import numpy as np
import pytest
import tensorly as tl
import torch
from torch import nn

from polydomain import METHODS, InputError
from polydomain.networks import (
    CPNetwork,
    DenseNetwork,
    Hadamard,
    Kronecker,
    TTNetwork,
    TuckerNetwork,
    TwoSidedNetwork,
    from_model,
    inputs,
    perceptron,
    seeded,
)
from support.multi_domain import make_crossed_data, make_estimator

D, B, C = 6, 4, 3
RANKS = {DenseNetwork: None, TwoSidedNetwork: 2, CPNetwork: 5, TuckerNetwork: (4, 2, 3), TTNetwork: (3, 2)}
REFERENCE_COMPOSITIONS = {
    DenseNetwork: lambda f: f["W"].T,
    TwoSidedNetwork: lambda f: tl.tenalg.mode_dot(f["Q"], f["P"], 0),
    CPNetwork: lambda f: tl.cp_to_tensor((None, [f["U_D"].T, f["U_C"].T, f["U_B"].T])),
    TuckerNetwork: lambda f: tl.tucker_to_tensor((f["S"], [f["U_D"].T, f["U_C"].T, f["U_B"].T])),
    TTNetwork: lambda f: tl.tt_to_tensor([f["U_D"][None], f["S"], f["U_B"][..., None]]),
}
every_network = pytest.mark.parametrize("network_class", RANKS)


def sample_normal(*shape, seed=0):
    return torch.tensor(np.random.default_rng([seed, *shape]).normal(size=shape))


def test_product_layers_match_section_3_3():
    u, v = torch.tensor([1, 2, 3]), torch.tensor([10, 100])
    assert Kronecker()(u, v).tolist() == [10, 20, 30, 100, 200, 300]
    assert Hadamard()(u[:2], v).tolist() == [10, 200]
    with pytest.raises(InputError, match="got 3 and 1"):
        Hadamard()(u, v[:1])


@every_network
@pytest.mark.parametrize("outputs", [1, C])
def test_network_matches_dense_tensor_and_tensorly(network_class, outputs):
    network = network_class(D, B, outputs, RANKS[network_class]).double().requires_grad_(False)
    network.intercepts += sample_normal(B, outputs)
    x, z = sample_normal(9, D), sample_normal(9, B)
    W = torch.tensor(
        REFERENCE_COMPOSITIONS[network_class]({name: factor.numpy() for name, factor in network.factors.items()})
    )
    expected = torch.einsum("nd,dcb,nb->nc", x, W, z) + z @ network.intercepts
    weights, intercepts = network.generate(z)
    for actual in (network(x, z), (weights @ x[..., None])[..., 0] + intercepts):
        torch.testing.assert_close(actual, expected, rtol=0, atol=1e-13)
    torch.testing.assert_close(network.compose().permute(2, 1, 0), W, rtol=0, atol=1e-13)


@every_network
def test_rows_and_descriptors_broadcast(network_class):
    network, x, z = network_class(D, B, C, RANKS[network_class]).double(), sample_normal(5, D), sample_normal(2, B)
    pairwise_scores = network(x[:, None], z)
    assert pairwise_scores.shape == (5, 2, C)
    torch.testing.assert_close(pairwise_scores[3, 1], network(x[3], z[1]))


@every_network
def test_gradients_reach_both_encoders(network_class):
    z_encoder = nn.Embedding.from_pretrained(sample_normal(7, B).float(), freeze=False)
    network = network_class(D, B, C, RANKS[network_class], x_encoder=perceptron([11, D]), z_encoder=z_encoder)
    network(sample_normal(30, 11).float(), torch.arange(30) % 7).square().sum().backward()
    assert all(parameter.grad.any() for parameter in network.parameters())


@every_network
def test_network_supports_dtype_and_device_conversion(network_class):
    x, z = sample_normal(5, D), sample_normal(5, B)
    network = network_class(D, B, C, RANKS[network_class])
    assert network.bfloat16()(x.bfloat16(), z.bfloat16()).dtype == torch.bfloat16
    assert network.double().to("meta")(x.to("meta"), z.to("meta")).is_meta


@every_network
def test_initialisation_depends_only_on_seed(network_class):
    def get_initial_parameters(seed):
        network = network_class(D, B, C, RANKS[network_class], x_encoder=perceptron([2, D], seed), seed=seed)
        return torch.cat([parameter.flatten() for parameter in network.parameters()])

    rng_state = torch.get_rng_state()
    assert torch.equal(get_initial_parameters(1), get_initial_parameters(1))
    assert not torch.equal(get_initial_parameters(1), get_initial_parameters(2))
    assert torch.equal(torch.get_rng_state(), rng_state)


def assert_same_scores(model, X):
    tensor_model = model.model_
    domains = [tuple(levels) for levels in X[list(tensor_model.factors)].to_numpy()]
    expected = tensor_model.compute_scores(tensor_model.features.encode(X), np.arange(len(X)), domains)
    np.testing.assert_allclose(from_model(tensor_model)(*inputs(tensor_model, X)).detach(), expected, atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["counts", "multiclass"])
def test_from_model_reproduces_scores(method, kind):
    X, y = make_crossed_data(kind, 120)
    train_mask = (X["site"] != "south") | (X["shift"] != "night")
    model = make_estimator(kind, method, rank=2).fit(X[train_mask], y[train_mask])
    X.loc[:3, "site"] = "never seen"
    assert_same_scores(model, X)


def test_from_model_supports_zero_features():
    X, y = make_crossed_data()
    assert_same_scores(make_estimator("regression").fit(X[["site", "shift"]], y), X)


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: TuckerNetwork(D, B, C, (2, 2)), "K_D, K_C, K_B"),
        (lambda: CPNetwork(D, B, C, 0), "positive integers"),
        (lambda: CPNetwork(D, 0), "positive integers, got features=6, descriptors=0"),
        (lambda: CPNetwork(D, B)(torch.ones(2, D), torch.ones(2, 1)), "z must have last dimension 4 after encoding"),
        (lambda: seeded(nn.GRU(2, 2, device="meta"), 0), "GRU"),
        (lambda: from_model(make_estimator("regression")), "model_ of a fitted method"),
    ],
)
def test_invalid_arguments_raise_input_error(invalid_call, message):
    with pytest.raises(InputError, match=message):
        invalid_call()
