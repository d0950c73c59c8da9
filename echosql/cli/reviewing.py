"""The commands that get documents labelled."""

from typing import Annotated, Literal

from typer import Option

import echosql
from echosql.cli import output
from echosql.cli.options import Inputs, ModelFile, Reading, Resources, Showing, Writing
from echosql.cli.serving import Host, Origins, Port


def pick(
    model: ModelFile,
    inputs: Inputs = None,
    n: Annotated[int, Option("-n", help="How many documents.", metavar="N")] = 100,
    k: Annotated[int, Option("-k", help="The suggestions for each.", metavar="N")] = 5,
    seed: Annotated[int, Option(help="For the random share.", metavar="N")] = 0,
    *,
    showing: Showing,
    writing: Writing,
    reading: Reading,
    resources: Resources,
) -> None:
    """Choose the documents most worth labelling next.

    They are written as a review sheet. With no input, they are among the model's own unlabelled
    rows.
    """
    output.check(writing, model, *(inputs or ()), query=reading.get("query"))
    with echosql.load(model, **resources) as loaded:
        sheet = loaded.pick(inputs or None, n, k, seed=seed, **showing, **reading)
    if output.on_terminal(writing):
        output.suggestions(sheet)
    else:
        output.rows(sheet, writing)


def review(
    model: ModelFile,
    inputs: Inputs = None,
    order: Annotated[
        Literal["pick", "file"], Option(help="The most useful documents first, or as they come.")
    ] = "pick",
    host: Host = "127.0.0.1",
    port: Port = 5050,
    allow_origin: Origins = None,
    *,
    reading: Reading,
    resources: Resources,
) -> None:
    """Label and correct documents in a browser.

    With no input, they are the model's own unlabelled rows.
    """
    with echosql.load(model, **resources) as loaded:
        loaded.review(
            inputs or None, order=order, host=host, port=port, allow_origin=allow_origin, **reading
        )
