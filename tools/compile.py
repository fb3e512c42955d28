"""Fills the kernel cache of the user who runs it, for the rig file that is its argument."""

import sys
from pathlib import Path

from nudgelab.bridge.core.relay import compile_relay
from nudgelab.bridge.rig_file import load_rig
from nudgelab.rt_core.errors import InputError
from nudgelab.rt_core.jitter import measure_jitter
from nudgelab.tools.doctor.pc import compile_loop

if __name__ == "__main__":
    try:
        settings = load_rig(Path(sys.argv[1]))
        compile_loop(settings)
    except (InputError, OSError) as error:
        sys.exit(str(error))
    measure_jitter(settings.loop, 0.0)
    compile_relay()
