"""The console's HTTP server. Every request but those for the pages' files carries its role's token."""

import asyncio
import json
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Protocol, cast

import msgspec
import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.staticfiles import StaticFiles
from uvicorn.protocols.http.h11_impl import H11Protocol

from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.rt_core.files import replacing
from nudgelab.tools.console.watch import Watch
from nudgelab.tools.study.desk import Desk

ROLES = ("operator", "participant")
MOST_BYTES = 2_000_000
MOST_CONNECTIONS = 100
HEADERS = [
    (
        "content-security-policy",
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'self'; base-uri 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-cache"),
]

Metres = Annotated[float, msgspec.Meta(ge=-100, le=100)] | None


class Host(Protocol):
    """What the console shows and steers."""

    @property
    def desk(self) -> Desk: ...
    @property
    def watch(self) -> Watch: ...
    def overview(self) -> dict[str, Any]: ...
    def wording(self) -> dict[str, Any]: ...
    def order(self, order: str, value: Any = None) -> None: ...


class _Sent(msgspec.Struct, forbid_unknown_fields=True):
    to: str
    """The screen's id, or the order."""
    value: Any = None


class _Connection(H11Protocol):
    """The quietest one makes way for a new one, so a flood cannot keep a stop out or use up the files."""

    heard_at = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if len(self.connections) >= MOST_CONNECTIONS:
            others = cast("set[_Connection]", self.connections)
            quietest = min(others, key=lambda each: each.heard_at)
            others.discard(quietest)
            quietest.transport.abort()
        self.heard_at = time.monotonic()
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self.heard_at = time.monotonic()
        super().data_received(data)


def new_tokens() -> dict[str, str]:
    return {role: secrets.token_urlsafe(18) for role in ROLES}


def stored_tokens(folder: Path) -> dict[str, str]:
    """They outlive the runner, so that open pages find it again after a restart."""
    if not (path := folder / ".tokens").exists() or not path.stat().st_size:
        with replacing(path) as file:
            os.fchmod(file.fileno(), 0o600)
            file.write(msgspec.json.encode(new_tokens()))
    return dict(json.loads(path.read_text()))


def _reply(content: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


async def _take(request: Request, kind: Any, act: Callable[[Any], None]) -> Response:
    if not 0 <= int(request.headers.get("content-length", -1)) <= MOST_BYTES:
        return _reply({"error": f"A request states its length, of up to {MOST_BYTES:,} bytes."}, 413)
    try:
        sent = msgspec.json.decode(await request.body(), type=kind)
        # A stop must not queue behind answers that hold the shared threads.
        await (asyncio.to_thread if getattr(sent, "to", "") == "stop" else run_in_threadpool)(act, sent)
    except (msgspec.DecodeError, InputError) as error:
        return _reply({"error": str(error)}, 400)
    except (RunError, OSError) as error:
        return _reply({"error": str(error)}, 503)
    return _reply({})


def _app(host: Host, tokens: dict[str, str]) -> FastAPI:
    app = FastAPI(openapi_url=None)

    def only(role: str) -> list[Any]:
        """The token is in a header that no other site can make a browser send."""

        async def check(request: Request) -> None:
            if not secrets.compare_digest(
                request.headers.get("authorization", "").encode(), f"Bearer {tokens[role]}".encode()
            ):
                raise HTTPException(403, "Open the link that the study printed.")

        return [Depends(check)]

    @app.get("/operator/frame", dependencies=only("operator"))
    async def operator_frame(since: int = 0) -> Response:
        shown = {"screen": host.desk.screen["kind"], "link": f"participant.html#{tokens['participant']}"}
        return _reply(host.overview() | host.watch.for_operator(since) | shown)

    @app.post("/operator/order", dependencies=only("operator"))
    async def order(request: Request) -> Response:
        return await _take(request, _Sent, lambda sent: host.order(sent.to, sent.value))

    @app.get("/participant/frame", dependencies=only("participant"))
    async def participant_frame() -> Response:
        return _reply({"screen": host.desk.screen, "rig": host.watch.for_participant(), **host.wording()})

    @app.post("/participant/answer", dependencies=only("participant"))
    async def answer(request: Request) -> Response:
        return await _take(request, _Sent, lambda sent: host.desk.answer(sent.to, sent.value))

    @app.post("/participant/drag", dependencies=only("participant"))
    async def drag(request: Request) -> Response:
        return await _take(
            request, tuple[Metres, Metres, Metres], lambda target: host.desk.drag(list(target))
        )

    app.mount("/", StaticFiles(directory=Path(__file__).parent / "pages"))
    return app


@contextmanager
def serving(
    host: Host, tokens: dict[str, str], address: str = "127.0.0.1", port: int = 0
) -> Iterator[dict[str, str]]:
    """Gives each role's link. The token is in its fragment, which a browser sends nowhere."""
    try:
        listener = socket.create_server((address, port))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {address}, port {port}: {error}. Choose another --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    config = uvicorn.Config(
        _app(host, tokens),
        http=_Connection,
        backlog=MOST_CONNECTIONS,
        log_level="error",
        headers=HEADERS,
        ws="none",
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], name="console", daemon=True)
    name = socket.gethostname() if address == "0.0.0.0" else address
    with listener:
        links = {
            role: f"http://{name}:{listener.getsockname()[1]}/{role}.html#{tokens[role]}" for role in ROLES
        }
        thread.start()
        try:
            yield links
        finally:
            server.should_exit = True
            thread.join()
