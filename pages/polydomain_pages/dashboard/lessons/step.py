"""Evaluate a lesson step against a scenario: render its texts, find the correct option and run its checks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

from jinja2 import TemplateError

from polydomain.errors import InputError
from polydomain_pages.analyses import job_plans
from polydomain_pages.dashboard.lessons import scenario_overrides, templates, widget_registry
from polydomain_pages.dashboard.lessons.loader import Lesson, LessonError, Step, add_error_location
from polydomain_pages.dashboard.lessons.template_context import ScenarioFacts
from polydomain_pages.scenario import query_string
from polydomain_pages.scenario.scenario import Scenario


@dataclass(frozen=True)
class LessonStepContext:
    """Step ``number`` (1-based) of ``lesson``, with the glossary for its tooltips."""

    lesson: Lesson
    number: int
    glossary: templates.Glossary

    @property
    def step(self) -> Step:
        """The step's definition."""
        return self.lesson.steps[self.number - 1]

    @property
    def key(self) -> str:
        """The step's identifier, unique across lessons."""
        return self.lesson.get_step_key(self.number)

    @property
    def _location(self) -> str:
        return f"{self.lesson.file_name}, step {self.number}"

    def _apply_url_fields(self, scenario: Scenario, fields: scenario_overrides.UrlFields) -> Scenario:
        with add_error_location(self._location, InputError):
            return scenario_overrides.apply_url_fields(scenario, fields)

    @cached_property
    def initial_scenario(self) -> Scenario:
        """The default scenario with the lesson's initial fields applied, and then the step's."""
        return self._apply_url_fields(
            self._apply_url_fields(Scenario.create_initial(), self.lesson.initial_fields), self.step.initial_fields
        )

    def enter_step(self, scenario: Scenario) -> Scenario:
        """Return ``scenario`` with the lesson-controlled fields reset to the start of this step."""
        options = replace(
            scenario.lesson, name=self.lesson.name, step=self.number, loaded_step=self.key, selected_option=0
        )
        return replace(scenario_overrides.copy_controlled_fields(scenario, self.initial_scenario), lesson=options)

    def has_external_changes(self, scenario: Scenario) -> bool:
        """Return whether a lesson-controlled field was changed that none of the step's controls or presets can set."""
        editable_fields = {widget_registry.CONTROLS[name].scenario_field for name in self.step.controls}
        for name in self.step.presets:
            editable_fields |= scenario_overrides.find_changed_fields(
                self.initial_scenario, self.apply_preset(self.initial_scenario, name)
            )
        return bool(scenario_overrides.find_changed_fields(self.initial_scenario, scenario) - editable_fields)

    def apply_preset(self, scenario: Scenario, preset_name: str) -> Scenario:
        """Return ``scenario`` with the fields of ``step.presets[preset_name]`` applied."""
        return scenario_overrides.copy_controlled_fields(
            scenario, self._apply_url_fields(scenario, self.step.presets[preset_name])
        )

    def build_figure_inputs(self, scenario: Scenario, is_answered: bool) -> widget_registry.FigureInputs:
        """Return the scenarios that the step's figures display."""
        displayed = self._apply_url_fields(scenario, self.step.reveal_fields) if is_answered else scenario
        compared_scenarios = {
            name: self._apply_url_fields(displayed, fields) for name, fields in self.step.compared_models.items()
        }
        return widget_registry.FigureInputs(displayed, compared_scenarios or {job_plans.USER_MODEL_NAME: displayed})

    def find_active_preset(self, scenario: Scenario) -> str | None:
        """Return the name of the first preset that matches ``scenario``, or ``None``.

        Only a preset's first field is compared, because the step's controls may have changed its other fields.
        """
        url_fields = query_string.encode_scenario(scenario)
        for name, (first_field, *_) in self.step.presets.items():
            preset_fields = query_string.encode_scenario(self.apply_preset(scenario, name))
            if preset_fields.get(first_field) == url_fields.get(first_field):
                return name
        return None

    def _render_template(self, render: Callable[[str, templates.Context], str], source: str, scenario: Scenario) -> str:
        """Render ``source``. The student's ``InputError`` propagates; template errors become ``LessonError``."""
        try:
            return render(
                self.step.prepend_variables(source),
                {"start": ScenarioFacts(self.initial_scenario), "now": ScenarioFacts(scenario)},
            )
        except InputError:
            raise
        except (TemplateError, TypeError, ValueError, ArithmeticError) as error:
            raise LessonError(f"{self._location}: {str(error).rstrip('.')}.") from error

    def render_markdown(self, source: str, scenario: Scenario) -> str:
        """Render the template ``source`` as Markdown with glossary tooltips."""
        return self._render_template(partial(templates.render_markdown, glossary=self.glossary), source, scenario)

    def render_text(self, source: str, scenario: Scenario) -> str:
        """Render the template ``source`` as one line of plain text."""
        return self._render_template(templates.render_text, source, scenario)

    def _evaluate_condition(self, condition: str, scenario: Scenario) -> bool:
        return bool(self.render_text(templates.as_template(condition), scenario))

    @property
    def correct_option(self) -> int:
        """The number (1-based) of the only option whose condition is true for ``initial_scenario``."""
        correct_options = [
            number
            for number, option in enumerate(self.step.options, 1)
            if self._evaluate_condition(option.condition, self.initial_scenario)
        ]
        if len(correct_options) != 1:
            raise LessonError(f"{self._location}: exactly one option must be right, but {len(correct_options)} are.")
        return correct_options[0]

    def find_failure_message(self, scenario: Scenario) -> str:
        """Return the message of the first failing check, or an empty string if all checks pass."""
        try:
            failed_check = next(
                (check for check in self.step.checks if not self._evaluate_condition(check.condition, scenario)), None
            )
            if failed_check is None:
                return ""
            return self.render_text(failed_check.failure_message, scenario) or "Keep trying."
        except LessonError:
            raise
        except InputError as error:
            return str(error)
