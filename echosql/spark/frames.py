"""A DataFrame's rows as Arrow batches, in the columns that the readers would choose."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructField, StructType

from echosql.api import inputs
from echosql.errors import InputError
from echosql.formats.documents import choose
from echosql.formats.options import Purpose, ReadOptions, Remembered
from echosql.formats.tally import quoted

NAME = "the DataFrame"
UNREADABLE = pa.list_(pa.null())
"""Stands for a type that Spark cannot give to Arrow."""

type Batches = Iterable[pa.RecordBatch]


def arrow_schema(frame: DataFrame, columns: StructType) -> pa.Schema:
    """The types in which this session's executors exchange such columns with Python."""
    large = frame.sparkSession.conf.get("spark.sql.execution.arrow.useLargeVarTypes") == "true"
    return to_arrow_schema(columns, timezone="UTC", prefers_large_types=large)


def _field(frame: DataFrame, column: StructField) -> pa.Field | None:
    """None if Spark cannot give such a column to Arrow."""
    try:
        return arrow_schema(frame, StructType([column])).field(0)
    except PySparkException:
        return None


@dataclass(frozen=True)
class Rows:
    """Only the columns needed. Spark knows them by number, since it would parse their names."""

    frame: DataFrame
    schema: pa.Schema
    options: ReadOptions
    whole: pa.Schema
    """All of the DataFrame's columns."""

    @staticmethod
    def of(
        frame: DataFrame,
        purpose: Purpose,
        reading: Mapping[str, object],
        remembered: Remembered | None = None,
    ) -> Rows:
        """The columns that the reading options, or the model's memory, give a role."""
        if not isinstance(frame, DataFrame):
            raise InputError(
                f"echosql.spark takes a Spark DataFrame, not a {type(frame).__name__}. "
                "Give anything else to echosql.train, or to a model's predict."
            )
        options, given = inputs.read_options(reading, remembered), frame.schema.fields
        fields = [_field(frame, column) for column in given]
        schema = pa.schema(
            pa.field(column.name, UNREADABLE) if field is None else field
            for column, field in zip(given, fields, strict=True)
        )
        columns = choose(schema, options, purpose, NAME)
        if columns.accepted:
            raise InputError(
                f"A review sheet cannot be read in partitions, and {NAME} is one. "
                "Give frame.toArrow() to echosql.train, or to a model's learn."
            )
        for column, field in zip(given, fields, strict=True):
            if field is None and column.name in columns.needed:
                raise InputError(
                    f"The column {quoted(column.name)} of {NAME} has a type that Spark cannot give "
                    f"to Arrow: {column.dataType.simpleString()}. Cast it to a string."
                )
        # With no labels, the message that says so lists every column.
        needed = columns.needed if columns.labels or purpose == "predict" else schema.names
        places = [place for place, name in enumerate(schema.names) if name in needed]
        numbered = frame.toDF(*(f"c{place}" for place in range(len(schema))))
        nothing = functions.array(functions.lit(None))
        chosen = numbered.select(
            *(nothing.alias(f"c{at}") if fields[at] is None else f"c{at}" for at in places)
        )
        return Rows(chosen, pa.schema(map(schema.field, places)), options, schema)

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
