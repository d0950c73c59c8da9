"""What corrections do to the texts around them, and to accuracy elsewhere.

    python -m tests.benchmarks.corrections DATA_FOLDER [--sets NAME...] [--parts NAME...]

Models are trained on ``train``. Corrections and the texts that they are judged on are different
rows of ``dev``. "At once" is with the overlay alone, as a server answers before it refits.
"""

import argparse
import random
import shutil
import tempfile
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path
from statistics import mean

import numpy as np
import pyarrow.parquet as pq

import echosql
from echosql.api import change
from echosql.corrections.journal import Correction
from echosql.corrections.overlay import beliefs

MOVED, DRAWS = 10, 5
REFITTED_KINDS = 10
PARTS = ("class", "mistakes", "half", "ordinary", "audited")


class Trial:
    """A model, with its own ranking of some texts."""

    def __init__(self, model, texts):
        self.model, self.texts, self.classifier = model, texts, model.classifier
        self.block = self.classifier.corpus.block_of_texts(texts)
        self.ranking = self.classifier.method.score(self.block, 10)
        self.before = self.best([])
        self.alone = np.array([*self.classifier.labels.to_pylist(), ""])[self.ranking.classes[:, 0]]
        """Each text's best label by the method, without the overlay."""

    def corrections(self, rows, labels):
        """Those that give each of these texts a list of labels."""
        block = self.classifier.corpus.block_of_texts([self.texts[row] for row in rows])
        believed = beliefs(self.classifier.score(block, 10), self.classifier.labels, labels)
        return [
            Correction(datetime(2030, 1, 1) + timedelta(seconds=n), self.texts[row], new, *belief)
            for n, (row, new, belief) in enumerate(zip(rows, labels, believed, strict=True))
        ]

    def best(self, corrections):
        """Each text's best label, at once."""
        overlay = self.classifier.overlay.extended(corrections)
        ranking = overlay.apply(self.block, self.ranking)
        return np.array([*overlay.labels.to_pylist(), ""])[ranking.classes[:, 0]]

    def refitted(self, corrections):
        """The trial of a copy of the model, with the corrections folded in."""
        path = shutil.copy(self.model.path, self.model.path.with_name("refitted.duckdb"))
        change.correct(path, self.model.budget, corrections)
        return Trial(echosql.load(path), self.texts)


def right(best, truth, rows):
    return 100 * mean(best[row] in truth[row] for row in rows)


def rerouting(trial, kinds, truth, chance):
    """Ten texts of each kind in turn go to another class; then those of ten kinds, with a refit."""
    classes, moves = sorted({labels[0] for labels in truth}), []
    for rows in chance.sample(list(kinds.values()), len(kinds)):
        rows = chance.sample(rows, len(rows))
        target = chance.choice([label for label in classes if label not in truth[rows[0]]])
        moves.append((rows[:MOVED], rows[MOVED:], target))
    everything, followed, lost = set(range(len(truth))), [], []
    for given, later, target in moves:
        after = trial.best(trial.corrections(given, [[target]] * MOVED))
        others = everything - {*given, *later}
        followed.append(100 * np.mean(after[later] == target))
        lost.append(right(after, truth, others) - right(trial.before, truth, others))
    print(
        f"    at once: {mean(followed):.0f}% follow, most of them for "
        f"{sum(it > 50 for it in followed)} of {len(moves)} kinds; elsewhere {mean(lost):+.2f}"
    )
    moves = moves[:REFITTED_KINDS]
    rows = [row for given, _, _ in moves for row in given]
    targets = [[target] for _, _, target in moves for _ in range(MOVED)]
    after = trial.refitted(trial.corrections(rows, targets)).before
    others = everything - {row for given, later, _ in moves for row in given + later}
    share = mean(100 * np.mean(after[later] == target) for _, later, target in moves)
    change_ = right(after, truth, others) - right(trial.before, truth, others)
    print(f"    {len(moves)} kinds, refitted: {share:.0f}% follow; elsewhere {change_:+.2f}")


def variants(text, chance):
    words = text.split()
    at = chance.randrange(len(words))
    longest = max(words, key=len)
    return {
        "case and punctuation": text.upper().rstrip("?.") + "!",
        "a greeting": f"Hello, {text} Thanks",
        "a word dropped": " ".join(words[:at] + words[at + 1 :]),
        "the longest word misspelt": text.replace(longest, longest[:1] + longest[2:], 1),
    }


def mistakes(trial, truth, chance):
    """One text at a time gets a wrong label, chosen at random."""
    classes, followed, harmed = sorted({labels[0] for labels in truth}), defaultdict(list), []
    correct = np.array([best in labels for best, labels in zip(trial.before, truth, strict=True)])
    for row in chance.sample(range(len(truth)), 100):
        wrong = chance.choice([label for label in classes if label not in truth[row]])
        given = trial.corrections([row], [[wrong]])
        spoiled = (trial.best(given) != trial.before) & correct
        harmed.append(int(spoiled.sum() - spoiled[row]))
        changed = variants(trial.texts[row], chance)
        after = Trial(trial.model, list(changed.values())).best(given)
        for name, label in zip(changed, after, strict=True):
            followed[name].append(label == wrong)
    shares = (f"{name} {np.mean(hits):.0%}" for name, hits in followed.items())
    print(f"  variants that follow: {', '.join(shares)}")
    print(
        f"  one mistake spoils {mean(harmed):.2f} of {len(truth):,} others; at most {max(harmed)}"
    )


def ordinary(trial, truth):
    """People correct the model's errors in two thirds of the texts. The rest are measured."""
    changes = []
    for seed in range(DRAWS):
        rows = random.Random(seed).sample(range(len(truth)), len(truth))
        seen, later = rows[: 2 * len(rows) // 3], rows[2 * len(rows) // 3 :]
        errors = [row for row in seen if trial.before[row] not in truth[row]]
        corrections = trial.corrections(errors, [truth[row] for row in errors])
        refitted = trial.refitted(corrections)
        answers = trial.before, trial.best(corrections), refitted.before, refitted.alone
        before, *after = (right(best, truth, later) for best in answers)
        changes.append(np.array(after) - before)
    names = "at once", "refitted", "refitted, without the overlay"
    for name, values in zip(names, np.transpose(changes), strict=True):
        print(
            f"  about {len(errors)} errors corrected, {name}: {values.mean():+.2f} "
            f"({values.min():+.2f} to {values.max():+.2f})"
        )


def audited(train, dev, folder, chance):
    """A tenth of the training labels are confused with their nearest class, and then mended."""
    trial = Trial(echosql.load(folder / "model.duckdb"), dev["text"])
    labels, confused = trial.classifier.labels.to_pylist(), defaultdict(list)
    for first, second in trial.ranking.classes[:, :2].tolist():
        confused[labels[first]].append(labels[second])
    nearest = {label: max(sorted(set(them)), key=them.count) for label, them in confused.items()}
    noisy, wrong = (
        list(train["labels"]),
        chance.sample(range(len(train["id"])), len(train["id"]) // 10),
    )
    for row in wrong:
        noisy[row] = [nearest.get(noisy[row][0], noisy[row][0])]
    model = echosql.train(train | {"labels": noisy}, folder / "noisy.duckdb")
    model.learn([{"id": train["id"][row], "labels": train["labels"][row]} for row in wrong])
    mended, rows = Trial(model, dev["text"]), range(len(dev["text"]))
    print(
        f"  {len(wrong):,} labels mended: {right(mended.before, dev['labels'], rows):.2f}; "
        f"without the overlay {right(mended.alone, dev['labels'], rows):.2f}"
    )


def measure(name, data, folder, parts):
    train, dev = (
        pq.read_table(data / name / f"{part}.parquet", columns=["id", "text", "labels"]).to_pydict()
        for part in ("train", "dev")
    )
    print(name)
    truth, kinds = dev["labels"], defaultdict(list)
    for row, labels in enumerate(truth):
        kinds[labels[0]].append(row)
    trial = Trial(echosql.train(train, folder / "model.duckdb"), dev["text"])
    if "class" in parts:
        print("  a whole class is moved")
        rerouting(trial, kinds, truth, random.Random(0))
    if "mistakes" in parts:
        mistakes(trial, truth, random.Random(0))
    if "half" in parts:
        print("  classes are merged in pairs, and one half of a class is moved")
        order = random.Random(0).sample(sorted(kinds), len(kinds))
        merged = {label: [order[place - place % 2]] for place, label in enumerate(order)}
        coarse = train | {"labels": [merged[labels[0]] for labels in train["labels"]]}
        halves = Trial(echosql.train(coarse, folder / "coarse.duckdb"), dev["text"])
        rerouting(halves, kinds, [merged[labels[0]] for labels in truth], random.Random(0))
    if "ordinary" in parts:
        ordinary(trial, truth)
    if "audited" in parts:
        audited(train, dev, folder, random.Random(0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=["banking77", "clinc150"])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    given = parser.parse_args()
    for name in given.sets:
        with tempfile.TemporaryDirectory() as folder:
            measure(name, given.data, Path(folder), given.parts)


if __name__ == "__main__":
    main()
