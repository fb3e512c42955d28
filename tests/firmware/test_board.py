"""The shipped images in the emulator. Times are emulated."""

import numpy as np
import pytest
from msgspec.structs import replace

from nudgelab.bridge.devices.frames import encode
from nudgelab.bridge.devices.link import build_of
from nudgelab.firmware import wire
from nudgelab.firmware.build import build_id
from nudgelab.firmware.chips import CHIPS
from nudgelab.firmware.wire import Fault, Flag, Message
from nudgelab.rt_core.errors import RunError
from nudgelab.rt_core.settings import Button, Light, Pressure, Vibration
from nudgelab.tools.bench.firmware import pwm_delays
from nudgelab.tools.hil.stand import Stand
from support import on_stand, wired

KINDS = pytest.mark.parametrize("kind", ["uno", "mega"])
STRIPS = (Light("a", 1, pin=2), Light("b", 1, pin=4, colour=(255, 128, 16)))
MOTORS = tuple(Vibration(f"m{pin}", 1, pin=pin) for pin in (3, 5, 6))
PUMP = Pressure("bag", 1, pump=7, valve=8, sensor="A0")
DAC = Pressure("dac", 1, dac=0x62, full_scale=206_843)
PWM = Pressure("pwm", 1, pin=5, full_scale=50_000)
EVERYTHING = (*STRIPS, MOTORS[0], PUMP, DAC, PWM)
ALL_ON = {"a_count": 60, "a_brightness": 255, "m3_vibration": 200} | {
    f"{name}_pressure": 1000 for name in ("bag", "dac", "pwm")
}


def changing_lights(number):
    return {"a_count": number % 61, "a_brightness": 200, "b_count": 60, "b_brightness": number % 256}


def driven(board):
    return [board.duty(3), board.duty(5), board.drives_high(7), board.drives_high(8), board.dac_levels[2]]


def all_on(kind="uno", **options):
    stand, board = on_stand(wired(*EVERYTHING, kind=kind, **options))
    board.probe(2)
    stand.stream(ALL_ON, 0.2)
    assert all(driven(board))
    assert board.strip_frames(2)[-1].any()
    return stand, board


def assert_all_off(board):
    assert not any(driven(board))
    assert not board.strip_frames(2)[-1].any()


@KINDS
def test_the_image_is_not_older_than_its_sources(kind):
    stand, _ = on_stand(wired(MOTORS[0], kind=kind))
    assert build_of(stand.link.identity) == build_id(), "run: make firmware"


@KINDS
def test_strips_show_the_colours_sent_with_a_ws2812s_timing(kind):
    stand, board = on_stand(wired(*STRIPS, kind=kind, led_current=10))
    board.probe(4)
    stand.stream({"b_count": 25, "b_brightness": 127}, 0.03)
    assert board.strip_frames(4)[-1].tolist() == [[127, 64, 8]] * 25 + [[0, 0, 0]] * 35
    starts, widths = board.pulses(4)
    # The WS2812B's data sheet: high for 0.4 or 0.8 us, give or take 0.15.
    assert (np.minimum(abs(widths - 0.4e-6), abs(widths - 0.8e-6)) < 0.15e-6).all()
    assert 1.2e-6 < np.diff(starts).min() <= np.diff(starts).max() < 5e-6


def test_the_strips_stay_within_their_current_budget():
    stand, board = on_stand(wired(*STRIPS, led_current=0.5))
    board.probe(2)
    board.probe(4)
    stand.stream(dict.fromkeys(stand.wiring.source_names, wire.WORD_MAX), 0.05)
    milliamps = sum(60 + 20 * board.strip_frames(pin)[-1].sum() / 255 for pin in (2, 4))
    assert 450 < milliamps <= 500


@KINDS
@pytest.mark.parametrize("leds", [60, 144])
def test_a_thousand_updates_a_second_lose_no_byte_while_two_strips_refresh(kind, leds):
    bags = [
        Pressure(f"p{n}", 1, pump=pump, valve=pump + 1, sensor=f"A{n}") for n, pump in enumerate((7, 9, 11))
    ]
    stand, board = on_stand(
        wired(*(replace(strip, leds=leds) for strip in STRIPS), *MOTORS, *bags, DAC, kind=kind, led_current=5)
    )
    board.probe(2)
    board.probe(4)
    readings = stand.stream(
        lambda number: changing_lights(number) | {"dac_pressure": number, "p0_pressure": 500}, 1.0
    )
    assert (board.overruns, readings[-1].link_errors) == (0, 0)
    for pin in (2, 4):
        assert {len(frame) for frame in board.strip_frames(pin)[:-1]} == {leds}
        assert len(board.strip_frames(pin)) >= (60 if leds == 60 else 30)


def test_the_emulated_uart_does_lose_bytes_that_nobody_reads():
    stand, board = on_stand(wired(MOTORS[0]))
    board.hang(interrupts=False)
    stand.send({})
    board.run(0.001)
    assert board.overruns == len(encode(Message.UPDATE, 0, [0])) - 3


@KINDS
def test_three_pwm_channels_change_within_300_microseconds_of_the_first_byte(kind):
    assert pwm_delays(kind, strips_busy=False).max() < 300
    assert pwm_delays(kind, strips_busy=True).max() < 3000


@KINDS
def test_every_pwm_pin_gives_its_duty_and_is_still_at_zero(kind):
    for pin in CHIPS[kind].pwm:
        stand, board = on_stand(wired(Vibration("motor", 1, pin=pin), kind=kind))
        stand.stream({"motor_vibration": 63}, 0.01)
        board.probe(pin)
        stand.stream({"motor_vibration": 63}, 0.01)
        starts, widths = board.pulses(pin)
        assert np.median(widths) / np.median(np.diff(starts)) == pytest.approx(0.25, abs=0.01), pin
        stand.stream({}, 0.005)
        board.probe(pin)
        stand.stream({}, 0.01)
        assert len(board.pulses(pin)[0]) == 0


def test_a_damaged_frame_sets_no_pin_and_is_counted():
    stand, board = on_stand(wired(*MOTORS))
    frame = encode(Message.UPDATE, 0, [200, 200, 200])
    for place in range(len(frame) - 1):
        for bit in range(8):
            board.write(frame[:place] + bytes([frame[place] ^ 1 << bit]) + frame[place + 1 :])
            stand.pause(0.0005)
            assert [board.duty(pin) for pin in (3, 5, 6)] == [0, 0, 0]
    assert stand.stream({"m3_vibration": 9}, 0.02)[-1].link_errors >= 8 * (len(frame) - 1)
    assert board.duty(3) == 10 / 256


@KINDS
def test_a_silent_host_means_everything_off_within_100_ms_until_it_returns(kind):
    stand, board = all_on(kind)
    stand.pause(0.099)
    assert_all_off(board)
    stand.stream(ALL_ON, 0.1)
    assert all(driven(board))


@KINDS
def test_after_a_reset_the_board_zeroes_its_dac_and_strips_before_any_host_speaks(kind):
    _, board = all_on(kind)
    board.reset()
    board.run(0.004)
    assert not any(driven(board))
    board.run(0.01)
    assert_all_off(board)


def test_a_replaced_dac_is_set_to_wake_at_zero():
    stand = Stand(wired(DAC), on_stand(wired(DAC))[1])
    stand.emulated.dac_levels[2] = stand.emulated.dac_wake_levels[2] = 2048
    stand.connect()
    assert (stand.emulated.dac_levels[2], stand.emulated.dac_wake_levels[2]) == (0, 0)


@KINDS
def test_the_watchdog_ends_a_hang_with_everything_off_and_the_host_sets_it_up_again(kind):
    stand, board = all_on(kind)
    board.hang()
    board.run(0.06)
    assert_all_off(board)
    assert Flag.WATCHDOG in stand.stream(ALL_ON, 0.5)[-1].flags
    assert stand.link.restarts == 1
    assert all(driven(board))


def test_the_stop_button_latches_everything_off_without_the_host():
    stand, board = all_on(buttons=(Button("stop", "stop", 10),))
    board.press("stop")
    assert stand.stream(ALL_ON, 0.03)[-1].pressed == ["stop"]
    board.press("stop", pressed=False)
    assert Flag.STOPPED in stand.stream(ALL_ON, 0.2)[-1].flags
    assert_all_off(board)
    stand.link.clear_faults()
    stand.stream(ALL_ON, 0.1)
    assert all(driven(board))


def pressures(stand, pascals, seconds, name="bag"):
    found = []

    def words(number):
        found.append(stand.emulated.bags[name].pressure)
        return changing_lights(number) | {
            f"{name}_pressure": min(pascals // wire.PASCALS_PER_UNIT, wire.SEALED - 1)
        }

    return stand.stream(words, seconds)[-1], np.array(found)


@pytest.mark.parametrize("litres", [0.1, 0.3, 1.0])
def test_a_bag_of_any_size_settles_within_5_percent_and_overshoots_under_10(litres):
    stand, board = on_stand(wired(PUMP, *STRIPS))
    board.bags["bag"].litres = litres
    for start, target in [(0, 6000), (6000, 20_000), (20_000, 10_000)]:
        reading, found = pressures(stand, target, 1 + 6 * litres)
        error = (found - target) / (target - start)
        assert error.max() < 0.1
        assert abs(error[-700:]).max() < 0.05
        assert reading.pressures["bag"] == pytest.approx(found[-1], abs=150)


@pytest.mark.parametrize("bag", [PUMP, DAC, PWM])
def test_no_streamed_value_passes_the_ceiling(bag):
    stand, _ = on_stand(wired(replace(bag, ceiling=12_000, range=(0, 12_000))))
    assert 11_000 < pressures(stand, 10**6, 3, bag.name)[1].max() < 12_000 * (1.03 if bag is PUMP else 1)


def test_no_configuration_passes_the_compiled_ceiling():
    with pytest.raises(RunError, match="refused"):
        on_stand(wired(replace(DAC, ceiling=36_000)))


@pytest.mark.parametrize(
    ("fault", "spoil"),
    [
        (Fault.SENSOR_UNPLUGGED, lambda board: board.stuck_volts.update(bag=5.0)),
        (Fault.SENSOR_UNPLUGGED, lambda board: board.stuck_volts.update(bag=0.0)),
        (Fault.SENSOR_STUCK, lambda board: board.stuck_volts.update(bag=0.4)),
        (Fault.SENSOR_STUCK, lambda board: board.stuck_volts.update(bag=2.0)),
        (Fault.OVER_PRESSURE, lambda board: setattr(board.bags["bag"], "pressure", 28_000)),
        (Fault.PUMP_TIME, lambda board: setattr(board.bags["bag"], "leak", 0.7)),
    ],
)
def test_a_fault_vents_the_bag_until_it_is_cleared(fault, spoil):
    stand, board = on_stand(wired(replace(PUMP, pump_time=2.5, response_time=0.5)))
    pressures(stand, 3000, 1)
    spoil(board)
    reading, found = pressures(stand, 15_000, 6)
    assert reading.faults == {"bag": fault}
    assert (board.drives_high(7), board.drives_high(8), found[-1] < 100) == (False, False, True)
    assert found.max() < 28_100
    board.stuck_volts.clear()
    board.bags["bag"].leak = 0
    stand.link.clear_faults()
    assert pressures(stand, 5000, 1.5)[1][-1] == pytest.approx(5000, rel=0.05)


@pytest.mark.parametrize("noise", [0.003, 0.02])
def test_noise_does_not_hide_a_stuck_sensor(monkeypatch, noise):
    monkeypatch.setattr("nudgelab.bridge.emulation.board.SENSOR_NOISE", noise)
    stand, board = on_stand(wired(replace(PUMP, sensor_scale=22_222)))
    board.stuck_volts["bag"] = 0.24
    reading, found = pressures(stand, 10_000, 5)
    assert reading.faults == {"bag": Fault.SENSOR_STUCK}
    assert found.max() < PUMP.ceiling


def test_a_dac_works_on_pins_that_were_a_sensors_before():
    _, board = on_stand(wired(replace(PUMP, sensor="A4")))
    board.reset()
    stand = Stand(wired(DAC), board)
    board.attach_dacs([DAC.dac])
    stand.connect()
    assert stand.stream({"dac_pressure": 1000}, 0.1)[-1].faults == {}
    assert board.dac_levels[2] == pytest.approx(4095 * 16_000 / 206_843, abs=1)


def test_updates_faster_than_the_line_are_dropped_rather_than_queued():
    stand, board = on_stand(wired(*MOTORS))
    for _ in range(5000):
        stand.send({"m3_vibration": 200})
        stand.pause(1e-4)
    stand.pause(0.002)
    stand.stream({}, 0.002)
    assert board.duty(3) == 0


def test_holding_against_a_small_leak_is_no_fault():
    stand, board = on_stand(wired(PUMP))
    board.bags["bag"].leak = 0.1
    assert pressures(stand, 15_000, 20)[0].faults == {}


def test_a_missing_dac_is_a_fault():
    stand, board = on_stand(wired(DAC))
    board.attach_dacs([])
    assert stand.stream({}, 0.2)[-1].faults == {"dac": Fault.DAC_MISSING}


def test_the_boards_clock_keeps_time_while_strips_hold_it_up():
    stand, _ = on_stand(wired(*STRIPS))
    first, *_, last = stand.stream(changing_lights, 2)
    assert last.board_time - first.board_time == pytest.approx(last.time - first.time, abs=0.005)
    assert 0 <= stand.now - last.time < 0.02
