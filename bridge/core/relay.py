"""A compiled thread that passes each tick's outputs to the device process.

It needs no GIL, so nothing that Python does in the core can delay a pump.
"""

import ctypes
import os
import sys
import threading

import llvmlite.binding
import numpy as np
import zmq
from numba import types

from nudgelab.bridge.devices.feed import HEADER
from nudgelab.bridge.endpoints import Socket
from nudgelab.rt_core.arrays import Array, Integers
from nudgelab.rt_core.compiled.clock import now_ns
from nudgelab.rt_core.compiled.jit import long_kernel
from nudgelab.rt_core.compiled.memory import acquire, copy_floats
from nudgelab.rt_core.compiled.records import Cell
from nudgelab.rt_core.core import ROW_SLOTS, Core
from nudgelab.rt_core.loop import eventfd_write

_NOBLOCK = int(zmq.NOBLOCK)

# The libzmq that pyzmq itself uses, since the socket is pyzmq's.
_libzmq = ctypes.CDLL(sys.modules[zmq.backend.Context.__module__].__file__)
llvmlite.binding.add_symbol("zmq_send", ctypes.cast(_libzmq.zmq_send, ctypes.c_void_p).value)
_zmq_send = types.ExternalFunction(
    "zmq_send", types.int32(types.uintp, types.uintp, types.uintp, types.int32)
)
_eventfd_read = types.ExternalFunction("eventfd_read", types.int32(types.int32, types.uintp))


@long_kernel
def _relay(cell: Cell[Core], socket: int, bell: int, next_bell: int, message: Array, flags: Integers) -> None:
    """`flags` holds the order to end, then room for the bell's count and for the time."""
    core = cell[0]
    while not acquire(flags):
        _eventfd_read(bell, flags[1:].ctypes.data)
        row = core.rows[(acquire(core.ticks) - 1) % ROW_SLOTS]
        message[0], message[1] = row.clock, now_ns(flags[2:]) / 1e9
        copy_floats(row.outputs, message[HEADER:])
        _zmq_send(socket, message.ctypes.data, message.nbytes, _NOBLOCK)
        eventfd_write(next_bell, 1)


def compile_relay() -> None:
    _relay(Core.cell(), 0, 0, 0, np.zeros(HEADER), np.ones(4, np.int64))


class Relay:
    def __init__(self, cell: Cell[Core], socket: Socket, outputs: int) -> None:
        self._cell, self._socket, self._bell = cell, socket, os.eventfd(0)
        self._message, self._flags = np.zeros(HEADER + outputs), np.zeros(4, np.int64)
        self._thread: threading.Thread | None = None
        compile_relay()

    def start(self, priority: int | None) -> None:
        """Take over the loop's doorbell, and ring its former listener after each send."""
        core = self._cell[0]
        self._thread = threading.Thread(
            target=self._run, args=[int(core.doorbell)], name="relay", daemon=True
        )
        self._thread.start()
        if priority and self._thread.native_id:
            os.sched_setscheduler(self._thread.native_id, os.SCHED_FIFO, os.sched_param(priority))
        core.doorbell = self._bell

    def count_resume(self) -> None:
        self._message[2] += 1

    def stop(self) -> None:
        self._flags[0] = 1
        os.eventfd_write(self._bell, 1)
        if self._thread:
            self._thread.join()

    def _run(self, next_bell: int) -> None:
        _relay(self._cell, self._socket.underlying, self._bell, next_bell, self._message, self._flags)
