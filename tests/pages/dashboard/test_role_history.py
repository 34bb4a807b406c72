from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from polydomain_datasets.own import Roles, read_table
from polydomain_pages.dashboard.session.role_history import RoleHistory

ROLES = Roles(("sales",), factors=("store", "day"), ignored=("noise",))


@pytest.fixture
def tables(tmp_path):
    """A table, and a version of it without one factor and the ignored column."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)).round(4), columns=["x", "noise", "sales"])
    frame = frame.assign(store=np.tile(["north", "south"], 30), day=np.repeat(["week", "weekend"], 30))
    frame.to_csv(tmp_path / "full.csv", index=False)
    frame.drop(columns=["day", "noise"]).to_csv(tmp_path / "narrow.csv", index=False)
    return read_table(tmp_path / "full.csv"), read_table(tmp_path / "narrow.csv")


def test_switching_back_to_table_restores_its_roles(tables):
    (full, narrow), history = tables, RoleHistory()
    roles = history.switch_table(ROLES, full, narrow)
    assert roles == Roles(("sales",), factors=("store",))
    assert history.switch_table(roles, narrow, full) == ROLES


def test_switching_back_merges_new_and_earlier_ignored_columns(tables):
    (full, narrow), history = tables, RoleHistory()
    edited = replace(history.switch_table(ROLES, full, narrow), ignored=("x",))
    assert history.switch_table(edited, narrow, full).ignored == ("x", "noise")
