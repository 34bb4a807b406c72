"""The widgets that assign a role to each column of an uploaded table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from polydomain.errors import InputError
from polydomain_datasets.own import Roles, Table, find_date_parts, is_numeric
from polydomain_datasets.own.roles.updates import change_factors, change_targets
from polydomain_pages.dashboard.session import pending_upload, state
from polydomain_pages.dashboard.widgets import bindings, elements
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.user_data import DataSource
from polydomain_pages.text import protocols

_MAX_LISTED_FEATURES = 60
"""With more features than this, only the ignored columns are listed."""
_NUMERIC_FACTOR_MODES = {"levels": "Each value is a level", "binned": "Cut into ranges", "smooth": "Varies smoothly"}


def _exclude_names(names: Sequence[str], *excluded: str | None) -> tuple[str, ...]:
    return tuple(name for name in names if name not in excluded)


def get_split_columns(roles: Roles, split: str) -> dict[str, str | None]:
    """Return the group and the time column, with ``None`` for the one that ``split`` does not use."""
    return {
        "group": roles.group if split == "groups" else None,
        "time": roles.time if split in ("time", "days") else None,
    }


def get_unused_columns(roles: Roles, split: str) -> tuple[str, ...]:
    """Return the ignored columns, and a group or time column that is neither a factor nor used by ``split``."""
    inactive = [name for name in (roles.group, roles.time) if name]
    return _exclude_names((*roles.ignored, *inactive), *roles.factors, *get_split_columns(roles, split).values())


class RoleEditor:
    """Renders ``roles`` and applies each change immediately. A column that is given a role loses its previous one."""

    def __init__(self, source: DataSource, roles: Roles, data_config: DataConfig | None) -> None:
        self.source = source
        self.table = source.table
        self.roles = roles
        self.data_config = data_config
        self.split = data_config.split if data_config else roles.split
        self.split_columns = get_split_columns(roles, self.split)
        self.date_part_names = list(find_date_parts(self.table))
        self.non_target_columns = _exclude_names(self.table.columns, *roles.targets)

    def _bind_role(self, name: str, value: object, update_roles: Callable[[Any], Roles]) -> bindings.Binding:
        def apply_choice(choice: Any) -> None:
            try:
                roles = update_roles(choice)
                pending_upload.apply_upload(
                    self.source, pending_upload.get_role_history().restore_exclusions(self.roles, roles, self.table)
                )
            except InputError as error:
                state.get_session().notices.append(str(error))

        return bindings.Binding(f"role {name}", value, apply_choice)

    def _with_features(self, features: list[str]) -> Roles:
        roles = self.roles
        group, time = (None if name in features else name for name in (roles.group, roles.time))
        # A date part that is a factor is not listed, and becomes a feature again when it stops being one.
        candidates = [*features, *(name for name in roles.date_features if name in roles.factors)]
        return replace(
            roles,
            group=group,
            time=time,
            ignored=_exclude_names(self.non_target_columns, *features, *roles.factors, group, time),
            date_features=tuple(name for name in candidates if name in self.date_part_names),
        )

    def _with_split_column(self, role: str, split: str, name: str | None) -> Roles:
        """Set ``role`` ("group" or "time") to the column ``name``, and split by it. Its previous column is ignored."""
        roles = self.roles
        previous_column = getattr(self.roles, role)
        has_single_role = [*roles.factors, roles.group, roles.time].count(previous_column) == 1
        released_columns = [previous_column] if previous_column and previous_column != name and has_single_role else []
        if not name:
            split = "rows" if get_split_columns(roles, roles.split)[role] else roles.split
        changes: dict[str, Any] = {
            role: name,
            "split": split,
            "ignored": _exclude_names((*roles.ignored, *released_columns), name),
        }
        return replace(roles, **changes)

    def _with_numeric_factor(self, name: str, mode: str) -> Roles:
        binned = _exclude_names(self.roles.binned, name)
        smooth = _exclude_names(self.roles.smooth, name)
        return replace(
            self.roles,
            binned=(*binned, name) if mode == "binned" else binned,
            smooth=(*smooth, name) if mode == "smooth" else smooth,
        )

    def render_main_roles(self) -> None:
        """Render the selectors of the targets, the factors, the split and the features."""
        roles, table = self.roles, self.table
        with st.container(horizontal=True, vertical_alignment="bottom"):
            self._bind_role("targets", list(roles.targets), partial(change_targets, roles, table)).multiselect(
                "Predict", table.columns, help="The target. Several become tasks that can share what they learn."
            )
            self._bind_role(
                "classify", roles.classify, lambda classify: replace(roles, classify=classify)
            ).segmented_control(
                "As",
                [False, True],
                format_func=lambda classify: "Classes" if classify else "Numbers",
                required=True,
                disabled=any(table.get_kind(name) == "text" for name in roles.targets),
            )
        self._bind_role("factors", list(roles.factors), partial(change_factors, roles, table)).multiselect(
            "Factors: what divides the rows into domains",
            list(dict.fromkeys((*self.non_target_columns, *self.date_part_names, *roles.factors))),
            help="Such as the store, the season or the sensor. Each combination of their levels is a domain. "
            "The parts of a date, such as its month, are in the list too.",
        )
        self._render_split()
        features = roles.list_features(table)
        available_columns = _exclude_names(
            (*self.non_target_columns, *self.date_part_names, *features), *roles.factors, *self.split_columns.values()
        )
        if len(available_columns := tuple(dict.fromkeys(available_columns))) <= _MAX_LISTED_FEATURES:
            self._bind_role("features", list(features), self._with_features).multiselect(
                "Features: what the prediction may use",
                available_columns,
                help="Any column that is not listed here, and has no other role, is ignored.",
                wrap=True,
            )
        else:
            ignored = list(_exclude_names(available_columns, *features))
            binding = self._bind_role(
                "ignored", ignored, lambda names: self._with_features(list(_exclude_names(available_columns, *names)))
            )
            binding.multiselect("Ignored: every other column is a feature", available_columns)

    def _render_split(self) -> None:
        """Render the split, and its group or time column. A column that the split does not use is not shown."""
        roles, table = self.roles, self.table
        with st.container(horizontal=True):
            if self.data_config:
                self._bind_role("split", self.split, lambda split: replace(roles, split=split)).selectbox(
                    "Split",
                    self.data_config.dataset.splits,
                    format_func=partial(protocols.format_split_label, self.data_config),
                    help="How test rows are chosen. Choosing a group or a time column splits by it.",
                )
            for role, split, title, help_text in (
                (
                    "group",
                    "groups",
                    "Group",
                    "Rows with the same value, such as a patient, stay on one side of a split.",
                ),
                ("time", "time", "Time", "Choosing a column tests models on rows later than any they saw."),
            ):
                self._bind_role(
                    role, self.split_columns[role], partial(self._with_split_column, role, split)
                ).optional_selectbox(
                    title,
                    [name for name in self.non_target_columns if role == "group" or table.get_kind(name) != "text"],
                    none_label="None",
                    help=help_text,
                )

    def render_numeric_options(self) -> None:
        """Render the selectors of categorical numeric columns, and of each numeric factor's encoding."""
        roles, table = self.roles, self.table
        numeric_columns = [
            name for name in roles.list_features(table) if name in table.columns and table.get_kind(name) == "number"
        ]
        self._bind_role(
            "categories",
            [name for name in roles.categories if name in numeric_columns],
            lambda names: replace(roles, categories=(*_exclude_names(roles.categories, *numeric_columns), *names)),
        ).multiselect(
            "Numbers that are really codes",
            numeric_columns,
            help="Such as an hour or a product type. Each value then gets a weight of its own.",
        )
        with st.container(horizontal=True):
            for name in (name for name in roles.factors if is_numeric(table, name)):
                mode = "binned" if name in roles.binned else "smooth" if name in roles.smooth else "levels"
                self._bind_role(f"way {name}", mode, partial(self._with_numeric_factor, name)).selectbox(
                    f"The factor {elements.escape_markdown(name)}",
                    list(_NUMERIC_FACTOR_MODES),
                    format_func=_NUMERIC_FACTOR_MODES.__getitem__,
                )
            if set(roles.binned) & set(roles.factors):
                self._bind_role("bins", roles.bins, lambda bin_count: replace(roles, bins=bin_count)).number_input(
                    "Ranges", 2, 50
                )


def build_preview(table: Table, roles: Roles, split: str, row_count: int = 50) -> pd.DataFrame:
    """Return the first ``row_count`` rows, with each column's role appended to its name."""
    role_by_column = {name: role for role, name in get_split_columns(roles, split).items() if name}
    unused_columns = get_unused_columns(roles, split)
    for role, columns in (("ignored", unused_columns), ("factor", roles.factors), ("target", roles.targets)):
        role_by_column |= dict.fromkeys(columns, role)
    first_rows = table.frame.iloc[:row_count][list(table.columns[:200])]
    # A categorical column would send all its levels to the browser.
    first_rows = first_rows.astype(dict.fromkeys(first_rows.select_dtypes("category"), "str"))
    return first_rows.rename(columns=lambda name: f"{name} ({role_by_column.get(name, 'feature')})")
