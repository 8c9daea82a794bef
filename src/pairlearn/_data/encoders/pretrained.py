"""What the encoders with a pretrained model share: finding it, checking it, and running it.

A model file holds no weights. It says where they are, and holds a fingerprint of their output on
fixed inputs, by which a model that has changed is refused. Vectors are cached under a digest of
that output and of the content, so that nothing is embedded twice.
"""

import re
import sqlite3
from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from hashlib import sha256
from pathlib import Path
from threading import RLock
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from pairlearn._data.encoders.base import ColumnEncoder, Runtime, require_possible
from pairlearn._utils.arrays import Floats, Singles
from pairlearn._utils.checks import Record, field, numbers
from pairlearn._utils.errors import InputError, quote
from pairlearn._utils.extras import find_device, threads_restored
from pairlearn._utils.progress import progress_display
from pairlearn._utils.threads import BUDGET, blocks
from pairlearn._utils.warnings import Private, warn

_HUB_NAME, _COMMIT = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?"), re.compile("[0-9a-f]{40}")
_N_DIGITS = 32
_TOLERANCE = 0.01
"""The share by which a fingerprint may differ. Rounding, on any device, is far less."""
_STEP = 64
"""So many inputs are embedded between two writes to the cache."""
_MOST_IN_MEMORY, _MOST_ON_DISK = 50_000, 1_000_000
_DROP_OLDEST = "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?"
ONE_AT_A_TIME = RLock()
"""A tokenizer fails if two threads use it at once, and one model keeps all cores busy."""


class Embedder(Protocol):
    """A pretrained model that turns inputs into vectors."""

    repository: str
    """Its full name on the hub, or its folder."""

    def __init__(self, location: str, revision: str | None, device: Any) -> None:
        """Load it from a name or a folder, and run none of its own code."""

    def embed(self, inputs: Sequence[Any]) -> Singles:
        """Return a vector of length 1 for each input."""

    def samples(self) -> Sequence[Any]:
        """Return the fixed inputs from whose embeddings a fingerprint is made."""


class Loaded(NamedTuple):
    """An `Embedder` in memory, and what tells it from others."""

    model: Any
    revision: str | None
    width: int
    fingerprint: Floats
    digest: bytes
    """Of the exact output, so that no other model's embeddings are taken from a cache."""


@dataclass(frozen=True)
class Pretrained(ColumnEncoder):
    """A column that a pretrained model reads."""

    has_own_penalty = True
    option: ClassVar[str]
    """The parameter that names the model."""
    noun: ClassVar[str]
    expected: ClassVar[str]
    """These two are for messages: what it embeds, and what the parameter should be."""
    require: ClassVar[Callable[[], None]]
    """Raises an ImportError if the extra is missing."""

    name: str
    model: str
    """As the user gave it."""
    width: int = 0
    revision: str | None = None
    """The commit, for a model from the hub."""
    folder: str | None = None
    """The absolute path, for a model from a folder."""
    fingerprint: tuple[float, ...] = ()
    """Empty up to format 5."""
    runtime: Runtime = Runtime()  # noqa: RUF009 (a named tuple is immutable)

    @classmethod
    def identified(cls, name: str, runtime: Runtime) -> Self:
        """Load the model that the user has named, and record which it is."""
        cls.require()
        find_device(runtime.device)
        model = getattr(runtime, cls.option)
        named = cls(name, model, folder=_folder_of(model), runtime=runtime)
        _, revision, width, fingerprint, _ = named.loaded()
        return replace(named, width=width, revision=revision, fingerprint=(*fingerprint.tolist(),))

    @property
    @abstractmethod
    def model_class(self) -> type[Embedder]:
        """What loads and runs the model."""

    def with_runtime(self, runtime: Runtime) -> Self:
        return replace(self, runtime=runtime)

    @property
    def axis_spread(self) -> float:
        return 1.0

    def loaded(self) -> Loaded:
        """Return the model, if it is the fit's. It runs on the CPU where its device is missing."""
        type(self).require()
        (location, revision), device = self._location(), find_device("cpu")
        with suppress(InputError):
            device = find_device(self.runtime.device)
        with ONE_AT_A_TIME:
            changes = _changes(Path(location))
            loaded = _load(self.model_class, self.expected, location, revision, device, changes)
        if not self._was_fitted_with(loaded):
            raise InputError(
                f"The model {location!r} is not the one that embedded the column "
                f"{quote(self.name)} at fitting: its output has changed. {self._remedy}"
            )
        return loaded

    def _was_fitted_with(self, loaded: Loaded) -> bool:
        if self.width not in (0, loaded.width):
            return False
        if not self.fingerprint:
            return True
        change = np.linalg.norm(loaded.fingerprint - self.fingerprint)
        return bool(change <= _TOLERANCE * np.linalg.norm(self.fingerprint))

    def _location(self) -> tuple[str, str | None]:
        """Return the model's folder, or its name and commit on the hub."""
        location, revision, folder = self.model, self.revision, self.folder
        if (override := getattr(self.runtime, self.option)) not in (None, self.model):
            location, revision, folder = override, None, None
        # A folder may have moved together with the project around it.
        for candidate in (folder, location):
            if candidate and not revision and (existing := _folder_of(candidate)):
                return existing, None
        if folder or not _HUB_NAME.fullmatch(location):
            remedy = self._remedy if self.width else f"Give {self.expected}."
            raise InputError(f"The model's folder {location!r} is missing. {remedy}")
        return location, revision

    @property
    def _remedy(self) -> str:
        return (
            f"Say where the fit's model is with --{self.option.replace('_', '-')}, or with "
            f"set_params({self.option}=...) in Python; or fit again."
        )

    def embed_once(
        self, inputs: Sequence[Any], contents: Iterable[bytes], cache: "Cache"
    ) -> Singles:
        """Embed the inputs whose contents are new to the cache, and each of those once."""
        vectors = np.empty((len(inputs), self.width), np.float32)
        if not len(inputs):
            return vectors
        loaded = self.loaded()
        keys = [sha256(loaded.digest + content).digest() for content in contents]
        with ONE_AT_A_TIME:
            known = cache.get([*dict.fromkeys(keys)])
            new = [*{k: x for k, x in zip(keys, inputs, strict=True) if k not in known}.items()]
            n_distinct = len(known) + len(new)
            with progress_display(self.runtime.verbose and bool(new)) as progress:
                for part in blocks(len(new), _STEP):
                    progress(f"Embedding {n_distinct:,} {self.noun}", len(known) / n_distinct)
                    new_keys, batch = zip(*new[part], strict=True)
                    with running(BUDGET.get()):
                        embedded = loaded.model.embed(batch)
                    done = dict(zip(new_keys, map(bytes, embedded), strict=True))
                    cache.put(done)
                    known |= done
        for row, key in enumerate(keys):
            vectors[row] = np.frombuffer(known[key], np.float32)
        return vectors

    def state(self) -> Record:
        state = {"model": self.model, "width": self.width}
        if not self.fingerprint:
            return state
        whence = {"revision": self.revision, "folder": self.folder}
        return state | whence | {"fingerprint": list(self.fingerprint)}

    @classmethod
    def from_state(cls, name: str, state: Record) -> Self:
        model, width = field(state, "model", str), field(state, "width", int)
        require_possible(0 < width <= 2**16, name)
        if "fingerprint" not in state:
            return cls(name, model, width)
        revision = field(state, "revision", str) if state["revision"] else None
        folder = field(state, "folder", str) if state["folder"] else None
        fingerprint = tuple(numbers(state, "fingerprint", _N_DIGITS).tolist())
        return cls(name, model, width, revision, folder, fingerprint)


@contextmanager
def running(n_threads: int) -> Iterator[None]:
    """Set PyTorch up to run a model, and not to train it."""
    import torch

    with threads_restored(), torch.inference_mode():
        torch.set_num_threads(n_threads)
        yield


def _folder_of(name: str) -> str | None:
    with suppress(OSError, RuntimeError):  # The name is too long, or ~ has no home.
        if (path := Path(name).expanduser()).is_dir():
            return str(path.absolute())
    return None


def _changes(folder: Path) -> tuple[Any, ...]:
    """Return what tells a folder's model from one that has since been saved over it."""
    files = (path for depth in ("*", "*/*") for path in folder.glob(depth) if path.is_file())
    return tuple((path, path.stat().st_mtime_ns) for path in files) if folder.is_absolute() else ()


@lru_cache(maxsize=3)
def _load(
    kind: type[Embedder], expected: str, location: str, revision: str | None, device: Any, _: object
) -> Loaded:
    """Load a model and take its fingerprint. The last argument only keeps the cache fresh."""
    try:
        with _quietly():
            model = kind(location, revision, device)
            with running(1):
                vectors = model.embed(model.samples())
    except Exception as error:  # The hub's client, and each file format, has errors of its own.
        cause = str(error).strip().partition("\n")[0][:300]
        raise InputError(
            f"The model {location!r} can't be loaded ({cause}). Give {expected}."
        ) from error
    # Each digit mixes all of the output, by weights that no library's version changes.
    mixing = np.cos(np.outer(np.arange(1, _N_DIGITS + 1), np.arange(vectors.size) ** 2.0))
    fingerprint, digest = mixing @ vectors.ravel().astype(float), sha256(vectors.tobytes()).digest()
    return Loaded(model, revision or _commit(model), vectors.shape[1], fingerprint, digest)


def _commit(model: Embedder) -> str | None:
    """Return the model's commit, after which the hub's cache names the folder of its files."""
    from huggingface_hub import try_to_load_from_cache

    if not _HUB_NAME.fullmatch(model.repository):
        return None
    files = (try_to_load_from_cache(model.repository, k) for k in ("config.json", "modules.json"))
    commits = (Path(file).parent.name for file in files if isinstance(file, str))
    return next(filter(_COMMIT.fullmatch, commits), None)


@contextmanager
def _quietly() -> Iterator[None]:
    """Keep transformers from printing a bar, and a report on weights that no embedding needs."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


class Cache:
    """Vectors by their keys, in which the oldest give way to new ones.

    They are kept in one SQLite file, which processes may share. With no `path`, or if the file
    fails, they are kept in memory.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._in_memory = path, OrderedDict[bytes, bytes]()

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        rows = self._run(("SELECT key, vector FROM vectors WHERE key = ?", [key]) for key in keys)
        return dict(rows) | {key: self._in_memory[key] for key in keys if key in self._in_memory}

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        added = (("REPLACE INTO vectors VALUES (?, ?)", entry) for entry in entries.items())
        self._run([*added, (_DROP_OLDEST, [_MOST_ON_DISK])])
        if self._path is None:
            self._in_memory.update(entries)
            while len(self._in_memory) > _MOST_IN_MEMORY:
                self._in_memory.popitem(last=False)

    def _run(self, statements: Iterable[tuple[str, Sequence[Any]]]) -> list[Any]:
        if self._path is None:
            return []
        try:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._path, timeout=30)) as file, file:
                file.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB)")
                return [row for statement in statements for row in file.execute(*statement)]
        except (OSError, sqlite3.Error) as error:
            warn(
                "no_cache",
                "The cache {where} can't be used ({cause}), so photos are embedded anew. Delete "
                "it, or set PAIRLEARN_CACHE to another folder or to off.",
                where=Private.file(self._path),
                cause=getattr(error, "strerror", None) or error,
            )
            self._path = None
            return []


@cache
def on_disk(setting: str | None) -> Cache:
    """Return the cache for this value of PAIRLEARN_CACHE. One that fails says so once."""
    from platformdirs import user_cache_path

    folder = setting or user_cache_path("pairlearn", appauthor=False)
    return Cache(None if setting == "off" else Path(folder, "photos.sqlite"))
