"""Refuses, before any work is done, a file that results must not replace."""

import os
from collections.abc import Iterable
from pathlib import Path

from echosql.errors import InputError, LimitError, SettingError
from echosql.formats.cells import key
from echosql.formats.files import is_database
from echosql.formats.options import ReadOptions
lazy from echosql.formats.documents.review import mark
lazy from echosql.formats.readers.opening import open_table
lazy from echosql.formats.readers.request import Request

type PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike] = (), overwrite: bool = False) -> None:
    """Raises unless ``path`` can be written, and is no input, model or filled-in review sheet.

    ``overwrite`` lets a sheet be replaced.
    """
    target = Path(path)
    if target.is_dir():
        raise SettingError(f"{path} is a folder. Give the name of a file to write.")
    if not target.resolve().parent.is_dir():
        raise SettingError(f"There is no folder {target.parent}. Make it, or write elsewhere.")
    if not target.is_file():
        return
    for source in map(Path, inputs):
        if source.exists() and (
            target.samefile(source) or target.resolve().is_relative_to(source.resolve())
        ):
            raise SettingError(
                f"{path} is an input, and is never overwritten. Choose another name."
            )
    if is_database(target):
        raise SettingError(f"{path} is a model or database. Write to another name.")
    if not overwrite and (work := _work_in(target)):
        raise SettingError(
            f"{path} is a review sheet {work}. Write to another name, or give --overwrite."
        )


def _work_in(path: Path) -> str:
    """What a person has put into a review sheet, in words; empty for any other file."""
    # Spreadsheets save in many encodings, and Latin-1 shows the header of all but UTF-16.
    for encoding in ("utf-8", "latin-1", "utf-16"):
        request = Request(ReadOptions(encoding=encoding), {"label", "accepted"})
        marks = 0
        try:
            with open_table(path, request) as table:
                for batch in table.batches:
                    if "accepted" not in (keys := list(map(key, batch.schema.names))):
                        break
                    cells = batch.column(keys.index("accepted")).drop_null().to_pylist()
                    marks += sum(1 for cell in cells if mark(cell))
        except InputError, LimitError:
            continue
        return f"with marks under 'accepted': {marks:,}" if marks else ""
    with path.open("rb") as file:
        start = file.read(2000).replace(b"\0", b"").lower()
    return "that cannot be read, and may hold marks" if b"accepted" in start else ""
