"""The benchmark's data sets, as files that every system reads alike."""

from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from echosql import resources
from echosql.corpus.tokens import Tokeniser
from echosql.methods.echo.ranked.vectors import CONSTANTS
from echosql.runtime.arrays import arrow_strings

SETS = ("tibsid", "rvk", "ddc", "yso-en", "wordnet", "20ng", "lshtc1")
FOR_TIME = ("banking77", "ask-fi")
"""Small sets that are only timed here. Their peers in accuracy are those of ``curve``."""
PAIRS, PIECE = int(CONSTANTS["pairs"]), int(CONSTANTS["piece"])
PIECES = ((0, PIECE, PIECE), (-PIECE, None, PIECE))


@dataclass(frozen=True)
class DataSet:
    name: str
    train: Path
    dev: Path
    names: Path | None = None
    hierarchy: Path | None = None

    @property
    def has_text(self):
        return self.train.suffix == ".parquet"


def data_set(name, data, work):
    """One of ``SETS``. Those that are columns of tibsid get files of their own under ``work``."""
    data, folder = Path(data).resolve(), Path(data).resolve() / name
    if name == "lshtc1":
        files = folder / "train.txt.gz", folder / "validation.txt.gz"
        return DataSet(name, *files, hierarchy=folder / "cat_hier.txt")
    if name in ("rvk", "ddc"):
        folder = Path(work).resolve() / "sets" / name
        folder.mkdir(parents=True, exist_ok=True)
        for file in ("train.parquet", "dev.parquet"):
            if not (folder / file).exists():
                table = pq.read_table(data / "tibsid" / file, columns=["id", "text", name])
                table = table.filter(pc.greater(pc.list_value_length(table[name]), 0))
                pq.write_table(table.rename_columns({name: "labels"}), folder / file)
        extras = {"hierarchy": data / "tibsid" / f"{name}-hierarchy.tsv"}
    elif name == "20ng":
        extras = {"hierarchy": folder / "hierarchy.tsv"}
    elif name == "banking77":
        extras = {}
    else:
        # wordnet's hierarchy is left out: it holds a fifth of the dev file's answers.
        extras = {"names": folder / "names.tsv"}
    return DataSet(name, folder / "train.parquet", folder / "dev.parquet", **extras)


def tokenised(files, folder):
    """The set with each text as echosql's features, between spaces.

    They are its tokeniser's words and their pieces, with the first line twice, and pairs of the
    first distinct words.
    """
    tokeniser = Tokeniser(duckdb.sql(resources.sql("corpus/characters")).to_arrow_table())
    folder.mkdir(parents=True, exist_ok=True)
    for file in (files.train, files.dev):
        table = pq.read_table(file, columns=["text", "labels"])
        texts = [text for part in table.to_batches(8192) for text in _features(tokeniser, part)]
        pq.write_table(table.set_column(0, "text", pa.array(texts)), folder / file.name)
    return DataSet(files.name, folder / files.train.name, folder / files.dev.name)


def _features(tokeniser, batch):
    tokens = tokeniser.tokens(pc.utf8_normalize(batch["text"], "NFC"))
    words = arrow_strings(*tokens.spellings).to_pylist()
    spelled = list(map(_with_pieces, words))
    for (start, stop), head in zip(pairwise(tokens.offsets), tokens.first_line, strict=True):
        own = tokens.words[start:stop].tolist()
        pairs = (f"{words[a]}+{words[b]}" for a, b in pairwise(dict.fromkeys(own)))
        yield " ".join([*(spelled[number] for number in own[:head] + own), *islice(pairs, PAIRS)])


def _with_pieces(word):
    kinds = enumerate(PIECES)
    pieces = (
        f"{kind}:{word[start:stop]}" for kind, (start, stop, least) in kinds if word[least - 1 :]
    )
    return " ".join([word, *pieces])
