"""Learning preferences on a rig and at the command line."""

from nudgelab.tools.preferences.live import LivePreferences

__all__ = ["LivePreferences"]
