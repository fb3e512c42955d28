import getpass
import io
import shlex
import signal
import subprocess
import sys

import pytest

from nudgelab.bridge import InputError, Rig, RunError
from nudgelab.bridge.emulation.franka import SimulatedFranka
from nudgelab.bridge.recording.reader import Recording
from nudgelab.tools.cli import main
from support import eventually

BOARDS = '[[boards]]\nkind = "nano"\nusb = "1A86:7523"\nserial_number = "A1"\n'


@pytest.fixture
def lab(tmp_path):
    folder = tmp_path / 'my "lab" 100% $HOME'
    folder.mkdir()
    (folder / "rig.toml").write_text(BOARDS)
    return folder


def deploy(lab, *options):
    return main(["deploy", str(lab / "rig.toml"), "--root", str(lab.parent / "root"), *options])


def staged(lab):
    return {path.suffix: path for path in (lab.parent / "root").rglob("*") if path.is_file()}


def test_deploy_shows_first_and_can_be_repeated_and_undone(lab, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("\nyes\n"))
    assert deploy(lab) == 1
    assert "rtprio 99" in capsys.readouterr().out
    assert not staged(lab)
    assert deploy(lab) == 0
    files = {suffix: path.read_text() for suffix, path in staged(lab).items()}
    assert f"{getpass.getuser()} - memlock unlimited" in files[".conf"]
    assert 'ATTRS{idVendor}=="1a86", ATTRS{idProduct}=="7523", ATTRS{serial}=="A1"' in files[".rules"]
    verified = subprocess.run(
        ["systemd-analyze", "verify", staged(lab)[".service"]], capture_output=True, text=True
    )
    assert verified.returncode == 0
    assert "nudgelab" not in verified.stderr
    assert deploy(lab, "--yes") == 0
    assert {suffix: path.read_text() for suffix, path in staged(lab).items()} == files
    assert deploy(lab, "--undo", "--yes") == deploy(lab, "--undo", "--yes") == 0
    assert not staged(lab)


def test_a_file_that_is_not_this_rigs_is_neither_replaced_nor_removed(lab):
    foreign = lab.parent / "root/etc/systemd/system/nudgelab-arm.service"
    foreign.parent.mkdir(parents=True)
    foreign.write_text("mine")
    assert deploy(lab, "--yes", "--name", "arm") == deploy(lab, "--yes", "--undo", "--name", "arm") == 2
    assert foreign.read_text() == "mine"


def test_the_service_leaves_the_robot_alone_until_commanded_and_after_each_client(lab):
    heard, runs = [], lab / "service"
    with SimulatedFranka(port=0, report=lambda event, _: heard.append(event)) as franka:
        (lab / "rig.toml").write_text(f'[robot]\ndriver = "fci"\naddress = "{franka.address}"\n')
        assert deploy(lab, "--yes") == 0
        (line,) = (line for line in staged(lab)[".service"].read_text().splitlines() if "ExecStart" in line)
        command = shlex.split(line.removeprefix("ExecStart=").replace("%%", "%").replace("$$", "$"))
        with subprocess.Popen(
            command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        ) as service:
            try:
                eventually((runs / "endpoints.json").exists, 120)
                with pytest.raises(InputError, match="idle"):
                    Rig.connect(runs)
                assert main(["stop", str(runs)]) == 0
                assert (heard, list(runs.iterdir())) == ([], [runs / "endpoints.json"])
                franka.press_user_stop()
                with pytest.raises(RunError, match="Release the robot's stop button"):
                    Rig.connect(runs, command=True)
                franka.release_user_stop()
                folders = []
                for _ in range(2):
                    with Rig.connect(runs, command=True) as rig:
                        assert franka.box.moving
                        folders.append(rig.info["out"])
                eventually(lambda: not franka.box.moving)
            finally:
                service.send_signal(signal.SIGINT)
    assert service.returncode == 0
    assert sorted(map(str, runs.iterdir())) == sorted(folders)
    assert all(len(Recording(folder).table("t")["t"]) > 200 for folder in folders)
