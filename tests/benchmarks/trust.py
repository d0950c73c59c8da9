"""Whether the default method's probabilities and forecasts can be trusted, case by case.

python -m tests.benchmarks.trust DATA_FOLDER --work FOLDER [--cases ...]
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.metrics import roc_auc_score

import echosql
from tests.benchmarks.few import read, shots, svm

GREETING = (
    "Good morning dear team, I hope this message finds all of you well and that you are "
    "enjoying the lovely weather. "
)
PAIRS = [
    ("rec.sport.hockey", "sci.space"),
    ("comp.graphics", "soc.religion.christian"),
    ("rec.autos", "sci.med"),
]


def best(model, texts):
    """Each text's best score, its best label, and its predicted labels."""
    found = model.predict(list(texts)).to_pydict()
    scores = np.array([scores[0] if scores else 0 for scores in found["scores"]])
    return scores, [ranking[:1] for ranking in found["ranking"]], found["predicted"]


def right(found, rows):
    return 100 * np.mean([a == b for a, b in zip(found, rows["labels"].to_pylist(), strict=True)])


def of_classes(rows, labels):
    mask = pc.is_in(pc.list_element(rows["labels"], 0), pa.array(labels))
    return rows.filter(mask), rows.filter(pc.invert(mask))


def out_of_scope(data, train):
    model, dev = train(read(data / "clinc150")), read(data / "clinc150", "dev")
    inside, first, predicted = best(model, dev["text"].to_pylist())
    outside, _, answered = best(model, read(data / "clinc150", "out-of-scope")["text"].to_pylist())
    area = roc_auc_score(
        np.r_[np.ones(len(inside)), np.zeros(len(outside))], np.r_[inside, outside]
    )
    print(f"clinc150: AUROC {area:.3f}; no label for {np.mean([not it for it in answered]):.0%} of")
    print(f"  strays, which takes {right(first, dev):.2f}% right to {right(predicted, dev):.2f}%")


def two_groups(data, train):
    for pair in PAIRS:
        model = train(of_classes(read(data / "20ng"), pair)[0])
        own, others = of_classes(read(data / "20ng", "dev"), pair)
        strays, (scores, first, predicted) = (
            best(model, others["text"].to_pylist()[::4])[0],
            best(model, own["text"].to_pylist()),
        )
        print(
            f"{' and '.join(pair)}: {np.mean(strays >= 0.9):.1%} of other posts score 0.9, and "
            f"{np.mean(scores >= 0.9):.0%} of their own (mean {100 * scores.mean():.1f}, right "
            f"{right(first, own):.1f}, predicted {right(predicted, own):.1f}); "
            f'"the" {best(model, ["the"])[0][0]:.2f}'
        )


def padded(data, train):
    rows, dev = read(data / "banking77"), read(data / "banking77", "dev")
    model, peer, texts = train(rows), svm(rows), dev["text"].to_pylist()
    once, first, _ = best(model, texts[::10])
    often, again, _ = best(model, [" ".join([text] * 200) for text in texts[::10]])
    same = np.mean([a == b for a, b in zip(first, again, strict=True)])
    moved = np.abs(once - often).max()
    print(f"Repeated 200 times: same class {same:.1%}, score off by {moved:.3f} at most")
    random = np.random.default_rng(0)

    def mistyped(word):
        at = random.integers(len(word))
        return (
            word[:at] + chr(random.integers(97, 123)) + word[at + 1 :]
            if random.random() < 0.3
            else word
        )

    changed = {
        "As they are": texts,
        "After a greeting": [GREETING + text for text in texts],
        "A typing error in 30% of words": [" ".join(map(mistyped, text.split())) for text in texts],
    }
    for name, given in changed.items():
        (scores, first, predicted), by_peer = best(model, given), [it[:1] for it in peer(given)]
        print(
            f"{name}: {right(first, dev):.1f}% right ({right(predicted, dev):.1f}% predicted, mean "
            f"score {100 * scores.mean():.0f}); the SVM {right(by_peer, dev):.1f}%"
        )


def near_copies(data, train):
    random = np.random.default_rng(0)
    for name, size in (("banking77", 5), ("20ng", 15)):
        rows = shots(read(data / name), size, 0)[0].drop_columns("id").to_pylist()
        copies = rows + [
            row | {"text": f"{row['text']} {word} {random.integers(9999)}"}
            for row in rows
            for word in ("thanks", "please", "again")
        ]
        model = train(copies)
        forecast, truth = model.evaluate()["p@1"], model.evaluate(read(data / name, "dev"))["p@1"]
        print(f"{name}, each with three near copies: forecast {forecast:.3f}, truth {truth:.3f}")


CASES = {case.__name__: case for case in (out_of_scope, two_groups, padded, near_copies)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--cases", nargs="*", choices=CASES, default=CASES)
    options = parser.parse_args()
    for case in options.cases:
        CASES[case](options.data, lambda rows: echosql.train(rows, options.work / "trust.duckdb"))


if __name__ == "__main__":
    main()
