"""Where embeddings come from: a column of the user's, or a pretrained encoder."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from echosql.corpus import blocks
from echosql.corpus.encoder import Encoder, Identity, find, unit
from echosql.corpus.revision import essence
from echosql.errors import InputError, SettingError, damaged
from echosql.learning.dense import Codes
from echosql.methods.echo.ranked import state
from echosql.methods.echo.ranked.inputs import Inputs
from echosql.methods.echo.ranked.long_texts import tokens_to_read
from echosql.methods.echo.ranked.state import Saved
from echosql.notices import inform, progress
from echosql.runtime import arrays
from echosql.store.steps import Store
from echosql.types import Array, Block

OWNER = "encoded"
"""Of the arrays that keep what the encoder has read. No export has them."""
MOST_NAMES = 4
"""Of one class."""
AT_ONCE = 1024


class Described(NamedTuple):
    """The embeddings of the classes' names, and then of their descriptions."""

    codes: Codes
    classes: Array


class Embedder(Protocol):
    """Gives float32 (texts, length) unit vectors, with zeros for one that is missing."""

    optional: ClassVar[bool]
    """Whether a document may come with its text, but without this."""

    def __init__(self, inputs: Inputs) -> None: ...

    @staticmethod
    def wanted(inputs: Inputs) -> bool:
        """Whether the model that is being fitted has such embeddings."""

    def catch_up(self, earlier: Store | None) -> None:
        """Make the stored documents' embeddings, reusing those of an earlier state of the model."""

    def ready(self) -> None:
        """Open whatever ``new`` needs."""

    def stored(self, rows: Array) -> Array:
        """Of some stored documents."""

    def described(self) -> Described | None: ...

    def new(self, block: Block, length: int) -> Array:
        """Of documents to be scored by a model whose vectors have this length."""


def save_codes(name: str, codes: Codes) -> dict[str, Array]:
    return {name: codes.values, f"{name}_scales": codes.scales}


def load_codes(saved: Saved, name: str, length: int = -1) -> Codes:
    """The reverse of ``save_codes``."""
    scales = saved.array(f"{name}_scales", np.float32)
    return Codes(saved.array(name, np.int8, (len(scales), length)), scales)


class Given:
    """The vectors that came with the documents."""

    optional: ClassVar[bool] = True

    def __init__(self, inputs: Inputs) -> None:
        self.corpus = inputs.corpus

    @staticmethod
    def wanted(inputs: Inputs) -> bool:
        return inputs.corpus.vector_length > 0

    def catch_up(self, earlier: Store | None) -> None:
        pass

    def ready(self) -> None:
        pass

    def stored(self, rows: Array) -> Array:
        return self._matrix(self.corpus.vectors(rows), self.corpus.vector_length)

    def described(self) -> None:
        return None

    def new(self, block: Block, length: int) -> Array:
        return self._matrix(blocks.column_of(block, "vectors"), length)

    @staticmethod
    def _matrix(column: arrays.Column, length: int) -> Array:
        whole, matrix = arrays.whole(column), np.zeros((len(column), length), np.float32)
        rows = arrays.flat(pc.list_parent_indices(whole), np.int64)
        sizes = np.bincount(rows)
        if len(odd := sizes[(sizes > 0) & (sizes != length)]):
            raise InputError(
                f"A document's vector has {odd[0]:,} numbers, and the model's have {length:,}. "
                "Make them all with one encoder."
            )
        matrix[rows[::length]] = arrays.flat(whole.flatten(), np.float32).reshape(-1, length)
        if not np.isfinite(matrix).all():
            raise InputError("A document's vector holds a number that is not finite. Mend it.")
        return unit(matrix)


class Encoded:
    """A pretrained encoder's vectors. They are kept with a digest of each text, so that no change
    to the model encodes a text twice. The encoder is opened only when there is a new one."""

    optional: ClassVar[bool] = False

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.corpus, self._threads = inputs, inputs.corpus, inputs.runner.threads
        self._read: Codes | None = None

    @cached_property
    def identity(self) -> Identity:
        if (found := Identity.stored(self.corpus.store)) is None:
            raise damaged("it does not name its encoder")
        return found

    @cached_property
    def encoder(self) -> Encoder:
        return find(self.inputs.runner.encoder, self.identity)[0]

    @staticmethod
    def wanted(inputs: Inputs) -> bool:
        return bool(inputs.settings.encoder)

    def _settle(self, recorded: Identity | None) -> None:
        """Record which encoder a new model has, and how much of a text it reads."""
        inputs, given = self.inputs, self.inputs.runner.encoder
        if not self.corpus.has_text:
            raise SettingError("An encoder reads text, and these documents are numbered features.")
        if not (given or recorded):
            raise damaged("it does not name its encoder")
        if given:
            self.encoder, recorded = find(given, recorded)
        assert recorded is not None
        tokens = recorded.tokens or inputs.settings.encoder_tokens
        tokens = tokens or tokens_to_read(inputs, self.encoder, *self._class_texts)
        inputs.settings = inputs.settings.with_values({"encoder_tokens": tokens})
        self.identity = recorded._replace(tokens=tokens)
        self.identity.record(self.corpus.store)

    @cached_property
    def _class_texts(self) -> tuple[pa.Array, Array]:
        """The names and descriptions to encode, with their classes."""
        names, _, descriptions = self.inputs.class_texts
        chosen = [(it, np.flatnonzero(it.places < MOST_NAMES)) for it in (names, descriptions)]
        texts = pa.concat_arrays([it.spelled.take(arrays.arrow(rows)) for it, rows in chosen])
        classes = np.concatenate([it.classes[rows] for it, rows in chosen])
        return pc.replace_substring(texts, "_", " "), classes

    def _texts(self, rows: Array) -> list[str]:
        """Some of the documents' texts and then the classes', by ascending number."""
        n = self.corpus.size.documents
        theirs = self._class_texts[0].take(arrays.arrow(rows[rows >= n] - n))
        texts = [*self.corpus.texts(rows[rows < n]).to_pylist(), *theirs.to_pylist()]
        return [essence(text or "") for text in texts]

    def catch_up(self, earlier: Store | None) -> None:
        """Store a vector for each document and class text; encode those that ``earlier`` lacks."""
        if not (in_place := earlier is self.corpus.store):
            self._settle(Identity.stored(earlier) if earlier else None)
        every = np.arange(self.corpus.size.documents + len(self._class_texts[1]))
        parts = np.array_split(every, 1 + len(every) // (16 * AT_ONCE))
        keys = np.concatenate([_digests(self._texts(part)) for part in parts])
        known, made = np.zeros(0, np.uint64), []
        if earlier:
            made.append(load_codes(saved := Saved(earlier, OWNER), "vectors"))
            known = saved.array("digests", np.uint64, made[0].scales.shape)
        new = np.sort(np.unique(keys, return_index=True)[1])
        if len(new := new[~np.isin(keys[new], known)]):
            encoder, tokens = self.encoder, self.identity.tokens
            if made and made[0].values.shape[1] != encoder.length:
                raise damaged("its vectors are not its encoder's")
            if len(new) >= AT_ONCE:
                inform(f"Encoding {len(new):,} texts, up to {tokens} tokens of each.")
            with progress("Encoding", len(new)) as advance:
                for part in np.array_split(new, -(-len(new) // AT_ONCE)):
                    made.append(Codes.of(encoder.encode(self._texts(part), tokens, self._threads)))
                    advance(len(part))
        held = np.append(known, keys[new])
        order = np.argsort(held, stable=True)
        self._read = Codes.join(made).take(order[held.searchsorted(keys, sorter=order)])
        if not (in_place and np.array_equal(keys, known)):
            kept = {"digests": keys, **save_codes("vectors", self._read)}
            state.write_arrays(self.corpus.store, OWNER, kept)

    @property
    def _codes(self) -> Codes:
        if self._read is None:
            self._read = load_codes(Saved(self.corpus.store, OWNER), "vectors")
            if len(self._read.scales) < self.corpus.size.documents:
                raise damaged("it lacks documents' vectors")
        return self._read

    def ready(self) -> None:
        self.encoder  # noqa: B018

    def stored(self, rows: Array) -> Array:
        return self._codes.take(rows).floats()

    def described(self) -> Described:
        codes, classes = (
            self._codes.take(slice(self.corpus.size.documents, None)),
            self._class_texts[1],
        )
        if len(codes.scales) != len(classes):
            raise damaged("it lacks names' vectors")
        return Described(codes, classes)

    def new(self, block: Block, length: int) -> Array:
        if self.encoder.length != length:
            raise damaged("its vectors are not its encoder's")
        texts = [essence(text or "") for text in blocks.column_of(block, "texts").to_pylist()]
        return self.encoder.encode(texts, self.identity.tokens, self._threads)


def _digests(texts: Sequence[str]) -> Array:
    """A uint64 for each text."""
    digests = (hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), np.uint64)
