"""Limits on how quickly requests may come."""

from threading import Lock
from time import monotonic

from flask import abort


class Rate:
    """A token bucket for each key. The keys are kept in memory alone, and not for long."""

    def __init__(self, at_once: int, a_second: float, most_keys: int = 10_000) -> None:
        self._gap, self._depth, self._most_keys = 1 / a_second, at_once / a_second, most_keys
        self._full_at: dict[object, float] = {}
        self._lock = Lock()

    def allows(self, key: object) -> bool:
        with self._lock:
            now = monotonic()
            owed = max(self._full_at.pop(key, now) - now, 0)
            allowed = owed + self._gap <= self._depth
            self._full_at[key] = now + (owed + self._gap if allowed else owed)
            if len(self._full_at) > self._most_keys:  # The first has been silent for longest.
                del self._full_at[next(iter(self._full_at))]
            return allowed

    def enforce(self, key: object) -> None:
        if not self.allows(key):
            abort(429)
