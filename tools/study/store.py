"""A study's folder: its frozen versions, and for each participant a journal that is only ever added to."""

import difflib
import fcntl
import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from nudgelab.rt_core.errors import InputError, suggestion
from nudgelab.rt_core.files import read_text, replacing
from nudgelab.tools.study.file import Study

FORMAT = 1
JOURNAL, ERASED = "journal.jsonl", "erased"
MOST_BYTES = 200_000_000
HOLDS_ITS_SLOT = ("under way", "complete")

Entry = dict[str, Any]


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def _require_known(content: Entry, path: Path) -> None:
    if content["format"] > FORMAT:
        raise InputError(f"{path} has format {content['format']}, from a newer nudgelab. Upgrade.")


class Journal:
    """One JSON object a line. A last line that a crash cut short was never acknowledged, and is left out."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name, path = folder, folder.name, folder / JOURNAL
        content = path.read_bytes() if path.exists() else b""
        self._size = content.rfind(b"\n") + 1
        self.entries: list[Entry] = []
        self.outcomes: dict[int, Entry] = {}
        """For each step, the `done` or `skipped` entry that stands."""
        self.status = "under way"
        try:
            for line in content[: self._size].splitlines():
                self._take(json.loads(line))
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path}, line {len(self.entries) + 1} is damaged: {error}") from None
        if self.entries:
            _require_known(self.enrolment, path)

    @property
    def enrolment(self) -> Entry:
        return self.entries[0]

    @property
    def position(self) -> int:
        """The first step that is still to do."""
        return next(step for step in range(len(self.outcomes) + 1) if step not in self.outcomes)

    def add(self, entry: str, **details: Any) -> Entry:
        """On disk when this returns."""
        line = msgspec.json.encode(
            {"entry": entry, "time": time.time(), "clock": time.monotonic(), **details}
        )
        try:
            with (self.folder / JOURNAL).open("ab") as file:
                file.truncate(self._size)
                file.write(line + b"\n")
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise OSError(
                f"{self.folder / JOURNAL} cannot be written ({error.strerror}). Make room on its disk."
            ) from error
        if not self._size:
            _sync_folder(self.folder)
            _sync_folder(self.folder.parent)
        self._size += len(line) + 1
        self._take(json.loads(line))
        return self.entries[-1]

    def keep_state(self, step: int) -> None:
        """The learner's file for that step has just been written."""
        _sync_folder(self.state_path(step).parent)

    def state_path(self, step: int) -> Path:
        return self.folder / "learners" / f"{step}.npz"

    def _take(self, entry: Entry) -> None:
        if entry["entry"] in ("done", "skipped"):
            self.outcomes[entry["step"]] = entry
        elif entry["entry"] == "voided":
            self.outcomes.pop(entry["step"], None)
        elif entry["entry"] == "ended":
            self.status = entry["status"]
        self.entries.append(entry)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self._people = folder, folder / "participants"
        self._roll: dict[str, Journal | None] | None = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.folder / ".lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"A study is already running in {self.folder}.") from None
            yield

    def journals(self) -> list[Journal]:
        found = (Journal(folder) for folder in self._folders() if not (folder / ERASED).exists())
        return [journal for journal in found if journal.entries]

    def roll(self) -> list[Journal]:
        """The journals for the one process that adds to them, which therefore reads each only once."""
        return [journal for journal in self._enrolled().values() if journal]

    def erased(self) -> list[str]:
        return [folder.name for folder in self._folders() if (folder / ERASED).exists()]

    def versions(self) -> list[Entry]:
        paths = sorted((self.folder / "versions").glob("*.json"), key=lambda path: int(path.stem))
        versions = [json.loads(read_text(path, MOST_BYTES)) for path in paths]
        for version, path in zip(versions, paths, strict=True):
            _require_known(version, path)
        return versions

    def study(self, version: int) -> Study:
        return msgspec.convert(self.versions()[version - 1]["study"], Study)

    def require_kind(self, *, simulated: bool) -> None:
        if any(folder.name.startswith("S") != simulated for folder in self._folders()):
            holds, wanted = ("real", "a rehearsal") if simulated else ("simulated", "real ones")
            raise InputError(f"{self.folder} holds {holds} participants. Choose another folder for {wanted}.")

    def changes(self, files: dict[str, str], version: int = 0, *, only_named: bool = False) -> str:
        """From a frozen version, by default the last, to these files, as a diff."""
        before = (self.versions() or [{"files": files}])[version - 1]["files"]
        return "\n".join(
            line
            for name in before | files
            if not (only_named and name == "study.toml")
            for line in difflib.unified_diff(
                before.get(name, "").splitlines(),
                files.get(name, "").splitlines(),
                name,
                name,
                n=1,
                lineterm="",
            )
        )

    def enrol(self, study: Study, files: dict[str, str], *, simulated: bool) -> Journal:
        """Into the first slot that is free, which may be a dropout's. This freezes the study."""
        count = len(self.versions())
        if (changes := self.changes(files)) or not count:
            count += 1
            with replacing(self.folder / "versions" / f"{count}.json") as file:
                file.write(
                    msgspec.json.encode(
                        {"format": FORMAT, "study": study, "files": files, "changes": changes}
                    )
                )
        held = {journal.enrolment["slot"] for journal in self.roll() if journal.status in HOLDS_ITS_SLOT}
        number = 1 + max((int(name[1:]) for name in self._enrolled()), default=0)
        (folder := self._people / f"{'S' if simulated else 'P'}{number:03}").mkdir(
            parents=True, exist_ok=True
        )
        journal, slot = Journal(folder), min(set(range(len(held) + 1)) - held)
        journal.add("enrolled", format=FORMAT, slot=slot, version=count, simulated=simulated)
        self._enrolled()[journal.name] = journal
        return journal

    def erase(self, name: str) -> None:
        """With the report that was made from it. Only the pseudonym stays, so that it is not reused."""
        if name not in (names := [folder.name for folder in self._folders()]):
            raise InputError(f'{self.folder} has no participant "{name}". {suggestion(name, names)}')
        (self._people / name / ERASED).touch()
        if self._roll is not None:
            self._roll[name] = None
        for path in [
            *(self._people / name).iterdir(),
            *self.folder.glob("report.html"),
            *self.folder.glob("tables"),
        ]:
            if path.name != ERASED:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        _sync_folder(self._people / name)

    def _enrolled(self) -> dict[str, Journal | None]:
        """None for those who are erased."""
        if self._roll is None:
            self._roll = {each.name: each for each in self.journals()} | dict.fromkeys(self.erased())
        return self._roll

    def _folders(self) -> list[Path]:
        folders = (folder for folder in self._people.glob("[PS]*") if folder.name[1:].isdecimal())
        return sorted(folders, key=lambda folder: int(folder.name[1:]))


def study_files(path: Path, study: Study) -> dict[str, str]:
    """The text of the study file and of those that it names; of any other, a digest."""
    named = {"study.toml": path} | {
        os.path.relpath(each, path.resolve().parent): Path(each) for each in study.files()
    }
    return {
        name: hashlib.sha256(file.read_bytes()).hexdigest()
        if file.suffix == ".npz"
        else read_text(file, MOST_BYTES)
        for name, file in named.items()
    }
