"""Build the attribute and verification datasets of section 4.3 from a directory of images of people."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from polydomain.descriptors.bases import Smooth
from polydomain.errors import InputError, format_list, require_choice
from polydomain_datasets.dataset import Dataset, Provenance, Target
from polydomain_datasets.image_files import read_images
from polydomain_datasets.pixels import IMAGE_COMPONENT_COUNT, get_pixel_columns
from polydomain_datasets.verification import build_verification_dataset

LABELS_FILENAME = "people.csv"
"""An optional file in the image directory, with a column ``person`` and one column per attribute."""
ANGLE_BASIS = Smooth(6)

_REPETITION_COLUMNS = ("sequence", "expression")
"""Columns that distinguish one person's images within a domain. They vary within a pair, so are not its factors."""


def folder_datasets(
    folder: str | Path, pattern: str | None = None, target: str | None = None, factors: Sequence[str] | None = None
) -> tuple[Dataset, Dataset]:
    """Return the attribute dataset and the verification dataset. No person is on both sides of a split.

    The default ``target`` is the first attribute in ``people.csv``, or else the file names' "eyes" or "condition". The
    default ``factors`` are the file names' other columns except "sequence", and for verification also except
    "expression".
    """
    root = Path(folder).expanduser()
    frame, shape = read_images(root, pattern)
    if "person" not in frame:
        raise InputError("The pattern must name the person, as in (?P<person>[a-z]+).")
    filename_columns = list(frame.columns.drop([*get_pixel_columns(shape), "person"]))
    labels = _read_labels(root / LABELS_FILENAME, frame)
    frame = frame.join(labels, on="person")
    columns = [*labels.columns, *filename_columns]
    target = target or next((name for name in (*labels.columns, "eyes", "condition") if name in columns), None)
    if target is None:
        raise InputError(
            f"Name the column to predict, or describe the people in {LABELS_FILENAME}. "
            f"There are: {format_list(filename_columns)}."
        )
    require_choice("target", target, columns)
    candidate_factors = [name for name in columns if name != target]
    for factor in factors or ():
        require_choice("factor", factor, candidate_factors)
    default_factors = tuple(
        [name for name in filename_columns if name not in (target, "sequence")] if factors is None else factors
    )
    attribute_dataset = Dataset(
        root.resolve().name,
        root.resolve().name,
        f"{len(frame):,} images of {frame['person'].nunique():,} people, averaged onto {shape[0]} × {shape[1]} pixels.",
        "Your own files.",
        lambda: frame,
        {target: Target("hinge")},
        factors=default_factors,
        train_fraction=0.5,
        optional_factors=tuple(name for name in candidate_factors if name not in default_factors),
        non_feature_columns=tuple(candidate_factors),
        provenance=Provenance.USER_IMAGES,
        image_shape=shape,
        bases={"angle": ANGLE_BASIS} if "angle" in candidate_factors and frame["angle"].dtype.kind == "i" else {},
        component_count=IMAGE_COMPONENT_COUNT,
        group_column="person",
        splits=("groups",),
    )
    pair_factors = tuple(
        name for name in (filename_columns if factors is None else factors) if name not in _REPETITION_COLUMNS
    )
    return attribute_dataset, build_verification_dataset(attribute_dataset, pair_factors, train_fraction=0.5)


def _read_labels(file: Path, images: pd.DataFrame) -> pd.DataFrame:
    """Return the attributes in ``file``, indexed by person. The result has no columns if ``file`` does not exist."""
    people = pd.Index(images["person"].unique())
    if not file.exists():
        return pd.DataFrame(index=people)
    # Deferred: the readers import scipy, which importing the catalogue must not load.
    from polydomain_datasets.own.feature_derivation import DerivedTableColumn
    from polydomain_datasets.own.readers.dispatch import read_table

    try:
        table = read_table(file)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    labels = pd.DataFrame(
        {name.lower(): DerivedTableColumn(name, "text", name).derive_from_table(table) for name in table.columns},
        dtype="str",
    )
    if "person" not in labels or labels["person"].hasnans:
        raise InputError(f"{file} needs a column 'person' that is filled in every row.")
    labels = labels.set_index("person").rename(index=str.lower)
    if labels.index.has_duplicates:
        raise InputError(f"{file} lists {format_list(labels.index[labels.index.duplicated()])} more than once.")
    if len(unlabelled_people := people.difference(labels.dropna().index)):
        raise InputError(f"{file} does not describe {format_list(unlabelled_people)} in full.")
    if len(duplicate_columns := labels.columns.intersection(images.columns)):
        raise InputError(
            f"{file} has the column {format_list(map(repr, duplicate_columns))}, which the file names already give."
        )
    return labels
