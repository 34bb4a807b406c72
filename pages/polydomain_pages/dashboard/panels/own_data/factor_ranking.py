"""The "Find the factors" panel: the evidence for each column of an uploaded table, and buttons that apply it."""

from dataclasses import replace

import streamlit as st

from polydomain.errors import format_list
from polydomain_datasets.own import FactorRanking, Roles, rank_factors
from polydomain_datasets.own.roles.updates import change_factors
from polydomain_pages.analyses.factor_suggestion import build_suggested_z
from polydomain_pages.dashboard.session import pending_upload, state
from polydomain_pages.dashboard.widgets import elements
from polydomain_pages.scenario.scenario import DEFAULT_RECIPE, Scenario
from polydomain_pages.scenario.user_data import DataSource
from polydomain_pages.text import factor_ranking


def _apply_ranking(source: DataSource, roles: Roles, ranking: FactorRanking, merge_levels: bool) -> None:
    """Set the factors and Z in one step, so that one Undo reverts both."""

    def replace_z(scenario: Scenario) -> Scenario:
        Z = build_suggested_z(scenario.data_config.task, ranking, merge_levels)
        scenario = replace(scenario, recipe=replace(DEFAULT_RECIPE, descriptor=Z))
        return scenario.with_notice(
            f"Z now has {len(scenario.z.rows):,} rows, for {format_list(ranking.factors)}. Explore shows it."
        )

    changed = change_factors(roles, source.table, ranking.factors)
    if roles.group in ranking.factors:  # a split by that group would leave every tested domain without training rows
        changed = replace(changed, group=None, split="rows" if roles.split == "groups" else roles.split)
    changed = pending_upload.get_role_history().restore_exclusions(roles, changed, source.table)
    pending_upload.apply_upload(source, changed, replace_z)


def render_factor_ranking(source: DataSource, roles: Roles) -> None:
    """Render the ranking of the columns of ``source`` for the targets and the split in ``roles``."""
    ranking = rank_factors(source.table, roles)
    if not ranking.entries:
        return
    elements.render_heading(
        "Find the factors",
        "Claimed columns are listed in the order found, and each is tested beyond those above it. **Explains** is its "
        "part of the variance that is left. **Evidence** is the gain in log marginal likelihood. **p** is the chance "
        "that noise makes any of the columns look this strong.",
    )
    elements.render_sentence(factor_ranking.format_ranking_headline(ranking, roles))
    table = factor_ranking.build_ranking_table(ranking)
    st.dataframe(table, hide_index=True, height=min(213, 38 + 35 * len(table)), alt="The evidence for each column")
    merged_sentences = factor_ranking.list_merged_levels(ranking)
    elements.render_caption(" ".join([*merged_sentences, factor_ranking.format_ranking_method(ranking)]))
    with st.container(horizontal=True):
        for title, merge_levels, is_visible in (
            ("Use these factors and write Z", False, ranking.factors),
            ("The same, with merged levels", True, merged_sentences),
        ):
            if is_visible:
                arguments = "Writing Z…", lambda merge=merge_levels: _apply_ranking(source, roles, ranking, merge)
                st.button(title, on_click=state.defer_action, args=arguments)
