"""Runs a refit in a process of its own, at low priority.

There it holds neither the server's interpreter lock nor, afterwards, any of its memory. It is
given a copy of the model, so one that outlives a killed server does no harm.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from echosql.corrections.journal import Correction
from echosql.errors import EchoError, ModelError
from echosql.runtime.budget import Budget
lazy from echosql.api import change


def correct_apart(path: Path, budget: Budget, corrections: Sequence[Correction]) -> None:
    """As ``change.correct``."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((path, budget, corrections)),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # Notices and tracebacks may quote documents.
        start_new_session=True,  # Out of reach of a Ctrl-C that is meant for the server.
    )
    if done.returncode:
        said = done.stdout.decode(errors="replace").strip()
        raise ModelError(said or f"Refitting ended with status {done.returncode}.")


def _main() -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    try:
        change.correct(*pickle.load(sys.stdin.buffer))
    except EchoError as error:
        print(error)
        sys.exit(1)


if __name__ == "__main__":
    _main()
