"""The arguments and flags that several commands share, each declared once."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypedDict, is_typeddict

from typer import Argument, BadParameter, Option

from echosql.formats.options import FORMATS


def path(name: str) -> Path:
    """Python reads an empty name, as from an unset shell variable, as the working folder."""
    if not name:
        raise BadParameter("The file name is empty.")
    return Path(name)


def flag(description: str, metavar: str, *names: str) -> Any:
    """An option that takes a value."""
    return Option(*names, help=description, metavar=metavar, show_default=False)


def file_flag(description: str, *names: str, metavar: str = "FILE") -> Any:
    return Option(*names, help=description, metavar=metavar, parser=path, show_default=False)


def file_argument(description: str, metavar: str) -> Any:
    return Argument(help=description, metavar=metavar, parser=path, show_default=False)


# Plain assignments, since typer does not look inside a `type` alias.
ModelFile = Annotated[Path, file_argument("The model's file.", "MODEL")]
Inputs = Annotated[
    list[Path] | None, file_argument("Files, globs or folders; - is standard input.", "INPUT")
]
HierarchyFile = Annotated[
    Path | None, file_flag("A parent and its child on each line, or a path from the root; or SKOS.")
]
NamesFile = Annotated[Path | None, file_flag("A label, a tab and its name on each line; or SKOS.")]
Encoding = Annotated[str | None, flag("Of text files, if not UTF-8.", "NAME")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, even on a terminal.")]


class Showing(TypedDict, total=False):
    language: Annotated[str | None, flag("Of the class names shown, such as en.", "CODE")]
    keep_column: Annotated[
        list[str] | None, flag("Copy this column of the input. May be repeated.", "NAME")
    ]


class Reading(TypedDict, total=False):
    format: Annotated[str | None, flag(f"The input's: {', '.join(FORMATS)}.", "NAME")]
    text_column: Annotated[
        list[str] | None, flag("Holds the text. Repeat it to join columns by newlines.", "NAME")
    ]
    label_column: Annotated[
        list[str] | None,
        flag("Holds the labels. Repeat it for a column a class, or a column a level.", "NAME"),
    ]
    id_column: Annotated[str | None, flag("Holds the ids; 'none' to read no ids.", "NAME")]
    field_column: Annotated[
        list[str] | None,
        flag("Holds categories, lists, numbers or dates to use as evidence. May repeat.", "NAME"),
    ]
    vector_column: Annotated[str | None, flag("Holds your own embeddings.", "NAME")]
    weight_column: Annotated[str | None, flag("Holds how much each document counts.", "NAME")]
    label_separator: Annotated[
        str | None, flag("Stands between the labels in a cell; 'none' if nothing does.", "TEXT")
    ]
    path_separator: Annotated[
        str | None, flag("Labels are paths, with this between their levels.", "TEXT")
    ]
    label_prefix: Annotated[str | None, flag("Starts a label in a fastText file.", "TEXT")]
    encoding: Encoding
    query: Annotated[
        str | None, flag("A table or query of a DuckDB database, or a workbook's sheet.", "SQL")
    ]


class Writing(TypedDict, total=False):
    output: Annotated[
        Path | None, file_flag("Write .parquet, .csv, .tsv, .jsonl or .xlsx.", "-o", "--output")
    ]
    output_format: Annotated[
        str | None, flag("parquet, csv, tsv, jsonl, xlsx or lshtc, whatever the extension.", "NAME")
    ]
    overwrite: Annotated[
        bool | None, Option("--overwrite", help="Replace a review sheet that has been filled in.")
    ]


class Resources(TypedDict, total=False):
    threads: Annotated[int | None, flag("How many to use; every core by default.", "N")]
    memory_limit: Annotated[str | None, flag("The most memory to use, such as 2GB.", "SIZE")]
    encoder: Annotated[
        str | None,
        flag(
            "A sentence-transformers model as evidence. After training, needed only for a folder.",
            "NAME_OR_FOLDER",
        ),
    ]


class MethodFlags(TypedDict, total=False):
    language: Annotated[str | None, flag("Of the class names to use, such as en.", "CODE")]
    seed: Annotated[int | None, flag("For every random choice.", "N")]
    pm: Annotated[float | None, flag("classic: saturation of membership.", "X")]
    pa: Annotated[float | None, flag("classic: saturation of activation.", "X")]
    p: Annotated[float | None, flag("classic: weight of top-down against bottom-up.", "X")]
    cn: Annotated[float | None, flag("classic: the paper's cn, in calibration.", "X")]
    cl: Annotated[float | None, flag("classic: the paper's cl, in calibration.", "X")]
    best_n: Annotated[int | None, flag("classic: classes calibrated for a document.", "N")]
    no_calibration: Annotated[
        bool | None, Option("--no-calibration", help="classic: rank by the echo alone.")
    ]
    vary_p: Annotated[
        bool | None, Option("--vary-p", help="classic: choose p for each branch of the hierarchy.")
    ]
    tune: Annotated[
        bool | None, Option("--tune", help="classic: choose pm, pa, p, cn and cl from the data.")
    ]
    kb: Annotated[str | None, flag("HIN methods: a knowledge base, or 'none'.", "PATH")]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Spread each parameter that is a TypedDict into flags. It receives those that were given."""
    parameters = inspect.signature(command).parameters
    groups = {
        name: parameter.annotation.__annotations__
        for name, parameter in parameters.items()
        if is_typeddict(parameter.annotation)
    }
    spread = [parameter for name, parameter in parameters.items() if name not in groups] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for flags in groups.values()
        for name, kind in flags.items()
    ]

    @wraps(command)
    def gathered(**values: Any) -> None:
        for group, flags in groups.items():
            found = {name: values.pop(name) for name in flags}
            values[group] = {name: it for name, it in found.items() if it not in (None, [])}
        command(**values)

    gathered.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gathered
