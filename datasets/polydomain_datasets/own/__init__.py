"""User data: read a file, assign roles to its columns, and prepare it as a dataset."""

from polydomain.errors import Ambiguous
from polydomain_datasets.own.csv_export import to_csv
from polydomain_datasets.own.descriptor_tables import z_from_metadata, z_from_table, z_to_csv
from polydomain_datasets.own.feature_derivation import Derivation
from polydomain_datasets.own.preparation import Prepared, load_prepared, prepare
from polydomain_datasets.own.read_options import Reading
from polydomain_datasets.own.readers.dispatch import FILE_SUFFIXES, read_table, sheets
from polydomain_datasets.own.roles.column_checks import Flag, flags
from polydomain_datasets.own.roles.factor_evidence import FactorRanking, rank_factors
from polydomain_datasets.own.roles.inference import find_clear_target, suggest
from polydomain_datasets.own.roles.schema import Roles, find_date_parts, is_numeric
from polydomain_datasets.own.sample import SAMPLE_NAME, sample_csv
from polydomain_datasets.own.table import Table

__all__ = [
    "FILE_SUFFIXES",
    "SAMPLE_NAME",
    "Ambiguous",
    "Derivation",
    "FactorRanking",
    "Flag",
    "Prepared",
    "Reading",
    "Roles",
    "Table",
    "find_clear_target",
    "find_date_parts",
    "flags",
    "is_numeric",
    "load_prepared",
    "prepare",
    "rank_factors",
    "read_table",
    "sample_csv",
    "sheets",
    "suggest",
    "to_csv",
    "z_from_metadata",
    "z_from_table",
    "z_to_csv",
]
