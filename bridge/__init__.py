"""Everything that crosses a process or a wire. Start with `Rig`."""

from nudgelab.bridge.rig import Rig
from nudgelab.bridge.state import State
from nudgelab.rt_core.errors import InputError, RunError, StoppedError

__all__ = ["InputError", "Rig", "RunError", "State", "StoppedError"]
