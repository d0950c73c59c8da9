"""Derives the files in wordnet/ from WordNet 3.0, as Debian's wordnet-base package ships it.

apt-get download wordnet-base && dpkg -x wordnet-base_*.deb unpacked
python data/derive_wordnet.py unpacked/usr/share/wordnet data/wordnet

The knowledge base is written as a model stores it, so run this when importing changes too.
"""

import argparse
import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import echosql
from echosql.methods.hin.knowledge.base import TABLES

FIRST_NOUN_FILE = 3
DOMAINS = (  # noqa: SIM905
    "top act animal artifact attribute body cognition communication event feeling food group "
    "location motive object person phenomenon plant possession process quantity relation shape "
    "state substance time"
).split()
RELATIONS = {
    "@": "hypernym",
    "@i": "instance_of",
    "#m": "member_of",
    "#p": "part_of",
    "#s": "substance_of",
    ";c": "topic",
    ";r": "region",
    ";u": "usage",
}
HELD_OUT_ONE_IN = 5

Rows = list[tuple[Any, ...]]


@dataclass(frozen=True)
class Synset:
    id: str
    file: int
    words: list[str]
    lexical_ids: list[int]
    pointers: list[tuple[str, str]]
    gloss: str

    @property
    def hypernyms(self) -> list[str]:
        return [target for symbol, target in self.pointers if symbol in ("@", "@i")]


def lines(path: Path) -> list[str]:
    return path.read_text(encoding="ascii").splitlines()


def records(path: Path) -> Iterator[str]:
    """A database file's lines, without the licence, whose lines are indented."""
    return (line for line in lines(path) if not line.startswith(" "))


def read_synset(line: str) -> Synset:
    head, gloss = line.split(" | ", 1)
    offset, file, part, n_words, *rest = head.split()
    end = 2 * int(n_words, 16)
    pointers = rest[end + 1 : end + 1 + 4 * int(rest[end])]
    return Synset(
        id=part + offset,
        file=int(file),
        words=[word.replace("_", " ") for word in rest[:end:2]],
        lexical_ids=[int(number, 16) for number in rest[1:end:2]],
        pointers=[
            (pointers[at], pointers[at + 2] + pointers[at + 1]) for at in range(0, len(pointers), 4)
        ],
        gloss=gloss.strip(),
    )


def aliases(source: Path, nouns: list[Synset]) -> Rows:
    """Each sense weighs its count in the tagged corpus, plus one over its rank."""
    tagged = {key: int(count) for key, _, count in map(str.split, lines(source / "cntlist.rev"))}
    ranks = {}
    for lemma, _, n_senses, *rest in map(str.split, records(source / "index.noun")):
        for rank, offset in enumerate(rest[-int(n_senses) :], 1):
            ranks[lemma, f"n{offset}"] = rank
    senses: dict[str, dict[str, float]] = defaultdict(dict)
    spellings = []
    for synset in nouns:
        for word, number in zip(synset.words, synset.lexical_ids, strict=True):
            lemma = word.lower().replace(" ", "_")
            count = tagged.get(f"{lemma}%1:{synset.file:02}:{number:02}::", 0)
            senses[lemma].setdefault(synset.id, count + 1 / ranks[lemma, synset.id])
            spellings.append((synset.id, word, lemma))
    return [
        (entity, word, round(senses[lemma][entity] / sum(senses[lemma].values()), 5))
        for entity, word, lemma in spellings
    ]


def knowledge_base(source: Path, nouns: list[Synset]) -> dict[str, tuple[str, Rows]]:
    names = {synset.id: synset.words[0] for synset in nouns}
    types: Rows = []
    triples: Rows = []
    for synset in nouns:
        domain = DOMAINS[synset.file - FIRST_NOUN_FILE]
        subtypes = sorted({f"{domain}/{names[parent]}" for parent in synset.hypernyms})
        types += [(synset.id, kind) for kind in subtypes or [domain]]
        triples += [
            (synset.id, RELATIONS[symbol], target)
            for symbol, target in dict.fromkeys(synset.pointers)
            if symbol in RELATIONS and target in names
        ]
    return {
        "entities": ("entity name", list(names.items())),
        "aliases": ("entity alias prior", aliases(source, nouns)),
        "types": ("entity type", types),
        "triples": ("head relation tail", triples),
    }


def corpus(synsets: list[Synset]) -> dict[str, tuple[str, Rows]]:
    train: Rows = []
    held_out: Rows = []
    for synset in synsets:
        if synset.hypernyms:
            digest = int.from_bytes(hashlib.sha256(synset.id.encode()).digest()[:8])
            part = train if digest % HELD_OUT_ONE_IN else held_out
            part.append((synset.id, f"{', '.join(synset.words)}: {synset.gloss}", synset.hypernyms))
    labels = {label for synset in synsets for label in synset.hypernyms}
    names = [(synset.id, ", ".join(synset.words)) for synset in synsets if synset.id in labels]
    return {
        "train": ("id text labels", train),
        "held_out": ("id text labels", held_out),
        "names": ("label name", names),
    }


def write(table: pa.Table, path: Path) -> None:
    pq.write_table(
        table, path, compression="zstd", compression_level=15, use_dictionary=["relation"]
    )


def write_rows(tables: dict[str, tuple[str, Rows]], folder: Path) -> None:
    for name, (header, rows) in tables.items():
        table = pa.table(list(map(list, zip(*rows, strict=True))), names=header.split())
        write(table, folder / f"{name}.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the folder that holds data.noun")
    parser.add_argument("target", type=Path)
    arguments = parser.parse_args()
    source, target = arguments.source, arguments.target
    nouns = [read_synset(line) for line in records(source / "data.noun")]
    verbs = [read_synset(line) for line in records(source / "data.verb")]
    target.mkdir(exist_ok=True)
    write_rows(corpus(nouns + verbs), target)
    with tempfile.TemporaryDirectory() as folder:
        write_rows(knowledge_base(source, nouns), Path(folder))
        model, documents = Path(folder, "model"), (["a poodle", "a violin"], ["dogs", "music"])
        echosql.train(documents, model, method="link-nb", kb=folder).close()
        with duckdb.connect(model, read_only=True) as stored:
            for name in TABLES:
                write(stored.table(name).to_arrow_table(), target / f"{name}.parquet")
    licence = [line[2:].partition(" ")[2] for line in lines(source / "data.noun") if line[0] == " "]
    (target / "LICENSE").write_text("".join(f"{line.rstrip()}\n" for line in licence))


if __name__ == "__main__":
    main()
