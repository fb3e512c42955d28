"""The options that every `nudgelab simulate METHOD` takes."""

from dataclasses import dataclass
from pathlib import Path

from cyclopts import Parameter

from nudgelab.rt_core.errors import InputError

MOST_SEEDS = 10_000


@Parameter(name="*")
@dataclass(frozen=True)
class Batch:
    seeds: int = 20
    """How many runs of each method."""
    first_seed: int = 0
    """The first run's seed."""
    scheduler: str | None = None
    """Run on this Dask cluster: tcp:// on this PC, otherwise tls://."""
    out: Path | None = None
    """Folder for the figure and results. By default, a new one under runs/, or none with --json."""
    json: bool = False
    """Print only a list of rows."""

    def seed_range(self) -> range:
        if not (1 <= self.seeds <= MOST_SEEDS and self.first_seed >= 0):
            raise InputError(
                f"An experiment takes 1 to {MOST_SEEDS:,} seeds, and a first one that is not negative."
            )
        return range(self.first_seed, self.first_seed + self.seeds)
