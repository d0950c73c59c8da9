"""Finds the SQL files and the data that ship with the package."""

from functools import cache
from importlib.resources import files
from pathlib import Path


@cache
def sql(step: str) -> str:
    """The text of a step such as ``echo/connections``."""
    return (files("echosql.sql") / f"{step}.sql").read_text(encoding="utf-8")


def data(name: str) -> Path:
    """The path of a bundled file or folder."""
    return Path(str(files("echosql.data") / name))
