import numpy as np
import pytest

from polydomain import Cyclic, Linear, Smooth
from polydomain.descriptors.encodings import Encoding
from polydomain.descriptors.linear_algebra import compute_cosine_similarity, find_determined_columns
from polydomain.descriptors.matrix import Matrix
from polydomain.evaluation.trial import Trial
from polydomain.inspection import compute_contributions, compute_effects, find_equivalent_method
from polydomain.methods import METHODS, Recipe
from polydomain.tasks import Task
from support.multi_domain import FACTORS, make_crossed_data

GRID = (("1", "1"), ("1", "2"), ("2", "1"), ("2", "2"))


def encode_grid(name):
    return Encoding(name, ("A", "B"), GRID)(GRID)


def test_encodings_match_figures_1_and_2():
    np.testing.assert_array_equal(encode_grid("one-hot"), np.eye(4))
    np.testing.assert_array_equal(encode_grid("one-hot+constant"), np.vstack([np.eye(4), np.ones(4)]))
    np.testing.assert_array_equal(encode_grid("distributed"), [[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0], [0, 1, 0, 1]])


def test_similarity_counts_shared_levels():
    np.testing.assert_allclose(compute_cosine_similarity(encode_grid("distributed"))[0], [1, 0.5, 0.5, 0])


@pytest.mark.parametrize(("name", "expected"), [("distributed", True), ("one-hot", False), ("one-hot+constant", False)])
def test_unseen_domain_is_determined_only_by_distributed_encoding(name, expected):
    assert find_determined_columns(encode_grid(name)[:, :3], encode_grid(name)[:, 3:]).item() is expected


def test_basis_values():
    values = np.array([0.0, 3, 6, 12])
    value_range = (0, 6)
    np.testing.assert_allclose(Linear()(values, value_range)["trend"], [-1, 0, 1, 3])
    np.testing.assert_allclose(Cyclic(12)(values, value_range)["sin 1"], [0, 1, 0, 0])
    np.testing.assert_allclose(sum(Smooth()(values, value_range).values()), 1)


@pytest.fixture(scope="module")
def trial():
    return Trial.split(Task(*make_crossed_data(), tuple(FACTORS), False, "squared"), 0.5, 0)


@pytest.mark.parametrize("method", [key for key, spec in METHODS.items() if not spec.learns_scales])
def test_equivalent_method_of_each_method_is_itself(trial, method):
    assert find_equivalent_method(trial.run(Recipe(method, penalty=0.01, rank=2, sharing=0.8)).model).key == method


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (3 * np.eye(6)[::-1], "sdl"),
        (np.ones((2, 6)), "aggregation"),
        (np.vstack([np.ones(6), np.zeros(6), -np.eye(6)]), "feda"),
        (np.vstack([2 * np.ones(6), np.eye(6)]), "rmtl"),
        (np.tri(6), None),
    ],
)
def test_custom_descriptor_matches_equivalent_method(trial, values, expected):
    Z = Matrix.of(list(map(str, range(len(values)))), trial.task.grid, values)
    outcome = trial.run(Recipe("parametrised", Z, rank="full"))
    equivalent = find_equivalent_method(outcome.model)
    assert (equivalent and equivalent.key) == expected
    if expected:
        np.testing.assert_allclose(outcome.predictions, trial.run(Recipe(expected, sharing=0.8)).predictions, atol=1e-6)


def test_contributions_sum_to_effects(trial):
    domain = ("south", "day")
    model = trial.hold_out_domains([domain]).run(Recipe("parametrised")).model
    contributions = compute_contributions(model, domain)
    assert list(contributions) == ["site: south", "shift: day", "shared"]
    np.testing.assert_allclose(sum(contributions.values()), compute_effects(model, model.descriptor([domain]))[0])


@pytest.mark.parametrize("seed", range(20))
def test_descriptor_is_determined_iff_rank_is_unchanged(seed):
    rng = np.random.default_rng(seed)
    training_Z = rng.integers(-2, 3, (9, 5)) * (rng.random((9, 5)) < 0.3) * 1.0
    query_Z = np.column_stack([training_Z @ rng.integers(-1, 2, (5, 3)), np.eye(9)])
    rank = np.linalg.matrix_rank
    expected = [z.any() and rank(np.column_stack([training_Z, z])) == rank(training_Z) for z in query_Z.T]
    assert find_determined_columns(training_Z, query_Z).tolist() == expected
