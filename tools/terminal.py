"""What the commands share for talking to a terminal."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table


def console(*, stderr: bool = False) -> Console:
    """Users' text stays text: no markup, emoji codes or highlighting."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def confirm(action: str) -> bool:
    print(f'{action} Type "yes" to go on: ', end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def show_facts(facts: Mapping[str, object]) -> None:
    width = max(map(len, facts))
    print("\n".join(f"{name:<{width}}  {value}" for name, value in facts.items()), flush=True)


@contextmanager
def progress_bar(label: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Gives `report(done)` or `report(done, total)`. Shown on a terminal only."""
    screen = console(stderr=True)
    with Progress(console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done, of=total: bar.update(task, completed=done, total=of)


def new_run_folder(kind: str) -> Path:
    return Path("runs", f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}")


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
