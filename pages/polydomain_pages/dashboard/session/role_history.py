"""The roles assigned to tables in one session, used as defaults for another sheet, file or set of read options."""

from dataclasses import dataclass, field

from polydomain_datasets.own import Roles, Table
from polydomain_datasets.own.roles.updates import ignore_columns, transfer_roles

_Schema = frozenset[tuple[str, str]]
_MAX_SCHEMAS = 16


def _get_schema(table: Table) -> _Schema:
    return frozenset((name, table.get_kind(name)) for name in table.columns)


@dataclass
class RoleHistory:
    """Roles by table schema. It stores column names and types, and no rows."""

    roles_by_schema: dict[_Schema, Roles] = field(default_factory=dict)
    excluded_columns: set[str] = field(default_factory=set)
    """Columns that were ignored before they took a role or left the table."""

    def switch_table(self, roles: Roles, old_table: Table, table: Table) -> Roles:
        """Return roles for ``table``: those saved for its schema, or else ``roles`` transferred from ``old_table``.

        Saved roles are replaced if ``roles`` has been edited since the last switch and ``table`` has its targets.
        """
        self._record_exclusions(roles, old_table)
        old_schema = _get_schema(old_table)
        schema = _get_schema(table)
        is_edited = self.roles_by_schema.pop(old_schema, roles) != roles
        self.roles_by_schema[old_schema] = roles
        if schema not in self.roles_by_schema or (is_edited and set(roles.targets) <= set(table.columns)):
            reappearing_columns = self.excluded_columns - set(old_table.columns)
            self.roles_by_schema[schema] = ignore_columns(
                transfer_roles(roles, old_table, table), table, reappearing_columns
            )
        result = self.roles_by_schema[schema]
        self.roles_by_schema = dict(list(self.roles_by_schema.items())[-_MAX_SCHEMAS:])
        return result

    def restore_exclusions(self, old_roles: Roles, roles: Roles, table: Table) -> Roles:
        """Ignore a column that leaves a role, if it was ignored before it took that role."""
        self._record_exclusions(old_roles, table)
        released_columns = {*old_roles.targets, *old_roles.factors}
        return ignore_columns(roles, table, released_columns & self.excluded_columns)

    def _record_exclusions(self, roles: Roles, table: Table) -> None:
        self.excluded_columns |= set(roles.ignored)
        self.excluded_columns -= set(roles.list_features(table))
