"""Franka's TCP messages on a socket, for the client and the simulator alike."""

import socket

from nudgelab.rt_core.drivers.franka.protocol import HEADER

LARGEST_MESSAGE = 1 << 20  # bytes


def _exactly(connection: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (part := connection.recv(size - len(data))):
            raise ConnectionError("the connection was closed")
        data += part
    return data


def receive_message(connection: socket.socket) -> tuple[int, int, bytes]:
    """The command's number, its id and its body."""
    command, command_id, size = HEADER.unpack(_exactly(connection, HEADER.size))
    if not HEADER.size <= size <= LARGEST_MESSAGE:
        raise ConnectionError("what came is not Franka's protocol")
    return command, command_id, _exactly(connection, size - HEADER.size)
