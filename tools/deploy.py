"""`nudgelab deploy`: a rig's real-time limits, udev rules and service, as files that can be removed again."""

import os
import pwd
import re
import subprocess
import sys
from pathlib import Path

from nudgelab.bridge.devices.ports import usb_identities
from nudgelab.bridge.rig_file import load_rig
from nudgelab.bridge.robots.opening import is_franka
from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.settings import Settings
from nudgelab.tools.terminal import confirm

MARK = "# Written by `nudgelab deploy`; remove it with `nudgelab deploy --undo`.\n"
HIGHEST_PRIORITY = 99  # which libfranka asks for


def _quoted(word: object) -> str:
    """One word of a systemd command line, with nothing in it expanded."""
    return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", str(word)).replace("%", "%%").replace("$", "$$"))


def _limits(user: str) -> str:
    return f"{user} - rtprio {HIGHEST_PRIORITY}\n{user} - memlock unlimited\n"


def _udev_rules(settings: Settings, user: str) -> str:
    rules = []
    for board in settings.boards:
        serial = board.serial_number
        if serial and not re.fullmatch(r"[\w.:-]+", serial):
            raise InputError(f'The serial_number "{serial}" has characters that a udev rule cannot hold.')
        for vendor, product in usb_identities(board):
            match = f'ATTRS{{idVendor}}=="{vendor:04x}", ATTRS{{idProduct}}=="{product:04x}"'
            match += f', ATTRS{{serial}}=="{serial}"' if serial else ""
            rules.append(f'SUBSYSTEM=="tty", {match}, OWNER="{user}", ENV{{ID_MM_DEVICE_IGNORE}}="1"\n')
    return "".join(dict.fromkeys(rules)) or "# The rig has no board that is known by its USB identity.\n"


def _unit(name: str, rig: Path, runs: Path, user: pwd.struct_passwd) -> str:
    command = [sys.executable, "-P", "-m", "nudgelab.tools", "serve", rig, "--idle", "--out", runs]
    # Where the user keeps compiled code and first-run passes, if not in the usual place.
    homes = [f"{key}={os.environ[key]}" for key in ("XDG_CACHE_HOME", "XDG_STATE_HOME") if key in os.environ]
    environment = " ".join(
        _quoted(each).replace("$$", "$") for each in [f"XDG_RUNTIME_DIR=/run/user/{user.pw_uid}", *homes]
    )
    return f"""[Unit]
Description=nudgelab rig, idle until commanded
After=network.target sound.target

[Service]
User={user.pw_name}
RuntimeDirectory={name}
RuntimeDirectoryMode=0700
WorkingDirectory={str(rig.parent).replace("%", "%%")}
Environment={environment}
ExecStart={" ".join(map(_quoted, command))}
LimitRTPRIO={HIGHEST_PRIORITY}
LimitMEMLOCK=infinity
# The main process ends the others in order, which brings the arm to rest first.
KillSignal=SIGINT
KillMode=mixed
Restart=on-failure
RestartSec=5

[Install]
WantedBy=multi-user.target
"""


class Deployment:
    def __init__(self, rig: Path, root: Path | None, user: str | None, name: str | None) -> None:
        self._rig, self._live = rig.resolve(), root is None
        if not str(self._rig).isprintable():
            raise InputError("The rig file's path has a character that a service cannot be given.")
        user = user or os.environ.get("SUDO_USER")
        try:
            self._user = pwd.getpwnam(user) if user else pwd.getpwuid(os.getuid())
        except KeyError:
            raise InputError(f'There is no user "{user or os.getuid()}". Name one with --user.') from None
        stem = self._rig.parent.name if self._rig.stem == "rig" else self._rig.stem
        self._name = "nudgelab-" + (re.sub(r"[^A-Za-z0-9_]+", "-", name or stem).strip("-")[:100] or "rig")
        self._service, etc = f"{self._name}.service", (root or Path("/")) / "etc"
        self._limits = etc / "security/limits.d" / f"90-{self._name}.conf"
        self._rules = etc / "udev/rules.d" / f"70-{self._name}.rules"
        self._unit = etc / "systemd/system" / self._service
        self._header = f"{MARK}# For {self._rig} (a rig file).\n"
        for path in self._present():
            if not path.read_text(errors="replace").startswith(self._header):
                raise InputError(f"{path} was not written for this rig. Choose another --name.")

    def install(self, *, confirmed: bool) -> None:
        settings, runs = load_rig(self._rig), self._rig.parent / "service"
        is_franka(settings)
        contents = {
            self._limits: _limits(self._user.pw_name),
            self._rules: _udev_rules(settings, self._user.pw_name),
            self._unit: _unit(self._name, self._rig, runs, self._user),
        }
        for path, content in contents.items():
            same = path.is_file() and path.read_text() == self._header + content
            print(
                f"{path}{' (unchanged)' * same}\n"
                + "".join(f"    {line}\n" for line in content.splitlines() if line)
            )
        self._require_consent("Install these, and compile the loop.", confirmed)
        self._compile()
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(self._header + content)
            path.chmod(0o644)
        self._reload()
        print(
            f"Installed. Log in again for the limits, and plug the boards in again.\n"
            f"Start the service with: sudo systemctl enable --now {self._service}\n"
            f'Command it with: Rig.connect("{runs}", command=True)'
        )

    def undo(self, *, confirmed: bool) -> None:
        if not (present := self._present()):
            print("Nothing is installed for this rig.")
            return
        print(*present, sep="\n")
        self._require_consent("Stop the service and remove these. Recordings stay.", confirmed)
        if self._unit in present:
            self._on_system("systemctl", "disable", "--now", self._service)
        for path in present:
            path.unlink()
        self._reload()
        print("Removed.")

    def _present(self) -> list[Path]:
        return [path for path in (self._limits, self._rules, self._unit) if path.exists()]

    def _require_consent(self, action: str, confirmed: bool) -> None:
        if self._live and os.geteuid() != 0:
            raise RunError(
                f"Nothing was changed, since that needs root. Run it as: sudo {sys.argv[0]} deploy ..."
            )
        if not (confirmed or confirm(action)):
            raise RunError("Nothing was changed.")

    def _compile(self) -> None:
        """As the user, into whose cache the service will look."""
        command, environment = [sys.executable, "-P", "-m", "nudgelab.tools.compile", str(self._rig)], None
        other = self._live and self._user.pw_uid != os.geteuid()
        if other:
            environment = os.environ | {"HOME": self._user.pw_dir}
        user, group = (self._user.pw_uid, self._user.pw_gid) if other else (None, None)
        groups = os.getgrouplist(self._user.pw_name, self._user.pw_gid) if other else None
        result = subprocess.run(
            command, env=environment, user=user, group=group, extra_groups=groups, check=False
        )
        if result.returncode:
            raise RunError(
                f"Nothing was installed, since {self._user.pw_name} cannot compile this rig's loop."
            )

    def _reload(self) -> None:
        self._on_system("systemctl", "daemon-reload")
        self._on_system("udevadm", "control", "--reload")

    def _on_system(self, *command: str) -> None:
        if self._live and subprocess.run(command, check=False).returncode:
            raise RunError(f"`{' '.join(command)}` failed.")
