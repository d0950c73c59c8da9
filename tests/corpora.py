"""Made-up documents whose classes can be learned, but not perfectly."""

import numpy as np
import pyarrow as pa

from echosql import methods

CLASSES = 12
LABELS = [f"c{number:02}" for number in range(CLASSES)]
NAMES = {label: f"Topic {label[1:]}" for label in LABELS}
HIERARCHY = [("root", f"branch{number}") for number in range(CLASSES // 4)] + [
    (f"branch{number // 4}", label) for number, label in enumerate(LABELS)
]


def word(number):
    """A distinct, pronounceable word for each number."""
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    return "".join(syllables[(number * 31 + 7) // 70**place % 70] for place in range(3))


def topics(n, seed=0, most_labels=1):
    """A document mixes words of its classes, of their branches, of any class, and common ones."""
    random = np.random.default_rng(seed)
    texts, labels = [], []
    for row in range(n):
        more = random.choice(CLASSES, random.integers(most_labels))
        classes = sorted({row % CLASSES, *more.tolist()})
        own = random.choice(classes, 12)
        numbers = [
            *(100 + 20 * own[:4] + random.integers(20, size=4)),
            *(40 + 20 * (own[4:] // 4) + random.integers(20, size=8)),
            *random.integers(100, 100 + 20 * CLASSES, size=6),
            *random.integers(40, size=random.integers(4, 20)),
        ]
        words = [word(int(number)) for number in random.permutation(numbers)]
        texts.append(" ".join(words[:4]).capitalize() + "\n" + " ".join(words[4:]) + ".")
        labels.append([LABELS[number] for number in classes])
    ids = [f"doc-{seed}-{row}" for row in range(n)]
    return pa.table({"id": ids, "text": texts, "labels": labels})


def options(method):
    """What ``train`` is given. These words are in no knowledge base or dictionary."""
    chosen = {"method": method, "names": NAMES, "hierarchy": HIERARCHY}
    if methods.family(method) == "hin":
        return chosen | {"kb": "none"}
    return chosen | ({"lemmas": "none"} if method == "ranked" else {})
