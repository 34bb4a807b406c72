"""Read and write the descriptor matrix Z as a table, and read a table of domain attributes."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd

from polydomain.descriptors.attributes import AttributeEncoder, AttributeTable
from polydomain.descriptors.encodings import Encoding
from polydomain.descriptors.matrix import Matrix
from polydomain.domains import Domain, check_domain_count, find_domains, label
from polydomain.errors import InputError, format_list
from polydomain.preprocessing.attribute_tables import find_key_columns, match_attribute_table, parse_attribute_frame
from polydomain.tasks import Task
from polydomain_datasets.own.csv_export import FORMULA_PREFIX, to_csv
from polydomain_datasets.own.feature_derivation import DerivedTableColumn
from polydomain_datasets.own.table import Table

_INDEX_HEADER = "row of Z"


def _unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA_PREFIX.match(text.lstrip("'")) else text


def z_to_csv(Z: Matrix) -> bytes:
    """Return ``Z`` as CSV at full precision, with one row per row of Z and one column per domain."""
    # With decimal commas, 1.234 would parse as 1234; 1.2340 is unambiguous.
    cells = [
        [re.sub(r"\.\d{3}$", r"\g<0>0", repr(value)).removesuffix(".0") for value in row] for row in Z.values.tolist()
    ]
    return to_csv(pd.DataFrame(cells, pd.Index(Z.rows, name=_INDEX_HEADER), list(map(label, Z.domains))), index=True)


def z_from_table(table: Table, task: Task) -> Matrix:
    """Read Z in the format of ``z_to_csv``. ``table`` needs a column for each domain of ``task``, and may have more."""
    table = table.include_totals()  # a shared row is the sum of one-hot rows, and may be named "total"
    index_header, *names = table.frame.columns
    domains_by_label = {" ".join(label(domain).split()): domain for domain in task.domains[1]}

    def parse_domain(name: str) -> Domain:
        levels = name.split(" · ") if len(task.factors) > 1 else [name]
        if name not in domains_by_label and len(levels) != len(task.factors):
            raise InputError(
                f"Z's column '{name}' names no domain. A domain is written as {next(iter(domains_by_label))}."
            )
        return domains_by_label.get(name, tuple("" if level == "(blank)" else level for level in levels))

    domains = [parse_domain(_unescape_formula(name)) for name in names]
    check_domain_count(len(domains), task.factors)
    if missing := [label(domain) for domain in domains_by_label.values() if domain not in domains]:
        raise InputError(f"Z has no column for {format_list(missing)}. Its columns are: {format_list(names)}.")
    rows = [_unescape_formula(name) for name in _read_strings(table, index_header)]
    if duplicates := [name for name, count in Counter(rows).items() if count > 1]:
        raise InputError(f"Z has more than one row named {format_list(map(repr, duplicates))}.")
    cells = [table.frame[name] if table.get_kind(name) == "number" else _read_strings(table, name) for name in names]
    return Matrix.of(rows, domains, np.column_stack([pd.to_numeric(column, errors="coerce") for column in cells]))


def _read_strings(table: Table, name: str, kind: str = "text") -> list[str]:
    return pd.Series(DerivedTableColumn(name, kind, name).derive_from_table(table)).astype("str").fillna("").tolist()


def read_attributes(table: Table, levels: Mapping[Hashable, Sequence[str]], notes: list[str]) -> AttributeTable:
    """Read ``table``, whose key columns are named like factors. ``levels`` holds the known levels of each factor."""
    key_columns = find_key_columns(table.columns, list(levels))

    def read_keys(source: Table) -> dict[str, list[str]]:
        return {header: _read_key_column(source, header, levels[factor]) for factor, header in key_columns.items()}

    with_totals = table.include_totals()
    if all(
        values[-1] in levels[factor]
        for factor, values in zip(key_columns, read_keys(with_totals).values(), strict=True)
    ):
        table = with_totals
    notes += [note for note in table.notes if note not in table.similar_level_notes]  # such levels are merged
    notes += [f"Rows left out: {count:,} ({reason})." for reason, count in table.dropped.items()]
    return parse_attribute_frame(table.frame.assign(**read_keys(table)), list(levels), notes, table.units)


def _read_key_column(table: Table, name: str, levels: Sequence[str]) -> list[str]:
    """Return column ``name`` as formatted values or as source text, whichever matches more of ``levels``."""
    return max(
        (_read_strings(table, name, kind) for kind in ("levels", "text")), key=lambda values: len({*values} & {*levels})
    )


def z_from_metadata(table: Table, task: Task) -> Matrix:
    """Build an explicit Z from a ``table`` of attributes, which must describe every domain of ``task``.

    Numeric columns are standardised over the whole table; text columns and the factors outside the key are one-hot
    encoded. Levels that ``task`` lacks also get columns, for zero-shot prediction.
    """
    task_domains = task.domains[1]
    attributes = read_attributes(table, dict(zip(task.factors, task.levels, strict=True)), [])
    attributes = match_attribute_table(attributes, task.factors, task_domains, [])
    if missing := set(attributes.project_domains(task.factors, task_domains)) - set(attributes.keys):
        raise InputError(f"{table.name} has no row for {format_list(sorted(map(label, missing)))}.")

    other_factors = tuple(factor for factor in task.factors if factor not in attributes.factors)
    other_combinations = find_domains(task.frame, other_factors)[1]
    check_domain_count(len(attributes.keys) * len(other_combinations), task.factors)
    factor_indices = list(map((*attributes.factors, *other_factors).index, task.factors))
    pairs = list(product(attributes.keys, other_combinations))
    domains = [tuple((*key, *other_levels)[index] for index in factor_indices) for key, other_levels in pairs]
    rows = {
        name: np.repeat(values > 0 if len(block) > 1 else values, len(other_combinations))  # uncentred indicators
        for block in AttributeEncoder(attributes, task.factors, attributes.keys).blocks.values()
        for name, values in block.items()
    }
    others = Encoding("distributed+constant", other_factors, tuple(other_combinations))
    rows |= dict(zip(others.rows, others([other_levels for _, other_levels in pairs]), strict=True))
    return Matrix.of(list(rows), domains, list(rows.values()))
