"""Migrate the choices that name domains (Z, pins, held-out domains) when a scenario's domains change."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from polydomain.descriptors.matrix import Matrix
from polydomain.domains import label
from polydomain.errors import format_list
from polydomain.methods import Recipe
from polydomain_pages.scenario.domain_mapping import DomainTable, find_level_renames

if TYPE_CHECKING:
    from polydomain_pages.scenario.data_config import DataConfig
    from polydomain_pages.scenario.scenario import Pin, Scenario

_DOMAIN_OPTIONS = (("adapt", "source"), ("adapt", "target"), ("network", "domain"))


@dataclass(frozen=True)
class MigrationState:
    """What earlier migrations could not represent, so that reverting the factors or the file restores it."""

    originals: Mapping[Hashable, DomainTable] = field(default_factory=dict)
    """For each migrated value, the value as the user wrote it. Migrating from it does not compound the losses."""
    suspended_z: Matrix | None = None
    fallback_recipe: Recipe | None = None
    """The recipe left when Z was suspended. Z becomes active again only while the recipe still equals it."""
    suspended_pins: tuple[tuple[int, Pin], ...] = ()
    """Each pin with the index that it had."""
    verdict_pin: Pin | None = None
    """The suspended pin that was the primary method."""


class Migration:
    """One change of domains, from those of ``scenario`` to those of ``data_config``."""

    def __init__(self, scenario: Scenario, data_config: DataConfig, max_z_rows: int, max_pins: int) -> None:
        self._scenario = scenario
        self._old_task = scenario.data_config.task
        self._task = data_config.task
        self._max_z_rows = max_z_rows
        self._max_pins = max_pins
        old_roles, roles = (
            config.user_data.roles if config.user_data else None for config in (scenario.data_config, data_config)
        )
        self._renames = {}
        if old_roles and roles and scenario.data_config.source != data_config.source:
            ordered_factors = {*old_roles.binned, *old_roles.smooth} & {*roles.binned, *roles.smooth}
            self._renames = dict(find_level_renames(self._old_task, self._task, ordered_factors))
        self._originals: dict[Hashable, DomainTable] = {}
        self._state = MigrationState(self._originals)
        self._notices: dict[str, None] = {}  # an ordered set
        self._suspended_names: list[str] = []

    def migrate_choices(self) -> Scenario:
        """Return the scenario with its choices written for the new domains, and notices of what was not kept."""
        scenario = self._migrate_selections(self._migrate_pins(self._migrate_recipe(self._scenario)))
        if self._suspended_names:
            self._notices[
                f"Set aside, because written for domains that these data and factors do not have: "
                f"{format_list(self._suspended_names, self._max_pins + 2)}. "
                "To get them back, return to those domains or press Undo on Explore."
            ] = None
        return replace(scenario, migration=self._state, notices=(*scenario.notices, *self._notices))

    def _get_original(self, key: Hashable, build_table: Callable[[], DomainTable]) -> DomainTable:
        return (self._scenario.migration.originals.get(key) or build_table()).rename_levels(self._renames)

    def _migrate_z(self, Z: Matrix, is_active: bool = True) -> Matrix | None:
        original = self._get_original(Z, partial(DomainTable, self._old_task.factors, self._old_task.grid, Z))
        migrated = original.map_z(self._task, self._max_z_rows)
        self._originals[migrated or Z] = original
        common_levels = original.find_common_levels(self._task)
        removed = [str(factor) for factor in original.factors if factor not in common_levels]
        if migrated and is_active and removed:
            self._notices[
                f"Edited columns of Z that differed only in {format_list(removed)} were averaged, in pins too. "
                "To get them back, restore the factor before you edit Z, or press Undo on Explore."
            ] = None
        return migrated

    def _migrate_recipe(self, scenario: Scenario) -> Scenario:
        if not (Z := scenario.edited_z or scenario.migration.suspended_z):
            return scenario
        was_active = isinstance(scenario.recipe.descriptor, Matrix)
        is_active = was_active or scenario.recipe == scenario.migration.fallback_recipe
        migrated = self._migrate_z(Z, is_active)
        recipe = replace(scenario.recipe, descriptor=migrated) if is_active else scenario.recipe
        if not migrated:
            self._state = replace(self._state, suspended_z=Z, fallback_recipe=recipe if is_active else None)
            if was_active:
                self._suspended_names.append("your edited Z")
        return replace(scenario, recipe=recipe, edited_z=migrated)

    def _migrate_pins(self, scenario: Scenario) -> Scenario:
        candidates = list(scenario.pins)
        for index, pin in scenario.migration.suspended_pins:
            candidates.insert(index, pin)
        verdict_pin = scenario.verdict_pin if scenario.primary_method else scenario.migration.verdict_pin
        pins: list[Pin] = []
        suspended = []
        migrated_verdict_pin = None
        free_slots = self._max_pins - len(scenario.pins)
        for index, pin in enumerate(candidates):
            was_active = any(pin is other for other in scenario.pins)
            migrated = self._migrate_pin(pin)
            if migrated and (was_active or free_slots > 0):
                pins.append(migrated)
                if not was_active:
                    free_slots -= 1
                if pin is verdict_pin:
                    migrated_verdict_pin = migrated
            else:
                suspended.append((index, migrated or pin))
                if was_active:
                    suffix = ", which the verdict was on" if pin is verdict_pin else ""
                    self._suspended_names.append(f"the pin “{pin.name}”{suffix}")
        self._state = replace(
            self._state, suspended_pins=tuple(suspended), verdict_pin=None if migrated_verdict_pin else verdict_pin
        )
        return scenario.with_pins(tuple(pins), migrated_verdict_pin)

    def _migrate_pin(self, pin: Pin) -> Pin | None:
        if not isinstance(pin.recipe.descriptor, Matrix):
            return pin
        Z = self._migrate_z(pin.recipe.descriptor)
        return replace(pin, recipe=replace(pin.recipe, descriptor=Z)) if Z else None

    def _migrate_selections(self, scenario: Scenario) -> Scenario:
        select_domains = partial(DomainTable.from_selection, self._old_task)
        old_held_out = scenario.held_out
        originals = scenario.migration.originals
        if old_held_out or ("held_out", old_held_out) in originals:
            original = self._get_original(("held_out", old_held_out), partial(select_domains, old_held_out or ()))
            domains = original.map_selection(self._task)
            held_out = domains if 0 < len(domains) < len(self._task.grid) else None
            self._originals["held_out", held_out] = original
            if old_held_out and not held_out:
                self._suspended_names.append("the held-out domains")
            scenario = replace(scenario, held_out=held_out)
        # These pages fall back to a default while the stored label names no domain, so such a label can stay.
        for page, name in _DOMAIN_OPTIONS:
            choice = getattr(getattr(scenario, page), name)
            domains = tuple(domain for domain in self._old_task.grid if label(domain) == choice)
            if domains or (page, name, choice) in originals:
                original = self._get_original((page, name, choice), partial(select_domains, domains))
                if len(domains := original.map_selection(self._task)) == 1:
                    choice = label(domains[0])
                self._originals[page, name, choice] = original
                scenario = scenario.with_option(page, name, choice)
        return scenario
