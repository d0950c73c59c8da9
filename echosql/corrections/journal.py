"""The file beside a model that holds corrections until they are folded into it.

Rewriting a model takes seconds, and appending to a file takes a millisecond. The journal is JSON
Lines: the first line names the model, and each further line is the list of corrections that one
request made. A last line without its line end was never acknowledged, and does not count.

Whoever writes a journal holds the model's lock, ``store.file.locked``. Readers need none.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path

from echosql.errors import ModelError
from echosql.notices import warn
from echosql.store.opening import scratch_of
lazy from echosql.store import atomic

VERSION = 1


@dataclass(frozen=True)
class Correction:
    """The labels that a person gave a document."""

    time: datetime
    """UTC, without a zone. No two corrections of one model have the same."""
    text: str | None
    """None for a stored document whose text is not known."""
    labels: list[str]
    old_labels: list[str]
    """What the model predicted for the text just before."""
    confidence: float | None = None
    """The score of its best class then."""
    new_score: float | None = None
    """The score that it gave the best of the labels that the correction adds."""
    id: str | None = None
    fields: dict[str, list[str]] = field(default_factory=dict)
    random: bool | None = None
    """Whether ``pick`` drew the document at random or chose it; None if it did neither."""
    vector: list[float] | None = None


def path_of(model: Path) -> Path:
    """Where a model's journal is, if it has one."""
    return model.with_name(f"{model.name}.journal")


class Journal:
    """The journal of the model at ``model``, whose fact ``model_id`` is given."""

    def __init__(self, model: Path, model_id: str | None) -> None:
        self.model, self.model_id, self.path = model, model_id, path_of(model)

    def read(self) -> list[Correction]:
        """The corrections, oldest first. Another model's journal gives none, and a warning."""
        owner, corrections, _ = self._parse()
        if owner in (None, self.model_id):
            return corrections
        warn(
            f"{self.path} holds {len(corrections):,} corrections of another model that had this "
            "name, and they are not applied. Put that model back to keep them, or delete the file."
        )
        return []

    def is_foreign(self) -> bool:
        """Whether the file names another model."""
        return self._parse()[0] not in (None, self.model_id)

    def _parse(self) -> tuple[str | None, list[Correction], int]:
        """The id of the model named, its corrections, and the length of the whole lines."""
        try:
            data = self.path.read_bytes()
        except FileNotFoundError:
            data = b""
        except OSError as error:
            raise ModelError(f"Cannot read {self.path}: {error.strerror}.") from error
        *lines, torn = data.split(b"\n")
        if not lines:
            return None, [], 0
        try:
            header, *requests = map(json.loads, lines)
            if header["echosql_journal"] != VERSION:
                raise ValueError("a newer version")
            corrections = [
                Correction(**row | {"time": datetime.fromisoformat(row["time"])})
                for request in requests
                for row in request
            ]
            return str(header["model_id"]), corrections, len(data) - len(torn)
        except ValueError, KeyError, TypeError:
            raise ModelError(
                f"{self.path} is damaged, or is not a journal that this echosql can read. It may "
                "hold corrections: mend its lines of JSON, or move it away to do without them."
            ) from None

    def recover(self) -> None:
        """Make the file fit to append to: cut off a torn line, or set another model's aside."""
        owner, corrections, length = self._parse()
        if owner is None:
            self.path.unlink(missing_ok=True)
        elif owner == self.model_id:
            if self.path.stat().st_size > length:
                os.truncate(self.path, length)
        else:
            ending = f"{datetime.now():%Y%m%dT%H%M%S%f}"
            aside = self.path.rename(self.path.with_name(f"{self.path.name}-{ending}"))
            warn(f"Another model's {len(corrections):,} corrections were set aside in {aside}.")

    def append(self, corrections: Sequence[Correction]) -> None:
        """Add all of some corrections or none, and return once they are on the disk.

        Unless the caller was the last to write the file, it must ``recover`` first.
        """
        if not self.path.exists():
            self.rewrite(corrections)
            return
        with self.path.open("ab", buffering=0) as file:
            length, rest = file.tell(), memoryview(_line(corrections))
            try:
                while rest:
                    rest = rest[file.write(rest) :]
                os.fsync(file.fileno())
            except OSError:
                with suppress(OSError):
                    file.truncate(length)
                raise

    def rewrite(self, corrections: Sequence[Correction]) -> None:
        """Make these the journal's only corrections, in one step. With none, it is removed."""
        if not corrections:
            self.path.unlink(missing_ok=True)
            atomic.flush_folder(self.path.parent)
            return
        header = {"echosql_journal": VERSION, "model": self.model.name, "model_id": self.model_id}
        # The lock's release clears this folder, so a killed writer leaves no text behind for long.
        folder = scratch_of(self.model)
        folder.mkdir(mode=0o700, exist_ok=True)
        written = folder / "journal"
        written.write_bytes(json.dumps(header).encode() + b"\n" + _line(corrections))
        atomic.inherit(written, self.model)
        atomic.install(written, self.path)


def _line(corrections: Sequence[Correction]) -> bytes:
    rows = [asdict(correction) for correction in corrections]
    return json.dumps(rows, ensure_ascii=False, default=datetime.isoformat).encode() + b"\n"
