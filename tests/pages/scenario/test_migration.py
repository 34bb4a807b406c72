"""A change of data, target or factors keeps every choice that still has a meaning."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from polydomain.descriptors.matrix import Matrix
from polydomain.methods import Recipe
from polydomain_datasets.own import Roles
from polydomain_pages.analyses.comparison import Comparison
from polydomain_pages.dashboard.session.state import Session
from polydomain_pages.scenario import query_string
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import MAX_PINS, Pin, Scenario
from polydomain_pages.scenario.user_data import DataSource, UserData

ROLES = Roles(("sales",), factors=("store", "day"))


def make_table(stores=("east", "north", "south")):
    index = np.arange(120)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)).round(4), columns=["x", "sales"])
    return table.assign(
        store=np.array(stores)[index % len(stores)],
        day=np.where(index < 60, "week", "weekend"),
        till=np.where(index % 24 < 12, "a", "b"),
    )


@pytest.fixture
def build_data_config(tmp_path):
    def build_config(table, roles=ROLES):
        table.to_csv(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.csv", index=False)
        return DataConfig.from_user_data(UserData(DataSource(str(path), "stores.csv"), roles))

    return build_config


@pytest.fixture
def scenario(build_data_config):
    """An edited Z whose last row differs in every column, and a pin of it that is the primary method."""
    base = Scenario(build_data_config(make_table()), 0.3, seed=4, title="Stores", notes="north is new")
    Z = Matrix.of([*base.z.rows, "size"], base.z.domains, [*base.z.values, np.arange(1, 7)])
    pins = (Pin("mine", Recipe("feda", Z)), Pin("plain", Recipe("sdl")))
    edited = replace(base.with_recipe(descriptor=Z), pins=pins, primary_method="1. mine", held_out=(("north", "week"),))
    return edited.with_option("adapt", "target", "north · week")


def set_factors(scenario, *factors):
    return replace(scenario, notices=()).with_data_config(replace(scenario.data_config, factors=factors))


def get_row(scenario, name):
    return scenario.z.to_frame().loc[name].to_dict()


def test_corrected_file_keeps_every_choice(scenario, build_data_config):
    changed = scenario.with_data_config(build_data_config(make_table().assign(x=lambda table: table["x"] * 2)))
    assert replace(changed, data_config=scenario.data_config) == scenario
    assert not changed.notices


def test_reordered_factors_permute_columns(scenario):
    changed = set_factors(scenario, "day", "store")
    assert changed.z.rows == scenario.z.rows
    np.testing.assert_array_equal(changed.z([domain[::-1] for domain in scenario.z.domains]), scenario.z.values)
    assert (changed.held_out, changed.adapt.target, changed.notices) == ((("week", "north"),), "week · north", ())


def test_added_factor_repeats_columns_and_gets_rows(scenario):
    changed = set_factors(scenario, "store", "day", "till")
    assert changed.z.rows == (*scenario.z.rows, "till: a", "till: b")
    np.testing.assert_array_equal(changed.z.values[:-2], scenario.z.values.repeat(2, axis=1))
    assert changed.pins[0].recipe.descriptor == changed.z
    assert changed.held_out == (("north", "week", "a"), ("north", "week", "b"))
    assert not changed.notices


def test_removed_factor_averages_columns_with_notice(scenario):
    changed = set_factors(scenario, "store")
    assert get_row(changed, "size") == {"east": 1.5, "north": 3.5, "south": 5.5}
    assert not [row for row in changed.z.rows if row.startswith("day")]
    assert "differed only in day were averaged" in changed.notices[0]
    assert "held-out domains" in changed.notices[1]


@pytest.mark.parametrize("intermediate_factors", [("store",), ("day",), ("till",), ("till", "day", "store")])
def test_restoring_factors_restores_every_choice(scenario, intermediate_factors):
    assert set_factors(set_factors(scenario, *intermediate_factors), "store", "day") == scenario


def test_edit_after_migration_takes_precedence(scenario):
    reduced = set_factors(scenario, "store")
    edited = reduced.with_recipe(descriptor=Matrix.of(["new"], reduced.z.domains, [1, 2, 3]))
    assert set_factors(edited, "store", "day").z.values.tolist() == [[1, 1, 2, 2, 3, 3]]


def test_unrelated_factor_reports_losses_and_undo_restores_them(scenario):
    session = Session(scenario)
    session.update_scenario(lambda old: set_factors(old, "till"))
    assert (session.scenario.recipe.descriptor, session.scenario.pins) == (None, scenario.pins[1:])
    assert "your edited Z, the pin “mine”, which the verdict was on" in session.notices[0]
    session.undo_edit()
    assert session.scenario == scenario


def test_suspended_pin_never_displaces_an_active_pin(scenario):
    pins = tuple(Pin(str(index), Recipe("sdl")) for index in range(MAX_PINS))
    assert set_factors(replace(set_factors(scenario, "till"), pins=pins), "store", "day").pins == pins


def test_rows_are_added_and_dropped_with_levels(scenario, build_data_config):
    changed = scenario.with_data_config(build_data_config(make_table(("east", "north", "north", "west"))))
    assert "store: south" not in changed.z.rows
    column = changed.z.to_frame()["west · weekend"]
    assert set(column[column != 0].index) == {"store: west", "day: weekend", "shared"} & set(changed.z.rows)
    assert (column["store: west"], get_row(changed, "size")["north · week"]) == (1, 3)


def test_new_level_of_one_hot_z_gets_its_own_row(build_data_config):
    roles = replace(ROLES, factors=("store",))
    base = Scenario(build_data_config(make_table(), roles), 0.5).with_recipe(descriptor="one-hot")
    changed = base.with_recipe(descriptor=base.z).with_data_config(
        build_data_config(make_table(("east", "north", "south", "w")), roles)
    )
    np.testing.assert_array_equal(changed.z.values, np.eye(4))


def test_respelled_level_keeps_its_column(scenario, build_data_config):
    changed = scenario.with_data_config(build_data_config(make_table(("east", "nord", "south"))))
    np.testing.assert_array_equal(changed.z.values, scenario.z.values)
    assert ("store: nord" in changed.z.rows, changed.held_out) == (True, (("nord", "week"),))


def test_ranges_with_moved_edges_keep_their_columns(build_data_config):
    roles = Roles(("sales",), factors=("x",), binned=("x",), bins=3)
    base = Scenario(build_data_config(make_table(), roles), 0.5)
    edited = base.with_recipe(descriptor=Matrix.of(["trend"], base.z.domains, [1, 2, 3]))
    changed = edited.with_data_config(build_data_config(make_table()[:50], roles))
    assert changed.z.domains != edited.z.domains
    assert changed.z.values.tolist() == [[1, 2, 3]]


def test_new_value_of_smooth_factor_lies_on_the_scaled_curves(build_data_config):
    roles, table = (
        Roles(("sales",), factors=("month",), smooth=("month",)),
        make_table().assign(month=np.arange(120) % 12 + 1),
    )
    base, data_config = (
        Scenario(build_data_config(table[table["month"] != 5], roles), 0.5),
        build_data_config(table, roles),
    )
    edited = base.with_recipe(descriptor=Matrix.of(base.z.rows, base.z.domains, 2 * base.z.values))
    np.testing.assert_allclose(
        edited.with_data_config(data_config).z.values, 2 * Scenario(data_config, 0.5).z.values, atol=1e-12
    )


def test_factor_reordering_preserves_columns_outside_grid(scenario):
    Z = Matrix.of(["size"], [*scenario.z.domains, ("planned", "week")], np.arange(7))
    assert set_factors(scenario.with_recipe(descriptor=Z), "day", "store").z([("week", "planned")]) == 6


def test_migrated_scenario_round_trips_through_query(scenario):
    changed = set_factors(scenario, "till", "store")
    assert query_string.decode_scenario(query_string.encode_scenario(changed), scenario.data_config) == (changed, [])


def test_edited_z_persists_across_method_changes_and_is_migrated(scenario):
    changed = set_factors(replace(replace(scenario, recipe=Recipe("sdl")), recipe=Recipe("tt")), "day", "store")
    assert changed.recipe == Recipe("tt")
    assert changed.edited_z == set_factors(scenario, "day", "store").z


def test_switch_to_catalogue_data_removes_private_names(scenario):
    private = replace(scenario, contrast=("store", "north", "east"), mapped_class="north")
    private = private.with_option("views", "first_columns", ("x",)).with_option("network", "domain", "north · week")
    changed = set_factors(private, "till").with_data_config(DataConfig.from_catalogue("bike"))
    assert changed == replace(Scenario.create_initial(), train_fraction=0.3, seed=4)
    assert (changed.edited_z, changed.migration.originals, changed.migration.suspended_pins) == (None, {}, ())


def test_default_train_fraction_changes_with_dataset():
    assert Scenario.create_initial().with_data_config(DataConfig.from_catalogue("digits")) == Scenario.create_initial(
        "digits"
    )


def test_custom_loss_is_kept_for_compatible_target(build_data_config):
    data_config = replace(
        build_data_config(make_table().assign(sales=np.arange(120) % 7, units=np.arange(120) % 5)), loss="poisson"
    )
    assert data_config.with_roles(data_config.source, replace(ROLES, targets=("units",))).loss == "poisson"
    changed = Scenario(data_config, 0.5).with_data_config(
        data_config.with_roles(data_config.source, replace(ROLES, targets=("x",)))
    )
    assert changed.notices == ("The poisson loss does not suit x, so it is squared.",)
    assert changed.data_config.with_roles(data_config.source, ROLES) == data_config


def test_primary_method_tracks_pin_through_removal_and_undo():
    pins = tuple(Pin("Edited Z", Recipe(key)) for key in ("sdl", "feda", "tt"))
    session = Session(replace(Scenario.create_initial(), pins=pins, primary_method="2. Edited Z"))

    def get_primary_method_key():
        comparison = Comparison.from_scenario(session.scenario)
        return comparison.recipes[comparison.primary_method].method

    session.update_scenario(lambda old: old.remove_pin(0))
    assert (get_primary_method_key(), session.notices) == ("feda", [])
    session.undo_edit()
    assert get_primary_method_key() == "feda"
    session.update_scenario(lambda old: old.remove_pin(1))
    assert get_primary_method_key() == "learned"
    assert "The verdict was on the pin" in session.notices[0]
    session.undo_edit()
    assert get_primary_method_key() == "feda"
