"""Quick fits of a growing study, in a process of their own: the next pairs, and a review.

Comparisons are fitted from the answers alone. That takes a second where long texts take fifteen,
and no essay is placed by its length.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.pair_counts import find_components
from pairlearn._data.answers.similarities import Similarities
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._io.formats.study import StudyPairs
from pairlearn._io.formats.study_database import Judge, Study
from pairlearn._leaderboard.finished import reliability_of
from pairlearn._leaderboard.reliability import more_answers
from pairlearn._study.scheduler import Scheduler, beats_chance, has_features
from pairlearn._study.status import say
from pairlearn._study.web.sessions import Sessions
from pairlearn._study.web.writer import NotSavedError, Writer
from pairlearn._utils.arrays import Ints, distinct
from pairlearn._utils.errors import InputError
from pairlearn._utils.forks import Interpreter, fork_safe
from pairlearn._utils.warnings import collecting

_SHORTEST_REST, _LONGEST_WAIT = 1.0, 300
"""In seconds: between two fits, and of a download for the next."""
_FITTING = "pairlearn._planning.suggestions", "pairlearn._report.advice"
"""The modules that load while the first judge reads."""
_ADVISED_BYTES = 2**19
"""Beside the server, a fit to more of the shown columns than this could need a gigabyte."""
_FIRST_RANDOM = 100
"""So many pairs are random, unless a fit beats chance sooner."""


@dataclass(frozen=True)
class Review:
    """What the organiser is shown of the latest fit."""

    n_answers: int
    estimates: dict[str, Any]
    """The columns of `item_estimates_`, and `row`, for the items that have an answer, in order."""
    judges: dict[str, tuple[str, float]]
    """The verdict and the reliability, by each judge's name."""
    summary: dict[str, Any]
    with_features: bool
    advice: str | None
    reliability: float | None
    more_answers: str
    """For comparisons: the ranking's reliability, and what it takes to raise it."""


class Refits(ExitStack):
    """The latest fit of a study, and the plans that come from it."""

    def __init__(self, path: Path, scheduler: Scheduler, sessions: Sessions, writer: Writer):
        super().__init__()
        self._scheduler, self._sessions, self._writer = scheduler, sessions, writer
        self._n_served, self._advice_for_new = 0, None
        self.review: Review | None = None
        self.has_reviewed = False
        n_bytes = sum(
            column.nbytes if isinstance(column, np.ndarray) else column.estimated_size()
            for column in scheduler.features.columns.values()
        )
        self._quick = self.enter_context(closing(_Refitter(path, self._refit)))
        self._quick.start()
        self._for_new: _Refitter | None = None
        if scheduler.kind == "larger" and 0 < n_bytes <= _ADVISED_BYTES:
            self._for_new = self.enter_context(closing(_Refitter(path, self._advise, resting=5)))

    @property
    def trouble(self) -> str | None:
        return self._quick.trouble

    def fresh_review(self) -> Review | None:
        """Wait for a review of all that the study holds now."""
        if not self._quick.catch_up() or self.trouble:
            raise InputError(self.trouble or "The answers are still being fitted.")
        return self.review

    def advice_for_new(self) -> str | None:
        """Return the advice for a model of new items. Its fits begin with the first call."""
        if self._for_new and self.review:
            self._for_new.start()
            return self._advice_for_new
        return None

    def _refit(self, process: Interpreter, content: bytes, smallest_plan: int = 50) -> None:
        """Ask for a plan that is three times what the judges took since the last, as fits vary."""
        n_taken, self._n_served = self._sessions.n_served - self._n_served, self._sessions.n_served
        n_pairs = max(3 * n_taken, smallest_plan)
        self.review, plan = process.run(
            review_and_plan, for_review(self._scheduler), content, n_pairs
        )
        self.has_reviewed = True
        if plan is not None:
            with suppress(NotSavedError):
                self._writer.run(self._sessions.next_round, plan)

    def _advise(self, process: Interpreter, content: bytes) -> None:
        self._advice_for_new = process.run(advice_for_new, self._scheduler, content)


class _Refitter:
    """A thread that does some `work` on the study whenever that has changed."""

    def __init__(self, path: Path, work: Callable[[Interpreter, bytes], None], resting: float = 1):
        """It rests for `resting` times as long as the work took, and so leaves the judges time."""
        self._study, self._work, self._resting = Study.at(path, thorough=False), work, resting
        self._process: Interpreter | None = None
        self._waiting, self._ending = SimpleQueue[Event](), Event()
        self._thread = Thread(target=self._watch, name="refits", daemon=True)
        self.trouble: str | None = None

    def start(self) -> None:
        with suppress(RuntimeError):  # It has started.
            self._thread.start()

    def catch_up(self) -> bool:
        """End the rest, and return whether the work was then done in time."""
        self._waiting.put(done := Event())
        return done.wait(_LONGEST_WAIT) and not self._ending.is_set()

    def close(self) -> None:
        self._ending.set()
        self._waiting.put(Event())
        while self._thread.is_alive():
            if process := self._process:
                process.kill()
            self._thread.join(0.05)
        for done in self._rest(0):
            done.set()
        self._end_process()
        self._study.close()

    def _watch(self) -> None:
        fitted, waiting = None, list[Event]()
        while not self._ending.is_set():
            started = time.monotonic()
            try:
                if (revision := self._study.revision()) != fitted:
                    fitted = revision
                    self._process = self._process or Interpreter(*_FITTING, yielding=True)
                    # The process gets a copy. On the file it would rely on this one's locks, which
                    # the system drops when any code here closes the file.
                    self._work(self._process, self._study.content())
                    self.trouble = None
            except Exception as error:  # Such as a lack of memory. The judges must go on.
                self._end_process()
                self._report(error)
            for done in waiting:
                done.set()
            waiting = self._rest(max(self._resting * (time.monotonic() - started), _SHORTEST_REST))
        for done in waiting:
            done.set()

    def _rest(self, seconds: float) -> list[Event]:
        """Wait, unless someone waits for the work. Return all who do."""
        try:
            first = self._waiting.get(timeout=seconds)
        except Empty:
            return []
        return [first, *(self._waiting.get() for _ in range(self._waiting.qsize()))]

    def _end_process(self) -> None:
        if self._process:
            self._process.close()
            self._process = None

    def _report(self, error: Exception) -> None:
        is_news = not (self.trouble or self._ending.is_set())
        self.trouble = (
            f"The answers could not be fitted ({type(error).__name__}: {error}). Judges go on, "
            "and the fit is tried again after the next answer."
        )
        if is_news:
            say(self.trouble)


def for_review(scheduler: Scheduler) -> Scheduler:
    """Leave the features out of a study of comparisons."""
    if scheduler.kind == "same":
        return scheduler
    return replace(scheduler, features=SourceTable({}, scheduler.n_items, "items"))


@fork_safe
def review_and_plan(
    scheduler: Scheduler, content: bytes, n_pairs: int
) -> tuple[Review | None, Ints | None]:
    """Fit the study with this content, and plan by the first model that beats chance."""
    with Study.in_memory(content) as study:
        pairs, judges = scheduler.in_table(StudyPairs.of(study)), study.judges()
    n_answers, plan = int(pairs.answered.sum()), None
    with collecting():  # The warnings are for the fit that the user makes.
        if not (n_answers and (models := list(scheduler.quick_models(pairs)))):
            return None, None
        # With fewer answers than items, even sound judges can't be seen to beat chance.
        is_sparse = len(pairs.first) > _FIRST_RANDOM and n_answers < scheduler.n_items
        trusted = (
            models if is_sparse and scheduler.kind == "larger" else filter(beats_chance, models)
        )
        if scheduler.design.listed is None:
            plan = scheduler.plan(pairs, n_pairs, trusted)
    best = next(filter(beats_chance, models), models[-1])
    return _review(best, scheduler.answers(pairs), judges), plan


@fork_safe
def advice_for_new(scheduler: Scheduler, content: bytes) -> str | None:
    """Return what more answers would do for a model of the shown columns, if one beats chance."""
    from pairlearn._report.advice import advice  # It loads scikit-learn.

    with Study.in_memory(content) as study:
        pairs = scheduler.in_table(StudyPairs.of(study))
    with collecting():
        model = next(scheduler.quick_models(pairs), None)
    return advice(model._result) if model and has_features(model) and beats_chance(model) else None


def _review(model: Any, answers: Any, names: dict[int, Judge]) -> Review:
    from pairlearn._report.advice import advice  # It loads scikit-learn.

    are_classes = isinstance(answers, Similarities)
    estimates, judges = model.item_estimates_, model.judges_
    if are_classes:
        order = np.lexsort((-estimates["probability"], estimates["estimate"]))
    else:
        order = np.argsort(-estimates["estimate"], kind="stable")
    rows = order[estimates["answers"][order] > 0]
    verdicts = zip(judges["verdict"].tolist(), judges["reliability"].tolist(), strict=True)
    return Review(
        answers.n_pairs,
        {"row": rows} | {name: column[rows] for name, column in estimates.items()},
        {names[int(k)].name: own for k, own in zip(judges["judge"], verdicts, strict=True)},
        model.summary_,
        has_features(model),
        advice(model._result),
        *((None, "") if are_classes else _reliability(answers, len(rows), model.summary_)),
    )


def _reliability(
    answers: Comparisons, n_judged: int, summary: dict[str, Any], most_items: int = 1_000
) -> tuple[float, str]:
    """Return the leaderboard's. Past `most_items` that is too slow, and the fit's stands in."""
    if n_judged <= most_items:
        with collecting():
            return reliability_of(answers)
    reached = max(1 - 12 * summary["estimated_rmse"] ** 2, 0.0)  # Percentiles vary by 1/12.
    ends = distinct(np.append(answers.first, answers.second))[1].reshape(2, -1)
    component = find_components(ends[0], ends[1], n_judged)
    return reached, more_answers(reached, answers.n_pairs, component)
