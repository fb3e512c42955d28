"""What the commands share for talking to a terminal."""

import secrets
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

LINE_PERIOD = 5.0  # s between progress lines, where nothing can be redrawn


def console(*, stderr: bool = False) -> Console:
    """Users' text stays text: no markup, emoji codes or highlighting."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def confirm(action: str) -> bool:
    print(f'{action} Type "yes" to go on: ', end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def show_facts(facts: Mapping[str, object]) -> None:
    width = max(map(len, facts))
    print("\n".join(f"{name:<{width}}  {value}" for name, value in facts.items()), flush=True)


def _progress_lines(label: str, total: int | None) -> Callable[..., None]:
    shown = time.monotonic()

    def report(done: int, of: int | None = total) -> None:
        nonlocal shown
        if of and (now := time.monotonic()) >= shown + LINE_PERIOD:
            shown = now
            print(f"{label}: {done / of:.0%}", file=sys.stderr, flush=True)

    return report


@contextmanager
def progress_bar(label: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Gives `report(done)` or `report(done, total)`. Without a terminal, long work prints a line at times."""
    screen = console(stderr=True)
    if not screen.is_terminal:
        yield _progress_lines(label, total)
        return
    with Progress(console=screen, transient=True) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done, of=total: bar.update(task, completed=done, total=of)


def new_run_folder(kind: str) -> Path:
    """Under runs/, and not made yet. The random end keeps apart runs that start in the same second."""
    return Path("runs", f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}")


def print_rows(title: str, rows: Sequence[Mapping[str, object]]) -> None:
    if rows:
        table = Table(*rows[0], box=box.SIMPLE_HEAD, pad_edge=False)
        for row in rows:
            table.add_row(
                *(f"{value:.4g}" if isinstance(value, float) else str(value) for value in row.values())
            )
        screen = console()
        screen.width = screen.width if screen.is_terminal else 200
        screen.print(title, table)
