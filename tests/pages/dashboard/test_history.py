from dataclasses import replace

from polydomain_pages.dashboard.session.state import Session
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import Scenario


def test_undo_and_redo_of_data_change_preserve_later_unrelated_fields():
    session = Session(Scenario.create_initial())
    session.update_scenario(lambda scenario: scenario.with_data_config(DataConfig.from_catalogue("digits")))
    session.update_scenario(
        lambda scenario: replace(scenario, title="Later", seed=4, held_out=scenario.data_config.task.grid[:1])
    )
    digits_scenario = session.scenario
    session.undo_edit()
    assert session.scenario == replace(Scenario.create_initial(), title="Later", seed=4)
    session.redo_edit()
    assert session.scenario == digits_scenario


def test_undo_of_model_edit_preserves_held_out_domains():
    session = Session(Scenario.create_initial())
    session.update_scenario(lambda scenario: scenario.with_recipe(penalty=0.5))
    session.update_scenario(lambda scenario: replace(scenario, held_out=scenario.data_config.task.grid[:1]))
    session.undo_edit()
    assert session.scenario == replace(Scenario.create_initial(), held_out=session.scenario.data_config.task.grid[:1])
    assert not session.history.can_undo()
