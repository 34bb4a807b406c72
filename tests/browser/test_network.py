"""End-to-end test of the Network page."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("browser")


def test_diagram_renders_and_training_replay_runs_client_side(open_page):
    page = open_page("/network")
    expect(page.locator("svg .answer")).to_be_visible()
    expect(page.locator(".pd-headline")).to_contain_text(f"predicts {page.locator('svg .answer').text_content()} ")
    expect(page.locator("svg .badge.constant")).to_have_count(2)

    page.get_by_text("Watch it train").click()
    page.get_by_role("button", name="Pause").click()
    sent_messages, step = [], page.locator(".step")
    page.evaluate("() => { WebSocket.prototype.plainSend = WebSocket.prototype.send; }")
    page.expose_function("noteSend", lambda: sent_messages.append(1))
    page.evaluate("() => { WebSocket.prototype.send = function (data) { noteSend(); this.plainSend(data); }; }")
    slider, held_out = page.get_by_role("slider", name="Training step"), page.locator(".panel[aria-pressed=true]")
    canvas_images = []
    for key, text in (("End", "Step 300"), ("Home", "Step 0")):
        slider.press(key)
        expect(step).to_have_text(text)
        canvas_images.append(held_out.locator("canvas").evaluate("canvas => canvas.toDataURL()"))
    assert canvas_images[0] != canvas_images[1]
    page.get_by_role("button", name="Play").click()
    expect(step).not_to_have_text("Step 0")
    assert not sent_messages

    page.locator(".panel").first.click()
    expect(page.locator(".pd-headline")).to_contain_text("without high · falling")
    expect(held_out).to_contain_text("high · falling")
    assert sent_messages
