import pandas as pd
import pytest

from polydomain.errors import InputError
from polydomain_datasets.stacking import stack_targets

TABLE = pd.DataFrame({"x": [1, 2, 3], "tea": [10, None, 30], "coffee": [4, 5, 6], "shop": list("aab")}, index=[7, 7, 2])


def test_each_non_missing_target_value_becomes_a_row():
    stacked = stack_targets(TABLE, ["tea", "coffee"])
    assert stacked.to_dict("list") == {
        "x": [1, 3, 1, 2, 3],
        "shop": list("abaab"),
        "target": [10, 30, 4, 5, 6],
        "row": [0, 2, 0, 1, 2],
        "task": ["tea", "tea", "coffee", "coffee", "coffee"],
    }
    assert list(stacked["task"].cat.categories) == ["tea", "coffee"]


@pytest.mark.parametrize(
    ("targets", "column_names", "message"),
    [
        (["tea"], {}, "two or more"),
        (["tea", "tea"], {}, "two or more"),
        (["tea", "milk"], {}, "No column is named 'milk'"),
        (["tea", "shop"], {}, "all numbers or all text"),
        (["tea", "coffee"], {"task": "shop"}, "already has"),
    ],
)
def test_invalid_targets_raise(targets, column_names, message):
    with pytest.raises(InputError, match=message):
        stack_targets(TABLE, targets, **column_names)
