"""The host's side of the serial protocol that firmware/wire.py describes."""

import re
from binascii import crc_hqx
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from nudgelab.firmware import wire
from nudgelab.firmware.wire import Message

_SEPTETS = [bytes(divmod(word, 128)) for word in range(wire.WORD_MAX + 1)]
_END = bytes([wire.END])
_WELL_FORMED = re.compile(rb"[\x80-\xfe][\x00-\x7f]{4,}")
_WORD_COUNTS = {message: sum(words.values()) for message, words in wire.WORDS.items()}
_LONGEST = 6 + 2 * max(_WORD_COUNTS.values())


class Frame(NamedTuple):
    type: Message
    sequence: int
    words: list[int]

    def fields(self) -> dict[str, Any]:
        words = iter(self.words)
        return {
            name: next(words) if size == 1 else [next(words) for _ in range(size)]
            for name, size in wire.WORDS[self.type].items()
        }


def words_of(message: Message, **fields: int | Sequence[int]) -> list[int]:
    """Fields that are left out are zero."""
    words: list[int] = []
    for name, size in wire.WORDS[message].items():
        value = fields.pop(name, [0] * size)
        words += [value] if isinstance(value, int) else value
    assert not fields
    return words


def _check(body: bytes) -> bytes:
    crc = crc_hqx(body, wire.CRC_SEED)
    return bytes((crc >> 14, crc >> 7 & 0x7F, crc & 0x7F))


def encode(message: Message, sequence: int, words: Sequence[int] = ()) -> bytes:
    body = bytes((wire.START | message, sequence & 0x7F)) + b"".join([_SEPTETS[word] for word in words])
    return body + _check(body) + _END


class Decoder:
    def __init__(self, update_words: int = 0, light_words: int = 0) -> None:
        self._counts: dict[int, int] = {int(kind): count for kind, count in _WORD_COUNTS.items()}
        self._counts[Message.UPDATE], self._counts[Message.LIGHTS] = update_words, light_words
        self._pending = b""
        self.spoiled = 0

    def feed(self, data: bytes) -> Iterator[Frame]:
        *whole, pending = (self._pending + data).split(_END)
        self._pending = pending[: _LONGEST + 1]
        for frame in filter(None, whole):
            body, kind = frame[:-3], frame[0] & 0x7F
            if (
                _WELL_FORMED.fullmatch(frame)
                and len(body) == 2 + 2 * self._counts.get(kind, -1)
                and frame[-3:] == _check(body)
            ):
                yield Frame(
                    Message(kind),
                    body[1],
                    [high << 7 | low for high, low in zip(body[2::2], body[3::2], strict=True)],
                )
            else:
                self.spoiled += 1
