"""Many calls at once, with the next round planned meanwhile, and patience with a failing server.

Only the main thread touches the study. It commits a reply before another call takes its place, so
a kill loses no more replies than there are places.

The error for a judge whose replies hold no answer.
"""

import random
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any

from pairlearn._study.llm.replies import CUT_SHORT, OUT_OF_TOKENS
from pairlearn._study.rounds import Call, Reply, Rounds
from pairlearn._study.scheduler import RoundRequest, plan
from pairlearn._utils.errors import InputError
from pairlearn._utils.types import Ints

_REMEDIES = {
    OUT_OF_TOKENS: "Raise --max-tokens",
    CUT_SHORT: "Give the server a longer context, or show less",
}


def no_answer(problem: str, last: Reply) -> InputError:
    """Show the `last` reply, and say what to do. A function's reply has no text."""
    if last.text is None:
        return InputError(f"{problem}: {last.reason}. To ask again, give retry_skipped=True.")
    remedy = _REMEDIES.get(last.reason or "", "Try another model or another wording")
    return InputError(
        f"{problem}: {last.reason}. The last reply was {last.text!r}. {remedy}, and add "
        "--retry-skipped to ask about the skipped pairs again."
    )


_FIRST_WAIT, _GROWTH, _LONGEST_WAIT = 0.25, 1.5, 30.0
_TRIES_IN_TURN = 4
"""A call that has failed so often goes to the back, and holds up no other."""
_GRACE = 1.0
"""Seconds to wait at a stop for replies that are already paid for."""
_MOST_SKIPS, _MOST_SKIPS_AT_FIRST = 200, 40
"""A run stops after so many replies in a row with no answer, and sooner if it never had one."""


class Failure(Exception):
    """A call failed, and may succeed later.

    `patience` is for how many seconds every call may fail so, and `wait` what the server asked for.
    If it `suspects_pair`, other items are tried first. One that `is_hang` took long itself, so it
    needs fewer tries to end the run.
    """

    def __init__(
        self,
        cause: str,
        patience: float,
        wait: float | None = None,
        suspects_pair: bool = False,
        is_hang: bool = False,
    ) -> None:
        super().__init__(cause)
        self.patience, self.wait = patience, wait
        self.suspects_pair, self.is_hang = suspects_pair, is_hang


class Dispatcher:
    def __init__(
        self,
        rounds: Rounds,
        answer: Callable[[Call], Reply],
        fit_and_plan: Callable[[RoundRequest], Ints],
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
        self._planning, self.trouble = False, ""
        self._events: SimpleQueue[tuple[Call | None, Any]] = SimpleQueue()
        self._stopped = Event()

    def run(self, calls: list[Call], report: Callable[[str], None]) -> None:
        """`calls` are those already planned. `report` gets any trouble in words, now and then."""
        self._enqueue(calls)
        try:
            while self._start_work():
                report(self.trouble)
                self._handle(self._arrivals(0.2))
        finally:
            self._stopped.set()
            deadline = time.monotonic() + _GRACE
            while self._out and (left := deadline - time.monotonic()) > 0:
                self._commit(self._arrivals(left))

    def _start_work(self) -> bool:
        """Return whether any is left."""
        rounds = self._rounds
        ready = all(k >= rounds.next_round - rounds.lag for k in +self._due)
        if ready and not (self._planning or rounds.is_planned):
            self._planning, request = True, rounds.request()
            self._start(None, partial(self._fit_and_plan if request.needs_fit else plan, request))
        while self._waiting and len(self._out) < self._places:
            self._out.add(call := self._waiting.popleft())
            self._start(call, partial(self._called, call, self._not_before.pop(call, 0.0)))
        return bool(self._out or self._planning)

    def _start(self, call: Call | None, work: Callable[[], Any]) -> None:
        def run() -> None:
            try:
                self._events.put((call, work()))
            except Exception as error:
                self._events.put((call, error))

        Thread(target=run, daemon=True).start()

    def _called(self, call: Call, not_before: float) -> Reply | None:
        while not self._stopped.is_set():
            if (wait := max(not_before, self._paused_until) - time.monotonic()) <= 0:
                return self._answer(call)
            self._stopped.wait(wait)
        return None

    def _arrivals(self, timeout: float) -> list[tuple[Call | None, Any]]:
        events = []
        with suppress(Empty):
            events.append(self._events.get(timeout=timeout))
            while True:
                events.append(self._events.get_nowait())
        return events

    def _commit(self, events: list[tuple[Call | None, Any]]) -> None:
        self._out -= {call for call, _ in events}
        if replies := [(call, what) for call, what in events if call and isinstance(what, Reply)]:
            self._rounds.record(replies)

    def _handle(self, events: list[tuple[Call | None, Any]]) -> None:
        self._commit(events)
        for call, what in events:
            if call and isinstance(what, Reply):
                self._succeeded(call, what)
            elif call and isinstance(what, Failure):
                self._failed(call, what)
            elif isinstance(what, Exception):
                raise what
            else:
                self._planning = False
                self._enqueue(self._rounds.add(what))

    def _enqueue(self, calls: list[Call]) -> None:
        self._waiting += calls
        self._due.update(call.round for call in calls)

    def _succeeded(self, call: Call, reply: Reply) -> None:
        self._due[call.round] -= self._tries.pop(call, 0) < _TRIES_IN_TURN
        self._places, self._n_failures, self.trouble = self._concurrency, 0, ""
        self._n_skips = self._n_skips + 1 if reply.answer is None else 0
        self._has_answer |= reply.answer is not None
        if self._n_skips >= (_MOST_SKIPS if self._has_answer else _MOST_SKIPS_AT_FIRST):
            raise no_answer(
                f"The last {self._n_skips} replies held no answer, so no more are paid for", reply
            )

    def _failed(self, call: Call, failure: Failure) -> None:
        now = time.monotonic()
        self._failing_since = self._failing_since if self._n_failures else now
        self._n_failures += 1
        self._tries[call] += 1
        # The wait grows while every call fails, and for a call's own first few failures.
        step = max(self._n_failures // self._places, min(self._tries[call], _TRIES_IN_TURN)) - 1
        first = min(_FIRST_WAIT, max(failure.wait or _FIRST_WAIT, 0.001))
        wait = min(first * _GROWTH ** min(step, 50), _LONGEST_WAIT) * random.uniform(0.8, 1.2)
        has_tried = failure.is_hang or step + 1 >= _TRIES_IN_TURN
        tired = has_tried and now - self._failing_since > failure.patience
        if (failure.wait or 0) > max(failure.patience, _LONGEST_WAIT):
            raise ConnectionError(f"{failure} It asks for a wait of {failure.wait:,.0f} seconds.")
        if tired and not self._planning:
            raise ConnectionError(str(failure))
        self._paused_until = max(self._paused_until, now + (failure.wait or 0))
        self._not_before[call] = now + wait
        if self._tries[call] < _TRIES_IN_TURN:
            self._waiting.appendleft(call)
        else:
            self._waiting.append(call)
            self._due[call.round] -= self._tries[call] == _TRIES_IN_TURN
        if failure.suspects_pair:
            items = {call.first, call.second}
            self._waiting = deque(
                sorted(self._waiting, key=lambda other: bool(items & {other.first, other.second}))
            )
        if step or failure.is_hang or (failure.wait or 0) >= 1:
            self.trouble = "waiting for the server"
