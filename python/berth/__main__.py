"""`python -m berth` becomes the command, for where the environment's `bin` is not on PATH."""

import os
import signal
import sys

from ._errors import Error
from ._files import get_command

if __name__ == "__main__":
    # Python ignores these, and a job would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execv(get_command(), [get_command(), *sys.argv[1:]])
    except (Error, OSError) as error:
        sys.exit(f"berth: cannot start the command: {error}")
