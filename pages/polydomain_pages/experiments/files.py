"""Write an experiment's results as files, for the Experiments page and ``polydomain reproduce``."""

from collections.abc import Mapping

import pandas as pd

from polydomain_datasets.own import to_csv
from polydomain_pages.experiments.base import Experiment, PartResult
from polydomain_pages.reports.content import Section
from polydomain_pages.reports.html import render_document


def render_html(experiment: Experiment, part_results: Mapping[str, PartResult]) -> bytes:
    """Return a document with the claims, the figure and the table of each part. ``part_results`` is keyed by title."""
    sections = [
        Section(title, result.claims, {f"The results of {title}": result.figure}, {"As a table": result.table})
        for title, result in part_results.items()
    ]
    return render_document(experiment.title, [experiment.description], sections).encode()


def render_csv(part_results: Mapping[str, PartResult]) -> bytes:
    """Return the parts' tables as one CSV file, whose first column is the part's title."""
    tables = {title: result.table for title, result in part_results.items()}
    return to_csv(pd.concat(tables, names=["Part"]).droplevel(1), index=True)
