"""Learning from pushes on a rig and at the command line."""

from nudgelab.tools.corrections.live import LiveCorrections
from nudgelab.tools.corrections.task_file import load_task

__all__ = ["LiveCorrections", "load_task"]
