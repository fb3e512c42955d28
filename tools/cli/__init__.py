"""The command line. Each command imports what it needs when it runs, which keeps --help quick."""

import atexit
import gc
import logging
import sys

from cyclopts import CycloptsError

from nudgelab.rt_core.errors import InputError, RunError
from nudgelab.tools.cli import methods, rig, studies
from nudgelab.tools.cli.app import app

__all__ = ["main", "methods", "rig", "studies"]

DONE, FAILED, BAD_INPUT = 0, 1, 2
YOUNG_OBJECTS = 50_000


def main(arguments: list[str] | None = None) -> int:
    # Imports make a million objects that never die. Collecting among them would take a fifth of a short run.
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)
    logging.basicConfig(format="%(message)s", force=True)
    try:
        app(arguments, exit_on_error=False)
    except CycloptsError:
        return BAD_INPUT
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return FAILED
    except OSError as error:
        print(f"{error.filename}: {error.strerror}." if error.filename else error, file=sys.stderr)
        return BAD_INPUT
    except (InputError, RunError) as error:
        print(error, file=sys.stderr)
        return FAILED if isinstance(error, RunError) else BAD_INPUT
    return DONE
