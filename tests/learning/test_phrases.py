"""The phrase matcher against a plain search."""

import numpy as np
import pytest

from echosql.learning.phrases import Phrases


def lists(rows):
    offsets = np.cumsum([0, *map(len, rows)])
    return offsets, np.array([key for row in rows for key in row], np.uint64)


@pytest.mark.parametrize("seed", range(3))
def test_every_occurrence_is_found_within_its_own_text(seed):
    random = np.random.default_rng(seed)
    phrases, texts = (
        [tuple(random.integers(4, size=random.integers(longest)).tolist()) for _ in range(n)]
        for n, longest in ((40, 5), (20, 12))
    )
    matcher, (offsets, keys) = Phrases(*lists(phrases)), lists(texts)
    numbers = {phrase: n for phrase, n in zip(phrases, matcher.numbers, strict=True) if phrase}
    assert sorted(numbers.values()) == list(range(matcher.size))
    expected = [
        (row, numbers[text[start:stop]], offsets[row] + start, stop - start)
        for row, text in enumerate(texts)
        for start in range(len(text))
        for stop in range(start + 1, len(text) + 1)
        if text[start:stop] in numbers
    ]
    spans, *found = matcher.find(offsets, keys)
    assert list(zip(np.arange(20).repeat(np.diff(spans)), *found, strict=True)) == expected
