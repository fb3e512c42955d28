"""The `browser` benchmark: the console's pages in headless Chromium."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np
import tomlkit

from nudgelab.bridge import InputError, Rig
from nudgelab.tools.bench import samples
from nudgelab.tools.bench.fresh import NUDGELAB, peak_megabytes
from nudgelab.tools.bench.measure import OURS, Measurement, with_growth
from nudgelab.tools.console.server import new_tokens, serving
from nudgelab.tools.console.tour import Tour

PAGES, REPEATS = (1, 10), 20
OFFLINE = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

# In microseconds on the page's own clock, from its navigation or from a click until the next screen.
_WATCH_SCREENS = """
    window.shown = [];
    let since = 0;
    addEventListener("click", (event) => { since = event.timeStamp; }, true);
    new MutationObserver(() => {
        if (since !== null) shown.push(1000 * (performance.now() - since));
        since = null;
    }).observe(document, { subtree: true, attributeFilter: ["data-screen"] });
"""
_FRAME_TIMES = """(count) => new Promise((done) => {
    const times = [];
    new PerformanceObserver((list) => {
        for (const { name, startTime } of list.getEntries()) {
            if (name.includes("frame")) times.push(1000 * startTime);
        }
        if (times.length > count) done(times);
    }).observe({ type: "resource" });
})"""


def has_chromium() -> bool:
    return bool(find_spec("playwright") and shutil.which("chromium"))


@contextmanager
def chromium() -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        closing(
            playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        ) as launched,
    ):
        yield launched


def _opened(context: Any, link: str) -> Any:
    (page := context.new_page()).add_init_script(_WATCH_SCREENS)
    page.goto(link)
    return page


def _shown(page: Any, number: int) -> float:
    while len(shown := page.evaluate("shown")) <= number:
        time.sleep(0.02)
    return float(shown[number])


@contextmanager
def _study() -> Iterator[tuple[str, str, int]]:
    """Clicks and nothing else, served by the real command. Gives the two links and its process."""
    path = samples.study("limit-online")
    content = tomlkit.parse(path.read_text()).unwrap() | {
        "consent": "",
        "instructions": "",
        "questionnaires": [],
    }
    path.write_text(tomlkit.dumps(content | {"trials": 100, "phases": {"ready": 0.0, "reveal": 0.3}}))
    command = [*NUDGELAB, "study", str(path), "--port", "0", "--out", str(samples.new_folder())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        try:
            yield process.stdout.readline().split()[1], process.stdout.readline().split()[1], process.pid
        finally:
            process.terminate()


def _measurement(size: str, pacing: str, times: Any, process: int | str = "self") -> Measurement:
    peak = {} if process == "self" else {OURS: peak_megabytes(process)}
    return Measurement("browser", size, pacing, np.array(times), interface="browser", peak_mb=peak)


def _participant(launched: Any, repeats: int) -> Iterator[Measurement]:
    with _study() as (operator, participant, process), closing(launched.new_context()) as context:
        (desk := _opened(context, operator)).get_by_role("button", name="Next participant").click()
        yield _measurement("open a page", "cold", [_shown(page := _opened(context, participant), 0)], process)
        desk.close()
        reloads = [page.reload() and _shown(page, 0) for _ in range(5)]
        yield _measurement("open a page", "warm", reloads, process)
        clicks = []
        for pages in PAGES:
            while len(context.pages) < pages:
                _opened(context, participant)
            first = len(page.evaluate("shown"))
            times = []
            for number in range(first, first + repeats):
                page.locator("canvas.room").click()
                times.append(_shown(page, number))
                time.sleep(0.4)  # the goal is being revealed
            clicks.append(_measurement(f"click to next screen, {pages} open", "warm", times, process))
        yield from with_growth(*clicks)


def _operator(launched: Any, repeats: int) -> Iterator[Measurement]:
    with (
        Rig(out=samples.new_folder()) as rig,
        closing(Tour()) as tour,
        tour.showing(rig),
        serving(tour, new_tokens()) as links,
        closing(launched.new_context()) as context,
    ):
        rig.follow(samples.sway(10))
        page = _opened(context, links["operator"])
        yield _measurement(
            "operator's frame period", "warm", np.diff(page.evaluate(_FRAME_TIMES, 10 * repeats))
        )
        stops = []
        for _ in range(repeats):
            pressed = time.perf_counter()
            page.keyboard.down("Escape")
            while not rig.state.cause:
                pass
            stops.append(1e6 * (time.perf_counter() - pressed))
            page.keyboard.up("Escape")
            rig.resume()
            rig.sleep(0.1)
        yield _measurement("Escape to stopped arm", "warm", stops)


def browser(seconds: float) -> list[Measurement]:
    if not has_chromium():
        raise InputError("it needs Playwright and Chromium; see `make peers`")
    repeats = int(np.clip(4 * seconds, 2, REPEATS))
    with chromium() as launched:
        return [*_participant(launched, repeats), *_operator(launched, repeats)]
