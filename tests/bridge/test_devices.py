"""Through the real processes, to emulated boards on pseudo-terminals."""

from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from nudgelab.bridge import InputError, Rig, StoppedError
from nudgelab.bridge.devices import ports
from nudgelab.bridge.devices.frames import encode
from nudgelab.bridge.devices.link import Link
from nudgelab.bridge.devices.wiring import wire_boards
from nudgelab.bridge.emulation.board import EmulatedBoard
from nudgelab.bridge.emulation.terminal import Terminal
from nudgelab.bridge.recording.export import export_csv
from nudgelab.bridge.recording.reader import Recording
from nudgelab.bridge.recording.replay import replay
from nudgelab.firmware.wire import Message
from nudgelab.rt_core.errors import RunError
from nudgelab.rt_core.settings import Board, Button, Light, Pressure, Robot, Settings, Vibration
from support import eventually, linear_policy, on_stand, sway, wired

OUTPUTS = (
    Light("strip", 1, pin=2),
    Vibration("motor", 2, pin=3),
    Pressure("bag", 1, pump=7, valve=8, sensor="A0"),
)
BUTTONS = (Button("done", "done", 9), Button("stop", "stop", 10))


class Desk:
    """An emulated board that can be unplugged, and comes back under another name behind the same link."""

    def __init__(self, folder, **sections):
        self._link, self.out = folder / "port", folder / "run"
        self.settings = Settings(
            **{"outputs": OUTPUTS, "boards": (Board("uno", port=str(self._link), led_current=5),)} | sections
        )
        self.board = EmulatedBoard(wire_boards(self.settings)[0])
        self.plug()

    def plug(self):
        self.terminal = Terminal(self.board)
        self._link.symlink_to(self.terminal.path)

    def unplug(self):
        self._link.unlink(missing_ok=True)
        self.terminal.close()

    def touch(self, action):
        with self.terminal.lock:
            return action(self.board)

    def rig(self):
        rig = Rig(self.settings, out=self.out)
        rig.set_policy(linear_policy(np.eye(2)), (0.0, 0.5))
        eventually(lambda: self.board.duty(3) == 0.75)
        return rig


@pytest.fixture
def desk(tmp_path, request):
    made = Desk(tmp_path, **getattr(request, "param", {}))
    yield made
    made.unplug()


with_buttons = pytest.mark.parametrize("desk", [{"buttons": BUTTONS}], indirect=True)


def test_a_policy_reaches_the_pins_and_the_readings_reach_the_recording(desk, tmp_path):
    desk.touch(lambda board: board.probe(2))
    with desk.rig() as rig:
        eventually(lambda: abs(rig.state.devices["pressures"]["bag"] - 10_342) < 300)
        frames = desk.touch(lambda board: board.strip_frames(2))
        assert [[0, 128, 0]] * 30 + [[0, 0, 0]] * 30 in [frame.tolist() for frame in frames]
    eventually(lambda: desk.board.bags["bag"].pressure < 100 and desk.board.duty(3) == 0)
    recording = Recording(desk.out)
    export_csv(recording, tmp_path / "run.csv")
    rows = np.genfromtxt(
        tmp_path / "run.csv", delimiter=",", names=True, usecols=["t", "bag_pressure", "bag_measured"]
    )
    asked, reached = (rows["t"][rows[name] > 5000][0] for name in ("bag_pressure", "bag_measured"))
    assert asked < reached <= recording.readings()[-1]["t"] < rows["t"][-1] + 0.1
    assert replay(recording).differing_ticks == 0


def test_an_unplugged_board_is_reported_and_picked_up_again(desk, caplog):
    with desk.rig() as rig:
        desk.unplug()
        eventually(lambda: not rig.sleep(0).devices["connected"]["board"])
        desk.board.run(0.1)
        assert desk.board.duty(3) == 0
        desk.plug()
        eventually(lambda: desk.board.duty(3) == 0.75 and rig.sleep(0).devices["connected"]["board"])
        assert rig.state.mode == "hold"
    assert '"board" is lost' in caplog.text
    assert '"board" is connected again' in caplog.text
    assert {"device_lost", "device_connected"} <= {event["event"] for event in Recording(desk.out).events()}


@with_buttons
def test_the_stop_button_halts_the_arm_until_released_and_resumed(desk):
    with desk.rig() as rig:
        rig.follow(sway(60))
        desk.touch(lambda board: board.press("stop"))
        with pytest.raises(StoppedError, match="stop_button"):
            rig.wait()
        eventually(lambda: rig.state.devices["presses"]["stop"] == 1)
        with pytest.raises(InputError, match="still pressed"):
            rig.resume()
        desk.touch(lambda board: board.press("stop", pressed=False))
        eventually(lambda: "stop" not in rig.state.devices["pressed"])
        assert desk.board.duty(3) == 0
        rig.resume()
        eventually(lambda: desk.board.duty(3) == 0.75)
        assert rig.sleep(0.7).busy
        assert not rig.wait_for_button("done", 0.05)
        desk.touch(lambda board: board.press("done"))
        eventually(lambda: rig.state.devices["presses"]["done"] == 1)


def test_a_pressure_fault_is_reported_and_outlasts_a_reset_until_resumed(desk, caplog):
    desk.board.stuck_volts["bag"] = 5.0
    with desk.rig() as rig:
        assert eventually(lambda: rig.sleep(0).devices["faults"]) == {"bag": "sensor_unplugged"}
        assert '"bag" is vented, because its sensor is unplugged' in caplog.text
        desk.board.stuck_volts.clear()
        desk.touch(lambda board: board.reset())
        eventually(lambda: rig.sleep(0) and "connected again" in caplog.text)
        assert rig.sleep(0.3).devices["faults"] == {"bag": "sensor_unplugged"}
        assert desk.board.bags["bag"].pressure < 1000
        rig.resume()
        eventually(lambda: desk.board.bags["bag"].pressure > 5000)


def test_a_tracker_drives_two_boards_with_no_robot(tmp_path):
    boards = (Board("uno", "one", "emulated"), Board("mega", "two", "emulated"))
    outputs = tuple(
        replace(OUTPUTS[2], name=f"bag_{board.name}", signal=number, board=board.name)
        for number, board in enumerate(boards, 1)
    )
    with (
        Rig(Settings(Robot(driver="none"), outputs=outputs, boards=boards), out=tmp_path) as rig,
        Rig.connect(tmp_path) as tracker,
    ):
        rig.set_policy(linear_policy(np.eye(2)))
        assert not any(rig.sleep(0.05).outputs.values())

        def reached():
            tracker.track([-0.5, 0.0, 1.0])
            return np.allclose(list(rig.state.devices["pressures"].values()), [5171, 10_342], atol=300)

        eventually(reached)
        eventually(lambda: not any(rig.state.outputs.values()))
        with pytest.raises(InputError, match="no robot"):
            rig.home()
    assert replay(Recording(tmp_path)).differing_ticks == 0


def test_a_board_that_is_missing_or_of_another_kind_is_refused_before_the_run(desk, tmp_path):
    for board, message in (
        (Board("uno", port=str(tmp_path / "nothing")), "not plugged in"),
        (replace(desk.settings.boards[0], kind="mega"), 'not the "mega"'),
    ):
        with pytest.raises(InputError, match=message):
            Rig(replace(desk.settings, boards=(board,)), out=desk.out)
        assert not (desk.out / "recording.mcap").exists()


def test_another_protocol_version_is_refused_by_number():
    with pytest.raises(InputError, match=r"protocol 9, not 1. Run: nudgelab flash"):
        Link(wired(*OUTPUTS), len, 0).receive(encode(Message.IDENTITY, 0, [9, 0, 0, 0, 0]), 0)


def test_updates_are_not_queued_for_a_board_that_has_stopped_answering():
    stand, board = on_stand(wired(*OUTPUTS))
    stand.link.update([200, 0, 0, 0], stand.now + 0.1)
    board.run(0.005)
    assert board.duty(3) == 0


def usb(device, vid, pid, serial_number=None, location="1-1"):
    return SimpleNamespace(device=device, vid=vid, pid=pid, serial_number=serial_number, location=location)


@pytest.mark.parametrize(
    ("board", "found"),
    [
        (Board("mega"), "ACM1"),
        (Board("uno", serial_number="B"), "ACM2"),
        (Board("nano", usb="1A86:7523"), "USB0"),
        (Board("nano", port="/USB0"), "USB0"),
    ],
)
def test_a_board_is_found_by_usb_identity_and_again_under_a_new_name(monkeypatch, board, found):
    plugged = [
        usb("/ACM0", 0x2341, 0x43, "A"),
        usb("/ACM1", 0x2341, 0x42, "M"),
        usb("/ACM2", 0x2341, 0x43, "B"),
        usb("/USB0", 0x1A86, 0x7523),
        usb("/S0", None, None),
    ]
    monkeypatch.setattr(ports.list_ports, "comports", lambda: plugged)
    finder = ports.Finder(board)
    assert finder.find() == f"/{found}"
    for port in plugged:
        port.device += "_renamed"
    assert finder.find() == f"/{found}_renamed"
    with pytest.raises(RunError, match="several ports fit"):
        ports.Finder(Board("uno")).find()
    with pytest.raises(RunError, match="not plugged in"):
        ports.Finder(Board("nano")).find()
