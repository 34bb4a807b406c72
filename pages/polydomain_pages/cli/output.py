"""Markdown tables and warnings for the command line."""

import sys
from collections.abc import Iterable

import pandas as pd


def format_markdown_table(table: pd.DataFrame) -> str:
    """Return ``table`` as Markdown, without its index and with columns padded to equal width."""
    rows = [list(map(str, row)) for row in (table.columns, *table.to_numpy())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths, strict=False))} |" for row in rows)


def print_warnings(messages: Iterable[str]) -> None:
    """Print ``messages`` to stderr, so that stdout holds only results."""
    for message in messages:
        print(f"polydomain: {message}", file=sys.stderr)
