"""Imports a knowledge base into a file of its own."""

import os
from collections.abc import Sequence

from echosql.api.results import Summary
from echosql.errors import InputError
from echosql.formats.files import expand
from echosql.notices import inform
from echosql.runtime.budget import Budget
from echosql.store import opening
from echosql.taxonomy.names import primary
lazy from echosql.methods.hin.knowledge import importing

type Location = str | os.PathLike[str]


def kb(
    sources: Location | Sequence[Location],
    path: Location,
    *,
    language: str = "",
    threads: int | None = None,
    memory_limit: str | int | None = None,
) -> Summary:
    """Import a knowledge base into the file ``path``, for ``train(..., kb=path)``.

    ``sources`` are RDF files, any of the four tables, or folders of either, compressed or not.
    Returns the numbers of ``entities``, ``aliases``, ``triples`` and ``bad_lines``.
    """
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    if not (files := [file for source in given for file in expand(source)]):
        raise InputError("There is nothing to import. Name an RDF file or a folder of tables.")
    target = opening.locate(path)
    counts = importing.write(files, target, primary(language), Budget.of(threads, memory_limit))
    inform(f"Saved {counts['entities']:,} entities and {counts['triples']:,} triples as {path}.")
    return Summary(path=str(target), bytes=target.stat().st_size, **counts)
