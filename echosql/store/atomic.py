"""Puts a finished file in the place of another in one step, with the other's permissions."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from echosql.errors import EchoError

WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def is_read_only(path: Path) -> bool:
    """Whether a file exists and is not to be changed, which a rename would not respect.

    The superuser may write anything, so the permissions are looked at too.
    """
    return path.exists() and not (path.stat().st_mode & WRITABLE and os.access(path, os.W_OK))


def inherit(path: Path, original: Path) -> None:
    """Give a file another's permissions, and its owner and group as far as this user may."""
    status = original.stat()
    with suppress(OSError, AttributeError):
        os.chown(path, status.st_uid, -1)
    shutil.copystat(original, path)  # Access control lists too.
    os.utime(path)
    _join_group(path, status.st_gid)


def restrict(path: Path, original: Path) -> None:
    """Take from a file each permission that would let more people in than another's."""
    status = original.stat()
    path.chmod(path.stat().st_mode & (status.st_mode | stat.S_IRWXU))
    if not status.st_mode & stat.S_IROTH:
        _join_group(path, status.st_gid)


def _join_group(path: Path, group: int) -> None:
    """Permissions meant for one group must not go to another."""
    if path.stat().st_gid != group:
        try:
            os.chown(path, -1, group)
        except OSError:
            mode = path.stat().st_mode
            path.chmod(mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3)


def install(written: Path, target: Path) -> None:
    """Flush a closed file to the disk, and rename it to ``target``."""
    flush(written)
    written.replace(target)
    flush_folder(target.parent)


def flush_folder(folder: Path) -> None:
    """Make the names in a folder last through a power cut, on the systems that can."""
    with suppress(OSError):
        flush(folder, os.O_RDONLY)


def flush(path: Path, mode: int = os.O_RDWR) -> None:
    """Wait until a closed file is on the disk."""
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of ``path`` if the body ends well.

    A pipe or a device cannot be replaced, and is written to directly.
    """
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            with target.open("wb") as device:
                yield device
        elif is_read_only(target):
            raise EchoError(f"{path} is read-only, and stays. Give another path.")
        else:
            yield from _beside(target.resolve())
    except BrokenPipeError:
        raise
    except OSError as error:
        raise EchoError(
            f"Cannot write {path}: {error.strerror or error}. Make room, or write elsewhere."
        ) from error


def _beside(target: Path) -> Iterator[BinaryIO]:
    # One name for each target, so that the next run clears what a killed one left.
    scratch = target.with_name(f".{target.name}.part")
    scratch.unlink(missing_ok=True)
    replaces = target.exists()
    mode = 0o600 if replaces else 0o666
    file = open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
    mine = os.fstat(file.fileno())

    def still_mine() -> bool:
        return scratch.exists() and os.path.samestat(scratch.stat(), mine)

    try:
        with file:
            if replaces:
                inherit(scratch, target)
            yield file
        if not still_mine():
            raise EchoError(f"Another run is writing {target}. Give each run its own output.")
        install(scratch, target)
    finally:
        if still_mine():
            scratch.unlink()
