"""Which checks a rig gets, and the verdict."""

from collections.abc import Iterator
from pathlib import Path

from nudgelab.bridge.rig_file import load_rig
from nudgelab.bridge.robots.opening import is_franka
from nudgelab.bridge.robots.passes import has_pass, pass_path, store_pass
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.settings import Settings
from nudgelab.tools.doctor import pc, peripherals
from nudgelab.tools.doctor.stages import UNCONFIRMED, read_only, run_stages, tell
from nudgelab.tools.doctor.trial import stage
from nudgelab.tools.terminal import confirm
from nudgelab.tools.verdict import Verdict, require_passed, show_verdicts

LONGEST_MEASUREMENT = 3600.0  # s


def _robot_link(settings: Settings) -> tuple[Verdict, bool]:
    """Also whether the robot is real, which one that does not answer is taken to be."""
    if not settings.robot.linked:
        return Verdict("robot", True, "The rig has no robot outside this PC."), False
    try:
        with stage(settings, "watch") as trial:
            return Verdict("robot", True, read_only(trial, tell)), not trial.traits.simulated
    except (RunError, InputError) as error:
        return Verdict("robot", False, str(error)), True


def _checks(rig: Path | None, settings: Settings, seconds: float) -> Iterator[Verdict]:
    yield pc.compiled_cache(settings)
    yield pc.disk(settings)
    yield from peripherals.board_checks(settings, any_board=rig is None)
    yield peripherals.sound(settings)
    link, real = _robot_link(settings)
    if rig:
        yield link
    for verdict in pc.real_time_checks(settings, seconds):
        excused = rig and not real and not verdict.ok
        yield (
            Verdict(verdict.check, True, f"Needed only for a real robot: {verdict.detail}")
            if excused
            else verdict
        )
    if real and link.ok:
        passed, fix = (
            has_pass(settings),
            f"The robot may not move yet. Run: nudgelab doctor {rig} --first-run",
        )
        yield Verdict("first run", passed, "It has been passed." if passed else fix)


def _linked_rig(rig: Path | None) -> Settings:
    if rig is None or not (settings := load_rig(rig)).robot.linked:
        raise InputError("This needs a rig file whose [robot] driver is fci, libfranka or your own.")
    is_franka(settings)
    return settings


def examine(rig: Path | None, seconds: float, *, as_json: bool) -> None:
    if not 0.1 <= seconds <= LONGEST_MEASUREMENT:
        raise InputError(f"--seconds must be from 0.1 to {LONGEST_MEASUREMENT:,.0f}.")
    settings = load_rig(rig) if rig else Settings()
    is_franka(settings)
    verdicts = show_verdicts(_checks(rig, settings, seconds), as_json=as_json)
    require_passed(verdicts, "Not ready" if rig else "Simulations run here, but a real robot needs more")
    tell(f"Ready for {rig}." if rig else "This PC is ready for a real robot.")


def conform(rig: Path, *, as_json: bool) -> None:
    require_passed(show_verdicts(run_stages(_linked_rig(rig), confirm), as_json=as_json))
    tell("The driver conforms.")


def first_run(rig: Path | None, *, as_json: bool) -> None:
    settings = _linked_rig(rig)
    imports: set[str] = set()
    verdicts = show_verdicts(run_stages(settings, confirm, imports=imports), as_json=as_json)
    # A robot that has failed under command must not go on moving on an older pass.
    if len(verdicts) > 1 and not verdicts[-1].ok and verdicts[-1].detail != UNCONFIRMED:
        pass_path(settings).unlink(missing_ok=True)
    require_passed(verdicts)
    path = store_pass(settings, {verdict.check: verdict.detail for verdict in verdicts}, sorted(imports))
    tell(f"Passed: this robot may now move. The pass is {path}.")
