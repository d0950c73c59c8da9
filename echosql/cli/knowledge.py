"""The command that imports a knowledge base."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import echosql
from echosql.cli import output
from echosql.cli.options import Resources, file_flag, flag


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
    resources: Resources,
) -> None:
    """Import a knowledge base once, for 'train --kb FILE'."""
    threads, memory = resources.get("threads"), resources.get("memory_limit")
    output.receipt(
        echosql.kb(sources, path, language=language, threads=threads, memory_limit=memory)
    )
