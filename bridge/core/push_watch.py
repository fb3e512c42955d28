"""A client's request for pushes, which is answered on the tick that one begins."""

import time
from typing import Any

from nudgelab.bridge import messages
from nudgelab.rt_core.controller import Controller


class PushWatch:
    def __init__(self, controller: Controller, request: messages.Pushes, *, waits: bool) -> None:
        self._controller, self._until_contact, self._since = controller, request.until_contact, request.since
        self._deadline = time.monotonic() + request.wait * waits

    def reply(self) -> dict[str, Any] | None:
        """None while it is too early."""
        early = time.monotonic() < self._deadline
        if early and not self._until_contact:
            return None
        rows, self._since = self._controller.pushes(self._since)
        touched = rows[:, 2 + self._controller.joints :].any(axis=1)
        if self._until_contact:
            rows = rows[touched.argmax() if touched.any() else len(rows) :]
        return None if early and not len(rows) else {"rows": rows.tolist(), "next": self._since}
