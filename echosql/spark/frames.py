"""A DataFrame's rows as Arrow batches, in the columns that the readers would choose."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from echosql.api import inputs
from echosql.errors import InputError
from echosql.formats.columns import choose
from echosql.formats.options import Purpose, ReadOptions

NAME = "the DataFrame"

Batches = Iterable[pa.RecordBatch]


def arrow_schema(frame: DataFrame, columns: StructType) -> pa.Schema:
    """The types in which this session's executors exchange such columns with Python."""
    large = frame.sparkSession.conf.get("spark.sql.execution.arrow.useLargeVarTypes") == "true"
    return to_arrow_schema(columns, timezone="UTC", prefers_large_types=large)


@dataclass(frozen=True)
class Rows:
    """Only the columns needed. Spark knows them by number, since it would parse their names."""

    frame: DataFrame
    schema: pa.Schema
    options: ReadOptions

    @staticmethod
    def of(frame: DataFrame, purpose: Purpose, reading: dict[str, Any]) -> "Rows":
        if not isinstance(frame, DataFrame):
            raise InputError(
                f"echosql.spark takes a Spark DataFrame, not a {type(frame).__name__}. "
                "Give anything else to echosql.train, or to a model's predict."
            )
        options, schema = inputs.read_options(reading), arrow_schema(frame, frame.schema)
        columns = choose(schema, options, purpose, NAME)
        if columns.accepted:
            raise InputError(
                f"A review sheet cannot be read in partitions, and {NAME} is one. "
                "Give frame.toArrow() to echosql.train, or to a model's learn."
            )
        # With no labels, the message that says so lists every column.
        needed = columns.needed if columns.labels or purpose == "predict" else schema.names
        places = [place for place, name in enumerate(schema.names) if name in needed]
        numbered = frame.toDF(*(f"c{place}" for place in range(len(schema))))
        chosen = numbered.select(*(f"c{place}" for place in places))
        return Rows(chosen, pa.schema(map(schema.field, places)), options)

    @property
    def blank(self) -> pa.RecordBatch:
        """One row of nulls, on which the driver can try what the executors will do."""
        columns = [pa.nulls(1, field.type) for field in self.schema]
        return pa.RecordBatch.from_arrays(columns, self.schema.names)

    def map(self, function: Callable[[Batches], Batches], result: StructType | str) -> DataFrame:
        """``function`` of each partition's batches."""
        names = self.schema.names

        def named(batches: Batches) -> Iterator[pa.RecordBatch]:
            yield from function(batch.rename_columns(names) for batch in batches)

        return self.frame.mapInArrow(named, result)
