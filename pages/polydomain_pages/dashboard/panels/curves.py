"""The panel that draws each domain's curve along a feature of the user's choice."""

import zlib
from collections.abc import Collection, Hashable, Sequence

import streamlit as st

from polydomain.domains import Domain, label
from polydomain.models.tensor import TensorModel
from polydomain_pages.analyses.curves import compute_domain_curves
from polydomain_pages.dashboard.widgets import elements
from polydomain_pages.figures.curves import MAX_HIGHLIGHTED, format_curves_caption, plot_domain_curves
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.text.intervals import explain_missing_interval


def render_domain_curves(
    data_config: DataConfig, model: TensorModel, features: Sequence[Hashable], initial_domains: Collection[Domain] = ()
) -> None:
    """Render the curves along one of ``features``, if there are any. ``initial_domains`` are highlighted at first."""
    if not features:
        return
    elements.render_heading(
        "Curves",
        "The prediction of each domain's model as one feature moves and the others stay at their means. A band says "
        "how sure the model is of that average; single rows scatter more.",
    )
    with st.container(horizontal=True):
        feature = st.selectbox("Along", features, key="curve feature", width=220)
        curves_by_output = compute_domain_curves(data_config, model, feature)
        output_name = next(iter(curves_by_output))
        if len(curves_by_output) > 1:
            output_name = st.selectbox("Of", list(curves_by_output), key="curve output", width=220)
        curves = curves_by_output[output_name]
        highlighted = [index for index, domain in enumerate(curves.domains) if domain in initial_domains]
        highlighted = highlighted[:MAX_HIGHLIGHTED] or curves.select_typical_domains(MAX_HIGHLIGHTED)
        if len(curves.domains) > MAX_HIGHLIGHTED:
            labels = list(map(label, curves.domains))
            selected = st.multiselect(
                "In colour",
                range(len(labels)),
                format_func=labels.__getitem__,
                max_selections=MAX_HIGHLIGHTED,
                placeholder="Choose domains",
                key=f"curve domains {zlib.crc32(repr(labels).encode())}",
            )
            highlighted = selected or highlighted
    caption = format_curves_caption(curves)
    elements.render_chart(plot_domain_curves(curves, highlighted), "Each domain's curve")
    elements.render_caption(f"{caption}. {explain_missing_interval(model)}")
