"""Exam scores in the schools of the Inner London Education Authority."""

from functools import cache

import pandas as pd

from polydomain_datasets.downloads import manifest

_COLUMN_WIDTHS = {
    "year": 1,
    "school": 3,
    "score": 2,
    "% free meals": 2,
    "% in top band": 2,
    "gender": 1,
    "reasoning band": 1,
    "ethnic group": 2,
    "school gender": 1,
    "denomination": 1,
}
_ETHNIC_GROUPS = (
    "British or Irish",
    "African",
    "Arab",
    "Bangladeshi",
    "Caribbean",
    "Greek",
    "Indian",
    "Pakistani",
    "South-East Asian",
    "Turkish",
    "other",
)
_LEVELS_BY_CODE: dict[str, dict] = {
    "year": {1: 1985, 2: 1986, 3: 1987},
    "gender": {0: "boy", 1: "girl"},
    "reasoning band": {2: "top", 3: "middle", 1: "bottom", 0: "unknown"},  # the codes are not in rank order
    "ethnic group": dict(enumerate(_ETHNIC_GROUPS, start=1)),
    "school gender": {1: "mixed", 2: "boys", 3: "girls"},
    "denomination": {1: "maintained", 2: "Church of England", 3: "Roman Catholic"},
}


@cache
def load_table() -> pd.DataFrame:
    """Return one row per pupil. The two percentages describe the pupil's school in that year."""
    raw = pd.read_fwf(manifest.SCHOOL[0].fetch_path(), widths=list(_COLUMN_WIDTHS.values()), names=list(_COLUMN_WIDTHS))
    return raw.assign(
        **{
            column: pd.Categorical(raw[column].map(names), list(names.values()))
            for column, names in _LEVELS_BY_CODE.items()
        }
    )
