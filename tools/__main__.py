"""`python -m nudgelab.tools` is the `nudgelab` command."""

import sys

from nudgelab.tools.cli import main

sys.exit(main())
