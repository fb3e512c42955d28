"""A Python driver's process. Its arguments are two sockets to the core: for notes, and for datagrams."""

import gc
import signal
import socket
import sys

import msgspec

from nudgelab.bridge.children import wake_when_orphaned
from nudgelab.bridge.robots import hosting
from nudgelab.bridge.robots.host import Host, in_words
from nudgelab.rt_core.errors import InputError


def main() -> None:
    wake_when_orphaned()
    notes, datagrams = (socket.socket(fileno=int(argument)) for argument in sys.argv[1:])
    start = msgspec.json.decode(notes.recv(hosting.LARGEST_NOTE), type=hosting.Start)
    sys.path += start.module_path
    # As an exit, so that the robot is stopped on the way out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        host = Host(start, notes, datagrams)
    except Exception as error:  # it is the user's code, so it can raise anything
        notes.send(msgspec.json.encode(hosting.Refused(in_words(error), isinstance(error, InputError))))
        return
    gc.freeze()
    host.serve()


main()
