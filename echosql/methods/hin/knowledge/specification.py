"""Gives a new model its knowledge: a whole base, or the part of one that the corpus reaches.

The second is the paper's world knowledge specification.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from echosql import resources
from echosql.corpus import Corpus
from echosql.corpus.tokens import Vocabulary
from echosql.errors import EchoError, SettingError
from echosql.learning.phrases import Phrases
from echosql.methods.hin.knowledge import aliases, four_tables, importing
from echosql.methods.hin.knowledge.base import TABLES
from echosql.methods.hin.knowledge.parsing import batches, inherited
from echosql.methods.hin.knowledge.spelling import Spelled, extended
from echosql.methods.hin.paths.meta_paths import HOPS, LEAST_CHANCE
from echosql.methods.hin.settings import NetworkSettings
from echosql.notices import inform, warn
from echosql.runtime import arrays
from echosql.runtime.budget import Budget
from echosql.runtime.runner import Runner
from echosql.store import opening
from echosql.store.steps import Store, as_table, columns_of
from echosql.taxonomy.names import primary
from echosql.types import Array

MOST_SENSES = 100
"""Of one alias, in a base that is taken in part."""
WALKING_SENSES = 3
MOST_A_HOP = 50_000


def locate(source: str) -> Path | None:
    """The file or folder that the setting ``kb`` names; None for ``none`` and ``wordnet``."""
    if source.lower() in ("none", "wordnet"):
        return None
    path = Path(source).expanduser()
    if not path.exists():
        raise SettingError(
            f"'{source}' is not a knowledge base. --kb takes wordnet, none, a file made by "
            "'echosql kb', a SKOS or N-Triples file, or a folder of the tables "
            f"{', '.join(four_tables.COLUMNS)}, as Parquet or CSV."
        )
    return path


def specify(
    corpus: Corpus, settings: NetworkSettings, previous: Store | None, runner: Runner
) -> None:
    """Fill a new model's knowledge tables, from its ``kb`` or from the model that it replaces."""
    specifier = _Specifier(corpus, primary(settings.language), Budget.of_runner(runner))
    if previous:
        specifier.from_model(previous)
    elif path := locate(settings.kb):
        specifier.from_source(path)
    elif settings.kb.lower() == "wordnet":
        for table in TABLES:  # It is bundled as a model stores it, which spares an import.
            rows = pq.ParquetFile(resources.data(f"wordnet/{table}.parquet")).read()
            corpus.store.insert(table, **columns_of(rows))


class _Specifier:
    def __init__(self, corpus: Corpus, language: str, budget: Budget) -> None:
        self._corpus, self._model, self._tokeniser = corpus, corpus.store, corpus.tokeniser
        self._language, self._budget = language, budget

    def from_source(self, path: Path) -> None:
        """A file of ``echosql kb`` is taken in part, and anything else whole."""
        if opening.is_database(path):
            with closing(importing.attach(path, self._budget)) as base:
                self._take_part(base)
                found = (str(opening.locate(path)), importing.fact(base, "fingerprint"))
            self._model.execute(
                "INSERT INTO stored_origin VALUES ($path, $fingerprint)",
                path=found[0],
                fingerprint=found[1],
            )
        else:
            with importing.scratch(self._budget) as base:
                importing.fill(base, [path], self._language, self._tokeniser, self._budget)
                base.run("hin/base/keep_all")
                self._take_kept(base)
        size = self._model.select("SELECT count(*) FROM stored_entities")[0][0].as_py()
        inform(f"The model keeps {size:,} entities of its knowledge base.")

    def from_model(self, previous: Store) -> None:
        """For a refit. A part is chosen again, so that nothing stays for a document that went."""
        origin = previous.select("FROM stored_origin").to_pylist()
        if not origin:
            self._model.copy_from(previous, *TABLES)
            return
        self._model.copy_from(previous, "stored_origin")
        path = Path(origin[0]["path"] or "")
        if base := self._reopened(path, origin[0]["fingerprint"]):
            with closing(base):
                self._take_part(base, previous)
            return
        warn(
            f"The knowledge base {path} is gone or was imported again, so the model goes on with "
            "the part that it holds. To take in other entities, train it again."
        )
        with importing.scratch(self._budget) as base:
            base.run("hin/base/schema")
            held = {name: previous.select(f"FROM {name}") for name in TABLES}
            phrases = Spelled.of(held["stored_phrases"]["phrase"], self._tokeniser)
            keys = as_table(
                phrase_id=held["stored_phrases"]["phrase_id"], **aliases.keys_of(phrases)
            )
            base.run("hin/base/from_model", keys=keys, **held)
            self._take_part(base, previous)

    def _reopened(self, path: Path, fingerprint: str) -> Store | None:
        """The very file that a model was trained with. Its word alone opens no other."""
        with suppress(EchoError):
            base = importing.attach(path, self._budget)
            if fingerprint and importing.fact(base, "fingerprint") == fingerprint:
                return base
            base.close()
        return None

    def _each_form[R](self, work: Callable[[Array, Array], R]) -> Iterator[R]:
        """``work(offsets, token keys)`` on each batch of texts, in each form of its words."""

        def each(rows: Array) -> list[R]:
            spelled = Spelled.of(self._corpus.texts(rows), self._tokeniser)
            forms, tokens = [spelled.word_keys, *spelled.base_words(self._language)], spelled.tokens
            return [work(tokens.offsets, keys[tokens.words]) for keys in forms]

        for results in self._budget.runner.map(each, batches(self._corpus)):
            yield from results

    def _mentioned(self, base: Store) -> pa.Table:
        """The ``key`` of each alias that occurs in the texts. Only those whose first words occur
        are read from the base, which may have a hundred million."""
        base.execute("CREATE TEMP TABLE openings (opening UBIGINT)")
        for openings in self._each_form(_openings):
            base.insert("openings", opening=openings)
        candidates = base.query("hin/base/candidates")
        spelled = Spelled.of(candidates["alias"], self._tokeniser)
        phrases = Phrases(spelled.tokens.offsets, spelled.keys)
        found = np.zeros(phrases.size + 1, bool)
        for matches in self._each_form(phrases.find):
            found[matches.phrases] = True
        return candidates.filter(arrays.arrow(found[phrases.numbers]))

    def _take_part(self, base: Store, previous: Store | None = None) -> None:
        keys = self._mentioned(base).select(["key"])
        if previous:
            # A document without text reaches the phrases that were found in it before.
            held = Spelled.of(inherited(self._corpus, previous)["phrase"].unique(), self._tokeniser)
            keys = pa.concat_tables([keys, as_table(key=aliases.keys_of(held)["key"])])
        base.run(
            "hin/base/reach", keys=keys, most_senses=MOST_SENSES, walking_senses=WALKING_SENSES
        )
        for _ in range(HOPS):
            base.run("hin/base/hop", most_ways=round(1 / LEAST_CHANCE), most_entities=MOST_A_HOP)
        base.run("hin/base/keep_reached")
        self._take_kept(base)

    def _take_kept(self, base: Store) -> None:
        """Number the base's ``kept_`` tables, and store them in the model."""
        partial = base.query("hin/base/partial_names")
        kept = base.select("FROM kept_aliases")
        partial = aliases.usable(partial, aliases.Habits(), self._tokeniser).select(
            kept.column_names
        )
        given = {
            "given_entities": base.select("FROM kept_entities"),
            "given_types": base.select("FROM kept_types"),
            "given_triples": base.query("hin/base/named_triples"),
            "given_aliases": pa.concat_tables([kept, partial.cast(kept.schema)]),
            "stops": as_table(phrase=arrays.strings(aliases.STOP_WORDS + aliases.CONTRACTIONS)),
        }
        given = {name: as_table(**columns_of(rows)) for name, rows in given.items()}
        self._model.run("hin/entities", **given)
        self._model.run("hin/phrases", **given)


def _openings(_offsets: Array, keys: Array) -> Array:
    """The distinct hashes of every run of tokens up to the length of an opening."""
    runs = [keys]
    for length in range(1, aliases.OPENING_WORDS):
        runs.append(extended(runs[-1][:-1], keys[length:]))
    distinct = Vocabulary(len(keys) * len(runs) + 1)
    distinct.add(np.concatenate(runs))
    return distinct.keys
