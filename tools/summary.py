"""What a finished run amounts to, from its recording."""

import numpy as np

from nudgelab.bridge.recording.reader import Recording
from nudgelab.rt_core.arrays import numbered
from nudgelab.rt_core.status import Mode


def summarise(recording: Recording, joints: int, *, fast: bool) -> dict[str, object]:
    at = {name: index for index, name in enumerate(recording.columns)}
    rate = recording.rig["loop"]["rate"]
    timings, squared_error, followed, touched = [], 0.0, 0, 0
    pauses, was_following, missed, sequence = 0, False, 0, -1.0
    delivered = []
    for block in recording.blocks():
        modes = block[:, at["mode"]]
        is_following = modes == Mode.FOLLOW
        following = block[is_following]
        error = (
            following[:, [at[name] for name in numbered("q", joints)]]
            - following[:, [at[name] for name in numbered("q_ref", joints)]]
        )
        squared_error += float((error**2).sum())
        followed += len(following)
        pauses += int((np.append(was_following, is_following[:-1]) & (modes == Mode.WAIT)).sum())
        was_following = is_following[-1]
        if "delivered" in at:
            repeated = np.diff(block[:, at["sequence"]], prepend=sequence) == 0
            missed += int((repeated & (modes != Mode.STOPPED)).sum())  # a driver pauses to stop its robot
            sequence = block[-1, at["sequence"]]
            taken = block[block[:, at["robot_fault"]] == 0, at["delivered"]]
            delivered += [taken[taken > 0]]
        touched += int(block[:, at["contact"]].sum())
        timings.append(block[:, [at["tick_us"], at["late_us"]]].astype(np.float32))
    tick_us, late_us = np.concatenate(timings).T

    facts: dict[str, object] = {"Ticks": f"{len(tick_us):,} in {len(tick_us) / rate:.1f} s at {rate:,.0f} Hz"}
    if followed:
        error_rms = (squared_error / followed / joints) ** 0.5
        facts["Tracking"] = f"{error_rms:.4f} rad RMS from the reference, over {followed / rate:.1f} s"
    facts["Contact"] = f"{touched / rate:.1f} s"
    if pauses:
        facts["Pauses"] = f"{pauses}, each because the arm was held or fell behind"
    if delivered:
        shares = np.concatenate(delivered)
        arrived = f"; {shares.mean():.2%} of commands arrived in time" if len(shares) else ""
        facts["Robot link"] = f"{missed} states missed{arrived}"
    facts["Tick time"] = _spread(tick_us)
    if not fast:
        facts["Lateness"] = f"{_spread(late_us)}; {(late_us > 1e6 / rate).sum()} ticks a whole period late"
    return facts | {"Recording": recording.path}


def _spread(microseconds: np.ndarray) -> str:
    return "median {:.1f} µs, p99 {:.1f} µs, worst {:.0f} µs".format(
        *np.percentile(microseconds, [50, 99, 100])
    )
