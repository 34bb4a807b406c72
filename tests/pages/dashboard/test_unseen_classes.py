from dataclasses import replace

import pytest
from streamlit.testing.v1 import AppTest

from polydomain.descriptors.matrix import Matrix
from polydomain.evaluation.trial import Trial
from polydomain.recognition import recognise
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_pages import ENTRY
from polydomain_pages.dashboard.widgets import components
from polydomain_pages.scenario import query_string
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import Scenario
from support.charts import get_charts

INITIAL_SCENARIO = replace(Scenario.create_initial(), zero_shot_train_fraction=0.1)


def with_copied_column(scenario: Scenario, target_index: int, source_index: int) -> Scenario:
    Z = scenario.class_z
    values = Z.values.copy()
    values[:, target_index] = values[:, source_index]
    return replace(scenario, attributes=Matrix.of(Z.rows, Z.domains, values))


def open_page(scenario: Scenario) -> tuple[AppTest, str]:
    app = AppTest.from_file(str(ENTRY), default_timeout=60)
    app.query_params.update(query_string.encode_scenario(scenario))
    assert not app.run().switch_page("views/unseen_classes.py").run().exception
    return app, " ".join(element.proto.body for element in app.get("html"))


def test_data_without_attributes_falls_back_to_digits_and_matches_recognise():
    digits = CATALOGUE["digits"]
    result = recognise(Trial.split(digits.task(), 0.1, 0), digits.attributes(), [1, 6])
    app, text = open_page(INITIAL_SCENARIO)
    assert f"“1” and “6”, the model tells them apart {result.accuracy:.1%}" in text
    assert f"this page shows “{digits.title}”" in text
    assert "Over all 45 pairs" in text
    assert len(get_charts(app)) == 3


def test_identical_attributes_are_reported():
    _, text = open_page(replace(with_copied_column(INITIAL_SCENARIO, 8, 0), unseen_classes=("0", "8")))
    assert "no better than the 50% of a guess" in text
    assert "“0” and “8” get the same model" in text


@pytest.mark.parametrize(
    ("unseen", "message"),
    [("", "Hold out at least two"), ("012345678", "Leave at least 2"), ("01234567", "do not determine")],
)
def test_extreme_held_out_counts_show_message_and_pair_summary(unseen, message):
    _, text = open_page(replace(INITIAL_SCENARIO, unseen_classes=tuple(unseen)))
    assert message in text
    assert "Over all 45 pairs" in text


def test_attribute_edits_have_undo_history_separate_from_z(monkeypatch):
    payloads, actions = {}, []

    def mount_component(name, key, data, on_action):
        payloads[key] = data
        if key == "attributes" and actions:
            on_action(actions.pop() | {"layout": data["layout"]})

    def send_action(**action):
        actions.append(action)
        return app.run().session_state["session"].scenario

    monkeypatch.setattr(components, "mount_component", mount_component)
    app, _ = open_page(INITIAL_SCENARIO)
    edited = with_copied_column(INITIAL_SCENARIO, 8, 0)
    assert not payloads["attributes"]["can_undo"]
    assert send_action(kind="matrix", rows=edited.class_z.rows, values=edited.class_z.values.tolist()) == edited
    assert send_action(kind="undo") == INITIAL_SCENARIO
    assert send_action(kind="redo") == edited
    assert send_action(kind="reset") == INITIAL_SCENARIO
    assert send_action(kind="undo") == edited
    assert payloads["attributes"]["can_undo"]
    assert not app.session_state["session"].history.can_undo()


@pytest.mark.parametrize("unseen", [None, (), ("2", "7")])
def test_attributes_and_held_out_classes_round_trip_through_url(unseen):
    scenario = replace(with_copied_column(INITIAL_SCENARIO, 8, 0), unseen_classes=unseen)
    assert query_string.decode_scenario(query_string.encode_scenario(scenario)) == (scenario, [])


def test_url_with_unknown_classes_is_rejected():
    other = replace(
        INITIAL_SCENARIO, attributes=Matrix.of(["size"], [("cat",), ("dog",)], [[0, 1]]), unseen_classes=("cat", "dog")
    )
    scenario, problems = query_string.decode_scenario(query_string.encode_scenario(other))
    assert scenario == INITIAL_SCENARIO
    assert "written for other classes" in problems[0]
    assert "Unknown class 'cat'" in problems[1]


def test_data_change_preserves_edits_when_classes_match():
    edited = replace(with_copied_column(INITIAL_SCENARIO, 8, 0), unseen_classes=("2", "7"))
    migrated = edited.with_data_config(DataConfig.from_catalogue("digits"))
    assert (migrated.attributes, migrated.unseen_classes) == (edited.attributes, edited.unseen_classes)


@pytest.mark.skipif(not CATALOGUE["vowels"].available(), reason="the vowels are a download")
def test_data_change_discards_edits_when_classes_differ():
    migrated = replace(with_copied_column(INITIAL_SCENARIO, 8, 0), unseen_classes=("2", "7")).with_data_config(
        DataConfig.from_catalogue("vowels")
    )
    assert (migrated.attributes, migrated.unseen_classes) == (None, None)
    assert "Over all 66 pairs" in open_page(migrated)[1]
