"""Figures of method comparisons and zero-shot results."""

import pandas as pd
import plotly.graph_objects as go

from polydomain.domains import label
from polydomain_pages.analyses.comparison import ComparisonResult
from polydomain_pages.analyses.zero_shot import ZeroShotResult
from polydomain_pages.figures import matrices, scores
from polydomain_pages.text import verdicts


def plot_split_scores(result: ComparisonResult) -> go.Figure:
    """Plot each method's scores over the splits."""
    return scores.plot_split_scores(result.ranked_summaries, result.metric, result.data_config.unit)


def plot_paired_differences(result: ComparisonResult) -> go.Figure:
    """Plot each method's paired gain over the primary method, with its confidence interval.

    A significant loss of the trivial baseline is omitted, since it is usually large enough to compress the others.
    """
    differences = {name: result.differences[name] for name in result.ranked_summaries if name in result.differences}
    trivial_name = result.comparison.trivial_baseline_name
    if (
        len(differences) > 1
        and trivial_name in differences
        and verdicts.is_significant_gain(differences[trivial_name], result.metric)
    ):
        del differences[trivial_name]
    gains = verdicts.compute_gains_over_subject(differences, result.metric)
    return scores.plot_gains(gains, f"Gain over {result.primary_method}", result.metric.is_percentage)


def plot_domain_scores(result: ComparisonResult) -> go.Figure:
    """Plot each method's score in each domain, without the trivial baseline."""
    by_name = {
        name: summary.per_domain
        for name, summary in result.ranked_summaries.items()
        if name in result.comparison.recipes
    }
    return scores.plot_domain_scores(by_name, result.metric, result.data_config.unit)


def plot_gains_over_direct(result: ZeroShotResult) -> go.Figure:
    """Plot the gain over Direct in each cell of the factor grid."""
    task = result.data_config.task
    if task.grid_rows:
        table = task.build_grid_table(result.gains)
    else:
        table = pd.DataFrame([list(result.gains.values())], [""], list(map(label, result.gains)))
    return matrices.plot_heat_map(table, "gain over Direct", cell_format="+.0%")


def plot_held_out_means(result: ZeroShotResult) -> go.Figure:
    """Plot each method's mean score over the held-out domains."""
    return scores.plot_score_bars(result.means, result.data_config.metric, result.data_config.unit)
