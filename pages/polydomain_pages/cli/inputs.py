"""Locate and validate a command's files. This runs before torch is imported, so that invalid input fails fast."""

import zipfile
from argparse import Namespace
from pathlib import Path

from polydomain.errors import InputError, format_list
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_datasets.own import Reading, sheets
from polydomain_datasets.own.readers.dispatch import read_untyped
from polydomain_pages.scenario.user_data import DataSource

_READING_OPTIONS = ("dates", "decimal", "max_year", "encoding", "separator", "header", "pattern")


def build_source(options: Namespace) -> DataSource:
    """Return the file or directory ``options.source``, with the read options given on the command line."""
    path = Path(options.source).expanduser()
    if not path.exists():
        raise InputError(
            f"There is no file or folder {path}, and no dataset of that name: {format_list(CATALOGUE, 20)}."
        )
    reading_options = {name: getattr(options, name) for name in _READING_OPTIONS if getattr(options, name) is not None}
    if reading_options.get("separator") in ("tab", r"\t"):
        reading_options["separator"] = "\t"
    path = path.resolve()
    reading = Reading(**reading_options)
    modified_ns = max(entry.stat().st_mtime_ns for entry in (path, *path.rglob("*")))
    return DataSource(str(path), path.name, options.sheet, reading, modified_ns)


def build_attribute_source(options: Namespace) -> DataSource:
    """Return the file ``options.attributes``. It is read by its own conventions, so it takes no read options."""
    return DataSource(str(options.attributes), options.attributes.name)


def _list_input_files(options: Namespace) -> list[Path]:
    return [path for name in ("scenario", "model", "attributes") if (path := getattr(options, name, None))]


def read_bytes(path: Path, max_size: int = -1) -> bytes:
    """Return the content of a file, or its first ``max_size`` bytes."""
    try:
        with path.open("rb") as file:
            return file.read(max_size)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def check_files(options: Namespace) -> None:
    """Raise ``InputError`` for a missing or unreadable input, or for an ``--out`` that cannot be used."""
    if getattr(options, "out", None):
        _check_output_path(options)
    scenario_path = getattr(options, "scenario", None)
    model_path = getattr(options, "model", None)
    for path in _list_input_files(options):
        if not path.is_fifo():  # a pipe can be read only once
            read_bytes(path, max_size=0)
    if not getattr(options, "source", None) or options.source in CATALOGUE:
        return
    source = build_source(options)
    if model_path:
        _check_file_to_score(source)
    elif not scenario_path:  # a scenario file specifies the read options
        _ = source.table  # cached for the command


def _check_file_to_score(source: DataSource) -> None:
    """Check what does not depend on the model, which decides how ambiguous cells and images are read."""
    path = Path(source.path)
    holds_images = path.is_dir() or (zipfile.is_zipfile(path) and not sheets(path))
    if not holds_images:
        read_untyped(path, source.sheet, source.name, source.reading, keep_all_rows=True)


def _check_output_path(options: Namespace) -> None:
    """Raise ``InputError`` if ``--out`` is not a file in an existing directory, or would overwrite an input."""
    output_path = options.out
    if not output_path.parent.is_dir() or output_path.is_dir():
        raise InputError(f"Cannot write {output_path}: it must name a file in a folder that exists.")
    source_path = Path(options.source).expanduser() if options.source and options.source not in CATALOGUE else None
    input_paths = filter(None, (source_path, *_list_input_files(options)))
    if output_path.is_file() and any(
        path.exists() and (output_path.samefile(path) or path.resolve() in output_path.resolve().parents)
        for path in input_paths
    ):
        raise InputError(f"{output_path} is an input, and would be lost. Choose another --out.")
