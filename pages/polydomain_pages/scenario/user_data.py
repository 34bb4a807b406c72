"""Hashable references to a user's file and its roles. Each process caches the file until it is deleted."""

import hashlib
import os
from dataclasses import dataclass, field, replace
from typing import Any

from polydomain_datasets.own import Ambiguous, Prepared, Reading, Roles, Table, flags, prepare, read_table
from polydomain_pages.cache import cache_until_deleted


@dataclass(frozen=True)
class DataSource:
    """A file or directory, and the options for reading it."""

    path: str
    name: str
    sheet: str | None = None
    reading: Reading = field(default_factory=Reading)
    modified_ns: int = 0
    """The modification time of a file that can be rewritten. As part of the cache key, it invalidates stale tables."""

    @property
    def is_deleted(self) -> bool:
        """Whether the file has been deleted."""
        return not os.path.exists(self.path)

    @property
    def upload_id(self) -> str:
        """The ID of an upload in a URL. An upload's path is random, so its hash reveals nothing about the file."""
        return hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]

    @property
    def table(self) -> Table:
        """The parsed table. It is cached."""
        return _read_source(self)


@dataclass(frozen=True)
class UserData:
    """A source with a role for each column."""

    source: DataSource
    roles: Roles

    @property
    def is_deleted(self) -> bool:
        """Whether the file has been deleted."""
        return self.source.is_deleted

    @property
    def prepared(self) -> Prepared:
        """The usable rows as a dataset."""
        return _prepare_data(self)

    @property
    def preparation_notes(self) -> list[str]:
        """Messages about the dropped rows and the imputed values."""
        dropped = [f"{count:,} ({reason})" for reason, count in self.prepared.dropped.items()]
        return [f"Rows left out: {', '.join(dropped)}." if dropped else "No row was left out.", *self.prepared.notes]

    @property
    def warnings(self) -> list[str]:
        """A message for each column warning, which says whether the model uses the columns."""
        messages = []
        for flag in flags(self.source.table, self.roles):
            is_single_column = len(flag.columns) == 1
            if flag.is_used:
                usage = f"is still given {'it' if is_single_column else 'some of them'}"
            else:
                usage = f"is not given {'it' if is_single_column else 'them'}"
            messages.append(f"{flag.sentence} The model {usage}.")
        return messages


def read_with_fallback(source: DataSource, fallback: Reading, notes: list[str], **read_arguments: Any) -> Table:
    """Read ``source``. The training file's options ``fallback`` resolve what it leaves ambiguous, with a note."""
    options = source.reading
    while True:
        try:
            return read_table(source.path, source.sheet, source.name, options, **read_arguments)
        except Ambiguous as error:
            choice = getattr(fallback, error.option)
            if choice not in error.choices or getattr(options, error.option):
                raise
            options = replace(options, **{error.option: choice})
            notes.append(f"The file is ambiguous, so the training file's convention was used: {error.option} {choice}.")


@cache_until_deleted(maxsize=16)
def _read_source(source: DataSource) -> Table:
    return read_table(source.path, source.sheet, source.name, source.reading)


@cache_until_deleted(maxsize=8)
def _prepare_data(user_data: UserData) -> Prepared:
    return prepare(user_data.source.table, user_data.roles)
