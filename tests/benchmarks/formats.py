"""Times reading, writing and training in every format, on the same documents.

    python -m tests.benchmarks.formats DATA_FOLDER [--rows 100 10000 1000000] [--train]

The documents are yso-en's titles, repeated as often as needed. Each timing has a process to
itself, so that its peak memory is its own. libsvm holds the titles' words as numbered features,
and is set beside Parquet with the same features.
"""

import argparse
import csv
import gzip
import json
import multiprocessing
import os
import re
import shutil
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path


def documents(folder, rows):
    import pyarrow.parquet as pq

    table = pq.read_table(folder / "yso-en" / "train.parquet", columns=["text", "labels"])
    found = table.slice(0, rows).to_pylist()
    for number in range(rows):
        row = found[number % len(found)]
        yield f"d{number}", " ".join(row["text"].split()), row["labels"]


def as_table(rows):
    import pyarrow as pa

    return pa.table(dict(zip(("id", "text", "labels"), zip(*rows, strict=True), strict=True)))


def counted(rows):
    numbers = {}
    for _, text, labels in rows:
        yield labels, Counter(numbers.setdefault(word, len(numbers) + 1) for word in text.split())


def write_parquet(rows, path):
    import pyarrow.parquet as pq

    pq.write_table(as_table(rows), path)


def write_features(rows, path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    found = [
        {"labels": labels, "indices": list(counts), "values": list(counts.values())}
        for labels, counts in counted(rows)
    ]
    pq.write_table(pa.Table.from_pylist(found), path)


def write_libsvm(rows, path):
    with path.open("w") as file:
        for labels, counts in counted(rows):
            print(",".join(labels), *(f"{term}:{n}" for term, n in counts.items()), file=file)


def write_duckdb(rows, path):
    import duckdb

    with duckdb.connect(path) as connection:
        connection.from_arrow(as_table(rows)).create("documents")


def write_delimited(rows, path):
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "wt", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",")
        writer.writerow(["id", "text", "labels"])
        writer.writerows((name, text, json.dumps(labels)) for name, text, labels in rows)


def write_workbook(rows, path):
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(["id", "text", "labels"])
    for name, text, labels in rows:
        sheet.append([name, "".join(filter(str.isprintable, text)), json.dumps(labels)])
    book.save(path)


def write_folders(rows, path):
    """A folder can give a document only one label."""
    for name, text, labels in rows:
        (path / labels[0]).mkdir(parents=True, exist_ok=True)
        (path / labels[0] / f"{name}.txt").write_text(text, encoding="utf-8")


def write_single(rows, path):
    write_parquet([(name, text, labels[:1]) for name, text, labels in rows], path)


def lines_of(line):
    def write(rows, path):
        with path.open("w", encoding="utf-8") as file:
            file.writelines(line(*row) + "\n" for row in rows)

    return write


def json_line(name, text, labels):
    return json.dumps({"id": name, "text": text, "labels": labels}, ensure_ascii=False)


def fasttext_line(_, text, labels):
    return " ".join([*(f"__label__{label}" for label in labels), text])


def annif_line(_, text, labels):
    return text + "\t" + " ".join(f"<yso:{label}>" for label in labels)


# Each is compared with the Parquet file above it.
FILES = {
    "text.parquet": write_parquet,
    "text.duckdb": write_duckdb,
    "text.csv": write_delimited,
    "text.csv.gz": write_delimited,
    "text.tsv": write_delimited,
    "text.jsonl": lines_of(json_line),
    "text.xlsx": write_workbook,
    "fasttext.txt": lines_of(fasttext_line),
    "annif.tsv": lines_of(annif_line),
    "libmultilabel.txt": lines_of(lambda name, text, labels: f"{name}\t{' '.join(labels)}\t{text}"),
    "features.parquet": write_features,
    "libsvm.txt": write_libsvm,
    "one-label.parquet": write_single,
    "folders": write_folders,
}


def prepare(folder, rows, paths):
    found = list(documents(folder, rows))
    for path in paths:
        FILES[path.name](found, path)


def evict(path):
    """Have Linux forget the contents of a file, or of a folder's files."""
    for file in [path, *path.rglob("*")]:
        descriptor = os.open(file, os.O_RDONLY)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        os.close(descriptor)


def measured(work):
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    status = Path("/proc/self/status").read_text()
    return seconds, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000


def read(path):
    import echosql.store.opening  # noqa: F401 (Every command has loaded DuckDB by then.)
    from echosql.formats.documents import read_documents

    return measured(lambda: sum(map(len, read_documents(path))))


def copy(path, target):
    from echosql.formats.documents import read_documents
    from echosql.formats.write import write_batches

    return measured(lambda: write_batches(read_documents(path), target))


def train(path, method):
    import echosql

    return measured(lambda: echosql.train(path, path.with_name("model.duckdb"), method=method))


def apart(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def compare(paths, rows, method, uncached):
    base = None
    for path in paths:
        before = partial(evict, path) if uncached else partial(apart, read, path)
        before()
        seconds, peak = apart(read, path)
        line = f"| {path.name} | {rows:,} | {seconds:.3f} | {peak:.0f} |"
        if method:
            if uncached:
                before()
            trained, _ = apart(train, path, method)
            base = trained if path.suffix == ".parquet" or base is None else base
            line += f" {trained:.2f} | {trained / base:.2f} |"
        print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 10_000, 1_000_000])
    parser.add_argument("--files", nargs="+", choices=FILES, default=list(FILES))
    parser.add_argument("--train", nargs="?", const="ranked", metavar="METHOD")
    parser.add_argument("--write", action="store_true", help="also copy Parquet to each output")
    parser.add_argument("--uncached", action="store_true", help="read each file from the disk")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep and reuse the files")
    given = parser.parse_args()
    scratch = given.keep or Path(tempfile.mkdtemp())
    print("| File | Rows | Read, s | Peak, MB |" + bool(given.train) * " Train, s | To Parquet |")
    try:
        for rows in given.rows:
            folder = scratch / str(rows)
            folder.mkdir(parents=True, exist_ok=True)
            paths = [folder / name for name in given.files]
            if wanted := [path for path in paths if not path.exists()]:
                apart(prepare, given.data, rows, wanted)
                os.sync()
            compare(paths, rows, given.train, given.uncached)
            for suffix in ("parquet", "csv", "jsonl") if given.write else ():
                seconds, peak = apart(copy, paths[0], folder / f"copy.{suffix}")
                print(f"| copy to {suffix} | {rows:,} | {seconds:.3f} | {peak:.0f} |", flush=True)
    finally:
        if not given.keep:
            shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
