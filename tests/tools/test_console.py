import re
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect

from nudgelab.tools.bench.browser import chromium
from nudgelab.tools.console.server import new_tokens, serving
from nudgelab.tools.console.tour import Tour
from nudgelab.tools.study.store import Store
from studying import entries, running, shortened

PATIENCE = 90_000  # ms


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@contextmanager
def pages(browser, host):
    with serving(host, new_tokens()) as links, closing(browser.new_context()) as context:
        context.set_default_timeout(PATIENCE)
        faults, opened = [], []
        context.on("weberror", lambda error: faults.append(error.error))
        context.on(
            "request",
            lambda request: (
                request.url.startswith(("http://127.0.0.1", "data:")) or faults.append(request.url)
            ),
        )
        for link, size in zip(links.values(), ((1440, 1000), (1024, 768)), strict=True):
            opened.append(page := context.new_page())
            page.set_viewport_size({"width": size[0], "height": size[1]})
            page.goto(link)
        yield opened
        assert not faults


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def drag(page, right, down, seconds):
    box = page.locator("canvas.arm").bounding_box()
    page.mouse.move(box["x"] + box["width"] * right, box["y"] + box["height"] * down)
    page.mouse.down()
    page.wait_for_timeout(1000 * seconds)
    page.mouse.up()


def fill_in(page):
    fields = page.locator("fieldset").all()
    for field in fields:
        right = field.get_by_role("button", name=RIGHT_ANSWERS)
        if field.locator("textarea").count():
            field.locator("textarea").fill("=1+1 <b>übung</b>")
        elif field.locator(".ranking").count():
            for option in field.get_by_role("button").all():
                option.click()
        else:
            (right if right.count() else field.get_by_role("button").nth(1)).click()
    page.reload()
    page.get_by_role("button", name="Send").dblclick()


def act(page):
    if page.get_by_role("button", name="Done").count():
        drag(page, 0.62, 0.55, 1.0)
        press(page, "Done")
    elif page.get_by_text("Push the arm").count():
        drag(page, 0.5, 0.8, 1.5)


def teach(page):
    press(page, "I like it")
    if page.get_by_role("button", name="Show the robot").count() and not page.locator(".lead").count():
        page.get_by_role("button", name="Avoid this").last.click()
        press(page, "Show the robot")
    else:
        press(page, "Send")


def steer(page):
    for key in ("ArrowUp", "ArrowRight", "x"):
        page.keyboard.press(key)
        page.wait_for_timeout(500)


RIGHT_ANSWERS = re.compile("Where the phone is|Once|In the middle")
TURNS = {
    "consent": lambda page: press(page, "I agree"),
    "instructions": lambda page: press(page, "Continue"),
    "form": fill_in,
    "rate": fill_in,
    "act": act,
    "click": lambda page: page.locator("canvas").click(),
    "teach": teach,
    "maze": steer,
}


def play(runner, operator, participant, pictures):
    press(operator, "Next participant")
    expect(operator.locator("#status")).to_have_text("running")
    answered, pictured, deadline = None, set(), time.monotonic() + 180
    while runner.desk.status == "running" and time.monotonic() < deadline:
        participant.wait_for_timeout(30)
        screen = runner.desk.screen
        if screen["id"] != answered and participant.locator(f"main[data-screen='{screen['id']}']").count():
            answered = screen["id"]
            if screen["kind"] not in (*pictured, "message"):
                pictured.add(screen["kind"])
                participant.screenshot(path=pictures / f"{screen['kind']}.png")
            if screen["kind"] in TURNS and "goal" not in screen:
                TURNS[screen["kind"]](participant)
    assert runner.desk.status == "idle", runner.desk.notice
    expect(participant.get_by_text("Thank you")).to_be_visible()
    expect(operator.locator("#roster")).to_contain_text("1 of")
    (journal,) = Store(pictures / "data").journals()
    assert journal.status == "complete"
    return [each for each in journal.outcomes.values() if each["kind"] == "trial"]


def only(name, *levels, **more):
    return {"factors": [{"name": name, "levels": levels, **more}]}


STUDIES = {
    "limit": ({}, lambda trials: min(each["measures"]["distance"] for each in trials) > 0.02),
    "limit-online": ({}, lambda trials: all(each["measures"]["error"] > 0 for each in trials)),
    "corrections": (
        only("method", "confident", "impedance")
        | {"conditions": {}, "settings": {"task_file": "task.toml", "wanted": {"table": 1.5}}},
        lambda trials: (
            trials[0]["weights"]["table"]
            > 0
            == trials[1]["weights"]["table"]
            < trials[1]["measures"]["effort"]
        ),
    ),
    "preferences": (
        {"factors": [], "conditions": {}, "trials": 2, "settings": {"cycles": 1, "context": {"load": 2.0}}},
        lambda trials: [each["comparison"] for each in trials] == [None, "same"],
    ),
    "movements": (
        only("feedback", "multimodal", "preference", between=True),
        lambda trials: (
            trials[0]["feedback"]["demonstration"] and trials[0]["feedback"]["correction"] == "second"
        ),
    ),
    "advice": (
        only("method", "1-step", "adaptive") | {"phases": {"ready": 0.0, "limit": 3.0, "reveal": 0.3}},
        lambda trials: all(each["measures"]["followed"] >= 1 for each in trials),
    ),
}


@pytest.mark.parametrize("name", STUDIES)
def test_a_browser_plays_each_study_with_both_pages(tmp_path, browser, name):
    changes, went_well = STUDIES[name]
    with (
        running(shortened(tmp_path, name, **changes)) as runner,
        pages(browser, runner) as (operator, participant),
    ):
        trials = play(runner, operator, participant, tmp_path)
    assert went_well(trials), trials
    steps = [each["step"] for each in entries(tmp_path / "data") if each["entry"] == "done"]
    assert steps == sorted(set(steps))


def test_a_visitor_takes_over_the_demo_and_escape_stops_the_arm(browser):
    with closing(Tour()) as tour, pages(browser, tour) as (operator, participant):
        press(operator, "limit")
        expect(operator.frame_locator("#theirs").get_by_role("button", name="Done")).to_be_visible(
            timeout=PATIENCE
        )
        assert "goal" not in str([tour.desk.screen, tour.watch.for_participant()])
        operator.keyboard.press("Escape")
        expect(operator.locator("#mode")).to_contain_text("stopped")
        expect(participant.get_by_text("paused")).to_be_visible()
        press(operator, "Recover")
        press(operator, "Skip")
        operator.locator("#reason").fill("a test")
        press(operator, "Confirm")
        press(operator, "Go on")
        expect(participant.locator("#label")).to_contain_text("2 / 100", timeout=PATIENCE)


def test_the_demo_ends_by_itself_if_nobody_opens_the_page(tmp_path):
    command = [sys.executable, "-m", "nudgelab.tools", "demo", "--seconds", "1", "--out", tmp_path]
    assert b"http://127.0.0.1:" in subprocess.check_output(command, timeout=120)


def test_each_role_needs_its_own_token(tmp_path):
    with (
        running(shortened(tmp_path, "limit-online")) as runner,
        serving(runner, tokens := new_tokens()) as links,
    ):

        def status(path, role, body=None):
            url = links["operator"].partition("operator.html")[0] + path
            request = urllib.request.Request(url, body, {"authorization": f"Bearer {tokens.get(role)}"})
            try:
                return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).status
            except urllib.error.HTTPError as error:
                return error.code

        assert [status("operator/frame", role) for role in ("operator", "participant", None)] == [
            200,
            403,
            403,
        ]
        assert [status("participant/frame", role) for role in ("participant", None)] == [200, 403]
        assert status("operator/order", "participant", b'{"to": "enrol"}') == 403
        assert status("participant/drag", "participant", b"[1e9, 0, 0]") == 400
        assert runner.desk.status == "idle"
