import pandas as pd
import pytest

DAYS = pd.date_range("2024-01-01", periods=3, freq="MS")


@pytest.mark.parametrize(
    ("index", "name", "expected"),
    [
        (DAYS, "index", DAYS),
        (DAYS.rename("day"), "day", DAYS),
        (DAYS.to_period("M"), "index", DAYS),
        (pd.Index(["a", "b", "c"]), "index", ["a", "b", "c"]),
        (pd.RangeIndex(2020, 2023, name="year"), "year", [2020, 2021, 2022]),
        (pd.MultiIndex.from_arrays([["a", "a", "b"], [0, 1, 0]]), "index", ["a", "a", "b"]),
    ],
)
def test_named_or_non_integer_index_becomes_a_column(read_content, index, name, expected):
    table = read_content(pd.DataFrame({"y": [1, 2, 3]}, index).to_parquet())
    assert table.frame.to_dict("list") == {"y": [1, 2, 3], name: list(expected)}


@pytest.mark.parametrize("index", [pd.RangeIndex(3), pd.Index([7, 2, 3])])
def test_unnamed_integer_index_is_dropped(read_content, index):
    assert read_content(pd.DataFrame({"y": [1, 2, 3]}, index).to_parquet()).columns == ("y",)
