"""Convert between image arrays and table rows, and resize images."""

from importlib.resources import files
from itertools import product

import numpy as np
import pandas as pd

Shape = tuple[int, int]
"""Height and width."""
IMAGE_COMPONENT_COUNT = 40
"""The number of principal components kept for photographs and silhouettes."""


def load_bundled_arrays(name: str) -> dict[str, np.ndarray]:
    """Return the arrays in the bundled file ``name``.npz."""
    with (files(__package__) / "bundled" / f"{name}.npz").open("rb") as file:
        return dict(np.load(file))


def load_bundled_images(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, height, width) images in ``name``.npz, scaled to [0, 1], and their (N,) labels."""
    arrays = load_bundled_arrays(name)
    return arrays["images"] / arrays["images"].max(), arrays["labels"].astype(int)


def get_pixel_columns(shape: Shape) -> list[str]:
    """Return the pixel column names of an image of ``shape``, in row-major order."""
    return [f"pixel {row},{column}" for row, column in product(*map(range, shape))]


def build_pixel_table(images: np.ndarray) -> pd.DataFrame:
    """Flatten ``images``, shape (N, height, width), into a table of N rows."""
    image_count, height, width = images.shape
    return pd.DataFrame(images.reshape(image_count, -1), columns=get_pixel_columns((height, width)))


def extract_images(frame: pd.DataFrame, shape: Shape) -> np.ndarray:
    """Return the pixel columns of ``frame`` as an array of shape (N, height, width)."""
    return frame[get_pixel_columns(shape)].to_numpy().reshape(-1, *shape)


def resize_images(images: np.ndarray, shape: Shape) -> np.ndarray:
    """Resize the last two axes of ``images`` to ``shape`` by area averaging."""
    row_averaging = _build_averaging_matrix(images.shape[-2], shape[0])
    column_averaging = _build_averaging_matrix(images.shape[-1], shape[1])
    return row_averaging @ images @ column_averaging.T


def _build_averaging_matrix(input_size: int, output_size: int) -> np.ndarray:
    """Return the (output_size, input_size) matrix of the fraction of each output pixel that an input pixel covers."""
    output_edges = np.arange(output_size + 1)[:, None] * input_size / output_size
    cumulative_coverage = (output_edges - np.arange(input_size)).clip(0, 1)
    return np.diff(cumulative_coverage, axis=0) * output_size / input_size
