"""Teaching movements on a rig and at the command line."""

from nudgelab.tools.movements.live import LiveMovements, demonstrate

__all__ = ["LiveMovements", "demonstrate"]
