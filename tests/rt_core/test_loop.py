import ctypes
import os
import subprocess
import sys

import numpy as np

from nudgelab.rt_core.settings import Loop
from nudgelab.rt_core.signals.policy import Policy
from support import ROOT, Lab, eventually, linear_policy

COUNT_ALLOCATIONS = """
import ctypes, numba, numpy as np
from numba.core.runtime import rtsys
from nudgelab.rt_core.loop import run
from nudgelab.rt_core.signals.policy import Policy
from support import Lab, linear_policy, sway

class Heap(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]
heap = ctypes.CDLL(None).mallinfo2
heap.restype = Heap

numba.njit(lambda: np.zeros(3).sum())()
assert rtsys.get_allocation_stats().alloc > 0, "the counter does not count"
lab = Lab()
lab.signaller.set_policy(Policy(linear_policy(np.eye(2), "Tanh")))
lab.start(sway())
lab.push([0, 20, 0], 1, after=1)
lab.grip((0.01, 0, 0), stiffness=100)
cell = lab.machine.cell
before = rtsys.get_allocation_stats().alloc, heap()
run(cell, 20_000, False)
run(cell, 100, True)
after = rtsys.get_allocation_stats().alloc, heap()
assert (before[0], list(before[1].counts)) == (after[0], list(after[1].counts))
assert lab.machine.ticks > 20_000
"""


def test_ticks_allocate_nothing():
    environment = os.environ | {"NUMBA_NRT_STATS": "1", "PYTHONPATH": str(ROOT / "tests")}
    result = subprocess.run(
        [sys.executable, "-P", "-c", COUNT_ALLOCATIONS], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_the_paced_loop_ticks_while_python_holds_the_gil_and_swaps_policies_between_ticks():
    lab = Lab()
    policies = [Policy(linear_policy([[sign, sign]])) for sign in (1, -1)]
    lab.signaller.set_policy(policies[0], (0.5,))
    lab.machine.start(Loop(realtime=False))
    try:
        eventually(lambda: lab.machine.ticks > 610)
        before = int(lab.machine.core.ticks[0])
        ctypes.PyDLL(None).usleep(300_000)
        assert lab.machine.core.ticks[0] > before + 20
        for swap in range(50):
            lab.signaller.set_policy(policies[swap % 2], (0.5,))
    finally:
        lab.machine.quit()
    rows, first = lab.machine.drain(), lab.columns["signal1"]
    assert (np.diff(rows[:, lab.columns["tick"]]) == 1).all()
    assert {tuple(row) for row in rows[:, first : first + 2]} == {(0.5, 0.5), (-0.5, -0.5)}


def test_rows_that_nobody_read_in_time_are_counted():
    lab = Lab()
    lab.machine.advance(20_000)
    assert len(lab.machine.drain()) + lab.machine.lost_rows == 20_000
    assert lab.machine.lost_rows > 0
