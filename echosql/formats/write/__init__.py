"""Writes results as they come, to a file that appears whole or not at all."""

from echosql.formats.write.results import output_format, write_batches
from echosql.formats.write.targets import check_output

__all__ = ["check_output", "output_format", "write_batches"]
