import pandas as pd
import pytest

from polydomain import InputError


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("second_cell", ['"slow', '12"', '"', '"a, b"', "fine"])
def test_unclosed_quote_error_reports_line_number(read_content, second_cell, newline):
    lines = ["site,comment,y", 'a,"x, y",1', 'b,"slow,2', "c,fine,3", f"d,{second_cell},4", "e,fine,5"]
    with pytest.raises(InputError, match="Line 3 opens a quote that is not closed: 'b,\"slow,2'"):
        read_content(newline.join(lines))


def test_line_number_counts_the_lines_of_earlier_multiline_cells(read_content):
    with pytest.raises(InputError, match="Line 4 opens a quote"):
        read_content('site,comment,y\na,"one\ntwo",1\nb,"slow,2\nc,"late,3\n')


@pytest.mark.parametrize("cell", ["Ann, Flat 2\nHigh St, Leeds", 'say "hi"\n\n"bye"', "a,b,1\nc,d,2\ne", "1\n2\n3"])
def test_multiline_cells_are_read(read_content, cell):
    frame = pd.DataFrame({"site": ["a", "b", "c"], "comment": [cell, "fine", cell], "other": cell, "y": [1, 2, 3]})
    for columns in (["site", "comment", "y"], ["y", "comment", "other"]):
        assert read_content(frame[columns]).frame["comment"].tolist() == [cell, "fine", cell]
