"""Office-Caltech: ten kinds of object from four sources, as histograms of SURF words."""

from functools import cache

import numpy as np
import pandas as pd

from polydomain_datasets.downloads import manifest
from polydomain_datasets.stacking import stack_rows

SOURCES = ("amazon", "caltech", "dslr", "webcam")
OBJECTS = ("backpack", "bike", "calculator", "headphones", "keyboard", "laptop", "monitor", "mouse", "mug", "projector")


@cache
def load_table() -> pd.DataFrame:
    """Return one histogram per photograph, normalised to sum to 1.

    Standardisation is left to the engine, which fits it on the training rows only.
    """
    from scipy.io import loadmat

    tables = {}
    for source, download in zip(SOURCES, manifest.OFFICE_CALTECH, strict=True):
        arrays = loadmat(download.fetch_path())
        histograms = pd.DataFrame(arrays["fts"] / arrays["fts"].sum(axis=1, keepdims=True)).add_prefix("word ")
        tables[source] = histograms.assign(object=np.array(OBJECTS)[arrays["labels"].ravel() - 1])
    return stack_rows("source", tables)
