"""`nudgelab study`: with its console, or as a rehearsal."""

import shlex
import signal
import sys
from contextlib import closing, suppress
from pathlib import Path

from nudgelab.bridge.progress import compile_progress
from nudgelab.rt_core.errors import InputError
from nudgelab.tools.study.activities import Activities
from nudgelab.tools.study.design import balanced_after
from nudgelab.tools.study.desk import Desk
from nudgelab.tools.study.file import load_study
from nudgelab.tools.study.markers import marker_outlet
from nudgelab.tools.study.store import Store, study_files
from nudgelab.tools.study.visit import Visit
from nudgelab.tools.terminal import confirm, progress_bar

MOST_REHEARSED = 1000


def _prepared(path: Path) -> tuple[Activities, dict[str, str]]:
    study = load_study(path)
    try:
        with compile_progress("the study's learners"):
            activities = Activities(study)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    if study.participants % (balanced := balanced_after(study)):
        print(f"The groups and orders balance with a multiple of {balanced} participants.", file=sys.stderr)
    return activities, study_files(path, study)


def rehearse(path: Path, out: Path, count: int) -> None:
    """Until the folder has that many, so the same command goes on after an interruption."""
    if not 1 <= count <= MOST_REHEARSED:
        raise InputError(f"--rehearse takes 1 to {MOST_REHEARSED:,} simulated participants.")
    (activities, files), store = _prepared(path), Store(out)
    with store.locked(), progress_bar("Rehearsing", count) as report, compile_progress("the loop"):
        store.require_kind(simulated=True)
        if store.changes(files):
            raise InputError(
                f"{out} holds a rehearsal of another version of the study. Choose another folder."
            )
        journals = store.roll()
        for number in range(count):
            journal = (
                journals[number]
                if number < len(journals)
                else store.enrol(activities.study, files, simulated=True)
            )
            visit = Visit(activities, journal, Desk())
            while journal.status == "under way":
                visit.perform()
            report(number + 1)
    people = "1 simulated participant is" if count == 1 else f"{count} simulated participants are"
    print(f"{people} in {out}. Next: nudgelab report {shlex.quote(str(out))}")


def run_study(path: Path, out: Path, host: str, port: int, *, lsl: bool) -> None:
    from nudgelab.tools.console.server import serving, stored_tokens
    from nudgelab.tools.study.runner import Runner

    (activities, files), store = _prepared(path), Store(out)
    mark = marker_outlet() if lsl else lambda _entry: None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with store.locked(), closing(Runner(activities, files, store, mark)) as runner:
        if changes := store.changes(files):
            print(f"The study has changed. The next participant starts a new version.\n{changes}")
        with serving(runner, stored_tokens(out), host, port) as pages, suppress(KeyboardInterrupt):
            print(
                f"Operator:    {pages['operator']}\nParticipant: {pages['participant']}\nCtrl-C ends.",
                flush=True,
            )
            signal.pause()


def erase(folder: Path, name: str, *, yes: bool) -> None:
    if not (store := Store(folder)).versions():
        raise InputError(f"{folder} holds no study.")
    with store.locked():
        if not (yes or confirm(f"All answers and recordings of {name} will be deleted for good.")):
            raise InputError("Nothing was erased.")
        store.erase(name.upper())
    print(f"All of {name} is erased. Delete any report that you have copied elsewhere.")
