from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from polydomain.evaluation.trial import Trial
from polydomain.methods import Recipe
from polydomain.preprocessing.splits import assign_folds
from polydomain_datasets.own import Roles, prepare, suggest


def make_sales(day_count=40, row_count=240):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(row_count, 3)).round(3), columns=["x", "cost", "sales"])
    dates = pd.Timestamp("2024-01-20") + pd.to_timedelta(np.arange(row_count) * day_count // row_count, unit="D")
    return table.assign(store=rng.choice(["north", "south"], row_count), date=dates)


@pytest.mark.parametrize(
    ("frame", "factor", "expected_split"),
    [
        (make_sales(), "store", "time"),
        (make_sales(), "date (weekend)", "time"),
        (make_sales(day_count=120), "date (month)", "days"),
        (make_sales().assign(store=np.repeat(["north", "south"], 120)), "store", "days"),
        (make_sales(day_count=8), "store", "days"),
        (make_sales(day_count=2), "store", "rows"),
        (make_sales().rename(columns={"date": "born"}), "store", "rows"),
        (make_sales().rename(columns={"date": "born"}).assign(visit=make_sales(60)["date"]), "store", "time"),
        (make_sales().assign(patient=np.arange(240) % 30), "store", "groups"),
        (make_sales().drop(columns="date"), "store", "rows"),
    ],
)
def test_default_split_follows_the_table(read_content, frame, factor, expected_split):
    table = read_content(frame)
    assert prepare(table, suggest(table, ["sales"], [factor])).dataset.splits[0] == expected_split


def test_stored_split_is_kept_and_its_interval_uses_the_dates(read_content):
    table = read_content(make_sales())
    task = prepare(table, Roles.from_json(suggest(table, ["sales"]).to_json() | {"split": "rows"})).task()
    assert (task.groups, task.times) == (None, None)
    np.testing.assert_array_equal(task.periods, table.frame["date"])


def test_days_split_keeps_timestamps_of_a_day_together(read_content):
    frame = make_sales().assign(date=pd.date_range("2024-01-20", periods=240, freq="4h"))
    table = read_content(frame)
    train_mask = Trial.split(prepare(table, suggest(table, ["sales"])).task(split="days"), 0.5, 0).train_mask
    assert set(pd.Series(train_mask).groupby(frame["date"].dt.date).mean()) == {0, 1}


@pytest.mark.parametrize("targets", [["sales"], ["sales", "cost"]])
@pytest.mark.parametrize("has_date", [True, False])
def test_copies_stay_together_in_every_split_and_fold(read_content, targets, has_date):
    original_rows = np.random.default_rng(0).permutation(720) % 240
    frame = make_sales().iloc[original_rows].assign(id=range(720))
    table = read_content(frame if has_date else frame.drop(columns="date"))
    prepared = prepare(table, suggest(table, targets, ["store"]))
    assert "repeated in 480 of 720 rows" in prepared.notes[-1]
    for split in prepared.dataset.splits:
        task = prepared.task(split=split)
        assert "distinct row" not in task.frame
        trial = Trial.split(task, 0.5, 1)
        sides = pd.DataFrame({"train": trial.train_mask, "test": trial.test_mask, "fold": assign_folds(task, 1)})
        assert (sides.groupby(original_rows[prepared.rows]).nunique() == 1).all(axis=None)


def test_boosting_cannot_predict_duplicated_noise(read_content):
    table = read_content(pd.concat([make_sales(row_count=200).drop(columns="date")] * 3))
    task = prepare(table, suggest(table, ["sales"], ["store"])).task()
    grouped_r2, ungrouped_r2 = (
        Trial.split(variant, 0.5, 0).run(Recipe("boosting")).measure("r2").mean
        for variant in (task, replace(task, groups=None))
    )
    assert grouped_r2 < 0.05 < 0.2 < ungrouped_r2
