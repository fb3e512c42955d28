"""A user's feature, `function(pose)`, as an address that the optimiser can call."""

import ctypes
import logging
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

from nudgelab.policies.corrections.features import ArmPose
from nudgelab.rt_core.errors import InputError

_log = logging.getLogger("nudgelab")


class OwnFeature:
    """Compiled where Numba can, and otherwise called as Python. An error in it counts as NaN."""

    def __init__(self, function: Callable[[Any], float], name: str) -> None:
        if not callable(function):
            raise InputError(f'The feature "{name}" is not a function.')
        self._function, self.error = getattr(function, "py_func", function), ""
        self._pose = ArmPose.cell()
        try:
            self._code = self._compiled()
            self.address: int = self._code.address
        except Exception:  # Numba's errors for code that it cannot take share no narrower base
            _log.warning('The feature "%s" does not compile with Numba, so replanning will be slower.', name)
            self._code = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)(self._interpreted)
            self.address = ctypes.cast(self._code, ctypes.c_void_p).value or 0

    def _compiled(self) -> Any:
        feature = numba.njit(self._function, boundscheck=True, error_model="numpy")

        def guarded(pose: Any) -> float:
            record = numba.carray(pose, 1)[0]
            try:
                return float(feature(record))
            except Exception:
                return math.nan

        return numba.cfunc(types.float64(types.CPointer(numba.from_dtype(ArmPose.layout))))(guarded)

    def _interpreted(self, address: int) -> float:
        ctypes.memmove(np.asarray(self._pose).ctypes.data, address, ArmPose.layout.itemsize)
        try:
            return float(self._function(self._pose[0]))
        except Exception as error:  # it is the user's code, so it can raise anything
            self.error = f"{type(error).__name__}: {error}"
            return math.nan
