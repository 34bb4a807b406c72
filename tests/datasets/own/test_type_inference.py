import pandas as pd
import pytest

from polydomain_datasets.own import Ambiguous


def test_units_come_from_cells_or_the_row_of_units(read_content):
    table = read_content("site,weight,price,rate,count\na,7 kg,$3,5%,1\nb,8 kg,$4,6%,2\n")
    assert table.units == {"weight": "kg", "price": "$", "rate": "%"}
    table = read_content("site,weight,price,count\n,[g],(EUR),-\na,7,3,1\nb,8,4,2\nc,9,5,3\n")
    assert table.units == {"weight": "g", "price": "EUR"}


def test_notes_report_cells_read_as_missing(read_content):
    rows = "".join(f"a,{value},\n" for value in ["NA", "?", "about 2", *(index + 0.5 for index in range(20))])
    assert read_content("site,x,y\na,0.25,\n" + rows).notes == (
        "In 'x', 'about 2' was read as blank (1 cell).",
        "In 'x', NA, ? was read as blank (2 cells).",
        "'y' is blank in every row.",
    )


def test_notes_report_cells_with_the_other_decimal_separator(read_content):
    table = read_content("site;x\na;1,5\nb;2,5\nc;3.25\n")
    assert table.frame["x"].tolist() == [1.5, 2.5, 3.25]
    assert table.notes == ("In 'x', 3.25 does not fit a decimal comma and was read as 3.25 (1 cell).",)


def test_abbreviated_month_is_no_evidence_of_day_first(read_content):
    text = 'month,opened,y\n2/1/2024,"Sep. 7, 2018",1\n3/1/2024,"Sep. 7, 2018",2\n'
    with pytest.raises(Ambiguous, match="2/1/2024"):
        read_content(text)
    assert read_content(text, dates="month-first").frame["month"].dt.month.tolist() == [2, 3]
    assert read_content("day,y\n1/25/2024,1\n2/3/2024,2\nSep. 2024,3\n").frame["day"].dt.month.tolist() == [1, 2, 9]


def test_explicit_date_order_overrides_a_typo(read_content):
    table = read_content("day,y\n2/1/2024,1\n3/1/2024,2\n14/1/2024,3\n", dates="month-first")
    assert table.frame["day"].dt.month.tolist() == [2, 3, 1]
    assert "14/1/2024 is not month-first and was read as 14 January 2024 (1 cell)" in table.notes[-1]


@pytest.mark.parametrize("text", ["a,b\n02/01/2024,25/01/2024\n", "a,b\n02.01.2024,1\n"])
def test_explicit_date_order_overrides_other_columns_and_convention(read_content, text):
    table = read_content(text, dates="month-first")
    assert (table.frame["a"][0], table.reading.dates) == (pd.Timestamp("2024-02-01"), "month-first")


def test_column_that_cannot_follow_the_date_option_is_read_in_one_order(read_content):
    days = pd.date_range("2024-01-01", periods=40)
    table = read_content(pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "y": 1}), dates="month-first")
    assert table.frame["day"].tolist() == days.tolist()
    assert "13/01/2024 is not month-first" in table.notes[-1]


def test_explicit_decimal_separator_overrides_other_columns(read_content):
    table = read_content(
        "latitude;price;count\n48.1372;1,250;2.000\n50.9375;2,125;3.500\n53.551;3,375;7\n", decimal="comma"
    )
    assert table.frame.to_dict("list") == {
        "latitude": [48.1372, 50.9375, 53.551],
        "price": [1.25, 2.125, 3.375],
        "count": [2000, 3500, 7],
    }


def test_explicit_decimal_separator_overrides_a_typo(read_content):
    assert read_content("x;y\n1.200;1\n3.400;2\n2.5;3\n", decimal="comma").frame["x"].tolist() == [1200, 3400, 2.5]


@pytest.mark.parametrize(
    ("name", "options", "expected_years"),
    [
        ("due", {}, [1958, 1996, 2024, 2039]),
        ("due", {"max_year": 2068}, [2058, 1996, 2024, 2039]),
        ("date of birth", {}, [1958, 1996, 2024, 1939]),
    ],
)
def test_two_digit_years_respect_max_year(read_content, name, options, expected_years):
    table = read_content(f"{name},y\n4/15/58,1\n2/29/96,2\n4/15/24 10:30,3\n4/15/39,4\n", **options)
    assert table.frame[name].dt.year.tolist() == expected_years
    assert table.frame[name].dt.day.tolist() == [15, 29, 15, 15]
    assert f"4/15/58 was read as 15 April {expected_years[0]}" in table.notes[0]


def test_four_digit_years_keep_their_century(read_content):
    table = read_content("born,y\n4/15/2058,1\n4/15/1902,2\n")
    assert (table.frame["born"].dt.year.tolist(), table.notes) == ([2058, 1902], ())


@pytest.mark.parametrize(
    ("cells", "expected", "units"),
    [
        (["820000", "1.1m", "15m"], [820_000, 1_100_000, 15_000_000], {}),
        (["1.7", "1.8m", "2m"], [1.7, 1.8, 2], {"x": "m"}),
        (["6", "7 kg", "8 kg"], [6, 7, 8], {"x": "kg"}),
    ],
)
def test_suffix_on_some_cells_is_resolved_and_reported(read_content, cells, expected, units):
    table = read_content(pd.DataFrame({"site": "a", "x": cells}))
    assert (table.frame["x"].tolist(), table.units) == (expected, units)
    assert f"is on only 2 cells: {cells[1]} was read as {expected[1]}," in table.notes[0]


def test_inferred_options_apply_only_to_ambiguous_columns(read_content):
    options = read_content("x;day\n0,5;25/01/2024\n").reading.to_json()
    assert read_content("x;day\n2,499;02/01/2024\n", **options).frame.iloc[0].tolist() == [
        2.499,
        pd.Timestamp("2024-01-02"),
    ]
    table = read_content("x,day\n2.499,02/01/2024\n3.5,02/25/2024\n", **options)
    assert table.frame.iloc[0].tolist() == [2.499, pd.Timestamp("2024-02-01")]
