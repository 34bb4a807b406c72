"""Format the results of recognising held-out classes."""

import pandas as pd

from polydomain.errors import format_list
from polydomain.recognition import Recognition, pair_accuracies
from polydomain_pages.text import phrases


def format_headline(recognition: Recognition) -> tuple[str, str]:
    """Return a headline with the accuracy, and a detail text with the chance level and each class's recall."""
    class_count = len(recognition.held_out)
    names = (
        phrases.join_with_and([f"“{name}”" for name in recognition.held_out])
        if class_count < 4
        else f"these {class_count} classes"
    )
    difference = round(recognition.accuracy - recognition.chance, 3)
    relation = "better than" if difference > 0 else "worse than" if difference < 0 else "no better than"
    recall_text = phrases.join_with_and([f"{recall:.0%} of “{name}”" for name, recall in recognition.per_class.items()])
    return (
        f"Never having seen {names}, the model tells them apart {recognition.accuracy:.1%} of the time.",
        f"That is {relation} the {recognition.chance:.0%} of a guess. "
        f"From attributes alone, it recognises {recall_text}.",
    )


def format_pair_summary(pair_table: pd.DataFrame) -> str:
    """Describe the mean, minimum and maximum accuracy over all pairs of held-out classes."""
    accuracies = pair_accuracies(pair_table)
    worst, best = ("“{}” and “{}”".format(*accuracies.index[index]) for index in (0, -1))
    below_chance_count = (accuracies < 0.5).sum()
    return (
        f"Over all {len(accuracies)} pairs the mean is {accuracies.mean():.1%}, from {accuracies.min():.0%} ({worst}) "
        f"to {accuracies.max():.0%} ({best}). A guess does better on {below_chance_count or 'none'} of them."
    )


def format_notes(recognition: Recognition) -> list[str]:
    """Return warnings about held-out classes that have identical or undetermined models."""
    notes = []
    if recognition.twins:
        identical_pairs = format_list((f"“{first}” and “{second}”" for first, second in recognition.twins), 3)
        notes.append(
            f"{identical_pairs} get the same model, so they cannot be told apart: their attributes are equal, or "
            "differ only in rows where all the seen classes agree."
        )
    if recognition.undetermined:
        names = format_list(f"“{name}”" for name in recognition.undetermined)
        notes.append(
            f"The seen classes do not determine {names}: no mix of their columns gives the same attributes, so the "
            "model is partly a guess."
        )
    return notes
