"""Handwritten digit datasets, whose domains are the sources or synthetic image transformations."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from polydomain_datasets.downloads import manifest
from polydomain_datasets.pixels import build_pixel_table, load_bundled_images, resize_images
from polydomain_datasets.stacking import stack_rows

SIDE_PIXELS = 12
ROTATIONS = (-40, -20, 0, 20, 40)
CONDITIONS = ("plain", "faint", "cluttered")


@cache
def load_sources() -> pd.DataFrame:
    """Return MNIST, optical digits and Multiple Features, resized to one shape, with intensities in [0, 1]."""
    from sklearn.datasets import load_digits  # deferred: the import takes about a second

    mnist, mnist_labels = load_bundled_images("mnist")
    optical = load_digits()
    sources = {
        # MNIST draws in the central 20 x 20 pixels; the other sources fill their frames.
        "MNIST": (mnist[:, 4:24, 4:24], mnist_labels),
        "optical": (optical.images / optical.images.max(), optical.target),
        "mfeat": load_bundled_images("mfeat"),
    }
    return stack_rows(
        "source", {name: _build_digit_table(images, labels) for name, (images, labels) in sources.items()}
    )


@cache
def load_mnist_usps() -> pd.DataFrame:
    """Return the adaptation benchmark's samples of MNIST and USPS: 16 x 16 pixels with intensities in [0, 1]."""
    import h5py

    tables = {}
    with h5py.File(manifest.MNIST_USPS[0].fetch_path()) as file:
        for name, suffix in (("MNIST", "s"), ("USPS", "t")):
            digits = file[f"Y{suffix}"][0].astype(int) - 1
            tables[name] = build_pixel_table(file[f"X{suffix}"][:].reshape(-1, 16, 16)).assign(digit=digits)
    return stack_rows("source", tables)


@cache
def load_conditions() -> pd.DataFrame:
    """Return MNIST partitioned into rotation x condition domains, stratified by label. No image is in two domains."""
    from scipy.ndimage import rotate

    images, labels = load_bundled_images("mnist")
    generator = np.random.default_rng(0)
    domains = list(product(ROTATIONS, CONDITIONS))
    rows_by_label = np.argsort(labels, kind="stable")
    frames = []
    for domain_index, (rotation, condition) in enumerate(domains):
        row_indices = rows_by_label[domain_index :: len(domains)]
        transformed = rotate(images[row_indices], rotation, axes=(1, 2), reshape=False, order=1)[:, 2:26, 2:26]
        if condition == "faint":
            transformed = 0.3 + 0.35 * transformed
        elif condition == "cluttered":
            transformed = np.maximum(transformed, _sample_clutter_mask(transformed.shape, generator))
        frames.append(
            _build_digit_table(transformed, labels[row_indices]).assign(rotation=rotation, condition=condition)
        )
    return pd.concat(frames, ignore_index=True).astype({"condition": pd.CategoricalDtype(CONDITIONS)})


def _sample_clutter_mask(shape: tuple[int, ...], generator: np.random.Generator) -> np.ndarray:
    """Return a boolean mask of ``shape`` in which each 3 x 3 block is set with probability 0.1."""
    image_count, height, width = shape
    return (generator.random((image_count, height // 3, width // 3)) < 0.1).repeat(3, axis=1).repeat(3, axis=2)


def _build_digit_table(images: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    return build_pixel_table(resize_images(images, (SIDE_PIXELS, SIDE_PIXELS))).assign(digit=labels)
