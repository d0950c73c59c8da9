"""Writes a model's public tables to a folder, as Parquet."""

from pathlib import Path
from tempfile import TemporaryDirectory

from echosql.api import query
from echosql.api.results import Summary
from echosql.errors import SettingError
from echosql.formats.write import write_batches
from echosql.notices import inform
from echosql.store import atomic, schema
from echosql.store.steps import Store


def write(store: Store, folder: Path, overwrite: bool = False) -> Summary:
    """A file for each documented view, without the documents' text, fields, vectors or corrections.

    The files are no more readable than the model, and appear only once all are written.
    """
    schema.publish_once(store)
    queries = dict(zip(*store.query("store/exported_views").to_pydict().values(), strict=True))
    paths = {name: folder / f"{name}.parquet" for name in queries}
    rows = {}
    try:
        if not overwrite and (taken := [path for path in paths.values() if path.exists()]):
            raise SettingError(
                f"{taken[0]} exists, and stays. Give a new or empty folder, or --overwrite."
            )
        folder.mkdir(exist_ok=True)
        with TemporaryDirectory(prefix=".echosql-", dir=folder) as private:
            for name, path in paths.items():
                written = Path(private, path.name)
                rows[name] = write_batches(query.batches(store, queries[name], {}), written)
                if path.exists():
                    atomic.inherit(written, path)
                atomic.restrict(written, store.path)
            for path in paths.values():
                atomic.install(Path(private, path.name), path)
    except OSError as error:
        raise SettingError(
            f"Cannot write in the folder {folder}: {error.strerror}. Give another path."
        ) from error
    inform(f"Wrote {len(rows)} tables to {folder}: {', '.join(rows)}.")
    return Summary(path=str(folder), rows=rows)
