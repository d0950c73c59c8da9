"""Opens a model of any format, and rewrites an older one in the current format."""

from contextlib import closing
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from echosql.api.results import Summary
from echosql.notices import inform, warn
from echosql.runtime.budget import Budget
from echosql.store import opening, schema, temporary
from echosql.store.steps import Store
lazy from echosql.store import file, migrations


def reading(path: Path, budget: Budget, *, notice: bool = True) -> Store:
    """A model opened for reading. One of an older format is migrated in a temporary copy.

    A command that is about to replace the model has no need of the ``notice``.
    """
    stored = opening.as_stored(path, budget)
    version = stored.count("format")
    if version == schema.FORMAT:
        return stored
    if notice:
        warn(
            f"{path} has the older model format {version}, and is read through a temporary copy. "
            "Run 'echosql upgrade' on it to make that permanent."
        )
    with closing(stored), temporary.Folder() as folder:
        _migrate(stored, folder.path / "model.duckdb", budget)
        store = opening.as_stored(folder.path / "model.duckdb", budget)
        store.path, store.when_closed = stored.path, folder.keep_for(store)
    return store


def upgrade(path: Path, budget: Budget) -> Summary:
    """The command: as ``in_place``, with a notice."""
    if (version := in_place(path, budget)) == schema.FORMAT:
        inform(f"{path} has format {version} already.")
    else:
        inform(f"Upgraded {path} from format {version} to {schema.FORMAT}.")
    return Summary(path=str(path), previous_format=version, format=schema.FORMAT)


def in_place(path: Path, budget: Budget) -> int:
    """Rewrite a model in the current format, unless it has that. Returns the format it had."""
    with closing(opening.as_stored(path, budget)) as stored:
        if (version := stored.count("format")) == schema.FORMAT:
            return version
    with file.locked(path), closing(opening.as_stored(path, budget)) as stored:
        if stored.count("format") != schema.FORMAT:  # Another writer may have been first.
            with file.replacing(path, budget, stored) as scratch:
                _migrate(stored, scratch, budget)
    return version


def _migrate(stored: Store, target: Path, budget: Budget) -> None:
    """The SQL steps, then ``migrate(store, runner)`` of each ``migration`` module that exists."""
    packages = ("echosql.corpus", f"echosql.methods.{stored.fact('family')}")

    def finish(store: Store) -> None:
        for package in packages:
            if find_spec(f"{package}.migration"):
                import_module(f"{package}.migration").migrate(store, budget.runner)

    migrations.migrate(stored, target, budget, finish)
