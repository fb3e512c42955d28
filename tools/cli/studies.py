"""The commands of a user study."""

from pathlib import Path

from nudgelab.tools.cli.app import STUDY, app


@app.command(group=STUDY)
def study(
    file: Path,
    /,
    *,
    out: Path,
    rehearse: int | None = None,
    listen: str = "127.0.0.1",
    port: int = 8750,
    lsl: bool = False,
) -> None:
    """Run a user study from the browser, or go on with one.

    Args:
        file: The study file.
        out: The folder of its data.
        rehearse: Run this many simulated participants through it instead, unattended.
        listen: This PC's address on the lab's network, to reach the pages from a tablet.
        port: Of the pages.
        lsl: Also send events as Lab Streaming Layer markers.
    """
    from nudgelab.tools.study import commands

    if rehearse is None:
        commands.run_study(file, out, listen, port, lsl=lsl)
    else:
        commands.rehearse(file, out, rehearse)


@app.command(group=STUDY)
def report(folder: Path, /, *, out: Path | None = None) -> None:
    """Write a study's tables, and a page with its statistics and figures.

    Args:
        folder: The study's --out folder.
        out: The page. By default, report.html in that folder.
    """
    from nudgelab.tools.report.page import write_report

    write_report(folder, out)


@app.command(group=STUDY)
def erase(folder: Path, participant: str, /, *, yes: bool = False) -> None:
    """Delete all that a study holds of a participant who has withdrawn.

    Args:
        folder: The study's --out folder.
        participant: Their pseudonym, such as P003.
        yes: Do not ask.
    """
    from nudgelab.tools.study import commands

    commands.erase(folder, participant, yes=yes)
