"""Opens any input as a table in its own columns: finds its format, and runs that reader."""

lazy from echosql.formats.documents.stream import read_table
lazy from echosql.formats.readers.opening import Table

__all__ = ["Table", "read_table"]
