"""Read a directory of images as a table, with one column per pixel and one per file name component."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa

from polydomain.errors import InputError
from polydomain.parsing.text_column import TextColumn
from polydomain_datasets.image_files import (
    MAX_SIDE_PIXELS,
    find_filename_pattern,
    find_images,
    read_images,
    read_pixels,
)
from polydomain_datasets.own import limits
from polydomain_datasets.own.read_options import Reading
from polydomain_datasets.own.readers.header_detection import RawTable
from polydomain_datasets.pixels import get_pixel_columns


def read_image_directory(root: Path, reading: Reading) -> RawTable:
    """Read the images under ``root``.

    File names are parsed with ``reading.pattern`` or a known pattern, or else split at underscores, hyphens and spaces.
    """
    files = find_images(root)
    requested_shape = (reading.shape[0], reading.shape[1]) if reading.shape else None
    limits.check_shape(len(files), 0)
    limits.check_unpacked_size(sum(file.stat().st_size for file in files))
    limits.check_memory(
        len(files) * (requested_shape[0] * requested_shape[1] if requested_shape else MAX_SIDE_PIXELS**2)
    )
    if reading.pattern or find_filename_pattern(files[0]):
        frame, shape = read_images(root, reading.pattern, requested_shape)
    else:
        pixels, shape = read_pixels(files, requested_shape)
        frame = pixels.join(_split_file_names(root, files))
    raw_table = RawTable({name: frame[name].to_numpy() for name in get_pixel_columns(shape)}, image_shape=shape)
    for name in frame.columns.drop(get_pixel_columns(shape)):
        raw_table.columns[name] = TextColumn.from_arrow(pa.array(frame[name].astype("str"))).take_rows(slice(None))
    raw_table.notes.append(f"The images were read in grey and averaged onto {shape[0]} × {shape[1]} pixels.")
    if duplicate_count := len(files) - len(frame):
        raw_table.dropped["a copy of an image in another size or format"] = duplicate_count
    return raw_table


def _split_file_names(root: Path, files: list[Path]) -> pd.DataFrame:
    directories = pd.DataFrame([file.relative_to(root).parts[:-1] for file in files])
    directories = directories.loc[:, directories.nunique(dropna=False) > 1]
    parts = [re.split(r"[-_ ]+", file.stem) for file in files]
    for file, file_parts in zip(files, parts, strict=True):
        if len(file_parts) != len(parts[0]) and directories.empty:
            raise InputError(f"{file.name} is not named like {files[0].name}. Rename it, or give a pattern.")
    columns = {f"folder {number}": directories[name] for number, name in enumerate(directories, start=1)}
    if len(set(map(len, parts))) == 1:
        columns |= {f"name {number}": list(column) for number, column in enumerate(zip(*parts, strict=True), start=1)}
    return pd.DataFrame(columns)
