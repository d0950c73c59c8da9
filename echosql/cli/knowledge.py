"""The command that imports a knowledge base."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import echosql
from echosql.cli import output
from echosql.cli.options import file_flag, flag


def kb(
    sources: Annotated[
        list[str],
        Argument(
            help="RDF files, such as Wikidata's or Freebase's dump, or the four tables.",
            metavar="SOURCE...",
        ),
    ],
    *,
    path: Annotated[Path, file_flag("The file to write.", "-o", "--output", metavar="FILE")],
    language: Annotated[str, flag("The language of the names to keep, such as de.", "CODE")] = "",
    threads: Annotated[int | None, flag("How many to use; every core by default.", "N")] = None,
    memory_limit: Annotated[
        str | None, flag("The most memory to use; about 3.5GB by default.", "SIZE")
    ] = None,
) -> None:
    """Import a knowledge base once, for 'train --kb FILE'."""
    output.receipt(
        echosql.kb(sources, path, language=language, threads=threads, memory_limit=memory_limit)
    )
