"""Trains on a million synthetic Finnish titles, with lemmas, under a memory limit of 2GB.

    python -m tests.benchmarks.finnish DATA_FOLDER --work FOLDER

Each title has one to three of YSO's names, most with a case ending, among words drawn from ask-fi.
So the result shows time and memory only.
"""

import argparse
import re
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.benchmarks.few import read
from tests.benchmarks.peers import process

ENDINGS = ("", "", "n", "a", "ssa", "sta", "lla", "lle", "ksi", "ista", "en", "ineen")


def titles(folder, n):
    random = np.random.default_rng(0)
    names = [line.split("\t")[:2] for line in (folder / "names.tsv").read_text().splitlines()]
    words = np.array(re.findall(r"\w+", " ".join(read(folder)["text"].to_pylist())), object)
    shares = 1 / (np.arange(len(names)) + 20)
    chosen = random.choice(len(names), (n, 3), p=shares / shares.sum()).tolist()
    endings, others = random.integers(len(ENDINGS), size=n), random.choice(words, (n, 5)).tolist()
    own = [[names[at] for at in row[: 1 + number % 3]] for number, row in enumerate(chosen)]
    texts = [
        " ".join([*rest[:2], *(name + ENDINGS[ending] for _, name in pairs), *rest[2:]])
        for pairs, ending, rest in zip(own, endings, others, strict=True)
    ]
    return pa.table({"text": texts, "labels": [[label for label, _ in pairs] for pairs in own]})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    options = parser.parse_args()
    folder, path = options.data / "ask-fi", options.work / "finnish.parquet"
    pq.write_table(titles(folder, 1_000_000), path)
    command = [sys.executable, "-m", "echosql", "train", path, "-o", path.with_suffix(".duckdb")]
    command += ["--names", folder / "names.tsv", "--set", "lemmas=fi", "--memory-limit", "2GB"]
    print(process.timed(command, options.work / "finnish.log"))


if __name__ == "__main__":
    main()
