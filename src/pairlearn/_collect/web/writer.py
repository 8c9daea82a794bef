"""The one thread that writes to the study. Requests that arrive together share one commit."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Concatenate, ParamSpec, TypeVar

from pairlearn._collect.web.desk import Desk
from pairlearn._files.formats.study import Study
from pairlearn._utils.errors import InputError

_Given = ParamSpec("_Given")
_Result = TypeVar("_Result")
_Job = tuple[Callable[[Study], Any], Future[Any]]
_PATIENCE = 10
"""Seconds for which a judge waits while another program has the study locked."""


class NotSavedError(Exception):
    """Nothing of the request is in the study."""


class Writer:
    def __init__(self, path: Path, desk: Desk, tell: Callable[[str], None]) -> None:
        self._desk, self._tell = desk, tell
        self._jobs, self._thread = SimpleQueue[_Job](), ThreadPoolExecutor(1, "writer")
        self.trouble: str | None = None
        """Why the latest write failed, if it did."""
        self._study = self._thread.submit(self._open, path).result()

    def close(self) -> None:
        self._thread.submit(self._study.close)
        self._thread.shutdown()

    def run(
        self,
        method: Callable[Concatenate[Study, _Given], _Result],
        *given: _Given.args,
        **options: _Given.kwargs,
    ) -> _Result:
        """Return the result of one of the desk's methods, once what it wrote is on the disk."""
        result = Future[_Result]()
        self._jobs.put((lambda study: method(study, *given, **options), result))
        try:
            self._thread.submit(self._write)
        except RuntimeError:  # The command is ending.
            raise NotSavedError from None
        return result.result()

    def _open(self, path: Path) -> Study:
        study = Study.at(path)
        study.rows(f"PRAGMA busy_timeout = {1_000 * _PATIENCE}")
        with study.transaction(writing=False):
            self._desk.load(study)
        self._desk.committed()
        self._stale = False
        return study

    def _write(self) -> None:
        if not (jobs := [self._jobs.get() for _ in range(self._jobs.qsize())]):
            return
        study, n_changes = self._study, self._study.n_changes
        try:
            with study.transaction():
                if self._stale:
                    self._desk.load(study)
                self._desk.begin(study)
                results = [work(study) for work, _ in jobs]
        except Exception as error:
            self._stale = True  # The desk has moved on, and the study has not.
            expected = isinstance(error, OSError | InputError)
            for _, future in jobs:
                future.set_exception(NotSavedError() if expected else error)
            self._report(
                f"Answers can't be saved in {study.source}: {getattr(error, 'strerror', error)}. "
                "Those so far are safe, and judges are asked to try again. Check the free space "
                "on its disk, and close any program that is editing it."
            )
            return
        self._stale = False
        self._desk.committed()
        for (_, future), result in zip(jobs, results, strict=True):
            future.set_result(result)
        if study.n_changes > n_changes:
            self._report(None)

    def _report(self, trouble: str | None) -> None:
        if trouble != self.trouble:
            self.trouble = trouble
            self._tell(trouble or "Answers are being saved again.")
