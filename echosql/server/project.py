"""A model's file in service: follows it on disk, takes corrections, and folds them in."""

import gc
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from echosql.api import pending, upgrade
from echosql.corrections.journal import Correction, path_of
from echosql.errors import EchoError, ModelError
from echosql.notices import inform, logger
from echosql.runtime.budget import Budget
from echosql.server import refitting
from echosql.server.problems import log_fault
from echosql.server.version import Document, Version
from echosql.store import file, opening, temporary
lazy from echosql.api import change

WATCH_SECONDS = 0.5
IDLE_SECONDS = 10.0, 60.0
"""The journal is folded in once no correction has come for so long: from the first to the second,
by a second for each 1,000 labelled documents, since a larger model costs more to rewrite."""
BUSY_CORRECTIONS = 20, 1000
"""Or once it holds a tenth as many as the model has labelled documents, within these bounds. So a
young model learns from someone who never pauses."""
MOST_PENDING = 20_000
"""Past this, as when folding keeps failing, corrections are refused."""
RETRY_SECONDS = 60.0
"""After a file could not be loaded, or its journal folded in. A changed file is tried at once."""

type Identity = tuple[int, ...] | None


class Project:
    """One served model. ``version`` is what answers now; read it once for each request.

    Every method may block, and may be called from any thread. Locks are taken in this order:
    ``_loading``, the model's own ``file.locked``, ``_turn``.
    """

    def __init__(self, path: Path, budget: Budget, learn: bool = False) -> None:
        """With ``learn``, a model that cannot be changed is refused."""
        self.id, self.path, self.budget, self.learn = path.stem, opening.locate(path), budget, learn
        self.fault: str | None = None
        """Why the file on disk is not the one served, or its journal is not being folded in."""
        self.prepare: list[Callable[[Version], object]] = []
        """What is ``derived`` from each newly loaded file before it is served."""
        self._journal = path_of(self.path)
        self._loading, self._turn = threading.Lock(), threading.RLock()
        self._stopping, self._watcher = threading.Event(), threading.Thread(target=self._watch)
        self._loaded: Identity = None
        """The file that ``_stored`` was loaded from."""
        self._tried: Identity = None
        """The last that was looked at, which may be damaged."""
        self._folded: Identity = None
        """One that holds just what ``version`` does: it need not be waited for."""
        self._replayed: Identity = None
        """The journal as ``version`` has it."""
        self._appended: Identity = None
        """The journal as this process left it, and so free of a torn line."""
        self._folding, self._corrected_at, self._retry_at = False, 0.0, 0.0
        self._load()
        if learn:
            self._require_learnable()

    def _require_learnable(self) -> None:
        self.version.classifier.need_documents("learn")
        file.require_writable(self.path)

    def _load(self) -> None:
        """Serve the file that is on disk now, with its journal."""
        while True:
            self._tried = identity = opening.identity(self.path)
            stored = Version(self.path, self.budget)
            if self.learn and stored.classifier.store.file != self.path:
                # The file has an older format, and so no id for a journal to name.
                upgrade.upgrade(self.path, self.budget)
                continue
            for make in self.prepare:
                stored.derived(make)
            with self._turn:
                if self._replay(stored, identity):
                    return

    def _replay(self, stored: Version, identity: Identity) -> bool:
        """Serve a loaded file with its journal, unless the file has been replaced meanwhile."""
        journal = opening.identity(self._journal)
        corrections = pending.unfolded(stored.classifier.store, stored.journal)
        if opening.identity(self.path) != identity:
            return False
        self.version, self.fault = stored.extended(corrections), None
        self._stored, self._loaded, self._replayed, self._folded = stored, identity, journal, None
        return True

    def is_stale(self) -> bool:
        """Whether ``refresh`` would change the answers. It takes microseconds."""
        model = opening.identity(self.path)
        if self._folding or model == self._folded is not None:
            return False
        if model == self._loaded:
            return opening.identity(self._journal) != self._replayed
        return model != self._tried or self._loading.locked()

    def refresh(self) -> None:
        """Catch up with the disk. What cannot be loaded is logged, and the old serves on."""
        with self._loading:
            journal = opening.identity(self._journal)
            try:
                if opening.identity(self.path) not in (self._loaded, self._tried):
                    self._load()
                    gc.collect()  # The old version, with whatever has been forgotten since.
                    inform(f"Loaded {self.path} again.")
                elif opening.identity(self.path) == self._loaded:
                    if self._tried != self._loaded:  # The damaged file made way for the old one.
                        self._tried, self.fault = self._loaded, None
                    self._follow_journal()
            except Exception as error:
                self._replayed = journal
                self._failed(error, f"{self.id} goes on serving the model as it was.")

    def _follow_journal(self) -> None:
        """Take in what another process has appended or removed."""
        with self._turn:
            if opening.identity(self._journal) != self._replayed:
                self._replay(self._stored, self._loaded)

    def _failed(self, error: Exception, outcome: str) -> None:
        if not isinstance(error, EchoError):
            log_fault(error)
        cause = error if isinstance(error, EchoError) else f"{type(error).__name__}."
        self.fault, self._retry_at = f"{cause} {outcome}", time.monotonic() + RETRY_SECONDS
        logger.error(self.fault)

    @contextmanager
    def _changing(self, loaded: bool = False) -> Iterator[None]:
        """Take a turn among the model's writers, with ``version`` up to date.

        Unless the file must be ``loaded``, one that this server has just folded will do.
        """

        def will_do(identity: Identity) -> bool:
            return identity == self._loaded if loaded else self._is_served(identity)

        while True:
            if not will_do(opening.identity(self.path)):
                self.refresh()
            with file.locked(self.path), self._turn, file.on_disk(self._journal):
                identity = opening.identity(self.path)
                if will_do(identity):
                    self._require_learnable()
                    if identity == self._loaded:
                        self._follow_journal()
                    if opening.identity(self._journal) != self._appended:
                        self.version.journal.recover()
                    yield
                    return
                if identity == self._tried and not self._loading.locked():
                    raise ModelError(f"Nothing was changed. {self.fault}")

    def _is_served(self, identity: Identity) -> bool:
        return identity is not None and identity in (self._loaded, self._folded)

    def correct(self, documents: Sequence[Document]) -> list[Correction]:
        """Give documents their labels: all or none. On return they are durable and in effect."""
        if not documents:
            return []
        with self._changing():
            version = self.version
            if len(version.pending) >= MOST_PENDING:
                raise ModelError(f"{self.id} has too many corrections to fold in. Try again later.")
            corrections = version.corrections(documents)
            corrected = version.extended(corrections)
            version.journal.append(corrections)
            self.version, self._corrected_at = corrected, time.monotonic()
            self._appended = self._replayed = opening.identity(self._journal)
        return corrections

    def undo(self, id: str | None = None) -> None:
        """Take back the last correction, or all those of one document.

        Those still in the journal go at once. Others take as long as ``echosql undo``.
        """
        with self._changing(loaded=True):
            held, stored = self.version.pending, self.version.classifier.corpus.corrections
            kept = held[:-1] if id is None else [one for one in held if one.id != id]
            if len(kept) < len(held) and not (id and id in stored["id"].to_pylist()):
                self.version.journal.rewrite(kept)
                self._replay(self._stored, self._loaded)
                return
            change.undo(self.path, self.budget, None if id is None else [id])
        self.refresh()

    def fold(self) -> None:
        """Fold the journal into the model, in another process. No request waits for it."""
        with temporary.Folder() as folder:
            draft = pending.make_draft(self.path, self.budget, folder.path, refitting.correct_apart)
            with file.locked(self.path), self._turn:
                served = self._is_served(draft.original)
                if served:
                    self._follow_journal()
                self._folding = True
                try:
                    identity = pending.install(draft, self.budget)
                    if served and identity:
                        self._folded = identity
                finally:
                    self._folding = False

    def _is_due(self) -> bool:
        """Whether it is time to fold the journal in."""
        waiting, n = len(self.version.pending), self.version.classifier.n_labelled
        (soonest, latest), (fewest, most) = IDLE_SECONDS, BUSY_CORRECTIONS
        idle = time.monotonic() - self._corrected_at >= min(soonest + n / 1000, latest)
        return waiting >= (1 if idle else min(max(n // 10, fewest), most))

    def _watch(self) -> None:
        while not self._stopping.wait(WATCH_SECONDS):
            now = time.monotonic()
            if self.fault and now >= self._retry_at and opening.identity(self.path) != self._loaded:
                with self._loading:
                    self._tried = self._loaded
            self.refresh()
            if self.learn and self._is_due() and (now >= self._retry_at or not self.fault):
                try:
                    self.fold()
                    self.refresh()
                except Exception as error:
                    self._failed(error, f"The corrections stay in {self._journal}.")

    def start(self) -> None:
        """Begin to follow the file, and to fold its journal in when idle."""
        self._corrected_at = time.monotonic()
        self._watcher.start()

    def stop(self) -> None:
        """Leave the model at rest: as one file, with every correction in it."""
        self._stopping.set()
        if self._watcher.is_alive():
            self._watcher.join()
        if self.learn and self._journal.exists():
            try:
                pending.fold(self.path, self.budget)
            except EchoError as error:
                raise ModelError(f"{error} The corrections stay in {self._journal}.") from error
