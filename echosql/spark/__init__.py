"""Trains from a Spark DataFrame, and classifies one. Executors run the code of one machine."""

from importlib.util import find_spec

from echosql.errors import MissingExtraError

if find_spec("pyspark") is None:
    raise MissingExtraError("Spark", "spark")

from echosql.spark.predicting import predict  # noqa: E402
from echosql.spark.training import train  # noqa: E402

__all__ = ["predict", "train"]
