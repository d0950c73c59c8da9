"""Puts the commands together, and turns every ending into a status and at most one message."""

import logging
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated

import typer

import echosql
from echosql.cli import assessing, building, demo, knowledge, reviewing, serving, using
from echosql.cli.options import with_groups
from echosql.cli.signals import INTERRUPTED, interrupted
from echosql.cli.terminal import say
from echosql.errors import EchoError
from echosql.notices import debugging, logger

FAILED, MISUSED, PIPE_CLOSED = 1, 2, 141

COMMANDS: tuple[Callable[..., None], ...] = (
    *(demo.demo, building.train, using.predict, assessing.evaluate, using.explain),
    *(building.learn, building.undo, building.relabel, building.forget),
    *(reviewing.pick, reviewing.review, assessing.audit, assessing.report),
    *(serving.serve, knowledge.kb),
    *(building.export, building.upgrade, using.sql, using.info),
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"echosql {echosql.__version__}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Sort text into large taxonomies, with a model that you can query, explain and correct.

    Start with 'echosql demo'. 'echosql COMMAND --help' lists a command's options.
    """


def make_app(first: str = "") -> typer.Typer:
    """All the commands, or just the one that the first argument names, which is quicker."""
    app = typer.Typer(
        callback=_top,
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for command in [it for it in COMMANDS if it.__name__ == first] or COMMANDS:
        app.command()(with_groups(command))
    return app


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    handler, level = _Notices(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        _invoke(list(arguments) or ["--help"])
    except (Exception, KeyboardInterrupt) as error:
        if debugging():
            traceback.print_exc()
        status, message = _ending(error)
        with suppress(OSError):
            sys.stdout.flush()
        if message:
            say(message)
        return status
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
    return 0


def _invoke(arguments: list[str]) -> None:
    command = typer.main.get_command(make_app(arguments[0]))
    with suppress(typer.Exit), command.make_context("echosql", arguments) as context:
        command.invoke(context)
    sys.stdout.flush()


def _ending(error: BaseException) -> tuple[int, str]:
    if interrupted.is_set() or isinstance(error, KeyboardInterrupt):
        return INTERRUPTED, "Interrupted."
    if isinstance(error, BrokenPipeError):  # The reader, such as head, has all it wants.
        return PIPE_CLOSED, ""
    if isinstance(error, typer.TyperException):
        context = getattr(error, "ctx", None)
        path = context.command_path if context else "echosql"
        return MISUSED, f"Error: {error.format_message()} See '{path} --help'."
    if isinstance(error, EchoError):
        return FAILED, f"Error: {error}"
    if isinstance(error, MemoryError):
        return FAILED, "Error: Out of memory. Give --memory-limit, or close other programs."
    if isinstance(error, OSError) and error.strerror:
        where = error.filename or "standard output"
        return FAILED, f"Error: {error.strerror}: {where}. Check the path and the free space."
    return FAILED, (
        f"Error: A fault in echosql ({type(error).__name__}: {error}). "
        "Run again with ECHOSQL_DEBUG=1, and report what it prints."
    )
