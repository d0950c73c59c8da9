"""Copies a knowledge base into a new model, from tables or from RDF."""

from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from echosql import resources
from echosql.corpus.tokens import Tokeniser, word_keys
from echosql.errors import InputError, SettingError
from echosql.formats.rdf import read_triples
from echosql.formats.readers import read_table
from echosql.formats.taxonomy import primary
from echosql.methods.hin.knowledge.matching import MOST_WORDS, capitals, phrase_keys, singulars
from echosql.notices import inform, warn
from echosql.runtime import arrays
from echosql.store.steps import Store, as_table
from echosql.types import Array

COLUMNS = {
    "entities": ("entity", "name"),
    "aliases": ("entity", "alias"),
    "types": ("entity", "type"),
    "triples": ("head", "relation", "tail"),
}
ENDINGS = (".parquet", ".csv", ".tsv", ".jsonl", ".csv.gz", ".tsv.gz", ".jsonl.gz")
NUMBER = r"^\+?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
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


def copy_knowledge_base(source: str, language: str, store: Store, tokeniser: Tokeniser) -> None:
    """Fill the knowledge base's tables from ``wordnet``, ``none``, a folder or an RDF file."""
    if source.lower() == "none":
        return
    path = resources.data("wordnet") if source.lower() == "wordnet" else Path(source).expanduser()
    if path.is_dir():
        entities, aliases, types, triples = (_read(path, name) for name in COLUMNS)
        store.run(
            "hin/from_tables",
            entity_rows=entities,
            alias_rows=aliases,
            type_rows=types,
            triple_rows=triples,
        )
    elif path.is_file() and not path.name.lower().endswith(ENDINGS):
        store.run("hin/from_rdf", statements=read_triples(path), language=primary(language))
    else:
        raise SettingError(
            f"'{source}' is not a knowledge base. --kb takes wordnet, none, a SKOS or N-Triples "
            f"file, or a folder of the tables {', '.join(COLUMNS)}, as Parquet or CSV."
        )
    store.run("hin/number_entities")
    spellings = _usable(_with_singulars(store.query("hin/spellings")), tokeniser)
    if not len(spellings):
        raise InputError(
            f"The knowledge base '{source}' has no name or alias that text could match. It needs "
            "an entities or aliases table or, in RDF, labels in the language given by --language."
        )
    stops = as_table(phrase=arrays.strings(STOP_WORDS + CONTRACTIONS))
    store.run("hin/phrases", spellings=spellings, stops=stops)
    inform(f"Knowledge base: {source}, with {len(spellings):,} aliases.")


def _read(folder: Path, name: str) -> pa.Table:
    """One of the four tables, as trimmed text. A missing file is an empty one."""
    wanted = {name + ending for ending in ENDINGS}
    found = sorted(path for path in folder.iterdir() if path.name.lower() in wanted)
    if len(found) > 1:
        raise InputError(f"Both {found[0]} and {found[1].name} hold {name}. Keep one of them.")
    given = {column: arrays.strings([]) for column in COLUMNS[name]}
    if found and len(rows := read_table(found[0], names=COLUMNS[name])):
        given = dict(zip((c.strip().lower() for c in rows.column_names), rows.columns, strict=True))
    if missing := [column for column in COLUMNS[name] if column not in given]:
        raise InputError(
            f"{found[0]} has no column '{missing[0]}'. It needs: {', '.join(COLUMNS[name])}."
        )
    table = as_table(**{column: _text(given[column], folder / name) for column in COLUMNS[name]})
    if name == "aliases":
        priors = _priors(given["prior"], found[0]) if "prior" in given else np.ones(len(table))
        table = table.append_column("prior", arrays.arrow(priors))
    whole = np.ones(len(table), bool)
    for column in COLUMNS[name]:
        whole &= np.diff(arrays.utf8(table[column])[0]) > 0
    if not whole.all():
        warn(
            f"{found[0]}: left out {(~whole).sum():,} rows with an empty cell, "
            f"such as row {whole.argmin() + 1:,}."
        )
    return table.filter(arrays.arrow(whole))


def _text(column: arrays.Column, path: Path) -> arrays.Column:
    if pa.types.is_nested(column.type):
        raise InputError(f"{path} has a column of lists. Give one value a row.")
    return pc.utf8_normalize(pc.utf8_trim_whitespace(column.cast(pa.large_string())), "NFC")


def _priors(column: arrays.Column, path: Path) -> Array:
    """An empty cell counts as 1, and 0 as the least likely sense."""
    # A comma is a decimal one unless it could part thousands.
    comma = r"^(0),|^(\d+),(\d\d?|\d{4,})$"
    text = pc.replace_substring_regex(_text(column, path), comma, r"\1\2.\3")
    given = np.diff(arrays.utf8(text)[0]) > 0
    numbers, priors = text.filter(arrays.arrow(given)), np.ones(len(text))
    others = numbers.filter(pc.invert(pc.match_substring_regex(numbers, NUMBER)))
    if len(others):
        raise InputError(
            f"{path}: each prior must be a number, 0 or more, such as 0.25, "
            f"and not {others[0].as_py()[:40]!r}."
        )
    priors[given] = arrays.flat(numbers, np.float64)
    return np.clip(priors, 1e-12, 1e30)


def _with_singulars(spellings: pa.Table) -> pa.Table:
    """A thesaurus that names things in the plural must match the singular too."""
    aliases = arrays.whole(spellings["alias"])
    without_s, without_es = singulars(aliases)
    singular = pc.if_else(pc.equal(without_es, aliases), without_s, without_es)
    plural = pc.not_equal(singular, aliases)
    if plural.true_count < PLURAL_THESAURUS * len(aliases):
        return spellings
    return pa.concat_tables([spellings, spellings.set_column(1, "alias", singular).filter(plural)])


def _usable(spellings: pa.Table, tokeniser: Tokeniser) -> pa.Table:
    """The spellings that have a telling word, with their keys and whether case matters."""
    aliases = arrays.whole(spellings["alias"])
    tokens = tokeniser.tokens(aliases)
    sizes, rows = np.diff(tokens.offsets), arrays.rows_of(tokens.offsets)
    telling = (np.diff(tokens.spellings[0]) >= 3) & ~is_stop_word(tokens.keys)
    telling &= ~arrays.flat(pc.utf8_is_digit(arrays.arrow_strings(*tokens.spellings)), bool)
    keys = phrase_keys(tokens)
    usable = (np.bincount(rows, telling[tokens.words], len(sizes)) > 0) & (sizes <= MOST_WORDS)
    usable &= ~np.isin(keys, phrase_keys(tokeniser.tokens(arrays.strings(CONTRACTIONS))))
    has_capital = np.bincount(rows, capitals(aliases, tokens), len(sizes)) > 0
    cased = has_capital & (sizes == 1)
    if has_capital.sum() > 0.9 * len(sizes):
        # In a thesaurus that capitalises every heading, only acronyms are told by their case.
        cased &= arrays.flat(pc.utf8_is_upper(aliases), bool)
        if cased.sum() > 0.9 * (sizes == 1).sum():
            cased[:] = False
    keyed = spellings.append_column("key", arrays.arrow(keys))
    return keyed.append_column("cased", arrays.arrow(cased)).filter(arrays.arrow(usable))
