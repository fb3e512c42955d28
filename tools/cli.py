"""The command line. Each command imports what it needs when it runs, which keeps --help quick."""

import logging
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, CycloptsError, Parameter

from nudgelab.rt_core.errors import InputError, RunError

DONE, FAILED, BAD_INPUT = 0, 1, 2

app = App(
    name="nudgelab",
    help="A real-time controller for labs that study people working with robots.",
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
train = App(name="train", help="Train a policy offline.")
app.command(train)
simulate = App(name="simulate", help="Run a simulated robot, or a method against simulated people.")
app.command(simulate)
fit = App(name="fit", help="Learn from your own recorded data.")
app.command(fit)

Numbers = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


def _numbers(text: str | None, option: str) -> tuple[float, ...]:
    try:
        return tuple(float(part) for part in text.split(",")) if text else ()
    except ValueError:
        raise InputError(
            f'{option} takes numbers with commas between, such as 0.4,0.1, not "{text}".'
        ) from None


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.lower().replace(",", " ").split())


@app.command
def demo(
    *, headless: bool = False, seconds: float = 30.0, fast: bool = False, out: Path | None = None
) -> None:
    """Show the whole system on simulated parts.

    Args:
        headless: Print progress lines instead of the live view.
        seconds: How long the simulated session lasts.
        fast: Run as fast as possible instead of in real time.
        out: Folder for the recording, policy and figure. By default, a new one under runs/.
    """
    from nudgelab.tools.demo import run_demo

    run_demo(seconds, out, live=not headless, fast=fast)


@app.command
def init(folder: Path, /) -> None:
    """Write a commented rig file, a study file and an example script."""
    from nudgelab.tools.scaffold import write_examples

    write_examples(folder)


@app.command
def run(
    rig: Path | None = None,
    /,
    *,
    out: Path,
    trajectory: Path | None = None,
    pushes: Path | None = None,
    policy: Path | None = None,
    hidden: Numbers = None,
    seconds: float | None = None,
    start_at: float | None = None,
    guide: bool = False,
    lock: str = "",
    fast: bool = False,
) -> None:
    """Run the controller and record it.

    Args:
        rig: The rig file. Without one, a simulated Panda.
        out: A folder that holds no recording yet.
        trajectory: CSV with t and q1..qn, or t, x, y, z and optionally qw, qx, qy, qz.
        pushes: CSV with t and tau1..taun or fx, fy, fz, on the trajectory's clock.
        policy: An ONNX policy, or a ready one: sound, lights or haptics.
        hidden: The policy's hidden values, such as 0.4,0.1.
        seconds: How long to run. By default, until the trajectory or the pushes end.
        start_at: The time in the trajectory file to start from.
        guide: Let a person move the arm by hand.
        lock: Axes to keep fixed while guiding, such as z,rx,ry,rz.
        fast: Run the simulation as fast as possible instead of in real time.
    """
    from nudgelab.tools.run import Job, run_job

    locked = _words(lock) if guide or lock else None
    run_job(
        Job(rig, trajectory, pushes, policy, _numbers(hidden, "--hidden"), seconds, start_at, locked),
        out,
        fast=fast,
    )


@app.command
def serve(rig: Path | None = None, /, *, out: Path, fast: bool = False, idle: bool = False) -> None:
    """Hold the arm still and take commands over ZeroMQ, until Ctrl-C.

    Args:
        rig: The rig file. Without one, a simulated Panda.
        out: A folder that holds no recording yet.
        fast: Tick only when the client asks.
        idle: Leave the robot alone until a client commands, and record each client's run in a subfolder.
    """
    from nudgelab.tools.run import serve_idle, serve_rig

    (serve_idle if idle else serve_rig)(rig, out, fast=fast)


@app.command
def stop(where: str, /, *, keys: Path | None = None) -> None:
    """Stop a running arm.

    Args:
        where: The run's --out folder, or its tcp:// address.
        keys: The folder of keys, for TCP.
    """
    from nudgelab.bridge import messages
    from nudgelab.bridge.connection import Connection
    from nudgelab.bridge.endpoints import find_endpoints

    with closing(Connection(find_endpoints(where), keys)) as connection:
        connection.ask(messages.Stop())
    print("Stopped.")


@app.command
def keys(folder: Path, /) -> None:
    """Make the CURVE keys that a rig on TCP needs."""
    from nudgelab.bridge.endpoints import create_keys

    create_keys(folder)
    print(f"Wrote keys to {folder}. A client needs client.key_secret and server.key from it.")


@app.command
def flash(
    rig: Path | None = None,
    /,
    *,
    board: Literal["uno", "nano", "mega"] | None = None,
    port: str | None = None,
) -> None:
    """Write the firmware to a board, verify it and confirm its version.

    Args:
        rig: Flash this rig file's boards. Without one, the one Arduino Uno or Mega that is plugged in.
        board: The kind of board, where its USB identity does not tell.
        port: Its serial port, such as /dev/ttyUSB0.
    """
    from nudgelab.tools.flash import flash_boards

    flash_boards(rig, board, port)


@app.command
def hil(
    rig: Path | None = None,
    /,
    *,
    emulated: Literal["uno", "mega"] | None = None,
    save: bool = False,
    json: bool = False,
) -> None:
    """Check a rig's boards and what is wired to them. It inflates each bag to its ceiling.

    Args:
        rig: The rig file.
        emulated: Check an emulated board with example wiring instead.
        save: Write the measured sensor zeros into the rig file.
        json: Print only a list of rows.
    """
    from nudgelab.tools.hil.report import check_rig

    check_rig(rig, emulated, save=save, as_json=json)


@app.command
def doctor(
    rig: Path | None = None, /, *, first_run: bool = False, seconds: float = 3.0, json: bool = False
) -> None:
    """Check this PC, and a rig's boards, speakers and robot. Nothing moves without --first-run.

    Args:
        rig: The rig file. Without one, the PC is checked for use with a real robot.
        first_run: Take the robot through confirmed stages up to a small move, and store its pass.
        seconds: How long to measure jitter.
        json: Print only a list of rows.
    """
    from nudgelab.tools.doctor import report

    if first_run:
        report.first_run(rig, as_json=json)
    else:
        report.examine(rig, seconds, as_json=json)


@app.command
def conform(rig: Path, /, *, json: bool = False) -> None:
    """Check your own driver: its declarations, rate, units, signs and gravity. The robot moves a little.

    Args:
        rig: A rig file that names the driver.
        json: Print only a list of rows.
    """
    from nudgelab.tools.doctor import report

    report.conform(rig, as_json=json)


@app.command
def deploy(
    rig: Path,
    /,
    *,
    undo: bool = False,
    yes: bool = False,
    root: Path | None = None,
    user: str | None = None,
    name: str | None = None,
) -> None:
    """Show, then install, a rig's real-time limits, udev rules and systemd service, and compile its loop.

    Args:
        rig: The rig file.
        undo: Remove them again.
        yes: Do not ask first.
        root: Write under this folder instead of /, and leave the running system alone.
        user: Who runs the rig. By default you, also under sudo.
        name: Of the service and its files. By default, the rig file's or its folder's.
    """
    from nudgelab.tools.deploy import Deployment

    deployment = Deployment(rig, root, user, name)
    (deployment.undo if undo else deployment.install)(confirmed=yes)


@simulate.command
def franka(
    rig: Path | None = None,
    /,
    *,
    protocol: int | None = None,
    port: int = 1337,
    pushes: Path | None = None,
    lost: float = 0.0,
    late: float = 0.0,
    duplicated: float = 0.0,
    seconds: float | None = None,
) -> None:
    """Serve a simulated Franka on 127.0.0.1, with its protocol, limits and reflexes, until Ctrl-C.

    Args:
        rig: Gives the model, the tool and the simulation's settings. Without one, a Panda.
        protocol: 5 for a Panda; 6 to 10 for an FR3, by default 10.
        port: The TCP port.
        pushes: CSV with t and tau1..tau7 or fx, fy, fz, where t counts from the first motion's start.
        lost: The share of states, and of commands, that get lost.
        late: The share of states that arrive after the next one.
        duplicated: The share of states that arrive twice.
        seconds: End after this long.
    """
    from nudgelab.tools.simulate_franka import serve_franka

    serve_franka(rig, protocol, port, pushes, {"lost": lost, "late": late, "duplicated": duplicated}, seconds)


@app.command
def export(recording: Path, /, *, csv: Path) -> None:
    """Write a recording as a table with a row per tick.

    Args:
        recording: A run's --out folder.
        csv: The file to write.
    """
    from nudgelab.tools.recordings import export_recording

    export_recording(recording, csv)


@app.command
def replay(recording: Path, /, *, law: str | None = None) -> None:
    """Recompute a recording from its inputs, and compare bit for bit.

    Args:
        recording: A run's --out folder.
        law: The run's own control law, as file.py:function, if it had one.
    """
    from nudgelab.tools.recordings import replay_recording

    replay_recording(recording, law)


@train.command
def limit(
    *,
    out: Path,
    task: str | None = None,
    low: Numbers = None,
    high: Numbers = None,
    interactions: int = 100,
    losses: Literal["guided", "paper"] = "guided",
    seed: int = 0,
) -> None:
    """Train a LIMIT policy that signals a hidden goal, with simulated people.

    Args:
        out: The ONNX file to write.
        task: A task of `simulate limit`, such as sound, lights or haptics, in place of a box.
        low: The lower corner of the box of goals, in metres: x, or x,y, or x,y,z. By default 0.25,-0.3.
        high: The upper corner. By default 0.65,0.3.
        interactions: How many goals each simulated person looks for.
        losses: The paper's two losses, or the distance to the goal over a population.
        seed: The same seed gives the same file.
    """
    from nudgelab.tools.limit.train import train_to_file

    corners = _numbers(low, "--low"), _numbers(high, "--high")
    train_to_file(out, *corners, task=task, interactions=interactions, paper=losses == "paper", seed=seed)


@simulate.command(name="limit")
def simulate_limit(
    *,
    task: str = "2d",
    person: str | None = None,
    methods: str = "",
    interactions: int | None = None,
    new_person: bool = False,
    seeds: int = 20,
    first_seed: int = 0,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Compare LIMIT and its baselines with simulated people.

    Args:
        task: 1d, 2d, 2d-reference, 4d-signal, 4d-hidden, highway, 10d, sound, lights or haptics.
        person: rotate, align, network, noisy, slow, partial or fixed. By default, the paper's for the task.
        methods: Some of limit,limit-task,frozen,paper,convey,distinguish,naive,bayes,ideal. By default, all.
        interactions: By default 100, or 40 for 1d and the study's tasks.
        new_person: Then go on as long with another person, as in the paper's appendix C.
        seeds: How many runs of each method.
        first_seed: The first run's seed.
        out: Folder for the figure and results. By default, a new one under runs/, or none with --json.
        json: Print only a list of rows.
    """
    from nudgelab.policies.experiment import seed_range
    from nudgelab.tools.limit import simulate

    chosen = seed_range(seeds, first_seed)
    simulate.simulate_limit(
        task, person, _words(methods), interactions, chosen, out, new_person=new_person, as_json=json
    )


@fit.command(name="limit")
def fit_limit(
    *files: Path,
    out: Path,
    method: Literal["limit", "limit-task", "paper"] = "limit",
    hidden_is: Literal["goal", "other"] | None = None,
    period: float | None = None,
    save: Path | None = None,
    seed: int = 0,
    json: bool = False,
) -> None:
    """Learn a policy for one person from their recorded steps.

    Args:
        files: Recordings, or CSV files with state1.., signal1.., action1.. and hidden1.., a row a step.
        out: The ONNX file to write.
        method: How to learn.
        hidden_is: Whether the hidden values are a place to reach. By default, if they lie among the states.
        period: Seconds that a step lasts in a recording. By default, its policy's, or 0.5.
        save: Also write the learner's state, to go on from live.
        seed: The same seed gives the same file.
        json: Print only a list of rows.
    """
    from nudgelab.tools.limit import fit

    fit.fit_limit(
        files, out, method=method, hidden_is=hidden_is, period=period, save=save, seed=seed, as_json=json
    )


@app.command
def show(policy: Path, /, *, out: Path | None = None, low: Numbers = None, high: Numbers = None) -> None:
    """Draw what a policy signals where, and estimate the bits that it conveys.

    Args:
        policy: An ONNX policy, or a ready one: sound, lights or haptics.
        out: The picture to write. By default, the policy's name with .png.
        low: The lowest value of each input, for a policy that nudgelab did not train.
        high: The highest.
    """
    from nudgelab.tools.limit.show import show_policy

    show_policy(policy, out, _numbers(low, "--low"), _numbers(high, "--high"))


@app.command
def bench(
    name: Literal[
        "tick", "dynamics", "policy", "jitter", "bridge", "firmware", "franka", "limit-step", "start"
    ]
    | None = None,
    /,
    *,
    json: bool = False,
    seconds: float = 5.0,
    out: Path | None = None,
) -> None:
    """Measure latency and speed, beside the peers that are installed.

    Args:
        name: One benchmark. By default, all.
        json: Print only a list of rows.
        seconds: The length of each paced measurement.
        out: Folder for the histogram figure. By default, a new one under runs/, or none with --json.
    """
    from nudgelab.tools.bench.report import run_benchmarks

    run_benchmarks(name, seconds, out, as_json=json)


def main(arguments: list[str] | None = None) -> int:
    logging.basicConfig(format="%(message)s", force=True)
    try:
        app(arguments, exit_on_error=False)
    except CycloptsError:
        return BAD_INPUT
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return FAILED
    except (InputError, RunError, OSError) as error:
        print(error, file=sys.stderr)
        return FAILED if isinstance(error, RunError) else BAD_INPUT
    return DONE
