"""The commands that ask a model something."""

from typing import Annotated

from typer import Argument, Option

import echosql
from echosql.cli import output, terminal
from echosql.cli.options import (
    AsJson,
    Inputs,
    ModelFile,
    Reading,
    Resources,
    Showing,
    Writing,
    flag,
)
from echosql.display.cells import harmless
from echosql.errors import SettingError


def predict(
    model: ModelFile,
    inputs: Inputs = None,
    text: Annotated[list[str] | None, flag("Classify this text. May be repeated.", "TEXT")] = None,
    k: Annotated[int, Option("-k", help="The length of each ranking.", metavar="N")] = 5,
    threshold: Annotated[
        float | None, flag("Predict every label with at least this score.", "X")
    ] = None,
    back_off: Annotated[
        float | None, flag("Predict the deepest node with at least this probability.", "P")
    ] = None,
    long: Annotated[
        bool, Option("--long", help="A row for each suggestion, to review and then learn.")
    ] = False,
    *,
    showing: Showing,
    writing: Writing,
    reading: Reading,
    resources: Resources,
) -> None:
    """Classify documents."""
    if bool(text) == bool(inputs or reading.get("query")):
        raise SettingError("Give either --text or an input: a file, or - for standard input.")
    output.check(writing, model, *(inputs or ()), query=reading.get("query"))
    drawn = output.on_terminal(writing)
    with echosql.load(model, **resources) as loaded:
        results = loaded.predict_batches(
            text or inputs,
            k,
            threshold=threshold,
            long=long or drawn,
            back_off=back_off,
            **showing,
            **reading,
        )
        if drawn:
            output.suggestions(results)
        else:
            output.rows(results, writing)


def explain(
    model: ModelFile,
    inputs: Inputs = None,
    text: Annotated[
        str | None, flag("The document, in place of an input of one row.", "TEXT")
    ] = None,
    label: Annotated[
        list[str] | None, flag("A class to explain beside the best. May be repeated.", "LABEL")
    ] = None,
    k: Annotated[int, Option("-k", help="How many of the best classes.", metavar="N")] = 3,
    figures: Annotated[bool, Option("--figures", help="Show the method's figures too.")] = False,
    as_json: AsJson = False,
    *,
    reading: Reading,
    resources: Resources,
) -> None:
    """Show why a class won, or why it did not."""
    if (text is not None) == bool(inputs or reading.get("query")):
        raise SettingError("Give either --text or an input that holds one document.")
    with echosql.load(model, **resources) as loaded:
        explanation = loaded.explain(inputs or text, label or None, k, figures=figures, **reading)
    if as_json or not output.on_terminal():
        output.as_json(explanation)
    else:
        terminal.write(harmless(str(explanation)))


def sql(
    model: ModelFile,
    query: Annotated[str, Argument(help="One statement, such as SHOW TABLES.", metavar="QUERY")],
    *,
    writing: Writing,
    resources: Resources,
) -> None:
    """Run a read-only query on a model's tables."""
    output.check(writing, model)
    with echosql.load(model, **resources) as loaded:
        output.rows(loaded.sql_batches(query), writing)


def info(model: ModelFile, as_json: AsJson = False) -> None:
    """Summarise a model."""
    with echosql.load(model) as loaded:
        output.summary(loaded.info(), as_json)
