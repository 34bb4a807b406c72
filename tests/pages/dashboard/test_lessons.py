"""Test the lessons' answers and challenges, custom lesson files, and the page's effect on the scenario."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from polydomain.descriptors.matrix import Matrix
from polydomain.evaluation.trial import Trial
from polydomain.methods import Recipe
from polydomain.utils.deserialisation import serialise_value
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_pages import ENTRY
from polydomain_pages.dashboard.lessons import loader, scenario_overrides, template_context, templates, widget_registry
from polydomain_pages.dashboard.lessons.step import LessonStepContext
from polydomain_pages.scenario.scenario import HIDEABLE_CONTROLS, Scenario
from support.charts import get_charts
from support.user_actions import find_widget

GUIDE = (Path(__file__).parents[3] / "docs" / "teaching.md").read_text(encoding="utf-8")
SAMPLE_LESSON = re.search(r"```toml\n(.*?)```", GUIDE, re.DOTALL)[1]
COURSE = loader.load_course()


def load_step(key):
    name, number = key.split(".")
    course = loader.load_course()
    return LessonStepContext(course.lessons[name], int(number), course.glossary)


def make_field_edit(**values):
    return lambda old: scenario_overrides.apply_url_fields(
        old, scenario_overrides.as_url_fields({name.replace("_", "-"): value for name, value in values.items()})
    )


def make_z_edit(*rows):
    return lambda old: old.with_recipe(descriptor=Matrix.of("abcd"[: len(rows)], old.z.domains, rows))


def make_attribute_edit(*cells):
    def flip_cells(old):
        Z, values = old.class_z, old.class_z.values.copy()
        for row, digit in cells:
            values[Z.rows.index(row), digit] = 1 - values[Z.rows.index(row), digit]
        return replace(old, attributes=Matrix.of(Z.rows, Z.domains, values))

    return flip_cells


# The explanations assume these answers, so an engine change that alters one must fail a test.
EXPECTED_ANSWERS = {
    "one-or-many.1": "One model for all",
    "who-shares.1": "It beats both",
    "one-equation.1": "MTFL",
    "zero-shot.1": "Distributed",
    "zero-shot.3": "(autumn · workday) + (summer · day off) −",
    "many-outputs.1": "It stays about the same",
    "when-it-hurts.1": "Direct",
    "shift.1": "Line up",
    "unseen-classes.1": "Better than a coin",
}
ONE_HOT_ROWS = ([1, 0, 0], [0, 1, 0], [0, 0, 1])
SWAPPED_CELLS = (("lower left", 5), ("lower left", 6))
# By step key: an edit that solves the challenge, then similar edits that do not.
CHALLENGES = {
    "one-or-many.3": [make_field_edit(sharing=0.7), make_field_edit(sharing=1), make_field_edit(sharing=0.1)],
    "who-shares.2": [
        make_z_edit(*ONE_HOT_ROWS, [1, 1, 1]),
        make_z_edit(*ONE_HOT_ROWS, [1, 1, 0]),
        make_field_edit(z="one-hot+constant"),
    ],
    "who-shares.3": [make_z_edit([1, 1, 1]), make_z_edit([0, 0, 0]), make_z_edit([1, 0, 0], [1, 1, 1])],
    "one-equation.3": [
        make_field_edit(method="tnmtl", penalty=0.05),
        make_field_edit(method="tnmtl", penalty=0.02),
        make_field_edit(method="tnmtl", penalty=0.2),
    ],
    "zero-shot.4": [
        make_field_edit(hold=["spring · workday", "summer · day off", "autumn · day off"]),
        make_field_edit(hold=["spring · workday", "autumn · workday", "autumn · day off"]),
        lambda old: replace(old, held_out=()),
    ],
    "many-outputs.3": [make_field_edit(rank=[8, 3]), make_field_edit(rank=[20, 3]), make_field_edit(rank=[9, 1])],
    "when-it-hurts.3": [
        make_field_edit(sandbox_own=2),
        make_field_edit(sandbox_factor=2),
        make_field_edit(sandbox_shared=0),
    ],
    "shift.3": [
        make_field_edit(adapt_imbalance=0.9),
        make_field_edit(adapt_covariate=2),
        make_field_edit(adapt_rotation=90),
    ],
    "unseen-classes.3": [
        make_attribute_edit(*SWAPPED_CELLS),
        make_attribute_edit(SWAPPED_CELLS[0]),
        make_attribute_edit(*SWAPPED_CELLS, ("top", 1)),
    ],
}


def test_all_exercises_are_covered_and_each_lesson_has_question_and_challenge():
    assert not COURSE.problems
    assert {*EXPECTED_ANSWERS, *CHALLENGES} == {
        key for lesson in COURSE.lessons.values() for key in lesson.exercise_keys
    }
    for keys in (EXPECTED_ANSWERS, CHALLENGES):
        assert {key.split(".")[0] for key in keys} == set(COURSE.lessons)


@pytest.mark.parametrize("key", EXPECTED_ANSWERS)
def test_correct_option_matches_expected_answer(key):
    context = load_step(key)
    assert context.step.options[context.correct_option - 1].text.startswith(EXPECTED_ANSWERS[key])


@pytest.mark.parametrize("key", CHALLENGES)
def test_challenge_accepts_solution_and_rejects_initial_scenario_and_wrong_edits(key):
    context, (solve, *failing_edits) = load_step(key), CHALLENGES[key]
    assert context.find_failure_message(solve(context.initial_scenario)) == ""
    assert context.render_markdown(context.step.explanation, solve(context.initial_scenario))
    for attempt in (context.initial_scenario, *(edit(context.initial_scenario) for edit in failing_edits)):
        assert context.find_failure_message(attempt)
        assert not context.has_external_changes(attempt)


def test_lesson_text_has_no_hard_coded_numbers():
    for lesson in COURSE.lessons.values():
        for step in lesson.steps:
            texts = [step.text, step.live_text, step.explanation, *(option.text for option in step.options)]
            for text in (*texts, *(check.failure_message for check in step.checks)):
                assert not re.search(r"\d", re.sub(r"\{\{.*?\}\}", "", text, flags=re.DOTALL)), text


def test_rendered_error_matches_direct_fit():
    error = Trial.split(CATALOGUE["bike"].task(), 0.01, 0).run(Recipe("sdl")).score.mean
    context = load_step("one-or-many.1")
    assert f"miss by {error:.1f} rentals" in context.render_text(context.step.explanation, context.initial_scenario)


def test_interpolated_values_are_escaped():
    text = templates.render_markdown("[[Domains]] {{ now }}", {"now": "<b>![](u) [[z]]"}, {"domain": 'A "place".'})
    assert text.endswith(r'data-meaning="A &quot;place&quot;.">Domains</span> \<b\>\!\[\]\(u\) \[\[z\]\]')


def test_guide_documents_all_lesson_keys():
    names = {
        *widget_registry.CONTROLS,
        *widget_registry.FIGURES,
        *template_context.FACT_GETTERS,
        *COURSE.lessons,
        *HIDEABLE_CONTROLS,
        *serialise_value(loader.Step()),
    }
    assert names - set(re.findall(r"`([\w-]+)`", GUIDE)) == set()


def open_lessons(**query):
    app = AppTest.from_file(str(ENTRY), default_timeout=120)
    app.query_params.update({name.replace("_", "-"): text for name, text in query.items()})
    app.run()  # AppTest discovers the pages during the first run
    return app.switch_page("views/lessons.py").run()


def get_page_text(app):
    assert not app.exception
    return " ".join([*(element.proto.body for element in app.get("html")), *(block.value for block in app.markdown)])


def click_button(app, label):
    return next(button for button in app.button if button.label.replace("\\", "").startswith(label)).click().run()


def test_overview_preserves_scenario_and_undo_reverts_opening_a_lesson():
    app = open_lessons(data="digits", method="feda", title="Mine")
    session = app.session_state["session"]
    user_scenario = replace(Scenario.create_initial("digits"), recipe=Recipe("feda", rank="full"), title="Mine")
    assert "Negative transfer" in get_page_text(app)
    assert session.scenario == user_scenario
    click_button(app, "1. One model")
    assert (session.scenario.data_config.dataset_key, session.scenario.train_fraction, session.scenario.title) == (
        "bike",
        0.01,
        "Mine",
    )
    session.undo_edit()
    assert session.scenario == user_scenario


def test_short_url_opens_step_and_full_url_restores_progress():
    app = open_lessons(lesson_name="one-or-many", lesson_step="99", hide="pages")
    assert find_widget(app, "sharing").value == 0
    find_widget(app, "sharing").set_value(0.7).run()
    assert "Challenge met" in get_page_text(click_button(app, "Check my answer"))
    reopened = open_lessons(**app.query_params)
    assert reopened.session_state["session"].scenario == app.session_state["session"].scenario
    assert reopened.session_state["session"].scenario.hidden_controls == ("pages",)
    assert "Challenge met" not in get_page_text(find_widget(app, "sharing").set_value(1.0).run())


def test_external_change_blocks_challenge_until_restart():
    app = open_lessons(lesson_name="one-or-many", lesson_step="3")
    app.session_state["session"].update_scenario(lambda old: replace(old, train_fraction=0.5))
    assert "changed outside this lesson" in get_page_text(app.run())
    assert "Check my answer" not in [button.label for button in app.button]
    assert "Not yet" in get_page_text(click_button(click_button(app, "Start this step again"), "Check my answer"))


def test_unknown_lesson_name_is_reported_and_escaped():
    assert "The lesson “&lt;b&gt;” is not on offer" in get_page_text(open_lessons(lesson_name="<b>"))


@pytest.fixture
def lessons_directory(tmp_path, monkeypatch):
    monkeypatch.setenv(loader.DIRECTORY_ENV_VAR, str(tmp_path))
    return tmp_path


def test_sample_lesson_from_guide_can_be_completed(lessons_directory):
    (lessons_directory / "9-late.toml").write_text(
        SAMPLE_LESSON.replace("[[SDL]]", "[[Our word]]"), encoding="utf-8-sig"
    )
    (lessons_directory / "glossary.toml").write_text('"Our word" = "Its meaning."')
    app = open_lessons(lesson_name="late")
    assert "9. How much data" in get_page_text(app)
    assert 'data-meaning="Its meaning."' in get_page_text(app)
    assert "Right." in get_page_text(click_button(app, "Cut the error"))
    assert "Not yet. It is still" in get_page_text(click_button(click_button(app, "Next"), "Check my answer"))
    find_widget(app, "train_fraction").set_value(0.5).run()
    assert "Challenge met" in get_page_text(click_button(app, "Check my answer"))
    assert app.session_state["session"].scenario.lesson.completed_steps == ("late.1", "late.2")


def test_all_controls_and_figures_render(lessons_directory):
    (lessons_directory / "all.toml").write_text(
        'title = "All"\nopening = { method = "rmtl", hold = "winter · workday", zero-shot-share = 0.1 }\n'
        f'[[step]]\ntitle = "All"\ntext = "All"\ncontrols = {list(widget_registry.CONTROLS)}\n'
        f"figures = {list(widget_registry.FIGURES)}",
        encoding="utf-8",
    )
    app = open_lessons(lesson_name="all")
    assert "pd-note" not in re.sub(r"<style>.*?</style>", "", get_page_text(app), flags=re.DOTALL)
    assert len(get_charts(app)) == len(widget_registry.FIGURES) - len(app.latex)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('title = "How', "title = How", "late.toml: Invalid value (at line 1"),
        ("summary", "sumary", "late.toml: 'sumary' is not known"),
        ("share = 0.01", "shar = 0.01", "late.toml: “shar” is no field of a link"),
        ("[[step]]", "[[steps]]", "late.toml: 'steps' is not known"),
        ('text = "Halve the error."', "", "late.toml, step 2: “text” is missing"),
        ('["share"]', '"share"', "step 2: 'controls' cannot be 'share'"),
        ('["share"]', '["shares"]', "step 2: Unknown control 'shares'. Choose from: share,"),
        ('["share"]', "[]", "step 2: a challenge needs controls"),
        ('["domains"]', '["pie"]', "step 2: Unknown figure 'pie'"),
        ("[[SDL]]", "[[SLD]]", "step 1: the glossary has no term “SLD”"),
        ("still {{ now.error }}", "still {{ now.eror }}", "step 2: “eror” is no fact"),
        ("0.1).error", "0.1).eror", "step 1: “eror” is no fact"),
        ("{{ later }}", "{{ latter }}", "step 1: Unknown name 'latter'"),
        ("start.error / 2", "start.error /", "step 2: unexpected"),
    ],
)
def test_invalid_file_is_reported_and_other_lessons_load(lessons_directory, old, new, message):
    (lessons_directory / "late.toml").write_text(SAMPLE_LESSON.replace(old, new))
    course = loader.load_course()
    assert message in course.problems[0]
    assert course.lessons.keys() == COURSE.lessons.keys()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"sdl"', '"sld"', "Unknown method 'sld'"),
        ("share=0.1", "share=7", "must be from 0.01 to 0.9"),
        ("later >", "later <", "exactly one option must be right, but 2 are"),
        ("0.75 *", "1 / 0 *", "division by zero"),
        ("0.75 *", "start.column('winter') *", "“winter” is no domain"),
        ("0.75 *", "later.__class__ *", "unsafe"),
    ],
)
def test_runtime_error_names_file_and_step(lessons_directory, old, new, message):
    (lessons_directory / "late.toml").write_text(SAMPLE_LESSON.replace(old, new))
    with pytest.raises(loader.LessonError, match=f"^late.toml, step 1: .*{message}"):
        _ = load_step("late.1").correct_option


def test_missing_lessons_directory_is_reported(lessons_directory):
    lessons_directory.rmdir()
    assert "which is not a directory" in get_page_text(open_lessons())
