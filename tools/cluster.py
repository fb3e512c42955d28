"""Sending joblib's work to a user's Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from urllib.parse import urlsplit

from joblib import parallel_config

from nudgelab.rt_core.errors import InputError, RunError

PATIENCE = 10  # s


def _checked(address: str) -> str:
    """Whoever answers at the address can run code here, so another machine must prove who it is."""
    full = address if "://" in address else f"tcp://{address}"
    try:
        parts = urlsplit(full)
        local = parts.port and parts.scheme == "tcp" and parts.hostname in ("127.0.0.1", "localhost", "::1")
    except ValueError as error:
        raise InputError(f'--scheduler "{address}" is not an address: {error}.') from None
    if not (local or parts.scheme == "tls"):
        raise InputError(
            "--scheduler takes tcp://127.0.0.1:PORT, or tls://HOST:PORT with certificates in Dask's config. "
            "Plain TCP to another machine is not authenticated: use TLS or an SSH tunnel."
        )
    return full


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    address = _checked(address)
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask. Install nudgelab with its extra: pip install '.[dask]'")
    from distributed import Client

    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, TypeError, RuntimeError) as error:  # the last two for missing TLS settings
        raise RunError(f"No Dask scheduler could be reached at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, PATIENCE)
        except TimeoutError:
            raise RunError(f"The cluster at {address} has no workers.") from None
        for worker, found in client.run(version, "nudgelab", on_error="return").items():
            if found != version("nudgelab"):
                raise RunError(f"The worker {worker} needs nudgelab {version('nudgelab')}; it has: {found}")
        with parallel_config(backend="dask", client=client):
            yield
