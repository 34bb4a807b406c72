"""CMU Face Images, read from a user-supplied directory."""

from functools import cache

import pandas as pd

from polydomain_datasets.downloads.files import LocalDirectory
from polydomain_datasets.image_files import read_images

DIRECTORY = LocalDirectory("cmu_faces", "the PGM files of 'CMU Face Images' from the UCI Machine Learning Repository")
IMAGE_SHAPE = (22, 24)


@cache
def load_table() -> pd.DataFrame:
    """Return one row per photograph."""
    return read_images(DIRECTORY.fetch_path(), shape=IMAGE_SHAPE)[0]
