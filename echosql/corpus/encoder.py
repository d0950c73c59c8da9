"""Opens a pretrained sentence-transformers model safely, and turns texts into vectors with it.

Only the user's own word, ``--encoder``, downloads anything or opens a folder. A model file's word
reaches no further than the user's Hugging Face cache.
"""

import hashlib
import json
import os
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
lazy import huggingface_hub
lazy import sentence_transformers
lazy import torch
lazy import transformers

from echosql.errors import MissingExtraError, ModelError, SettingError, damaged
from echosql.notices import inform
from echosql.store.steps import Store
from echosql.types import Array

NAME = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
REVISION = re.compile(r"[0-9a-f]{40}")
USED, UNUSED = ("*.json", "*.safetensors", "*.txt", "*.model"), ("onnx/*", "openvino/*", ".*")
"""The files of an encoder that are fetched, and that its fingerprint covers."""
PASSAGE, MOST_TOKENS = 128, 4096
"""In tokens. Most encoders were trained on passages no longer than this."""
LETTERS, MOST_LETTERS = 4, 10
"""In a token: usually, and at most."""
AT_ONCE = 2048
"""Tokens in a batch on a CPU. A GPU takes eight times as many."""


class Identity(NamedTuple):
    """What a model records of its encoder."""

    name: str
    """On the Hugging Face Hub or, where there is no revision, the last part of a folder's path."""
    revision: str
    fingerprint: str
    tokens: int = 0
    """How many it reads of a text."""

    @staticmethod
    def stored(store: Store) -> Identity | None:
        """That of a model's encoder, if it has one."""
        if (fact := store.fact("encoder")) is None:
            return None
        with suppress(TypeError, ValueError):
            found = Identity(**json.loads(fact))
            named = NAME.fullmatch(found.name) and REVISION.fullmatch(found.revision)
            if (named or found.revision == "") and found.tokens in range(1, MOST_TOKENS + 1):
                return found._replace(tokens=int(found.tokens))
        raise damaged("its encoder's name cannot be read")

    def record(self, store: Store) -> None:
        store.set_facts(encoder=json.dumps(self._asdict()))


class Encoder:
    """A loaded model, on a GPU if there is one. Safe across threads and forks."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        _check_safe(folder)
        self.fingerprint, self._process = fingerprint, os.getpid()
        self._locks: dict[int, threading.Lock] = {}
        transformers.utils.logging.disable_progress_bar()
        try:
            model = sentence_transformers.SentenceTransformer(
                str(folder),
                local_files_only=True,
                trust_remote_code=False,
                model_kwargs={"use_safetensors": True},
            )
        except Exception as error:  # The library raises many kinds, for a folder it cannot use.
            raise SettingError(
                f"The encoder in {folder} cannot be loaded: {_gist(error)}"
            ) from error
        self._on_cpu = model.device.type == "cpu"
        self._model = model.to(_precision(model.device.type)).eval()
        self._passage = min(model.max_seq_length or PASSAGE, PASSAGE)
        self.length = len(self._encode(["a"], self._passage, 1)[0])

    def _encode(self, passages: list[str], tokens: int, threads: int) -> Array:
        """float32 (passages, length), in batches of like length."""
        longest = min(max(map(len, passages)) // LETTERS + 4, tokens)
        # A lock for each process, since a fork may copy one that is held.
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            before = torch.get_num_threads()
            torch.set_num_threads(threads if os.getpid() == self._process else 1)  # OpenMP hangs.
            try:
                if self._model.max_seq_length not in (None, float("inf")):
                    self._model.max_seq_length = tokens
                found = self._model.encode(
                    passages,
                    batch_size=min(AT_ONCE // longest, 32) * (1 if self._on_cpu else 8),
                    convert_to_tensor=True,
                    show_progress_bar=False,
                )
            finally:
                torch.set_num_threads(before)
        vectors: Array = found.float().cpu().numpy()
        return vectors

    def encode(self, texts: Sequence[str | None], tokens: int, threads: int) -> Array:
        """float32 (texts, length): a unit vector for each text, or zeros for an empty one.

        About so many ``tokens`` of a text are read: its vector is the mean of its passages'.
        """
        size = min(tokens, self._passage)
        parts = [passages(text or "", size, tokens // size) for text in texts]
        sums = np.zeros((len(texts), self.length), np.float32)
        if every := [passage for some in parts for passage in some]:
            owners = np.repeat(np.arange(len(texts)), [len(some) for some in parts])
            np.add.at(sums, owners, unit(self._encode(every, size, threads)))
        if not np.isfinite(sums).all():
            raise ModelError("The encoder gave a vector that is not finite. Choose another.")
        return unit(sums)


def unit(vectors: Array) -> Array:
    """The rows at length 1, as float32. A row of zeros stays so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    scaled: Array = np.divide(vectors, np.maximum(lengths, 1e-30)[:, None].astype(np.float32))
    return scaled.astype(np.float32, copy=False)


def passages(text: str, tokens: int, most: int) -> list[str]:
    """Up to ``most`` passages that start evenly spaced through a text, the first at its start.

    Each is long enough to fill so many tokens, unless the next begins sooner.
    """
    if not (text := text.strip()):
        return []
    n = min(-(-len(text) // (LETTERS * tokens)), most)
    places = [at * len(text) // n for at in range(1, n)]
    starts = [0, *(max(text.find(" ", at, at + 30) + 1, at) for at in places), len(text)]
    spans = zip(starts, starts[1:], strict=False)
    return [text[start : min(stop, start + MOST_LETTERS * tokens)] for start, stop in spans]


def _precision(device: str) -> torch.dtype:
    """Half precision where the hardware has it. bfloat16 cannot overflow as float16 can."""
    if device == "cpu":
        native = torch.cpu.get_capabilities()
        fast = any(native.get(name) for name in ("avx512_bf16", "amx_bf16"))
    else:
        fast = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if fast else torch.float32


def find(given: str | None, recorded: Identity | None) -> tuple[Encoder, Identity]:
    """The encoder that the user has ``given``, or else the ``recorded`` one from the user's cache.

    If there are both, they must be the same.
    """
    if find_spec("sentence_transformers") is None:
        raise MissingExtraError("A pretrained encoder", "encoder")
    if given is None:
        assert recorded is not None
        name, revision, folder = recorded.name, recorded.revision, _cached(recorded)
    elif (folder := Path(given).expanduser()).is_dir():
        name, revision = folder.resolve().name, ""
    else:
        name = given if "/" in given else f"sentence-transformers/{given}"
        folder = _fetched(name, recorded.revision if recorded and recorded.name == name else "")
        revision = folder.name
    fingerprint = _fingerprint(folder)
    if recorded and fingerprint != recorded.fingerprint:
        raise ModelError(
            f"The model was trained with the encoder {recorded.name[:100]!r}, and the files in "
            f"{folder} differ from that one's. Give the same encoder, or train again."
        )
    return _loaded(folder.resolve(), fingerprint), recorded or Identity(name, revision, fingerprint)


_loaded: Callable[[Path, str], Encoder] = lru_cache(2)(Encoder)


def _snapshot(name: str, revision: str, *, download: bool) -> Path:
    return Path(
        huggingface_hub.snapshot_download(
            name,
            revision=revision or None,
            allow_patterns=list(USED),
            ignore_patterns=list(UNUSED),
            local_files_only=not download,
        )
    )


def _cached(recorded: Identity) -> Path:
    if not recorded.revision:
        raise ModelError(
            f"The model was trained with an encoder from a folder, {str(recorded.name)[:100]!r}. "
            "Name that folder with --encoder FOLDER; in Python, with encoder=."
        )
    with suppress(OSError, ValueError):
        return _snapshot(recorded.name, recorded.revision, download=False)
    raise ModelError(
        f"The model needs the encoder {recorded.name}, which is not in your cache. If you trust "
        f"it, fetch it with: hf download {recorded.name} --revision {recorded.revision}"
    )


def _fetched(name: str, revision: str) -> Path:
    """The folder of an encoder that the user has named, downloaded unless it is in the cache."""
    if not NAME.fullmatch(name):
        raise SettingError(
            f"The encoder {name!r} is neither a folder nor a name such as "
            "sentence-transformers/all-MiniLM-L6-v2."
        )
    with suppress(OSError, ValueError):
        return _snapshot(name, revision, download=False)
    inform(f"Downloading the encoder {name}.")
    try:
        return _snapshot(name, revision, download=True)
    except Exception as error:  # The hub's own kinds, and those of its HTTP client.
        raise SettingError(
            f"The encoder {name!r} is no folder, and cannot be downloaded. Check its name and the "
            f"network. ({_gist(error)})"
        ) from error


def _gist(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]


def _modules(folder: Path) -> list[Path]:
    """The folder and those of its modules, once sure that all are the library's own."""
    listing = folder / "modules.json"
    if not (listing.is_file() or (folder / "config.json").is_file()):
        raise SettingError(f"{folder} holds no encoder: it has no modules.json or config.json.")
    try:
        modules = json.loads(listing.read_bytes()) if listing.is_file() else []
        kinds, paths = [str(it["type"]) for it in modules], [Path(it["path"]) for it in modules]
    except KeyError, TypeError, ValueError:
        raise SettingError(f"{listing} is not a list of an encoder's modules.") from None
    for kind, path in zip(kinds, paths, strict=True):
        if not kind.startswith("sentence_transformers.") or path.anchor or ".." in path.parts:
            raise SettingError(
                f"The encoder in {folder} needs a module from elsewhere, {kind[:100]!r}. Only "
                "those of sentence-transformers are loaded. Choose another encoder."
            )
    return [folder, *(folder / path for path in paths)]


def _files(folder: Path) -> list[Path]:
    """Those beside the encoder's modules, or beneath any but the top one."""
    top, *modules = _modules(folder)
    found = [*top.iterdir(), *(it for sub in modules if sub != top for it in sub.rglob("*"))]
    return sorted({path for path in found if path.is_file()})


def _check_safe(folder: Path) -> None:
    """Refuse pickled weights, which may hold code, and an adapter, which loads another model."""
    files = _files(folder)
    safe = {path.parent for path in files if path.match("model*.safetensors")}
    pickled = {path.parent for path in files if path.match("pytorch_model*.bin")}
    if not safe or pickled - safe or any(path.name == "adapter_config.json" for path in files):
        raise SettingError(
            f"The encoder in {folder} lacks whole weights in safetensors, the only kind that is "
            "loaded. Choose another, or save it again with sentence-transformers."
        )


def _fingerprint(folder: Path) -> str:
    """SHA-256 of the names and bytes of the encoder's weights, vocabulary and configuration."""
    digest = hashlib.sha256()
    for path in _files(folder):
        name = path.relative_to(folder).as_posix()
        if any(fnmatch(name, it) for it in USED) and not any(fnmatch(name, it) for it in UNUSED):
            with path.open("rb") as file:
                digest.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
