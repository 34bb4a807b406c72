"""The Predict page's panel that scores an uploaded file."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from polydomain.errors import InputError
from polydomain.estimators import Estimator
from polydomain_datasets.own import Reading, sheets, to_csv
from polydomain_datasets.own.read_options import DATE_ORDERS, DECIMAL_SEPARATORS
from polydomain_datasets.own.readers.header_detection import HEADER_SEARCH_ROWS
from polydomain_pages.analyses.file_scoring import score_file
from polydomain_pages.analyses.final_model import FinalModelJob
from polydomain_pages.dashboard.session import state, uploads
from polydomain_pages.dashboard.widgets import bindings, downloads, elements, uploader
from polydomain_pages.text import phrases
from polydomain_pages.text.intervals import explain_missing_interval, format_level, select_level

_STATE_KEY = "scoring upload"


@dataclass
class _Upload:
    """An uploaded file, its reading options and its result. No callback may hold it, as those can outlive the tab."""

    name: str
    content: bytes
    options: dict[str, Any] = field(default_factory=dict)
    """The sheet, and fields of ``Reading``."""
    sheet_names: list[str] = field(default_factory=list)
    scored_with: tuple[FinalModelJob, dict[str, Any]] | None = None
    """The model and the options that gave ``table`` and ``messages``."""
    table: pd.DataFrame | None = None
    """``None`` if the file could not be scored; ``messages`` then holds the reason."""
    messages: list[str] = field(default_factory=list)

    def update_result(self, final_model_job: FinalModelJob, estimator: Estimator) -> None:
        """Score the file again if the model or an option has changed."""
        if self.scored_with == (final_model_job, self.options):
            return
        self.table, self.scored_with = None, None
        reading = Reading(**{name: value for name, value in self.options.items() if name != "sheet"})
        try:
            with uploads.store_temporary_upload(self.name, self.content) as source:
                self.sheet_names = sheets(source.path)
                source = replace(source, sheet=self.options.get("sheet"), reading=reading)
                self.table, self.messages = score_file(estimator, source, select_level(estimator.model_))
        except InputError as error:
            self.messages = [f"{self.name} was not scored. {error}"]
        self.scored_with = final_model_job, dict(self.options)


def _store_upload(name: str, content: bytes) -> None:
    state.get_session().widget_state[_STATE_KEY] = _Upload(name, content)


def _encode_predictions() -> bytes:
    upload: _Upload | None = state.get_session().widget_state.get(_STATE_KEY)
    if upload is None or upload.table is None:
        raise InputError("No file has been scored.")
    return to_csv(upload.table)


def _render_options(upload: _Upload) -> None:
    def render_option(name: str, label: str, choices: Iterable[object]) -> None:
        binding = bindings.Binding(
            f"scoring {name}", upload.options.get(name), partial(upload.options.__setitem__, name)
        )
        binding.optional_selectbox(label, choices, "Automatic", width=180)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        if len(upload.sheet_names) > 1:
            render_option("sheet", "Sheet", upload.sheet_names)
        render_option("dates", "Dates", DATE_ORDERS)
        render_option("decimal", "Decimal mark", DECIMAL_SEPARATORS)
        render_option("header", "Row of the header", range(1, HEADER_SEARCH_ROWS + 1))
        st.button("Remove this file", on_click=lambda: state.get_session().widget_state.pop(_STATE_KEY, None))


def render_file_scoring(final_model_job: FinalModelJob, estimator: Estimator) -> None:
    """Render the uploader, and for an uploaded file its options and either its predictions or its error."""
    elements.render_heading(
        "Score a file", "It needs the columns that the model uses, by the same names. The target may be absent."
    )
    uploader.render_uploader("New rows", "new rows", _store_upload)
    upload: _Upload | None = state.get_session().widget_state.get(_STATE_KEY)
    if upload is None:
        return
    with st.spinner("Scoring…"):
        upload.update_result(final_model_job, estimator)
    _render_options(upload)
    if upload.table is None:
        elements.render_notes(upload.messages)
        return
    interval_text = (
        explain_missing_interval(estimator.model_) or f"“lower” and “upper” bound {format_level()} intervals."
    )
    elements.render_sentence(
        f"{phrases.format_count(len(upload.table), 'prediction')} for {upload.name}. They are in the last columns. "
        f"{interval_text}"
    )
    elements.render_notes(upload.messages)
    downloads.render_download_button("Download the predictions", "predictions.csv", _encode_predictions)
    preview = upload.table.head(200).iloc[:, -40:]
    st.dataframe(
        preview,
        hide_index=True,
        placeholder="",
        height=min(280, 38 + 35 * len(preview)),
        alt="The first rows and predictions",
    )
