"""The same jobs with the libraries that a lab would otherwise use, each in the quickest way that we found."""

import io
from pathlib import Path
from typing import Any

from nudgelab.tools.bench.fresh import Call

CDR_HEADER_BYTES = 4


def polars_table(path: str) -> Call:
    import polars

    return lambda: polars.read_csv(path).to_numpy()


def pandas_table(path: str) -> Call:
    import pandas

    return lambda: pandas.read_csv(path).to_numpy()


def numpy_table(path: str) -> Call:
    import numpy as np

    return lambda: np.loadtxt(path, delimiter=",", skiprows=1)


def mcap_ticks(folder: str) -> Any:
    import numpy as np
    from mcap.reader import make_reader

    with Path(folder, "recording.mcap").open("rb") as file:
        reader, values = make_reader(file), bytearray()
        names = next(reader.iter_metadata()).metadata["columns"].split(",")
        for _, _, message in reader.iter_messages("/ticks", log_time_order=False):
            values += message.data[CDR_HEADER_BYTES:]
    return names, np.frombuffer(values).reshape(-1, len(names))


def mcap_load(folder: str) -> Call:
    return lambda: mcap_ticks(folder)


def polars_export(folder: str, path: str) -> Call:
    """It is spared the words, the pressures and the checksums."""
    import polars

    def export() -> None:
        names, values = mcap_ticks(folder)
        unused = (
            "unfinished",
            "sequence",
            "client_lost",
            "signals",
            "clock",
            *(f"signal{n}" for n in range(3, 17)),
        )
        polars.from_numpy(values, names).drop(unused).write_csv(path)

    return export


def pingouin_report(folder: str) -> Call:
    """Our tests, intervals and a like figure for each measure. It starts from our report's tidy tables."""
    import pandas
    import pingouin
    from matplotlib.figure import Figure

    def analyse(rows: Any) -> None:
        means = rows.groupby(["participant", "method"], as_index=False)["value"].mean()
        wide = means.pivot(index="participant", columns="method", values="value")
        pingouin.rm_anova(wide, correction=True, effsize="np2")
        pingouin.friedman(wide)
        pingouin.pairwise_tests(
            means, "value", within="method", subject="participant", parametric=False, padjust="holm"
        )
        panels = (figure := Figure((10, 3), layout="constrained")).subplots(
            1, 1 + ("trial" in rows), squeeze=False
        )[0]
        panels[0].plot(wide.to_numpy().T, ".-")
        for place, level in enumerate(wide):
            panels[0].plot(
                [place] * 2, pingouin.compute_bootci(wide[level].to_numpy(), func="mean", method="per")
            )
        for _, each in rows.groupby("method") if "trial" in rows else ():
            course = each.groupby("trial")["value"].agg(["mean", "sem"])
            panels[1].errorbar(course.index, course["mean"], course["sem"])
        figure.savefig(io.StringIO(), format="svg")

    def report() -> None:
        trials, scores, means = (
            pandas.read_csv(Path(folder, "tables", f"{name}.csv")) for name in ("trials", "scores", "means")
        )
        for name in trials:
            if name.partition(" (")[0] in set(means["measure"]):
                analyse(trials.assign(value=trials[name]))
        for _, rows in scores.groupby("scale"):
            analyse(rows.assign(value=rows["score"]))

    return report
