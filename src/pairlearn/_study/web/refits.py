"""Quick fits of a growing study, in a process of their own: the next pairs, and a review."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread
from typing import Any

import numpy as np

from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.pair_counts import find_components
from pairlearn._data.answers.similarities import Similarities
from pairlearn._io.formats.study import StudyPairs
from pairlearn._io.formats.study_database import Study
from pairlearn._leaderboard.finished import reliability_of
from pairlearn._leaderboard.reliability import more_answers
from pairlearn._study.scheduler import Scheduler, beats_chance, has_features
from pairlearn._study.status import say
from pairlearn._study.web.sessions import NotSavedError, Sessions, Writer
from pairlearn._utils.arrays import Ints, distinct
from pairlearn._utils.forks import Interpreter, fork_safe
from pairlearn._utils.warnings import collecting

_SHORTEST_REST = 1.0


@dataclass(frozen=True)
class Review:
    """What the organiser is shown of the latest fit."""

    n_answers: int
    estimates: dict[str, Any]
    """The columns of `item_estimates_`, and `row`, for the items that have an answer, in order."""
    judges: dict[int, tuple[str, float]]
    """The verdict and the reliability, by each judge's number in the study."""
    summary: dict[str, Any]
    with_features: bool
    advice: str | None
    advice_for_new: str | None
    """That for a model of new items, if it is not the one that the estimates come from."""
    reliability: float | None
    more_answers: str
    """For comparisons: the ranking's reliability, and what it takes to raise it."""


class Refits:
    """A thread that has the study fitted again whenever it has changed."""

    def __init__(self, path: Path, scheduler: Scheduler, sessions: Sessions, writer: Writer):
        self._scheduler, self._sessions, self._writer = scheduler, sessions, writer
        self._study = Study.at(path, thorough=False)
        self._process: Interpreter | None = None
        self._n_served, self._ending = 0, Event()
        self.review: Review | None = None
        self.trouble: str | None = None
        self._thread = Thread(target=self._watch, name="refits", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._ending.set()
        while self._thread.is_alive():
            if process := self._process:
                process.kill()
            self._thread.join(0.05)
        self._end_process()
        self._study.close()

    def _watch(self) -> None:
        """Fit, and rest for as long as that took, so as to take half a core at most."""
        fitted, rest = None, 0.0
        while not self._ending.wait(rest):
            started = time.monotonic()
            try:
                if (revision := self._study.revision()) != fitted and self._study.has_replies():
                    fitted = revision
                    self._refit()
            except Exception as error:  # Such as a lack of memory. The judges must go on.
                self._end_process()
                self._report(error)
            rest = max(time.monotonic() - started, _SHORTEST_REST)

    def _refit(self, smallest_plan: int = 50) -> None:
        """Ask for a plan that is twice as long as what the judges have taken since the last."""
        n_taken, self._n_served = self._sessions.n_served - self._n_served, self._sessions.n_served
        self._process = self._process or Interpreter(yielding=True)
        # The other process gets a copy. On the file it would rely on this one's locks, which the
        # system drops when any code here closes the file, as after a look at its first bytes.
        request = self._scheduler, self._study.content(), max(2 * n_taken, smallest_plan)
        self.review, plan = self._process.run(review_and_plan, *request)
        self.trouble = None
        if plan is not None:
            with suppress(NotSavedError):
                self._writer.run(self._sessions.next_round, plan)

    def _end_process(self) -> None:
        if self._process:
            self._process.close()
            self._process = None

    def _report(self, error: Exception) -> None:
        is_news = not (self.trouble or self._ending.is_set())
        self.trouble = (
            f"The answers could not be fitted ({type(error).__name__}: {error}). Judges go on "
            "with random pairs, and the fit is tried again after the next answer."
        )
        if is_news:
            say(self.trouble)


@fork_safe
def review_and_plan(
    scheduler: Scheduler, content: bytes, n_pairs: int
) -> tuple[Review | None, Ints | None]:
    """Fit the study with this content. There is a plan only if a model beats chance."""
    with Study.in_memory(content) as study:
        pairs = scheduler.in_table(StudyPairs.of(study))
    n_answers, plan = int(pairs.answered.sum()), None
    with collecting():  # The warnings are for the fit that the user makes.
        if not (n_answers and (models := list(scheduler.quick_models(pairs)))):
            return None, None
        # Pairs that teach a model of the columns leave some items out, which harms their ranking.
        # So once there are answers enough to connect all items, the model without them goes first.
        ranks_all = scheduler.kind == "larger" and n_answers >= scheduler.n_items
        if scheduler.design.listed is None:
            plan = scheduler.plan(pairs, n_pairs, models[::-1] if ranks_all else models)
    return _review(models, scheduler.answers(pairs)), plan


def _review(models: list[Any], answers: Any) -> Review:
    from pairlearn._report.advice import advice  # It loads scikit-learn.

    are_classes = isinstance(answers, Similarities)
    best = next(filter(beats_chance, models), models[-1])
    # A ranking rests on the answers alone, so that no essay is placed by its length.
    shown = best if are_classes else models[-1]
    estimates, judges = shown.item_estimates_, shown.judges_
    if are_classes:
        order = np.lexsort((-estimates["probability"], estimates["estimate"]))
    else:
        order = np.argsort(-estimates["estimate"], kind="stable")
    rows = order[estimates["answers"][order] > 0]
    verdicts = zip(judges["verdict"].tolist(), judges["reliability"].tolist(), strict=True)
    return Review(
        answers.n_pairs,
        {"row": rows} | {name: column[rows] for name, column in estimates.items()},
        dict(zip(map(int, judges["judge"]), verdicts, strict=True)),
        shown.summary_,
        has_features(shown),
        advice(shown._result),
        None if best is shown else advice(best._result),
        *((None, "") if are_classes else _reliability(answers, len(rows), shown.summary_)),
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
