"""The paper's tables 1 and 2, as P@1 on held-out files.

python -m tests.benchmarks.classic_tables DATA_FOLDER [rvk] [ddc] [lshtc1] [--tune]
"""

import argparse
import tempfile
from pathlib import Path

import echosql
from echosql.methods.echo.vary_p import depth_first
from tests.benchmarks.sets import data_set


def table_1(model):
    """Each subset's first and last class in depth-first order, its classes, and its p."""
    corpus = model.classifier.corpus
    exponents = {row["label"]: row for row in model.sql("FROM exponents").to_pylist()}
    subsets = {}
    for label in corpus.labels.take(depth_first(corpus)[0]).to_pylist():
        subsets.setdefault((exponents[label]["subset"], exponents[label]["p"]), []).append(label)
    for (_, p), labels in subsets.items():
        print(f"    {labels[0]} to {labels[-1]}: {len(labels):,} classes, p = {p:g}")


def measure(files, path, title, **settings):
    model = echosql.train(
        files.train, path, method="classic", hierarchy=files.hierarchy, **settings
    )
    tuned = {name: model.info()["settings"][name] for name in model.info()["tuned"]}
    print(
        f"{files.name}, {title}: P@1 {model.evaluate(files.dev)['p@1']:.2%}",
        tuned or "",
        flush=True,
    )
    return model


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=["rvk", "ddc", "lshtc1"])
    parser.add_argument("--tune", action="store_true", help="measure --tune instead")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        path = Path(work, "model.duckdb")
        for name in given.sets:
            files = data_set(name, given.data, work)
            if given.tune:
                measure(files, path, "tuned", tune=True)
                continue
            for title, calibration in (("base", False), ("calibration", True)):
                measure(files, path, title, calibration=calibration)
                model = measure(
                    files, path, f"{title}, p by subset", calibration=calibration, vary_p=True
                )
                table_1(model)
                p = model.info()["settings"]["p"]
                measure(files, path, f"{title}, one p of {p}", calibration=calibration, p=p)


if __name__ == "__main__":
    main()
