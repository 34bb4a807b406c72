"""Hillenbrand's measurements of twelve American English vowels."""

from functools import cache

import pandas as pd

from polydomain_datasets.downloads import manifest

WORDS_BY_CODE = {
    "iy": "heed",
    "ih": "hid",
    "ei": "hayed",
    "eh": "head",
    "ae": "had",
    "ah": "hod",
    "aw": "hawed",
    "oa": "hoed",
    "oo": "hood",
    "uw": "who'd",
    "uh": "hud",
    "er": "heard",
}
"""The example word of each vowel code in the file."""

_HEADER_LINE_COUNT = 30
_MEASUREMENT_COLUMNS = [
    "duration",
    "pitch",
    *(f"F{formant}" for formant in (1, 2, 3, 4)),
    *(f"F{formant} at {percent}%" for percent in (20, 50, 80) for formant in (1, 2, 3)),
]


@cache
def load_table() -> pd.DataFrame:
    """Return one row per utterance, in milliseconds and hertz. The file's zeros become missing values.

    An ID such as "w07iy" encodes the talker ("w07", where m, w, b and g are man, woman, boy and girl) and the vowel.
    """
    raw = pd.read_csv(
        manifest.VOWELS[0].fetch_path(), sep=r"\s+", skiprows=_HEADER_LINE_COUNT, names=["name", *_MEASUREMENT_COLUMNS]
    )
    names = raw["name"].str
    measurements = raw[_MEASUREMENT_COLUMNS]
    return measurements.where(measurements > 0).assign(
        talker=names[:3],
        sex=pd.Categorical.from_codes(names[0].isin(["m", "b"]).astype(int), ["female", "male"]),
        age=pd.Categorical.from_codes(names[0].isin(["b", "g"]).astype(int), ["adult", "child"]),
        vowel=names[3:].map(WORDS_BY_CODE),
    )
