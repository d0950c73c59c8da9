"""Writes a model's public tables to a folder, as Parquet."""

from pathlib import Path

from echosql.api import query
from echosql.api.results import Summary
from echosql.errors import SettingError
from echosql.formats.write import write_batches
from echosql.notices import inform
from echosql.store import schema
from echosql.store.steps import Store


def write(store: Store, folder: Path) -> Summary:
    """A file for each documented view. A file that is there already is never overwritten."""
    schema.publish_once(store)
    names = store.query("store/public")["name"].to_pylist()
    paths = {name: folder / f"{name}.parquet" for name in names}
    try:
        folder.mkdir(exist_ok=True)
        taken = [path for path in paths.values() if path.exists()]
    except OSError as error:
        raise SettingError(
            f"Cannot make the folder {folder}: {error.strerror}. Give another path."
        ) from error
    if taken:
        raise SettingError(f"{taken[0]} exists, and stays. Give a new or empty folder.")
    rows: dict[str, int] = {}
    try:
        for name, path in paths.items():
            rows[name] = write_batches(query.batches(store, f'FROM "{name}"', {}), path)
    except BaseException:
        for name in rows:
            paths[name].unlink()
        raise
    inform(f"Wrote {len(rows)} tables to {folder}: {', '.join(rows)}.")
    return Summary(path=str(folder), rows=rows)
