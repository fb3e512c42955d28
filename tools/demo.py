"""`nudgelab demo`: a simulated person finds goals by the lights, bends the arm's path, and teaches it."""

from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nudgelab.bridge import InputError, Rig, State, StoppedError
from nudgelab.bridge.launcher import require_unused
from nudgelab.bridge.recording.reader import Recording
from nudgelab.policies.corrections import Task
from nudgelab.policies.corrections.people import LOOK, Person, knowing
from nudgelab.policies.corrections.task import Cup, Table
from nudgelab.policies.limit.people import Reader
from nudgelab.policies.limit.population import UNSTEADINESS
from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.settings import Settings, Simulation
from nudgelab.tools.corrections.live import LiveCorrections, prepare_learner
from nudgelab.tools.corrections.simulated import push_as
from nudgelab.tools.demo_figure import COLUMNS, Search, draw_demo, largest_bend
from nudgelab.tools.limit.train import train_to_file
from nudgelab.tools.live_view import FRAME_PERIOD, LiveView
from nudgelab.tools.run import describe_rig
from nudgelab.tools.summary import summarise
from nudgelab.tools.terminal import new_run_folder, show_facts

if TYPE_CHECKING:
    from nudgelab.tools.console.tour import Tour

SHORTEST, LONGEST = 1.0, 3600.0  # s
START = (0.0, -0.3, 0.0, -2.3, 0.0, 2.0, 0.785)  # the hand 0.46 m out and 0.45 m up
GOALS_LOW, GOALS_HIGH = (0.32, -0.25), (0.6, 0.25)
SEARCH_SHARE, SEARCH_TIME = 0.6, 4.0  # of what precedes the teaching; s a goal
TEACHING_TIME, TEACHES_FROM = 8.0, 20.0  # s of the demo; its least length for that part
SWING = 0.9  # rad
PERSON_SPEED = 0.2  # m/s
PERSON_STIFFNESS = 1500.0  # N/m
SETTLING = 1.5  # s allowed for letting go and for the bend to play out
PUSH_FORCE, PUSH_TIME = 20.0, 1.0  # N upwards; s
LOOP_RADIUS, LOOP_SPEED = 0.11, 0.06  # m; m/s

LESSON = Task((Table(height=0.12), Cup()), duration=TEACHING_TIME - SETTLING)
TRUE_WEIGHTS = {"table": 1.0}


class _TakenOverError(Exception):
    """A visitor has ended the script."""


@dataclass
class _Show:
    rig: Rig
    view: LiveView
    random: np.random.Generator
    tour: "Tour | None"

    def search(self, goal: Array, seconds: float, label: str) -> Search:
        """The person sees only the two strips' brightness."""
        person, state = Reader(np.eye(2), self.random, UNSTEADINESS), self.rig.state
        self.rig.begin_interaction(goal)
        self._tell(paths={"goal": [*goal.tolist(), state.hand[2].item()]})
        begun = state.t
        while state.t < begun + seconds - FRAME_PERIOD / 2:
            seen = 2 * np.array([state.outputs["left_brightness"], state.outputs["right_brightness"]]) - 1
            self.rig.simulation.grip(
                [*(PERSON_SPEED * person.act(state.hand, seen)), 0], stiffness=PERSON_STIFFNESS, strength=30
            )
            state = self._frame(label, goal)
        self.rig.end_interaction()
        return Search(goal, begun, state.t, float(np.linalg.norm(state.hand[:2] - goal)))

    def follow_and_push(self, until: float) -> float:
        """Returns the height of the level path."""
        self.rig.simulation.let_go()
        state = self.rig.sleep(FRAME_PERIOD)
        seconds = max(until - state.t - SETTLING, 0.3)
        path = _loop_from(state.hand, seconds)
        start = max(min(seconds / 3, seconds - PUSH_TIME), 0)
        push: dict[str, list[float]] = {
            "t": [start, start + PUSH_TIME],
            "fx": [0, 0],
            "fy": [0, 0],
            "fz": [PUSH_FORCE, 0],
        }
        self.rig.simulation.push(push, with_trajectory=True)
        self.rig.follow(path)
        self._tell(paths={"planned": np.column_stack([path[axis] for axis in "xyz"])[::5].tolist()})
        while state.t < until - FRAME_PERIOD / 2:
            state = self._frame("The arm follows a path; the simulated person pushes it up")
        return float(path["z"][0])

    def teach(self, live: LiveCorrections, until: float) -> None:
        """The person wants the hand low. The lights show how well the height and the tilt are understood."""
        start = self.rig.state.q_ref
        goal = start - np.eye(len(start))[0] * SWING * np.sign(start[0])
        truth = knowing(live.learner.task, TRUE_WEIGHTS, ends=(start, goal))
        person, arm = Person("noisy", truth, self.random), truth.envelope.arm
        live.signal_uncertainty()
        live.start(start, goal)
        planned = arm.hand_path(live.learner.points()[0][:, 1:]).tolist()
        state = self.rig.state
        while state.t < until - LOOK / 2:
            before, state = state, live.attend(LOOK)
            self._show(
                state, "The simulated person pushes down; the left light shows that the robot has understood"
            )
            replanned = arm.hand_path(live.learner.points()[0][:, 1:]).tolist()
            self._tell(beliefs=live.learner.weights, paths={"planned": planned, "replanned": replanned})
            if state.busy:
                push_as(person, self.rig, before, state)

    def _frame(self, activity: str, goal: Array | None = None) -> State:
        self._show(state := self.rig.sleep(FRAME_PERIOD), activity, goal)
        return state

    def _show(self, state: State, activity: str, goal: Array | None = None) -> None:
        state.raise_if_stopped()
        self.view.show(state, activity, goal)
        self._tell(notice=activity)

    def _tell(self, **shown: Any) -> None:
        if self.tour:
            if self.tour.taken_over.is_set():
                raise _TakenOverError
            vars(self.tour.script).update(shown)


def _loop_from(hand: Array, seconds: float) -> dict[str, Array]:
    """A level circle through the hand, on the side of the table's middle."""
    t = np.linspace(0, seconds, round(50 * seconds))
    inward = np.arctan2(*(np.add(GOALS_LOW, GOALS_HIGH) / 2 - hand[:2])[::-1])
    sweep = LOOP_SPEED / LOOP_RADIUS * seconds
    turned = sweep * (t / seconds - np.sin(2 * np.pi * t / seconds) / (2 * np.pi))
    x, y = (LOOP_RADIUS * (wave(inward) - wave(inward + turned)) for wave in (np.cos, np.sin))
    return {"t": t, "x": hand[0] + x, "y": hand[1] + y, "z": np.full_like(t, hand[2])}


def run_demo(seconds: float, out: Path | None, *, live: bool, fast: bool) -> None:
    """With `live` and in real time, it also serves the console."""
    if not SHORTEST <= seconds <= LONGEST:
        raise InputError(f"--seconds must be from {SHORTEST:.0f} to {LONGEST:,.0f}.")
    require_unused(out := out or new_run_folder("demo"))
    if fast or not live:
        _run_script(seconds, out, None, live=live, fast=fast)
        return
    from nudgelab.tools.console.server import new_tokens, serving
    from nudgelab.tools.console.tour import Tour

    with closing(Tour()) as tour, serving(tour, new_tokens()) as links:
        print(f"Watch, or take over as the participant: {links['operator']}", flush=True)
        try:
            _run_script(seconds, out, tour, live=True, fast=False)
        except (_TakenOverError, StoppedError):
            if not tour.taken_over.is_set():
                raise
        tour.linger()


def _run_script(seconds: float, out: Path, tour: "Tour | None", *, live: bool, fast: bool) -> None:
    policy, figure = out / "policy.onnx", out / "demo.png"
    train_to_file(policy)
    random, whole = np.random.default_rng(1), seconds
    if teaches := seconds >= TEACHES_FROM:
        seconds -= TEACHING_TIME
        prepare_learner(LESSON, "confident").plan(START, START)  # compiles before the clock starts
    goals = random.uniform(GOALS_LOW, GOALS_HIGH, (max(int(seconds * SEARCH_SHARE / SEARCH_TIME), 1), 2))
    with Rig(Settings(simulation=Simulation(start=START)), out=out, fast=fast) as rig:
        print(describe_rig(rig), flush=True)
        with (
            LiveView("nudgelab demo: simulated Panda and person", live=live) as view,
            tour.showing(rig) if tour else nullcontext(),
        ):
            show, each = _Show(rig, view, random, tour), min(SEARCH_TIME, seconds * SEARCH_SHARE)
            rig.set_policy(policy, goals[0])
            rig.guide(locked=["z", "rx", "ry", "rz"])
            searches = [
                show.search(
                    goal, each, f"Hidden goal {number} of {len(goals)}: the simulated person reads the lights"
                )
                for number, goal in enumerate(goals, 1)
            ]
            height, taught = show.follow_and_push(seconds), {}
            if teaches:
                show.teach(live_corrections := LiveCorrections(rig, LESSON), whole)
                weights = ", ".join(
                    f"{name} {weight:.2f}" for name, weight in live_corrections.learner.weights.items()
                )
                pushes = len(live_corrections.corrections)
                taught = {"Teaching": f"{pushes} push{'es' * (pushes != 1)} gave the weights {weights}"}
    recording = Recording(out)
    ticks = recording.table(*COLUMNS)
    teaching = {name: values[ticks["t"] > seconds] for name, values in ticks.items()} if teaches else None
    ticks = {name: values[ticks["t"] <= seconds] for name, values in ticks.items()}
    draw_demo(ticks, searches, height, teaching, figure, paced=not fast)
    errors = [1000 * search.error for search in searches]
    show_facts(
        {
            "Goals": f"{len(errors)}; the simulated person ended {np.mean(errors):.0f} mm away on average, "
            f"{max(errors):.0f} at worst",
            "Push": f"{PUSH_FORCE:.0f} N bent the path by {100 * largest_bend(ticks, height):.1f} cm",
            **taught,
            **summarise(recording, rig.info["joints"], fast=fast),
            "Policy": policy,
            "Figure": figure,
            "Next": "`nudgelab demo` shows it again, and `nudgelab init lab` starts a lab of your own",
        }
    )
