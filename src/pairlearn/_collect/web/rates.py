"""Limits on how often requests may come."""

from threading import Lock
from time import monotonic

_MOST_KEYS = 10_000


class Rate:
    """A token bucket for each key. The keys are kept in memory alone, and not for long."""

    def __init__(self, at_once: int, a_second: float) -> None:
        self._gap, self._slack = 1 / a_second, at_once / a_second
        self._full_at: dict[object, float] = {}
        self._lock = Lock()

    def allows(self, key: object) -> bool:
        with self._lock:
            now = monotonic()
            owed = max(self._full_at.pop(key, now) - now, 0)
            allowed = owed + self._gap <= self._slack
            self._full_at[key] = now + owed + self._gap * allowed
            if len(self._full_at) > _MOST_KEYS:  # The first has been silent for longest.
                del self._full_at[next(iter(self._full_at))]
            return allowed
