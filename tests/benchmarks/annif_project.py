"""Trains an Annif project with the Omikuji backend, as the peer of the server's benchmark.

    python -m tests.benchmarks.annif_project DATA_FOLDER/tibsid ANNIF_ENVIRONMENT WORK_FOLDER

The environment is a Python 3.12 one with ``annif[omikuji]==1.5.*``. The backend keeps its defaults.
"""

import argparse
import os
import subprocess
from pathlib import Path

import pyarrow.parquet as pq

PROJECT = "omikuji"
CONFIGURATION = f"""[{PROJECT}]
name=Omikuji
language=en
backend=omikuji
analyzer=snowball(english)
vocab=subjects
"""
SENTENCE_FILES = ("abbrev_types.txt", "collocations.tab", "sent_starters.txt", "ortho_context.tab")


def environment(folder):
    """The variables under which Annif finds its project in ``folder``, and downloads nothing."""
    places = {"ANNIF_PROJECTS": "projects.cfg", "ANNIF_DATADIR": "data", "NLTK_DATA": "nltk"}
    return os.environ | {name: str(folder / place) for name, place in places.items()}


def train(data, annif, folder):
    """Make the project in ``folder``, unless it is there."""
    if (folder / "trained").exists():
        return
    sentences = folder / "nltk" / "tokenizers" / "punkt_tab" / "english"
    sentences.mkdir(parents=True, exist_ok=True)
    for name in SENTENCE_FILES:
        (sentences / name).touch()
    (folder / "projects.cfg").write_text(CONFIGURATION)
    pairs = [line.split("\t")[:2] for line in (data / "names.tsv").read_text().splitlines()]
    names = dict(reversed(pairs))
    (folder / "subjects.tsv").write_text("".join(f"<{uri}>\t{names[uri]}\n" for uri in names))
    with (folder / "train.tsv").open("w") as file:
        for row in pq.read_table(data / "train.parquet", columns=["text", "labels"]).to_pylist():
            subjects = " ".join(f"<{label}>" for label in row["labels"])
            print(" ".join(row["text"].split()), subjects, sep="\t", file=file)
    for command in (
        ["load-vocab", "subjects", folder / "subjects.tsv", "--language", "en"],
        ["train", PROJECT, folder / "train.tsv", "--jobs", "1"],
    ):
        subprocess.run([annif / "bin" / "annif", *command], env=environment(folder), check=True)
    (folder / "trained").touch()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "annif", "work"):
        parser.add_argument(name, type=lambda given: Path(given).absolute())
    given = parser.parse_args()
    train(given.data, given.annif, given.work / "annif")


if __name__ == "__main__":
    main()
