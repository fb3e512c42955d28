"""A study from its file to its statistics: simulated participants steer an agent through a maze."""

import csv

from nudgelab.tools.cli import main
from nudgelab.tools.terminal import new_run_folder

folder = new_run_folder("study")
data = folder / "rehearsal"

# The same as typing each after `nudgelab`. Without --rehearse, the study serves its pages to people.
for command in (
    ["init", folder, "--study", "advice"],
    ["study", folder / "study.toml", "--rehearse", 4, "--out", data],
    ["report", data],
):
    if status := main([str(word) for word in command]):
        raise SystemExit(status)

# report.html is for reading. Its numbers are also in tables, for your own analysis.
with (data / "tables" / "means.csv").open(encoding="utf-8-sig") as file:
    means = [row for row in csv.DictReader(file) if row["measure"] == "advice"]
for row in means:
    print(f"{row['method']:>13}: {float(row['mean']):4.1f} keys an episode, from {row['n']} simulated people")
