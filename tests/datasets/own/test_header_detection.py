import pytest

from polydomain_datasets.own import read_table


@pytest.mark.parametrize("last_row", ["West,,", "Total,9,12", ",9,12"])
def test_keep_all_rows_keeps_totals_and_footnotes(tmp_path, last_row):
    path = tmp_path / "new.csv"
    path.write_text(f"store,x,y\na,1,2\nb,3,4\n\nc,5,6\n{last_row}\n")
    table = read_table(path, keep_all_rows=True)
    assert (len(table.frame), table.dropped) == (4, {"empty": 1})


@pytest.mark.parametrize(
    ("text", "row_count", "units"),
    [
        ("store,x,y\nWest,unknown,pending\na,1,2\nb,3,4\nc,5,6\n", 4, {}),
        ("x,y\nunknown,pending\n1,2\n3,4\n5,6\n", 4, {}),
        ("store,x,y\n,kg,m\na,1,2\nb,3,4\nc,5,6\n", 3, {"x": "kg", "y": "m"}),
        ("x,y\n(kg),[m]\n1,2\n3,4\n5,6\n", 3, {"x": "kg", "y": "m"}),
    ],
)
def test_keep_all_rows_distinguishes_placeholders_from_units(tmp_path, text, row_count, units):
    (path := tmp_path / "new.csv").write_text(text)
    table = read_table(path, keep_all_rows=True)
    assert (len(table.frame), table.units) == (row_count, units)


@pytest.mark.parametrize("last_row", ["Total,9,12", "Total,2.5,12", "Total,,7", "Average,3,4"])
def test_row_of_totals_is_dropped(read_content, last_row):
    text = f"brand,x,y\na,1,2\nb,3,4\nc,5,6\n{last_row}\n"
    assert read_content(text).dropped == {"the table's totals": 1}
    assert len(read_content(text, totals=False).frame) == 4


def test_total_over_more_rows_than_the_file_holds_is_dropped(read_content):
    rows = "".join(f"s{index},{index}\n" for index in range(12))
    assert read_content(f"site,y\n{rows}Total,900\n").dropped == {"the table's totals": 1}


@pytest.mark.parametrize("level", ["Total", "Average"])
def test_level_named_like_a_total_is_data(read_content, level):
    text = f"brand,x,y\na,1,2\nb,3,4\nc,5,6\n{level},2,7\n"
    table = read_content(text)
    assert table.frame["brand"].tolist() == ["a", "b", "c", level]
    assert "was read as data" in table.notes[0]
    assert len(read_content(text, totals=True).frame) == 3
