"""Load and validate the lessons and the glossary from TOML files.

The ``Key`` of each field is its name in those files, as documented in docs/teaching.md.
"""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from polydomain.errors import InputError, require_choice
from polydomain.utils.deserialisation import Key, deserialise_value, serialise_value
from polydomain_pages.dashboard.lessons import templates, widget_registry
from polydomain_pages.dashboard.lessons.scenario_overrides import UrlFields, as_url_fields

BUNDLED_DIRECTORY = Path(__file__).parent / "content"
DIRECTORY_ENV_VAR = "POLYDOMAIN_LESSONS"
GLOSSARY_FILE_NAME = "glossary.toml"


class LessonError(InputError):
    """An error in a lesson file, as opposed to an invalid choice by the student."""


@dataclass(frozen=True)
class Option:
    """One answer to a question. It is correct if the Jinja expression ``condition`` is true."""

    text: Annotated[str, Key("text")] = ""
    condition: Annotated[str, Key("right")] = ""


@dataclass(frozen=True)
class Check:
    """One requirement of a challenge. ``failure_message`` is shown if the Jinja expression ``condition`` is false."""

    condition: Annotated[str, Key("that")] = ""
    failure_message: Annotated[str, Key("otherwise")] = ""


@dataclass(frozen=True)
class Step:
    """One screen: a question if it has ``options``, a challenge if it has ``checks``, and otherwise ungraded."""

    title: Annotated[str, Key("title")] = ""
    text: Annotated[str, Key("text")] = ""
    initial_fields: Annotated[UrlFields, Key("opening")] = field(default_factory=dict)
    """URL fields that are applied after ``Lesson.initial_fields``."""
    variables: Annotated[dict[str, str], Key("let")] = field(default_factory=dict)
    """Jinja expressions by name, available in all of the step's texts and conditions."""
    controls: Annotated[tuple[str, ...], Key("controls")] = ()
    presets: Annotated[dict[str, UrlFields], Key("switch")] = field(default_factory=dict)
    """URL fields by button label, shown as a segmented control."""
    live_text: Annotated[str, Key("reading")] = ""
    """A template for the sentence above the figures, rendered again after each change."""
    figures: Annotated[tuple[str, ...], Key("figures")] = ()
    compared_models: Annotated[dict[str, UrlFields], Key("compare")] = field(default_factory=dict)
    """URL fields by model name, for the figures that compare several models."""
    options: Annotated[tuple[Option, ...], Key("options")] = ()
    reveal_figures: Annotated[tuple[str, ...], Key("reveal")] = ()
    """The figures that replace ``figures`` once the question is answered."""
    reveal_fields: Annotated[UrlFields, Key("reveal_at")] = field(default_factory=dict)
    """URL fields that are applied to the figures' scenario once the question is answered."""
    checks: Annotated[tuple[Check, ...], Key("checks")] = ()
    explanation: Annotated[str, Key("after")] = ""
    """A Markdown template, shown once the question is answered or all checks pass."""

    def prepend_variables(self, source: str) -> str:
        """Return the template ``source``, preceded by a Jinja ``set`` statement for each of ``variables``."""
        return "".join(f"{{% set {name} = {expression} %}}" for name, expression in self.variables.items()) + source


@dataclass(frozen=True)
class Lesson:
    """The content of one lesson file."""

    title: Annotated[str, Key("title")] = ""
    summary: Annotated[str, Key("summary")] = ""
    initial_fields: Annotated[UrlFields, Key("opening")] = field(default_factory=dict)
    steps: Annotated[tuple[Step, ...], Key("step")] = ()
    file_name: Annotated[str, Key("file")] = ""

    @property
    def name(self) -> str:
        """The lesson's name in URLs: the file's stem without its numeric prefix."""
        return re.sub(r"^\d+-", "", Path(self.file_name).stem)

    def get_step_key(self, number: int) -> str:
        """Return the key of step ``number`` (1-based), which is unique across lessons."""
        return f"{self.name}.{number}"

    @property
    def exercise_keys(self) -> set[str]:
        """The keys of the steps that are questions or challenges."""
        return {self.get_step_key(number) for number, step in enumerate(self.steps, 1) if step.options or step.checks}


@dataclass(frozen=True)
class Course:
    """The valid lessons by name, the merged glossary, and an error message for each invalid file."""

    lessons: dict[str, Lesson]
    glossary: dict[str, str]
    problems: list[str]


@contextmanager
def add_error_location(location: str, *error_types: type[Exception]) -> Iterator[None]:
    """Re-raise exceptions of ``error_types`` as ``LessonError``, with ``location`` before the message."""
    try:
        yield
    except error_types as error:
        separator = ", " if isinstance(error, LessonError) else ": "
        raise LessonError(f"{location}{separator}{str(error).rstrip('.')}.") from error


def _stringify_url_fields(table: Any) -> Any:
    """Convert the URL fields in a TOML table to strings. Values of the wrong type are left for schema validation."""
    if not isinstance(table, dict):
        return table

    def convert_fields(values: Any) -> Any:
        return as_url_fields(values) if isinstance(values, dict) else values

    converted = dict(table)
    for name, value in table.items():
        if name in ("opening", "reveal_at"):
            converted[name] = convert_fields(value)
        elif name in ("switch", "compare") and isinstance(value, dict):
            converted[name] = {label: convert_fields(fields) for label, fields in value.items()}
    return converted


def _require_keys(instance: object, *keys: str) -> None:
    """Raise ``InputError`` if the field of ``instance`` that is stored under any of the TOML ``keys`` is empty."""
    values = serialise_value(instance)
    for key in keys:
        if not values[key]:
            raise InputError(f"“{key}” is missing")


def _parse_step(table: Any, glossary: templates.Glossary) -> Step:
    step = deserialise_value(Step, _stringify_url_fields(table), "a step")
    _require_keys(step, "title", "text")
    for name in step.controls:
        require_choice("control", name, widget_registry.CONTROLS)
    for name in (*step.figures, *step.reveal_figures):
        require_choice("figure", name, widget_registry.FIGURES)
    if step.options and (step.checks or step.controls or step.presets):
        raise InputError("a question cannot have checks, controls or a switch; give those a step of their own")
    if step.checks and not (step.controls or step.presets):
        raise InputError("a challenge needs controls or a switch to meet it with")
    if not all(step.presets.values()):
        raise InputError("each setting of a switch needs a field")
    # The empty template validates the step's variables on their own.
    sources = ["", step.text, step.live_text, step.explanation]
    for option in step.options:
        _require_keys(option, "text", "right")
        sources += [option.text, templates.as_template(option.condition)]
    for check in step.checks:
        _require_keys(check, "that", "otherwise")
        sources += [check.failure_message, templates.as_template(check.condition)]
    for source in sources:
        templates.validate_template(step.prepend_variables(source), glossary)
    return step


@lru_cache(maxsize=128)
def _parse_lesson(file_name: str, text: str, glossary: tuple[tuple[str, str], ...]) -> Lesson:
    table = tomllib.loads(text)
    step_tables = table.pop("step", None)
    lesson = deserialise_value(Lesson, _stringify_url_fields(table))
    _require_keys(lesson, "title")
    if not (isinstance(step_tables, list) and step_tables):
        raise InputError("a lesson needs at least one [[step]]")
    steps = []
    for number, step_table in enumerate(step_tables, 1):
        with add_error_location(f"step {number}", InputError):
            steps.append(_parse_step(step_table, dict(glossary)))
    return replace(lesson, steps=tuple(steps), file_name=file_name)


def load_course() -> Course:
    """Load the bundled lessons, then those in ``$POLYDOMAIN_LESSONS``, which replace any of the same name.

    The files are read on every call, so that an author sees an edit on reloading the page.
    """
    course = Course({}, {}, [])
    directories = [BUNDLED_DIRECTORY]
    if custom_directory := os.environ.get(DIRECTORY_ENV_VAR):
        directories.append(Path(custom_directory))
        if not directories[-1].is_dir():
            course.problems.append(f"{DIRECTORY_ENV_VAR} names “{custom_directory}”, which is not a directory.")
    paths = [path for directory in directories for path in sorted(directory.glob("[!.]*.toml"))]
    # Glossaries are loaded first, because each lesson's terms are validated against them.
    for path in sorted(paths, key=lambda path: path.name != GLOSSARY_FILE_NAME):
        try:
            with add_error_location(path.name, ValueError, TypeError, OSError):
                text = path.read_text(encoding="utf-8-sig")
                if path.name == GLOSSARY_FILE_NAME:
                    course.glossary.update(deserialise_value(dict[str, str], tomllib.loads(text)))
                else:
                    lesson = _parse_lesson(path.name, text, tuple(course.glossary.items()))
                    course.lessons[lesson.name] = lesson
        except LessonError as error:
            course.problems.append(str(error))
    return course
