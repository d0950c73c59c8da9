"""Decides which of a knowledge base's aliases can match text, and gives each its keys."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from echosql.corpus.tokens import Tokeniser, word_keys
from echosql.formats.cells import matching
from echosql.methods.hin.knowledge.spelling import Spelled, singulars, span_keys
from echosql.runtime import arrays
from echosql.store.steps import as_table
from echosql.types import Array

MOST_WORDS = 15
"""Enough for eight characters of a script without spaces, which gives pairs as well."""
OPENING_WORDS = 3
PLURAL_THESAURUS = 0.3
"""The share of aliases that end like plurals. In a dictionary, about a tenth do."""
CONTRACTIONS = ["ain t", "can t", "don t", "haven t", "shan t", "won t"]
"""Negations whose first part is also a noun."""
STOP_WORDS = sorted(ENGLISH_STOP_WORDS | {"did", "does", "doing", "having"})


@cache
def _stop_keys() -> Array:
    return word_keys(arrays.utf8(arrays.strings(STOP_WORDS)))


def is_stop_word(keys: Array) -> Array:
    """Whether each of these hashes is that of an English stop word."""
    return np.isin(keys, _stop_keys())


@dataclass(frozen=True)
class Habits:
    """How a base writes its aliases: the shares that ``sql/hin/base/habits.sql`` finds."""

    plural: float = 0.0
    capitalised: float = 0.0
    upper: float = 0.0


def keys_of(aliases: Spelled) -> dict[str, Array]:
    """The ``key`` and the ``opening`` of each alias."""
    starts, sizes = aliases.tokens.offsets[:-1], np.diff(aliases.tokens.offsets)
    return {
        "key": span_keys(aliases.keys, starts, sizes.clip(max=MOST_WORDS)),
        "opening": span_keys(aliases.keys, starts, sizes.clip(max=OPENING_WORDS)),
    }


def usable(written: pa.Table, habits: Habits, tokeniser: Tokeniser) -> pa.Table:
    """Rows for a base's table of aliases, from ``entity``, ``alias``, ``prior`` and ``is_typed``.

    An alias needs a telling word: not a stop word or a number, and of three bytes or more. Without
    one, the number that names an untyped entity is kept; other numbers, and capitals such as
    ``UK``, are tentative.
    """
    if habits.plural >= PLURAL_THESAURUS:
        written = _with_singulars(written)
    aliases = arrays.whole(written["alias"])
    spelled = Spelled.of(aliases, tokeniser)
    tokens, keys = spelled.tokens, keys_of(spelled)
    sizes, rows = np.diff(tokens.offsets), arrays.rows_of(tokens.offsets)

    def has(token_is: Array) -> Array:
        return np.bincount(rows, token_is, len(sizes)) > 0

    number = matching(spelled.words, r"^[\d.-]+$")
    telling = (np.diff(tokens.spellings[0]) >= 3) & ~is_stop_word(tokens.keys) & ~number
    has_number, upper = has(number[tokens.words]), arrays.flat(pc.utf8_is_upper(aliases), bool)
    sure = has(telling[tokens.words]) | has_number & ~arrays.flat(written["is_typed"], bool)
    kept = sure | has_number | upper & (np.diff(arrays.utf8(aliases)[0]) > 1) & (sizes > 0)
    negations = keys_of(Spelled.of(arrays.strings(CONTRACTIONS), tokeniser))["key"]
    kept &= (sizes <= MOST_WORDS) & ~np.isin(keys["key"], negations)

    cased = has(spelled.capitals) & (sizes == 1) & ~has_number
    if habits.capitalised > 0.9:
        # In a thesaurus that capitalises every heading, only acronyms are told by their case.
        cased &= upper & (habits.upper <= 0.9)
    priors = arrays.flat(written["prior"], np.float64) * sure
    found = as_table(entity=written["entity"], alias=aliases, prior=priors, cased=cased, **keys)
    return found.filter(arrays.arrow(kept))


def _with_singulars(written: pa.Table) -> pa.Table:
    """A thesaurus that names things in the plural must match the singular too."""
    aliases = arrays.whole(written["alias"])
    without_s, without_es = singulars(aliases)
    singular = pc.if_else(pc.equal(without_es, aliases), without_s, without_es)
    others = written.set_column(1, "alias", singular).filter(pc.not_equal(singular, aliases))
    return pa.concat_tables([written, others])
