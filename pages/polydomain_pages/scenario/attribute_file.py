"""A user's table of domain attributes. It is small, so a scenario holds its values instead of a path."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from polydomain.descriptors.attributes import AttributeTable
from polydomain.errors import InputError, format_list
from polydomain.preprocessing.attribute_tables import match_attribute_table
from polydomain.preprocessing.name_matching import normalise_name
from polydomain.tasks import Task
from polydomain.utils.deserialisation import Key
from polydomain_datasets.own import Reading, sheets
from polydomain_datasets.own.descriptor_tables import read_attributes
from polydomain_pages.scenario.user_data import DataSource, read_with_fallback


@dataclass(frozen=True)
class AttributeFile:
    """The parsed content of a file of attributes, before its keys are matched with a task's levels."""

    name: Annotated[str, Key("name")]
    table: Annotated[AttributeTable, Key("table")]
    notes: Annotated[tuple[str, ...], Key("notes")] = ()
    """The reader's messages."""

    @classmethod
    def from_source(
        cls, source: DataSource, levels: Mapping[Hashable, Sequence[str]], fallback: Reading
    ) -> AttributeFile:
        """Read ``source``, keyed by some of the factors in ``levels``. ``fallback`` resolves what is ambiguous.

        Of a workbook's sheets, the one with the fewest rows that has a key column is used, so that the attributes can
        be in the same workbook as the data.
        """
        candidates, errors = [], []
        sheet_names: list[str | None] = [*sheets(source.path)]
        for sheet in sheet_names or [None]:
            notes: list[str] = []
            try:
                table = read_with_fallback(replace(source, sheet=sheet), fallback, notes)
                attribute_table = read_attributes(table, levels, notes)
            except InputError as error:
                errors.append(error)
            else:
                candidates.append(cls(source.name, attribute_table, tuple(notes)))
        if not candidates:
            raise errors[0]
        return min(candidates, key=lambda candidate: len(candidate.table.keys))

    def match_task(self, task: Task, targets: Sequence[str], notes: list[str]) -> AttributeTable:
        """Return the attributes of ``task``, without the columns that are named like a factor or one of ``targets``."""
        notes += [f"{self.name}: {note}" for note in self.notes]
        reserved_names = {normalise_name(str(name)) for name in (*targets, *task.factors)}
        names = [column.name for column in self.table.columns if normalise_name(column.name) in reserved_names]
        if names:
            notes.append(f"Attributes left out: {format_list(map(repr, names))} (named like the target or a factor).")
        columns = tuple(column for column in self.table.columns if column.name not in names)
        return match_attribute_table(replace(self.table, columns=columns), task.factors, task.domains[1], notes)
