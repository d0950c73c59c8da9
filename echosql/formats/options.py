"""What the user can tell the readers, and the limits that they keep to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from echosql.errors import SettingError
from echosql.formats.tally import quoted

type Purpose = Literal["train", "predict", "evaluate", "learn"]

BATCH_ROWS = 4096
BATCH_BYTES = 4 << 20

MAX_DOCUMENT_BYTES = 100_000_000
MAX_LABEL_BYTES = 4096
MAX_FEATURE_VALUE = 1e9

FORMATS = (
    *("parquet", "arrow", "csv", "tsv", "jsonl", "xlsx", "duckdb"),
    *("fasttext", "annif", "libmultilabel", "lines", "libsvm", "lshtc", "lshtc1", "folders"),
)
ALIASES = {"json": "jsonl", "ndjson": "jsonl", "feather": "arrow", "svmlight": "libsvm"}
ALIASES |= {"xmc": "libsvm", "text": "lines", "txt": "lines", "excel": "xlsx", "folder": "folders"}


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is left out comes from the file, or from the columns' usual names."""

    format: str | None = None
    text_column: str | Sequence[str] | None = None
    label_column: str | None = None
    id_column: str | None = None
    """``"none"`` where a column named ``id`` does not identify the documents."""
    label_separator: str | None = None
    """What stands between labels in one cell; ``"none"`` where each cell is one label."""
    encoding: str | None = None
    query: str | None = None
    """A table or query of a DuckDB database, or a sheet of a workbook."""
    path_separator: str | None = None
    """What stands between the levels of labels that are paths."""
    keep_column: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.kind and self.kind not in FORMATS:
            raise SettingError(
                f"There is no format {quoted(self.kind)}. Give one of: {', '.join(FORMATS)}."
            )

    @property
    def kind(self) -> str | None:
        """``format`` by its name in ``FORMATS``."""
        name = (self.format or "").lower()
        return ALIASES.get(name, name) or None


DEFAULTS = ReadOptions()


def listed(names: str | Sequence[str] | None) -> list[str]:
    """An option that takes one name or several, as a list."""
    return [names] if isinstance(names, str) else list(names or ())
