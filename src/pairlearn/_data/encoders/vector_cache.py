"""Embeddings that are already worked out, by a digest of the model and the content."""

import sqlite3
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from pairlearn._utils.warnings import Private, warn

_MOST_IN_MEMORY, _MOST_ON_DISK = 50_000, 1_000_000
_DROP_OLDEST = "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?"


class Cache:
    """In memory. The oldest entries give way to new ones."""

    def __init__(self) -> None:
        self._entries: OrderedDict[bytes, bytes] = OrderedDict()

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        return {key: self._entries[key] for key in keys if key in self._entries}

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        self._entries.update(entries)
        while len(self._entries) > _MOST_IN_MEMORY:
            self._entries.popitem(last=False)


class OnDisk(Cache):
    """One SQLite file, which processes may share. With none, or if it fails, memory serves."""

    def __init__(self, path: Path | None) -> None:
        super().__init__()
        self._path = path

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        rows = self._run(("SELECT key, vector FROM vectors WHERE key = ?", [k]) for k in keys)
        return dict(rows) | super().get(keys)

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        added = (("REPLACE INTO vectors VALUES (?, ?)", entry) for entry in entries.items())
        self._run([*added, (_DROP_OLDEST, [_MOST_ON_DISK])])
        if self._path is None:
            super().put(entries)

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
def on_disk(setting: str | None) -> OnDisk:
    """Return the cache for this value of PAIRLEARN_CACHE. One that fails says so once."""
    from platformdirs import user_cache_path

    folder = setting or user_cache_path("pairlearn", appauthor=False)
    return OnDisk(None if setting == "off" else Path(folder, "photos.sqlite"))
