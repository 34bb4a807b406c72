"""Complete every lesson in one tab, submitting a wrong answer to each challenge before the correct one."""

import pytest
from playwright.sync_api import expect

from driver import locate_cell
from polydomain_pages.dashboard.lessons import loader

pytestmark = pytest.mark.xdist_group("browser")


class LessonPage:
    """A page object for the Lessons page."""

    def __init__(self, page):
        self.page = page
        self.live_summary = page.locator(".st-key-lesson-figures .pd-title")

    def click_button(self, name):
        self.page.get_by_test_id("stMain").get_by_role("button", name=name).click()

    def wait_until_idle(self):
        self.page.locator("[data-testid=stApp][data-test-script-state=notRunning]").wait_for()
        expect(self.page.locator(".pd-note")).to_have_count(0)

    def answer_question(self, option, is_correct=True):
        self.wait_until_idle()
        self.click_button(option)
        expect(self.page.locator(".pd-verdict")).to_contain_text("Right." if is_correct else "Not so.")
        expect(self.page.locator(".js-plotly-plot").first).to_be_visible()
        self.wait_until_idle()

    def advance_step(self, step, expected_text):
        self.click_button(f"Next: {step}")
        expect(self.page.locator(".st-key-lesson-words")).to_contain_text(expected_text)
        self.wait_until_idle()

    def perform_action(self, action, *arguments):
        """Call ``action(*arguments)`` and wait until ``live_summary`` changes."""
        previous_text = self.live_summary.inner_text()
        action(*arguments)
        expect(self.live_summary).not_to_have_text(previous_text)
        self.wait_until_idle()

    def set_slider(self, name, fraction):
        track = self.page.get_by_test_id("stSlider").filter(has_text=name).get_by_test_id("stSliderTickBar")
        box = track.bounding_box()
        self.page.mouse.click(box["x"] + 1 + fraction * (box["width"] - 2), box["y"] - 4)

    def select_segment(self, name):
        self.page.get_by_test_id("stButtonGroup").get_by_text(name, exact=True).click()

    def expect_check_fails(self, hint):
        self.click_button("Check my answer")
        expect(self.page.locator(".pd-verdict.bad")).to_contain_text(hint)
        expect(self.page.locator(".st-key-onward")).to_have_count(0)
        self.wait_until_idle()

    def expect_check_passes(self):
        self.click_button("Check my answer")
        expect(self.page.locator(".pd-verdict.good")).to_have_text("Challenge met.")
        self.wait_until_idle()


def complete_one_or_many(lesson_page):
    lesson_page.answer_question("A separate model", is_correct=False)
    lesson_page.advance_step("Try", "lead changes hands")
    lesson_page.perform_action(lesson_page.set_slider, "Training share", 0.5)
    expect(lesson_page.live_summary).to_contain_text("separate models win")
    lesson_page.advance_step("Challenge", "Why choose?")
    lesson_page.perform_action(lesson_page.set_slider, "Sharing", 0.08)
    lesson_page.expect_check_fails("look between them")
    lesson_page.perform_action(lesson_page.set_slider, "Sharing", 0.7)


def complete_who_shares(lesson_page):
    lesson_page.answer_question("It beats both")
    lesson_page.advance_step("Build FEDA", "Turn it into")
    lesson_page.click_button("Add row")
    lesson_page.perform_action(lambda: [locate_cell(lesson_page.page, 3, column).click() for column in range(2)])
    lesson_page.expect_check_fails("add one that all share")
    locate_cell(lesson_page.page, 3, 2).click()
    expect(lesson_page.live_summary).to_contain_text("This is FEDA")
    lesson_page.expect_check_passes()
    lesson_page.advance_step("Build Aggregation", "Here is FEDA again")
    lesson_page.perform_action(locate_cell(lesson_page.page, 0, 0).click)
    lesson_page.expect_check_fails("Make all columns equal")
    for index in (1, 2):
        locate_cell(lesson_page.page, index, index).click()
    expect(lesson_page.live_summary).to_contain_text("This is Aggregation")


def complete_one_equation(lesson_page):
    lesson_page.answer_question("MTFL")
    lesson_page.advance_step("Try", "Flip through")
    lesson_page.perform_action(lesson_page.select_segment, "GO-MTL")
    lesson_page.advance_step("Challenge", "kinds of day")
    lesson_page.perform_action(lesson_page.select_segment, "TNMTL")
    lesson_page.expect_check_fails("Which penalty charges for directions?")
    lesson_page.perform_action(lesson_page.page.get_by_role("slider", name="Penalty").press, "ArrowRight")


def complete_zero_shot(lesson_page):
    lesson_page.answer_question("Distributed")
    lesson_page.advance_step("Try", "The thick line")
    lesson_page.perform_action(lesson_page.select_segment, "One-hot Z")
    lesson_page.advance_step("Explain", "Which sum")
    lesson_page.answer_question("− (summer · workday)")
    lesson_page.advance_step("Challenge", "How little")
    for name in ("spring · workday", "autumn · workday"):
        lesson_page.perform_action(lesson_page.click_button, name)
    lesson_page.expect_check_fails("Nothing pins down autumn")
    for name in ("autumn · workday", "summer · day off"):
        lesson_page.perform_action(lesson_page.click_button, name)


def complete_many_outputs(lesson_page):
    lesson_page.answer_question("It stays about the same")
    lesson_page.advance_step("Try", "number of patterns")
    lesson_page.perform_action(lesson_page.select_segment, "Tucker")
    lesson_page.advance_step("Challenge", "Beat them")
    lesson_page.perform_action(lesson_page.set_slider, "K_D", 0.9)
    lesson_page.expect_check_fails("Every pattern over the pixels costs")
    lesson_page.perform_action(lesson_page.set_slider, "K_D", 7 / 29)


def complete_when_it_hurts(lesson_page):
    lesson_page.answer_question("Direct, though")
    lesson_page.advance_step("Try", "simulated world")
    lesson_page.advance_step("Challenge", "Be its enemy")
    lesson_page.perform_action(lesson_page.set_slider, "Factor variation", 0.75)
    lesson_page.expect_check_fails("can no factor describe")
    lesson_page.perform_action(lesson_page.set_slider, "Own variation", 0.9)


def complete_shift(lesson_page):
    lesson_page.answer_question("Line up")
    lesson_page.advance_step("Try", "Three sliders")
    lesson_page.perform_action(lesson_page.select_segment, "Class prior")
    lesson_page.advance_step("Challenge", "was the hero")
    lesson_page.perform_action(lesson_page.set_slider, "Rotation", 0.1)
    lesson_page.expect_check_fails("moves a cloud's centre")
    lesson_page.perform_action(lesson_page.set_slider, "Class imbalance", 1)


def complete_unseen_classes(lesson_page):
    lesson_page.answer_question("far from perfectly")
    lesson_page.advance_step("Try", "imagines")
    lesson_page.perform_action(lesson_page.click_button, "2")
    lesson_page.advance_step("Challenge", "So lie")
    lesson_page.perform_action(locate_cell(lesson_page.page, 4, 5).click)
    lesson_page.expect_check_fails("Describe each digit as the other")
    lesson_page.perform_action(locate_cell(lesson_page.page, 4, 6).click)


LESSON_STEPS = {
    "one-or-many": complete_one_or_many,
    "who-shares": complete_who_shares,
    "one-equation": complete_one_equation,
    "zero-shot": complete_zero_shot,
    "many-outputs": complete_many_outputs,
    "when-it-hurts": complete_when_it_hurts,
    "shift": complete_shift,
    "unseen-classes": complete_unseen_classes,
}
"""By lesson name, the function that performs the lesson's steps up to its final check."""


def test_every_lesson_completes_and_rejects_wrong_answers(open_page):
    page = open_page("/lessons?lesson-name=one-or-many")
    lesson_page = LessonPage(page)
    lessons = list(loader.load_course().lessons.values())
    term = page.locator(".pd-term").first
    term.focus()
    assert "A situation that data come from" in term.evaluate("term => getComputedStyle(term, '::after').content")
    for number, lesson in enumerate(lessons, 1):
        expect(page.locator(".pd-headline")).to_have_text(f"{number}. {lesson.title}")
        LESSON_STEPS[lesson.name](lesson_page)
        lesson_page.expect_check_passes()
        lesson_page.click_button("Next lesson" if number < len(lessons) else "All lessons")
    expect(page.locator(".pd-glossary")).to_contain_text("Zero-shot")
    page.reload()
    expect(page.locator(".st-key-lesson-list button").filter(has_text="✓")).to_have_count(len(lessons))
