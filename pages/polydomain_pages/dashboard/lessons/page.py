"""Render the Lessons page: either the lesson list with the glossary, or one step of a lesson."""

import html
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import streamlit as st

from polydomain.errors import InputError
from polydomain_pages.dashboard.lessons import loader, scenario_overrides, templates, widget_registry
from polydomain_pages.dashboard.lessons.loader import Course, Lesson
from polydomain_pages.dashboard.lessons.step import LessonStepContext
from polydomain_pages.dashboard.session import state, url_sync
from polydomain_pages.dashboard.widgets import bindings, elements
from polydomain_pages.scenario.page_options.lessons import LessonOptions
from polydomain_pages.scenario.scenario import Scenario

_SUBMITTED_SCENARIO_KEY = "lesson checked"
"""The key in ``Session.widget_state`` of the scenario that the student last submitted for checking."""


def _open_step(course: Course, lesson_name: str, step_number: int = 1) -> None:
    """Start step ``step_number`` (1-based) of a lesson, or return to the list if ``lesson_name`` is empty."""
    state.get_session().widget_state.pop(_SUBMITTED_SCENARIO_KEY, None)
    if lesson_name:
        state.get_session().update_scenario(
            LessonStepContext(course.lessons[lesson_name], step_number, course.glossary).enter_step
        )
    else:
        state.get_session().update_scenario(
            lambda old: replace(old, lesson=LessonOptions(completed_steps=old.lesson.completed_steps))
        )


def _complete_step(context: LessonStepContext, selected_option: int = 0) -> None:
    def update_scenario(old: Scenario) -> Scenario:
        completed_steps = tuple(sorted({*old.lesson.completed_steps, context.key}))
        options = replace(old.lesson, selected_option=selected_option, completed_steps=completed_steps)
        return replace(old, lesson=options)

    state.get_session().update_scenario(update_scenario)


def _format_title(course: Course, lesson: Lesson) -> str:
    return f"{list(course.lessons).index(lesson.name) + 1}. {lesson.title}"


def _format_check_mark(step_keys: set[str]) -> str:
    return " ✓" if step_keys and step_keys <= set(state.get_scenario().lesson.completed_steps) else ""


def _get_button_type(is_current: bool) -> Literal["secondary", "tertiary"]:
    return "secondary" if is_current else "tertiary"


def _render_sidebar(course: Course) -> None:
    labels = {"": "All lessons and the glossary"} | {
        name: elements.escape_markdown(_format_title(course, lesson)) + _format_check_mark(lesson.exercise_keys)
        for name, lesson in course.lessons.items()
    }
    with st.sidebar.container(key="lesson-list", gap=None):
        for name, text in labels.items():
            button_type = _get_button_type(is_current=name == state.get_scenario().lesson.name)
            st.button(text, f"list {name}", on_click=_open_step, args=(course, name), type=button_type, width="stretch")


def _render_overview(course: Course) -> None:
    elements.render_headline(
        "How can a model work where it has never seen data?",
        "Each lesson takes a few minutes: predict what will happen, try it on a live model, then meet a challenge.",
    )
    elements.render_notes(course.problems)
    with st.container(key="lesson-cards"):
        for name, lesson in course.lessons.items():
            with st.container(border=True, height="stretch", gap="xsmall"):
                title = elements.escape_markdown(_format_title(course, lesson))
                title += _format_check_mark(lesson.exercise_keys)
                st.button(f"**{title}**", f"card {name}", on_click=_open_step, args=(course, name), type="tertiary")
                elements.render_caption(lesson.summary)
    st.subheader("Glossary", anchor="glossary")
    definitions = {term: templates.get_definition(term, course.glossary) for term in course.glossary}
    entries = "".join(
        f"<div><dt>{html.escape(term)}</dt><dd>{html.escape(definitions[term])}</dd></div>"
        for term in sorted(definitions, key=str.casefold)
    )
    st.html(f'<dl class="pd-glossary">{entries}</dl>')


def _render_markdown(context: LessonStepContext, source: str, scenario: Scenario) -> None:
    st.markdown(context.render_markdown(source, scenario), unsafe_allow_html=True)


def _render_feedback(is_correct: bool, text: str) -> None:
    st.html(f'<p class="pd-verdict {"good" if is_correct else "bad"}" role="status">{html.escape(text)}</p>')


def _render_question(context: LessonStepContext, scenario: Scenario) -> bool:
    """Render the options, or the feedback once one is selected. Return whether the question is answered."""
    texts = [context.render_text(option.text, scenario) for option in context.step.options]
    if not 1 <= scenario.lesson.selected_option <= len(texts):
        with st.container(key="lesson-options", gap="xsmall"):
            for number, text in enumerate(texts, 1):
                st.button(
                    elements.escape_markdown(text),
                    f"option {number}",
                    on_click=_complete_step,
                    args=(context, number),
                    width="stretch",
                )
        return False
    is_correct = context.correct_option == scenario.lesson.selected_option
    _render_feedback(
        is_correct, f"{'Right.' if is_correct else 'Not so. The answer is'} “{texts[context.correct_option - 1]}”"
    )
    _render_markdown(context, context.step.explanation, scenario)
    return True


def _render_challenge(context: LessonStepContext, scenario: Scenario) -> bool:
    """Render the submit button, and feedback while the submitted scenario is current. Return whether it passed."""
    submitted: Scenario | None = state.get_session().widget_state.get(_SUBMITTED_SCENARIO_KEY)
    is_submitted = (
        submitted is not None
        and submitted.lesson.loaded_step == context.key
        and not scenario_overrides.find_changed_fields(submitted, scenario)
    )
    failure_message = context.find_failure_message(scenario) if is_submitted else ""
    if is_submitted and not failure_message:
        if context.key not in scenario.lesson.completed_steps:
            _complete_step(context)
            st.rerun()
        _render_feedback(True, "Challenge met.")
        _render_markdown(context, context.step.explanation, scenario)
        return True
    st.button(
        "Check my answer",
        type="primary",
        on_click=lambda: state.get_session().widget_state.update({_SUBMITTED_SCENARIO_KEY: state.get_scenario()}),
    )
    if failure_message:
        _render_feedback(False, f"Not yet. {failure_message}")
    return False


def _render_next_button(course: Course, context: LessonStepContext) -> None:
    names = list(course.lessons)
    if context.number < len(context.lesson.steps):
        text = f"Next: {context.lesson.steps[context.number].title}"
        on_click = partial(_open_step, course, context.lesson.name, context.number + 1)
    elif later_lessons := names[names.index(context.lesson.name) + 1 :]:
        text = "Next lesson"
        on_click = partial(_open_step, course, later_lessons[0])
    else:
        text = "All lessons"
        on_click = partial(_open_step, course, "")
    st.button(elements.escape_markdown(text), "onward", on_click=on_click, type="primary")


def _catch_input_errors(render: Callable[[], object]) -> None:
    """Call ``render`` and show any ``InputError`` as a note, so that the rest of the page stays usable."""
    try:
        render()
    except InputError as error:
        elements.render_notes([str(error)])


def _render_controls(context: LessonStepContext, scenario: Scenario) -> None:
    if context.step.presets:
        bindings.bind_scenario(
            f"switch {context.key}", context.find_active_preset(scenario), context.apply_preset
        ).segmented_control(
            "Setting",
            list(context.step.presets),
            format_func=elements.escape_markdown,
            required=True,
            label_visibility="collapsed",
        )
    controls = [widget_registry.CONTROLS[name] for name in context.step.controls]
    with st.container(key="lesson-dials", horizontal=True, gap="medium"):
        for control in (control for control in controls if not control.is_full_width):
            _catch_input_errors(partial(control.render, scenario))
    for control in (control for control in controls if control.is_full_width):
        control.render(scenario)


def _render_figures(context: LessonStepContext, scenario: Scenario, is_answered: bool) -> None:
    step = context.step
    if step.live_text and (is_answered or not step.options):
        elements.render_sentence(context.render_text(step.live_text, scenario), strong=True)
    inputs = context.build_figure_inputs(scenario, is_answered)
    for name in step.reveal_figures if is_answered and step.reveal_figures else step.figures:
        widget_registry.FIGURES[name](inputs)


def _render_step_navigation(course: Course, context: LessonStepContext) -> None:
    lesson = context.lesson
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        with st.container(key="lesson-title"):
            elements.render_headline(_format_title(course, lesson))
        for number, step in enumerate(lesson.steps, 1):
            st.button(
                elements.escape_markdown(step.title) + _format_check_mark({lesson.get_step_key(number)}),
                f"step-{number}",
                on_click=_open_step,
                args=(course, lesson.name, number),
                type=_get_button_type(is_current=number == context.number),
            )


def _render_lesson(course: Course, context: LessonStepContext) -> None:
    _render_step_navigation(course, context)
    scenario = state.get_scenario()
    step = context.step
    if context.has_external_changes(scenario):
        elements.render_notes(
            ["The data or the model has been changed outside this lesson, so its words no longer apply."]
        )
        st.button(
            "Start this step again",
            on_click=_open_step,
            args=(course, context.lesson.name, context.number),
            type="primary",
        )
        return
    text_column, figure_column = st.columns([2, 3], gap="medium")
    with figure_column, st.container(key=f"lesson-controls {context.key}"):
        _render_controls(context, scenario)
    with text_column, st.container(key="lesson-words"):
        _render_markdown(context, step.text, scenario)
        is_answered = bool(step.options) and _render_question(context, scenario)
        can_advance = _render_challenge(context, scenario) if step.checks else (is_answered or not step.options)
        if can_advance:
            _render_next_button(course, context)
    with figure_column, st.container(key="lesson-figures"):
        _catch_input_errors(partial(_render_figures, context, scenario, is_answered))
        elements.render_caption(
            widget_registry.format_provenance(scenario, [*step.controls, *step.figures, *step.reveal_figures])
        )


def render_page() -> None:
    """Render the page. The lesson's data and model are applied to the scenario only when a step is entered."""
    st.html(Path(__file__).with_name("lessons.css"))
    course = loader.load_course()
    options = state.get_scenario().lesson
    _render_sidebar(course)
    lesson = course.lessons.get(options.name)
    if lesson is None:
        elements.render_notes([f"The lesson “{options.name}” is not on offer."] if options.name else [])
        _render_overview(course)
        return
    context = LessonStepContext(lesson, min(max(options.step, 1), len(lesson.steps)), course.glossary)
    if options.loaded_step != context.key:  # the URL names the step but lacks its scenario
        step_scenario = context.enter_step(state.get_scenario())
        state.get_session().update_scenario(lambda _: step_scenario)
        url_sync.write_url()
    _render_lesson(course, context)
