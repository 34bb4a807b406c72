import numpy as np
import pandas as pd
import pytest

from polydomain.errors import InputError
from polydomain_datasets.verification import PAIR_INDEX_COLUMNS, make_pairs

FEATURES = ["a", "b", "c"]


def make_image_table(person_count=15, images_per_view=3):
    index = pd.MultiIndex.from_product(
        [range(person_count), ["front", "side"], range(images_per_view)], names=["person", "view", "n"]
    )
    return pd.DataFrame(np.random.default_rng(0).normal(size=(len(index), 3)), index, FEATURES).reset_index()


def get_pair_rows(frame, pairs):
    return [frame.iloc[pairs[column]].reset_index(drop=True) for column in PAIR_INDEX_COLUMNS]


def test_pairs_are_balanced_labelled_and_within_one_domain():
    frame = make_image_table().sample(frac=0.8, random_state=0)
    pairs = make_pairs(frame, FEATURES, ["view"])
    first, second = get_pair_rows(frame, pairs)
    same = pairs["same person"] == "yes"
    assert (same == (first["person"] == second["person"])).all()
    assert set(same.groupby([pairs["view"], pairs["cohort"]]).mean()) == {0.5}
    assert first["view"].tolist() == second["view"].tolist() == pairs["view"].tolist()
    assert (pairs[PAIR_INDEX_COLUMNS[0]] < pairs[PAIR_INDEX_COLUMNS[1]]).all()
    assert not pairs.duplicated(list(PAIR_INDEX_COLUMNS)).any()


def test_each_person_is_in_one_cohort_or_reserved():
    frame = make_image_table()
    pairs = make_pairs(frame, FEATURES, ["view"])
    paired_rows = pd.concat(side.assign(cohort=pairs["cohort"]) for side in get_pair_rows(frame, pairs))
    assert paired_rows.groupby("person")["cohort"].nunique().tolist() == [1] * 12


def test_pca_is_fitted_on_reserved_people():
    frame = make_image_table()
    pairs = make_pairs(frame, FEATURES, ["view"], component_count=2)
    first, second = get_pair_rows(frame, pairs)
    reserved = frame.loc[~frame["person"].isin(first["person"]), FEATURES]
    axes = np.linalg.svd(reserved - reserved.mean())[2][:2].T
    np.testing.assert_allclose(pairs.filter(like="gap"), np.abs((first[FEATURES] - second[FEATURES]) @ axes))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (make_image_table(person_count=4), "at least five people"),
        (make_image_table(images_per_view=1), "No pairs can be formed"),
        (make_image_table().assign(a=1, b=1, c=1), "no two different images"),
    ],
)
def test_insufficient_data_raises(frame, message):
    with pytest.raises(InputError, match=message):
        make_pairs(frame, FEATURES, ["view"])
