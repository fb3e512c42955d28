"""`nudgelab export` and `nudgelab replay`."""

from pathlib import Path

from nudgelab.bridge.recording.export import export_csv
from nudgelab.bridge.recording.reader import Recording
from nudgelab.rt_core.errors import RunError
from nudgelab.tools.terminal import progress_bar


def export_recording(folder: Path, csv: Path) -> None:
    recording = Recording(folder)
    with progress_bar("Exporting") as report:
        rows = export_csv(recording, csv, report)
    print(f"Wrote {rows:,} ticks to {csv}.{_remark(recording)}")


def replay_recording(folder: Path, law: str | None) -> None:
    # These bring in Numba, which an export does without.
    from nudgelab.bridge.progress import compile_progress
    from nudgelab.bridge.recording.replay import replay
    from nudgelab.bridge.recording.writer import build_description

    recording = Recording(folder)
    with compile_progress("the loop"), progress_bar("Replaying") as report:
        comparison = replay(recording, law, report)
    if comparison.differing_ticks:
        changed = [name for name, value in build_description().items() if recording.build.get(name) != value]
        raise RunError(
            f"{comparison.differing_ticks:,} of {comparison.ticks:,} ticks differ, by up to "
            f"{comparison.largest_difference:.3g}. First, {comparison.first_difference}."
            + (f" Changed since the recording: {', '.join(changed)}." if changed else "")
        )
    print(f"All {comparison.ticks:,} ticks match bit for bit.{_remark(recording)}")


def _remark(recording: Recording) -> str:
    return "" if recording.complete else " The run was cut short, or is still going on."
