"""Temporary storage for uploads that are read once. ``workspaces`` stores those that persist."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from polydomain_pages.dashboard.session import workspaces
from polydomain_pages.scenario.user_data import DataSource


@contextmanager
def store_temporary_upload(name: str, content: bytes) -> Iterator[DataSource]:
    """Write ``content`` to a file, and delete it when the context exits."""
    source = workspaces.write_upload(name, content)
    try:
        yield source
    finally:
        Path(source.path).unlink()
