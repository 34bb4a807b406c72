"""Read a directory of images whose file names encode the factors."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from polydomain.errors import InputError, format_list
from polydomain_datasets.pixels import Shape, build_pixel_table, resize_images

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
MAX_SIDE_PIXELS = 24
"""The maximum length of the longer side after resizing, unless a shape is given."""
FILENAME_PATTERNS = {
    "001-nm-01-090.png": r"(?P<person>\d+)-(?P<condition>nm|cl|bg)-(?P<sequence>\d+)-(?P<angle>\d+)",
    "an2i_left_happy_open_2.pgm": (
        r"(?P<person>[^_]+)_(?P<pose>[a-z]+)_(?P<expression>[a-z]+)_(?P<eyes>open|sunglasses)(_[24])?"
    ),
}
"""The file name patterns of CASIA-B and CMU Faces, keyed by an example. They are detected automatically."""


def read_images(
    folder: str | Path, pattern: str | None = None, shape: Shape | None = None
) -> tuple[pd.DataFrame, Shape]:
    """Read the images under ``folder`` recursively. Return one row per image, and the image shape.

    Pixels are grey levels in [0, 1]. ``pattern`` is a case-insensitive regular expression for a file name without its
    suffix. Each named group becomes a column: integers if it holds only digits and is not ``person``, otherwise
    lower-case text. The default ``shape`` has the aspect ratio of the first image.
    """
    root = Path(folder).expanduser()
    files = find_images(root)
    regex = _compile_pattern(pattern or _require_filename_pattern(files[0]))
    fields = pd.DataFrame([_parse_filename(file, regex, files[0] if pattern is None else None) for file in files])
    if pattern is None:
        # CMU Faces has each photograph in three sizes. The duplicates would form trivial same-person pairs.
        fields = fields.drop_duplicates()
    integer_columns = [name for name in fields if name != "person" and fields[name].str.fullmatch(r"[0-9]{1,18}").all()]
    pixels, shape = read_pixels([files[index] for index in fields.index], shape)
    return pixels.join(fields.astype(dict.fromkeys(integer_columns, int)).reset_index(drop=True)), shape


def read_pixels(files: Sequence[Path], shape: Shape | None = None) -> tuple[pd.DataFrame, Shape]:
    """Return one row of pixels per file, and the shape to which the images were resized."""
    shape = shape or _compute_grid_shape(_read_greyscale(files[0]).shape)
    return build_pixel_table(np.array([resize_images(_read_greyscale(file), shape) for file in files])), shape


def find_images(root: Path) -> list[Path]:
    """Return the sorted paths of the images under ``root``, excluding hidden files and directories."""
    if not root.is_dir():
        raise InputError(f"There is no folder {root}.")
    files = sorted(
        path
        for path in root.rglob("*")
        if path.suffix.lower() in SUFFIXES and not any(part.startswith(".") for part in path.relative_to(root).parts)
    )
    if not files:
        raise InputError(
            f"{root} holds no images. Their names must end in {format_list(SUFFIXES, max_items=len(SUFFIXES))}."
        )
    return files


def find_filename_pattern(file: Path) -> str | None:
    """Return the entry of ``FILENAME_PATTERNS`` that matches the stem of ``file``, or None."""
    return next(
        (pattern for pattern in FILENAME_PATTERNS.values() if re.fullmatch(pattern, file.stem, re.IGNORECASE)), None
    )


def _require_filename_pattern(file: Path) -> str:
    if pattern := find_filename_pattern(file):
        return pattern
    raise InputError(f"{file} is not named like {' or '.join(FILENAME_PATTERNS)}. Rename it, or give a pattern.")


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        regex = re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise InputError(f"The pattern {pattern} is not a regular expression: {error}.") from error
    if not regex.groupindex:
        raise InputError(f"The pattern {pattern} names no column. Name each as in (?P<person>[a-z]+).")
    return regex


def _parse_filename(file: Path, regex: re.Pattern[str], example_file: Path | None) -> dict[str, str]:
    if match := regex.fullmatch(file.stem):
        return {name: text.lower() for name, text in match.groupdict(default="").items()}
    expected = f"like {example_file.name}" if example_file else f"by the pattern {regex.pattern}"
    raise InputError(f"{file} is not named {expected}.")


def _read_greyscale(file: Path) -> np.ndarray:
    """Return the image as grey levels in [0, 1], shape (height, width).

    Pillow rescales a PGM file's declared maximum to the full range, so all files share one scale.
    """
    from PIL import Image

    try:
        with Image.open(file) as image:
            if image.mode.startswith("I"):  # 16-bit pixels, which convert("L") would clip
                return np.asarray(image) / 65535
            return np.asarray(image.convert("L")) / 255
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{file} cannot be read as an image: {error}") from error


def _compute_grid_shape(image_shape: tuple[int, ...]) -> Shape:
    height, width = (max(1, round(length * min(1, MAX_SIDE_PIXELS / max(image_shape)))) for length in image_shape)
    return height, width
