"""The default method from no labels to all of them, beside a linear SVM, Annif's MLLM and `hin`.

    python -m tests.benchmarks.curve DATA_FOLDER --work FOLDER [--sets ...] [--systems ...]
        [--annif ENVIRONMENT]

The environment is a Python 3.12 one with ``annif==1.5.*``. Each run replaces its rows of
``curve.json``, and rewrites the table and the chart of ``docs/few-labels.md`` from all the rows.
"""

import argparse
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
from matplotlib.ticker import NullLocator

import echosql
from echosql.display.charts import Chart
from tests.benchmarks import annif_project, publish
from tests.benchmarks.few import label_names, read, shots, svm, with_unlabelled
from tests.benchmarks.hin_tasks import GROUPS
from tests.benchmarks.trust import of_classes

RESULTS = Path(__file__).with_name("curve.json")
PAGE = publish.PAGE.with_name("few-labels.md")
SEEDS, FOLDS = 3, 3
NEWSGROUPS = {"similar newsgroups": GROUPS["SIM"], "different newsgroups": GROUPS["DIF"]}
SETS = ("banking77", "clinc150", "ask-fi", "fao", *NEWSGROUPS)
SYSTEMS = {"echosql": "#1f5fa8", "SVM": "#805ad5", "Annif MLLM": "#d9730d", "hin": "#2f855a"}
LANGUAGES = {"ask-fi": "fi", "fao": "en"}


def draws(name, data):
    """For each size: its name, and the (training rows, test rows) whose measures are averaged."""
    if name in NEWSGROUPS:
        rows, dev = (
            of_classes(read(data / "20ng", it), NEWSGROUPS[name])[0] for it in ("train", "dev")
        )
        yield (
            "5 a class",
            [(with_unlabelled(*shots(rows, 5, seed)), dev) for seed in range(2 * SEEDS)],
        )
        return
    rows = read(data / name)
    if name == "fao":
        fold = np.arange(len(rows)) % FOLDS
        yield "none", [(rows[:0], rows)]
        yield "25", [(rows.filter(fold != at), rows.filter(fold == at)) for at in range(FOLDS)]
        return
    dev = read(data / name, "dev")
    yield "none", [(rows[:0], dev)]
    if name == "ask-fi":
        few = read(data / name, "few")
        yield from (("20", [(few[:20], dev)]), ("200", [(few, dev)]))
    else:
        for size in (1, 5, 10):
            yield f"{size} a class", [(shots(rows, size, seed)[0], dev) for seed in range(SEEDS)]
    yield "all", [(rows, dev)]


def by_mllm(given, texts, names, language, options):
    folder, annif = options.work / f"mllm-{language}", options.annif / "bin"
    sentences = folder / "nltk" / "tokenizers" / "punkt_tab" / "english"
    sentences.mkdir(parents=True, exist_ok=True)
    for file in annif_project.SENTENCE_FILES:
        (sentences / file).touch()
    project = f"[mllm]\nlanguage={language}\nbackend=mllm\nvocab=subjects\n"
    project += f"analyzer=simplemma({language})\n"
    (folder / "projects.cfg").write_text(project)
    shown = dict(reversed([line.split("\t")[:2] for line in names.read_text().splitlines()]))
    (folder / "subjects.tsv").write_text("".join(f"<s:{it}>\t{shown[it]}\n" for it in shown))
    lines = (
        f"{' '.join(row['text'].split())}\t{' '.join(f'<s:{label}>' for label in row['labels'])}\n"
        for row in given.to_pylist()
    )
    (folder / "train.tsv").write_text("".join(lines))
    (folder / "texts.json").write_text(json.dumps(texts))
    commands = [
        [
            annif / "annif",
            "load-vocab",
            "subjects",
            folder / "subjects.tsv",
            "--language",
            language,
        ],
        [annif / "annif", "train", "mllm", folder / "train.tsv", "--jobs", "1"],
        [annif / "python", Path(__file__).with_name("peers") / "mllm.py", folder],
    ]
    for command in commands[(folder / "data").exists() :]:
        subprocess.run(
            command, env=annif_project.environment(folder), check=True, capture_output=True
        )
    return [[uri[2:] for uri in row] for row in json.loads((folder / "rankings.json").read_text())]


def rank(system, name, given, tested, options):
    """The five best labels of each test row, and the best score where it is a probability."""
    texts, path = tested["text"].to_pylist(), options.work / "curve.duckdb"
    names = options.data / name / "names.tsv" if name in LANGUAGES else None
    if system == "SVM":
        return svm(given.filter(pa.compute.list_value_length(given["labels"]).cast("bool")))(
            texts
        ), None
    if system == "Annif MLLM":
        return by_mllm(given, texts, names, LANGUAGES[name], options), None
    names = names or (None if len(given) else label_names(tested))
    method = "hin" if system == "hin" else "ranked"
    with echosql.train(given if len(given) else None, path, names=names, method=method) as model:
        found = model.predict(texts).to_pydict()
    return found["ranking"], [scores[0] if scores else 0 for scores in found["scores"]]


def measures(rankings, best, tested):
    truth, discounts = tested["labels"].to_pylist(), 1 / np.log2(np.arange(5) + 2)
    hits = np.array(
        [
            [it in own for it in [*row, *[None] * 5][:5]]
            for row, own in zip(rankings, truth, strict=True)
        ]
    )
    sizes = np.array([*map(len, truth)])
    found = {
        "p@1": hits[:, 0].mean(),
        "f1@5": (2 * hits.sum(axis=1) / (sizes + 5)).mean(),
        "ndcg@5": (hits @ discounts / discounts.cumsum()[sizes.clip(1, 5) - 1]).mean(),
    }
    return found | ({} if best is None else {"gap": np.mean(best) - found["p@1"]})


def applies(system, name, size):
    peers = (
        ["Annif MLLM"] if name in LANGUAGES else ["SVM", "hin"] if name in NEWSGROUPS else ["SVM"]
    )
    return system == "echosql" or (system in peers and size != "none")


def shown(name, row):
    keys = ("f1@5", "ndcg@5") if name in LANGUAGES else ("p@1",)
    return " / ".join(f"{row[key]:.1f}" for key in keys) if row else ""


def write(results):
    rows = [
        [
            name,
            size,
            *(shown(name, found.get(it)) for it in SYSTEMS),
            f"{found['echosql']['gap']:+.1f}",
        ]
        for name in SETS
        for size, found in results.get(name, {}).items()
        if "echosql" in found
    ]
    table = publish.table(["Set", "Labels", *SYSTEMS, "Overconfidence"], rows, 2)
    start, end = "<!-- curve -->", "<!-- /curve -->"
    PAGE.write_text(re.sub(f"(?s){start}.*{end}", f"{start}\n{table}\n{end}", PAGE.read_text()))
    figure = Chart(figsize=(10, 2.9), layout="constrained")
    for place, name in enumerate(SETS[:3]):
        axes, sizes = figure.add_subplot(1, 3, place + 1), results.get(name, {})
        key, title = ("f1@5", "F1@5, %") if name in LANGUAGES else ("p@1", "Accuracy, %")
        for system, colour in SYSTEMS.items():
            if points := [
                (at, it[system][key]) for at, it in enumerate(sizes.values()) if system in it
            ]:
                axes.plot(*zip(*points, strict=True), "o-", color=colour, label=system)
        axes.set_xticks(range(len(sizes)), [size.split()[0] for size in sizes])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set(
            title=name, ylabel=title, xlabel="Labelled documents" + " a class" * (key == "p@1")
        )
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, loc="lower right")
    PAGE.with_name("curve.svg").write_text(figure.svg(), encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--annif", type=Path)
    parser.add_argument("--sets", nargs="*", choices=SETS, default=SETS)
    parser.add_argument("--systems", nargs="*", choices=SYSTEMS, default=SYSTEMS)
    options = parser.parse_args()
    for name in options.sets:
        for size, splits in draws(name, options.data):
            for system in (it for it in options.systems if applies(it, name, size)):
                runs = [
                    measures(*rank(system, name, *split, options), split[1]) for split in splits
                ]
                row = {
                    key: round(100 * float(np.mean([run[key] for run in runs])), 2)
                    for key in runs[0]
                }
                print(name, size, system, row, flush=True)
                results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
                results.setdefault(name, {}).setdefault(size, {})[system] = row
                RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    write(json.loads(RESULTS.read_text()))


if __name__ == "__main__":
    main()
