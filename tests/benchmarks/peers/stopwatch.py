"""Runs ``LOG COMMAND...`` and prints the command's wall time and peak memory as JSON.

A process's peak memory counts that of its parent, so the parent must be this small program.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    with Path(sys.argv[1]).open("w") as log:
        start = time.perf_counter()
        status = subprocess.call(sys.argv[2:], stdout=log, stderr=log)
        seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit
    print(json.dumps({"seconds": seconds, "megabytes": peak / 1e6}))
    sys.exit(status)
