"""Notices and progress. Both go to standard error, never among the results."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import Progress

logger = logging.getLogger("echosql")


def inform(message: str) -> None:
    """Say what was chosen or done. The command line shows it; Python does at level INFO."""
    logger.info(message)


def warn(message: str) -> None:
    """Say, once and with a count, something about the input that the user should check."""
    logger.warning(message)


def debugging() -> bool:
    """Whether ``ECHOSQL_DEBUG`` asks for tracebacks, and for each SQL step with its time."""
    return os.environ.get("ECHOSQL_DEBUG", "") not in ("", "0")


def trace(message: str) -> None:
    """Show a line of what ``debugging`` asks for, however logging is set up."""
    print(message, file=sys.stderr)


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar on a terminal while the body runs. Yields a function that advances it."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda steps: None
        return
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda steps: bar.advance(task, steps)
