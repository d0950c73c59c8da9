from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echosql.corpus.tokens import Vocabulary
from echosql.formats.documents import text_batch
from echosql.runtime import arrays
from tests import corpora


@pytest.fixture(scope="module")
def corpus(trained):
    return trained("classic").classifier.corpus


def counted(corpus, texts):
    """Each text's terms with their counts, and those of its first line."""
    block = corpus.block(text_batch(texts))
    words = np.array(corpus.terms.to_pylist() + arrays.arrow_strings(*block.unknown).to_pylist())
    for row, (start, stop) in enumerate(zip(block.offsets, block.offsets[1:], strict=False)):
        terms = words[block.terms[start:stop]].tolist()
        assert block.lengths[row] == block.counts[start:stop].sum()
        yield dict(zip(terms, block.counts[start:stop], strict=True)), terms[: block.heads[row]]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Don't STOP—stop_2x", "don t stop stop 2x"),
        ("Größe\u00a0ΣΟΦΊΑ Привет", "grösse σοφία привет"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("ab北京市cd", "ab 北 北京 京 京市 市 cd"),
        ("𐐀𐐁 😀", "𐐨𐐩 😀"),
    ],
)
def test_words_of_any_script(corpus, text, terms):
    assert [found for found, _ in counted(corpus, [text])] == [Counter(terms.split())]


def test_the_first_line_counts_only_where_another_follows(corpus):
    texts = ["a b a\nc a", "a b\n", "\n\na\r\nb"]
    assert [head for _, head in counted(corpus, texts)] == [["a", "b"], [], ["a"]]


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text() | st.just(f"{corpora.word(1)} new {corpora.word(2)}"), max_size=6))
def test_a_text_is_counted_the_same_in_any_batch(corpus, texts):
    assert list(counted(corpus, texts)) == [next(counted(corpus, [text])) for text in texts]


def test_a_vocabulary_grows_and_keeps_its_numbers():
    keys = np.random.default_rng(0).integers(2**63, size=1000, dtype=np.uint64)
    vocabulary = Vocabulary(2)
    assert vocabulary.add(np.repeat(keys[:900], 2)).tolist() == np.repeat(range(900), 2).tolist()
    assert vocabulary.find(keys).tolist() == [*range(900), *[-1] * 100]
