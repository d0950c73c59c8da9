"""The benchmark's data sets, as files that every system reads alike."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

SETS = ("tibsid", "rvk", "ddc", "yso-en", "wordnet", "20ng", "lshtc1")


@dataclass(frozen=True)
class DataSet:
    name: str
    train: Path
    dev: Path
    names: Path | None = None
    hierarchy: Path | None = None


def data_set(name, data, work):
    """One of ``SETS``. Those that are columns of tibsid get files of their own under ``work``."""
    data, folder = Path(data).resolve(), Path(data).resolve() / name
    if name == "lshtc1":
        files = folder / "train.txt.gz", folder / "validation.txt.gz"
        return DataSet(name, *files, hierarchy=folder / "cat_hier.txt")
    if name in ("rvk", "ddc"):
        folder = Path(work).resolve() / "sets" / name
        folder.mkdir(parents=True, exist_ok=True)
        for file in ("train.parquet", "dev.parquet"):
            if not (folder / file).exists():
                table = pq.read_table(data / "tibsid" / file, columns=["id", "text", name])
                table = table.filter(pc.greater(pc.list_value_length(table[name]), 0))
                pq.write_table(table.rename_columns({name: "labels"}), folder / file)
        extras = {"hierarchy": data / "tibsid" / f"{name}-hierarchy.tsv"}
    elif name == "20ng":
        extras = {"hierarchy": folder / "hierarchy.tsv"}
    else:
        # wordnet's hierarchy is left out: it holds a fifth of the dev file's answers.
        extras = {"names": folder / "names.tsv"}
    return DataSet(name, folder / "train.parquet", folder / "dev.parquet", **extras)
