"""Advising an agent from a terminal, or by nudging an arm."""

from nudgelab.tools.advice.arm import ArmInMaze

__all__ = ["ArmInMaze"]
