"""An emulated board in real time, behind a pseudo-terminal that stands for its USB port."""

import os
import select
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nudgelab.bridge.devices.wiring import Wiring
from nudgelab.bridge.emulation.board import STEP, EmulatedBoard

LONGEST_CATCH_UP = 0.02  # s


class Terminal:
    """Opening `path` resets the board, as on an Arduino. Hold `lock` to touch the board."""

    def __init__(self, board: EmulatedBoard) -> None:
        self.board, self.lock = board, threading.Lock()
        self._master, slave = os.openpty()
        tty.setraw(slave)
        self.path = os.ttyname(slave)
        os.close(slave)
        os.set_blocking(self._master, False)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="emulator", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """As pulling the cable does."""
        if not self._closed.is_set():
            self._closed.set()
            self._thread.join()
            os.close(self._master)

    def _run(self) -> None:
        poller, was_open, due = select.poll(), False, time.monotonic()
        poller.register(self._master, select.POLLIN)
        while not self._closed.is_set():
            is_open = not any(events & select.POLLHUP for _, events in poller.poll(0))
            with self.lock:
                if is_open and not was_open:
                    self.board.reset()
                with suppress(OSError):  # nothing to read, or nobody there
                    self.board.write(os.read(self._master, 4096))
                self.board.run(STEP)
                if (sent := self.board.read()) and is_open:
                    with suppress(OSError):
                        os.write(self._master, sent)
            was_open, due = is_open, max(due + STEP, time.monotonic() - LONGEST_CATCH_UP)
            time.sleep(max(due - time.monotonic(), 0))


@contextmanager
def emulated_port(wiring: Wiring) -> Iterator[str]:
    terminal = Terminal(EmulatedBoard(wiring))
    try:
        yield terminal.path
    finally:
        terminal.close()
