"""Undo and redo. An entry reverts only the fields that its edit changed, so later changes to others are kept."""

from collections import deque
from dataclasses import dataclass, fields, replace

from polydomain_pages.scenario.scenario import Scenario

_MAX_EDITS = 60
_DATA_DEPENDENT_FIELDS = (
    *("held_out", "contrast", "mapped_class", "attributes", "unseen_classes", "adapt", "views", "network"),
    *("edited_z", "migration"),
)
"""These name levels, classes or columns, so they are valid only with the data that they were chosen for."""


@dataclass(frozen=True)
class _Edit:
    before: Scenario
    after: Scenario

    def revert_changes(self, current: Scenario) -> Scenario:
        """Return ``current`` with the fields that this edit changed set to their values in ``before``."""
        before, after = self.before, self.after
        if current.data_config.user_data and not before.data_config.user_data:
            return before  # a title or notes about an upload must not be written to the URL
        field_names = [field.name for field in fields(before) if field.compare]
        field_names = [name for name in field_names if getattr(before, name) != getattr(after, name)]
        if "data_config" in field_names:
            field_names += _DATA_DEPENDENT_FIELDS
        elif "pins" in field_names:  # pin names contain their number, so the primary method's name must be remapped
            current = current.with_models_of(before)
            field_names = [name for name in field_names if name != "primary_method"]
        return replace(current, **{name: getattr(before, name) for name in field_names})


def _get_undoable_state(scenario: Scenario) -> object:
    return scenario.data_config, scenario.recipe, scenario.pins, scenario.lesson.loaded_step


class History:
    """The edits of the data, the model, the pins and the lesson step in one browser tab."""

    def __init__(self) -> None:
        self._undo_stack: deque[_Edit] = deque(maxlen=_MAX_EDITS)
        self._redo_stack: deque[_Edit] = deque()

    def record_edit(self, before: Scenario, after: Scenario) -> None:
        """Push an edit, unless it changes only how results are displayed."""
        if _get_undoable_state(before) != _get_undoable_state(after):
            self._undo_stack.append(_Edit(before, after))
            self._redo_stack.clear()

    def can_undo(self, within_step: bool = False) -> bool:
        """Whether there is an edit to undo. With ``within_step``, entering a lesson step does not count as one."""
        return self._has_edit(self._undo_stack, within_step)

    def can_redo(self, within_step: bool = False) -> bool:
        """Whether there is an edit to redo. With ``within_step``, entering a lesson step does not count as one."""
        return self._has_edit(self._redo_stack, within_step)

    def undo_edit(self, current: Scenario) -> Scenario:
        """Return ``current`` without the last edit."""
        return self._move_edit(self._undo_stack, self._redo_stack, current)

    def redo_edit(self, current: Scenario) -> Scenario:
        """Return ``current`` with the last undone edit."""
        return self._move_edit(self._redo_stack, self._undo_stack, current)

    def list_scenarios(self) -> list[Scenario]:
        """Return every scenario in the history, the most recent first."""
        edits = (*self._redo_stack, *reversed(self._undo_stack))
        return [scenario for edit in edits for scenario in (edit.after, edit.before)]

    def evict_deleted(self) -> None:
        """Drop the edits that refer to a deleted upload."""
        for stack in (self._undo_stack, self._redo_stack):
            valid_edits = [
                edit for edit in stack if not (edit.before.data_config.is_deleted or edit.after.data_config.is_deleted)
            ]
            stack.clear()
            stack.extend(valid_edits)

    @staticmethod
    def _has_edit(stack: deque[_Edit], within_step: bool) -> bool:
        return bool(stack) and not (
            within_step and stack[-1].before.lesson.loaded_step != stack[-1].after.lesson.loaded_step
        )

    @staticmethod
    def _move_edit(source: deque[_Edit], destination: deque[_Edit], current: Scenario) -> Scenario:
        if not source:
            return current
        reverted = source.pop().revert_changes(current)
        destination.append(_Edit(current, reverted))
        return reverted
