from collections import Counter

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import echosql
from echosql import ModelError
from echosql.corpus import blocks, writer
from echosql.corpus.tokens import Tokeniser, Vocabulary
from echosql.formats.documents import text_batch
from echosql.runtime import arrays
from tests import corpora
from tests.models import altered, rows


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
        ("C++ C# C c++11 Ｃ＃ page#top a+b", "c++ c# c c++ 11 c# page top a b"),
        ("학교에서", "학 학교 교 교에 에 에서 서"),
        ("ｶﾞｽ ガス", "ガ ガス ス ガ ガス ス"),
        ("👍🏽👍 ❤️ok 🇫🇮", "👍 👍 ❤ ok 🇫 🇫🇮 🇮"),
        ("co\u00adop\u200deration می\u200cخواهم a\u200bb", "cooperation میخواهم a b"),
        ("ﬁne ＦＩＮＥ STRASSE Straße İSTANBUL", "fine fine strasse strasse istanbul"),
        ("cafe\u0301 CAFÉ Windows™ 5㎏ ½", "café café windows tm 5 kg ½"),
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


def test_a_block_keeps_the_text_as_given_and_every_token_in_order(corpus):
    texts = [f"{corpora.word(1)} cafe\u0301 {corpora.word(1)}", None, "New words"]
    block = corpus.block_of_texts(texts)
    words = np.array(corpus.terms.to_pylist() + arrays.arrow_strings(*block.unknown).to_pylist())
    for part in (
        blocks.take(block, np.arange(3)),
        blocks.cut(block, 0, 3),
        blocks.join([block], 9),
    ):
        assert part.texts.to_pylist() == texts
        assert part.tokens[0].tolist() == [0, 3, 3, 5]
        assert (
            " ".join(words[part.tokens[1]]) == f"{corpora.word(1)} café {corpora.word(1)} new words"
        )
    alone = corpus.block_of(texts[0].encode())
    assert alone.texts.to_pylist() == texts[:1]
    assert alone.tokens[1].tolist() == block.tokens[1][:3].tolist()


def test_spans_are_of_the_composed_text(corpus):
    tokens = corpus.tokeniser.tokens(arrays.strings(["e\u0301 ﬁ\u00adn C++"]))
    data = tokens.texts[0].as_py().encode()
    spans = [
        data[start:end].decode() for start, end in zip(tokens.starts, tokens.ends, strict=True)
    ]
    assert spans == ["é", "ﬁ\u00adn", "C++"]


TRICKY = (
    "aZ9 \n\r+#＋＃♯ßﬁİςＡ™½㍿ｶﾞﾟガ\u3099北한\u1112\u1161กำ😀🏽🇫\ufe0f\u00ad\u200d\u200b\u0301\x01.’"
)
OLDER_RULES = """
    DELETE FROM stored_characters WHERE kind NOT IN ('letter', 'unspaced') OR spelling IS NOT NULL
"""


@pytest.mark.parametrize("rules", ["SELECT 1", OLDER_RULES], ids=["current", "older"])
def test_the_macro_equals_the_kernel_under_a_models_own_rules(trained, tmp_path, rules):
    model = echosql.load(altered(trained("classic").path, tmp_path / "model", rules))
    random, corpus = np.random.default_rng(0), model.classifier.corpus
    texts = ["".join(random.choice(list(TRICKY), size)) for size in random.integers(14, size=600)]
    query = "SELECT row, term, count, in_head FROM given, tokens(given.text)"
    given = pa.table({"row": range(len(texts)), "text": texts})
    found = [({}, set()) for _ in texts]
    for row, term, count, in_head in rows(model, query, given=given):
        found[row][0][term] = count
        found[row][1].update([term] * in_head)
    assert found == [(counts, set(head)) for counts, head in counted(corpus, texts)]


@pytest.mark.parametrize(
    "change",
    [
        "kind = 'other'",
        "kind = 'unspaced' WHERE first < 128",
        "shift = 70000 WHERE first < 128",
        "spelling = repeat('x', 13) WHERE spelling IS NOT NULL",
        "last = 2000000",
    ],
)
def test_rules_that_would_overrun_the_kernels_buffers_are_refused(change):
    with duckdb.connect() as connection:
        connection.from_arrow(writer.characters()).create("rules")
        rules = connection.sql(f"UPDATE rules SET {change}; FROM rules").to_arrow_table()
    with pytest.raises(ModelError, match="characters"):
        Tokeniser(rules)
