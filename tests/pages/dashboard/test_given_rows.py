"""Test the slider of given rows on the Zero-shot page."""

from dataclasses import replace

from streamlit.testing.v1 import AppTest

from polydomain_pages import ENTRY
from polydomain_pages.analyses import given_rows
from polydomain_pages.dashboard.session.state import Session
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.scenario import query_string
from support.user_actions import find_widget, get_page_text


def test_slider_shows_advice_and_enters_the_link(monkeypatch):
    def run_row_jobs(run):
        run.results |= {job: job.compute_result() for job in run.jobs if hasattr(job, "row_count")}
        return run

    monkeypatch.setattr(BackgroundRun, "start_jobs", run_row_jobs)
    monkeypatch.setattr(given_rows, "DRAW_COUNT", 1)
    scenario, _ = query_string.decode_scenario({"method": "learned", "loss": "squared", "zero-shot-share": "0.03"})
    app = AppTest.from_file(str(ENTRY.parent / "views" / "zero_shot.py"), default_timeout=120)
    session = app.session_state["session"] = Session(replace(scenario, method_keys=("sdl",)))
    assert "your model misses by" not in get_page_text(app.run())
    text = get_page_text(find_widget(app, "given_row_count").set_value(5).run())
    assert "Given 5 rows, your model misses by" in text
    assert "The next 5 rows would help most in" in text
    assert query_string.decode_scenario(query_string.encode_scenario(session.scenario))[0].given_row_count == 5
