"""Showing that a first compilation is under way."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

QUIET_SECONDS = 1.0
LOG_PERIOD = 5.0  # s between lines where there is no terminal to redraw


class _Progress(event.Listener):  # type: ignore[misc]
    def __init__(self, subject: str) -> None:
        self._subject, self._functions, self._started = subject, 0, time.monotonic()
        # A progress bar takes the stream over, and two that redraw garble each other.
        self._redraws = sys.stderr.isatty() and sys.stderr is sys.__stderr__
        self.interrupted = False
        self._next, self._shown, self._elapsed = QUIET_SECONDS, False, 0.0

    def on_start(self, _event: Any) -> None:
        if self.interrupted:
            raise KeyboardInterrupt

    def on_end(self, _event: Any) -> None:
        self._functions += 1
        self._elapsed = elapsed = time.monotonic() - self._started
        if elapsed >= self._next:
            self._next, self._shown = elapsed + (0.1 if self._redraws else LOG_PERIOD), True
            self._show(f"Compiling {self._subject} (first run only): step {self._functions}, {elapsed:.0f} s")

    def finish(self) -> None:
        if self._shown:
            self._show(f"Compiled {self._subject} in {self._elapsed:.0f} s.")

    def end_line(self) -> None:
        if self._shown and self._redraws:
            print(file=sys.stderr, flush=True)

    def _show(self, line: str) -> None:
        print(f"\r\x1b[K{line}" if self._redraws else f"{line}\n", end="", file=sys.stderr, flush=True)


@contextmanager
def compile_progress(subject: str) -> Iterator[None]:
    """Silent when everything comes from the cache."""
    progress, former_hook = _Progress(subject), sys.unraisablehook

    def keep_interrupt(lost: Any) -> None:
        """Python drops a Ctrl-C that lands in one of LLVM's callbacks."""
        if lost.exc_type is KeyboardInterrupt:
            progress.interrupted = True
        else:
            former_hook(lost)

    sys.unraisablehook = keep_interrupt
    try:
        with event.install_listener("numba:compile", progress):
            yield
        if progress.interrupted:
            raise KeyboardInterrupt
        progress.finish()
    finally:
        sys.unraisablehook = former_hook
        progress.end_line()
