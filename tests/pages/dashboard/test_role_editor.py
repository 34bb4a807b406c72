"""Test that changing one role on the Your data page preserves the user's other settings."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from polydomain_datasets.own import suggest
from polydomain_pages import ENTRY
from polydomain_pages.dashboard.session.state import Session
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.scenario.user_data import DataSource, UserData
from support.user_actions import find_widget


@pytest.fixture
def app(tmp_path):
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.normal(size=(200, 3)).round(4), columns=["x", "cost", "sales"])
    table = table.assign(store=generator.choice(["north", "south"], 200), batch=generator.integers(30, size=200))
    table.to_csv(path := tmp_path / "stores.csv", index=False)
    source = DataSource(str(path), path.name)
    data_config = DataConfig.from_user_data(UserData(source, suggest(source.table, ["sales"], ["store"])))
    app = AppTest.from_file(str(ENTRY.parent / "views" / "your_data.py"), default_timeout=60)
    app.session_state["session"] = Session(Scenario(data_config, 0.5))
    return app.run()


@pytest.mark.parametrize(("role", "split"), [("group", "groups"), ("time", "time")])
def test_target_change_preserves_split(app, role, split):
    find_widget(app, f"role {role}").set_value("batch").run()
    find_widget(app, "role targets").set_value(["cost"]).run()
    data_config = app.session_state["session"].scenario.data_config
    role_column = getattr(data_config.dataset, f"{role}_column")
    assert (data_config.target, data_config.split, role_column) == ("cost", split, "batch")
    assert "batch" not in data_config.task.frame


def test_group_column_can_become_target(app):
    find_widget(app, "role group").set_value("batch").run()
    find_widget(app, "role targets").set_value(["batch"]).run()
    data_config = app.session_state["session"].scenario.data_config
    assert (data_config.target, data_config.split) == ("batch", "rows")


def test_split_falls_back_to_groups_when_time_column_becomes_target(app):
    find_widget(app, "role group").set_value("batch").run()
    find_widget(app, "role time").set_value("cost").run()
    find_widget(app, "role targets").set_value(["cost"]).run()
    data_config = app.session_state["session"].scenario.data_config
    assert (data_config.target, data_config.split, data_config.dataset.group_column) == ("cost", "groups", "batch")


def get_data_config(app):
    return app.session_state["session"].scenario.data_config


@pytest.mark.parametrize(("role", "original"), [("targets", "sales"), ("factors", "store")])
def test_ignored_column_is_ignored_again_after_losing_role(app, role, original):
    find_widget(app, "role features").set_value(["x", "batch"]).run()
    find_widget(app, f"role {role}").set_value([original, "cost"]).run()
    find_widget(app, f"role {role}").set_value([original]).run()
    assert get_data_config(app).user_data.roles.ignored == ("cost",)


def test_time_column_is_cleared_when_split_does_not_use_it(app):
    find_widget(app, "role time").set_value("batch").run()
    find_widget(app, "role split").set_value("rows").run()
    assert (find_widget(app, "role time").value, get_data_config(app).split) == (None, "rows")
    assert "batch (ignored)" in app.dataframe[-1].value
    find_widget(app, "role features").select("batch").run()
    assert "batch" in get_data_config(app).task.frame


def test_role_edit_keeps_smoothing_off(app):
    find_widget(app, "role factors").set_value(["batch"]).run()
    find_widget(app, "role way batch").set_value("smooth").run()
    app.session_state["session"].update_scenario(
        lambda old: old.with_data_config(replace(old.data_config, smooth=False))
    )
    grid = get_data_config(app).task.grid
    find_widget(app.run(), "role features").unselect("x").run()
    assert (get_data_config(app).smooth, get_data_config(app).task.grid) == (False, grid)
    find_widget(app, "role way batch").set_value("smooth").run()
    assert get_data_config(app).smooth
