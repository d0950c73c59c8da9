"""The commands that write a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import echosql
from echosql import methods
from echosql.cli import output
from echosql.cli.options import (
    Encoding,
    HierarchyFile,
    Inputs,
    MethodFlags,
    ModelFile,
    NamesFile,
    Reading,
    Resources,
    file_argument,
    file_flag,
    flag,
)
from echosql.errors import SettingError
from echosql.notices import inform
lazy from echosql.api.upgrade import upgrade as upgrade_file
lazy from echosql.formats.taxonomy import read_ids
lazy from echosql.runtime.budget import Budget
lazy from echosql.store.opening import locate

Ids = Annotated[list[str] | None, Argument(help="The documents.", metavar="ID", show_default=False)]


def train(
    inputs: Inputs = None,
    *,
    model: Annotated[Path, file_flag("The model to write.", "-o", "--output", metavar="MODEL")],
    method: Annotated[
        str | None,
        flag(f"One of: {', '.join(methods.METHODS)}. By default ranked, or hin with --kb.", "NAME"),
    ] = None,
    hierarchy: HierarchyFile = None,
    names: NamesFile = None,
    assignments: Annotated[
        list[str] | None, flag("Any other setting of the method.", "NAME=VALUE", "--set")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a model even if its corrections would be lost.")
    ] = False,
    reading: Reading,
    flags: MethodFlags,
    resources: Resources,
) -> None:
    """Train a model on documents, or start one from a vocabulary."""
    if not (inputs or reading.get("query") or names or hierarchy):
        raise SettingError(
            "There is nothing to train on. Name an input file, or start from --names FILE."
        )
    given = _settings(dict(flags), assignments or [])
    with echosql.train(
        inputs or None,
        model,
        method=method,
        hierarchy=hierarchy,
        names=names,
        settings=given,
        overwrite=overwrite,
        **reading,
        **resources,
    ) as trained:
        inform(f"Saved the model as {model}.")
        output.receipt(trained.info())


def _settings(given: dict[str, object], assignments: list[str]) -> dict[str, object]:
    if given.pop("no_calibration", False):
        given["calibration"] = False
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        name = name.strip().replace("-", "_")
        if not (name and equals):
            raise SettingError(f"--set takes NAME=VALUE, such as seed=1, and not {assignment!r}.")
        if name in given:
            raise SettingError(f"The setting {name!r} is given twice. Keep one value.")
        given[name] = value.strip()
    return given


def learn(
    model: ModelFile,
    inputs: Inputs = None,
    hierarchy: HierarchyFile = None,
    names: NamesFile = None,
    refresh: Annotated[bool, Option("--refresh", help="Rebuild all that is stale.")] = False,
    replace: Annotated[bool, Option("--replace", help="Let a known id take another text.")] = False,
    *,
    reading: Reading,
    resources: Resources,
) -> None:
    """Add documents, or correct their labels."""
    with echosql.load(model, **resources) as loaded:
        done = loaded.learn(
            inputs or None,
            hierarchy=hierarchy,
            names=names,
            refresh=refresh,
            replace=replace,
            **reading,
        )
    output.receipt(done)


def undo(model: ModelFile, ids: Ids = None, *, resources: Resources) -> None:
    """Take back the last correction, or those of some documents."""
    with echosql.load(model, **resources) as loaded:
        output.receipt(loaded.undo(ids or None))


def relabel(
    model: ModelFile,
    mapping: Annotated[
        Path, file_argument("An old label, a tab and the new one, or none to retire it.", "MAP")
    ],
    encoding: Encoding = None,
    *,
    resources: Resources,
) -> None:
    """Rename, merge and retire classes."""
    with echosql.load(model, **resources) as loaded:
        output.receipt(loaded.relabel(mapping, encoding=encoding))


def forget(
    model: ModelFile,
    ids: Ids = None,
    id_file: Annotated[
        Path | None, file_flag("One id a line, or a table with an id column.", "--ids")
    ] = None,
    encoding: Encoding = None,
    *,
    resources: Resources,
) -> None:
    """Remove documents and every trace of them."""
    wanted = [*(ids or []), *(read_ids(id_file, encoding) if id_file else [])]
    with echosql.load(model, **resources) as loaded:
        output.receipt(loaded.forget(wanted))


def upgrade(model: ModelFile, *, resources: Resources) -> None:
    """Rewrite a model in the current format."""
    # Loading it first would migrate it twice.
    output.receipt(upgrade_file(locate(model), Budget.of(**resources)))


def export(
    model: ModelFile,
    target: Annotated[Path, file_flag("Where to write.", "-o", "--output", metavar="PATH")],
    parquet: Annotated[
        bool, Option("--parquet", help="Write the public tables to a folder instead.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace even a full model.")] = False,
    *,
    resources: Resources,
) -> None:
    """Write a smaller model, for prediction only."""
    with echosql.load(model, **resources) as loaded:
        output.summary(loaded.export(target, parquet=parquet, overwrite=overwrite))
