"""Convert the options that several commands share into a ``DataConfig``, a primary method and a batch run."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from polydomain.errors import InputError, format_list, require_choice
from polydomain.families import FAMILIES
from polydomain.methods import BASELINES, MULTI_DOMAIN_METHODS, REFERENCE_METHODS
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_datasets.own import suggest
from polydomain_pages.cli.inputs import build_attribute_source, build_source
from polydomain_pages.cli.output import print_warnings
from polydomain_pages.execution.batch import run_jobs
from polydomain_pages.execution.job import Job
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.user_data import UserData
from polydomain_pages.text.protocols import format_attributes, format_split_label

ROLE_OPTIONS = ("target", "factors", "drop", "keep", "group", "time", "task", "loss", "split")
_IS_CLASSIFICATION = {"classes": True, "numbers": False} | {
    key: family.supports_classification
    for key, family in FAMILIES.items()
    if family.supports_classification != family.supports_regression
}


def run_command_jobs(jobs: Sequence[Job], options: Namespace) -> dict[Any, Any]:
    """Run ``jobs`` as ``--jobs`` and ``--scheduler`` specify, and return their results, keyed by job."""
    return run_jobs(jobs, options.jobs, options.scheduler)


def select_primary_method(keys: Sequence[str]) -> str:
    """Return the name of the first method that is neither a baseline nor a reference method, or else of the first."""
    primary_key = next((key for key in keys if key not in (*BASELINES, *REFERENCE_METHODS)), keys[0])
    return MULTI_DOMAIN_METHODS[primary_key].name


def _build_user_data_config(options: Namespace) -> DataConfig:
    source = build_source(options)
    roles = suggest(
        source.table,
        options.target or (),
        options.factors or (),
        options.drop,
        keep=options.keep,
        classify=_IS_CLASSIFICATION.get(options.task or options.loss),
        group=options.group,
        time=options.time,
    )
    if not roles.factors:
        raise InputError(f"No column of {source.name} looks like a factor. Name one with --factors.")
    data_config = DataConfig.from_user_data(UserData(source, roles))
    require_choice("split", split := options.split or data_config.split, data_config.dataset.splits)
    target_kind = "classes" if roles.classify else "numbers"
    image_features = ["the pixels"] if source.table.image else []
    feature_list = format_list([*image_features, *roles.list_features(source.table)], 12) or "none"
    roles_summary = (
        f"Predicting {format_list(roles.targets)} ({target_kind}) by {format_list(roles.factors)}. "
        f"Features: {feature_list}. Split: {format_split_label(data_config, split)}."
    )
    print_warnings([*source.table.notes, roles_summary, *data_config.caveats])
    return data_config


def build_data_config(options: Namespace) -> DataConfig:
    """Return the configuration that ``options`` specify. ``options.source`` is a catalogue key, or else a path."""
    if options.source not in CATALOGUE:
        data_config = _build_user_data_config(options)
    elif options.keep or options.group or options.time or options.task or len(options.target or ()) > 1:
        raise InputError("--keep, --group, --time, --task and several targets are for your own files.")
    else:
        data_config = DataConfig.from_catalogue(options.source, *options.target or ())
        data_config = replace(
            data_config, factors=tuple(options.factors or data_config.factors), drop=tuple(options.drop)
        )
    data_config = replace(data_config, loss=options.loss or data_config.loss, split=options.split or data_config.split)
    return apply_attributes_option(apply_curves_option(data_config, options), options)


def apply_curves_option(data_config: DataConfig, options: Namespace) -> DataConfig:
    """Return ``data_config`` with ``--curves`` or ``--no-curves``, if either is given."""
    return data_config if options.curves is None else replace(data_config, curves=options.curves)


def apply_attributes_option(data_config: DataConfig, options: Namespace) -> DataConfig:
    """Return ``data_config`` with the file ``--attributes``, if it is given, and print how that was read."""
    if getattr(options, "attributes", None):
        data_config = data_config.with_attribute_source(build_attribute_source(options))
        print_warnings([format_attributes(data_config), *data_config.attribute_notes])
    return data_config
