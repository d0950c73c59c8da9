"""One document as the app shows it: its marked text, its suggestions, and documents like it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from echosql.api.explain import explain
from echosql.server.review.catalogue import Catalogue, Entry
from echosql.server.review.holdings import Holdings
from echosql.server.review.insight import Doubt
from echosql.types import NO_CLASS, Documents

SHOWN_OF_ONE, SHOWN_OF_SEVERAL = 5, 9
EXPLAINED = 3
"""The best classes, whose evidence is gathered."""
MOST_SIMILAR, EXCERPT = 4, 220
LEAST_SHARE, STRONG_SHARE = 0.04, 0.15
"""Of a class's evidence, for a word to be marked, and marked strongly."""
MOST_MARKS = 1000
LONGEST_TITLE = 300


class Piece(NamedTuple):
    """A run of the text."""

    text: str
    classes: Sequence[int] = ()
    """The places, among the choices, of the classes that it speaks for."""
    strong: bool = False


class Choice(NamedTuple):
    """A class that may be ticked."""

    entry: Entry
    score: float | None = None
    ticked: bool = False
    note: str = ""
    reasons: Sequence[str] = ()


class Example(NamedTuple):
    """A labelled document, in short."""

    id: str
    text: str
    names: list[str]


@dataclass(frozen=True)
class Card:
    """All that is shown of one document."""

    id: object
    title: list[Piece]
    body: list[Piece]
    fields: list[tuple[str, str]]
    choices: list[Choice]
    first: str | None
    """The label of the first suggestion."""
    similar: list[Example]
    probabilistic: bool
    correction: str | None
    """How an earlier decision bears on the suggestions."""


def card(
    holdings: Holdings, batch: Documents, held: str | None = None, doubts: Sequence[Doubt] = ()
) -> Card:
    """For a batch of one. If it is the document ``held``, its labels lead and are ticked."""
    classifier, catalogue = holdings.version.classifier, holdings.version.derived(Catalogue)
    shown = SHOWN_OF_SEVERAL if holdings.usually_several else SHOWN_OF_ONE
    ranking = classifier.rank(classifier.block(batch), classifier.width(shown))
    decided = int(ranking.decided[0])
    best = list(zip(ranking.classes[0].tolist(), ranking.scores[0].tolist(), strict=True))
    scores = {classifier.labels[it].as_py(): s for it, s in best[: max(shown, decided)] if it >= 0}
    explanation = explain(classifier, batch, None, EXPLAINED)
    evidence = {it["label"]: it for it in explanation["classes"]}

    notes = _notes(holdings.labels(held) if held else [], doubts)
    ticked = holdings.labels(held) if held else list(scores)[:decided]
    labels = list(dict.fromkeys([*notes, *scores]))[: max(shown, len(notes), len(ticked))]
    choices = [
        Choice(
            catalogue.entry(label),
            # The model has learned a held document's labels, so its scores would only repeat them.
            None if held else scores.get(label),
            label in ticked,
            notes.get(label, ""),
            () if held or label not in evidence else evidence[label]["reasons"],
        )
        for label in labels
    ]
    spans = {at: evidence[label]["spans"] for at, label in enumerate(labels) if label in evidence}
    neighbours = [*it["tables"].get("similar_documents", ()) for it in evidence.values()]
    neighbours.sort(key=lambda row: -row["similarity"])
    ids = list(dict.fromkeys(row["id"] for row in neighbours if row["id"] != held))
    entries = batch["fields"][0].as_py() or [] if "fields" in batch.schema.names else []
    return Card(
        batch["id"][0].as_py(),
        *_titled(explanation["text"] or "", spans),
        [(entry["name"], entry["value"]) for entry in entries],
        choices,
        next(iter(scores), None),
        examples(holdings, ids[:MOST_SIMILAR]),
        classifier.method.probabilistic,
        None if held else explanation["correction"],
    )


def _notes(labels: Iterable[str], doubts: Sequence[Doubt]) -> dict[str, str]:
    """A word on each label that a document has, and on each that ``audit`` would give it."""
    notes = dict.fromkeys(labels, "current")
    for doubt in doubts:
        if doubt.label in notes:
            notes[doubt.label] = "doubtful"
        if doubt.suggested and doubt.suggested != NO_CLASS:
            notes.setdefault(doubt.suggested, "likelier" if doubt.label else "missing")
    return notes


def examples(holdings: Holdings, ids: Sequence[str]) -> list[Example]:
    """Some held documents, with the labels that they have now."""
    name, texts = holdings.version.derived(Catalogue).name, holdings.excerpts(ids, EXCERPT)
    return [
        Example(id, text, list(map(name, holdings.labels(id))))
        for id, text in zip(ids, texts, strict=True)
    ]


def _titled(
    text: str, spans: Mapping[int, Sequence[tuple[int, int, float]]]
) -> tuple[list[Piece], list[Piece]]:
    """A short first line, if more follows, and the rest. ``spans`` are each choice's."""
    marks: dict[tuple[int, int], dict[int, float]] = {}
    for choice, its in spans.items():
        for start, end, share in [span for span in its if span[2] >= LEAST_SHARE][:MOST_MARKS]:
            marks.setdefault((start, end), {})[choice] = share

    def pieces(at: int, stop: int) -> list[Piece]:
        found = []
        for (start, end), shares in sorted(marks.items()):
            if at <= start and end <= stop:
                strong = max(shares.values()) >= STRONG_SHARE
                found += [Piece(text[at:start]), Piece(text[start:end], list(shares), strong)]
                at = end
        return [*found, Piece(text[at:stop])]

    cut = text.find("\n", 0, LONGEST_TITLE)
    if cut <= 0 or not text[:cut].strip() or not text[cut:].strip():
        return [], pieces(0, len(text))
    return pieces(0, cut), pieces(len(text) - len(text[cut:].lstrip()), len(text))
