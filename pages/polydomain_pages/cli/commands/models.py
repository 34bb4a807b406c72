"""The commands on a saved model's posterior: ``effects`` and ``update``."""

import json
from argparse import Namespace

import pandas as pd

from polydomain.errors import InputError
from polydomain.families import Link
from polydomain.formatting import format_number
from polydomain.models.tensor import TensorModel
from polydomain.persistence.model_file import load_model, save_model
from polydomain.preprocessing.targets import ClassTargetEncoder
from polydomain.uncertainty.effects import compute_effect_table
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_pages.analyses import file_scoring
from polydomain_pages.analyses.effects import get_flags, has_scaled_targets
from polydomain_pages.analyses.model_updates import add_file_rows
from polydomain_pages.cli.inputs import build_attribute_source, build_source
from polydomain_pages.cli.output import format_markdown_table, print_warnings
from polydomain_pages.text.effects import format_flags
from polydomain_pages.text.intervals import explain_missing_interval, find_missing_posterior_reason, format_level
from polydomain_pages.text.phrases import format_count


def _describe_scale(model: TensorModel, target_name: str) -> str:
    """Return the unit of the effects of ``model``."""
    link = model.target.family.link
    if isinstance(model.target, ClassTargetEncoder):
        quantity = "log odds" if link is Link.LOGIT else "the score"
        return f"{quantity} of {'each class' if len(model.output_names) > 1 else repr(model.output_names[0])}"
    if link is Link.LOG:
        return f"the logarithm of {target_name}"
    return "standard deviations of each target" if has_scaled_targets(model) else f"units of {target_name}"


def _format_effect_table(table: pd.DataFrame, interval_title: str) -> str:
    cells = pd.DataFrame({"Column": table["name"], "Level": table["level"].replace("", "per unit")})
    if table["output"].nunique() > 1:
        cells["Output"] = table["output"]
    cells["Effect"] = table["effect"].map(format_number)
    if table["lower"].notna().any():
        cells[interval_title] = table["lower"].map(format_number) + " to " + table["upper"].map(format_number)
    return format_markdown_table(cells)


def run_effects(options: Namespace) -> None:
    """Print the effects of a saved model's factors and features."""
    estimator = load_model(options.model)
    if (model := estimator.model_.tensor_model) is None:
        raise InputError(f"A '{estimator.method}' model has no effects. Fit the table with --method learned.")
    missing_reason = explain_missing_interval(model)
    table = compute_effect_table(model, None if missing_reason else options.level)
    scale = _describe_scale(model, file_scoring.get_target_name(estimator) or "the target")
    findings = [*format_flags(get_flags(table)), *filter(None, [missing_reason])]
    if curved_features := [
        repr(model.features.numeric_columns[curve.feature_index]) for curve in model.features.curves
    ]:
        findings.append(f"The model has a curve for {', '.join(curved_features)}; the effect is its overall slope.")
    if model is not estimator.model_:
        findings.append("These are the effects of the linear part, without the trees.")
    if options.json:
        effects = table.astype(object).where(table.notna(), None).to_dict("records")
        document = {"level": None if missing_reason else options.level, "scale": scale, "effects": effects}
        print(json.dumps(document | {"findings": findings}, indent=2))
        return
    introduction = (
        f"Effects are in {scale}. A factor's level is compared with the average level, and a text feature's with the "
        "average row."
    )
    tables = [
        f"{kind.capitalize()}s\n\n{_format_effect_table(rows, f'{format_level(options.level)} interval')}"
        for kind, rows in table.groupby("kind", sort=False)
    ]
    print(*filter(None, [introduction, *tables, "\n".join(findings)]), sep="\n\n")


def run_update(options: Namespace) -> None:
    """Add the rows of a file to a saved model, and save the result."""
    if options.source in CATALOGUE:
        raise InputError(f"SOURCE must be a file of new rows, got the catalogue key '{options.source}'.")
    estimator = load_model(options.model)
    if reason := find_missing_posterior_reason(estimator.model_):
        raise InputError(f"Rows cannot be added to this model, because {reason}.")
    source = build_source(options)
    previous_count = len(estimator.domains_)
    if options.attributes:
        print_warnings(file_scoring.add_attribute_file(estimator, build_attribute_source(options), source.reading))
    row_count, messages = add_file_rows(estimator, source, options.target or ())
    print_warnings(messages)
    output_path = options.out or options.model
    save_model(estimator, output_path)
    domain_count = len(estimator.domains_)
    print(
        f"Added {format_count(row_count, 'row')} and {format_count(domain_count - previous_count, 'new domain')}; "
        f"the model has {format_count(domain_count, 'domain')}: {output_path}"
    )
