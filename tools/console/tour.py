"""The demo's console: it shows the scripted run, and lets a visitor try each method as the participant."""

import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from nudgelab.bridge import InputError, Rig
from nudgelab.tools.console.watch import Watch
from nudgelab.tools.scaffold import write_study
from nudgelab.tools.study.activities import Activities
from nudgelab.tools.study.desk import Desk
from nudgelab.tools.study.file import load_study
from nudgelab.tools.study.runner import Runner
from nudgelab.tools.study.store import Store
from nudgelab.tools.study.words import WORDS

TRIALS = 100
ABANDONED_AFTER = 10.0  # s without a page
TRIED: dict[str, dict[str, Any]] = {
    "limit": {"task": "table", "locked": ["z", "rx", "ry", "rz"]},
    "corrections": {
        "wanted": {"table": 1.5},
        "instructions": "The robot should carry its cup low over the table.",
    },
    "preferences": {"context": {"load": 2.0}, "cycles": 1},
    "movements": {},
    "advice": {"hazards": True},
}


class Tour:
    def __init__(self) -> None:
        self.script, self._script_watch, self.taken_over = Desk(), Watch(), threading.Event()
        self.script.notice = "Starting. The first time, compiling takes about a minute."
        self._rig: Rig | None = None
        self._runner: Runner | None = None
        self._lock, self._opened, self._seen, self._method = (
            threading.Lock(),
            ExitStack(),
            -ABANDONED_AFTER,
            "",
        )

    @property
    def desk(self) -> Desk:
        return runner.desk if (runner := self._runner) else self.script

    @property
    def watch(self) -> Watch:
        return runner.watch if (runner := self._runner) else self._script_watch

    def overview(self) -> dict[str, Any]:
        self._seen, desk = time.monotonic(), self.script
        scripted = {
            "status": "running" if self._rig else "idle",
            "notice": desk.notice,
            "beliefs": desk.beliefs,
            "paths": desk.paths,
        }
        shown = runner.overview() if (runner := self._runner) else scripted
        return shown | {"title": "nudgelab demo", "tour": list(TRIED), "trying": self._method}

    def wording(self) -> dict[str, Any]:
        return {"language": "en", "words": WORDS}

    def order(self, order: str, value: Any = None) -> None:
        if order == "try":
            self._try(value)
        elif runner := self._runner:
            runner.order(order, value)
        elif order == "stop" and (rig := self._rig):
            self.taken_over.set()
            rig.stop()

    @contextmanager
    def showing(self, rig: Rig) -> Iterator[None]:
        with self._script_watch.watching(rig):
            self._rig = rig
            try:
                yield
            finally:
                self._rig = None

    def linger(self) -> None:
        """For as long as a page is open."""
        if not self._method:
            self.script.notice = "The scripted run is over. Try a method yourself."
        with suppress(KeyboardInterrupt):
            while time.monotonic() < self._seen + ABANDONED_AFTER:
                time.sleep(0.1)

    def close(self) -> None:
        with self._lock:
            self._runner = None
            self._opened.close()

    def _try(self, method: Any) -> None:
        """A study with one condition and no questions, whose data is not kept."""
        if method not in tuple(TRIED):
            raise InputError(f"The methods are {', '.join(TRIED)}.")
        self.taken_over.set()
        self.close()
        with self._lock:
            self.script.notice, self._method = (
                "Setting it up. The first time, that includes compiling.",
                method,
            )
            folder = Path(self._opened.enter_context(tempfile.TemporaryDirectory(prefix="nudgelab-")))
            write_study(folder, method, rig="every-device.toml" if method == "limit" else None)
            study = load_study(folder / "study.toml")
            study = replace(
                study, consent="", instructions="", factors=(), conditions={}, questionnaires=(), practice=0
            )
            study = replace(study, trials=TRIALS, settings=study.settings | TRIED[method])
            self._runner = self._opened.enter_context(
                closing(Runner(Activities(study), {}, Store(folder / "data")))
            )
            self._runner.order("enrol")
