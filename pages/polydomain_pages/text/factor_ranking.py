"""Sentences and a table that explain a ranking of candidate factors."""

import pandas as pd

from polydomain.domains import label
from polydomain.errors import format_list
from polydomain.tuning.factor_search import FALSE_CLAIM_RATE, FactorEvidence
from polydomain_datasets.own import FactorRanking, Roles


def format_ranking_headline(ranking: FactorRanking, roles: Roles) -> str:
    """Say which factors the training rows support, if any."""
    if not ranking.entries:
        return "Nothing could be tested: that needs 20 training rows, and a column whose values repeat."
    if not ranking.factors:
        return f"No column clearly divides {format_list(roles.targets)} into domains; small effects can go unseen."
    return f"The training rows support a model for each {' and '.join(ranking.factors)}."


def format_ranking_method(ranking: FactorRanking) -> str:
    """Describe the rows that were used, and the false-claim rate."""
    independence = (
        f"Rows may depend on each other through {ranking.dependence}."
        if ranking.dependence
        else "Rows are taken as independent; if they are not, choose a group or a time column."
    )
    return (
        f"Tested on {ranking.row_count:,} training rows, beyond what the numeric features explain with curves. "
        f"On a table where no column matters, one is claimed at most {FALSE_CLAIM_RATE:.0%} of the time. {independence}"
    )


def format_merged_level(levels: tuple[str, ...]) -> str:
    """Return the name of a group of merged ``levels``."""
    return " + ".join(label((level,)) for level in levels)


def list_merged_levels(ranking: FactorRanking) -> list[str]:
    """Return a sentence for each suggested factor that has levels to merge."""
    return [
        f"These levels of {entry.columns[0]} cannot be told apart: "
        f"{'; '.join(format_merged_level(levels) for levels in entry.merged_levels if len(levels) > 1)}."
        for entry in ranking.entries
        if entry.merged_levels and entry.columns[0] in ranking.factors
    ]


def _format_finding(entry: FactorEvidence) -> str:
    if not entry.is_claimed:
        return "Not claimed"
    if len(entry.columns) > 1:
        return "Each changes the other's effect"
    return "The features act differently" if entry.has_own_slopes else "The averages differ"


def build_ranking_table(ranking: FactorRanking) -> pd.DataFrame:
    """Return one row of text per entry of ``ranking``."""
    rows = [
        (
            " × ".join(entry.columns),
            f"{entry.level_count:,}",
            _format_finding(entry),
            f"{entry.explained_fraction:.0%}",
            f"{entry.log_evidence:,.0f}",
            f"{entry.p_value:.3f}",
        )
        for entry in ranking.entries
    ]
    return pd.DataFrame(rows, columns=["Column", "Levels", "Finding", "Explains", "Evidence", "p"])
