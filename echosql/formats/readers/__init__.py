"""Opens any input as a table in its own columns: finds its format, and runs that reader."""

from echosql.formats.readers.opening import read_table
from echosql.formats.readers.request import Table

__all__ = ["Table", "read_table"]
