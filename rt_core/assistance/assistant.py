"""Assistance in a tick. It starts at its minimum, and takes one step after each whole cycle."""

import math
from enum import IntEnum

from nudgelab.rt_core.arrays import Array
from nudgelab.rt_core.assistance.belief import Belief, digest
from nudgelab.rt_core.assistance.profiles import (
    ANKLE_FALL,
    ELBOW_LOW,
    LONGEST_STRIDE,
    Profile,
    ankle_torque,
    elbow_torque,
    faded,
    lift,
    walk,
)
from nudgelab.rt_core.assistance.search import Search, move_to, search_on, take_step
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes, filled, largest, load, store, unit
from nudgelab.rt_core.compiled.memory import floats_of
from nudgelab.rt_core.compiled.records import Record, Vector
from nudgelab.rt_core.control.state import ControlState
from nudgelab.rt_core.row import Row
from nudgelab.rt_core.status import Mode

SIGNAL_CYCLE = 1.0  # s
CONTEXT_LAG = 1.0  # s
NEW_CONTEXT = 0.1  # of its range, by which a context must jump for the cycles before not to count
GIVEN, CYCLE_TIME = -1, -2
"""The sources of a context, other than a place in the tick's row."""


class Drive(IntEnum):
    NONE = 0
    ANKLE = 1
    ELBOW = 2
    ARM = 3
    SIGNAL = 4


class Assistant(Record):
    on_tick: int  # addresses, which are zero on a rig without assistance
    on_command: int
    drive: int
    belief: Belief
    search: Search
    profile: Profile
    coordinates: int
    low: Vector
    span: Vector
    roles: Vector  # for each action, its place among the drive's settings
    sources: Vector
    settings: Vector  # of the drive, in its own order and units

    running: bool  # a cycle with assistance
    counts: bool  # it was begun for the present learner and context
    elapsed: float
    foreseen: float  # the length of a stride
    context_sum: Vector
    wanted_sum: float
    given_sum: float
    felt: Vector  # the action and mean context of the last cycle that ended
    felt_action: Vector
    felt_cycles: int
    felt_share: float


@step
def _measure(assistant: Assistant, coordinate: int, value: float, share: float) -> None:
    context = assistant.search.context
    scaled = min(max((value - assistant.low[coordinate]) / assistant.span[coordinate], 0.0), 1.0)
    if math.isfinite(value):
        known = math.isfinite(context[coordinate])
        context[coordinate] = (
            context[coordinate] + share * (scaled - context[coordinate]) if known else scaled
        )


@step
def take_context(assistant: Assistant, values: Array) -> None:
    context = assistant.search.context
    for coordinate in range(assistant.search.actions, assistant.coordinates):
        before = context[coordinate]
        _measure(assistant, coordinate, values[coordinate], 1.0)
        if abs(context[coordinate] - before) > NEW_CONTEXT:
            assistant.counts, assistant.felt_cycles = False, 0


@step
def _end_cycle(assistant: Assistant, whole: bool) -> None:
    """Only a whole cycle earns a step."""
    if not assistant.running:
        return
    assistant.running, search = False, assistant.search
    if not (whole and assistant.counts):
        return
    context = load(assistant.context_sum) / assistant.elapsed
    for coordinate in range(search.actions, assistant.coordinates):
        if assistant.sources[coordinate] == CYCLE_TIME:
            _measure(assistant, coordinate, assistant.elapsed, 1.0)
    _note_felt(assistant, context, True)
    take_step(search)


@inline
def _same(a: Vector, b: Vector) -> bool:
    return largest(abs(load(a) - load(b))) == 0.0


@step
def _note_felt(assistant: Assistant, mean_context: Lanes, whole: bool) -> None:
    """Once a trial's action has been felt, the steps back to it after a rest do not replace it."""
    search, had = assistant.search, assistant.felt_cycles > 0
    if _same(search.action, assistant.felt_action):
        if had and not whole:
            return
    elif had and search.in_trial and _same(assistant.felt_action, search.trial):
        return
    else:
        assistant.felt_cycles = 0
    assistant.felt_cycles += whole
    store(assistant.felt_action, load(search.action))
    for coordinate in range(assistant.coordinates):
        averaged = math.isfinite(mean_context[coordinate]) and assistant.sources[coordinate] != CYCLE_TIME
        context = mean_context[coordinate] if averaged else search.context[coordinate]
        assistant.felt[coordinate] = search.action[coordinate] + context
    assistant.felt_share = assistant.given_sum / assistant.wanted_sum if assistant.wanted_sum > 0.0 else 1.0


@step
def _begin_cycle(assistant: Assistant) -> None:
    assistant.running, assistant.elapsed, assistant.wanted_sum, assistant.given_sum = True, 0.0, 0.0, 0.0
    assistant.counts = True
    store(assistant.context_sum, filled(0.0))
    _take_settings(assistant)


@step
def _take_settings(assistant: Assistant) -> None:
    values = _unscaled(assistant, load(assistant.search.action))
    for index in range(assistant.search.actions):
        assistant.settings[int(assistant.roles[index])] = values[index]


@step
def start_over(assistant: Assistant) -> None:
    """What was cut short may be why the person stopped, so it counts as felt."""
    delivered = assistant.wanted_sum if _is_worn(assistant) else assistant.elapsed
    if assistant.running and assistant.counts and delivered > 0.0:
        _note_felt(assistant, load(assistant.context_sum) / assistant.elapsed, False)
    assistant.running = False
    move_to(assistant.search, load(assistant.search.minimum))
    _take_settings(assistant)


@step
def withdraw(assistant: Assistant) -> None:
    """Forget the learner. A worn joint's torque fades, and the other drives go back to their minimum."""
    search = assistant.search
    assistant.running, assistant.profile.leftover = False, assistant.profile.torque
    assistant.belief.summary.candidates, search.in_trial = 0.0, False
    assistant.counts, assistant.felt_cycles = False, 0
    store(assistant.felt, filled(math.nan))
    store(search.preferred, load(search.minimum))
    move_to(search, load(search.minimum))


@inline
def _has_learner(assistant: Assistant) -> bool:
    return assistant.belief.summary.candidates > 0


@inline
def _is_worn(assistant: Assistant) -> bool:
    return assistant.drive == Drive.ANKLE or assistant.drive == Drive.ELBOW


@inline
def _soften_and_slow(assistant: Assistant, state: ControlState) -> None:
    if assistant.drive == Drive.ARM:
        state.gains.softening, state.plan.slowing = 1.0 - assistant.settings[0], 1.0 - assistant.settings[1]


@inline
def _unscaled(assistant: Assistant, point: Lanes) -> Lanes:
    return load(assistant.low) + load(assistant.span) * point


@step
def begin_motion(assistant: Assistant, state: ControlState) -> None:
    """An arm's cycle is a trajectory."""
    if assistant.drive == Drive.ARM:
        _begin_cycle(assistant)
        _soften_and_slow(assistant, state)


@step
def _help_ankle(assistant: Assistant, period: float) -> tuple[float, float]:
    profile, settings = assistant.profile, assistant.settings
    began, foreseeable = walk(profile, period)
    if began:
        profile.leftover = profile.torque
        _end_cycle(assistant, 100.0 * profile.stride >= (settings[1] + ANKLE_FALL) * assistant.foreseen)
        if foreseeable and _has_learner(assistant):
            _begin_cycle(assistant)
            assistant.foreseen = profile.stride
    elif profile.since_strike > LONGEST_STRIDE:
        start_over(assistant)
    phase = 100.0 * profile.since_strike / assistant.foreseen if assistant.running else math.nan
    return phase, faded(
        profile, ankle_torque(phase, settings[0], settings[1]) if assistant.running else 0.0, period
    )


@step
def _help_elbow(assistant: Assistant, q: float, period: float) -> tuple[float, float]:
    profile, settings = assistant.profile, assistant.settings
    phase = 100.0 * (q - profile.start) / (profile.end - profile.start)
    if lift(profile, phase):
        _end_cycle(assistant, True)
    if phase <= ELBOW_LOW and not assistant.running and _has_learner(assistant):
        _begin_cycle(assistant)
    torque = elbow_torque(phase, settings[0], settings[1], settings[2]) if assistant.running else 0.0
    return phase, faded(profile, torque, period)


@step
def _run_cycles(assistant: Assistant, state: ControlState, signalling: bool) -> tuple[float, float]:
    """The phase in %, and the torque along the joint's motion."""
    drive, profile = assistant.drive, assistant.profile
    if state.mode == Mode.STOPPED or (_is_worn(assistant) and state.mode != Mode.GUIDE):
        profile.struck, profile.lifted = False, False
        profile.stride = profile.torque = profile.leftover = 0.0
        start_over(assistant)
        _soften_and_slow(assistant, state)
        assistant.search.in_trial = assistant.search.in_trial and state.mode != Mode.STOPPED
    elif drive == Drive.ANKLE:
        return _help_ankle(assistant, state.period)
    elif drive == Drive.ELBOW:
        return _help_elbow(assistant, state.body.q[profile.joint], state.period)
    elif drive == Drive.ARM:
        if not (state.plan.unfinished and state.plan.timed):
            _end_cycle(assistant, state.plan.timed and assistant.elapsed > 0.0)
        return 100.0 * state.plan.clock / state.plan.duration if assistant.running else math.nan, 0.0
    else:
        if assistant.elapsed >= SIGNAL_CYCLE or not signalling:
            _end_cycle(assistant, signalling)
        if signalling and not assistant.running:
            _begin_cycle(assistant)
        return 100.0 * assistant.elapsed / SIGNAL_CYCLE if assistant.running else math.nan, 0.0
    return math.nan, 0.0


@step
def _record(assistant: Assistant, row: Row) -> None:
    search = assistant.search
    now, felt = (
        _unscaled(assistant, load(search.action) + load(search.context)),
        _unscaled(assistant, load(assistant.felt)),
    )
    preferred = _unscaled(assistant, load(search.preferred))
    for index in range(len(row.action)):
        row.action[index], row.preferred[index], row.felt_action[index] = (
            now[index],
            preferred[index],
            felt[index],
        )
        row.context[index], row.felt_context[index] = (
            now[search.actions + index],
            felt[search.actions + index],
        )
    row.felt_cycles, row.felt_share = assistant.felt_cycles, assistant.felt_share
    row.in_trial = 1.0 * search.in_trial
    row.waiting_comparisons = assistant.belief.queued - assistant.belief.done


@step
def assist(assistant: Assistant, state: ControlState, signalling: bool, row: Row) -> float:
    """Sets the next tick's assisting torque. Returns by how much the signals are dimmed."""
    search, profile, period = assistant.search, assistant.profile, state.period
    way = math.copysign(1.0, profile.end - profile.start)
    for coordinate in range(search.actions, assistant.coordinates):
        if assistant.sources[coordinate] >= 0:
            _measure(
                assistant,
                coordinate,
                floats_of(row)[int(assistant.sources[coordinate])],
                period / CONTEXT_LAG,
            )
    if assistant.running and (assistant.drive != Drive.ARM or state.mode == Mode.FOLLOW):
        wanted = way * state.assistance[profile.joint]
        assistant.elapsed, assistant.wanted_sum = assistant.elapsed + period, assistant.wanted_sum + wanted
        given = way * (state.torque[profile.joint] - state.unassisted[profile.joint])
        assistant.given_sum += min(max(given, 0.0), wanted)
        store(assistant.context_sum, load(assistant.context_sum) + load(search.context) * period)
    digest(assistant.belief, period)
    search_on(search, assistant.belief, period)
    row.phase, row.assist = _run_cycles(assistant, state, signalling)
    store(state.assistance, unit(profile.joint) * (way * row.assist))
    _record(assistant, row)
    return 1.0 - assistant.settings[0] if assistant.drive == Drive.SIGNAL else 0.0
