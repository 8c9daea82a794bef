"""Reviewing the study again whenever it has grown, in a process of its own."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread

from pairlearn._io.formats.study import Study
from pairlearn._study.items import ShownItems
from pairlearn._study.rounds import Design
from pairlearn._study.web.review import Findings, review
from pairlearn._study.web.sessions import NotSavedError, Sessions, Writer
from pairlearn._utils.forks import Interpreter
from pairlearn._utils.types import Ints

_SHORTEST_REST, _SMALLEST_PLAN = 1.0, 50


class Refits:
    def __init__(
        self,
        path: Path,
        items: ShownItems,
        numbers: Ints,
        design: Design,
        desk: Sessions,
        writer: Writer,
        tell: Callable[[str], None],
    ) -> None:
        self._about = path, items.features, items.groups, numbers
        self._design, self._desk, self._writer, self._tell = design, desk, writer, tell
        self._process: Interpreter | None = None
        self._n_served, self._ending = 0, Event()
        self.findings: Findings | None = None
        self.trouble: str | None = None
        self._thread = Thread(target=self._watch, args=[path], name="refits", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._ending.set()
        while self._thread.is_alive():
            if process := self._process:
                process.kill()
            self._thread.join(0.05)
        self._end_process()

    def _watch(self, path: Path) -> None:
        """It rests for as long as it has worked, so that it takes half a core at most."""
        with Study.at(path) as study:
            seen, rest = None, 0.0
            while not self._ending.wait(rest):
                started = time.monotonic()
                try:
                    version = study.rows("PRAGMA data_version")
                    if version != seen and study.rows("SELECT 1 FROM replies LIMIT 1"):
                        seen = version
                        self._refit()
                except Exception as error:  # Such as a lack of memory. The judges must go on.
                    self._end_process()
                    self._report(error)
                rest = max(time.monotonic() - started, _SHORTEST_REST)

    def _refit(self) -> None:
        """A plan is twice as long as what the judges have taken since the last."""
        n_served, self._n_served = self._desk.n_served - self._n_served, self._desk.n_served
        n_pairs = max(2 * n_served, _SMALLEST_PLAN) * (self._design.listed is None)
        self._process = self._process or Interpreter(yielding=True)
        design = replace(self._design, n_pairs=n_pairs, listed=None)
        self.findings, plan = self._process.run(review, *self._about, design)
        self.trouble = None
        if plan is not None:
            with suppress(NotSavedError):
                self._writer.run(self._desk.next_round, plan)

    def _end_process(self) -> None:
        if self._process:
            self._process.close()
            self._process = None

    def _report(self, error: Exception) -> None:
        known = self.trouble
        self.trouble = (
            f"The answers could not be fitted ({type(error).__name__}: {error}). Judges go on "
            "with random pairs, and the fit is tried again after the next answer."
        )
        if not (known or self._ending.is_set()):
            self._tell(self.trouble)
