"""Folds a journal's corrections into their model, so that every command sees them.

Readers and the server fold them into a copy, without the model's lock, and put the copy in place
unless the model changed meanwhile. So the server goes on taking corrections during a refit.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from echosql.api import upgrade
from echosql.corrections.journal import Correction, Journal, path_of
from echosql.errors import ModelError
from echosql.notices import inform
from echosql.runtime.budget import Budget
from echosql.store import opening
from echosql.store.steps import Store
lazy from echosql.api import change
lazy from echosql.store import file, temporary

type Correct = Callable[[Path, Budget, Sequence[Correction]], object]


@dataclass(frozen=True)
class Draft:
    """A copy of a model with corrections folded in."""

    copy: Path
    journal: Journal
    corrections: Sequence[Correction]
    original: tuple[int, ...] | None
    """The ``opening.identity`` of the file that was copied."""


def unfolded(store: Store, journal: Journal) -> list[Correction]:
    """The journal's corrections that the model lacks.

    It has some of them if a writer was killed between replacing it and cutting the journal.
    """
    if not (corrections := journal.read()):
        return []
    times = set(store.select("SELECT time FROM stored_corrections")["time"].to_pylist())
    return [correction for correction in corrections if correction.time not in times]


def reading(path: Path, budget: Budget) -> Store:
    """A model opened for reading, with every acknowledged correction in its tables.

    One that cannot be written is read through a temporary copy, and keeps its journal.
    """
    if not path_of(path).exists():
        return upgrade.reading(path, budget)
    with temporary.Folder() as folder:
        draft = make_draft(path, budget, folder.path)
        with suppress(ModelError):
            install(draft, budget)
        if not draft.copy.exists():
            return upgrade.reading(path, budget)
        store = opening.as_stored(draft.copy, budget)
        store.path, store.when_closed = path, folder.keep_for(store)
        return store


@contextmanager
def settled(path: Path, budget: Budget) -> Iterator[None]:
    """Hold a model's lock, with its journal folded in. The server's corrections wait meanwhile."""
    with file.locked(path):
        if path_of(path).exists():
            with file.existing(path, budget) as model:
                readable = model is not None
            if readable:
                fold(path, budget)
        yield


def fold(path: Path, budget: Budget) -> None:
    """Fold in the corrections that the journal holds now."""
    with temporary.Folder() as folder:
        install(make_draft(path, budget, folder.path), budget)


def make_draft(path: Path, budget: Budget, folder: Path, correct: Correct | None = None) -> Draft:
    """Fold the journal into a copy in ``folder``. If there is nothing to fold, no copy is made.

    ``correct`` stands in for ``change.correct``, as to run it in another process.
    """
    original, copy = opening.identity(path), folder / "model.duckdb"
    with closing(opening.as_stored(path, budget)) as store, file.on_disk(copy):
        journal = Journal(path, store.fact("model_id"))
        if corrections := unfolded(store, journal):
            opening.copy(path, copy)
    if corrections:
        if opening.identity(path) != original:
            copy.unlink()
            return make_draft(path, budget, folder, correct)
        inform(f"Folding {journal.path} into the model. Corrections: {len(corrections):,}.")
        (correct or change.correct)(copy, budget, corrections)
    return Draft(copy, journal, corrections, original)


def install(draft: Draft, budget: Budget) -> tuple[int, ...] | None:
    """Put the copy in the model's place, and leave in the journal only what came since.

    Returns the ``opening.identity`` of the new model; None if the model was not replaced.
    """
    journal, path = draft.journal, draft.journal.model
    with file.locked(path), file.on_disk(journal.path):
        if opening.identity(path) != draft.original or journal.is_foreign():
            return None
        standing = {correction.time for correction in journal.read()}
        if any(correction.time not in standing for correction in draft.corrections):
            return None  # One was undone meanwhile.
        if draft.corrections:
            with file.replacing(path, budget) as scratch:
                shutil.move(draft.copy, scratch)
        with closing(opening.as_stored(path, budget)) as store:
            journal.rewrite(unfolded(store, journal))
        return opening.identity(path) if draft.corrections else None
