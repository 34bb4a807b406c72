from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from polydomain.errors import InputError
from polydomain_datasets.own import Roles, read_table, suggest
from polydomain_datasets.own.roles.updates import change_targets, transfer_roles

ROLES = Roles(("sales",), factors=("store",), ignored=("noise",), time="date", split="time")


@pytest.fixture
def frame():
    generator = np.random.default_rng(0)
    numbers = pd.DataFrame(generator.normal(size=(100, 4)).round(4), columns=["x", "noise", "cost", "sales"])
    dates = pd.date_range("2024-01-01", periods=100)
    return pd.DataFrame({"date": dates, "store": generator.choice(["north", "south"], 100)}).join(numbers)


@pytest.fixture
def read_frame(tmp_path):
    def write_and_read(frame):
        frame.to_csv(path := tmp_path / "table.csv", index=False)
        return read_table(path)

    return write_and_read


def test_new_target_keeps_exclusions_and_excludes_its_leaks(frame, read_frame):
    table = read_frame(frame.assign(cost_in_cents=frame["cost"] * 100))
    assert change_targets(ROLES, table, ["cost"]) == replace(
        ROLES, targets=("cost",), ignored=("noise", "cost_in_cents")
    )


def test_text_target_can_replace_numeric_target(frame, read_frame):
    table = read_frame(frame.assign(grade=np.tile(["low", "high"], 50)))
    both = change_targets(ROLES, table, ["sales", "grade"])
    assert change_targets(both, table, ["grade"]).classify
    assert change_targets(both, table, ["sales"]) == ROLES


def test_unknown_target_is_an_input_error(frame, read_frame):
    with pytest.raises(InputError, match="profit"):
        change_targets(ROLES, read_frame(frame), ["profit"])


def test_only_new_columns_get_suggested_roles(frame, read_frame):
    table = read_frame(frame.assign(row_id=np.arange(100), area=frame["x"].to_numpy()[::-1]))
    assert transfer_roles(ROLES, read_frame(frame), table) == replace(ROLES, ignored=("noise", "row_id"))


def test_roles_of_absent_columns_are_dropped(frame, read_frame):
    table = read_frame(frame.drop(columns=["date", "sales"]))
    assert transfer_roles(ROLES, read_frame(frame), table) == Roles(("cost",), factors=("store",), ignored=("noise",))


@pytest.mark.parametrize("column", ["x", "sales"])
def test_suggestion_for_misread_column_is_not_kept(frame, read_frame, column):
    misread, table = read_frame(frame.assign(**{column: [f"v{index}q" for index in range(100)]})), read_frame(frame)
    assert column in suggest(misread).ignored
    assert transfer_roles(suggest(misread), misread, table) == suggest(table)
