import csv
import gzip
import io
import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from polydomain import InputError
from polydomain_datasets.own import Ambiguous, Reading, prepare, read_table, sheets, suggest


def test_csv_round_trip_preserves_values(read_content, shops):
    table = read_content(shops)
    expected = shops.astype({"open": "str", "day": "datetime64[us]"})
    text = ["store", "kind", "aisle", "open"]
    pd.testing.assert_frame_equal(table.frame.astype(dict.fromkeys(text, "str")), expected, check_exact=True)
    assert (table.name, table.notes, table.dropped) == ("mine.csv", (), {})
    assert pickle.loads(pickle.dumps(table)).digest == table.digest


def serialise_with_random_dialect(frame, rng):
    """Return ``frame`` as CSV bytes with random number and date formats, extra rows, dialect and encoding."""

    def pick_option(*choices):
        return choices[rng.integers(len(choices))]

    thousands_separator, decimal_separator = pick_option(
        ("", "."), (",", "."), ("", ","), (".", ","), ("\xa0", ","), ("'", ".")
    )
    missing_marker = pick_option("", "NA", "#N/A", "NULL")
    negative_format = pick_option("-{}", "({})", "{}-")
    date_format = pick_option(
        "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"
    )
    time_format = pick_option(" %H:%M", " %H:%M:%S", " %I:%M %p", "T%H:%M:%SZ", " %H:%M:%S+01:00")

    def format_number(value):
        digits = f"{abs(value):,}".translate(str.maketrans({",": thousands_separator, ".": decimal_separator}))
        return missing_marker if np.isnan(value) else negative_format.format(digits) if value < 0 else digits

    frame = frame.assign(price=frame["price"].map(format_number), sales=frame["sales"].map(format_number))
    frame = frame.assign(
        day=frame["day"].dt.strftime(date_format + time_format),
        open=frame["open"].map(pick_option(str, "{!s:^7}".format)),
    )
    rows = frame.to_numpy().tolist()
    rows.insert(rng.integers(len(rows)), pick_option([], [""] * 7, ["  "]))
    title_rows = pick_option([], [["Sales; by store, 2024"], []], [["Report", "weekly"], ["Date", "2024-06-01"]])
    footer_rows = pick_option([], [["Total", *[""] * 5, "1"]], [[], ["Source: our tills"]], [[""] * 7] * 3)
    units = pick_option([], [["", "", "", "", "", "EUR", "pieces"]])
    text = io.StringIO()
    trailing_cells = pick_option([], [""])
    writer = csv.writer(
        text,
        delimiter=pick_option(*",;\t|"),
        lineterminator=pick_option("\n", "\r\n", "\r"),
        quoting=pick_option(csv.QUOTE_ALL, 0),
    )
    header = [pick_option("{}", " {} ").format(name) for name in frame.columns]
    writer.writerows(row + trailing_cells for row in (*title_rows, header, *units, *rows, *footer_rows))
    return text.getvalue().encode(pick_option("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"))


@pytest.mark.parametrize("seed", range(60))
def test_digest_is_independent_of_csv_dialect(read_content, shops, seed):
    assert (
        read_content(serialise_with_random_dialect(shops, np.random.default_rng(seed))).digest
        == read_content(shops).digest
    )


def test_digest_is_independent_of_file_format(read_content, shops, tmp_path):
    shops.to_excel(tmp_path / "excel", index=False, startrow=2, startcol=1, engine="openpyxl")
    shops.astype({"store": "category"}).assign(day=shops["day"].dt.tz_localize("Asia/Tokyo")).to_parquet(
        tmp_path / "parquet"
    )
    (tmp_path / "gz").write_bytes(gzip.compress(shops.to_csv(index=False).encode()))
    shops.to_csv(tmp_path / "zip", index=False, compression={"method": "zip", "archive_name": "a/shops.csv"})
    shops.to_csv(tmp_path / "spaces", index=False, sep=" ", columns=["store", "aisle", "sales"], quoting=2)
    assert {read_table(tmp_path / name).digest for name in ("excel", "parquet", "gz", "zip")} == {
        read_content(shops).digest
    }
    assert read_table(tmp_path / "spaces").digest == read_content(shops[["store", "aisle", "sales"]]).digest


def test_one_changed_cell_or_two_swapped_headers_change_the_digest(read_content):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=60_000), "b": rng.normal(size=60_000), "c": "x"})
    tables = [frame, frame.set_axis(["b", "a", "c"], axis=1)]
    for column, value in (("a", 0.5), ("a", np.nan), ("a", "oops"), ("c", "y"), ("c", "")):
        tables.append(frame.assign(**{column: frame[column].astype(object).mask(frame.index == 31_234, value)}))
    assert len({read_content(table).digest for table in tables}) == len(tables)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,200.50", "-$3", "($4.10)"], [1200.5, -3, -4.1]),
        (["1.200,5 €", "−3 €"], [1200.5, -3]),
        (["7%", "12.3 %"], [0.07, 0.123]),
        (["12 kg", "1.5kg", "n/a"], [12, 1.5, np.nan]),
        (["1,23,456", "1e3", "\uff11\uff12", ".5"], [123456, 1000, 12, 0.5]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["007.5", "inf"], [7.5, np.nan]),
    ],
)
def test_formatted_numbers_are_parsed(read_content, cells, numbers):
    np.testing.assert_array_equal(read_content(pd.DataFrame({"site": "a", "x": cells})).frame["x"], numbers)


@pytest.mark.parametrize(
    "cells",
    [
        ["north", "", "NA", "01", "1", "a|b"],
        ["01", "1", "2"],
        ["1234567890123456789", "1234567890123456788"],
        ["1", "2", "3", "4+"] + ["1"] * 20,
        ["1 kg", "2 lb"],
        ["1.2.3", "1.2.10"],
        ["S1", "S2"],
        ["10-20", "20-30"],
        ["May", "June", "two\nlines"],
    ],
)
def test_codes_and_levels_are_not_parsed(read_content, cells):
    column = read_content(pd.DataFrame({"level": cells, "y": 1.5})).frame["level"]
    assert column.astype("str").fillna("").tolist() == cells


@pytest.mark.parametrize(
    ("text", "option", "expected_values"),
    [
        ("x,y\n01/02/2024,1\n03/04/2024,2\n", "dates", {"day-first": "2024-02-01", "month-first": "2024-01-02"}),
        ('x,y\n"1,234",1\n5,2\n', "decimal", {"point": "1234", "comma": "1.234"}),
        ("x;y\n1.234;1\n5;2\n", "decimal", {"point": "1.234", "comma": "1234"}),
    ],
)
def test_ambiguous_column_raises_and_option_resolves_it(read_content, text, option, expected_values):
    with pytest.raises(Ambiguous, match=r"Column 'x' holds (01/02/2024|1.234)") as exception_info:
        read_content(text)
    unpickled = pickle.loads(pickle.dumps(exception_info.value))
    assert (unpickled.option, list(unpickled.choices)) == (option, list(expected_values))
    for choice, value in expected_values.items():
        assert str(read_content(text, **{option: choice}).frame["x"][0]).removesuffix(" 00:00:00") == value


def test_other_columns_resolve_ambiguity_with_a_note(read_content):
    table = read_content("a;b;c;d\n1.234;0,5;01/02/2024;13/02/2024\n")
    assert table.frame.iloc[0, :3].tolist() == [1234, 0.5, pd.Timestamp("2024-02-01")]
    assert table.notes == ("In 'a', 1.234 was read as 1234.", "In 'c', 01/02/2024 was read as 1 February 2024.")
    assert (table.reading.decimal, table.reading.dates) == ("comma", "day-first")


def test_year_first_option_parses_two_digit_years(read_content):
    assert "24-01-31 was read with the year last" in read_content("d,y\n24-01-31,1\n").notes[0]
    assert read_content("d,y\n24-01-31,1\n", dates="year-first").frame["d"][0] == pd.Timestamp("2024-01-31")


def test_numeric_dates_require_a_date_column_name(read_content):
    row = read_content("date,OrderDate,salary\n45322,20240131,45322\n").frame.iloc[0]
    assert row.tolist() == [pd.Timestamp("2024-01-31")] * 2 + [45322]


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("**x**,![](u),<b>,$a$,=1+1\n1,2,3,4,5\n", ["**x**", "![](u)", "<b>", "$a$", "=1+1"], 1),
        ("<b>,x\n1,2\n", ["<b>", "x"], 1),
        (",a,a\n0,1,2\n", ["column 1", "a", "a (2)"], 1),
        ("store,2019,2020\na,1.5,2\nb,3,4\n", ["store", "2019", "2020"], 2),
        ("0,1,2\n0.5,1.5,2\n3,4,5\n", ["0", "1", "2"], 2),
        ("a,0.5\nb,1.5\na,2\n", ["column 1", "column 2"], 3),
        ("site,0.5,1.5\n" + "a,1,2\n" * 9, ["site", "0.5", "1.5"], 9),
        ("# by us, today, here\na,b,c\n1,2,x\n3,4,y\n", ["a", "b", "c"], 2),
        (" a   b\n x   1 \nyy  22\n", ["a", "b"], 2),
        ("sep=;\na;b\n1;2\n", ["a", "b"], 1),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n', ["column 1", "a", "b"], 2),
        ("Where,,What,\ncity,site,x,y\nA,a,1,2\nB,b,3,4\n", ["city", "site", "x", "y"], 2),
        ("a,b,c\nx,1\ny,2,3\nz,4\n", ["a", "b", "c"], 3),
        ('a, b\n"p, ", "q, r"\n', ["a", "b"], 1),
        ("a,b\nx,unknown\ny,1\nz,2\nw,3\n", ["a", "b"], 4),
        ("a,b,c\nx,1,2\ny,3,4\ntotal,5,6\ntotal,7,8\n", ["a", "b", "c"], 4),
        ("name,kind\nAnn,a\nBo,b\n", ["name", "kind"], 2),
        ("city\nNew York\nRome\n", ["city"], 2),
        ("a,b\nx;\0,1\n" + "y,2\n" * 50, ["a", "b"], 51),
    ],
)
def test_header_and_row_count_are_detected(read_content, text, columns, rows):
    frame = read_content(text).frame
    assert (list(frame.columns), len(frame)) == (columns, rows)


def test_dropped_rows_are_counted_by_reason(read_content):
    table = read_content("s,x,y\na,1,2\n\nb,3,4\ns,x,y\nc,5,6\n,9,12\n\nSource: us\n\n\n")
    assert table.frame["x"].tolist() == [1, 3, 5]
    assert table.dropped == {
        "empty": 2,
        "a repeat of the header": 1,
        "a note below the table": 1,
        "the table's totals": 1,
    }


def test_reading_options_override_detection(read_content):
    table = read_content("x:y\nсад:цена\nКиїв:1\n".encode("cp1251"), encoding="cp1251", separator=":", header=2)  # noqa: RUF001
    assert table.frame.to_dict("list") == {"сад": ["Київ"], "цена": [1]}
    assert "If '£ódŸ' looks wrong, name the file's encoding" in read_content("a,b\n1,Łódź\n".encode("cp1250")).notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (" \n\n", "holds no table"),
        ("x\n1,5\n2,5\n", "Row 2 holds no names"),
        ("a,b\n", "no rows of data"),
        ("a,b\n1,2\n1,2\n3,4,5\n", "Row 4 has 3 cells, but the header has 2"),
        ('a,b\n1,2\n3,"x\n4,y\n', "quote"),
        ('a,b\n1,2\n"x,3\ny,4\n', "quote"),
        ("<html><table><tr><td>1</td></tr></table></html>", "HTML"),
        ('[{"a": 1}]', "JSON"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
        (b"PK\3\4 cut short", "cannot be read"),
        (b"PAR1 cut short", "Parquet file cannot be read"),
        (b"\xd0\xcf\x11\xe0 cut short", "workbook cannot be opened"),
    ],
)
def test_invalid_file_raises_input_error(read_content, content, message):
    with pytest.raises(InputError, match=message):
        read_content(content)


@pytest.mark.parametrize("kind", ["csv", "excel", "parquet"])
def test_corrupted_file_raises_only_input_error(read_content, shops, kind):
    buffer = io.BytesIO()
    rng = np.random.default_rng(0)
    rejected_count = 0
    getattr(shops.head(12), f"to_{kind}")(buffer, index=False)
    for _ in range(60):
        data = bytearray(buffer.getvalue())
        for index in rng.integers(len(data), size=3):
            data[index] = rng.choice([rng.integers(256), *b'",\n'])
        try:
            read_content(bytes(data))
        except InputError:
            rejected_count += 1
    assert rejected_count


def test_sheet_is_selectable_and_default_skips_cover_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me"])
    for name, rows in {"2023": [[1.234, "01"], [2.5, 1]], "2024": [[7, "a"], [8, "b"]]}.items():
        sheet = workbook.create_sheet(name)
        for row in [["x", "code"], *rows]:
            sheet.append(row)
    workbook.save(path := tmp_path / "book.xlsx")
    assert sheets(path) == ["Sheet", "2023", "2024"]
    table = read_table(path, reading=Reading(decimal="comma"))
    assert (table.sheet, table.frame.to_dict("list")) == ("2023", {"x": [1.234, 2.5], "code": ["01", "1"]})
    assert read_table(path, "2024").frame["x"].tolist() == [7, 8]
    with pytest.raises(InputError, match=r"Unknown sheet '2025'.*2024"):
        read_table(path, "2025")


def test_known_file_name_pattern_yields_columns(tmp_path):
    for name in ("ann_left_sad_open", "ann_left_sad_open_2", "bo_up_sad_sunglasses"):
        Image.new("L", (4, 4)).save(tmp_path / f"{name}.pgm")
    table = read_table(tmp_path)
    assert table.frame[["person", "eyes"]].to_numpy().tolist() == [["ann", "open"], ["bo", "sunglasses"]]
    assert list(table.dropped.values()) == [1]


def test_merged_cells_of_a_sheet_fill_their_rows(read_content, shops, tmp_path):
    ordered = shops.sort_values(["store", "kind"]).set_index(["store", "kind"])
    ordered.to_excel(tmp_path / "merged.xlsx", merge_cells=True, startrow=3, startcol=2)
    table = read_table(tmp_path / "merged.xlsx")
    assert table.digest == read_content(ordered.reset_index()).digest
    assert read_table(tmp_path / "merged.xlsx", reading=Reading(header=4)).digest == table.digest


def test_image_paths_in_zip_or_directory_yield_columns(tmp_path):
    root = tmp_path / "photos"
    for number in range(24):
        directory = root / ("cat", "dog")[number % 2]
        directory.mkdir(parents=True, exist_ok=True)
        light = ("day", "dusk", "night")[number % 3]
        Image.new("L", (8, 4), 51 * (number % 2)).save(directory / f"{light}_{number:02}.png")
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.writestr("__MACOSX/photos/._day_00.png", "not an image")
        for file in root.rglob("*.png"):
            archive.write(file, file.relative_to(tmp_path))
    table = read_table(tmp_path / "photos.zip")
    assert table.digest == read_table(root).digest
    assert (table.image, table.columns) == ((4, 8), ("folder 1", "name 1", "name 2"))
    assert table.frame.groupby("folder 1")["pixel 3,7"].mean().tolist() == pytest.approx([0, 0.2])
    prepared = prepare(table, roles := suggest(table))
    assert (roles.targets, roles.factors, prepared.task().frame.shape) == (("folder 1",), ("name 1",), (24, 33))
    named = read_table(root, reading=Reading(pattern=r"(?P<light>[a-z]+)_\d+", shape=(2, 2)))
    assert (named.image, named.columns) == ((2, 2), ("light",))

    with zipfile.ZipFile(tmp_path / "photos.zip", "a") as archive:
        archive.writestr("photos/cat/day_99.png", "not an image")
    with pytest.raises(InputError, match=r"^photos/cat/day_99\.png cannot be read as an image"):
        read_table(tmp_path / "photos.zip")
