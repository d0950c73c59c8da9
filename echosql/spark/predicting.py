"""Classifies a DataFrame: each executor opens a copy of the model file."""

import hashlib
import shutil
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

from pyspark import SparkContext, SparkFiles, TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from echosql.api.model import Model, PathLike, load
from echosql.spark.frames import Batches, Rows, arrow_schema

_sending = threading.Lock()


def predict(
    model: Model | PathLike,
    frame: DataFrame,
    k: int = 5,
    *,
    threshold: float | None = None,
    long: bool = False,
    back_off: float | None = None,
    **reading: Any,
) -> DataFrame:
    """As ``Model.predict``, lazily, partition by partition, and by the file as it is now."""
    rows = Rows.of(frame, "predict", reading)
    asked = {"k": k, "threshold": threshold, "long": long, "back_off": back_off, **reading}
    with load(model.path if isinstance(model, Model) else model) as current:
        columns = from_arrow_schema(current.predict(rows.blank, **asked).schema)
        name = _send(current.path, frame.sparkSession.sparkContext)
    schema = arrow_schema(frame, columns)

    def classify(batches: Batches) -> Batches:
        for batch in batches:
            if len(batch):
                for predictions in _received(name).predict_batches(batch, **asked):
                    yield predictions.cast(schema)

    return rows.map(classify, columns)


def _send(path: Path, context: SparkContext) -> str:
    """Give the executors a copy, once for each version. Spark removes ours when it stops."""
    with _sending, path.open("rb") as source:
        name = f"echosql-{hashlib.file_digest(source, 'sha256').hexdigest()[:32]}.duckdb"
        if not any(known.endswith(name) for known in context.listFiles):
            copy = Path(SparkFiles.getRootDirectory(), "echosql", name)
            copy.parent.mkdir(exist_ok=True)
            source.seek(0)
            with copy.open("wb") as target:
                shutil.copyfileobj(source, target)
            context.addFile(str(copy))
    return name


@lru_cache(maxsize=1)
def _received(name: str) -> Model:
    """Spark reuses its Python workers, so each loads a model once."""
    task = TaskContext.get()
    return load(SparkFiles.get(name), threads=task.cpus() if task else 1)
