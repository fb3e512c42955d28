"""A rig's stream, kept for pages that ask at their own pace. A slow one only misses samples."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from nudgelab.bridge import Rig, RunError
from nudgelab.rt_core.envelope import Envelope

KEPT = 1000  # samples, at a hundred a second
SEEN_BY_ANYONE = ("outline", "reach", "outputs", "levels", "contact", "force")


class Watch:
    def __init__(self) -> None:
        self._scene: dict[str, Any] | None = None
        self._samples: deque[tuple[int, dict[str, Any]]] = deque(maxlen=KEPT)
        self._count = 0

    @contextmanager
    def watching(self, rig: Rig) -> Iterator[None]:
        done = threading.Event()
        thread = threading.Thread(
            target=self._listen,
            args=[rig, Envelope(*(setup := rig.setup())), setup[0].outputs, done],
            daemon=True,
        )
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            self._scene = None

    def for_operator(self, since: int) -> dict[str, Any]:
        samples = list(self._samples)
        return {
            "rig": self._scene,
            "samples": [each for number, each in samples if number > since],
            "next": samples[-1][0] if samples else 0,
        }

    def for_participant(self) -> dict[str, Any] | None:
        """Only what they would see and feel of a real rig, and only of a simulated one."""
        scene = self._scene
        return (
            {name: scene[name] for name in SEEN_BY_ANYONE}
            if scene and scene["driver"] == "simulated"
            else None
        )

    def _listen(self, rig: Rig, envelope: Envelope, outputs: Any, done: threading.Event) -> None:
        arm = envelope.arm
        arm.update(envelope.home, envelope.home)
        fixed = {
            "outputs": outputs,
            "reach": float(np.linalg.norm(np.diff(arm.outline(), axis=0), axis=1).sum()),
        }
        fixed |= {name: rig.info[name] for name in ("driver", "model", "rate")}
        with suppress(RunError):  # the rig has ended, which its owner reports
            for _, state in rig.stream("state", until=done):
                if q := np.nan_to_num(np.array(state["q"], float)).tolist():
                    arm.update(q, q)
                self._count += 1
                self._samples.append(
                    (
                        self._count,
                        {
                            name: state[name]
                            for name in (
                                "t",
                                "hand",
                                "hand_ref",
                                "force",
                                "signal",
                                "tick_us",
                                "late_us",
                                "assistance",
                            )
                        },
                    )
                )
                told = {name: state[name] for name in ("mode", "explanation", "contact", "force", "devices")}
                self._scene = (
                    fixed
                    | told
                    | {
                        "levels": state["outputs"],
                        "outline": arm.outline().tolist() if q else [state["hand"]],
                    }
                )
