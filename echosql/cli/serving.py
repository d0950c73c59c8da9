"""The command that puts models into service."""

from pathlib import Path
from typing import Annotated

from typer import Option

from echosql.cli.options import Resources, file_argument, flag
lazy from echosql.runtime.budget import Budget
lazy from echosql.server import running

Host = Annotated[str, Option(help="The address to listen on.", metavar="ADDRESS")]
Port = Annotated[int, Option(help="The port; 0 takes any that is free.", metavar="N")]
Origins = Annotated[
    list[str] | None,
    flag("Admit a proxy's address or another site's pages. May be repeated.", "URL"),
]


def serve(
    models: Annotated[list[Path], file_argument("Each is a project, named by its stem.", "MODEL")],
    host: Host = "127.0.0.1",
    port: Port = 5000,
    learn: Annotated[
        bool, Option("--learn", help="Take corrections from clients that send ECHOSQL_TOKEN.")
    ] = False,
    allow_origin: Origins = None,
    *,
    resources: Resources,
) -> None:
    """Serve models over HTTP, with Annif's REST API."""
    budget = Budget.of(**resources)
    running.serve(models, budget, host=host, port=port, learn=learn, origins=allow_origin or ())
