"""Taking a robot from reading its state to a small move, one confirmed stage at a time."""

import sys
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from nudgelab.rt_core.arm.model import GRAVITY
from nudgelab.rt_core.control.person import LARGEST_BIAS
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.settings import Settings
from nudgelab.tools.doctor.force_sign import Say, signs_by_moving, signs_by_pressing
from nudgelab.tools.doctor.trial import Stage, stage
from nudgelab.tools.verdict import Verdict

WATCH_TIME = 2.0  # s
DRIFT = 0.03  # rad
TREMOR = 0.05  # rad/s RMS
STEP = 0.06  # rad
STEP_TIME = 2.0  # s
RATE_TOLERANCE = 0.1
MISSED_SHARE = 0.01
UNCONFIRMED = "It was not confirmed."

Confirm = Callable[[str], bool]


def _joints(flags: ArrayLike) -> str:
    return f"joint {', '.join(map(str, np.flatnonzero(flags) + 1))}"


def read_only(trial: Stage, _say: Say) -> str:
    ticks, traits, rate = trial.record(WATCH_TIME), trial.traits, trial.settings.loop.rate
    ticks = ticks.since(ticks["t"][-1] / 4)
    for name, field in (("q", "q"), ("dq", "dq"), ("tau_sensed", "torque")):
        if not np.isfinite(ticks[name]).all():
            raise RunError(f"The state's {field} is missing or not finite. {trial.rig.state.explanation}")
    if fault := trial.envelope.outside_range(ticks["q"][-1:]):
        raise RunError(f"By its state, {fault[1]}")
    fresh = np.diff(ticks["sequence"]) != 0
    measured = len(fresh) / np.ptp(ticks["clock"])
    if abs(measured / rate - 1) > RATE_TOLERANCE or fresh.mean() < 1 - MISSED_SHARE:
        raise RunError(
            f"States come at {measured * fresh.mean():,.0f} Hz, and [loop] rate is {rate:,.0f}. "
            "Check that, the link, and the driver's paces_itself."
        )
    return (
        f"{trial.rig.info['robot']} reports at {measured:,.0f} Hz ({1 - fresh.mean():.1%} lost) "
        f"and takes {traits.takes}. If the PC dies: {traits.if_pc_dies}"
    )


def _require_stillness(trial: Stage, remedy: str) -> str:
    ticks = trial.record(WATCH_TIME)
    drift, tremor = np.ptp(ticks["q"], axis=0), np.sqrt((ticks["dq"] ** 2).mean(axis=0))
    if (restless := (drift > DRIFT) | (tremor > TREMOR)).any():
        raise RunError(f"Untouched, {_joints(restless)} moved by up to {drift.max():.3f} rad. {remedy}")
    if (abs(ticks["tau_applied"][1:] - ticks["tau"][:-1])[-100:] > trial.thresholds).all(axis=0).any():
        raise RunError("The state's `applied` is not the last command. Correct it, or leave it out.")
    return f"It drifted by at most {drift.max():.4f} rad in {WATCH_TIME:g} s."


def zero_command(trial: Stage, _say: Say) -> str:
    return _require_stillness(trial, "Check [tool], and the driver's adds_gravity.")


def force_sign(trial: Stage, say: Say) -> str:
    ticks, arm = trial.record(1.0), trial.envelope.arm
    bias = ticks["tau_sensed"].mean(axis=0)
    arm.update(ticks["q"][-1], np.zeros(arm.joints))
    weight = -GRAVITY * arm.jacobian[2]
    as_mass = f"as a load of {weight @ bias / (weight @ weight + 1e-9):+.2f} kg at the hand would give"
    if (biased := abs(bias) > LARGEST_BIAS * trial.thresholds).any():
        raise RunError(
            f"Untouched, {_joints(biased)} reads up to {abs(bias).max():.2g} N m, {as_mass}. "
            "Correct [tool]. A driver's torque must leave out gravity."
        )
    signs = (signs_by_moving if trial.traits.takes == "torque" else signs_by_pressing)(trial, bias, say)
    if (signs < 0).all():
        inverted = str(not trial.settings.robot.invert_force).lower()
        raise RunError(f"Pushes read the wrong way round. Set [robot] invert_force = {inverted}, and repeat.")
    if (signs < 0).any():
        raise RunError(f"Pushes on {_joints(signs < 0)} read the wrong way round. Correct the driver.")
    if not signs.all():
        raise RunError(
            f"No clear push was felt on {_joints(signs == 0)}. Repeat, or check the driver's torque."
        )
    return f"Every joint reads pushes rightly. The bias is up to {abs(bias).max():.2g} N m, {as_mass}."


def soft_hold(trial: Stage, _say: Say) -> str:
    return _require_stillness(trial, "Lower [control] joint_stiffness or damping_ratio, and check [tool].")


def small_move(trial: Stage, _say: Say) -> str:
    arm, start = trial.envelope.arm, trial.rig.state.q_ref
    step = STEP * np.where(start > arm.home, -1, 1) * np.where(arm.prismatic, 0.2, 1)
    t = np.linspace(0, 2 * STEP_TIME, 201)
    there_and_back = start + np.outer(np.sin(np.pi * t / t[-1]) ** 2, step)
    trial.record(trial.rig.follow({"t": t, "q": there_and_back}, deformation="off") + 1.0)
    ticks = trial.record(0.0)
    reached = ((ticks["q"] - start) / step).max(axis=0)
    if (short := abs(reached - 1) > 0.5).any():
        raise RunError(
            f"{_joints(short).capitalize()} did not follow. Check the unit of the driver's command."
        )
    travelled = np.cumsum(ticks["dq"], axis=0) / trial.settings.loop.rate
    if (unequal := abs((travelled / step).max(axis=0) / reached - 1) > 0.3).any():
        raise RunError(f"The dq of {_joints(unequal)} is not the rate of its q. Check its sign and unit.")
    return f"Each joint went {STEP:g} rad and back, within {abs(ticks['q'] - ticks['q_ref']).max():.4f} rad."


_HANDS_OFF = "Stand clear, with a hand on the stop button."
STAGES = (
    ("read only", "watch", read_only, "Nothing will move."),
    (
        "zero torque",
        "limp",
        zero_command,
        f"The arm will get a command of zero, and should stay. {_HANDS_OFF}",
    ),
    ("force sign", "limp", force_sign, "Again a command of zero. Touch the arm only when told to."),
    ("soft hold", "move", soft_hold, f"The arm will hold its place with a soft spring. {_HANDS_OFF}"),
    ("small move", "move", small_move, f"Each joint will slowly move {STEP:g} rad and back. {_HANDS_OFF}"),
)


def tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run_stages(
    settings: Settings, confirm: Confirm, say: Say = tell, imports: set[str] | None = None
) -> Iterator[Verdict]:
    """Ends at the first failure. Only a simulator goes on without being asked.

    The files that the driver imports are added to `imports`.
    """
    simulated = False
    for name, kind, check, warning in STAGES:
        if kind != "watch" and not simulated and not confirm(f"Next: {name}. {warning}"):
            yield Verdict(name, False, UNCONFIRMED)
            return
        try:
            with stage(settings, kind) as trial:  # type: ignore[arg-type]
                simulated, detail = trial.traits.simulated, check(trial, say)
                if imports is not None:
                    imports.update(trial.rig.info["imports"])
        except (RunError, InputError) as error:
            yield Verdict(name, False, str(error))
            return
        yield Verdict(name, True, detail)
