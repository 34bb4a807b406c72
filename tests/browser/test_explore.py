"""Explore's continuous interactions: dragging a cell, partial redraws of the charts, and the overlay of hints."""

import operator
import re

import pytest
from playwright.sync_api import expect

from driver import locate_cell, wait_until_idle
from polydomain.descriptors.matrix import Matrix
from polydomain.training.cell_toggles import ToggleEvaluator
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.scenario.scenario import Scenario
from support.user_actions import expect_scenario, read_scenario, wait_until

pytestmark = pytest.mark.xdist_group("browser")
INITIAL_SCENARIO = Scenario.create_initial()
CELL = 6, 0
READ_MARKS = """plots => plots.map(plot => [...plot.querySelectorAll('.point, .hm image, text')]
  .map(mark => [mark.getAttribute('transform'), mark.href?.baseVal, mark.textContent]))"""


def make_scenario(cell_value):
    Z = INITIAL_SCENARIO.z
    values = Z.values.copy()
    values[CELL] = cell_value
    return INITIAL_SCENARIO.with_recipe(descriptor=Matrix.of(Z.rows, Z.domains, values))


def expect_preview(page, cell_value):
    expect(page.locator(".pd-detail")).to_contain_text(f"for winter · workday to {cell_value},")
    score = FitJob.from_scenario(make_scenario(cell_value)).compute_outcome().score.mean
    expect(page.locator(".pd-headline")).to_contain_text(INITIAL_SCENARIO.data_config.metric.format_value(score))


def test_gestures_preview_scores_and_add_one_history_entry_each(open_page):
    page = open_page()
    expect(page.locator(".pd-chart[aria-busy=false] .js-plotly-plot")).to_have_count(3)
    wait_until_idle(page)
    plots = page.locator(".js-plotly-plot")
    initial_marks, history_length = plots.evaluate_all(READ_MARKS), page.evaluate("history.length")
    box = locate_cell(page, *CELL).bounding_box()
    x, y = box["x"] + 10, box["y"] + 10

    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x, y + 8)
    expect_preview(page, 0.9)
    assert wait_until(lambda: all(map(operator.ne, plots.evaluate_all(READ_MARKS), initial_marks, strict=True)))
    wait_until_idle(page)
    marks = plots.evaluate_all(READ_MARKS)  # so small an edit redraws only the traces
    plots.evaluate_all("plots => Promise.all(plots.map(plot => Plotly.redraw(plot)))")
    assert plots.evaluate_all(READ_MARKS) == marks
    page.mouse.move(x, y - 80, steps=10)
    expect_preview(page, 2)
    page.mouse.up()
    expect_scenario(page, make_scenario(2))
    assert page.evaluate("history.length") == history_length + 1

    page.keyboard.down("Shift")
    for key in ["ArrowDown", "Escape", "ArrowUp", "ArrowUp"]:
        page.keyboard.press(key)
    page.keyboard.up("Shift")
    expect_scenario(page, make_scenario(2.2))

    devtools = page.context.new_cdp_session(page)
    devtools.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]})
    expect(page.locator(".adjusting")).to_be_visible()
    devtools.send("Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": [{"x": x, "y": y + 40}]})
    expect_preview(page, 1.7)
    devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect_scenario(page, make_scenario(1.7))

    for _ in range(3):
        page.keyboard.press("Control+Z")
    expect_scenario(page, INITIAL_SCENARIO)

    page.get_by_role("button", name="Hints").click()
    fit_job = FitJob.from_scenario(INITIAL_SCENARIO)
    Z = INITIAL_SCENARIO.z
    evaluator = ToggleEvaluator(fit_job.compute_outcome().trial.training, fit_job.recipe, fit_job.train_model(), Z)
    cell = locate_cell(page, 4, 0)  # a working day without the weights of working days
    expect(cell).to_contain_class("hurts")
    (percentage,) = re.findall(r"raises the loss on training folds by about ([\d.]+)%", cell.get_attribute("title"))
    assert float(percentage) == pytest.approx(100 * evaluator.compute_loss_change(4, Z.domains[0]), rel=0.05)
    cell.click()
    expect(cell).to_contain_class("helps")


DELAY_CHART_SCRIPT = """{
  const gate = Promise.withResolvers();
  Object.assign(window, { chartGate: gate.promise, openChartGate: gate.resolve });
  window.Blob = class extends Blob {
    constructor(parts = [], options) {
      super(String(parts[0]).includes("class Chart") ? ["await chartGate;", ...parts] : parts, options);
    }
  };
}"""


def test_charts_are_drawn_if_an_edit_overtakes_their_first_render(browser, url):
    with browser.new_page() as page:
        page.add_init_script(DELAY_CHART_SCRIPT)
        page.goto(url)
        wait_until_idle(page)
        locate_cell(page, *CELL).click()
        expect(page.locator(".pd-detail")).to_contain_text("You switched off")
        wait_until_idle(page)
        expect(page.locator(".pd-chart")).to_have_count(0)
        page.evaluate("openChartGate()")
        expect(page.locator(".pd-chart[aria-busy=false] .js-plotly-plot")).to_have_count(3)


HOLD_RERUN_REQUESTS = """() => {
  const [send, heldRequests] = [WebSocket.prototype.send, []];
  WebSocket.prototype.send = function (data) { heldRequests.push(() => send.call(this, data)); };
  window.releaseRequests = () => {
    WebSocket.prototype.send = send;
    heldRequests.forEach((sendRequest) => sendRequest());
  };
}"""
EXTEND_LONG_TIMEOUTS = """() => {
  const startTimer = setTimeout;
  window.setTimeout = (callback, delay) => startTimer(callback, delay > 500 ? 600000 : delay);
}"""


def test_preview_matches_script_run_and_never_loses_an_edit(open_page):
    page = open_page()
    wait_until_idle(page)
    plots = page.locator(".js-plotly-plot")
    initial_marks = plots.evaluate_all(READ_MARKS)
    page.evaluate(EXTEND_LONG_TIMEOUTS)  # the grid then waits for a preview, however busy the machine is
    page.evaluate(HOLD_RERUN_REQUESTS)
    locate_cell(page, *CELL).click()
    assert wait_until(lambda: all(map(operator.ne, plots.evaluate_all(READ_MARKS), initial_marks, strict=True)))
    previewed_marks = plots.evaluate_all(READ_MARKS)
    assert read_scenario(page) == INITIAL_SCENARIO
    page.evaluate("releaseRequests()")
    expect_scenario(page, make_scenario(0))
    wait_until_idle(page)
    assert plots.evaluate_all(READ_MARKS) == previewed_marks

    page.route("**/chart-preview/*", lambda route: route.abort())
    locate_cell(page, *CELL).click()
    expect_scenario(page, make_scenario(1))
    wait_until_idle(page)

    page.route("**/chart-preview/*", lambda route: None)  # no response
    locate_cell(page, *CELL).click()
    page.get_by_role("button", name="Pin this model").hover()
    expect_scenario(page, make_scenario(0))
