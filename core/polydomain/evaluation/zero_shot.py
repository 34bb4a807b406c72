"""Zero-shot domain adaptation (section 2.5.2): generate a model for domains that have no training rows."""

from collections.abc import Collection
from dataclasses import replace

from polydomain.domains import Domain
from polydomain.errors import InputError
from polydomain.evaluation.trial import Outcome, Trial
from polydomain.methods import Recipe

DIRECT = Recipe("aggregation")
"""The baseline: one model fitted to all other domains with the same loss, applied without adaptation."""


def run_zero_shot(trial: Trial, recipe: Recipe, held_out: Collection[Domain]) -> Outcome:
    """Fit ``recipe`` without the ``held_out`` domains, and predict their test rows."""
    if all(domain in held_out for domain in trial.task.domains[1]):
        raise InputError("Zero-shot needs at least one domain left to train on.")
    return trial.hold_out_domains(held_out).run(replace(recipe, zero_shot=True))
