"""Sentences on how the rows were split and the models evaluated."""

from polydomain.domains import label
from polydomain.errors import format_list
from polydomain.evaluation.holdout_folds import HOLDOUT_FOLD_COUNT, is_leave_one_out
from polydomain.evaluation.summaries import FitResult
from polydomain.evaluation.trial import Trial
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import Scenario


def format_split_label(data_config: DataConfig, split: str) -> str:
    """Return the label of one of ``data_config.dataset.splits``."""
    group = data_config.dataset.group_column
    labels = {
        "rows": "Rows at random",
        "groups": f"Keep each {group} together",
        "time": "Test on later rows",
        "days": "Whole days at random",
    }
    return labels[split]


def format_fit_protocol(scenario: Scenario, trial: Trial) -> str:
    """Describe the evaluation protocol of a single fit."""
    return (
        f"Trained on {trial.train_mask.sum():,} rows and scored on {trial.test_mask.sum():,} others, "
        f"{describe_split_strategy(scenario.data_config)}, seed {scenario.seed}. "
        "Automatic hyperparameters were chosen on folds of the training rows."
    )


def format_comparison_protocol(data_config: DataConfig, result: FitResult) -> str:
    """Describe the evaluation protocol of a comparison, with the row counts of ``result``."""
    return (
        f"{data_config.dataset.provenance}. Each split trains on about {result.train_row_count:,} rows and tests on "
        f"{result.test_row_count:,} others, {describe_split_strategy(data_config)}. "
        "Every method, baselines included, chose its hyperparameters on folds of the training rows."
    )


def format_attributes(data_config: DataConfig) -> str:
    """Name the attributes of the domains that are in use and the levels that only they describe; "" without any."""
    if not (data_config.attribute_file and (attributes := data_config.task.attribute_encoder)):
        return ""
    training_keys = set(attributes.training_keys)
    new_labels = [label(key) for key in attributes.table.keys if key not in training_keys]
    return (
        f"{data_config.attribute_file.name} describes each {' · '.join(map(str, attributes.table.factors))} by "
        f"{format_list(attributes.blocks, 8)}."
    ) + (f" With no rows yet: {format_list(new_labels)}." if new_labels else "")


def format_holdout_folds(data_config: DataConfig) -> str:
    """Describe the folds in which a zero-shot evaluation holds out the domains of ``data_config``."""
    if attributes := data_config.task.attribute_encoder:
        fold_text = (
            "in turn" if is_leave_one_out(attributes.training_keys) else f"in one of {HOLDOUT_FOLD_COUNT} random folds"
        )
        key_name = " · ".join(map(str, attributes.table.factors))
        return f"Each {key_name} was held out of training {fold_text}, so that only its attributes were known."
    domains = data_config.task.domains[1]
    if is_leave_one_out(domains):
        return "Each domain was held out of training in turn."
    balance_text = ", balanced over the levels of each factor" if len(data_config.factors) > 1 else ""
    return (
        f"The {len(domains):,} domains were divided at random into {HOLDOUT_FOLD_COUNT} folds{balance_text}, "
        "and each fold was held out of training in turn."
    )


def format_zero_shot_protocol(data_config: DataConfig, train_fraction: float) -> str:
    """Describe the protocol of a zero-shot evaluation."""
    return (
        f"{data_config.dataset.provenance}. Each model trains on {train_fraction:.0%} of the other domains' rows, "
        f"{describe_split_strategy(data_config)}, chooses its hyperparameters on those alone, "
        "and is scored on the test rows of each held-out domain."
    )


def describe_split_strategy(data_config: DataConfig) -> str:
    """Describe ``data_config.split`` as a clause for use inside a sentence."""
    dataset = data_config.dataset
    descriptions = {
        "rows": "split at random",
        "groups": f"split by {dataset.group_column}",
        "time": "testing on later rows only",
        "days": "split by whole days",
    }
    return descriptions[data_config.split]
