"""Compares models apart from how they came about."""

from tests.models import tables

HISTORY = ("stored_corrections", "stored_retired")
LEARNED = 8
"""The place of that column in ``stored_documents``."""


def _state(path):
    found = {name: rows for name, rows in tables(path).items() if name not in HISTORY}
    found["stored_facts"] = [
        it for it in found["stored_facts"] if it[0] not in ("model_id", "reading")
    ]
    found["stored_documents"] = [
        it[:LEARNED] + it[LEARNED + 1 :] for it in found["stored_documents"]
    ]
    return found


def assert_same(path, other):
    """Every document, class and fitted value is the same, by its exact spelling."""
    first, second = _state(path), _state(other)
    assert first.keys() == second.keys()
    assert [name for name in first if repr(first[name]) != repr(second[name])] == []
