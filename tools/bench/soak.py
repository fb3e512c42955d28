"""The `soak` benchmark: everything on at once, for as long as `--seconds` says."""

import time
from collections import defaultdict
from collections.abc import Generator
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from nudgelab.bridge import InputError, Rig, RunError
from nudgelab.bridge.emulation.franka import SimulatedFranka
from nudgelab.bridge.recording.reader import Recording
from nudgelab.policies.corrections.simulation import TASKS
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.settings import Assistance, Robot, Settings, Simulation
from nudgelab.tools.bench import samples
from nudgelab.tools.bench.browser import chromium, has_chromium
from nudgelab.tools.bench.calls import HIDDEN
from nudgelab.tools.bench.fresh import peak_megabytes
from nudgelab.tools.bench.measure import OURS, Measurement
from nudgelab.tools.console.server import new_tokens, serving
from nudgelab.tools.console.tour import Tour
from nudgelab.tools.corrections import LiveCorrections
from nudgelab.tools.hil.report import example_rig
from nudgelab.tools.preferences import LivePreferences
from nudgelab.tools.terminal import progress_bar

TASK = TASKS["two"][0]
ROUND, PUSH, SCRIPT = 2.0, 0.3, 3000.0  # s: from one push to the next; of a push; of one table of them
RATED_AFTER = 5  # s
PACING = "paced by the robot"


def _settings() -> Settings:
    return replace(
        example_rig("uno"),
        robot=Robot(model="panda"),
        simulation=Simulation(start=TASK.start),
        assistance=Assistance("signal", {"intensity": (0, 1)}),
    )


def _processes(core: int) -> dict[str, int | str]:
    tasks = Path(f"/proc/{core}/task").iterdir()
    (devices,) = (int(child) for task in tasks for child in (task / "children").read_text().split())
    return {"client": "self", "core": core, "devices": devices}


def _pushes(random: np.random.Generator) -> dict[str, Array]:
    starts = np.arange(0.2, SCRIPT, ROUND)
    forces = random.normal(0, 8, (3, len(starts), 1)) * [1, 0]
    t = np.add.outer(starts, [0, PUSH]).ravel()
    return {"t": t} | {name: each.ravel() for name, each in zip(("fx", "fy", "fz"), forces, strict=True)}


def _rounds(rig: Rig, franka: SimulatedFranka, stops: list[str]) -> Generator[None]:
    """A simulated person pushes the moving arm, which learns and replans, and rates its signals."""
    corrections, random = LiveCorrections(rig, TASK, "all-at-once"), np.random.default_rng(0)
    ends, scripted_until = [TASK.goal, TASK.start], 0.0
    rig.set_policy(samples.policy(), HIDDEN)
    with LivePreferences(rig) as preferences:
        preferences.trial()
        while True:
            # Seldom, since the simulated robot stands still while it is handed a script.
            if (now := rig.state.t) >= scripted_until:
                franka.push(_pushes(random))
                scripted_until = now + SCRIPT
            try:
                ends.reverse()
                corrections.start(*ends)
                while rig.state.busy:
                    corrections.attend(ROUND).raise_if_stopped()
                    rig.set_hidden(random.uniform(-0.5, 0.5, 2))
                    if preferences.has_felt(RATED_AFTER):
                        preferences.answer(rating=int(random.integers(2, 6)))
                        preferences.trial()
                    yield
            except (InputError, RunError):
                if not (state := rig.state).cause:
                    raise
                stops.append(f"{state.cause} at {state.t:.0f} s")
                rig.sleep(ROUND)
                rig.hold()
                preferences.trial()


def soak(seconds: float) -> list[Measurement]:
    settings, out, sizes = _settings(), samples.new_folder(), defaultdict[str, list[float]](list)
    stops: list[str] = []
    with ExitStack() as opened:
        page = opened.enter_context(chromium()).new_page() if has_chromium() else None
        franka = opened.enter_context(SimulatedFranka(settings, port=0))
        robot = replace(settings.robot, driver="fci", address=franka.address)
        rig = opened.enter_context(Rig(replace(settings, robot=robot), out=out))
        opened.enter_context((tour := opened.enter_context(closing(Tour()))).showing(rig))
        links = opened.enter_context(serving(tour, new_tokens()))
        if page:
            page.goto(links["operator"])
        assert rig.core
        rounds, processes = (
            opened.enter_context(closing(_rounds(rig, franka, stops))),
            _processes(rig.core.pid),
        )
        report = opened.enter_context(progress_bar("Soaking", round(seconds)))
        next(rounds)
        first, began, tally = rig.state.tick, time.monotonic(), franka.box.tally
        missed_before, cycles_before = int(tally.missed), int(tally.cycles)
        while not sizes or time.monotonic() - began < seconds:
            next(rounds)
            for name, process in processes.items():
                sizes[name].append(peak_megabytes(process, "VmRSS"))
            report(time.monotonic() - began)
        last = rig.state.tick
        missed = float((tally.missed - missed_before) / (tally.cycles - cycles_before))
    ticks = Recording(out).table("tick_us", "late_us")
    size = f"{seconds / 60:.3g} min" + ", no page" * (not page)
    return [
        Measurement(
            "soak",
            f"lateness, {size}",
            PACING,
            ticks["late_us"][first:last],
            missed={OURS: missed},
            interface="loop",
            memory_mb=sizes,
            stops=stops,
        ),
        Measurement("soak", f"tick, {size}", PACING, ticks["tick_us"][first:last], interface="loop"),
    ]
