"""Datagram sockets inside kernels, straight from libc, and the numbers in their bytes."""

import select
import socket
from typing import Annotated

import numpy as np
from numba import types
from numpy.typing import NDArray

from nudgelab.rt_core.arrays import Array, Integers
from nudgelab.rt_core.compiled.clock import SECOND, Timespec, now_ns
from nudgelab.rt_core.compiled.jit import inline, step
from nudgelab.rt_core.compiled.lanes import Lanes
from nudgelab.rt_core.compiled.records import Record

Bytes = NDArray[np.uint8]
Packet = Annotated[Bytes, np.uint8, 2560]

_AT_ONCE = int(socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
_READABLE = select.POLLIN << 32  # in a struct pollfd, after the descriptor
_LAST_ARRIVAL = 0x8907  # SIOCGSTAMPNS

_TRANSFER = types.intp(types.int32, types.uintp, types.uintp, types.int32)
_recv, _send = types.ExternalFunction("recv", _TRANSFER), types.ExternalFunction("send", _TRANSFER)
_ppoll = types.ExternalFunction("ppoll", types.int32(types.uintp, types.uintp, types.uintp, types.uintp))
_ioctl = types.ExternalFunction("ioctl", types.int32(types.int32, types.uintp, types.uintp))
_memcpy = types.ExternalFunction("memcpy", types.uintp(types.uintp, types.uintp, types.uintp))


class Socket(Record):
    descriptor: int  # zero for none
    poll: Annotated[Integers, np.int64, 1]
    timespec: Timespec


@inline
def receive(source: Socket, packet: Bytes) -> int:
    """The size of the next datagram: negative if none waits, and zero once the other end has closed."""
    return int(_recv(source.descriptor, packet.ctypes.data, len(packet), _AT_ONCE))


@inline
def transmit(target: Socket, packet: Bytes, size: int) -> None:
    """What cannot leave at once is lost."""
    _send(target.descriptor, packet.ctypes.data, size, _AT_ONCE)


@step
def readable_by(source: Socket, deadline_ns: int) -> bool:
    source.timespec[0], source.timespec[1] = divmod(max(deadline_ns - now_ns(source.timespec), 0), SECOND)
    source.poll[0] = source.descriptor | _READABLE
    return bool(_ppoll(source.poll.ctypes.data, 1, source.timespec.ctypes.data, 0) > 0)


@inline
def arrival_ns(source: Socket) -> int:
    """When the kernel took in the last datagram received, on the wall clock. The first call turns this on."""
    _ioctl(source.descriptor, _LAST_ARRIVAL, source.timespec.ctypes.data)
    return int(source.timespec[0] * SECOND + source.timespec[1])


@inline
def copy_bytes(source: Bytes, target: Bytes, size: int) -> None:
    _memcpy(target.ctypes.data, source.ctypes.data, size)


@inline
def message_id(packet: Bytes) -> int:
    return int(packet[:8].view(np.int64)[0])


@inline
def set_message_id(packet: Bytes, number: int) -> None:
    packet[:8].view(np.int64)[0] = number


@inline
def read_float(packet: Bytes, offset: int, index: int, width: int) -> float:
    """Element `index` of the array at `offset`, whose floats are `width` bytes each."""
    cell = packet[offset + index * width : offset + (index + 1) * width]
    return float(cell.view(np.float32)[0]) if width == 4 else float(cell.view(np.float64)[0])


@step
def read_floats(packet: Bytes, offset: int, count: int, width: int, scale: float, target: Array) -> None:
    for index in range(count):
        target[index] = scale * read_float(packet, offset, index, width)


@step
def write_floats(packet: Bytes, offset: int, count: int, width: int, values: Lanes) -> None:
    for index in range(count):
        cell = packet[offset + index * width : offset + (index + 1) * width]
        if width == 4:
            cell.view(np.float32)[0] = values[index]
        else:
            cell.view(np.float64)[0] = values[index]
