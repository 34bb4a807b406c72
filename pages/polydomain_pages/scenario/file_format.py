"""The JSON format of scenario files. For a user's table, a file holds the roles and a digest, but no rows."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

from polydomain.errors import InputError
from polydomain.utils.deserialisation import Key, from_json, serialise_value
from polydomain_datasets.own import Reading, Roles
from polydomain_pages.scenario import query_string
from polydomain_pages.scenario.attribute_file import AttributeFile
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.scenario.user_data import DataSource, UserData

FORMAT = "polydomain scenario"
VERSION = 1
_MAX_FILE_BYTES = 50 * 2**20


@dataclass(frozen=True)
class SavedTable:
    """The metadata that identifies a user's table and specifies how to read it."""

    name: Annotated[str, Key("name")]
    digest: Annotated[str, Key("digest")]
    sheet: Annotated[str | None, Key("sheet")]
    reading: Annotated[Reading, Key("reading")]
    roles: Annotated[Roles, Key("roles")]
    attribute_file: Annotated[AttributeFile | None, Key("attributes")] = None
    """The attributes of the domains, in full."""


@dataclass(frozen=True)
class SavedScenario:
    """The validated content of a scenario file."""

    query: Annotated[dict[str, str], Key("fields")]
    """The output of ``query_string.encode_scenario``."""
    table: Annotated[SavedTable | None, Key("table")] = None

    def restore_scenario(self, source: DataSource | None = None) -> tuple[Scenario, list[str]]:
        """Return the scenario, and a message for each field that could not be restored.

        If it was saved with a user's table, raise ``InputError`` unless ``source`` has the saved digest.
        """
        if self.table is None:
            return query_string.decode_scenario(self.query, origin="scenario")
        if source is None:
            raise InputError(f"The scenario was made from {self.table.name}, and needs that table again.")
        user_data = UserData(self._find_matching_source(self.table, source), self.table.roles)
        data_config = replace(DataConfig.from_user_data(user_data), attribute_file=self.table.attribute_file)
        return query_string.decode_scenario(self.query, data_config, origin="scenario")

    @staticmethod
    def _find_matching_source(table: SavedTable, source: DataSource) -> DataSource:
        for candidate in dict.fromkeys(_generate_candidates(table, source)):
            try:
                if candidate.table.digest == table.digest:
                    return candidate
            except InputError:
                continue
        raise InputError(
            f"{source.name} is not the table that the scenario was made from ({table.name}): a value, a name or the "
            "order of the rows differs."
        )


def _generate_candidates(table: SavedTable, source: DataSource) -> Iterator[DataSource]:
    """Yield variants of ``source`` whose sheet and read options may give ``table.digest``, the likeliest first."""
    # The table may have been saved again in another format, to which the saved sheet and options do not apply.
    candidates = (replace(source, sheet=table.sheet, reading=table.reading), source)
    yield from candidates
    # A file of this format's version may also come from a reader that had these defaults, let a table's cells
    # override the dates and decimal options, and took any point in a date as evidence of day-first.
    for candidate in candidates:
        reading = replace(candidate.reading, max_year=2068, totals=True, index=False)
        for variant in (reading, replace(reading, dates=None, decimal=None), replace(reading, dates="day-first")):
            yield replace(candidate, reading=variant)


def serialise_scenario(scenario: Scenario) -> bytes:
    """Return the content of the scenario file, as UTF-8 JSON."""
    document: dict[str, object] = {
        "format": FORMAT,
        "version": VERSION,
        "fields": query_string.encode_scenario(scenario),
    }
    if user_data := scenario.data_config.user_data:
        source = user_data.source
        attribute_file = scenario.data_config.attribute_file
        document["table"] = {
            "name": source.name,
            "digest": source.table.digest,
            "sheet": source.table.sheet,
            "reading": source.reading.to_json(),
            "roles": user_data.roles.to_json(),
            **({"attributes": serialise_value(attribute_file)} if attribute_file else {}),
        }
    return json.dumps(document, indent=1, ensure_ascii=False).encode()


def deserialise_scenario(content: bytes) -> SavedScenario:
    """Parse and validate the content of a scenario file. Raise ``InputError`` if it is invalid."""
    if len(content) > _MAX_FILE_BYTES:
        raise InputError(
            f"It has {len(content) / 2**20:,.1f} MiB; the limit for a scenario file is {_MAX_FILE_BYTES // 2**20} MiB."
        )
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError("This is not a whole scenario file: it cannot be read as JSON.") from error
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise InputError("This is not a polydomain scenario file.")
    if document.pop("version", None) != VERSION:
        raise InputError("This scenario comes from a newer polydomain. Upgrade to open it.")
    return from_json(SavedScenario, document, "the scenario")
