"""The panel that imports Z from an uploaded table and exports it as CSV."""

from functools import partial

from polydomain.errors import InputError
from polydomain_datasets.own import z_from_metadata, z_from_table, z_to_csv
from polydomain_pages.dashboard.panels.own_data import domain_attributes
from polydomain_pages.dashboard.session import state, uploads
from polydomain_pages.dashboard.widgets import downloads, uploader
from polydomain_pages.scenario.scenario import MAX_Z_ROWS


def _load_descriptor(name: str, content: bytes, is_metadata: bool) -> None:
    scenario = state.get_scenario()
    with uploads.store_temporary_upload(name, content) as source:
        read_descriptor = z_from_metadata if is_metadata else z_from_table
        Z = read_descriptor(source.table, scenario.data_config.task)
    if len(Z.rows) > MAX_Z_ROWS:
        raise InputError(f"It makes {len(Z.rows):,} rows of Z; the limit is {MAX_Z_ROWS:,}.")
    state.get_session().update_scenario(
        lambda previous: previous.with_recipe(descriptor=previous.data_config.align_to_grid(Z))
    )


def render_descriptor_import_export() -> None:
    """Render uploaders for a table of attributes and for a Z matrix, and a button that downloads Z.

    A link holds all of a scenario on catalogue data, so there the attributes become an explicit Z.
    """
    data_config = state.get_scenario().data_config
    has_attributes = data_config.user_data is not None
    if has_attributes:
        domain_attributes.render_attributes(data_config)
    uploader.render_uploader(
        "Describe the domains by a table",
        "metadata",
        domain_attributes.apply_upload if has_attributes else partial(_load_descriptor, is_metadata=True),
        help_text="One row per store, say, with a column named as the factor is. Every other column, such as the floor "
        "area, becomes rows of Z, so that similar stores get similar models, even those without rows.",
    )
    uploader.render_uploader(
        "Load a Z",
        "z file",
        partial(_load_descriptor, is_metadata=False),
        help_text="A row per row of Z and a column per domain, as Save Z writes it.",
    )
    downloads.render_download_button("Save Z", "z.csv", lambda: z_to_csv(state.get_scenario().z))
