"""Documents as the peers take them: texts, or dictionaries of counts. Nothing of echosql's."""

import gzip
import os

import pyarrow.parquet as pq

DEPTH = 5
"""How many classes every system ranks."""
THREADS = int(os.environ.get("OMP_NUM_THREADS", os.cpu_count()))


def read_documents(path, label_column=None):
    """The documents of a Parquet or libsvm file, and their labels."""
    if path.suffix == ".parquet":
        table = pq.read_table(path, columns=["text", label_column] if label_column else ["text"])
        return table["text"].to_pylist(), label_column and table[label_column].to_pylist()
    documents, labels = [], []
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        for line in lines:
            fields = line.replace(",", " ").split()
            pairs = (field.split(":") for field in fields if ":" in field)
            # LSHTC keeps the row's number as feature 0.
            documents.append({term: float(count) for term, count in pairs if term != "0"})
            labels.append([field for field in fields if ":" not in field])
    return documents, labels
