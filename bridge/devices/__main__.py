"""The device process. The core starts it, and sends its instructions on standard input."""

import sys

import msgspec

from nudgelab.bridge.children import wake_when_orphaned
from nudgelab.bridge.devices.feed import Start
from nudgelab.bridge.devices.process import serve_devices

wake_when_orphaned()
serve_devices(msgspec.json.decode(sys.stdin.buffer.readline(), type=Start))
