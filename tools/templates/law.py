"""A control law of your own. Switch it on with `law = "law.py:law"` under [control] in rig.toml."""

from typing import Any

import numba


@numba.njit  # type: ignore[untyped-decorator]
def law(state: Any, torque: Any) -> None:
    """The built-in impedance, but helping the person with a third of their own torque."""
    for joint in range(len(torque)):
        torque[joint] = state.tau_impedance[joint] + state.tau_human[joint] / 3
