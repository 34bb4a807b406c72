"""Scenario files open with their table, also where the saved digest came from other reader defaults."""

import io
import zipfile

import pandas as pd
import pytest

from polydomain_datasets.own import Reading, Roles
from polydomain_pages.scenario.file_format import SavedScenario, SavedTable
from polydomain_pages.scenario.user_data import DataSource

FRAME = pd.DataFrame({"site": ["a", "b"] * 4, "x": range(8), "y": [3, 1, 4, 1, 5, 9, 2, 6]})


def encode_csv(frame):
    return frame.to_csv(index=False).encode()


def encode_zip(**frames):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, frame in frames.items():
            archive.writestr(f"{name}.csv", encode_csv(frame))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "sheet", "reading", "saved_frame"),
    [
        (FRAME.set_axis(pd.date_range("2024-01-01", periods=8)).to_parquet(), None, Reading(), FRAME),
        (encode_csv(FRAME.assign(due="4/15/58")), None, Reading(), FRAME.assign(due="2058-04-15")),
        (encode_zip(large=FRAME, small=FRAME[:2]), "large.csv", Reading(), FRAME),
        (encode_csv(FRAME) + b"Total,2,7\n", None, Reading(), FRAME),
        (encode_csv(FRAME.assign(a="1.250", b=0.5)), None, Reading(decimal="comma"), FRAME.assign(a=1.25, b=0.5)),
        (
            encode_csv(FRAME.assign(a="2/1/2024", b="Sep. 7, 2018")),
            None,
            Reading(),
            FRAME.assign(a="2024-01-02", b="2018-09-07"),
        ),
    ],
    ids=["parquet index", "two-digit year", "zip", "total", "overridden option", "abbreviated month"],
)
def test_restore_finds_read_options_that_match_saved_digest(tmp_path, content, sheet, reading, saved_frame):
    (tmp_path / "upload").write_bytes(content)
    saved_frame.to_csv(tmp_path / "expected.csv", index=False)
    digest = DataSource(str(tmp_path / "expected.csv"), "expected.csv").table.digest
    roles = Roles(("y",), factors=("site",), ignored=tuple(saved_frame.columns[3:]))
    saved = SavedScenario({"v": "1", "data": "own"}, SavedTable("upload", digest, sheet, reading, roles))
    scenario, problems = saved.restore_scenario(DataSource(str(tmp_path / "upload"), "upload"))
    assert (scenario.data_config.user_data.source.table.digest, problems) == (digest, [])
