"""The commands that set up, run and check a rig."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from nudgelab.tools.bench import BENCHMARKS
from nudgelab.tools.cli.app import RECORD, RUN, SET_UP, Numbers, app, numbers, simulate, words


@app.command(group=RUN)
def demo(
    *, headless: bool = False, seconds: float = 30.0, fast: bool = False, out: Path | None = None
) -> None:
    """Show the whole system on simulated parts.

    Args:
        headless: Print progress lines, with no live view and no page.
        seconds: How long the simulated session lasts.
        fast: Run as fast as possible instead of in real time.
        out: Folder for the recording, policy and figure. By default, a new one under runs/.
    """
    from nudgelab.tools.demo import run_demo

    run_demo(seconds, out, live=not headless, fast=fast)


@app.command(group=RUN)
def init(
    folder: Path,
    /,
    *,
    study: Literal["limit", "limit-online", "corrections", "preferences", "movements", "advice"]
    | None = None,
) -> None:
    """Write the numbered examples, with a commented rig file and a study file.

    Args:
        folder: Where to.
        study: Write only that paper's study, and the files that it needs.
    """
    from nudgelab.tools.scaffold import write_examples, write_study

    print(write_study(folder, study) if study else write_examples(folder))


@app.command(group=RUN)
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

    locked = words(lock) if guide or lock else None
    run_job(
        Job(rig, trajectory, pushes, policy, numbers(hidden, "--hidden"), seconds, start_at, locked),
        out,
        fast=fast,
    )


@app.command(group=RUN)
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


@app.command(group=RUN)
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


@app.command(group=SET_UP)
def keys(folder: Path, /) -> None:
    """Make the CURVE keys that a rig on TCP needs.

    Args:
        folder: A new or empty one.
    """
    from nudgelab.bridge.endpoints import create_keys

    create_keys(folder)
    print(f"Wrote keys to {folder}. A client needs client.key_secret and server.key from it.")


@app.command(group=SET_UP)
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


@app.command(group=SET_UP)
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


@app.command(group=SET_UP)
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


@app.command(group=SET_UP)
def conform(rig: Path, /, *, json: bool = False) -> None:
    """Check your own driver: its declarations, rate, units, signs and gravity. The robot moves a little.

    Args:
        rig: A rig file that names the driver.
        json: Print only a list of rows.
    """
    from nudgelab.tools.doctor import report

    report.conform(rig, as_json=json)


@app.command(group=SET_UP)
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


@app.command(group=RECORD)
def export(recording: Path, /, *, csv: Path) -> None:
    """Write a recording as a table with a row per tick.

    Args:
        recording: A run's --out folder.
        csv: The file to write.
    """
    from nudgelab.tools.recordings import export_recording

    export_recording(recording, csv)


@app.command(group=RECORD)
def replay(recording: Path, /, *, law: str | None = None) -> None:
    """Recompute a recording from its inputs, and compare bit for bit.

    Args:
        recording: A run's --out folder.
        law: The run's own control law, as file.py:function, if it had one.
    """
    from nudgelab.tools.recordings import replay_recording

    replay_recording(recording, law)


@app.command(group=SET_UP)
def bench(
    *names: Annotated[str, Parameter(help=f"Some of {', '.join(BENCHMARKS)}. By default, all.")],
    json: bool = False,
    seconds: float = 5.0,
    out: Path | None = None,
    compare: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
) -> None:
    """Measure latency, speed and memory, beside the peers that are installed.

    Args:
        json: Print only a list of rows.
        seconds: The length of each paced measurement, and of the soak.
        out: Folder for the results and their page. By default, a new one under runs/, or none with --json.
        compare: An earlier run's folder or --json output, to set beside this run; or two earlier runs.
    """
    from nudgelab.tools.bench.run import run_benchmarks

    run_benchmarks(names, seconds, out, compare or (), as_json=json)
