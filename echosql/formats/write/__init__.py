"""Writes results as they come, to a file that appears whole or not at all."""

from echosql.formats.write.results import check_output, output_format, replacing, write_batches

__all__ = ["check_output", "output_format", "replacing", "write_batches"]
