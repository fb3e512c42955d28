"""The device process's loop. It ends when its standard input closes, as it does when the core dies."""

import gc
import os
import select
import struct
import sys
import time
from contextlib import suppress

import msgspec
import zmq

from nudgelab.bridge.devices.feed import HEADER, Alive, Hops, News, Readings, Start
from nudgelab.bridge.devices.keepers import BoardKeeper, SpeakerKeeper
from nudgelab.bridge.devices.wiring import speakers, wire_boards
from nudgelab.rt_core.signals.channels import output_channels

STALE_AFTER = 0.03  # s: an older value is dropped, and the boards' own failsafe takes over
TEND_PERIOD = 0.002  # s
LONGEST_QUIET = 0.05  # s


def serve_devices(start: Start) -> None:
    context = zmq.Context()
    outputs, reports = context.socket(zmq.SUB), context.socket(zmq.PUSH)
    outputs.conflate, outputs.rcvtimeo = True, round(1000 * TEND_PERIOD)
    outputs.subscribe(b"")
    outputs.connect(start.outputs)
    reports.connect(start.reports)

    reported = 0.0

    def report(content: News | Readings | Hops | Alive) -> None:
        nonlocal reported
        reported = time.monotonic()
        with suppress(zmq.Again):  # the core has stopped listening
            reports.send(msgspec.json.encode(content), zmq.NOBLOCK)

    channels = output_channels(start.settings.outputs)
    places = {channel.output.name: place for place, channel in enumerate(channels)}
    keepers: list[BoardKeeper | SpeakerKeeper] = [
        BoardKeeper(wiring, report) for wiring in wire_boards(start.settings)
    ]
    keepers += [SpeakerKeeper(output, places[output.name], report) for output in speakers(start.settings)]
    gc.freeze()
    sys.setswitchinterval(2e-4)
    if start.priority:
        # After the keepers' threads have started, so that they and any emulator do not inherit this.
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(start.priority))

    unpack, resumes = struct.Struct(f"<{HEADER + len(channels)}d").unpack, 0.0
    while not select.select([sys.stdin], [], [], 0)[0]:
        with suppress(zmq.Again):
            values = unpack(outputs.recv())
            now = time.monotonic()
            if now - values[0] < STALE_AFTER:
                for keeper in keepers:
                    keeper.play(values[HEADER:], now)
                if start.timed:
                    report(Hops((values[0], values[1], now, time.monotonic())))
            if values[2] != resumes:
                resumes = values[2]
                for keeper in keepers:
                    keeper.clear_faults()
        # Straight after a write, when the next tick is furthest away.
        for keeper in keepers:
            keeper.tend()
        if time.monotonic() - reported > LONGEST_QUIET:
            report(Alive())
    for keeper in keepers:
        keeper.play([0.0] * len(channels), time.monotonic())
    for keeper in keepers:
        keeper.close()
    context.destroy(linger=0)
