import json
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from polydomain import InputError
from polydomain_datasets.own.readers import delimited

MEMORY_CAPPED_SCRIPT = """
import json, resource, sys, psutil
from polydomain import InputError
from polydomain_datasets.own import prepare, read_table, suggest

read_table(sys.argv[1])
cap = psutil.Process().memory_info().vms + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path, choices in json.loads(sys.argv[2]):
    try:
        table = read_table(path)
        prepare(table, suggest(table, ["y"], **choices))
        print("accepted")
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on the address space")
def test_size_limits_raise_input_error_within_1_gb_of_memory(tmp_path):
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(201 * 2**20)
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w") as archive:
        archive.writestr("table.csv", "x,y\n")
        archive.infolist()[0].file_size = 3 * 2**30  # the reader checks the size in the central directory
    (tmp_path / "long.csv").write_text("x,y\n" + "1,2\n" * 2_000_001)
    (tmp_path / "longer.csv").write_text("x,y\n" + '"1",2\n' * 6_000_000)
    pyarrow.parquet.write_table(pa.table({"y": np.zeros(2_000_001)}), tmp_path / "long.parquet")
    (tmp_path / "wide.csv").write_text(",".join(f"x{index}" for index in range(30_000)) + "\n" + "1," * 29_999 + "1\n")
    rows = np.arange(21_000)
    frame = pd.DataFrame({"ref": [f"R{row}" for row in rows], "a": rows % 50, "b": rows % 41, "y": np.sin(rows)})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1000000"] = 1
    workbook.save(tmp_path / "corner.xlsx")
    cases = [
        ("large.csv", {}, "201 MB; the limit is 200 MB"),
        ("bomb.zip", {}, "limit of 2 GB"),
        ("long.csv", {}, "limit of 2,000,000 rows"),
        ("longer.csv", {}, "limit of 2,000,000 rows"),
        ("long.parquet", {}, "limit of 2,000,000 rows"),
        ("wide.csv", {}, "30,000 columns; the limit is 20,000"),
        ("rows.csv", {"keep": ["ref"]}, "the limit is 20,000. 'ref' alone has 21,000"),
        ("rows.csv", {"factors": ["a", "b"]}, "'a', 'b' make 2,050 domains; the limit is 2,000"),
        ("corner.xlsx", {}, "row 1,000,000 and column 16,384 needs about"),
        ("rows.csv", {}, "accepted"),
    ]
    command = [sys.executable, "-c", MEMORY_CAPPED_SCRIPT, "rows.csv", json.dumps([case[:2] for case in cases])]
    lines = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout.splitlines()
    assert [(line, case) for line, case in zip(lines, cases, strict=True) if case[2] not in line] == []


def test_column_limit_is_checked_before_header_detection(read_content, monkeypatch):
    monkeypatch.setattr(delimited, "find_header", lambda *_: pytest.fail("The header was searched for."))
    with pytest.raises(InputError, match="20,050 columns; the limit is 20,000"):
        read_content(",".join(f"x{index}" for index in range(20_050)) + "\n" + "1," * 20_049 + "1\n")
