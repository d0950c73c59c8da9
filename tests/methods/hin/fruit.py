"""A tiny knowledge base, and documents that mention it."""

import csv

import pyarrow as pa

import echosql

ENTITIES = {
    "apple-fruit": ("apple", "food/fruit"),
    "apple-firm": ("Apple Inc", "organisation/software company"),
    "adobe-firm": ("Adobe Systems", "organisation/software company"),
    "adobe-brick": ("adobe", "material/brick"),
    "oracle": ("Oracle", "organisation/software company"),
    "sap": ("SAP", "organisation/software company"),
    "pear": ("pear", "food/fruit"),
    "cherry": ("cherry", "food/fruit"),
    "peach": ("peach", "food/fruit"),
    "quince": ("quince", "food/fruit"),
    "fruit": ("fruit", "food"),
    "firm": ("software company", "organisation"),
    "york": ("York", "place/city"),
    "new-york": ("New York", "place/city"),
    "times": ("New York Times", "organisation/newspaper"),
    "tokyo": ("東京都", "place/city"),
    "doe": ("doe", "animal"),
    "don": ("Don", "place/river"),
}
TABLES = {
    "entities": [("entity", "name"), *((key, name) for key, (name, _) in ENTITIES.items())],
    "aliases": [
        ("entity", "alias", "prior"),
        ("apple-fruit", "apple", 0.55),
        ("apple-firm", "apple", 0.45),
        ("adobe-brick", "adobe", 0.55),
        ("adobe-firm", "adobe", 0.45),
    ],
    "types": [("entity", "type"), *((key, kind) for key, (_, kind) in ENTITIES.items())],
    "triples": [
        ("head", "relation", "tail"),
        *((key, "is_a", "fruit") for key, (_, kind) in ENTITIES.items() if kind == "food/fruit"),
        *((key, "is_a", "firm") for key, (_, kind) in ENTITIES.items() if "software" in kind),
    ],
}
TEXTS = {
    "food": [
        "a ripe pear and an apple",
        "cherry jam, fruit",
        "peach and pear tart",
        "ripe cherries",
    ],
    "tech": ["Oracle sued apple", "adobe and Oracle shares", "a software company", "Oracle shares"],
}
DOCUMENTS = pa.Table.from_pylist(
    [
        {"id": f"{label}{at}", "text": text, "labels": [label]}
        for label, texts in TEXTS.items()
        for at, text in enumerate(texts)
    ]
)


def write(folder, tables=TABLES, encoding="utf-8", **dialect):
    folder.mkdir()
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", encoding=encoding, newline="") as file:
            csv.writer(file, **dialect).writerows(rows)
    return folder


def train(folder, kb, documents=DOCUMENTS, method="hin", **settings):
    return echosql.train(documents, folder / "model.duckdb", method=method, kb=kb, **settings)


def rows(model, query):
    return sorted(tuple(row.values()) for row in model.sql(query).to_pylist())
