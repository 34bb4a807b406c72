"""Apply a lesson's settings, which are written as URL fields, to a scenario."""

from collections.abc import Mapping
from dataclasses import replace

from polydomain.domains import label
from polydomain.errors import InputError, require_choice
from polydomain.methods import Recipe
from polydomain_pages.scenario import query_string
from polydomain_pages.scenario.scenario import Scenario

UrlFields = dict[str, str]
LESSON_CONTROLLED_FIELDS = (
    "data_config",
    "train_fraction",
    "seed",
    "recipe",
    "held_out",
    "zero_shot_train_fraction",
    "attributes",
    "unseen_classes",
    "sandbox",
    "adapt",
)
"""The ``Scenario`` fields that determine a lesson's results. A lesson leaves all other fields unchanged."""


def as_url_fields(values: Mapping[str, object]) -> UrlFields:
    """Convert numbers, booleans and lists to their URL strings. Raise ``InputError`` for an unknown field name."""

    def format_value(value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return ",".join(map(format_value, value)) if isinstance(value, list | tuple) else str(value)

    for name in values:
        if name not in query_string.CODECS:
            raise InputError(f"“{name}” is no field of a link")
    return {name: format_value(value) for name, value in values.items()}


def apply_url_fields(scenario: Scenario, fields: UrlFields) -> Scenario:
    """Return ``scenario`` with ``fields`` applied.

    ``data`` resets all other fields, and ``method`` resets Z and the hyperparameters. ``hold`` is a comma-separated
    list of domain labels, unlike its packed form in a URL.
    """
    base = replace(scenario, recipe=Recipe(scenario.recipe.method)) if "method" in fields else scenario
    inherited_fields = {} if "data" in fields else query_string.encode_scenario(base)
    if "method" in fields:
        inherited_fields.pop("z", None)
    updated, problems = query_string.decode_scenario(
        inherited_fields | {name: text for name, text in fields.items() if name != "hold"}, origin="lesson"
    )
    if problems:
        raise InputError(" ".join(problems))
    if "hold" in fields:
        domains = {label(domain): domain for domain in updated.data_config.task.grid}
        names = [name for name in fields["hold"].split(",") if name]
        for name in names:
            require_choice("domain", name, domains)
        updated = replace(updated, held_out=tuple(domain for name, domain in domains.items() if name in names) or None)
    return updated


def copy_controlled_fields(user_scenario: Scenario, lesson_scenario: Scenario) -> Scenario:
    """Return ``user_scenario`` with the ``LESSON_CONTROLLED_FIELDS`` of ``lesson_scenario``.

    The user expects these fields to be replaced, so the result has no notices.
    """
    overrides = {name: getattr(lesson_scenario, name) for name in LESSON_CONTROLLED_FIELDS}
    return replace(user_scenario.with_data_config(lesson_scenario.data_config), notices=(), **overrides)


def find_changed_fields(first: Scenario, second: Scenario) -> set[str]:
    """Return the ``LESSON_CONTROLLED_FIELDS`` in which ``first`` and ``second`` differ."""
    return {name for name in LESSON_CONTROLLED_FIELDS if getattr(first, name) != getattr(second, name)}
