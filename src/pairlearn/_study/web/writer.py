"""The one thread that writes to a study while it is served."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from pairlearn._study.status import say
from pairlearn._study.web.sessions import Sessions
from pairlearn._utils.errors import InputError

_PATIENCE = 10
"""Seconds for which a judge waits while another program has the study locked."""
_Result = TypeVar("_Result")


class NotSavedError(Exception):
    """Nothing of the request is in the study."""


class Writer:
    """Runs the methods of `Sessions`. Requests that arrive together share one commit."""

    def __init__(self, sessions: Sessions) -> None:
        sessions.study.set_patience(_PATIENCE)
        self._sessions, self._is_stale = sessions, False
        self._jobs = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]()
        self._thread = ThreadPoolExecutor(1, "writer")
        self.trouble: str | None = None
        """Why the latest write failed, if it did."""

    def close(self) -> None:
        """Finish the writes that are waiting, and take no more."""
        self._thread.shutdown()

    def run(self, method: Callable[..., _Result], *arguments: Any) -> _Result:
        """Return the result of one of the sessions' methods, once what it wrote is on the disk."""
        result = Future[_Result]()
        self._jobs.put((partial(method, *arguments), result))
        try:
            self._thread.submit(self._write)
        except RuntimeError:  # The server is stopping.
            raise NotSavedError from None
        return result.result()

    def _write(self) -> None:
        if not (jobs := [self._jobs.get() for _ in range(self._jobs.qsize())]):
            return
        sessions, study = self._sessions, self._sessions.study
        n_changes = study.n_changes
        try:
            with study.transaction():
                if self._is_stale:
                    sessions.load()
                sessions.catch_up()
                results = [work() for work, _ in jobs]
        except Exception as error:
            self._is_stale = True  # The sessions have moved on, and the study has not.
            self._report(
                f"Answers can't be saved in {study.source}: {getattr(error, 'strerror', error)}. "
                "Those so far are safe, and judges are asked to try again. Check the free space "
                "on its disk, and close any program that is editing it."
            )
            is_expected = isinstance(error, OSError | InputError)
            for _, future in jobs:
                future.set_exception(NotSavedError() if is_expected else error)
            return
        self._is_stale = False
        sessions.publish()
        if study.n_changes > n_changes:
            self._report(None)
        for (_, future), result in zip(jobs, results, strict=True):
            future.set_result(result)

    def _report(self, trouble: str | None) -> None:
        if trouble != self.trouble:
            self.trouble = trouble
            with suppress(OSError):  # The log may be on the same full disk.
                say(trouble or "Answers are being saved again.")
