"""Where a core listens: sockets in a folder that only the user can enter, and TCP behind CURVE keys."""

import os
from pathlib import Path
from typing import Any

import msgspec
import zmq
import zmq.auth

from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.files import replacing

FILE_NAME = "endpoints.json"
_SERVER, _CLIENT, _ALLOWED = "server", "client", "allowed"

Socket = zmq.Socket[bytes]


class Endpoints(msgspec.Struct, frozen=True):
    commands: str
    stream: str


def local_endpoints(folder: Path) -> Endpoints:
    return Endpoints(f"ipc://{folder}/commands", f"ipc://{folder}/stream")


def tcp_endpoints(address: str) -> Endpoints:
    """The stream is on the next port."""
    host, _, port = address.rpartition(":")
    if not port.isdecimal():
        raise InputError(f"{address} needs a port, as in tcp://127.0.0.1:5555.")
    return Endpoints(address, f"{host}:{int(port) + 1}")


def write_endpoints(folder: Path, where: Endpoints) -> None:
    with replacing(folder / FILE_NAME) as file:
        file.write(msgspec.json.encode(where))


def find_endpoints(where: str | Path) -> Endpoints:
    """`where` is a run's folder, or a tcp:// address."""
    if str(where).startswith("tcp://"):
        return tcp_endpoints(str(where))
    if not (Path(where) / FILE_NAME).is_file():
        raise InputError(f"No rig is running in {where}.")
    return msgspec.json.decode((Path(where) / FILE_NAME).read_bytes(), type=Endpoints)


def create_keys(folder: Path) -> None:
    """A key pair for the core and one for a client, whose public half is put among those allowed."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Choose a new folder for the keys.")
    mask = os.umask(0o077)
    try:
        (folder / _ALLOWED).mkdir(parents=True)
        for name in (_SERVER, _CLIENT):
            zmq.auth.create_certificates(folder, name)
        (folder / f"{_CLIENT}.key").rename(folder / _ALLOWED / f"{_CLIENT}.key")
    finally:
        os.umask(mask)


def require_keys(context: zmq.Context[Any], sockets: list[Socket], keys: Path) -> Any:
    """Make later binds of `sockets` accept only allowed clients. Returns the authenticator, to stop."""
    from zmq.auth.thread import ThreadAuthenticator  # brings in asyncio, which local runs do without

    public, secret = _key(keys, f"{_SERVER}.key_secret")
    authenticator = ThreadAuthenticator(context)
    authenticator.start()
    authenticator.configure_curve(location=keys / _ALLOWED)
    for socket in sockets:
        socket.curve_publickey, socket.curve_secretkey, socket.curve_server = public, secret, True
    return authenticator


def present_keys(socket: Socket, keys: Path) -> None:
    socket.curve_publickey, socket.curve_secretkey = _key(keys, f"{_CLIENT}.key_secret")
    socket.curve_serverkey = _key(keys, f"{_SERVER}.key")[0]


def _key(folder: Path, name: str) -> tuple[bytes, bytes]:
    try:
        public, secret = zmq.auth.load_certificate(folder / name)
    except (OSError, ValueError):
        raise InputError(
            f"{folder / name} is missing or not a key. Make keys with: nudgelab keys {folder}"
        ) from None
    return public, secret or b""
