"""Writes kernels.json: the kernels that each main method calls, for the first run to compile.

    python data/derive_kernels.py

Run it when kernels are added or their arguments change. Each method is trained in a new process,
on a part of the bundled WordNet data, and each kernel is noted as it is first needed.
"""

import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
from numba import types
from numba.core.dispatcher import Dispatcher

import echosql

HERE = Path(__file__).parent
METHODS = ("ranked", "classic", "hin")


def described(kind):
    """A numba type as ``echosql.runtime.warmup`` reads it."""
    if isinstance(kind, types.Array):
        shape = f"{described(kind.dtype)} {kind.ndim} {kind.layout}"
        return shape if kind.mutable else f"{shape} readonly"
    if isinstance(kind, types.BaseNamedTuple):
        named = kind.instance_class
        return {f"{named.__module__}:{named.__qualname__}": list(map(described, kind))}
    if isinstance(kind, types.BaseTuple):
        return list(map(described, kind))
    return "boolean" if kind == types.boolean else str(kind)


def needed_by(method):
    found, add_overload = [], Dispatcher.add_overload

    def noting(kernel, compiled):
        if kernel.targetoptions.get("nogil") and kernel.__module__.startswith("echosql."):
            arguments = list(map(described, compiled.signature.args))
            found.append([f"{kernel.__module__}:{kernel.__name__}", arguments])
        add_overload(kernel, compiled)

    Dispatcher.add_overload = noting
    documents = pq.read_table(HERE / "wordnet" / "train.parquet")[6000:8000]
    labels = {label for row in documents["labels"].to_pylist() for label in row}
    names = pq.read_table(HERE / "wordnet" / "names.parquet").to_pylist()
    names = [(row["label"], row["name"]) for row in names if row["label"] in labels]
    if method == "hin":
        documents = documents[:200]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        with echosql.train(documents, path, method=method, names=names, threads=1) as model:
            model.predict(documents[:50])
    return found


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        parts = [
            f'"{method}": [\n' + ",\n".join(map(json.dumps, kernels)) + "\n]"
            for method, kernels in zip(METHODS, pool.map(needed_by, METHODS), strict=True)
        ]
    (HERE / "kernels.json").write_text("{\n" + ",\n".join(parts) + "\n}\n")
