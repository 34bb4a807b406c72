"""The panel that applies, shows and removes the table of domain attributes of a user's data."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from polydomain.descriptors.attributes import AttributeTable
from polydomain_pages.dashboard.session import state, uploads
from polydomain_pages.dashboard.widgets import elements
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.text import protocols


def apply_upload(name: str, content: bytes) -> None:
    """Make an uploaded file the attributes of the scenario's domains."""
    with uploads.store_temporary_upload(name, content) as source:
        data_config = state.get_scenario().data_config.with_attribute_source(source)
    state.get_session().update_scenario(lambda previous: previous.with_data_config(data_config))


def _remove_attributes() -> None:
    state.get_session().update_scenario(
        lambda previous: previous.with_data_config(replace(previous.data_config, attribute_file=None))
    )


def _has_attribute_rows(scenario: Scenario) -> bool:
    encoder = scenario.data_config.task.attribute_encoder
    return encoder is not None and not set(encoder.rows).isdisjoint(scenario.z.rows)


def _render_table(table: AttributeTable) -> None:
    frame = pd.DataFrame(table.keys, columns=list(table.factors))
    frame = frame.join(pd.DataFrame({column.name: column.to_array() for column in table.columns}))
    height = min(215, 38 + 35 * len(frame))
    st.dataframe(frame, hide_index=True, placeholder="", height=height, alt="The attributes, as they were read")


def render_attributes(data_config: DataConfig) -> None:
    """Render the uploaded attributes, if there are any, with their notes and a button that removes them."""
    with st.container():  # one element with or without attributes, so that later elements are not remounted
        if table := data_config.task.attributes:
            elements.render_sentence(protocols.format_attributes(data_config))
            if not _has_attribute_rows(state.get_scenario()):
                elements.render_caption("“Your model” uses them once you choose a distributed Z on Explore.")
            _render_table(table)
        elements.render_notes(data_config.attribute_notes)
        if data_config.attribute_file:
            st.button("Remove the attributes", on_click=_remove_attributes)
