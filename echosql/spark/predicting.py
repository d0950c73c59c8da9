"""Classifies a DataFrame: each executor opens a copy of the model file."""

import hashlib
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any, Unpack

from pyspark import SparkContext, SparkFiles, TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from echosql.api import export
from echosql.api.classifier import Classifier
from echosql.api.keywords import PathLike, Reading
from echosql.api.model import Model
from echosql.runtime.budget import Budget
from echosql.spark.frames import Batches, Rows, arrow_schema
from echosql.store import opening

_sending = threading.Lock()


def predict(
    model: Model | PathLike,
    frame: DataFrame,
    k: int = 5,
    *,
    threshold: float | None = None,
    long: bool = False,
    back_off: float | None = None,
    language: str | None = None,
    encoder: PathLike | None = None,
    **reading: Unpack[Reading],
) -> DataFrame:
    """As ``Model.predict``, lazily, partition by partition, and by the file as it is now."""
    asked: dict[str, Any] = {"k": k, "threshold": threshold, "long": long, "back_off": back_off}
    asked |= {"language": language, **reading}
    if isinstance(model, Model):
        encoder = encoder or model.budget.encoder
        model = model.path
    budget = Budget.of(encoder=encoder)
    named = budget.encoder
    with Model(opening.locate(model), budget) as current:
        rows = Rows.of(frame, "predict", reading, current.classifier.corpus.reading)
        columns = from_arrow_schema(current.predict(rows.blank, **asked).schema)
        name = _send(current.classifier, frame.sparkSession.sparkContext)
    schema = arrow_schema(frame, columns)

    def classify(batches: Batches) -> Batches:
        for batch in batches:
            if len(batch):
                for predictions in _received(name, named).predict_batches(batch, **asked):
                    yield predictions.cast(schema)

    return rows.map(classify, columns)


def _send(model: Classifier, context: SparkContext) -> str:
    """Give the executors a copy without text, once for each version. Spark removes ours."""
    version = repr((model.path, model.store.identity))
    name = f"echosql-{hashlib.sha256(version.encode()).hexdigest()[:32]}.duckdb"
    with _sending:
        if not any(known.endswith(name) for known in context.listFiles):
            folder = Path(SparkFiles.getRootDirectory(), "echosql")
            folder.mkdir(mode=0o700, exist_ok=True)
            (copy := folder / name).unlink(missing_ok=True)
            export.without_text(model, copy)
            context.addFile(str(copy))
    return name


@lru_cache(maxsize=1)
def _received(name: str, encoder: str | None) -> Model:
    """Spark reuses its Python workers, so each loads a model once."""
    task = TaskContext.get()
    return Model(
        opening.locate(SparkFiles.get(name)), Budget.of(task.cpus() if task else 1, None, encoder)
    )
