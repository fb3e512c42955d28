"""What a recording holds. docs/recordings.md specifies the format."""

from msgspec import Struct

FORMAT = 1
FILE_NAME = "recording.mcap"
METADATA_NAME = "nudgelab"

TICKS, COMMANDS, EVENTS, READINGS = "/ticks", "/commands", "/events", "/readings"
CDR_HEADER = b"\x00\x01\x00\x00"  # little-endian; all-float64 fields follow with no padding


class StoredCommand(Struct):
    """A command exactly as the loop took it; `values` and `payload` are little-endian float64."""

    tick: int
    kind: str
    option: int
    values: bytes
    payload: bytes
