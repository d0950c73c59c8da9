"""Seeded corpora in the shape of the LSHTC challenges' sets. They say nothing of accuracy.

Terms and class sizes follow Zipf's law. Classes are the leaves of a tree, each node has a topic,
and a document mixes common words with the topics on the paths to its classes.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

LEVELS = 4
TOPICAL = 0.4
TOPIC_TERMS = 2000
AT_ONCE = 20_000
VECTOR = 128


@dataclass(frozen=True)
class Shape:
    train: int
    test: int
    classes: int
    terms: int
    tokens: int
    """In a document, on average; repeats make its distinct terms fewer."""
    labels: float = 1.0


SHAPES = {
    "dmoz": Shape(400_000, 100_000, 28_000, 600_000, 190),
    "wikipedia": Shape(2_400_000, 100_000, 325_000, 1_600_000, 47, 3.0),
}


def zipf(uniform, n, start=1):
    """Ranks below n, whose chances fall as 1 / (rank + start)."""
    return (start * ((n + start) / start) ** uniform).astype(np.int64).clip(
        max=n + start - 1
    ) - start


def spellings(n):
    """Distinct words, the commonest short."""
    syllables = pa.array([first + second for first in "bcdfghjklmnprstvwxyz" for second in "aeiou"])
    numbers = np.arange(n)
    parts = [
        syllables.take(
            pa.array(
                (numbers // 100**place + 37 * numbers * bool(place)) % 100,
                mask=(numbers < 100**place) & bool(place),
            )
        )
        for place in range(4)
    ]
    return pc.binary_join_element_wise(*parts, "", null_handling="skip")


def batch(shape, words, first, n, seed):
    random = np.random.default_rng([seed, first])
    counts = 1 + random.poisson(shape.labels - 1, n)
    starts = np.r_[0, np.cumsum(counts)]
    # Scattering the ranks over the tree keeps large classes from being each other's siblings.
    ranks = zipf(random.random(starts[-1]), shape.classes, shape.classes // 1000 + 1)
    classes = ranks * 104_729 % shape.classes
    near = (np.repeat(classes[starts[:-1]], counts) + ranks % 200) % shape.classes
    further = np.diff(np.repeat(np.arange(n), counts), prepend=-1) == 0
    classes = np.where(further & (random.random(len(ranks)) < 0.5), near, classes)

    lengths = 1 + random.gamma(2, (shape.tokens - 1) / 2, n).astype(np.int64)
    terms = zipf(random.random(lengths.sum(), np.float32), shape.terms, 2)
    topical = np.flatnonzero(random.random(len(terms), np.float32) < TOPICAL)
    owners = np.repeat(np.arange(n), lengths)[topical]
    leaves = classes[starts[owners] + random.integers(counts[owners])]
    levels = random.integers(LEVELS, size=len(topical))
    nodes = leaves // (shape.classes ** (np.arange(LEVELS) / LEVELS)).astype(np.int64)[levels]
    keys = (nodes * LEVELS + levels) * TOPIC_TERMS + zipf(random.random(len(nodes)), TOPIC_TERMS, 3)
    keys = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    terms[topical] = 200 + zipf(keys / 2.0**64, shape.terms - 200, 500)

    tokens = pa.ListArray.from_arrays(np.r_[0, np.cumsum(lengths)], words.take(terms))
    labels = pa.ListArray.from_arrays(starts, pa.array(classes).cast(pa.string()))
    ids = np.arange(first, first + n)
    return pa.table({"id": ids, "text": pc.binary_join(tokens, " "), "labels": labels})


def write(shape, n, path, seed=0):
    """A Parquet file of n documents, unless it exists."""
    if not path.exists():
        words, partial = spellings(shape.terms), path.with_suffix(".part")
        with pq.ParquetWriter(partial, batch(shape, words, 0, 1, seed).schema) as file:
            for first in range(0, n, AT_ONCE):
                file.write_table(batch(shape, words, first, min(AT_ONCE, n - first), seed))
        partial.rename(path)
    return path


def enrich(path, unlabelled=False):
    """A copy of a file with three fields and a vector, each of which hints at the first label.

    With ``unlabelled``, every third document loses its labels.
    """
    rows, random = pq.read_table(path), np.random.default_rng(len(path.name))
    classes, n = pc.list_element(rows["labels"], 0).cast(pa.int64()).to_numpy(), len(rows)
    centres = np.random.default_rng(0).standard_normal((classes.max() + 1, VECTOR), np.float32)
    vectors = centres[classes] + 3 * random.standard_normal((n, VECTOR), np.float32)
    tags = np.stack([classes * 20 + random.integers(200, size=n), zipf(random.random(n), n)], 1)
    columns = {
        "shelf": pa.array(classes // 50 + random.integers(8, size=n)).cast(pa.string()),
        "tags": pa.FixedSizeListArray.from_arrays(pa.array(tags.ravel()).cast(pa.string()), 2),
        "year": 1950 + classes % 30 + random.integers(40, size=n),
        "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), VECTOR),
    }
    if unlabelled:
        columns["labels"] = rows["labels"].take(pa.array(np.arange(n), mask=np.arange(n) % 3 == 2))
    target = path.with_stem(f"{path.stem}-enriched")
    pq.write_table(pa.table({name: rows[name] for name in rows.column_names} | columns), target)
    return target


def names(shape, path):
    """A file that gives each class a name of two words, which say nothing of its documents."""
    words = spellings(shape.terms).to_pylist()
    pairs = zipf(np.random.default_rng(0).random((shape.classes, 2)), shape.terms, 500)
    path.write_text("".join(f"{at}\t{words[a]} {words[b]}\n" for at, (a, b) in enumerate(pairs)))
    return path
