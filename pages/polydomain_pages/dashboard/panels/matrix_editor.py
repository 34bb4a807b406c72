"""The Python side of grid.js, which edits the domains' Z or the classes' attribute matrix."""

import zlib
from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

import plotly.graph_objects as go

from polydomain.descriptors.matrix import Matrix
from polydomain.domains import Domain, label
from polydomain.methods import ENCODINGS, METHODS
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import bindings, chart_preview, components, elements
from polydomain_pages.scenario.scenario import DEFAULT_RECIPE, MAX_ATTRIBUTES, MAX_Z_ROWS, Scenario
from polydomain_pages.text import model_descriptions

_MAX_EDITABLE_CELLS = 400_000

type ChartPlotter = Callable[[Scenario], Mapping[str, go.Figure]]
"""Returns the figures of a scenario by alternative text. It must not use Streamlit."""


@dataclass
class _AttributeHistory:
    """Undo history of the class attributes, separate from the session's so that Undo never affects another page."""

    undo_stack: deque[Matrix | None] = field(default_factory=lambda: deque(maxlen=60))
    redo_stack: deque[Matrix | None] = field(default_factory=deque)

    def apply_edit(self, update_function: Callable[[Scenario], Scenario]) -> None:
        previous_attributes = state.get_scenario().attributes
        state.get_session().update_scenario(update_function)
        if state.get_scenario().attributes != previous_attributes:
            self.undo_stack.append(previous_attributes)
            self.redo_stack.clear()

    def can_undo(self) -> bool:
        return bool(self.undo_stack)

    def can_redo(self) -> bool:
        return bool(self.redo_stack)

    def undo_edit(self) -> None:
        self._move_edit(self.undo_stack, self.redo_stack)

    def redo_edit(self) -> None:
        self._move_edit(self.redo_stack, self.undo_stack)

    def _move_edit(self, source: deque[Matrix | None], destination: deque[Matrix | None]) -> None:
        if source:
            destination.append(state.get_scenario().attributes)
            state.get_session().update_scenario(lambda previous: replace(previous, attributes=source.pop()))


@dataclass(frozen=True)
class _ScenarioHistory:
    """The session's undo history. With ``within_step``, Undo and Redo stop at the lesson step's boundaries."""

    within_step: bool = False

    def apply_edit(self, update_function: Callable[[Scenario], Scenario]) -> None:
        state.get_session().update_scenario(update_function)

    def can_undo(self) -> bool:
        return state.get_session().history.can_undo(self.within_step)

    def can_redo(self) -> bool:
        return state.get_session().history.can_redo(self.within_step)

    def undo_edit(self) -> None:
        if self.can_undo():
            state.get_session().undo_edit()

    def redo_edit(self) -> None:
        if self.can_redo():
            state.get_session().redo_edit()


@dataclass(frozen=True)
class _MatrixEditor:
    """One editable matrix of the scenario."""

    key: str
    max_rows: int
    get_matrix: Callable[[Scenario], Matrix]
    set_matrix: Callable[[Scenario, Matrix], Scenario]
    load_preset: Callable[[Scenario, str], Scenario]
    """Load a preset by name."""
    reset_matrix: Callable[[Scenario], Scenario]
    get_history: Callable[[], _ScenarioHistory | _AttributeHistory]

    def _compute_column_checksum(self) -> int:
        """Return a checksum of the column domains, so that an edit made for other data can be dropped."""
        return zlib.crc32(repr(self.get_matrix(state.get_scenario()).domains).encode())

    def _handle_action(self, action: components.Action) -> None:
        history = self.get_history()
        state.get_session().preview = None  # the action "cancel" does nothing else
        match action["kind"]:
            case "undo":
                history.undo_edit()
            case "redo":
                history.redo_edit()
            case "reset":
                history.apply_edit(self.reset_matrix)
            case "preset":
                history.apply_edit(lambda previous: self.load_preset(previous, action["name"]))
            case "matrix" | "preview" if action["layout"] == self._compute_column_checksum():
                apply_edit = history.apply_edit if action["kind"] == "matrix" else state.get_session().preview_edit
                apply_edit(lambda previous: self._apply_matrix(previous, action))

    def _apply_matrix(self, scenario: Scenario, action: components.Action) -> Scenario:
        rows = [str(row) for row in action["rows"][: self.max_rows]]
        return self.set_matrix(scenario, Matrix.of(rows, self.get_matrix(scenario).domains, action["values"]))

    def _register_preview(self, plot_charts: ChartPlotter) -> str:
        """Serve the charts of edits to the current scenario, and return the path for their requests."""
        scenario, checksum = state.get_scenario(), self._compute_column_checksum()
        preview = chart_preview.get_chart_preview()
        preview.plot_charts = lambda action: (
            plot_charts(self._apply_matrix(scenario, action)) if action["layout"] == checksum else {}
        )
        return preview.path

    def render_grid(
        self,
        presets: Mapping[str, str],
        active_preset: str,
        populated_domains: Collection[Domain],
        hints_path: str | None = None,
        plot_charts: ChartPlotter | None = None,
    ) -> None:
        """Mount the grid. ``presets`` maps keys to labels; columns not in ``populated_domains`` are marked as empty."""
        Z = self.get_matrix(state.get_scenario())
        history = self.get_history()
        data = {
            "rows": Z.rows,
            "values": Z.values.tolist(),
            "domains": Z.domains,
            "labels": [label(domain) for domain in Z.domains],
            "empty": [domain not in populated_domains for domain in Z.domains],
            "layout": self._compute_column_checksum(),
            "presets": presets,
            "preset": active_preset,
            "can_undo": history.can_undo(),
            "can_redo": history.can_redo(),
            "max_rows": self.max_rows,
            "hints_path": hints_path,
            "preview_path": plot_charts and self._register_preview(plot_charts),
        }
        components.mount_component("grid", self.key, data, self._handle_action)


def _get_attribute_history() -> _AttributeHistory:
    """Return the attribute history of the current set of classes."""
    key = f"attribute history {state.get_scenario().class_z.domains}"
    history: _AttributeHistory = state.get_session().widget_state.setdefault(key, _AttributeHistory())
    return history


_DESCRIPTOR_EDITOR = _MatrixEditor(
    "z",
    MAX_Z_ROWS,
    get_matrix=lambda scenario: scenario.z,
    set_matrix=lambda previous, Z: previous.with_recipe(descriptor=Z),
    load_preset=lambda previous, name: previous.with_recipe(
        descriptor=None if name == previous.recipe.method_spec.encoding else name
    ),
    reset_matrix=lambda previous: replace(previous, recipe=DEFAULT_RECIPE),
    get_history=_ScenarioHistory,
)
_ATTRIBUTE_EDITOR = _MatrixEditor(
    "attributes",
    MAX_ATTRIBUTES,
    get_matrix=lambda scenario: scenario.class_z,
    set_matrix=lambda previous, Z: replace(previous, attributes=None if previous.data_config.attributes == Z else Z),
    load_preset=lambda previous, _: replace(previous, attributes=None),
    reset_matrix=lambda previous: replace(previous, attributes=None),
    get_history=_get_attribute_history,
)


def _format_preset_name(encoding: str) -> str:
    method_names = [
        method.name
        for method in map(METHODS.__getitem__, ("sdl", "aggregation", "feda"))
        if method.encoding == encoding
    ]
    return model_descriptions.format_encoding_name(encoding) + "".join(f" ({name})" for name in method_names)


def render_descriptor_editor(
    in_lesson: bool = False, hints_path: str | None = None, plot_charts: ChartPlotter | None = None
) -> None:
    """Render the editor of Z. With ``in_lesson`` it has no presets and no Reset, and Undo stays within the step.

    With ``hints_path``, the address of a ``CellHints``, it offers their overlay. With ``plot_charts``, an edit
    redraws those charts ahead of the script run.
    """
    scenario = state.get_scenario()
    descriptor = scenario.recipe.descriptor
    preset = "" if isinstance(descriptor, Matrix) else descriptor or scenario.recipe.method_spec.encoding
    preset_names = {name: _format_preset_name(name) for name in ENCODINGS if not in_lesson}
    if scenario.z.values.size <= _MAX_EDITABLE_CELLS:
        editor = replace(_DESCRIPTOR_EDITOR, get_history=lambda: _ScenarioHistory(within_step=in_lesson))
        editor.render_grid(preset_names, preset, set(scenario.data_config.task.domains[1]), hints_path, plot_charts)
        return
    binding = bindings.bind_scenario("preset", preset or None, _DESCRIPTOR_EDITOR.load_preset)
    binding.selectbox("Encoding", list(preset_names), format_func=preset_names.__getitem__, placeholder="Your own Z")
    elements.render_caption(
        f"Z has {len(scenario.z.rows):,} rows and {len(scenario.z.domains):,} columns, too many to edit by hand. "
        "“Z as a table”, below, saves it, loads it, or makes it from a table that describes the domains."
    )


def render_attribute_editor() -> None:
    """Render the editor of the classes' attribute matrix."""
    scenario = state.get_scenario()
    _ATTRIBUTE_EDITOR.render_grid(
        {"given": "Given attributes"}, "" if scenario.attributes else "given", scenario.class_z.domains
    )
