"""The registry of multi-view datasets, in which each row has several feature sets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from polydomain.tasks import Task
from polydomain_datasets.downloads import manifest
from polydomain_datasets.downloads.files import Download
from polydomain_datasets.pixels import load_bundled_arrays, load_bundled_images

WIKIPEDIA_TRAIN_ROW_COUNT = 2173
"""The published split trains on this many leading rows, and tests on the remaining 693."""
_MFEAT_FILES = {"Fourier": "fou", "profiles": "fac", "Karhunen-Loève": "kar", "Zernike": "zer", "morphology": "mor"}


@dataclass(frozen=True)
class ViewSet:
    """A multi-view dataset's loader and metadata. The first two ``views`` are the default pair."""

    title: str
    description: str
    attribution: str
    views: Mapping[str, str]
    """The description of each view, by name."""
    load: Callable[[], Task]
    """Returns the classification task. Its columns are named "<view> <number>"."""
    required_files: tuple[Download, ...] = ()
    load_images: Callable[[], np.ndarray] | None = None
    """Returns the rows as images, shape (N, height, width), with intensities in [0, 1]."""

    def available(self) -> bool:
        """Return whether all ``required_files`` are on disk."""
        return all(file.is_available() for file in self.required_files)

    def columns(self, view: str) -> tuple[str, ...]:
        """Return the column names of ``view``."""
        return tuple(name for name in self.load().frame.columns if name.rpartition(" ")[0] == view)


def _build_task(views: Mapping[str, np.ndarray], classes: np.ndarray) -> Task:
    names = [f"{view} {index + 1}" for view, values in views.items() for index in range(values.shape[1])]
    frame = pd.DataFrame(np.hstack(list(views.values()), dtype=float), columns=names)
    return Task(frame, classes, (), classify=True, loss="log")


@cache
def _load_digit_images() -> tuple[np.ndarray, np.ndarray]:
    return load_bundled_images("mfeat")


@cache
def _load_multiple_features() -> Task:
    arrays = load_bundled_arrays("mfeat_views")
    images, digits = _load_digit_images()
    views = {view: arrays[name] for view, name in _MFEAT_FILES.items()}
    return _build_task(views | {"pixels": images.reshape(len(digits), -1)}, digits)


@cache
def _load_wikipedia() -> Task:
    from scipy.io import loadmat

    features_path, categories_path, *list_paths = (download.fetch_path() for download in manifest.WIKIPEDIA)
    arrays = loadmat(features_path)
    views = {
        view: np.vstack([arrays[f"{key}_tr"], arrays[f"{key}_te"]]) for view, key in (("image", "I"), ("text", "T"))
    }
    category_numbers = np.concatenate([np.loadtxt(path, int, usecols=2) for path in list_paths])
    return _build_task(views, np.loadtxt(categories_path, str)[category_numbers - 1])


VIEW_SETS = {
    "multiple-features": ViewSet(
        "Multiple Features",
        "2,000 handwritten digits, each measured in six ways.",
        "Duin; UCI, CC BY 4.0",
        {
            "Fourier": "76 Fourier coefficients of the outline. They ignore rotation, so a 6 looks like a 9.",
            "pixels": "The picture itself, 15 × 16 pixels.",
            "profiles": "216 profile correlations.",
            "Karhunen-Loève": "64 Karhunen-Loève coefficients, which are principal components of the picture.",
            "Zernike": "47 Zernike moments. They ignore rotation, so a 6 looks like a 9.",
            "morphology": "6 measures of shape.",
        },
        _load_multiple_features,
        load_images=lambda: _load_digit_images()[0],
    ),
    "wikipedia": ViewSet(
        "Wikipedia",
        "2,866 sections of featured articles in ten categories, each a text with its image.",
        "Rasiwasia et al., 2010",
        {"image": "A histogram of 128 visual words.", "text": "The shares of 10 topics."},
        _load_wikipedia,
        manifest.WIKIPEDIA,
    ),
}
