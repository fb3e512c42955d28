"""One client commands at a time, for as long as its heartbeats keep coming."""

import secrets
import time

from nudgelab.rt_core.arrays import Integers
from nudgelab.rt_core.errors import InputError


class Ownership:
    def __init__(self, deadline_ns: Integers, timeout: float) -> None:
        """The loop itself watches `deadline_ns`, so the arm stops even if this thread hangs."""
        self._deadline_ns, self._timeout_ns = deadline_ns, round(timeout * 1e9)
        self._token = ""

    @property
    def held(self) -> bool:
        return bool(self._token)

    def abandoned_for(self, seconds: float) -> bool:
        return not self.held or time.monotonic_ns() > self._deadline_ns[0] + seconds * 1e9

    def acquire(self) -> str:
        if self.held and time.monotonic_ns() <= self._deadline_ns[0]:
            raise InputError("Another client commands this rig. You may watch it and stop it.")
        self._token = secrets.token_hex(16)
        self.renew(self._token)
        return self._token

    def renew(self, token: str) -> None:
        if not self.held or not secrets.compare_digest(token.encode(), self._token.encode()):
            raise InputError("Only the client that acquired the rig may command it.")
        self._deadline_ns[0] = time.monotonic_ns() + self._timeout_ns

    def release(self) -> None:
        self._token, self._deadline_ns[0] = "", 0
