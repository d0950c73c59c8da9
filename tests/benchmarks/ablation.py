"""What each source of evidence adds to the default method on the dev files, and what it costs.

    python -m tests.benchmarks.ablation DATA_FOLDER --work FOLDER [--sets ...] [--sources ...]

Each row is a model trained with the setting ``without``.
"""

import argparse
import time
from pathlib import Path

import echosql
from tests.benchmarks.curve import measures
from tests.benchmarks.few import read, shots, with_unlabelled
from tests.benchmarks.sets import SETS, data_set

SMALL = ("ask-fi", "banking77", "clinc150")


def task(name, options):
    """The training input, its options, and the dev file."""
    if name in SETS:
        files = data_set(name, options.data, options.work)
        return (
            files.train,
            {"names": files.names, "hierarchy": files.hierarchy},
            read(files.dev.parent, "dev"),
        )
    folder = options.data / name
    if name == "ask-fi":
        return read(folder, "few"), {"names": folder / "names.tsv"}, read(folder, "dev")
    return with_unlabelled(*shots(read(folder), 5, 0)), {}, read(folder, "dev")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    texts = [name for name in SETS if name != "lshtc1"]
    parser.add_argument("--sets", nargs="*", choices=[*SMALL, *texts], default=SMALL)
    parser.add_argument("--sources", nargs="*")
    options = parser.parse_args()
    for name in options.sets:
        (given, more, dev), parts = task(name, options), ["nothing"]
        for part in parts:
            without = {"nothing": {}, "lemmas": {"lemmas": "none"}}.get(part, {"without": part})
            start = time.process_time()
            with echosql.train(given, options.work / "ablation.duckdb", **more, **without) as model:
                found = measures(model.predict(dev)["ranking"].to_pylist(), None, dev)
                if part == "nothing":
                    sources = [source.name for source in model.classifier.method.ensemble.sources]
                    parts += options.sources or [*sources, "lemmas"]
                    parts[:] = [it for it in parts if it not in ("size", "echo")]
            figures = f"{100 * found['p@1']:.1f} / {100 * found['ndcg@5']:.1f}"
            print(
                f"{name}, without {part}: {figures}, {time.process_time() - start:.1f} CPU s",
                flush=True,
            )


if __name__ == "__main__":
    main()
