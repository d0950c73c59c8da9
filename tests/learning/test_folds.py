"""Near copies form groups, and a group never straddles a fold."""

from dataclasses import replace

import numpy as np

from echosql.learning.folds import Groups
from echosql.runtime import arrays
from echosql.types import Block


def block(rows, labelled):
    offsets, terms = arrays.offsets_of(np.array([*map(len, rows)])), np.int32(np.concatenate(rows))
    classes = arrays.offsets_of(np.array(labelled)), np.zeros(sum(labelled), np.int32)
    sizes = np.diff(offsets)
    return Block(
        offsets, terms, np.ones(len(terms), "f4"), 1.0 * sizes, np.int32(0 * sizes), *classes
    )


def test_near_copies_leave_together_and_others_do_not():
    random = np.random.default_rng(0)
    rows = [random.choice(5000, 20, replace=False) for _ in range(300)]
    near = [np.append(row[1:], 6000 + n) for n, row in enumerate(rows[:100])]
    halves = [np.append(row[:10], 7000 + np.arange(10)) for row in rows[100:200]]
    documents = block([*rows, *near, *halves, rows[0], [], []], [1] * 500 + [0, 1, 1])
    groups = Groups.of(documents, 0)
    assert (groups.numbers[300:400] == groups.numbers[:100]).all()
    assert len(groups.leaders) == 402 == groups.numbers[500]
    labelled = np.delete(np.arange(503), 500)
    folds = list(groups.folds(labelled))
    assert sorted(np.concatenate([places for places, _ in folds])) == list(range(502))
    for places, usable in folds:
        assert not np.isin(groups.numbers[usable], groups.numbers[labelled[places]]).any()
        assert 80 <= len(places) <= 125


def test_a_shared_footer_or_form_makes_no_group():
    random, footer = np.random.default_rng(0), np.arange(9000, 9040)
    rows = [random.choice(5000, 6, replace=False) for _ in range(200)]
    signed = [np.append(row, footer) for row in rows]
    assert len(Groups.of(block(signed, [1] * 200), 0).leaders) == 200
    some = block([*signed[:60], signed[0], *rows[60:]], [1] * 201)
    assert len(Groups.of(replace(some, classes=np.int32(np.arange(201) % 5)), 0).leaders) == 200


def test_a_reference_number_does_not_keep_short_copies_apart():
    numbered = [
        [3 * text, 3 * text + 1, 900 + 2 * text + copy] for text in range(50) for copy in (0, 1)
    ]
    numbers = Groups.of(block(numbered, [1] * 100), 0).numbers
    assert (numbers[::2] == numbers[1::2]).all() and len(set(numbers)) == 50
    worded = [[*row, row[-1] + 500] for row in numbered]
    assert len(Groups.of(block(worded, [1] * 100), 0).leaders) == 100
