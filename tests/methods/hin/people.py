"""A knowledge base of people, with some facts missing, and sentences that state them all."""

import pyarrow as pa

PEOPLE = [
    *("Ada Quill", "Bruno Vance", "Cleo Marsh", "Dario Fenn", "Edith Rook", "Felix Thorn"),
    *("Greta Wilde", "Hugo Crane", "Irma Stroud", "Jonas Pike", "Kira Blythe", "Lars Ember"),
]
TOWNS = ["Aldwick", "Brenmoor", "Calder", "Dunmere"]
FIRMS = ["Orbix", "Pellam", "Quorra"]
BORN = [(person, "birthPlace", TOWNS[at % 4]) for at, person in enumerate(PEOPLE)]
EMPLOYED = [(person, "employer", FIRMS[at % 3]) for at, person in enumerate(PEOPLE)]
MISSING = [BORN[0], EMPLOYED[1]]
KINDS = {"person": PEOPLE, "place": TOWNS, "firm": FIRMS}
TABLES = {
    "entities": [("entity", "name"), *((name, name) for name in PEOPLE + TOWNS + FIRMS)],
    "types": [("entity", "type"), *((name, kind) for kind in KINDS for name in KINDS[kind])],
    "triples": [
        ("head", "relation", "tail"),
        *(fact for fact in BORN + EMPLOYED if fact not in MISSING),
    ],
}
STATED = {
    **{f"{fact[0]} first saw the light in {fact[2]}.": fact for fact in BORN},
    **{f"{fact[2]} pays the wages of {fact[0]}.": fact for fact in EMPLOYED},
}
UNRELATED = [f"{one} never met {other}." for one, other in zip(PEOPLE, PEOPLE[::-1], strict=True)]


def documents(texts=(*STATED, *UNRELATED)):
    """Each text is its own id."""
    labels = ["work" if "wages" in text else "life" for text in texts]
    return pa.table({"id": texts, "text": texts, "label": labels})
