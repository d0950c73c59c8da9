"""The commands that set a model's answers beside the true labels."""

from pathlib import Path
from typing import Annotated, TypedDict

from typer import Option
lazy import pyarrow as pa

import echosql
from echosql.cli import output
from echosql.cli.options import (
    AsJson,
    Inputs,
    ModelFile,
    Reading,
    Resources,
    Writing,
    file_flag,
    flag,
)


class Measuring(TypedDict, total=False):
    against: Annotated[
        Path | None, file_flag("Compare with this one, on the same documents.", metavar="MODEL")
    ]
    by: Annotated[str | None, flag("Measure each segment that this column makes.", "COLUMN")]
    predictions: Annotated[Path | None, file_flag("Score these, from any tool, not the model's.")]
    hierarchy: Annotated[Path | None, file_flag("For the measures only, in place of the model's.")]


class Propensity(TypedDict, total=False):
    propensity: Annotated[
        tuple[float, float] | None, flag("The constants of PSP@k; 0.55 1.5 by default.", "A B")
    ]


def evaluate(
    model: ModelFile,
    inputs: Inputs = None,
    k: Annotated[int, Option("-k", help="A cut-off, beside 1, 3 and 5.", metavar="N")] = 5,
    per_class: Annotated[bool, Option("--per-class", help="A row for each class.")] = False,
    as_json: AsJson = False,
    *,
    measuring: Measuring,
    weighting: Propensity,
    writing: Writing,
    reading: Reading,
    resources: Resources,
) -> None:
    """Measure a model, on an input or on its own documents held out."""
    files = map(measuring.get, ("predictions", "hierarchy", "against"))
    read = [file for file in (model, *(inputs or ()), *files) if isinstance(file, Path)]
    output.check(writing, *read, query=reading.get("query"))
    with echosql.load(model, **resources) as loaded:
        result = loaded.evaluate(
            inputs or None, k, per_class=per_class, **measuring, **weighting, **reading
        )
    if not isinstance(result, dict):
        if (column := measuring.get("by")) and output.on_terminal(writing) and not as_json:
            output.segments(result, column)
        else:
            output.rows(result, writing, force_json=as_json)
    elif not output.is_written(writing):
        output.measures(result, as_json)
    else:
        output.rows(pa.Table.from_pylist(result.get("changed_documents", [result])), writing)


def audit(
    model: ModelFile,
    confusions: Annotated[
        bool, Option("--confusions", help="List the classes most confused instead.")
    ] = False,
    as_json: AsJson = False,
    *,
    writing: Writing,
    resources: Resources,
) -> None:
    """List training labels that are probably wrong or missing."""
    output.check(writing, model)
    with echosql.load(model, **resources) as loaded:
        if confusions or as_json or not output.on_terminal(writing):
            output.rows(loaded.audit(confusions=confusions), writing, force_json=as_json)
            return
        output.suspects(loaded.audit())
        output.excerpt(loaded.audit(confusions=True), "Classes that are taken for others")


def report(
    model: ModelFile,
    inputs: Inputs = None,
    *,
    page: Annotated[Path, file_flag("The page to write.", "-o", "--output", metavar="FILE.html")],
    label: Annotated[
        list[str] | None, flag("Draw this class's score distributions. May be repeated.", "LABEL")
    ] = None,
    measuring: Measuring,
    reading: Reading,
    resources: Resources,
) -> None:
    """Write measures and charts as one offline page."""
    with echosql.load(model, **resources) as loaded:
        loaded.report(source=inputs or None, path=page, label=label or None, **measuring, **reading)
