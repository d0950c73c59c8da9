"""The command line. It parses, calls the Python API and prints."""

import gc
import os
import signal
import sys

from echosql.cli.signals import stop_promptly
from echosql.runtime import allocators
lazy from echosql.cli.app import run


def main() -> None:
    """Run one command as the whole life of this process."""
    # Importing numba makes objects that live to the end, and searching them for cycles is slow.
    gc.set_threshold(200_000, 20, 100)
    allocators.keep_little()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # So far there is nothing to clear up.
    command_line = run  # The first use of the name imports the commands.
    stop_promptly()
    status = command_line(sys.argv[1:])
    if status:  # Python would try again to flush to a closed pipe or a full disk, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    gc.freeze()
    sys.exit(status)
