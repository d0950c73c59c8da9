"""The classifier as the SQL function ``classify(text)``."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from weakref import WeakKeyDictionary

import duckdb
import pyarrow as pa
from duckdb.func import FunctionNullHandling, PythonUDFType

from echosql.api.predict import Predictor
from echosql.errors import SettingError
from echosql.formats.cells import TEXT, byte_lengths
from echosql.formats.documents import TEXTS, no_labels, refuse_long
from echosql.runtime import arrays
from echosql.store.steps import Connection, Store

ROWS_A_TASK = 256
"""DuckDB calls with 2,048 rows, and on one thread unless the table is large: share them out."""

_in_use: WeakKeyDictionary[Connection, list[Predictor]] = WeakKeyDictionary()
"""For each model's own connection that has the function, the predictor of each query under way."""


def register(connection: Connection, name: str, predictor: Predictor) -> None:
    """Add the function to a user's connection, in place of one added before."""
    with suppress(duckdb.InvalidInputException):  # It was not registered before.
        connection.remove_function(name)
    _create(connection, name, lambda: predictor)


@contextmanager
def lent(store: Store, predictor: Predictor) -> Iterator[None]:
    """Give a model's own queries the function while the body runs.

    All of them share one function. Between queries it holds no predictor, since DuckDB's hold on
    that would keep the model in memory for ever.
    """
    with store.turn:
        if (using := _in_use.get(store.connection)) is None:
            using = [predictor]
            _create(store.connection, "classify", lambda: using[0])
            _in_use[store.connection] = using
        else:
            using.append(predictor)
    try:
        yield
    finally:
        using.remove(predictor)


def _create(connection: Connection, name: str, predictor: Callable[[], Predictor]) -> None:
    predictor().classifier.corpus.check_kind(has_text=True)
    fields = list(predictor().schema)[1:]

    def rows(texts: pa.Array) -> pa.Array:
        refuse_long(byte_lengths(texts), f"the texts given to {name}")
        columns = [pa.nulls(len(texts), pa.string()), no_labels(len(texts)), texts]
        found = predictor().rows(pa.RecordBatch.from_arrays(columns, schema=TEXTS))
        return pa.StructArray.from_arrays(found.columns[1:], fields=fields)

    def classify(column: pa.ChunkedArray) -> pa.Array:
        texts = arrays.whole(column).cast(TEXT)
        if len(texts) <= ROWS_A_TASK:
            return rows(texts)
        parts = (texts[at : at + ROWS_A_TASK] for at in range(0, len(texts), ROWS_A_TASK))
        return pa.concat_arrays(list(predictor().classifier.runner.map(rows, parts)))

    returned = duckdb.struct_type(
        {field.name: "DOUBLE[]" if field.name == "scores" else "VARCHAR[]" for field in fields}
    )
    try:
        connection.create_function(
            name,
            classify,
            [duckdb.sqltype("VARCHAR")],
            returned,
            type=PythonUDFType.ARROW,
            null_handling=FunctionNullHandling.SPECIAL,
        )
    except duckdb.Error as error:
        raise SettingError(
            f"The function {name!r} could not be registered ({error}). Give another name."
        ) from error
