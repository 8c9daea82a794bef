"""Many calls at once, with the next round planned meanwhile, and patience with a failing server.

Only the main thread touches the study. It commits a reply before another call takes its place, so
a kill loses no more replies than there are places.

The `openai` client's own retries are off. They would pay again for a spent quota, miss an error
that comes with status 200, let the other calls run on through a rate limit, and go on after a stop.
"""

import random
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any

from pairlearn._io.formats.study_database import Reply
from pairlearn._study.llm.replies import CUT_SHORT, OUT_OF_TOKENS
from pairlearn._study.rounds import Call, Rounds
from pairlearn._utils.arrays import Ints
from pairlearn._utils.errors import InputError

_FIRST_WAIT, _GROWTH, _LONGEST_WAIT = 0.25, 1.5, 30.0
_TRIES_IN_TURN = 4
"""A call that has failed so often goes to the back, and holds up no other."""
_GRACE = 1.0
"""Seconds to wait at a stop for replies that are already paid for."""
_MOST_SKIPS, _MOST_SKIPS_AT_FIRST = 200, 40
"""A run stops after so many replies in a row with no answer, and sooner if it never had one."""
_REMEDIES = {
    OUT_OF_TOKENS: "Raise --max-tokens",
    CUT_SHORT: "Give the server a longer context, or show less",
}
_Outcome = tuple[Call | None, Any]
"""A call with its reply, or None with a plan; or either with what it raised."""


@dataclass
class Failure(Exception):
    """A call failed, and may succeed later."""

    cause: str
    patience: float
    """For how many seconds every call may fail so."""
    wait: float = 0.0
    """The seconds that the server asked for."""
    suspects_pair: bool = False
    """Whether other items are to be tried first."""
    is_hang: bool = False
    """Whether it took long itself, and so needs fewer tries to end the run."""


class Dispatcher:
    """Runs each call, and each fit for a plan, in a thread of its own."""

    def __init__(
        self,
        rounds: Rounds,
        answer: Callable[[Call], Reply],
        fit_and_plan: Callable[..., Ints | None],
        concurrency: int,
    ) -> None:
        self._rounds, self._answer, self._fit_and_plan = rounds, answer, fit_and_plan
        self._concurrency = concurrency
        self._places = 1
        """The first call goes alone, so that a wrong key or setting costs one."""
        self._waiting = deque[Call]()
        self._out = set[Call]()
        self._due = Counter[int]()
        """For each round, the calls that the next plan waits for."""
        self._tries = Counter[Call]()
        self._not_before: dict[Call, float] = {}
        self._paused_until = self._failing_since = 0.0
        self._n_failures = self._n_skips = 0
        """Each counts an unbroken run."""
        self._has_answer = rounds.last_answered() is not None
        self._is_planning, self._trouble = False, ""
        self._outcomes = SimpleQueue[_Outcome]()
        self._stopped = Event()

    def run(self, calls: list[Call], report: Callable[[str], None]) -> None:
        """Make these calls and those of later rounds. `report` gets any trouble, now and then."""
        self._enqueue(calls)
        try:
            while self._start_work():
                report(self._trouble)
                for call, outcome in self._collect(0.2):
                    self._handle(call, outcome)
        finally:
            self._stopped.set()
            deadline = time.monotonic() + _GRACE
            while self._out and (seconds_left := deadline - time.monotonic()) > 0:
                self._collect(seconds_left)

    def _enqueue(self, calls: list[Call]) -> None:
        self._waiting += calls
        self._due.update(call.round for call in calls)

    def _start_work(self) -> bool:
        """Start all that may start. Return whether anything is under way."""
        rounds = self._rounds
        is_ready = all(number >= rounds.next_round - rounds.lag for number in +self._due)
        if is_ready and not (self._is_planning or rounds.is_planned):
            if request := rounds.request():
                self._is_planning = True
                self._start(None, partial(self._fit_and_plan, *request))
            else:
                self._enqueue(rounds.add(None))
        while self._waiting and len(self._out) < self._places:
            call = self._waiting.popleft()
            self._out.add(call)
            self._start(call, partial(self._answer_in_time, call, self._not_before.pop(call, 0.0)))
        return bool(self._out or self._is_planning)

    def _start(self, call: Call | None, work: Callable[[], Any]) -> None:
        def run() -> None:
            try:
                self._outcomes.put((call, work()))
            except Exception as error:
                self._outcomes.put((call, error))

        Thread(target=run, daemon=True).start()

    def _answer_in_time(self, call: Call, not_before: float) -> Reply | None:
        while not self._stopped.is_set():
            if (wait := max(not_before, self._paused_until) - time.monotonic()) <= 0:
                return self._answer(call)
            self._stopped.wait(wait)
        return None

    def _collect(self, timeout: float) -> list[_Outcome]:
        """Return all that has ended, once its replies are on the disk."""
        outcomes = []
        with suppress(Empty):
            outcomes.append(self._outcomes.get(timeout=timeout))
            while True:
                outcomes.append(self._outcomes.get_nowait())
        self._out -= {call for call, _ in outcomes}
        replies = [(call, reply) for call, reply in outcomes if call and isinstance(reply, Reply)]
        if replies:
            self._rounds.record(replies)
        return outcomes

    def _handle(self, call: Call | None, outcome: Any) -> None:
        if call and isinstance(outcome, Reply):
            self._succeeded(call, outcome)
        elif call and isinstance(outcome, Failure):
            self._failed(call, outcome)
        elif isinstance(outcome, Exception):
            raise outcome
        else:
            self._is_planning = False
            self._enqueue(self._rounds.add(outcome))

    def _succeeded(self, call: Call, reply: Reply) -> None:
        if self._tries.pop(call, 0) < _TRIES_IN_TURN:
            self._due[call.round] -= 1
        self._places, self._n_failures, self._trouble = self._concurrency, 0, ""
        if reply.answer is not None:
            self._has_answer, self._n_skips = True, 0
            return
        self._n_skips += 1
        if self._n_skips >= (_MOST_SKIPS if self._has_answer else _MOST_SKIPS_AT_FIRST):
            problem = f"The last {self._n_skips} replies held no answer, so no more are paid for"
            raise no_answer(problem, reply)

    def _failed(self, call: Call, failure: Failure) -> None:
        """Give up, or else put the call back with a wait."""
        now = time.monotonic()
        if not self._n_failures:
            self._failing_since = now
        self._n_failures += 1
        self._tries[call] += 1
        # The wait grows while every call fails, and for a call's own first few failures.
        n_tries = max(self._n_failures // self._places, min(self._tries[call], _TRIES_IN_TURN))
        if failure.wait > max(failure.patience, _LONGEST_WAIT):
            asks = f"It asks for a wait of {failure.wait:,.0f} seconds."
            raise ConnectionError(f"{failure.cause} {asks}")
        has_tried = failure.is_hang or n_tries >= _TRIES_IN_TURN
        if has_tried and now - self._failing_since > failure.patience and not self._is_planning:
            raise ConnectionError(failure.cause)
        self._paused_until = max(self._paused_until, now + failure.wait)
        self._not_before[call] = now + _backoff(n_tries, failure.wait)
        self._put_back(call, failure.suspects_pair)
        if n_tries > 1 or failure.is_hang or failure.wait >= 1:
            self._trouble = "waiting for the server"

    def _put_back(self, call: Call, suspects_pair: bool) -> None:
        if self._tries[call] < _TRIES_IN_TURN:
            self._waiting.appendleft(call)
        else:
            self._waiting.append(call)
        if self._tries[call] == _TRIES_IN_TURN:
            self._due[call.round] -= 1
        if suspects_pair:
            suspects = {call.first, call.second}
            self._waiting = deque(
                sorted(self._waiting, key=lambda c: c.first in suspects or c.second in suspects)
            )


def _backoff(n_tries: int, asked_for: float) -> float:
    """Return a wait that grows, with jitter. A server that asks for a short one begins it lower."""
    first = min(_FIRST_WAIT, max(asked_for, 0.001)) if asked_for else _FIRST_WAIT
    return min(first * _GROWTH ** min(n_tries - 1, 50), _LONGEST_WAIT) * random.uniform(0.8, 1.2)


def no_answer(problem: str, last: Reply) -> InputError:
    """Make the error for a judge that gives no answers, with its `last` reply and a remedy."""
    if last.text is None:  # That is a function's.
        return InputError(f"{problem}: {last.reason}. To ask again, give retry_skipped=True.")
    remedy = _REMEDIES.get(last.reason or "", "Try another model or another wording")
    return InputError(
        f"{problem}: {last.reason}. The last reply was {last.text!r}. {remedy}, and add "
        "--retry-skipped to ask about the skipped pairs again."
    )
