"""A fast simulated rig in a thread of this process, which starts at once and leaves nothing behind."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from msgspec.structs import replace

from nudgelab.bridge import endpoints
from nudgelab.bridge.claims import socket_folder
from nudgelab.bridge.core.server import Server
from nudgelab.bridge.core.session import Session
from nudgelab.bridge.core.sockets import Sockets
from nudgelab.bridge.recording.layout import FILE_NAME
from nudgelab.bridge.rig import Rig
from nudgelab.rt_core.controller import Controller
from nudgelab.rt_core.settings import Network, Settings
from nudgelab.rt_core.status import Cause


@contextmanager
def passing_rig(settings: Settings, seed: int) -> Iterator[Rig]:
    """A real robot in `settings` is replaced by the simulated one, and no device is driven."""
    robot = (
        replace(settings.robot, driver="simulated", address=None) if settings.robot.linked else settings.robot
    )
    controller = Controller(
        replace(settings, robot=robot, simulation=replace(settings.simulation, seed=seed))
    )
    with ExitStack() as opened:
        folder, _ = opened.enter_context(socket_folder())
        local = endpoints.local_endpoints(folder)
        endpoints.write_endpoints(folder, local)
        sockets = opened.enter_context(closing(Sockets(local, Network())))
        session = Session(controller, folder / FILE_NAME, sockets.publish, fast=True)
        server, ending = opened.enter_context(closing(Server(session, sockets))), os.eventfd(0)
        opened.callback(os.close, ending)
        opened.callback(session.close, Cause.SHUTDOWN)
        session.start()
        (serving := threading.Thread(target=server.serve, args=[[ending]], name="core", daemon=True)).start()
        opened.callback(serving.join)
        opened.callback(os.eventfd_write, ending, 1)
        yield opened.enter_context(Rig.connect(folder, command=True))
