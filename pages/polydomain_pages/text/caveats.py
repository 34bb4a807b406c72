"""Warnings about a Z or a split that leaves some domains or classes without a model or a score."""

from collections.abc import Sequence

from polydomain.domains import Domain
from polydomain.errors import format_list
from polydomain.evaluation.trial import Trial
from polydomain.models.tensor import TensorModel
from polydomain_pages.text.phrases import describe_domains


def format_z_notes(model: TensorModel) -> list[str]:
    """Return warnings about columns of Z that are all zero or duplicated. A constant Z is intended, so has none."""
    Z = model.describe_domains(model.domains)
    domains_by_column: dict[bytes, list[Domain]] = {}
    for domain, column in zip(model.domains, Z.T, strict=True):
        domains_by_column.setdefault(column.tobytes() if column.any() else b"", []).append(domain)
    notes = []
    if zero_descriptor_domains := domains_by_column.pop(b"", None):
        names = describe_domains(zero_descriptor_domains, model.factors)
        notes.append(f"All zeros for {names}: no model there, only the training average.")
    duplicate_groups = [group for group in domains_by_column.values() if len(group) > 1]
    if duplicate_groups and (len(domains_by_column) > 1 or zero_descriptor_domains):
        groups = format_list((f"({describe_domains(group, model.factors)})" for group in duplicate_groups), 2)
        notes.append(f"Equal columns get one and the same model: {groups}.")
    return notes


def format_split_notes(trial: Trial) -> list[str]:
    """Return warnings about domains without test or training rows, and classes without training rows."""
    notes = format_untested_notes(trial.untested_domains, trial.task.factors)
    if trial.unseen_domains:
        notes.append(
            f"This split has no training rows for {describe_domains(trial.unseen_domains, trial.task.factors)}."
        )
    return notes + format_unlearnable_notes(trial.unseen_classes)


def format_untested_notes(domains: Sequence[Domain], factors: Sequence[object]) -> list[str]:
    """Return a warning that ``domains`` have no test rows; an empty list if there are none."""
    return [f"No rows are left to score {describe_domains(domains, factors)}."] if domains else []


def format_unlearnable_notes(classes: Sequence[object]) -> list[str]:
    """Return a warning that ``classes`` have no training rows; an empty list if there are none."""
    return (
        [f"No training row has class {format_list(classes)}: it cannot be learned and counts as errors."]
        if classes
        else []
    )


def format_undetermined_notes(domains: Sequence[Domain], factors: Sequence[object]) -> list[str]:
    """Return a warning that the training domains do not span the descriptors of ``domains``, if there are any."""
    if not domains:
        return []
    cause = (
        "Such a column of Z is no combination of the training domains' columns, as with a new level or one-hot"
        if len(factors) > 1
        else "With a single factor, a held-out domain is a level never seen"
    )
    return [
        f"The training domains do not determine the model for {describe_domains(domains, factors)}. {cause}. "
        "Only the rows of Z that it shares with them are used."
    ]
