"""A link, a scenario file, a derivation and a lesson that set every key to a value other than its default."""

import json
import re
from dataclasses import astuple
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from polydomain.persistence.model_file import load_model
from polydomain_datasets.own.feature_derivation import Derivation
from polydomain_pages.dashboard.lessons import loader, template_context, templates, widget_registry
from polydomain_pages.dashboard.lessons.step import LessonStepContext
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.scenario import file_format, query_string
from polydomain_pages.scenario.user_data import DataSource

FIXTURES = Path(__file__).parents[1] / "fixtures" / "scenarios"
QUERY = dict(parse_qsl(urlsplit((FIXTURES / "link-1-all-keys.txt").read_text(encoding="utf-8").strip()).query))


def test_every_link_key_round_trips():
    scenario, problems = query_string.decode_scenario(QUERY)
    assert not problems
    assert query_string.encode_scenario(scenario) == QUERY
    assert {*QUERY, "feature-curves", "given"} == {"v", *query_string.CODECS}  # those keys are newer than the fixture


def test_page_option_keys_map_to_fields():
    scenario, _ = query_string.decode_scenario(QUERY)
    assert astuple(scenario.sandbox) == (0.1, 0.2, 0.35, 0.45, 17, 6)
    assert astuple(scenario.adapt) == (
        *("1 · workday", "2 · day off", 7, 20, True, "1-nn", ("coral", "gfk")),
        *("gfk", 0.4, "coral", 0.2, 0.7, 15.0),
    )
    assert astuple(scenario.views) == (
        *("columns", "pixels", "fourier", ("hour",), ("weather", "year"), 0.3),
        *("gmlda", "4", "0.1", "10", "0.01", 1, 2, "accuracy", 3),
    )
    assert astuple(scenario.network) == ("train", 12, "3 · workday", "32", "discs", "one-hot", "8", 2)
    assert astuple(scenario.lesson) == ("who-shares", 2, "who-shares.2", 3, ("one-or-many.1", "who-shares.1"))


def test_unknown_key_is_reported():
    _, problems = query_string.decode_scenario({"sead": "3", "utm_source": "mail"})
    assert problems == ["The link has unknown fields, which were ignored: sead."]


def test_every_role_and_read_option_round_trips():
    content = (FIXTURES / "scenario-1-all-keys.json").read_bytes()
    scenario, problems = file_format.deserialise_scenario(content).restore_scenario(
        DataSource(str(FIXTURES / "clinics.csv"), "clinics.csv")
    )
    assert not problems
    assert json.loads(file_format.serialise_scenario(scenario)) == json.loads(content)
    assert FitJob.from_scenario(scenario).compute_outcome().score.mean == pytest.approx(1.214953, abs=1e-5)


def test_every_derivation_key_round_trips():
    expected = load_model(FIXTURES.parent / "models" / "stacked-1.safetensors").derivation_
    derivation = Derivation.from_json(expected)
    assert None not in astuple(derivation.reading)
    assert json.dumps(derivation.to_json()) == json.dumps(expected)


@pytest.fixture
def lesson(monkeypatch):
    monkeypatch.setenv(loader.DIRECTORY_ENV_VAR, str(FIXTURES.parent / "lessons"))
    course = loader.load_course()
    assert not course.problems
    return course.lessons["all-keys"]


def test_lesson_fixture_uses_every_key_control_figure_and_fact(lesson):
    question, challenge = lesson.steps
    assert all(astuple(lesson))
    assert all(map(any, zip(astuple(question), astuple(challenge), strict=True)))
    assert set(challenge.controls) == set(widget_registry.CONTROLS)
    assert set(question.figures) == set(widget_registry.FIGURES)
    assert set(re.findall(r"start\.(\w+)", question.prepend_variables(question.text))) == set(
        template_context.FACT_GETTERS
    )


def test_shift_keys_map_to_fields(lesson):
    step_context = LessonStepContext(lesson, 1, {})
    assert (
        templates.render_text(
            lesson.steps[1].live_text, {"now": template_context.ScenarioFacts(step_context.initial_scenario)}
        )
        == "0.2 0.7 15 3"
    )
