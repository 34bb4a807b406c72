from dataclasses import replace
from urllib.parse import parse_qsl, urlencode

import numpy as np
import pytest

from polydomain.descriptors.matrix import Matrix
from polydomain.methods import METHODS, Recipe
from polydomain_pages.scenario import query_string
from polydomain_pages.scenario.scenario import Pin, Scenario


def make_random_scenario(seed):
    rng = np.random.default_rng(seed)
    scenario = Scenario.create_initial()
    factors = [("weather",), ("month", "workingday"), ("season", "weather")][rng.integers(3)]
    scenario = scenario.with_data_config(replace(scenario.data_config, factors=factors, loss="squared", split="groups"))
    grid = scenario.data_config.task.grid

    def make_random_recipe():
        Z = Matrix.of(["a|b, c", "é & <b>"], grid, rng.normal(size=(2, len(grid))))
        return Recipe(
            str(rng.choice(list(METHODS))),
            [None, Z, "distributed"][rng.integers(3)],
            ["auto", rng.random()][rng.integers(2)],
            ["auto", "full", 2, (3, 1)][rng.integers(4)],
        )

    pins = (Pin("first, ~second", make_random_recipe()),)
    return replace(
        scenario,
        train_fraction=0.37,
        seed=seed,
        recipe=make_random_recipe(),
        pins=pins,
        held_out=grid[: seed % 3],
        method_keys=(),
    )


@pytest.mark.parametrize("seed", range(15))
def test_scenario_round_trips_through_url(seed):
    scenario = make_random_scenario(seed)
    query = dict(parse_qsl(urlencode(query_string.encode_scenario(scenario)), keep_blank_values=True))
    assert query_string.decode_scenario(query) == (scenario, [])


@pytest.mark.parametrize("seed", range(40))
def test_corrupted_value_is_reported_and_scenario_stays_valid(seed):
    rng = np.random.default_rng(seed)
    query = query_string.encode_scenario(make_random_scenario(seed))
    name = str(rng.choice([name for name in query if name != "v"]))
    query[name] = str(rng.choice([query[name][:-3] + "\0!", "nan", "~", "~AAAA", "-1"]))
    scenario, problems = query_string.decode_scenario(query)
    assert any(f"“{name}”" in problem for problem in problems)
    assert scenario.z.domains == scenario.data_config.task.grid


def test_too_many_domains_are_rejected_with_count():
    scenario, problems = query_string.decode_scenario({"factors": "month,weekday,hour"})
    assert scenario == Scenario.create_initial()
    assert "2,014 domains" in problems[0]


def test_special_characters_round_trip():
    scenario = replace(
        Scenario.create_initial(),
        title="<b> & ~",
        notes="a\nb",
        optional_sections=("a,b", "~c"),
        hidden_controls=("pins",),
    )
    assert query_string.decode_scenario(dict(parse_qsl(urlencode(query_string.encode_scenario(scenario))))) == (
        scenario,
        [],
    )


def test_query_over_max_length_omits_and_reports_longest_value():
    scenario = Scenario.create_initial()
    values = np.random.default_rng(0).normal(size=(90, 8))
    scenario = scenario.with_recipe(descriptor=Matrix.of(list(map(str, range(90))), scenario.z.domains, values))
    scenario = replace(scenario, notes="é" * 1100)
    assert max(map(len, query_string.encode_scenario(scenario).values())) < query_string.MAX_QUERY_LENGTH
    query = query_string.build_url_query(scenario)
    assert len(urlencode(query)) <= query_string.MAX_QUERY_LENGTH
    restored, problems = query_string.decode_scenario(query)
    assert restored == scenario.with_recipe(descriptor=None)
    assert problems == ["The link's “z” could not be restored: it was too large for a link."]
