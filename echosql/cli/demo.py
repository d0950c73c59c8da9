"""A first run: the whole product on the bundled corpus."""

import os
import shlex
import time
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Option

import echosql
from echosql import methods
from echosql.cli import output, terminal
from echosql.cli.options import Resources, file_flag
from echosql.cli.terminal import say
from echosql.display.figures import spelled
from echosql.errors import SettingError
from echosql.resources import data

SENTENCES = [
    "a small breed of dog with short legs and a wiry coat",
    "a dry red wine from the hills of northern Italy",
    "painful inflammation of the joints of the hand",
]
HEADLINES = {
    "documents": "Definitions",
    "p@1": "The best class is right (P@1)",
    "r@5": "Right classes among the best five (R@5)",
    "ece": "Calibration error",
}
NEXT = """
The model is kept as {model}. Try:

  echosql predict {model} --text "a stringed instrument played with a bow"
  echosql explain {model} --text "a stringed instrument played with a bow"
  echosql sql {model} "FROM classes ORDER BY n_documents DESC LIMIT 10"
  echosql report {model} -o report.html

To label and correct in your browser:

  echosql review {model} {pile}

Then train on a file of your own, with columns named text and label:

  echosql train yours.csv -o yours.duckdb"""


def demo(
    model: Annotated[
        Path | None, file_flag("A new file for the model.", "-o", "--output", metavar="MODEL")
    ] = None,
    method: Annotated[str, Option(help="As for train.", metavar="NAME")] = methods.DEFAULT,
    *,
    resources: Resources,
) -> None:
    """Learn WordNet's taxonomy, and try the model out."""
    if model is not None and os.path.lexists(model):
        raise SettingError(f"{model} exists, and the demo overwrites nothing. Give a new name.")
    model, corpus = model or _free_name(), data("wordnet")
    say("Learning WordNet: from a word and its definition, find the kind of thing that it is.")
    start = time.perf_counter()
    # Not given the hierarchy: a document's place in it is the answer.
    with echosql.train(
        corpus / "train.parquet", model, method=method, names=corpus / "names.parquet", **resources
    ) as trained:
        say(f"Trained in {time.perf_counter() - start:.1f} s. Now on definitions it has not seen:")
        figures = trained.evaluate(corpus / "held_out.parquet")
        shown = [name for name in HEADLINES if name in figures]
        terminal.table(["", ""], [(HEADLINES[it], spelled(it, figures[it])) for it in shown])
        output.suggestions(trained.predict(SENTENCES, k=3, long=True))
    pile = shlex.quote(str(corpus / "held_out.parquet"))
    say(NEXT.format(model=shlex.quote(str(model)), pile=pile))


def _free_name() -> Path:
    names = (f"wordnet{f'-{number}' if number > 1 else ''}.duckdb" for number in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))
