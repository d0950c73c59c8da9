"""Measures fields and pretrained encoders on the dev files, beside the plain model and a peer.

    python -m tests.benchmarks.embeddings DATA_FOLDER --work FOLDER [PART ...]

The peer is the same encoder with a logistic regression. Each text is encoded once for all the
runs of a part, except in `tibsid`, whose times are split into the encoder's own and the rest.
"""

import argparse
import time
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import echosql
from echosql.corpus import blocks
from echosql.corpus.encoder import Encoder, find
from echosql.methods.echo.ranked.inputs import Batch
from tests.benchmarks.few import label_names, read, shots, with_unlabelled

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
FIELDS = ["kind", "language", "publisher", "creators", "series", "year"]
ENCODE = Encoder.encode
spent = {"encoding": 0.0}


@cache
def _vectors(fingerprint, tokens):
    return {}


def remembering(self, texts, tokens, threads):
    """``Encoder.encode``, timed, and only for texts that it has not met."""
    known, start = _vectors(self.fingerprint, tokens), time.perf_counter()
    new = [text for text in dict.fromkeys(texts) if text not in known]
    known.update(zip(new, ENCODE(self, new, tokens, threads), strict=True))
    spent["encoding"] += time.perf_counter() - start
    return np.array([known[text] for text in texts]).reshape(len(texts), self.length)


def train(rows, work, **options):
    return echosql.train(rows, work / "embeddings.duckdb", overwrite=True, **options)


def best_scores(model, rows):
    scores = model.predict(rows, k=1)["scores"].to_pylist()
    return [max(some, default=0) for some in scores]


def auroc(inside, outside):
    return roc_auc_score([1] * len(inside) + [0] * len(outside), [*inside, *outside])


def peer(given, tested, strays):
    """The accuracy of a logistic regression on the encoder's vectors, and its AUROC."""
    encoder = find(ENGLISH, None)[0]

    def vectors(rows):
        return encoder.encode(rows["text"].to_pylist(), 512, 2)

    def labels(rows):
        return [some[0] for some in rows["labels"].to_pylist()]

    fitted = LogisticRegression(alpha=1 / 30, max_iter=200).fit(vectors(given), labels(given))
    found = {"peer": fitted.score(vectors(tested), labels(tested))}
    if strays:
        sure = (fitted.predict_proba(vectors(rows)).max(axis=1) for rows in (tested, strays))
        found["peer_auroc"] = auroc(*sure)
    return found


def intents(folder, work, sizes=(0, 1, 5, 10, None), with_peer=True):
    """Accuracy by labels a class, with and without the other training texts, unlabelled."""
    rows, tested, strays = read(folder), read(folder, "dev"), None
    if (folder / "out-of-scope.parquet").exists():
        strays = pq.read_table(folder / "out-of-scope.parquet", columns=["text"])
    for size in sizes:
        given, rest = (rows, None) if size is None else shots(rows, size, seed=0)
        runs = {"alone": given} if size != 0 else {}
        runs |= {"with_unlabelled": with_unlabelled(given, rest)} if rest else {}
        found, names = {}, label_names(rows) if size == 0 else None
        for name, some in runs.items():
            with train(some, work, encoder=ENGLISH, names=names) as model:
                found[name] = model.evaluate(tested)["p@1"]
                if strays and size is None:
                    found["auroc"] = auroc(best_scores(model, tested), best_scores(model, strays))
        if with_peer and size != 0:
            found |= peer(given, tested, size is None and strays)
        report(f"{folder.name}, {'all' if size is None else size} a class", found)


def ask_fi(folder, work):
    rows, tested = read(folder, "few"), read(folder, "dev")
    for name, options in (("plain", {}), ("encoder", {"encoder": MULTILINGUAL})):
        with train(rows, work, names=folder / "names.tsv", **options) as model:
            report(f"ask-fi few, {name}", {"ndcg@5": model.evaluate(tested)["ndcg@5"]})


def with_fields(folder, part):
    rows, fields = read(folder, part), pq.read_table(folder / "fields.parquet")
    fields = fields.take(pa.compute.index_in(rows["id"], fields["id"]))
    return pa.table({**{n: rows[n] for n in rows.column_names}, **{n: fields[n] for n in FIELDS}})


def reached(model, rows):
    """The share of the true labels that are on the shortlist."""
    classifier, hits, labels = model.classifier, 0, iter(rows["labels"].to_pylist())
    ensemble, spelled = classifier.method.ensemble, [*classifier.labels.to_pylist(), None]
    for batch in classifier.read(rows, "predict", {}):
        for part in blocks.pieces([classifier.block(batch)], 128):
            for classes in ensemble.gather_raw(Batch(ensemble.inputs, part)).classes:
                hits += len({spelled[at] for at in classes} & set(next(labels)))
    return hits / len(rows["labels"].combine_chunks().flatten())


def tibsid(folder, work, runs, step=1):
    """``used names`` leaves out those of the classes that have no training document."""
    rows, tested = with_fields(folder, "train"), with_fields(folder, "dev")[::step]
    used = set(rows["labels"].combine_chunks().flatten().to_pylist())
    lines = (folder / "names.tsv").read_text().splitlines()
    names = dict(line.split("\t")[:2] for line in lines)
    both = {"field_column": FIELDS, "encoder": MULTILINGUAL}
    settings = {
        "plain": {},
        "fields": {"field_column": FIELDS},
        "encoder": both,
        "used names": both | {"names": {label: names[label] for label in used & names.keys()}},
    }
    for name in runs:
        spent["encoding"], start, cpu = 0.0, time.perf_counter(), time.process_time()
        with train(rows, work, **{"names": names} | settings[name]) as model:
            found = {"seconds": time.perf_counter() - start, "cpu": time.process_time() - cpu}
            found |= {"of_which_encoding": spent["encoding"], "mb": model.path.stat().st_size / 1e6}
            measures = model.evaluate(tested)
            found |= {it: measures[it] for it in ("p@1", "ndcg@5")}
            report(f"tibsid, {name}", found | {"reached": reached(model, tested[:4000])})


def report(title, figures):
    print(f"{title}: " + ", ".join(f"{name} {it:.4g}" for name, it in figures.items()), flush=True)


PARTS = {
    "banking77": lambda data, work: intents(data / "banking77", work),
    "clinc150": lambda data, work: intents(data / "clinc150", work),
    "ask-fi": lambda data, work: ask_fi(data / "ask-fi", work),
    "fields": lambda data, work: tibsid(data / "tibsid", work, ["plain", "fields"]),
    "tibsid": lambda data, work: tibsid(data / "tibsid", work, ["encoder", "used names"]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    parser.add_argument("--work", type=Path, required=True)
    options = parser.parse_args()
    with mock.patch.object(Encoder, "encode", remembering):
        for part in options.parts or PARTS:
            PARTS[part](options.data, options.work)


if __name__ == "__main__":
    main()
