"""How many random labels are picked ones worth?

    python -m tests.benchmarks.picking DATA WORK [--sets banking77 clinc150] [--encoder NAME]

The training file is the pile. A model starts from the classes' names alone, and is trained again
after each round of picks. Models of random documents, in several sizes, make the curve on which
its accuracy is read off. ``--held-out`` measures on a part of the training file, for tuning.
"""

import argparse
import gzip
import json
import logging
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import echosql
from echosql.api.pick import pick
from tests.benchmarks.sets import data_set
lazy from echosql.corpus import encoder

PILE, MEASURED = 15_000, 3_500
"""Larger files are sampled."""
MULTIPLES = (1, 1.4, 2, 3)


def read(file):
    """A file's ``id``, ``text`` and ``labels``. LSHTC's numbered terms are spelled as words."""
    if file.suffix == ".parquet":
        return pq.read_table(file, columns=["id", "text", "labels"])
    rows = []
    for number, line in enumerate(gzip.decompress(file.read_bytes()).decode().splitlines()):
        label, *counts = (part.split(":") for part in line.split())
        text = "".join(f"t{term} " * int(count) for term, count in counts if term != "0")
        rows.append({"id": str(number), "text": text, "labels": label})
    return pa.Table.from_pylist(rows)


class Trial:
    """One data set and one seed."""

    def __init__(self, files, work, seed, held_out=False, **options):
        self.seed, self.options, self.path = seed, options, work / f"{files.name}.duckdb"
        self.random = np.random.default_rng(seed)
        train, dev = (self.shuffled(read(file)) for file in (files.train, files.dev))
        if held_out:
            cut = min(len(train) // 4, MEASURED)
            dev, train = train[:cut], train[cut:]
        self.pile, self.dev, self.names = train[:PILE], dev[:MEASURED], files.names
        if not (self.names and self.names.exists()):
            labels = pc.unique(pc.list_flatten(train["labels"])).to_pylist()
            self.names = work / f"{files.name}-names.tsv"
            self.names.write_text("".join(f"{it}\t{it.replace('_', ' ')}\n" for it in labels))

    def shuffled(self, table):
        return table.take(self.random.permutation(len(table)))

    def trained(self, rows):
        source = self.pile.take(rows) if len(rows) else None
        return echosql.train(
            source, self.path, names=self.names, overwrite=True, threads=1, **self.options
        )

    def accuracy(self, rows):
        with self.trained(rows) as model:
            return model.evaluate(self.dev)["p@1"]

    def picked(self, labels, step):
        """The rows of the pile that are labelled after all the rounds."""
        rows, unlabelled = [], self.pile.select(["id", "text"])
        while len(rows) < labels:
            with self.trained(rows) as model:
                n = min(step, labels - len(rows))
                ids = pc.unique(pick(model.classifier, unlabelled, n, 1, seed=self.seed)["id"])
            rows += pc.index_in(ids, self.pile["id"].cast(ids.type)).to_pylist()
        return rows

    def at_random(self, n):
        return self.accuracy(pa.array(np.arange(n)))


def worth(accuracy, sizes, curve):
    """The random labels that give an accuracy, linear in the logarithm of their number."""
    curve = np.maximum.accumulate(curve)
    if not curve[0] <= accuracy <= curve[-1]:
        return f"under {sizes[0]}" if accuracy < curve[0] else f"over {sizes[-1]}"
    return round(np.exp(np.interp(accuracy, curve, np.log(sizes))))


def encode_once():
    """Keep the encoder's vectors, or each round would make those of the whole pile again."""
    encode, known = encoder.Encoder.encode, {}

    def remembering(self, texts, tokens, threads):
        if new := list({text for text in texts if (text, tokens) not in known}):
            vectors = encode(self, new, tokens, threads)
            known.update(zip([(text, tokens) for text in new], vectors, strict=True))
        return np.array([known[text, tokens] for text in texts]).reshape(-1, self.length)

    encoder.Encoder.encode = remembering


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sets", nargs="+", default=["banking77", "clinc150"])
    parser.add_argument("--labels", type=int, default=1000)
    parser.add_argument("--round", type=int, default=200)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--multiples", type=float, nargs="+", default=MULTIPLES)
    parser.add_argument("--encoder")
    parser.add_argument("--held-out", action="store_true")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    logging.getLogger("echosql").setLevel(logging.ERROR)
    options = {"encoder": given.encoder} if given.encoder else {}
    if given.encoder:
        encode_once()
    sizes = [round(given.labels * multiple) for multiple in given.multiples]
    for name in given.sets:
        picked, curves = [], []
        for seed in given.seeds:
            trial = Trial(
                data_set(name, given.data, given.work), given.work, seed, given.held_out, **options
            )
            picked.append(trial.accuracy(trial.picked(given.labels, given.round)))
            curves.append([trial.at_random(size) for size in sizes])
        accuracy, curve = np.mean(picked), np.mean(curves, axis=0)
        result = {
            "set": name,
            "picked": round(accuracy, 4),
            "random": dict(zip(sizes, curve.round(4).tolist(), strict=True)),
            "worth": worth(accuracy, sizes, curve),
        }
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
