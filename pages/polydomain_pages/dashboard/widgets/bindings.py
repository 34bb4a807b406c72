"""Widgets that display a value held on the server, and report only what the user chooses.

The browser sends every widget's value with every event, and a widget that mounts late starts from its default. So the
value is always passed as the default, and a change made on the server creates a widget with a new key. A widget's value
then differs from the last one seen only if the user changed it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import streamlit as st

from polydomain_pages.dashboard.session import state
from polydomain_pages.scenario.scenario import Scenario

_revisions = count()


@dataclass
class _WidgetInstance:
    key: str
    value: Any

    def has_value(self, value: Any) -> bool:
        """The order of a multiple selection is ignored, so that sorting it on the server does not close its menu."""
        if isinstance(value, list | tuple) and isinstance(self.value, list | tuple):
            return set(value) == set(self.value)
        return bool(value == self.value)


@dataclass(frozen=True)
class Binding:
    """A value and its change handler. Each method renders the Streamlit widget of the same name."""

    name: str
    value: Any
    on_change: Callable[[Any], None]

    def selectbox(self, label: str, options: Iterable[Any], **keywords: Any) -> Any:
        return self._render_single_choice(st.selectbox, label, list(options), keywords)

    def optional_selectbox(self, label: str, options: Iterable[Any], none_label: str, **keywords: Any) -> Any:
        """A selectbox whose first option, labelled ``none_label``, stands for ``None``."""
        format_option = keywords.pop("format_func", str)
        return self.selectbox(
            label,
            dict.fromkeys((None, *options, self.value)),
            format_func=lambda option: none_label if option is None else format_option(option),
            **keywords,
        )

    def radio(self, label: str, options: Iterable[Any], **keywords: Any) -> Any:
        return self._render_single_choice(st.radio, label, list(options), keywords)

    def multiselect(self, label: str, options: Iterable[Any], **keywords: Any) -> Any:
        return self._render_with_default(st.multiselect, label, list(options), keywords)

    def pills(self, label: str, options: Iterable[Any], **keywords: Any) -> Any:
        return self._render_with_default(st.pills, label, list(options), keywords)

    def segmented_control(self, label: str, options: Iterable[Any], **keywords: Any) -> Any:
        return self._render_with_default(st.segmented_control, label, list(options), keywords)

    def select_slider(self, label: str, options: Iterable[Any], **keywords: Any) -> Any:
        # The browser identifies an option by its label, so no other option may share the current one's.
        format_option = keywords.get("format_func", str)
        current_label = format_option(self.value)
        distinct_options = [
            option for option in options if option == self.value or format_option(option) != current_label
        ]
        return self._render_widget(st.select_slider, label, distinct_options, value=self.value, **keywords)

    def slider(self, label: str, *limits: float, **keywords: Any) -> Any:
        return self._render_widget(st.slider, label, *limits, value=self.value, **keywords)

    def number_input(self, label: str, *limits: float, **keywords: Any) -> Any:
        return self._render_widget(st.number_input, label, *limits, value=self.value, **keywords)

    def checkbox(self, label: str, **keywords: Any) -> Any:
        return self._render_widget(st.checkbox, label, value=self.value, **keywords)

    def toggle(self, label: str, **keywords: Any) -> Any:
        return self._render_widget(st.toggle, label, value=self.value, **keywords)

    def text_input(self, label: str, **keywords: Any) -> Any:
        return self._render_widget(st.text_input, label, value=self.value, **keywords)

    def text_area(self, label: str, **keywords: Any) -> Any:
        return self._render_widget(st.text_area, label, value=self.value, **keywords)

    def _render_single_choice(self, widget: Any, label: str, options: list[Any], keywords: dict[str, Any]) -> Any:
        index = options.index(self.value) if self.value in options else None
        return self._render_widget(widget, label, options, index=index, **keywords)

    def _render_with_default(self, widget: Any, label: str, options: list[Any], keywords: dict[str, Any]) -> Any:
        default: Any
        if isinstance(self.value, list | tuple):
            default = [item for item in self.value if item in options]
        else:
            default = self.value if self.value in options else None
        return self._render_widget(widget, label, options, default=default, **keywords)

    def _render_widget(self, widget: Any, *arguments: Any, **keywords: Any) -> Any:
        instances = state.get_session().widget_state
        instance: _WidgetInstance | None = instances.get(f"binding {self.name}")
        if instance is None or not instance.has_value(self.value) or instance.key not in st.session_state:
            instance = _WidgetInstance(f"{self.name} #{next(_revisions)}", self.value)
            instances[f"binding {self.name}"] = instance
        return widget(*arguments, key=instance.key, on_change=self._handle_change, args=(instance,), **keywords)

    def _handle_change(self, instance: _WidgetInstance) -> None:
        value = state.read_session_state().get(instance.key, instance.value)
        if not instance.has_value(value):
            instance.value = value
            self.on_change(tuple(value) if isinstance(value, list) else value)


def bind_scenario(name: str, value: Any, update: Callable[[Scenario, Any], Scenario]) -> Binding:
    """Bind a widget to the scenario. ``update`` applies the user's choice, which is a tuple if multiple."""
    return Binding(
        name, value, lambda choice: state.get_session().update_scenario(lambda scenario: update(scenario, choice))
    )


def bind_field(name: str, value: Any = None) -> Binding:
    """Bind a widget to the scenario's field ``name``. ``value``, if given, is displayed instead of the stored one."""
    displayed = getattr(state.get_scenario(), name) if value is None else value
    return bind_scenario(name, displayed, lambda scenario, choice: replace(scenario, **{name: choice}))


def bind_option(page: str, name: str, value: Any = None) -> Binding:
    """Bind a widget to the field ``name`` of the scenario's ``page`` options. ``value`` is as in ``bind_field``."""
    displayed = getattr(getattr(state.get_scenario(), page), name) if value is None else value
    return bind_scenario(f"{page} {name}", displayed, lambda scenario, choice: scenario.with_option(page, name, choice))
