"""Two models' outcomes side by side: the measures, the classes and the documents that differ."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.analysis import evaluate, intervals, measures
from echosql.analysis.outcome import Outcome
from echosql.types import Array


@dataclass(frozen=True)
class Comparison:
    """Both outcomes are of the same documents, in one order, and number the classes alike.

    A difference is this model's figure less the other's.
    """

    own: Outcome
    other: Outcome

    def take(self, places: Array) -> Comparison:
        """For some of the documents."""
        return Comparison(self.own.take(places), self.other.take(places))

    def measures(self) -> dict[str, float]:
        """For each headline measure, the other model's, and the difference with its interval."""
        found: dict[str, float] = {}
        others = measures.headlines(self.other)
        for name, own in measures.headlines(self.own).items():
            if name in others:
                low, high = intervals.paired(own, others[name])
                found |= {
                    f"{name}_other": others[name].value,
                    f"{name}_difference": own.value - others[name].value,
                    f"{name}_difference_low": low,
                    f"{name}_difference_high": high,
                }
        changed, gains = self._changed()
        return found | {
            "documents_changed": len(changed),
            "documents_better": int((gains > 0).sum()),
            "documents_worse": int((gains < 0).sum()),
        }

    def classes(self) -> pa.Table:
        """A row for each class that is true or predicted by either, the greatest gain first.

        A gain is the difference in F1 times the class's documents.
        """
        own, other = (measures.counts(outcome, axis=0) for outcome in (self.own, self.other))
        f1, other_f1 = (measures.rates(*counts)["f1"] for counts in (own, other))
        _, predicted, true = own
        seen = np.flatnonzero(true + predicted + other[1])
        seen = seen[np.lexsort((self.own.classes.order[seen], ((other_f1 - f1) * true)[seen]))]
        return (
            evaluate.class_rows(self.own, seen)
            .append_column("f1_other", pa.array(other_f1[seen]))
            .append_column("f1_difference", pa.array((f1 - other_f1)[seen]))
        )

    def changed_classes(self) -> pa.Table:
        """As ``classes``, without those whose F1 is the same."""
        return self.classes().filter(pc.field("f1_difference") != 0)

    def changed_documents(self, ids: pa.Array) -> pa.Table:
        """A row for each document whose predicted labels differ.

        ``ids`` are those of all the documents given, labelled or not.
        """
        changed, gains = self._changed()
        rows, classes = self.own.rows[changed], self.own.classes
        verdicts = pa.array(["worse", "different", "better"])
        return pa.table(
            {
                "row": rows + 1,
                "id": ids.take(rows),
                "change": verdicts.take(np.sign(gains).astype(np.int8) + 1),
                "labels": classes.lists(self.own.truth[changed]),
                "predicted": classes.lists(self.own.predicted[changed]),
                "predicted_other": classes.lists(self.other.predicted[changed]),
            }
        )

    def _changed(self) -> tuple[Array, Array]:
        """The documents whose predicted labels differ, and what each gained in accuracy."""
        changed = np.flatnonzero((self.own.predicted != self.other.predicted).sum(axis=1))
        return changed, (measures.overlaps(self.own) - measures.overlaps(self.other))[changed]
