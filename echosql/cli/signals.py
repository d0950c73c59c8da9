"""Ends the process soon after Ctrl-C, whatever it is doing."""

import os
import signal
import threading
import time

GRACE_SECONDS = 1.2
INTERRUPTED = 130
SHOW_CURSOR = b"\x1b[?25h"

interrupted = threading.Event()
"""Set on Ctrl-C, which DuckDB and numba turn into errors of their own."""


def stop_promptly() -> None:
    """Ctrl-C and SIGTERM unwind the command, so that it clears up; compiled code is cut short.

    Python runs a handler only between two of its own instructions, but it writes to the wake-up
    pipe at once. Files are replaced in one step, so ending at any moment is safe.
    """
    listening, waking = os.pipe()
    os.set_blocking(waking, False)
    signal.set_wakeup_fd(waking)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _unwind)
    threading.Thread(target=_watch, args=[listening], daemon=True).start()


def _unwind(*_: object) -> None:
    interrupted.set()
    raise KeyboardInterrupt


def _watch(listening: int) -> None:
    while os.read(listening, 1)[0] not in (signal.SIGINT, signal.SIGTERM):
        pass
    time.sleep(GRACE_SECONDS)
    try:
        os.write(2, (SHOW_CURSOR + b"\n" if os.isatty(2) else b"") + b"Interrupted.\n")
    finally:
        os._exit(INTERRUPTED)
