"""fastText on lower-cased words, trained for far longer than its default of five epochs.

With thousands of classes only the hierarchical softmax ends in minutes on a few cores.
"""

import random
import re
import time

import fasttext

from tests.benchmarks.peers.inputs import THREADS

PREFIX = "__label__"
FULL_SOFTMAX_CLASSES = 2000
UPDATES = 10_000_000
"""Documents times epochs, up to 100 epochs."""


def as_line(document):
    if isinstance(document, dict):
        return " ".join(term for term, count in document.items() for _ in range(round(count)))
    return " ".join(re.findall(r"\w+", document.lower()))


def train(documents, targets, folder, options):
    start = time.perf_counter()
    # fastText learns in file order, so a file sorted by class must be shuffled.
    examples = list(zip(targets, documents, strict=True))
    random.Random(0).shuffle(examples)
    file = folder / "train.txt"
    with file.open("w", encoding="utf-8") as lines:
        for own, document in examples:
            print(*(f"{PREFIX}{number}" for number in own), as_line(document), file=lines)
    seconds = time.perf_counter() - start
    loss = "softmax" if max(map(max, targets)) < FULL_SOFTMAX_CLASSES else "hs"
    epochs = max(5, min(100, UPDATES // len(documents)))
    settings = {"loss": loss, "epoch": epochs, "dim": 100, "thread": THREADS, "verbose": 0}
    try:
        model = fasttext.train_supervised(str(file), lr=1.0, **settings)
    except RuntimeError:  # It diverged.
        model = fasttext.train_supervised(str(file), lr=0.25, **settings)
    model.save_model(str(folder / "model.bin"))
    file.unlink()
    return seconds


class Model:
    def __init__(self, folder):
        self.model = fasttext.load_model(str(folder / "model.bin"))

    def vectorise(self, documents):
        return [as_line(document) for document in documents]

    def rank(self, lines, k):
        labels, scores = self.model.predict(lines, k=k)
        numbers = [[int(label.removeprefix(PREFIX)) for label in row] for row in labels]
        return numbers, [list(map(float, row)) for row in scores]
