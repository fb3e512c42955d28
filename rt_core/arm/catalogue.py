"""The arms that are built in, and finding the URDF that a name or path stands for."""

import math
from pathlib import Path

from nudgelab.rt_core.errors import InputError, suggestion
from nudgelab.rt_core.files import read_text

MAX_URDF_BYTES = 8_000_000

_FRANKA_HOME = (0.0, -math.pi / 4, 0.0, -3 * math.pi / 4, 0.0, math.pi / 2, math.pi / 4)
HOMES = {
    "panda": _FRANKA_HOME,
    "fr3": _FRANKA_HOME,
    "gen3": (0.0, 0.26, math.pi, -2.27, 0.0, 0.96, math.pi / 2),
    "jaco2": (4.94, 2.84, 0.0, 0.76, 4.63, 4.49, 5.03),
}


def urdf_text(model: str) -> str:
    """The URDF of a built-in arm, or of the file `model`."""
    if model in HOMES:
        return (Path(__file__).parent / "models" / f"{model}.urdf").read_text()
    if not Path(model).exists():
        raise InputError(f'"{model}" is neither a URDF file nor a built-in arm. {suggestion(model, HOMES)}')
    return read_text(Path(model), MAX_URDF_BYTES)
