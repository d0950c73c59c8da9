"""Estimates the ranker's prior weights from many small tasks, cut from training files alone.

    python -m tests.benchmarks.priors DATA_FOLDER --work FOLDER

For each task a model is trained on a few documents, and the evidence is gathered for others. One
logistic regression over all tasks of a kind then gives the weights that the sources declare.
"""

import argparse
import math
import pickle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import echosql
from echosql.corpus import blocks
from echosql.learning.logistic import maximum_a_posteriori
from echosql.methods.echo.ranked import sources
from tests.benchmarks.few import label_names, read, shots, with_unlabelled

TESTED = 300


def tasks(data):
    """Each task's name, training rows, options and test rows."""
    for name, sizes in (("banking77", (0, 1, 2)), ("clinc150", (0, 1, 3)), ("20ng", (0, 1, 3))):
        rows = read(data / name)
        for size in sizes:
            given, rest = shots(rows, size, seed=9)
            names = {} if size else {"names": label_names(rows)}
            yield f"{name} {size}", given, names, rest
            yield f"{name} {size} unlabelled", with_unlabelled(given, rest[:3000]), names, rest
    for name, sizes in (("ask-fi", (0, 10, 100)), ("tibsid", (0, 100)), ("yso-en", (0, 300))):
        rows = shuffled(read(data / name), 1000)
        for size in sizes:
            yield f"{name} {size}", rows[:size], {"names": data / name / "names.tsv"}, rows[size:]
    yield "fao 0", rows[:0], {"names": data / "fao" / "names.tsv"}, read(data / "fao")
    rows = read(data / "wordnet")
    large = [
        it["values"]
        for it in pc.value_counts(pc.list_flatten(rows["labels"])).to_pylist()
        if it["counts"] > 50
    ]
    glosses = {
        row["id"]: row["text"].split("\n") for row in rows.to_pylist() if row["id"] in set(large)
    }
    members = pa.Table.from_pylist(
        [it for it in rows.to_pylist() if it["labels"][0] in glosses and len(it["labels"]) == 1]
    )
    described = [
        {"label": label, "name": text[0], "description": text[-1]}
        for label, text in glosses.items()
    ]
    for size in (0, 1):
        given, rest = shots(members, size, seed=9)
        yield f"wordnet {size} described", given, {"names": pa.Table.from_pylist(described)}, rest
    for name, size in (("clinc150", 100), ("20ng", 20)):  # Two texts joined have two labels.
        rows = shuffled(read(data / name), 2000).to_pylist()
        joined = pa.Table.from_pylist(
            [
                {"text": f"{a['text']} {b['text']}", "labels": sorted({*a["labels"], *b["labels"]})}
                for a, b in zip(rows[::2], rows[1::2], strict=True)
            ]
        )
        yield f"{name} {size} joined", joined[:size], {}, joined[size:]


def shuffled(rows, n):
    return rows.take(np.random.default_rng(9).permutation(len(rows))[:n])


def gathered(given, options, tested, path):
    """Whether the model is single-label, its evidence by column, and which candidates are right."""
    with echosql.train(given if len(given) else None, path, overwrite=True, **options) as model:
        method, corpus = model.classifier.method, model.classifier.corpus
        block, ensemble = corpus.block_of_texts(tested["text"]), method.ensemble
        found = [ensemble.gather(ensemble.batch(it)) for it in blocks.pieces([block], 128)]
        classes, x = map(np.concatenate, zip(*found, strict=True))
        labels = np.array([*corpus.labels.to_pylist(), None])[classes]
        truth = np.array(
            [np.isin(a, b) for a, b in zip(labels, tested["labels"].to_pylist(), strict=True)]
        )
        columns = {"one": x[:, ensemble.layout.rows["one"]]}
        for source in ensemble.sources:
            share = math.prod(1 - source.subsumed_by(it) for it in ensemble.sources)
            owned = [name for name, it in ensemble.layout.owners.items() if it == source.name]
            for name in owned:
                floor = math.log(source.constants.get(f"{name}_floor", 1))
                columns[name] = share * (x[:, ensemble.layout.rows[name]] - floor)
            columns[f"one of {source.name}"] = share * columns["one"]
        return method.settings.single_label, columns, classes >= 0, truth


def estimate(found, names):
    """Non-negative weights for some columns, and a bias. The tasks count alike."""

    def padded(values):
        return np.pad(values, ((0, 0), (0, 64 - values.shape[1])))

    x = np.concatenate(
        [
            np.stack([padded(columns.get(name, 0 * columns["one"])) for name in names], axis=2)
            for _, columns, _, _ in found
        ]
    )
    real, truth = (np.concatenate([padded(task[at]) for task in found]) for at in (2, 3))
    least = np.where(np.char.startswith(names, "one"), -np.inf, 0)
    shares = np.concatenate([np.full(len(task[2]), TESTED / len(task[2])) for task in found])
    offsets = np.where(real, 0, -np.inf)
    weights = maximum_a_posteriori(x, offsets, truth, shares, found[0][0], least)
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    options, found = parser.parse_args(), {}
    for name, given, settings, rest in tasks(options.data):
        found[name] = gathered(given, settings, rest[-TESTED:], options.work / "priors.duckdb")
    (options.work / "priors.pickle").write_bytes(pickle.dumps(found))
    for single in (True, False):
        names = ["one"] + [
            f"one of {kind.name}" if name == "one" else name
            for kind in sources.kinds().values()
            for name, weights in kind.prior.items()
            if weights[not single]
        ]
        some = [task for task in found.values() if task[0] == single]
        print("One label" if single else "Several labels", estimate(some, names))


if __name__ == "__main__":
    main()
