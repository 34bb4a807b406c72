"""Test the Network page: its activations, its recorded training runs and its rendering."""

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

from polydomain import METHODS, InputError
from polydomain.evaluation.trial import Trial
from polydomain.methods import Recipe
from polydomain.tasks import Task
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_datasets.own import suggest
from polydomain_datasets.simulators.boundaries_2d import BOUNDARY_PROBLEMS, BoundaryProblem
from polydomain_pages import ENTRY
from polydomain_pages.analyses.network import training_history
from polydomain_pages.analyses.network.activations import NetworkActivations
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.scenario import query_string
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.page_options.network import NetworkOptions
from polydomain_pages.scenario.user_data import DataSource, UserData
from support.multi_domain import FACTORS, make_crossed_data
from support.user_actions import find_widget


def fit_and_trace(recipe, kind="multiclass", width=4):
    X, y = make_crossed_data(kind, 120, width)
    classify = kind == "multiclass"
    outcome = Trial.split(Task(X, y, tuple(FACTORS), classify, "log" if classify else "squared"), 0.5, 0).run(recipe)
    row = outcome.trial.test.frame.iloc[[7]]
    return outcome, NetworkActivations(outcome.model, row, tuple(row[FACTORS].iloc[0]))


@pytest.mark.parametrize("recipe", [*map(Recipe, METHODS), Recipe("tucker", penalty=0.01, hidden=(9, 8))])
def test_activations_match_model_prediction(recipe):
    outcome, activations = fit_and_trace(recipe, width=12)
    np.testing.assert_allclose(activations.scores, outcome.prediction_set.scores[7], atol=1e-9)
    diagram = activations.build_diagram()
    columns = {column["id"]: column["units"] for column in diagram["columns"]}
    assert columns["scores"][diagram["output_index"]]["name"] == activations.prediction == outcome.predictions[7]
    for unit in columns["products"]:
        u, v = (columns[source][index]["value"] for source, index, _ in unit["edges"])
        assert unit["value"] == pytest.approx(u * v)


@pytest.mark.parametrize("method", ["aggregation", "parametrised", "cp", "tucker", "tt"])
def test_unit_equals_weighted_sum_of_inputs_when_all_are_visible(method):
    diagram = fit_and_trace(Recipe(method, rank=2), "regression")[1].build_diagram()
    columns = {column["id"]: column["units"] for column in diagram["columns"]}
    for stage in columns.keys() - {"features", "descriptor", "products"}:
        for unit in columns[stage]:
            total = sum(weight * columns[source][index]["value"] for source, index, weight in unit["edges"])
            assert unit["value"] == pytest.approx(total + (stage == "scores") * diagram["intercept"]["value"])


@pytest.mark.parametrize(
    ("method", "constants"),
    [
        ("tucker", {}),
        ("cp", {"S": "identity 2×2×2"}),
        ("tt", {"U_C": "identity 3×3"}),
        ("parametrised", {"S": "identity 2×2×2", "U_C": "all ones 2×1"}),
    ],
)
def test_constant_factors_match_table_3(method, constants):
    columns = fit_and_trace(Recipe(method, rank=2))[1].columns.values()
    parts = [part for column in columns for part in (column.factor, column.constant) if part and "constant" in part]
    assert {part["name"]: f"{part['constant']} {part['shape']}" for part in parts} == constants


@pytest.mark.parametrize("key", BOUNDARY_PROBLEMS)
def test_boundary_problem_samples_balanced_classes_near_true_boundary(key):
    points, classes = BOUNDARY_PROBLEMS[key].sample_points(200, 0)
    assert (classes.mean(axis=1) == 0.5).all()
    assert 0.85 < ((BOUNDARY_PROBLEMS[key].compute_true_scores(points) > 0) == classes).mean() < 1


def compute_final_errors(plane="lines", z="distributed+constant", hidden_sizes=()):
    return [
        values[-1]
        for values in training_history.compute_training_history(plane, z, hidden_sizes, 5, 0).error_curves.values()
    ]


def test_final_errors_support_page_text():
    trained, zero_shot, direct = compute_final_errors()
    assert max(trained, zero_shot) < 0.12 < direct
    assert compute_final_errors(z="one-hot")[1] == 0.5
    assert compute_final_errors("discs", hidden_sizes=(8,))[0] < 0.12 < compute_final_errors("discs")[0]
    _, zero_shot, direct = compute_final_errors("twist")
    assert zero_shot > direct


def test_held_out_scores_are_linear_combination_of_training_domain_scores():
    grid_scores = training_history.compute_training_history("discs", "distributed+constant", (8,), 5, 0).grid_scores
    np.testing.assert_allclose(grid_scores[:, 5], grid_scores[:, 3] + grid_scores[:, 2] - grid_scores[:, 0], atol=1e-3)
    assert not np.allclose(grid_scores[0], grid_scores[-1])


def test_training_is_independent_of_held_out_points(monkeypatch):
    expected = training_history.compute_training_history("lines", "distributed+constant", (), 5, 0)
    sample_points = BoundaryProblem.sample_points

    def sample_corrupted_points(problem, row_count, seed):
        points, classes = sample_points(problem, row_count, seed)
        points[5], classes[5] = 3 * points[5], ~classes[5]
        return points, classes

    monkeypatch.setattr(BoundaryProblem, "sample_points", sample_corrupted_points)
    actual = training_history.compute_training_history.__wrapped__("lines", "distributed+constant", (), 5, 0)
    np.testing.assert_array_equal(actual.grid_scores, expected.grid_scores)


@pytest.mark.parametrize(
    "invalid_options", [{"view": "x"}, {"layers": "9999"}, {"example": 0}, {"held_out_index": 6}, {"plane": ""}]
)
def test_invalid_options_are_rejected(invalid_options):
    with pytest.raises(InputError):
        NetworkOptions(**invalid_options)


def open_page(**query):
    app = AppTest.from_file(str(ENTRY), default_timeout=120)
    app.query_params.update(query)
    return app.run().switch_page("views/network.py").run()


def get_page_text(app):
    assert not app.exception
    assert "Start afresh" not in [button.label for button in app.button]
    return " ".join(element.proto.body for element in app.get("html"))


@pytest.mark.parametrize("data", [key for key, dataset in CATALOGUE.items() if dataset.distribution == "included"])
def test_page_renders_each_dataset(data):
    assert "the network predicts" in get_page_text(open_page(data=data, penalty="0.05"))


def test_hidden_layers_are_compared_with_linear_model_without_changing_recipe():
    app = open_page()
    find_widget(app, "network layers").set_value("8").run()
    scenario = app.session_state["session"].scenario
    hidden_layer_error = FitJob.from_scenario(scenario.with_recipe(hidden=(8,))).compute_outcome().score.mean
    error_text = scenario.data_config.metric.format_value(hidden_layer_error)
    assert f"With hidden layers it misses by {error_text}" in get_page_text(app)
    assert "without them" in get_page_text(app)
    assert not scenario.recipe.hidden
    assert query_string.decode_scenario(query_string.encode_scenario(scenario))[0].network.layers == "8"


def test_domain_override_is_applied_and_unknown_domain_is_ignored():
    assert "With the z of summer · day off" in get_page_text(open_page(**{"network-domain": "summer · day off"}))
    assert "The true answer is" in get_page_text(open_page(**{"network-domain": "gone", "network-example": "999999"}))


@pytest.mark.parametrize("layers", ["none", "8"])
def test_uploaded_data_renders_with_escaped_names(tmp_path, layers):
    X, y = make_crossed_data("binary", 80)
    X = X.rename(columns={"x0": "![](u)"}).replace({"day": "<b>day", "night": "<b>night"})
    X.assign(y=np.char.add("<i>", y)).to_csv(path := tmp_path / "own.csv", index=False)
    source = DataSource(str(path), path.name)
    data_config = DataConfig.from_user_data(UserData(source, suggest(source.table, ["y"], FACTORS)))
    app = open_page(**{"network-layers": layers, "penalty": "0.1"})
    app.session_state["session"].update_scenario(lambda scenario: scenario.with_data_config(data_config))
    text = get_page_text(app.run())
    assert "&lt;b&gt;" in text
    assert "predicts “&lt;i&gt;" in text
    assert "<b>" not in text


def test_diagram_supports_table_without_features():
    X, y = make_crossed_data()
    outcome = Trial.split(Task(X[FACTORS], y, tuple(FACTORS), False, "squared"), 0.5, 0).run(Recipe("cp", hidden=(8,)))
    row = outcome.trial.test.frame[:1]
    activations = NetworkActivations(outcome.model, row, tuple(row.iloc[0]))
    assert activations.build_diagram()["intercept"]["value"] == pytest.approx(outcome.prediction_set.scores[0, 0])


def test_training_view_states_held_out_linear_combination():
    app = open_page(**{"network-view": "train"})
    assert "(low · falling) + (high · rising) − (high · falling)" in get_page_text(app)
    assert "no model at all" in get_page_text(find_widget(app, "network plane_z").set_value("one-hot").run())
