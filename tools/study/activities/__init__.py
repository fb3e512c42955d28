"""What a study's trials consist of."""

from nudgelab.tools.study.activities.catalogue import Activities

__all__ = ["Activities"]
