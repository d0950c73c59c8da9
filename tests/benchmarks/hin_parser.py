"""The semantic parser on WebNLG, and what knowledge adds to its categories.

python -m tests.benchmarks.hin_parser DATA_FOLDER [--parts parser categories part times]

Models are given the texts and some labels. The columns `entities` and `triples` only measure.
"""

import argparse
import time
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import echosql
from echosql.methods.hin.knowledge import four_tables, parsing
from echosql.runtime.runner import Runner
from tests.benchmarks.hin import difference, table
from tests.benchmarks.hin_tasks import GROUPS, with_labels

QUICKEST = {"method": "link-nb", "features": "words", "smoothing": 1, "link_weight": 0}
DRAWS = 5


def read(given, name, where="true"):
    query = f"FROM read_parquet($file) WHERE {where} ORDER BY id"
    return duckdb.sql(query, params={"file": str(given.data / name)}).to_arrow_table()


def train(given, rows, **settings):
    columns = rows.select(["id", "text", "labels"])
    return echosql.train(columns, given.work / "model.duckdb", **settings)


def f1(true, found):
    right = len(true & found)
    parts = right / max(len(found), 1), right / len(true), 2 * right / (len(true) + len(found))
    return "{2:.1f} ({0:.1f}, {1:.1f})".format(*(100 * part for part in parts))


def parser(given):
    """F1 (precision, recall) on dev, by the texts that the lexicon was learned from."""
    dev, rest = read(given, "webnlg/dev.parquet"), read(given, "webnlg/train.parquet")
    kb, ids = given.data / "webnlg/kb", set(dev["id"].to_pylist())
    held = set(duckdb.read_parquet(str(kb / "triples.parquet")).fetchall())
    entities = {(row["id"], entity) for row in dev.to_pylist() for entity in row["entities"]}
    facts = {(row["id"], *fact) for row in dev.to_pylist() for fact in row["triples"]}

    def on_dev(model, query):
        return {tuple(row.values()) for row in model.sql(query).to_pylist() if row["id"] in ids}

    def missing(some):
        return {fact for fact in some if fact[1:] not in held}

    rows = []
    for name, corpus in [("dev", dev), ("train and dev", pa.concat_tables([rest, dev]))]:
        with train(given, corpus, kb=kb, **QUICKEST) as model:
            mentioned = on_dev(model, "SELECT id, entity FROM mentions")
            stated = on_dev(model, "SELECT id, head, relation, tail FROM relations")
        scores = f1(entities, mentioned), f1(facts, stated), f1(missing(facts), missing(stated))
        rows.append([name, *scores])
    table(["Corpus", "Entities", "All facts", "Facts that the base lacks"], rows)


def categories(given):
    """Accuracy on the dev texts that name no entity of a labelled text, and on all of them."""
    pool = read(given, "webnlg/train.parquet", "id LIKE '%0'")
    dev = read(given, "webnlg/dev.parquet")
    both, size = pa.concat_tables([pool, dev]), len(pool)
    named = [set(each) for each in both["entities"].to_pylist()]
    results = {}
    for kb in ("none", given.data / "webnlg/kb"):
        with train(given, both, kb=kb, **QUICKEST) as model:
            method = model.classifier.method
            whole = method.grounded()
        truth, settings = whole.labels.indices, echosql.methods.find("hin").settings_type()
        for labels in (1, 5):
            for draw in range(DRAWS):
                order = np.random.default_rng(draw).permutation(size)
                shown = np.concatenate(
                    [order[truth[order] == c][:labels] for c in np.unique(truth)]
                )
                seen = set().union(*(named[row] for row in shown))
                unseen = np.array([not each & seen for each in named[size:]])
                for unlabelled, rows in [(True, np.arange(size)), (False, shown)]:
                    trained, _ = with_labels(whole, shown).take(rows).train(settings, Runner(1))
                    right = trained.rank(whole.counts[size:], 1).classes[:, 0] == truth[size:]
                    for texts, hits in [("new entities", right[unseen]), ("all", right)]:
                        runs = results.setdefault((labels, unlabelled, texts), {})
                        runs.setdefault(kb, []).append(100 * hits.mean())
    rows = []
    for key, runs in results.items():
        bare, known = map(np.array, runs.values())
        rows.append([*key, f"{bare.mean():.1f}", f"{known.mean():.1f}", difference(known, bare)])
    table(["Labels a class", "Unlabelled rows", "Test texts", "No base", "Base", "Gain"], rows)


def wordnet_tables(given):
    """The bundled base as a folder of the four tables."""
    (folder := given.work / "wordnet").mkdir()
    with train(given, read(given, "20ng/dev.parquet")[:100], **QUICKEST) as model:
        for name in four_tables.COLUMNS:
            pq.write_table(model.sql(f"FROM {name}"), folder / f"{name}.parquet")
    return folder


def part(given):
    """What it costs to keep only the part of a base that the corpus reaches."""
    sim = f"labels[1] IN {GROUPS['SIM']}"
    subjects = [
        duckdb.from_arrow(read(given, f"20ng/{name}.parquet", sim))
        .select("id, split_part(text, chr(10), 1) AS text, labels")
        .to_arrow_table()
        for name in ("train", "dev")
    ]
    webnlg = [read(given, f"webnlg/{name}.parquet") for name in ("train", "dev")]
    tasks = [
        ("WebNLG", given.data / "webnlg/kb", *webnlg, (100, 1000)),
        ("SIM subjects, WordNet", wordnet_tables(given), *subjects, (100,)),
    ]
    rows = []
    for name, source, pool, test, sizes in tasks:
        echosql.kb(source, file := given.work / "kb.duckdb")
        for size in sizes:
            runs = np.zeros((3, 2, DRAWS))
            for (at, kb), draw in product(enumerate((source, file, "none")), range(DRAWS)):
                drawn = pool.take(np.random.default_rng(draw).permutation(len(pool))[:size])
                with train(given, drawn, method="hin", kb=kb) as model:
                    accuracy = model.evaluate(test.select(["id", "text", "labels"]))["accuracy"]
                    runs[at, :, draw] = 100 * accuracy, model.path.stat().st_size / 1e6
            cells = ("{:.1f}, {:.1f} MB".format(*each) for each in runs.mean(axis=2))
            whole, kept, bare = runs[:, 0]
            rows.append([name, size, *cells, difference(kept, whole), difference(kept, bare)])
    table(["Task", "Texts", "Whole", "Part", "No base", "Part - whole", "Part - none"], rows)


def times(given):
    """CPU seconds for the two halves of the parser, on one thread and in the batches of training:
    the least of three runs. Then those of learning the lexicon, which training does once."""
    tasks = {"webnlg/train.parquet": given.data / "webnlg/kb", "20ng/dev.parquet": "wordnet"}
    for name, kb in tasks.items():
        with train(given, read(given, name), kb=kb, **QUICKEST) as model:
            method, corpus = model.classifier.method, model.classifier.method.corpus
            texts = [corpus.texts(rows) for rows in parsing.batches(corpus)]
            entities, passages = least_time(method.grounder, texts)
            facts, _ = least_time(method.fact_reader, passages)
            learn = partial(parsing.learned_lexicon, corpus, method.grounder, seed=0)
            learning, _ = least_time(learn, [method.fact_reader.graph])
        print(f"{name}: entities {entities:.3f} s, facts {facts:.3f} s, lexicon {learning:.3f} s")


def least_time(work, parts):
    seconds = []
    for _ in range(3):
        start = time.process_time()
        results = [work(part) for part in parts]
        seconds.append(time.process_time() - start)
    return min(seconds), results


def main():
    parts = {part.__name__: part for part in (parser, categories, part, times)}
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("data", type=Path)
    arguments.add_argument("--parts", nargs="+", choices=parts, default=parts)
    given = arguments.parse_args()
    with TemporaryDirectory() as folder:
        given.work = Path(folder)
        for name in given.parts:
            parts[name](given)


if __name__ == "__main__":
    main()
