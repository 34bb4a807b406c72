"""The Your data page: upload a table, set its read options, and assign its columns' roles."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from polydomain.errors import InputError, format_list
from polydomain_datasets.own import SAMPLE_NAME, sample_csv, sheets
from polydomain_datasets.own.column_names import make_unique_name
from polydomain_datasets.own.read_options import DATE_ORDERS, DECIMAL_SEPARATORS
from polydomain_pages.dashboard.panels.own_data import descriptor_files, factor_ranking
from polydomain_pages.dashboard.panels.own_data.role_editor import RoleEditor, build_preview, get_unused_columns
from polydomain_pages.dashboard.session import pending_upload, state
from polydomain_pages.dashboard.session.workspaces import RETENTION_HOURS
from polydomain_pages.dashboard.widgets import bindings, downloads, elements, uploader
from polydomain_pages.figures import matrices
from polydomain_pages.page_table import PAGES
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.user_data import DataSource
from polydomain_pages.text import phrases

PRIVACY_NOTICE = (
    "Your file is seen by no other visitor and never enters a link. The server keeps it and your work for this browser "
    f"until you remove it, until {RETENTION_HOURS:g} hours after you close its last tab, or until the server stops."
)
AUTOMATIC = "Automatic"
SEPARATORS = {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar", " ": "Space"}
ENCODINGS = ("utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "mac-roman", "shift-jis", "gb18030")


def render_uploaders() -> None:
    left, right = st.columns([3, 2], gap="medium")
    with left:
        uploader.render_uploader(
            "A table, or a zip of images with the factors in their names", "table", pending_upload.receive_table
        )
    with right:
        uploader.render_uploader(
            "Or a scenario saved earlier", "scenario", pending_upload.receive_scenario, file_suffixes=("json",)
        )


def render_read_options(source: DataSource, expanded: bool) -> None:
    def bind_read_option(name: str) -> bindings.Binding:
        return bindings.Binding(
            f"reading {name}",
            getattr(source.reading, name),
            lambda choice: pending_upload.reread_upload(source, **{name: None if choice == "" else choice}),
        )

    with st.expander("How the file is read", expanded=expanded), st.container(horizontal=True):
        bind_read_option("header").optional_selectbox(
            "Row of the header", range(1001), AUTOMATIC, format_func=lambda row: str(row or "No header")
        )
        bind_read_option("separator").optional_selectbox(
            "Separator", SEPARATORS, AUTOMATIC, format_func=lambda separator: SEPARATORS.get(separator, separator)
        )
        bind_read_option("decimal").optional_selectbox("Decimal mark", DECIMAL_SEPARATORS, AUTOMATIC)
        bind_read_option("dates").optional_selectbox("Dates", DATE_ORDERS, AUTOMATIC)
        bind_read_option("encoding").optional_selectbox("Encoding", ENCODINGS, AUTOMATIC)
        if source.name.lower().endswith(".zip"):
            help_text = (
                "A regular expression whose named groups become columns, such as `(?P<site>[a-z]+)_(?P<label>[a-z]+)`."
            )
            bind_read_option("pattern").text_input("Names of images", help=help_text, placeholder=AUTOMATIC)


def render_sheet_selector(source: DataSource, current_sheet: str | None) -> None:
    try:
        sheets_by_path = state.get_session().widget_state.setdefault("sheets", {})
        if source.path not in sheets_by_path:
            sheets_by_path[source.path] = sheets(source.path)
    except InputError:
        return
    if len(sheets_by_path[source.path]) > 1:
        binding = bindings.Binding(
            "sheet",
            source.sheet or current_sheet,
            lambda sheet: pending_upload.apply_upload(replace(source, sheet=sheet)),
        )
        binding.selectbox("Sheet", sheets_by_path[source.path], width=320)


def render_domain_row_counts(data_config: DataConfig) -> None:
    elements.render_heading(
        "Rows in each domain", "Sharing matters most where these are few. A blank cell has no rows."
    )
    task = data_config.task
    codes, domains = task.domains
    row_counts = dict(zip(domains, np.bincount(codes).tolist(), strict=True))
    if task.grid_rows and len(task.grid) <= 400:
        grid = task.build_grid_table(row_counts)
        axes = (data_config.factors[-1], " · ".join(data_config.factors[:-1]))
        elements.render_chart(
            matrices.plot_heat_map(grid, "rows", False, ",d", axes), "The number of rows in each domain"
        )
    else:
        table = pd.DataFrame(domains, columns=list(data_config.factors))
        table[make_unique_name("rows", data_config.factors)] = list(row_counts.values())
        st.dataframe(table, hide_index=True, height=min(290, 38 + 35 * len(table)), alt="The rows in each domain")


def render_remove_button() -> None:
    st.button("Remove my files", on_click=state.get_session().remove_uploads, help=PRIVACY_NOTICE)


def open_comparison() -> None:
    session = state.get_session()
    session.update_scenario(lambda scenario: session.get_upload_scenario() or scenario)
    st.switch_page(PAGES["compare"].script)


def render_ready_headline(data_config: DataConfig, source: DataSource) -> None:
    task = data_config.task
    elements.render_headline(
        f"{len(task.y):,} rows of {source.name} will predict {data_config.target} in {len(task.domains[1]):,} domains.",
        f"There is one for each {phrases.format_domain_kind(data_config)}. "
        "Check the roles below; every page now uses them.",
    )
    with st.container(horizontal=True):
        st.button("Does sharing help? Compare", type="primary", on_click=open_comparison)
        render_remove_button()


def render_target_question(source: DataSource) -> None:
    elements.render_headline(
        f"Which column of {source.name} is to be predicted?", "Its factors are then found from the training rows."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        bindings.Binding("first target", None, partial(pending_upload.choose_target, source)).selectbox(
            "Predict", [name for name in source.table.columns if source.table.get_kind(name) != "date"], width=320
        )
        render_remove_button()


def render_upload_status(upload_status: pending_upload.UploadStatus) -> None:
    source = upload_status.source
    roles = upload_status.roles
    data_config = upload_status.data_config
    with st.container():
        if data_config and data_config.user_data:
            render_ready_headline(data_config, source)
            elements.render_notes(replace(data_config.user_data, roles=data_config.effective_roles).warnings)
        elif upload_status.needs_target:
            render_target_question(source)
        else:
            elements.render_headline(
                f"{source.name} cannot be used yet.", "The other pages keep the data that they had."
            )
            elements.render_notes([upload_status.error_message])
            with st.container(horizontal=True):
                if upload_status.ambiguity:
                    option, interpretations = upload_status.ambiguity
                    for choice, description in interpretations.items():
                        label = f"It is {elements.escape_markdown(description)}"
                        st.button(label, on_click=pending_upload.reread_upload, args=(source,), kwargs={option: choice})
                render_remove_button()
        render_sheet_selector(source, source.table.sheet if roles or upload_status.needs_target else None)
    if roles:
        editor = RoleEditor(source, roles, data_config)
        left, right = st.columns([11, 9], gap="medium")
        with left:
            editor.render_main_roles()
            with st.expander("Codes and ranges"):
                editor.render_numeric_options()
            if state.get_scenario().data_config == data_config:
                with st.expander("Attributes of the domains, or your own Z"):
                    descriptor_files.render_descriptor_import_export()
        if data_config and data_config.user_data:
            with right:
                render_domain_row_counts(data_config)
                elements.render_caption(" ".join([*data_config.user_data.preparation_notes, *source.table.notes]))
                elements.render_caption(
                    f"Ignored: {format_list(get_unused_columns(roles, editor.split), 12) or 'nothing'}."
                )
        factor_ranking.render_factor_ranking(source, roles)
        first_rows = build_preview(source.table, roles, editor.split)
        st.dataframe(first_rows, height=250, hide_index=True, alt="The first rows, as they were read")
    render_read_options(source, expanded=not roles and not upload_status.ambiguity and not upload_status.needs_target)


def render_sample_buttons() -> None:
    with st.container(horizontal=True):
        st.button(
            "Try the sample", type="primary", on_click=lambda: pending_upload.receive_table(SAMPLE_NAME, sample_csv())
        )
        downloads.render_download_button("Download the sample", SAMPLE_NAME, sample_csv)
    elements.render_caption(f"CSV, TSV, Excel or Parquet, up to 200 MB and 2 million rows. {PRIVACY_NOTICE}")
    elements.render_caption(f"The sample is real bike rentals. {DataConfig.from_catalogue('bike').dataset.attribution}")


pending_upload.restore_unusable_upload()
current_status = pending_upload.get_upload_status()
pending_scenario = pending_upload.get_pending_scenario()
missing_table = pending_scenario.table if pending_scenario else None
with st.container():  # one element in every state, so that the uploaders are not remounted
    if missing_table:
        elements.render_headline(
            f"This scenario was made from {missing_table.name}.", "Upload that table, and it opens."
        )
        with st.container(horizontal=True):
            st.button("Cancel", on_click=pending_upload.clear_pending_scenario)
            render_remove_button()
    elif current_status:
        render_upload_status(current_status)
    else:
        elements.render_headline(
            "Bring a table, and find out whether its groups should share one model.",
            "It needs a row per case, a column to predict, and one that names the store, clinic, sensor or season.",
        )
render_uploaders()
if not missing_table and not current_status:
    render_sample_buttons()
