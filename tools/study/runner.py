"""The study as its operator runs it: one thread that takes orders, and leads each participant through."""

import queue
import threading
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from nudgelab.bridge import InputError, Rig, RunError
from nudgelab.tools.console.watch import Watch
from nudgelab.tools.study.activities import Activities
from nudgelab.tools.study.design import balanced_after
from nudgelab.tools.study.desk import Desk, Sent
from nudgelab.tools.study.store import Entry, Journal, Store
from nudgelab.tools.study.visit import Visit
from nudgelab.tools.study.words import WORDS

ORDERS = {
    "idle": ("enrol", "erase"),
    "running": ("pause", "redo", "skip", "drop", "mark"),
    "paused": ("resume", "redo", "skip", "drop"),
    "stopped": ("recover", "drop"),
}
"""By status. A stop is no order: it goes straight to the rig."""
NEED_A_REASON = ("redo", "skip", "drop")
LONGEST_REASON = 1000


class _OrderedError(Exception):
    """Ends the step under way."""


class Runner:
    """After a restart or a stop, nothing moves until the operator says so."""

    def __init__(
        self,
        activities: Activities,
        files: dict[str, str],
        store: Store,
        mark: Callable[[Entry], None] = lambda _: None,
    ) -> None:
        self.desk, self.watch, self.study = Desk(), Watch(), activities.study
        self._activities, self._files, self._store, self._mark = activities, files, store, mark
        self._visit: Visit | None = None
        self._order: Sent | None = None
        self._rig_lock, self._opened = threading.Lock(), ExitStack()
        self._stopping, self._closing = threading.Event(), threading.Event()
        self._roster: dict[str, Any] = {}
        store.require_kind(simulated=False)
        for journal in (each for each in store.roll() if each.status == "under way"):
            self._receive(journal)
            changed = store.changes(files, journal.enrolment["version"], only_named=True)
            if changed and all(each.get("changes") != changed for each in journal.entries):
                journal.add("changed", changes=changed)
            self._set(
                "paused",
                f"{journal.name} goes on where the last run ended"
                + (", but with changed files." if changed else "."),
            )
        self._count()
        self._thread = threading.Thread(target=self._work, name="study", daemon=True)
        self._thread.start()

    def overview(self) -> dict[str, Any]:
        """For the operator alone."""
        visit, desk = self._visit, self.desk
        step = visit and visit.step
        return self._roster | {
            "title": self.study.title,
            "status": desk.status,
            "notice": desk.notice,
            "orders": ORDERS[desk.status],
            "participant": visit and visit.journal.name,
            "step": step and vars(step),
            "progress": visit and [visit.journal.position, len(visit.steps)],
            "beliefs": desk.beliefs,
            "paths": desk.paths,
            "marks": desk.marks,
        }

    def wording(self) -> dict[str, Any]:
        study = visit.study if (visit := self._visit) else self.study
        return {"language": study.language, "words": WORDS | study.words}

    def order(self, order: str, value: Any = None) -> None:
        if order == "stop":
            self._stopping.set()
            with self._rig_lock:
                if self._visit and self._visit.rig:
                    self._visit.rig.stop()
        else:
            self.desk.order(order, value)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _work(self) -> None:
        while not self._closing.is_set():
            try:
                with suppress(_OrderedError):
                    if self.desk.status == "running" and self._visit:
                        self._go_on(self._visit)
                    else:
                        self._attend(wait=0.05)
                self._carry_out()
            except Exception as error:  # whatever fails, the arm must end safe and the operator be told
                if not isinstance(error, InputError | RunError | OSError):
                    traceback.print_exc()
                self._halt(str(error) or repr(error))
        self._interrupt("The runner was closed.")
        self._close_rig()

    def _go_on(self, visit: Visit) -> None:
        if visit.step and visit.step.kind == "trial":
            self._open_rig(visit)
        visit.perform(self._attend)
        if visit.journal.status != "under way":
            self._see_off(visit)

    def _attend(self, wait: float = 0.0) -> None:
        if self._stopping.is_set():
            self._stopping.clear()
            if self._visit:
                raise RunError("The operator stopped the rig.")
        if self.desk.status == "paused" and self._visit and self._visit.rig:
            self._visit.rig.state.raise_if_stopped()
        while self.desk.status != "running" and not self.desk.answers.empty():
            self.desk.answers.get().receipt.set_exception(InputError("The study is not running."))
        with suppress(queue.Empty):
            order, value, receipt = sent = self.desk.orders.get(wait > 0, wait)
            if order not in ORDERS[self.desk.status]:
                receipt.set_exception(
                    InputError(f'While the study is {self.desk.status}, there is no "{order}".')
                )
            elif order in NEED_A_REASON and not (
                isinstance(value, str) and 0 < len(value.strip()) <= LONGEST_REASON
            ):
                receipt.set_exception(InputError("Give a reason; it is kept with the data."))
            elif order == "mark":
                self.desk.marks = {name: on != (name == value) for name, on in self.desk.marks.items()}
                receipt.set_result(None)
            else:
                self._order = sent
        if self._order or self._closing.is_set():
            raise _OrderedError

    def _carry_out(self) -> None:
        if sent := self._order:
            self._order = None
            try:
                self._obey(sent.screen, sent.value)
                sent.receipt.set_result(None)
            except Exception as error:
                sent.receipt.set_exception(error)
                if self.desk.status == "running" or not isinstance(error, InputError):
                    raise

    def _obey(self, order: str, value: Any) -> None:
        if order == "enrol":
            self._receive(self._store.enrol(self.study, self._files, simulated=False))
            self._set("running")
        elif order == "erase":
            self._store.erase(str(value))
            self._set("idle", f"All of {value} is erased. Delete any report that you have copied elsewhere.")
        elif visit := self._visit:
            if order == "resume":
                self._set("running")
            elif order == "recover":
                self._recover(visit)
            else:
                self._quiet()
                self._set("paused" if self.desk.status != "stopped" else "stopped")
                actions = {"pause": visit.void, "redo": visit.redo, "skip": visit.skip}
                if order == "drop":
                    visit.end("dropped", value)
                    self._see_off(visit)
                else:
                    actions[order](value if order != "pause" else "The operator paused.")
        self._count()

    def _recover(self, visit: Visit) -> None:
        visit.void(self.desk.notice)  # in case the disk was full then
        if visit.rig:
            try:
                visit.rig.note("recover")
                visit.rig.hold()
                visit.rig.set_policy(None)
                self._rest(visit, visit.rig)
            except RunError:  # its core has ended or cannot record; the next trial starts another
                self._close_rig()
        self._set("paused", "The rig has recovered. Nothing moves until you go on.")

    def _quiet(self) -> None:
        """The arm holds, and the signals go off, which vents the bags. A stop stands."""
        if self._visit and (rig := self._visit.rig) and self.desk.status != "stopped":
            rig.set_policy(None)
            self._rest(self._visit, rig)

    def _rest(self, visit: Visit, rig: Rig) -> None:
        """A worn joint must not hold its wearer."""
        settings = visit.activities.rig_settings
        if settings and settings.assistance and settings.assistance.worn:
            rig.guide()
        else:
            rig.hold(recover=False)

    def _halt(self, reason: str) -> None:
        self._interrupt(reason)
        self._set("stopped" if self._visit else "idle", reason)

    def _interrupt(self, reason: str) -> None:
        if visit := self._visit:
            with suppress(RunError):
                if visit.rig:
                    visit.rig.stop()
            with suppress(OSError):
                visit.void(reason)

    def _set(self, status: str, notice: str = "") -> None:
        self.desk.status, self.desk.notice, self.desk.marks = status, notice, {}
        if status in ("paused", "stopped"):
            self.desk.show("message", word="paused")

    def _receive(self, journal: Journal) -> None:
        """A participant keeps the version of the study that they began with."""
        if journal.enrolment["version"] == len(self._store.versions()) and not self._store.changes(
            self._files
        ):
            activities = self._activities
        else:
            activities = Activities(self._store.study(journal.enrolment["version"]))
        self._visit, self.desk.beliefs, self.desk.paths = (
            Visit(activities, journal, self.desk, self._mark),
            {},
            {},
        )

    def _see_off(self, visit: Visit) -> None:
        self.desk.show("message", word="thanks")
        self._close_rig()
        self._visit = None
        self._count()
        self._set("idle", f"{visit.journal.name}: {visit.journal.status}.")

    def _count(self) -> None:
        journals = self._store.roll()
        self._roster = {
            "people": [
                {"name": each.name, "status": each.status, "slot": each.enrolment["slot"] + 1}
                for each in journals
            ],
            "planned": self.study.participants,
            "balanced_after": balanced_after(self.study),
            "changes": "\n".join(
                filter(
                    None,
                    [*(each["changes"] for each in self._store.versions()), self._store.changes(self._files)],
                )
            ),
        }

    def _open_rig(self, visit: Visit) -> None:
        """Each participant has recordings of their own, so that they can be erased."""
        if not visit.rig and (settings := visit.activities.rig_settings):
            self.desk.show("message", word="wait")
            self.desk.notice, folder = "Starting the rig.", visit.journal.folder
            rig = self._opened.enter_context(
                Rig(settings, out=folder / f"run-{len(list(folder.glob('run-*'))) + 1}")
            )
            self._opened.enter_context(self.watch.watching(rig))
            with self._rig_lock:
                visit.rig, self.desk.notice = rig, ""
            self._rest(visit, rig)
            self._attend()

    def _close_rig(self) -> None:
        with self._rig_lock:
            if self._visit:
                self._visit.rig = None
        with suppress(RunError):  # a core that has died has been reported
            self._opened.close()
