"""What the user can tell the readers, and the limits that they keep to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from echosql.errors import SettingError
from echosql.formats.tally import quoted

type Purpose = Literal["train", "predict", "evaluate", "learn"]

type Names = str | Sequence[str] | None
"""An option that takes one name or several."""

type Remembered = Mapping[str, str | list[str]]
"""How a model's documents were read: ``DocumentStream.reading``."""

BATCH_ROWS = 4096
BATCH_BYTES = 4 << 20

MAX_DOCUMENT_BYTES = 100_000_000
MAX_LABEL_BYTES = 4096
MAX_FEATURE_VALUE = 1e9

FORMATS = (
    *("parquet", "arrow", "csv", "tsv", "jsonl", "xlsx", "duckdb", "marc", "fasttext", "annif"),
    *("libmultilabel", "lines", "file", "libsvm", "lshtc", "lshtc1", "folders"),
)
ALIASES = {"json": "jsonl", "ndjson": "jsonl", "feather": "arrow", "svmlight": "libsvm"}
ALIASES |= {"xmc": "libsvm", "text": "lines", "txt": "lines", "excel": "xlsx", "folder": "folders"}
ALIASES |= {"files": "file", "marcxml": "marc"}
COLUMN_OPTIONS = (
    *("text_column", "label_column", "id_column"),
    *("field_column", "vector_column", "weight_column", "keep_column"),
)


@dataclass(frozen=True)
class ReadOptions:
    """The user's reading flags. What is left out comes from the model, or else from the file."""

    format: str | None = None
    text_column: Names = None
    label_column: Names = None
    id_column: str | None = None
    """``"none"`` where a column named ``id`` does not identify the documents."""
    field_column: Names = None
    vector_column: str | None = None
    weight_column: str | None = None
    label_separator: str | None = None
    """What stands between labels in one cell; ``"none"`` where each cell is one label."""
    path_separator: str | None = None
    """What stands between the levels of labels that are paths."""
    label_prefix: str | None = None
    """What starts a label in a fastText file."""
    encoding: str | None = None
    query: str | None = None
    """A table or query of a DuckDB database, or a sheet of a workbook."""
    keep_column: Names = None
    remembered: Remembered = frozendict()
    """From the model that will take the documents. It is no flag."""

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

    def given(self, option: str) -> list[str]:
        """The values that the user gave an option."""
        return listed(vars(self).get(option))

    def recalled(self, option: str) -> list[str]:
        """The values that the model remembers for an option."""
        return listed(self.remembered.get(option))

    def values(self, option: str) -> list[str]:
        """An option's values: the user's, or else the model's."""
        return self.given(option) or self.recalled(option)

    def value(self, option: str) -> str:
        """As ``values``, for an option that takes one. Empty if it has none."""
        return next(iter(self.values(option)), "")

    @property
    def columns(self) -> list[str]:
        """Every column that the user or the model names."""
        return [name for option in COLUMN_OPTIONS for name in self.values(option)]


DEFAULTS = ReadOptions()


def listed(names: Names) -> list[str]:
    """An option that takes one name or several, as a list."""
    return [names] if isinstance(names, str) and names else list(names or ())
