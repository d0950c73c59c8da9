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


class Grounds(NamedTuple):
    """The part of a card that takes queries. Decisions do not change it, so it can be got ahead."""

    text: str
    spans: dict[str, Sequence[tuple[int, int, float]]]
    """By label, as are the reasons."""
    reasons: dict[str, Sequence[str]]
    similar: dict[str, str]
    """The start of each similar document, by its id."""


def grounds(holdings: Holdings, batch: Documents, held: str | None = None) -> Grounds:
    """For a batch of one. The document ``held`` is not among its own similar ones."""
    explanation = explain(holdings.version.classifier, batch, None, EXPLAINED)
    classes = explanation["classes"]
    neighbours = [*it["tables"].get("similar_documents", ()) for it in classes]
    neighbours.sort(key=lambda row: -row["similarity"])
    ids = list(dict.fromkeys(row["id"] for row in neighbours if row["id"] != held))
    return Grounds(
        explanation["text"] or "",
        {it["label"]: it["spans"] for it in classes},
        {it["label"]: it["reasons"] for it in classes},
        holdings.excerpts(ids[:MOST_SIMILAR], EXCERPT),
    )


def card(
    holdings: Holdings,
    batch: Documents,
    held: str | None = None,
    doubts: Sequence[Doubt] = (),
    prepared: Grounds | None = None,
) -> Card:
    """For a batch of one. If it is the document ``held``, its labels lead and are ticked."""
    classifier, catalogue = holdings.version.classifier, holdings.version.derived(Catalogue)
    shown = SHOWN_OF_SEVERAL if holdings.usually_several else SHOWN_OF_ONE
    block, found = classifier.block(batch), prepared or grounds(holdings, batch, held)
    ranking = classifier.rank(block, classifier.width(shown))
    decided = int(ranking.decided[0])
    best = list(zip(ranking.classes[0].tolist(), ranking.scores[0].tolist(), strict=True))
    scores = {classifier.labels[it].as_py(): s for it, s in best[: max(shown, decided)] if it >= 0}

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
            () if held else found.reasons.get(label, ()),
        )
        for label in labels
    ]
    spans = {at: found.spans.get(label, ()) for at, label in enumerate(labels)}
    entries = batch["fields"][0].as_py() or [] if "fields" in batch.schema.names else []
    return Card(
        batch["id"][0].as_py(),
        *_titled(found.text, spans),
        [(entry["name"], entry["value"]) for entry in entries],
        choices,
        next(iter(scores), None),
        examples(holdings, found.similar),
        classifier.method.probabilistic,
        None if held else classifier.overlay.reason(block, classifier.method.score(block, 1)),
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


def examples(holdings: Holdings, excerpts: Mapping[str, str]) -> list[Example]:
    """Some held documents, given by id, with the labels that they have now."""
    name = holdings.version.derived(Catalogue).name
    return [Example(id, it, list(map(name, holdings.labels(id)))) for id, it in excerpts.items()]


def _titled(
    text: str, spans: Mapping[int, Sequence[tuple[int, int, float]]]
) -> tuple[list[Piece], list[Piece]]:
    """A short first line, if more follows, and the rest. ``spans`` are each choice's."""
    marks: dict[tuple[int, int], dict[int, float]] = {}
    for choice, its in spans.items():
        # In a long report no word has a great share.
        least = min(LEAST_SHARE, max((span[2] for span in its), default=0) / 3)
        for start, end, share in [span for span in its if span[2] >= least][:MOST_MARKS]:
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
