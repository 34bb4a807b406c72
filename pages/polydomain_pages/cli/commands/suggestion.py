"""The ``suggest`` command: rank a file's columns as factors."""

import json
from argparse import Namespace
from dataclasses import asdict

from polydomain.errors import InputError, format_list
from polydomain.tuning.factor_search import FALSE_CLAIM_RATE
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_datasets.own import find_clear_target, rank_factors, suggest
from polydomain_pages.cli.inputs import build_source
from polydomain_pages.cli.output import format_markdown_table, print_warnings
from polydomain_pages.text import factor_ranking


def run_suggest(options: Namespace) -> None:
    """Print the evidence for each candidate factor of the file ``options.source``."""
    if options.source in CATALOGUE:
        raise InputError(f"suggest is for your own files; the factors of '{options.source}' are in the catalogue.")
    table = build_source(options).table
    names = [name for name in table.columns if name not in (*options.drop, *options.keep, options.group, options.time)]
    targets = options.target or [*filter(None, [find_clear_target(table, names)])]
    if not targets:
        raise InputError(f"Which column is to be predicted? Give --target with one of: {format_list(names, 30)}.")
    roles = suggest(
        table,
        targets,
        drop=options.drop,
        keep=options.keep,
        classify=options.task and options.task == "classes",
        group=options.group,
        time=options.time,
    )
    ranking = rank_factors(table, roles, excluded=options.drop)
    print_warnings([*table.notes, f"Predicting {format_list(targets)} ({'classes' if roles.classify else 'numbers'})."])
    if options.json:
        document = {
            "targets": targets,
            "factors": ranking.factors,
            "rows": ranking.row_count,
            "false_claim_rate": FALSE_CLAIM_RATE,
            "candidates": list(map(asdict, ranking.entries)),
        }
        print(json.dumps(document, indent=2))
        return
    print(factor_ranking.format_ranking_headline(ranking, roles))
    if ranking.entries:
        print(f"\n{format_markdown_table(factor_ranking.build_ranking_table(ranking))}\n")
        print(*factor_ranking.list_merged_levels(ranking), factor_ranking.format_ranking_method(ranking), sep="\n")
