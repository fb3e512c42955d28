import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nudgelab.bridge.devices.frames import Decoder, encode, words_of
from nudgelab.firmware import wire
from nudgelab.firmware.build import SOURCES, WARNINGS, write_headers
from nudgelab.firmware.chips import UNO
from nudgelab.firmware.wire import Kind, Message
from support import ROOT

COUNTS = {kind: sum(words.values()) for kind, words in wire.WORDS.items()} | {
    Message.UPDATE: 3,
    Message.LIGHTS: 2,
}


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    write_headers(folder, UNO)
    options = [
        "-O1",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
        *WARNINGS,
        f"-I{folder}",
        f"-I{SOURCES}",
    ]
    subprocess.run(
        ["gcc", *options, *SOURCES.glob("*.c"), ROOT / "tests/firmware/host_board.c", "-o", folder / "run"],
        check=True,
    )

    def run(line, *arguments):
        result = subprocess.run(
            [folder / "run", *arguments],
            input=line,
            capture_output=True,
            env={"ASAN_OPTIONS": "detect_leaks=0"},
        )
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout

    return run


def in_c(firmware, line):
    return [list(map(int, text.split())) for text in firmware(line, "decode").splitlines()]


def in_python(line, piece=7):
    decoder = Decoder(3, 2)
    pieces = (line[start : start + piece] for start in range(0, len(line), piece))
    return [[frame.type, frame.sequence, *frame.words] for part in pieces for frame in decoder.feed(part)]


frames = st.sampled_from(Message).flatmap(
    lambda kind: st.tuples(
        st.just(kind),
        st.integers(0, 127),
        st.lists(st.integers(0, wire.WORD_MAX), min_size=COUNTS[kind], max_size=COUNTS[kind]),
    )
)


@given(st.lists(frames))
def test_both_decoders_return_what_was_encoded(firmware, sent):
    line = b"".join(encode(*frame) for frame in sent)
    assert in_c(firmware, line) == in_python(line) == [[kind, number, *words] for kind, number, words in sent]


@pytest.mark.parametrize("seed", range(4))
def test_both_decoders_agree_on_mangled_streams(firmware, seed):
    chance, line = random.Random(seed), bytearray()
    for _ in range(3000):
        kind = chance.choice(list(Message))
        frame = encode(kind, chance.randrange(128), chance.choices(range(wire.WORD_MAX + 1), k=COUNTS[kind]))
        cut = chance.randrange(len(frame))
        line += chance.choice(
            [frame, frame, frame[:cut], frame[cut:], chance.randbytes(cut), bytes(300) + frame]
        )
    decoded = in_python(bytes(line))
    assert in_c(firmware, bytes(line)) == decoded
    assert len(decoded) > 300


def single_errors(frame):
    for place in range(len(frame) + 1):
        yield frame[:place] + frame[place + 1 :]
        for byte in range(256):
            yield frame[:place] + bytes([byte]) + frame[place:]
            yield frame[:place] + bytes([byte]) + frame[place + 1 :]


@pytest.mark.parametrize("words", [[0, 0, 0], [wire.WORD_MAX] * 3, [255, 1292, 7]])
def test_no_single_byte_error_gives_a_wrong_frame_and_the_second_good_one_gets_through(firmware, words):
    damaged, first, second = ([Message.UPDATE, number, *words] for number in (1, 2, 3))
    good = encode(Message.UPDATE, 2, words) + encode(Message.UPDATE, 3, words)
    errors = list(single_errors(encode(Message.UPDATE, 1, words)))
    line = b"".join(error + good for error in errors)
    for decoded in (in_c(firmware, line), in_python(line, 4096)):
        assert all(frame in (damaged, first, second) for frame in decoded)
        assert decoded.count(second) == len(errors)


@pytest.mark.parametrize("seed", range(4))
def test_well_framed_nonsense_never_reaches_a_wrong_pin_or_address(firmware, seed):
    chance, line = random.Random(seed), b""

    def word(*likely):
        return (
            chance.choice(likely)
            if chance.random() < 0.97
            else chance.choice([0, 255, 256, wire.WORD_MAX, chance.randrange(wire.WORD_MAX)])
        )

    for _ in range(400):
        kinds = chance.choices(list(Kind), k=chance.choice([1, 2, 3, 16]))
        for index, kind in enumerate(kinds):
            limits = {
                name: word(1, 50, 2000)
                for name in ("sensor_zero", "sensor_gain", "ceiling", "pump_time", "response_time")
            }
            pins = {
                "pin": word(0x60 if kind == Kind.DAC_REGULATOR else 3),
                "valve": word(7),
                "sensor": word(0),
            }
            words = words_of(
                Message.CHANNEL,
                index=word(index),
                kind=word(kind),
                leds=word(60),
                colour=[word(255)] * 3,
                full_scale=word(2001, 9000),
                **limits,
                **pins,
            )
            line += encode(Message.CHANNEL, 0, words)
        line += encode(Message.COMMIT, 1, [word(len(kinds)), word(400)])
        for message, count in (
            (Message.UPDATE, sum(0 < kind < 5 for kind in kinds)),
            (Message.LIGHTS, 2 * kinds.count(0)),
        ) * 4:
            line += encode(message, 0, [chance.randrange(wire.WORD_MAX + 1) for _ in range(count)])
    answers = [frame.words for frame in Decoder().feed(firmware(line)) if frame.type == Message.ANSWER]
    assert answers.count([1, 1]) > 30
    assert answers.count([1, 0]) > 30
