import numpy as np
import pandas as pd
import pytest

from polydomain.preprocessing.duplicates import find_duplicate_groups


def make_table(kind, row_count=300):
    rng = np.random.default_rng(0)
    store, promo, label = rng.integers([3, 2, 2], size=(row_count, 3)).T
    product = rng.integers(20, size=row_count)
    x, y = rng.normal(size=(2, row_count))
    columns = {
        "continuous": {"store": store, "x": x, "y": y},
        "missing values": {
            "store": pd.Categorical.from_codes(store - 1, ["a", "b"]),
            "x": np.where(promo, x, np.nan),
            "y": y,
        },
        "class target": {"store": store, "x": x, "y": label},
        "continuous target": {"store": store, "promo": promo, "y": y},
        "survey": dict(enumerate(rng.integers(5, size=(7, row_count)))),
        "discrete": {"store": store, "promo": promo, "y": label},
        "counts": {"store": store, "promo": promo, "y": rng.poisson(4, row_count)},
        "redundant": {"product": product, "price": product * 1.37, "name": product.astype(str), "a": promo, "y": label},
        "mostly zero": {"product": product, "promo": promo, "y": np.where(x > 0.5, y, 0)},
        "sparse binary": dict(enumerate(rng.integers(2, size=(10, row_count)))),
        "noiseless": {"store": store, "promo": promo, "y": 2 * store + promo},
    }
    return pd.DataFrame(columns[kind])


@pytest.mark.parametrize("kind", ["continuous", "missing values", "class target", "continuous target", "survey"])
@pytest.mark.parametrize("copied_count", [300, 60])
def test_copies_share_a_group(kind, copied_count):
    table = make_table(kind).drop_duplicates()
    original_rows = np.random.default_rng(1).permutation([*range(len(table)), *range(min(copied_count, len(table)))])
    groups = find_duplicate_groups(table.iloc[original_rows])
    np.testing.assert_array_equal(pd.factorize(groups)[0], pd.factorize(original_rows)[0])


@pytest.mark.parametrize("kind", ["discrete", "counts", "redundant", "mostly zero", "sparse binary", "noiseless"])
def test_chance_repeats_are_not_grouped(kind):
    table = make_table(kind)
    assert table.duplicated().sum() > 20
    assert find_duplicate_groups(table) is None
