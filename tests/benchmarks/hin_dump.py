"""Imports a synthetic dump in the form of Wikidata's, and trains on texts about its entities.

python -m tests.benchmarks.hin_dump WORK_FOLDER [--scale 0.01]

At scale 1 the dump has 10 million entities and 50 million triples, and a label for each entity.
Its largest hubs have over a million links, and its commonest names over a thousand senses. It is
written once, and found again by later runs.
"""

import argparse
import sys
from pathlib import Path

import duckdb

from tests.benchmarks.peers.process import timed

ENTITIES, TRIPLES_EACH, PROPERTIES, CLASSES, DOCUMENTS = 10_000_000, 5, 500, 5_000, 10_000
MACROS = """
CREATE MACRO uniform(n, salt) AS (hash(hash(n) + salt::HUGEINT) % 1000000007) / 1000000007;
CREATE MACRO zipf(n, salt, size) AS floor(pow(size, uniform(n, salt)))::BIGINT;
CREATE MACRO syllable(n) AS 'bdfgklmnprstvz'[n % 14 + 1] || 'aeiou'[n // 14 % 5 + 1];
CREATE MACRO word(n) AS
    syllable(n) || syllable(n // 70) || syllable(n // 4900) || if(n < 343000, '', 'n');
CREATE MACRO proper(n) AS upper(word(n)[1]) || word(n)[2:];
-- A tenth of the names are single words, and a few of those are very common.
CREATE MACRO name(n) AS CASE
    WHEN n % 10 = 0 THEN proper(300 + zipf(n, 1, 600000))
    ELSE proper(zipf(n, 1, 20000)) || ' ' || proper((uniform(n, 2) * 600000)::BIGINT)
        || if(n % 10 = 1, ' (' || word(n % 50) || ')', '')
END;
CREATE MACRO property(n, k) AS if(k = 0, 31, 300 + zipf(n, 10 + k, {properties}));
CREATE MACRO tail(n, k) AS if(k = 0, zipf(n, 3, {classes}), zipf(n, 20 + k, {entities}));
CREATE MACRO item(id) AS '<http://www.wikidata.org/entity/' || id || '> ';
CREATE MACRO direct(n) AS '<http://www.wikidata.org/prop/direct/P' || n || '> ';
CREATE MACRO label(text) AS '<http://www.w3.org/2000/01/rdf-schema#label> "' || text || '"@en .';
"""
DUMP = """
SELECT item('Q' || n) || CASE
    WHEN k = -1 THEN label(name(n))
    WHEN k = -2
        THEN '<http://www.w3.org/2004/02/skos/core#altLabel> "' || name(n + 7e7::INT) || '"@en .'
    WHEN k = 0 AND n <= {classes} THEN direct(279) || item('Q' || (1 + n // 5)) || '.'
    ELSE direct(property(n, k)) || item('Q' || tail(n, k)) || '.'
END
FROM (SELECT range AS n, unnest(range(-2, {each})) AS k FROM range(1, {entities} + 1))
WHERE k <> -2 OR n % 4 = 0
UNION ALL
SELECT item('P' || range) || label(word(range) || ' of') FROM range(1, 301 + {properties})
"""
# Each text states five facts of three entities. Its label is what kind of thing the first is.
TEXTS = """
SELECT string_agg(
    name(n) || ' is ' || word(property(n, k)) || ' of ' || name(tail(n, k)) || ', and '
        || word(zipf(n + d, 30 + k, 5000)) || ' the ' || word(zipf(n + d, 40 + k, 5000)) || '.',
    ' ' ORDER BY part, k
) AS text, 'class' || (arg_min(tail(n, 0), part) % 20) AS label
FROM (
    SELECT d.range AS d, part.range AS part, k.range AS k,
        1 + (uniform(d.range, 50 + part.range) * ({entities} - 1))::BIGINT AS n
    FROM range({documents}) AS d, range(3) AS part, range({each}) AS k
)
GROUP BY d ORDER BY d
"""


def write(dump, texts, entities, documents):
    sizes = {"entities": entities, "documents": documents, "each": TRIPLES_EACH}
    sizes |= {"properties": PROPERTIES, "classes": CLASSES}
    with duckdb.connect() as connection:
        connection.execute(MACROS.format(**sizes))
        part = dump.with_suffix(".part")
        options = "FORMAT csv, HEADER false, QUOTE '', ESCAPE '', DELIMITER '\t', COMPRESSION zstd"
        connection.execute(f"COPY ({DUMP.format(**sizes)}) TO '{part}' ({options})")
        connection.sql(TEXTS.format(**sizes)).write_parquet(str(texts))
        part.rename(dump)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--documents", type=int, default=DOCUMENTS)
    parser.add_argument("--steps", nargs="*", default=["kb", "train"], choices=["kb", "train"])
    given = parser.parse_args()
    folder = given.work / f"{given.scale:g}-{given.documents}"
    folder.mkdir(parents=True, exist_ok=True)
    names = ("dump.nt.zst", "texts.parquet", "kb.duckdb", "model.duckdb")
    dump, texts, kb, model = (folder / name for name in names)
    if not dump.exists():
        write(dump, texts, int(ENTITIES * given.scale), given.documents)
    commands = {
        "kb": (dump, "-o", kb),
        "train": (texts, "--method", "hin", "--kb", kb, "-o", model),
    }
    for step in given.steps:
        arguments = commands[step]
        measured = timed(
            [sys.executable, "-m", "echosql", step, *arguments], folder / f"{step}.log"
        )
        print(
            f"{step}: {measured['seconds']:.1f} s, {measured['megabytes']:,.0f} MB of memory, "
            f"a file of {arguments[-1].stat().st_size / 1e6:,.0f} MB"
        )


if __name__ == "__main__":
    main()
